//! Streams.

mod event;
mod foreign;
mod state;
mod table;

pub use event::Event;
pub(crate) use foreign::Progress;
pub(crate) use state::{
    Epoch, StreamRef, Target, ask_about, is_capturing, is_explicit, is_outside_capture,
};
pub(crate) use table::{MAX_STREAMS, StreamTable};

use crate::Device;
use crate::device::call;
use crate::error::{Error, Result};
use cuvet_driver::*;
use std::ffi::c_void;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

struct Owner {
    device: Device,
    state: StreamRef,
    handle: CUstream,
    /// For a stream that is not ours to destroy, whatever keeps it alive.
    keep_alive: Option<KeepAlive>,
}

type KeepAlive = Box<dyn Send + Sync + UnwindSafe + RefUnwindSafe>;

/// A queue of device work. Clones are the same stream, and dropping the last waits for its work.
#[derive(Clone)]
pub struct Stream(Arc<Owner>);

fn destroy(device: &Device, handle: CUstream) {
    // SAFETY: the stream is ours, and is not used again.
    device
        .context()
        .release("cuStreamDestroy_v2", |driver| unsafe { driver.cuStreamDestroy_v2(handle) });
}

impl Stream {
    pub(crate) fn create(device: &Device) -> Result<Self> {
        let mut handle = CUstream::NULL;
        // SAFETY: `handle` is writable.
        unsafe { call!(device.context(), cuStreamCreate(&mut handle, CU_STREAM_NON_BLOCKING)) }?;
        Self::adopt(device, handle, None).inspect_err(|_| destroy(device, handle))
    }

    fn adopt(device: &Device, handle: CUstream, keep_alive: Option<KeepAlive>) -> Result<Self> {
        let state = device.0.streams.enter(Target::Live(handle))?;
        Ok(Self(Arc::new(Owner { device: device.clone(), state, handle, keep_alive })))
    }

    /// Uses a `cudaStream_t` that other code owns. Null is the legacy default stream.
    ///
    /// Each call makes a stream that a pool keeps apart from all others, so keep the result.
    ///
    /// # Safety
    /// `raw` must be a stream of `device`'s primary context, and outlive the result and its clones.
    pub unsafe fn borrow_raw(device: &Device, raw: *mut c_void) -> Result<Self> {
        Self::borrow(device, raw, Box::new(()))
    }

    pub(crate) fn borrow(device: &Device, raw: *mut c_void, keep_alive: KeepAlive) -> Result<Self> {
        device.check()?;
        if CUstream(raw as usize) == CU_STREAM_PER_THREAD {
            let reason = "the per-thread default stream is a different stream on each thread";
            return Err(Error::Unsupported { reason });
        }
        let stream = Self::adopt(device, CUstream(raw as usize), Some(keep_alive))?;
        stream.state().expose();
        Ok(stream)
    }

    /// The `cudaStream_t`, for other libraries. They could begin a graph capture on it, so from
    /// now on each allocation and free on this stream asks the driver whether they have.
    pub fn raw(&self) -> *mut c_void {
        self.state().expose();
        self.handle().0 as *mut c_void
    }

    /// Spares a borrowed stream, or one whose [`Self::raw`] handle has been taken, the question to
    /// the driver about graph capture in each allocation and free.
    ///
    /// # Safety
    /// The stream must never be capturing while this library uses it. The default stream never is.
    /// But while a stream that synchronises with it is capturing, a copy or launch on it spoils the
    /// capture.
    pub unsafe fn assume_never_captured(&self) {
        self.state().assume_never_captured();
    }

    /// Whether the stream itself is capturing, which the legacy default stream never is.
    #[inline]
    pub(crate) fn is_capturing(&self) -> Result<bool> {
        // SAFETY: the stream is alive.
        Ok(self.state().can_capture()
            && unsafe { is_capturing(self.device().context(), self.handle()) }?)
    }

    /// Whether [`Self::is_capturing`] gives `Ok(false)`.
    #[inline(always)]
    pub(crate) fn is_outside_capture(&self) -> bool {
        // SAFETY: the stream is alive.
        !self.state().can_capture()
            || unsafe { is_outside_capture(self.device().context(), self.handle()) }
    }

    #[inline]
    pub(crate) fn handle(&self) -> CUstream {
        self.0.handle
    }

    #[inline]
    pub(crate) fn state(&self) -> StreamRef {
        self.0.state
    }

    /// Its device.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// A small number that no other stream of its device has at the same time.
    #[inline]
    pub fn id(&self) -> usize {
        self.state().slot
    }

    /// Waits for all the work queued so far.
    pub fn synchronize(&self) -> Result<()> {
        self.state().drain(self.device().context())
    }

    /// Whether all the work queued so far has finished.
    pub fn is_idle(&self) -> Result<bool> {
        self.state().is_idle(self.device().context())
    }

    /// An event after the work queued so far.
    pub fn record(&self) -> Result<Event> {
        self.state().record(self.device(), CU_EVENT_DEFAULT)
    }

    /// Makes later work on this stream wait for `event`. The host does not wait.
    pub fn wait(&self, event: &Event) -> Result<()> {
        self.device().check_same(&event.device, "event")?;
        self.state().refuse_capture(self.device().context())?;
        // SAFETY: the stream and the event are alive.
        unsafe {
            call!(self.device().context(), cuStreamWaitEvent(self.handle(), event.handle(), 0))
        }
    }

    /// Makes later work on this stream wait for the work of `epoch`.
    pub(crate) fn follow(&self, epoch: &Epoch) -> Result<()> {
        if epoch.stream.slot == self.id() || epoch.is_finished() {
            return Ok(());
        }
        self.wait(&epoch.stream.record(self.device(), CU_EVENT_DISABLE_TIMING)?)
    }
}

impl PartialEq for Stream {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Stream {}

impl std::fmt::Debug for Stream {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Stream({})", self.id())
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        self.state.drain_to_release(self.device.context());
        self.device.0.streams.leave(self.state);
        if self.keep_alive.is_none() {
            destroy(&self.device, self.handle);
        }
    }
}
