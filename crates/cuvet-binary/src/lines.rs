//! Machine code's line tables, which record inlining with an opcode of NVIDIA's own.

use std::sync::Arc;

use gimli::{
    AttributeValue, DebugLine, DebugLineOffset, DwLne, EndianSlice, IncompleteLineProgram,
    LineInstruction, LineProgramHeader, LineRow, LittleEndian, Reader,
};
use rustc_hash::FxHashMap;

/// Its first operand numbers the row of the call in its sequence, from 1; 0 is no call.
const INLINED_CALL: DwLne = DwLne(0x90);
const DEEPEST_INLINING: usize = 64;

/// A section of a patched twin, which has no line table. For each instruction that can end a
/// context it has two 32-bit words: the instruction's offset in the kernel, and its site.
pub const SITE_SECTION: &str = ".cuvet.sites";

type Slice<'a> = EndianSlice<'a, LittleEndian>;

pub struct Row {
    pub address: u64,
    end: u64,
    pub file: Option<Arc<str>>,
    pub line: u32,
    caller: Option<usize>,
}

#[derive(Default)]
pub struct LineTable {
    pub rows: Vec<Row>,
    /// The rows that cover any code.
    by_address: Vec<usize>,
}

impl LineTable {
    /// Reads as much as is whole.
    pub fn parse(bytes: &[u8]) -> Self {
        let (mut table, mut offset) = (Self::default(), 0);
        let lines = DebugLine::new(bytes, LittleEndian);
        while let Ok(program) = lines.program(DebugLineOffset(offset), 8, None, None) {
            let header = program.header();
            offset += header.unit_length() + usize::from(header.format().initial_length_size());
            _ = table.read(program);
        }
        let rows = &table.rows;
        table.by_address =
            (0..rows.len()).filter(|&row| rows[row].address < rows[row].end).collect();
        table.by_address.sort_by_key(|&row| rows[row].address);
        table
    }

    fn read(&mut self, mut program: IncompleteLineProgram<Slice>) -> gimli::Result<()> {
        let header = program.header().clone();
        let (mut instructions, mut row) = (header.instructions(), LineRow::new(&header));
        let (mut first, mut caller, mut files) = (self.rows.len(), 0, FxHashMap::default());
        while let Some(instruction) = instructions.next_instruction(&header)? {
            if let LineInstruction::UnknownExtended(INLINED_CALL, mut operands) = instruction {
                caller = operands.read_uleb128()? as usize;
            }
            if !row.execute(instruction, &mut program)? {
                continue;
            }
            let (address, file) = (row.address(), row.file_index());
            if let Some(previous) = self.rows[first..].last_mut() {
                previous.end = address;
            }
            if row.end_sequence() {
                (first, caller) = (self.rows.len(), 0);
            } else {
                self.rows.push(Row {
                    address,
                    end: address,
                    file: files.entry(file).or_insert_with(|| file_name(&header, file)).clone(),
                    line: row.line().map_or(0, |line| line.get() as u32),
                    caller: caller.checked_sub(1).and_then(|index| first.checked_add(index)),
                });
            }
            row.reset(&header);
        }
        Ok(())
    }

    /// The file and line of `address`, then of the calls that it is inlined in.
    pub fn places(&self, address: u64) -> Vec<(Arc<str>, u32)> {
        let after = self.by_address.partition_point(|&row| self.rows[row].address <= address);
        let own = self.by_address[..after].last().map(|&row| &self.rows[row]);
        let chain = std::iter::successors(own.filter(|row| address < row.end), |row| {
            self.rows.get(row.caller?)
        });
        chain.take(DEEPEST_INLINING).filter_map(|row| Some((row.file.clone()?, row.line))).collect()
    }
}

fn file_name(header: &LineProgramHeader<Slice>, index: u64) -> Option<Arc<str>> {
    let text = |value: AttributeValue<Slice>| match value {
        AttributeValue::String(text) => Some(text.to_string_lossy().into_owned()),
        _ => None,
    };
    let file = header.file(index)?;
    let folder = file.directory(header).and_then(text).unwrap_or_default();
    Some(std::path::Path::new(&folder).join(text(file.path_name())?).to_string_lossy().into())
}
