//! The driver as a pool's backend.

use super::capture::{Captures, Owner};
use super::checker::{Checker, c_text};
use super::engine::{Backend, Growth};
use super::foreign::ForeignStreams;
use crate::device::{Context, call, succeeded_unless};
use crate::error::{Error, Result};
use crate::placement::{align_up, span_len};
use crate::stream::StreamRef;
use crate::{Device, Event, Space, direct};
use cuvet_driver::*;
use std::ffi::CString;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// The unit in which segments are taken, and the size of a page on every GPU so far.
pub(crate) const SEGMENT_UNIT: u64 = 2 << 20;

pub(crate) struct Cuda {
    pub device: Device,
    pub space: Space,
    pub name: String,
    pub exportable: bool,
    pub(super) c_name: CString,
    pub(super) checker: Option<Checker>,
    pub(super) foreign_streams: ForeignStreams,
    pub(super) captures: Captures,
    growth: Growth,
    page_size: u64,
}

/// A stream that is capturing cannot be asked how far it has got.
fn or_when_capturing<T>(outcome: Result<T>, answer: T) -> Result<T> {
    if matches!(outcome, Err(Error::Capturing)) { Ok(answer) } else { outcome }
}

impl Cuda {
    pub fn new(
        device: Device,
        space: Space,
        name: String,
        exportable: bool,
        limit: u64,
    ) -> Result<Self> {
        let (c_name, checker) = (c_text(&name), device.0.checker);
        let (growth, page_size) = (Growth::Segments, SEGMENT_UNIT);
        let (foreign_streams, captures) = Default::default();
        let mut cuda = Self {
            device,
            space,
            name,
            exportable,
            c_name,
            checker,
            foreign_streams,
            captures,
            growth,
            page_size,
        };
        let info = cuda.device.info();
        // `cuIpcGetMemHandle` refuses memory that was mapped into a reserved range.
        if !exportable
            && info.virtual_memory
            && (space == Space::Device || info.mappable_host_node.is_some())
        {
            cuda.reserve(limit)?;
        }
        Ok(cuda)
    }

    /// Lets the memory of one capture be reused. Its graph must have finished for good.
    pub fn release_capture(&self, id: u64) {
        self.captures.release_owner(&self.device, Owner::Capture(id));
    }

    fn context(&self) -> &Context {
        self.device.context()
    }

    /// Where the pages are.
    fn location(&self) -> CUmemLocation {
        match self.device.info().mappable_host_node.filter(|_| self.space == Space::Pinned) {
            Some(id) => CUmemLocation { type_: CU_MEM_LOCATION_TYPE_HOST_NUMA, id },
            None => CUmemLocation::device(self.context().device),
        }
    }

    fn total_memory(&self) -> u64 {
        match self.space {
            Space::Device => self.device.info().total_memory,
            _ => {
                direct::host_memory(libc::_SC_PHYS_PAGES).unwrap_or(self.device.info().total_memory)
            }
        }
    }

    fn properties(&self) -> CUmemAllocationProp {
        let (type_, location) = (CU_MEM_ALLOCATION_TYPE_PINNED, self.location());
        CUmemAllocationProp { type_, location, ..Default::default() }
    }

    /// Remapping leaves gaps, so the range is several times what could ever be mapped in it.
    fn reserve(&mut self, limit: u64) -> Result<()> {
        let (context, properties) = (self.context(), self.properties());
        let (mut page_size, mut start) = (0, 0);
        let minimum = CU_MEM_ALLOC_GRANULARITY_MINIMUM;
        // SAFETY: the pointers are to locals.
        unsafe {
            call!(context, cuMemGetAllocationGranularity(&mut page_size, &properties, minimum))
        }?;
        let page_size = (page_size as u64).max(SEGMENT_UNIT);
        let max = self.total_memory().saturating_mul(4);
        let size = align_up(limit.saturating_mul(64).min(max).max(4 << 30), page_size);
        // SAFETY: `start` is writable.
        unsafe {
            call!(context, cuMemAddressReserve(&mut start, size as usize, page_size as usize, 0, 0))
        }?;
        let range = start..start + size;
        if let Some(checker) = self.checker {
            checker.range(&range, &self.c_name);
        }
        (self.growth, self.page_size) = (Growth::Pages(range), page_size);
        Ok(())
    }
}

impl Backend for Cuda {
    type Flag = AtomicBool;
    type Stream = StreamRef;
    type Fence = Arc<Event>;
    type Page = CUmemGenericAllocationHandle;

    fn growth(&self) -> Growth {
        self.growth.clone()
    }

    fn page_size(&self) -> u64 {
        self.page_size
    }

    #[inline]
    fn slot(stream: &StreamRef) -> usize {
        stream.slot
    }

    fn is_idle(&self, stream: &StreamRef) -> Result<bool> {
        or_when_capturing(stream.is_idle(self.context()), false)
    }

    fn drain(&self, stream: &StreamRef) -> Result<bool> {
        or_when_capturing(stream.drain(self.context()).map(|()| true), false)
    }

    fn drain_to_release(&self, stream: &StreamRef) -> bool {
        stream.drain_to_release(self.context())
    }

    fn fence(&self, stream: &StreamRef) -> Result<Option<Arc<Event>>> {
        if let Some(progress) = stream.foreign_progress() {
            return Ok(progress.event_after_all_frees());
        }
        let event = stream.record(&self.device, CU_EVENT_DISABLE_TIMING);
        or_when_capturing(event.map(|event| Some(Arc::new(event))), None)
    }

    fn fence_for_deferred(&self, stream: &StreamRef) -> Result<Option<Arc<Event>>> {
        match stream.foreign_progress() {
            // A free that is deferred to a foreign stream records an event first.
            Some(progress) => Ok(progress.last_event()),
            None => self.fence(stream),
        }
    }

    fn has_passed(&self, fence: &Arc<Event>) -> Result<bool> {
        fence.is_complete()
    }

    fn may_have(&self, bytes: u64) -> Result<bool> {
        Ok(bytes
            <= if self.space == Space::Device {
                self.device.free_memory()?
            } else {
                self.total_memory()
            })
    }

    fn create_page(&self) -> Result<Option<Self::Page>> {
        let (mut page, size) = (0, self.page_size as usize);
        // SAFETY: the pointers are to a local and a temporary.
        let outcome =
            unsafe { call!(self.context(), cuMemCreate(&mut page, size, &self.properties(), 0)) };
        Ok(succeeded_unless(outcome, CUDA_ERROR_OUT_OF_MEMORY)?.then_some(page))
    }

    fn release_page(&self, page: Self::Page) {
        // SAFETY: the engine releases each page once.
        self.context().release("cuMemRelease", |driver| unsafe { driver.cuMemRelease(page) });
    }

    fn map(&self, start: u64, pages: &[Self::Page]) -> Result<bool> {
        let (context, size) = (self.context(), self.page_size as usize);
        let access = [CUmemLocation::device(context.device), self.location()].map(|location| {
            CUmemAccessDesc { location, flags: CU_MEM_ACCESS_FLAGS_PROT_READWRITE }
        });
        let sides = if self.space == Space::Pinned { 2 } else { 1 };
        let mut end = start;
        let outcome = pages.iter().try_for_each(|&page| {
            // SAFETY: the engine maps live pages at vacant addresses of the reserved range.
            unsafe { call!(context, cuMemMap(end, size, 0, page, 0)) }.map(|()| end += size as u64)
        });
        // SAFETY: the whole span has just been mapped, and there are that many descriptors.
        let outcome = outcome.and_then(|()| unsafe {
            call!(context, cuMemSetAccess(start, (end - start) as usize, access.as_ptr(), sides))
        });
        if outcome.is_err() {
            (start..end).step_by(size).for_each(|start| self.discard_mapping(start));
        }
        succeeded_unless(outcome, CUDA_ERROR_OUT_OF_MEMORY)
    }

    fn unmap_page(&self, start: u64) -> Result<()> {
        // SAFETY: the engine unmaps a page once no work can use this address.
        unsafe { call!(self.context(), cuMemUnmap(start, self.page_size as usize)) }
    }

    fn discard_mapping(&self, start: u64) {
        // SAFETY: as in `unmap_page`.
        let unmap = |driver: &Driver| unsafe { driver.cuMemUnmap(start, self.page_size as usize) };
        self.context().release("cuMemUnmap", unmap);
    }

    fn create_segment(&self, size: u64) -> Result<Option<u64>> {
        let start = direct::allocate(self.context(), self.space, size)?;
        if let (Some(start), Some(checker)) = (start, self.checker) {
            checker.range(&(start..start + size), &self.c_name);
        }
        Ok(start)
    }

    fn release_segment(&self, start: u64) {
        // SAFETY: the engine releases each segment once, when no work can use it.
        unsafe { direct::free(self.context(), self.space, start) };
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        self.foreign_streams.forget_all(&self.device);
        self.captures.release(&self.device);
        if let Growth::Pages(range) = &self.growth {
            let size = span_len(range) as usize;
            // SAFETY: the range is ours. The driver refuses if pages were left mapped for a graph.
            let free = |driver: &Driver| unsafe { driver.cuMemAddressFree(range.start, size) };
            self.context().release("cuMemAddressFree", free);
        }
    }
}
