//! The intervals of a kernel: the code that threads can run from one barrier of their whole block to
//! the next. Instructions that share no interval never run at the same time in one block.

use super::survey::Survey;
use crate::ir::{Function, Op, Uniformity};

const MAX_STEPS: usize = 1 << 24;

/// The instructions of each interval. `None` if there are too many to list.
pub fn intervals(kernel: &Function, survey: &Survey) -> Option<Vec<Vec<usize>>> {
    let (uniformity, count) = (Uniformity::of(kernel), kernel.instructions.len());
    let (mut starts, mut divergent, mut ends) = (vec![vec![0]], Vec::new(), vec![false; count]);
    for (block, index, instruction) in kernel.with_blocks() {
        if matches!(instruction.op, Op::Barrier(barrier) if survey.starts_epoch(barrier)) {
            ends[index] = !instruction.is_guarded();
            if ends[index] && uniformity.runs_together(block) {
                starts.push(vec![index + 1]);
            } else {
                divergent.push(index + 1);
            }
        }
    }
    // Once threads have waited at different barriers, they may do so at any two.
    if !divergent.is_empty() {
        divergent.extend(starts.drain(1..).flatten());
    }
    starts.push(divergent);

    let (mut all, mut visitors, mut steps) = (Vec::new(), vec![None; count], 0);
    for (interval, mut ahead) in starts.into_iter().enumerate() {
        let mut own = Vec::new();
        while let Some(index) = ahead.pop() {
            if index < count && !ends[index] && visitors[index].replace(interval) != Some(interval)
            {
                own.push(index);
                ahead.extend(following(kernel, index));
            }
        }
        steps += own.len();
        if steps > MAX_STEPS {
            return None;
        }
        all.push(own);
    }
    Some(all)
}

/// The instructions that can run next.
fn following(function: &Function, index: usize) -> Vec<usize> {
    if !function.instructions[index].op.ends_block() {
        return vec![index + 1];
    }
    let block = function.blocks.partition_point(|block| block.instructions.end <= index);
    let successors = function.blocks[block].successors.iter();
    successors.map(|&successor| function.blocks[successor].instructions.start).collect()
}
