//! Devices, streams, prefetch and advice.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use cuvet::{Advice, Location, Outcome, Select};

use super::*;
use crate::Device;

/// Which driver to use.
pub type cuvet_select = u32;
/// `libcuda.so.1` if it loads, as it always does under `cuvet run`; else the simulated device.
pub const CUVET_SELECT_ANY: cuvet_select = 1;
/// `libcuda.so.1`, or an error.
pub const CUVET_SELECT_GPU: cuvet_select = 2;
/// A simulated device inside this library, which the program's own CUDA calls do not see.
pub const CUVET_SELECT_SIMULATED: cuvet_select = 3;

/// What a prefetch or a piece of advice did.
pub type cuvet_outcome = u32;
/// A move was queued.
pub const CUVET_MOVED: cuvet_outcome = 1;
/// Memory in this space lives on that side.
pub const CUVET_ALREADY_THERE: cuvet_outcome = 2;
/// Memory in this space does not move.
pub const CUVET_DOES_NOT_APPLY: cuvet_outcome = 3;
/// The driver took the advice.
pub const CUVET_ADVISED: cuvet_outcome = 4;

/// How shared memory will be used.
pub type cuvet_advice = u32;
/// It is rarely written, so each side may keep a copy.
pub const CUVET_READ_MOSTLY: cuvet_advice = 1;
/// It is best kept on that side.
pub const CUVET_PREFER_HOST: cuvet_advice = 2;
pub const CUVET_PREFER_DEVICE: cuvet_advice = 3;
/// It is to be kept mapped for that side, wherever it is.
pub const CUVET_ACCESSED_BY_HOST: cuvet_advice = 4;
pub const CUVET_ACCESSED_BY_DEVICE: cuvet_advice = 5;

/// Opens a device's primary context, which CUDA's runtime uses too.
#[unsafe(no_mangle)]
pub extern "C" fn cuvet_device_open(
    select: cuvet_select,
    ordinal: u32,
    out: Option<&mut MaybeUninit<*mut Device>>,
) -> cuvet_status {
    catch_errors(|| {
        let out = cleared(out)?;
        let choices = [Select::Any, Select::Gpu, Select::Simulated];
        *out = boxed(Device::open(numbered(select, &choices, "cuvet_select")?, ordinal)?);
        Ok(())
    })
}

/// What was made from the device stays usable.
#[unsafe(no_mangle)]
pub extern "C" fn cuvet_device_close(device: Option<Box<Device>>) {
    destroy(device);
}

/// Waits for all the device's work.
#[unsafe(no_mangle)]
pub extern "C" fn cuvet_device_synchronize(device: Option<&Device>) -> cuvet_status {
    catch_errors(|| non_null(device, "device")?.wait(None))
}

/// Makes a non-blocking `cudaStream_t`, already adopted. Only `cuvet_stream_release` may destroy it.
#[unsafe(no_mangle)]
pub extern "C" fn cuvet_stream_create(
    device: Option<&Device>,
    out: Option<&mut MaybeUninit<*mut c_void>>,
) -> cuvet_status {
    catch_errors(|| {
        let out = cleared(out)?;
        *out = non_null(device, "device")?.create_stream()?.pointer();
        Ok(())
    })
}

/// Promises that a stream lives until `cuvet_stream_release`. Any stream works without this, but
/// only an adopted one can be given to `cuvet_record_use`, and arrays use it with no event.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuvet_stream_adopt(
    device: Option<&Device>,
    stream: *mut c_void,
) -> cuvet_status {
    // SAFETY: the caller keeps the stream alive.
    catch_errors(|| unsafe { non_null(device, "device")?.adopt(raw(stream)) })
}

/// Promises that a stream which was made or adopted here never captures a graph. A pool's calls on it
/// then ask the driver nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuvet_stream_assume_never_captured(
    device: Option<&Device>,
    stream: *mut c_void,
) -> cuvet_status {
    // SAFETY: the caller passes a live stream, and keeps the promise.
    catch_errors(|| unsafe { non_null(device, "device")?.assume_never_captured(raw(stream)) })
}

/// Waits for a stream, then destroys it if cuvet made it, or forgets it if it was adopted. No other
/// call may be using it meanwhile.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuvet_stream_release(
    device: Option<&Device>,
    stream: *mut c_void,
) -> cuvet_status {
    // SAFETY: the caller passes a live stream, which no other call is using.
    catch_errors(|| unsafe { non_null(device, "device")?.release(raw(stream)) })
}

/// Waits for a stream's work.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuvet_stream_synchronize(
    device: Option<&Device>,
    stream: *mut c_void,
) -> cuvet_status {
    // SAFETY: the caller passes a live stream.
    catch_errors(|| non_null(device, "device")?.wait(Some(unsafe { raw(stream) })))
}

/// Queues a move of part of any allocation of cuvet's, if its space is one that moves. Otherwise
/// the driver is not called, so no error is left behind. `outcome` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuvet_prefetch(
    device: Option<&Device>,
    start: *const c_void,
    size: usize,
    to: cuvet_side,
    stream: *mut c_void,
    outcome: Option<&mut MaybeUninit<cuvet_outcome>>,
) -> cuvet_status {
    catch_errors(|| {
        // SAFETY: the caller passes a live stream.
        let stream = unsafe { raw(stream) };
        let done =
            non_null(device, "device")?.prefetch(start as u64, size, to_side(to)?, stream)?;
        write_outcome(done, outcome);
        Ok(())
    })
}

/// Passes advice on part of any allocation of cuvet's to the driver, if its space is one that moves.
/// `outcome` may be null.
#[unsafe(no_mangle)]
pub extern "C" fn cuvet_advise(
    device: Option<&Device>,
    start: *const c_void,
    size: usize,
    advice: cuvet_advice,
    outcome: Option<&mut MaybeUninit<cuvet_outcome>>,
) -> cuvet_status {
    let choices = [
        Advice::ReadMostly,
        Advice::Prefer(Location::Host),
        Advice::Prefer(Location::Device),
        Advice::AccessedBy(Location::Host),
        Advice::AccessedBy(Location::Device),
    ];
    catch_errors(|| {
        let advice = numbered(advice, &choices, "cuvet_advice")?;
        write_outcome(non_null(device, "device")?.advise(start as u64, size, advice)?, outcome);
        Ok(())
    })
}

fn write_outcome(done: Outcome, out: Option<&mut MaybeUninit<cuvet_outcome>>) {
    if let Some(out) = out {
        out.write(match done {
            Outcome::Moved => CUVET_MOVED,
            Outcome::Advised => CUVET_ADVISED,
            Outcome::AlreadyThere => CUVET_ALREADY_THERE,
            _ => CUVET_DOES_NOT_APPLY,
        });
    }
}
