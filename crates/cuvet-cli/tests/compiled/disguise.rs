//! `--as` on a GPU, for which a small driver stands here.

use crate::newer::run_with_driver;
use crate::{expect, has_pinned_clang};

/// Every attribute is 9 but `INTEGRATED`. Each call that handles memory prints its kind.
const DRIVER: &str = r#"
    #include <stdio.h>
    static char memory[4096];
    int cuInit(unsigned flags) { return 0; }
    int cuCtxGetCurrent(void** context) { *context = memory; return 0; }
    int cuCtxGetDevice(int* device) { *device = 0; return 0; }
    int cuDeviceGetAttribute(int* value, int attribute, int device) { *value = attribute == 18 ? 0 : 9; return 0; }
    int cuGetProcAddress_v2(const char* name, void** found) { *found = cuDeviceGetAttribute; return 0; }
    int cuPointerGetAttribute(int* value, int attribute, void* address) { *value = 0; return 0; }
    int cuMemAllocManaged(void** address) { *address = memory; return !printf("managed "); }
    int cuMemHostAlloc(void** address) { *address = memory; return !printf("pinned "); }
    int cuMemPrefetchAsync(void) { return 0; }
    int cuMemFree_v2(void* address) { return !printf("freed "); }
    int cuMemFreeHost(void* address) { return !printf("unpinned "); }"#;

/// The buffer is too large for the quarantine, so the driver sees its free at once.
const PROGRAM: &str = r#"
    #include <stdio.h>
    int cuGetProcAddress_v2(const char*, void*, int, long, int*), cuDeviceGetAttribute(int*, int, int);
    int cuMemAllocManaged(void**, long, int), cuMemPrefetchAsync(void*, long, int, void*);
    int cuPointerGetAttribute(int*, int, void*), cuMemFree_v2(void*);
    int main() {
      int (*looked_up)(int*, int, int), integrated, concurrent, major, is_managed;
      void* buffer;
      cuGetProcAddress_v2("cuDeviceGetAttribute", &looked_up, 13000, 0, 0);
      cuDeviceGetAttribute(&integrated, 18, 0), looked_up(&concurrent, 89, 0), looked_up(&major, 75, 0);
      cuMemAllocManaged(&buffer, 1 << 30, 1);
      cuPointerGetAttribute(&is_managed, 8, buffer);
      int prefetched = cuMemPrefetchAsync(buffer, 4, 0, 0);
      cuMemFree_v2(buffer);
      printf("%d %d %d %d %d\n", integrated, concurrent, major, is_managed, prefetched);
    }"#;

#[test]
fn a_gpu_takes_a_profiles_memory_and_keeps_its_compute_capability() {
    if !has_pinned_clang() {
        return;
    }
    let jetson = run_with_driver(DRIVER, PROGRAM, "--as jetson-orin");
    expect(&jetson, 0, "pinned unpinned 1 0 9 1 101\n");
    expect(&jetson, 0, ", as jetson-orin");
    expect(&run_with_driver(DRIVER, PROGRAM, "--as h100"), 0, "managed freed 0 9 9 0 0\n");
    expect(&run_with_driver(DRIVER, PROGRAM, "--seed 1"), 125, "not a GPU");
}
