//! Finds out, with no GPU, which kernels of a file can be checked.

use std::collections::BTreeMap;
use std::sync::Mutex;

use cuvet_abi::{Instrumenter, Opaque, Options};
use cuvet_binary::closed::Linked;
use cuvet_binary::cubin::Cubin;
use cuvet_binary::fatbin::{self, Code, Entry, Suffix};
use cuvet_ptx::check::Source;
use cuvet_sass::{Kernel, Module, unchecked_in};
use object::{Object, ObjectSection};

type Error = Box<dyn std::error::Error + Send + Sync>;

/// As `nvcc` names it: `sm_90a`, or `compute_90` for PTX that comes with no machine code.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Target {
    is_virtual: bool,
    architecture: u32,
    suffix: Suffix,
}

impl std::fmt::Display for Target {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let suffix = match self.suffix {
            Suffix::None => "",
            Suffix::Family => "f",
            Suffix::Specific => "a",
        };
        write!(
            out,
            "{}_{}{suffix}",
            if self.is_virtual { "compute" } else { "sm" },
            self.architecture
        )
    }
}

#[derive(Default)]
pub struct Count {
    pub kernels: usize,
    /// The mangled names of those that cannot be checked in full, by reason.
    pub unchecked: BTreeMap<String, Vec<String>>,
}

impl Count {
    pub fn checkable(&self) -> usize {
        self.kernels - self.unchecked.values().map(Vec::len).sum::<usize>()
    }
}

/// One module's code for one target, with the PTX that it came from.
struct Unit<'a> {
    code: Entry<'a>,
    ptx: Option<Entry<'a>>,
    is_closed: bool,
}

/// The machine code of a closed library is not decoded.
pub fn survey(file: &[u8], is_closed: bool) -> Result<BTreeMap<Target, Count>, Error> {
    let (units, counts) =
        (Mutex::new(units(file, is_closed)?), Mutex::new(BTreeMap::<_, Count>::new()));
    let work = || {
        while let Some(unit) = { units.lock().ok().and_then(|mut units| units.pop()) } {
            let (target, kernels) = unit.examine()?;
            let mut counts = counts.lock().map_err(|error| error.to_string())?;
            for (name, obstacle) in kernels {
                let count = counts.entry(target).or_default();
                count.kernels += 1;
                if let Some(reason) = obstacle {
                    count.unchecked.entry(reason).or_default().push(name);
                }
            }
        }
        Ok::<_, Error>(())
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|it| it.join().unwrap_or(Err("cuvet failed on it".into())))
    })?;
    let mut counts = counts.into_inner().map_err(|error| error.to_string())?;
    counts.values_mut().flat_map(|it| it.unchecked.values_mut()).for_each(|names| names.sort());
    Ok(counts)
}

fn units(file: &[u8], is_closed: bool) -> Result<Vec<Unit<'_>>, Error> {
    const CUDA_MACHINE: [u8; 2] = object::elf::EM_CUDA.to_le_bytes();
    let section = match file {
        _ if fatbin::size(file).is_some() => file,
        [0x7F, b'E', b'L', b'F', ..] if file.get(18..20) == Some(&CUDA_MACHINE) => {
            return Ok(vec![Unit {
                code: Entry::plain(Code::Machine, 0, file),
                ptx: None,
                is_closed,
            }]);
        }
        [0x7F, b'E', b'L', b'F', ..] => {
            // The second is an object file's that is yet to be linked.
            let file = object::File::parse(file)?;
            let section = file
                .section_by_name(".nv_fatbin")
                .or(file.section_by_name("__nv_relfatbin"))
                .map(|it| it.data());
            section.transpose()?.unwrap_or_default()
        }
        _ => return Err("it is no program, library, fat binary or cubin".into()),
    };
    let (mut units, linked) = (Vec::new(), Linked::find(file).filter(|_| !is_closed));
    for container in fatbin::containers(section) {
        let entries = fatbin::entries(container)?;
        let is_closed = is_closed || linked.as_ref().is_some_and(|it| it.is_closed(&entries, true));
        for &code in &entries {
            let mut kin = entries.iter().filter(|it| it.architecture == code.architecture);
            if code.code == Code::Machine || kin.clone().all(|it| it.code == Code::Ptx) {
                let ptx = kin.find(|it| it.code == Code::Ptx && it.suffix() == code.suffix());
                units.push(Unit { code, ptx: ptx.copied(), is_closed });
            }
        }
    }
    Ok(units)
}

fn partly(instructions: &[String]) -> Option<String> {
    let is_partial = instructions.iter().any(|name| Opaque::of(name) == Opaque::Other);
    is_partial.then(|| format!("checked except for {}", instructions.join(", ")))
}

/// Why the kernel cannot be checked in full from its PTX.
fn obstacle_in_ptx(source: &Source, name: &str) -> Option<String> {
    match source.twin(name, &Options::default()) {
        Ok(twin) => partly(&twin.plan.unchecked),
        Err(reason) => Some(reason.to_string()),
    }
}

/// Each kernel's name, and why it cannot be checked in full.
type Kernels = Vec<(String, Option<String>)>;

impl Unit<'_> {
    fn examine(&self) -> Result<(Target, Kernels), Error> {
        const CLOSED: &str = "in NVIDIA's libraries, which cuvet does not change";
        let (is_virtual, bytes) = (self.code.code == Code::Ptx, self.code.bytes()?);
        let mut target =
            Target { is_virtual, architecture: self.code.architecture, suffix: self.code.suffix() };
        if is_virtual {
            // The PTX of a closed library is not read either.
            let Some(source) = (!self.is_closed).then(|| self.source(&[])).transpose()? else {
                return Ok((target, Vec::new()));
            };
            let kernels =
                source.module().functions.iter().filter(|it| it.is_kernel && it.body.is_some());
            return Ok((
                target,
                kernels.map(|it| (it.name.clone(), obstacle_in_ptx(&source, &it.name))).collect(),
            ));
        }
        let (module, source) = (Module::parse(&bytes)?, std::cell::OnceCell::new());
        target.architecture = module.architecture();
        let obstacle = |name: &str| {
            if self.is_closed {
                return Some(CLOSED.to_owned());
            }
            let obstacle = Kernel::read(&module, name)
                .map_or_else(|reason| Some(reason.to_string()), |it| partly(&unchecked_in(&it)))?;
            let source = source.get_or_init(|| self.source(&bytes).ok()).as_ref();
            let serves = |source: &Source| {
                source.keeps_bits(name) && obstacle_in_ptx(source, name).is_none()
            };
            (!source.is_some_and(serves)).then_some(obstacle)
        };
        Ok((target, module.kernels().map(|name| (name.to_owned(), obstacle(name))).collect()))
    }

    /// Its own PTX, or the copy in its machine code.
    fn source(&self, cubin: &[u8]) -> Result<Source, Error> {
        let texts = match self.ptx {
            Some(entry) => vec![String::from_utf8_lossy(&entry.bytes()?).into_owned()],
            None => Cubin::parse(cubin).map(|cubin| cubin.embedded_ptx()).unwrap_or_default(),
        };
        let modules: Result<_, _> = texts.iter().map(|text| cuvet_ptx::parse(text)).collect();
        Ok(Source::new(cuvet_ptx::link(modules?)))
    }
}
