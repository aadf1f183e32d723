//! Small dumps built by hand, in the layout of `cudacoredump.h`.

use object::elf::{SHT_PROGBITS, SHT_STRTAB, SHT_SYMTAB};
use proptest::prelude::*;

use super::*;
use crate::fuzz;

const BLOCKS: u32 = SHT_LOUSER + 13;
const WARPS: u32 = SHT_LOUSER + 14;
const KERNEL: u64 = 0x7f00_0000_1000;
const CALLEE: u64 = KERNEL + 0x100;

/// Type, the table and row that it belongs to, size of a row, and contents.
type Table = (u32, (u32, u32), u64, Vec<u8>);

/// Sections are numbered from 1. The first is the table of names, and all have the name at 1.
fn elf(sections: &[Table], named: usize) -> Vec<u8> {
    let mut file = row(64, &[(0, 0x0001_0102_464c_457f), (56, 64 << 16 | 1 << 48)]);
    let mut headers = vec![0; 64];
    for (index, (kind, (link, info), row_size, data)) in sections.iter().enumerate() {
        let name = u64::from(index + 1 == named);
        let (offset, size) = (file.len() as u64, data.len() as u64);
        headers.extend(row(
            64,
            &[(0, name | u64::from(*kind) << 32), (24, offset), (32, size), (56, *row_size)],
        ));
        let at = headers.len() - 24;
        headers[at..at + 8].copy_from_slice(&[link.to_le_bytes(), info.to_le_bytes()].concat());
        file.extend(data);
        file.resize(file.len().next_multiple_of(8), 0);
    }
    let table = file.len() as u64;
    file[40..48].copy_from_slice(&table.to_le_bytes());
    file[60] = sections.len() as u8 + 1;
    [file, headers].concat()
}

/// Zeros, with these little-endian values at these offsets.
fn row(size: usize, fields: &[(usize, u64)]) -> Vec<u8> {
    let mut row = vec![0; size];
    for &(offset, value) in fields {
        row[offset..].iter_mut().zip(value.to_le_bytes()).for_each(|(byte, part)| *byte |= part);
    }
    row
}

/// The kernel is line 10 of a.cu. Its callee is line 5, and then line 107 of b.h inlined there.
fn line_table() -> Vec<u8> {
    let header = [
        &[1, 1, 0xfb, 14, 10, 0, 1, 1, 1, 1, 0, 0, 0, 1][..],
        b"/src\0\0a.cu\0\x01\0\0b.h\0\x01\0\0\0",
    ];
    let header = header.concat();
    let program = [
        &[0, 9, 2][..],
        &KERNEL.to_le_bytes(),
        &[3, 9, 1],
        &[2, 0x80, 2, 3, 0x7b, 1],
        &[0, 3, 0x90, 2, 0, 4, 2, 3, 0xe6, 0, 2, 16, 1],
        &[2, 0xf0, 1, 0, 1, 1],
    ];
    let unit =
        [&[2, 0][..], &(header.len() as u32).to_le_bytes(), &header, &program.concat()].concat();
    [&(unit.len() as u32).to_le_bytes()[..], &unit].concat()
}

fn image() -> Vec<u8> {
    let function = |name: u64, start, size| row(24, &[(0, name), (4, 2), (8, start), (16, size)]);
    let symbols = [vec![0; 24], function(13, KERNEL, 0x200), function(20, CALLEE, 0x100)].concat();
    let sections = [
        (SHT_STRTAB, (0, 0), 0, b"\0.debug_line\0kernel\0$kernel$callee\0".to_vec()),
        (SHT_SYMTAB, (1, 0), 24, symbols),
        (SHT_PROGBITS, (0, 0), 0, line_table()),
    ];
    elf(&sections, 3)
}

fn dump(with_lanes: bool) -> Vec<u8> {
    let grid = |id, entry, width| row(136, &[(0, id), (24, entry), (72, width), (84, 64)]);
    let lanes = [row(56, &[(20, 32)]), row(56, &[(0, CALLEE), (20, 33), (32, 5)])].concat();
    let sections = [
        (SHT_STRTAB, (0, 0), 0, vec![0]),
        (IMAGE, (0, 0), 0, image()),
        (GRIDS, (0, 0), 136, [grid(6, 0x1000, 9), grid(7, KERNEL, 4)].concat()),
        (
            PROCESSORS,
            (0, 0),
            48,
            [row(48, &[]), row(48, &[(8, 14), (12, 1), (16, KERNEL)])].concat(),
        ),
        (BLOCKS, (4, 1), 56, row(56, &[(0, 7), (8, 3)])),
        (WARPS, (5, 0), 64, row(64, &[(0, CALLEE + 0x20), (24, 1)])),
        (LANES, (6, 0), 56, lanes),
        (CALL_STACK, (7, 1), 24, row(24, &[(8, KERNEL + 0x100)])),
    ];
    elf(&sections[..if with_lanes { 8 } else { 4 }], 0)
}

fn places(dump: &CoreDump) -> Vec<String> {
    let place = |it: &cuvet_ledger::event::SourceFrame| {
        format!("{} {}:{}", it.function, dump.files[it.file as usize], it.line)
    };
    dump.frames.iter().map(place).collect()
}

#[test]
fn a_lanes_fault_gives_its_thread_and_its_calls() {
    let dump = read(&dump(true)).unwrap();
    assert_eq!((dump.exception, dump.kernel.as_deref()), (5, Some("kernel")));
    assert_eq!((dump.grid, dump.block), (Some([4, 0, 0]), Some([64, 0, 0])));
    assert_eq!((dump.faulting_block, dump.faulting_thread), (Some([3, 0, 0]), Some([33, 0, 0])));
    assert_eq!(places(&dump), ["callee /src/b.h:107", "callee /src/a.cu:5", "kernel /src/a.cu:10"]);
}

#[test]
fn a_fault_whose_warp_has_ended_still_gives_its_kernel_and_line() {
    let dump = read(&dump(false)).unwrap();
    assert_eq!((dump.exception, dump.grid, dump.faulting_thread), (14, Some([4, 0, 0]), None));
    assert_eq!(places(&dump), ["kernel /src/a.cu:10"]);
}

#[test]
fn a_dump_that_is_still_being_written_is_refused() {
    let whole = dump(true);
    assert!((0..whole.len()).all(|length| read(&whole[..length]).is_err()));
}

proptest! {
    #![proptest_config(fuzz::config(3000))]
    #[test]
    fn damage_gives_an_error_or_a_bounded_answer(bytes in fuzz::damaged(dump(true))) {
        if let Ok(dump) = fuzz::within(1 << 20, || read(&bytes)) {
            prop_assert!(dump.frames.len() <= DEEPEST_STACK * 64);
        }
    }
}

#[test]
fn a_trap_in_a_patched_twin_gives_its_thread_and_its_site() {
    let symbols = [vec![0; 24], row(24, &[(0, 14), (4, 2), (6, 4), (8, KERNEL), (16, 0x40)])];
    let twin = [
        (SHT_STRTAB, (0, 0), 0, b"\0.cuvet.sites\0kernel\0".to_vec()),
        (SHT_SYMTAB, (1, 0), 24, symbols.concat()),
        (SHT_PROGBITS, (0, 0), 0, row(16, &[(4, 3), (8, 0x20), (12, 5)])),
        (SHT_PROGBITS, (0, 0), 0, row(0x40, &[(0x20, 0x795c)])),
    ];
    for stop in [0x20, 0x30] {
        let lanes = [row(56, &[(0, KERNEL)]), row(56, &[(0, KERNEL + stop), (20, 1)])];
        let sections = [
            (SHT_STRTAB, (0, 0), 0, vec![0]),
            (IMAGE, (0, 0), 0, elf(&twin, 3)),
            (BLOCKS, (0, 0), 56, row(56, &[])),
            (WARPS, (3, 0), 64, row(64, &[])),
            (LANES, (4, 0), 56, lanes.concat()),
        ];
        let dump = read(&elf(&sections, 0)).unwrap();
        assert_eq!(dump.faulting_thread, Some([1, 0, 0]));
        assert_eq!(places(&dump), ["kernel <cuvet sites>:7"]);
    }
}
