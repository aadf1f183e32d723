//! The protection of host pages that hold nothing but a stale copy of a migrating array.
//!
//! A correct program never touches them. The first access opens the pages around it, and is then made.

use std::ffi::c_int;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rangemap::RangeSet;

use crate::sync::lock;

/// Each protected range splits a mapping, of which Linux allows some 65,000.
const MAX_RANGES: usize = 8192;

struct Pages {
    protected: RangeSet<u64>,
    /// Opened by a fault. Another thread may have met them just before.
    opened: RangeSet<u64>,
}

/// No access to the program's memory is made under this lock.
static PAGES: Mutex<Option<Pages>> = Mutex::new(None);
/// The bounds of all pages that were ever protected, so that other I/O takes no lock.
static LOWEST: AtomicU64 = AtomicU64::new(u64::MAX);
static HIGHEST: AtomicU64 = AtomicU64::new(0);

pub fn were_ever_protected() -> bool {
    HIGHEST.load(Ordering::Relaxed) != 0
}

fn page_size() -> u64 {
    // SAFETY: the call takes no pointers.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

fn set_protection(pages: &Range<u64>, protection: c_int) -> bool {
    // SAFETY: the pages are the program's pinned memory, to which the agent has no reference.
    unsafe { libc::mprotect(pages.start as _, (pages.end - pages.start) as usize, protection) == 0 }
}

/// Protects the pages that lie wholly in `bytes`. Returns false if that cannot be done.
pub fn protect(bytes: Range<u64>) -> bool {
    let page = page_size();
    let pages = bytes.start.next_multiple_of(page)..bytes.end / page * page;
    if pages.is_empty() {
        return true;
    }
    LOWEST.fetch_min(pages.start, Ordering::Relaxed);
    HIGHEST.fetch_max(pages.end, Ordering::Relaxed);
    let mut all = lock(&PAGES);
    let all = all.get_or_insert(Pages { protected: RangeSet::new(), opened: RangeSet::new() });
    let is_protected = all.protected.len() < MAX_RANGES && set_protection(&pages, libc::PROT_NONE);
    if is_protected {
        all.protected.insert(pages);
    }
    is_protected
}

/// Opens each protected page that has any of `bytes`.
pub fn open(bytes: Range<u64>) {
    let page = page_size();
    let pages = bytes.start / page * page..bytes.end.next_multiple_of(page);
    let Some(all) = &mut *lock(&PAGES) else { return };
    for found in all.protected.overlapping(&pages) {
        let part = found.start.max(pages.start)..found.end.min(pages.end);
        set_protection(&part, libc::PROT_READ | libc::PROT_WRITE);
    }
    all.protected.remove(pages.clone());
    all.opened.remove(pages);
}

impl Pages {
    fn open_for_access(&mut self, pages: Range<u64>) -> bool {
        self.protected.remove(pages.clone());
        self.opened.insert(pages.clone());
        set_protection(&pages, libc::PROT_READ | libc::PROT_WRITE)
    }
}

/// For a signal handler or the child of a `fork`, in which the lock may never be released.
fn with_pages<T>(work: impl FnOnce(&mut Pages) -> Option<T>) -> Option<T> {
    for _ in 0..1000 {
        match PAGES.try_lock() {
            Ok(mut all) => return work(all.as_mut()?),
            Err(_) => std::thread::sleep(Duration::from_millis(1)),
        }
    }
    None
}

/// Returns whether the fault came of these pages, which are now open.
pub fn open_after_fault(address: u64) -> bool {
    let open = |all: &mut Pages| {
        let pages = all.protected.get(&address).or(all.opened.get(&address))?.clone();
        Some(all.open_for_access(pages))
    };
    with_pages(open).unwrap_or(false)
}

/// Opens the first protected pages that `bytes` reach, and returns the first of the bytes there.
#[inline]
pub fn open_first(bytes: &Range<u64>) -> Option<u64> {
    let start = bytes.start.max(LOWEST.load(Ordering::Relaxed));
    if start >= bytes.end.min(HIGHEST.load(Ordering::Relaxed)) {
        return None;
    }
    with_pages(|all| {
        let pages = all.protected.overlapping(bytes).next()?.clone();
        all.open_for_access(pages.clone());
        Some(pages.start.max(bytes.start))
    })
}
