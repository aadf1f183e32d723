//! The executor's blocks: those of the IR, cut again wherever lanes may wait or call.

use super::steps::guarded;
use crate::exec::code::{Block, End, Step};
use crate::exec::lanes::Predicate;
use cuvet_ptx::ir::{BlockId, Function};

/// In an [`End`], stands for whatever follows the instruction.
pub(super) const NEXT: usize = usize::MAX;

/// What one instruction becomes.
pub(super) struct Lowered {
    pub guard: Option<Predicate>,
    pub steps: Vec<Step>,
    pub end: Option<End>,
}

pub(super) struct Graph {
    pub blocks: Vec<Block>,
}

impl Graph {
    /// Empty blocks, each of which falls into the next.
    pub fn of(function: &Function) -> Self {
        let jumps = (0..function.blocks.len()).map(|id| End::Jump(Self::start_of(id)));
        let blocks = jumps.chain([End::Return]).map(|end| Block { steps: Vec::new(), end });
        Self { blocks: blocks.collect() }
    }

    /// Block 0 is an entry to which nothing branches.
    pub fn start_of(id: BlockId) -> usize {
        id + 1
    }

    fn add_block(&mut self, end: End) -> usize {
        self.blocks.push(Block { steps: Vec::new(), end });
        self.blocks.len() - 1
    }

    /// Adds an instruction to block `current`, and gives the block for the next one.
    pub fn append(&mut self, current: usize, instruction: Lowered) -> usize {
        let mut next = current;
        if instruction.end.is_some() {
            let end = std::mem::replace(&mut self.blocks[current].end, End::Return);
            next = self.add_block(end);
        }
        self.finish(current, instruction, next);
        next
    }

    /// Adds an instruction to block `current`. If it ends that block, it goes on to block `next`.
    pub fn finish(&mut self, mut current: usize, instruction: Lowered, next: usize) {
        let Lowered { guard, steps, end } = instruction;
        let Some(mut end) = end else {
            match guard {
                Some(guard) => self.blocks[current].steps.push(guarded(guard, steps)),
                None => self.blocks[current].steps.extend(steps),
            }
            return;
        };
        end.successors()
            .into_iter()
            .filter(|block| **block == NEXT)
            .for_each(|block| *block = next);
        if let Some(condition) = guard {
            if let End::Jump(taken) = end {
                end = End::Branch { condition, taken, next };
            } else {
                let taken = self.add_block(End::Return);
                self.blocks[current].end = End::Branch { condition, taken, next };
                current = taken;
            }
        }
        self.blocks[current].steps.extend(steps);
        self.blocks[current].end = end;
    }
}
