//! The streams that were made or adopted here, by handle.
//!
//! Every allocation looks one up, and a lock would cost as much as the allocation. So a table of
//! slots answers for most handles with no lock, and the map for those that collide.

use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Arc, PoisonError, RwLock, RwLockWriteGuard};

use cuvet::Stream;
use rustc_hash::FxHashMap;

use crate::{Error, RawStream, Result};

const SLOTS: usize = 256;

/// It changes only while the map is locked for writing.
#[derive(Default)]
struct Slot {
    /// 0 if the slot is vacant. The default stream is never listed.
    handle: AtomicUsize,
    stream: AtomicPtr<Stream>,
    /// How many more of the map's streams belong in this slot.
    collisions: AtomicUsize,
}

type Map = FxHashMap<RawStream, Arc<Stream>>;

pub(crate) struct KnownStreams {
    slots: [Slot; SLOTS],
    map: RwLock<Map>,
}

impl KnownStreams {
    pub fn new() -> Self {
        Self { slots: std::array::from_fn(|_| Slot::default()), map: RwLock::default() }
    }

    #[inline]
    fn slot(&self, raw: RawStream) -> &Slot {
        let hash = (raw.pointer() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        &self.slots[hash as usize % SLOTS]
    }

    fn map_mut(&self) -> RwLockWriteGuard<'_, Map> {
        self.map.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// The result is for use during one call that names the stream.
    #[inline]
    pub fn find(&self, raw: RawStream) -> Option<&Stream> {
        let slot = self.slot(raw);
        let stream = if slot.handle.load(Ordering::Acquire) == raw.pointer() as usize {
            slot.stream.load(Ordering::Relaxed)
        } else if slot.collisions.load(Ordering::Relaxed) == 0 {
            return None;
        } else {
            Arc::as_ptr(&self.share(raw)?)
        };
        // SAFETY: the map keeps the stream until it is released, which no call may overlap.
        unsafe { stream.as_ref() }
    }

    pub fn share(&self, raw: RawStream) -> Option<Arc<Stream>> {
        self.map.read().unwrap_or_else(PoisonError::into_inner).get(&raw).cloned()
    }

    /// Does nothing if the handle is known already.
    pub fn insert(&self, raw: RawStream, make: impl FnOnce() -> Result<Stream>) -> Result<()> {
        let (slot, mut map) = (self.slot(raw), self.map_mut());
        if map.contains_key(&raw) {
            return Ok(());
        }
        let stream = Arc::new(make()?);
        if slot.handle.load(Ordering::Relaxed) == 0 {
            slot.stream.store(Arc::as_ptr(&stream).cast_mut(), Ordering::Relaxed);
            slot.handle.store(raw.pointer() as usize, Ordering::Release);
        } else {
            slot.collisions.fetch_add(1, Ordering::Relaxed);
        }
        map.insert(raw, stream);
        Ok(())
    }

    pub fn remove(&self, raw: RawStream) -> Result<Arc<Stream>> {
        let (slot, mut map) = (self.slot(raw), self.map_mut());
        if map.get(&raw).is_some_and(|stream| Arc::strong_count(stream) > 1) {
            return Err(Error::InUse("an array is still lent on the stream".into()));
        }
        let Some(stream) = map.remove(&raw) else {
            return Err(Error::Argument("the stream was not made or adopted here".into()));
        };
        if slot.handle.load(Ordering::Relaxed) == raw.pointer() as usize {
            slot.handle.store(0, Ordering::Relaxed);
        } else {
            slot.collisions.fetch_sub(1, Ordering::Relaxed);
        }
        Ok(stream)
    }
}
