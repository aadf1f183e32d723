//! The driver's API up to CUDA 13.5, one row for each call.
//!
//! ```text
//! cuEventRecord 2000 _ptsz (event: CUevent, stream: CUstream) => Order::Record { event, stream };
//! ```
//!
//! A row has the exported name, the release of CUDA that brought this signature, the suffix of its
//! form for per-thread default streams if it has one, its arguments, and what it does to memory and
//! order. That is an operation of the agent's (see its `operation` module), or one of these:
//!
//! | Effect | Meaning |
//! |---|---|
//! | `Nothing` | It neither touches the program's memory nor orders work. A failure is still recorded. |
//! | `Question` | The same, and frameworks make it so often that it goes straight to the driver. |
//! | `Obsolete` | It takes 32-bit addresses, and a 64-bit driver refuses it. |
//! | `Unfollowed` | It may do anything. The summary names it, as it does a call with no row. |
//!
//! Enumerations are `u32`, and a structure that cuvet does not read is `c_void`. Release 0 marks
//! an export that no header declares.

/// Expands to `consumer! { ROWS }`.
#[macro_export]
macro_rules! for_each_call { ($consumer:ident) => { $consumer! {
    // The driver itself, and tools.
    cuCheckpointOperationComplete 13040 (handle: Handle) => Nothing;
    cuCheckpointProcessCheckpoint 12080 (pid: i32, args: *mut c_void) => Nothing;
    cuCheckpointProcessGetRestoreThreadId 12080 (pid: i32, tid: *mut i32) => Nothing;
    cuCheckpointProcessGetState 12080 (pid: i32, state: *mut u32) => Nothing;
    cuCheckpointProcessLock 12080 (pid: i32, args: *mut c_void) => Nothing;
    cuCheckpointProcessRestore 12080 (pid: i32, args: *mut c_void) => Nothing;
    cuCheckpointProcessUnlock 12080 (pid: i32, args: *mut c_void) => Nothing;
    cuCoredumpDeregisterCompleteCallback 13020 (callback: Handle) => Nothing;
    cuCoredumpDeregisterStartCallback 13020 (callback: Handle) => Nothing;
    cuCoredumpGetAttribute 12010 (setting: u32, value: *mut c_void, size: *mut usize) => Nothing;
    cuCoredumpGetAttributeGlobal 12010 (setting: u32, value: *mut c_void, size: *mut usize) => Nothing;
    cuCoredumpRegisterCompleteCallback 13020 (callback: *const c_void, user_data: *mut c_void, callback_out: *mut Handle) => Nothing;
    cuCoredumpRegisterStartCallback 13020 (callback: *const c_void, user_data: *mut c_void, callback_out: *mut Handle) => Nothing;
    cuCoredumpSetAttribute 12010 (setting: u32, value: *mut c_void, size: *mut usize) => Nothing;
    cuCoredumpSetAttributeGlobal 12010 (setting: u32, value: *mut c_void, size: *mut usize) => Nothing;
    cudbgApiAttach 0 () => Question;
    cudbgApiDetach 0 () => Question;
    cudbgApiInit 0 () => Question;
    cudbgGetAPI 0 () => Question;
    cudbgGetAPIVersion 0 () => Question;
    cudbgMain 0 () => Question;
    cuDriverGetVersion 2020 (version: *mut i32) => Nothing;
    cuGetErrorName 6000 (code: CUresult, name: *mut *const c_char) => Nothing;
    cuGetErrorString 6000 (code: CUresult, text: *mut *const c_char) => Nothing;
    cuGetExportTable 3000 (table: *mut *const c_void, id: *const CUuuid) => Question;
    cuGetProcAddress 11030 (name: *const c_char, address: *mut *mut c_void, version: i32, flags: u64)
        => Setup::LookUp { name, address, status: None };
    cuGetProcAddress_v2 12000 _ptsz (name: *const c_char, address: *mut *mut c_void, version: i32, flags: u64, status: *mut u32)
        => Setup::LookUp { name, address, status };
    cuInit 2000 (flags: u32)
        => Setup::Initialize;
    cuLogsCurrent 12090 (iterator: *mut u32, flags: u32) => Nothing;
    cuLogsDumpToFile 12090 (iterator: *mut u32, path_to_file: *const c_char, flags: u32) => Nothing;
    cuLogsDumpToMemory 12090 (iterator: *mut u32, buffer: *mut c_char, size: *mut usize, flags: u32) => Nothing;
    cuLogsRegisterCallback 12090 (callback: CUlogsCallback, user_data: *mut c_void, handle: *mut CUlogsCallbackHandle) => Nothing;
    cuLogsUnregisterCallback 12090 (handle: CUlogsCallbackHandle) => Nothing;
    cuProfilerInitialize 4000 (settings: *const c_char, output: *const c_char, mode: u32) => Nothing;
    cuProfilerStart 4000 () => Nothing;
    cuProfilerStop 4000 () => Nothing;

    // Graphics and other APIs.
    cuDestroyExternalMemory 10000 (ext_mem: Handle) => Nothing;
    cuDestroyExternalSemaphore 10000 (ext_sem: Handle) => Nothing;
    cuDeviceGetNvSciSyncAttributes 10020 (nv_sci_sync_attr_list: *mut c_void, device: CUdevice, flags: i32) => Nothing;
    cuEGLApiInit 0 () => Nothing;
    cuEGLStreamConsumerAcquireFrame 7000 (conn: *mut Handle, cuda_resource: *mut Handle, stream: *mut CUstream, timeout: u32) => Nothing;
    cuEGLStreamConsumerConnect 7000 (conn: *mut Handle, stream: *mut c_void) => Nothing;
    cuEGLStreamConsumerConnectWithFlags 8000 (conn: *mut Handle, stream: *mut c_void, flags: u32) => Nothing;
    cuEGLStreamConsumerDisconnect 7000 (conn: *mut Handle) => Nothing;
    cuEGLStreamConsumerReleaseFrame 7000 (conn: *mut Handle, cuda_resource: Handle, stream: *mut CUstream) => Nothing;
    cuEGLStreamProducerConnect 7000 (conn: *mut Handle, stream: *mut c_void, width: i32, height: i32) => Nothing;
    cuEGLStreamProducerDisconnect 7000 (conn: *mut Handle) => Nothing;
    cuEGLStreamProducerPresentFrame 7000 (conn: *mut Handle, eglframe: CUeglFrame, stream: *mut CUstream) => Nothing;
    cuEGLStreamProducerReturnFrame 7000 (conn: *mut Handle, eglframe: *mut CUeglFrame, stream: *mut CUstream) => Nothing;
    cuEventCreateFromEGLSync 9000 (event: *mut CUevent, egl_sync: *mut c_void, flags: u32) => Nothing;
    cuExternalMemoryGetMappedBuffer 10000 (address: *mut CUdeviceptr, ext_mem: Handle, buffer_desc: *const c_void)
        => Allocate::Unlisted;
    cuExternalMemoryGetMappedMipmappedArray 10000 (mipmap: *mut CUmipmappedArray, ext_mem: Handle, mipmap_desc: *const c_void) => Nothing;
    cuGLCtxCreate 2000 (context: *mut CUcontext, flags: u32, device: CUdevice) => Nothing;
    cuGLCtxCreate_v2 3020 (context: *mut CUcontext, flags: u32, device: CUdevice) => Nothing;
    cuGLGetDevices 4010 (cuda_device_count: *mut u32, cuda_devices: *mut CUdevice, capacity: u32, device_list: u32) => Nothing;
    cuGLGetDevices_v2 6050 (cuda_device_count: *mut u32, cuda_devices: *mut CUdevice, capacity: u32, device_list: u32) => Nothing;
    cuGLInit 2000 () => Nothing;
    cuGLMapBufferObject 2000 (address: *mut u32, size: *mut u32, buffer: u32) => Obsolete;
    cuGLMapBufferObject_v2 3020 _ptds (address: *mut CUdeviceptr, size: *mut usize, buffer: u32)
        => Allocate::Unlisted;
    cuGLMapBufferObjectAsync 2030 (address: *mut u32, size: *mut u32, buffer: u32, stream: CUstream) => Obsolete;
    cuGLMapBufferObjectAsync_v2 3020 _ptsz (address: *mut CUdeviceptr, size: *mut usize, buffer: u32, stream: CUstream)
        => Allocate::Unlisted;
    cuGLRegisterBufferObject 2000 (buffer: u32) => Nothing;
    cuGLSetBufferObjectMapFlags 2030 (buffer: u32, flags: u32) => Nothing;
    cuGLUnmapBufferObject 2000 (buffer: u32) => Nothing;
    cuGLUnmapBufferObjectAsync 2030 (buffer: u32, stream: CUstream)
        => Order::SignalOutside { stream };
    cuGLUnregisterBufferObject 2000 (buffer: u32) => Nothing;
    cuGraphicsEGLRegisterImage 7000 (cuda_resource: *mut Handle, image: *mut c_void, flags: u32) => Nothing;
    cuGraphicsGLRegisterBuffer 3000 (cuda_resource: *mut Handle, buffer: u32, flags: u32) => Nothing;
    cuGraphicsGLRegisterImage 3000 (cuda_resource: *mut Handle, image: u32, target: u32, flags: u32) => Nothing;
    cuGraphicsMapResources 3000 _ptsz (count: u32, resources: *mut Handle, stream: CUstream) => Nothing;
    cuGraphicsResourceGetMappedEglFrame 7000 (egl_frame: *mut CUeglFrame, resource: Handle, index: u32, mip_level: u32)
        => Allocate::Unlisted;
    cuGraphicsResourceGetMappedMipmappedArray 5000 (mipmapped_array: *mut CUmipmappedArray, resource: Handle) => Nothing;
    cuGraphicsResourceGetMappedPointer 3000 (address: *mut u32, size: *mut u32, resource: Handle) => Obsolete;
    cuGraphicsResourceGetMappedPointer_v2 3020 (address: *mut CUdeviceptr, size: *mut usize, resource: Handle)
        => Allocate::Unlisted;
    cuGraphicsResourceSetMapFlags 3000 (resource: Handle, flags: u32) => Nothing;
    cuGraphicsResourceSetMapFlags_v2 6050 (resource: Handle, flags: u32) => Nothing;
    cuGraphicsSubResourceGetMappedArray 3000 (array: *mut CUarray, resource: Handle, array_index: u32, mip_level: u32) => Nothing;
    cuGraphicsUnmapResources 3000 _ptsz (count: u32, resources: *mut Handle, stream: CUstream)
        => Order::SignalOutside { stream };
    cuGraphicsUnregisterResource 3000 (resource: Handle) => Nothing;
    cuGraphicsVDPAURegisterOutputSurface 3010 (cuda_resource: *mut Handle, vdp_surface: u32, flags: u32) => Nothing;
    cuGraphicsVDPAURegisterVideoSurface 3010 (cuda_resource: *mut Handle, vdp_surface: u32, flags: u32) => Nothing;
    cuImportExternalMemory 10000 (ext_mem: *mut Handle, mem_handle_desc: *const c_void) => Nothing;
    cuImportExternalSemaphore 10000 (ext_sem: *mut Handle, sem_handle_desc: *const c_void) => Nothing;
    cuSignalExternalSemaphoresAsync 10000 _ptsz (semaphores: *const Handle, parameters: *const c_void, count: u32, stream: CUstream)
        => Order::SignalOutside { stream };
    cuVDPAUCtxCreate 3010 (context: *mut CUcontext, flags: u32, device: CUdevice, vdp_device: u32, vdp_get_proc_address: *mut c_void) => Nothing;
    cuVDPAUCtxCreate_v2 3020 (context: *mut CUcontext, flags: u32, device: CUdevice, vdp_device: u32, vdp_get_proc_address: *mut c_void) => Nothing;
    cuVDPAUGetDevice 3010 (device: *mut CUdevice, vdp_device: u32, vdp_get_proc_address: *mut c_void) => Nothing;
    cuWaitExternalSemaphoresAsync 10000 _ptsz (semaphores: *const Handle, parameters: *const c_void, count: u32, stream: CUstream)
        => Order::AwaitOutside { stream };

    // Contexts.
    cuCtxAttach 2000 (context: *mut CUcontext, flags: u32) => Nothing;
    cuCtxCreate 2000 (context: *mut CUcontext, flags: u32, device: CUdevice) => Nothing;
    cuCtxCreate_v2 3020 (context: *mut CUcontext, flags: u32, device: CUdevice) => Nothing;
    cuCtxCreate_v3 11040 (context: *mut CUcontext, parameters: *mut c_void, num_params: i32, flags: u32, device: CUdevice) => Nothing;
    cuCtxCreate_v4 12050 (context: *mut CUcontext, ctx_create_params: *mut c_void, flags: u32, device: CUdevice) => Nothing;
    cuCtxDestroy 2000 (context: CUcontext)
        => Context::Destroy { context };
    cuCtxDestroy_v2 4000 (context: CUcontext)
        => Context::Destroy { context };
    cuCtxDetach 2000 (context: CUcontext) => Nothing;
    cuCtxDisablePeerAccess 4000 (peer: CUcontext)
        => Context::SetPeerAccess { peer, is_enabled: false };
    cuCtxEnablePeerAccess 4000 (peer: CUcontext, flags: u32)
        => Context::SetPeerAccess { peer, is_enabled: true };
    cuCtxFromGreenCtx 12040 (context: *mut CUcontext, green: CUgreenCtx) => Nothing;
    cuCtxGetApiVersion 3020 (context: CUcontext, version: *mut u32) => Nothing;
    cuCtxGetCacheConfig 3020 (config: *mut u32) => Nothing;
    cuCtxGetCurrent 4000 (context: *mut CUcontext) => Question;
    cuCtxGetDevice 2000 (device: *mut CUdevice) => Question;
    cuCtxGetDevice_v2 13000 (device: *mut CUdevice, context: CUcontext) => Question;
    cuCtxGetDevResource 12040 (context: CUcontext, resource: *mut c_void, kind: u32) => Nothing;
    cuCtxGetExecAffinity 11040 (exec_affinity: *mut c_void, kind: u32) => Nothing;
    cuCtxGetFlags 7000 (flags: *mut u32) => Nothing;
    cuCtxGetId 12000 (context: CUcontext, id: *mut u64) => Nothing;
    cuCtxGetLimit 3010 (value: *mut usize, limit: u32)
        => Context::GetLimit { limit, value };
    cuCtxGetSharedMemConfig 4020 (config: *mut u32) => Nothing;
    cuCtxGetStreamPriorityRange 5050 (least: *mut i32, greatest: *mut i32) => Nothing;
    cuCtxPopCurrent 2000 (context: *mut CUcontext) => Nothing;
    cuCtxPopCurrent_v2 4000 (context: *mut CUcontext) => Nothing;
    cuCtxPushCurrent 2000 (context: CUcontext) => Nothing;
    cuCtxPushCurrent_v2 4000 (context: CUcontext) => Nothing;
    cuCtxRecordEvent 12050 (context: CUcontext, event: CUevent)
        => Order::RecordInContext { event };
    cuCtxResetPersistingL2Cache 11000 () => Nothing;
    cuCtxSetCacheConfig 3020 (config: u32) => Nothing;
    cuCtxSetCurrent 4000 (context: CUcontext) => Nothing;
    cuCtxSetFlags 12010 (flags: u32) => Nothing;
    cuCtxSetLimit 3010 (limit: u32, value: usize)
        => Context::SetLimit { limit, value };
    cuCtxSetSharedMemConfig 4020 (config: u32) => Nothing;
    cuCtxSynchronize 2000 ()
        => Order::FinishContext { context: CUcontext::NULL };
    cuCtxSynchronize_v2 13000 (context: CUcontext)
        => Order::FinishContext { context };
    cuCtxWaitEvent 12050 (context: CUcontext, event: CUevent)
        => Order::WaitInContext { event };
    cuDeviceGetDevResource 12040 (device: CUdevice, resource: *mut c_void, kind: u32) => Nothing;
    cuDevicePrimaryCtxGetState 7000 (device: CUdevice, flags: *mut u32, active: *mut i32) => Question;
    cuDevicePrimaryCtxRelease 7000 (device: CUdevice)
        => Context::ReleasePrimary { device };
    cuDevicePrimaryCtxRelease_v2 11000 (device: CUdevice)
        => Context::ReleasePrimary { device };
    cuDevicePrimaryCtxReset 7000 (device: CUdevice)
        => Context::ResetPrimary { device };
    cuDevicePrimaryCtxReset_v2 11000 (device: CUdevice)
        => Context::ResetPrimary { device };
    cuDevicePrimaryCtxRetain 7000 (context: *mut CUcontext, device: CUdevice)
        => Context::RetainPrimary { context, device };
    cuDevicePrimaryCtxSetFlags 7000 (device: CUdevice, flags: u32) => Nothing;
    cuDevicePrimaryCtxSetFlags_v2 11000 (device: CUdevice, flags: u32) => Nothing;
    cuDevResourceGenerateDesc 12040 (description: *mut CUdevResourceDesc, resources: *mut c_void, nb_resources: u32) => Nothing;
    cuDevSmResourceSplit 13010 (result: *mut c_void, nb_groups: u32, input: *const c_void, remainder: *mut c_void, flags: u32, group_params: *mut c_void) => Nothing;
    cuDevSmResourceSplitByCount 12040 (result: *mut c_void, nb_groups: *mut u32, input: *const c_void, remainder: *mut c_void, flags: u32, min_count: u32) => Nothing;
    cuGreenCtxCreate 12040 (green: *mut CUgreenCtx, description: CUdevResourceDesc, device: CUdevice, flags: u32)
        => Context::CreateGreen { green, device };
    cuGreenCtxDestroy 12040 (green: CUgreenCtx)
        => Context::DestroyGreen { green };
    cuGreenCtxGetDevResource 12040 (green: CUgreenCtx, resource: *mut c_void, kind: u32) => Nothing;
    cuGreenCtxGetId 12090 (green: CUgreenCtx, green_ctx_id: *mut u64) => Nothing;
    cuGreenCtxRecordEvent 12040 (green: CUgreenCtx, event: CUevent)
        => Order::RecordInContext { event };
    cuGreenCtxStreamCreate 12050 (stream: *mut CUstream, green: CUgreenCtx, flags: u32, priority: i32)
        => Order::CreateStream { stream, flags };
    cuGreenCtxWaitEvent 12040 (green: CUgreenCtx, event: CUevent)
        => Order::WaitInContext { event };

    // Stream-ordered pools.
    cuDeviceGetDefaultMemPool 11020 (pool: *mut CUmemoryPool, device: CUdevice) => Nothing;
    cuDeviceGetMemPool 11020 (pool: *mut CUmemoryPool, device: CUdevice) => Nothing;
    cuDeviceSetMemPool 11020 (device: CUdevice, pool: CUmemoryPool)
        => Pool::Choose;
    cuMemAllocAsync 11020 _ptsz (address: *mut CUdeviceptr, bytes: usize, stream: CUstream)
        => Allocate::InStream { address, bytes, pool: None, stream };
    cuMemAllocFromPoolAsync 11020 _ptsz (address: *mut CUdeviceptr, bytes: usize, pool: CUmemoryPool, stream: CUstream)
        => Allocate::InStream { address, bytes, pool, stream };
    cuMemFreeAsync 11020 _ptsz (address: CUdeviceptr, stream: CUstream)
        => Free::InStream { address, stream };
    cuMemGetDefaultMemPool 13000 (pool: *mut CUmemoryPool, location: *mut CUmemLocation, kind: u32)
        => Pool::Find { pool, location, kind };
    cuMemGetMemPool 13000 (pool: *mut CUmemoryPool, location: *mut CUmemLocation, kind: u32)
        => Pool::Find { pool, location, kind };
    cuMemPoolCreate 11020 (pool: *mut CUmemoryPool, properties: *const CUmemPoolProps)
        => Pool::Create { pool, properties };
    cuMemPoolDestroy 11020 (pool: CUmemoryPool)
        => Pool::Destroy { pool };
    cuMemPoolExportPointer 11020 (share_data: *mut CUmemPoolPtrExportData, address: CUdeviceptr)
        => Share::Handles;
    cuMemPoolExportToShareableHandle 11020 (handle: *mut c_void, pool: CUmemoryPool, handle_type: u32, flags: u64) => Nothing;
    cuMemPoolGetAccess 11020 (flags: *mut u32, pool: CUmemoryPool, location: *mut CUmemLocation) => Nothing;
    cuMemPoolGetAttribute 11020 (pool: CUmemoryPool, attribute: u32, value: *mut c_void)
        => Pool::GetAttribute { pool, attribute, value };
    cuMemPoolImportFromShareableHandle 11020 (pool: *mut CUmemoryPool, handle: *mut c_void, handle_type: u32, flags: u64) => Nothing;
    cuMemPoolImportPointer 11020 (address: *mut CUdeviceptr, pool: CUmemoryPool, share_data: *mut CUmemPoolPtrExportData)
        => Allocate::Unlisted;
    cuMemPoolSetAccess 11020 (pool: CUmemoryPool, access: *const CUmemAccessDesc, count: usize)
        => Pool::Grant { access, count };
    cuMemPoolSetAttribute 11020 (pool: CUmemoryPool, attribute: u32, value: *mut c_void)
        => Pool::SetAttribute { pool, attribute };
    cuMemPoolTrimTo 11020 (pool: CUmemoryPool, keep: usize) => Nothing;
    cuMemSetMemPool 13000 (location: *mut CUmemLocation, kind: u32, pool: CUmemoryPool)
        => Pool::Choose;

    // Devices.
    cuDeviceCanAccessPeer 4000 (can: *mut i32, device: CUdevice, peer: CUdevice) => Nothing;
    cuDeviceComputeCapability 2000 (major: *mut i32, minor: *mut i32, device: CUdevice) => Nothing;
    cuDeviceGet 2000 (device: *mut CUdevice, ordinal: i32) => Nothing;
    cuDeviceGetAttribute 2000 (value: *mut i32, attribute: u32, device: CUdevice) => Question;
    cuDeviceGetByPCIBusId 4010 (device: *mut CUdevice, pci_bus_id: *const c_char) => Nothing;
    cuDeviceGetCliqueCount 13040 (count: *mut usize, device: CUdevice) => Nothing;
    cuDeviceGetCliqueInfo 13040 (clique_info: *mut c_void, count: *mut usize, device: CUdevice) => Nothing;
    cuDeviceGetCount 2000 (count: *mut i32) => Nothing;
    cuDeviceGetExecAffinitySupport 11040 (value: *mut i32, kind: u32, device: CUdevice) => Nothing;
    cuDeviceGetFabricClusterUuid 13040 (uuid: *mut CUuuid, device: CUdevice) => Nothing;
    cuDeviceGetHostAtomicCapabilities 13000 (capabilities: *mut u32, operations: *const u32, count: u32, device: CUdevice) => Nothing;
    cuDeviceGetLuid 10000 (luid: *mut c_char, device_node_mask: *mut u32, device: CUdevice) => Nothing;
    cuDeviceGetName 2000 (name: *mut c_char, capacity: i32, device: CUdevice) => Nothing;
    cuDeviceGetP2PAtomicCapabilities 13000 (capabilities: *mut u32, operations: *const u32, count: u32, source: CUdevice, target: CUdevice) => Nothing;
    cuDeviceGetP2PAttribute 8000 (value: *mut i32, attribute: u32, source: CUdevice, target: CUdevice) => Nothing;
    cuDeviceGetPCIBusId 4010 (text: *mut c_char, capacity: i32, device: CUdevice) => Nothing;
    cuDeviceGetProperties 2000 (properties: *mut c_void, device: CUdevice) => Nothing;
    cuDeviceGetTexture1DLinearMaxWidth 11010 (max_width_in_elements: *mut usize, format: u32, num_channels: u32, device: CUdevice) => Nothing;
    cuDeviceGetUuid 9020 (uuid: *mut CUuuid, device: CUdevice) => Nothing;
    cuDeviceGetUuid_v2 11040 (uuid: *mut CUuuid, device: CUdevice) => Nothing;
    cuDeviceRegisterAsyncNotification 12040 (device: CUdevice, callback_func: *const c_void, user_data: *mut c_void, callback: *mut Handle) => Nothing;
    cuDeviceTotalMem 2000 (bytes: *mut u32, device: CUdevice) => Nothing;
    cuDeviceTotalMem_v2 3020 (bytes: *mut usize, device: CUdevice) => Nothing;
    cuDeviceUnregisterAsyncNotification 12040 (device: CUdevice, callback: Handle) => Nothing;

    // Modules, libraries and the linker.
    cuLibraryEnumerateKernels 12040 (kernels: *mut CUkernel, count: u32, library: CUlibrary) => Nothing;
    cuLibraryGetGlobal 12000 (address: *mut CUdeviceptr, bytes: *mut usize, library: CUlibrary, name: *const c_char)
        => Module::GetVariable { address, bytes, owner: library, name };
    cuLibraryGetKernel 12000 (kernel: *mut CUkernel, library: CUlibrary, name: *const c_char)
        => Module::GetFunction { handle: kernel, owner: library, name, is_kernel: true };
    cuLibraryGetKernelCount 12040 (count: *mut u32, library: CUlibrary) => Nothing;
    cuLibraryGetManaged 12000 (address: *mut CUdeviceptr, bytes: *mut usize, library: CUlibrary, name: *const c_char)
        => Module::GetVariable { address, bytes, owner: library, name };
    cuLibraryGetModule 12000 (module: *mut CUmodule, library: CUlibrary)
        => Module::OfLibrary { module, library };
    cuLibraryGetUnifiedFunction 12000 (fptr: *mut *mut c_void, library: CUlibrary, symbol: *const c_char) => Nothing;
    cuLibraryLoadData 12000 (library: *mut CUlibrary, image: *const c_void, jit_options: *mut u32, jit_values: *mut *mut c_void, jit_count: u32, options: *mut u32, values: *mut *mut c_void, count: u32)
        => Module::Load { handle: library, image, is_library: true };
    cuLibraryLoadFromFile 12000 (library: *mut CUlibrary, path: *const c_char, jit_options: *mut u32, jit_values: *mut *mut c_void, jit_count: u32, options: *mut u32, values: *mut *mut c_void, count: u32)
        => Module::LoadFile { handle: library, path, is_library: true };
    cuLibraryUnload 12000 (library: CUlibrary)
        => Module::Unload { owner: library };
    cuLinkAddData 5050 (state: CUlinkState, kind: u32, data: *mut c_void, size: usize, name: *const c_char, num_options: u32, options: *mut u32, option_values: *mut *mut c_void) => Nothing;
    cuLinkAddData_v2 6050 (link: CUlinkState, kind: u32, data: *mut c_void, size: usize, name: *const c_char, count: u32, options: *mut u32, values: *mut *mut c_void) => Nothing;
    cuLinkAddFile 5050 (state: CUlinkState, kind: u32, path: *const c_char, num_options: u32, options: *mut u32, option_values: *mut *mut c_void) => Nothing;
    cuLinkAddFile_v2 6050 (link: CUlinkState, kind: u32, path: *const c_char, count: u32, options: *mut u32, values: *mut *mut c_void) => Nothing;
    cuLinkComplete 5050 (link: CUlinkState, image: *mut *mut c_void, size: *mut usize) => Nothing;
    cuLinkCreate 5050 (num_options: u32, options: *mut u32, option_values: *mut *mut c_void, state_out: *mut CUlinkState) => Nothing;
    cuLinkCreate_v2 6050 (count: u32, options: *mut u32, values: *mut *mut c_void, link: *mut CUlinkState) => Nothing;
    cuLinkDestroy 5050 (link: CUlinkState) => Nothing;
    cuModuleEnumerateFunctions 12040 (functions: *mut CUfunction, count: u32, module: CUmodule) => Nothing;
    cuModuleGetFunction 2000 (function: *mut CUfunction, module: CUmodule, name: *const c_char)
        => Module::GetFunction { handle: function, owner: module, name, is_kernel: false };
    cuModuleGetFunctionCount 12040 (count: *mut u32, module: CUmodule) => Nothing;
    cuModuleGetGlobal 2000 (address: *mut u32, bytes: *mut u32, module: CUmodule, name: *const c_char) => Obsolete;
    cuModuleGetGlobal_v2 3020 (address: *mut CUdeviceptr, bytes: *mut usize, module: CUmodule, name: *const c_char)
        => Module::GetVariable { address, bytes, owner: module, name };
    cuModuleGetLoadingMode 11070 (mode: *mut u32) => Nothing;
    cuModuleGetSurfRef 3000 (surface: *mut Handle, module: CUmodule, name: *const c_char) => Nothing;
    cuModuleGetTexRef 2000 (texture: *mut Handle, module: CUmodule, name: *const c_char) => Nothing;
    cuModuleLoad 2000 (module: *mut CUmodule, path: *const c_char)
        => Module::LoadFile { handle: module, path, is_library: false };
    cuModuleLoadData 2000 (module: *mut CUmodule, image: *const c_void)
        => Module::Load { handle: module, image, is_library: false };
    cuModuleLoadDataEx 2010 (module: *mut CUmodule, image: *const c_void, count: u32, options: *mut u32, values: *mut *mut c_void)
        => Module::Load { handle: module, image, is_library: false };
    cuModuleLoadFatBinary 2000 (module: *mut CUmodule, image: *const c_void)
        => Module::Load { handle: module, image, is_library: false };
    cuModuleUnload 2000 (module: CUmodule)
        => Module::Unload { owner: module };

    // Functions and kernels.
    cuFuncGetAttribute 2020 (value: *mut i32, attribute: u32, function: CUfunction) => Nothing;
    cuFuncGetModule 11000 (module: *mut CUmodule, function: CUfunction) => Nothing;
    cuFuncGetName 12030 (name: *mut *const c_char, function: CUfunction) => Nothing;
    cuFuncGetParamCount 13020 (function: CUfunction, param_count: *mut usize) => Nothing;
    cuFuncGetParamInfo 12040 (function: CUfunction, index: usize, offset: *mut usize, size: *mut usize) => Nothing;
    cuFuncIsLoaded 12040 (state: *mut u32, function: CUfunction) => Nothing;
    cuFuncLoad 12040 (function: CUfunction) => Nothing;
    cuFuncSetAttribute 9000 (function: CUfunction, attribute: u32, value: i32)
        => Module::SetAttribute;
    cuFuncSetBlockShape 2000 (function: CUfunction, x: i32, y: i32, z: i32) => Nothing;
    cuFuncSetCacheConfig 3000 (function: CUfunction, config: u32) => Nothing;
    cuFuncSetSharedMemConfig 4020 (function: CUfunction, config: u32) => Nothing;
    cuFuncSetSharedSize 2000 (function: CUfunction, bytes: u32) => Nothing;
    cuKernelGetAttribute 12000 (value: *mut i32, attribute: u32, kernel: CUkernel, device: CUdevice) => Question;
    cuKernelGetFunction 12000 (function: *mut CUfunction, kernel: CUkernel)
        => Module::GetFunctionOfKernel { function, kernel };
    cuKernelGetLibrary 12050 (library: *mut CUlibrary, kernel: CUkernel) => Nothing;
    cuKernelGetName 12030 (name: *mut *const c_char, kernel: CUkernel) => Nothing;
    cuKernelGetParamCount 13020 (kernel: CUkernel, param_count: *mut usize) => Nothing;
    cuKernelGetParamInfo 12040 (kernel: CUkernel, index: usize, offset: *mut usize, size: *mut usize) => Nothing;
    cuKernelSetAttribute 12000 (attribute: u32, value: i32, kernel: CUkernel, device: CUdevice)
        => Module::SetAttribute;
    cuKernelSetCacheConfig 12000 (kernel: CUkernel, config: u32, device: CUdevice) => Nothing;
    cuOccupancyAvailableDynamicSMemPerBlock 10020 (dynamic_smem_size: *mut usize, function: CUfunction, num_blocks: i32, block_size: i32) => Nothing;
    cuOccupancyMaxActiveBlocksPerMultiprocessor 6050 (blocks: *mut i32, function: CUfunction, block_size: i32, shared: usize) => Nothing;
    cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags 7000 (blocks: *mut i32, function: CUfunction, block_size: i32, shared: usize, flags: u32) => Nothing;
    cuOccupancyMaxActiveClusters 11070 (num_clusters: *mut i32, function: CUfunction, config: *const CUlaunchConfig) => Nothing;
    cuOccupancyMaxPotentialBlockSize 6050 (grid_size: *mut i32, block_size: *mut i32, function: CUfunction, shared_for: CUoccupancyB2DSize, shared: usize, limit: i32) => Nothing;
    cuOccupancyMaxPotentialBlockSizeWithFlags 7000 (min_grid_size: *mut i32, block_size: *mut i32, function: CUfunction, block_size_to_dynamic_s_mem_size: CUoccupancyB2DSize, dynamic_s_mem_size: usize, block_size_limit: i32, flags: u32) => Nothing;
    cuOccupancyMaxPotentialClusterSize 11070 (cluster_size: *mut i32, function: CUfunction, config: *const CUlaunchConfig) => Nothing;
    cuParamSetf 2000 (function: CUfunction, offset: i32, value: f32) => Nothing;
    cuParamSeti 2000 (function: CUfunction, offset: i32, value: u32) => Nothing;
    cuParamSetSize 2000 (function: CUfunction, numbytes: u32) => Nothing;
    cuParamSetTexRef 2000 (function: CUfunction, texunit: i32, texture: Handle) => Nothing;
    cuParamSetv 2000 (function: CUfunction, offset: i32, address: *mut c_void, numbytes: u32) => Nothing;

    // Launches.
    cuLaunch 2000 (function: CUfunction)
        => OpaqueLaunch;
    cuLaunchCooperativeKernel 9000 _ptsz (function: CUfunction, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32, shared: u32, stream: CUstream, parameters: *mut *mut c_void)
        => Launch::plain(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, parameters, None);
    cuLaunchCooperativeKernelMultiDevice 9000 (launch_params_list: *mut c_void, num_devices: u32, flags: u32)
        => OpaqueLaunch;
    cuLaunchGrid 2000 (function: CUfunction, grid_width: i32, grid_height: i32)
        => OpaqueLaunch;
    cuLaunchGridAsync 2000 (function: CUfunction, grid_width: i32, grid_height: i32, stream: CUstream)
        => OpaqueLaunch;
    cuLaunchHostFunc 10000 _ptsz (stream: CUstream, function: CUhostFn, user_data: *mut c_void)
        => Order::CallHost { stream };
    cuLaunchHostFunc_v2 13010 _ptsz (stream: CUstream, function: CUhostFn, user_data: *mut c_void, sync_mode: u32)
        => Order::CallHost { stream };
    cuLaunchKernel 4000 _ptsz (function: CUfunction, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32, shared: u32, stream: CUstream, parameters: *mut *mut c_void, extra: *mut *mut c_void)
        => Launch::plain(function, grid_x, grid_y, grid_z, block_x, block_y, block_z, shared, stream, parameters, extra);
    cuLaunchKernelEx 11060 _ptsz (config: *const CUlaunchConfig, function: CUfunction, parameters: *mut *mut c_void, extra: *mut *mut c_void)
        => Launch::configured(config, function, parameters, extra);

    // Copies.
    cuFabricCpyBatchAsync 13050 _ptsz (count: usize, copies: *mut c_void, flags: u64, stream: CUstream)
        => Unfollowed;
    cuMemBatchDecompressAsync 12060 _ptsz (parameters: *mut c_void, count: usize, flags: u32, error_index: *mut usize, stream: CUstream)
        => Unfollowed;
    cuMemcpy 4000 _ptds (target: CUdeviceptr, source: CUdeviceptr, bytes: usize)
        => Transfer::unified(target, source, bytes, None);
    cuMemcpy2D 2000 (copy: *const c_void) => Obsolete;
    cuMemcpy2D_v2 3020 _ptds (copy: *const CUDA_MEMCPY2D)
        => Transfer::planar(copy, None);
    cuMemcpy2DAsync 2000 (copy: *const c_void, stream: CUstream) => Obsolete;
    cuMemcpy2DAsync_v2 3020 _ptsz (copy: *const CUDA_MEMCPY2D, stream: CUstream)
        => Transfer::planar(copy, stream);
    cuMemcpy2DUnaligned 2000 (copy: *const c_void) => Obsolete;
    cuMemcpy2DUnaligned_v2 3020 _ptds (copy: *const CUDA_MEMCPY2D)
        => Transfer::planar(copy, None);
    cuMemcpy3D 2000 (copy: *const c_void) => Obsolete;
    cuMemcpy3D_v2 3020 _ptds (copy: *const CUDA_MEMCPY3D)
        => Transfer::volume(copy, None);
    cuMemcpy3DAsync 2000 (copy: *const c_void, stream: CUstream) => Obsolete;
    cuMemcpy3DAsync_v2 3020 _ptsz (copy: *const CUDA_MEMCPY3D, stream: CUstream)
        => Transfer::volume(copy, stream);
    cuMemcpy3DBatchAsync 12080 _ptsz (count: usize, copies: *mut CUDA_MEMCPY3D_BATCH_OP, failed: *mut usize, flags: u64, stream: CUstream)
        => Transfer::batch_of_volumes(copies, count, stream);
    cuMemcpy3DBatchAsync_v2 13000 _ptsz (count: usize, copies: *mut CUDA_MEMCPY3D_BATCH_OP, flags: u64, stream: CUstream)
        => Transfer::batch_of_volumes(copies, count, stream);
    cuMemcpy3DPeer 4000 _ptds (copy: *const CUDA_MEMCPY3D_PEER)
        => Transfer::volume_between_peers(copy);
    cuMemcpy3DPeerAsync 4000 _ptsz (copy: *const CUDA_MEMCPY3D_PEER, stream: CUstream)
        => Transfer::volume(copy, stream);
    cuMemcpy3DWithAttributesAsync 13020 _ptsz (copy: *mut CUDA_MEMCPY3D_BATCH_OP, flags: u64, stream: CUstream)
        => Transfer::batch_of_volumes(copy, 1, stream);
    cuMemcpyAsync 4000 _ptsz (target: CUdeviceptr, source: CUdeviceptr, bytes: usize, stream: CUstream)
        => Transfer::unified(target, source, bytes, stream);
    cuMemcpyAtoA 2000 (target: CUarray, target_offset: u32, source: CUarray, source_offset: u32, bytes: u32) => Obsolete;
    cuMemcpyAtoA_v2 3020 _ptds (target: CUarray, target_offset: usize, source: CUarray, source_offset: usize, bytes: usize)
        => Transfer::linear(target, source, bytes, None);
    cuMemcpyAtoD 2000 (target: u32, source: CUarray, source_offset: u32, bytes: u32) => Obsolete;
    cuMemcpyAtoD_v2 3020 _ptds (target: CUdeviceptr, source: CUarray, source_offset: usize, bytes: usize)
        => Transfer::linear(target, source, bytes, None);
    cuMemcpyAtoH 2000 (target: *mut c_void, source: CUarray, source_offset: u32, bytes: u32) => Obsolete;
    cuMemcpyAtoH_v2 3020 _ptds (target: *mut c_void, source: CUarray, source_offset: usize, bytes: usize)
        => Transfer::linear(target, source, bytes, None);
    cuMemcpyAtoHAsync 2000 (target: *mut c_void, source: CUarray, source_offset: u32, bytes: u32, stream: CUstream) => Obsolete;
    cuMemcpyAtoHAsync_v2 3020 _ptsz (target: *mut c_void, source: CUarray, source_offset: usize, bytes: usize, stream: CUstream)
        => Transfer::linear(target, source, bytes, stream);
    cuMemcpyBatchAsync 12080 _ptsz (targets: *mut CUdeviceptr, sources: *mut CUdeviceptr, sizes: *mut usize, count: usize, attributes: *mut CUmemcpyAttributes, starts: *mut usize, attribute_count: usize, failed: *mut usize, stream: CUstream)
        => Transfer::batch(targets, sources, sizes, count, attributes, starts, attribute_count, stream);
    cuMemcpyBatchAsync_v2 13000 _ptsz (targets: *mut CUdeviceptr, sources: *mut CUdeviceptr, sizes: *mut usize, count: usize, attributes: *mut CUmemcpyAttributes, starts: *mut usize, attribute_count: usize, stream: CUstream)
        => Transfer::batch(targets, sources, sizes, count, attributes, starts, attribute_count, stream);
    cuMemcpyDtoA 2000 (target: CUarray, target_offset: u32, source: u32, bytes: u32) => Obsolete;
    cuMemcpyDtoA_v2 3020 _ptds (target: CUarray, target_offset: usize, source: CUdeviceptr, bytes: usize)
        => Transfer::linear(target, source, bytes, None);
    cuMemcpyDtoD 2000 (target: u32, source: u32, bytes: u32) => Obsolete;
    cuMemcpyDtoD_v2 3020 _ptds (target: CUdeviceptr, source: CUdeviceptr, bytes: usize)
        => Transfer::linear(target, source, bytes, None);
    cuMemcpyDtoDAsync 3000 (target: u32, source: u32, bytes: u32, stream: CUstream) => Obsolete;
    cuMemcpyDtoDAsync_v2 3020 _ptsz (target: CUdeviceptr, source: CUdeviceptr, bytes: usize, stream: CUstream)
        => Transfer::linear(target, source, bytes, stream);
    cuMemcpyDtoH 2000 (target: *mut c_void, source: u32, bytes: u32) => Obsolete;
    cuMemcpyDtoH_v2 3020 _ptds (target: *mut c_void, source: CUdeviceptr, bytes: usize)
        => Transfer::linear(target, source, bytes, None);
    cuMemcpyDtoHAsync 2000 (target: *mut c_void, source: u32, bytes: u32, stream: CUstream) => Obsolete;
    cuMemcpyDtoHAsync_v2 3020 _ptsz (target: *mut c_void, source: CUdeviceptr, bytes: usize, stream: CUstream)
        => Transfer::linear(target, source, bytes, stream);
    cuMemcpyHtoA 2000 (target: CUarray, target_offset: u32, source: *const c_void, bytes: u32) => Obsolete;
    cuMemcpyHtoA_v2 3020 _ptds (target: CUarray, target_offset: usize, source: *const c_void, bytes: usize)
        => Transfer::linear(target, source, bytes, None);
    cuMemcpyHtoAAsync 2000 (target: CUarray, target_offset: u32, source: *const c_void, bytes: u32, stream: CUstream) => Obsolete;
    cuMemcpyHtoAAsync_v2 3020 _ptsz (target: CUarray, target_offset: usize, source: *const c_void, bytes: usize, stream: CUstream)
        => Transfer::linear(target, source, bytes, stream);
    cuMemcpyHtoD 2000 (target: u32, source: *const c_void, bytes: u32) => Obsolete;
    cuMemcpyHtoD_v2 3020 _ptds (target: CUdeviceptr, source: *const c_void, bytes: usize)
        => Transfer::linear(target, source, bytes, None);
    cuMemcpyHtoDAsync 2000 (target: u32, source: *const c_void, bytes: u32, stream: CUstream) => Obsolete;
    cuMemcpyHtoDAsync_v2 3020 _ptsz (target: CUdeviceptr, source: *const c_void, bytes: usize, stream: CUstream)
        => Transfer::linear(target, source, bytes, stream);
    cuMemcpyPeer 4000 _ptds (target: CUdeviceptr, target_context: CUcontext, source: CUdeviceptr, source_context: CUcontext, bytes: usize)
        => Transfer::between_peers(target, source, bytes, None);
    cuMemcpyPeerAsync 4000 _ptsz (target: CUdeviceptr, target_context: CUcontext, source: CUdeviceptr, source_context: CUcontext, bytes: usize, stream: CUstream)
        => Transfer::between_peers(target, source, bytes, stream);
    cuMemcpyWithAttributesAsync 13020 _ptsz (target: CUdeviceptr, source: CUdeviceptr, size: usize, attribute: *mut CUmemcpyAttributes, stream: CUstream)
        => Transfer::with_attributes(target, source, size, attribute, stream);

    // Fills. Counts and widths are in elements.
    cuMemsetD16 2000 (target: u32, value: u16, count: u32) => Obsolete;
    cuMemsetD16_v2 3020 _ptds (target: CUdeviceptr, value: u16, count: usize)
        => Transfer::fill(target, 2, count, 1, 0, None);
    cuMemsetD16Async 3020 _ptsz (target: CUdeviceptr, value: u16, count: usize, stream: CUstream)
        => Transfer::fill(target, 2, count, 1, 0, stream);
    cuMemsetD2D16 2000 (target: u32, dst_pitch: u32, value: u16, width: u32, height: u32) => Obsolete;
    cuMemsetD2D16_v2 3020 _ptds (target: CUdeviceptr, pitch: usize, value: u16, width: usize, height: usize)
        => Transfer::fill(target, 2, width, height, pitch, None);
    cuMemsetD2D16Async 3020 _ptsz (target: CUdeviceptr, pitch: usize, value: u16, width: usize, height: usize, stream: CUstream)
        => Transfer::fill(target, 2, width, height, pitch, stream);
    cuMemsetD2D32 2000 (target: u32, dst_pitch: u32, value: u32, width: u32, height: u32) => Obsolete;
    cuMemsetD2D32_v2 3020 _ptds (target: CUdeviceptr, pitch: usize, value: u32, width: usize, height: usize)
        => Transfer::fill(target, 4, width, height, pitch, None);
    cuMemsetD2D32Async 3020 _ptsz (target: CUdeviceptr, pitch: usize, value: u32, width: usize, height: usize, stream: CUstream)
        => Transfer::fill(target, 4, width, height, pitch, stream);
    cuMemsetD2D8 2000 (target: u32, dst_pitch: u32, value: u8, width: u32, height: u32) => Obsolete;
    cuMemsetD2D8_v2 3020 _ptds (target: CUdeviceptr, pitch: usize, value: u8, width: usize, height: usize)
        => Transfer::fill(target, 1, width, height, pitch, None);
    cuMemsetD2D8Async 3020 _ptsz (target: CUdeviceptr, pitch: usize, value: u8, width: usize, height: usize, stream: CUstream)
        => Transfer::fill(target, 1, width, height, pitch, stream);
    cuMemsetD32 2000 (target: u32, value: u32, count: u32) => Obsolete;
    cuMemsetD32_v2 3020 _ptds (target: CUdeviceptr, value: u32, count: usize)
        => Transfer::fill(target, 4, count, 1, 0, None);
    cuMemsetD32Async 3020 _ptsz (target: CUdeviceptr, value: u32, count: usize, stream: CUstream)
        => Transfer::fill(target, 4, count, 1, 0, stream);
    cuMemsetD8 2000 (target: u32, value: u8, count: u32) => Obsolete;
    cuMemsetD8_v2 3020 _ptds (target: CUdeviceptr, value: u8, count: usize)
        => Transfer::fill(target, 1, count, 1, 0, None);
    cuMemsetD8Async 3020 _ptsz (target: CUdeviceptr, value: u8, count: usize, stream: CUstream)
        => Transfer::fill(target, 1, count, 1, 0, stream);

    // Managed memory.
    cuMemAdvise 8000 (address: CUdeviceptr, bytes: usize, advice: u32, device: CUdevice) => Nothing;
    cuMemAdvise_v2 12020 (address: CUdeviceptr, bytes: usize, advice: u32, location: CUmemLocation) => Nothing;
    cuMemDiscardAndPrefetchBatchAsync 13000 _ptsz (addresses: *mut CUdeviceptr, sizes: *mut usize, count: usize, prefetch_locs: *mut CUmemLocation, prefetch_loc_idxs: *mut usize, num_prefetch_locs: usize, flags: u64, stream: CUstream) => Nothing;
    cuMemDiscardBatchAsync 13000 _ptsz (addresses: *mut CUdeviceptr, sizes: *mut usize, count: usize, flags: u64, stream: CUstream) => Nothing;
    cuMemGetLocationInfo 13040 (address: CUdeviceptr, size: usize, summary_granularity: usize, sampling_granularity: usize, location: *mut CUmemLocation) => Nothing;
    cuMemPrefetchAsync 8000 _ptsz (address: CUdeviceptr, bytes: usize, device: CUdevice, stream: CUstream) => Nothing;
    cuMemPrefetchAsync_v2 12020 _ptsz (address: CUdeviceptr, bytes: usize, location: CUmemLocation, flags: u32, stream: CUstream) => Nothing;
    cuMemPrefetchBatchAsync 13000 _ptsz (addresses: *mut CUdeviceptr, sizes: *mut usize, count: usize, prefetch_locs: *mut CUmemLocation, prefetch_loc_idxs: *mut usize, num_prefetch_locs: usize, flags: u64, stream: CUstream) => Nothing;
    cuMemRangeGetAttribute 8000 (value: *mut c_void, size: usize, attribute: u32, address: CUdeviceptr, bytes: usize) => Nothing;
    cuMemRangeGetAttributes 8000 (data: *mut *mut c_void, data_sizes: *mut usize, attributes: *mut u32, num_attributes: usize, address: CUdeviceptr, count: usize) => Nothing;
    cuStreamAttachMemAsync 6000 _ptsz (stream: CUstream, address: CUdeviceptr, bytes: usize, flags: u32)
        => Query::Attach { address, bytes };

    // Virtual memory.
    cuMemAddressFree 10020 (address: CUdeviceptr, bytes: usize)
        => Free::Addresses { address, bytes };
    cuMemAddressReserve 10020 (address: *mut CUdeviceptr, bytes: usize, alignment: usize, hint: CUdeviceptr, flags: u64) => Nothing;
    cuMemCreate 10020 (handle: *mut CUmemGenericAllocationHandle, bytes: usize, properties: *const CUmemAllocationProp, flags: u64)
        => Allocate::Physical { properties };
    cuMemGetAccess 10020 (flags: *mut u64, location: *const CUmemLocation, address: CUdeviceptr) => Nothing;
    cuMemGetAllocationGranularity 10020 (granularity: *mut usize, properties: *const CUmemAllocationProp, option: u32) => Nothing;
    cuMemGetAllocationPropertiesFromHandle 10020 (properties: *mut CUmemAllocationProp, handle: CUmemGenericAllocationHandle) => Nothing;
    cuMemMap 10020 (address: CUdeviceptr, bytes: usize, offset: usize, handle: CUmemGenericAllocationHandle, flags: u64)
        => Allocate::InPlace { address, bytes, memory: Memory::Mapped };
    cuMemMapArrayAsync 11010 _ptsz (map_info_list: *mut c_void, count: u32, stream: CUstream) => Nothing;
    cuMemRelease 10020 (handle: CUmemGenericAllocationHandle) => Nothing;
    cuMemRetainAllocationHandle 11000 (handle: *mut CUmemGenericAllocationHandle, address: *mut c_void) => Nothing;
    cuMemSetAccess 10020 (address: CUdeviceptr, bytes: usize, access: *const CUmemAccessDesc, count: usize) => Nothing;
    cuMemUnmap 10020 (address: CUdeviceptr, bytes: usize)
        => Free::Unmap { address, bytes };

    // Sharing with other processes and devices.
    cuFlushGPUDirectRDMAWrites 11030 (target: u32, scope: u32) => Nothing;
    cuIpcCloseMemHandle 4010 (address: CUdeviceptr)
        => Free::Now { address, how: Release::CloseImport };
    cuIpcGetEventHandle 4010 (handle: *mut CUipcEventHandle, event: CUevent) => Nothing;
    cuIpcGetMemHandle 4010 (handle: *mut CUipcMemHandle, address: CUdeviceptr)
        => Share::Export { address };
    cuIpcOpenEventHandle 4010 (event: *mut CUevent, handle: CUipcEventHandle) => Nothing;
    cuIpcOpenMemHandle 4010 (address: *mut CUdeviceptr, handle: CUipcMemHandle, flags: u32)
        => Allocate::Import { address };
    cuIpcOpenMemHandle_v2 11000 (address: *mut CUdeviceptr, handle: CUipcMemHandle, flags: u32)
        => Allocate::Import { address };
    cuLogicalEndpointAddDevice 13030 (endpoint: u32, device: CUdevice) => Nothing;
    cuLogicalEndpointBindAddr 13030 (endpoint: u32, device: CUdevice, offset: u64, address: *mut c_void, size: u64, flags: u64)
        => Share::Handles;
    cuLogicalEndpointBindMem 13030 (endpoint: u32, device: CUdevice, offset: u64, memory: CUmemGenericAllocationHandle, mem_offset: u64, size: u64, flags: u64)
        => Share::Handles;
    cuLogicalEndpointCreate 13030 (endpoint: u32, properties: *const c_void) => Nothing;
    cuLogicalEndpointDestroy 13030 (endpoint: u32) => Nothing;
    cuLogicalEndpointExport 13030 (handle: *mut c_void, endpoint: u32, handle_type: u32) => Nothing;
    cuLogicalEndpointGetLimits 13030 (bind_alignment: *mut u64, max_size: *mut u64, properties: *const c_void) => Nothing;
    cuLogicalEndpointIdRelease 13030 (base_le_id: u32, count: u32) => Nothing;
    cuLogicalEndpointIdReserve 13030 (base_le_id: *mut u32, count: u32) => Nothing;
    cuLogicalEndpointImport 13030 (endpoint: u32, handle: *const c_void, handle_type: u32) => Nothing;
    cuLogicalEndpointQuery 13030 (endpoint: u32, count: u32, query_status: *mut i32) => Nothing;
    cuLogicalEndpointUnbind 13030 (endpoint: u32, device: CUdevice, offset: u64, size: u64) => Nothing;
    cuMemExportToShareableHandle 10020 (shareable: *mut c_void, handle: CUmemGenericAllocationHandle, kind: u32, flags: u64)
        => Share::Handles;
    cuMemGetHandleForAddressRange 11070 (handle: *mut c_void, address: CUdeviceptr, size: usize, handle_type: u32, flags: u64)
        => Share::Handles;
    cuMemImportFromShareableHandle 10020 (handle: *mut CUmemGenericAllocationHandle, shareable: *mut c_void, kind: u32)
        => Share::Handles;
    cuMulticastAddDevice 12010 (multicast: CUmemGenericAllocationHandle, device: CUdevice) => Nothing;
    cuMulticastBindAddr 12010 (multicast: CUmemGenericAllocationHandle, mc_offset: usize, memptr: CUdeviceptr, size: usize, flags: u64)
        => Share::Handles;
    cuMulticastBindAddr_v2 13010 (multicast: CUmemGenericAllocationHandle, device: CUdevice, mc_offset: usize, memptr: CUdeviceptr, size: usize, flags: u64)
        => Share::Handles;
    cuMulticastBindMem 12010 (multicast: CUmemGenericAllocationHandle, mc_offset: usize, memory: CUmemGenericAllocationHandle, mem_offset: usize, size: usize, flags: u64)
        => Share::Handles;
    cuMulticastBindMem_v2 13010 (multicast: CUmemGenericAllocationHandle, device: CUdevice, mc_offset: usize, memory: CUmemGenericAllocationHandle, mem_offset: usize, size: usize, flags: u64)
        => Share::Handles;
    cuMulticastCreate 12010 (multicast: *mut CUmemGenericAllocationHandle, properties: *const c_void) => Nothing;
    cuMulticastGetGranularity 12010 (granularity: *mut usize, properties: *const c_void, option: u32) => Nothing;
    cuMulticastUnbind 12010 (multicast: CUmemGenericAllocationHandle, device: CUdevice, mc_offset: usize, size: usize) => Nothing;

    // Allocation.
    cuMemAlloc 2000 (address: *mut u32, bytes: u32) => Obsolete;
    cuMemAlloc_v2 3020 (address: *mut CUdeviceptr, bytes: usize)
        => Allocate::Plain { address, bytes, memory: Memory::Device };
    cuMemAllocHost 2000 (pointer: *mut *mut c_void, bytes: u32) => Obsolete;
    cuMemAllocHost_v2 3020 (pointer: *mut *mut c_void, bytes: usize)
        => Allocate::Plain { address: pointer, bytes, memory: Memory::Pinned };
    cuMemAllocManaged 6000 (address: *mut CUdeviceptr, bytes: usize, flags: u32)
        => Allocate::Plain { address, bytes, memory: Memory::Managed };
    cuMemAllocPitch 2000 (address: *mut u32, pitch: *mut u32, width_in_bytes: u32, height: u32, element_size_bytes: u32) => Obsolete;
    cuMemAllocPitch_v2 3020 (address: *mut CUdeviceptr, pitch: *mut usize, width: usize, height: usize, element: u32)
        => Allocate::Pitched { address, pitch, width, height };
    cuMemFree 2000 (address: u32) => Obsolete;
    cuMemFree_v2 3020 (address: CUdeviceptr)
        => Free::Now { address, how: Release::Device };
    cuMemFreeHost 2000 (pointer: *mut c_void)
        => Free::Now { address: pointer, how: Release::Pinned };
    cuMemGetAddressRange 2000 (pbase: *mut u32, psize: *mut u32, address: u32) => Obsolete;
    cuMemGetAddressRange_v2 3020 (base: *mut CUdeviceptr, bytes: *mut usize, address: CUdeviceptr)
        => Query::Range { address, bytes };
    cuMemGetAttribute 0 () => Nothing;
    cuMemGetAttribute_v2 0 () => Nothing;
    cuMemGetInfo 2000 (free: *mut u32, total: *mut u32) => Obsolete;
    cuMemGetInfo_v2 3020 (free: *mut usize, total: *mut usize)
        => Query::FreeMemory;
    cuMemHostAlloc 2020 (pointer: *mut *mut c_void, bytes: usize, flags: u32)
        => Allocate::Plain { address: pointer, bytes, memory: Memory::Pinned };
    cuMemHostGetDevicePointer 2020 (address: *mut u32, pointer: *mut c_void, flags: u32) => Obsolete;
    cuMemHostGetDevicePointer_v2 3020 (address: *mut CUdeviceptr, pointer: *mut c_void, flags: u32)
        => Allocate::Alias { address, pointer };
    cuMemHostGetFlags 2030 (flags: *mut u32, pointer: *mut c_void) => Nothing;
    cuMemHostRegister 4000 (pointer: *mut c_void, bytes: usize, flags: u32)
        => Allocate::InPlace { address: pointer, bytes, memory: Memory::Registered };
    cuMemHostRegister_v2 6050 (pointer: *mut c_void, bytes: usize, flags: u32)
        => Allocate::InPlace { address: pointer, bytes, memory: Memory::Registered };
    cuMemHostUnregister 4000 (pointer: *mut c_void)
        => Free::Now { address: pointer, how: Release::Unregister };
    cuPointerGetAttribute 4000 (value: *mut c_void, attribute: u32, address: CUdeviceptr)
        => Query::Attribute { address, attribute, value };
    cuPointerGetAttributes 7000 (count: u32, attributes: *mut u32, values: *mut *mut c_void, address: CUdeviceptr)
        => Query::Attributes { address, count, attributes, values };
    cuPointerSetAttribute 6000 (value: *const c_void, attribute: u32, address: CUdeviceptr)
        => Share::WithDevice { address };

    // Arrays, textures, surfaces and tensor maps.
    cuArray3DCreate 2000 (handle: *mut CUarray, allocate_array: *const c_void) => Obsolete;
    cuArray3DCreate_v2 3020 (handle: *mut CUarray, allocate_array: *const CUDA_ARRAY3D_DESCRIPTOR)
        => Allocate::Array;
    cuArray3DGetDescriptor 2000 (array_descriptor: *mut c_void, array: CUarray) => Obsolete;
    cuArray3DGetDescriptor_v2 3020 (array_descriptor: *mut CUDA_ARRAY3D_DESCRIPTOR, array: CUarray) => Nothing;
    cuArrayCreate 2000 (handle: *mut CUarray, allocate_array: *const c_void) => Obsolete;
    cuArrayCreate_v2 3020 (handle: *mut CUarray, allocate_array: *const CUDA_ARRAY_DESCRIPTOR)
        => Allocate::Array;
    cuArrayDestroy 2000 (array: CUarray) => Nothing;
    cuArrayGetDescriptor 2000 (array_descriptor: *mut c_void, array: CUarray) => Obsolete;
    cuArrayGetDescriptor_v2 3020 (array_descriptor: *mut CUDA_ARRAY_DESCRIPTOR, array: CUarray) => Nothing;
    cuArrayGetMemoryRequirements 11060 (memory_requirements: *mut c_void, array: CUarray, device: CUdevice) => Nothing;
    cuArrayGetPlane 11020 (plane_array: *mut CUarray, array: CUarray, plane_idx: u32) => Nothing;
    cuArrayGetSparseProperties 11010 (sparse_properties: *mut c_void, array: CUarray) => Nothing;
    cuMipmappedArrayCreate 5000 (handle: *mut CUmipmappedArray, mipmapped_array_desc: *const CUDA_ARRAY3D_DESCRIPTOR, num_mipmap_levels: u32)
        => Allocate::Array;
    cuMipmappedArrayDestroy 5000 (mipmapped_array: CUmipmappedArray) => Nothing;
    cuMipmappedArrayGetLevel 5000 (level_array: *mut CUarray, mipmapped_array: CUmipmappedArray, level: u32) => Nothing;
    cuMipmappedArrayGetMemoryRequirements 11060 (memory_requirements: *mut c_void, mipmap: CUmipmappedArray, device: CUdevice) => Nothing;
    cuMipmappedArrayGetSparseProperties 11010 (sparse_properties: *mut c_void, mipmap: CUmipmappedArray) => Nothing;
    cuSurfObjectCreate 5000 (surface: *mut CUsurfObject, resource: *const CUDA_RESOURCE_DESC) => Nothing;
    cuSurfObjectDestroy 5000 (surface: CUsurfObject) => Nothing;
    cuSurfObjectGetResourceDesc 5000 (resource: *mut CUDA_RESOURCE_DESC, surface: CUsurfObject) => Nothing;
    cuSurfRefGetArray 3000 (array: *mut CUarray, surface: Handle) => Nothing;
    cuSurfRefSetArray 3000 (surface: Handle, array: CUarray, flags: u32) => Nothing;
    cuTensorMapEncodeIm2col 12000 (tensor_map: *mut CUtensorMap, tensor_data_type: u32, tensor_rank: u32, global_address: *mut c_void, global_dim: *const u64, global_strides: *const u64, pixel_box_lower_corner: *const i32, pixel_box_upper_corner: *const i32, channels_per_pixel: u32, pixels_per_column: u32, element_strides: *const u32, interleave: u32, swizzle: u32, l2_promotion: u32, oob_fill: u32)
        => TensorMap::Encode { map: tensor_map, data_type: tensor_data_type, rank: tensor_rank, address: global_address, dimensions: global_dim, strides: global_strides, interleave };
    cuTensorMapEncodeIm2colWide 12080 (tensor_map: *mut CUtensorMap, tensor_data_type: u32, tensor_rank: u32, global_address: *mut c_void, global_dim: *const u64, global_strides: *const u64, pixel_box_lower_corner_width: i32, pixel_box_upper_corner_width: i32, channels_per_pixel: u32, pixels_per_column: u32, element_strides: *const u32, interleave: u32, mode: u32, swizzle: u32, l2_promotion: u32, oob_fill: u32)
        => TensorMap::Encode { map: tensor_map, data_type: tensor_data_type, rank: tensor_rank, address: global_address, dimensions: global_dim, strides: global_strides, interleave };
    cuTensorMapEncodeTiled 12000 (tensor_map: *mut CUtensorMap, tensor_data_type: u32, tensor_rank: u32, global_address: *mut c_void, global_dim: *const u64, global_strides: *const u64, box_dim: *const u32, element_strides: *const u32, interleave: u32, swizzle: u32, l2_promotion: u32, oob_fill: u32)
        => TensorMap::Encode { map: tensor_map, data_type: tensor_data_type, rank: tensor_rank, address: global_address, dimensions: global_dim, strides: global_strides, interleave };
    cuTensorMapReplaceAddress 12000 (tensor_map: *mut CUtensorMap, global_address: *mut c_void) => TensorMap::Move { map: tensor_map, address: global_address };
    cuTensorMapSetAllocationClass 13050 (tensor_map: *mut c_void, alloc_class: u32, out_alloc_class: *mut u32) => Nothing;
    cuTexObjectCreate 5000 (texture: *mut CUtexObject, resource: *const CUDA_RESOURCE_DESC, tex_desc: *const c_void, res_view_desc: *const c_void)
        => Texture::Create { texture, resource };
    cuTexObjectDestroy 5000 (texture: CUtexObject)
        => Texture::Destroy { texture };
    cuTexObjectGetResourceDesc 5000 (resource: *mut CUDA_RESOURCE_DESC, texture: CUtexObject) => Nothing;
    cuTexObjectGetResourceViewDesc 5000 (res_view_desc: *mut c_void, texture: CUtexObject) => Nothing;
    cuTexObjectGetTextureDesc 5000 (tex_desc: *mut c_void, texture: CUtexObject) => Nothing;
    cuTexRefCreate 2000 (texture: *mut Handle) => Nothing;
    cuTexRefDestroy 2000 (texture: Handle) => Nothing;
    cuTexRefGetAddress 2000 (address: *mut u32, texture: Handle) => Obsolete;
    cuTexRefGetAddress_v2 3020 (address: *mut CUdeviceptr, texture: Handle) => Nothing;
    cuTexRefGetAddressMode 2000 (pam: *mut u32, texture: Handle, dim: i32) => Nothing;
    cuTexRefGetArray 2000 (array: *mut CUarray, texture: Handle) => Nothing;
    cuTexRefGetBorderColor 8000 (border_color: *mut f32, texture: Handle) => Nothing;
    cuTexRefGetFilterMode 2000 (pfm: *mut u32, texture: Handle) => Nothing;
    cuTexRefGetFlags 2000 (flags: *mut u32, texture: Handle) => Nothing;
    cuTexRefGetFormat 2000 (format: *mut u32, num_channels: *mut i32, texture: Handle) => Nothing;
    cuTexRefGetMaxAnisotropy 5000 (pmax_aniso: *mut i32, texture: Handle) => Nothing;
    cuTexRefGetMipmapFilterMode 5000 (pfm: *mut u32, texture: Handle) => Nothing;
    cuTexRefGetMipmapLevelBias 5000 (pbias: *mut f32, texture: Handle) => Nothing;
    cuTexRefGetMipmapLevelClamp 5000 (pmin_mipmap_level_clamp: *mut f32, pmax_mipmap_level_clamp: *mut f32, texture: Handle) => Nothing;
    cuTexRefGetMipmappedArray 5000 (mipmapped_array: *mut CUmipmappedArray, texture: Handle) => Nothing;
    cuTexRefSetAddress 2000 (byte_offset: *mut u32, texture: Handle, address: u32, bytes: u32) => Obsolete;
    cuTexRefSetAddress_v2 3020 (byte_offset: *mut usize, texture: Handle, address: CUdeviceptr, bytes: usize) => Nothing;
    cuTexRefSetAddress2D 2020 (texture: Handle, description: *const c_void, address: u32, pitch: u32) => Obsolete;
    cuTexRefSetAddress2D_v2 3020 (texture: Handle, description: *const CUDA_ARRAY_DESCRIPTOR, address: CUdeviceptr, pitch: usize) => Nothing;
    cuTexRefSetAddress2D_v3 4010 (texture: Handle, description: *const CUDA_ARRAY_DESCRIPTOR, address: CUdeviceptr, pitch: usize) => Nothing;
    cuTexRefSetAddressMode 2000 (texture: Handle, dim: i32, am: u32) => Nothing;
    cuTexRefSetArray 2000 (texture: Handle, array: CUarray, flags: u32) => Nothing;
    cuTexRefSetBorderColor 8000 (texture: Handle, border_color: *mut f32) => Nothing;
    cuTexRefSetFilterMode 2000 (texture: Handle, fm: u32) => Nothing;
    cuTexRefSetFlags 2000 (texture: Handle, flags: u32) => Nothing;
    cuTexRefSetFormat 2000 (texture: Handle, fmt: u32, num_packed_components: i32) => Nothing;
    cuTexRefSetMaxAnisotropy 5000 (texture: Handle, max_aniso: u32) => Nothing;
    cuTexRefSetMipmapFilterMode 5000 (texture: Handle, fm: u32) => Nothing;
    cuTexRefSetMipmapLevelBias 5000 (texture: Handle, bias: f32) => Nothing;
    cuTexRefSetMipmapLevelClamp 5000 (texture: Handle, min_mipmap_level_clamp: f32, max_mipmap_level_clamp: f32) => Nothing;
    cuTexRefSetMipmappedArray 5000 (texture: Handle, mipmapped_array: CUmipmappedArray, flags: u32) => Nothing;

    // Capture.
    cuStreamBeginCapture 10000 _ptsz (stream: CUstream)
        => Graph::BeginCapture { stream };
    cuStreamBeginCapture_v2 10010 _ptsz (stream: CUstream, mode: u32)
        => Graph::BeginCapture { stream };
    cuStreamBeginCaptureToCig 13010 _ptsz (stream: CUstream, stream_cig_capture_params: *mut c_void)
        => Unfollowed;
    cuStreamBeginCaptureToGraph 12030 _ptsz (stream: CUstream, graph: CUgraph, after: *const CUgraphNode, edges: *const CUgraphEdgeData, count: usize, mode: u32)
        => Graph::BeginCapture { stream };
    cuStreamBeginRecaptureToGraph 13030 _ptsz (stream: CUstream, mode: u32, graph: CUgraph, callback_func: *const c_void, user_data: *mut c_void)
        => Graph::BeginCapture { stream };
    cuStreamEndCapture 10000 _ptsz (stream: CUstream, graph: *mut CUgraph)
        => Graph::EndCapture { stream };
    cuStreamEndCaptureToCig 13010 _ptsz (stream: CUstream)
        => Unfollowed;
    cuStreamGetCaptureInfo 10010 _ptsz (stream: CUstream, capture_status: *mut u32, id: *mut u64) => Nothing;
    cuStreamGetCaptureInfo_v2 11030 _ptsz (stream: CUstream, status: *mut u32, id: *mut u64, graph: *mut CUgraph, dependencies: *mut *const CUgraphNode, count: *mut usize) => Nothing;
    cuStreamGetCaptureInfo_v3 12030 _ptsz (stream: CUstream, capture_status: *mut u32, id: *mut u64, graph: *mut CUgraph, after: *mut *const CUgraphNode, edge_data: *mut *const CUgraphEdgeData, count: *mut usize) => Nothing;
    cuStreamIsCapturing 10000 _ptsz (stream: CUstream, status: *mut u32) => Nothing;
    cuStreamUpdateCaptureDependencies 11030 _ptsz (stream: CUstream, after: *mut CUgraphNode, count: usize, flags: u32) => Nothing;
    cuStreamUpdateCaptureDependencies_v2 12030 _ptsz (stream: CUstream, after: *mut CUgraphNode, edges: *const CUgraphEdgeData, count: usize, flags: u32) => Nothing;
    cuThreadExchangeStreamCaptureMode 10010 (mode: *mut u32) => Nothing;

    // Streams.
    cuStreamAddCallback 5000 _ptsz (stream: CUstream, callback: CUstreamCallback, user_data: *mut c_void, flags: u32)
        => Order::CallHost { stream };
    cuStreamBatchMemOp 8000 _ptsz (stream: CUstream, count: u32, operations: *mut CUstreamBatchMemOpParams, flags: u32)
        => Transfer::signals(operations, count, stream);
    cuStreamBatchMemOp_v2 11070 _ptsz (stream: CUstream, count: u32, operations: *mut CUstreamBatchMemOpParams, flags: u32)
        => Transfer::signals(operations, count, stream);
    cuStreamCopyAttributes 11000 _ptsz (dst_stream: CUstream, src_stream: CUstream) => Nothing;
    cuStreamCreate 2000 (stream: *mut CUstream, flags: u32)
        => Order::CreateStream { stream, flags };
    cuStreamCreateWithPriority 5050 (stream: *mut CUstream, flags: u32, priority: i32)
        => Order::CreateStream { stream, flags };
    cuStreamDestroy 2000 (stream: CUstream)
        => Order::DestroyStream { stream };
    cuStreamDestroy_v2 4000 (stream: CUstream)
        => Order::DestroyStream { stream };
    cuStreamGetAttribute 11000 _ptsz (stream: CUstream, attribute: u32, value: *mut c_void) => Nothing;
    cuStreamGetCtx 9020 _ptsz (stream: CUstream, context: *mut CUcontext) => Nothing;
    cuStreamGetCtx_v2 12050 _ptsz (stream: CUstream, context: *mut CUcontext, green: *mut CUgreenCtx) => Nothing;
    cuStreamGetDevice 12080 _ptsz (stream: CUstream, device: *mut CUdevice) => Nothing;
    cuStreamGetDevResource 13010 _ptsz (stream: CUstream, resource: *mut c_void, kind: u32) => Nothing;
    cuStreamGetFlags 5050 _ptsz (stream: CUstream, flags: *mut u32) => Nothing;
    cuStreamGetGreenCtx 12040 (stream: CUstream, green: *mut CUgreenCtx) => Nothing;
    cuStreamGetId 12000 _ptsz (stream: CUstream, id: *mut u64) => Nothing;
    cuStreamGetPriority 5050 _ptsz (stream: CUstream, priority: *mut i32) => Nothing;
    cuStreamQuery 2000 _ptsz (stream: CUstream)
        => Order::FinishStream { stream, is_poll: true };
    cuStreamSetAttribute 11000 _ptsz (stream: CUstream, attribute: u32, param: *const c_void) => Nothing;
    cuStreamSynchronize 2000 _ptsz (stream: CUstream)
        => Order::FinishStream { stream, is_poll: false };
    cuStreamWaitEvent 3020 _ptsz (stream: CUstream, event: CUevent, flags: u32)
        => Order::Wait { event, stream };
    cuStreamWaitValue32 8000 _ptsz (stream: CUstream, address: CUdeviceptr, value: u32, flags: u32)
        => Transfer::await_signal(address, 4, stream);
    cuStreamWaitValue32_v2 11070 _ptsz (stream: CUstream, address: CUdeviceptr, value: u32, flags: u32)
        => Transfer::await_signal(address, 4, stream);
    cuStreamWaitValue64 9000 _ptsz (stream: CUstream, address: CUdeviceptr, value: u64, flags: u32)
        => Transfer::await_signal(address, 8, stream);
    cuStreamWaitValue64_v2 11070 _ptsz (stream: CUstream, address: CUdeviceptr, value: u64, flags: u32)
        => Transfer::await_signal(address, 8, stream);
    cuStreamWriteValue32 8000 _ptsz (stream: CUstream, address: CUdeviceptr, value: u32, flags: u32)
        => Transfer::signal(address, 4, stream);
    cuStreamWriteValue32_v2 11070 _ptsz (stream: CUstream, address: CUdeviceptr, value: u32, flags: u32)
        => Transfer::signal(address, 4, stream);
    cuStreamWriteValue64 9000 _ptsz (stream: CUstream, address: CUdeviceptr, value: u64, flags: u32)
        => Transfer::signal(address, 8, stream);
    cuStreamWriteValue64_v2 11070 _ptsz (stream: CUstream, address: CUdeviceptr, value: u64, flags: u32)
        => Transfer::signal(address, 8, stream);

    // Events.
    cuEventCreate 2000 (event: *mut CUevent, flags: u32)
        => Order::CreateEvent { event };
    cuEventDestroy 2000 (event: CUevent)
        => Order::DestroyEvent { event };
    cuEventDestroy_v2 4000 (event: CUevent)
        => Order::DestroyEvent { event };
    cuEventElapsedTime 2000 (milliseconds: *mut f32, start: CUevent, end: CUevent)
        => Order::Time { start, end };
    cuEventElapsedTime_v2 12080 (milliseconds: *mut f32, start: CUevent, end: CUevent)
        => Order::Time { start, end };
    cuEventQuery 2000 (event: CUevent)
        => Order::FinishEvent { event, is_poll: true };
    cuEventRecord 2000 _ptsz (event: CUevent, stream: CUstream)
        => Order::Record { event, stream };
    cuEventRecordWithFlags 11010 _ptsz (event: CUevent, stream: CUstream, flags: u32)
        => Order::Record { event, stream };
    cuEventSynchronize 2000 (event: CUevent)
        => Order::FinishEvent { event, is_poll: false };

    // Graphs.
    cuDeviceGetGraphMemAttribute 11040 (device: CUdevice, attribute: u32, value: *mut c_void) => Nothing;
    cuDeviceGraphMemTrim 11040 (device: CUdevice) => Nothing;
    cuDeviceSetGraphMemAttribute 11040 (device: CUdevice, attribute: u32, value: *mut c_void) => Nothing;
    cuGraphAddBatchMemOpNode 11070 (node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize, parameters: *const CUDA_BATCH_MEM_OP_NODE_PARAMS)
        => Graph::add(node);
    cuGraphAddChildGraphNode 10000 (node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize, child: CUgraph)
        => Graph::add_set(node, child);
    cuGraphAddDependencies 10000 (graph: CUgraph, from: *const CUgraphNode, to: *const CUgraphNode, count: usize) => Nothing;
    cuGraphAddDependencies_v2 12030 (graph: CUgraph, from: *const CUgraphNode, to: *const CUgraphNode, edge_data: *const CUgraphEdgeData, count: usize) => Nothing;
    cuGraphAddEmptyNode 10000 (node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize) => Nothing;
    cuGraphAddEventRecordNode 11010 (node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize, event: CUevent) => Nothing;
    cuGraphAddEventWaitNode 11010 (node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize, event: CUevent) => Nothing;
    cuGraphAddExternalSemaphoresSignalNode 11020 (node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize, parameters: *const c_void) => Nothing;
    cuGraphAddExternalSemaphoresWaitNode 11020 (node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize, parameters: *const c_void) => Nothing;
    cuGraphAddHostNode 10000 (node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize, call: *const CUDA_HOST_NODE_PARAMS) => Nothing;
    cuGraphAddKernelNode 10000 (node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize, parameters: *const CUDA_KERNEL_NODE_PARAMS_v1)
        => Graph::add_set(node, parameters);
    cuGraphAddKernelNode_v2 12000 (node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize, parameters: *const CUDA_KERNEL_NODE_PARAMS)
        => Graph::add_set(node, parameters);
    cuGraphAddMemAllocNode 11040 (node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize, parameters: *mut CUDA_MEM_ALLOC_NODE_PARAMS)
        => Graph::add(node);
    cuGraphAddMemcpyNode 10000 (node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize, copy: *const CUDA_MEMCPY3D, context: CUcontext)
        => Graph::add_set(node, copy);
    cuGraphAddMemFreeNode 11040 (node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize, address: CUdeviceptr)
        => Graph::add(node);
    cuGraphAddMemsetNode 10000 (node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize, fill: *const CUDA_MEMSET_NODE_PARAMS, context: CUcontext)
        => Graph::add_set(node, fill);
    cuGraphAddNode 12020 (node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, count: usize, parameters: *mut CUgraphNodeParams)
        => Graph::add_any(node, parameters);
    cuGraphAddNode_v2 12030 (node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, edges: *const CUgraphEdgeData, count: usize, parameters: *mut CUgraphNodeParams)
        => Graph::add_any(node, parameters);
    cuGraphAddNode_v3 13040 (node: *mut CUgraphNode, graph: CUgraph, after: *const CUgraphNode, edges: *const CUgraphEdgeData, count: usize, parameters: *mut CUgraphNodeParams)
        => Graph::add_any(node, parameters);
    cuGraphBatchMemOpNodeGetParams 11070 (node: CUgraphNode, parameters: *mut CUDA_BATCH_MEM_OP_NODE_PARAMS) => Nothing;
    cuGraphBatchMemOpNodeSetParams 11070 (node: CUgraphNode, parameters: *const CUDA_BATCH_MEM_OP_NODE_PARAMS) => Nothing;
    cuGraphChildGraphNodeGetGraph 10000 (node: CUgraphNode, child: *mut CUgraph) => Nothing;
    cuGraphClone 10000 (clone: *mut CUgraph, original: CUgraph)
        => Graph::Clone { clone, original };
    cuGraphConditionalHandleCreate 12030 (handle: *mut u64, graph: CUgraph, context: CUcontext, default_launch_value: u32, flags: u32) => Nothing;
    cuGraphCreate 10000 (graph: *mut CUgraph, flags: u32) => Nothing;
    cuGraphDebugDotPrint 11030 (graph: CUgraph, path: *const c_char, flags: u32) => Nothing;
    cuGraphDestroy 10000 (graph: CUgraph)
        => Graph::Destroy { graph };
    cuGraphDestroyNode 10000 (node: CUgraphNode)
        => Graph::DestroyNode { node };
    cuGraphEventRecordNodeGetEvent 11010 (node: CUgraphNode, event: *mut CUevent) => Nothing;
    cuGraphEventRecordNodeSetEvent 11010 (node: CUgraphNode, event: CUevent) => Nothing;
    cuGraphEventWaitNodeGetEvent 11010 (node: CUgraphNode, event: *mut CUevent) => Nothing;
    cuGraphEventWaitNodeSetEvent 11010 (node: CUgraphNode, event: CUevent) => Nothing;
    cuGraphExecBatchMemOpNodeSetParams 11070 (executable: CUgraphExec, node: CUgraphNode, parameters: *const CUDA_BATCH_MEM_OP_NODE_PARAMS)
        => Graph::Set { executable, node, setting: parameters };
    cuGraphExecChildGraphNodeSetParams 11010 (executable: CUgraphExec, node: CUgraphNode, child: CUgraph)
        => Graph::Set { executable, node, setting: child };
    cuGraphExecDestroy 10000 (executable: CUgraphExec)
        => Graph::DestroyExecutable { executable };
    cuGraphExecEventRecordNodeSetEvent 11010 (executable: CUgraphExec, node: CUgraphNode, event: CUevent) => Nothing;
    cuGraphExecEventWaitNodeSetEvent 11010 (executable: CUgraphExec, node: CUgraphNode, event: CUevent) => Nothing;
    cuGraphExecExternalSemaphoresSignalNodeSetParams 11020 (executable: CUgraphExec, node: CUgraphNode, parameters: *const c_void) => Nothing;
    cuGraphExecExternalSemaphoresWaitNodeSetParams 11020 (executable: CUgraphExec, node: CUgraphNode, parameters: *const c_void) => Nothing;
    cuGraphExecGetFlags 12000 (executable: CUgraphExec, flags: *mut u64) => Nothing;
    cuGraphExecGetId 13010 (executable: CUgraphExec, graph_id: *mut u32) => Nothing;
    cuGraphExecHostNodeSetParams 10020 (executable: CUgraphExec, node: CUgraphNode, parameters: *const CUDA_HOST_NODE_PARAMS) => Nothing;
    cuGraphExecKernelNodeSetParams 10010 (executable: CUgraphExec, node: CUgraphNode, parameters: *const CUDA_KERNEL_NODE_PARAMS_v1)
        => Graph::Set { executable, node, setting: parameters };
    cuGraphExecKernelNodeSetParams_v2 12000 (executable: CUgraphExec, node: CUgraphNode, parameters: *const CUDA_KERNEL_NODE_PARAMS)
        => Graph::Set { executable, node, setting: parameters };
    cuGraphExecMemcpyNodeSetParams 10020 (executable: CUgraphExec, node: CUgraphNode, copy: *const CUDA_MEMCPY3D, context: CUcontext)
        => Graph::Set { executable, node, setting: copy };
    cuGraphExecMemsetNodeSetParams 10020 (executable: CUgraphExec, node: CUgraphNode, fill: *const CUDA_MEMSET_NODE_PARAMS, context: CUcontext)
        => Graph::Set { executable, node, setting: fill };
    cuGraphExecNodeSetParams 12020 (executable: CUgraphExec, node: CUgraphNode, parameters: *mut CUgraphNodeParams)
        => Graph::Set { executable, node, setting: parameters };
    cuGraphExecUpdate 10020 (executable: CUgraphExec, graph: CUgraph, error_node: *mut CUgraphNode, update_result: *mut u32)
        => Graph::Update { executable, graph };
    cuGraphExecUpdate_v2 12000 (executable: CUgraphExec, graph: CUgraph, outcome: *mut CUgraphExecUpdateResultInfo)
        => Graph::Update { executable, graph };
    cuGraphExternalSemaphoresSignalNodeGetParams 11020 (node: CUgraphNode, parameters: *mut c_void) => Nothing;
    cuGraphExternalSemaphoresSignalNodeSetParams 11020 (node: CUgraphNode, parameters: *const c_void) => Nothing;
    cuGraphExternalSemaphoresWaitNodeGetParams 11020 (node: CUgraphNode, parameters: *mut c_void) => Nothing;
    cuGraphExternalSemaphoresWaitNodeSetParams 11020 (node: CUgraphNode, parameters: *const c_void) => Nothing;
    cuGraphGetEdges 10000 (graph: CUgraph, from: *mut CUgraphNode, to: *mut CUgraphNode, count: *mut usize) => Nothing;
    cuGraphGetEdges_v2 12030 (graph: CUgraph, from: *mut CUgraphNode, to: *mut CUgraphNode, edge_data: *mut CUgraphEdgeData, num_edges: *mut usize) => Nothing;
    cuGraphGetId 13010 (graph: CUgraph, graph_id: *mut u32) => Nothing;
    cuGraphGetNodes 10000 (graph: CUgraph, nodes: *mut CUgraphNode, count: *mut usize) => Nothing;
    cuGraphGetRootNodes 10000 (graph: CUgraph, nodes: *mut CUgraphNode, count: *mut usize) => Nothing;
    cuGraphHostNodeGetParams 10000 (node: CUgraphNode, parameters: *mut CUDA_HOST_NODE_PARAMS) => Nothing;
    cuGraphHostNodeSetParams 10000 (node: CUgraphNode, parameters: *const CUDA_HOST_NODE_PARAMS) => Nothing;
    cuGraphInstantiate 10000 (executable: *mut CUgraphExec, graph: CUgraph, error_node: *mut CUgraphNode, log_buffer: *mut c_char, buffer_size: usize)
        => Graph::Instantiate { executable, graph, flags: 0 };
    cuGraphInstantiate_v2 11000 (executable: *mut CUgraphExec, graph: CUgraph, error_node: *mut CUgraphNode, log_buffer: *mut c_char, buffer_size: usize)
        => Graph::Instantiate { executable, graph, flags: 0 };
    cuGraphInstantiateWithFlags 11040 (executable: *mut CUgraphExec, graph: CUgraph, flags: u64)
        => Graph::Instantiate { executable, graph, flags };
    cuGraphInstantiateWithParams 12000 _ptsz (executable: *mut CUgraphExec, graph: CUgraph, parameters: *mut CUDA_GRAPH_INSTANTIATE_PARAMS)
        => Graph::instantiate_with(executable, graph, parameters);
    cuGraphKernelNodeCopyAttributes 11000 (target: CUgraphNode, source: CUgraphNode) => Nothing;
    cuGraphKernelNodeGetAttribute 11000 (node: CUgraphNode, attribute: u32, value: *mut c_void) => Nothing;
    cuGraphKernelNodeGetParams 10000 (node: CUgraphNode, parameters: *mut CUDA_KERNEL_NODE_PARAMS_v1) => Nothing;
    cuGraphKernelNodeGetParams_v2 12000 (node: CUgraphNode, parameters: *mut CUDA_KERNEL_NODE_PARAMS) => Nothing;
    cuGraphKernelNodeSetAttribute 11000 (node: CUgraphNode, attribute: u32, value: *const c_void) => Nothing;
    cuGraphKernelNodeSetParams 10000 (node: CUgraphNode, parameters: *const CUDA_KERNEL_NODE_PARAMS_v1) => Nothing;
    cuGraphKernelNodeSetParams_v2 12000 (node: CUgraphNode, parameters: *const CUDA_KERNEL_NODE_PARAMS) => Nothing;
    cuGraphLaunch 10000 _ptsz (executable: CUgraphExec, stream: CUstream)
        => Graph::Launch { executable, stream };
    cuGraphMemAllocNodeGetParams 11040 (node: CUgraphNode, parameters: *mut CUDA_MEM_ALLOC_NODE_PARAMS) => Nothing;
    cuGraphMemcpyNodeGetParams 10000 (node: CUgraphNode, copy: *mut CUDA_MEMCPY3D) => Nothing;
    cuGraphMemcpyNodeSetParams 10000 (node: CUgraphNode, copy: *const CUDA_MEMCPY3D) => Nothing;
    cuGraphMemFreeNodeGetParams 11040 (node: CUgraphNode, address: *mut CUdeviceptr) => Nothing;
    cuGraphMemsetNodeGetParams 10000 (node: CUgraphNode, fill: *mut CUDA_MEMSET_NODE_PARAMS) => Nothing;
    cuGraphMemsetNodeSetParams 10000 (node: CUgraphNode, fill: *const CUDA_MEMSET_NODE_PARAMS) => Nothing;
    cuGraphNodeFindInClone 10000 (node: *mut CUgraphNode, original: CUgraphNode, clone: CUgraph) => Nothing;
    cuGraphNodeGetContainingGraph 13010 (node: CUgraphNode, graph: *mut CUgraph) => Nothing;
    cuGraphNodeGetDependencies 10000 (node: CUgraphNode, nodes: *mut CUgraphNode, count: *mut usize) => Nothing;
    cuGraphNodeGetDependencies_v2 12030 (node: CUgraphNode, after: *mut CUgraphNode, edge_data: *mut CUgraphEdgeData, count: *mut usize) => Nothing;
    cuGraphNodeGetDependentNodes 10000 (node: CUgraphNode, nodes: *mut CUgraphNode, count: *mut usize) => Nothing;
    cuGraphNodeGetDependentNodes_v2 12030 (node: CUgraphNode, dependent_nodes: *mut CUgraphNode, edge_data: *mut CUgraphEdgeData, num_dependent_nodes: *mut usize) => Nothing;
    cuGraphNodeGetEnabled 11060 (executable: CUgraphExec, node: CUgraphNode, is_enabled: *mut u32) => Nothing;
    cuGraphNodeGetLocalId 13010 (node: CUgraphNode, node_id: *mut u32) => Nothing;
    cuGraphNodeGetParams 13020 (node: CUgraphNode, parameters: *mut CUgraphNodeParams) => Nothing;
    cuGraphNodeGetToolsId 13010 (node: CUgraphNode, tools_node_id: *mut u64) => Nothing;
    cuGraphNodeGetType 10000 (node: CUgraphNode, kind: *mut u32) => Nothing;
    cuGraphNodeSetEnabled 11060 (executable: CUgraphExec, node: CUgraphNode, is_enabled: u32)
        => Graph::enable(executable, node, is_enabled);
    cuGraphNodeSetParams 12020 (node: CUgraphNode, parameters: *mut CUgraphNodeParams)
        => Graph::ReplaceNode { node };
    cuGraphNodeSetParams_v2 13040 (node: CUgraphNode, parameters: *mut CUgraphNodeParams)
        => Graph::ReplaceNode { node };
    cuGraphReleaseUserObject 11030 (graph: CUgraph, object: Handle, count: u32) => Nothing;
    cuGraphRemoveDependencies 10000 (graph: CUgraph, from: *const CUgraphNode, to: *const CUgraphNode, count: usize) => Nothing;
    cuGraphRemoveDependencies_v2 12030 (graph: CUgraph, from: *const CUgraphNode, to: *const CUgraphNode, edge_data: *const CUgraphEdgeData, count: usize) => Nothing;
    cuGraphRetainUserObject 11030 (graph: CUgraph, object: Handle, count: u32, flags: u32) => Nothing;
    cuGraphUpload 11010 _ptsz (executable: CUgraphExec, stream: CUstream) => Nothing;
    cuUserObjectCreate 11030 (object: *mut Handle, address: *mut c_void, destroy: CUhostFn, initial_refcount: u32, flags: u32) => Nothing;
    cuUserObjectRelease 11030 (object: Handle, count: u32) => Nothing;
    cuUserObjectRetain 11030 (object: Handle, count: u32) => Nothing;
} }; }
