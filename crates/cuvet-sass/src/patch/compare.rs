//! The comparisons that run for every access of a correct program.

use cuvet_abi::Window;

use super::Patcher;
use super::assembler::Assembler;
use super::frame::Parameters;
use super::scratch::{Needs, Scratch};
use crate::isa::encode::{self, Combine, Comparison};
use crate::isa::{Access, Guard, Register, Source, Word};
use crate::schedule::Group;
use crate::sites::{Bounds, Cache, CachedRoot, position};

/// A shared address is compared without its top byte, the block's rank in its cluster.
pub const SHARED_SHIFT: u8 = 8;

/// Gathers, in one predicate, whether any comparison failed in a lane that makes its access.
pub struct Failure {
    pub predicate: Register,
    /// For the low words of a wide comparison.
    spare: Option<Register>,
    is_started: bool,
}

impl Failure {
    pub fn new(scratch: &Scratch) -> Self {
        Self {
            predicate: scratch.predicates[0],
            spare: scratch.predicates.get(1).copied(),
            is_started: false,
        }
    }

    fn add(
        &mut self,
        code: &mut Assembler,
        guard: Guard,
        make: impl FnOnce(Register, Combine) -> Word,
    ) {
        match std::mem::replace(&mut self.is_started, true) {
            true => code.emit(
                make(self.predicate, Combine::Or(Guard::when(self.predicate))).guarded(guard),
            ),
            false => code.emit(make(self.predicate, Combine::And(guard))),
        }
    }

    pub fn narrow(
        &mut self,
        code: &mut Assembler,
        guard: Guard,
        a: Register,
        how: Comparison,
        b: Source,
    ) {
        self.add(code, guard, |to, with| encode::compare(to, a, how, b, with));
    }

    /// `b` gives each word of the second number when it is needed.
    pub fn wide(
        &mut self,
        code: &mut Assembler,
        guard: Guard,
        a: Register,
        how: Comparison,
        b: impl Fn(&mut Assembler, u8) -> Source,
    ) {
        let spare = self.spare.expect("a wide comparison needs two predicates");
        let low = b(code, 0);
        code.emit(encode::compare(spare, a, how, low, Combine::And(Guard::ALWAYS)));
        let high = b(code, 1);
        self.add(code, guard, |to, with| {
            encode::extended(encode::compare(to, a.plus(1), how, high, with), spare)
        });
    }

    /// After some other comparison.
    pub fn any_bit(&mut self, code: &mut Assembler, guard: Guard, a: Register, mask: u32) {
        code.emit(
            encode::test_bits(self.predicate, a, mask, Guard::when(self.predicate)).guarded(guard),
        );
    }

    /// Clears it in the lanes where a condition does not hold.
    pub fn only_where(&self, code: &mut Assembler, condition: Guard) {
        if !condition.is_always() {
            let never = encode::compare(
                self.predicate,
                Register::ZERO,
                Comparison::Less,
                Register::ZERO,
                Combine::And(Guard::ALWAYS),
            );
            code.emit(never.guarded(condition.negated()));
        }
    }
}

pub fn pair(first: Register) -> impl Fn(&mut Assembler, u8) -> Source {
    move |_, word| first.plus(word).into()
}

/// `to = from + number`, for pairs.
pub fn add_wide(code: &mut Assembler, to: Register, from: Register, number: i32, carry: Register) {
    code.emit(encode::add(to, carry, from, number));
    code.emit(encode::add_with_carry(to.plus(1), from.plus(1), number >> 31, carry));
}

/// Whether the base of a wide address is a pair of general registers, with nothing to add.
fn is_plain(access: &Access) -> bool {
    access.is_wide && access.uniform.is_none()
}

/// The pair that has a wide address without its offset: its own base, or else `spare`.
pub fn wide_base(
    code: &mut Assembler,
    access: &Access,
    spare: Register,
    carry: Register,
) -> Register {
    if is_plain(access) {
        return access.base;
    }
    let uniform = access.uniform.unwrap_or(Register::ZERO);
    let high = if access.is_wide { access.base.plus(1) } else { Register::ZERO };
    code.emit(encode::add(spare, carry, access.base, uniform));
    code.emit(encode::add_with_carry(spare.plus(1), high, uniform.plus(1), carry));
    spare
}

/// Puts `(address without its offset + offset) << shift` in `to`, for a narrow address.
pub fn narrow_address(code: &mut Assembler, access: &Access, offset: i32, shift: u8, to: Register) {
    let (mut from, mut scale) = (access.base, access.scale);
    if let Some(uniform) = access.uniform {
        code.emit(encode::shift_and_add(to, from, scale, uniform));
        (from, scale) = (to, 0);
    }
    code.emit(encode::shift_and_add(to, from, scale + shift, offset << shift));
}

impl Patcher<'_> {
    /// The number of the group's window, if there is room for it.
    fn window(&mut self, group: &Group, root: usize) -> Option<usize> {
        let (first, end) = (group.span.start.into(), group.span.end.into());
        position(
            &mut self.windows,
            Window { root, first, end, align: group.root_alignment },
            Parameters::MAX_WINDOWS,
        )
    }

    /// What [`Self::compare_cached`] needs.
    pub fn needs_for_cache(group: &Group) -> Needs {
        Needs { pairs: 2 + usize::from(!is_plain(&group.site.access)), singles: 0, predicates: 2 }
    }

    pub fn needs(&mut self, group: &Group) -> Needs {
        match group.site.bounds {
            Bounds::Root(root, _) if self.window(group, root).is_some() => Needs {
                pairs: usize::from(!is_plain(&group.site.access)),
                singles: usize::from(group.base_alignment.0 != 0),
                predicates: 2,
            },
            Bounds::Root(..) | Bounds::Cached(_) => Self::needs_for_cache(group),
            Bounds::Listed(_) => Needs {
                pairs: usize::from(!is_plain(&group.site.access))
                    + usize::from(group.span != (0..self.sites.listed.widest as i32)),
                singles: usize::from(group.base_alignment.0 != 0),
                predicates: 2,
            },
            Bounds::Shared | Bounds::Local => Needs { pairs: 0, singles: 1, predicates: 1 },
        }
    }

    pub fn compare(
        &mut self,
        code: &mut Assembler,
        group: &Group,
        scratch: &Scratch,
        failure: &mut Failure,
    ) {
        match group.site.bounds {
            Bounds::Root(root, _) => self.compare_root(code, group, root, scratch, failure),
            Bounds::Cached(cache) => self.compare_cached(code, group, cache, scratch, failure),
            Bounds::Listed(listed) => {
                self.compare_listed(code, group, listed.registers, scratch, failure)
            }
            Bounds::Shared => self.compare_shared(code, group, scratch.singles[0], failure),
            Bounds::Local => self.compare_local(code, group, scratch.singles[0], failure),
        }
    }

    fn compare_root(
        &mut self,
        code: &mut Assembler,
        group: &Group,
        root: usize,
        scratch: &Scratch,
        failure: &mut Failure,
    ) {
        let Some(window) = self.window(group, root) else {
            for (offset, word) in (self.parameters.root(root)..).step_by(4).zip(0..4) {
                let bound = code.constant(offset);
                code.emit(encode::copy(scratch.pairs[usize::from(word / 2)].plus(word % 2), bound));
            }
            compare_with_pairs(code, group, scratch, failure);
            if group.root_alignment > 1 {
                let tag = code.constant(self.parameters.root(root) + 16);
                code.emit(encode::copy(scratch.pairs[0], tag));
                failure.any_bit(code, group.guard, scratch.pairs[0], group.root_alignment - 1);
            }
            return;
        };
        let spare = scratch.pairs.first().copied().unwrap_or(Register::ZERO);
        let base = wide_base(code, &group.site.access, spare, scratch.predicates[1]);
        let bound = |start: i32| {
            move |code: &mut Assembler, word: u8| code.constant(start + 4 * i32::from(word))
        };
        let window = self.parameters.window(window);
        failure.wide(code, group.guard, base, Comparison::Less, bound(window));
        failure.wide(code, group.guard, base, Comparison::Greater, bound(window + 8));
        test_alignment(code, group, base, scratch.singles.first().copied(), failure);
    }

    /// An access before the pointer fails, and is left to the routine.
    fn compare_listed(
        &self,
        code: &mut Assembler,
        group: &Group,
        bounds: Register,
        scratch: &Scratch,
        failure: &mut Failure,
    ) {
        let (pairs, carry) = (&scratch.pairs, scratch.predicates[1]);
        let base = wide_base(
            code,
            &group.site.access,
            pairs.first().copied().unwrap_or(Register::ZERO),
            carry,
        );
        let beyond = group.span.end.saturating_sub(self.sites.listed.widest as i32);
        for (offset, how, bound) in [
            (group.span.start, Comparison::Less, bounds),
            (beyond, Comparison::Greater, bounds.plus(2)),
        ] {
            let moved = pairs.last().copied().filter(|_| offset != 0);
            moved.into_iter().for_each(|moved| add_wide(code, moved, base, offset, carry));
            failure.wide(code, group.guard, moved.unwrap_or(base), how, pair(bound));
        }
        test_alignment(code, group, base, scratch.singles.first().copied(), failure);
    }

    /// Puts the address of the stack's top in a register.
    pub fn load_stack_top(&self, code: &mut Assembler, to: Register) {
        let top = code.constant(self.kernel.stack_top);
        code.emit(encode::copy(to, top));
    }

    /// Into the first two pairs.
    pub fn load_cache(&self, code: &mut Assembler, number: usize, scratch: &Scratch) {
        let (low, high, offset) = (scratch.pairs[0], scratch.pairs[1], self.frame.cache(number));
        self.load_stack_top(code, high);
        code.emit(encode::load_local(low, 2, high, offset));
        code.emit_in_order(encode::load_local(high, 2, high, offset + 8));
    }

    pub fn compare_cached(
        &self,
        code: &mut Assembler,
        group: &Group,
        cache: Cache,
        scratch: &Scratch,
        failure: &mut Failure,
    ) {
        self.load_cache(code, cache.number, scratch);
        let span = match cache.root {
            // The root must be in the bounds too, or they are another pointer's.
            CachedRoot::Base(..) => group.span.start.min(0)..group.span.end.max(0),
            _ => group.span.clone(),
        };
        compare_with_pairs(code, &Group { span, ..*group }, scratch, failure);
    }

    fn compare_shared(
        &mut self,
        code: &mut Assembler,
        group: &Group,
        spare: Register,
        failure: &mut Failure,
    ) {
        let start =
            if self.sites.uses_reserved_shared { 0 } else { self.sites.shared_start as i32 };
        let (access, length) = (&group.site.access, group.span.len() as u32);
        narrow_address(code, access, group.span.start - start, SHARED_SHIFT, spare);
        // The first limit is for one byte, and so serves for each end of any span.
        let own = position(&mut self.spans, length, Parameters::MAX_SPANS);
        let limit = code.constant(self.parameters.limit(own.unwrap_or(0)));
        failure.narrow(code, group.guard, spare, Comparison::AtLeast, limit);
        let mut at = group.span.start;
        if own.is_none() {
            code.emit(encode::add(spare, Register::TRUE, spare, (length - 1) << SHARED_SHIFT));
            failure.narrow(code, group.guard, spare, Comparison::AtLeast, limit);
            at = group.span.end - 1;
        }
        let (offset, alignment) = group.base_alignment;
        if alignment > 1 {
            if (offset - at) % alignment as i32 != 0 {
                code.emit(encode::add(spare, Register::TRUE, spare, (offset - at) << SHARED_SHIFT));
            }
            failure.any_bit(code, group.guard, spare, (alignment - 1) << SHARED_SHIFT);
        }
    }

    /// Held to the frames of its function and that function's callers.
    fn compare_local(
        &self,
        code: &mut Assembler,
        group: &Group,
        spare: Register,
        failure: &mut Failure,
    ) {
        let (length, (offset, alignment)) = (group.span.len() as i32, group.base_alignment);
        narrow_address(code, &group.site.access, group.span.start, 0, spare);
        failure.narrow(code, group.guard, spare, Comparison::Less, Register::STACK_POINTER.into());
        let top = code.constant(self.kernel.stack_top);
        failure.narrow(code, group.guard, spare, Comparison::Greater, top);
        code.emit(encode::add(spare, Register::TRUE, spare, length + self.frame.own_bytes));
        failure.narrow(code, group.guard, spare, Comparison::Greater, top);
        if alignment > 1 {
            code.emit(encode::add(
                spare,
                Register::TRUE,
                spare,
                offset - group.span.end - self.frame.own_bytes,
            ));
            failure.any_bit(code, group.guard, spare, alignment - 1);
        }
    }
}

/// The bounds are in the first two pairs, which are changed.
fn compare_with_pairs(
    code: &mut Assembler,
    group: &Group,
    scratch: &Scratch,
    failure: &mut Failure,
) {
    let (low, high, carry) = (scratch.pairs[0], scratch.pairs[1], scratch.predicates[1]);
    let spare = scratch.pairs.get(2).copied().unwrap_or(Register::ZERO);
    let base = wide_base(code, &group.site.access, spare, carry);
    if group.span.start != 0 {
        add_wide(code, low, low, group.span.start.saturating_neg(), carry);
    }
    add_wide(code, high, high, group.span.end.saturating_neg(), carry);
    failure.wide(code, group.guard, base, Comparison::Less, pair(low));
    failure.wide(code, group.guard, base, Comparison::Greater, pair(high));
    test_alignment(code, group, base, Some(low), failure);
}

fn test_alignment(
    code: &mut Assembler,
    group: &Group,
    mut base: Register,
    spare: Option<Register>,
    failure: &mut Failure,
) {
    let (offset, alignment) = group.base_alignment;
    if let Some(spare) = spare.filter(|_| offset != 0) {
        code.emit(encode::add(spare, Register::TRUE, base, offset));
        base = spare;
    }
    if alignment > 1 {
        failure.any_bit(code, group.guard, base, alignment - 1);
    }
}
