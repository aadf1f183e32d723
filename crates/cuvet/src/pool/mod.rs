//! The stream-ordered pool.

mod addresses;
mod block;
mod capture;
mod checker;
mod cuda;
mod engine;
mod foreign;
mod graph_memory;

pub use block::{Block, IpcHandle};
pub(crate) use capture::capture_id;
pub(crate) use checker::Checker;
pub(crate) use cuda::SEGMENT_UNIT;
pub use engine::PoolStats;
pub use graph_memory::GraphMemory;

use crate::allocator::{checked_alignment, checked_size};
use crate::error::{Error, Result};
use crate::placement::{GRANULE, MAX_BYTES};
use crate::registry::out_of_memory;
use crate::stream::StreamRef;
use crate::{Allocator, Device, Space, Stream};
use cuda::Cuda;
use engine::{Engine, Failure, RawBlock, Request, Tag};
use std::sync::Arc;

pub(crate) type PoolCore = Engine<Cuda>;

/// A pool that is yet to be made, from [`Device::pool`].
#[derive(Clone, Debug)]
#[must_use]
pub struct PoolBuilder {
    device: Device,
    name: String,
    space: Space,
    limit: u64,
    exportable: bool,
}

impl PoolBuilder {
    pub(crate) fn new(device: &Device, name: &str) -> Self {
        let (device, name) = (device.clone(), name.to_owned());
        Self { device, name, space: Space::Device, limit: u64::MAX, exportable: false }
    }

    /// Chooses [`Space::Device`], the default, or [`Space::Pinned`].
    pub fn space(mut self, space: Space) -> Self {
        self.space = space;
        self
    }

    /// Caps the physical memory that it holds, live or cached. Device memory comes in 2 MiB pages.
    pub fn limit(mut self, bytes: u64) -> Self {
        self.limit = bytes;
        self
    }

    /// Makes its blocks work with CUDA IPC, which MPI uses. Such a pool grows by separate
    /// allocations and cannot remap idle pages, so it may hold more.
    pub fn exportable(mut self) -> Self {
        self.exportable = true;
        self
    }

    /// Makes the pool. It holds no memory until its first allocation.
    pub fn build(self) -> Result<Pool> {
        let Self { device, name, space, limit, exportable } = self;
        device.check()?;
        if !matches!(space, Space::Device | Space::Pinned) {
            return Err(Error::Unsupported { reason: "a pool holds device or pinned memory" });
        }
        if exportable && space != Space::Device {
            return Err(Error::Unsupported { reason: "CUDA IPC exports only device memory" });
        }
        let core = Arc::new(Engine::new(Cuda::new(device, space, name, exportable, limit)?, limit));
        core.backend.device.0.registry.add_pool(&core);
        Ok(Pool(Arc::new(Handle(core))))
    }
}

/// Whether every block has this alignment.
#[inline(always)]
fn is_usual_alignment(align: usize) -> bool {
    align == 0 || align.is_power_of_two() && align as u64 <= GRANULE
}

struct Handle(Arc<PoolCore>);

impl Drop for Handle {
    fn drop(&mut self) {
        self.0.orphan();
    }
}

/// Device or pinned memory that is allocated and freed in stream order, in constant time.
///
/// Clones are the same pool, and any thread may use it. Its memory goes back to the driver when its
/// last clone and its last block have been dropped.
#[derive(Clone)]
pub struct Pool(Arc<Handle>);

impl Pool {
    #[inline]
    fn core(&self) -> &Arc<PoolCore> {
        &self.0.0
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.core().backend.name
    }

    /// Its space.
    #[inline]
    pub fn space(&self) -> Space {
        self.core().backend.space
    }

    /// Its device.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.core().backend.device
    }

    /// This pool, for code that takes any source of buffers.
    pub fn allocator(&self) -> Allocator {
        Allocator::pooled(self)
    }

    /// Allocates `size` untyped bytes. `align` is a power of two, or 0 for the default of 256.
    ///
    /// The host waits for streams only when the alternative is to run out of memory. If the stream is
    /// capturing a graph, the memory is kept for that graph until [`Self::release_captured`].
    #[inline(always)]
    pub fn allocate(&self, size: usize, align: usize, stream: &Stream) -> Result<Block> {
        match self.try_allocate_on(size, align, stream) {
            Some(block) => Ok(block),
            None => self.allocate_on(size, align, None, stream),
        }
    }

    /// As [`Self::allocate`], with a name for errors and findings.
    pub fn allocate_named(
        &self,
        name: impl Into<Arc<str>>,
        size: usize,
        align: usize,
        stream: &Stream,
    ) -> Result<Block> {
        self.allocate_on(size, align, Some(name.into()), stream)
    }

    /// The fast path, for a stream that is not capturing.
    #[inline(always)]
    pub(crate) fn try_allocate_on(
        &self,
        size: usize,
        align: usize,
        stream: &Stream,
    ) -> Option<Block> {
        if self.device() != stream.device() || !stream.is_outside_capture() {
            return None;
        }
        self.try_allocate(size, align, stream.state())
    }

    /// The fast path. `None` for an unusual request, and for one that needs more memory.
    #[inline(always)]
    fn try_allocate(&self, size: usize, align: usize, stream: StreamRef) -> Option<Block> {
        if !is_usual_alignment(align) {
            return None;
        }
        let (start, tag) = self.try_place(size as u64, stream)?;
        Some(Block::new(self.core(), RawBlock { start, bytes: size as u64, tag }))
    }

    /// Not inlined, but with a result that fits in registers.
    #[inline(never)]
    fn try_place(&self, size: u64, stream: StreamRef) -> Option<(u64, Tag)> {
        if !self.may_skip_checks(size) {
            return None;
        }
        let raw = self.core().try_allocate(&Request::new(size, 0, 0), &stream)?;
        Some((raw.start, raw.tag))
    }

    /// Whether a request of this size can have no error but a lack of memory, and no checker to tell.
    #[inline(always)]
    fn may_skip_checks(&self, size: u64) -> bool {
        let Cuda { device, checker, .. } = &self.core().backend;
        size <= MAX_BYTES && checker.is_none() && !device.context().has_faulted()
    }

    pub(crate) fn allocate_on(
        &self,
        size: usize,
        align: usize,
        name: Option<Arc<str>>,
        stream: &Stream,
    ) -> Result<Block> {
        self.device().check_same(stream.device(), "stream")?;
        if stream.is_capturing()? {
            let mut block = self.allocate_for_graph(size, align, name, stream.handle())?;
            // The block may outlast the capture, and then be used on the stream itself.
            block.record_stream(stream.state());
            return Ok(block);
        }
        if name.is_none()
            && let Some(block) = self.try_allocate(size, align, stream.state())
        {
            return Ok(block);
        }
        self.allocate_in(size, align, name, stream.state())
    }

    /// Serves any request in the order of `stream`, which is of this device and is not capturing.
    pub(crate) fn allocate_in(
        &self,
        size: usize,
        align: usize,
        name: Option<Arc<str>>,
        stream: StreamRef,
    ) -> Result<Block> {
        let (size, align) = (checked_size(size, 1)?, checked_alignment(align)?);
        let core = self.core();
        let backend = &core.backend;
        let request =
            Request::new(size, align, backend.checker.map_or(0, |_| Checker::gap(size, align)));
        let mut raw = match core.allocate(&request, &stream) {
            Ok(raw) => raw,
            Err(Failure::Short(shortage)) => {
                // A graph's block must stay in the graph's arena, which keeps it after its free.
                let borrowed = if stream.is_graph() { None } else { core.borrow_hole(&request)? };
                borrowed.ok_or_else(|| {
                    out_of_memory(&backend.device, backend.space, Some(core), size, shortage)
                })?
            }
            Err(Failure::Driver(error)) => return Err(error),
        };
        if let Some(checker) = &backend.checker {
            checker.block(raw.start, size, &backend.c_name, name.as_deref());
        }
        if let Some(name) = name {
            core.name(&mut raw, name);
        }
        let mut block = Block::new(core, raw);
        // This does nothing unless the block is borrowed from another stream's arena.
        block.record_stream(stream);
        Ok(block)
    }

    /// Its figures at this moment.
    pub fn stats(&self) -> PoolStats {
        self.core().stats()
    }

    /// Waits for its streams, then gives idle memory back to the driver until it holds no more than
    /// `keep` bytes, or nothing more is idle. Returns the bytes given back.
    pub fn trim(&self, keep: u64) -> Result<u64> {
        self.device().check()?;
        self.core().trim(keep)
    }
}

impl std::fmt::Debug for Pool {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Pool({:?}, {})", self.name(), self.space())
    }
}
