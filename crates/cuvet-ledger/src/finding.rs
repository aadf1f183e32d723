//! What the ledger concludes. Wording and source lines are left to the reader of these types.

use std::sync::Arc;

use crate::event::{Assertion, CoreDump, DeviceFault, Kernel, Site, SourceFrame, Usage};
use crate::hazard::Hazard;
use crate::inside::InsideFinding;
use crate::refusal::Refusal;
use crate::view_index::ViewIndex;
use crate::{Activity, Buffer, CallSite, Kind, Launched, Severity, Stack};

/// Numbers one process's findings from 0.
pub type FindingId = usize;

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    New(Box<Finding>),
    /// An earlier finding happened `count` more times.
    Again {
        id: FindingId,
        count: u64,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    pub id: FindingId,
    pub kind: Kind,
    pub severity: Severity,
    /// Threads, calls or buffers.
    pub count: u64,
    pub problem: Problem,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Problem {
    Kernel(Box<KernelFault>),
    Transfer(BadTransfer),
    Operand(Box<BadOperand>),
    Free(BadFree),
    /// `reader` is the last-error call; `None` where the runtime's calls cannot be seen.
    Stale {
        failure: Failure,
        reader: Option<CallSite>,
        launch_between: bool,
    },
    Failed(Failure),
    Refusal(Box<Refusal>),
    Texture(Box<StaleTexture>),
    Fatal(Box<FatalFault>),
    Crash(Crash),
    Array(Box<HostArrayUse>),
    Hazard(Box<Hazard>),
    Inside(Box<InsideFinding>),
    /// Buffers from one call stack; `bytes` is their total.
    Leak {
        first: Buffer,
        bytes: u64,
    },
}

impl Problem {
    /// The mangled name of the kernel, where one call stack may launch many.
    pub(crate) fn launched_kernel(&self) -> Option<&str> {
        match self {
            Problem::Refusal(refusal) => refusal.launch.kernel.as_deref(),
            Problem::Texture(texture) => Some(&texture.launch.kernel.name),
            Problem::Hazard(hazard) => match &**hazard {
                Hazard::Race(race, ..) => race.later.actor.kernel_name(),
                Hazard::Unwritten(found, _) => found.actor.kernel_name(),
            },
            _ => None,
        }
    }
}

/// What a bad address turned out to be.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// With the places where null may have come from, latest first.
    Null(Vec<NullSource>),
    Freed(Buffer),
    /// What a graph allocates, in a node that it does not order after the allocation.
    Unallocated(Buffer),
    /// The access left `bounds`. Memory that no host call allocated has no `buffer`.
    Outside {
        bounds: (u64, u64),
        buffer: Option<Buffer>,
        lands_in: Option<Box<Buffer>>,
    },
    /// A live buffer, which is not what is wrong.
    Inside(Buffer),
    /// A copy of a migrating array, and the call that lent another copy to be changed.
    Stale {
        buffer: Buffer,
        changed: Arc<CallSite>,
    },
    /// An index outside one dimension of a view of `buffer`.
    Index {
        index: ViewIndex,
        buffer: Option<Buffer>,
    },
    OtherDevice(Buffer),
    Host,
    Unknown,
}

impl Target {
    pub fn buffer(&self) -> Option<&Buffer> {
        match self {
            Target::Freed(it)
            | Target::Unallocated(it)
            | Target::Inside(it)
            | Target::Stale { buffer: it, .. }
            | Target::OtherDevice(it) => Some(it),
            Target::Outside { buffer, .. } | Target::Index { buffer, .. } => buffer.as_ref(),
            Target::Null(_) | Target::Host | Target::Unknown => None,
        }
    }

    /// The kind of an access that was refused because of this.
    pub(crate) fn kind(&self) -> Kind {
        match self {
            Target::Null(_) => Kind::NullPointer,
            Target::Freed(_) => Kind::UseAfterFree,
            Target::OtherDevice(_) => Kind::WrongDevice,
            Target::Host => Kind::HostPointer,
            Target::Stale { .. } => Kind::StaleCopy,
            Target::Outside { .. }
            | Target::Index { .. }
            | Target::Inside(_)
            | Target::Unallocated(_)
            | Target::Unknown => Kind::OutOfBounds,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum NullSource {
    Empty(CallSite),
    Failed {
        call: CallSite,
        size: u64,
    },
    /// `malloc` in a kernel.
    Heap {
        kernel: Arc<Kernel>,
        site: u32,
        size: u64,
    },
}

/// The mistake that a fault's numbers point to. An `argument` counts from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LikelyCause {
    /// A signed 32-bit index wrapped to below zero.
    IndexOverflow,
    /// This negative index was taken as an unsigned 32-bit one.
    UnsignedUnderflow {
        index: i64,
    },
    /// The buffer has as many bytes as it should have elements, each of `element` bytes.
    CountAsBytes {
        argument: Option<usize>,
        element: u64,
    },
    PitchAsElements {
        argument: usize,
        pitch: u64,
        /// One row too many would explain the address as well.
        may_be_height: bool,
    },
    ReversedCopy,
    HostStack,
}

/// A pointer-sized word among a launch's parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Argument {
    /// From 0.
    pub index: usize,
    /// The word's offset, where the parameter is a larger struct.
    pub field: Option<u32>,
    pub value: u64,
}

/// A check inside a kernel failed.
#[derive(Clone, Debug, PartialEq)]
pub struct KernelFault {
    pub fault: DeviceFault,
    /// The access was not made. Older traces do not say.
    pub is_skipped: bool,
    pub kernel: Arc<Kernel>,
    /// `None` once the launch has left the history.
    pub launch: Option<Launched>,
    pub target: Target,
    /// The arguments that equal the root.
    pub arguments: Vec<Argument>,
    /// An earlier finding in which this launch went wrong through the same root in the same way.
    pub same_cause: Option<FindingId>,
    pub likely_cause: Option<LikelyCause>,
    pub before: Vec<Activity>,
}

impl KernelFault {
    pub fn site(&self) -> Option<&Site> {
        self.kernel.sites.get(self.fault.site as usize)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    CopyTo,
    CopyFrom,
    Fill,
}

#[derive(Clone, Debug, PartialEq)]
pub struct BadTransfer {
    pub call: CallSite,
    pub side: Side,
    pub address: u64,
    pub size: u64,
    pub target: Target,
    pub likely_cause: Option<LikelyCause>,
    /// For a graph's node, its position and the call that launched the graph.
    pub replay: Option<(u32, CallSite)>,
}

/// See [`crate::event::OperandUse`].
#[derive(Clone, Debug, PartialEq)]
pub struct BadOperand {
    pub call: CallSite,
    pub usage: Usage,
    pub description: String,
    pub address: u64,
    pub size: u64,
    pub target: Target,
}

/// `buffer` is the address's last owner: freed already, entered in the middle, or of a sort that
/// this call does not release.
#[derive(Clone, Debug, PartialEq)]
pub struct BadFree {
    pub call: CallSite,
    pub address: u64,
    pub buffer: Option<Buffer>,
}

/// A launch was passed a texture object whose memory had been freed.
#[derive(Clone, Debug, PartialEq)]
pub struct StaleTexture {
    pub launch: Launched,
    pub made: CallSite,
    pub address: u64,
    pub buffer: Buffer,
    /// Empty if no fetch from it is known.
    pub fetch: Vec<SourceFrame>,
    pub files: Vec<String>,
}

/// The host's own code has broken a rule of the library's arrays.
#[derive(Clone, Debug, PartialEq)]
pub struct HostArrayUse {
    pub stack: Stack,
    pub address: u64,
    pub is_write: Option<bool>,
    /// [`Target::Stale`] or [`Target::Index`].
    pub target: Target,
}

/// A call that failed.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub call: CallSite,
    pub code: u32,
    pub error: String,
    pub reason: Option<String>,
}

/// A fault that killed the context.
#[derive(Clone, Debug, PartialEq)]
pub struct FatalFault {
    /// The first call to report it; `None` if the process ended first.
    pub failure: Option<Failure>,
    pub dump: Option<CoreDump>,
    pub assertion: Option<Assertion>,
    /// The latest launches that may have faulted, one for each kernel and call stack.
    pub candidates: Vec<Candidate>,
    /// How many more there are.
    pub unlisted: usize,
    pub before: Vec<Activity>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub launch: Launched,
    /// Arguments that were null, freed or out of the device's reach.
    pub suspects: Vec<(Argument, Target)>,
    /// Those that were in live buffers.
    pub buffers: Vec<(Argument, Buffer)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Crash {
    pub signal: i32,
    pub code: i32,
    /// The address that was followed and what it is, for a fault of memory.
    pub access: Option<(u64, Target)>,
    pub is_write: Option<bool>,
    pub stack: Stack,
    pub last_call: Option<CallSite>,
    /// The launch that may have kept managed memory from the host.
    pub running: Option<Box<Launched>>,
}
