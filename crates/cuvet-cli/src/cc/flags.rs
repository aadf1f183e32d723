//! Reads a command line written for nvcc or for clang.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::response;
use crate::failure::Failure;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Goal {
    /// The host pass's text or its make rules, as `-E` and `-M` ask.
    Preprocessed,
    Ptx,
    Objects,
    /// nvcc's `-dlink`. The runtime links device code, so the object is empty.
    DeviceLink,
    #[default]
    Program,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    Cuda,
    Cxx,
    C,
}

#[derive(Debug, PartialEq)]
pub enum Input {
    Source(PathBuf, Language),
    /// An object, a library or a linker flag, whose order matters.
    Linked(OsString),
}

#[derive(Debug, Default)]
pub struct Request {
    pub goal: Goal,
    pub inputs: Vec<Input>,
    pub output: Option<PathBuf>,
    /// For host and device code.
    pub common: Vec<OsString>,
    pub host: Vec<OsString>,
    pub device: Vec<OsString>,
    /// As they were asked for: 80 for `sm_80`.
    pub architectures: BTreeSet<u32>,
    /// Whether device code may use what other files define.
    pub is_relocatable: bool,
    pub is_verbose: bool,
}

/// The oldest target of CUDA 13.
pub const DEFAULT_ARCHITECTURE: u32 = 75;
const SIMULATED_ARCHITECTURE: u32 = 80;

/// Targets that every supported clang knows. A driver compiles their PTX for any later GPU.
const ARCHITECTURES: [u32; 8] = [70, 72, 75, 80, 86, 87, 89, 90];

/// Flags that take a value, each under the names that mean the same.
#[rustfmt::skip]
const VALUED: &[&[&str]] = &[
    &["-o", "--output-file"], &["-I", "--include-path"], &["-D", "--define-macro"],
    &["-U", "--undefine-macro"], &["-L", "--library-path"], &["-l", "--library"], &["-x", "--x"],
    &["-std", "--std"], &["-isystem", "--system-include"], &["-include", "--pre-include"],
    &["-iquote"], &["-MF"], &["-MT"], &["-rdc", "--relocatable-device-code"],
    &["-Xclang"], &["-mllvm"], &["--optimize"],
    &["-arch", "--gpu-architecture", "--cuda-gpu-arch", "--offload-arch", "-gencode", "--generate-code"],
    &["-Xcompiler", "--compiler-options"], &["-Xlinker", "--linker-options"],
    &["-default-stream", "--default-stream"], &["-fmad", "--fmad"], &["-ftz", "--ftz"],
    &[
        NO_EFFECT, "--gpu-code", "-ccbin", "--compiler-bindir", "-Xptxas", "--ptxas-options",
        "-Xcudafe", "-Xfatbin", "-maxrregcount", "--maxrregcount", "-cudart", "--cudart", "-t",
        "--threads", "-prec-div", "--prec-div", "-prec-sqrt", "--prec-sqrt", "-diag-suppress",
        "--diag-suppress", "-diag-error", "--diag-error", "-diag-warn", "--diag-warn", "-Xnvlink",
        "--nvlink-options", "-keep-dir", "--keep-dir", "-cudadevrt", "--cudadevrt", "--Werror",
        "-compress-mode", "--compress-mode", "-split-compile", "--split-compile", "--machine",
        "-static-global-template-stub", "--static-global-template-stub",
        "-device-entity-has-hidden-visibility", "--device-entity-has-hidden-visibility",
    ],
];
const NO_EFFECT: &str = "-code";

/// The toolkit's libraries whose functions cuvet's runtime has.
pub const IN_THE_RUNTIME: &[&str] = &[
    "cuda",
    "cudart",
    "cudart_static",
    "cudadevrt",
    "culibos",
    "cublas",
    "cublas_static",
    "cublasLt",
    "cublasLt_static",
    "nvidia-ml",
];

/// What cuvet does anyway, or what only concerns NVIDIA's own tools.
#[rustfmt::skip]
const IGNORED: &[&str] = &[
    "-g", "--debug", "-G", "--device-debug", "-lineinfo", "--generate-line-info", "-m64",
    "--use_fast_math", "-use_fast_math", "-Wno-deprecated-gpu-targets", "--resource-usage",
    "-forward-unknown-to-host-compiler", "--forward-unknown-to-host-compiler",
    "-forward-unknown-to-host-linker", "-res-usage", "--restrict", "-restrict",
    "-allow-unsupported-compiler", "--allow-unsupported-compiler", "-keep", "--keep", "-dlto",
    "-src-in-ptx", "--source-in-ptx", "--display-error-number", "--extra-device-vectorization",
];

/// What nvcc's `-Werror` takes. They name warnings that only nvcc has.
#[rustfmt::skip]
const WARNING_KINDS: &[&str] = &[
    "all-warnings", "cross-execution-space-call", "reorder", "default-stream-launch",
    "missing-launch-bounds", "ext-lambda-captures-this", "deprecated-declarations",
];

fn names_warning_kinds(word: &str) -> bool {
    word.split(',').all(|kind| WARNING_KINDS.contains(&kind))
}

/// Splits `-std=c++17`, `-Ifolder` or a bare `-o` into the flag's first name and what is attached.
fn valued(word: &str) -> Option<(&'static str, Option<&str>)> {
    let (name, value) =
        word.split_once('=').map_or((word, None), |(name, value)| (name, Some(value)));
    if let Some(names) = VALUED.iter().find(|names| names.contains(&name)) {
        return Some((names[0], value));
    }
    let attached = ["-isystem", "-o", "-I", "-D", "-U", "-L", "-l"];
    attached.into_iter().find_map(|name| Some((name, Some(word.strip_prefix(name)?))))
}

fn language_of(path: &Path) -> Option<Language> {
    match path.extension()?.to_str()? {
        "cu" | "CU" => Some(Language::Cuda),
        "cpp" | "cc" | "cxx" | "c++" | "C" | "CPP" => Some(Language::Cxx),
        "c" => Some(Language::C),
        _ => None,
    }
}

impl Request {
    pub fn parse(words: Vec<OsString>) -> Result<Self, Failure> {
        let (mut request, mut forced) = (Self::default(), None);
        let mut words = response::expand(words)?.into_iter().peekable();
        while let Some(word) = words.next() {
            if !word.as_encoded_bytes().starts_with(b"-") {
                request.inputs.push(match language_of(word.as_ref()) {
                    Some(language) => Input::Source(word.into(), language),
                    None => Input::Linked(word),
                });
                continue;
            }
            let text = word.to_str().ok_or_else(|| {
                Failure::new(format!(
                    "{word:?} is not UTF-8: put a space between the flag and its value"
                ))
            })?;
            if IGNORED.contains(&text)
                || text.strip_prefix("-Werror=").is_some_and(names_warning_kinds)
            {
                continue;
            }
            if text == "-Werror"
                && words.next_if(|next| next.to_str().is_some_and(names_warning_kinds)).is_some()
            {
                continue;
            }
            let Some((name, attached)) = valued(text) else {
                request.switch(text);
                continue;
            };
            let value = attached.map(OsString::from).or_else(|| words.next());
            let value = value.ok_or_else(|| Failure::new(format!("{text} needs a value")))?;
            match (name, value.to_str()) {
                ("-x", Some("cu" | "cuda")) => forced = Some(Language::Cuda),
                ("-x", Some("c++")) => forced = Some(Language::Cxx),
                ("-x", Some("c")) => forced = Some(Language::C),
                ("-x", _) => return Err(Failure::new("-x takes cu, c++ or c")),
                _ => request.set(name, value)?,
            }
        }
        for input in &mut request.inputs {
            if let Input::Source(_, language) = input {
                *language = forced.unwrap_or(*language);
            }
        }
        if request.is_relocatable {
            request.common.push("-D__CUDACC_RDC__".into());
        }
        request.validate().map(|()| request)
    }

    fn switch(&mut self, flag: &str) {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| flag.starts_with(prefix));
        match flag {
            "-c" | "--compile" => self.goal = Goal::Objects,
            "-dc" | "--device-c" => (self.goal, self.is_relocatable) = (Goal::Objects, true),
            "-dlink" | "--device-link" => self.goal = Goal::DeviceLink,
            // A driver loads PTX through the same calls as the other two.
            "-ptx" | "--ptx" | "-cubin" | "--cubin" | "-fatbin" | "--fatbin" => {
                self.goal = Goal::Ptx
            }
            "-E" | "-M" | "-MM" => {
                self.goal = Goal::Preprocessed;
                self.host.push(flag.into());
            }
            "-v" | "--verbose" => self.is_verbose = true,
            // clang needs neither, but libraries test for them.
            "--expt-relaxed-constexpr" | "-expt-relaxed-constexpr" => {
                self.common.push("-D__CUDACC_RELAXED_CONSTEXPR__".into());
            }
            "--extended-lambda"
            | "-extended-lambda"
            | "--expt-extended-lambda"
            | "-expt-extended-lambda" => self.common.push("-D__CUDACC_EXTENDED_LAMBDA__".into()),
            "-shared" | "--shared" | "-rdynamic" => self.inputs.push(Input::Linked(flag.into())),
            _ if starts(&["-Wl,", "-static-", "-fuse-ld"]) => {
                self.inputs.push(Input::Linked(flag.into()))
            }
            _ if starts(&["-O", "-g", "-m", "-M", "-fopenmp", "-fsanitize", "-pthread"]) => {
                self.host.push(flag.into());
            }
            _ => self.common.push(flag.into()),
        }
    }

    fn set(&mut self, name: &str, value: OsString) -> Result<(), Failure> {
        let text = value.to_string_lossy().into_owned();
        match (name, text.as_str()) {
            (NO_EFFECT, _) => {}
            ("-l", name) if IN_THE_RUNTIME.contains(&name) => {}
            ("-rdc", "true" | "false") => self.is_relocatable = text == "true",
            ("-fmad", "true") | ("-ftz", "false") | ("-default-stream", "legacy" | "null") => {}
            ("-fmad", "false") => self.device.push("-ffp-contract=off".into()),
            ("-ftz", "true") => self.device.push("-fgpu-flush-denormals-to-zero".into()),
            ("-default-stream", "per-thread") => self.use_per_thread_streams(),
            ("-fmad" | "-ftz" | "-default-stream" | "-rdc", _) => {
                return Err(Failure::new(format!("{name} cannot be {text:?}")));
            }
            ("-D", _) if text.starts_with(PER_THREAD) => self.use_per_thread_streams(),
            ("-o", _) => self.output = Some(value.into()),
            ("-arch", _) => self.target(&text)?,
            ("-std", _) => self.common.push(format!("-std={text}").into()),
            ("--optimize", _) => self.host.push(format!("-O{text}").into()),
            ("-MF" | "-MT", _) => self.host.extend([name.into(), value]),
            ("-l" | "-L" | "-Xlinker", _) => {
                let mut word = OsString::from(if name == "-Xlinker" { "-Wl," } else { name });
                word.push(value);
                self.inputs.push(Input::Linked(word));
            }
            ("-Xcompiler", _) => self.pass_to_host_compiler(&text),
            _ => self.common.extend([name.into(), value]),
        }
        Ok(())
    }

    /// nvcc has the host's compiler preprocess device code too, so those flags are for both.
    fn pass_to_host_compiler(&mut self, text: &str) {
        const PREPROCESSORS: [&str; 7] =
            ["-I", "-D", "-U", "-isystem", "-include", "-iquote", "-idirafter"];
        let (linkers, others): (Vec<_>, Vec<_>) =
            text.split_whitespace().partition(|flags| flags.starts_with("-Wl,"));
        linkers.into_iter().for_each(|flags| self.switch(flags));
        for word in others.into_iter().flat_map(|flags| flags.split(',')) {
            let is_value =
                self.common.last().is_some_and(|it| PREPROCESSORS.iter().any(|flag| it == flag));
            if is_value || PREPROCESSORS.iter().any(|flag| word.starts_with(flag)) {
                self.common.push(word.into());
            } else {
                self.host.push(word.into());
            }
        }
    }

    fn use_per_thread_streams(&mut self) {
        self.common.push(format!("-D{PER_THREAD}").into());
    }

    pub fn fuses_products(&self) -> bool {
        let flags = self.common.iter().chain(&self.device).filter_map(|flag| flag.to_str());
        let last = flags.filter_map(|flag| flag.strip_prefix("-ffp-contract=")).next_back();
        last.is_none_or(|mode| mode.starts_with("fast"))
    }

    pub fn has_per_thread_streams(&self) -> bool {
        self.common.contains(&format!("-D{PER_THREAD}").into())
    }

    /// Of several targets, the one that the default simulated device would run, or else the oldest.
    /// Code for an older one may leave out what the program then launches on that device.
    pub fn architecture(&self) -> Option<u32> {
        let suited = self.architectures.range(..=SIMULATED_ARCHITECTURE).next_back();
        let wanted = *suited.or(self.architectures.first())?;
        Some(ARCHITECTURES.into_iter().rfind(|&known| known <= wanted).unwrap_or(ARCHITECTURES[0]))
    }

    fn target(&mut self, text: &str) -> Result<(), Failure> {
        if ["native", "all", "all-major"].contains(&text) {
            return Ok(());
        }
        let digits =
            text.split(|letter: char| !letter.is_ascii_digit()).find(|part| !part.is_empty());
        let wanted: u32 = digits.and_then(|digits| digits.parse().ok()).ok_or_else(|| {
            Failure::new(format!("{text:?} names no architecture: try -arch=sm_80"))
        })?;
        self.architectures.insert(wanted);
        Ok(())
    }

    fn validate(&self) -> Result<(), Failure> {
        let sources = self.inputs.iter().filter(|input| matches!(input, Input::Source(..))).count();
        let is_file = |input: &Input| match input {
            Input::Source(..) => true,
            Input::Linked(word) => {
                matches!(self.goal, Goal::Program | Goal::DeviceLink)
                    && !word.as_encoded_bytes().starts_with(b"-")
            }
        };
        if !self.inputs.iter().any(is_file) {
            return Err(Failure::new("there is no file to compile"));
        }
        if !matches!(self.goal, Goal::Program | Goal::DeviceLink)
            && self.output.is_some()
            && sources > 1
        {
            return Err(Failure::new(
                "with -c or -ptx, -o can name the output of one source file only",
            ));
        }
        let output = self.output.as_ref().and_then(|output| output.canonicalize().ok());
        for input in &self.inputs {
            if let Input::Source(path, _) = input
                && output.is_some()
                && path.canonicalize().ok() == output
            {
                return Err(Failure::new(format!("-o would overwrite {}", path.display())));
            }
        }
        Ok(())
    }
}

const PER_THREAD: &str = "CUDA_API_PER_THREAD_DEFAULT_STREAM";

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Request, Failure> {
        Request::parse(line.split(' ').map(OsString::from).collect())
    }

    #[test]
    fn each_flag_reaches_the_pass_that_needs_it() {
        let line = "-O3 -lineinfo -DN=4 -I inc --std c++20 -Xcompiler -Wall,-fopenmp -fmad=false \
                    a.cu -lm b.o -lcudart c.c -oapp";
        let request = parse(line).unwrap();
        assert_eq!(request.common, ["-D", "N=4", "-I", "inc", "-std=c++20"]);
        assert_eq!(request.host, ["-O3", "-Wall", "-fopenmp"]);
        assert_eq!(request.device, ["-ffp-contract=off"]);
        assert_eq!(request.output, Some("app".into()));
        let inputs = [
            Input::Source("a.cu".into(), Language::Cuda),
            Input::Linked("-lm".into()),
            Input::Linked("b.o".into()),
            Input::Source("c.c".into(), Language::C),
        ];
        assert_eq!(request.inputs, inputs);
    }

    #[test]
    fn the_host_compilers_preprocessor_flags_reach_device_code() {
        let request =
            parse("-Xcompiler -isystem,/a,-fPIC,-DN=4 -Xcompiler=-I -Xcompiler=b a.cu").unwrap();
        assert_eq!(request.common, ["-isystem", "/a", "-DN=4", "-I", "b"]);
        assert_eq!(request.host, ["-fPIC"]);
    }

    #[test]
    fn the_simulated_devices_target_is_taken_and_brought_into_range() {
        for (flags, expected) in [
            ("-arch=sm_90a", Some(90)),
            ("-arch sm_120", Some(90)),
            ("-arch=sm_52", Some(70)),
            ("-arch=native", None),
            ("-arch=sm_70 -arch=sm_80 -arch=sm_90", Some(80)),
            ("-arch=sm_70 -arch=sm_75 -arch=sm_86", Some(75)),
            ("-arch=sm_90 -arch=sm_86", Some(86)),
            ("-gencode arch=compute_89,code=sm_89 -gencode=arch=compute_80,code=sm_80", Some(80)),
        ] {
            assert_eq!(
                parse(&format!("{flags} a.cu")).unwrap().architecture(),
                expected,
                "{flags}"
            );
        }
    }

    #[test]
    fn nvccs_kinds_of_warning_are_not_taken_for_files() {
        let request = parse("-Werror all-warnings -Werror=reorder -Werror a.cu").unwrap();
        assert_eq!(request.common, ["-Werror"]);
        assert_eq!(request.inputs, [Input::Source("a.cu".into(), Language::Cuda)]);
    }

    #[test]
    fn a_bad_line_is_explained() {
        for (line, words) in [
            ("a.cu -o", "-o needs a value"),
            ("-O2 -lm", "no file"),
            ("-c a.cu b.cu -o c.o", "one source file"),
            ("-arch=best a.cu", "names no architecture"),
        ] {
            assert!(parse(line).unwrap_err().message.contains(words), "{line}");
        }
    }
}
