//! The IR, and what the passes over it make. `CUVET_UPDATE=1` rewrites the snapshots.

use cuvet_abi::{Instrumenter, Options};
use cuvet_ptx::check::inside::{Around, PrivateMemory, Probes, Prospect};
use cuvet_ptx::check::{Source, watch};
use cuvet_ptx::ir::{Function, Op};
use cuvet_testing::assert_is_current;

const KERNELS: &str = include_str!("passes.ptx");

fn assert_snapshot(name: &str, text: &str) {
    assert_is_current(&format!("tests/ptx/snapshots/{name}.txt"), text.as_bytes());
}

#[test]
fn each_kernel_gets_its_graph_and_its_probes() {
    for kernel in &cuvet_ptx::parse(KERNELS).unwrap().functions {
        let function = Function::decode(kernel).unwrap();
        let (probes, plan) =
            Probes::of(&[&function], &PrivateMemory::of(&[&function], &[])).unwrap();
        let note = |index: usize| {
            let around = probes.around(&kernel.name, function.instructions[index].statement);
            let Around { reads, before, after, .. } = around.cloned().unwrap_or_default();
            let reads = reads.iter().map(|read| format!("first: {read:x?}\n"));
            let before = reads.chain(before.iter().map(|probe| format!("before: {probe:x?}\n")));
            before.chain(after.iter().map(|probe| format!("after: {probe:x?}\n"))).collect()
        };
        assert_snapshot(&kernel.name, &format!("{}{plan:x?}\n", function.dump(note)));
    }
}

#[test]
fn the_bounds_pass_writes_its_checks() {
    let source = Source::new(cuvet_ptx::parse(KERNELS).unwrap());
    let code = source.twin("tiled", &Options::default()).unwrap().code;
    assert_snapshot("tiled-bounds", &code[code.rfind(".visible .entry").unwrap()..]);
}

#[test]
fn ptxas_accepts_the_probes() {
    if cuvet_testing::run(std::process::Command::new("ptxas").arg("--version")).is_none() {
        return;
    }
    let source = Source::new(cuvet_ptx::parse(KERNELS).unwrap());
    for kernel in &source.module().functions {
        let options =
            Options { watch: watch::abi::UNINIT | watch::abi::INSIDE, ..Options::default() };
        crate::tools::assemble(&source.twin(&kernel.name, &options).unwrap().code);
    }
}

/// Why a kernel with this body is not looked into.
fn refusal(body: &str) -> Option<String> {
    let text = format!(
        ".version 8.0 .target sm_90 .address_size 64 .entry k() {{ .reg .b32 %r; .reg .b64 %d; {body} ret; }}"
    );
    match Source::new(cuvet_ptx::parse(&text).unwrap()).prospect("k").unwrap() {
        Prospect::Refused(reason) => Some(reason),
        _ => None,
    }
}

#[test]
fn what_is_unknown_or_malformed_is_not_looked_into() {
    assert_eq!(refusal("bar.sync 15;"), None);
    for (body, reason) in [
        ("rendezvous.sync %r;", "`rendezvous`"),
        ("wgmma.fence.sync.aligned;", "`wgmma`"),
        ("bra NOWHERE;", "`NOWHERE`"),
        ("bar.sync 16;", "names no barrier"),
        ("bar.warp.sync %d;", "mask"),
        ("@%r bar.sync 0;", "no predicate"),
    ] {
        assert!(refusal(body).is_some_and(|it| it.contains(reason)), "{body}");
    }
}

#[test]
fn an_unknown_instruction_is_opaque_and_keeps_its_registers() {
    let text = ".version 8.0 .target sm_90 .entry k() { .reg .b32 %r<2>; novel.b32 %r0, %r1; }";
    let module = cuvet_ptx::parse(text).unwrap();
    let function = Function::decode(&module.functions[0]).unwrap();
    let [only] = &function.instructions[..] else { panic!() };
    let names =
        |registers: &[usize]| Vec::from_iter(registers.iter().map(|&it| function.registers[it].0));
    assert_eq!(
        (only.op, names(&only.results), names(&only.inputs)),
        (Op::Opaque, vec!["%r0"], vec!["%r1"])
    );
}
