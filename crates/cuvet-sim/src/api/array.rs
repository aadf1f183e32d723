//! CUDA arrays, and copies of their first row.

use cuvet_driver::*;

use super::copy::{End, Request};
use crate::abi::{In, Out};
use crate::call::Call;
use crate::failure::{Outcome, valid};
use crate::machine::new_handle;
use crate::memory::Kind;
use crate::texture::{Array, element};

fn make(call: &mut Call, handle: Out<CUarray>, descriptor: CUDA_ARRAY3D_DESCRIPTOR) -> Outcome {
    let context = call.current()?;
    handle.check()?;
    let is_layered = descriptor.Flags & CUDA_ARRAY3D_LAYERED != 0;
    if descriptor.Flags & CUDA_ARRAY3D_CUBEMAP != 0 {
        let cubes = if is_layered { (descriptor.Depth / 6).max(1) } else { 1 };
        valid(descriptor.Width == descriptor.Height && descriptor.Depth == 6 * cubes)?;
    }
    valid(descriptor.Width > 0 && (descriptor.Height > 0 || descriptor.Depth == 0 || is_layered))?;
    let (_, element_size) = element(descriptor.Format, descriptor.NumChannels)?;
    call.forbid_unsafe_call()?;
    let mut array = Array { context, address: 0, element_size, descriptor };
    let size = array.extent_in_bytes().into_iter().fold(1, u64::saturating_mul);
    let device = call.context(context)?.device;
    array.address = call.memory.allocate(size, Kind::Variable, context, device)?;
    let new = CUarray(new_handle());
    call.arrays.insert(new, array);
    handle.set(new)
}

pub fn create(
    call: &mut Call,
    handle: Out<CUarray>,
    descriptor: In<CUDA_ARRAY3D_DESCRIPTOR>,
) -> Outcome {
    make(call, handle, descriptor.get()?)
}

pub fn create_flat(
    call: &mut Call,
    handle: Out<CUarray>,
    descriptor: In<CUDA_ARRAY_DESCRIPTOR>,
) -> Outcome {
    let CUDA_ARRAY_DESCRIPTOR { Width, Height, Format, NumChannels } = descriptor.get()?;
    make(
        call,
        handle,
        CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth: 0, Format, NumChannels, Flags: 0 },
    )
}

pub fn descriptor(
    call: &mut Call,
    descriptor: Out<CUDA_ARRAY3D_DESCRIPTOR>,
    handle: CUarray,
) -> Outcome {
    descriptor.set(call.array(handle)?.descriptor)
}

pub fn flat_descriptor(
    call: &mut Call,
    descriptor: Out<CUDA_ARRAY_DESCRIPTOR>,
    handle: CUarray,
) -> Outcome {
    let CUDA_ARRAY3D_DESCRIPTOR { Width, Height, Depth, Format, NumChannels, .. } =
        call.array(handle)?.descriptor;
    valid(Depth == 0)?;
    descriptor.set(CUDA_ARRAY_DESCRIPTOR { Width, Height, Format, NumChannels })
}

pub fn destroy(call: &mut Call, handle: CUarray) -> Outcome {
    super::allocate::release(call, call.array(handle)?.address, |kind| kind == Kind::Variable)?;
    call.arrays.remove(&handle);
    Ok(())
}

fn row(call: &Call, array: CUarray, offset: usize, size: u64) -> Outcome<End> {
    End::in_array(call, array, [offset, 0, 0], [size, 1, 1])
}

pub fn from_host(
    call: &mut Call,
    array: CUarray,
    offset: usize,
    source: u64,
    size: u64,
) -> Outcome {
    Request::linear(row(call, array, offset, size)?, End::anywhere(source), size).run(call, None)
}

pub fn from_host_async(
    call: &mut Call,
    array: CUarray,
    offset: usize,
    source: u64,
    size: u64,
    stream: CUstream,
) -> Outcome {
    Request::linear(row(call, array, offset, size)?, End::anywhere(source), size)
        .run(call, Some(stream))
}

pub fn from_device(
    call: &mut Call,
    array: CUarray,
    offset: usize,
    source: u64,
    size: u64,
) -> Outcome {
    Request::linear(row(call, array, offset, size)?, End::device(source), size).run(call, None)
}

pub fn to_host(call: &mut Call, target: u64, array: CUarray, offset: usize, size: u64) -> Outcome {
    Request::linear(End::anywhere(target), row(call, array, offset, size)?, size).run(call, None)
}

pub fn to_host_async(
    call: &mut Call,
    target: u64,
    array: CUarray,
    offset: usize,
    size: u64,
    stream: CUstream,
) -> Outcome {
    Request::linear(End::anywhere(target), row(call, array, offset, size)?, size)
        .run(call, Some(stream))
}

pub fn to_device(
    call: &mut Call,
    target: u64,
    array: CUarray,
    offset: usize,
    size: u64,
) -> Outcome {
    Request::linear(End::device(target), row(call, array, offset, size)?, size).run(call, None)
}

pub fn between(
    call: &mut Call,
    target: CUarray,
    to: usize,
    source: CUarray,
    from: usize,
    size: u64,
) -> Outcome {
    Request::linear(row(call, target, to, size)?, row(call, source, from, size)?, size)
        .run(call, None)
}
