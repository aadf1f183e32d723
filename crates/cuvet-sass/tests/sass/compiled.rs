//! `kernels.cu` and the routines, as NVIDIA's compiler builds them for each architecture.

use std::path::Path;
use std::process::Command;
use std::sync::OnceLock;

use cuvet_abi::{Instrumenter, Options, Twin, Unsupported};
use cuvet_binary::image::Image;
use cuvet_sass::isa::{Architecture, Word};
use cuvet_sass::{Module, Patched, Patcher, Routines};
use cuvet_testing::{output_of, run};

pub const ARCHITECTURES: [Architecture; 7] = [75, 80, 86, 89, 90, 100, 120];

pub struct Compiled {
    pub architecture: Architecture,
    pub cubin: Vec<u8>,
    pub module: Module,
    pub routines: Routines,
}

impl Compiled {
    pub fn new(architecture: Architecture, flags: &str) -> Option<Self> {
        let nvcc = format!("nvcc -w -cubin -arch=sm_{architecture} {flags}");
        let cubin = output_of(&nvcc, Path::new("tests/sass/kernels.cu"))?;
        let routines = Routines::new(&link_routines(architecture)?).unwrap();
        Some(Self { architecture, module: Module::parse(&cubin).unwrap(), cubin, routines })
    }

    /// Built once for all tests, or `None` without the compiler.
    pub fn of(architecture: Architecture) -> Option<&'static Self> {
        static ALL: [OnceLock<Option<Compiled>>; ARCHITECTURES.len()] =
            [const { OnceLock::new() }; _];
        let position = ARCHITECTURES.iter().position(|&it| it == architecture).unwrap();
        ALL[position].get_or_init(|| Self::new(architecture, "-lineinfo")).as_ref()
    }

    pub fn twin(&self, kernel: &str) -> Result<Twin<Patched>, Unsupported> {
        self.twin_with(kernel, &Options::default())
    }

    /// The twin that records its accesses.
    pub fn marking_twin(&self, kernel: &str) -> Result<Twin<Patched>, Unsupported> {
        self.twin_with(kernel, &Options { watch: 1, ..Options::default() })
    }

    fn twin_with(&self, kernel: &str, options: &Options) -> Result<Twin<Patched>, Unsupported> {
        Patcher { module: &self.module, routines: &self.routines }.twin(kernel, options)
    }
}

/// As the driver links them at run time.
fn link_routines(architecture: Architecture) -> Option<Vec<u8>> {
    let (folder, target) = (tempfile::tempdir().unwrap(), format!("-arch=sm_{architecture}"));
    let tool = |name: &str, arguments: &[&str]| {
        run(Command::new(name).arg(&target).args(arguments).current_dir(&folder))
    };
    let limit = format!("-maxrregcount={}", Routines::MAX_REGISTERS);
    for (object, text) in [("a.o", cuvet_abi::CHECKS_PTX), ("b.o", cuvet_abi::patch::ROUTINES_PTX)]
    {
        std::fs::write(folder.path().join("input.ptx"), text).unwrap();
        tool("ptxas", &["-c", &limit, "input.ptx", "-o", object])?;
    }
    tool("nvlink", &["a.o", "b.o", "-o", "linked.cubin"])?;
    std::fs::read(folder.path().join("linked.cubin")).ok()
}

/// The instructions of each section of code whose name ends so.
pub fn words(cubin: &[u8], name: &str) -> Vec<Word> {
    let image = Image::parse(cubin).unwrap();
    let code = image.sections.iter().filter(|it| it.is_code() && it.name.ends_with(name));
    code.flat_map(|it| it.data.as_chunks().0)
        .map(|&bytes| Word(u128::from_le_bytes(bytes)))
        .collect()
}
