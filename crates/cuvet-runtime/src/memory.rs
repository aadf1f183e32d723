//! Allocating, freeing and describing memory.

use std::ffi::c_void;

use cuvet_driver::*;

use crate::boundary::{Out, Stream, loaded};
use crate::c::*;
use crate::context::{self, validate};
use crate::errors::{Error, Result};

/// The runtime answers a request for no bytes with null, where the driver refuses it.
pub fn allocate(out: Out<u64>, size: usize, call: impl FnOnce(*mut u64) -> Result) -> Result {
    context::current()?;
    out.set(0)?;
    // The agent is still shown the request, so that it can say where a null pointer came from.
    if size == 0 && loaded()?.hook.is_none() {
        return Ok(());
    }
    match call(out.pointer()?) {
        Err(Error::INVALID_VALUE) if size == 0 => Ok(()),
        result => result,
    }
}

fn release(address: u64, call: impl FnOnce() -> Result) -> Result {
    context::current()?;
    if address == 0 { Ok(()) } else { call() }
}

#[repr(C)]
struct PointerAttributes {
    kind: u32,
    device: i32,
    on_device: u64,
    on_host: u64,
}

const UNREGISTERED: u32 = 0;
const MANAGED: u32 = 3;
const NO_DEVICE: i32 = -2;

fn describe(address: u64) -> Result<PointerAttributes> {
    let mut found = PointerAttributes { kind: UNREGISTERED, device: 0, on_device: 0, on_host: 0 };
    let mut managed = 0u32;
    let mut wanted = [
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
        CU_POINTER_ATTRIBUTE_HOST_POINTER,
        CU_POINTER_ATTRIBUTE_IS_MANAGED,
    ];
    let mut values: [*mut c_void; 5] = [
        (&raw mut found.kind).cast(),
        (&raw mut found.device).cast(),
        (&raw mut found.on_device).cast(),
        (&raw mut found.on_host).cast(),
        (&raw mut managed).cast(),
    ];
    in_context!(cuPointerGetAttributes(5, wanted.as_mut_ptr(), values.as_mut_ptr(), address))?;
    if managed != 0 {
        found.kind = MANAGED;
    } else if found.kind == UNREGISTERED {
        (found.device, found.on_host) = (NO_DEVICE, address);
    }
    Ok(found)
}

entry_points! {
    fn cudaMalloc(out: Out<Address>, size: usize) {
        allocate(out, size, |address| driver!(cuMemAlloc_v2(address, size)))
    }

    fn cudaMallocManaged(out: Out<Address>, size: usize, flags: u32 = cudaMemAttachGlobal) {
        allocate(out, size, |address| driver!(cuMemAllocManaged(address, size, flags)))
    }

    fn cudaMallocHost(out: Out<Address>, size: usize) {
        allocate(out, size, |address| driver!(cuMemHostAlloc(address.cast(), size, 0)))
    }

    fn cudaHostAlloc(out: Out<Address>, size: usize, flags: u32) {
        allocate(out, size, |address| driver!(cuMemHostAlloc(address.cast(), size, flags)))
    }

    fn cudaMallocAsync(out: Out<Address>, size: usize, stream: Stream) {
        allocate(out, size, |address| driver!(cuMemAllocAsync(address, size, stream.handle())))
    }

    fn cudaMallocFromPoolAsync(out: Out<Address>, size: usize, pool: CUmemoryPool, stream: Stream) {
        let stream = stream.handle();
        allocate(out, size, |address| driver!(cuMemAllocFromPoolAsync(address, size, pool, stream)))
    }

    fn cudaFree(address: Address) {
        release(address, || driver!(cuMemFree_v2(address)))
    }

    fn cudaFreeHost(address: Address) {
        release(address, || driver!(cuMemFreeHost(address as _)))
    }

    fn cudaFreeAsync(address: Address, stream: Stream) {
        release(address, || driver!(cuMemFreeAsync(address, stream.handle())))
    }

    fn cudaHostRegister(pointer: *mut c_void, size: usize, flags: u32) {
        in_context!(cuMemHostRegister_v2(pointer, size, flags))
    }

    fn cudaHostUnregister(pointer: *mut c_void) {
        in_context!(cuMemHostUnregister(pointer))
    }

    fn cudaHostGetDevicePointer(out: Out<Address>, host: *mut c_void, flags: u32) {
        in_context!(cuMemHostGetDevicePointer_v2(out.pointer()?, host, flags))
    }

    fn cudaDeviceGetDefaultMemPool(pool: Out<CUmemoryPool>, device: i32) {
        in_context!(cuDeviceGetDefaultMemPool(pool.pointer()?, validate(device)?))
    }

    fn cudaMemPoolSetAttribute(pool: CUmemoryPool, attribute: cudaMemPoolAttr, value: *mut c_void) {
        in_context!(cuMemPoolSetAttribute(pool, attribute, value))
    }

    fn cudaMemPoolGetAttribute(pool: CUmemoryPool, attribute: cudaMemPoolAttr, value: *mut c_void) {
        in_context!(cuMemPoolGetAttribute(pool, attribute, value))
    }

    fn cudaMemPoolTrimTo(pool: CUmemoryPool, keep: usize) {
        in_context!(cuMemPoolTrimTo(pool, keep))
    }

    fn cudaMemPoolCreate(pool: Out<CUmemoryPool>, properties: *const CUmemPoolProps) {
        in_context!(cuMemPoolCreate(pool.pointer()?, properties))
    }

    fn cudaMemPoolDestroy(pool: CUmemoryPool) {
        in_context!(cuMemPoolDestroy(pool))
    }

    fn cudaMemPoolSetAccess(pool: CUmemoryPool, access: *const CUmemAccessDesc, count: usize) {
        in_context!(cuMemPoolSetAccess(pool, access, count))
    }

    fn cudaDeviceGetMemPool(pool: Out<CUmemoryPool>, device: i32) {
        in_context!(cuDeviceGetMemPool(pool.pointer()?, validate(device)?))
    }

    fn cudaDeviceSetMemPool(device: i32, pool: CUmemoryPool) {
        in_context!(cuDeviceSetMemPool(validate(device)?, pool))
    }

    fn cudaMemGetInfo(available: *mut usize, total: *mut usize) {
        in_context!(cuMemGetInfo_v2(available, total))
    }

    fn cudaPointerGetAttributes(out: Out<PointerAttributes>, address: ConstAddress) {
        out.set(describe(address)?)
    }

    fn cudaMemPrefetchAsync(address: ConstAddress, size: usize, to: CUmemLocation, flags: u32, stream: Stream = 0) {
        in_context!(cuMemPrefetchAsync_v2(address, size, to, flags, stream.handle()))
    }

    fn cudaMemAdvise(address: ConstAddress, size: usize, advice: cudaMemoryAdvise, location: CUmemLocation) {
        in_context!(cuMemAdvise_v2(address, size, advice, location))
    }

    fn cudaStreamAttachMemAsync(stream: Stream, address: Address, size: usize = 0, flags: u32 = cudaMemAttachSingle) {
        in_context!(cuStreamAttachMemAsync(stream.handle(), address, size, flags))
    }

    fn cudaMemRangeGetAttribute(
        value: *mut c_void, value_size: usize, attribute: cudaMemRangeAttribute,
        address: ConstAddress, size: usize,
    ) {
        in_context!(cuMemRangeGetAttribute(value, value_size, attribute, address, size))
    }

    fn cudaHostGetFlags(flags: Out<u32>, host: *mut c_void) {
        in_context!(cuMemHostGetFlags(flags.pointer()?, host))
    }

    fn cudaMemPoolGetAccess(flags: Out<cudaMemAccessFlags>, pool: CUmemoryPool, location: *mut CUmemLocation) {
        in_context!(cuMemPoolGetAccess(flags.pointer()?, pool, location))
    }

    fn cudaMemGetDefaultMemPool(pool: Out<CUmemoryPool>, location: *mut CUmemLocation, kind: cudaMemAllocationType) {
        in_context!(cuMemGetDefaultMemPool(pool.pointer()?, location, kind))
    }

    fn cudaMemGetMemPool(pool: Out<CUmemoryPool>, location: *mut CUmemLocation, kind: cudaMemAllocationType) {
        in_context!(cuMemGetMemPool(pool.pointer()?, location, kind))
    }

    fn cudaMemSetMemPool(location: *mut CUmemLocation, kind: cudaMemAllocationType, pool: CUmemoryPool) {
        in_context!(cuMemSetMemPool(location, kind, pool))
    }
}
