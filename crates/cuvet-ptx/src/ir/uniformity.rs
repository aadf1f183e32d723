//! Which values are the same in all of a block's threads, and which code those threads run together.
//!
//! Threads that have left the kernel do not count, so an early return makes nothing divergent. In
//! doubt, a value or a block is divergent.

use super::Opcode::{Activemask, Addc, Alloca, Madc, Stackrestore, Stacksave, Subc};
use super::{BlockId, Dominators, Function, Instruction, Op, Register, Strength};
use crate::ast::Space;

/// The special registers that are the same in a whole block, by the start of their names.
const UNIFORM_SPECIALS: [&str; 9] = [
    "%ntid",
    "%ctaid",
    "%nctaid",
    "%gridid",
    "%cluster",
    "%ncluster",
    "%dynamic_smem_size",
    "%total_smem_size",
    "%envreg",
];
/// After this many visits to blocks, everything counts as divergent.
const MAX_VISITS: usize = 1 << 22;

pub struct Uniformity {
    divergent_registers: Vec<bool>,
    divergent_blocks: Vec<bool>,
}

impl Uniformity {
    pub fn of(function: &Function) -> Self {
        // Any of a block's threads may call a function without the others.
        let everything = |is_divergent| Self {
            divergent_registers: vec![is_divergent; function.registers.len()],
            divergent_blocks: vec![is_divergent; function.blocks.len()],
        };
        if !function.syntax.is_kernel {
            return everything(true);
        }
        let successors = without_early_returns(function);
        let joins = Dominators::after(&successors, function.exit());
        let (mut readers, mut blocks) = (vec![Vec::new(); function.registers.len()], Vec::new());
        for (block, own) in function.blocks.iter().enumerate() {
            blocks.extend(own.instructions.clone().map(|_| block));
        }
        let mut pending = Vec::new();
        for (index, instruction) in function.instructions.iter().enumerate() {
            instruction.inputs.iter().for_each(|&input| readers[input].push(index));
            if is_divergent_by_itself(function, instruction) {
                pending.push(index);
            }
        }

        let (mut own, mut visits) = (everything(false), 0);
        let mut is_done = vec![false; function.instructions.len()];
        let mut visitors = vec![None; function.blocks.len()];
        while let Some(index) = pending.pop() {
            let (instruction, block) = (&function.instructions[index], blocks[index]);
            // A barrier's reduction gives all threads the same result.
            let is_reduced = matches!(instruction.op, Op::Barrier(it) if it.threads.is_none());
            if is_reduced || std::mem::replace(&mut is_done[index], true) {
                continue;
            }
            for &result in &instruction.results {
                if !std::mem::replace(&mut own.divergent_registers[result], true) {
                    pending.extend(&readers[result]);
                }
            }
            if !instruction.op.ends_block() || successors[block].len() < 2 {
                continue;
            }
            let (join, mut ahead) = (joins.immediate(block), successors[block].clone());
            while let Some(next) = ahead.pop() {
                if Some(next) == join || visitors[next].replace(block) == Some(block) {
                    continue;
                }
                visits += 1;
                ahead.extend(&successors[next]);
                if !std::mem::replace(&mut own.divergent_blocks[next], true) {
                    pending.extend(function.blocks[next].instructions.clone());
                }
            }
            if visits > MAX_VISITS {
                return everything(true);
            }
        }
        own
    }

    pub fn is_uniform(&self, register: Register) -> bool {
        !self.divergent_registers[register]
    }

    /// Whether all threads that run the block do so in the same rounds.
    pub fn runs_together(&self, block: BlockId) -> bool {
        !self.divergent_blocks[block]
    }
}

/// The graph without the sides of branches that do nothing but leave.
fn without_early_returns(function: &Function) -> Vec<Vec<BlockId>> {
    let only_leaves = |&block: &BlockId| match function.instructions_of(block) {
        [] => true,
        [only] => matches!(only.op, Op::Return | Op::Exit) && !only.is_guarded(),
        _ => false,
    };
    let mut successors = function.successors();
    for own in successors.iter_mut().filter(|own| !own.iter().all(only_leaves)) {
        own.retain(|successor| !only_leaves(successor));
    }
    successors
}

fn is_divergent_by_itself(function: &Function, instruction: &Instruction) -> bool {
    let syntax = instruction.syntax;
    match instruction.op {
        Op::Compute if matches!(instruction.opcode, Alloca | Stacksave | Stackrestore) => true,
        // A parameter that the function declares holds a call's result.
        Op::Compute if syntax.is_on_parameter("ld") => {
            let base = syntax.address().map(|(base, _)| base);
            let is_own = function.syntax.params.iter().any(|it| Some(it.name.as_str()) == base);
            !is_own && instruction.inputs.is_empty()
        }
        Op::Compute => {
            let names = syntax.inputs().into_iter().filter(|name| name.starts_with('%'));
            let is_uniform = |name: &&str| UNIFORM_SPECIALS.iter().any(|it| name.starts_with(it));
            let reads_carry = matches!(instruction.opcode, Addc | Subc | Madc);
            let reads_special =
                names.filter(|it| !is_uniform(it)).count() > instruction.inputs.len();
            reads_special || reads_carry || instruction.opcode == Activemask
        }
        Op::Load { order, .. } => {
            let space = instruction.modifiers.spaces.first();
            order.strength != Strength::Weak || space.is_none_or(|&space| space == Space::Local)
        }
        Op::Branch { .. } | Op::Switch { .. } | Op::Return | Op::Exit => false,
        _ => true,
    }
}
