//! Writes a twin's code.
//!
//! The **fast copy** is the kernel's own code with checks put in. A check that fails in any lane
//! takes all the lanes to the same place in a **careful copy** of the instructions that it guards,
//! where a routine judges each access, and they return to the fast copy together. The careful
//! copies and the routines lie after the fast copy, out of the way of a correct program.

mod assembler;
mod caches;
mod calls;
mod compare;
pub mod frame;
mod link;
mod marks;
mod overflow;
mod scratch;
mod thunk;

use std::ops::Range;

use assembler::{Assembler, Label};
use compare::Failure;
pub use compare::SHARED_SHIFT;
use cuvet_abi::Window;
use frame::{Frame, Parameters};
pub use link::Linked;
use scratch::{Budget, Needs, Place, Scratch};

use crate::analysis::in_flight::InFlight;
use crate::analysis::liveness::Liveness;
use crate::isa::encode;
use crate::isa::{File, Flow, Instruction, Register, RegisterSet, Role};
use crate::kernel::{Kernel, RESERVED_REGISTERS, ROUTINE_REGISTERS};
use crate::marking::Marks;
use crate::routines::Routines;
use crate::schedule::{Group, Schedule};
use crate::sites::{Bounds, Sites};

pub struct Patch {
    pub code: Linked,
    pub parameters: Parameters,
    pub windows: Vec<Window>,
    /// The length of each span in shared memory that has a limit among the parameters.
    pub spans: Vec<u32>,
    pub registers: u32,
    /// What it needs on the stack beyond the original.
    pub stack_bytes: u32,
}

pub struct Patcher<'a> {
    kernel: &'a Kernel<'a>,
    sites: &'a Sites,
    /// For a twin that records its accesses.
    marks: Option<&'a Marks>,
    routines: &'a Routines,
    frame: Frame,
    parameters: Parameters,
    budget: Budget,
    windows: Vec<Window>,
    spans: Vec<u32>,
    /// By routine.
    called: [bool; 4],
    labels: usize,
}

/// `registers` is the original's count, and `limit` the most that patches may raise it to.
pub fn patch(
    kernel: &Kernel,
    sites: &Sites,
    marks: Option<&Marks>,
    routines: &Routines,
    registers: u32,
    limit: u8,
) -> Patch {
    let instructions = &kernel.code.instructions;
    let has_frames = instructions.iter().any(|it| {
        it.reads().contains(Register::STACK_POINTER) || it.flow() == Some(Flow::AbsoluteCall)
    });
    let kept = sites.listed.registers();
    let general = kept.iter().filter(|it| it.file() == File::General).map(Register::number);
    let highest = general.fold(ROUTINE_REGISTERS - RESERVED_REGISTERS - 1, u8::max);
    // Registers are given out in eights.
    let limit =
        limit.max((highest + 1 + RESERVED_REGISTERS).checked_next_multiple_of(8).unwrap_or(0));
    let is_mirrored = !sites.listed.all.is_empty();
    let mut patcher = Patcher {
        kernel,
        sites,
        marks,
        routines,
        frame: Frame::new(sites.caches.len() + usize::from(is_mirrored), has_frames),
        parameters: Parameters::new(
            kernel.parameter_base + kernel.parameter_bytes as i32,
            sites.roots.len(),
            marks.is_some(),
            if is_mirrored { kernel.parameter_bytes } else { 0 },
        ),
        budget: Budget { end: limit - RESERVED_REGISTERS, highest, kept },
        windows: Vec::new(),
        spans: vec![1],
        called: [false; 4],
        labels: 0,
    };
    let [mut fast, mut cold] =
        [(); 2].map(|()| Assembler::new(kernel.architecture(), kernel.constant_registers));
    let (liveness, in_flight) = (
        Liveness::new(&kernel.code, &kernel.graph),
        InFlight::by_block(&kernel.code, &kernel.graph),
    );
    for (number, &in_flight) in in_flight.iter().enumerate() {
        patcher.block(&mut fast, &mut cold, number, &liveness, in_flight);
    }
    let depth = patcher.add_routines(&mut cold);
    let Patcher { parameters, windows, spans, budget, frame, .. } = patcher;
    Patch {
        code: link::link(kernel, fast, cold),
        parameters,
        windows,
        spans,
        registers: registers.max(u32::from(budget.highest) + 1 + u32::from(RESERVED_REGISTERS)),
        stack_bytes: (frame.own_bytes as u32 + depth).next_multiple_of(16),
    }
}

impl Patcher<'_> {
    fn new_label(&mut self) -> Label {
        self.labels += 1;
        Label::Other(self.labels)
    }

    fn keep(&self, code: &mut Assembler, index: usize, is_careful: bool) {
        let instruction = &self.kernel.code.instructions[index];
        let target = self.kernel.code.target(index).map(|target| match instruction.flow() {
            // What is added to these is an offset in the original.
            Some(Flow::Return | Flow::IndirectBranch) => Label::Landing(target),
            _ if self.kernel.code.is_indirect_call(index) => Label::Landing(target),
            _ => Label::Original(target),
        });
        for listed in self.sites.listed.all.iter().filter(|it| it.load == index) {
            let mirror = self.parameters.mirror() - self.kernel.parameter_base;
            code.wait_for(instruction.word.waits());
            for (word, distance) in [(0, 0), (2, mirror)] {
                let distance = distance + 4 * i32::from(listed.word);
                code.emit(encode::load_beside(instruction, listed.registers.plus(word), distance));
            }
        }
        code.finish();
        if self.kernel.code.relocations.contains_key(&index)
            || self.kernel.code.return_addresses.contains_key(&index)
        {
            code.relocated.push((code.words.len(), index));
        }
        if !is_careful {
            code.name(Label::Moved(index));
        }
        code.keep(
            instruction,
            if is_careful { instruction.word.without_reuse() } else { instruction.word },
            target,
        );
    }

    fn block(
        &mut self,
        fast: &mut Assembler,
        cold: &mut Assembler,
        number: usize,
        liveness: &Liveness,
        mut in_flight: InFlight,
    ) {
        let (kernel, block) = (self.kernel, &self.kernel.graph.blocks[number]);
        let (instructions, range) = (&kernel.code.instructions, block.instructions.clone());
        let mut schedule = Schedule::default();
        if block.is_reachable {
            schedule = Schedule::new(instructions, range.clone(), self.sites, in_flight);
        }
        let has_patches = number == 0
            || !(schedule.checks.is_empty() && schedule.captures.is_empty())
            || self.sites.listed.all.iter().any(|it| range.contains(&it.load))
            || self.sites.heap_steps.range(range.clone()).next().is_some()
            || self.sites.frames.range(range.clone()).next().is_some();
        let live = if has_patches {
            liveness.within(&kernel.code, &kernel.graph, number)
        } else {
            Vec::new()
        };
        let live = |index: usize| live[index - range.start];
        let (regions, mut needs_entry) = (schedule.regions(), number == 0);
        if block.is_target {
            fast.bind(Label::Original(range.start));
        }
        let own = instructions[range.clone()].iter().map(Some).chain([None]);
        for (index, instruction) in (range.start..).zip(own) {
            let has_patch = schedule.checks.contains_key(&index)
                || schedule.captures.contains_key(&index)
                || self.sites.listed.all.iter().any(|it| it.load == index)
                || self.sites.heap_steps.contains_key(&index)
                || self.sites.frames.contains_key(&index)
                || (block.is_reachable && self.mark_of(index).is_some());
            let is_end = instruction.is_none();
            if regions.iter().any(|region| region.end == index) {
                fast.bind(Label::Resumed(index));
            }
            if !is_end && (index > range.start || !block.is_target) {
                fast.finish();
                fast.name(Label::Original(index));
            }
            if needs_entry && index > kernel.stack_setup {
                let needs_stack = |it: &Instruction| {
                    it.flow().is_some()
                        || it.row.role == Role::ProgramCounter
                        || it.reads().contains(Register::STACK_POINTER)
                };
                if has_patch || instruction.is_none_or(needs_stack) {
                    self.enter(fast, &in_flight);
                    needs_entry = false;
                }
            }
            if has_patch && has_patches {
                let mut place =
                    Place { live: live(index), in_flight, operands: RegisterSet::default() };
                (fast.scoreboard, cold.scoreboard) =
                    (in_flight.idlest_scoreboard(), in_flight.idlest_scoreboard());
                for &step in
                    self.sites.heap_steps.get(&index).filter(|_| !is_end).into_iter().flatten()
                {
                    self.heap_step(fast, step, place.live);
                }
                for capture in schedule.captures.get(&index).into_iter().flatten() {
                    self.capture(fast, capture, &place);
                }
                if let Some(&(site, size)) = self.sites.frames.get(&index).filter(|_| !is_end) {
                    self.check_frame(fast, cold, (site, size), &place);
                }
                if let Some((check, instruction)) = schedule.checks.get(&index).zip(instruction) {
                    fast.wait_for(instruction.word.waits());
                    place.in_flight.wait(instruction.word.waits());
                    check
                        .branches()
                        .for_each(|groups| self.check(fast, cold, index, groups, &place));
                }
                if block.is_reachable && !is_end {
                    self.mark(fast, cold, index, &place);
                }
            }
            if let Some(instruction) = instruction {
                self.keep(fast, index, false);
                if has_patches {
                    in_flight.step(instruction);
                }
            }
        }
        for region in regions {
            self.careful_copy(cold, region, &schedule, live);
        }
    }

    /// Compares these groups, and goes to the careful copy if any fails.
    fn check(
        &mut self,
        fast: &mut Assembler,
        cold: &mut Assembler,
        index: usize,
        groups: &[Group],
        place: &Place,
    ) {
        let operands = groups.iter().fold(RegisterSet::default(), |all, it| all | it.inputs());
        let place = Place { operands, ..*place };
        // The groups' own registers cannot be borrowed, so they must leave enough that can.
        let guards = operands.iter().filter(|it| it.file() == File::Predicate).count();
        let general = operands.iter().filter(|it| it.file() == File::General).count();
        if groups.len() > 1
            && (guards > 5
                || general
                    > 10 + usize::from(self.budget.end - 22)
                        .saturating_sub(self.budget.kept.iter().count())
                        / 2)
        {
            let (first, second) = groups.split_at(groups.len() / 2);
            self.check(fast, cold, index, first, &place);
            return self.check(fast, cold, index, second, &place);
        }
        let needs = groups.iter().fold(Needs::default(), |all, it| all.or(self.needs(it)));
        let mut read = operands;
        if groups.iter().any(|it| it.site.bounds == Bounds::Local) {
            read.insert(Register::STACK_POINTER);
        }
        fast.wait_for(place.in_flight.scoreboards_for(&read, false));
        let scratch = Scratch::acquire(fast, &place, needs, &mut self.budget, &self.frame);
        let mut failure = Failure::new(&scratch);
        groups.iter().for_each(|group| self.compare(fast, group, &scratch, &mut failure));
        failure.only_where(fast, groups[0].site.access.condition);
        let cache = groups[0].site.bounds.cache();
        if cache.is_none() && !scratch.is_borrowed() {
            return fast.jump_if_any(failure.predicate, Label::Careful(index));
        }
        let (failed, passed) = (self.new_label(), self.new_label());
        fast.jump_if_any(failure.predicate, failed);
        scratch.release(fast, &self.frame);
        cold.bind(failed);
        scratch.release(cold, &self.frame);
        if cache.is_some() {
            fast.bind(passed);
            self.try_cache(cold, &groups[0], &place, passed);
        }
        cold.jump(encode::branch(), Label::Careful(index));
    }

    fn careful_copy(
        &mut self,
        code: &mut Assembler,
        region: Range<usize>,
        schedule: &Schedule,
        live: impl Fn(usize) -> RegisterSet,
    ) {
        for index in region.clone() {
            // A check comes here after the captures that stand with it.
            for capture in
                schedule.captures.get(&index).into_iter().flatten().filter(|_| index > region.start)
            {
                code.drain();
                let place = Place {
                    live: live(index),
                    in_flight: InFlight::default(),
                    operands: RegisterSet::default(),
                };
                self.capture(code, capture, &place);
            }
            if schedule.checks.contains_key(&index) || self.mark_of(index).is_some() {
                code.bind(Label::Careful(index));
            }
            match self.sites.accesses.get(&index) {
                Some(sites) => self.careful_access(code, index, sites, live(index)),
                None => self.keep(code, index, true),
            }
        }
        code.pause();
        code.jump(encode::branch(), Label::Resumed(region.end));
    }
}
