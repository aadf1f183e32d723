//! The patches that call a routine: the careful copy of an access, the filling of a cache, and
//! the steps around the heap's functions.
//!
//! Every lane that runs together makes the call, and a flag tells the routine which of them make
//! the access. So the warp never parts where the program would not.

use cuvet_abi::device::{SITE_SHIFT, UNMARKED, WORD};
use cuvet_abi::patch as shape;

use super::Patcher;
use super::assembler::{Assembler, Label};
use super::compare::{add_wide, narrow_address, wide_base};
use super::scratch::{Needs, Place, Scratch};
use super::thunk::{self, Routine};
use crate::isa::encode::{self, Combine, Comparison};
use crate::isa::{File, Guard, Register, RegisterSet};
use crate::sites::{Bounds, Cache, CachedRoot, Site};

/// What a call passes, besides an address.
pub struct Request {
    pub routine: Routine,
    pub site: u32,
    pub shape: u32,
    /// The offset of the root's words among the parameters, and of the cache from the stack's top.
    pub root: i32,
    pub cache: i32,
    /// The lane makes the access if both hold.
    pub active: [Guard; 2],
}

impl Patcher<'_> {
    pub fn request(&self, routine: Routine, site: &Site, active: [Guard; 2]) -> Request {
        let access = &site.access;
        let (root, place) = match site.bounds {
            Bounds::Root(root, _) => (self.parameters.root(root), shape::HAS_ROOT),
            Bounds::Shared => (self.parameters.shared, shape::HAS_ROOT | shape::IN_SHARED),
            Bounds::Local => (self.parameters.header, shape::IN_LOCAL),
            Bounds::Cached(_) => (self.parameters.header, 0),
            Bounds::Listed(_) => (self.parameters.header, shape::HAS_LOADED_ROOT),
        };
        let flag = |is_set, flag| if is_set { flag } else { 0 };
        let cache = site.bounds.cache();
        Request {
            routine,
            site: site.number << SITE_SHIFT
                | UNMARKED
                | flag(site.is_word, WORD)
                | access.alignment.ilog2(),
            shape: access.size
                | place
                | u32::from(access.matrix_lanes.unwrap_or(0) / 8) << shape::LANES_SHIFT
                | flag(cache.is_some(), shape::HAS_CACHE)
                | flag(
                    cache.is_some_and(|it| !matches!(it.root, CachedRoot::Unknown(_))),
                    shape::HAS_LOADED_ROOT,
                )
                | flag(access.is_partial, shape::PARTIAL),
            root,
            cache: self.cache_of(site),
            active,
        }
    }

    /// From the top of the stack. Listed pointers are passed to the routine in one after the others.
    fn cache_of(&self, site: &Site) -> i32 {
        self.frame.cache(site.bounds.cache().map_or(self.sites.caches.len(), |it| it.number))
    }

    /// `address` fills [`thunk::ADDRESS`] from the program's registers, and `answer` reads
    /// [`thunk::ANSWER`] before they are restored. Nothing may be in flight.
    pub fn call(
        &mut self,
        code: &mut Assembler,
        request: &Request,
        address: impl FnOnce(&Self, &mut Assembler),
        answer: impl FnOnce(&mut Assembler),
    ) {
        let saved = || {
            (self.frame.arguments()..)
                .step_by(8)
                .zip([0, 2, 4, 6].map(|word| thunk::ADDRESS.plus(word)))
        };
        let saved: Vec<_> = saved().collect();
        saved.iter().for_each(|&(offset, pair)| {
            code.emit(encode::store_local(Register::STACK_POINTER, offset, pair, 2))
        });
        address(self, code);
        code.emit(encode::copy(thunk::ROOT, request.root));
        code.emit(encode::copy(thunk::CACHE, request.cache));
        code.emit(encode::copy(thunk::SITE, request.site));
        code.emit(encode::copy(thunk::SHAPE, request.shape | shape::ACTIVE));
        for guard in request.active.into_iter().filter(|it| !it.is_always()) {
            code.emit(encode::copy(thunk::SHAPE, Register::ZERO).guarded(guard.negated()));
        }
        let back = self.new_label();
        code.call(Label::Thunk(request.routine as usize), thunk::RETURN, back);
        self.called[request.routine as usize] = true;
        answer(code);
        saved.iter().for_each(|&(offset, pair)| {
            code.emit(encode::load_local(pair, 2, Register::STACK_POINTER, offset))
        });
    }

    /// Fills [`thunk::ADDRESS`], which may overlap the access's own registers.
    pub fn pass_address(&self, code: &mut Assembler, site: &Site, carry: Register) {
        let (access, to) = (&site.access, thunk::ADDRESS);
        if access.space.has_wide_addresses() {
            let base = wide_base(code, access, to, carry);
            add_wide(code, to, base, access.offset, carry);
            // The call fills these registers after this.
            let (root, top) = (thunk::ROOT, thunk::SITE);
            match site.bounds {
                Bounds::Listed(listed) => (0..2).for_each(|word| {
                    code.emit(encode::copy(root.plus(word), listed.registers.plus(word)))
                }),
                bounds
                    if matches!(bounds.cache(), Some(Cache { root: CachedRoot::Base(..), .. })) =>
                {
                    add_wide(code, root, to, access.offset.wrapping_neg(), carry)
                }
                _ => return,
            }
            self.load_stack_top(code, top);
            let offset = self.cache_of(site) + std::mem::offset_of!(shape::Cache, root) as i32;
            code.emit(encode::store_local(top, offset, root, 2));
        } else {
            narrow_address(code, access, access.offset, 0, to);
            code.emit(encode::copy(to.plus(1), Register::STACK_POINTER));
        }
    }

    /// The argument or the result of the heap's function is where the routine takes its address.
    pub fn heap_step(
        &mut self,
        code: &mut Assembler,
        (site, step): (u32, shape::HeapStep),
        live: RegisterSet,
    ) {
        code.drain();
        let argument = [0, 1].map(|word| thunk::ADDRESS.plus(word));
        let place =
            Place { live, in_flight: Default::default(), operands: argument.into_iter().collect() };
        let needs = Needs { predicates: 1, ..Needs::default() };
        let scratch = Scratch::acquire(code, &place, needs, &mut self.budget, &self.frame);
        let cache = self.sites.caches.iter().position(|it| *it == CachedRoot::HeapRequest);
        let request = Request {
            routine: Routine::Heap,
            site: site << SITE_SHIFT,
            shape: step as u32 | (self.sites.caches.len() as u32) << shape::CACHES_SHIFT,
            root: self.parameters.header,
            cache: self.frame.cache(cache.unwrap_or_default()),
            active: [Guard::ALWAYS; 2],
        };
        let refused = scratch.predicates[0];
        let is_refused = encode::compare(
            refused,
            thunk::ANSWER,
            Comparison::Equal,
            Register::ZERO,
            Combine::And(Guard::ALWAYS),
        );
        self.call(code, &request, |_, _| {}, |code| code.emit(is_refused));
        // Freeing null does nothing.
        argument.into_iter().for_each(|it| {
            code.emit(encode::copy(it, Register::ZERO).guarded(Guard::when(refused)))
        });
        scratch.release(code, &self.frame);
    }

    /// The routine judges each access of the instruction, which then runs in the lanes where it
    /// may. In the others a load gives zero.
    pub fn careful_access(
        &mut self,
        code: &mut Assembler,
        index: usize,
        sites: &[Site],
        live: RegisterSet,
    ) {
        let (kernel, is_marked) = (self.kernel, self.mark_of(index).is_some());
        let instruction = &kernel.code.instructions[index];
        code.drain();
        let place = Place {
            live,
            in_flight: Default::default(),
            operands: instruction.reads() | instruction.writes(),
        };
        let needs = Needs { predicates: 2 + usize::from(is_marked), ..Needs::default() };
        let scratch = Scratch::acquire(code, &place, needs, &mut self.budget, &self.frame);
        let (skips, runs, guard) =
            (scratch.predicates[0], scratch.predicates[1], instruction.guard());
        for (position, site) in sites.iter().enumerate() {
            let request = self.request(Routine::Check, site, [guard, site.access.condition]);
            let earlier = if position == 0 { Guard::NEVER } else { Guard::when(skips) };
            let is_refused = encode::compare(
                skips,
                thunk::ANSWER,
                Comparison::Equal,
                Register::ZERO,
                Combine::Or(earlier),
            );
            self.call(
                code,
                &request,
                |own, code| own.pass_address(code, site, runs),
                |code| code.emit(is_refused),
            );
        }
        if sites.iter().any(|site| site.access.matrix_lanes.is_some()) {
            code.emit(encode::vote_any(skips, skips));
        }
        let always = |with| {
            encode::compare(
                runs,
                Register::ZERO,
                Comparison::Equal,
                Register::ZERO,
                Combine::And(with),
            )
        };
        code.emit(always(Guard::when(skips).negated()));
        code.emit(always(Guard::NEVER).guarded(guard.negated()));
        if is_marked {
            self.mark_carefully(code, index, &sites[0], Guard::when(runs), scratch.predicates[2]);
        }
        for register in instruction.writes().iter().filter(|it| it.file() == File::General) {
            code.emit(encode::copy(register, Register::ZERO).guarded(Guard::when(skips)));
        }
        let word = instruction.word.without_reuse().guarded(Guard::when(runs));
        code.keep(instruction, word.with_stall(word.stall().max(2)), None);
        scratch.release(code, &self.frame);
    }
}
