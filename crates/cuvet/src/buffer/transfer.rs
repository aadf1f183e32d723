//! Copies and fills.

use super::{Buffer, Mode};
use crate::device::call;
use crate::error::{Error, Result};
use crate::plain::bytes_of;
use crate::{Plain, Space, Stream};
use std::ops::Range;

/// # Safety
/// Both ranges must be valid, apart, and ordered against other uses until `stream` has copied.
unsafe fn copy(to: u64, from: u64, size: usize, stream: &Stream) -> Result<()> {
    if size == 0 {
        return Ok(());
    }
    // SAFETY: the caller vouches for the ranges.
    unsafe { call!(stream.device().context(), cuMemcpyAsync(to, from, size, stream.handle())) }
}

/// A slice may be pinned memory, which the driver copies after returning. Its borrow ends when
/// we return, so the copy must be over by then, whatever has failed.
///
/// # Safety
/// As for [`copy`].
unsafe fn copy_and_wait(to: u64, from: u64, size: usize, stream: &Stream) -> Result<()> {
    if stream.state().is_recording() {
        return Err(Error::Capturing);
    }
    // SAFETY: the caller vouches for the ranges.
    unsafe { copy(to, from, size, stream) }?;
    stream
        .synchronize()
        .inspect_err(|_| _ = stream.state().drain_to_release(stream.device().context()))
}

/// The shortest of one, two and four bytes that `bytes` is a repetition of.
fn repeating_unit(bytes: &[u8]) -> Option<&[u8]> {
    let mut units = [1, 2, 4].into_iter().filter_map(|width| bytes.get(..width));
    units.find(|unit| bytes.chunks(unit.len()).all(|chunk| chunk == *unit))
}

fn same_length(from: usize, to: usize) -> Result<()> {
    if from == to { Ok(()) } else { Err(Error::LengthMismatch { from, to }) }
}

impl<T: Plain> Buffer<T> {
    /// The address and size of `count` elements from `start`.
    fn part(&self, start: usize, count: usize) -> Result<(u64, usize)> {
        self.device().check()?;
        if start.checked_add(count).is_none_or(|end| end > self.len) {
            return Err(Error::OutOfRange { start, count, len: self.len });
        }
        Ok((self.address() + (start * size_of::<T>()) as u64, count * size_of::<T>()))
    }

    /// Sets every element to `value`.
    ///
    /// The host waits for the stream if the buffer is ordinary host memory. It may also wait if
    /// `T` is not 1 or 2 bytes, or a multiple of 4 up to 64.
    pub fn fill(&mut self, value: T, stream: &Stream) -> Result<()> {
        self.fill_range(0..self.len, value, stream)
    }

    /// As [`Self::fill`], for some of the elements.
    pub fn fill_range(&mut self, range: Range<usize>, value: T, stream: &Stream) -> Result<()> {
        let (start, size) = self.part(range.start, range.len())?;
        if self.space() == Space::Host {
            self.device().check_same(stream.device(), "buffer")?;
            stream.state().refuse_capture(self.device().context())?;
            self.memory.host_access(Mode::Write)?;
            // SAFETY: the elements are in bounds and aligned, and no queued work uses them.
            (0..range.len()).for_each(|index| unsafe { (start as *mut T).add(index).write(value) });
            return Ok(());
        }
        let _access = self.memory.access(Mode::Write, stream)?;
        if size == 0 {
            return Ok(());
        }
        let (context, handle, bytes) = (self.device().context(), stream.handle(), bytes_of(&value));
        // SAFETY: every write is within the `size` bytes at `start`, and the stream is ordered after
        // their other uses. A unit divides the element, so `start` is aligned to it.
        unsafe {
            let set = |at: u64, unit: &[u8], size: usize| match *unit {
                [a, b] => call!(
                    context,
                    cuMemsetD16Async(at, u16::from_ne_bytes([a, b]), size / 2, handle)
                ),
                [a, b, c, d] => {
                    call!(
                        context,
                        cuMemsetD32Async(at, u32::from_ne_bytes([a, b, c, d]), size / 4, handle)
                    )
                }
                _ => call!(context, cuMemsetD8Async(at, unit[0], size, handle)),
            };
            if let Some(unit) = repeating_unit(bytes) {
                let mut pieces = self.memory.memset_pieces(start, size);
                return pieces.try_for_each(|(at, size)| set(at, unit, size));
            }
            // Write one element, then keep doubling what has been written.
            if bytes.len() <= 64 && bytes.len() % 4 == 0 {
                let mut words = (start..).step_by(4).zip(bytes.chunks(4));
                words.try_for_each(|(at, word)| set(at, word, 4))?;
            } else {
                copy_and_wait(start, bytes.as_ptr() as u64, bytes.len(), stream)?;
            }
            let mut done = bytes.len();
            while done < size {
                copy(start + done as u64, start, done.min(size - done), stream)?;
                done *= 2;
            }
        }
        Ok(())
    }

    /// Queues a copy of `source`, which has the same length and may be in any space.
    pub fn copy_from(&mut self, source: &Self, stream: &Stream) -> Result<()> {
        self.device().check()?;
        same_length(source.len, self.len)?;
        self.copy_range_from(0, source, 0..source.len, stream)
    }

    /// Queues a copy of `range` of `source` to the elements from `start` on.
    pub fn copy_range_from(
        &mut self,
        start: usize,
        source: &Self,
        range: Range<usize>,
        stream: &Stream,
    ) -> Result<()> {
        let (from, size) = source.part(range.start, range.len())?;
        let (to, _) = self.part(start, range.len())?;
        let _accesses = (source.memory.copy_out(stream)?, self.write_on(stream)?);
        // SAFETY: the ranges are in bounds and in different buffers, and both accesses are ordered.
        unsafe { copy(to, from, size, stream) }
    }

    /// Copies in `data`, which has the same length, and waits for the stream.
    pub fn copy_from_slice(&mut self, data: &[T], stream: &Stream) -> Result<()> {
        self.device().check()?;
        same_length(data.len(), self.len)?;
        self.write(0, data, stream)
    }

    /// Copies `data` to the elements from `start` on, and waits for the stream.
    pub fn write(&mut self, start: usize, data: &[T], stream: &Stream) -> Result<()> {
        let (to, size) = self.part(start, data.len())?;
        let _access = self.write_on(stream)?;
        // SAFETY: the range is in bounds and ordered, and `data` is borrowed until the copy is over.
        unsafe { copy_and_wait(to, data.as_ptr() as u64, size, stream) }
    }

    /// Copies the elements from `start` on into `out`, and waits for the stream.
    pub fn read(&self, start: usize, out: &mut [T], stream: &Stream) -> Result<()> {
        // SAFETY: `out` has room for that many elements.
        unsafe { self.read_raw(start, out.len(), out.as_mut_ptr(), stream) }
    }

    /// Copies all the elements to the host, and waits for the stream.
    pub fn to_vec(&self, stream: &Stream) -> Result<Vec<T>> {
        let mut out = Vec::with_capacity(self.len);
        // SAFETY: `out` has room for every element, and a successful copy has written them all.
        unsafe {
            self.read_raw(0, self.len, out.as_mut_ptr(), stream)?;
            out.set_len(self.len);
        }
        Ok(out)
    }

    /// # Safety
    /// `out` must be writable for `count` elements.
    unsafe fn read_raw(
        &self,
        start: usize,
        count: usize,
        out: *mut T,
        stream: &Stream,
    ) -> Result<()> {
        let (from, size) = self.part(start, count)?;
        let _access = self.memory.copy_out(stream)?;
        // SAFETY: the range is in bounds and ordered, and the caller vouches for `out`.
        unsafe { copy_and_wait(out as u64, from, size, stream) }
    }
}
