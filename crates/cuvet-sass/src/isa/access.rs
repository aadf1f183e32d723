//! The memory that a load, a store, an atomic or an asynchronous copy touches.

use cuvet_ledger::event::Operation;
use smallvec::{SmallVec, smallvec};

use super::{File, Guard, Instruction, Register, Role, Word};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Global,
    /// Any of the others, as the address says.
    Generic,
    Shared,
    Local,
}

impl Space {
    pub fn has_wide_addresses(self) -> bool {
        matches!(self, Self::Global | Self::Generic)
    }
}

/// `size` bytes at `(base << scale) + uniform + offset`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    pub space: Space,
    pub operation: Operation,
    pub base: Register,
    /// The base is a pair of registers. Otherwise it is one, without a sign.
    pub is_wide: bool,
    pub scale: u8,
    /// A pair where addresses are wide.
    pub uniform: Option<Register>,
    pub offset: i32,
    pub size: u32,
    /// What the address must be a multiple of.
    pub alignment: u32,
    /// It is made only where this holds, besides the instruction's guard.
    pub condition: Guard,
    /// For a matrix, which the whole warp moves, how many lanes give an address.
    pub matrix_lanes: Option<u8>,
    /// The address's low bits count the bytes at the end that are not read.
    pub is_partial: bool,
}

/// The size of a load or a store.
fn bytes(word: Word) -> u32 {
    [1, 1, 2, 2, 4, 8, 16, 16][word.bits(73..76) as usize]
}

pub(super) fn words(word: Word) -> u8 {
    bytes(word).div_ceil(4) as u8
}

pub(super) fn atomic_words(word: Word) -> u8 {
    1 << word.bits(74..76)
}

pub(super) fn float_atomic_words(word: Word) -> u8 {
    match word.bits(73..77) {
        15 => 2,
        // Vectors of 1, 2 and 4 words of each type in turn.
        kind => 1 << (kind % 3),
    }
}

/// Where an instruction keeps the parts of a wide address.
struct Layout {
    uniform_at: u8,
    /// Set, the base is a pair.
    wide_bit: u8,
    /// Set, the uniform register describes the memory and is no part of the address.
    descriptor_bit: u8,
    offset: std::ops::Range<u8>,
}

impl Instruction {
    /// Two for a copy, the first of which is its source.
    pub fn accesses(&self) -> SmallVec<[Access; 2]> {
        use Operation::{Atomic, Read, Write};
        if self.row.role != Role::Memory {
            return SmallVec::new();
        }
        let word = self.word;
        let data = self.row.fields.iter().find(|field| field.file == File::General);
        let data_bytes = data.map_or(0, |field| 4 * u32::from((field.width)(word)));
        let matrix = |operation| Access {
            matrix_lanes: Some(8 << word.bits(72..74)),
            scale: 0,
            ..self.narrow(Space::Shared, operation, 16)
        };
        smallvec![match word.opcode() {
            0x03b => matrix(Read),
            0x044 => matrix(Write),
            0x17e => {
                let words = word.bits(57..64) | word.bits(72..73) << 7;
                let bytes = (0..8)
                    .filter(|index| words >> index & 1 != 0)
                    .map(|index| 0xFu32 << (4 * index));
                self.wide(Space::Global, Read, 32).using(bytes.sum())
            }
            0x17f => self.wide(Space::Global, Write, 32),
            0x180 => self.wide(Space::Generic, Read, bytes(word)),
            0x181 => self.wide(Space::Global, Read, bytes(word)),
            0x183 => self.narrow(Space::Local, Read, bytes(word)),
            0x184 => self.narrow(Space::Shared, Read, bytes(word)),
            0x185 => self.wide(Space::Generic, Write, bytes(word)),
            0x186 => self.wide(Space::Global, Write, bytes(word)),
            0x187 => self.narrow(Space::Local, Write, bytes(word)),
            0x188 => self.narrow(Space::Shared, Write, bytes(word)),
            0x18a | 0x18b | 0x1a2 => self.wide(Space::Generic, Atomic, data_bytes),
            0x18c | 0x18d => self.narrow(Space::Shared, Atomic, data_bytes),
            0x18f => self.wide(Space::Global, Write, 128),
            0x1a5 => self.wide(Space::Global, Read, data_bytes),
            0x1a7 => Access { scale: 0, ..self.narrow(Space::Shared, Atomic, 8) },
            0x1ae => return self.copy(),
            _ => self.wide(Space::Global, Atomic, data_bytes),
        }]
    }

    /// Whether it is a volatile or ordered load or store, of global or generic memory.
    pub fn is_ordered(&self) -> bool {
        let is_strong = match self.architecture {
            ..80 => self.word.bit(80),
            _ => ![0, 4].contains(&self.word.bits(77..81)),
        };
        is_strong && matches!(self.row.name, "LD" | "LDG" | "ST" | "STG")
    }

    /// Whether it is an atomic exchange, in global or generic memory.
    pub fn is_exchange(&self) -> bool {
        matches!(self.word.opcode(), 0x18a | 0x1a8) && self.word.bits(87..91) == 8
    }

    /// Whether it can read what another kernel or the host writes while this one runs.
    pub fn polls(&self) -> bool {
        match self.row.name {
            "ATOM" | "ATOMG" => self.result().is_some(),
            "LD" | "LDG" => self.is_ordered(),
            _ => false,
        }
    }

    /// Whether it is an aligned word's load or compare-and-swap, such as a byte-wide atomic makes.
    pub fn reads_word(&self) -> bool {
        let is_swap = matches!(self.word.opcode(), 0x18b | 0x1a9);
        let accesses = self.accesses();
        matches!(accesses[..], [only] if only.size == 4 && only.space.has_wide_addresses() && (is_swap || only.operation == Operation::Read))
    }

    fn copy(&self) -> SmallVec<[Access; 2]> {
        let word = self.word;
        let size = if self.architecture < 100 { bytes(word) } else { 4 << word.bits(74..76) };
        let from = Access {
            condition: self.condition(87),
            is_partial: word.bit(82),
            alignment: if word.bit(82) { 1 } else { size },
            ..self.wide(Space::Global, Operation::Read, size)
        };
        let to = Access {
            base: self.register(File::General, 16),
            scale: 0,
            uniform: None,
            offset: word.signed(44..64) as i32,
            ..self.narrow(Space::Shared, Operation::Write, size)
        };
        smallvec![from, to]
    }

    fn layout(&self) -> Layout {
        let (word, is_new) = (self.word, self.architecture >= 100);
        let layout = |uniform_at, wide_bit, descriptor_bit, offset| Layout {
            uniform_at,
            wide_bit,
            descriptor_bit,
            offset,
        };
        match word.opcode() {
            0x180 | 0x185 | 0x18f if !word.bit(91) => layout(32, 90, 76, 32..64),
            0x03b | 0x180 | 0x181 | 0x183 | 0x184 => layout(32, 90, 76, 40..64),
            0x17e => layout(32, 75, 76, 40..57),
            0x17f => layout(64, 75, 76, 40..59),
            0x18a | 0x1a8 if is_new && word.bit(91) => layout(64, 63, 76, 40..63),
            0x1a2 | 0x1a3 if is_new && word.bit(91) => layout(64, 63, 90, 40..63),
            0x18a | 0x1a2 | 0x1a3 | 0x1a8 => layout(64, 70, 71, 40..64),
            0x18e | 0x1a6 => layout(64, 90, if is_new { 81 } else { 71 }, 40..64),
            0x1a5 if is_new => layout(64, 81, 82, 40..64),
            0x1a5 => layout(64, 70, 71, 40..64),
            0x1ae => layout(64, if is_new { 83 } else { 70 }, 76, 32..44),
            _ => layout(64, 90, 76, 40..64),
        }
    }

    fn narrow(&self, space: Space, operation: Operation, size: u32) -> Access {
        let (word, layout) = (self.word, self.layout());
        let uniform = word.bit(91).then(|| self.register(File::Uniform, layout.uniform_at));
        // The offset of a 256-bit access counts in accesses.
        let unit = if matches!(word.opcode(), 0x17e | 0x17f) { 32 } else { 1 };
        let scale = if space == Space::Shared { word.bits(78..80) as u8 } else { 0 };
        Access {
            space,
            operation,
            base: self.register(File::General, 24),
            is_wide: false,
            scale: if scale == 0 { 0 } else { scale + 1 },
            uniform: uniform.filter(|it| !it.is_constant()),
            offset: word.signed(layout.offset) as i32 * unit,
            size,
            alignment: size,
            condition: Guard::ALWAYS,
            matrix_lanes: None,
            is_partial: false,
        }
    }

    fn wide(&self, space: Space, operation: Operation, size: u32) -> Access {
        let (narrow, layout) = (self.narrow(space, operation, size), self.layout());
        let has_descriptor = self.architecture >= 80 && self.word.bit(layout.descriptor_bit);
        Access {
            is_wide: !self.word.bit(91) || self.word.bit(layout.wide_bit),
            uniform: narrow.uniform.filter(|_| !has_descriptor),
            ..narrow
        }
    }

    /// The place, the file and the width of each register field of its addresses. `None` for
    /// addresses of a kind that is not known.
    pub(super) fn address_fields(&self) -> Option<SmallVec<[(u8, File, u8); 3]>> {
        let accesses = self.accesses();
        let (first, word) = (accesses.first()?, self.word);
        let has_wide_addresses = first.space.has_wide_addresses();
        let is_always_wide = matches!(word.opcode(), 0x17e | 0x17f | 0x1ae);
        let has_options = match word.opcode() {
            0x17e => word.bits(87..91) != 0,
            0x17f => word.bits(59..64) != 0x1F || word.bits(88..91) != 7,
            0x180 | 0x181 => word.bits(64..68) != 0,
            0x18f => word.bit(91),
            _ => false,
        };
        // Or it is built for 32-bit addresses, or is a local access with a descriptor.
        if has_options
            || (has_wide_addresses && !is_always_wide && !word.bit(72))
            || (first.space == Space::Local && word.bit(76))
        {
            return None;
        }
        let mut fields: SmallVec<_> = smallvec![(24, File::General, 1 + u8::from(first.is_wide))];
        if word.bit(91) {
            fields.push((
                self.layout().uniform_at,
                File::Uniform,
                1 + u8::from(has_wide_addresses),
            ));
        }
        if accesses.len() == 2 {
            fields.push((16, File::General, 1));
        }
        Some(fields)
    }
}

impl Access {
    /// The part of a load whose bytes the program uses, given a bit for each. The compiler widens
    /// loads where alignment shows that to be safe.
    pub fn using(self, bytes: u32) -> Self {
        let (first, end) = (bytes.trailing_zeros(), (32 - bytes.leading_zeros()).min(self.size));
        if first >= end || end - first == self.size {
            return self;
        }
        let alignment = if first == 0 { self.alignment } else { 1 };
        Self {
            offset: self.offset.wrapping_add(first as i32),
            size: end - first,
            alignment,
            ..self
        }
    }

    /// It is at a fixed place in its function's frame, as a spill is.
    pub fn is_in_own_frame(&self) -> bool {
        self.space == Space::Local && self.base == Register::STACK_POINTER && self.uniform.is_none()
    }

    /// The registers from which the address is computed.
    pub fn registers(&self) -> impl Iterator<Item = Register> + use<> {
        let high = self.is_wide.then(|| self.base.plus(1));
        let uniform_high = self.uniform.filter(|_| self.space.has_wide_addresses());
        let all = [Some(self.base), high, self.uniform, uniform_high.map(|it| it.plus(1))];
        all.into_iter().flatten().filter(|it| !it.is_constant())
    }
}
