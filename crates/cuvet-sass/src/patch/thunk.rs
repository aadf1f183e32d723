//! Copies the routines into a twin, behind code that saves and restores all that they change.
//!
//! The routines follow the standard calling convention. They are given uniform registers and
//! convergence barriers that the kernel leaves alone, where it leaves enough, as those belong to
//! the whole warp and other lanes may be using them.

use cuvet_abi::{LaunchHeader, Root};
use rustc_hash::FxHashMap;

use super::Patcher;
use super::assembler::{Assembler, Label};
use crate::isa::{ALL_SCOREBOARDS, File, Flow, Register, RegisterSet, encode};
use crate::routines::Routines;

#[derive(Clone, Copy)]
pub enum Routine {
    Check,
    Lookup,
    Heap,
    Mark,
}

const fn r(number: u8) -> Register {
    File::General.register(number)
}

/// What a patch passes to a thunk, in the eight registers that it saves itself.
pub const ADDRESS: Register = r(4);
pub const RETURN: Register = r(6);
pub const ROOT: Register = r(8);
pub const CACHE: Register = r(9);
pub const SITE: Register = r(10);
pub const SHAPE: Register = r(11);
pub const ANSWER: Register = r(4);
/// The routine's other arguments, and where it finds its way back.
const TABLE: Register = r(6);
const LAUNCH: Register = r(8);
const ROOT_COPY: Register = r(12);
const CACHE_ADDRESS: Register = r(13);
const THREAD_ADDRESS: Register = r(14);
const ROUTINE_RETURN: Register = r(20);
/// Saved first, to carry the others.
const SPARE: Register = r(2);

/// The registers of the warp that the routines are given in place of their own.
struct Renaming {
    to: FxHashMap<Register, Register>,
    /// The thunk's own.
    barrier: Register,
    /// Those among them that the kernel also uses.
    shared: RegisterSet,
}

impl Renaming {
    fn new(routines: &Routines, kernels: RegisterSet) -> Self {
        let mut given = RegisterSet::default();
        // From the top down, as the driver's functions use the low ones.
        let mut pick = |file: File, words: u8| {
            let words_of = move |first: Register| (0..words).map(move |word| first.plus(word));
            let end = file.size().min(60);
            let candidates = (0..end / words).rev().map(|group| file.register(group * words));
            let free = candidates.filter(|&first| !given.contains(first));
            let first = free
                .min_by_key(|&first| words_of(first).filter(|&it| kernels.contains(it)).count());
            let first = first.expect("the routines were held to half of each file");
            given.extend(words_of(first));
            first
        };
        let (barrier, mut to) = (pick(File::Barrier, 1), FxHashMap::default());
        for own in routines.used.iter() {
            match own.file() {
                // Values of several uniform registers stay aligned.
                File::Uniform if !to.contains_key(&own) => {
                    let (from, first) =
                        (File::Uniform.register(own.number() & !3), pick(File::Uniform, 4));
                    to.extend((0..4).map(|word| (from.plus(word), first.plus(word))));
                }
                file @ (File::UniformPredicate | File::Barrier) => {
                    _ = to.insert(own, pick(file, 1))
                }
                _ => {}
            }
        }
        let changed = routines.used.iter().filter_map(|own| to.get(&own).copied()).chain([barrier]);
        Self { shared: changed.filter(|&it| kernels.contains(it)).collect(), to, barrier }
    }
}

/// Offsets from the stack pointer, counting down.
struct Stack(i32);

impl Stack {
    fn take(&mut self, bytes: usize) -> i32 {
        self.0 -= bytes as i32;
        self.0
    }
}

impl Patcher<'_> {
    /// Adds each routine that a patch calls. Gives how far below the stack pointer they reach.
    pub fn add_routines(&mut self, code: &mut Assembler) -> u32 {
        let mut kernels = self.kernel.used | self.budget.kept;
        kernels.extend(
            self.kernel
                .constant_registers
                .into_iter()
                .flat_map(|first| (0..4).map(move |word| first.plus(word))),
        );
        let (renaming, mut depth, mut start) =
            (Renaming::new(self.routines, kernels), -self.frame.arguments(), 0);
        let called =
            self.routines.bodies.iter().enumerate().filter(|(number, _)| self.called[*number]);
        for (number, body) in called.collect::<Vec<_>>() {
            code.bind(Label::Thunk(number));
            depth = depth.max(-self.thunk(code, &renaming, body.changes, Label::Routine(start)));
            for (index, instruction) in body.code.instructions.iter().enumerate() {
                code.name(Label::Routine(start + index));
                let word = instruction.renamed(|own| renaming.to.get(&own).copied().unwrap_or(own));
                let target = match instruction.flow() {
                    Some(Flow::Return) => Some(Label::Start),
                    _ => body.code.target(index).map(|target| Label::Routine(start + target)),
                };
                if let Some(&(_, target)) = body.code.return_addresses.get(&index) {
                    code.offsets.push((code.words.len(), Label::Routine(start + target)));
                }
                code.keep(instruction, word, target);
            }
            start += body.code.instructions.len();
        }
        depth as u32 + self.routines.stack_bytes
    }

    /// Gives the lowest offset from the stack pointer that it uses.
    fn thunk(
        &mut self,
        code: &mut Assembler,
        renaming: &Renaming,
        changes: RegisterSet,
        routine: Label,
    ) -> i32 {
        let (architecture, top) = (self.kernel.architecture(), Register::STACK_POINTER);
        let mut stack = Stack(self.frame.arguments());
        let is_changed =
            |first: &Register| changes.contains(*first) || changes.contains(first.plus(1));
        let others = [16, 18].map(r).into_iter().filter(is_changed);
        let pairs =
            [SPARE, RETURN, ROOT_COPY, THREAD_ADDRESS, ROUTINE_RETURN].into_iter().chain(others);
        let mut saved: Vec<_> = pairs.map(|pair| (pair, 2, stack.take(8))).collect();
        let words = stack.take(8);
        saved.push((r(0), 1, words));
        saved.iter().for_each(|&(first, count, offset)| {
            code.emit(encode::store_local(top, offset, first, count))
        });
        code.emit(encode::save_predicates(SPARE, 0x7F));
        code.emit(encode::store_local(top, words + 4, SPARE, 1));

        // Uniform predicates travel through a uniform register, which is saved first and restored last.
        let carrier = renaming.to.values().copied().filter(|it| it.file() == File::Uniform).min();
        let predicates = renaming.shared.iter().filter(|it| it.file() == File::UniformPredicate);
        let mask: u8 = predicates.map(|it| 1 << it.number()).sum();
        let carrier = carrier.filter(|_| mask != 0).map(|it| (it, stack.take(8)));
        let mut shared = renaming.shared;
        shared.extend(carrier.map(|it| it.0));
        let shared = shared.iter().filter(|it| it.file() != File::UniformPredicate);
        let shared: Vec<_> = shared.map(|it| (it, stack.take(8))).collect();
        let save = |code: &mut Assembler, (register, offset): (Register, i32)| {
            code.emit(match register.file() {
                File::Barrier => encode::take_barrier(SPARE, register),
                _ => encode::copy(SPARE, register),
            });
            code.emit(encode::store_local(top, offset, SPARE, 1));
        };
        shared.iter().for_each(|&it| save(code, it));
        if let Some(carrier) = carrier {
            code.emit(encode::move_uniform_predicates(carrier.0, mask, false, architecture));
            save(code, carrier);
        }

        let (root, copies) = (stack.take(Root::BYTES), [SPARE, ROOT_COPY, THREAD_ADDRESS]);
        let parts = || (0..).step_by(8).zip(copies);
        parts().for_each(|(offset, pair)| code.emit(encode::load_constant(pair, 2, ROOT, offset)));
        parts()
            .for_each(|(offset, pair)| code.emit(encode::store_local(top, root + offset, pair, 2)));
        self.load_stack_top(code, THREAD_ADDRESS);
        code.emit(encode::add(CACHE_ADDRESS, Register::TRUE, THREAD_ADDRESS, CACHE));
        code.emit(encode::add(THREAD_ADDRESS, Register::TRUE, THREAD_ADDRESS, self.frame.thread()));
        for (pair, offset) in
            [(TABLE, LaunchHeader::TABLE_OFFSET), (LAUNCH, LaunchHeader::LAUNCH_OFFSET)]
        {
            code.emit(encode::load_constant(
                pair,
                2,
                Register::ZERO,
                self.parameters.header + offset as i32,
            ));
        }
        code.emit(encode::add(top, Register::TRUE, top, root));
        code.emit(encode::copy(ROOT_COPY, top));

        let (back, together) = (self.new_label(), self.new_label());
        if architecture < 80 {
            code.emit(encode::take_barrier(Register::ZERO, renaming.barrier));
        }
        code.jump(encode::expect_reconvergence(renaming.barrier, architecture), together);
        code.call(routine, ROUTINE_RETURN, back);
        code.wait_for(ALL_SCOREBOARDS);
        code.emit(encode::reconverge(renaming.barrier, architecture));
        code.bind(together);
        code.emit(encode::add(top, Register::TRUE, top, -root));

        let restore = |code: &mut Assembler, (register, offset): (Register, i32)| {
            code.emit(encode::load_local(SPARE, 1, top, offset));
            code.emit(match register.file() {
                File::Barrier => encode::restore_barrier(register, SPARE),
                _ => encode::to_uniform(register, SPARE, architecture),
            });
            code.finish();
        };
        if let Some(carrier) = carrier {
            restore(code, carrier);
            code.emit(encode::move_uniform_predicates(carrier.0, mask, true, architecture));
            code.finish();
        }
        shared.iter().for_each(|&it| restore(code, it));
        code.emit(encode::load_local(SPARE, 1, top, words + 4));
        code.emit(encode::restore_predicates(SPARE, 0x7F));
        saved.iter().for_each(|&(first, count, offset)| {
            code.emit(encode::load_local(first, count, top, offset))
        });
        code.jump(encode::return_to(RETURN), Label::Start);
        root
    }
}
