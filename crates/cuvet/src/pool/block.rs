//! A pool's untyped blocks.

use super::PoolCore;
use super::cuda::Cuda;
use super::engine::{Freed, RawBlock, Reuse, Tag};
use crate::device::call;
use crate::error::{Error, Result};
use crate::stream::StreamRef;
use crate::{Device, Stream};
use cuvet_driver::*;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::Arc;

/// Uninitialised bytes of a [`Pool`](crate::Pool), for use in the order of the stream that they
/// were allocated on. Work queued there earlier may still be using them.
///
/// Dropping a block frees it in that stream's order. Work on any other stream must be declared
/// with [`Self::record_use`] or [`Self::free_on`]; a [`Buffer`](crate::Buffer) does that itself.
pub struct Block {
    /// Alive while any block is: see `Engine::orphan`.
    core: NonNull<PoolCore>,
    raw: RawBlock,
    #[allow(clippy::box_collection, reason = "it is nearly always empty, and keeps a block small")]
    others: Option<Box<Vec<StreamRef>>>,
}

// SAFETY: `core` stands for a shared reference, and the engine is `Sync`.
unsafe impl Send for Block {}
// SAFETY: as for `Send`.
unsafe impl Sync for Block {}

/// What another process needs to open a block with `cuIpcOpenMemHandle`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct IpcHandle {
    /// The `CUipcMemHandle` of the whole segment that holds the block.
    pub handle: [u8; 64],
    /// The block's offset from the address that opening the handle gives.
    pub offset: u64,
}

impl Block {
    #[inline]
    pub(super) fn new(core: &Arc<PoolCore>, raw: RawBlock) -> Self {
        Self { core: NonNull::from(&**core), raw, others: None }
    }

    pub(super) fn set_name(&mut self, name: Arc<str>) {
        let mut raw = self.raw;
        self.core().name(&mut raw, name);
        self.raw = raw;
    }

    #[inline]
    pub(super) fn core(&self) -> &PoolCore {
        // SAFETY: the pool's handles, and after them this block's arena, keep the engine alive.
        unsafe { self.core.as_ref() }
    }

    #[inline]
    pub(crate) fn device(&self) -> &Device {
        &self.core().backend.device
    }

    /// Its first byte, which is never null.
    #[inline]
    pub fn address(&self) -> u64 {
        self.raw.start
    }

    /// Its size in bytes, as it was asked for.
    #[inline]
    pub fn size(&self) -> usize {
        self.raw.bytes as usize
    }

    /// Says that `stream` uses this block, so that it is not reused until the work queued there
    /// before the free has finished.
    pub fn record_use(&mut self, stream: &Stream) -> Result<()> {
        self.device().check_same(stream.device(), "stream")?;
        self.record_stream(stream.state());
        Ok(())
    }

    /// Whether its free must follow more than one stream: a use on another than its own has been
    /// recorded, or it lies in another's share of the pool.
    pub fn has_other_streams(&self) -> bool {
        self.others.is_some()
    }

    #[inline]
    pub(crate) fn record_stream(&mut self, stream: StreamRef) {
        if stream.slot != self.raw.slot() {
            let others = self.others.get_or_insert_default();
            if others.iter().all(|other| other.slot != stream.slot) {
                others.push(stream);
            }
        }
    }

    /// Frees it after the work queued on `stream`, as well as on its own stream. For a stream of
    /// another device, the host waits.
    #[inline]
    pub fn free_on(mut self, stream: &Stream) {
        if self.device() != stream.device() {
            stream.state().drain_to_release(stream.device().context());
        } else if self.others.is_some() {
            self.record_stream(stream.state());
        } else if !matches!(stream.is_capturing(), Ok(false) | Err(Error::Fault(_))) {
            self.free_during_capture(stream.handle());
        } else {
            self.free_with(|_, block| {
                if block.is_used_only_on(stream.state()) {
                    block.free(Reuse::After(&[]));
                } else {
                    block.free_after(stream.state());
                }
            });
        }
    }

    /// Frees it on a stream that is capturing, or that cannot say whether it is.
    #[cold]
    pub(super) fn free_during_capture(self, stream: CUstream) {
        self.free_with(|core, block| {
            let Cuda { device, captures, .. } = &core.backend;
            let home = core.home(&block.raw);
            if block.others.is_empty()
                && home.is_some_and(|it| captures.is_state_of(device, stream, it))
            {
                block.free(Reuse::After(&[]));
            }
        });
    }

    /// Frees it, but keeps its memory from reuse.
    pub(super) fn withhold(self) {
        self.free_with(|_, _| ());
    }

    /// Lets `decide` say how the block is freed. If it does not, the block is withheld.
    #[inline(always)]
    pub(super) fn free_with<T>(self, decide: impl FnOnce(&PoolCore, &mut Freeing<'_>) -> T) -> T {
        let mut block = ManuallyDrop::new(self);
        let others = block.others.take().map_or_else(Vec::new, |others| *others);
        let (core, raw) = (block.core(), block.raw);
        let mut freeing = Freeing { core, raw, others, is_freed: false, keep_alive: None };
        let result = decide(core, &mut freeing);
        if !freeing.is_freed {
            let others = std::mem::take(&mut freeing.others);
            freeing.free(Reuse::Withheld(&others));
        }
        result
    }

    /// Its CUDA IPC handle. The pool must be [exportable](crate::PoolBuilder::exportable).
    pub fn ipc_handle(&self) -> Result<IpcHandle> {
        let backend = &self.core().backend;
        let context = backend.device.context();
        context.healthy()?;
        if !backend.exportable {
            return Err(Error::Unsupported { reason: "only an exportable pool has IPC handles" });
        }
        let (mut base, mut size, mut handle) = (0, 0, CUipcMemHandle::default());
        // SAFETY: the pointers are to locals.
        unsafe {
            call!(context, cuMemGetAddressRange_v2(&mut base, &mut size, self.address()))?;
            call!(context, cuIpcGetMemHandle(&mut handle, base))?;
        }
        Ok(IpcHandle { handle: handle.reserved, offset: self.address() - base })
    }
}

/// A block that is being freed.
pub(super) struct Freeing<'a> {
    core: &'a PoolCore,
    raw: RawBlock,
    others: Vec<StreamRef>,
    is_freed: bool,
    /// After the free, this may be all that keeps `core` alive.
    keep_alive: Option<Arc<PoolCore>>,
}

impl Freeing<'_> {
    /// Whether it is in the arena of `stream`, and no other stream has used it.
    #[inline]
    pub fn is_used_only_on(&self, stream: StreamRef) -> bool {
        self.others.is_empty() && stream.slot == self.raw.slot()
    }

    /// Frees it after the work queued on `stream`, which is not capturing, and on its other streams.
    pub fn free_after(&mut self, stream: StreamRef) {
        let mut others = std::mem::take(&mut self.others);
        let is_reusable = drop_captured(self.core, &self.raw, &mut others);
        let is_listed =
            stream.slot == self.raw.slot() || others.iter().any(|it| it.slot == stream.slot);
        let streams = if is_listed {
            &others[..]
        } else if others.is_empty() {
            std::slice::from_ref(&stream)
        } else {
            others.push(stream);
            &others[..]
        };
        self.free(if is_reusable { Reuse::After(streams) } else { Reuse::Withheld(streams) });
    }

    /// Returns whether other streams are likely to want its arena's idle memory.
    #[inline(always)]
    pub fn free(&mut self, mut reuse: Reuse<'_, StreamRef>) -> bool {
        if let Some(checker) = &self.core.backend.checker {
            // To the checker, a block that a graph may use stays live, so its bytes cannot be reused.
            let is_in_graph = self.core.home(&self.raw).is_some_and(|home| home.is_graph());
            match reuse {
                Reuse::After(_) if !is_in_graph => checker.release(self.raw.start),
                Reuse::After(others) | Reuse::Withheld(others) => {
                    self.core.backend.captures.announce_later(self.raw.start);
                    reuse = Reuse::Withheld(others);
                }
            }
        }
        let Freed { keep_alive, wants_fence } = self.core.free(self.raw, reuse);
        (self.is_freed, self.keep_alive) = (true, keep_alive);
        wants_fence
    }
}

/// Drops from `others` a stream that is still in the capture that the block was allocated for, since
/// the block's arena has that order already. Returns false if any other of the block's streams is
/// capturing, or cannot say: then a graph may use the block, and it must be withheld.
fn drop_captured(core: &PoolCore, raw: &RawBlock, others: &mut Vec<StreamRef>) -> bool {
    let Cuda { device, captures, .. } = &core.backend;
    let Some(&home) = core.home(raw) else { return false };
    let mut is_reusable = true;
    let mut is_in_own_capture = |stream: StreamRef| match stream.capturing_handle(device.context())
    {
        // After a fault, no graph runs again.
        Ok(None) | Err(Error::Fault(_)) => false,
        Ok(Some(handle)) if captures.is_state_of(device, handle, home) => true,
        _ => {
            is_reusable = false;
            false
        }
    };
    is_in_own_capture(home);
    others.retain(|&other| !is_in_own_capture(other));
    is_reusable
}

/// The usual drop, with arguments that fit in registers. As [`free`], with no other stream.
#[inline(never)]
fn free_at_home(core: &PoolCore, start: u64, bytes: u64, tag: Tag) -> Option<Arc<PoolCore>> {
    let raw = RawBlock { start, bytes, tag };
    if core.backend.checker.is_none() && !core.home(&raw)?.can_capture() {
        core.free(raw, Reuse::After(&[])).keep_alive
    } else {
        free(core, RawBlock { start, bytes, tag }, &mut Vec::new())
    }
}

/// The result may be all that keeps `core` alive, so it is dropped after this returns.
#[inline(never)]
fn free(core: &PoolCore, raw: RawBlock, others: &mut Vec<StreamRef>) -> Option<Arc<PoolCore>> {
    let is_reusable = drop_captured(core, &raw, others);
    let mut freeing = Freeing { core, raw, others: Vec::new(), is_freed: false, keep_alive: None };
    freeing.free(if is_reusable { Reuse::After(others) } else { Reuse::Withheld(others) });
    freeing.keep_alive
}

impl Drop for Block {
    #[inline(always)]
    fn drop(&mut self) {
        let RawBlock { start, bytes, tag } = self.raw;
        let keep_alive = match self.others.take() {
            None => free_at_home(self.core(), start, bytes, tag),
            Some(mut others) => free(self.core(), RawBlock { start, bytes, tag }, &mut others),
        };
        drop(keep_alive);
    }
}

impl std::fmt::Debug for Block {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Block({} bytes at {:#x})", self.size(), self.address())
    }
}
