//! What `--uninit` and `--races` find. The agent must act on the same knowledge as the program
//! runs, so it draws these conclusions itself.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::event::{Call, Kernel, KernelId, LaunchId};
use crate::{Buffer, CallSite, Launched};

/// Who touched some memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Actor {
    Kernel {
        call: Call,
        kernel: KernelId,
        launch: LaunchId,
    },
    /// A copy, a fill, an allocation or a free.
    Call(Call),
    /// The CPU, at this stack if it is known.
    Host(Call),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Act {
    Reads,
    Writes,
    Allocates,
    Frees,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Party<A = Actor> {
    pub actor: A,
    pub act: Act,
    /// `None` for what the host does at once.
    pub stream: Option<StreamName>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StreamName {
    Legacy,
    PerThread,
    /// Counts the program's own streams from 1, in the order of their first use.
    Numbered(u64),
    /// A node of a graph.
    Graph,
}

/// Two accesses that nothing orders, in the order in which they were queued.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Race<A = Actor> {
    pub earlier: Party<A>,
    pub later: Party<A>,
    /// The first run of bytes that both touch.
    pub bytes: (u64, u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Use {
    Arithmetic,
    Address,
    Branch,
    Atomic,
    /// A load of this many bytes by the CPU.
    Load(u64),
    /// A load in patched machine code, whose thread is not known. Without `is_used`, the code does
    /// not show whether its value is used.
    MachineCode {
        site: u32,
        is_used: bool,
    },
    /// It is an element of a library call's input.
    Operand,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnwrittenUse<A = Actor> {
    pub actor: A,
    pub how: Use,
    /// In a kernel: the site, the thread and its block.
    pub place: Option<(u32, [u32; 3], [u32; 3])>,
    /// The run of unwritten bytes that the value came from.
    pub source: Option<(u64, u64)>,
    /// Some of the first writes to the same buffer.
    pub writes: Vec<((u64, u64), A)>,
}

/// An [`Actor`] with its stack and kernel looked up.
#[derive(Clone, Debug, PartialEq)]
pub enum Culprit {
    Kernel { call: CallSite, kernel: Arc<Kernel>, launch: Option<Box<Launched>> },
    Call(CallSite),
    Host(CallSite),
}

impl Culprit {
    /// Mangled.
    pub(crate) fn kernel_name(&self) -> Option<&str> {
        match self {
            Culprit::Kernel { kernel, .. } => Some(&kernel.name),
            Culprit::Call(_) | Culprit::Host(_) => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Hazard {
    /// With the buffer, and whether that was given out after the earlier access.
    Race(Race<Culprit>, Option<Buffer>, bool),
    Unwritten(UnwrittenUse<Culprit>, Option<Buffer>),
}
