//! The decoder and the patcher, with no GPU. `nvdisasm` is the oracle.

mod collectives;
mod compiled;
mod fuzz;
mod marks;
mod oracle;
mod yields;

use std::collections::BTreeSet;
use std::process::Command;

use compiled::{ARCHITECTURES, Compiled, words};
use cuvet_abi::{Candidate, Symbol};
use cuvet_binary::image::Image;
use cuvet_sass::isa::{Architecture, Instruction, Word};
use cuvet_sass::{Kernel, Module};

fn assert_agrees(words: &[Word], architecture: Architecture) {
    let unknown = words.iter().find(|&&word| Instruction::decode(word, architecture).is_none());
    assert!(
        unknown.is_none(),
        "sm_{architecture}: {:?}",
        oracle::disassemble(&[*unknown.unwrap()], architecture)
    );
    let distinct: BTreeSet<_> = words.iter().copied().map(oracle::representative).collect();
    if let Some(disagreements) = oracle::disagreements(&distinct, architecture) {
        assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
    }
}

/// The instructions without their stalls, scoreboards and targets.
fn operations(words: &[Word], architecture: Architecture) -> Vec<u128> {
    let operation = |&word: &Word| {
        let instruction = Instruction::decode(word, architecture).unwrap();
        let word =
            if instruction.displacement().is_some() { instruction.with_target(0, 1) } else { word };
        word.with(105..128, 0u8).0
    };
    words.iter().map(operation).collect()
}

/// Each twin is a cubin that `nvdisasm` takes, whose every word it reads as the decoder does.
fn assert_twins_are_sound(compiled: &Compiled) {
    let (architecture, mut all) = (compiled.architecture, words(&compiled.cubin, ""));
    let twins = |name| [(name, compiled.twin(name)), (name, compiled.marking_twin(name))];
    for (name, twin) in compiled.module.kernels().flat_map(twins) {
        let twin = twin.unwrap_or_else(|why| panic!("sm_{architecture} {name}: {why}"));
        assert_eq!(twin.plan.unchecked, [""; 0], "sm_{architecture} {name}");
        let cubin = twin.code.cubin(&vec![0; twin.plan.symbols.len()]);
        let patched = words(&cubin, "");
        let mut later = operations(&patched, architecture).into_iter();
        let own = operations(&words(&compiled.cubin, &format!(".text.{name}")), architecture);
        let is_kept = |operation: &u128| {
            Word(*operation).opcode() == 0x143 || later.any(|it| it == *operation)
        };
        assert!(own.iter().all(is_kept), "sm_{architecture} {name} lost an instruction");
        if ["calls", "variable", "loaded", "matrices", "heap"].contains(&name) {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, cubin).unwrap();
            cuvet_testing::run(Command::new("nvdisasm").arg("--no-dataflow").arg(file.path()));
        }
        all.extend(patched);
    }
    assert_agrees(&all, architecture);
}

#[test]
fn kernels_and_their_twins_decode_as_nvdisasm_reads_them() {
    ARCHITECTURES.into_iter().filter_map(Compiled::of).for_each(assert_twins_are_sound);
}

#[test]
fn so_do_those_built_for_debugging() {
    Compiled::new(90, "-G").iter().for_each(assert_twins_are_sound);
}

#[test]
fn so_do_the_instructions_of_tensor_memory() {
    let source = std::path::Path::new("tests/sass/tensor_memory.ptx");
    let Some(cubin) = cuvet_testing::output_of("ptxas -arch=sm_100a", source) else { return };
    assert_agrees(&words(&cubin, ""), 100);
    let module = Module::parse(&cubin).unwrap();
    let unchecked = cuvet_sass::unchecked_in(&Kernel::read(&module, "tensor_memory").unwrap());
    assert_eq!(unchecked, ["UTCHMMA", "UTCIMMA", "UTCOMMA"]);
}

#[test]
fn addresses_are_followed_to_their_roots() {
    for compiled in ARCHITECTURES.into_iter().filter_map(Compiled::of) {
        // The offsets of the arguments that each root is certain to include, and whether the table is needed.
        let roots = |name| {
            let plan = compiled.twin(name).unwrap().plan;
            let offset = |term: &cuvet_abi::Term| match term.candidate {
                Candidate::Argument(offset) => Some(offset).filter(|_| term.is_certain),
                Candidate::Variable(_) => None,
            };
            let mut sums: Vec<Vec<_>> =
                plan.sums.iter().map(|sum| sum.terms.iter().filter_map(offset).collect()).collect();
            sums.sort();
            (sums, plan.needs_table)
        };
        let target = compiled.architecture;
        assert_eq!(roots("saxpy"), (vec![vec![8], vec![16]], false), "sm_{target}");
        assert_eq!(roots("field").0.concat().last(), Some(&8), "sm_{target}");
        assert_eq!(roots("offset"), (vec![vec![0, 8]], false), "sm_{target}");
        assert_eq!(roots("loaded"), (vec![vec![0]], true), "sm_{target}");
        assert_eq!(roots("either"), (vec![vec![]], true), "sm_{target}");
        assert!(!roots("distance").0.concat().contains(&8), "sm_{target}");
        assert_eq!(roots("listed"), (vec![], false), "sm_{target}");
        assert!(compiled.twin("listed").unwrap().code.mirror.is_some(), "sm_{target}");
        let is_unbounded = |name| compiled.twin(name).unwrap().code.stack.is_some();
        assert_eq!(
            ["varying", "calls", "generic"].map(is_unbounded),
            [true, true, false],
            "sm_{target}"
        );
        let variable = compiled.twin("variable").unwrap();
        assert_eq!(variable.plan.symbols, [Symbol::Variable("counters".into())], "sm_{target}");
        assert_eq!(
            variable.code.constants.unwrap().variables,
            [("weights".into(), 0)],
            "sm_{target}"
        );
    }
}

#[test]
fn a_plan_has_lines_and_says_whether_the_kernel_may_wait() {
    let Some(compiled) = Compiled::of(90) else { return };
    let line =
        include_str!("kernels.cu").lines().position(|it| it.contains("a * x[INDEX]")).unwrap()
            as u32
            + 1;
    let plan = compiled.twin("saxpy").unwrap().plan;
    assert_eq!(Vec::from_iter(plan.sites.iter().map(|site| site.frames[0].line)), [line; 3]);
    assert!(plan.files[0].ends_with("kernels.cu") && !plan.may_wait);
    assert!(compiled.twin("spin").unwrap().plan.may_wait);
    assert_eq!(compiled.twin("discard").unwrap().plan.accesses, 1);
}

#[test]
fn what_is_unknown_leaves_only_its_own_kernel_unchecked() {
    let Some(compiled) = Compiled::of(90) else { return };
    let refusal = |section: &str, change: fn(&mut Vec<u8>)| {
        let mut image = Image::parse(&compiled.cubin).unwrap();
        change(&mut image.sections.iter_mut().find(|it| it.name == section).unwrap().data);
        let module = Module::parse(&image.write().unwrap().bytes).unwrap();
        assert!(Kernel::read(&module, "field").is_ok());
        Kernel::read(&module, "saxpy").err().unwrap().to_string()
    };
    let reason = refusal(".text.saxpy", |code| code[16..18].fill(0xFF));
    assert!(reason.contains("unknown instruction"), "{reason}");
    let reason = refusal(".nv.info.saxpy", |attributes| attributes.extend([1, 0xEE, 0, 0]));
    assert!(reason.contains("unknown attribute, 0xee"), "{reason}");
}
