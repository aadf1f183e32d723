//! Reports say the likely cause where the numbers show it, and name a failed assertion.

use crate::{Project, expect, has_clang, text};

const PROGRAM: &str = r#"
    #include <cassert>
    __global__ void fill(float* p, int n) { for (int i = 0; i < n; i++) p[i] = 1; }
    __global__ void shift(float* p, unsigned by) { p[threadIdx.x - by] = 1; }
    __global__ void rows(float* p, size_t pitch) { p[blockIdx.x * pitch] = 1; }
    __global__ void embed(float* p, int token) { assert(token < 100); p[token] = 1; }
    __global__ void give_up(float* p) { if (threadIdx.x == 3) __trap(); p[0] = 1; }
    int main(int, char** words) {
      float *p, *pitched, local[100];
      size_t pitch;
      cudaMalloc(&p, 100);
      cudaMallocPitch(&pitched, &pitch, 40, 7);
      switch (*words[1]) {
        case 'b': fill<<<1, 1>>>(p, 100); break;
        case 'o': fill<<<1, 1>>>(p, 26); break;
        case 'c': cudaMemcpy(p, local, sizeof local, cudaMemcpyHostToDevice); break;
        case 'u': shift<<<1, 1>>>(p, 1); break;
        case 'p': rows<<<3, 1>>>(pitched, pitch); break;
        case 'r': cudaMemcpy(local, p, 100, cudaMemcpyHostToDevice); break;
        case 's': fill<<<1, 1>>>(local, 1); break;
        case 't': give_up<<<1, 8>>>(p); break;
        case 'a': embed<<<1, 1>>>(p, 100); break;
      }
      cudaDeviceSynchronize();
    }"#;

#[test]
fn each_mistake_is_named_and_a_plain_overrun_gets_no_guess() {
    if !has_clang() {
        return;
    }
    let project = Project::new(&[("app.cu", PROGRAM)]);
    for (step, words) in [
        ("b", "elements and bytes were mixed up; argument 2 equals"),
        ("c", "elements and bytes were mixed up; this is exactly 4 times"),
        ("u", "an index of -1 wrapped around"),
        ("p", "the pitch was taken in elements"),
        ("r", "the copy is reversed"),
        ("s", "on the host's stack"),
    ] {
        expect(&project.cuvet(&format!("run --device sim app.cu {step}")), 86, words);
    }
    let plain = project.cuvet("run --device sim app.cu o");
    expect(&plain, 86, "error[out-of-bounds]");
    assert!(!text(&plain.stderr).contains("likely cause"));

    let line = 1 + PROGRAM.lines().position(|line| line.contains("__trap(")).unwrap();
    for flags in ["", "--uninit ", "--skip-kernel give_up "] {
        let trapped = project.cuvet(&format!("run --device sim {flags}app.cu t"));
        expect(&trapped, 86, &format!("device-fault at app.cu:{line}\n"));
        expect(&trapped, 86, "thread (3,0,0)");
    }

    let asserted = project.cuvet("run --device sim app.cu a");
    expect(&asserted, 86, "error[device-assert]: an assertion failed in `embed`");
    let line = 1 + PROGRAM.lines().position(|line| line.contains("assert(")).unwrap();
    expect(&asserted, 86, &format!("device-assert at app.cu:{line}\n"));
    expect(&asserted, 86, &format!("note: `token < 100` is false, at app.cu:{line}\n"));
    expect(&asserted, 86, "argument 1 was in a 100-byte buffer");
    assert!(text(&asserted.stderr).lines().count() <= 20);
}

#[test]
fn a_pitch_in_elements_is_told_from_a_row_too_many_at_any_height() {
    const PROGRAM: &str = r#"
        #include <cstdlib>
        __device__ void put(float* p, size_t pitch, int unit, int row, int column) {
          *(float*)((char*)p + row * pitch * unit + 4 * column) = 1;
        }
        __global__ void tiles(float* p, size_t pitch, int unit, int width, int height) {
          int x = blockIdx.x * 8 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y;
          if (x < width && y < height) put(p, pitch, unit, y, x);
        }
        __global__ void flat(float* p, size_t pitch, int unit, int width, int height) {
          int i = blockIdx.x * 64 + threadIdx.x;
          if (i < width * height) put(p, pitch, unit, i / width, i % width);
        }
        __global__ void loop(float* p, size_t pitch, int unit, int height) {
          for (int row = 0; row < height; row++) put(p, pitch, unit, row, 0);
        }
        int main(int, char** words) {
          float* p;
          size_t pitch;
          int height = atoi(words[2]), unit = atoi(words[3]), rows = height + (unit == 1);
          cudaMallocPitch(&p, &pitch, 12, height);
          if (*words[1] == 't') tiles<<<dim3(1, rows / 8 + 1), dim3(8, 8)>>>(p, pitch, unit, 3, rows);
          if (*words[1] == 'f') flat<<<rows * 3 / 64 + 1, 64>>>(p, pitch, unit, 3, rows);
          if (*words[1] == 'l') loop<<<1, 1>>>(p, pitch, unit, rows);
          cudaDeviceSynchronize();
        }"#;
    if !has_clang() {
        return;
    }
    let project = Project::new(&[("app.cu", PROGRAM)]);
    let run = |words: &str| project.cuvet(&format!("run --device sim app.cu {words}"));
    for words in ["t 16 4", "t 17 4", "t 1024 4", "f 16 4", "f 18 4", "l 17 4"] {
        expect(&run(words), 86, "the pitch was taken in elements; argument 2 is 512,");
    }
    expect(&run("l 16 4"), 86, "in elements, unless there is one row too many; argument 2");
    for words in ["t 16 1", "t 17 1", "f 16 1", "l 17 1"] {
        let output = run(words);
        expect(&output, 86, "error[out-of-bounds]");
        assert!(!text(&output.stderr).contains("likely cause"), "{words}");
    }
}
