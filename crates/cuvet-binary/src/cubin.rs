//! The few facts that the checker takes from machine code's ELF file.

use std::collections::BTreeMap;
use std::ops::Range;

use object::read::elf::ElfFile64;
use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationTarget, SymbolIndex, SymbolKind,
};

use crate::attributes;
use crate::lines::LineTable;

/// `DW_CFA_def_cfa` with the number of register R1. Numbers this large are beyond gimli.
const FRAME_FROM_STACK_POINTER: [u8; 5] = [0x0C, 0x81, 0x80, 0x80, 0x28];

pub struct Cubin<'a>(pub(crate) ElfFile64<'a, LittleEndian>);

impl<'a> Cubin<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        ElfFile64::parse(bytes).ok().map(Self)
    }

    /// The size of the ELF file that starts with this 64-byte header, whose tables come last.
    pub fn size(header: &[u8; 64]) -> Option<usize> {
        let field = |at: usize, size: usize| {
            header[at..at + size].iter().rev().fold(0, |sum, &byte| sum << 8 | byte as usize)
        };
        let table_end =
            |offset, entry| field(offset, 8).checked_add(field(entry, 2) * field(entry + 2, 2));
        header.starts_with(b"\x7fELF\x02").then(|| table_end(32, 54).max(table_end(40, 58)))?
    }

    /// Where in the file lies the code of each function whose name is wanted.
    pub fn function_bytes(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<Range<usize>> {
        let functions = self.0.symbols().filter(|it| it.kind() == SymbolKind::Text);
        let wanted = functions.filter(|it| it.name().is_ok_and(&is_wanted));
        Vec::from_iter(wanted.filter_map(|symbol| {
            let section = self.0.section_by_index(symbol.section_index()?).ok()?;
            let start = section.file_range()?.0.checked_add(symbol.address())?;
            Some(start as usize..start.checked_add(symbol.size())? as usize)
        }))
    }

    /// Each function's stack frame in bytes, as `kernel` calls it.
    pub fn frame_sizes(&self, kernel: &str) -> BTreeMap<String, u32> {
        let mut sizes = BTreeMap::new();
        let records = self.0.section_by_name(".nv.info").and_then(|section| section.data().ok());
        for record in attributes::parse(records.unwrap_or_default()).unwrap_or_default() {
            if let (attributes::FRAME_SIZE, &[symbol, size]) = (record.kind, &record.words[..]) {
                let symbol = self.0.symbol_by_index(SymbolIndex(symbol as usize));
                let name = symbol.and_then(|symbol| symbol.name()).unwrap_or_default();
                if !name.starts_with('$') {
                    sizes.insert(name.to_owned(), size);
                }
            }
        }
        // A function compiled into its kernel is named `$kernel$function`, and is listed with the
        // kernel's frame. Only the unwinding table has its own.
        let (prefix, frames) = (format!("${kernel}$"), self.unwinding_frames());
        let base = self.0.symbol_by_name(kernel).map_or(0, |it| (it.index().0 as u64) << 32);
        for symbol in self.0.symbols() {
            if let Some(name) = symbol.name().ok().and_then(|name| name.strip_prefix(&prefix)) {
                let size = frames.get(&base.wrapping_add(symbol.address()));
                sizes.insert(name.to_owned(), size.copied().unwrap_or(0));
            }
        }
        sizes
    }

    /// The largest distance from the stack pointer to its frame, by each function's address.
    fn unwinding_frames(&self) -> BTreeMap<u64, u32> {
        let (table, mut frames) = (self.relocated(".debug_frame"), BTreeMap::new());
        let mut rest = &table[..];
        let word =
            |bytes: &[u8], at: usize| Some(u64::from_le_bytes(*bytes.get(at..)?.first_chunk()?));
        // Each entry is a mark, a length, its parent, a start, a size and instructions.
        while let Some((entry, after)) =
            word(rest, 4).and_then(|length| rest[12..].split_at_checked(length as usize))
        {
            rest = after;
            let Some(start) = word(entry, 8).filter(|_| word(entry, 0) != Some(u64::MAX)) else {
                continue;
            };
            let distances = (24..entry.len()).filter_map(|at| {
                let operand = entry[at..].strip_prefix(&FRAME_FROM_STACK_POINTER)?;
                gimli::Reader::read_uleb128_u32(&mut gimli::EndianSlice::new(
                    operand,
                    gimli::LittleEndian,
                ))
                .ok()
            });
            frames.insert(start, distances.max().unwrap_or(0));
        }
        frames
    }

    /// The names of its variables.
    pub fn variables(&self) -> Vec<String> {
        let in_variables = |symbol: &object::read::elf::ElfSymbol64<LittleEndian>| {
            let section =
                symbol.section_index().and_then(|index| self.0.section_by_index(index).ok());
            section.is_some_and(|section| {
                section
                    .name()
                    .is_ok_and(|name| name.starts_with(".nv.global") || name == ".nv.constant3")
            })
        };
        let variables = self
            .0
            .symbols()
            .filter(|symbol| symbol.kind() != SymbolKind::Section && symbol.size() > 1)
            .filter(in_variables);
        variables.filter_map(|symbol| Some(symbol.name().ok()?.to_owned())).collect()
    }

    /// The names of the kernels and functions that it defines.
    pub fn functions(&self) -> impl Iterator<Item = &'a str> {
        let defined =
            self.0.symbols().filter(|it| it.kind() == SymbolKind::Text && !it.is_undefined());
        // A function compiled into its kernel is named `$kernel$function`.
        let own = |name: &'a str| Some(name.strip_prefix('$')?.split_once('$')?.1);
        defined.filter_map(|it| it.name().ok()).map(move |name| own(name).unwrap_or(name))
    }

    pub fn has_embedded_ptx(&self) -> bool {
        self.sections_named(crate::embedded::SECTION).next().is_some()
    }

    pub(crate) fn sections_named(&self, prefix: &str) -> impl Iterator<Item = (&'a str, &'a [u8])> {
        let sections = self.0.sections().filter_map(|it| Some((it.name().ok()?, it.data().ok()?)));
        sections.filter(move |(name, _)| name.starts_with(prefix))
    }

    /// A debugging table, as if each function had been put at an address of its own.
    pub(crate) fn relocated(&self, name: &str) -> Vec<u8> {
        let Some(section) = self.0.section_by_name(name) else { return Vec::new() };
        let mut bytes = section.data().unwrap_or_default().to_vec();
        for (offset, relocation) in section.relocations() {
            if let RelocationTarget::Symbol(SymbolIndex(function)) = relocation.target()
                && let Some(word) =
                    bytes.get_mut(offset as usize..).and_then(|it| it.first_chunk_mut())
            {
                let address = match relocation.has_implicit_addend() {
                    true => u64::from_le_bytes(*word),
                    false => relocation.addend() as u64,
                };
                *word = address.wrapping_add((function as u64) << 32).to_le_bytes();
            }
        }
        bytes
    }

    /// A function's addresses in it start at its symbol's number times 2^32.
    pub fn line_table(&self) -> LineTable {
        LineTable::parse(&self.relocated(".debug_line"))
    }

    pub fn uses_heap(&self) -> bool {
        self.0.symbol_by_name("malloc").is_some()
    }
}
