//! Where buffers come from, and the rules that every allocation follows.

use crate::buffer::{Memory, Storage};
use crate::direct::Direct;
use crate::error::{Error, Result};
use crate::placement::MAX_BYTES;
use crate::{Buffer, Device, Plain, Pool, Space, Stream, Uninit};
use std::marker::PhantomData;
use std::sync::Arc;

/// The bytes of `count` elements.
#[inline]
pub(crate) fn checked_size(count: usize, element_size: usize) -> Result<u64> {
    match count.checked_mul(element_size) {
        Some(size) if size as u64 <= MAX_BYTES => Ok(size as u64),
        _ => Err(Error::SizeOverflow { count, element_size }),
    }
}

/// Checks an alignment. One above [`MAX_BYTES`] is lowered to that, which cannot be met either, so
/// the request fails as out of memory.
#[inline]
pub(crate) fn checked_alignment(align: usize) -> Result<u64> {
    if align == 0 || align.is_power_of_two() {
        Ok((align as u64).min(MAX_BYTES))
    } else {
        Err(Error::BadAlignment { align })
    }
}

#[derive(Clone, Debug)]
enum Source {
    Direct { device: Device, space: Space, asked: Space },
    Pool(Pool),
}

/// A borrowed [`Source`]. Cloning a pool for each buffer would make threads contend for its count.
#[derive(Clone, Copy, Debug)]
enum SourceRef<'a> {
    Direct(&'a Device, Space),
    Pool(&'a Pool),
}

/// A source of buffers in one space: from [`Device::allocator`] or [`Pool::allocator`].
#[derive(Clone, Debug)]
pub struct Allocator(Source);

impl Allocator {
    pub(crate) fn direct(device: &Device, asked: Space) -> Self {
        let falls_back = asked == Space::Shared && !device.info().concurrent_managed_access;
        let space = if falls_back { Space::Pinned } else { asked };
        Self(Source::Direct { device: device.clone(), space, asked })
    }

    pub(crate) fn pooled(pool: &Pool) -> Self {
        Self(Source::Pool(pool.clone()))
    }

    /// Its device.
    pub fn device(&self) -> &Device {
        match &self.0 {
            Source::Direct { device, .. } => device,
            Source::Pool(pool) => pool.device(),
        }
    }

    /// The space that its buffers are really in: see [`Self::fallback`].
    pub fn space(&self) -> Space {
        match &self.0 {
            Source::Direct { space, .. } => *space,
            Source::Pool(pool) => pool.space(),
        }
    }

    /// Why [`Self::space`] is not the space that was asked for, if it is not.
    pub fn fallback(&self) -> Option<&'static str> {
        matches!(self.0, Source::Direct { space, asked, .. } if space != asked).then_some(
            "shared memory is pinned memory on this device, which lacks concurrent managed access",
        )
    }

    /// Begins to describe a buffer of `len` elements.
    pub fn buffer<T: Plain>(&self, len: usize) -> BufferBuilder<'_, T> {
        match &self.0 {
            Source::Direct { device, space, .. } => {
                BufferBuilder::new(SourceRef::Direct(device, *space), len)
            }
            Source::Pool(pool) => pool.buffer(len),
        }
    }
}

impl Pool {
    /// Begins to describe a buffer of `len` elements.
    pub fn buffer<T: Plain>(&self, len: usize) -> BufferBuilder<'_, T> {
        BufferBuilder::new(SourceRef::Pool(self), len)
    }
}

/// A buffer that is yet to be allocated.
#[derive(Clone, Debug)]
#[must_use]
pub struct BufferBuilder<'a, T> {
    source: SourceRef<'a>,
    len: usize,
    align: usize,
    name: Option<Arc<str>>,
    element: PhantomData<T>,
}

impl<'a, T: Plain> BufferBuilder<'a, T> {
    fn new(source: SourceRef<'a>, len: usize) -> Self {
        Self { source, len, align: 0, name: None, element: PhantomData }
    }

    /// Names it, for [`locate`](crate::locate), out-of-memory errors and the checker's findings.
    pub fn name(mut self, name: impl Into<Arc<str>>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Asks for an alignment in bytes: a power of two, or 0 for the default. It never gets less
    /// than 256 bytes, nor less than `T` needs.
    pub fn align(mut self, align: usize) -> Self {
        self.align = align;
        self
    }

    /// Allocates it, in the order of `stream`, and writes nothing.
    #[inline]
    pub fn uninit(self, stream: &Stream) -> Result<Uninit<T>> {
        if let SourceRef::Pool(pool) = self.source
            && self.name.is_none()
            && self.align == 0
            && let Some(size) = self.len.checked_mul(size_of::<T>())
            && let Some(block) = pool.try_allocate_on(size, align_of::<T>(), stream)
        {
            return Ok(Uninit::new(
                Memory::new(Storage::Pooled(block), pool.space(), stream),
                self.len,
            ));
        }
        self.uninit_slowly(stream)
    }

    fn uninit_slowly(self, stream: &Stream) -> Result<Uninit<T>> {
        let (device, space) = match self.source {
            SourceRef::Direct(device, space) => (device, space),
            SourceRef::Pool(pool) => (pool.device(), pool.space()),
        };
        device.check_same(stream.device(), "stream")?;
        let size = checked_size(self.len, size_of::<T>())?;
        let align = checked_alignment(self.align)?.max(align_of::<T>() as u64);
        let storage = match self.source {
            SourceRef::Direct(..) => {
                Storage::Direct(Direct::new(device, space, size, align, self.name)?)
            }
            SourceRef::Pool(pool) if stream.state().is_recording() => Storage::Pooled(
                pool.allocate_on(size as usize, align as usize, self.name, stream)?,
            ),
            // A buffer could not be ordered against the launches of a graph that other code owns.
            SourceRef::Pool(_) if stream.is_capturing()? => return Err(Error::Capturing),
            SourceRef::Pool(pool) => Storage::Pooled(pool.allocate_in(
                size as usize,
                align as usize,
                self.name,
                stream.state(),
            )?),
        };
        Ok(Uninit::new(Memory::new(storage, space, stream), self.len))
    }

    /// Allocates it and sets every element to `value`.
    pub fn filled(self, value: T, stream: &Stream) -> Result<Buffer<T>> {
        self.uninit(stream)?.fill(value, stream)
    }

    /// Allocates it and sets every byte to zero.
    pub fn zeroed(self, stream: &Stream) -> Result<Buffer<T>> {
        // SAFETY: every bit pattern is a valid `Plain` value.
        self.filled(unsafe { std::mem::zeroed() }, stream)
    }

    /// Allocates it and copies in `data`, which must have the same length.
    pub fn copied(self, data: &[T], stream: &Stream) -> Result<Buffer<T>> {
        self.uninit(stream)?.copy_from_slice(data, stream)
    }
}
