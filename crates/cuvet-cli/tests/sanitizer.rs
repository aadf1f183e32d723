//! The stand-in for compute-sanitizer, where no compiler is needed. `.ci/steps/ctest` does the rest.

use std::fs;
use std::process::Command;

const CUVET: &str = env!("CARGO_BIN_EXE_cuvet");

/// The status, the standard output and the standard error.
fn run(command: &mut Command) -> (i32, String, String) {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn cuvet(flags: &str, script: &str) -> (i32, String, String) {
    run(Command::new(CUVET).args(flags.split(' ')).args(["--device", "sim", "sh", "-c", script]))
}

#[test]
fn what_cuvet_lacks_is_refused_by_name_before_the_program_starts() {
    for lacking in ["--tool leakcheck", "--generate-coredump", "--track-unused-memory"] {
        let (status, output, errors) = cuvet(lacking, "echo started");
        assert!(errors.contains("cuvet lacks") && errors.contains(lacking), "{errors}");
        assert_eq!((status, output.as_str()), (125, ""));
    }
}

#[test]
fn flags_that_cannot_matter_are_taken_if_they_are_well_formed() {
    let flags = "--require-cuda-init no --launch-timeout 30 --padding=32 --nvtx no --kill \
                 --force-blocking-launches --print-level info --report-api-errors all";
    for flags in [flags, "--force-blocking-launches no --require-cuda-init no"] {
        let (status, log, _) = cuvet(flags, "echo started");
        assert!(status == 0 && log.starts_with("started\n"), "{log}");
    }
    for flags in ["--padding wide", "--mode attach", "--xml", "--kernel-name fill"] {
        let (status, output, _) = cuvet(flags, "echo started");
        assert_eq!((status, output.as_str()), (125, ""), "{flags}");
    }
}

#[test]
fn a_run_that_proves_nothing_never_says_zero_errors() {
    let (status, log, _) = cuvet("--tool memcheck", "true");
    assert!(log.contains("never used CUDA") && log.ends_with("ERROR SUMMARY: 1 error\n"), "{log}");
    assert_eq!(status, 125);

    let (status, log, errors) = cuvet("--tool=memcheck --require-cuda-init no", "true");
    assert!(log.contains("cuvet: nothing to check;") && errors.is_empty(), "{log}{errors}");
    assert!(log.ends_with("\n========= ERROR SUMMARY: 0 errors\n"), "{log}");
    assert_eq!(status, 0);
}

#[test]
fn the_programs_own_failure_is_passed_on() {
    const LINE: &str = "========= Target application returned an error\n";
    let (status, log, _) = cuvet("--require-cuda-init no --error-exitcode 1", "exit 3");
    assert_eq!((status, log.contains(LINE)), (3, true));
    let (status, log, _) = cuvet("--require-cuda-init no --check-exit-code no", "kill -9 $$");
    assert_eq!((status, log.contains(LINE)), (137, false));
}

#[test]
fn a_refusal_reaches_the_log_file_as_one_defect() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(CUVET);
    command.current_dir(&folder).env("CASE", "one");
    let (status, ..) = run(command.args(["--log-file", "%q{CASE}.log", "--tool", "== A", "true"]));
    let log = fs::read_to_string(folder.path().join("one.log")).unwrap();
    assert!(status == 125 && log.contains("== Error: cuvet could not check"));
    assert!(log.contains("`--tool ==  A`"), "{log}");
}

#[test]
fn a_bare_word_is_a_program_only_under_the_other_tools_name() {
    let (status, _, errors) = run(Command::new(CUVET).arg("rnu"));
    assert!(status == 125 && errors.contains("unrecognized subcommand"), "{errors}");

    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join("compute-sanitizer");
    std::os::unix::fs::symlink(CUVET, &link).unwrap();
    let (_, log, _) = run(Command::new(link).args(["echo", "--tool", "its own"]));
    assert!(log.starts_with("--tool its own\n========= CUVET"), "{log}");
}
