//! `--races` in graphs that allocate or free.
//!
//! Such a graph's memory exists only while it runs, so it cannot be run node by node. It runs whole,
//! each of its kernels marks bitmaps of its own, and the nodes are judged once it has finished.

use std::cell::RefCell;
use std::sync::Arc;

use cuvet_abi::Root;
use cuvet_driver::*;
use cuvet_ledger::Limitation;
use cuvet_ledger::event::{Call, LaunchId};
use cuvet_ledger::hazard::Actor;
use cuvet_ptx::check::watch::abi;
use cuvet_shadow::{Footprint, Work};
use rustc_hash::FxHashMap;

use super::record::Record;
use super::spans::{Spans, Wants};
use super::steps::{Action, Steps};
use super::watcher::{PATIENCE, Watch};
use crate::context::Context;
use crate::driver::tell;
use crate::graph::{Executable, SetTwin};
use crate::kernel::Request;
use crate::operation::Move;

/// The kernels of one replay that keep a record.
#[derive(Default)]
struct Recorded {
    /// Each with the position of its node.
    actors: Vec<(usize, Actor)>,
    /// In the same order, which is that of their bitmaps in the arena.
    spans: Vec<Spans>,
    /// Those of all the bitmaps.
    words: u64,
}

impl Watch {
    /// Says whether the graph was launched. `context` is the stream's, and is current.
    pub(super) fn launch_whole(
        &self,
        steps: &Steps,
        executable: &mut Executable,
        (context, stream): (&Arc<Context>, CUstream),
        call: &Call,
    ) -> bool {
        let (cuda, handle) = (self.cuda, executable.handle);
        let Ok(record) = self.record(context) else { return false };
        self.await_backlog(stream);
        let Some(_turn) = self.take_turn(stream) else { return false };
        let no_unwritten = {
            let shadow = &mut *self.shadow();
            if self.uninit {
                shadow.mark_all_written(Limitation::UninitAfterUnchecked);
                shadow.note_limitation(Limitation::UninitAfterUnchecked);
                shadow.protect();
            }
            shadow.list_unwritten(abi::MAX_RANGES)
        };
        if self.looks_inside {
            self.inside.note_not_looked_into("they are in a graph that allocates or frees");
        }
        let recorded = RefCell::new(Recorded::default());
        let set_watched = |position, request: &Request, maker: &Call, set: SetTwin| {
            let recorded = &mut recorded.borrow_mut();
            self.set_watched(&record, recorded, position, (request, maker), set)
        };
        let launch = || {
            let arm = || record.arm(cuda, abi::RACES, &no_unwritten, Spans::default(), stream);
            let launched =
                cuda.outside_capture(arm).and_then(|_| tell!(cuda, cuGraphLaunch(handle, stream)));
            launched.map_or_else(|error| error.code, |()| CUDA_SUCCESS)
        };
        let reader = &self.graphs.reader;
        if !executable.replay(reader, (context, stream), call, Some(&set_watched), launch).is_ok() {
            return false;
        }

        let Recorded { actors, spans, words } = recorded.into_inner();
        let is_gathered = cuda.outside_capture(|| record.gather(cuda, words, stream)).is_ok();
        let has_finished = self.await_stream(stream, PATIENCE);
        let footprints = if is_gathered && has_finished {
            cuda.outside_capture(|| record.harvest_each(cuda, &spans)).ok().flatten()
        } else {
            None
        };
        match footprints.filter(|_| actors.len() == steps.kernels().count()) {
            Some(footprints) => {
                // A failed check comes first, since what is found here may be its effect.
                self.tracker.await_reports();
                self.tracker.note_wait();
                let kernels = actors.into_iter().zip(footprints);
                let kernels = kernels.map(|((position, actor), bytes)| (position, (actor, bytes)));
                self.judge_whole(steps, executable, kernels.collect(), stream, call);
            }
            None => self.note_opaque_graph(),
        }
        true
    }

    /// Points a node at its kernel's watched form, with bitmaps after those of the nodes before it.
    fn set_watched(
        &self,
        record: &Record,
        recorded: &mut Recorded,
        position: usize,
        (request, maker): (&Request, &Call),
        set: SetTwin,
    ) -> Option<LaunchId> {
        let kernel = self.watched_form(request, maker)?;
        let watched = kernel.twin.as_ref()?.watched.filter(|it| !it.is_partial)?;
        let most_bytes = record.most_span_bytes(request.shape.threads());
        let wants = Wants { watched, orders: false, unwritten: &[], most_bytes };
        let (placed, first_word) = (RefCell::new(Spans::default()), recorded.words);
        let marks = |roots: &[Root]| {
            let bounds = Vec::from_iter(roots.iter().map(|it| (it.low, it.high)));
            let spans = &mut *placed.borrow_mut();
            *spans = Spans::plan(&wants, &bounds);
            self.cuda.outside_capture(|| record.place(self.cuda, spans, first_word));
            Some(spans.marks())
        };
        let launch = set(&Request { kernel, marks: Some(&marks), ..*request })?;
        let (actor, spans) =
            (Actor::Kernel { call: maker.clone(), kernel: kernel.id, launch }, placed.take());
        recorded.words += spans.words();
        recorded.actors.push((position, actor));
        recorded.spans.push(spans);
        Some(launch)
    }

    /// The order of a node against an allocation or a free of its own graph is checked by default.
    fn judge_whole(
        &self,
        steps: &Steps,
        executable: &Executable,
        mut kernels: FxHashMap<usize, (Actor, Footprint)>,
        stream: CUstream,
        call: &Call,
    ) {
        _ = self.follow_steps(steps, executable.handle, stream, |step, position| {
            let note = |it| self.note_moves(&[it], (false, true), call.clone(), position.stream);
            match &step.action {
                Action::Nothing | Action::Memory => {}
                Action::Copy(copy) => note(Move::of_volume(copy)),
                Action::Fill(fill) => note(Move::of_fill(fill)),
                Action::Kernel => {
                    if let Some((actor, bytes)) = kernels.remove(&step.position) {
                        let work = Work::kernel(actor, bytes, false);
                        let race = self.shadow().submit(position.stream, work);
                        self.report(race);
                    }
                }
            }
            CUDA_SUCCESS
        });
        let trunk = self.stream_of(stream);
        for (address, maker) in executable.other_frees() {
            let mut shadow = self.shadow();
            let Some(range) = shadow.memory.allocation_at(*address) else { continue };
            let race = shadow.submit(trunk, Work::free(Actor::Call(maker.clone()), range));
            shadow.free(range);
            drop(shadow);
            self.report(race);
        }
    }
}
