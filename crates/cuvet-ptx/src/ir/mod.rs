//! A function as typed instructions in a control-flow graph. The rewriter's passes and the simulated
//! device's executor both read it.
//!
//! What is not known here becomes [`Op::Opaque`], and [`Function::verify`] says whether the rest makes
//! sense. Each instruction keeps its syntax, which has its operands and from which it is printed again.

pub(crate) mod access;
mod decode;
mod dominators;
mod dump;
mod graph;
mod modifiers;
mod op;
mod opcode;
pub(crate) mod registers;
pub(crate) mod syntax;
mod uniformity;
mod verify;

use std::ops::Range;

use crate::ast;
pub use access::{Access, Size};
pub use dominators::Dominators;
pub use modifiers::{Kind, Modifiers, Type};
pub use op::{Barrier, Op, Order, Scope, Shuffle, ShuffleMode, Strength, Value};
pub use opcode::Opcode;
pub use registers::Width;
pub use syntax::Call;
pub use uniformity::Uniformity;

/// An index into [`Function::registers`].
pub type Register = usize;
/// An index into [`Function::blocks`].
pub type BlockId = usize;

pub struct Function<'a> {
    pub syntax: &'a ast::Function,
    /// Those that are used, other than vectors.
    pub registers: Vec<(&'a str, Width)>,
    pub instructions: Vec<Instruction<'a>>,
    /// In the order of the text. The first is the entry, and the last is empty and is the only exit.
    pub blocks: Vec<Block>,
    /// Labels that are branched to, and are not defined exactly once.
    bad_labels: Vec<&'a str>,
}

#[derive(Clone)]
pub struct Instruction<'a> {
    pub syntax: &'a ast::Instruction,
    /// Its index among the function's statements.
    pub statement: usize,
    /// Where it is in the source.
    pub position: Option<ast::Position>,
    pub opcode: Opcode,
    pub modifiers: Modifiers<'a>,
    pub op: Op<'a>,
    /// `None` where it touches memory in a way that is not known.
    pub accesses: Option<Vec<Access>>,
    /// What it loads or stores of a parameter. That is in no memory that threads share.
    pub parameter_access: Option<Access>,
    pub results: Vec<Register>,
    /// The guard included.
    pub inputs: Vec<Register>,
}

#[derive(Default)]
pub struct Block {
    pub instructions: Range<usize>,
    /// A branch's target comes before the block that follows it.
    pub successors: Vec<BlockId>,
    pub predecessors: Vec<BlockId>,
    /// The one target of its branch, or those of its switch by index.
    pub targets: Vec<BlockId>,
}

impl<'a> Function<'a> {
    pub fn exit(&self) -> BlockId {
        self.blocks.len() - 1
    }

    pub fn instructions_of(&self, block: BlockId) -> &[Instruction<'a>] {
        &self.instructions[self.blocks[block].instructions.clone()]
    }

    /// Each instruction with its block and its index.
    pub fn with_blocks(&self) -> impl Iterator<Item = (BlockId, usize, &Instruction<'a>)> {
        self.blocks.iter().enumerate().flat_map(move |(block, own)| {
            own.instructions.clone().map(move |index| (block, index, &self.instructions[index]))
        })
    }

    /// By register, how many instructions read it.
    pub fn reader_counts(&self) -> Vec<usize> {
        let mut counts = vec![0; self.registers.len()];
        self.instructions.iter().flat_map(|it| &it.inputs).for_each(|&input| counts[input] += 1);
        counts
    }
}

impl Instruction<'_> {
    pub fn is_guarded(&self) -> bool {
        self.syntax.guard.is_some()
    }
}
