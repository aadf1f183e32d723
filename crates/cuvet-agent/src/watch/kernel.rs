//! Launches. One that is recorded runs alone, so that the record and the unwritten ranges are its own.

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
use super::record::{Harvest, Record};
use super::spans::{Spans, Wants};
use super::watcher::{PATIENCE, SHORT_PATIENCE, Watch};
use crate::context::Context;
use crate::kernel::{Kernel, Recording, Request, Started, Twin};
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
        u32::from(self.uninit) * abi::UNINIT
            + u32::from(self.races) * abi::RACES
            + u32::from(self.looks_inside) * abi::INSIDE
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

    /// Frees the current context's arena, unless it may be in use. Says whether it had any memory.
    pub fn give_back(&self) -> bool {
        let Ok(_turn) = self.turn.try_lock() else { return false };
        let Some(context) = self.contexts.current().filter(|_| self.is_on()) else { return false };
        let record = self.records.get(&context);
        self.cuda.outside_capture(|| {
            self.inside.give_back(&context) | record.is_some_and(|it| it.give_back(self.cuda))
        })
    }

    /// A launch that need not be recorded runs as it would without these checks. `reach` is all
    /// that it can touch, where that is known.
    fn needs_record(
        &self,
        kernel: &Kernel,
        position: Position,
        reach: Option<&[ByteRange]>,
    ) -> bool {
        let shadow = &mut *self.shadow();
        let meets_unwritten = match reach {
            Some(ranges) => ranges.iter().any(|&range| shadow.memory.unwritten().overlaps(range)),
            None => !shadow.memory.unwritten().is_empty(),
        };
        let mut is_alone = || {
            kernel.recorded.load(Ordering::Relaxed) >= FIRST_LAUNCHES
                && (position.program_stream)
                    .is_some_and(|own| shadow.order.is_sequential(position.stream, own))
        };
        meets_unwritten || (self.races && !is_alone())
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
        let reach = launch.reach();
        let is_needed = self.needs_record(kernel, position, reach.as_deref());
        let has_private_values = kernel.twin.as_ref().is_some_and(|it| it.has_private_values);
        if (is_needed || self.looks_inside || (self.uninit && has_private_values))
            && let Some(watched) = self.watched_form(launch, call)
        {
            kernel.recorded.fetch_add(1, Ordering::Relaxed);
            return self.launch_recorded(position.stream, (launch, watched), call, start);
        }
        if self.looks_inside {
            self.inside.note_unwatched(kernel);
        }
        // A kernel that stays on the device can be told of memory that is allocated later.
        let may_stay = |twin: &Twin| is_needed || (twin.orders && reach.is_none());
        let is_awaited = self.uninit && kernel.twin.as_ref().is_none_or(may_stay);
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
                self.note_unrecorded(position.stream, actor, twin, reach.as_deref());
            }
            None => self.note_unseen(),
        }
        // Its flags or locks may have ordered any work.
        if self.races && is_needed && kernel.twin.as_ref().is_some_and(|twin| twin.orders) {
            self.shadow().order.finish_all();
        }
        if is_awaited {
            self.await_stream(stream, patience_for(twin));
        } else {
            self.has_backlog.store(true, Ordering::Relaxed);
        }
        started.result
    }

    pub(super) fn watched_form<'a>(&self, launch: &Request<'a>, call: &Call) -> Option<&'a Kernel> {
        let Request { kernels, context, kernel, .. } = *launch;
        // Any access of a watched kernel may make a call that parts a warp's lanes.
        if kernel.twin.as_ref()?.assumes_convergence && !self.cuda.is_simulated {
            self.shadow().note_limitation(Limitation::ConvergentKernel);
            return None;
        }
        let recording =
            Recording { flags: self.flags(), address: self.record(context).ok()?.address() };
        kernels.watched(context, kernel, call, recording)
    }

    /// A kernel was launched that may touch anything.
    pub fn note_unseen(&self) {
        let shadow = &mut *self.shadow();
        shadow.mark_all_written(Limitation::UninitAfterUnchecked);
        if self.races {
            shadow.note_limitation(Limitation::RacesInUnchecked);
        }
    }

    fn note_unrecorded(
        &self,
        stream: Stream,
        actor: Actor,
        twin: &Twin,
        reach: Option<&[ByteRange]>,
    ) {
        if self.races {
            let (shadow, orders) = (&mut *self.shadow(), twin.orders);
            shadow.submit(stream, Work::kernel(actor, Footprint::unknown(), orders));
            // The host may be polling a flag, in place of a wait that could be seen.
            if orders
                && reach
                    .unwrap_or(&[EVERYWHERE])
                    .iter()
                    .any(|&it| shadow.memory.host().overlaps(it))
            {
                shadow.order.finish_stream(stream);
            }
        }
    }

    fn launch_recorded(
        &self,
        ordered: Stream,
        (launch, kernel): (&Request, &Kernel),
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
            let arm_probes = || self.inside.arm(launch, twin, roots, self.looks_inside);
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
        if self.looks_inside && result.is_ok() && twin.is_none() {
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
        let mut events = Vec::new();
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
            events.push(event);
        } else if let Some(found) = first_use {
            let blamed = ranges.get(found.range).map(|&run| shadow.memory.blame(run, run.0));
            let (source, writes) = blamed.map(|origin| (origin.range, origin.writes)).unzip();
            events.push(Event::UnwrittenUse(Box::new(UnwrittenUse {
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
            // The host may be polling a flag, in place of a wait that could be seen.
            let signals = orders && bytes.may_write(shadow.memory.host());
            let race = shadow.submit(stream, Work::kernel(actor, bytes, orders));
            events.extend(race.map(|race| Event::Race(Box::new(race))));
            if signals {
                shadow.order.finish_stream(stream);
            }
        }
        drop(shadow);
        for event in events {
            self.tracker.send(event);
        }
    }
}

fn patience_for(twin: Option<&Twin>) -> Duration {
    if twin.is_some_and(|twin| twin.orders) { SHORT_PATIENCE } else { PATIENCE }
}
