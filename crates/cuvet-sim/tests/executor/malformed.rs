//! PTX that cannot be run gets an error that names the cause.

use crate::host::{HEADER, Host, Random, compile_error, load, module, shape};
use cuvet_sim::exec::{CompileError, Program};
use std::sync::Arc;

#[test]
fn what_is_lacking_is_named() {
    for (functions, body, what) in [
        ("", "wgmma.fence.sync.aligned;", "the instruction `wgmma.fence.sync.aligned`"),
        ("", "add.novel.s32 %r3, %i, %i;", "the instruction `add.novel.s32`"),
        ("", "mov.u32 %r3, %envreg3;", "the register `%envreg3`"),
        (".extern .func elsewhere();", "call elsewhere;", "the function `elsewhere`"),
    ] {
        assert_eq!(compile_error(functions, body), CompileError::Unsupported(what.into()));
    }
}

#[test]
fn one_kernels_lack_does_not_stop_another() {
    let program = load(&module(".entry exotic() { wgmma.fence.sync.aligned; }", ""));
    assert!(program.kernel("exotic").is_err() && program.kernel("k").is_ok());
    assert_eq!(program.kernel("absent").err(), Some(CompileError::NotFound("absent".into())));
}

#[test]
fn mistakes_and_excesses_are_invalid() {
    for (body, cause) in [
        ("add.s32 %r3, %i;", "2 operands where 3 belong"),
        ("add.s64 %r3, %d0, %d0;", "`%r3` does not fit"),
        ("mov.u32 %r16, 0;", "`%r16` is not a declared register"),
        ("mov.u32 %r3, nothing;", "`nothing` is not declared"),
        ("mov.u32 7, %i;", "the destination is not a register"),
        ("bra NOWHERE;", "`NOWHERE`, which it does not define"),
        ("TWICE: TWICE: bra TWICE;", "`TWICE`"),
        (".local .b8 vast[4000000000][4000000000];", "bytes of local memory"),
        (".shared .b8 vast[4000000000];", "bytes of shared memory"),
    ] {
        let error = compile_error("", body);
        assert!(matches!(&error, CompileError::Invalid(why) if why.contains(cause)), "{error}");
    }
}

#[test]
fn unused_registers_and_deep_nesting_cost_little() {
    let heads: String = (0..5000).map(|n| format!("L{n}: add.u32 %r3, %r3, 1;")).collect();
    let tails: String = (0..5000).rev().map(|n| format!("@%p0 bra L{n};")).collect();
    let body = format!(
        ".reg .b64 %many<4000000000>; mov.u32 %r3, 0; setp.ne.u32 %p0, %i, 0; {heads} {tails}
        cvt.u64.u32 %many3999999999, %r3; st.u64 [%word], %many3999999999;"
    );
    let host = Host::new(&[0]);
    host.launch(&load(&module("", &body)), "k", shape(1, 1)).unwrap();
    assert_eq!(host.words(), [5000]);
    let chain: String =
        (0..5000).map(|n| format!(".func f{}() {{ call f{n}; ret; }}", n + 1)).collect();
    let program =
        load(&format!("{HEADER} .func f0() {{ ret; }} {chain} .entry k() {{ call f5000; }}"));
    host.launch(&program, "k", shape(1, 1)).unwrap();
}

/// Takes valid instructions and swaps their modifiers and operands at random.
#[test]
fn scrambled_instructions_never_panic() {
    const OPERANDS: [&str; 20] = [
        "%p0",
        "!%p1",
        "%r3",
        "%i",
        "%d0",
        "%word",
        "_",
        "0",
        "-1",
        "64",
        "0f7FC00000",
        "[%word]",
        "[cell]",
        "cell",
        "cell+4",
        "{%r3, %r4}",
        "%r3|%p0",
        "%tid.y",
        "(%d0)",
        "buffer",
    ];
    let mut samples = crate::differential::instructions();
    let others = [
        "alloca.u64 a, b, c",
        "stackrestore.u64 a",
        "call.uni a, b, c",
        "brx.idx a, b",
        "bar.arrive a, b",
    ];
    samples.extend(others.map(String::from));
    samples.sort();
    let mut families: Vec<&[String]> =
        samples.chunk_by(|a, b| a.split('.').next() == b.split('.').next()).collect();
    families.retain(|family| !family[0].starts_with("bra"));
    let mut random = Random(1);
    let mut pick = |count: usize| random.below(count as u64) as usize;
    let mut compiled = 0;
    for _ in 0..20_000 {
        let [own, other] = [(); 2].map(|()| {
            let family = families[pick(families.len())];
            family[pick(family.len())].as_str()
        });
        let parts = |text: &'_ str| -> Vec<String> {
            text.split(' ').next().unwrap().split('.').map(String::from).collect()
        };
        let (mut name, spare) = (parts(own), parts(other));
        if name.len() > 1 && pick(2) == 0 {
            let index = 1 + pick(name.len() - 1);
            name[index] = spare[spare.len() - 1 - pick(spare.len().min(2))].clone();
        }
        let count = if pick(8) == 0 { pick(6) } else { own.matches(',').count() + 1 };
        let operands: Vec<_> = (0..count)
            .map(|_| if pick(3) == 0 { OPERANDS[pick(20)] } else { ["%d0", "%r3"][pick(4) / 3] })
            .collect();
        let body =
            format!(".local .align 16 .b8 cell[16]; {} {};", name.join("."), operands.join(", "));
        let Ok(module) = cuvet_ptx::parse(&module("", &body)) else { continue };
        let program = Program::new(Arc::new(module), Default::default());
        if program.kernel("k").is_ok() {
            // A fault is as good an outcome as any.
            let _ = Host::new(&[0; 40]).launch(&program, "k", shape(1, 33));
            compiled += 1;
        }
    }
    assert!(compiled > 2000, "only {compiled} instructions reached the executor");
}
