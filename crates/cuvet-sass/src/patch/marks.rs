//! The patches that record an access, for `--uninit` and `--races`. [`cuvet_abi::marks`] has the terms.

use cuvet_abi::marks::{MARK_AT, PAGE_SHIFT, TABLE_BYTES};

use super::Patcher;
use super::assembler::{Assembler, Label};
use super::calls::Request;
use super::compare::{Failure, add_wide, wide_base};
use super::scratch::{Needs, Place, Scratch};
use super::thunk::Routine;
use crate::isa::encode::{self, Combine, Comparison};
use crate::isa::{Guard, Register};
use crate::marking::Mark;
use crate::sites::Site;

/// The most marks that one store leaves.
const MAX_STORE_BYTES: u32 = 8;
/// An instruction's own offset is less than this.
const OFFSET_LIMIT: i32 = 1 << 23;

impl<'a> Patcher<'a> {
    pub(super) fn mark_of(&self, index: usize) -> Option<&'a Mark> {
        self.marks?.all.get(&index)
    }

    /// Marks an access that has passed its check. If its page has no map yet, the careful copy does.
    pub(super) fn mark(
        &mut self,
        fast: &mut Assembler,
        cold: &mut Assembler,
        index: usize,
        place: &Place,
    ) {
        let Some((marks, mark)) = self.marks.zip(self.mark_of(index)) else { return };
        let (instruction, access) = (&self.kernel.code.instructions[index], &mark.access);
        let (guard, shift) = (instruction.guard(), marks.marking.planes[mark.plane].shift);
        let operands =
            access.registers().chain([guard.predicate, access.condition.predicate]).collect();
        let mut place = Place { operands, ..*place };
        fast.wait_for(instruction.word.waits());
        place.in_flight.wait(instruction.word.waits());
        fast.wait_for(place.in_flight.scoreboards_for(&operands, false));
        let needs = Needs { pairs: 2, singles: 0, predicates: 1 };
        let scratch = Scratch::acquire(fast, &place, needs, &mut self.budget, &self.frame);
        let (spare, entry, flag) = (scratch.pairs[0], scratch.pairs[1], scratch.predicates[0]);

        let mut address = wide_base(fast, access, spare, flag);
        if access.offset != 0 {
            add_wide(fast, spare, address, access.offset, flag);
            address = spare;
        }
        let (page, architecture) = (spare.plus(1), self.kernel.architecture());
        fast.emit(encode::shift_right(page, (address, address.plus(1)), PAGE_SHIFT as u8));
        fast.emit(encode::shift_and_add(entry, page, 3, Register::ZERO));
        fast.emit(encode::and(entry, entry, TABLE_BYTES - 8));
        let table = mark.plane as i32 * TABLE_BYTES as i32;
        if table >= OFFSET_LIMIT {
            fast.emit(encode::add(entry, Register::TRUE, entry, OFFSET_LIMIT));
        }
        self.load_window(fast, entry.plus(1));
        fast.emit(encode::load_global_pair(entry, entry, table % OFFSET_LIMIT, architecture));
        let mut failure = Failure::new(&scratch);
        failure.narrow(fast, guard, entry, Comparison::NotEqual, page.into());
        if access.is_partial {
            failure.any_bit(fast, guard, address, access.size - 1);
        }
        failure.only_where(fast, access.condition);
        let failed = self.new_label();
        fast.jump_if_any(flag, failed);

        fast.emit(encode::shift_right(entry, (address, Register::ZERO), shift));
        fast.emit(encode::add(entry, Register::TRUE, entry, entry.plus(1)));
        self.load_window(fast, entry.plus(1));
        for word in 0..mark.granules.len().div_ceil(4).min(2) as u8 {
            fast.emit(encode::copy(spare.plus(word), u32::from_ne_bytes([mark.value; 4])));
        }
        let active = both(fast, guard, access.condition, flag);
        let mut at = mark.granules.start;
        while at < mark.granules.end {
            let fitting = 1 << (mark.granules.end - at).min(MAX_STORE_BYTES).ilog2();
            let bytes = 1 << (at | fitting).trailing_zeros();
            fast.emit(
                encode::store_global(entry, at as i32, spare, bytes, architecture).guarded(active),
            );
            at += bytes;
        }
        scratch.release(fast, &self.frame);

        cold.bind(failed);
        scratch.release(cold, &self.frame);
        cold.jump(encode::branch(), Label::Careful(index));
    }

    /// The high word of every address in the window.
    fn load_window(&self, code: &mut Assembler, to: Register) {
        let window = code.constant(self.parameters.marks() + 4);
        code.emit(encode::copy(to, window));
    }

    /// In the careful copy, has the routine mark an access in the lanes where it `runs`.
    pub(super) fn mark_carefully(
        &mut self,
        code: &mut Assembler,
        index: usize,
        site: &Site,
        runs: Guard,
        carry: Register,
    ) {
        let Some((marks, mark)) = self.marks.zip(self.mark_of(index)) else { return };
        let request = Request {
            site: marks.marking.planes[mark.plane].word(mark.plane)
                | u32::from(mark.value) << MARK_AT,
            root: self.parameters.marks(),
            ..self.request(Routine::Mark, site, [runs, site.access.condition])
        };
        self.call(code, &request, |own, code| own.pass_address(code, site, carry), |_| {});
    }
}

/// A guard that holds where two do. It may take the spare predicate.
fn both(code: &mut Assembler, one: Guard, other: Guard, spare: Register) -> Guard {
    if one.is_always() || other.is_always() {
        return if one.is_always() { other } else { one };
    }
    let set = |to| {
        encode::compare(spare, Register::ZERO, Comparison::Equal, Register::ZERO, Combine::And(to))
    };
    code.emit(set(one));
    code.emit(set(Guard::NEVER).guarded(other.negated()));
    Guard::when(spare)
}
