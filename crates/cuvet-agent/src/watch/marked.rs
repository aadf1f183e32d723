//! Launches of patched twins that leave marks. Nothing waits for them, and streams overlap as usual.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use cuvet_abi::Root;
use cuvet_abi::marks::{Marking, Planes, Touch};
use cuvet_driver::*;
use cuvet_ledger::event::Call;
use cuvet_ledger::hazard::Actor;
use cuvet_shadow::{ByteRange, Stream, StreamId};

use super::deferred::Running;
use super::judge::MarkedLaunch;
use super::recorders::Recorders;
use super::state::ShadowState;
use super::watcher::Watch;
use crate::context::Context;
use crate::kernel::{Kernel, Request, Started};
use crate::marks::{MAX_UNREAD, Touched};
use crate::sync::lock;

fn marking_of(kernel: &Kernel) -> Option<&Arc<Marking>> {
    kernel.twin.as_ref()?.patched.as_ref()?.marking.as_ref()
}

impl Watch {
    /// For a marked form. It waits for earlier launches, which may yet write what it loads.
    pub(super) fn may_load_unwritten(&self, launch: &Request) -> bool {
        let Some(marking) = marking_of(launch.kernel) else { return true };
        let loading = marking
            .planes
            .iter()
            .enumerate()
            .filter(|(_, it)| matches!(it.touch, Touch::Read | Touch::Atomic));
        let loading: Planes = loading.map(|(number, _)| 1 << number).sum();
        let buffers = launch.expected_buffers(marking);
        let shadow = self.shadow();
        let unwritten = shadow.memory.unwritten();
        (marking.unrooted & loading != 0 && !unwritten.is_empty())
            || buffers
                .into_iter()
                .any(|(range, planes)| planes & loading != 0 && unwritten.overlaps(range))
    }

    fn recorders(&self, context: &Arc<Context>) -> Arc<Mutex<Recorders>> {
        // A window does not go with its context.
        let add = || {
            self.recorders
                .insert(context, Mutex::default(), |old| _ = lock(old).release_all(self.cuda))
        };
        self.recorders.get(context).unwrap_or_else(add)
    }

    pub(super) fn launch_marked(
        &self,
        ordered: Stream,
        (launch, kernel): (&Request, &Kernel),
        call: &Call,
        start: impl FnOnce(&Request) -> Started,
    ) -> CUresult {
        let (cuda, Request { context, stream, .. }) = (self.cuda, *launch);
        let twin = kernel.twin.as_ref().and_then(|twin| Some((twin, twin.patched.as_ref()?)));
        let Some(((twin, patched), marking)) = twin.zip(marking_of(kernel)) else {
            return start(launch).result;
        };
        let marked = Request { kernel, ..*launch };
        let buffers = marked.expected_buffers(marking);
        let forecast = Arc::clone(&patched.forecast);
        let expected = lock(&forecast).of(&buffers);
        let unseen_writes: Option<Vec<ByteRange>> = marked.tensors().filter(|_| !twin.is_partial);
        let id = if matches!(ordered.id, StreamId::GraphNode(_)) {
            self.stream_of(stream).id
        } else {
            ordered.id
        };
        let recorders = self.recorders(context);
        // Other threads may add launches between this wait and the lock.
        self.await_launches(MAX_UNREAD * 3 / 4);
        // A recorder may come free, and making one may wait for all launches.
        if !lock(&recorders).has_one_for(id) {
            drop(self.shadow());
        }

        // Held until the launch has its place among the deferred changes, which must be its place in its stream.
        let mut recorders = lock(&recorders);
        let prepared = cuda.outside_capture(|| {
            let recorder = Some(&mut recorders).filter(|_| self.is_on())?.for_stream(
                self.tracker,
                context.device,
                id,
            )?;
            let (window, ticket) = recorder.prepare(
                cuda,
                &marking.planes,
                expected.as_ref().unwrap_or(&buffers),
                stream,
            )?;
            Some((recorder, window, ticket))
        });
        let (started, running) = match prepared {
            Some((recorder, window, ticket)) => {
                let started =
                    start(&Request { marks: Some(&|_: &[Root]| Some(vec![window, 0])), ..marked });
                let is_collected = recorder.collect(cuda, &ticket, self.uninit, stream).is_ok();
                (
                    started,
                    is_collected.then_some(Running {
                        ticket,
                        context: context.handle,
                        may_wait: twin.orders,
                    }),
                )
            }
            None => {
                self.has_backlog.store(true, Ordering::Relaxed);
                (start(launch), None)
            }
        };
        let judged = MarkedLaunch {
            actor: Actor::Kernel { call: call.clone(), kernel: kernel.id, launch: started.id },
            stream: ordered,
            marking: Arc::clone(marking),
            orders: twin.orders,
            unseen_writes,
            finds_races: self.races,
        };
        let Started { result, is_twin, .. } = started;
        let mut shadow = self.shadow_as_is();
        // The host may be polling a flag, in place of a wait that could be seen.
        let may_signal = twin.orders
            && buffers.iter().any(|&(range, _)| shadow.memory.watched().overlaps(range));
        let judge = move |shadow: &mut ShadowState, touched: Option<Touched>| {
            let mut touched = touched.filter(|_| is_twin);
            match &mut touched {
                Some(it) if !it.is_whole => lock(&forecast).expect_all(&buffers),
                Some(it) if it.took_slots || expected.is_none() => {
                    lock(&forecast).learn(&buffers, &mut it.bitmaps)
                }
                _ => {}
            }
            if result.is_ok() {
                judged.judge(shadow, touched);
            }
        };
        shadow.deferred.push(running, Box::new(judge));
        drop((shadow, recorders));
        if may_signal {
            drop(self.shadow());
        }
        result
    }
}
