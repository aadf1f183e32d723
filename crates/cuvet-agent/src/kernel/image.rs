//! The code that the program gave the driver for one module.

use std::borrow::Cow;
use std::ffi::CStr;
use std::sync::{Arc, Mutex, OnceLock};

use cuvet_binary::closed::{Linked, is_nvidias};
use cuvet_binary::cubin::Cubin;
use cuvet_binary::fatbin::{self, Code, Entry, FatbinError};
use cuvet_ptx::check::Source;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::compiler::Compiler;
use crate::sync::lock;

/// The structure through which the runtime passes a fat binary: this, a version, and a pointer.
pub(super) const WRAPPER_MAGIC: u32 = 0x4662_43B1;
/// In this version, a second pointer gives a list of fat binaries that ends with null.
pub(super) const LINKED_VERSION: u32 = 2;
type Parsed = Result<Arc<Source>, String>;

pub struct Image {
    bytes: Cow<'static, [u8]>,
    /// With separate compilation, the fat binaries that were linked into it.
    parts: Vec<&'static [u8]>,
    /// The file that holds it.
    pub path: Option<String>,
    /// What was loaded in its place, which the driver may go on reading.
    pub replacement: Option<Replacement>,
    is_closed: bool,
    hashes: Mutex<FxHashMap<usize, u128>>,
    source: Mutex<Option<(usize, Parsed)>>,
    summary: OnceLock<Summary>,
}

/// An image that the driver is given in place of the program's.
pub struct Replacement {
    pub(super) image: Vec<u8>,
    /// It is PTX, in place of optimised machine code.
    pub is_other_code: bool,
    /// What the image points to.
    #[expect(dead_code, reason = "only the driver reads it")]
    pub(super) held: Vec<Vec<u8>>,
}

impl Replacement {
    pub(super) fn plain(image: Vec<u8>, is_other_code: bool) -> Self {
        Self { image, is_other_code, held: Vec::new() }
    }

    /// In the form that `cuModuleLoadData` takes.
    pub fn address(&self) -> u64 {
        self.image.as_ptr() as u64
    }
}

/// What matters of a module even where its kernels run unchecked.
#[derive(Default, Serialize, Deserialize)]
pub struct Summary {
    pub variables: Vec<String>,
    pub uses_heap: bool,
    pub(super) has_embedded_ptx: bool,
    pub(super) has_addressed_functions: bool,
}

impl Image {
    pub fn new(bytes: Cow<'static, [u8]>, path: Option<String>) -> Self {
        Self {
            is_closed: path.as_deref().is_some_and(is_nvidias),
            bytes,
            parts: Vec::new(),
            path,
            replacement: None,
            hashes: Mutex::default(),
            source: Mutex::default(),
            summary: OnceLock::new(),
        }
    }

    /// # Safety
    /// `address` must be an image as `cuModuleLoadData` takes one.
    pub unsafe fn at(compiler: &Compiler, address: u64, caller: u64) -> Self {
        let mut parts = Vec::new();
        // SAFETY: each kind of image says its own size, and starts with at least four bytes.
        let bytes = unsafe {
            let magic = |start: *const u8| start.cast::<u32>().read_unaligned();
            let mut start = address as *const u8;
            if magic(start) == WRAPPER_MAGIC {
                let list = start.add(16).cast::<*const *const u8>().read_unaligned();
                if magic(start.add(4)) == LINKED_VERSION && !list.is_null() {
                    let starts = (0..).map(|index| *list.add(index)).take_while(|it| !it.is_null());
                    parts.extend(starts.filter_map(|start| {
                        let size =
                            fatbin::size(std::slice::from_raw_parts(start, fatbin::HEADER_BYTES))?;
                        Some(std::slice::from_raw_parts(start, size))
                    }));
                }
                start = start.add(8).cast::<*const u8>().read_unaligned();
            }
            let size = match magic(start) {
                fatbin::MAGIC => {
                    fatbin::size(std::slice::from_raw_parts(start, fatbin::HEADER_BYTES))
                }
                magic if magic.to_le_bytes() == *b"\x7fELF" => Cubin::size(&*start.cast()),
                _ => Some(CStr::from_ptr(start.cast()).count_bytes()),
            };
            std::slice::from_raw_parts(start, size.unwrap_or(0))
        };
        let (holder, loader) = {
            let journal = &mut compiler.tracker.state().journal;
            journal.update_libraries();
            let path = |address| journal.unwinder.library(address).map(|it| it.path.clone());
            (path(bytes.as_ptr() as u64), path(caller))
        };
        // A fat binary in a loaded file lasts as long as its kernels; anything else may be overwritten.
        let lasts = holder.is_some() && fatbin::size(bytes).is_some();
        // NVIDIA's libraries unpack some of their code before they load it.
        let path = holder.clone().or(loader.clone().filter(|path| is_nvidias(path)));
        let mut image = if lasts {
            Self { parts, ..Self::new(bytes.into(), path) }
        } else {
            Self::new(bytes.to_vec().into(), path)
        };
        let host = holder.or(loader).filter(|_| !image.is_closed && !compiler.cuda.is_simulated);
        if let Some(linked) = host.and_then(|path| linked_into(compiler, path)) {
            image.is_closed = linked.is_closed(&image.entries(), lasts);
        }
        image
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    pub(super) fn is_in_library(&self) -> bool {
        matches!(self.bytes, Cow::Borrowed(_))
    }

    pub(super) fn address(&self) -> u64 {
        self.bytes.as_ptr() as u64
    }

    pub(super) fn parts(&self) -> &[&'static [u8]] {
        if self.is_closed() { &[] } else { &self.parts }
    }

    fn entries(&self) -> Vec<Entry<'_>> {
        match &self.bytes[..] {
            _ if self.is_closed() => Vec::new(),
            bytes if fatbin::size(bytes).is_some() => fatbin::entries(bytes).unwrap_or_default(),
            bytes => vec![Entry::plain(
                if bytes.starts_with(b"\x7fELF") { Code::Machine } else { Code::Ptx },
                0,
                bytes,
            )],
        }
    }

    /// What it has code for, such as `sm_80` and `compute_80`.
    pub fn architectures(&self) -> Vec<String> {
        let name = |entry: &Entry| match entry.code {
            Code::Machine => format!("sm_{}", entry.architecture),
            Code::Ptx => format!("compute_{}", entry.architecture),
        };
        self.entries().iter().filter(|entry| entry.architecture != 0).map(name).collect()
    }

    /// Whether the driver was given its PTX in place of its machine code.
    pub fn runs_other_code(&self) -> bool {
        self.replacement.as_ref().is_some_and(|it| it.is_other_code)
    }

    /// The entry that the driver runs on a device.
    pub fn chosen(&self, device: u32) -> Option<Entry<'_>> {
        let ignores_machine_code = std::env::var_os("CUDA_FORCE_PTX_JIT")
            .is_some_and(|it| it == "1")
            && fatbin::size(&self.bytes).is_some();
        let entries = self.entries().into_iter();
        fatbin::chosen(entries.filter(|it| it.code == Code::Ptx || !ignores_machine_code), device)
    }

    /// That entry, or with none, the PTX of each file, which the driver compiles and links.
    pub fn run_by(&self, device: u32) -> Vec<Entry<'_>> {
        let ptx = |part: &&'static [u8]| {
            let entries = fatbin::entries(part).ok()?.into_iter();
            fatbin::chosen(entries.filter(|entry| entry.code == Code::Ptx), device)
        };
        match self.chosen(device) {
            Some(entry) => vec![entry],
            None => self.parts().iter().map(ptx).collect::<Option<_>>().unwrap_or_default(),
        }
    }

    /// The PTX that the code which runs on a device came from, given the virtual architecture that
    /// it was built for. PTX for another, even `compute_90` for `compute_90a`, may be other code.
    pub fn ptx(&self, built_for: u32, device: u32) -> Option<Entry<'_>> {
        self.entries().into_iter().find(self.is_source(built_for, device))
    }

    fn is_source(&self, built_for: u32, device: u32) -> impl Fn(&Entry) -> bool + use<> {
        let suffix = self.run_by(device).first().map(Entry::suffix);
        move |entry| {
            entry.code == Code::Ptx
                && [0, built_for].contains(&entry.architecture)
                && suffix.is_none_or(|suffix| suffix == entry.suffix())
        }
    }

    /// What a kernel's PTX can be had from: its module's own, that of each file that was linked
    /// into the module, or the copy in its machine code.
    pub fn sources(&self, compiler: &Compiler, built_for: u32, device: u32) -> Vec<Entry<'_>> {
        if let Some(own) = self.ptx(built_for, device) {
            return vec![own];
        }
        let is_source = self.is_source(built_for, device);
        let parts = self.parts().iter();
        let parts =
            parts.filter_map(|part| fatbin::entries(part).ok()?.into_iter().find(&is_source));
        let (parts, has_copy): (Vec<_>, _) =
            (parts.collect(), self.summary(compiler, device).has_embedded_ptx);
        if parts.is_empty() && has_copy { self.chosen(device).into_iter().collect() } else { parts }
    }

    /// An entry's bytes. The agent keeps the last, as a module's summary and its first twin both need them.
    pub fn unpacked(&self, compiler: &Compiler, entry: &Entry) -> Result<Arc<[u8]>, FatbinError> {
        let hash = self.hash(&[*entry])[0];
        if let Some((_, bytes)) =
            lock(&compiler.unpacked).as_ref().filter(|(known, _)| *known == hash)
        {
            return Ok(Arc::clone(bytes));
        }
        let bytes = Arc::<[u8]>::from(entry.bytes()?);
        *lock(&compiler.unpacked) = Some((hash, Arc::clone(&bytes)));
        Ok(bytes)
    }

    pub fn hash(&self, entries: &[Entry]) -> Vec<u128> {
        let mut hashes = lock(&self.hashes);
        let hash = |entry: &Entry| {
            *hashes
                .entry(entry.payload.as_ptr() as usize)
                .or_insert_with(|| xxh3_128(entry.payload))
        };
        entries.iter().map(hash).collect()
    }

    pub fn source(&self, entries: &[Entry]) -> Parsed {
        let (mut source, key) = (lock(&self.source), entries[0].payload.as_ptr() as usize);
        source.take_if(|(known, _)| *known != key);
        source.get_or_insert_with(|| (key, parse(entries))).1.clone()
    }

    pub fn summary(&self, compiler: &Compiler, device: u32) -> &Summary {
        self.summary.get_or_init(|| {
            let Some(entry) = self.chosen(device) else { return Summary::default() };
            let examine = || match entry.code {
                Code::Ptx => self.source(&[entry]).map(|source| Summary {
                    variables: source
                        .device_variables()
                        .map(|variable| variable.name.clone())
                        .collect(),
                    uses_heap: source.module().function("malloc").is_some(),
                    ..Summary::default()
                }),
                Code::Machine => {
                    let bytes =
                        self.unpacked(compiler, &entry).map_err(|error| error.to_string())?;
                    Ok(Cubin::parse(&bytes)
                        .map(|cubin| Summary {
                            variables: cubin.variables(),
                            uses_heap: cubin.uses_heap(),
                            has_embedded_ptx: cubin.has_embedded_ptx(),
                            has_addressed_functions: !cubin.addressed_functions().is_empty(),
                        })
                        .unwrap_or_default())
                }
            };
            compiler
                .cache
                .get_or_make(("summary", self.hash(&[entry])), examine)
                .unwrap_or_default()
        })
    }
}

/// The libraries of NVIDIA's that are linked statically into a loaded file.
fn linked_into(compiler: &Compiler, path: String) -> Option<Arc<Linked>> {
    let search = |path: &String| {
        // SAFETY: the process runs from this file, which must not change under it in any case.
        let file = unsafe { memmap2::Mmap::map(&std::fs::File::open(path).ok()?) }.ok()?;
        Linked::find(&file).map(Arc::new)
    };
    lock(&compiler.linked).entry(path).or_insert_with_key(search).clone()
}

pub(super) fn text(entry: &Entry) -> Result<String, String> {
    Ok(String::from_utf8_lossy(&entry.bytes().map_err(|error| error.to_string())?).into_owned())
}

fn parse(entries: &[Entry]) -> Parsed {
    let mut modules = Vec::new();
    for entry in entries {
        let texts = match entry.code {
            Code::Ptx => vec![text(entry)?],
            Code::Machine => {
                let bytes = entry.bytes().map_err(|error| error.to_string())?;
                Cubin::parse(&bytes).map(|cubin| cubin.embedded_ptx()).unwrap_or_default()
            }
        };
        for text in texts {
            let text = super::views::with_probes(&text);
            modules.push(cuvet_ptx::parse(&text).map_err(|error| error.to_string())?);
        }
    }
    Ok(Arc::new(Source::new(cuvet_ptx::link(modules))))
}
