//! `--as PROFILE --device gpu`: a GPU that describes its memory as the profile's device would.
//!
//! These functions take the place of a few of the driver's, for the program and for the agent. The
//! compute capability and all sizes stay the GPU's own, since its code is chosen by them.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Mutex, OnceLock};

use cuvet_driver::*;
use cuvet_sim::Profile;

use crate::sync::lock;

/// The disguised GPU has each of these only if the profile has it too.
const ABILITIES: [u32; 13] = [
    CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY,
    CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS,
    CU_DEVICE_ATTRIBUTE_DIRECT_MANAGED_MEM_ACCESS_FROM_HOST,
    CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS,
    CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES,
    CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM,
    CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_HOST_MEMORY_POOLS_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_HOST_NUMA_MEMORY_POOLS_SUPPORTED,
    CU_DEVICE_ATTRIBUTE_HOST_NUMA_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED,
];

struct Disguise {
    driver: Driver,
    profile: Profile,
}

static DISGUISE: OnceLock<Disguise> = OnceLock::new();
/// The start and the end of each pinned allocation that stands for a managed one.
static MANAGED: Mutex<BTreeMap<u64, u64>> = Mutex::new(BTreeMap::new());

/// `driver` is NVIDIA's own.
pub fn put_on(driver: Driver, profile: &str) -> Result<(), String> {
    let profile = Profile::load(profile)?;
    // The child of a `fork` has the same one already.
    _ = DISGUISE.set(Disguise { driver, profile });
    Ok(())
}

/// The function that takes the place of the driver's export of this name, if any does.
pub fn replacement(symbol: &str) -> Option<*const c_void> {
    let has_concurrent_access = DISGUISE.get()?.profile.has_concurrent_managed_access();
    Some(match symbol.trim_end_matches("_ptsz") {
        "cuDeviceGetAttribute" => device_attribute as _,
        _ if has_concurrent_access => return None,
        "cuMemAllocManaged" => allocate as _,
        "cuMemFree_v2" => free as _,
        "cuMemPrefetchAsync" | "cuMemPrefetchAsync_v2" | "cuMemPrefetchBatchAsync" => prefetch as _,
        "cuMemAdvise" | "cuMemAdvise_v2" => advise as _,
        "cuStreamAttachMemAsync" => attach as _,
        "cuPointerGetAttribute" => pointer_attribute as _,
        "cuPointerGetAttributes" => pointer_attributes as _,
        _ => return None,
    })
}

fn disguise() -> &'static Disguise {
    DISGUISE.get().expect("a replacement is given out only once there is a disguise")
}

fn is_managed(address: u64) -> bool {
    lock(&MANAGED).range(..=address).next_back().is_some_and(|(_, end)| address < *end)
}

unsafe extern "C" fn device_attribute(
    value: *mut i32,
    attribute: u32,
    device: CUdevice,
) -> CUresult {
    let Disguise { driver, profile } = disguise();
    // SAFETY: these are the caller's own arguments, and the driver has written `value` if it succeeds.
    unsafe {
        let result = driver.cuDeviceGetAttribute(value, attribute, device);
        if result.is_ok() && attribute == CU_DEVICE_ATTRIBUTE_INTEGRATED {
            *value = profile.attribute(attribute);
        } else if result.is_ok()
            && ABILITIES.contains(&attribute)
            && profile.attribute(attribute) == 0
        {
            *value = 0;
        }
        result
    }
}

unsafe extern "C" fn allocate(address: *mut u64, bytes: usize, flags: u32) -> CUresult {
    if bytes == 0 || !matches!(flags, CU_MEM_ATTACH_GLOBAL | CU_MEM_ATTACH_HOST) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    let everywhere = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
    // SAFETY: `address` is the caller's place for a pointer, which the driver has written if it succeeds.
    unsafe {
        let result = disguise().driver.cuMemHostAlloc(address.cast(), bytes, everywhere);
        if result.is_ok() {
            lock(&MANAGED).insert(*address, *address + bytes as u64);
        }
        result
    }
}

unsafe extern "C" fn free(address: u64) -> CUresult {
    let (driver, end) = (&disguise().driver, lock(&MANAGED).remove(&address));
    // SAFETY: the driver checks the address.
    unsafe {
        match end {
            Some(_) => driver.cuMemFreeHost(address as _),
            None => driver.cuMemFree_v2(address),
        }
    }
}

// These three leave out their last arguments, as the C calling conventions allow.

extern "C" fn prefetch() -> CUresult {
    CUDA_ERROR_INVALID_DEVICE
}

extern "C" fn advise(address: u64) -> CUresult {
    if is_managed(address) { CUDA_SUCCESS } else { CUDA_ERROR_INVALID_VALUE }
}

extern "C" fn attach(_: CUstream, address: u64) -> CUresult {
    advise(address)
}

/// # Safety
/// `value` must be where the driver has just written this attribute.
unsafe fn amend(value: *mut c_void, attribute: u32, address: u64) {
    let amended = match attribute {
        CU_POINTER_ATTRIBUTE_IS_MANAGED => 1,
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE => CU_MEMORYTYPE_DEVICE,
        _ => return,
    };
    if is_managed(address) {
        // SAFETY: the caller's promise. Both values fit in the first byte, and the others are 0.
        unsafe { value.cast::<u8>().write(amended as u8) };
    }
}

unsafe extern "C" fn pointer_attribute(
    value: *mut c_void,
    attribute: u32,
    address: u64,
) -> CUresult {
    // SAFETY: these are the caller's own arguments.
    unsafe {
        let result = disguise().driver.cuPointerGetAttribute(value, attribute, address);
        if result.is_ok() {
            amend(value, attribute, address);
        }
        result
    }
}

unsafe extern "C" fn pointer_attributes(
    count: u32,
    attributes: *mut u32,
    values: *mut *mut c_void,
    address: u64,
) -> CUresult {
    // SAFETY: these are the caller's own arguments, and both lists have `count` elements.
    unsafe {
        let result = disguise().driver.cuPointerGetAttributes(count, attributes, values, address);
        if result.is_ok() {
            (0..count as usize).for_each(|at| amend(*values.add(at), *attributes.add(at), address));
        }
        result
    }
}
