//! Names for integers that have other types in C. The header's declarations are made from them.
#![allow(non_camel_case_types)]

/// A `void*` that the runtime does not follow.
pub type Address = u64;
/// The same for a `const void*`.
pub type ConstAddress = u64;
/// A `const void*` that stands for a kernel or a device variable.
pub type HostAddress = usize;
pub type cudaTextureObject_t = u64;
pub type cudaSurfaceObject_t = u64;
pub type cudaGraphConditionalHandle = u64;
pub type cudaLaunchAttributeValue = [u64; 8];

macro_rules! enumerations {
    ($($name:ident)*) => {$(pub type $name = u32;)*};
}

enumerations! {
    cudaDeviceAttr cudaDeviceP2PAttr cudaDriverEntryPointQueryResult cudaFuncAttribute cudaFuncCache
    cudaGraphMemAttributeType cudaGraphNodeType cudaLaunchAttributeID cudaLimit cudaMemAccessFlags
    cudaMemAllocationHandleType
    cudaMemAllocationType cudaMemPoolAttr cudaMemRangeAttribute cudaMemoryAdvise cudaSharedMemConfig
    cudaStreamCaptureMode cudaStreamCaptureStatus
}
