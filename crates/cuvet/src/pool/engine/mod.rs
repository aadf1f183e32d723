//! The stream-ordered layer of a pool, over any [`Backend`].

mod arena;
mod backend;
mod backing;
mod borrow;
mod by_address;
mod deferred;
mod kept;
mod lock;
mod policy;
mod raw_block;
mod refill;
mod stats;
#[cfg(test)]
mod tests;
mod zones;

pub(crate) use backend::{Backend, Growth};
pub(crate) use raw_block::{RawBlock, Tag};
pub use stats::PoolStats;

use crate::error::{Error, Result, Shortage};
use crate::placement::{Bin, GRANULE, Placed, align_up};
use arena::{Arenas, WaitMode};
use backing::Backing;
use lock::Lock;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

#[derive(Debug)]
pub(crate) enum Failure {
    Short(Shortage),
    Driver(Error),
}

impl From<Shortage> for Failure {
    fn from(shortage: Shortage) -> Self {
        Self::Short(shortage)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Driver(error)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    size: u64,
    align: u64,
    padding: u32,
}

impl Request {
    /// `bytes` and `align` are at most [`crate::placement::MAX_BYTES`], and `align` is zero or a
    /// power of two. `gap` unused bytes follow the block.
    #[inline]
    pub fn new(bytes: u64, align: u64, gap: u32) -> Self {
        let size = align_up((bytes + u64::from(gap)).max(1), GRANULE);
        Self { size, align: align.max(GRANULE), padding: (size - bytes) as u32 }
    }

    #[inline]
    fn asked(&self) -> u64 {
        self.size - u64::from(self.padding)
    }
}

/// When a freed block may be used again.
pub(crate) enum Reuse<'a, S> {
    /// After the work now queued on its own stream and on each of these others.
    After(&'a [S]),
    /// As `After`, and not before [`Engine::release_withheld`].
    Withheld(&'a [S]),
}

/// The result of [`Engine::free`].
pub(crate) struct Freed<B: Backend> {
    /// The reference that kept the engine alive for this block, if it was its arena's last after
    /// [`Engine::orphan`]. The caller drops it once it has finished with the engine.
    pub keep_alive: Option<Arc<Engine<B>>>,
    /// Other streams are likely to want the idle memory of the block's arena.
    pub wants_fence: bool,
}

pub(crate) struct Engine<B: Backend> {
    pub backend: B,
    arenas: Arenas<B>,
    backing: Lock<B::Flag, Backing<B>>,
    /// Where a kept block was last found by its address alone.
    last_taken_slot: AtomicUsize,
}

impl<B: Backend> Engine<B> {
    pub fn new(backend: B, limit: u64) -> Self {
        let backing = Lock::new(Backing::new(&backend, limit));
        Self { backend, arenas: Arenas::new(), backing, last_taken_slot: AtomicUsize::new(0) }
    }

    /// The fast path: constant time, and no call to the backend.
    #[inline(always)]
    pub fn try_allocate(&self, request: &Request, stream: &B::Stream) -> Option<RawBlock> {
        let slot = B::slot(stream);
        self.arenas.get(slot)?.state.lock().try_allocate(request, slot)
    }

    pub fn allocate(&self, request: &Request, stream: &B::Stream) -> Result<RawBlock, Failure> {
        if let Some(raw) = self.try_allocate(request, stream) {
            return Ok(raw);
        }
        self.refill(self.arenas.of(stream), request)
    }

    /// Allocates from the arena of `stream` at `start`, if those bytes are free there.
    pub fn allocate_at(
        &self,
        start: u64,
        request: &Request,
        stream: &B::Stream,
    ) -> Result<Option<RawBlock>> {
        let state = &mut *self.arenas.of(stream).state.lock();
        state.coalesce(&self.backend, WaitMode::Block)?;
        let placed = state.heap.allocate_at(start, request.size, request.padding);
        Ok(placed.map(|placed| {
            RawBlock::new(state.count(request, placed), request.asked(), Bin::NONE, B::slot(stream))
        }))
    }

    pub fn name(&self, raw: &mut RawBlock, name: Arc<str>) {
        if let Some(arena) = self.arenas.get(raw.slot()) {
            arena.state.lock().names.insert(raw.node(), name);
            raw.tag.mark_named();
        }
    }

    /// The stream that `raw` was allocated on.
    #[inline(always)]
    pub fn home(&self, raw: &RawBlock) -> Option<&B::Stream> {
        self.arenas.get(raw.slot()).map(|arena| &arena.stream)
    }

    #[inline(always)]
    #[must_use]
    pub fn free(&self, raw: RawBlock, reuse: Reuse<'_, B::Stream>) -> Freed<B> {
        let Some(arena) = self.arenas.get(raw.slot()) else {
            return Freed { keep_alive: None, wants_fence: false };
        };
        let mut guard = arena.state.lock();
        let (state, node) = (&mut *guard, raw.node());
        if raw.tag.is_named() {
            state.forget_name(node);
        }
        match reuse {
            Reuse::After([]) => {
                state.heap.release(Placed { node, start: raw.start }, raw.tag.bin())
            }
            Reuse::After(others) | Reuse::Withheld(others) => {
                let is_withheld = matches!(reuse, Reuse::Withheld(_));
                state.heap.park(node, others.len() as u32 + u32::from(is_withheld));
                if is_withheld {
                    state.withheld.push(node);
                }
                for stream in others {
                    state.deferred.add(&self.backend, &mut state.heap, stream, node);
                }
            }
        }
        let wants_fence = state.count_free(raw.bytes);
        Freed {
            keep_alive: if state.live_blocks() == 0 { state.keep_alive.take() } else { None },
            wants_fence,
        }
    }

    /// Says that nothing more will be allocated. Each arena keeps the engine alive until its last
    /// block is freed, which spares every block a reference count that all threads would share.
    pub fn orphan(self: &Arc<Self>) {
        for arena in self.arenas.iter() {
            let mut state = arena.state.lock();
            if state.live_blocks() > 0 {
                state.keep_alive = Some(Arc::clone(self));
            }
        }
    }

    pub fn release_withheld(&self) {
        for arena in self.arenas.iter() {
            let state = &mut *arena.state.lock();
            state.withheld.drain(..).for_each(|id| state.heap.unpark(id));
        }
    }

    /// Gives idle memory back until no more than `keep` is held, and returns how much that was.
    pub fn trim(&self, keep: u64) -> Result<u64> {
        let backend = &self.backend;
        let mut backing = self.backing.lock();
        let before = backing.reserved;
        for arena in self.arenas.iter() {
            let mut state = arena.state.lock();
            state.coalesce(backend, WaitMode::Block)?;
            if !backend.drain(&arena.stream)? {
                continue;
            }
            backing.unmap_old(backend)?;
            let mut idle = state.idle(backend);
            if let Growth::Pages(_) = backend.growth() {
                let excess = backing.reserved.saturating_sub(keep);
                idle = refill::take_bytes(idle, align_up(excess, backend.page_size()));
            }
            for (id, span) in idle {
                if backing.reserved > keep {
                    backing.release(backend, &mut state.heap, id, span)?;
                }
            }
        }
        Ok(before - backing.reserved)
    }
}

impl<B: Backend> Drop for Engine<B> {
    fn drop(&mut self) {
        let backend = &self.backend;
        let unused = self.arenas.iter().all(|arena| {
            let state = arena.state.lock();
            let mut streams = state.deferred.streams().chain([&arena.stream]);
            state.withheld.is_empty() && streams.all(|stream| backend.drain_to_release(stream))
        });
        // Otherwise a graph may use the memory at any time, so it is leaked.
        if unused {
            self.backing.lock().release_all(backend);
        }
    }
}
