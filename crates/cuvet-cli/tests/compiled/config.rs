//! `cuvet.toml`, and the suppressions that cuvet writes.

use std::fs;

use crate::{Project, cuvet, expect, has_clang, text};

const PROGRAM: &str = "__global__ void fill(int* p) {
  p[threadIdx.x == 0 ? 2 : 0] = 1;
  __syncthreads();
  p[threadIdx.x] = 2;
}
int main() {
  int* p;
  cudaMalloc(&p, 4);
  fill<<<1, 2>>>(p);
  cudaDeviceSynchronize();
}";

#[test]
fn written_rules_suppress_what_was_found_and_a_rule_that_matches_nothing_is_named() {
    if !has_clang() {
        return;
    }
    let project = Project::new(&[("app #1.cu", PROGRAM)]);
    let run = |line: &str| project.command(line).arg("app #1.cu").output().unwrap();
    expect(&run("run --device sim --leaks --write-suppressions known"), 86, "2 errors");
    let known = fs::read_to_string(project.0.path().join("known")).unwrap();
    let rules = known.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    let expected = [
        "cuvet-suppressions 1",
        "out-of-bounds file:app *1.cu:2 kernel:fill",
        "out-of-bounds file:app *1.cu:4 kernel:fill",
        "leak file:app *1.cu:8",
    ];
    assert_eq!(Vec::from_iter(rules), expected);

    let again = run("run --device sim --leaks --suppress known");
    expect(&again, 0, "no errors, 2 suppressed");
    assert!(!text(&again.stderr).contains("matched nothing"));
    let without_leaks = run("run --device sim --suppress known");
    expect(&without_leaks, 0, "suppression that matched nothing: leak file:app *1.cu:8\n");
    expect(&run("run --suppress known --write-suppressions known"), 125, "uses it already");

    for line in ["./absent", "--device sim true", "--seed 1 --device gpu true"] {
        let output = project.cuvet(&format!("run --write-suppressions known {line}"));
        assert!(matches!(output.status.code(), Some(125 | 127)));
        assert_eq!(fs::read_to_string(project.0.path().join("known")).unwrap(), known);
    }
    expect(&run("run --device sim --write-suppressions known"), 86, "1 error");
    let shorter = fs::read_to_string(project.0.path().join("known")).unwrap();
    assert!(known.starts_with(&shorter) && !shorter.contains("leak"), "{shorter}");
}

#[test]
fn a_written_rule_does_not_hide_another_kernels_fault_in_the_same_helper() {
    const PROGRAM: &str = "__device__ void store(int* p) { p[1] = 1; }
        namespace kernel { struct Op {}; }
        template <class, class> __global__ void known(int* p) { store(p); }
        __global__ void fresh(int* p) { store(p); }
        int main(int count, char**) {
          int* p;
          cudaMalloc(&p, 4);
          auto lambda = [] __device__ {};
          known<decltype(lambda), kernel::Op><<<1, 1>>>(p);
          if (count > 1) fresh<<<1, 1>>>(p);
          cudaDeviceSynchronize();
        }";
    if !has_clang() {
        return;
    }
    let project = Project::new(&[("app.cu", PROGRAM)]);
    expect(&project.cuvet("run --device sim --write-suppressions known app.cu"), 86, "1 error");
    expect(&project.cuvet("run --device sim --suppress known app.cu"), 0, "1 suppressed");
    let output = project.cuvet("run --device sim --suppress known app.cu both");
    expect(&output, 86, "1 error, 1 suppressed");
    expect(&output, 86, "argument 1 of `fresh`");
}

#[test]
fn a_file_reads_the_same_however_it_was_saved_and_is_never_overwritten() {
    let clean = "# ours\nflags = [\n'--allow-no-cuda',\n'--device=sim']\n";
    for toml in [
        clean.into(),
        format!("\u{feff}{clean}"),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
    ] {
        let project = Project::new(&[("cuvet.toml", &toml)]);
        expect(&project.cuvet("run true"), 0, "nothing to check");
        expect(&project.cuvet("run --write-suppressions cuvet.toml true"), 125, "uses it already");
        assert_eq!(fs::read_to_string(project.0.path().join("cuvet.toml")).unwrap(), toml);
    }
    let project = Project::new(&[]);
    let path = project.0.path().join("cuvet.toml");
    for (bytes, words) in [
        (&b"\xff\xfe#\0"[..], ":1: this is UTF-16"),
        (b"\r\n\r\n# caf\xe9", ":3: this line is not UTF-8"),
    ] {
        fs::write(&path, bytes).unwrap();
        expect(&project.cuvet("run true"), 125, words);
    }
    fs::remove_file(&path).unwrap();
    std::os::unix::fs::symlink("gone", &path).unwrap();
    expect(&project.cuvet("run true"), 125, "cuvet.toml: No such file");
}

#[test]
fn the_nearest_file_gives_flags_suppressions_and_paths() {
    if !has_clang() {
        return;
    }
    let project = Project::new(&[
        ("app.cu", PROGRAM),
        ("cuvet.toml", include_str!("../fixtures/version-1.toml")),
        ("known.supp", "cuvet-suppressions 1\nout-of-bounds function:fill"),
    ]);
    let build = project.0.path().join("build");
    fs::create_dir(&build).unwrap();
    let run = |line: &str| cuvet(&build).args(line.split(' ')).output().unwrap();
    expect(&run("run ../app.cu"), 0, "no errors, 2 suppressed");
    expect(&run("run ../app.cu"), 0, "/cuvet.toml\n");
    expect(&run("--tool memcheck ../app.cu"), 0, "2 suppressed");
    expect(&run("run --as single --leaks ../app.cu"), 0, "as single");
    expect(&run("run --device sim --no-config --trace trace ../app.cu"), 86, "1 error");
    expect(&run("report trace"), 0, "suppressed");

    project.write("other.toml", "library = ['lib']\nuser-code = ['lib/mine.h']");
    fs::create_dir(project.0.path().join("lib")).unwrap();
    for header in ["theirs", "mine"] {
        project.write(
            &format!("lib/{header}.h"),
            &format!("__global__ void {header}(int* p) {{ *p = 1; }}"),
        );
    }
    let main = "int main() { theirs<<<1, 1>>>(0); mine<<<1, 1>>>(0); cudaDeviceSynchronize(); }";
    project.write("two.cu", &format!("#include \"lib/theirs.h\"\n#include \"lib/mine.h\"\n{main}"));
    let output = run("run --device sim --config ../other.toml ../two.cu");
    expect(&output, 86, "/two.cu:3\n  null-pointer at ");
    expect(&output, 86, "/lib/mine.h:1\n");
}

#[test]
fn a_bad_file_is_refused_with_its_line_before_the_program_starts() {
    for (toml, words) in [
        ("\n\nflag = []", "cuvet.toml:3: unknown field `flag`"),
        ("\u{feff}# ours\r\nflags = '--leaks'\r\n", "cuvet.toml:2: invalid type"),
        ("flags = []\nlibrary = [", "cuvet.toml:2: "),
        ("flags = ['--seed', '1',\n'--leaks',\n'--leeks',\n'--races']", "cuvet.toml:3: unexpected"),
        ("flags = [\n'--leaks',\n'--seed', 'x']", "cuvet.toml:3: invalid value 'x'"),
        ("flags = [\n'--leaks',\n'--json']", "cuvet.toml:3: a value is required"),
        ("flags = [\n'leaks']", "cuvet.toml:2: `leaks` is no flag"),
        ("\nsuppress = ['absent']", "cuvet.toml:2: cannot read"),
        ("suppress-rules = [\n'leak file:a',\n'leek file:a']", "cuvet.toml:3: `leek` is no kind"),
        ("\rversion = '1'", "cuvet.toml:2: invalid type: string \"1\", expected a whole number"),
        ("library = 'lib'", "expected a list, such as"),
        (
            "flags = ['--leaks',\n'--device sim']",
            ":2: unexpected argument '--device sim' found; each",
        ),
        (
            "flags = ['--leaks',\n'--no-config']",
            "cuvet.toml:2: `--config` and `--no-config` belong",
        ),
        ("flags = ['--help']", "cuvet.toml:1: unexpected argument '--help'"),
        ("flags = ['--leaks',\n'--suppress', 'absent']", "cuvet.toml:2: cannot read absent"),
        ("\nlibrary = ['']", "cuvet.toml:2: the path is empty"),
        ("\nuser-code = ['~/lib']", "cuvet.toml:2: `~` is not expanded"),
        ("new = 1\nversion = 2", "cuvet.toml:2: this cuvet reads version 1, not 2"),
    ] {
        let output = Project::new(&[("cuvet.toml", toml)]).cuvet("run --device sim echo started");
        expect(&output, 125, words);
        assert_eq!(text(&output.stdout), "");
    }
}
