//! Memory as one running piece of work sees it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{PoisonError, RwLock};

use cuvet_driver::*;

use super::{DeviceHeap, Home, Reach, Segment, pageable};
use crate::call::Call;
use crate::exec::{self, Region};
use crate::machine::Machine;

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    static stderr: *mut libc::FILE;
}

/// Used without the machine's lock, which it takes for each segment that it has not met before.
pub struct View {
    context: CUcontext,
    /// Copies also reach the plain allocations of other devices.
    is_copy: bool,
    /// The segments met so far, and whether each can be written. Holding them keeps their bytes.
    seen: RwLock<BTreeMap<u64, (Segment, bool)>>,
    /// The same for the program's own mappings.
    pageable: RwLock<Vec<(Range<u64>, bool)>>,
}

impl View {
    pub fn for_kernel(context: CUcontext) -> Self {
        Self { context, is_copy: false, seen: RwLock::default(), pageable: RwLock::default() }
    }

    pub fn for_copy(context: CUcontext) -> Self {
        Self { is_copy: true, ..Self::for_kernel(context) }
    }

    fn seen_region(&self, address: u64) -> Option<Region> {
        let seen = self.seen.read().unwrap_or_else(PoisonError::into_inner);
        let (_, (segment, writable)) = seen.range(..=address).next_back()?;
        let (run, host) = segment.range.contains(&address).then(|| segment.locate(address))?;
        Some(Region { start: run.start, len: run.end - run.start, host, writable: *writable })
    }

    fn pageable_region(&self, address: u64) -> Option<Region> {
        let mut known = self.pageable.write().unwrap_or_else(PoisonError::into_inner);
        if !known.iter().any(|(range, _)| range.contains(&address)) {
            known.push(pageable::mapping_at(address)?);
        }
        let (range, writable) = known.iter().find(|(range, _)| range.contains(&address))?;
        let (start, len) = (range.start, range.end - range.start);
        Some(Region { start, len, host: start as *mut u8, writable: *writable })
    }

    fn with_heap<T>(&self, action: impl FnOnce(&mut DeviceHeap) -> Option<T>) -> Option<T> {
        let machine = &mut *Call::begin()?;
        let context = machine.contexts.get_mut(&self.context)?;
        if context.heap.is_none() {
            let size = context.limits[CU_LIMIT_MALLOC_HEAP_SIZE as usize].max(1) as u64;
            let storage = machine.memory.place(Home::Variables(self.context, context.device), size);
            context.heap = Some(DeviceHeap::new(storage.ok()?));
        }
        action(context.heap.as_mut()?)
    }
}

impl Machine {
    /// The `CU_MEM_ACCESS_FLAGS_` that work in `context` has on a segment.
    pub fn access(&self, context: CUcontext, reach: Reach, is_copy: bool) -> u32 {
        let all = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        let Some(user) = self.contexts.get(&context) else { return 0 };
        match reach {
            Reach::Everyone { writable: true } => all,
            Reach::Everyone { writable: false } => CU_MEM_ACCESS_FLAGS_PROT_READ,
            Reach::Context(_) | Reach::Pool(_) if is_copy => all,
            Reach::Context(owner) => {
                let local = self.contexts.get(&owner).is_some_and(|own| own.device == user.device);
                if local || user.peers.contains(&owner) { all } else { 0 }
            }
            Reach::Pool(pool) => {
                self.pools.get(&pool).map_or(0, |pool| pool.grants[user.device as usize])
            }
            Reach::Granted(grants) if is_copy => grants.into_iter().max().unwrap_or(0),
            Reach::Granted(grants) => grants[user.device as usize],
        }
    }
}

/// Goes through C's streams, to stay in order with what the program prints there.
fn write_to(stream: *mut libc::FILE, text: &[u8]) {
    // SAFETY: the stream is one of the standard ones, and `text` is readable.
    unsafe {
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), stream);
        libc::fflush(stream);
    }
}

// SAFETY: `seen` holds the backing of each region until the view is dropped, and backings and
// segments both start on a page. Registered memory is the program's own, at its own address, and
// unregistering it waits for all work. The program vouches for pageable memory that it has kernels use.
unsafe impl exec::Memory for View {
    fn region(&self, address: u64) -> Option<Region> {
        self.seen_region(address).or_else(|| {
            let call = Call::begin()?;
            let Some(segment) = call.memory.segment_at(address).cloned() else {
                let is_pageable =
                    call.profile.has_pageable_access() && !call.memory.addresses.contains(address);
                drop(call);
                return if is_pageable { self.pageable_region(address) } else { None };
            };
            let access = call.access(self.context, segment.reach, self.is_copy);
            drop(call);
            if access == CU_MEM_ACCESS_FLAGS_PROT_NONE {
                return None;
            }
            let mut seen = self.seen.write().unwrap_or_else(PoisonError::into_inner);
            let writable = access == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
            seen.entry(segment.range.start).or_insert((segment, writable));
            drop(seen);
            self.seen_region(address)
        })
    }

    fn malloc(&self, size: u64) -> u64 {
        self.with_heap(|heap| heap.malloc(size)).unwrap_or(0)
    }

    fn free(&self, address: u64) -> bool {
        self.with_heap(|heap| Some(heap.free(address))).unwrap_or(false)
    }

    fn texture(&self, handle: u64) -> Option<exec::Texture> {
        Some(Call::begin()?.textures.get(&handle)?.texture)
    }

    fn set_condition(&self, handle: u64, value: u32) -> bool {
        let condition = Call::begin().and_then(|call| call.graphs.conditions.get(&handle).cloned());
        condition.inspect(|condition| condition.set(value)).is_some()
    }

    fn print(&self, text: &[u8]) {
        // SAFETY: the C library sets it before any of our code runs.
        write_to(unsafe { stdout }, text);
    }

    fn assertion_failed(&self, text: &[u8]) {
        // SAFETY: the C library sets it before any of our code runs.
        write_to(unsafe { stderr }, text);
    }
}
