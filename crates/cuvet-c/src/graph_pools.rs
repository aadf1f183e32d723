//! An allocator with *private pools*, in which PyTorch keeps the memory of its graphs.
//!
//! PyTorch names a private pool and says which streams' allocations go to it, from before a capture
//! until after it. It counts the pool's users, and the memory may be reused when the last has gone.

use std::sync::{Arc, Mutex};

use cuvet::{Block, GraphMemory, Stream};
use rustc_hash::FxHashMap;

use crate::{Allocator, Error, RawStream, Result, lock};

/// PyTorch's name for a private pool.
pub type PoolId = (u64, u64);

/// Says whether an allocation on a stream goes to a private pool. It is called on the allocating thread.
pub type Filter = Box<dyn Fn(RawStream) -> bool + Send>;

/// A live block of a private pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PrivateBlock {
    pub address: u64,
    pub size: usize,
    pub stream: RawStream,
}

struct PrivatePool {
    memory: GraphMemory,
    users: usize,
}

struct Live {
    pool: PoolId,
    description: PrivateBlock,
    /// `None` for a restored block whose bytes the pool never reuses.
    block: Option<Block>,
    /// Whether it needs more than its private pool's own order: another stream has used it, or that
    /// pool has been released.
    is_shared: bool,
}

#[derive(Default)]
struct State {
    pools: FxHashMap<PoolId, PrivatePool>,
    /// The pools that take allocations now, the latest last.
    active: Vec<(PoolId, Filter)>,
    live: FxHashMap<u64, Live>,
    /// Frees that wait until no pool is active, since a capturing stream can record no event.
    postponed_private: Vec<Live>,
    postponed_ordinary: Vec<(u64, RawStream)>,
}

/// Every stream that it is given is adopted, and so must never be destroyed.
pub struct GraphPools {
    ordinary: Arc<Allocator>,
    state: Mutex<State>,
}

impl GraphPools {
    /// `ordinary` must be a pool.
    pub fn new(ordinary: Allocator) -> Self {
        Self { ordinary: Arc::new(ordinary), state: Mutex::default() }
    }

    pub fn ordinary(&self) -> &Arc<Allocator> {
        &self.ordinary
    }

    fn adopted(&self, raw: RawStream) -> Result<Arc<Stream>> {
        // SAFETY: this type's streams are never destroyed.
        unsafe { self.ordinary.device().adopt(raw) }?;
        Ok(self.ordinary.device().route(raw)?.stream)
    }

    pub fn allocate(&self, size: usize, stream: RawStream) -> Result<u64> {
        match self.try_allocate(size, stream) {
            Err(error) if error.is_out_of_memory() && self.release_unused()? => {
                self.try_allocate(size, stream)
            }
            outcome => outcome,
        }
    }

    fn try_allocate(&self, size: usize, raw: RawStream) -> Result<u64> {
        let mut state = lock(&self.state);
        if !state.active.is_empty() {
            // A filter asks the driver the same, and has no way to report a failure.
            self.ordinary.device().is_capturing(raw)?;
        }
        let Some(&(pool, _)) = state.active.iter().rfind(|(_, filter)| filter(raw)) else {
            drop(state);
            // SAFETY: this type's streams are never destroyed.
            unsafe { self.ordinary.device().adopt(raw) }?;
            return self.ordinary.allocate(size, 0, None, Some(raw));
        };
        let block = state.pools[&pool].memory.allocate(size, 0, &*self.adopted(raw)?)?;
        let description = PrivateBlock { address: block.address(), size, stream: raw };
        let live = Live { pool, description, block: Some(block), is_shared: false };
        state.live.insert(description.address, live);
        Ok(description.address)
    }

    /// `stream` is the one that the block was allocated on.
    pub fn free(&self, address: u64, stream: RawStream) -> Result<()> {
        let mut state = lock(&self.state);
        let is_active = !state.active.is_empty();
        match state.live.remove(&address) {
            Some(live) if live.is_shared && is_active => state.postponed_private.push(live),
            Some(live) => drop(live),
            None if is_active && self.ordinary.is_in_capture(address, stream)? => {
                state.postponed_ordinary.push((address, stream));
            }
            None => {
                drop(state);
                self.ordinary.free(address, Some(stream))?;
            }
        }
        Ok(())
    }

    /// Says that `stream` uses a block. Returns false if no block starts at `address`.
    pub fn record_use(&self, address: u64, raw: RawStream) -> Result<bool> {
        if let Some(live) = lock(&self.state).live.get_mut(&address) {
            if let Some(block) = &mut live.block
                && raw != live.description.stream
            {
                block.record_use(&*self.adopted(raw)?)?;
                live.is_shared = true;
            }
            return Ok(true);
        }
        if !self.ordinary.holds(address) {
            return Ok(false);
        }
        self.adopted(raw)?;
        self.ordinary.record_use(address, raw).map(|()| true)
    }

    /// Adds a user of `pool`, and sends it the allocations that `filter` accepts until [`Self::end`].
    pub fn begin(&self, pool: PoolId, filter: Filter) -> Result<()> {
        let (source, mut state) = (self.ordinary.pool()?, lock(&self.state));
        let new = || PrivatePool { memory: source.graph_memory(), users: 0 };
        state.pools.entry(pool).or_insert_with(new).users += 1;
        state.active.push((pool, filter));
        Ok(())
    }

    pub fn end(&self, pool: PoolId) -> Result<()> {
        let mut state = lock(&self.state);
        if let Some(index) = state.active.iter().rposition(|(id, _)| *id == pool) {
            drop(state.active.remove(index));
        }
        if state.active.is_empty() {
            state.postponed_private.clear();
            for (address, stream) in state.postponed_ordinary.drain(..) {
                self.ordinary.free(address, Some(stream))?;
            }
        }
        Ok(())
    }

    /// Takes away a user of `pool`.
    pub fn release(&self, pool: PoolId) {
        if let Some(pool) = lock(&self.state).pools.get_mut(&pool) {
            pool.users = pool.users.saturating_sub(1);
        }
    }

    /// Lets the memory of pools with no user be reused. Their graphs may still be running, so this
    /// waits for the device, and does nothing during a capture. Returns whether there were any.
    pub fn release_unused(&self) -> Result<bool> {
        let state = &mut *lock(&self.state);
        if !state.active.is_empty() || state.pools.values().all(|pool| pool.users > 0) {
            return Ok(false);
        }
        self.ordinary.device().wait(None)?;
        for live in state.live.values_mut() {
            if let Some(block) = &mut live.block
                && state.pools.get(&live.pool).is_some_and(|pool| pool.users == 0)
            {
                block.record_use(&*self.adopted(live.description.stream)?)?;
                live.is_shared = true;
            }
        }
        for (_, pool) in state.pools.extract_if(|_, pool| pool.users == 0) {
            // SAFETY: the device is idle, the graphs are gone, and live blocks know their streams.
            unsafe { pool.memory.release() };
        }
        Ok(true)
    }

    /// The live blocks of `pool`, by address.
    pub fn checkpoint(&self, pool: PoolId) -> Vec<PrivateBlock> {
        let state = lock(&self.state);
        let live = state.live.values().filter(|live| live.pool == pool);
        let mut blocks: Vec<PrivateBlock> = live.map(|live| live.description).collect();
        blocks.sort_by_key(|block| block.address);
        blocks
    }

    /// Makes the blocks of a checkpoint live again, as a launch of their graph has filled them.
    /// Returns the addresses of those that were not live already.
    pub fn restore(&self, pool: PoolId, checkpoint: &[PrivateBlock]) -> Result<Vec<u64>> {
        let State { pools, live, .. } = &mut *lock(&self.state);
        let Some(PrivatePool { memory, .. }) = pools.get(&pool) else {
            return Err(Error::Argument(format!("there is no private pool {pool:?}")));
        };
        let (kept, missing): (Vec<PrivateBlock>, Vec<PrivateBlock>) =
            checkpoint.iter().partition(|block| {
                live.get(&block.address).is_some_and(|live| live.description == **block)
            });
        if live.values().filter(|live| live.pool == pool).count() > kept.len() {
            let reason = format!("private pool {pool:?} has live blocks that its checkpoint lacks");
            return Err(Error::InUse(reason));
        }
        for &description in &missing {
            let PrivateBlock { address, size, stream } = description;
            let block = memory.allocate_at(address, size, &*self.adopted(stream)?)?;
            live.insert(address, Live { pool, description, block, is_shared: false });
        }
        Ok(missing.iter().map(|block| block.address).collect())
    }
}
