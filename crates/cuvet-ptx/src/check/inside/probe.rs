//! What can be checked or noted at one instruction.

use cuvet_abi::inside::*;

use crate::ir::{Shuffle, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe<'a> {
    /// The instruction's access with this index, as one of this kind.
    Access {
        index: usize,
        kind: u32,
    },
    /// Keeps the load's address for its [`Around::reads`].
    KeepAddress,
    /// The thread has read a value that it uses, by a strong access.
    Observe,
    /// All of the block's threads must be at this line.
    CheckBarrier,
    NextEpoch,
    /// These say where the thread is, in case its block hangs.
    Wait,
    Resume,
    Leave,
    /// The lane must be in the mask, and so must the one that `shuffle` reads.
    CheckMask {
        mask: Value<'a>,
        shuffle: Option<Shuffle<'a>>,
    },
    Meet {
        mask: Value<'a>,
    },
    /// Without a barrier, these two are on the channel of fences and flags.
    Release {
        barrier: Option<Value<'a>>,
        reaches_device: bool,
    },
    Acquire {
        barrier: Option<Value<'a>>,
    },
    CopyGroup {
        commits: bool,
        pending: Option<u32>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Condition<'a> {
    pub predicate: &'a str,
    pub holds: bool,
}

/// The check of an earlier load, at a use of its value.
#[derive(Clone, Debug)]
pub struct LateRead<'a> {
    /// The load's index among the function's instructions.
    pub load: usize,
    pub kind: u32,
    pub conditions: Vec<Condition<'a>>,
}

/// A predicate that comes from the thread's index alone, and so can be computed anywhere.
#[derive(Clone, Debug)]
pub struct IndexTest<'a> {
    pub predicate: &'a str,
    /// The instructions that compute it, in an order in which they can run.
    pub steps: Vec<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Around<'a> {
    /// These come first, whatever the instruction's guard.
    pub reads: Vec<LateRead<'a>>,
    /// The probes of `before` run only in the threads that pass these.
    pub only_if: Vec<IndexTest<'a>>,
    pub before: Vec<Probe<'a>>,
    pub after: Vec<Probe<'a>>,
}

pub fn features_for(probe: &Probe) -> u32 {
    match *probe {
        Probe::Access { kind, .. } if kind & ASYNC != 0 => HAS_ASYNC_COPIES,
        Probe::Access { .. } | Probe::KeepAddress | Probe::CheckMask { .. } => 0,
        Probe::CopyGroup { .. } => HAS_ASYNC_COPIES,
        Probe::Wait | Probe::Resume | Probe::Leave => HAS_WAITS,
        Probe::Observe => HAS_OBSERVERS,
        Probe::CheckBarrier => HAS_CHECKED_BARRIERS,
        Probe::NextEpoch => HAS_BLOCK_BARRIERS,
        Probe::Meet { mask } if mask.is_whole_warp() => HAS_TICKS,
        Probe::Meet { .. } => HAS_TICKS | HAS_PARTIAL_MASKS,
        Probe::Release { barrier: Some(_), .. } | Probe::Acquire { barrier: Some(_) } => {
            HAS_TICKS | HAS_NAMED_BARRIERS
        }
        Probe::Release { reaches_device: true, .. } => {
            HAS_TICKS | HAS_RELEASES | HAS_DEVICE_RELEASES
        }
        Probe::Release { .. } | Probe::Acquire { .. } => HAS_TICKS | HAS_RELEASES,
    }
}
