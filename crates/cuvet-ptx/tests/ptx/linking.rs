//! PTX that is not a module's own: that of linked files, and the copy in machine code.

use cuvet_abi::{Instrumenter, Options, Plan, Symbol};
use cuvet_binary::cubin::Cubin;
use cuvet_ptx::check::Source;
use cuvet_ptx::{link, parse};

use cuvet_testing::output_of;

use crate::tools::assemble;

/// Each site's file name and line, for its outermost frame.
fn places(plan: &Plan) -> Vec<(&str, u32)> {
    let frames = plan.sites.iter().filter_map(|site| site.frames.last());
    // The compiler's own functions have no lines.
    let frames = frames.filter(|frame| !frame.function.starts_with("__internal"));
    let mut places: Vec<_> = frames
        .map(|it| (plan.files[it.file as usize].rsplit('/').next().unwrap(), it.line))
        .collect();
    places.sort();
    places.dedup();
    places
}

#[test]
fn calls_are_followed_across_files_whose_private_names_clash() {
    const HEAD: &str = ".version 7.8 .target sm_80 .address_size 64 .global .b8 $str[1] = {0};";
    let caller = r#".file 1 "a.cu" .extern .func put(.param .b64 p); .extern .global .u32 total;
        .visible .entry k(.param .b64 q) { .reg .b64 %a; .loc 1 5 0
            ld.param.b64 %a, [q]; st.global.u32 [total], 1; ld.u8 %a, [%a];
            ld.param.b64 %a, [q]; { .param .b64 x; st.param.b64 [x], %a; call put, (x); } ret; }"#;
    let weak = ".weak .func put(.param .b64 p) { ret; }";
    let callee = r#".file 1 "b.cu" .visible .global .u32 total;
        .visible .func put(.param .b64 p) { .reg .b64 %a, %b; .loc 1 9 0
            ld.param.b64 %a, [p]; mov.u64 %b, $str; st.u64 [%a], %b; ret; }"#;
    let modules = [caller, weak, callee].map(|text| parse(&format!("{HEAD}{text}")).unwrap());
    let plan = Source::new(link(modules.into())).twin("k", &Options::default()).unwrap().plan;
    assert_eq!(places(&plan), [("a.cu", 5)]);
    let in_callee = plan.sites.iter().find(|site| site.frames[0].function == "put").unwrap();
    let frames = in_callee.frames.iter().map(|it| (&*plan.files[it.file as usize], it.line));
    assert_eq!(Vec::from_iter(frames), [("b.cu", 9), ("a.cu", 5)]);
    assert_eq!(plan.symbols, [Symbol::Variable("total".into())]);
    assert_eq!(plan.own_variables, ["$str$cv2"]);
}

#[test]
fn machine_code_with_line_information_gives_its_ptx_and_its_lines() {
    let source = "tests/ptx/varied.cu".as_ref();
    let Some(code) = output_of("nvcc -arch=sm_90 -lineinfo -cubin", source) else { return };
    let text =
        String::from_utf8(output_of("nvcc -arch=sm_90 -lineinfo -ptx", source).unwrap()).unwrap();
    let [embedded] = &Cubin::parse(&code).unwrap().embedded_ptx()[..] else {
        panic!("not one text")
    };
    let [original, restored] = [&text, embedded].map(|text| Source::new(parse(text).unwrap()));
    for kernel in original.module().functions.iter().filter(|it| it.is_kernel) {
        let [wanted, got] =
            [&original, &restored].map(|it| it.twin(&kernel.name, &Options::default()).unwrap());
        assert_eq!(places(&got.plan), places(&wanted.plan), "{}", kernel.name);
        assert_eq!(got.plan.accesses, wanted.plan.accesses);
        assemble(&got.code);
    }
    let plain = output_of("nvcc -arch=sm_90 -cubin", source).unwrap();
    assert!(!Cubin::parse(&plain).unwrap().has_embedded_ptx());
}
