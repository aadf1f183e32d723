//! Writes a shared library in which each function jumps into another library.
//!
//! It has two segments, at their own offsets in the file. The first has the tables and the code. The
//! second is writable, and has the dynamic section and each jump's slot, which the linker fills.

use std::collections::BTreeSet;

use object::elf;

pub struct Jump {
    pub name: String,
    /// With one, only a reference to that version finds it. Of two jumps with one name, the later is
    /// tried first.
    pub version: Option<&'static str>,
    /// It goes to so many bytes past this symbol.
    pub target: String,
    pub offset: usize,
}

const IS_ARM: bool = cfg!(target_arch = "aarch64");
/// Arm's pages may be this large.
const PAGE: usize = 1 << 16;
const HEADER_BYTES: usize = 64;
const SEGMENT_BYTES: usize = 56;
const SEGMENTS: usize = 4;
/// Of a symbol, and of a relocation.
const ENTRY_BYTES: usize = 24;
const CODE_BYTES: usize = 8;
const DYNAMIC_BYTES: usize = 16 * 12;
/// The first index of a version that no plain reference matches.
const FIRST_VERSION: usize = 3;
const DEFINITION_BYTES: usize = 20;

#[derive(Default)]
struct Bytes(Vec<u8>);

impl Bytes {
    /// Appends numbers of so many bytes each.
    fn put(&mut self, width: usize, numbers: impl IntoIterator<Item = usize>) {
        for number in numbers {
            self.0.extend(&number.to_le_bytes()[..width]);
        }
    }

    /// Pads to a multiple, and gives the offset there.
    fn align(&mut self, multiple: usize) -> usize {
        self.0.resize(self.0.len().next_multiple_of(multiple), 0);
        self.0.len()
    }

    /// A function that is defined at this address, or else undefined.
    fn put_symbol(&mut self, name: usize, address: Option<usize>) {
        self.put(4, [name]);
        self.put(1, [usize::from(elf::STB_GLOBAL << 4 | elf::STT_FUNC), 0]);
        self.put(2, [usize::from(address.is_some())]);
        self.put(8, [address.unwrap_or(0), address.map_or(0, |_| CODE_BYTES)]);
    }

    /// Code that jumps to the address in a slot which lies so far after it.
    fn put_jump(&mut self, distance: usize) {
        if IS_ARM {
            // ldr x16, slot; br x16
            self.put(4, [0x5800_0010 | (distance / 4) << 5, 0xD61F_0200]);
        } else {
            // jmp [rip + slot]; ud2
            self.put(2, [0x25FF]);
            self.put(4, [distance - 6]);
            self.put(2, [0x0B0F]);
        }
    }
}

/// Some jump must have a version.
pub fn library(jumps: &[Jump]) -> Vec<u8> {
    let (count, mut file) = (jumps.len(), Bytes::default());
    file.0.resize(HEADER_BYTES + SEGMENTS * SEGMENT_BYTES, 0);

    // The jumps' own names come first, and then their targets', each once.
    let targets = Vec::from_iter(BTreeSet::from_iter(jumps.iter().map(|it| &it.target)));
    let (strings, mut names) = (file.align(8), Vec::new());
    file.put(1, [0]);
    for name in jumps.iter().map(|it| &it.name).chain(targets.iter().copied()) {
        names.push(file.0.len() - strings);
        file.0.extend(name.bytes().chain([0]));
    }
    let versions = Vec::from_iter(BTreeSet::from_iter(jumps.iter().filter_map(|it| it.version)));
    let mut version_names = Vec::new();
    for version in &versions {
        version_names.push(file.0.len() - strings);
        file.0.extend(version.bytes().chain([0]));
    }
    let string_bytes = file.0.len() - strings;

    let symbol_versions = file.align(8);
    let index = |version| {
        (FIRST_VERSION + versions.partition_point(|&it| it < version))
            | usize::from(elf::VERSYM_HIDDEN)
    };
    let indices = jumps.iter().map(|it| it.version.map_or(elf::VER_NDX_GLOBAL.into(), index));
    file.put(
        2,
        [0].into_iter().chain(indices).chain(targets.iter().map(|_| elf::VER_NDX_GLOBAL.into())),
    );
    let definitions = file.align(8);
    for (position, (version, name)) in versions.iter().zip(version_names).enumerate() {
        let next = if position + 1 < versions.len() { DEFINITION_BYTES + 8 } else { 0 };
        file.put(2, [elf::VER_DEF_CURRENT.into(), 0, FIRST_VERSION + position, 1]);
        file.put(4, [elf::hash(version.as_bytes()) as usize, DEFINITION_BYTES, next, name, 0]);
    }

    // Every lookup in the process comes here, so most buckets are empty.
    let (mut buckets, mut chains) = (vec![0; 4 * count + 1], vec![0; 1 + names.len()]);
    for (index, jump) in jumps.iter().enumerate() {
        let bucket = elf::hash(jump.name.as_bytes()) as usize % buckets.len();
        chains[1 + index] = std::mem::replace(&mut buckets[bucket], 1 + index);
    }
    let hash = file.align(8);
    file.put(4, [buckets.len(), chains.len()].into_iter().chain(buckets).chain(chains));

    let symbols = file.align(8);
    let relocations = symbols + (1 + names.len()) * ENTRY_BYTES;
    let code = relocations + count * ENTRY_BYTES;
    let dynamic = (code + count * CODE_BYTES).next_multiple_of(PAGE);
    let slot = |index: usize| dynamic + DYNAMIC_BYTES + 8 * index;
    file.put(8, [0; 3]);
    for (index, &name) in names.iter().enumerate() {
        file.put_symbol(name, (index < count).then_some(code + index * CODE_BYTES));
    }
    let absolute = if IS_ARM { elf::R_AARCH64_ABS64 } else { elf::R_X86_64_64 } as usize;
    for (index, jump) in jumps.iter().enumerate() {
        let target = 1 + count + targets.partition_point(|it| **it < jump.target);
        file.put(8, [slot(index), target << 32 | absolute, jump.offset]);
    }
    for index in 0..count {
        file.put_jump(slot(index) - (code + index * CODE_BYTES));
    }
    let code_end = file.0.len();

    file.align(PAGE);
    for (tag, value) in [
        (elf::DT_HASH, hash),
        (elf::DT_STRTAB, strings),
        (elf::DT_STRSZ, string_bytes),
        (elf::DT_SYMTAB, symbols),
        (elf::DT_SYMENT, ENTRY_BYTES),
        (elf::DT_RELA, relocations),
        (elf::DT_RELASZ, count * ENTRY_BYTES),
        (elf::DT_RELAENT, ENTRY_BYTES),
        (elf::DT_VERSYM, symbol_versions),
        (elf::DT_VERDEF, definitions),
        (elf::DT_VERDEFNUM, versions.len()),
        (elf::DT_NULL, 0),
    ] {
        file.put(8, [tag as usize, value]);
    }
    file.0.resize(slot(count), 0);

    let headers = headers([
        (elf::PT_LOAD, elf::PF_R | elf::PF_X, 0..code_end),
        (elf::PT_LOAD, elf::PF_R | elf::PF_W, dynamic..slot(count)),
        (elf::PT_DYNAMIC, elf::PF_R | elf::PF_W, dynamic..slot(0)),
        // Without this, the program's stacks would be made executable.
        (elf::PT_GNU_STACK, elf::PF_R | elf::PF_W, 0..0),
    ]);
    file.0[..headers.len()].copy_from_slice(&headers);
    file.0
}

/// The file's header, and those of segments that have these kinds, flags and extents.
fn headers(segments: [(u32, u32, std::ops::Range<usize>); SEGMENTS]) -> Vec<u8> {
    let machine = if IS_ARM { elf::EM_AARCH64 } else { elf::EM_X86_64 };
    let mut bytes = Bytes(elf::ELFMAG.to_vec());
    bytes.0.extend([elf::ELFCLASS64, elf::ELFDATA2LSB, elf::EV_CURRENT]);
    bytes.align(16);
    bytes.put(2, [elf::ET_DYN.into(), machine.into()]);
    bytes.put(4, [elf::EV_CURRENT.into()]);
    bytes.put(8, [0, HEADER_BYTES, 0]);
    bytes.put(4, [0]);
    bytes.put(2, [HEADER_BYTES, SEGMENT_BYTES, SEGMENTS, 0, 0, 0]);
    for (kind, flags, extent) in segments {
        let alignment = if kind == elf::PT_LOAD { PAGE } else { 8 };
        bytes.put(4, [kind as usize, flags as usize]);
        bytes.put(8, [extent.start; 3].into_iter().chain([extent.len(), extent.len(), alignment]));
    }
    bytes.0
}
