//! What an instruction does, as far as memory, order and control flow are concerned.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op<'a> {
    /// Concerns one thread's registers or parameters alone, or is a hint.
    Compute,
    /// `is_widened` if the compiler reads more bytes than the program asked for.
    Load {
        order: Order,
        is_widened: bool,
    },
    Store(Order),
    /// `atom` or `red`, other than the two below.
    Update(Order),
    Exchange(Order),
    CompareAndSwap(Order),
    Fence(Scope),
    Barrier(Barrier<'a>),
    /// At a cluster's barrier or an `mbarrier`.
    Arrive(Scope),
    Wait(Scope),
    /// Sets up or destroys an `mbarrier`, or changes how many bytes it expects.
    AdjustBarrier,
    /// The lanes of `mask` meet: at a warp's barrier, a shuffle, a vote or a reduction.
    Meet {
        mask: Value<'a>,
        shuffle: Option<Shuffle<'a>>,
    },
    /// A whole warp works on a matrix.
    Matrix,
    /// Several warps work on a matrix, or trade registers.
    WarpGroup,
    /// A `cp.async` that is not in bulk.
    Copy,
    /// `commit_group`, `wait_group` or both. The wait ends when at most `pending` groups are left.
    CopyGroup {
        commits: bool,
        pending: Option<u32>,
    },
    /// Reads a texture or a surface.
    Fetch,
    /// Writes memory that only the hardware can name: a bulk copy, or a store to a surface.
    Transfer,
    /// Gives an address in another block's shared memory.
    MapShared,
    Call {
        target: &'a str,
    },
    Branch {
        target: &'a str,
    },
    /// `brx.idx`, with the name of its list of targets.
    Switch {
        targets: &'a str,
    },
    Return,
    /// `exit` or `trap`.
    Exit,
    Opaque,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value<'a> {
    /// Also a register that only ever holds this number.
    Constant(i64),
    Named(&'a str),
}

/// The threads for which an access is strong, or a fence orders.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Block,
    Cluster,
    /// The device, or the whole system.
    Device,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    Weak,
    /// Also an access that bypasses the caches, by which older code passes flags.
    Volatile,
    Scoped(Scope),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Order {
    pub strength: Strength,
    pub releases: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Barrier<'a> {
    pub id: Value<'a>,
    /// `None` for the whole block.
    pub threads: Option<Value<'a>>,
    pub waits: bool,
    /// All threads must wait at this very instruction.
    pub is_aligned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shuffle<'a> {
    pub mode: ShuffleMode,
    pub lane: Value<'a>,
    /// The mask of a segment's lanes over the last lane that may be read.
    pub bounds: Value<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShuffleMode {
    Up,
    Down,
    Butterfly,
    Index,
}

impl Op<'_> {
    pub fn ends_block(&self) -> bool {
        matches!(self, Op::Branch { .. } | Op::Switch { .. } | Op::Return | Op::Exit)
    }

    /// That of a load, a store or an atomic operation.
    pub fn order(&self) -> Option<Order> {
        match *self {
            Op::Load { order, .. }
            | Op::Store(order)
            | Op::Update(order)
            | Op::Exchange(order)
            | Op::CompareAndSwap(order) => Some(order),
            _ => None,
        }
    }
}

impl Value<'_> {
    /// As a mask of lanes.
    pub fn is_whole_warp(&self) -> bool {
        matches!(*self, Value::Constant(mask) if mask as u32 == u32::MAX)
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Value::Constant(number) => write!(out, "{number}"),
            Value::Named(name) => out.write_str(name),
        }
    }
}
