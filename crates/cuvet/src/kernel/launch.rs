//! Launching a kernel on buffers.

use super::Kernel;
use crate::buffer::{Memory, Mode};
use crate::device::call;
use crate::error::{Error, Result};
use crate::plain::bytes_of;
use crate::{Buffer, Plain, Stream, Uninit};
use std::ffi::c_void;

/// The extent of a grid or a block, from a `u32` or an array of two or three.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dim3([u32; 3]);

impl From<u32> for Dim3 {
    fn from(x: u32) -> Self {
        Self([x, 1, 1])
    }
}

impl From<[u32; 2]> for Dim3 {
    fn from([x, y]: [u32; 2]) -> Self {
        Self([x, y, 1])
    }
}

impl From<[u32; 3]> for Dim3 {
    fn from(extent: [u32; 3]) -> Self {
        Self(extent)
    }
}

/// What can be passed to a kernel: a number, an array of [`Plain`] values, `&Buffer` for a pointer
/// that is only read through, and `&mut Buffer` or `&mut Uninit` for one that is written through.
pub trait KernelArg<'a> {
    /// Adds this to `launch`, with [`Launch::value`], [`Launch::reads`] and [`Launch::writes`].
    fn pass(self, launch: Launch<'a>) -> Launch<'a>;
}

macro_rules! by_value {
    ($($type:ty)*) => {$(
        impl<'a> KernelArg<'a> for $type {
            fn pass(self, launch: Launch<'a>) -> Launch<'a> {
                launch.value(self)
            }
        }
    )*};
}

by_value!(u8 u16 u32 u64 usize i8 i16 i32 i64 isize f32 f64);

impl<'a, T: Plain, const N: usize> KernelArg<'a> for [T; N] {
    fn pass(self, launch: Launch<'a>) -> Launch<'a> {
        launch.value(self)
    }
}

impl<'a, T: Plain> KernelArg<'a> for &'a Buffer<T> {
    fn pass(self, launch: Launch<'a>) -> Launch<'a> {
        launch.value(self.address()).reads(self)
    }
}

impl<'a, T: Plain> KernelArg<'a> for &'a mut Buffer<T> {
    fn pass(self, launch: Launch<'a>) -> Launch<'a> {
        launch.value(self.address()).writes(self)
    }
}

impl<'a, T: Plain> KernelArg<'a> for &'a mut Uninit<T> {
    fn pass(self, launch: Launch<'a>) -> Launch<'a> {
        (&mut self.0).pass(launch)
    }
}

/// A launch that is being described, from [`Kernel::launch`].
#[must_use]
pub struct Launch<'a> {
    kernel: &'a Kernel,
    grid: Dim3,
    block: Dim3,
    shared_memory: u32,
    /// The arguments, one after another; the driver copies each from where it lies.
    bytes: Vec<u8>,
    sizes: Vec<usize>,
    uses: Vec<(&'a Memory, Mode)>,
}

impl<'a> Launch<'a> {
    pub(super) fn new(kernel: &'a Kernel, grid: Dim3, block: Dim3) -> Self {
        Self {
            kernel,
            grid,
            block,
            shared_memory: 0,
            bytes: Vec::new(),
            sizes: Vec::new(),
            uses: Vec::new(),
        }
    }

    /// Gives each block this many bytes of dynamic shared memory.
    pub fn shared_memory(mut self, bytes: u32) -> Self {
        self.shared_memory = bytes;
        self
    }

    /// Adds the next argument.
    pub fn arg(self, argument: impl KernelArg<'a>) -> Self {
        argument.pass(self)
    }

    /// Adds the next argument by value, as for a struct.
    pub fn value<T: Plain>(mut self, value: T) -> Self {
        self.bytes.extend_from_slice(bytes_of(&value));
        self.sizes.push(size_of::<T>());
        self
    }

    /// Says that the kernel reads `buffer` through a pointer inside some other argument.
    pub fn reads<T: Plain>(self, buffer: &'a Buffer<T>) -> Self {
        self.uses(&buffer.memory, Mode::Read)
    }

    /// Says that the kernel writes `buffer` through a pointer inside some other argument.
    pub fn writes<T: Plain>(self, buffer: &'a mut Buffer<T>) -> Self {
        self.uses(&buffer.memory, Mode::Write)
    }

    pub(crate) fn uses(mut self, memory: &'a Memory, mode: Mode) -> Self {
        self.uses.push((memory, mode));
        self
    }

    fn check_arguments(&self) -> Result<()> {
        let Some(expected) = self.kernel.parameter_sizes.as_deref() else { return Ok(()) };
        let given = &self.sizes;
        let reason = if expected.len() != given.len() {
            format!("it takes {} arguments and was given {}", expected.len(), given.len())
        } else if let Some(index) = (0..given.len()).find(|&index| expected[index] != given[index])
        {
            let (number, expected, given) = (index + 1, expected[index], given[index]);
            format!("argument {number} should be {expected} bytes and is {given}")
        } else {
            return Ok(());
        };
        Err(Error::BadLaunch { kernel: self.kernel.name.to_string(), reason })
    }

    /// Queues the kernel on `stream`, after earlier work on its buffers. An empty grid does nothing.
    ///
    /// # Safety
    /// The kernel must take arguments of these types, stay within the buffers that it was given,
    /// and write only to those that it was given to write.
    pub unsafe fn run(mut self, stream: &Stream) -> Result<()> {
        let device = &self.kernel.module.0.device;
        device.check_same(stream.device(), "kernel")?;
        if !stream.state().is_recording() {
            stream.state().refuse_capture(device.context())?;
        }
        self.check_arguments()?;
        self.uses.iter().try_for_each(|(memory, _)| memory.check_kernels_reach())?;
        if self.grid.0.contains(&0) {
            return Ok(());
        }
        let accesses = self.uses.iter().map(|(memory, mode)| memory.access(*mode, stream));
        let _accesses = accesses.collect::<Result<Vec<_>>>()?;
        let mut next = self.bytes.as_mut_ptr();
        let starts = self.sizes.iter().map(|&size| {
            let after = next.wrapping_add(size);
            std::mem::replace(&mut next, after).cast()
        });
        let mut arguments: Vec<*mut c_void> = starts.collect();
        let (Dim3([x, y, z]), Dim3([width, height, depth])) = (self.grid, self.block);
        // SAFETY: each pointer is to an argument's bytes, and the caller vouches for the kernel.
        unsafe {
            call!(
                device.context(),
                cuLaunchKernel(
                    self.kernel.handle,
                    x,
                    y,
                    z,
                    width,
                    height,
                    depth,
                    self.shared_memory,
                    stream.handle(),
                    arguments.as_mut_ptr(),
                    std::ptr::null_mut(),
                )
            )
        }
    }
}
