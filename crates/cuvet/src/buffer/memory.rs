//! A buffer's bytes, and the queued work that uses them.

use super::Location;
use crate::direct::Direct;
use crate::error::{Error, Result};
use crate::pool::SEGMENT_UNIT;
use crate::stream::{Epoch, StreamRef};
use crate::{Block, Device, Space, Stream, lock};
use std::mem::ManuallyDrop;
use std::sync::{Mutex, PoisonError};

pub(crate) enum Storage {
    Direct(Direct),
    Pooled(Block),
}

/// It takes a whole word so that a loan has no padding, which would make copies of a loan slow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(usize)]
pub(crate) enum Mode {
    Read,
    Write,
}

#[derive(Default)]
pub(super) struct Usage {
    writer: Option<Epoch>,
    /// The latest read on each stream since the last write. Each is ordered after that write.
    readers: Vec<Epoch>,
    /// The stream that has captured work on it, and may queue that again while it has graphs.
    graph_stream: Option<StreamRef>,
    /// Where the last prefetch sent it, unless the other side has touched it since.
    pub prefetched_to: Option<Location>,
}

impl Usage {
    /// The work that an access must come after.
    fn conflicts(&self, mode: Mode) -> impl Iterator<Item = Epoch> {
        let readers = if mode == Mode::Write { &self.readers[..] } else { &[] };
        let queued = self.writer.iter().chain(readers).copied();
        queued.filter(|epoch| !epoch.is_finished()).chain(self.graph_stream().map(Epoch::now))
    }

    #[inline]
    fn graph_stream(&self) -> Option<StreamRef> {
        self.graph_stream.filter(|stream| stream.graphs.exist())
    }

    fn touch(&mut self, side: Location) {
        self.prefetched_to.take_if(|location| *location != side);
    }
}

/// Callers ask for [`Mode::Write`] only while they borrow the buffer uniquely.
pub(crate) struct Memory {
    pub address: u64,
    pub space: Space,
    /// False for an array's copy, whose coherence a graph's launches would bypass.
    pub can_be_captured: bool,
    pub(super) usage: Mutex<Usage>,
    pub(super) storage: ManuallyDrop<Storage>,
}

impl Memory {
    #[inline]
    pub fn new(storage: Storage, space: Space, stream: &Stream) -> Self {
        let (address, writer) = match &storage {
            Storage::Direct(direct) => (direct.start, None),
            // The block's previous owner may still have work queued on this stream.
            Storage::Pooled(block) => (block.address(), Some(Epoch::now(stream.state()))),
        };
        let usage = Mutex::new(Usage { writer, ..Usage::default() });
        Self { address, space, can_be_captured: true, usage, storage: ManuallyDrop::new(storage) }
    }

    #[inline]
    pub fn device(&self) -> &Device {
        match &*self.storage {
            Storage::Direct(direct) => &direct.device,
            Storage::Pooled(block) => block.device(),
        }
    }

    /// Orders `stream` after the work that conflicts with an access, which the caller then queues
    /// while it holds the result.
    pub fn access<'a>(&'a self, mode: Mode, stream: &'a Stream) -> Result<Access<'a>> {
        self.device().check_same(stream.device(), "buffer")?;
        if stream.state().is_recording() {
            return self.captured_access(mode, stream);
        }
        stream.state().refuse_capture(self.device().context())?;
        let mut usage = lock(&self.usage);
        let ordered = mode == Mode::Read
            && usage.graph_stream().is_none()
            && usage.readers.iter().any(|epoch| epoch.stream.slot == stream.id());
        if !ordered {
            usage.conflicts(mode).try_for_each(|epoch| stream.follow(&epoch))?;
        }
        usage.touch(Location::Device);
        Ok(Access { memory: self, mode, stream })
    }

    /// A capture cannot wait for work outside it, so the host waits for other streams.
    #[cold]
    fn captured_access<'a>(&'a self, mode: Mode, stream: &'a Stream) -> Result<Access<'a>> {
        if !self.can_be_captured || self.space == Space::Host {
            return Err(Error::Capturing);
        }
        let mut usage = lock(&self.usage);
        if usage.graph_stream().is_some_and(|other| other.slot != stream.id()) {
            let reason = "a buffer can be in the graphs of only one stream at a time";
            return Err(Error::Unsupported { reason });
        }
        for epoch in usage.conflicts(mode).filter(|epoch| epoch.stream.slot != stream.id()) {
            epoch.stream.drain(self.device().context())?;
        }
        usage.graph_stream = Some(stream.state());
        usage.touch(Location::Device);
        Ok(Access { memory: self, mode, stream })
    }

    /// As [`Self::access`], for the source of a copy. The driver may read ordinary host memory
    /// when the copy is queued, ahead of the stream, so the host waits for its writer.
    pub fn copy_out<'a>(&'a self, stream: &'a Stream) -> Result<Access<'a>> {
        let access = self.access(Mode::Read, stream)?;
        if self.space == Space::Host {
            self.host_access(Mode::Read)?;
        }
        Ok(access)
    }

    /// Waits for the work that conflicts with an access by the host.
    pub fn host_access(&self, mode: Mode) -> Result<*mut u8> {
        self.device().check()?;
        if !self.space.is_host_accessible() {
            return Err(Error::HostCannotReach { space: self.space });
        }
        let mut usage = lock(&self.usage);
        usage.conflicts(mode).try_for_each(|epoch| epoch.stream.drain(self.device().context()))?;
        usage.touch(Location::Host);
        Ok(self.address as *mut u8)
    }

    /// `size` bytes from `start`, in pieces that the driver will set. It refuses a memset that spans
    /// two mapped pages of pinned memory.
    pub fn memset_pieces(&self, start: u64, size: usize) -> impl Iterator<Item = (u64, usize)> {
        let paged = self.space == Space::Pinned && matches!(*self.storage, Storage::Pooled(_));
        let (mut next, end) = (start, start + size as u64);
        std::iter::from_fn(move || {
            let at = next;
            next = if paged { (at + 1).next_multiple_of(SEGMENT_UNIT).min(end) } else { end };
            (at < end).then_some((at, (next - at) as usize))
        })
    }

    pub fn check_kernels_reach(&self) -> Result<()> {
        if self.space == Space::Host && !self.device().info().pageable_memory_access {
            return Err(Error::DeviceCannotReach { space: self.space });
        }
        Ok(())
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let usage = self.usage.get_mut().unwrap_or_else(PoisonError::into_inner);
        let mut pending = usage.conflicts(Mode::Write);
        // SAFETY: the storage is not used again.
        match unsafe { ManuallyDrop::take(&mut self.storage) } {
            Storage::Pooled(mut block) => {
                pending.for_each(|epoch| block.record_stream(epoch.stream))
            }
            Storage::Direct(direct) => {
                if !pending.all(|epoch| epoch.stream.drain_to_release(direct.device.context())) {
                    // A capturing stream cannot be waited for, so the memory is leaked.
                    std::mem::forget(direct);
                }
            }
        }
    }
}

/// A guard under which the caller may queue work on a buffer, on one stream, by any means. The buffer
/// records that work when the guard is dropped.
#[must_use]
pub struct Access<'a> {
    pub(crate) memory: &'a Memory,
    mode: Mode,
    stream: &'a Stream,
}

impl Access<'_> {
    /// The buffer's first byte.
    pub fn address(&self) -> u64 {
        self.memory.address
    }
}

impl Drop for Access<'_> {
    fn drop(&mut self) {
        let mut usage = lock(&self.memory.usage);
        let epoch = Epoch::now(self.stream.state());
        if let Some(other) = usage.graph_stream().filter(|it| it.slot != epoch.stream.slot) {
            other.graphs.note_other_use(epoch);
        }
        if self.mode == Mode::Write {
            usage.readers.clear();
            usage.writer = Some(epoch);
        } else {
            usage.readers.retain(|reader| reader.stream.slot != epoch.stream.slot);
            usage.readers.push(epoch);
        }
    }
}
