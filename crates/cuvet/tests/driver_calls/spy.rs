//! The simulated device behind a table that records each call, and can make one of them fail.

use cuvet::{Device, Result};
use cuvet_driver::{CUDA_ERROR_UNKNOWN, CUDA_SUCCESS, CUresult};
use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_void};
use std::sync::{Mutex, PoisonError};

#[derive(Default)]
pub struct Record {
    /// Each call, and whether it succeeded.
    pub calls: Vec<(&'static str, bool)>,
    /// The index of the call that is to fail, and how.
    pub failure: Option<(usize, CUresult)>,
    /// What the checker was told.
    pub announcements: Vec<String>,
}

thread_local! {
    pub static RECORD: RefCell<Record> = RefCell::default();
}

/// Every call that the library makes takes at most eleven integers, and both of our processors'
/// calling conventions let a function ignore arguments beyond its own.
type Entry =
    unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, u64, u64, u64, u64, u64) -> CUresult;

fn forward(name: &'static str, [a, b, c, d, e, f, g, h, i, j, k]: [u64; 11]) -> CUresult {
    let failure = RECORD
        .with_borrow(|record| record.failure.filter(|(index, _)| *index == record.calls.len()));
    // SAFETY: the arguments are those that the library gave for this call.
    let real = || unsafe {
        std::mem::transmute::<*const c_void, Entry>(cuvet_sim::symbol(name).unwrap())(
            a, b, c, d, e, f, g, h, i, j, k,
        )
    };
    let result = failure.map_or_else(real, |(_, result)| result);
    RECORD.with_borrow_mut(|record| record.calls.push((name, result == CUDA_SUCCESS)));
    result
}

macro_rules! watch {
    ($($name:ident)*) => {
        /// Only these are resolved, so a call that is not listed fails the tests.
        fn watched(name: &str) -> Option<*const c_void> {
            $(
                #[allow(non_snake_case)]
                extern "C" fn $name(
                    a: u64, b: u64, c: u64, d: u64, e: u64, f: u64, g: u64, h: u64, i: u64, j: u64, k: u64,
                ) -> CUresult {
                    forward(stringify!($name), [a, b, c, d, e, f, g, h, i, j, k])
                }
                if name == stringify!($name) {
                    return Some($name as Entry as *const c_void);
                }
            )*
            None
        }
    };
}

watch! {
    cuInit cuDeviceGetCount cuDeviceGet cuDeviceGetName cuDeviceTotalMem_v2 cuDeviceGetAttribute
    cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease_v2 cuCtxPushCurrent_v2 cuCtxPopCurrent_v2
    cuCtxSynchronize cuThreadExchangeStreamCaptureMode cuModuleLoadDataEx cuModuleUnload
    cuModuleGetFunction cuFuncGetParamInfo cuLaunchKernel cuMemGetInfo_v2 cuMemAlloc_v2
    cuMemAllocManaged cuMemFree_v2 cuMemHostAlloc cuMemFreeHost cuMemPrefetchAsync cuMemAdvise
    cuMemcpyAsync cuMemsetD8Async cuMemsetD16Async cuMemsetD32Async cuMemGetAllocationGranularity
    cuMemAddressReserve cuMemAddressFree cuMemCreate cuMemRelease cuMemMap cuMemUnmap cuMemSetAccess
    cuStreamCreate cuStreamDestroy_v2 cuStreamQuery cuStreamSynchronize cuStreamWaitEvent
    cuStreamGetId cuStreamIsCapturing cuEventCreate cuEventDestroy_v2 cuEventRecord cuEventQuery cuEventSynchronize
}

fn announce(line: String) {
    RECORD.with_borrow_mut(|record| record.announcements.push(line));
}

unsafe extern "C" fn block(address: u64, size: u64, pool: *const c_char, name: *const c_char) {
    // SAFETY: the library passes C strings, or null for no name.
    let text = |text: *const c_char| (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    announce(format!("block {address:#x} {size} {:?} {:?}", text(pool), text(name)));
}

extern "C" fn release(address: u64) {
    announce(format!("release {address:#x}"));
}

extern "C" fn stale(copy: u64, address: u64, size: u64, is_on_host: u32) {
    let (start, side) = (address - copy, if is_on_host == 0 { "device" } else { "host" });
    announce(format!("stale {:?} on {side}", start..start + size));
}

extern "C" fn current(copy: u64, address: u64, size: u64) {
    announce(format!("current {:?}", address - copy..address - copy + size));
}

extern "C" fn range(_: u64, _: u64, _: *const c_char) {
    announce("range".into());
}

pub const FAILURES: [CUresult; 2] = [CUDA_ERROR_UNKNOWN, cuvet_driver::CUDA_ERROR_OUT_OF_MEMORY];

/// Runs `program` on a thread and a device of its own, and returns what it did.
pub fn observe(
    with_checker: bool,
    failure: Option<(usize, CUresult)>,
    program: impl FnOnce(Device) -> Result<()> + Send,
) -> (Result<()>, Record) {
    // While one is open, opening the device again would share it.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let resolve = |name: &str| match name {
        "cuvetPoolBlock" if with_checker => Some(block as *const c_void),
        "cuvetPoolRelease" if with_checker => Some(release as *const c_void),
        "cuvetPoolRange" if with_checker => Some(range as *const c_void),
        "cuvetCopyStale" if with_checker => Some(stale as *const c_void),
        "cuvetCopyCurrent" if with_checker => Some(current as *const c_void),
        _ => watched(name),
    };
    let run = || {
        RECORD.with_borrow_mut(|record| record.failure = failure);
        // SAFETY: each entry forwards to the simulated device's call of that name, or fails.
        (unsafe { Device::from_symbols(resolve, 0) }.and_then(program), RECORD.take())
    };
    std::thread::scope(|scope| scope.spawn(run).join().unwrap())
}
