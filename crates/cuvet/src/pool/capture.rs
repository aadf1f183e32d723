//! Allocating while a stream captures a graph.
//!
//! A graph uses the same addresses at every launch. So each stream of each capture gets an arena of
//! its own, which never counts as idle. Blocks are reused within the capture in that stream's order,
//! and nothing else gets the memory until the user says that the graph is gone.

use super::{Block, Pool};
use crate::device::{call, succeeded_unless};
use crate::error::{Error, Result};
use crate::stream::{StreamRef, Target};
use crate::{Device, lock};
use cuvet_driver::*;
use rustc_hash::FxHashMap;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

/// What a graph's arenas belong to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Owner {
    /// One capture, by the driver's id.
    Capture(u64),
    /// A [`GraphMemory`](super::GraphMemory).
    Shared(u64),
}

#[derive(Default)]
pub(super) struct Captures {
    /// The state for each stream of each owner, by the stream's handle.
    states: Mutex<FxHashMap<(Owner, usize), StreamRef>>,
    /// The addresses of withheld blocks that the checker still takes to be live.
    unannounced: Mutex<Vec<u64>>,
}

impl Captures {
    /// Whether `state` is the one for the capture that `stream` is in.
    pub fn is_state_of(&self, device: &Device, stream: CUstream, state: StreamRef) -> bool {
        let Ok(id) = capture_id(device, stream) else { return false };
        let key = (Owner::Capture(id), stream.0);
        lock(&self.states).get(&key).is_some_and(|own| own.slot == state.slot)
    }

    /// Tells the checker of a block's free only when the graphs' memory goes.
    pub fn announce_later(&self, address: u64) {
        lock(&self.unannounced).push(address);
    }

    /// Tells the checker of the frees that were kept from it.
    fn announce_frees(&self, device: &Device) {
        if let Some(checker) = device.0.checker {
            for address in lock(&self.unannounced).drain(..) {
                checker.release(address);
            }
        }
    }

    /// Lets the graphs' arenas count as idle.
    pub fn release(&self, device: &Device) {
        for (_, state) in lock(&self.states).drain() {
            device.0.streams.leave(state);
        }
    }

    /// Lets one owner's arenas count as idle.
    pub fn release_owner(&self, device: &Device, owner: Owner) {
        for (_, state) in lock(&self.states).extract_if(|key, _| key.0 == owner) {
            device.0.streams.leave(state);
        }
    }

    pub fn state(&self, device: &Device, owner: Owner, stream: CUstream) -> Result<StreamRef> {
        let (key, mut states) = ((owner, stream.0), lock(&self.states));
        if let Some(state) = states.get(&key) {
            return Ok(state);
        }
        let state = device.0.streams.enter(Target::Graph)?;
        states.insert(key, state);
        Ok(state)
    }
}

/// The stream must be alive. It is an error if it has no capture of its own that can still succeed.
pub(crate) fn capture_id(device: &Device, stream: CUstream) -> Result<u64> {
    let (mut status, mut id) = (CU_STREAM_CAPTURE_STATUS_NONE, 0);
    // SAFETY: the stream is alive, and the pointers are to locals or are optional.
    let outcome = unsafe {
        call!(
            device.context(),
            cuStreamGetCaptureInfo_v2(
                stream,
                &mut status,
                &mut id,
                null_mut(),
                null_mut(),
                null_mut()
            )
        )
    };
    let has_answered = succeeded_unless(outcome, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)?;
    if has_answered && status == CU_STREAM_CAPTURE_STATUS_ACTIVE {
        Ok(id)
    } else {
        Err(Error::Capturing)
    }
}

impl Pool {
    /// `stream` must be alive and capturing.
    #[cold]
    pub(super) fn allocate_for_graph(
        &self,
        size: usize,
        align: usize,
        name: Option<Arc<str>>,
        stream: CUstream,
    ) -> Result<Block> {
        let owner = Owner::Capture(capture_id(self.device(), stream)?);
        let state = self.core().backend.captures.state(self.device(), owner, stream)?;
        self.allocate_in(size, align, name, state).map_err(Error::during_capture)
    }

    /// Lets the memory that captured graphs use be reused: blocks that were allocated during a
    /// capture, once they are freed, and blocks that were freed during one. Until then the pool keeps
    /// it for the graphs, and does not give its memory back even when it is dropped.
    ///
    /// # Safety
    /// No stream may be capturing with this pool's blocks. No graph that was captured with them may
    /// be running, or be launched again.
    pub unsafe fn release_captured(&self) {
        let captures = &self.core().backend.captures;
        captures.announce_frees(self.device());
        captures.release(self.device());
        self.core().release_withheld();
    }
}
