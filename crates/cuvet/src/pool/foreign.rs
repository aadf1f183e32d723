//! Allocating and freeing on streams that other code owns, and may destroy without notice.
//!
//! Such a stream gets an arena like any other, found by `cuStreamGetId`, whose ids are never reused.
//! It reuses its own blocks with no event. Other streams can take its idle memory only once an event
//! covers its frees, so a free records one whenever that memory is likely to be wanted.

use super::block::Freeing;
use super::engine::Reuse;
use super::{Block, Pool, PoolCore};
use crate::error::{Error, Result};
use crate::hash::fibonacci_hash;
use crate::stream::{
    Progress, StreamRef, Target, ask_about, is_capturing, is_explicit, is_outside_capture,
};
use crate::{Device, lock};
use cuvet_driver::*;
use rustc_hash::FxHashMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};

/// A stream records an event at each of its first so many frees. One that is made for a single task
/// then leaves nothing unfenced behind.
const FENCED_FREES: u32 = 1024;
/// With this many streams, those that are idle are forgotten before another is added.
const USUAL_STREAMS: usize = 64;
/// With this many, all are waited for and forgotten.
const MAX_STREAMS: usize = 1024;
/// Up to this many streams that have made their fenced frees are never forgotten.
const LASTING_STREAMS: usize = 32;

struct Foreign {
    state: StreamRef,
    /// Another stream may have it by now.
    handle: CUstream,
    progress: Arc<Progress>,
    /// Counts up to [`FENCED_FREES`]. Threads may lose counts, which only costs events.
    frees: AtomicU32,
}

impl Foreign {
    /// Records an event after a free, if other streams are likely to want the memory.
    ///
    /// # Safety
    /// `stream` must be this one, alive and not capturing.
    #[inline]
    unsafe fn after_free(
        &self,
        device: &Device,
        stream: CUstream,
        wants_fence: bool,
    ) -> Result<()> {
        let frees = self.frees.load(Ordering::Relaxed);
        if frees < FENCED_FREES {
            self.frees.store(frees + 1, Ordering::Relaxed);
        }
        if wants_fence || frees < FENCED_FREES {
            // SAFETY: the caller's promise.
            unsafe { self.progress.fence(device, stream) }?;
        }
        Ok(())
    }
}

/// The foreign streams that a pool has seen, by id.
#[derive(Default)]
pub(super) struct ForeignStreams {
    /// Those that are never forgotten, and so are found with no lock. An id has one possible place.
    lasting: [OnceLock<(u64, Foreign)>; LASTING_STREAMS],
    /// By a handle's hash, the place in `lasting` that last had such a handle.
    places: [AtomicU8; LASTING_STREAMS],
    by_id: RwLock<FxHashMap<u64, Foreign>>,
    /// How many were left when the idle ones were last forgotten.
    survivors: Mutex<usize>,
}

impl ForeignStreams {
    /// Calls `body` with the stream's entry, which cannot be forgotten meanwhile.
    ///
    /// # Safety
    /// The stream must be alive and not capturing.
    #[inline]
    unsafe fn with<T>(
        &self,
        device: &Device,
        stream: CUstream,
        body: impl FnOnce(&Foreign) -> Result<T>,
    ) -> Result<T> {
        // SAFETY: the caller's promise.
        let id = unsafe { id_of(device, stream) }?;
        match self.lasting(id) {
            Some(foreign) => body(foreign),
            None => self.with_locked(device, (id, stream), body),
        }
    }

    #[inline]
    fn lasting_place(&self, id: u64) -> &OnceLock<(u64, Foreign)> {
        &self.lasting[id as usize % LASTING_STREAMS]
    }

    #[inline]
    fn lasting(&self, id: u64) -> Option<&Foreign> {
        self.lasting_place(id).get().filter(|it| it.0 == id).map(|it| &it.1)
    }

    #[inline]
    fn place_of(&self, stream: CUstream) -> &AtomicU8 {
        &self.places[fibonacci_hash(stream.0 as u64) as usize % LASTING_STREAMS]
    }

    /// A lasting stream that has this handle, or had it before it was destroyed.
    #[inline]
    fn likely(&self, stream: CUstream) -> Option<&Foreign> {
        let index = self.place_of(stream).load(Ordering::Relaxed);
        let (_, foreign) = self.lasting.get(usize::from(index))?.get()?;
        // The per-thread default stream is many live streams with one handle.
        (foreign.handle == stream && is_explicit(stream)).then_some(foreign)
    }

    #[inline(never)]
    fn with_locked<T>(
        &self,
        device: &Device,
        (id, stream): (u64, CUstream),
        body: impl FnOnce(&Foreign) -> Result<T>,
    ) -> Result<T> {
        loop {
            let by_id = self.by_id.read().unwrap_or_else(PoisonError::into_inner);
            let Some(foreign) = by_id.get(&id).or_else(|| self.lasting(id)) else {
                drop(by_id);
                self.add(device, id, stream)?;
                continue;
            };
            let is_busy = foreign.frees.load(Ordering::Relaxed) >= FENCED_FREES;
            if !is_busy || self.lasting_place(id).get().is_some() {
                return body(foreign);
            }
            drop(by_id);
            self.make_lasting(id);
        }
    }

    #[cold]
    fn make_lasting(&self, id: u64) {
        let mut by_id = self.by_id.write().unwrap_or_else(PoisonError::into_inner);
        let place = self.lasting_place(id);
        if place.get().is_none()
            && let Some(foreign) = by_id.remove(&id)
        {
            let (_, foreign) = place.get_or_init(|| (id, foreign));
            let index = id as usize % LASTING_STREAMS;
            self.place_of(foreign.handle).store(index as u8, Ordering::Relaxed);
        }
    }

    #[cold]
    fn add(&self, device: &Device, id: u64, handle: CUstream) -> Result<()> {
        let mut by_id = self.by_id.write().unwrap_or_else(PoisonError::into_inner);
        if by_id.contains_key(&id) || self.lasting(id).is_some() {
            return Ok(());
        }
        let (mut survivors, must_wait) = (lock(&self.survivors), by_id.len() >= MAX_STREAMS);
        if must_wait || by_id.len() >= USUAL_STREAMS.max(2 * *survivors) {
            let is_finished = |foreign: &Foreign| {
                if must_wait {
                    foreign.state.drain(device.context()).is_ok()
                } else {
                    foreign.state.is_idle(device.context()) == Ok(true)
                }
            };
            for (_, foreign) in by_id.extract_if(|_, foreign| is_finished(foreign)) {
                device.0.streams.leave(foreign.state);
            }
            *survivors = by_id.len();
        }
        let progress = Arc::<Progress>::default();
        let state = device.0.streams.enter(Target::Foreign(Arc::clone(&progress)))?;
        by_id.insert(id, Foreign { state, handle, progress, frees: AtomicU32::new(0) });
        Ok(())
    }

    /// For a pool that is being dropped.
    pub fn forget_all(&mut self, device: &Device) {
        let by_id = self.by_id.get_mut().unwrap_or_else(PoisonError::into_inner);
        for (_, foreign) in by_id.drain().chain(self.lasting.iter_mut().filter_map(OnceLock::take))
        {
            device.0.streams.leave(foreign.state);
        }
    }
}

/// # Safety
/// The stream must be alive. It must not be capturing, since some drivers then refuse the call.
#[inline(never)]
unsafe fn id_of(device: &Device, stream: CUstream) -> Result<u64> {
    let mut id = 0;
    // SAFETY: the stream is alive and `id` is writable.
    let ask = |driver: &Driver| unsafe { driver.cuStreamGetId(stream, &mut id) };
    ask_about(device.context(), stream, "cuStreamGetId", ask)?;
    Ok(id)
}

/// As [`id_of`], for the fast path, which has no use for the error.
///
/// # Safety
/// As for [`id_of`].
#[inline(always)]
unsafe fn try_id_of(device: &Device, stream: CUstream) -> Option<u64> {
    let (driver, mut id) = (&device.context().driver, 0);
    // SAFETY: the caller's promise, and `id` is writable.
    unsafe {
        if is_explicit(stream) && driver.cuStreamGetId(stream, &mut id) == CUDA_SUCCESS {
            Some(id)
        } else {
            id_of(device, stream).ok()
        }
    }
}

fn check_supported(device: &Device) -> Result<()> {
    device.check()?;
    if !device.info().stream_ids {
        return Err(Error::Unsupported { reason: "raw streams need a driver for CUDA 12" });
    }
    Ok(())
}

impl Pool {
    /// Whether the fast paths may ask for the stream's id.
    ///
    /// # Safety
    /// The stream must be alive.
    #[inline(always)]
    unsafe fn is_plain(&self, stream: CUstream) -> bool {
        let device = self.device();
        // SAFETY: the caller's promise.
        device.info().stream_ids && unsafe { is_outside_capture(device.context(), stream) }
    }

    /// As [`Self::try_allocate_address`], on a stream that other code owns.
    ///
    /// # Safety
    /// As for [`Self::allocate_on_raw`].
    #[inline]
    pub unsafe fn try_allocate_address_on_raw(
        &self,
        size: usize,
        align: usize,
        stream: *mut c_void,
    ) -> Option<u64> {
        let (streams, stream) = (&self.core().backend.foreign_streams, CUstream(stream as usize));
        // SAFETY: the stream is alive, and is used further only if it is not capturing.
        unsafe {
            if !self.is_plain(stream) {
                return None;
            }
            let id = try_id_of(self.device(), stream)?;
            if let Some(foreign) = streams.lasting(id) {
                return self.try_keep(size, align, foreign.state);
            }
            let keep = |foreign: &Foreign| Ok(self.try_keep(size, align, foreign.state));
            streams.with_locked(self.device(), (id, stream), keep).ok()?
        }
    }

    /// As [`Self::try_free_address`], on a stream that other code owns.
    ///
    /// # Safety
    /// As for [`Self::free_on_raw`].
    #[inline]
    pub unsafe fn try_free_address_on_raw(&self, address: u64, stream: *mut c_void) -> bool {
        let (core, device, stream) = (self.core(), self.device(), CUstream(stream as usize));
        let streams = &core.backend.foreign_streams;
        // Without its event, a free stays unfenced. A fault comes back from later calls.
        // SAFETY: the stream is alive, and is used further only if it is not capturing.
        unsafe {
            if !self.is_plain(stream) {
                return false;
            }
            // This needs no id. The arena's memory is used again only after a call that finds its
            // stream still alive, which proves that it was this one, or after a wait for the device.
            if let Some(foreign) = streams.likely(stream)
                && let Some(wants_fence) =
                    core.free_kept(address, &foreign.state, || foreign.progress.note_free())
            {
                if wants_fence {
                    _ = streams.with(device, stream, |it| it.after_free(device, stream, true));
                }
                return true;
            }
            let free_and_fence = |foreign: &Foreign| {
                let freed =
                    core.free_kept(address, &foreign.state, || foreign.progress.note_free());
                let Some(wants_fence) = freed else { return Ok(false) };
                _ = foreign.after_free(device, stream, wants_fence);
                Ok(true)
            };
            streams.with(device, stream, free_and_fence) == Ok(true)
        }
    }

    /// Allocates in the order of a `cudaStream_t` that other code owns, and may destroy at any time
    /// after this call. The arguments are otherwise those of [`Self::allocate_named`].
    ///
    /// # Safety
    /// `stream` must be a live stream of the device's primary context. The block must be freed with
    /// [`Self::free_on_raw`], or else in a way that follows all work that uses it: a drop does not
    /// wait for this stream.
    pub unsafe fn allocate_on_raw(
        &self,
        name: Option<&str>,
        size: usize,
        align: usize,
        stream: *mut c_void,
    ) -> Result<Block> {
        let (device, stream, name) =
            (self.device(), CUstream(stream as usize), name.map(Arc::from));
        check_supported(device)?;
        // SAFETY: the stream is alive, and is used further only if it is not capturing.
        unsafe {
            if is_capturing(device.context(), stream)? {
                return self.allocate_for_graph(size, align, name, stream);
            }
            self.core().backend.foreign_streams.with(device, stream, |foreign| {
                if let Some(mut block) = self.try_allocate(size, align, foreign.state) {
                    if let Some(name) = name {
                        block.set_name(name);
                    }
                    return Ok(block);
                }
                // Remapping the arena's pages, or waiting for them, needs an event after its frees.
                foreign.progress.fence(device, stream)?;
                self.allocate_in(size, align, name, foreign.state)
            })
        }
    }

    /// Frees a block of this pool after the work queued on a `cudaStream_t` that other code owns, and may destroy at
    /// any time after this call. After an error, the pool keeps the block as it does for a graph.
    ///
    /// # Safety
    /// `stream` must be a live stream of the device's primary context.
    pub unsafe fn free_on_raw(&self, block: Block, stream: *mut c_void) -> Result<()> {
        let (core, device, stream) = (&**self.core(), self.device(), CUstream(stream as usize));
        if !std::ptr::eq(block.core(), core) {
            block.withhold();
            return Err(Error::Unsupported { reason: "the block belongs to another pool" });
        }
        // SAFETY: the caller's promise.
        let ask = || unsafe { is_capturing(device.context(), stream) };
        match check_supported(device).and_then(|()| ask()) {
            Ok(false) => block.free_with(|_, block| {
                // SAFETY: the stream is alive and not capturing.
                unsafe { free_on_foreign(core, block, stream) }
            }),
            Ok(true) => {
                block.free_during_capture(stream);
                Ok(())
            }
            Err(error) => {
                block.withhold();
                Err(error)
            }
        }
    }
}

/// # Safety
/// The stream must be alive and not capturing.
#[inline]
unsafe fn free_on_foreign(core: &PoolCore, block: &mut Freeing, stream: CUstream) -> Result<()> {
    let device = &core.backend.device;
    // SAFETY: the caller's promise, and the entry is that of this stream.
    unsafe {
        core.backend.foreign_streams.with(device, stream, |foreign| {
            if !block.is_used_only_on(foreign.state) {
                foreign.progress.fence(device, stream)?;
                block.free_after(foreign.state);
                return Ok(());
            }
            foreign.progress.note_free();
            let wants_fence = block.free(Reuse::After(&[]));
            foreign.after_free(device, stream, wants_fence)
        })
    }
}
