//! What a user of the simulated device sees: its announcement, its seeds and its limits.

use std::collections::BTreeSet;

use crate::{Project, expect, has_clang, text};

#[test]
fn a_missing_wait_shows_under_some_seeds_and_each_seed_repeats() {
    if !has_clang() {
        return;
    }
    let source = r#"
        __device__ int value, seen;
        __global__ void produce() { value = 1; }
        __global__ void consume() { seen = value; }
        int main() {
          cudaStream_t first, second;
          cudaStreamCreate(&first), cudaStreamCreate(&second);
          produce<<<1, 1, 0, first>>>();
          consume<<<1, 1, 0, second>>>();
          int copy;
          cudaMemcpyFromSymbol(&copy, seen, sizeof copy);
          printf("%d", copy);
        }"#;
    let project = Project::new(&[("app.cu", source)]);
    let printed = |seed| text(&project.cuvet(&format!("run --seed {seed} app.cu")).stdout);
    let [once, again] = [(); 2].map(|()| Vec::from_iter((0..8).map(printed)));
    assert_eq!(once, again);
    assert_eq!(BTreeSet::from_iter(once), ["0", "1"].map(String::from).into());
}

#[test]
fn a_barrier_deadlock_is_reported() {
    if !has_clang() {
        return;
    }
    let source = r#"
        __global__ void meet() { asm volatile("bar.sync %0, 64;" :: "r"(threadIdx.x / 32)); }
        int main() { meet<<<1, 64>>>(); cudaDeviceSynchronize(); }"#;
    let project = Project::new(&[("app.cu", source)]);
    expect(&project.cuvet("run --device sim app.cu"), 86, "barrier deadlock");
}

/// Loads the driver as language bindings do, and runs the instruction in its argument. With no
/// argument it asks for a mipmapped array.
const DRIVER_PROGRAM: &str = r#"
    #include <dlfcn.h>
    #include <stdio.h>
    #define CALL(name, ...) if (((int (*)())dlsym(cuda, #name))(__VA_ARGS__)) return 1
    int main(int count, char** words) {
      void *cuda = dlopen("libcuda.so", RTLD_NOW), *context, *module, *kernel, *buffer;
      void* arguments[] = {&buffer};
      char ptx[999];
      int result = 0;
      CALL(cuInit, 0);
      CALL(cuDevicePrimaryCtxRetain, &context, 0);
      CALL(cuCtxSetCurrent, context);
      if (count < 2) CALL(cuMipmappedArrayCreate, &buffer, (long[]){8, 8, 0, 0x100000020, 0}, 1);
      sprintf(ptx, ".version 8.0\n.target sm_80\n.address_size 64\n.entry k(.param .u64 out) {"
                   ".reg .b64 at; .reg .b32 x; ld.param.u64 at, [out]; %s x, 6, 7;"
                   "st.global.u32 [at], x; }", words[1]);
      CALL(cuModuleLoadData, &module, ptx);
      CALL(cuModuleGetFunction, &kernel, module, "k");
      CALL(cuMemAlloc_v2, &buffer, count == 2 ? 4L : 2L);
      CALL(cuLaunchKernel, kernel, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL);
      CALL(cuCtxSynchronize);
      if (count == 2) CALL(cuMemcpyDtoH_v2, &result, buffer, 4L);
      printf("result %d\n", result);
    }"#;

#[test]
fn a_driver_program_runs_as_it_is_or_learns_what_is_lacking() {
    if !has_clang() {
        return;
    }
    let project = Project::new(&[("app.c", DRIVER_PROGRAM)]);
    expect(&project.cuvet("cc -std=c17 app.c"), 0, "");
    for (arguments, status, words) in [
        (" mul.lo.s32", 0, "result 42"),
        (" mul.lo.s32", 0, "using the simulated device"),
        (" mul.lo.s32 into-two-bytes", 86, "error[out-of-bounds]"),
        (" vadd.s32.s32.s32", 125, "`vadd.s32.s32.s32`"),
        (" vadd.s32.s32.s32", 125, "check: the simulated device lacks the instruction"),
        ("", 125, "cuMipmappedArrayCreate"),
    ] {
        let mut command = project.command(&format!("run ./a.out{arguments}"));
        expect(&command.env("CUDA_VISIBLE_DEVICES", "").output().unwrap(), status, words);
    }
}

/// `make` stores a vtable's address in an object, and `use` calls through it to write past its end.
const VIRTUAL_PTX: &str = r#".version 99.0 .target sm_80 .address_size 64
    .func near(.param .u64 p) { ret; }
    .func far(.param .u64 p) { .reg .b64 at; ld.param.u64 at, [p]; st.u32 [at+8], 1; ret; }
    .weak .global .align 8 .u64 TABLE[4] = {0, 0, near, far};
    .entry make(.param .u64 object) { .reg .b64 at, table; ld.param.u64 at, [object];
        mov.u64 table, TABLE; cvta.global.u64 table, table; st.u64 [at], table; ret; }
    .entry use(.param .u64 object) { .reg .b64 at, table, function; ld.param.u64 at, [object];
        ld.u64 table, [at]; ld.u64 function, [table+24];
        { .param .u64 p; st.param.u64 [p], at; shape: .callprototype () _ (.param .u64 _);
          call function, (p), shape; } ret; }"#;

/// A module whose PTX may be too new for the driver is not given a table of its functions.
#[test]
fn virtual_calls_are_checked_in_a_module_that_is_loaded_as_it_is() {
    if !has_clang() {
        return;
    }
    let source = r#"
        #include <cuda.h>
        int main() {
          void *object, *arguments[] = {&object};
          CUmodule module;
          CUfunction kernel;
          cudaMalloc(&object, 8);
          cuModuleLoad(&module, "virtual.ptx");
          for (int step = 0; step < 2; step++) {
            cuModuleGetFunction(&kernel, module, step ? "use" : "make");
            cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr);
          }
          return cudaDeviceSynchronize();
        }"#;
    let project = Project::new(&[("app.cu", source)]);
    for (table, status, words) in [
        ("_ZTV4Base", 86, "write of 4 bytes just past the end of an 8-byte buffer"),
        ("callbacks", 0, "1 of 2 launches checked"),
    ] {
        project.write("virtual.ptx", &VIRTUAL_PTX.replace("TABLE", table));
        expect(&project.cuvet("run --device sim app.cu"), status, words);
    }
}

#[test]
fn a_profile_of_the_users_own_decides_what_kernels_reach() {
    if !has_clang() {
        return;
    }
    let source = "#include <unistd.h>\n__global__ void set(int* out) { *out = 7; }\n\
                  int main() { int value = chdir(\"/\"); set<<<1, 1>>>(&value);\n\
                  cudaDeviceSynchronize(); printf(\"value %d\\n\", value); }\n";
    let project =
        Project::new(&[("app.cu", source), ("mine", "version = 1\nbase = grace-hopper\n")]);
    expect(&project.cuvet("run --as mine app.cu"), 0, "value 7");
    expect(&project.cuvet("run --as h100 app.cu"), 86, "app.cu:2");
    project.write("mine", "version = 1\ndevices = 0\n");
    expect(&project.cuvet("run --as mine app.cu"), 125, "mine: line 2");
}

#[test]
fn a_captured_blas_call_gives_no_verdict() {
    if !has_clang() {
        return;
    }
    let program = "#include <cublas_v2.h>
        int main() {
          float *data, two = 2;
          cudaStream_t stream;
          cublasHandle_t handle;
          cudaMalloc(&data, 4), cudaStreamCreate(&stream), cublasCreate(&handle);
          cublasSetStream(handle, stream), cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
          cublasSscal(handle, 1, &two, data, 1);
        }";
    let output = Project::new(&[("app.cu", program)]).cuvet("run --device sim app.cu");
    expect(&output, 125, "the simulated device lacks cuBLAS calls in a captured graph");
}
