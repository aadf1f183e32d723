//! Cuts a function into basic blocks, and links them.

use cuvet_abi::Unsupported;
use rustc_hash::FxHashMap;

use super::{Block, BlockId, Function, Instruction, Op};
use crate::ast::{self, Statement};

/// Over all of a function's switches, which may share one list.
const MAX_SWITCH_TARGETS: usize = 1 << 20;

/// Also gives the labels that are branched to, and are not defined exactly once.
pub(super) fn blocks<'a>(
    syntax: &'a ast::Function,
    instructions: &[Instruction<'a>],
) -> Result<(Vec<Block>, Vec<&'a str>), Unsupported> {
    let (mut positions, mut lists, mut count) = (FxHashMap::default(), FxHashMap::default(), 0);
    for statement in syntax.statements() {
        match statement {
            Statement::Label(name) => {
                positions.entry(name.as_str()).and_modify(|it| *it = None).or_insert(Some(count));
            }
            Statement::Targets { name, targets, .. } => _ = lists.insert(name.as_str(), targets),
            Statement::Instruction(_) => count += 1,
            _ => {}
        }
    }
    let listed = instructions.iter().map(|instruction| match instruction.op {
        Op::Switch { targets } => lists.get(targets).map_or(0, |labels| labels.len()),
        _ => 0,
    });
    if listed.sum::<usize>() > MAX_SWITCH_TARGETS {
        return Err(Unsupported(format!("it has over {MAX_SWITCH_TARGETS} `brx` targets")));
    }
    let position_of = |label: &str| *positions.get(label)?;
    let labels_of = |instruction: &Instruction<'a>| match instruction.op {
        Op::Branch { target } => vec![target],
        Op::Switch { targets } => match lists.get(targets) {
            Some(&labels) => labels.iter().map(String::as_str).collect(),
            None => vec![targets],
        },
        _ => Vec::new(),
    };

    let (mut starts, mut bad) = (vec![0, count], Vec::new());
    for (index, last) in instructions.iter().enumerate().filter(|(_, it)| it.op.ends_block()) {
        starts.push(index + 1);
        for label in labels_of(last) {
            match position_of(label) {
                Some(position) => starts.push(position),
                None => bad.push(label),
            }
        }
    }
    starts.sort_unstable();
    starts.dedup();

    let (exit, mut blocks) = (starts.len() - 1, Vec::new());
    for (block, ends) in starts.windows(2).enumerate() {
        let last = &instructions[ends[1] - 1];
        let targets = labels_of(last).into_iter().filter_map(position_of);
        let targets = Vec::from_iter(targets.flat_map(|it| starts.binary_search(&it)));
        let mut successors = targets.clone();
        successors.sort_unstable();
        successors.dedup();
        if matches!(last.op, Op::Return | Op::Exit) {
            successors.push(exit);
        }
        if (last.is_guarded() || !last.op.ends_block()) && !successors.contains(&(block + 1)) {
            successors.push(block + 1);
        }
        blocks.push(Block {
            instructions: ends[0]..ends[1],
            successors,
            targets,
            predecessors: Vec::new(),
        });
    }
    blocks.push(Block { instructions: count..count, ..Block::default() });
    for block in 0..exit {
        for successor in blocks[block].successors.clone() {
            blocks[successor].predecessors.push(block);
        }
    }
    Ok((blocks, bad))
}

impl Function<'_> {
    /// By block, where control can go next.
    pub fn successors(&self) -> Vec<Vec<BlockId>> {
        self.blocks.iter().map(|block| block.successors.clone()).collect()
    }
}
