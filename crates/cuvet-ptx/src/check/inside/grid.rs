//! Recognises the grid barriers of cooperative groups.
//!
//! One is a counter in global memory that a thread updates and polls between two barriers of its block.
//! Taken for any other flag, it would order a slow block after a fast one's arrival at the next barrier.

use super::survey::release_of;
use crate::ir::{Function, Instruction, Op, Scope};

/// What the counter's address comes from: the driver's registers, or a variable of cuvet's own header.
const SOURCES: [&str; 2] = ["%envreg", "__cuvet_grid_"];

/// Whether the kernel releases to other blocks, and only in grid barriers.
pub fn has_only_grid_barriers(kernel: &Function, intervals: &[Vec<usize>]) -> bool {
    let is_source = |name: &str| SOURCES.iter().any(|source| name.contains(source));
    let mut readers = vec![Vec::new(); kernel.registers.len()];
    let mut pending = Vec::new();
    for (index, instruction) in kernel.instructions.iter().enumerate() {
        instruction.inputs.iter().for_each(|&input| readers[input].push(index));
        if instruction.syntax.inputs().into_iter().any(is_source) {
            pending.push(index);
        }
    }
    let mut uses_counter = vec![false; kernel.instructions.len()];
    while let Some(index) = pending.pop() {
        let instruction = &kernel.instructions[index];
        if !std::mem::replace(&mut uses_counter[index], true) && instruction.op == Op::Compute {
            pending.extend(instruction.results.iter().flat_map(|&result| &readers[result]));
        }
    }

    let releases = |it: &Instruction| release_of(it).is_some_and(|scope| scope != Scope::Block);
    let is_barrier = |interval: &Vec<usize>| {
        let has_access = |&&index: &&usize| {
            let instruction = &kernel.instructions[index];
            instruction.accesses.as_ref().is_none_or(|accesses| !accesses.is_empty())
        };
        let mut accesses = interval.iter().filter(has_access).peekable();
        accesses.peek().is_some() && accesses.all(|&index| uses_counter[index])
    };
    let has_release =
        |interval: &&Vec<usize>| interval.iter().any(|&it| releases(&kernel.instructions[it]));
    let mut releasing = intervals.iter().filter(has_release).peekable();
    releasing.peek().is_some() && releasing.all(is_barrier)
}
