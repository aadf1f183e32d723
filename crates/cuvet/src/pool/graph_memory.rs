//! Memory that several graphs share, as frameworks' private pools are.

use super::capture::Owner;
use super::engine::Request;
use super::{Block, Pool};
use crate::Stream;
use crate::allocator::checked_size;
use crate::error::Result;
use std::sync::atomic::{AtomicU64, Ordering};

/// A part of a pool for graphs that never run at the same time, from [`Pool::graph_memory`].
///
/// A block that is dropped is reused only by later allocations from here on the same stream, whether
/// or not that stream is capturing. The memory stays at its addresses until [`Self::release`] or
/// [`Pool::release_captured`].
#[derive(Debug)]
pub struct GraphMemory {
    pool: Pool,
    owner: Owner,
}

impl Pool {
    /// Makes a part of this pool that holds nothing yet.
    pub fn graph_memory(&self) -> GraphMemory {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let owner = Owner::Shared(NEXT_ID.fetch_add(1, Ordering::Relaxed));
        GraphMemory { pool: self.clone(), owner }
    }
}

impl GraphMemory {
    /// As [`Pool::allocate`].
    pub fn allocate(&self, size: usize, align: usize, stream: &Stream) -> Result<Block> {
        let (pool, device) = (&self.pool, self.pool.device());
        device.check_same(stream.device(), "stream")?;
        let state = pool.core().backend.captures.state(device, self.owner, stream.handle())?;
        pool.allocate_in(size, align, None, state).map_err(|error| {
            if stream.is_capturing() == Ok(true) { error.during_capture() } else { error }
        })
    }

    /// Allocates a dropped block of `stream` again, because a launch of its graph has left a result
    /// there. Returns `None` if those bytes are not free. Under `cuvet run` they never are.
    pub fn allocate_at(&self, address: u64, size: usize, stream: &Stream) -> Result<Option<Block>> {
        let (core, device) = (self.pool.core(), self.pool.device());
        device.check_same(stream.device(), "stream")?;
        if core.backend.checker.is_some() {
            return Ok(None);
        }
        let state = core.backend.captures.state(device, self.owner, stream.handle())?;
        let request = Request::new(checked_size(size, 1)?, 0, 0);
        Ok(core.allocate_at(address, &request, &state)?.map(|raw| Block::new(core, raw)))
    }

    /// Gives the memory back to the pool.
    ///
    /// # Safety
    /// No work that uses it may be running, and none of its graphs may be launched again. A block that
    /// is still live must declare every stream that uses it later, as with [`Block::free_on`].
    pub unsafe fn release(self) {
        self.pool.core().backend.captures.release_owner(self.pool.device(), self.owner);
    }
}
