//! The part of a stream that buffers and pools remember.
//!
//! A state outlives its stream and passes to a later one. A stream is drained before it leaves, so
//! whatever waits on the state for the old stream's work is at worst too careful.

use super::Event;
use super::foreign::Progress;
use crate::device::{Context, call, succeeded_unless};
use crate::error::{Error, Result};
use crate::{Device, lock};
use cuvet_driver::*;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard};

/// States are recycled and never freed, so that remembering one costs no reference count.
pub(crate) type StreamRef = &'static StreamState;

/// What a state stands for at present.
pub(crate) enum Target {
    /// Nothing. It counts as idle.
    Vacant,
    /// A stream that stays alive until it leaves.
    Live(CUstream),
    /// A stream that may be destroyed at any time, so that only its recorded events can be asked.
    Foreign(Arc<Progress>),
    /// A captured graph, which may be launched at any time and so is never idle.
    Graph,
}

/// Code outside this library has the handle.
const EXPOSED: u8 = 1;
/// [`Stream::capture`](crate::Stream::capture) is under way.
const RECORDING: u8 = 2;

/// Aligned so that threads on different streams write to different cache lines.
#[repr(align(128))]
pub(crate) struct StreamState {
    /// A small number that no other state of the device has.
    pub slot: usize,
    target: RwLock<Target>,
    /// The ways in which it could be capturing: [`EXPOSED`] and [`RECORDING`].
    capture_flags: AtomicU8,
    /// Code outside this library has promised not to begin a capture.
    is_never_captured: AtomicBool,
    is_legacy: AtomicBool,
    is_graph: AtomicBool,
    /// Goes up whenever the host asks whether the stream is idle.
    epoch: AtomicU64,
    /// All work of this epoch and of earlier ones has finished.
    finished_epoch: AtomicU64,
    pub graphs: Graphs,
}

/// A stream's live [`Graph`](crate::Graph)s, any of which may be launched on it at any time.
#[derive(Default)]
pub(crate) struct Graphs {
    count: AtomicUsize,
    /// The latest work on their buffers by each other stream, which the next launch must follow.
    other_uses: Mutex<Vec<Epoch>>,
}

impl Graphs {
    pub fn add(&self) {
        self.count.fetch_add(1, Ordering::AcqRel);
    }

    pub fn remove(&self) {
        self.count.fetch_sub(1, Ordering::AcqRel);
    }

    pub fn exist(&self) -> bool {
        self.count.load(Ordering::Acquire) > 0
    }

    pub fn note_other_use(&self, epoch: Epoch) {
        let mut uses = lock(&self.other_uses);
        uses.retain(|known| known.stream.slot != epoch.stream.slot);
        uses.push(epoch);
    }

    pub fn follow_other_uses(&self, follow: impl FnMut(&Epoch) -> Result<()>) -> Result<()> {
        let mut uses = lock(&self.other_uses);
        uses.iter().try_for_each(follow)?;
        uses.clear();
        Ok(())
    }
}

/// The work that had been queued on a stream at some moment. Taking one is a single load.
#[derive(Clone, Copy)]
pub(crate) struct Epoch {
    pub stream: StreamRef,
    number: u64,
}

impl Epoch {
    /// The driver orders the calls on a stream. So if another thread's wait came too early to cover
    /// the work that this thread has queued, this load sees the epoch that the wait began.
    #[inline]
    pub fn now(stream: StreamRef) -> Self {
        Self { stream, number: stream.epoch.load(Ordering::SeqCst) }
    }

    /// Whether the host has already seen this work finish.
    #[inline]
    pub fn is_finished(&self) -> bool {
        self.stream.finished_epoch.load(Ordering::Acquire) >= self.number
    }
}

/// Both null and `CU_STREAM_LEGACY` name the legacy default stream.
pub(crate) fn is_legacy(stream: CUstream) -> bool {
    stream.is_null() || stream == CU_STREAM_LEGACY
}

/// Whether the handle names one stream whichever context is current, as no default stream's does.
#[inline(always)]
pub(crate) fn is_explicit(stream: CUstream) -> bool {
    stream.0 > CU_STREAM_PER_THREAD.0
}

/// Calls the driver about a stream. Only the default streams need a current context to say which
/// they are, so the others are spared the four calls that set it unless the driver insists.
#[inline]
pub(crate) fn ask_about(
    context: &Context,
    stream: CUstream,
    name: &'static str,
    mut ask: impl FnMut(&Driver) -> CUresult,
) -> Result<()> {
    if is_explicit(stream) {
        let result = ask(&context.driver);
        if result != CUDA_ERROR_INVALID_CONTEXT {
            return context.check_result(name, result);
        }
    }
    context.call(name, ask)
}

/// Whether a stream is capturing. The legacy stream counts as capturing while one that synchronises
/// with it is, since using it then would spoil that capture.
///
/// # Safety
/// The stream must be alive.
#[inline]
pub(crate) unsafe fn is_capturing(context: &Context, stream: CUstream) -> Result<bool> {
    let mut status = CU_STREAM_CAPTURE_STATUS_NONE;
    // SAFETY: the stream is alive and `status` is writable.
    let ask = |driver: &Driver| unsafe { driver.cuStreamIsCapturing(stream, &mut status) };
    let outcome = ask_about(context, stream, "cuStreamIsCapturing", ask);
    let is_usable = succeeded_unless(outcome, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)?;
    Ok(!is_usable || status != CU_STREAM_CAPTURE_STATUS_NONE)
}

/// Whether [`is_capturing`] gives `Ok(false)`. The fast paths ask this, since making and dropping a
/// `Result` costs half as much as the driver's answer.
///
/// # Safety
/// The stream must be alive.
#[inline(always)]
pub(crate) unsafe fn is_outside_capture(context: &Context, stream: CUstream) -> bool {
    #[cold]
    unsafe fn ask_in_context(context: &Context, stream: CUstream) -> bool {
        // SAFETY: the caller's promise.
        matches!(unsafe { is_capturing(context, stream) }, Ok(false))
    }

    let mut status = CU_STREAM_CAPTURE_STATUS_NONE;
    // SAFETY: the stream is alive and `status` is writable.
    unsafe {
        if is_explicit(stream)
            && context.driver.cuStreamIsCapturing(stream, &mut status) == CUDA_SUCCESS
        {
            status == CU_STREAM_CAPTURE_STATUS_NONE
        } else {
            ask_in_context(context, stream)
        }
    }
}

impl StreamState {
    pub(super) fn new(slot: usize) -> Self {
        Self {
            slot,
            target: RwLock::new(Target::Vacant),
            capture_flags: AtomicU8::new(0),
            is_never_captured: AtomicBool::new(false),
            is_legacy: AtomicBool::new(false),
            is_graph: AtomicBool::new(false),
            epoch: AtomicU64::new(1),
            finished_epoch: AtomicU64::new(0),
            graphs: Graphs::default(),
        }
    }

    /// A live stream cannot be destroyed while the result is held.
    fn target(&self) -> RwLockReadGuard<'_, Target> {
        self.target.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn set_target(&self, target: Target) {
        self.capture_flags.store(0, Ordering::Release);
        self.is_never_captured.store(false, Ordering::Release);
        self.is_legacy
            .store(matches!(target, Target::Live(it) if is_legacy(it)), Ordering::Release);
        self.is_graph.store(matches!(target, Target::Graph), Ordering::Release);
        *self.target.write().unwrap_or_else(PoisonError::into_inner) = target;
    }

    pub fn expose(&self) {
        if !self.is_never_captured.load(Ordering::Acquire) {
            self.capture_flags.fetch_or(EXPOSED, Ordering::AcqRel);
        }
    }

    pub fn assume_never_captured(&self) {
        self.is_never_captured.store(true, Ordering::Release);
        self.capture_flags.fetch_and(!EXPOSED, Ordering::AcqRel);
    }

    pub fn set_recording(&self, is_recording: bool) {
        if is_recording {
            self.capture_flags.fetch_or(RECORDING, Ordering::AcqRel);
        } else {
            self.capture_flags.fetch_and(!RECORDING, Ordering::AcqRel);
        }
    }

    #[inline]
    pub fn is_recording(&self) -> bool {
        self.capture_flags.load(Ordering::Acquire) & RECORDING != 0
    }

    #[inline]
    fn has_capture_flags(&self) -> bool {
        self.capture_flags.load(Ordering::Acquire) != 0
    }

    /// Whether it takes a driver call to know that the stream is not itself capturing.
    #[inline]
    pub fn can_capture(&self) -> bool {
        self.has_capture_flags() && !self.is_legacy.load(Ordering::Acquire)
    }

    #[inline]
    pub fn is_graph(&self) -> bool {
        self.is_graph.load(Ordering::Acquire)
    }

    /// The stream's handle, if it is capturing.
    pub fn capturing_handle(&self, context: &Context) -> Result<Option<CUstream>> {
        if self.can_capture()
            && let Target::Live(handle) = *self.target()
            // SAFETY: the stream is alive.
            && unsafe { is_capturing(context, handle) }?
        {
            return Ok(Some(handle));
        }
        Ok(None)
    }

    /// Fails if work that is queued now would be captured, or would spoil a capture.
    #[inline]
    pub fn refuse_capture(&self, context: &Context) -> Result<()> {
        if self.has_capture_flags() {
            self.check_usable(&self.target(), context)?;
        }
        Ok(())
    }

    /// Fails if a call about the stream's progress would spoil a capture. For the legacy stream that
    /// may be another stream's, whatever was promised of this one.
    fn check_usable(&self, target: &Target, context: &Context) -> Result<()> {
        let is_capturing = match *target {
            Target::Live(handle) if self.has_capture_flags() || is_legacy(handle) => {
                // SAFETY: the stream is alive.
                unsafe { is_capturing(context, handle) }?
            }
            Target::Graph => true,
            _ => false,
        };
        if is_capturing { Err(Error::Capturing) } else { Ok(()) }
    }

    /// Starts a new epoch, and notes that the last has finished if `is_idle` says so.
    fn observe(
        &self,
        context: &Context,
        is_idle: impl FnOnce(&Target) -> Result<bool>,
    ) -> Result<bool> {
        let target = self.target();
        self.check_usable(&target, context)?;
        let epoch = self.epoch.fetch_add(1, Ordering::SeqCst);
        let is_idle = is_idle(&target)?;
        if is_idle {
            self.finished_epoch.fetch_max(epoch, Ordering::AcqRel);
        }
        Ok(is_idle)
    }

    pub fn is_idle(&self, context: &Context) -> Result<bool> {
        self.observe(context, |target| match target {
            Target::Live(handle) => {
                // SAFETY: the stream is alive.
                let outcome = unsafe { call!(context, cuStreamQuery(*handle)) };
                succeeded_unless(outcome, CUDA_ERROR_NOT_READY)
            }
            Target::Foreign(progress) => progress.is_idle(),
            Target::Vacant | Target::Graph => Ok(true),
        })
    }

    /// Waits until the stream is idle.
    pub fn drain(&self, context: &Context) -> Result<()> {
        self.observe(context, |target| {
            match target {
                // SAFETY: the stream is alive.
                Target::Live(handle) => unsafe { call!(context, cuStreamSynchronize(*handle)) }?,
                Target::Foreign(progress) => progress.drain(context)?,
                Target::Vacant | Target::Graph => {}
            }
            Ok(true)
        })?;
        Ok(())
    }

    /// Waits by any means, for a caller that is about to free memory and cannot report a failure.
    /// Returns false if the stream is capturing, so that the memory may yet be used.
    pub fn drain_to_release(&self, context: &Context) -> bool {
        match self.drain(context) {
            Ok(()) => {}
            Err(Error::Capturing) => return false,
            Err(_) => {
                // SAFETY: the call takes no arguments. If it fails too, nothing runs any more.
                context.release("cuCtxSynchronize", |driver| unsafe { driver.cuCtxSynchronize() })
            }
        }
        true
    }

    /// An event after the work now queued. Without a live stream, it counts as complete: only a
    /// pool's blocks are ever used on the other targets.
    pub fn record(&self, device: &Device, flags: u32) -> Result<Event> {
        let target = self.target();
        self.check_usable(&target, device.context())?;
        let event = Event::create(device, flags)?;
        if let Target::Live(handle) = *target {
            // SAFETY: the event and the stream are alive.
            unsafe { call!(device.context(), cuEventRecord(event.handle(), handle)) }?;
        }
        Ok(event)
    }

    /// What is known of the stream's progress, if it is a foreign one.
    pub fn foreign_progress(&self) -> Option<Arc<Progress>> {
        match &*self.target() {
            Target::Foreign(progress) => Some(Arc::clone(progress)),
            _ => None,
        }
    }
}
