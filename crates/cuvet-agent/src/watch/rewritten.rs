//! A launch that is recorded in rewritten PTX. It runs alone, so that the record and the unwritten
//! ranges are its own.

use std::cell::OnceCell;
use std::sync::Arc;
use std::time::Duration;

use cuvet_abi::Root;
use cuvet_abi::Watched;
use cuvet_driver::*;
use cuvet_ledger::Limitation;
use cuvet_ledger::event::{Call, Event};
use cuvet_ledger::hazard::{Actor, UnwrittenUse};
use cuvet_ptx::check::watch::abi;
use cuvet_shadow::{ByteRange, Stream, Work};

use super::inside;
use super::record::{Harvest, Record};
use super::spans::{Spans, Wants};
use super::watcher::{PATIENCE, SHORT_PATIENCE, Watch};
use crate::context::Context;
use crate::kernel::{Kernel, Request, Started, Twin};
use crate::sync::lock;

impl Watch {
    pub(super) fn flags(&self) -> u32 {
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

    /// A kernel was launched that may touch anything.
    pub fn note_unseen(&self) {
        let finds_races = self.races;
        self.in_order(move |it| it.note_unseen_kernel(finds_races));
    }

    pub(super) fn launch_recorded(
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

pub(super) fn patience_for(twin: Option<&Twin>) -> Duration {
    if twin.is_some_and(|twin| twin.orders) { SHORT_PATIENCE } else { PATIENCE }
}
