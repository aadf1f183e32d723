//! Blocks that the pool keeps itself, for callers that hold only an address, as C programs do.
//!
//! A table of blocks outside the pool would need a lock of its own, which costs as much as placing
//! the block. So each arena has one, under the lock that is taken anyway.

use super::engine::Request;
use super::{Block, Pool};
use crate::Stream;
use crate::stream::StreamRef;

impl Pool {
    /// The fast path of [`Self::allocate`], for a block that the pool keeps until
    /// [`Self::try_free_address`] or [`Self::take_block`]. Until then the pool's memory is not given back.
    ///
    /// Returns `None` for an unusual request, and for one that needs more memory.
    #[inline]
    pub fn try_allocate_address(&self, size: usize, align: usize, stream: &Stream) -> Option<u64> {
        if self.device() != stream.device() || !stream.is_outside_capture() {
            return None;
        }
        self.try_keep(size, align, stream.state())
    }

    /// The fast path of [`Block::free_on`], for a block that the pool keeps. Returns false, and does
    /// nothing, unless the block was allocated on `stream` and that is not capturing.
    #[inline]
    pub fn try_free_address(&self, address: u64, stream: &Stream) -> bool {
        self.device() == stream.device()
            && stream.is_outside_capture()
            && self.core().free_kept(address, &stream.state(), || ()).is_some()
    }

    #[inline(always)]
    pub(super) fn try_keep(&self, size: usize, align: usize, stream: StreamRef) -> Option<u64> {
        if !super::is_usual_alignment(align) || !self.may_skip_checks(size as u64) {
            return None;
        }
        self.core().try_allocate_kept(&Request::new(size as u64, 0, 0), &stream)
    }

    /// Hands over the block that the pool keeps at `address`. The time may grow with the streams.
    pub fn take_block(&self, address: u64) -> Option<Block> {
        self.core().take_kept(address).map(|raw| Block::new(self.core(), raw))
    }

    /// Hands over every block that the pool keeps.
    pub fn take_blocks(&self) -> Vec<Block> {
        self.core().take_all_kept().into_iter().map(|raw| Block::new(self.core(), raw)).collect()
    }
}
