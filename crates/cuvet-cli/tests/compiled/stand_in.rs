//! compute-sanitizer's flags that choose what is checked and saved.

use std::fs;

use crate::{Project, expect, has_clang, text};

const PROGRAM: &str = r#"
    __global__ void fill(int* p) { p[threadIdx.x] = 1; }
    __global__ void scale(int* p) { p[threadIdx.x] *= 3; }
    __global__ void count(int* p) { *p += 1; }
    __global__ void part(int* p) {
      if (threadIdx.x < 32) { atomicAdd(p, 1); __syncthreads(); atomicAnd(p, 4); }
      else { atomicXor(p, 3); __syncthreads(); atomicOr(p, 2); }
    }
    int main(int, char** words) {
      int* p;
      cudaStream_t one, two;
      cudaStreamCreate(&one), cudaStreamCreate(&two);
      cudaMalloc(&p, 4);
      for (char* step = words[1]; *step; step++) {
        if (*step == 'f') fill<<<1, 1>>>(p);
        if (*step == 'F') fill<<<1, 2>>>(p);
        if (*step == 'c') count<<<1, 2>>>(p);
        if (*step == 'p') part<<<1, 64>>>(p);
        if (*step == 's') scale<<<1, 1>>>(p);
        if (*step == 'r') fill<<<1, 1, 0, one>>>(p), scale<<<1, 1, 0, two>>>(p);
      }
      cudaDeviceSynchronize();
    }"#;

fn sanitize(project: &Project, line: &str) -> std::process::Output {
    project.cuvet(&format!("--device sim --error-exitcode 7 {line}"))
}

#[test]
fn kernels_launches_and_processes_are_chosen() {
    if !has_clang() {
        return;
    }
    let project = Project::new(&[("app.cu", PROGRAM), ("both", "./a.out F; true")]);
    expect(&project.cuvet("cc app.cu"), 0, "");
    for (line, status, words) in [
        ("--kernel-name kns=scale --kernel-name kns=absent ./a.out Fs", 0, "1 of 2 launches"),
        ("--kernel-name kne=_Z4fillPi ./a.out Fs", 7, "1 of 2 launches"),
        ("--kernel-name-exclude regex=^_Z4f ./a.out Fs", 0, "1 of 2 launches"),
        ("--kernel-name kns=absent ./a.out Fs", 125, "matched no kernel"),
        ("--launch-skip 1 ./a.out Fff", 0, "2 of 3 launches"),
        ("--launch-skip 1 ./a.out FfF", 7, "2 of 3 launches"),
        ("-s 1 -c 1 --save trace ./a.out FfF", 0, "1 of 3 launches"),
        ("--kernel-name kns=fill --launch-count 1 ./a.out ssFf", 7, "1 of 4 launches"),
        ("./a.out r", 0, "0 errors"),
        ("--track-stream-ordered-races all ./a.out r", 7, "error[stream-race]"),
        ("--track-stream-ordered-races all ./a.out c", 0, "0 errors"),
        ("--tool racecheck ./a.out r", 0, "RACECHECK SUMMARY: 0 hazards displayed (0 errors"),
        ("--tool racecheck ./a.out c", 7, "========= Race reported"),
        ("--tool synccheck --save inside ./a.out p", 7, "========= Barrier error"),
        ("--target-processes all sh both", 7, "1 error"),
        ("--target-processes application-only ./a.out F", 7, "1 error"),
        ("--target-processes application-only --require-cuda-init no sh both", 0, "left out other"),
    ] {
        expect(&sanitize(&project, line), status, words);
    }
    expect(&project.cuvet("report inside"), 86, "error[barrier-misuse]");
    expect(&project.cuvet("report trace"), 0, "1 of 3 launches");
    let log = text(&sanitize(&project, "--num-callers-host 1 ./a.out F").stdout);
    assert_eq!(log.matches("Host Frame").count(), 1, "{log}");
    assert!(log.contains("Host Frame: main in app.cu:") && !log.contains(".so+"), "{log}");
    let quiet = sanitize(&project, "-q ./a.out f");
    assert_eq!((quiet.stdout, quiet.stderr), (Vec::new(), Vec::new()));
}

#[test]
fn saved_xml_suppresses_what_compute_sanitizers_would() {
    if !has_clang() {
        return;
    }
    let by_hand = |function: &str| {
        format!(
            "<ComputeSanitizerOutput><record><kind>Api</kind></record>\n<record>\
             <kind>Initcheck</kind><where><func>{function}</func></where></record>\
             </ComputeSanitizerOutput>"
        )
    };
    let project = Project::new(&[("app.cu", PROGRAM), ("own", "cuvet-suppressions 1")]);
    let run = |flags: &str| sanitize(&project, &format!("--tool initcheck {flags}"));
    expect(&run("--xml --save out.xml app.cu sF"), 7, "2 errors");
    let saved = fs::read_to_string(project.0.path().join("out.xml")).unwrap();
    for part in ["<kind>Initcheck</kind>", "<kind>Precise</kind>", "<line>2</line>", "<x>1</x>"] {
        assert!(saved.contains(part), "{saved}");
    }
    expect(&run("--suppressions out.xml app.cu sF"), 7, "1 error, 1 suppressed");
    expect(&run("--suppressions out.xml --xml --save out.xml app.cu s"), 125, "uses it already");
    expect(&run("--suppressions own app.cu s"), 125, "own is not compute-sanitizer's XML");
    for (function, status, words) in [
        ("scale(int *)", 0, "1 suppressed"),
        ("sc.*", 0, "1 suppressed"),
        ("fill(int *)", 7, "matched nothing"),
        ("fill|scale", 125, "hand.xml:2: cuvet takes no regular expression"),
    ] {
        project.write("hand.xml", &by_hand(function));
        expect(&run("--suppressions hand.xml app.cu s"), status, words);
    }
}

#[test]
fn failed_calls_are_errors_only_on_request_and_each_is_one_finding() {
    const FAILURES: &str = r#"
        #include <cuda.h>
        __global__ void idle() {}
        int main(int, char** words) {
          char* p;
          CUdevice device;
          cudaMalloc(&p, 4);
          idle<<<1, 1>>>();
          switch (*words[1]) {
            case 'r': for (int i = 0; i < 3; i++) cudaSetDevice(99); cudaFree(p); break;
            case 'm': cudaMalloc(&p, 1ul << 50); break;
            case 'd': cuDeviceGet(&device, 99); break;
            case 'f': cudaFree(p + 1); break;
            case 'l': idle<<<1, 5000>>>(); break;
            case 'q': cudaStreamQuery(0); break;
          }
          cudaGetLastError();
          cudaDeviceSynchronize();
        }"#;
    if !has_clang() {
        return;
    }
    let project = Project::new(&[("app.cu", FAILURES)]);
    expect(&project.cuvet("cc app.cu"), 0, "");
    for (step, words) in [
        (
            "r",
            "== Program hit cudaErrorInvalidDevice (error 101) on CUDA API call to cudaSetDevice",
        ),
        ("r", "3 times in all"),
        ("m", "error[api-error]: `cudaMalloc` failed with cudaErrorMemoryAllocation"),
        ("d", "error[api-error]: `cuDeviceGet` failed with CUDA_ERROR_INVALID_DEVICE"),
        ("f", "error[invalid-free]"),
        ("l", "error[launch-failure]"),
    ] {
        let output =
            sanitize(&project, &format!("--report-api-errors all --save t ./a.out {step}"));
        expect(&output, 7, words);
        expect(&project.cuvet("report t"), 86, "cuvet: 1 error;");
        assert_eq!(text(&output.stderr), "", "the log is the only report");
    }
    expect(&sanitize(&project, "--report-api-errors explicit ./a.out q"), 0, "0 errors");
    expect(&sanitize(&project, "./a.out m"), 0, "0 errors");
    expect(&sanitize(&project, "--log-file log ./a.out f"), 7, "--> app.cu:13");
}
