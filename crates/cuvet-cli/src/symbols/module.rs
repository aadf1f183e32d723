//! One ELF file's debug information and symbols. A file that cannot be read has neither.

use std::cell::OnceCell;
use std::fs::File;
use std::path::{Path, PathBuf};

use object::{Object, ObjectSymbol, ReadCache, SymbolIndex, SymbolKind};

use super::frame::Frame;
use super::members::{Member, Types, Word};

pub struct Module {
    path: PathBuf,
    data: Option<ReadCache<File>>,
    debug: OnceCell<Option<addr2line::Loader>>,
    types: OnceCell<Option<Types>>,
    /// By address.
    functions: OnceCell<Vec<Function>>,
}

struct Function {
    address: u64,
    size: u64,
    index: SymbolIndex,
    is_dynamic: bool,
}

impl Module {
    pub fn open(path: &Path) -> Self {
        let data = File::open(path).ok().map(ReadCache::new);
        let (debug, types, functions) = Default::default();
        Self { path: path.to_owned(), data, debug, types, functions }
    }

    fn elf(&self) -> Option<object::File<'_, &ReadCache<File>>> {
        object::File::parse(self.data.as_ref()?).ok()
    }

    pub fn build_id(&self) -> Option<String> {
        Some(self.elf()?.build_id().ok()??.iter().map(|byte| format!("{byte:02x}")).collect())
    }

    /// Innermost first, and never empty.
    pub fn frames(&self, address: u64) -> Vec<Frame> {
        let mut frames = Vec::new();
        let debug = self.debug.get_or_init(|| addr2line::Loader::new(&self.path).ok());
        if let Some(mut found) = debug.as_ref().and_then(|debug| debug.find_frames(address).ok()) {
            while let Ok(Some(frame)) = found.next() {
                let location = frame.location.as_ref();
                frames.push(Frame {
                    function: frame.function.and_then(|it| Some(it.raw_name().ok()?.into_owned())),
                    file: location.and_then(|it| it.file).map(str::to_owned),
                    line: location.and_then(|it| it.line).unwrap_or(0),
                    // Columns are left out: nvcc's refer to a file that it generated.
                    ..Frame::default()
                });
            }
        }
        // Line tables alone give bare names or none, and the symbol has the whole name.
        let mut outermost = frames.pop().unwrap_or_default();
        if outermost.function.as_ref().is_none_or(|name| !name.starts_with("_Z")) {
            outermost.function = self.symbol(address).or(outermost.function);
        }
        frames.push(outermost);
        frames
    }

    /// `None` unless a function at this address has the kernel's parameter among its own.
    pub fn member(&self, address: u64, word: Word) -> Option<Member> {
        self.types.get_or_init(|| Types::open(&self.path)).as_ref()?.member(address, word)
    }

    /// Sizes count: in a stripped library the nearest symbol is usually the wrong one.
    fn symbol(&self, address: u64) -> Option<String> {
        let elf = self.elf()?;
        let functions = self.functions.get_or_init(|| {
            let all = elf.symbols().map(|it| (it, false));
            let mut functions: Vec<_> = (all.chain(elf.dynamic_symbols().map(|it| (it, true))))
                .filter(|(symbol, _)| symbol.kind() == SymbolKind::Text && symbol.size() > 0)
                .map(|(symbol, is_dynamic)| {
                    let (address, size, index) = (symbol.address(), symbol.size(), symbol.index());
                    Function { address, size, index, is_dynamic }
                })
                .collect();
            functions.sort_by_key(|function| function.address);
            functions
        });
        let found = functions[..functions.partition_point(|it| it.address <= address)].last()?;
        if address - found.address >= found.size {
            return None;
        }
        let table = if found.is_dynamic { elf.dynamic_symbol_table() } else { elf.symbol_table() };
        let symbol = object::ObjectSymbolTable::symbol_by_index(&table?, found.index).ok()?;
        symbol.name().ok().map(str::to_owned)
    }
}
