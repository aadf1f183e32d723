//! Allocation by address: the allocator owns each block until its address comes back.
//!
//! A pool keeps the blocks of its own fast path. All others are in a table here.

use std::sync::{Mutex, MutexGuard};

use cuvet::{Block, IpcHandle, Pool, Space, Stream, Uninit};
use rustc_hash::FxHashMap;

use crate::{Device, Error, RawStream, Result, lock};

enum Allocation {
    Pooled(Block),
    Direct(Box<Uninit<u8>>),
}

pub struct Allocator {
    live: Mutex<FxHashMap<u64, Allocation>>,
    /// Freed during a graph capture, so the graph may yet use them.
    withheld: Mutex<Vec<Allocation>>,
    source: cuvet::Allocator,
    pool: Option<Pool>,
    device: Device,
}

impl Allocator {
    /// Calls the driver for each block.
    pub fn direct(device: &Device, space: Space) -> Self {
        Self::new(device, device.library().allocator(space), None)
    }

    /// With `for_peers`, the pool is made of plain allocations, which peer access covers.
    pub fn pooled(
        device: &Device,
        name: &str,
        space: Space,
        limit: Option<u64>,
        for_peers: bool,
    ) -> Result<Self> {
        let pool = device.library().pool(name).space(space).limit(limit.unwrap_or(u64::MAX));
        let pool = if for_peers { pool.exportable() } else { pool }.build()?;
        Ok(Self::new(device, pool.allocator(), Some(pool)))
    }

    fn new(device: &Device, source: cuvet::Allocator, pool: Option<Pool>) -> Self {
        let (live, withheld) = Default::default();
        Self { live, withheld, source, pool, device: device.clone() }
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn source(&self) -> &cuvet::Allocator {
        &self.source
    }

    pub fn pool(&self) -> Result<&Pool> {
        self.pool.as_ref().ok_or_else(|| Error::Argument("the allocator is not a pool".into()))
    }

    /// With no stream, the block is ready at once for the host and for every stream.
    #[inline]
    pub fn allocate(
        &self,
        size: usize,
        align: usize,
        name: Option<&str>,
        stream: Option<RawStream>,
    ) -> Result<u64> {
        if let (Some(pool), None, Some(raw)) = (&self.pool, name, stream) {
            let address = match self.device.known_stream(raw) {
                Some(stream) => pool.try_allocate_address(size, align, stream),
                // SAFETY: a `RawStream` is alive, and `free` orders the block's release.
                None => unsafe { pool.try_allocate_address_on_raw(size, align, raw.pointer()) },
            };
            if let Some(address) = address {
                return Ok(address);
            }
        }
        self.allocate_slowly(size, align, name, stream)
    }

    #[inline(never)]
    fn allocate_slowly(
        &self,
        size: usize,
        align: usize,
        name: Option<&str>,
        stream: Option<RawStream>,
    ) -> Result<u64> {
        let allocation = match (self.pool_for_any_stream(), stream) {
            (Some(pool), Some(raw)) => match self.device.known_stream(raw) {
                Some(stream) => self.allocate_on(size, align, name, stream),
                None => {
                    // SAFETY: a `RawStream` is alive, and `free` orders the block's release.
                    let block = unsafe { pool.allocate_on_raw(name, size, align, raw.pointer()) };
                    Ok(Allocation::Pooled(block?))
                }
            }?,
            (None, Some(raw)) => {
                let route = self.device.route(raw)?;
                let allocation = self.allocate_on(size, align, name, &route.stream)?;
                route.hand_over(&self.device)?;
                allocation
            }
            (_, None) => {
                let allocation = self.allocate_on(size, align, name, self.device.own_stream())?;
                self.device.own_stream().synchronize()?;
                allocation
            }
        };
        let address = match &allocation {
            Allocation::Pooled(block) => block.address(),
            Allocation::Direct(buffer) => buffer.address(),
        };
        lock(&self.live).insert(address, allocation);
        Ok(address)
    }

    /// The pool, if there is one and it needs no proxy for a foreign stream.
    #[inline]
    fn pool_for_any_stream(&self) -> Option<&Pool> {
        self.pool.as_ref().filter(|pool| pool.device().info().stream_ids)
    }

    #[inline]
    fn allocate_on(
        &self,
        size: usize,
        align: usize,
        name: Option<&str>,
        on: &Stream,
    ) -> Result<Allocation> {
        Ok(match (&self.pool, name) {
            (Some(pool), None) => Allocation::Pooled(pool.allocate(size, align, on)?),
            (Some(pool), Some(name)) => {
                Allocation::Pooled(pool.allocate_named(name, size, align, on)?)
            }
            (None, name) => {
                let buffer = self.source.buffer(size).align(align);
                let buffer = if let Some(name) = name { buffer.name(name) } else { buffer };
                Allocation::Direct(Box::new(buffer.uninit(on)?))
            }
        })
    }

    /// Frees a block after the work queued on `stream`; with none, after all the device's work.
    #[inline]
    pub fn free(&self, address: u64, stream: Option<RawStream>) -> Result<()> {
        if let (Some(pool), Some(raw)) = (&self.pool, stream) {
            let is_freed = match self.device.known_stream(raw) {
                Some(stream) => pool.try_free_address(address, stream),
                // SAFETY: a `RawStream` is alive.
                None => unsafe { pool.try_free_address_on_raw(address, raw.pointer()) },
            };
            if is_freed {
                return Ok(());
            }
        }
        self.free_slowly(address, stream)
    }

    /// The table, with the block at `address` in it if that is live.
    fn table_with(&self, address: u64) -> MutexGuard<'_, FxHashMap<u64, Allocation>> {
        let mut live = lock(&self.live);
        if !live.contains_key(&address)
            && let Some(block) = self.pool.as_ref().and_then(|pool| pool.take_block(address))
        {
            live.insert(address, Allocation::Pooled(block));
        }
        live
    }

    #[inline(never)]
    fn free_slowly(&self, address: u64, stream: Option<RawStream>) -> Result<()> {
        let allocation = self.table_with(address).remove(&address);
        match (allocation.ok_or_else(|| not_live(address))?, self.pool_for_any_stream(), stream) {
            (Allocation::Pooled(block), Some(pool), Some(raw)) => {
                match self.device.known_stream(raw) {
                    Some(stream) => block.free_on(stream),
                    // SAFETY: a `RawStream` is alive.
                    None => unsafe { pool.free_on_raw(block, raw.pointer()) }?,
                }
                Ok(())
            }
            (allocation, ..) => self.free_by_event_or_wait(allocation, stream),
        }
    }

    fn free_by_event_or_wait(
        &self,
        allocation: Allocation,
        stream: Option<RawStream>,
    ) -> Result<()> {
        let route = match (&allocation, stream) {
            (Allocation::Pooled(_), Some(raw)) => self.device.route(raw).and_then(|route| {
                route.catch_up(&self.device)?;
                Ok(Some(route))
            }),
            _ => self.device.wait(stream).map(|()| None),
        };
        match (allocation, route) {
            (Allocation::Pooled(block), Ok(Some(route))) => block.free_on(&route.stream),
            (allocation, Ok(_)) => drop(allocation),
            (allocation, Err(error)) => {
                lock(&self.withheld).push(allocation);
                if !matches!(error, Error::Library(cuvet::Error::Capturing)) {
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Pool::release_captured`].
    pub unsafe fn release_captured(&self) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.pool()?.release_captured() };
        Ok(())
    }

    pub fn ipc_handle(&self, address: u64) -> Result<IpcHandle> {
        self.pool()?;
        if let Some(Allocation::Pooled(block)) = self.table_with(address).get(&address) {
            return Ok(block.ipc_handle()?);
        }
        Err(not_live(address))
    }

    /// Whether a live block starts here.
    pub fn holds(&self, address: u64) -> bool {
        self.table_with(address).contains_key(&address)
    }

    /// Whether a free of this block on `stream` might have to follow a stream that is capturing.
    pub(crate) fn is_in_capture(&self, address: u64, stream: RawStream) -> Result<bool> {
        let is_shared = matches!(
            lock(&self.live).get(&address),
            Some(Allocation::Pooled(block)) if block.has_other_streams()
        );
        Ok(is_shared || stream != RawStream::DEFAULT && self.device.is_capturing(stream)?)
    }

    /// Keeps a block from reuse until the work that `stream` has queued by its free is over.
    pub fn record_use(&self, address: u64, stream: RawStream) -> Result<()> {
        self.pool()?;
        let route = self.device.route(stream)?;
        if route.is_proxy() {
            return Err(Error::Argument("adopt a stream before recording a use on it".into()));
        }
        if let Some(Allocation::Pooled(block)) = self.table_with(address).get_mut(&address) {
            return Ok(block.record_use(&route.stream)?);
        }
        Err(not_live(address))
    }
}

impl Drop for Allocator {
    fn drop(&mut self) {
        let kept = self.pool.as_ref().map_or_else(Vec::new, Pool::take_blocks);
        if !kept.is_empty() || !lock(&self.live).is_empty() || !lock(&self.withheld).is_empty() {
            // If the wait fails, nothing runs any more.
            _ = self.device.wait(None);
        }
    }
}

#[cold]
fn not_live(address: u64) -> Error {
    let known = cuvet::locate(address).map(|found| {
        let owner = found.pool.map_or("the driver".into(), |pool| format!("pool {pool:?}"));
        let offset = address - found.start;
        format!(": it is at offset {offset} of a {}-byte block from {owner}", found.size)
    });
    Error::NotLive { address, known: known.unwrap_or_default() }
}
