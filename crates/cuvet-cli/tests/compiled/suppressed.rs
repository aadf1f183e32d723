//! A suppression takes its own finding out of the report, and changes nothing else.

use crate::{Project, expect, has_clang, text};

const PROGRAM: &str = r#"
    #include <cstdio>
    #define TEN(n) ONE(n) ONE(n + 1) ONE(n + 2) ONE(n + 3) ONE(n + 4) ONE(n + 5) ONE(n + 6) ONE(n + 7) ONE(n + 8) ONE(n + 9)
    #define FIFTY(n) TEN(n) TEN(n + 10) TEN(n + 20) TEN(n + 30) TEN(n + 40)
    #define MANY(n) FIFTY(n) FIFTY(n + 50) FIFTY(n + 100)
    using Cell = volatile int;
    __device__ __noinline__ void known_write(Cell* p, int value) { p[10] = value; }
    __device__ __noinline__ int known_read(Cell* p) { return p[10]; }
    __device__ __noinline__ void known_site(Cell* p, int which) {
      #define ONE(n) if (which == n) p[10] = n;
      MANY(0)
      #undef ONE
    }
    __global__ void repeat(Cell* p) {
      known_write(p, 3);
      int sum = 0;
      for (int i = 0; i < 5000; i++) sum += known_read(p);
      p[0] = sum;
    }
    __global__ void both(Cell* p) {
      known_write(p, 1);
      p[11] = 1;
    }
    __global__ void known_sites(Cell* p) {
      #define ONE(n) p[10] = n;
      MANY(0) MANY(150) MANY(300) MANY(450) MANY(600) MANY(750) MANY(900)
    }
    __global__ void pairs(Cell* p) { known_site(p, threadIdx.x), known_site(p, blockIdx.x); }
    __global__ void plain(Cell* p) { p[12] = 1; }
    __global__ void wait(Cell* p) { while (!*p) {} }
    __attribute__((noinline)) void known_launch(Cell* p, cudaStream_t stream) { plain<<<1, 1, 0, stream>>>(p); }
    int main(int, char** words) {
      int *p, first;
      cudaStream_t early, late;
      cudaStreamCreate(&early), cudaStreamCreate(&late);
      cudaMalloc(&p, 40);
      cudaMemset(p, 0, 40);
      for (char* step = words[1]; *step; step++) {
        if (*step == 'r') repeat<<<1, 1>>>(p);
        if (*step == 'b') both<<<1, 1>>>(p);
        #undef ONE
        #define ONE(n) known_sites<<<1, 1>>>(p);
        if (*step == 's') { TEN(0) }
        if (*step == 'p') pairs<<<150, 150>>>(p);
        if (*step == 'o') plain<<<1, 1, 0, early>>>(p);
        if (*step == 'k') known_launch(p, late), cudaStreamSynchronize(late);
        if (*step == 'w') wait<<<1, 1>>>(nullptr);
      }
      cudaMemcpy(&first, p, 4, cudaMemcpyDeviceToHost);
      printf("first is %d\n", first);
    }"#;

const RULES: &str = "cuvet-suppressions 1\n* function:known_*\nnull-pointer function:wait\n";

#[test]
fn a_suppression_changes_no_result_and_hides_no_other_fault() {
    if !has_clang() {
        return;
    }
    let project = Project::new(&[("app.cu", PROGRAM), ("known", RULES)]);
    for (steps, status, words) in [
        ("r", 0, "first is 15000"),
        ("b", 86, "p[11] = 1;"),
        // Over 1,000 sites, and over 10,000 findings, since each launch has a line of its own.
        ("so", 86, "p[12] = 1;"),
        // More pairs of sites than the device has tallies.
        ("po", 86, "p[12] = 1;"),
        // The suppressed launch is made second, and runs first.
        ("ok", 86, "p[12] = 1;"),
        ("w", 0, "limit: threads were ended"),
    ] {
        let run = format!("run --device sim --suppress known --trace run.trace app.cu {steps}");
        let output = project.cuvet(&run);
        expect(&output, status, words);
        for said in [text(&output.stderr), text(&project.cuvet("report run.trace").stderr)] {
            assert_eq!(said.matches("error[").count(), usize::from(status == 86), "{said}");
            assert!(said.contains("suppressed") && !said.contains("lost"), "{said}");
        }
    }
    expect(&project.cuvet("run --device sim app.cu r"), 86, "first is 15000");
}

#[test]
fn an_overrun_into_the_next_buffer_is_no_shifted_base_even_if_it_is_suppressed() {
    const PROGRAM: &str = r#"
        __global__ void direct(int* p, int count) { if (threadIdx.x < count) p[threadIdx.x] = 1; }
        __global__ void loaded(int** list, int count) { for (int i = 0; i < count; i++) (*list)[i] = 1; }
        int main(int, char** words) {
          int *p, *next, **list;
          cudaMalloc(&p, 400), cudaMalloc(&next, 4000), cudaMalloc(&list, 8);
          int* inside = p + 1;
          cudaMemcpy(list, &inside, 8, cudaMemcpyHostToDevice);
          for (int round = 0; round < 2; round++) {
            if (*words[1] == 'd') direct<<<1, 1024>>>(p, next - p + 8);
            if (*words[1] == 'l') loaded<<<1, 1>>>(list, next - p + 8);
            cudaDeviceSynchronize();
          }
        }"#;
    if !has_clang() {
        return;
    }
    let project =
        Project::new(&[("app.cu", PROGRAM), ("known", "cuvet-suppressions 1\n* file:app.cu")]);
    for (flags, status) in [("", 86), ("--suppress known ", 0)] {
        for step in ["d", "l"] {
            let output = project.cuvet(&format!("run --device sim {flags}app.cu {step}"));
            expect(&output, status, if status == 0 { "suppressed" } else { "1 error" });
            assert!(!text(&output.stderr).contains("shifted"), "{}", text(&output.stderr));
        }
    }
}
