//! Launches. One that is recorded in rewritten PTX runs alone, so that the record and the unwritten
//! ranges are its own.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use cuvet_abi::Root;
use cuvet_abi::Watched;
use cuvet_driver::*;
use cuvet_ledger::Limitation;
use cuvet_ledger::event::{Call, Event};
use cuvet_ledger::hazard::{Actor, UnwrittenUse};
use cuvet_ptx::check::watch::abi;
use cuvet_shadow::{ByteRange, EVERYWHERE, Footprint, Stream, Work};

use super::inside;
use super::library::is_in_known_call;
use super::record::{Harvest, Record};
use super::spans::{Spans, Wants};
use super::watcher::{PATIENCE, SHORT_PATIENCE, Watch};
use crate::context::Context;
use crate::kernel::{Choice, Kernel, Recording, Request, Started, Twin};
use crate::sync::lock;

/// A program may make its second stream at any time, so each kernel is recorded this often anyway.
const FIRST_LAUNCHES: u32 = 4;

/// Where a launch stands in the order of work.
#[derive(Clone, Copy)]
pub struct Position {
    pub stream: Stream,
    /// The program's stream, unless the launch is in a graph that has branches.
    pub program_stream: Option<Stream>,
}

impl Watch {
    fn flags(&self) -> u32 {
        u32::from(self.uninit) * abi::UNINIT + u32::from(self.races) * abi::RACES
    }

    /// The context must be current.
    pub(super) fn record(&self, context: &Arc<Context>) -> Result<Arc<Record>, DriverError> {
        if let Some(known) = self.records.get(context) {
            return Ok(known);
        }
        let record = self.cuda.outside_capture(|| Record::new(self.tracker, context.device))?;
        // An arena does not go with its context.
        Ok(self.records.insert(context, record, |old| _ = lock(&old.arena).release(self.cuda)))
    }

    /// Frees the current context's arenas, unless they may be in use. Says whether they had any memory.
    pub fn give_back(&self) -> bool {
        let Ok(_turn) = self.turn.try_lock() else { return false };
        let Some(context) = self.contexts.current() else { return false };
        drop(self.shadow());
        let give_back = || {
            let windows =
                self.recorders.get(&context).is_some_and(|it| lock(&it).release_all(self.cuda));
            windows
                | self.inside.give_back(&context)
                | self.records.get(&context).is_some_and(|it| it.give_back(self.cuda))
        };
        self.is_on() && self.cuda.outside_capture(give_back)
    }

    /// A launch that need not be recorded runs as it would without these checks. `reach` is all
    /// that it can touch, where that is known.
    fn needs_record(
        &self,
        kernel: &Kernel,
        position: Position,
        reach: Option<&[ByteRange]>,
    ) -> bool {
        // Marks cost less than a wait for the deferred changes, which would say whether they are needed.
        let is_patched = kernel.twin.as_ref().is_none_or(|twin| twin.patched.is_some());
        let shadow =
            &mut *if is_patched || !self.uninit { self.shadow_as_is() } else { self.shadow() };
        if !shadow.deferred.is_empty() {
            return true;
        }
        let meets_unwritten = match reach {
            Some(ranges) => ranges.iter().any(|&range| shadow.memory.unwritten().overlaps(range)),
            None => !shadow.memory.unwritten().is_empty(),
        };
        let mut is_alone = || {
            kernel.recorded.load(Ordering::Relaxed) >= FIRST_LAUNCHES
                && (position.program_stream)
                    .is_some_and(|own| shadow.order.is_sequential(position.stream, own))
        };
        meets_unwritten || (self.races && (self.looks_inside || !is_alone()))
    }

    /// `start` queues the launch that it is given, which may be of the kernel's watched form.
    pub fn launch(
        &self,
        launch: &Request,
        call: &Call,
        start: impl FnOnce(&Request) -> Started,
    ) -> CUresult {
        let stream = self.stream_of(launch.stream);
        self.launch_in(Position { stream, program_stream: Some(stream) }, launch, call, start)
    }

    pub(super) fn launch_in(
        &self,
        position: Position,
        launch: &Request,
        call: &Call,
        start: impl FnOnce(&Request) -> Started,
    ) -> CUresult {
        let Request { kernel, stream, .. } = *launch;
        if !self.is_on() {
            return start(launch).result;
        }
        if kernel.is_closed && is_in_known_call() {
            let started = start(launch);
            if started.result.is_ok() {
                self.note_library_launch(position.stream, kernel.id, started.id, call);
                self.has_backlog.store(true, Ordering::Relaxed);
            }
            return started.result;
        }
        if kernel.is_frameworks && !kernel.is_closed {
            self.uses_pytorch.store(true, Ordering::Relaxed);
        }
        let reach = launch.reach();
        let is_needed = self.needs_record(kernel, position, reach.as_deref());
        let has_private_values = kernel.twin.as_ref().is_some_and(|it| it.has_private_values);
        // Only rewritten PTX is seen into.
        let probed = self.probed_form(launch, call);
        let mut form = probed;
        if self.uninit && has_private_values && form.is_none() {
            form = self.rewritten_form(launch, call, 0).filter(|it| !self.may_part_lanes(it));
            if form.is_none() {
                self.shadow_as_is().note_limitation(Limitation::UninitPrivateValues);
            }
        }
        if let Some(form) = form.or_else(|| is_needed.then(|| self.recording_form(launch, call))?) {
            kernel.recorded.fetch_add(1, Ordering::Relaxed);
            return match form.twin.as_ref().is_some_and(|twin| twin.patched.is_some()) {
                true => self.launch_marked(position.stream, (launch, form), call, start),
                false => self.launch_recorded(
                    position.stream,
                    (launch, form),
                    probed.is_some(),
                    call,
                    start,
                ),
            };
        }
        // A kernel that stays on the device can be told of memory that is allocated later.
        let may_stay = |twin: &Twin| is_needed || (twin.orders && reach.is_none());
        let is_awaited = self.uninit && kernel.twin.as_ref().map_or(kernel.may_wait, may_stay);
        if is_awaited {
            self.await_backlog(stream);
        }
        let started = start(launch);
        if !started.result.is_ok() {
            return started.result;
        }
        let twin = kernel.twin.as_ref().filter(|_| started.is_twin && !is_needed);
        match twin {
            Some(twin) => {
                let actor =
                    Actor::Kernel { call: call.clone(), kernel: kernel.id, launch: started.id };
                self.note_unrecorded(position.stream, actor, twin, reach);
            }
            None => self.note_unseen(),
        }
        // Its flags or locks may have ordered any work.
        if self.races && is_needed && kernel.twin.as_ref().is_some_and(|twin| twin.orders) {
            self.in_order(|it| it.order.finish_all());
        }
        if is_awaited {
            self.await_stream(stream, patience_for(twin));
        } else {
            self.has_backlog.store(true, Ordering::Relaxed);
        }
        started.result
    }

    /// The form of the kernel that finds races inside this launch, if the launch needs one and can have it.
    fn probed_form<'a>(&self, launch: &Request<'a>, call: &Call) -> Option<&'a Kernel> {
        if !self.looks_inside || !self.inside.needs_probes(launch) {
            return None;
        }
        let form = self.rewritten_form(launch, call, abi::INSIDE);
        let may_part_lanes = form.is_some_and(|it| self.may_part_lanes(it));
        if form.is_none() || may_part_lanes {
            self.inside.note_unwatched(launch.kernel, may_part_lanes);
            return None;
        }
        form
    }

    /// The form of the kernel that records this launch best: by marks, unless its PTX sees more.
    fn recording_form<'a>(&self, launch: &Request<'a>, call: &Call) -> Option<&'a Kernel> {
        let Request { kernels, context, kernel, .. } = *launch;
        let own = kernel.twin.as_ref()?;
        let marked = match kernels.compiler.choice {
            Choice::Ptx => None,
            _ => kernels.watched(context, kernel, call, Recording::Marks, || self.may_load()),
        };
        let Some((marked, twin)) = marked.and_then(|it| Some((it, it.twin.as_ref()?))) else {
            return self.watched_form(launch, call);
        };
        // PTX has the bounds of each array, and its record has more room for loaded pointers.
        let checks_less = own.patched.is_none() && (twin.merges_arrays() || !twin.keeps_to_roots);
        // Only there can an unwritten value be followed to its use.
        let needs_values =
            || self.uninit && self.may_load_unwritten(&Request { kernel: marked, ..*launch });
        if kernel.has_ptx
            && (checks_less || needs_values())
            && let Some(watched) = self.rewritten_form(launch, call, 0)
        {
            return Some(watched).filter(|it| !self.may_part_lanes(it)).or(Some(marked));
        }
        if twin.merges_arrays() {
            self.shadow_as_is().note_limitation(Limitation::MergedArrays);
        }
        Some(marked)
    }

    /// Loading a twin may wait for all launches, and one of those may wait for this one.
    fn may_load(&self) -> bool {
        drop(self.shadow());
        self.is_on()
    }

    /// Any access of rewritten PTX that keeps a record may make a call that parts a warp's lanes.
    fn may_part_lanes(&self, kernel: &Kernel) -> bool {
        kernel.twin.as_ref().is_some_and(|twin| twin.assumes_convergence) && !self.cuda.is_simulated
    }

    /// `more_flags` are the rewriter's, beside those that the run gives every such form.
    fn rewritten_form<'a>(
        &self,
        launch: &Request<'a>,
        call: &Call,
        more_flags: u32,
    ) -> Option<&'a Kernel> {
        let Request { kernels, context, kernel, .. } = *launch;
        if !kernel.has_ptx || (self.records.get(context).is_none() && !self.may_load()) {
            return None;
        }
        let recording = Recording::Rewritten {
            flags: self.flags() | more_flags,
            address: self.record(context).ok()?.address(),
        };
        kernels.watched(context, kernel, call, recording, || self.may_load())
    }

    /// The form that keeps a record in rewritten PTX, if that cannot change its result.
    pub(super) fn watched_form<'a>(&self, launch: &Request<'a>, call: &Call) -> Option<&'a Kernel> {
        let watched = self.rewritten_form(launch, call, 0)?;
        if self.may_part_lanes(watched) {
            self.shadow_as_is().note_limitation(Limitation::ConvergentKernel);
            return None;
        }
        Some(watched)
    }

    /// A kernel was launched that may touch anything.
    pub fn note_unseen(&self) {
        let finds_races = self.races;
        self.in_order(move |it| it.note_unseen_kernel(finds_races));
    }

    fn note_unrecorded(
        &self,
        stream: Stream,
        actor: Actor,
        twin: &Twin,
        reach: Option<Vec<ByteRange>>,
    ) {
        if !self.races {
            return;
        }
        let orders = twin.orders;
        self.in_order(move |shadow| {
            shadow.submit(stream, Work::kernel(actor, Footprint::unknown(), orders));
            // The host may be polling a flag, in place of a wait that could be seen.
            let reach = reach.as_deref().unwrap_or(&[EVERYWHERE]);
            if orders && reach.iter().any(|&it| shadow.memory.host().overlaps(it)) {
                shadow.order.finish_stream(stream);
            }
        });
    }

    fn launch_recorded(
        &self,
        ordered: Stream,
        (launch, kernel): (&Request, &Kernel),
        is_probed: bool,
        call: &Call,
        start: impl FnOnce(&Request) -> Started,
    ) -> CUresult {
        let Request { context, stream, .. } = *launch;
        let (cuda, twin) = (self.cuda, kernel.twin.as_ref());
        self.await_backlog(stream);
        let Some(_turn) = self.take_turn(stream) else { return start(launch).result };
        let list = {
            let shadow = &mut *self.shadow();
            shadow.is_kernel_running = true;
            shadow.list_unwritten(abi::MAX_RANGES)
        };
        let ranges = list.ranges();
        let (record, armed) = (self.record(context).ok(), OnceCell::new());
        let probes = OnceCell::new();
        let arm = |roots: &[Root]| {
            let (record, twin) = record.as_ref().zip(twin)?;
            let arm_probes = || self.inside.arm(launch, twin, roots, is_probed);
            probes.get_or_init(|| cuda.outside_capture(arm_probes));
            let most_bytes = record.most_span_bytes(launch.shape.threads());
            let wants = Wants {
                watched: twin.watched?,
                orders: twin.orders,
                unwritten: ranges,
                most_bytes,
            };
            let spans =
                Spans::plan(&wants, &Vec::from_iter(roots.iter().map(|it| (it.low, it.high))));
            let arm = || record.arm(cuda, self.flags(), &list, spans, stream);
            let spans = cuda.outside_capture(arm).ok()?;
            Some(armed.get_or_init(|| spans).marks())
        };
        let Started { id, result, is_twin } =
            start(&Request { kernel, marks: Some(&arm), ..*launch });
        let twin = twin.filter(|_| is_twin);
        let armed = record.as_ref().zip(armed.get());
        let gathered = armed.filter(|(record, spans)| {
            cuda.outside_capture(|| record.gather(cuda, spans.words(), stream).is_ok())
        });
        let probes = probes.into_inner().flatten();
        probes.iter().for_each(|probes| _ = cuda.outside_capture(|| self.inside.clear(probes)));
        let is_queued = result.is_ok() || armed.is_some() || probes.is_some();
        let has_finished = !is_queued || self.await_stream(stream, patience_for(twin));
        probes
            .iter()
            .for_each(|probes| self.inside.report(probes, has_finished, call, kernel.id, id));
        if is_probed && result.is_ok() && twin.is_none() {
            self.inside.note_not_looked_into("the driver would not launch them with those checks");
        }
        let harvest = gathered.filter(|_| has_finished).and_then(|(record, spans)| {
            cuda.outside_capture(|| record.harvest(cuda, ranges, spans).ok())
        });
        match (twin.and_then(|twin| Some((twin.watched?, twin.orders))), harvest) {
            _ if !result.is_ok() || !has_finished => {}
            (Some(watched), Some(harvest)) => {
                // A failed check comes first, since what is found here may be its effect.
                self.tracker.await_reports();
                self.tracker.note_wait();
                let actor = Actor::Kernel { call: call.clone(), kernel: kernel.id, launch: id };
                self.conclude(ordered, actor, watched, harvest, ranges);
            }
            _ => self.note_unseen(),
        }
        self.shadow().is_kernel_running = false;
        result
    }

    fn conclude(
        &self,
        stream: Stream,
        actor: Actor,
        (watched, orders): (Watched, bool),
        Harvest { bytes, written, mut copied, is_whole, mut first_use }: Harvest,
        ranges: &[ByteRange],
    ) {
        let mut shadow = self.shadow();
        let is_exact = is_whole && !watched.is_partial;
        // Another thread may have written some meanwhile, and the kernel have waited for that.
        let is_current = |runs: &[ByteRange]| shadow.memory.are_still_unwritten(runs);
        first_use = first_use
            .filter(|it| is_current(ranges.get(it.range).map_or(ranges, std::slice::from_ref)));
        if !copied.is_empty() && !is_current(ranges) {
            copied = Default::default();
        }
        first_use = first_use.filter(|_| !watched.is_partial && !watched.hides_locals);
        if let Some(event) = first_use.as_ref().and_then(|it| inside::private_use(it, &actor)) {
            shadow.unsent.push(event);
        } else if let Some(found) = first_use {
            let blamed = ranges.get(found.range).map(|&run| shadow.memory.blame(run, run.0));
            let (source, writes) = blamed.map(|origin| (origin.range, origin.writes)).unzip();
            shadow.unsent.push(Event::UnwrittenUse(Box::new(UnwrittenUse {
                actor: actor.clone(),
                how: found.how,
                place: Some((found.site, found.thread, found.block)),
                source,
                writes: writes.unwrap_or_default(),
            })));
        }
        if !is_whole {
            shadow.note_limitation(Limitation::LaunchTooLarge);
        }
        if is_exact && !watched.hides_locals {
            shadow.memory.write(&written, &copied, &actor);
        } else {
            shadow.mark_all_written(Limitation::UninitAfterUnchecked);
        }
        if self.races && orders && !is_exact {
            shadow.order.finish_all();
        } else if self.races {
            shadow.submit_and_report(stream, Work::kernel(actor, bytes, orders));
        }
    }
}

fn patience_for(twin: Option<&Twin>) -> Duration {
    if twin.is_some_and(|twin| twin.orders) { SHORT_PATIENCE } else { PATIENCE }
}
