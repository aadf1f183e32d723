//! Giving a heap memory, taking idle memory from it, and finding its blocks by address.

use super::heap::Heap;
use super::node::{NIL, Node, NodeId, State, Zone};
use super::{Span, span_len};

/// One landmark is kept for each 64 KiB that a search has crossed.
const LANDMARK_BITS: u32 = 16;

/// A stretch of memory within which blocks can merge, between two guard nodes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Run {
    pub end: u64,
    pub zone: Zone,
    pub first_guard: NodeId,
    pub last_guard: NodeId,
}

impl Heap {
    /// The bytes of all runs.
    pub fn held(&self) -> u64 {
        self.held.iter().sum()
    }

    pub fn held_in(&self, zone: Zone) -> u64 {
        self.held[zone as usize]
    }

    /// Adds free memory, and returns the free node that holds it. With `join`, blocks may span it
    /// and the runs of its zone that it touches.
    pub fn add(&mut self, zone: Zone, span: Span, join: bool) -> NodeId {
        self.held[zone as usize] += span_len(&span);
        let before = self.runs.range(..span.start).next_back().map(|(&start, &run)| (start, run));
        let (start, first_guard, left) = match before {
            Some((start, run)) if join && run.zone == zone && run.end == span.start => {
                let left = self.nodes[run.last_guard].left;
                self.nodes.discard(run.last_guard);
                (start, run.first_guard, left)
            }
            _ => {
                let guard = self.guard(zone, span.start);
                (span.start, guard, guard)
            }
        };
        let joins_next = join && self.runs.get(&span.end).is_some_and(|run| run.zone == zone);
        let (end, last_guard, right) =
            match joins_next.then(|| self.runs.remove(&span.end)).flatten() {
                Some(run) => {
                    let right = self.nodes[run.first_guard].right;
                    self.nodes.discard(run.first_guard);
                    (run.end, run.last_guard, right)
                }
                None => {
                    let guard = self.guard(zone, span.end);
                    (span.end, guard, guard)
                }
            };
        self.runs.insert(start, Run { end, zone, first_guard, last_guard });
        self.find_top();
        self.nodes.link(left, right);
        let id = self.insert_after(left, span.start, span_len(&span), State::Parked);
        self.merge_into_free(id);
        id
    }

    fn find_top(&mut self) {
        self.top = self.runs.values().rfind(|run| run.zone == Zone::Main).map_or(0, |run| run.end);
    }

    fn guard(&mut self, zone: Zone, at: u64) -> NodeId {
        self.nodes.add(Node::new(at, 0, State::Guard, NIL, NIL).in_zone(zone))
    }

    fn run_at(&self, offset: u64) -> Option<(u64, Run)> {
        let (&start, &run) = self.runs.range(..=offset).next_back()?;
        (offset < run.end).then_some((start, run))
    }

    /// Takes away `span`, which lies within the free node `id`. Other nodes keep their numbers.
    pub fn withdraw(&mut self, id: NodeId, span: Span) {
        let Some((start, run)) = self.run_at(span.start) else { return };
        self.held[run.zone as usize] -= span_len(&span);
        let id = self.isolate(id, span.clone());
        let Node { left, right, .. } = self.nodes[id];
        self.nodes.discard(id);
        if start < span.start {
            let last_guard = self.guard(run.zone, span.start);
            self.nodes.link(left, last_guard);
            self.runs.insert(start, Run { end: span.start, last_guard, ..run });
        } else {
            self.nodes.discard(run.first_guard);
            self.runs.remove(&start);
        }
        if span.end < run.end {
            let first_guard = self.guard(run.zone, span.end);
            self.nodes.link(first_guard, right);
            self.runs.insert(span.end, Run { first_guard, ..run });
        } else {
            self.nodes.discard(run.last_guard);
        }
        self.find_top();
    }

    /// Whether the free node `id` is a run on its own.
    pub fn is_whole_run(&self, id: NodeId) -> bool {
        let node = &self.nodes[id];
        self.nodes[node.left].is(State::Guard) && self.nodes[node.right].is(State::Guard)
    }

    /// The zone of the free node `id`, and the blocks below and above it. The end of a run is `None`.
    pub fn surroundings(&self, id: NodeId) -> (Zone, [Option<NodeId>; 2]) {
        let node = &self.nodes[id];
        let block = |id: NodeId| (!self.nodes[id].is(State::Guard)).then_some(id);
        (node.zone(), [node.left, node.right].map(block))
    }

    /// The free end of each run of `zone`, which is empty where a run ends in a block.
    pub fn tails(&self, zone: Zone) -> impl Iterator<Item = Span> + '_ {
        self.runs.values().filter(move |run| run.zone == zone).map(|run| {
            let last = &self.nodes[self.nodes[run.last_guard].left];
            if last.is(State::Free) { last.span() } else { run.end..run.end }
        })
    }

    /// The live block that holds `offset`, and its span as it was asked for. An empty block holds
    /// its own start.
    pub fn block_at(&mut self, offset: u64) -> Option<(NodeId, Span)> {
        let (start, run) = self.run_at(offset)?;
        self.clear_shelves();
        let usable = |id: &NodeId| {
            let node = &self.nodes[*id];
            node.size() > 0 && (start..run.end).contains(&node.start)
        };
        let landmark = self.landmarks.get(&(offset >> LANDMARK_BITS)).copied().filter(usable);
        let mut id = landmark.unwrap_or(run.first_guard);
        let mut region = u64::MAX;
        while !self.nodes[id].span().contains(&offset) {
            let node = &self.nodes[id];
            id = if offset < node.start { node.left } else { node.right };
            let entered = self.nodes[id].start >> LANDMARK_BITS;
            if std::mem::replace(&mut region, entered) != entered {
                self.landmarks.insert(entered, id);
            }
        }
        self.landmarks.insert(offset >> LANDMARK_BITS, id);
        let asked = self.nodes[id].is(State::Live).then(|| self.nodes.asked(id))?;
        (asked.contains(&offset) || offset == asked.start).then_some((id, asked))
    }
}
