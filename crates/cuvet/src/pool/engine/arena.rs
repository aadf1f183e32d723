//! One stream's share of a pool.
//!
//! Whatever is free in an arena may still be in use by work queued on the arena's own stream, and
//! by no other. So that stream can reuse it at once, with no event.

use super::backend::{Backend, Growth};
use super::by_address::ByAddress;
use super::deferred::DeferredFrees;
use super::lock::Lock;
use super::zones::Zones;
use super::{Engine, RawBlock, Request, policy};
use crate::error::Result;
use crate::placement::{Bin, GRANULE, Heap, NodeId, Placed, Span, span_len, whole_pages};
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

/// Aligned so that two arenas never share a cache line, nor a prefetched pair of them.
#[repr(align(128))]
pub(super) struct Arena<B: Backend> {
    pub stream: B::Stream,
    pub state: Lock<B::Flag, State<B>>,
}

pub(super) struct State<B: Backend> {
    pub heap: Heap,
    pub zones: Zones,
    pub live_bytes: u64,
    pub peak_live_bytes: u64,
    pub allocations: u64,
    pub frees: u64,
    /// How many more frees above [`policy::MAX_UNFENCED_SIZE`] will ask for a fence.
    pub large_frees_to_fence: u64,
    /// Every free asks for a fence until `frees` passes this.
    fenced_until: u64,
    /// Its last request for pages was met by its own idle ones alone, and the next may be too.
    pub is_remapping: bool,
    pub names: HashMap<NodeId, Arc<str>>,
    /// The live blocks whose owners know only their addresses.
    pub kept: ByAddress,
    pub deferred: DeferredFrees<B>,
    /// Blocks that a captured graph may use whenever it is launched.
    pub withheld: Vec<NodeId>,
    /// Set when the pool's last handle is dropped before this arena's last block.
    pub keep_alive: Option<Arc<Engine<B>>>,
}

/// Whether to block until streams have finished, or to use only what is ready.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum WaitMode {
    Poll,
    Block,
}

impl WaitMode {
    pub fn has_finished<B: Backend>(self, backend: &B, stream: &B::Stream) -> Result<bool> {
        match self {
            Self::Poll => backend.is_idle(stream),
            Self::Block => backend.drain(stream),
        }
    }
}

impl<B: Backend> State<B> {
    #[inline(always)]
    pub fn live_blocks(&self) -> u64 {
        self.allocations - self.frees
    }

    #[inline(always)]
    pub fn is_steady(&self) -> bool {
        policy::is_steady(self.allocations, self.live_blocks(), self.zones.are_split())
    }

    #[inline(always)]
    pub fn count(&mut self, request: &Request, placed: Placed) -> Placed {
        self.live_bytes += request.asked();
        self.peak_live_bytes = self.peak_live_bytes.max(self.live_bytes);
        self.allocations += 1;
        placed
    }

    /// Returns whether other streams are likely to want the arena's idle memory.
    #[inline(always)]
    pub fn count_free(&mut self, bytes: u64) -> bool {
        self.live_bytes -= bytes;
        self.frees += 1;
        if bytes > policy::MAX_UNFENCED_SIZE && self.large_frees_to_fence > 0 {
            self.large_frees_to_fence -= 1;
            self.fenced_until = self.frees + policy::FENCED_FOLLOWERS;
        }
        self.live_bytes <= self.heap.held() / 2 || self.frees <= self.fenced_until
    }

    /// Places a block in constant time. `slot` is this arena's.
    #[inline(always)]
    pub fn try_allocate(&mut self, request: &Request, slot: usize) -> Option<RawBlock> {
        let (bin, size) = if request.size <= policy::max_rounded_size(self.is_steady()) {
            Bin::at_least(request.size)
        } else {
            (Bin::NONE, request.size)
        };
        let padding = request.padding + (size - request.size) as u32;
        let reused = if request.align == GRANULE { self.heap.reuse(bin, padding) } else { None };
        let placed = reused
            .or_else(|| self.zones.place(&mut self.heap, Request { size, padding, ..*request }))?;
        Some(RawBlock::new(self.count(request, placed), request.asked(), bin, slot))
    }

    #[inline(never)]
    pub fn forget_name(&mut self, id: NodeId) {
        self.names.remove(&id);
    }

    /// Frees the deferred blocks that are ready, and merges all free blocks with their neighbours.
    pub fn coalesce(&mut self, backend: &B, wait_mode: WaitMode) -> Result<()> {
        self.deferred.collect(backend, &mut self.heap, wait_mode)?;
        self.heap.flush_bins();
        Ok(())
    }

    /// The memory that could leave this arena, roughly smallest first, with the free node of each.
    pub fn idle(&self, backend: &B) -> Vec<(NodeId, Span)> {
        let page = backend.page_size();
        match backend.growth() {
            Growth::Pages(_) => {
                let holes = self.heap.holes(page);
                holes.filter_map(|(id, hole)| Some((id, whole_pages(&hole, page)?))).collect()
            }
            Growth::Segments => {
                self.heap.holes(0).filter(|&(id, _)| self.heap.is_whole_region(id)).collect()
            }
        }
    }
}

pub(super) fn total_len(idle: &[(NodeId, Span)]) -> u64 {
    idle.iter().map(|(_, span)| span_len(span)).sum()
}

const CHUNK: usize = 64;

const _: () = assert!(CHUNK * CHUNK >= crate::stream::MAX_STREAMS);

type Chunk<B> = [OnceLock<Box<Arena<B>>>; CHUNK];

/// The arenas by stream slot. Finding one writes nothing, so threads do not disturb each other.
pub(super) struct Arenas<B: Backend> {
    first: Chunk<B>,
    rest: [OnceLock<Box<Chunk<B>>>; CHUNK - 1],
}

impl<B: Backend> Arenas<B> {
    pub fn new() -> Self {
        Self { first: [const { OnceLock::new() }; _], rest: [const { OnceLock::new() }; _] }
    }

    #[inline(always)]
    pub fn get(&self, slot: usize) -> Option<&Arena<B>> {
        let cell = match self.first.get(slot) {
            Some(cell) => cell,
            None => &self.rest.get(slot / CHUNK - 1)?.get()?[slot % CHUNK],
        };
        cell.get().map(Box::as_ref)
    }

    #[inline]
    pub fn of(&self, stream: &B::Stream) -> &Arena<B> {
        self.get(B::slot(stream)).unwrap_or_else(|| self.create(stream))
    }

    #[cold]
    fn create(&self, stream: &B::Stream) -> &Arena<B> {
        let slot = B::slot(stream);
        let chunk = match (slot / CHUNK).checked_sub(1) {
            Some(index) => {
                self.rest[index].get_or_init(|| Box::new([const { OnceLock::new() }; _]))
            }
            None => &self.first,
        };
        chunk[slot % CHUNK].get_or_init(|| {
            let state = State {
                heap: Heap::new(),
                zones: Zones::default(),
                live_bytes: 0,
                peak_live_bytes: 0,
                allocations: 0,
                frees: 0,
                large_frees_to_fence: 0,
                fenced_until: 0,
                is_remapping: false,
                names: HashMap::new(),
                kept: ByAddress::default(),
                deferred: DeferredFrees::new(),
                withheld: Vec::new(),
                keep_alive: None,
            };
            Box::new(Arena { stream: stream.clone(), state: Lock::new(state) })
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arena<B>> {
        let chunks = self.rest.iter().filter_map(OnceLock::get).map(Box::as_ref);
        let chunks = [&self.first].into_iter().chain(chunks);
        chunks.flat_map(|chunk| chunk.iter().filter_map(OnceLock::get).map(Box::as_ref))
    }
}
