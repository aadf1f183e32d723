//! Handles and their settings.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use cuvet_driver::{CU_STREAM_CAPTURE_STATUS_NONE, CUstream};

use super::status::{Result, Status, valid};
use crate::boundary::Out;
use crate::context::{self, lock};

/// A `cublasHandle_t`.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Handle(usize);

#[derive(Clone, Copy, Default)]
pub struct Settings {
    pub stream: CUstream,
    /// Whether scalars are passed by device addresses.
    pub has_device_scalars: bool,
    /// Whether matrices may be on the host too, as cuBLASXt allows.
    pub takes_host_memory: bool,
    /// Only reported: no mode lowers the precision here.
    math_mode: u32,
}

static HANDLES: Mutex<BTreeMap<Handle, Settings>> = Mutex::new(BTreeMap::new());

impl Handle {
    fn with<T>(self, action: impl FnOnce(&mut Settings) -> T) -> Result<T> {
        lock(&HANDLES).get_mut(&self).map(action).ok_or(Status::NOT_INITIALIZED)
    }

    /// The settings for a call that computes, which a graph cannot hold.
    pub fn ready(self) -> Result<Settings> {
        let settings = self.with(|settings| *settings)?;
        if is_capturing(settings.stream)? {
            crate::boundary::report_lack(c"cuBLAS calls in a captured graph");
            return Err(Status::NOT_SUPPORTED);
        }
        Ok(settings)
    }
}

fn is_capturing(stream: CUstream) -> crate::errors::Result<bool> {
    let mut status = CU_STREAM_CAPTURE_STATUS_NONE;
    in_context!(cuStreamIsCapturing(stream, &mut status))?;
    Ok(status != CU_STREAM_CAPTURE_STATUS_NONE)
}

fn give<T>(out: Out<T>, value: T) -> Result {
    out.set(value).map_err(|_| Status::INVALID_VALUE)
}

blas_calls! {
    fn cublasCreate(out: Out<Handle>) {
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        context::current().map_err(|_| Status::NOT_INITIALIZED)?;
        let handle = Handle(NEXT.fetch_add(1, Ordering::Relaxed));
        give(out, handle)?;
        lock(&HANDLES).insert(handle, Settings::default());
        Ok(())
    }

    fn cublasDestroy(handle: Handle) {
        lock(&HANDLES).remove(&handle).map(drop).ok_or(Status::NOT_INITIALIZED)
    }

    fn cublasSetStream(handle: Handle, stream: CUstream) {
        handle.with(|settings| settings.stream = stream)
    }

    fn cublasGetStream(handle: Handle, stream: Out<CUstream>) {
        give(stream, handle.with(|settings| settings.stream)?)
    }

    fn cublasSetPointerMode(handle: Handle, mode: u32) {
        valid(mode <= 1)?;
        handle.with(|settings| settings.has_device_scalars = mode == 1)
    }

    fn cublasGetPointerMode(handle: Handle, mode: Out<u32>) {
        give(mode, handle.with(|settings| settings.has_device_scalars.into())?)
    }

    fn cublasSetMathMode(handle: Handle, mode: u32) {
        handle.with(|settings| settings.math_mode = mode)
    }

    fn cublasGetMathMode(handle: Handle, mode: Out<u32>) {
        give(mode, handle.with(|settings| settings.math_mode)?)
    }
}
