//! Memory, pools and events that processes share.

use std::ffi::c_void;

use cuvet_driver::*;

use crate::boundary::Out;
use crate::c::*;

entry_points! {
    fn cudaIpcGetMemHandle(handle: Out<CUipcMemHandle>, address: Address) {
        in_context!(cuIpcGetMemHandle(handle.pointer()?, address))
    }

    fn cudaIpcOpenMemHandle(out: Out<Address>, handle: CUipcMemHandle, flags: u32) {
        in_context!(cuIpcOpenMemHandle_v2(out.pointer()?, handle, flags))
    }

    fn cudaIpcCloseMemHandle(address: Address) {
        in_context!(cuIpcCloseMemHandle(address))
    }

    fn cudaIpcGetEventHandle(handle: Out<CUipcEventHandle>, event: CUevent) {
        in_context!(cuIpcGetEventHandle(handle.pointer()?, event))
    }

    fn cudaIpcOpenEventHandle(event: Out<CUevent>, handle: CUipcEventHandle) {
        in_context!(cuIpcOpenEventHandle(event.pointer()?, handle))
    }

    fn cudaMemPoolExportToShareableHandle(
        handle: *mut c_void, pool: CUmemoryPool, kind: cudaMemAllocationHandleType, flags: u32,
    ) {
        in_context!(cuMemPoolExportToShareableHandle(handle, pool, kind, flags.into()))
    }

    fn cudaMemPoolImportFromShareableHandle(
        pool: Out<CUmemoryPool>, handle: *mut c_void, kind: cudaMemAllocationHandleType, flags: u32,
    ) {
        in_context!(cuMemPoolImportFromShareableHandle(pool.pointer()?, handle, kind, flags.into()))
    }

    fn cudaMemPoolExportPointer(data: Out<CUmemPoolPtrExportData>, address: Address) {
        in_context!(cuMemPoolExportPointer(data.pointer()?, address))
    }

    fn cudaMemPoolImportPointer(out: Out<Address>, pool: CUmemoryPool, data: *mut CUmemPoolPtrExportData) {
        in_context!(cuMemPoolImportPointer(out.pointer()?, pool, data))
    }
}
