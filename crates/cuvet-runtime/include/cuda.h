// The most used part of the driver API. Calls are looked up by name, so there is nothing to link.
#pragma once
#pragma GCC system_header
#define __cuda_cuda_h__
#include "cuvet/driver_launch_types.h"
#include "cuvet/driver_texture_types.h"
#include "cuvet/driver_types.h"
#include "cuvet/qualifiers.h"
#include "cuvet/tensor_map.h"

#define CUDAAPI

#ifdef __cplusplus
extern "C"
#endif
void* cuvetDriverSymbol(const char* name);

// The parameters of a function with this many, and its arguments. Their names count down.
#define __CUVET_EACH0(apply, type)
#define __CUVET_EACH1(apply, type) apply(type, __1)
#define __CUVET_EACH2(apply, type, ...) apply(type, __2), __CUVET_EACH1(apply, __VA_ARGS__)
#define __CUVET_EACH3(apply, type, ...) apply(type, __3), __CUVET_EACH2(apply, __VA_ARGS__)
#define __CUVET_EACH4(apply, type, ...) apply(type, __4), __CUVET_EACH3(apply, __VA_ARGS__)
#define __CUVET_EACH5(apply, type, ...) apply(type, __5), __CUVET_EACH4(apply, __VA_ARGS__)
#define __CUVET_EACH6(apply, type, ...) apply(type, __6), __CUVET_EACH5(apply, __VA_ARGS__)
#define __CUVET_EACH7(apply, type, ...) apply(type, __7), __CUVET_EACH6(apply, __VA_ARGS__)
#define __CUVET_EACH8(apply, type, ...) apply(type, __8), __CUVET_EACH7(apply, __VA_ARGS__)
#define __CUVET_EACH9(apply, type, ...) apply(type, __9), __CUVET_EACH8(apply, __VA_ARGS__)
#define __CUVET_EACH10(apply, type, ...) apply(type, __10), __CUVET_EACH9(apply, __VA_ARGS__)
#define __CUVET_EACH11(apply, type, ...) apply(type, __11), __CUVET_EACH10(apply, __VA_ARGS__)
#define __CUVET_EACH12(apply, type, ...) apply(type, __12), __CUVET_EACH11(apply, __VA_ARGS__)
#define __CUVET_PARAMETER(type, name) type name
#define __CUVET_ARGUMENT(type, name) name

#define __CUVET_DRIVER(name, version, count, ...)                                                            \
  __CUVET_HOST CUresult name(__CUVET_EACH##count(__CUVET_PARAMETER, __VA_ARGS__)) {                          \
    CUresult (*__entry)(__VA_ARGS__) = (CUresult(*)(__VA_ARGS__))cuvetDriverSymbol(#name version);           \
    return __entry ? __entry(__CUVET_EACH##count(__CUVET_ARGUMENT, __VA_ARGS__)) : CUDA_ERROR_NO_DEVICE;     \
  }

__CUVET_DRIVER(cuInit, "", 1, unsigned)
__CUVET_DRIVER(cuDriverGetVersion, "", 1, int*)
__CUVET_DRIVER(cuGetErrorName, "", 2, CUresult, const char**)
__CUVET_DRIVER(cuGetErrorString, "", 2, CUresult, const char**)
__CUVET_DRIVER(cuGetProcAddress, "_v2", 5, const char*, void**, int, cuuint64_t, CUdriverProcAddressQueryResult*)
__CUVET_DRIVER(cuDeviceGetCount, "", 1, int*)
__CUVET_DRIVER(cuDeviceGet, "", 2, CUdevice*, int)
__CUVET_DRIVER(cuDeviceGetName, "", 3, char*, int, CUdevice)
__CUVET_DRIVER(cuDeviceTotalMem, "_v2", 2, size_t*, CUdevice)
__CUVET_DRIVER(cuDeviceGetAttribute, "", 3, int*, CUdevice_attribute, CUdevice)
__CUVET_DRIVER(cuDeviceCanAccessPeer, "", 3, int*, CUdevice, CUdevice)
__CUVET_DRIVER(cuDevicePrimaryCtxRetain, "", 2, CUcontext*, CUdevice)
__CUVET_DRIVER(cuDevicePrimaryCtxRelease, "_v2", 1, CUdevice)
__CUVET_DRIVER(cuDeviceGetUuid, "_v2", 2, CUuuid*, CUdevice)
__CUVET_DRIVER(cuDeviceComputeCapability, "", 3, int*, int*, CUdevice)
__CUVET_DRIVER(cuDevicePrimaryCtxGetState, "", 3, CUdevice, unsigned*, int*)
__CUVET_DRIVER(cuDeviceGetDevResource, "", 3, CUdevice, CUdevResource*, CUdevResourceType)
__CUVET_DRIVER(cuDevSmResourceSplitByCount, "", 6, CUdevResource*, unsigned*, const CUdevResource*, CUdevResource*,
               unsigned, unsigned)
__CUVET_DRIVER(cuDevResourceGenerateDesc, "", 3, CUdevResourceDesc*, CUdevResource*, unsigned)
__CUVET_DRIVER(cuDeviceGetDefaultMemPool, "", 2, CUmemoryPool*, CUdevice)
__CUVET_DRIVER(cuCtxCreate, "_v2", 3, CUcontext*, unsigned, CUdevice)
__CUVET_DRIVER(cuCtxDestroy, "_v2", 1, CUcontext)
__CUVET_DRIVER(cuCtxPushCurrent, "_v2", 1, CUcontext)
__CUVET_DRIVER(cuCtxPopCurrent, "_v2", 1, CUcontext*)
__CUVET_DRIVER(cuCtxSetCurrent, "", 1, CUcontext)
__CUVET_DRIVER(cuCtxGetCurrent, "", 1, CUcontext*)
__CUVET_DRIVER(cuCtxGetDevice, "", 1, CUdevice*)
__CUVET_DRIVER(cuCtxSynchronize, "", 0, void)
__CUVET_DRIVER(cuCtxSetLimit, "", 2, CUlimit, size_t)
__CUVET_DRIVER(cuCtxGetLimit, "", 2, size_t*, CUlimit)
__CUVET_DRIVER(cuCtxEnablePeerAccess, "", 2, CUcontext, unsigned)
__CUVET_DRIVER(cuCtxGetId, "", 2, CUcontext, unsigned long long*)
__CUVET_DRIVER(cuCtxGetApiVersion, "", 2, CUcontext, unsigned*)
__CUVET_DRIVER(cuCtxRecordEvent, "", 2, CUcontext, CUevent)
__CUVET_DRIVER(cuCtxWaitEvent, "", 2, CUcontext, CUevent)
__CUVET_DRIVER(cuCtxGetDevResource, "", 3, CUcontext, CUdevResource*, CUdevResourceType)
__CUVET_DRIVER(cuCtxFromGreenCtx, "", 2, CUcontext*, CUgreenCtx)
__CUVET_DRIVER(cuGreenCtxGetDevResource, "", 3, CUgreenCtx, CUdevResource*, CUdevResourceType)
__CUVET_DRIVER(cuGreenCtxCreate, "", 4, CUgreenCtx*, CUdevResourceDesc, CUdevice, unsigned)
__CUVET_DRIVER(cuGreenCtxDestroy, "", 1, CUgreenCtx)
__CUVET_DRIVER(cuGreenCtxGetId, "", 2, CUgreenCtx, unsigned long long*)
__CUVET_DRIVER(cuGreenCtxStreamCreate, "", 4, CUstream*, CUgreenCtx, unsigned, int)
__CUVET_DRIVER(cuGreenCtxRecordEvent, "", 2, CUgreenCtx, CUevent)
__CUVET_DRIVER(cuGreenCtxWaitEvent, "", 2, CUgreenCtx, CUevent)
__CUVET_DRIVER(cuModuleLoad, "", 2, CUmodule*, const char*)
__CUVET_DRIVER(cuModuleLoadData, "", 2, CUmodule*, const void*)
__CUVET_DRIVER(cuModuleUnload, "", 1, CUmodule)
__CUVET_DRIVER(cuModuleGetFunction, "", 3, CUfunction*, CUmodule, const char*)
__CUVET_DRIVER(cuModuleGetGlobal, "_v2", 4, CUdeviceptr*, size_t*, CUmodule, const char*)
__CUVET_DRIVER(cuModuleLoadDataEx, "", 5, CUmodule*, const void*, unsigned, CUjit_option*, void**)
__CUVET_DRIVER(cuModuleLoadFatBinary, "", 2, CUmodule*, const void*)
__CUVET_DRIVER(cuLinkCreate, "_v2", 4, unsigned, CUjit_option*, void**, CUlinkState*)
__CUVET_DRIVER(cuLinkAddData, "_v2", 8, CUlinkState, CUjitInputType, void*, size_t, const char*, unsigned, CUjit_option*,
               void**)
__CUVET_DRIVER(cuLinkAddFile, "_v2", 6, CUlinkState, CUjitInputType, const char*, unsigned, CUjit_option*, void**)
__CUVET_DRIVER(cuLinkComplete, "", 3, CUlinkState, void**, size_t*)
__CUVET_DRIVER(cuLinkDestroy, "", 1, CUlinkState)
__CUVET_DRIVER(cuLibraryLoadData, "", 8, CUlibrary*, const void*, CUjit_option*, void**, unsigned, CUlibraryOption*,
               void**, unsigned)
__CUVET_DRIVER(cuLibraryGetGlobal, "", 4, CUdeviceptr*, size_t*, CUlibrary, const char*)
__CUVET_DRIVER(cuLibraryGetKernel, "", 3, CUkernel*, CUlibrary, const char*)
__CUVET_DRIVER(cuLibraryGetManaged, "", 4, CUdeviceptr*, size_t*, CUlibrary, const char*)
__CUVET_DRIVER(cuLibraryUnload, "", 1, CUlibrary)
__CUVET_DRIVER(cuKernelGetAttribute, "", 4, int*, CUfunction_attribute, CUkernel, CUdevice)
__CUVET_DRIVER(cuKernelGetFunction, "", 2, CUfunction*, CUkernel)
__CUVET_DRIVER(cuKernelGetLibrary, "", 2, CUlibrary*, CUkernel)
__CUVET_DRIVER(cuKernelGetName, "", 2, const char**, CUkernel)
__CUVET_DRIVER(cuFuncGetAttribute, "", 3, int*, CUfunction_attribute, CUfunction)
__CUVET_DRIVER(cuFuncSetAttribute, "", 3, CUfunction, CUfunction_attribute, int)
__CUVET_DRIVER(cuFuncLoad, "", 1, CUfunction)
__CUVET_DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor, "", 4, int*, CUfunction, int, size_t)
__CUVET_DRIVER(cuOccupancyMaxPotentialBlockSize, "", 6, int*, int*, CUfunction, CUoccupancyB2DSize, size_t, int)
__CUVET_DRIVER(cuFuncSetCacheConfig, "", 2, CUfunction, CUfunc_cache)
__CUVET_DRIVER(cuLaunchCooperativeKernel, "", 10, CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
               unsigned, CUstream, void**)
__CUVET_DRIVER(cuLaunchKernel, "", 11, CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
               CUstream, void**, void**)
__CUVET_DRIVER(cuLaunchHostFunc, "", 3, CUstream, CUhostFn, void*)
__CUVET_DRIVER(cuLaunchKernelEx, "", 4, const CUlaunchConfig*, CUfunction, void**, void**)
__CUVET_DRIVER(cuGraphAddKernelNode, "_v2", 5, CUgraphNode*, CUgraph, const CUgraphNode*, size_t, const
               CUDA_KERNEL_NODE_PARAMS*)
__CUVET_DRIVER(cuGraphKernelNodeSetAttribute, "", 3, CUgraphNode, CUkernelNodeAttrID, const CUkernelNodeAttrValue*)
__CUVET_DRIVER(cuPointerGetAttribute, "", 3, void*, CUpointer_attribute, CUdeviceptr)
__CUVET_DRIVER(cuPointerGetAttributes, "", 4, unsigned, CUpointer_attribute*, void**, CUdeviceptr)
__CUVET_DRIVER(cuMemGetInfo, "_v2", 2, size_t*, size_t*)
__CUVET_DRIVER(cuMemAlloc, "_v2", 2, CUdeviceptr*, size_t)
__CUVET_DRIVER(cuMemAllocPitch, "_v2", 5, CUdeviceptr*, size_t*, size_t, size_t, unsigned)
__CUVET_DRIVER(cuMemAllocManaged, "", 3, CUdeviceptr*, size_t, unsigned)
__CUVET_DRIVER(cuMemAllocAsync, "", 3, CUdeviceptr*, size_t, CUstream)
__CUVET_DRIVER(cuMemFree, "_v2", 1, CUdeviceptr)
__CUVET_DRIVER(cuMemFreeAsync, "", 2, CUdeviceptr, CUstream)
__CUVET_DRIVER(cuMemAllocHost, "_v2", 2, void**, size_t)
__CUVET_DRIVER(cuMemHostAlloc, "", 3, void**, size_t, unsigned)
__CUVET_DRIVER(cuMemFreeHost, "", 1, void*)
__CUVET_DRIVER(cuMemHostRegister, "_v2", 3, void*, size_t, unsigned)
__CUVET_DRIVER(cuMemHostUnregister, "", 1, void*)
__CUVET_DRIVER(cuMemHostGetDevicePointer, "_v2", 3, CUdeviceptr*, void*, unsigned)
__CUVET_DRIVER(cuMemGetAddressRange, "_v2", 3, CUdeviceptr*, size_t*, CUdeviceptr)
__CUVET_DRIVER(cuMemcpy, "", 3, CUdeviceptr, CUdeviceptr, size_t)
__CUVET_DRIVER(cuMemcpyAsync, "", 4, CUdeviceptr, CUdeviceptr, size_t, CUstream)
__CUVET_DRIVER(cuMemcpyHtoD, "_v2", 3, CUdeviceptr, const void*, size_t)
__CUVET_DRIVER(cuMemcpyDtoH, "_v2", 3, void*, CUdeviceptr, size_t)
__CUVET_DRIVER(cuMemcpyDtoD, "_v2", 3, CUdeviceptr, CUdeviceptr, size_t)
__CUVET_DRIVER(cuMemcpyHtoDAsync, "_v2", 4, CUdeviceptr, const void*, size_t, CUstream)
__CUVET_DRIVER(cuMemcpyDtoHAsync, "_v2", 4, void*, CUdeviceptr, size_t, CUstream)
__CUVET_DRIVER(cuMemcpyDtoDAsync, "_v2", 4, CUdeviceptr, CUdeviceptr, size_t, CUstream)
__CUVET_DRIVER(cuMemcpy2D, "_v2", 1, const CUDA_MEMCPY2D*)
__CUVET_DRIVER(cuMemcpy2DUnaligned, "_v2", 1, const CUDA_MEMCPY2D*)
__CUVET_DRIVER(cuMemcpy2DAsync, "_v2", 2, const CUDA_MEMCPY2D*, CUstream)
__CUVET_DRIVER(cuMemcpy3D, "_v2", 1, const CUDA_MEMCPY3D*)
__CUVET_DRIVER(cuMemcpy3DAsync, "_v2", 2, const CUDA_MEMCPY3D*, CUstream)
__CUVET_DRIVER(cuMemcpyHtoA, "_v2", 4, CUarray, size_t, const void*, size_t)
__CUVET_DRIVER(cuMemcpyAtoH, "_v2", 4, void*, CUarray, size_t, size_t)
__CUVET_DRIVER(cuArrayCreate, "_v2", 2, CUarray*, const CUDA_ARRAY_DESCRIPTOR*)
__CUVET_DRIVER(cuArray3DCreate, "_v2", 2, CUarray*, const CUDA_ARRAY3D_DESCRIPTOR*)
__CUVET_DRIVER(cuArrayDestroy, "", 1, CUarray)
__CUVET_DRIVER(cuTexObjectCreate, "", 4, CUtexObject*, const CUDA_RESOURCE_DESC*, const CUDA_TEXTURE_DESC*,
               const CUDA_RESOURCE_VIEW_DESC*)
__CUVET_DRIVER(cuTexObjectDestroy, "", 1, CUtexObject)
__CUVET_DRIVER(cuSurfObjectCreate, "", 2, CUsurfObject*, const CUDA_RESOURCE_DESC*)
__CUVET_DRIVER(cuSurfObjectDestroy, "", 1, CUsurfObject)
__CUVET_DRIVER(cuMemsetD8, "_v2", 3, CUdeviceptr, unsigned char, size_t)
__CUVET_DRIVER(cuMemsetD16, "_v2", 3, CUdeviceptr, unsigned short, size_t)
__CUVET_DRIVER(cuMemsetD32, "_v2", 3, CUdeviceptr, unsigned, size_t)
__CUVET_DRIVER(cuMemGetAllocationGranularity, "", 3, size_t*, const CUmemAllocationProp*,
               CUmemAllocationGranularity_flags)
__CUVET_DRIVER(cuMemAddressReserve, "", 5, CUdeviceptr*, size_t, size_t, CUdeviceptr, unsigned long long)
__CUVET_DRIVER(cuMemAddressFree, "", 2, CUdeviceptr, size_t)
__CUVET_DRIVER(cuMemCreate, "", 4, CUmemGenericAllocationHandle*, size_t, const CUmemAllocationProp*, unsigned long
               long)
__CUVET_DRIVER(cuMemRelease, "", 1, CUmemGenericAllocationHandle)
__CUVET_DRIVER(cuMemGetAllocationPropertiesFromHandle, "", 2, CUmemAllocationProp*, CUmemGenericAllocationHandle)
__CUVET_DRIVER(cuMemRetainAllocationHandle, "", 2, CUmemGenericAllocationHandle*, void*)
__CUVET_DRIVER(cuMemExportToShareableHandle, "", 4, void*, CUmemGenericAllocationHandle, CUmemAllocationHandleType,
               unsigned long long)
__CUVET_DRIVER(cuMemImportFromShareableHandle, "", 3, CUmemGenericAllocationHandle*, void*, CUmemAllocationHandleType)
__CUVET_DRIVER(cuMemMap, "", 5, CUdeviceptr, size_t, size_t, CUmemGenericAllocationHandle, unsigned long long)
__CUVET_DRIVER(cuMemUnmap, "", 2, CUdeviceptr, size_t)
__CUVET_DRIVER(cuMemSetAccess, "", 4, CUdeviceptr, size_t, const CUmemAccessDesc*, size_t)
__CUVET_DRIVER(cuMemsetD8Async, "", 4, CUdeviceptr, unsigned char, size_t, CUstream)
__CUVET_DRIVER(cuMemsetD16Async, "", 4, CUdeviceptr, unsigned short, size_t, CUstream)
__CUVET_DRIVER(cuMemsetD32Async, "", 4, CUdeviceptr, unsigned, size_t, CUstream)
__CUVET_DRIVER(cuMemAllocFromPoolAsync, "", 4, CUdeviceptr*, size_t, CUmemoryPool, CUstream)
__CUVET_DRIVER(cuMemGetDefaultMemPool, "", 3, CUmemoryPool*, CUmemLocation*, CUmemAllocationType)
__CUVET_DRIVER(cuMemPoolCreate, "", 2, CUmemoryPool*, const CUmemPoolProps*)
__CUVET_DRIVER(cuMemPoolDestroy, "", 1, CUmemoryPool)
__CUVET_DRIVER(cuMemPoolGetAccess, "", 3, CUmemAccess_flags*, CUmemoryPool, CUmemLocation*)
__CUVET_DRIVER(cuMemPoolSetAccess, "", 3, CUmemoryPool, const CUmemAccessDesc*, size_t)
__CUVET_DRIVER(cuMemPoolGetAttribute, "", 3, CUmemoryPool, CUmemPool_attribute, void*)
__CUVET_DRIVER(cuMemPoolSetAttribute, "", 3, CUmemoryPool, CUmemPool_attribute, void*)
__CUVET_DRIVER(cuMemPoolTrimTo, "", 2, CUmemoryPool, size_t)
__CUVET_DRIVER(cuMemcpyBatchAsync, "_v2", 8, CUdeviceptr*, CUdeviceptr*, size_t*, size_t, CUmemcpyAttributes*, size_t*,
               size_t, CUstream)
__CUVET_DRIVER(cuTensorMapEncodeTiled, "", 12, CUtensorMap*, CUtensorMapDataType, cuuint32_t, void*, const cuuint64_t*,
               const cuuint64_t*, const cuuint32_t*, const cuuint32_t*, CUtensorMapInterleave, CUtensorMapSwizzle,
               CUtensorMapL2promotion, CUtensorMapFloatOOBfill)
__CUVET_DRIVER(cuStreamCreate, "", 2, CUstream*, unsigned)
__CUVET_DRIVER(cuStreamDestroy, "_v2", 1, CUstream)
__CUVET_DRIVER(cuStreamQuery, "", 1, CUstream)
__CUVET_DRIVER(cuStreamSynchronize, "", 1, CUstream)
__CUVET_DRIVER(cuStreamWaitEvent, "", 3, CUstream, CUevent, unsigned)
__CUVET_DRIVER(cuStreamGetGreenCtx, "", 2, CUstream, CUgreenCtx*)
__CUVET_DRIVER(cuStreamGetCtx, "", 2, CUstream, CUcontext*)
__CUVET_DRIVER(cuStreamGetCtx_v2, "", 3, CUstream, CUcontext*, CUgreenCtx*)
__CUVET_DRIVER(cuStreamGetDevice, "", 2, CUstream, CUdevice*)
__CUVET_DRIVER(cuStreamGetId, "", 2, CUstream, unsigned long long*)
__CUVET_DRIVER(cuStreamGetPriority, "", 2, CUstream, int*)
__CUVET_DRIVER(cuStreamCreateWithPriority, "", 3, CUstream*, unsigned, int)
__CUVET_DRIVER(cuStreamWriteValue32, "_v2", 4, CUstream, CUdeviceptr, cuuint32_t, unsigned)
__CUVET_DRIVER(cuStreamWriteValue64, "_v2", 4, CUstream, CUdeviceptr, cuuint64_t, unsigned)
__CUVET_DRIVER(cuStreamWaitValue32, "_v2", 4, CUstream, CUdeviceptr, cuuint32_t, unsigned)
__CUVET_DRIVER(cuStreamWaitValue64, "_v2", 4, CUstream, CUdeviceptr, cuuint64_t, unsigned)
__CUVET_DRIVER(cuStreamBatchMemOp, "_v2", 4, CUstream, unsigned, CUstreamBatchMemOpParams*, unsigned)
__CUVET_DRIVER(cuStreamAddCallback, "", 4, CUstream, CUstreamCallback, void*, unsigned)
__CUVET_DRIVER(cuEventCreate, "", 2, CUevent*, unsigned)
__CUVET_DRIVER(cuEventDestroy, "_v2", 1, CUevent)
__CUVET_DRIVER(cuEventRecord, "", 2, CUevent, CUstream)
__CUVET_DRIVER(cuEventQuery, "", 1, CUevent)
__CUVET_DRIVER(cuEventSynchronize, "", 1, CUevent)
__CUVET_DRIVER(cuEventElapsedTime, "", 3, float*, CUevent, CUevent)

#ifdef __cplusplus
// CUDA 13 added a parameter, which is null for an ordinary context.
typedef struct { void* unused[3]; } CUctxCreateParams;
__CUVET_HOST CUresult cuCtxCreate(CUcontext* context, CUctxCreateParams*, unsigned flags, CUdevice device) {
  return cuCtxCreate(context, flags, device);
}
#endif
