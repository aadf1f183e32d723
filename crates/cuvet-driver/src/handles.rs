//! Handles and callbacks of the driver API.

use std::ffi::{c_char, c_void};

use crate::result::CUresult;

pub type CUdevice = i32;
pub type CUdeviceptr = u64;
pub type CUmemGenericAllocationHandle = u64;
pub type CUtexObject = u64;
/// Opaque.
pub type CUtensorMap = [u8; 128];
pub type CUsurfObject = u64;
/// Any other opaque handle.
pub type Handle = usize;

pub type CUhostFn = Option<unsafe extern "C" fn(user_data: *mut c_void)>;
pub type CUstreamCallback =
    Option<unsafe extern "C" fn(stream: CUstream, status: CUresult, user_data: *mut c_void)>;
pub type CUoccupancyB2DSize = Option<unsafe extern "C" fn(block_size: i32) -> usize>;
pub type CUlogsCallback = Option<
    unsafe extern "C" fn(user_data: *mut c_void, level: u32, message: *mut c_char, length: usize),
>;

macro_rules! handles {
    ($($name:ident)*) => {$(
        /// An opaque handle. It is held as an integer so that it can cross threads and key maps.
        #[repr(transparent)]
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub usize);

        impl $name {
            pub const NULL: Self = Self(0);

            pub const fn is_null(self) -> bool {
                self.0 == 0
            }
        }
    )*};
}

handles! {
    CUcontext CUmodule CUfunction CUlibrary CUkernel CUlinkState CUstream CUevent CUmemoryPool
    CUgraph CUgraphNode CUgraphExec CUarray CUlogsCallbackHandle CUgreenCtx CUdevResourceDesc
    CUmipmappedArray
}
