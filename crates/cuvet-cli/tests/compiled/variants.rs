//! A fault in a helper is reported with each of its callers and buffers.

use std::fs;

use crate::{Project, expect, has_clang, text};

const LIBRARY: &str = "#include <cassert>
    __device__ __noinline__ void store(int* p, int i) { p[i] = 1; }
    __device__ __noinline__ void store_once(int* p, int i) { p[i] = 1; }
    __device__ inline void require(int i) { assert(i < 5); }
    __device__ __noinline__ void require_apart(int i) { assert(i < 6); }";

const PROGRAM: &str = r#"#include "third_party/helpers.h"
    __device__ void mine(int* p, int i) { p[i] = 2; }
    __global__ void inlined(int* a, int* b, int i, int j) {
      mine(a, threadIdx.x == 0 ? i : 0);
      mine(b, threadIdx.x == 1 ? j : 0);
    }
    __global__ void called(int* a, int* b, int i, int j) {
      store(a, threadIdx.x == 0 ? i : 0);
      store(b, threadIdx.x == 1 ? j : 0);
    }
    __global__ void once(int* a) { store_once(a, 10); }
    __global__ void asserts(int i) { require(i); }
    __global__ void asserts_apart(int i) { require_apart(i); }
    __attribute__((noinline)) void clear(int* p) { cudaMemset(p, 0, 100); }
    int main(int, char** words) {
      int *a, *b;
      cudaMalloc(&a, 40);
      cudaMalloc(&b, 80);
      auto kernel = *words[1] == 'i' ? inlined : called;
      auto launch = [&](int i, int j) { kernel<<<1, 2>>>(a, b, i, j); };
      switch (words[1][1]) {
        case '1': launch(10, 20); break;
        case '2': for (int round = 0; round < 2; round++) launch(round ? 0 : 10, round ? 20 : 0); break;
        case 's': launch(10, 0); launch(11, 0);
          launch(12, 0); break;
        case 'o': once<<<1, 1>>>(a); break;
        case 'a': asserts<<<1, 1>>>(9); break;
        case 'p': asserts_apart<<<1, 1>>>(9); break;
        case 'h': clear(a);
          clear(b);
      }
      cudaDeviceSynchronize();
    }"#;

fn built() -> Project {
    let project = Project::new(&[("app.cu", PROGRAM)]);
    fs::create_dir(project.0.path().join("third_party")).unwrap();
    project.write("third_party/helpers.h", LIBRARY);
    expect(&project.cuvet("cc app.cu"), 0, "");
    project
}

#[test]
fn every_report_names_each_caller_and_buffer() {
    if !has_clang() {
        return;
    }
    let project = built();
    let first = "write of 4 bytes just past the end of a 40-byte buffer, allocated at app.cu:17";
    let second = "write of 4 bytes just past the end of an 80-byte buffer, allocated at app.cu:18";
    let by_caller = [format!("through app.cu:4: {first}"), format!("through app.cu:5: {second}")];
    let by_buffer = [first.to_owned(), second.to_owned()];
    let on_host = [29, 30].map(|line| format!("through app.cu:{line}: `cudaMemset` writes"));
    for (step, lines) in [
        ("i1", &by_caller),
        ("i2", &by_caller),
        ("c1", &by_buffer),
        ("c2", &by_buffer),
        ("-h", &on_host),
    ] {
        let files = "--json json --html html --sarif sarif --trace trace";
        let output = project.cuvet(&format!("run --device sim {files} ./a.out {step}"));
        expect(&output, 86, "cuvet: 1 error;");
        let later = project.cuvet("report trace");
        let log = project.cuvet(&format!("--device sim ./a.out {step}"));
        for line in lines {
            expect(&output, 86, line);
            expect(&later, 86, line);
            expect(&log, 0, line);
            for file in ["json", "html", "sarif"] {
                let saved = fs::read_to_string(project.0.path().join(file)).unwrap();
                assert!(saved.contains(line.split('`').next().unwrap()), "{file}: {saved}");
            }
        }
    }
    let same_way = project.cuvet("run --device sim ./a.out is");
    expect(&same_way, 86, "out-of-bounds at app.cu:2, 3 threads\n");
    assert!(!text(&same_way.stderr).contains("through app.cu"));
}

#[test]
fn a_fault_in_a_librarys_helper_is_shown_at_the_kernels_call() {
    if !has_clang() {
        return;
    }
    let project = built();
    for (step, summary, note) in [
        ("-o", "out-of-bounds at app.cu:11\n", "40-byte buffer"),
        ("-a", "device-assert at app.cu:12\n", "`i < 5` is false, at third_party/helpers.h:4"),
        ("-p", "device-assert at app.cu:13\n", "`i < 6` is false, at third_party/helpers.h:5"),
    ] {
        let output = project.cuvet(&format!("run --device sim ./a.out {step}"));
        expect(&output, 86, summary);
        expect(&output, 86, note);
    }
}
