//! Decides which probes go before and after each instruction of a function.

use cuvet_abi::inside::{IN_GLOBAL, IN_SHARED, STRONG};

use super::accesses::Kinds;
use super::probe::{Around, LateRead, Probe};
use super::replicas::Replicas;
use super::speculation::Uses;
use super::survey::{Survey, release_of};
use crate::ast::Space;
use crate::ir::Opcode::{Add, Cvt, Mov, Sub};
use crate::ir::{BlockId, Function, Instruction, Op, Scope, Strength, Uniformity, Value};

impl Survey<'_> {
    /// The probes of each instruction. Without `needs_order`, only those that find misuse.
    pub fn place<'a>(
        &self,
        function: &Function<'a>,
        accesses: &Kinds,
        needs_order: bool,
    ) -> impl Iterator<Item = Around<'a>> {
        let (uniformity, readers) = (Uniformity::of(function), function.reader_counts());
        // The block in which the whole warp has met, if it has done nothing of note since.
        let mut met_in = None;
        let (mut has_waited_in, mut placed) = (None, Vec::new());
        // A barrier that all threads reach together can still be paired with one that they do not.
        let is_shared = |&(block, _, instruction): &(_, _, &Instruction)| {
            matches!(instruction.op, Op::Barrier(it) if it.is_aligned && self.starts_epoch(it))
                && uniformity.runs_together(block)
                && !instruction.is_guarded()
        };
        let is_together = function.with_blocks().filter(is_shared).count() >= self.aligned_barriers;
        for (block, index, instruction) in function.with_blocks() {
            let mut around = self.misuse_probes(function, (block, index), is_together);
            if needs_order {
                let is_used = instruction.results.iter().any(|&result| readers[result] > 0);
                self.add_order(function, instruction, &accesses[index], is_used, &mut around);
            }
            for side in [&mut around.before, &mut around.after] {
                side.retain(|probe| match probe {
                    Probe::Meet { mask } if mask.is_whole_warp() => {
                        let is_repeated = met_in == Some(block);
                        met_in = Some(block).filter(|_| is_repeated || !instruction.is_guarded());
                        !is_repeated
                    }
                    Probe::CheckMask { .. } => true,
                    _ => {
                        met_in = None;
                        true
                    }
                });
            }
            if matches!(instruction.op, Op::Call { .. }) {
                met_in = None;
            }
            if self.may_hang {
                add_waits(function, (block, instruction), &mut has_waited_in, &mut around);
            }
            placed.push(around);
        }
        put_off_reads(function, &mut placed);
        skip_replicas(function, &mut placed);
        placed.into_iter()
    }

    fn misuse_probes<'a>(
        &self,
        function: &Function<'a>,
        (block, index): (BlockId, usize),
        is_together: bool,
    ) -> Around<'a> {
        let mut around = Around::default();
        match function.instructions[index].op {
            Op::Barrier(barrier) if self.starts_epoch(barrier) => {
                if barrier.is_aligned && self.aligned_barriers > 1 && !is_together {
                    around.before.push(Probe::CheckBarrier);
                }
                around.after.push(Probe::NextEpoch);
            }
            Op::Meet { mask, shuffle } => {
                let shuffle = shuffle.filter(|_| is_surely_stored(function, block, index));
                if shuffle.is_some() || !mask.is_whole_warp() {
                    around.before.push(Probe::CheckMask { mask, shuffle });
                }
            }
            _ => {}
        }
        around
    }

    fn add_order<'a>(
        &self,
        function: &Function,
        instruction: &Instruction<'a>,
        kinds: &[u32],
        is_used: bool,
        Around { before, after, .. }: &mut Around<'a>,
    ) {
        let whole_warp = Probe::Meet { mask: Value::Constant(-1) };
        let checked =
            kinds.iter().enumerate().filter(|(_, kind)| *kind & (IN_SHARED | IN_GLOBAL) != 0);
        if instruction.op == Op::Matrix && checked.clone().next().is_some() {
            before.push(whole_warp);
        }
        before.extend(checked.map(|(index, &kind)| Probe::Access { index, kind }));
        if let Some(scope) = release_of(instruction) {
            before.push(Probe::Release { barrier: None, reaches_device: scope != Scope::Block });
        }
        let is_strong = instruction.op.order().is_some_and(|it| it.strength != Strength::Weak);
        let leaves = instruction.op == Op::Exit || function.syntax.is_kernel;
        match instruction.op {
            Op::Barrier(barrier) if !self.starts_epoch(barrier) => {
                before.push(Probe::Release { barrier: Some(barrier.id), reaches_device: false });
                if barrier.waits {
                    after.push(Probe::Acquire { barrier: Some(barrier.id) });
                }
            }
            Op::Meet { mask, .. } => after.push(Probe::Meet { mask }),
            Op::Matrix => after.push(whole_warp),
            Op::Wait(_) => after.push(Probe::Acquire { barrier: None }),
            Op::CopyGroup { commits, pending } if self.follows_copies => {
                after.push(Probe::CopyGroup { commits, pending });
            }
            // A thread that has left counts as having arrived.
            Op::Return | Op::Exit if leaves && self.has_cluster_barrier => {
                before.push(Probe::Release { barrier: None, reaches_device: true });
            }
            _ if is_strong && is_used => {
                after.push(Probe::Observe);
                if self.has_releases {
                    after.push(Probe::Acquire { barrier: None });
                }
            }
            _ => {}
        }
    }
}

/// Moves the check of each load that a compiler may have added to where its value is used.
fn put_off_reads<'a>(function: &Function<'a>, placed: &mut [Around<'a>]) {
    let uses = Uses::of(function);
    for (load, instruction) in function.instructions.iter().enumerate() {
        if let (Op::Load { .. }, &[Probe::Access { kind, .. }]) =
            (instruction.op, &placed[load].before[..])
            && kind & STRONG == 0
            && !instruction.is_guarded()
            && (kind & IN_SHARED != 0 || uses.has_fixed_address(load))
            && let Some(uses) = uses.of_load(load)
        {
            placed[load].before[0] = Probe::KeepAddress;
            for (at, conditions) in uses {
                placed[at].reads.push(LateRead { load, kind, conditions });
            }
        }
    }
}

/// Checks each plain load only in the threads that may have a use for its value.
fn skip_replicas<'a>(function: &Function<'a>, placed: &mut [Around<'a>]) {
    let replicas = Replicas::of(function);
    for (instruction, around) in function.instructions.iter().zip(placed) {
        if let (Op::Load { .. }, &[Probe::Access { kind, .. }]) =
            (instruction.op, &around.before[..])
            && kind & STRONG == 0
        {
            around.only_if = replicas.tests_of_load(instruction);
        }
    }
}

/// `has_waited_in` is the block in which the whole warp has last met, so that it is sure to meet again.
fn add_waits(
    function: &Function,
    (block, instruction): (BlockId, &Instruction),
    has_waited_in: &mut Option<BlockId>,
    around: &mut Around,
) {
    let waits = match instruction.op {
        Op::Barrier(barrier) => barrier.waits,
        Op::Meet { mask, .. } if mask.is_whole_warp() && !instruction.is_guarded() => {
            has_waited_in.replace(block) != Some(block)
        }
        Op::Meet { .. } => true,
        _ => false,
    };
    if waits {
        around.before.push(Probe::Wait);
        around.after.insert(0, Probe::Resume);
    } else if instruction.op == Op::Exit
        || (instruction.op == Op::Return && function.syntax.is_kernel)
    {
        around.before.push(Probe::Leave);
    }
}

/// Whether every thread that runs the instruction writes its result to global memory, as it is or in a
/// sum, before it branches. A value that a lane may discard is no error, wherever it came from.
fn is_surely_stored(function: &Function, block: BlockId, index: usize) -> bool {
    /// How far the value is followed.
    const MAX_INSTRUCTIONS: usize = 64;
    let later = &function.instructions[index + 1..function.blocks[block].instructions.end];
    let mut holders = Vec::from_iter(function.instructions[index].results.first().copied());
    for instruction in later.iter().take(MAX_INSTRUCTIONS) {
        let takes_it =
            !instruction.is_guarded() && instruction.inputs.iter().any(|it| holders.contains(it));
        let is_written = matches!(instruction.op, Op::Store(_) | Op::Update(_));
        if takes_it && is_written && instruction.modifiers.spaces.contains(&Space::Global) {
            return true;
        }
        holders.retain(|holder| !instruction.results.contains(holder));
        if takes_it && matches!(instruction.opcode, Mov | Cvt | Add | Sub) {
            holders.extend(&instruction.results);
        }
    }
    false
}
