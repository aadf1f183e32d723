//! The state of `--uninit` and `--races`, and their waits for the device.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use cuvet_driver::*;
use cuvet_ledger::Limitation;
use cuvet_ledger::event::Event;
use cuvet_ledger::hazard::Race;
use cuvet_shadow::{EVERYWHERE, Stream, StreamId};
use cuvet_wire::{INSIDE_VARIABLE, RACES_VARIABLE, UNINIT_VARIABLE};
use rustc_hash::FxHashMap;

use super::deferred::Deferred;
use super::inside::Inside;
use super::lock::{ShadowGuard, ShadowLock};
use super::record::Record;
use super::recorders::Recorders;
use super::state::ShadowState;
use super::steps::Steps;
use super::{host, pages};
use crate::context::{Contexts, PerContext};
use crate::driver::{Cuda, ask, tell};
use crate::graph::Graphs;
use crate::host::settings;
use crate::host::thread::thread_id;
use crate::memory::Tracker;
use crate::sync::lock;

/// How long a kernel may take, and one that may be waiting for work which is not queued yet.
pub const PATIENCE: Duration = Duration::from_secs(20);
pub const SHORT_PATIENCE: Duration = Duration::from_secs(3);
/// And how long the kernels that were queued before it may take.
const BACKLOG_PATIENCE: Duration = Duration::from_secs(60);

/// A longer wait sleeps.
const SPINNING: Duration = Duration::from_millis(20);

/// One step of a wait that began at `start`.
fn pause(start: Instant) {
    if start.elapsed() < SPINNING {
        std::thread::yield_now();
    } else {
        std::thread::sleep(Duration::from_micros(200));
    }
}

/// Which checks the user asked for.
#[derive(Clone, Copy)]
pub struct Wanted {
    uninit: bool,
    races: bool,
    looks_inside: bool,
}

impl Wanted {
    pub fn from_settings() -> Option<Self> {
        let [uninit, races, looks_inside] = [UNINIT_VARIABLE, RACES_VARIABLE, INSIDE_VARIABLE]
            .map(|name| settings::variable(name).is_some_and(|value| value == "1"));
        (uninit || races || looks_inside).then_some(Self { uninit, races, looks_inside })
    }
}

pub struct Watch {
    pub(super) cuda: &'static Cuda,
    pub(super) tracker: &'static Tracker,
    pub(super) contexts: &'static Contexts,
    pub(super) graphs: &'static Graphs,
    pub(super) uninit: bool,
    /// Between streams.
    pub(super) races: bool,
    /// For races and misused barriers inside each launch.
    pub(super) looks_inside: bool,
    pub(super) inside: Inside,
    /// Taken after the tracker's state where both are held, and never across a call of the driver.
    pub(super) shadow: &'static ShadowLock,
    /// Held from before a launch until its record has been read.
    pub(super) turn: Mutex<()>,
    pub(super) records: PerContext<Record>,
    pub(super) recorders: PerContext<Mutex<Recorders>>,
    /// The executable graphs that can be run node by node.
    pub(super) steps: Mutex<FxHashMap<CUgraphExec, Arc<Steps>>>,
    /// Streams may hold work that waits for the host, or that touches memory from there.
    pub(super) may_block: AtomicBool,
    /// Streams may hold kernels that were not waited for.
    pub(super) has_backlog: AtomicBool,
    /// The program has launched one of PyTorch's kernels.
    pub(super) uses_pytorch: AtomicBool,
    pub(super) has_stopped: AtomicBool,
}

impl Watch {
    pub fn new(Wanted { uninit, races, looks_inside }: Wanted, graphs: &'static Graphs) -> Self {
        host::find_interposer();
        Self {
            cuda: graphs.reader.cuda,
            tracker: graphs.reader.tracker,
            contexts: graphs.reader.contexts,
            graphs,
            uninit,
            races,
            looks_inside,
            inside: Inside::new(graphs.reader.tracker),
            shadow: Box::leak(Box::new(ShadowLock::new(ShadowState::new(uninit)))),
            turn: Mutex::default(),
            records: PerContext::default(),
            recorders: PerContext::default(),
            steps: Mutex::default(),
            may_block: AtomicBool::new(false),
            has_backlog: AtomicBool::new(false),
            uses_pytorch: AtomicBool::new(false),
            has_stopped: AtomicBool::new(false),
        }
    }

    /// The state, once all that was deferred has been done. It may wait for the device.
    pub(super) fn shadow(&self) -> ShadowGuard<'_> {
        let shadow = self.shadow_as_is();
        let end = shadow.deferred.positions().end;
        self.catch_up_until(shadow, |deferred| deferred.positions().start >= end)
    }

    /// The state, which may lag behind the program.
    pub(super) fn shadow_as_is(&self) -> ShadowGuard<'_> {
        self.shadow.lock()
    }

    /// Changes the state in its turn, without waiting for that.
    pub(super) fn in_order(&self, change: impl FnOnce(&mut ShadowState) + Send + 'static) {
        self.shadow_as_is().in_order(change);
    }

    /// The program has waited for some work, and may now touch its memory. Protected pages must
    /// show that at once.
    pub(super) fn catch_up_for_host(&self) {
        if pages::any_are_protected() {
            drop(self.shadow());
        }
    }

    pub(super) fn is_on(&self) -> bool {
        !self.has_stopped.load(Ordering::Relaxed)
    }

    /// Sends the findings and the limitations. The shadow state must not be locked.
    pub(super) fn send_unsent(&self) {
        let events = self.shadow.take_unsent();
        // A failed check comes first, since what is found here may be its effect.
        if events.iter().any(|event| !matches!(event, Event::Limitation(_))) {
            self.tracker.await_reports();
        }
        events.into_iter().for_each(|event| self.tracker.send(event));
    }

    /// At the program's exit, once the device has had its time to finish.
    pub fn end(&self) {
        let mut shadow = self.shadow_as_is();
        shadow.catch_up(false);
        shadow.in_order(|it| it.order.finish_all());
        shadow.catch_up(true);
        drop(shadow);
        self.send_unsent();
    }

    /// The shadow state must not be locked.
    pub(super) fn report(&self, race: Option<Race>) {
        if let Some(race) = race {
            self.tracker.send(Event::Race(Box::new(race)));
        }
    }

    /// A stream waits for something whose place in the order is not known.
    pub(super) fn await_outside(&self) {
        self.may_block.store(true, Ordering::Relaxed);
        self.in_order(|it| it.order.finish_all());
        if self.races {
            self.shadow_as_is().note_limitation(Limitation::RacesAcrossSignal);
        }
    }

    /// Its handle may be given to another stream, which has no order with it.
    pub(super) fn forget_stream(&self, stream: StreamId) {
        for (_, recorders) in self.recorders.all() {
            lock(&recorders).forget_stream(stream);
        }
    }

    pub fn end_thread(&self) {
        let stream = StreamId::PerThread(thread_id());
        self.forget_stream(stream);
        self.in_order(move |it| it.order.destroy_stream(stream));
    }

    /// `None` once the checks have stopped.
    pub(super) fn take_turn(&self, stream: CUstream) -> Option<MutexGuard<'_, ()>> {
        if self.may_block.load(Ordering::Relaxed) {
            let has_backlog = self.has_backlog.load(Ordering::Relaxed);
            self.await_stream(stream, if has_backlog { PATIENCE } else { SHORT_PATIENCE });
        }
        Some(lock(&self.turn)).filter(|_| !self.has_stopped.load(Ordering::Relaxed))
    }

    /// Says whether the stream's work has finished. If it takes too long, the checks stop for good,
    /// since the program may need to go on before it can.
    pub(super) fn await_stream(&self, stream: CUstream, patience: Duration) -> bool {
        let (cuda, start) = (self.cuda, Instant::now());
        let wait = |event| {
            tell!(cuda, cuEventRecord(event, stream))?;
            loop {
                match tell!(cuda, cuEventQuery(event)) {
                    Err(it) if it.code == CUDA_ERROR_NOT_READY && start.elapsed() < patience => {
                        pause(start);
                    }
                    result => return result,
                }
            }
        };
        let in_own_context = || {
            let event = ask!(cuda, cuEventCreate(CU_EVENT_DISABLE_TIMING))?;
            let result = wait(event);
            _ = tell!(cuda, cuEventDestroy_v2(event));
            result
        };
        let result =
            cuda.outside_capture(|| cuda.in_context(self.context_of(stream)?, in_own_context));
        match result.map(|result| result.map_err(|error| error.code)) {
            Some(Ok(())) => return true,
            // The program's own call meets the same trouble.
            None => {}
            Some(Err(code)) if code != CUDA_ERROR_NOT_READY => self.give_up(),
            Some(Err(_)) => self.stop(),
        }
        false
    }

    /// The device has failed, and nothing more will be heard of its work.
    fn give_up(&self) {
        let shadow = &mut *self.shadow_as_is();
        shadow.catch_up(false);
        shadow.catch_up(true);
        shadow.memory.mark_written(EVERYWHERE);
        shadow.order.finish_all();
    }

    fn stop(&self) {
        self.has_stopped.store(true, Ordering::Relaxed);
        self.give_up();
        let shadow = &mut *self.shadow_as_is();
        shadow.note_limitation(Limitation::KernelTimedOut);
        shadow.free(EVERYWHERE);
        shadow.protect();
    }

    /// Waits until no more than so many marked launches are yet to be judged.
    pub(super) fn await_launches(&self, count: usize) {
        drop(self.catch_up_until(self.shadow_as_is(), |deferred| deferred.launches() <= count));
    }

    /// Makes deferred changes, and waits for their launches with the state unlocked. If one takes too
    /// long, the checks stop for good.
    fn catch_up_until<'a>(
        &'a self,
        mut shadow: ShadowGuard<'a>,
        is_done: impl Fn(&Deferred<ShadowState>) -> bool,
    ) -> ShadowGuard<'a> {
        let mut awaited = None;
        while !is_done(&shadow.deferred) {
            shadow.catch_up(false);
            let Some(launch) =
                shadow.deferred.first_launch().filter(|_| !is_done(&shadow.deferred))
            else {
                break;
            };
            let (context, position) = (launch.context, shadow.deferred.positions().start);
            let may_wait = launch.may_wait || self.may_block.load(Ordering::Relaxed);
            let patience = match (may_wait, self.has_backlog.load(Ordering::Relaxed)) {
                (true, false) => SHORT_PATIENCE,
                (true, true) => PATIENCE,
                (false, _) => BACKLOG_PATIENCE,
            };
            drop(shadow);
            awaited.take_if(|(known, _)| *known != position);
            let (_, start) = *awaited.get_or_insert_with(|| (position, Instant::now()));
            if start.elapsed() > patience {
                self.stop();
            } else if start.elapsed() > SPINNING && self.has_failed(context) {
                self.give_up();
            }
            pause(start);
            shadow = self.shadow_as_is();
        }
        shadow
    }

    fn has_failed(&self, context: CUcontext) -> bool {
        let query = || {
            let event = ask!(self.cuda, cuEventCreate(CU_EVENT_DISABLE_TIMING))?;
            let result = tell!(self.cuda, cuEventQuery(event));
            _ = tell!(self.cuda, cuEventDestroy_v2(event));
            result
        };
        self.cuda
            .outside_capture(|| self.cuda.in_context(context, query))
            .is_none_or(|it| it.is_err())
    }

    /// So that a kernel's time limit is its own.
    pub(super) fn await_backlog(&self, stream: CUstream) {
        if self.has_backlog.load(Ordering::Relaxed) && !self.may_block.load(Ordering::Relaxed) {
            self.await_stream(stream, BACKLOG_PATIENCE);
        }
    }

    fn context_of(&self, stream: CUstream) -> Option<CUcontext> {
        self.cuda.stream_context(stream).or_else(|| Some(self.contexts.current()?.handle))
    }

    pub(super) fn stream_of(&self, stream: CUstream) -> Stream {
        let id = match stream {
            CU_STREAM_LEGACY => StreamId::Legacy,
            CU_STREAM_PER_THREAD => StreamId::PerThread(thread_id()),
            own => StreamId::Created(own.0),
        };
        let mut flags = 0;
        let context = if matches!(id, StreamId::Created(_)) {
            // SAFETY: a place for the answer.
            _ = unsafe { self.cuda.cuStreamGetFlags(stream, &mut flags) };
            self.context_of(stream).and_then(|context| self.contexts.get(context))
        } else {
            self.contexts.current()
        };
        let device = context.map(|context| context.device);
        Stream { id, device, is_blocking: flags & CU_STREAM_NON_BLOCKING == 0 }
    }
}
