//! The part of a kernel that decides its addresses.

use serde::{Deserialize, Serialize};

pub(crate) type Register = u32;
/// An index into [`Slice::blocks`].
pub(crate) type BlockId = u32;

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Slice {
    pub(crate) fields: Vec<Field>,
    pub(crate) variables: Vec<Variable>,
    /// By register, its bits. A predicate has one.
    pub(crate) widths: Vec<u8>,
    /// Each comes before its successors, apart from a loop's header. A loop's blocks are adjacent.
    pub(crate) blocks: Vec<Block>,
}

impl Slice {
    /// The bytes among the kernel's arguments on which its addresses depend.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    pub parameter: u32,
    pub offset: u32,
    pub bytes: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Space {
    Global,
    Shared,
    Local,
    Constant,
}

#[derive(Clone, Copy, Debug, Hash, Serialize, Deserialize)]
pub(crate) struct Variable {
    pub space: Space,
    /// `None` for dynamic shared memory.
    pub bytes: Option<u64>,
    pub alignment: u32,
}

#[derive(Clone, Debug, Default, Hash, Serialize, Deserialize)]
pub(crate) struct Block {
    /// The registers whose values it or a later block may read.
    pub live: Vec<Register>,
    pub steps: Vec<Step>,
    /// A way after which no access follows is left out.
    pub edges: Vec<(Option<Guard>, BlockId)>,
    /// If it is a loop's header.
    pub heads: Option<Loop>,
}

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub(crate) struct Loop {
    /// The first block after it.
    pub end: BlockId,
    /// The places in the header's `live` of the registers that the loop writes.
    pub carried: Vec<u32>,
}

/// A predicate, and the value that it must have.
pub(crate) type Guard = (Register, bool);

#[derive(Clone, Copy, Debug, Hash, Serialize, Deserialize)]
pub(crate) enum Step {
    Assign(Register, Operator, [Operand; 3]),
    /// `instruction` is the index of the PTX instruction.
    Check {
        instruction: u32,
        guard: Option<Guard>,
        access: Option<Access>,
    },
}

/// A check without one is of an instruction that must not be reached.
#[derive(Clone, Copy, Debug, Hash, Serialize, Deserialize)]
pub(crate) struct Access {
    pub base: Operand,
    pub offset: i64,
    /// `None` for a generic address.
    pub space: Option<Space>,
    pub bytes: Operand,
    pub alignment: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Operand {
    Register(Register),
    Constant(i64),
    /// An index into [`Slice::fields`].
    Field(u32),
    /// The address of one of [`Slice::variables`] in its own space.
    Variable(u32),
    /// These four have their axis.
    ThreadIndex(u8),
    BlockIndex(u8),
    BlockSize(u8),
    GridSize(u8),
    DynamicSharedBytes,
    Unknown,
}

/// How an operation reads its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Type {
    pub bits: u8,
    pub is_signed: bool,
}

impl Type {
    pub const fn unsigned(bits: u8) -> Self {
        Self { bits, is_signed: false }
    }

    pub const fn signed(bits: u8) -> Self {
        Self { bits, is_signed: true }
    }
}

/// One without a type works on as many bits as its result has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Operator {
    Move,
    /// Keeps the type's bits, and extends them.
    Extend(Type),
    Add,
    Subtract,
    Multiply,
    MultiplyHigh(Type),
    Divide(Type),
    Remainder(Type),
    ShiftLeft,
    ShiftRight(Type),
    And,
    Or,
    Xor,
    Less(Type),
    Equal(Type),
    /// The first where the third holds, and otherwise the second.
    Select,
    ToGeneric(Space),
    FromGeneric(Space),
}

impl Step {
    pub fn result(&self) -> Option<Register> {
        match self {
            Step::Assign(result, ..) => Some(*result),
            Step::Check { .. } => None,
        }
    }

    pub fn operands(&self) -> [Operand; 3] {
        match *self {
            Step::Assign(_, _, operands) => operands,
            Step::Check { guard, access, .. } => [
                access.map_or(Operand::Unknown, |it| it.base),
                access.map_or(Operand::Unknown, |it| it.bytes),
                guard.map_or(Operand::Unknown, |(predicate, _)| Operand::Register(predicate)),
            ],
        }
    }

    pub fn inputs(&self) -> impl Iterator<Item = Register> + use<> {
        self.operands().into_iter().filter_map(Operand::register)
    }
}

impl Operand {
    pub fn register(self) -> Option<Register> {
        match self {
            Operand::Register(register) => Some(register),
            _ => None,
        }
    }
}
