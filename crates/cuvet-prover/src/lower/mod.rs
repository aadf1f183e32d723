//! Makes a kernel's slice from its PTX.

mod arithmetic;
mod builder;
mod calls;
mod exponents;
mod instruction;
mod liveness;
mod order;
mod prune;

use builder::Builder;
use calls::has_index_checks;
use cuvet_ptx::ast::Module;
use cuvet_ptx::ir::{Function, Op};

use crate::slice::{Block, BlockId, Slice};

/// A larger kernel would use up any proof's fuel.
const MAX_INSTRUCTIONS: usize = 30_000;
const MAX_BLOCKS: usize = 4096;

impl Slice {
    /// `None` for a kernel of which nothing can be proved.
    pub fn of(module: &Module, kernel: &str) -> Option<Self> {
        let syntax = module.function(kernel).filter(|it| it.is_kernel && it.body.is_some())?;
        // With this, a launch counts clusters and not blocks.
        let has_other_grid = syntax.directives.iter().any(|(name, _)| name == "blocksareclusters");
        let is_large = syntax.instructions().nth(MAX_INSTRUCTIONS).is_some();
        if has_index_checks(syntax) || has_other_grid || is_large || module.address_size != 64 {
            return None;
        }
        let function = Function::decode(syntax).ok()?;
        if function.blocks.len() > MAX_BLOCKS || function.verify().is_err() {
            return None;
        }
        let mut builder = Builder::new(module, &function);
        // Nothing leads back to this one.
        let mut blocks = vec![Block { edges: vec![(None, 1)], ..Block::default() }];
        for own in &function.blocks {
            own.instructions.clone().for_each(|index| builder.instruction(index));
            let last = function.instructions[own.instructions.clone()].last();
            let is_fork = |op| matches!(op, Op::Branch { .. } | Op::Return | Op::Exit);
            let fork = last.filter(|it| is_fork(it.op) && own.successors.len() == 2);
            let guard = fork.and_then(|it| builder.guard(it.syntax));
            let edges = own.successors.iter().enumerate().map(|(place, &target)| {
                let guard = guard.map(|(predicate, is_true)| (predicate, is_true == (place == 0)));
                (guard, target as BlockId + 1)
            });
            let steps = std::mem::take(&mut builder.steps);
            blocks.push(Block { steps, edges: edges.collect(), ..Block::default() });
        }
        let mut slice = builder.finish(blocks);
        slice.drop_idle_paths();
        slice.order_blocks()?;
        slice.drop_idle_steps();
        slice.find_live_registers();
        Some(slice)
    }
}
