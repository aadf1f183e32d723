//! Stands in for libc's functions that read and write files. Linux would answer `EFAULT` for the
//! protected pages of a stale copy, so the use is reported here and the pages are opened first.

use std::ffi::{c_int, c_void};
use std::mem::transmute;

use libc::{FILE, iovec, off_t};

use super::stale_access::report;
use crate::host::next::Next;
use crate::host::stale_pages;
use crate::stack::Registers;

#[inline]
fn before_use(start: *const c_void, size: usize, is_write: bool) {
    let bytes = start as u64..(start as u64).saturating_add(size as u64);
    while let Some(address) = stale_pages::open_first(&bytes) {
        report(address, Registers::here(), Some(is_write));
    }
}

/// # Safety
/// `parts` must hold `count` of them, or the count must be one that Linux refuses.
unsafe fn before_writing_out(parts: *const iovec, count: c_int) {
    if stale_pages::were_ever_protected() && !parts.is_null() && count <= libc::UIO_MAXIOV {
        for index in 0..count {
            // SAFETY: the caller's promise.
            let iovec { iov_base, iov_len } = unsafe { *parts.add(index as usize) };
            before_use(iov_base, iov_len, false);
        }
    }
}

// libc's other names for the functions.
unsafe extern "C-unwind" {
    fn __write(file: c_int, from: *const c_void, size: usize) -> usize;
    fn __pwrite64(file: c_int, from: *const c_void, size: usize, at: off_t) -> usize;
    fn pwritev2(file: c_int, parts: *const iovec, count: c_int, at: off_t, flags: c_int) -> isize;
    fn _IO_fwrite(from: *const c_void, size: usize, count: usize, file: *mut FILE) -> usize;
    fn __read(file: c_int, to: *mut c_void, size: usize) -> usize;
    fn __pread64(file: c_int, to: *mut c_void, size: usize, at: off_t) -> usize;
    fn _IO_fread(to: *mut c_void, size: usize, count: usize, file: *mut FILE) -> usize;
}

/// # Safety
/// As `writev` requires.
unsafe fn write_parts(file: c_int, parts: *const iovec, count: c_int) -> usize {
    // SAFETY: the caller's promise. This offset stands for the file's own.
    unsafe { pwritev2(file, parts, count, -1, 0) as usize }
}

/// A cancelled thread unwinds through these functions, which have nothing to drop.
///
/// `$early` serves the constructors that run before the agent's, since a lookup there would free
/// the message that `dlerror` has for them.
macro_rules! stand_ins {
    ($($name:ident $next:ident $symbol:literal $early:ident ($($argument:ident: $type:ty),*) => $before:expr;)*) => {
        $(
        static $next: Next = Next::new($symbol);

        /// # Safety
        /// As libc's function requires.
        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $name($($argument: $type),*) -> usize {
            type Function = unsafe extern "C-unwind" fn($($type),*) -> usize;
            // SAFETY: that is the function's type, and the caller vouches for the arguments.
            unsafe {
                $before;
                match $next.known_address() {
                    Some(next) => transmute::<usize, Function>(next)($($argument),*),
                    None => $early($($argument),*),
                }
            }
        }
        )*

        /// A lookup is not safe in a signal handler, as most of these functions are.
        #[used]
        #[unsafe(link_section = ".init_array")]
        static ON_LOAD: extern "C" fn() = {
            extern "C" fn look_up() {
                $($next.address();)*
            }
            look_up
        };
    };
}

stand_ins! {
    write WRITE c"write" __write (file: c_int, from: *const c_void, size: usize)
        => before_use(from, size, false);
    pwrite PWRITE c"pwrite" __pwrite64 (file: c_int, from: *const c_void, size: usize, at: off_t)
        => before_use(from, size, false);
    pwrite64 PWRITE64 c"pwrite64" __pwrite64 (file: c_int, from: *const c_void, size: usize, at: off_t)
        => before_use(from, size, false);
    writev WRITEV c"writev" write_parts (file: c_int, parts: *const iovec, count: c_int)
        => before_writing_out(parts, count);
    fwrite FWRITE c"fwrite" _IO_fwrite (from: *const c_void, size: usize, count: usize, file: *mut FILE)
        => before_use(from, size.saturating_mul(count), false);
    read READ c"read" __read (file: c_int, to: *mut c_void, size: usize) => before_use(to, size, true);
    pread PREAD c"pread" __pread64 (file: c_int, to: *mut c_void, size: usize, at: off_t)
        => before_use(to, size, true);
    pread64 PREAD64 c"pread64" __pread64 (file: c_int, to: *mut c_void, size: usize, at: off_t)
        => before_use(to, size, true);
    fread FREAD c"fread" _IO_fread (to: *mut c_void, size: usize, count: usize, file: *mut FILE)
        => before_use(to, size.saturating_mul(count), true);
}
