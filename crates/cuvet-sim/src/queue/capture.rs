//! Stream capture: work goes into a graph instead of a queue.

use std::collections::HashSet;

use cuvet_driver::*;

use super::{StreamKind, Work};
use crate::call::thread_id;
use crate::failure::{Failure, Outcome, require};
use crate::graph::{Action, Edge};
use crate::machine::Machine;

pub struct Capture {
    origin: CUstream,
    mode: u32,
    thread: u64,
    members: Vec<CUstream>,
    /// Whether the program gave the graph, which then outlives a capture that fails.
    is_given: bool,
    pub invalidated: bool,
}

/// The nodes that the next captured work would follow.
#[derive(Clone)]
pub struct Frontier {
    pub graph: CUgraph,
    pub edges: Vec<Edge>,
    /// The edges as `cuStreamGetCaptureInfo` last gave them, which the program may still read.
    pub listed: (Vec<CUgraphNode>, Vec<CUgraphEdgeData>),
}

impl Frontier {
    fn nodes(&self) -> Vec<CUgraphNode> {
        self.edges.iter().map(|edge| edge.from).collect()
    }

    pub fn extend(&mut self, edges: Vec<Edge>) {
        self.edges.retain(|own| edges.iter().all(|edge| edge.from != own.from));
        self.edges.extend(edges);
    }
}

impl Machine {
    /// `given` has a graph to add to, and the edges that the first work gets.
    pub fn begin_capture(
        &mut self,
        handle: CUstream,
        mode: u32,
        given: Option<(CUgraph, Vec<Edge>)>,
    ) -> Outcome {
        let stream = self.queues.get(handle)?;
        require(stream.kind != StreamKind::Legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)?;
        require(stream.capture.is_none(), CUDA_ERROR_ILLEGAL_STATE)?;
        let is_given = given.is_some();
        let (graph, edges) = given.unwrap_or_else(|| (self.graphs.create(), Vec::new()));
        stream.capture = Some(Frontier { graph, edges, listed: Default::default() });
        let (thread, members) = (thread_id(), vec![handle]);
        let capture =
            Capture { origin: handle, mode, thread, members, is_given, invalidated: false };
        self.captures.insert(graph, capture);
        Ok(())
    }

    /// A new graph that is not wanted is destroyed.
    pub fn end_capture(&mut self, handle: CUstream, is_wanted: bool) -> Outcome<CUgraph> {
        let frontier = self.queues.get(handle)?.capture.clone().ok_or(CUDA_ERROR_ILLEGAL_STATE)?;
        let graph = frontier.graph;
        let capture = self.captures.get_mut(&graph).ok_or(CUDA_ERROR_ILLEGAL_STATE)?;
        if capture.origin != handle {
            return Err(self.invalidate(graph, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED));
        }
        let may_end =
            capture.mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture.thread == thread_id();
        let (invalidated, is_given) = (capture.invalidated, capture.is_given);
        let joined: HashSet<_> = self.graphs.with_ancestors(&frontier.nodes());
        let loose_ends = self.dissolve(graph);
        let outcome = require(may_end, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD)
            .and(require(!invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED))
            .and(require(joined.is_superset(&loose_ends), CUDA_ERROR_STREAM_CAPTURE_UNJOINED));
        if !is_given && (outcome.is_err() || !is_wanted) {
            self.graphs.destroy(graph);
        }
        outcome.map(|()| graph)
    }

    /// Ends a capture in all its streams, and returns the nodes at which they stood.
    fn dissolve(&mut self, graph: CUgraph) -> HashSet<CUgraphNode> {
        let members = self.captures.remove(&graph).map_or(Vec::new(), |capture| capture.members);
        let take = |member| self.queues.get(member).ok()?.capture.take();
        members.into_iter().filter_map(take).flat_map(|frontier| frontier.nodes()).collect()
    }

    /// Drops the capture that began in a stream which is going away.
    pub fn abandon_capture(&mut self, stream: CUstream) {
        let begun = self.captures.iter().find(|(_, capture)| capture.origin == stream);
        if let Some((graph, is_given)) = begun.map(|(graph, capture)| (*graph, capture.is_given)) {
            self.dissolve(graph);
            if !is_given {
                self.graphs.destroy(graph);
            }
        }
    }

    pub fn abandon_captures_of(&mut self, context: CUcontext) {
        for origin in self.captures.values().map(|capture| capture.origin).collect::<Vec<_>>() {
            if self.queues.get(origin).is_ok_and(|stream| stream.context == context) {
                self.abandon_capture(origin);
            }
        }
    }

    pub fn invalidate(&mut self, graph: CUgraph, code: CUresult) -> Failure {
        if let Some(capture) = self.captures.get_mut(&graph) {
            capture.invalidated = true;
        }
        code.into()
    }

    /// The captures that have a stream in `context` which `wanted` picks.
    fn captures_in(&self, context: CUcontext, wanted: impl Fn(StreamKind) -> bool) -> Vec<CUgraph> {
        let is_wanted = |member: &CUstream| {
            let stream = self.queues.streams.get(member);
            stream.is_some_and(|stream| stream.context == context && wanted(stream.kind))
        };
        let found = self.captures.iter().filter(|(_, found)| found.members.iter().any(is_wanted));
        found.map(|(graph, _)| *graph).collect()
    }

    /// The captures that work in this stream would have to wait for, as it is the legacy stream.
    pub fn implied_captures(&mut self, handle: CUstream) -> Outcome<Vec<CUgraph>> {
        let stream = self.queues.get(handle)?;
        let (context, is_legacy) = (stream.context, stream.kind == StreamKind::Legacy);
        Ok(self.captures_in(context, |kind| is_legacy && kind == StreamKind::Blocking))
    }

    fn invalidate_all(&mut self, graphs: Vec<CUgraph>, code: CUresult) -> Outcome {
        let failures: Vec<_> =
            graphs.into_iter().map(|graph| self.invalidate(graph, code)).collect();
        failures.into_iter().next().map_or(Ok(()), Err)
    }

    /// Whether work for this stream is captured. Fails if the stream can take no work now.
    pub fn is_capturing(&mut self, handle: CUstream) -> Outcome<bool> {
        let implied = self.implied_captures(handle)?;
        self.invalidate_all(implied, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)?;
        let Some(frontier) = &self.queues.get(handle)?.capture else { return Ok(false) };
        let is_sound = self.captures.get(&frontier.graph).is_some_and(|found| !found.invalidated);
        require(is_sound, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)?;
        Ok(true)
    }

    /// The graph that takes this stream's work, if it is captured.
    pub fn captured_graph(&mut self, handle: CUstream) -> Outcome<Option<CUgraph>> {
        self.is_capturing(handle)?;
        Ok(self.queues.get(handle)?.capture.as_ref().map(|frontier| frontier.graph))
    }

    /// For what cannot be captured, such as waiting for the stream.
    pub fn forbid_capture(&mut self, handle: CUstream) -> Outcome {
        let own = self.queues.get(handle)?.capture.iter().map(|frontier| frontier.graph).collect();
        self.invalidate_all(own, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)?;
        self.is_capturing(handle).map(drop)
    }

    pub fn forbid_captures_in(&mut self, context: CUcontext) -> Outcome {
        self.invalidate_all(
            self.captures_in(context, |_| true),
            CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
        )
    }

    /// For calls such as `cuMemAlloc`, which a replay would not repeat. The modes of the thread and
    /// of each capture say whether they are allowed.
    pub fn forbid_unsafe_call(&mut self) -> Outcome {
        if self.captures.is_empty() {
            return Ok(());
        }
        let own_mode = self.thread().capture_mode;
        let objects = |capture: &Capture| {
            if capture.thread == thread_id() {
                ![own_mode, capture.mode].contains(&CU_STREAM_CAPTURE_MODE_RELAXED)
            } else {
                [own_mode, capture.mode] == [CU_STREAM_CAPTURE_MODE_GLOBAL; 2]
            }
        };
        let objecting = self.captures.iter().filter(|(_, capture)| objects(capture));
        let graphs = objecting.map(|(graph, _)| *graph).collect();
        self.invalidate_all(graphs, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
    }

    pub fn capture(&mut self, stream: CUstream, work: Work) -> Outcome {
        self.capture_action(stream, Action::Work(work))
    }

    pub fn capture_action(&mut self, stream: CUstream, action: Action) -> Outcome {
        let frontier = self.queues.get(stream)?.capture.as_mut().ok_or(CUDA_ERROR_ILLEGAL_STATE)?;
        for edge in &mut frontier.edges {
            // Only a kernel can start before the one that it follows has ended.
            if edge.is_programmatic && !action.is_kernel() {
                *edge = Edge::plain(edge.from);
            }
        }
        frontier.edges =
            vec![Edge::plain(self.graphs.add(frontier.graph, &frontier.edges, action)?)];
        Ok(())
    }

    /// Lets the next captured kernel start once those that it follows have said so.
    pub fn allow_early_start(&mut self, stream: CUstream) -> Outcome {
        for edge in self.queues.get(stream)?.capture.iter_mut().flat_map(|it| &mut it.edges) {
            if edge.is_plain() && self.graphs.node(edge.from)?.action.is_kernel() {
                (edge.port, edge.is_programmatic) = (CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, true);
            }
        }
        Ok(())
    }

    /// Makes a stream follow a captured event, which draws the stream into the capture.
    pub fn join_capture(&mut self, handle: CUstream, event: Frontier) -> Outcome {
        let graph = event.graph;
        require(self.captures.contains_key(&graph), CUDA_ERROR_INVALID_VALUE)?;
        let stream = self.queues.get(handle)?;
        match &mut stream.capture {
            Some(own) if own.graph != graph => {
                let both = vec![own.graph, graph];
                return self.invalidate_all(both, CUDA_ERROR_STREAM_CAPTURE_MERGE);
            }
            Some(own) => own.extend(event.edges),
            None if stream.kind == StreamKind::Legacy => {
                return Err(self.invalidate(graph, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT));
            }
            None => {
                stream.capture = Some(event);
                self.captures.entry(graph).and_modify(|capture| capture.members.push(handle));
            }
        }
        Ok(())
    }
}
