//! Tests that need clang or NVIDIA's compiler, though no GPU. CI has both.

use cuvet_abi::{Instrumenter, Options};
use cuvet_binary::cubin::Cubin;
use cuvet_binary::fatbin::{self, Code};
use cuvet_ptx::check::{Source, publish_functions, watch};
use cuvet_testing::{assert_ptx_is_current, output_of};

#[test]
fn the_committed_ptx_is_what_clang_makes() {
    assert_ptx_is_current("watch");
    assert_ptx_is_current("bitmaps");
}

pub fn assemble(ptx: &str) -> Vec<u8> {
    let file = tempfile::NamedTempFile::with_suffix(".ptx").unwrap();
    std::fs::write(&file, ptx).unwrap();
    // It refuses to optimise PTX that asks for debugging.
    let is_debug = ptx.lines().any(|line| line.starts_with(".target") && line.contains("debug"));
    let command = format!("ptxas -arch=sm_90 -O{} -c --maxrregcount=64", u8::from(!is_debug));
    output_of(&command, file.path()).unwrap()
}

#[test]
fn a_kernel_that_sets_a_graphs_condition_has_a_twin_that_links() {
    let text = ".version 7.8 .target sm_80 .address_size 64
        .extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);
        .visible .entry k(.param .b64 handle, .param .b64 from) { .reg .b64 %h, %a; .reg .b32 %v;
            ld.param.b64 %h, [handle]; ld.param.b64 %a, [from]; ld.u32 %v, [%a];
            { .param .b64 h; st.param.b64 [h], %h; .param .b32 v; st.param.b32 [v], %v;
              call cudaGraphSetConditional, (h, v); } ret; }";
    let twin = Source::new(cuvet_ptx::parse(text).unwrap()).twin("k", &Options::default()).unwrap();
    assert_eq!((twin.plan.accesses, &twin.plan.roots[..]), (1, &[(1, 0)][..]));
    let file = tempfile::NamedTempFile::with_suffix(".ptx").unwrap();
    std::fs::write(&file, &twin.code).unwrap();
    if let Some(linked) = output_of("nvcc -arch=sm_90 -rdc=true -dlink -cubin", file.path()) {
        assert!(Cubin::parse(&linked).unwrap().frame_sizes("k").contains_key("k"));
    }
}

#[test]
fn ptxas_accepts_the_twins_of_optimised_and_of_debug_builds() {
    for flag in ["-lineinfo", "-G"] {
        let command = format!("nvcc -arch=sm_90 -fatbin {flag}");
        let Some(container) = output_of(&command, "tests/ptx/varied.cu".as_ref()) else { return };
        let entries = fatbin::entries(&container).unwrap();
        let [machine, ptx] = [Code::Machine, Code::Ptx]
            .map(|code| entries.iter().find(|entry| entry.code == code).unwrap().bytes().unwrap());

        let cubin = Cubin::parse(&machine).unwrap();
        assert!(cubin.uses_heap() && cubin.variables().contains(&"taps".to_owned()));
        let frames = cubin.frame_sizes("_Z5callsPP5ShapePKiPf");
        assert!((40..=80).contains(&frames["_Z5depthPKii"]), "{flag} {frames:?}");

        let text = String::from_utf8_lossy(&ptx);
        assemble(&publish_functions(&text).unwrap());
        let source = Source::new(cuvet_ptx::parse(&text).unwrap());
        let kernels: Vec<_> = source.module().functions.iter().filter(|it| it.is_kernel).collect();
        assert_eq!(kernels.len(), 3);
        for kernel in kernels {
            let options = Options { max_registers: Some(64), ..Options::default() };
            let twin = source.twin(&kernel.name, &options).unwrap();
            assert_eq!(twin.plan.unchecked, [""; 0], "{flag} {}", kernel.name);
            assemble(&twin.code);
            let watch = watch::abi::UNINIT | watch::abi::RACES | watch::abi::INSIDE;
            let options = Options { watch, ..options };
            assemble(&source.twin(&kernel.name, &options).unwrap().code);
        }
    }
}
