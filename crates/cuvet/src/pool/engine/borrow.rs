//! The last resort before running out of memory: a hole in another stream's arena.
//!
//! Only whole pages and segments move between arenas, so one small live block keeps the rest of its
//! page where it is. A borrowed block stays in that arena, which can still give the page back whole.

use super::arena::WaitMode;
use super::{Backend, Engine, RawBlock, Request};
use crate::error::Result;
use crate::placement::{Bin, Span, align_up};

impl<B: Backend> Engine<B> {
    /// Places a block where no queued work can touch it, in the arena of any stream. So its free must
    /// name the stream that it is for, as one of the others in [`Reuse`](super::Reuse).
    #[cold]
    pub fn borrow_hole(&self, request: &Request) -> Result<Option<RawBlock>> {
        let &Request { size, align, padding } = request;
        let fits = |hole: &Span| align_up(hole.start, align) + size <= hole.end;
        for wait_mode in [WaitMode::Poll, WaitMode::Block] {
            for arena in self.arenas.iter() {
                let state = &mut *arena.state.lock();
                state.coalesce(&self.backend, WaitMode::Poll)?;
                let hole = state.heap.holes(size).find(|(_, hole)| fits(hole));
                // Asked with the arena locked, so that the answer covers every block freed into it.
                if let Some((id, _)) = hole
                    && wait_mode.has_finished(&self.backend, &arena.stream)?
                    && let Some(placed) = state.heap.carve(id, size, align, padding)
                {
                    let (placed, slot) = (state.count(request, placed), B::slot(&arena.stream));
                    return Ok(Some(RawBlock::new(placed, request.asked(), Bin::NONE, slot)));
                }
            }
        }
        Ok(None)
    }
}
