//! Constant-time placement: two-level segregated fit (TLSF; Masmano et al., 2004) over the regions of
//! memory that a heap is given.

use super::bins::{Bin, Bins};
use super::classes::{FreeLists, class_of};
use super::node::{Node, NodeId, Nodes, State, Zone};
use super::regions::Region;
use super::{GRANULE, Span, align_up, span_len};
use std::collections::{BTreeMap, HashMap};

/// How many holes are compared for a best fit, which keeps its time constant.
const MAX_COMPARED: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Placed {
    pub node: NodeId,
    pub start: u64,
}

/// Sizes given to a heap are non-zero multiples of [`GRANULE`], and alignments are powers of two
/// that are no smaller than it.
pub(crate) struct Heap {
    pub(super) nodes: Nodes,
    /// By zone.
    free: [FreeLists; 2],
    bins: Bins,
    /// By start.
    pub(super) regions: BTreeMap<u64, Region>,
    /// By zone.
    pub(super) held: [u64; 2],
    /// The end of the main zone's highest region.
    pub(super) top: u64,
    /// Nodes from which a search by address can start. They may be out of date.
    pub(super) search_hints: HashMap<u64, NodeId>,
}

impl Heap {
    pub fn new() -> Self {
        Self {
            nodes: Nodes::new(),
            free: [FreeLists::new(), FreeLists::new()],
            bins: Bins::new(),
            regions: BTreeMap::new(),
            held: [0; 2],
            top: 0,
            search_hints: HashMap::new(),
        }
    }

    /// Hands out a block from `bin`. `padding` is the part of its size that was not asked for.
    #[inline(always)]
    pub fn reuse(&mut self, bin: Bin, padding: u32) -> Option<Placed> {
        let placed = self.bins.take(bin)?;
        self.nodes.set_padding(placed.node, padding);
        Some(placed)
    }

    /// Places a block in constant time. `padding` is the part of `size` that was not asked for.
    #[inline(never)]
    pub fn allocate(&mut self, zone: Zone, size: u64, align: u64, padding: u32) -> Option<Placed> {
        let free = &self.free[zone as usize];
        let needed = size + (align - GRANULE);
        let class = class_of(needed);
        // Programs repeat their sizes, so a block of the request's own class often fits exactly.
        let own_fits = self.nodes[free.head(class)].size() >= needed;
        let class = free.first_from(class + usize::from(!own_fits))?;
        self.carve(free.head(class), size, align, padding)
    }

    /// As [`Self::allocate`] in the main zone, but slower and in the smallest hole, the lowest of
    /// equals. The hole at the top comes last, since that one can be enlarged.
    pub fn allocate_best_fit(&mut self, size: u64, align: u64, padding: u32) -> Option<Placed> {
        let mut best: Option<(bool, u64, u64, NodeId)> = None;
        for id in self.free[Zone::Main as usize].upwards(&self.nodes, size).take(MAX_COMPARED) {
            let node = &self.nodes[id];
            if matches!(best, Some((false, least, ..)) if class_of(least) < class_of(node.size())) {
                break;
            }
            let rank = (node.span().end == self.top, node.size(), node.start, id);
            if node.fits(size, align) && best.is_none_or(|best| rank < best) {
                best = Some(rank);
            }
        }
        match best {
            Some((.., id)) => self.carve(id, size, align, padding),
            None => self.allocate(Zone::Main, size, align, padding),
        }
    }

    /// Tries up to `effort` of the free blocks that [`Self::allocate`] cannot know to fit.
    pub fn search(
        &mut self,
        zone: Zone,
        size: u64,
        align: u64,
        padding: u32,
        effort: usize,
    ) -> Option<Placed> {
        let holes = self.free[zone as usize].upwards(&self.nodes, size);
        let id = holes.take(effort).find(|&id| self.nodes[id].fits(size, align))?;
        self.carve(id, size, align, padding)
    }

    /// Cuts a block from the free node `id`, which must be large enough.
    #[inline(always)]
    pub fn carve(&mut self, id: NodeId, size: u64, align: u64, padding: u32) -> Option<Placed> {
        self.carve_at(id, align_up(self.nodes[id].start, align), size, padding)
    }

    /// Places a block at `start`, if a free node has those bytes. The time grows with the holes.
    pub fn allocate_at(&mut self, start: u64, size: u64, padding: u32) -> Option<Placed> {
        let holds_block = |hole: &Span| hole.contains(&start) && size <= hole.end - start;
        let (id, _) = self.holes(size).find(|(_, hole)| holds_block(hole))?;
        if start.is_multiple_of(GRANULE) { self.carve_at(id, start, size, padding) } else { None }
    }

    #[inline(always)]
    fn carve_at(&mut self, id: NodeId, start: u64, size: u64, padding: u32) -> Option<Placed> {
        if !self.nodes.has_room() {
            return None;
        }
        let id = self.isolate(id, start..start + size);
        self.nodes[id].set(size, State::Live);
        self.nodes.set_padding(id, padding);
        Some(Placed { node: id, start })
    }

    /// Takes `span` out of the free node `id`, whose remainders stay free. The caller sets the
    /// size and state of the node that is returned.
    #[inline(always)]
    pub(super) fn isolate(&mut self, mut id: NodeId, span: Span) -> NodeId {
        let zone = self.nodes[id].zone() as usize;
        self.free[zone].remove(&mut self.nodes, id);
        let whole = self.nodes[id].span();
        if span.start > whole.start {
            let (front, size) = (id, span.start - whole.start);
            id = self.insert_after(front, span.start, 0, State::Live);
            self.nodes[front].set(size, State::Free);
            self.free[zone].push(&mut self.nodes, front, size);
        }
        if span.end < whole.end {
            let size = whole.end - span.end;
            let back = self.insert_after(id, span.end, size, State::Free);
            self.free[zone].push(&mut self.nodes, back, size);
        }
        id
    }

    #[inline(always)]
    pub(super) fn insert_after(
        &mut self,
        left: NodeId,
        start: u64,
        size: u64,
        state: State,
    ) -> NodeId {
        let (right, zone) = (self.nodes[left].right, self.nodes[left].zone());
        let id = self.nodes.add(Node::new(start, size, state, left, right).in_zone(zone));
        self.nodes[left].right = id;
        self.nodes[right].left = id;
        id
    }

    /// Makes a live or parked block available again.
    #[inline(always)]
    pub fn release(&mut self, block: Placed, bin: Bin) {
        if !self.bins.put(bin, block) {
            self.merge_into_free(block.node);
        }
    }

    #[inline(never)]
    pub(super) fn merge_into_free(&mut self, id: NodeId) {
        let node = self.nodes[id];
        let zone = node.zone() as usize;
        let (mut start, mut size) = (node.start, node.size());
        let left = self.nodes[node.left];
        if left.is(State::Free) {
            self.free[zone].remove(&mut self.nodes, node.left);
            self.nodes.discard(node.left);
            self.nodes.link(left.left, id);
            (start, size) = (left.start, size + left.size());
        }
        let right = self.nodes[node.right];
        if right.is(State::Free) {
            self.free[zone].remove(&mut self.nodes, node.right);
            self.nodes.discard(node.right);
            self.nodes.link(id, right.right);
            size += right.size();
        }
        let node = &mut self.nodes[id];
        node.start = start;
        node.set(size, State::Free);
        self.free[zone].push(&mut self.nodes, id, size);
    }

    /// Ends a block's life, but keeps it from reuse until [`Self::unpark`] is called `holds` times.
    #[inline(always)]
    pub fn park(&mut self, id: NodeId, holds: u32) {
        let node = &mut self.nodes[id];
        node.set(node.size(), State::Parked);
        node.extra = holds;
    }

    pub fn unpark(&mut self, id: NodeId) {
        let node = &mut self.nodes[id];
        node.extra -= 1;
        if node.extra == 0 {
            let (start, size) = (node.start, node.size());
            node.set(size, State::Live);
            self.release(Placed { node: id, start }, Bin::for_size(size));
        }
    }

    /// Merges the binned blocks with their neighbours.
    pub fn flush_bins(&mut self) {
        for bin in Bin::all() {
            while let Some(block) = self.bins.take(bin) {
                self.merge_into_free(block.node);
            }
        }
    }

    /// The free blocks that may be of `size` or more, roughly smallest first in each zone.
    pub fn holes(&self, size: u64) -> impl Iterator<Item = (NodeId, Span)> + '_ {
        let holes = self.free.iter().flat_map(move |free| free.upwards(&self.nodes, size));
        holes.map(|id| (id, self.nodes[id].span()))
    }

    /// Every live block, with the size that was asked for.
    pub fn live(&mut self) -> impl Iterator<Item = (NodeId, u64)> + '_ {
        self.flush_bins();
        let live = self.nodes.iter().filter(|(_, node)| node.is(State::Live));
        live.map(|(id, _)| (id, span_len(&self.nodes.asked(id))))
    }
}
