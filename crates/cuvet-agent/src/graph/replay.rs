//! One launch of an executable graph.

use std::ops::Range;
use std::sync::Arc;

use cuvet_driver::*;
use cuvet_ledger::event::{Call, Event, LaunchId};

use super::allocations::Allocations;
use super::executable::Executable;
use super::kernel::KernelNode;
use super::lifetimes::{Lifetimes, roots_into};
use super::node::{Node, Work};
use super::notes::Reader;
use super::topology::Topology;
use crate::context::Context;
use crate::kernel::Request;
use crate::memory::Tracker;

/// Points a node at the twin of this request, and records its launch.
pub type SetTwin<'a> = &'a dyn Fn(&Request) -> Option<LaunchId>;

/// Given a node's position, request and maker, may set it to a twin that records its accesses.
type SetWatched<'a> = &'a dyn Fn(usize, &Request, &Call, SetTwin) -> Option<LaunchId>;

/// What is the same for all of a replay's kernels.
#[derive(Clone, Copy)]
struct Replay<'a> {
    reader: &'a Reader,
    /// The stream's.
    context: &'a Arc<Context>,
    stream: CUstream,
    call: &'a Call,
    lifetimes: &'a Lifetimes,
    is_chain: bool,
    set_watched: Option<SetWatched<'a>>,
}

impl Executable {
    /// `context` is the stream's, and is current.
    pub fn replay(
        &mut self,
        reader: &Reader,
        (context, stream): (&Arc<Context>, CUstream),
        call: &Call,
        set_watched: Option<SetWatched>,
        launch_graph: impl FnOnce() -> CUresult,
    ) -> CUresult {
        let (tracker, topology) = (reader.tracker, self.topologies.iter().flatten().next());
        let is_chain = topology.is_some_and(Topology::is_chain);
        let (allocations, lifetimes) = self.allocations.take().unwrap_or_else(|| {
            let allocations = Allocations::of(reader, &self.nodes);
            let lifetimes = Lifetimes::of(tracker, &self.nodes, topology, &allocations);
            (allocations, lifetimes)
        });
        let allocated = allocations.begin(tracker);
        context.note_launch();
        self.tell_transfers(tracker, call, &lifetimes);
        let (cuda, contexts) = (reader.cuda, reader.contexts);
        for node in self.nodes.iter().filter_map(Node::kernel) {
            if !Arc::ptr_eq(&node.context, context) {
                self.side_streams.add(cuda, contexts, &node.context);
            }
        }
        self.side_streams.follow(cuda, contexts, stream);
        let replay =
            Replay { reader, context, stream, call, lifetimes: &lifetimes, is_chain, set_watched };
        let launches: Vec<_> = (0..self.nodes.len())
            .filter_map(|position| self.set_kernel(replay, position))
            .collect();
        self.side_streams.precede(cuda, contexts, context, stream);
        let result = if self.may_wait() {
            reader.kernels.before_waiting(context, stream, call, launch_graph)
        } else {
            launch_graph()
        };
        // The next replay may be in another stream, and must not change a table that is in use.
        self.side_streams.follow(cuda, contexts, stream);
        if result.is_ok() {
            allocations.end(tracker, stream);
            if let kernels @ 1.. = self.kernels.saturating_sub(launches.len() as u64) {
                tracker.send(Event::UncheckedGraph { call: call.clone(), kernels });
            }
        } else {
            for launch in launches.into_iter().rev() {
                tracker.send(Event::LaunchRefused { launch });
            }
            allocations.cancel(tracker, allocated, call);
        }
        self.allocations = Some((allocations, lifetimes));
        result
    }

    /// What its last replay freed of other graphs' memory, each with the call that made the node.
    pub fn other_frees(&self) -> impl Iterator<Item = &(u64, Call)> {
        self.allocations.iter().flat_map(|(allocations, _)| allocations.other_frees())
    }

    /// Has the ledger judge the copies and fills, by the buffers that are live now. One in a
    /// body may never be made.
    pub fn tell_transfers(&self, tracker: &Tracker, call: &Call, lifetimes: &Lifetimes) {
        let certain = self.nodes.iter().take(self.unconditional);
        for (node, position) in certain.zip(0..).filter(|(node, _)| node.is_enabled) {
            if let Some(Work::Transfer(transfer)) = &node.work {
                transfer.tell_replay(tracker, position, call, lifetimes.absent(position as usize));
            }
        }
    }

    /// Points a kernel's node at its twin, or else at the program's own kernel, and records its launch.
    fn set_kernel(&mut self, replay: Replay, position: usize) -> Option<LaunchId> {
        let Replay { reader, call, .. } = replay;
        let (tracker, place) = (reader.tracker, (self.handle, self.nodes[position].handle));
        let node = self.nodes[position].kernel()?;
        let stream = if Arc::ptr_eq(&node.context, replay.context) {
            Some(replay.stream)
        } else {
            self.side_streams.of(&node.context)
        };
        let Some((_entered, stream)) = reader.contexts.enter(&node.context).zip(stream) else {
            self.kernel_mut(position)?.restore(reader.cuda, place);
            return None;
        };
        node.context.note_launch();
        let absent = replay.lifetimes.absent(position);
        let mut settled = node.captured_roots(tracker);
        settled.extend(roots_into(absent, node, tracker));
        let request = Request {
            // Each turn of a loop may take a root to another buffer.
            is_alone: replay.is_chain && position < self.unconditional,
            ..node.request(reader.kernels, stream, &settled)
        };
        let set_twin = |twin, arguments: &[_]| {
            node.set(reader.cuda, place, (twin, CUkernel::NULL, CUcontext::NULL), arguments)
        };
        // A twin's copy of the constants is made before the graph starts.
        let constants = node.kernel().twin.as_ref().and_then(|twin| twin.constants());
        let is_stale = constants.is_some_and(|constants| self.may_write(&constants.original));
        let set = |request: &Request| request.checked(&node.maker, set_twin);
        let watched = || replay.set_watched?(position, &request, &node.maker, &set);
        let proved = Request { kernel: node.kernel_for_proofs(), ..request }.proved(&node.maker);
        let checked =
            if is_stale || proved.is_some() { None } else { watched().or_else(|| set(&request)) };
        let id = proved.or(checked).unwrap_or_else(|| request.unchecked(node.maker.clone()));
        node.tell_replay(tracker, id, position, call);
        if self.nodes[position].is_enabled {
            request.check_textures(id);
        }
        for memory in absent {
            tracker.send(Event::AbsentMemory { launch: id, memory: Box::new(memory.clone()) });
        }
        let node = self.kernel_mut(position)?;
        if checked.is_some() {
            node.has_twin = true;
        } else {
            node.restore(reader.cuda, place);
        }
        Some(id)
    }

    fn kernel_mut(&mut self, position: usize) -> Option<&mut KernelNode> {
        match &mut self.nodes[position].work {
            Some(Work::Kernel(kernel)) => Some(kernel),
            _ => None,
        }
    }

    /// Whether one of its nodes may write to these addresses.
    fn may_write(&self, range: &Range<u64>) -> bool {
        self.nodes.iter().any(|node| match &node.work {
            Some(Work::Transfer(transfer)) => transfer.targets().any(|it| range.contains(&it)),
            Some(Work::Kernel(kernel)) => kernel.words().any(|word| range.contains(&word)),
            _ => node.is_opaque(),
        })
    }

    fn may_wait(&self) -> bool {
        self.nodes.iter().any(|Node { work, .. }| match work {
            Some(Work::Transfer(transfer)) => transfer.may_wait(),
            Some(Work::Kernel(node)) => node.kernel().may_wait,
            Some(Work::Allocate(_) | Work::Free { .. }) => false,
            None => true,
        })
    }
}
