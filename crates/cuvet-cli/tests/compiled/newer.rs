//! Drivers that are newer than the table, or older.

use std::process::{Command, Output};

use crate::{PINNED_CLANG, Project, expect, has_clang, has_pinned_clang, text};

/// It has one call of CUDA 13.1, and two that no release has.
const DRIVER: &str = r#"
    #include <string.h>
    int cuInit(unsigned flags) { return 0; }
    int cuKernelGetParamCount(void* kernel, unsigned long* count) { *count = 7; return 0; }
    int cuFutureSum(long* sum, int a, int b, int c, int d, int e, int f, float g) {
      *sum = a + b + c + d + e + f + g;
      return 0;
    }
    int cuFutureUnused(void) { return 1; }
    static int hidden(long* out) { *out = 5; return 0; }
    int cuGetProcAddress_v2(const char* name, void** found, int version, long flags, int* status) {
      *found = strcmp(name, "cuFutureHidden") ? (void*)cuFutureSum : (void*)hidden;
      return 0;
    }"#;

const PROGRAM: &str = r#"
    #include <dlfcn.h>
    #include <stdio.h>
    typedef int Sum(long*, int, int, int, int, int, int, float);
    Sum cuFutureSum;
    int cuGetProcAddress_v2(const char*, void*, int, long, int*);
    int cuKernelGetParamCount(void*, unsigned long*);
    int main() {
      void* driver = dlopen("libcuda.so.1", RTLD_NOW);
      Sum *by_handle = dlsym(driver, "cuFutureSum"), *by_name;
      int (*hidden)(long*);
      long sums[4] = {0};
      unsigned long count = 0;
      cuGetProcAddress_v2("cuFutureSum", &by_name, 99000, 0, 0);
      cuGetProcAddress_v2("cuFutureHidden", &hidden, 99000, 0, 0);
      cuFutureSum(&sums[0], 1, 2, 3, 4, 5, 6, 7);
      by_handle(&sums[1], 1, 2, 3, 4, 5, 6, 8);
      by_name(&sums[2], 1, 2, 3, 4, 5, 6, 9);
      hidden(&sums[3]);
      cuKernelGetParamCount(0, &count);
      printf("%ld %ld %ld %ld %lu ", sums[0], sums[1], sums[2], sums[3], count);
      puts(dlsym(driver, "cuLaunchHostFunc_v2") ? "present" : "absent");
    }"#;

/// `driver` is the C source of a `libcuda.so.1`.
pub fn run_with_driver(driver: &str, program: &str, flags: &str) -> Output {
    let project = Project::new(&[("driver.c", driver), ("app.c", program)]);
    for line in [
        "driver.c -shared -fPIC -Wl,-Bsymbolic,-soname,libcuda.so.1 -o libcuda.so.1",
        "app.c libcuda.so.1 -Wl,-z,now -o app",
    ] {
        let mut clang = Command::new(PINNED_CLANG);
        assert!(clang.args(line.split(' ')).current_dir(&project.0).status().unwrap().success());
    }
    let mut run = project.command(&format!("run --device gpu {flags} ./app"));
    run.env("LD_LIBRARY_PATH", project.0.path()).output().unwrap()
}

#[test]
fn a_newer_drivers_calls_resolve_in_every_way_and_those_that_are_used_are_named() {
    if !has_pinned_clang() {
        return;
    }
    let output = run_with_driver(DRIVER, PROGRAM, "--");
    expect(&output, 0, "28 29 30 5 7 absent");
    let named = ["cuFutureSum", "cuFutureHidden", "cuFutureUnused", "cuKernelGetParamCount"];
    assert_eq!(named.map(|name| text(&output.stderr).contains(name)), [true, true, false, false]);
}

/// The simulated device's `cuFutureCall` fills memory, as `cuMemsetD8Async` does.
const FILLED_UNSEEN: &str = r#"
    #include <cuda.h>
    #include <dlfcn.h>
    #include <stdio.h>
    __global__ void show(char** p) { if (**p == 3) printf("three\n"); }
    int main() {
      char *p, **slot;
      cudaStream_t stream;
      cudaMalloc(&p, 4);
      cudaMalloc(&slot, 8);
      cudaMemcpy(slot, &p, 8, cudaMemcpyHostToDevice);
      cudaStreamCreate(&stream);
      auto look_up = (int (*)(const char*, void*, int, long, void*))dlsym(RTLD_DEFAULT, "cuGetProcAddress_v2");
      int (*future)(void*, unsigned char, size_t, cudaStream_t) = nullptr;
      look_up("cuFutureCall", &future, 13000, 0, nullptr);
      future(p, 3, 4, stream);
      show<<<1, 1, 0, stream>>>(slot);
      cudaDeviceSynchronize();
    }"#;

#[test]
fn a_call_with_no_row_misleads_no_check() {
    if !has_clang() {
        return;
    }
    let project = Project::new(&[("app.cu", FILLED_UNSEEN)]);
    let mut run = project.command("run --device sim --uninit --races --leaks app.cu");
    let output = run.env("CUVET_SIM_FUTURE_CALL", "1").output().unwrap();
    for words in [
        "three",
        "the program called cuFutureCall",
        "warning[leak]",
        "memory that cuvet cannot list",
    ] {
        expect(&output, 0, words);
    }
}

/// It has one address to give, and says that nothing is allocated there.
const REUSING_DRIVER: &str = r#"
    static char memory[4096];
    int cuInit(unsigned flags) { return 0; }
    int cuCtxGetCurrent(void** context) { *context = memory; return 0; }
    int cuCtxGetDevice(int* device) { *device = 0; return 0; }
    int cuMemAlloc_v2(void** address, unsigned long bytes) { *address = memory; return 0; }
    int cuMemFree_v2(void* address) { return 0; }
    int cuFutureAlloc(void** address, unsigned long bytes) { *address = memory; return 0; }
    int cuFutureFree(void* address) { return 0; }
    int cuMemcpyHtoD_v2(void* to, void* from, unsigned long bytes) { return 0; }"#;

const REUSING_PROGRAM: &str = r#"
    int cuMemAlloc_v2(void**, unsigned long), cuFutureAlloc(void**, unsigned long);
    int cuMemFree_v2(void*), cuFutureFree(void*), cuMemcpyHtoD_v2(void*, void*, unsigned long);
    int main() {
      static char host[2048];
      void *small, *large;
      return cuMemAlloc_v2(&small, 512) || cuFutureFree(small) || cuFutureAlloc(&large, 2048)
          || cuMemcpyHtoD_v2(large, host, 2048) || cuMemFree_v2(large);
    }"#;

#[test]
fn an_address_may_be_freed_and_given_out_again_by_calls_with_no_row() {
    if !has_pinned_clang() {
        return;
    }
    let output = run_with_driver(REUSING_DRIVER, REUSING_PROGRAM, "--");
    expect(&output, 0, "no errors");
}

const ENCODER: &str = r#"
    int cuMemAlloc_v2(void**, unsigned long), cuTensorMapEncodeTiled();
    int main() {
      unsigned long rows[] = {32, 132}, more[] = {32, 144}, strides[] = {128};
      void* data;
      char map[128] = {0};
      cuMemAlloc_v2(&data, 132 * 128);
      cuTensorMapEncodeTiled(map, 7, 2, data, rows, strides, 0L, 0L, 0, 0, 0, 0);
      cuTensorMapEncodeTiled(map, 7, 2, data, more, strides, 0L, 0L, 0, 0, 0, 0);
    }"#;

#[test]
fn a_tensor_map_is_held_to_its_buffer() {
    if !has_pinned_clang() {
        return;
    }
    let driver = format!("{REUSING_DRIVER} int cuTensorMapEncodeTiled() {{ return 0; }}");
    let output = run_with_driver(&driver, ENCODER, "--");
    expect(&output, 86, "144 x 32 with strides 32, 1, which needs 18,432 bytes of a 16,896-byte");
    expect(&output, 86, "cuvet: 1 error");
}
