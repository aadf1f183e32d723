//! Telling `cuvet run` about blocks, which it could not otherwise tell apart, and about stale copies.

use crate::placement::{Span, align_up, span_len};
use std::ffi::{CStr, CString, c_char, c_void};

type BlockFn = unsafe extern "C" fn(u64, u64, *const c_char, *const c_char);
type ReleaseFn = unsafe extern "C" fn(u64);
type RangeFn = unsafe extern "C" fn(u64, u64, *const c_char);
type StaleFn = unsafe extern "C" fn(u64, u64, u64, u32);
type CurrentFn = unsafe extern "C" fn(u64, u64, u64);

/// The checker's entry points, which NVIDIA's driver does not export.
#[derive(Clone, Copy)]
pub(crate) struct Checker {
    block: BlockFn,
    release: ReleaseFn,
    range: RangeFn,
    stale: StaleFn,
    current: CurrentFn,
}

pub(super) fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

impl Checker {
    /// Unused bytes after a block, so that its end is never the next one's start. A block that is
    /// aligned to a page of the host's also gets the rest of its last page.
    pub fn gap(size: u64, align: u64) -> u32 {
        let padded = size + 256;
        (if align >= 4096 { align_up(padded, 4096) } else { padded } - size) as u32
    }

    /// # Safety
    /// Symbols of these names, if `resolve` has them, must be the agent's.
    pub unsafe fn find(resolve: impl Fn(&str) -> Option<*const c_void>) -> Option<Self> {
        use std::mem::transmute;
        // SAFETY: these are the signatures that the agent exports.
        unsafe {
            Some(Self {
                block: transmute::<*const c_void, BlockFn>(resolve("cuvetPoolBlock")?),
                release: transmute::<*const c_void, ReleaseFn>(resolve("cuvetPoolRelease")?),
                range: transmute::<*const c_void, RangeFn>(resolve("cuvetPoolRange")?),
                stale: transmute::<*const c_void, StaleFn>(resolve("cuvetCopyStale")?),
                current: transmute::<*const c_void, CurrentFn>(resolve("cuvetCopyCurrent")?),
            })
        }
    }

    pub fn range(&self, span: &Span, pool: &CStr) {
        // SAFETY: `pool` is a C string, which the agent copies.
        unsafe { (self.range)(span.start, span_len(span), pool.as_ptr()) }
    }

    #[cold]
    pub fn block(&self, start: u64, size: u64, pool: &CStr, name: Option<&str>) {
        let name = name.map(c_text);
        let name = name.as_deref().map_or(std::ptr::null(), CStr::as_ptr);
        // SAFETY: `pool` is a C string and `name` is one or null; the agent copies both.
        unsafe { (self.block)(start, size, pool.as_ptr(), name) }
    }

    /// `part` of the array's copy that starts at `copy` is about to change in another copy.
    pub fn stale(&self, copy: u64, part: &Span, is_on_host: bool) {
        // SAFETY: the call takes no pointers.
        unsafe { (self.stale)(copy, part.start, span_len(part), is_on_host.into()) }
    }

    /// `part` is about to be brought up to date, or freed.
    pub fn current(&self, copy: u64, part: &Span) {
        // SAFETY: the call takes no pointers.
        unsafe { (self.current)(copy, part.start, span_len(part)) }
    }

    #[cold]
    pub fn release(&self, start: u64) {
        // SAFETY: the call takes no pointers.
        unsafe { (self.release)(start) }
    }
}
