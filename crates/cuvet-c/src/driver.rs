//! The driver calls that are made on streams of which the library knows nothing.

use std::ffi::c_void;

use cuvet::{Advice, Location, Select};
use cuvet_driver::*;

use crate::Result;

/// A `cudaStream_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RawStream(usize);

impl RawStream {
    /// The legacy default stream.
    pub const DEFAULT: Self = Self(0);

    /// # Safety
    /// Whenever the result is passed to a device's calls, it must be a live stream of that
    /// device's primary context, or one of CUDA's default streams.
    pub unsafe fn new(handle: usize) -> Self {
        const LEGACY: usize = 1;
        if handle == LEGACY { Self::DEFAULT } else { Self(handle) }
    }

    pub(crate) fn of(stream: &cuvet::Stream) -> Self {
        Self(stream.raw() as usize)
    }

    pub fn pointer(self) -> *mut c_void {
        self.0 as *mut c_void
    }

    fn handle(self) -> CUstream {
        CUstream(self.0)
    }
}

/// A primary context, which an open [`cuvet::Device`] must keep alive.
pub(crate) struct Context {
    driver: Driver,
    device: CUdevice,
    handle: CUcontext,
}

impl Context {
    /// Makes the same choice of driver as [`cuvet::Device::open_nth`].
    pub fn find(select: Select, ordinal: u32) -> Result<Self> {
        let loaded = (select != Select::Simulated).then(Driver::open_default);
        let driver = match loaded {
            Some(Ok(driver)) => driver,
            _ => Driver::from_resolver(cuvet_sim::symbol),
        };
        let (mut device, mut handle) = Default::default();
        // SAFETY: the pointers are to locals, and the release undoes only this retain.
        unsafe {
            driver.cuDeviceGet(&mut device, ordinal as i32).check("cuDeviceGet")?;
            let retained = driver.cuDevicePrimaryCtxRetain(&mut handle, device);
            retained.check("cuDevicePrimaryCtxRetain")?;
            driver.cuDevicePrimaryCtxRelease_v2(device).check("cuDevicePrimaryCtxRelease")?;
        }
        Ok(Self { driver, device, handle })
    }

    fn while_current<T>(&self, body: impl FnOnce(&Driver) -> Result<T>) -> Result<T> {
        // SAFETY: the context is alive.
        unsafe { self.driver.cuCtxPushCurrent_v2(self.handle) }.check("cuCtxPushCurrent")?;
        let outcome = body(&self.driver);
        // SAFETY: the pointer is to a temporary, and this undoes the push.
        _ = unsafe { self.driver.cuCtxPopCurrent_v2(&mut CUcontext::default()) };
        outcome
    }

    pub fn is_capturing(&self, stream: RawStream) -> Result<bool> {
        let mut status = CU_STREAM_CAPTURE_STATUS_NONE;
        self.while_current(|driver| {
            // SAFETY: the stream is alive and `status` is writable.
            let asked = unsafe { driver.cuStreamIsCapturing(stream.handle(), &mut status) };
            Ok(asked.check("cuStreamIsCapturing")?)
        })?;
        Ok(status != CU_STREAM_CAPTURE_STATUS_NONE)
    }

    /// Makes later work on `follower` wait for the work now queued on `leader`.
    pub fn order(&self, leader: RawStream, follower: RawStream) -> Result<()> {
        // SAFETY: both streams are alive, and the driver keeps a destroyed event for its waits.
        self.while_current(|driver| unsafe {
            let mut event = CUevent::NULL;
            driver.cuEventCreate(&mut event, CU_EVENT_DISABLE_TIMING).check("cuEventCreate")?;
            let recorded = driver.cuEventRecord(event, leader.handle()).check("cuEventRecord");
            let waited = recorded.and_then(|()| {
                driver.cuStreamWaitEvent(follower.handle(), event, 0).check("cuStreamWaitEvent")
            });
            _ = driver.cuEventDestroy_v2(event);
            Ok(waited?)
        })
    }

    fn ordinal_of(&self, side: Location) -> CUdevice {
        if side == Location::Host { CU_DEVICE_CPU } else { self.device }
    }

    /// The range must lie in managed memory.
    pub fn advise(&self, start: u64, size: usize, advice: Advice) -> Result<()> {
        let (code, side) = match advice {
            Advice::Prefer(side) => (CU_MEM_ADVISE_SET_PREFERRED_LOCATION, side),
            Advice::AccessedBy(side) => (CU_MEM_ADVISE_SET_ACCESSED_BY, side),
            _ => (CU_MEM_ADVISE_SET_READ_MOSTLY, Location::Device),
        };
        self.while_current(|driver| {
            // SAFETY: advice changes no contents.
            let advised = unsafe { driver.cuMemAdvise(start, size, code, self.ordinal_of(side)) };
            Ok(advised.check("cuMemAdvise")?)
        })
    }

    /// The range must lie in managed memory.
    pub fn prefetch(&self, start: u64, size: usize, to: Location, on: RawStream) -> Result<()> {
        let target = self.ordinal_of(to);
        self.while_current(|driver| {
            // SAFETY: the stream is alive, and a move changes no contents.
            let moved = unsafe { driver.cuMemPrefetchAsync(start, size, target, on.handle()) };
            Ok(moved.check("cuMemPrefetchAsync")?)
        })
    }
}
