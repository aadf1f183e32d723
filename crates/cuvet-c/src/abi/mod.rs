//! The C ABI. `include/cuvet/cuvet.h` is generated from these files, comments included.
#![allow(non_camel_case_types, reason = "the names are C's")]
#![allow(clippy::missing_safety_doc, reason = "the header's opening states the rules once")]

mod allocator;
mod array;
mod device;
mod status;

pub use allocator::*;
pub use array::*;
pub use device::*;
pub use status::*;

use std::borrow::Cow;
use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;

use crate::{Error, RawStream, Result};

/// Where memory lives.
pub type cuvet_space = u32;
/// Ordinary host memory, which most devices cannot reach.
pub const CUVET_SPACE_HOST: cuvet_space = 1;
/// Page-locked host memory, which kernels reach over the bus.
pub const CUVET_SPACE_PINNED: cuvet_space = 2;
/// The device's own memory, which the host cannot reach.
pub const CUVET_SPACE_DEVICE: cuvet_space = 3;
/// Managed memory; pinned memory on a device without concurrent managed access.
pub const CUVET_SPACE_SHARED: cuvet_space = 4;

/// A side of the bus.
pub type cuvet_side = u32;
pub const CUVET_SIDE_HOST: cuvet_side = 1;
pub const CUVET_SIDE_DEVICE: cuvet_side = 2;

/// The values that C numbers from 1, in that order.
fn numbered<T: Copy>(number: u32, values: &[T], what: &str) -> Result<T> {
    let value = values.get((number as usize).wrapping_sub(1)).copied();
    value.ok_or_else(|| Error::Argument(format!("{number} is not a {what}")))
}

const SPACES: [cuvet::Space; 4] =
    [cuvet::Space::Host, cuvet::Space::Pinned, cuvet::Space::Device, cuvet::Space::Shared];

fn to_space(space: cuvet_space) -> Result<cuvet::Space> {
    numbered(space, &SPACES, "cuvet_space")
}

fn to_side(side: cuvet_side) -> Result<cuvet::Location> {
    numbered(side, &[cuvet::Location::Host, cuvet::Location::Device], "cuvet_side")
}

#[inline(always)]
fn non_null<T>(argument: Option<T>, name: &str) -> Result<T> {
    #[cold]
    fn null(name: &str) -> Error {
        Error::Argument(format!("`{name}` is null"))
    }

    argument.ok_or_else(|| null(name))
}

/// Clears a pointer that is yet to be computed, so that a failure leaves it null.
fn cleared<T>(out: Option<&mut MaybeUninit<*mut T>>) -> Result<&mut *mut T> {
    Ok(non_null(out, "out")?.write(std::ptr::null_mut()))
}

fn boxed<T>(value: T) -> *mut T {
    Box::into_raw(Box::new(value))
}

/// # Safety
/// `pointer` is null or a C string.
unsafe fn text<'a>(pointer: *const c_char) -> Option<Cow<'a, str>> {
    // SAFETY: the caller's promise.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_string_lossy())
}

/// # Safety
/// As for [`RawStream::new`].
unsafe fn raw(stream: *mut c_void) -> RawStream {
    // SAFETY: the caller's promise.
    unsafe { RawStream::new(stream as usize) }
}
