//! The functions that PyTorch's `CUDAPluggableAllocator` calls.
//!
//! PyTorch never destroys a stream, so each one that it passes is adopted.

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};

use cuvet_c::{Error, RawStream, Result};

use super::exception::Exception;
use super::filter::CxxFilter;
use super::pools::{open_pools, pools_of, thrower};

/// Kept out of line, so that the exception crosses only a frame with nothing to drop. This library
/// may have another unwinder than PyTorch's, and neither can run the other's clean-up.
#[inline(never)]
fn attempt<T>(body: fn(T) -> Result<u64>, arguments: T) -> std::result::Result<u64, Exception> {
    let (message, is_out_of_memory) = match catch_unwind(AssertUnwindSafe(|| body(arguments))) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => (format!("cuvet: {error}"), error.is_out_of_memory()),
        Err(_) => ("cuvet panicked: see standard error".to_owned(), false),
    };
    // Without `torch_prepare`, PyTorch would not have these functions.
    let Some(thrower) = thrower() else { std::process::abort() };
    Err(thrower.prepare(&message, is_out_of_memory))
}

/// Runs `body`, and throws a failure as a C++ exception.
///
/// # Safety
/// The caller must be called from C++, and have nothing to drop.
unsafe fn or_throw<T>(body: fn(T) -> Result<u64>, arguments: T) -> u64 {
    match attempt(body, arguments) {
        Ok(value) => value,
        // SAFETY: the caller's promise, and this frame has nothing to drop.
        Err(exception) => unsafe {
            (exception.throw)(exception.object, exception.kind, exception.end)
        },
    }
}

/// For hooks that destructors call, which cannot report. A fault comes back from every later call.
fn ignoring_failure(body: impl FnOnce() -> Result<()>) {
    _ = catch_unwind(AssertUnwindSafe(body));
}

/// PyTorch takes null for a tensor's address, so a failure has to be a C++ exception.
///
/// Blocks get the pool's default alignment, as `cudaMalloc`'s. With PyTorch's own 512, a block may
/// not fit the hole that its like has left, and the pool then remaps pages in every step.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn cuvet_torch_allocate(size: usize, device: c_int, stream: usize) -> u64 {
    let body = |(size, device, stream): (usize, c_int, RawStream)| match size {
        0 => Ok(0),
        _ => pools_of(device as usize)?.allocate(size, stream),
    };
    // SAFETY: the caller is PyTorch, and the stream is one of its own.
    unsafe { or_throw(body, (size, device, RawStream::new(stream))) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuvet_torch_free(address: u64, _size: usize, device: c_int, stream: usize) {
    // SAFETY: the stream is the one that the block was allocated on.
    let stream = unsafe { RawStream::new(stream) };
    ignoring_failure(|| pools_of(device as usize)?.free(address, stream));
}

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn cuvet_torch_record_stream(address: u64, stream: usize) {
    // Tensors over other people's memory come here too, and no pool knows them.
    let body = |(address, stream): (u64, RawStream)| {
        for pools in open_pools() {
            if pools.record_use(address, stream)? {
                break;
            }
        }
        Ok(0)
    };
    // SAFETY: as in `cuvet_torch_allocate`.
    unsafe { or_throw(body, (address, RawStream::new(stream))) };
}

#[unsafe(no_mangle)]
extern "C" fn cuvet_torch_empty_cache() {
    for pools in open_pools() {
        ignoring_failure(|| {
            pools.release_unused()?;
            pools.ordinary().pool()?.trim(0)?;
            Ok(())
        });
    }
}

/// PyTorch would otherwise ignore the request.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn cuvet_torch_refuse_fraction(_fraction: f64, _device: c_int) {
    let body = |()| Err(Error::Argument("give the limit to cuvet.torch.use_pool".into()));
    // SAFETY: the caller is PyTorch.
    unsafe { or_throw(body, ()) };
}

/// `c10::MempoolId_t`, a `std::pair`.
#[repr(C)]
#[derive(Clone, Copy)]
struct MempoolId(u64, u64);

/// C++ passes a `std::function` by address.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn cuvet_torch_begin_pool(
    device: c_int,
    pool: MempoolId,
    filter: &mut CxxFilter,
) {
    let body = |(device, pool, filter): (c_int, MempoolId, &mut CxxFilter)| {
        let filter = filter.take();
        let accepts = move |stream: RawStream| filter.accepts(stream.pointer() as usize);
        pools_of(device as usize)?.begin((pool.0, pool.1), Box::new(accepts))?;
        Ok(0)
    };
    // SAFETY: the caller is PyTorch.
    unsafe { or_throw(body, (device, pool, filter)) };
}

#[unsafe(no_mangle)]
extern "C" fn cuvet_torch_end_pool(device: c_int, pool: MempoolId) {
    ignoring_failure(|| pools_of(device as usize)?.end((pool.0, pool.1)));
}

#[unsafe(no_mangle)]
extern "C" fn cuvet_torch_release_pool(device: c_int, pool: MempoolId) {
    ignoring_failure(|| pools_of(device as usize).map(|pools| pools.release((pool.0, pool.1))));
}
