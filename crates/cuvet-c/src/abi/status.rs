//! Error codes, and the boundary that no panic crosses.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::{Error, Result};

/// What a call returns. Later versions may add codes.
pub type cuvet_status = u32;
pub const CUVET_OK: cuvet_status = 0;
/// A null handle, an unknown constant, a bad alignment, a range out of bounds and the like.
pub const CUVET_ERROR_ARGUMENT: cuvet_status = 1;
/// The message says who holds the memory.
pub const CUVET_ERROR_OUT_OF_MEMORY: cuvet_status = 2;
/// There is no GPU, or no device of that number.
pub const CUVET_ERROR_NO_DEVICE: cuvet_status = 3;
/// The address is not a live block of this allocator, as in a second free.
pub const CUVET_ERROR_NOT_LIVE: cuvet_status = 4;
/// A loan of an array is in the way.
pub const CUVET_ERROR_IN_USE: cuvet_status = 5;
/// The stream is capturing a graph.
pub const CUVET_ERROR_CAPTURING: cuvet_status = 6;
/// A driver call failed.
pub const CUVET_ERROR_DRIVER: cuvet_status = 7;
/// The device faulted in earlier work, and cannot be used again.
pub const CUVET_ERROR_FAULT: cuvet_status = 8;
/// A bug in cuvet.
pub const CUVET_ERROR_INTERNAL: cuvet_status = 9;

thread_local! {
    static MESSAGE: RefCell<CString> = RefCell::default();
}

fn status(error: &Error) -> cuvet_status {
    use cuvet::Error::*;
    match error {
        _ if error.is_out_of_memory() => CUVET_ERROR_OUT_OF_MEMORY,
        Error::Library(NoGpu { .. } | NoSuchDevice { .. }) => CUVET_ERROR_NO_DEVICE,
        Error::Library(Capturing) => CUVET_ERROR_CAPTURING,
        Error::Library(Fault(_)) => CUVET_ERROR_FAULT,
        Error::Driver(failure) if failure.code.is_sticky() => CUVET_ERROR_FAULT,
        Error::Library(Driver(_)) | Error::Driver(_) => CUVET_ERROR_DRIVER,
        Error::Library(_) | Error::Argument(_) => CUVET_ERROR_ARGUMENT,
        Error::NotLive { .. } => CUVET_ERROR_NOT_LIVE,
        Error::InUse(_) => CUVET_ERROR_IN_USE,
    }
}

pub(super) fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

#[inline]
pub(super) fn catch_errors(body: impl FnOnce() -> Result<()>) -> cuvet_status {
    let run = || body().map_or_else(|error| fail(status(&error), &error), |()| CUVET_OK);
    catch_unwind(AssertUnwindSafe(run))
        .unwrap_or_else(|_| fail(CUVET_ERROR_INTERNAL, &"cuvet panicked: see standard error"))
}

#[cold]
fn fail(status: cuvet_status, reason: &dyn Display) -> cuvet_status {
    let message = reason.to_string();
    // Static destructors run after this thread's locals have gone.
    _ = MESSAGE.try_with(|last| last.replace(c_text(&message)));
    status
}

pub(super) fn destroy<T>(handle: Option<Box<T>>) {
    catch_errors(|| {
        drop(handle);
        Ok(())
    });
}

/// The reason for this thread's latest failure, valid until its next. Never null.
#[unsafe(no_mangle)]
pub extern "C" fn cuvet_last_error() -> *const c_char {
    MESSAGE.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"the thread is ending".as_ptr())
}

/// Frees text that a call of this library has handed out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuvet_text_free(text: *mut c_char) {
    if !text.is_null() {
        // SAFETY: it came from `CString::into_raw`.
        drop(unsafe { CString::from_raw(text) });
    }
}
