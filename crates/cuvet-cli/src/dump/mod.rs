//! Reads the driver's GPU core dumps.
//!
//! A dump is an ELF file whose sections are tables. A table's `sh_link` and `sh_info` name the
//! table and the row that it belongs to: lanes to a warp, warps to a block. Rows grow with driver
//! releases, so fields are read by offset. The toolkit's `cudacoredump.h` has the layout.

mod code;
#[cfg(test)]
mod tests;

use std::collections::HashSet;

use cuvet_ledger::event::CoreDump;
use object::LittleEndian as LE;
use object::elf::{FileHeader64, SHT_LOUSER, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader};

use code::{Code, INSTRUCTION_BYTES};

const IMAGE: u32 = SHT_LOUSER + 7;
const CALL_STACK: u32 = SHT_LOUSER + 8;
const PROCESSORS: u32 = SHT_LOUSER + 11;
const GRIDS: u32 = SHT_LOUSER + 12;
const LANES: u32 = SHT_LOUSER + 15;
const DEEPEST_STACK: usize = 32;
/// Each is looked for among all the functions.
const MAX_TRIED_ADDRESSES: usize = 4096;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is cut short or damaged ({0})")]
    Elf(#[from] object::Error),
    #[error("its sections are cut short or overlap")]
    Sections,
}

#[derive(Clone, Copy)]
struct Row<'a>(&'a [u8]);

impl Row<'_> {
    fn word(self, offset: usize) -> Option<u32> {
        Some(u32::from_le_bytes(*self.0.get(offset..)?.first_chunk()?))
    }

    fn address(self, offset: usize) -> Option<u64> {
        Some(u64::from_le_bytes(*self.0.get(offset..)?.first_chunk()?))
    }

    fn triple(self, offset: usize) -> Option<[u32; 3]> {
        Some([self.word(offset)?, self.word(offset + 4)?, self.word(offset + 8)?])
    }

    /// The address at `offset`, if the flag at `valid` is set.
    fn address_if(self, valid: usize, offset: usize) -> Option<u64> {
        self.word(valid).filter(|&flag| flag != 0).and(self.address(offset))
    }

    fn exception(self, offset: usize) -> Option<u32> {
        self.word(offset).filter(|&exception| exception != 0)
    }
}

type Section = SectionHeader64<LE>;

#[derive(Clone, Copy)]
struct Tables<'a> {
    bytes: &'a [u8],
    sections: &'a [Section],
}

impl<'a> Tables<'a> {
    fn of_type(self, kind: u32) -> impl Iterator<Item = (usize, &'a Section)> {
        self.sections.iter().enumerate().filter(move |(_, section)| section.sh_type(LE) == kind)
    }

    fn data(self, section: &Section) -> &'a [u8] {
        section.data(LE, self.bytes).unwrap_or_default()
    }

    fn rows(self, section: &Section) -> impl Iterator<Item = Row<'a>> + use<'a> {
        self.data(section).chunks_exact((section.sh_entsize(LE) as usize).max(1)).map(Row)
    }

    fn all_rows(self, kind: u32) -> impl Iterator<Item = Row<'a>> {
        self.of_type(kind).flat_map(move |(_, section)| self.rows(section))
    }

    fn parent(self, section: &Section) -> Option<(&'a Section, Row<'a>)> {
        let parent = self.sections.get(section.sh_link(LE) as usize)?;
        Some((parent, self.rows(parent).nth(section.sh_info(LE) as usize)?))
    }
}

#[derive(Default)]
struct Fault {
    exception: u32,
    /// The faulting instruction, then its callers.
    stack: Vec<u64>,
    grid_id: Option<u64>,
    block: Option<[u32; 3]>,
    thread: Option<[u32; 3]>,
}

/// For a dump that was begun and never finished.
pub fn unknown_fault() -> CoreDump {
    CoreDump {
        exception: 0,
        kernel: None,
        grid: None,
        block: None,
        faulting_block: None,
        faulting_thread: None,
        frames: Vec::new(),
        files: Vec::new(),
    }
}

pub fn read(bytes: &[u8]) -> Result<CoreDump, Error> {
    let tables = Tables { bytes, sections: sections(bytes)? };
    let code = Code::new(tables.of_type(IMAGE).map(|(_, image)| tables.data(image)));
    let fault = lane_fault(tables, |lane| Some((lane.exception(32)?, None)))
        .or_else(|| processor_fault(tables))
        .or_else(|| trap(tables, &code, 0))
        .or_else(|| trap(tables, &code, INSTRUCTION_BYTES))
        .unwrap_or_default();

    let grids: Vec<_> = tables.all_rows(GRIDS).collect();
    let entry = |grid: &Row| grid.address(24);
    let faulting_kernel = fault.stack.first().and_then(|&address| code.outermost(address));
    let grid =
        (grids.iter().find(|grid| fault.grid_id.is_some() && grid.address(0) == fault.grid_id))
            .or_else(|| grids.iter().find(|grid| entry(grid) == faulting_kernel.map(|it| it.start)))
            // A kernel whose threads have all left may be gone from the table, and another running.
            .or(grids.first().filter(|_| grids.len() == 1 && faulting_kernel.is_none()));
    let kernel = grid.and_then(entry).and_then(|entry| code.outermost(entry)).or(faulting_kernel);

    let mut files = Vec::new();
    let frames = fault.stack.iter().flat_map(|&at| code.frames(at, &mut files)).collect();
    Ok(CoreDump {
        exception: fault.exception,
        kernel: kernel.map(code::Function::name),
        grid: grid.and_then(|grid| grid.triple(72)),
        block: grid.and_then(|grid| grid.triple(84)),
        faulting_block: fault.block,
        faulting_thread: fault.thread,
        frames,
        files,
    })
}

/// Sections that fit side by side in the file keep the work in proportion to its size.
fn sections(bytes: &[u8]) -> Result<&[Section], Error> {
    let sections = FileHeader64::<LE>::parse(bytes)?.section_headers(LE, bytes)?;
    let mut total = 0;
    for section in sections.iter().skip(1) {
        total += section.data(LE, bytes)?.len();
    }
    if sections.is_empty() || total > bytes.len() { Err(Error::Sections) } else { Ok(sections) }
}

/// A trap raises no exception, so its lane is the one that stands this many bytes after one.
fn trap(tables: Tables, code: &Code, distance: u64) -> Option<Fault> {
    let mut tried = HashSet::new();
    lane_fault(tables, |lane| {
        let address = lane.address(0)?.checked_sub(distance)?;
        let is_new = tried.len() < MAX_TRIED_ADDRESSES && tried.insert(address);
        if is_new && code.is_trap(address) { Some((0, Some(address))) } else { None }
    })
}

/// `judge` gives a faulting lane's exception, and its instruction if that is known already.
fn lane_fault(
    tables: Tables,
    mut judge: impl FnMut(Row) -> Option<(u32, Option<u64>)>,
) -> Option<Fault> {
    tables.of_type(LANES).find_map(|(table, lanes)| {
        let (index, lane, (exception, instruction)) =
            tables.rows(lanes).enumerate().find_map(|(index, it)| Some((index, it, judge(it)?)))?;
        let (warps, warp) = tables.parent(lanes)?;
        let (_, block) = tables.parent(warps)?;
        let instruction = instruction.or(warp.address_if(24, 0)).or(lane.address(0))?;
        let calls = tables.of_type(CALL_STACK).find(|(_, calls)| {
            (calls.sh_link(LE) as usize, calls.sh_info(LE) as usize) == (table, index)
        });
        let calls = calls.into_iter().flat_map(|(_, calls)| tables.rows(calls));
        let callers = calls.filter_map(|call| call.address(8)?.checked_sub(1));
        Some(Fault {
            exception,
            stack: [instruction].into_iter().chain(callers).take(DEEPEST_STACK).collect(),
            grid_id: block.address(0),
            block: block.triple(8),
            thread: lane.triple(20),
        })
    })
}

/// All that is left where the faulting warp ended before the fault was raised.
fn processor_fault(tables: Tables) -> Option<Fault> {
    tables.all_rows(PROCESSORS).find_map(|processor| {
        let stack = Vec::from_iter(processor.address_if(12, 16));
        Some(Fault { exception: processor.exception(8)?, stack, ..Fault::default() })
    })
}
