//! Live blocks that their arena keeps, by address.

use super::{Backend, Engine, RawBlock, Request};
use crate::placement::Placed;
use std::sync::atomic::Ordering;

impl<B: Backend> Engine<B> {
    /// As [`Self::try_allocate`]. Returns the block's address.
    #[inline(always)]
    pub fn try_allocate_kept(&self, request: &Request, stream: &B::Stream) -> Option<u64> {
        let slot = B::slot(stream);
        let state = &mut *self.arenas.get(slot)?.state.lock();
        let raw = state.try_allocate(request, slot)?;
        state.kept.insert(raw);
        Some(raw.start)
    }

    /// Frees a block of the arena of `stream`, in that stream's order. Returns whether other streams
    /// are likely to want the arena's idle memory, or `None` if it keeps no such block. `on_found` is
    /// called before the block is available again. The engine must not be orphaned.
    #[inline(always)]
    pub fn free_kept(
        &self,
        start: u64,
        stream: &B::Stream,
        on_found: impl FnOnce(),
    ) -> Option<bool> {
        let state = &mut *self.arenas.get(B::slot(stream))?.state.lock();
        let raw = state.kept.remove(start)?;
        on_found();
        state.heap.release(Placed { node: raw.node(), start }, raw.tag.bin());
        Some(state.count_free(raw.bytes))
    }

    pub fn take_kept(&self, start: u64) -> Option<RawBlock> {
        let likely = self.arenas.get(self.last_taken_slot.load(Ordering::Relaxed));
        likely.into_iter().chain(self.arenas.iter()).find_map(|arena| {
            let raw = arena.state.lock().kept.remove(start)?;
            self.last_taken_slot.store(B::slot(&arena.stream), Ordering::Relaxed);
            Some(raw)
        })
    }

    pub fn take_all_kept(&self) -> Vec<RawBlock> {
        self.arenas.iter().flat_map(|arena| arena.state.lock().kept.take_all()).collect()
    }
}
