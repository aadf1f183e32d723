//! The few instructions that a patch is made of. Their stalls are left to the assembler.

use super::{Architecture, File, Guard, Instruction, Register, Source, Word};

#[derive(Clone, Copy)]
pub enum Comparison {
    Less = 1,
    Equal = 2,
    AtMost = 3,
    Greater = 4,
    NotEqual = 5,
    AtLeast = 6,
}

/// How a comparison's result is combined with another predicate.
#[derive(Clone, Copy)]
pub enum Combine {
    And(Guard),
    Or(Guard),
}

impl From<Register> for Source {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

impl From<i32> for Source {
    fn from(number: i32) -> Self {
        Self::Immediate(number as u32)
    }
}

impl From<u32> for Source {
    fn from(number: u32) -> Self {
        Self::Immediate(number)
    }
}

impl Word {
    fn put(self, at: u8, register: Register) -> Self {
        self.with(at..at + if register.is_predicate() { 3 } else { 8 }, register.number())
    }

    fn put_condition(self, at: u8, guard: Guard) -> Self {
        self.put(at, guard.predicate).with_bit(at + 3, guard.is_negated)
    }

    pub(crate) fn guarded(self, guard: Guard) -> Self {
        self.put_condition(12, guard)
    }

    /// For a [`add`], subtracts its second source, which is no immediate.
    pub(crate) fn subtracting(self) -> Self {
        self.with_bit(63, true)
    }
}

/// An arithmetic instruction whose second source is `last`.
fn arithmetic(opcode: u16, last: Source) -> Word {
    let word = |form: u16| Word::new(form << 9 | opcode);
    match last {
        Source::Register(it) if it.file() == File::Uniform => {
            word(6).put(32, it).with_bit(91, true)
        }
        Source::Register(it) => word(1).put(32, it),
        Source::Immediate(number) => word(4).with(32..64, number),
        Source::Constant { bank, offset } => word(5).with(38..54, offset as u32).with(54..59, bank),
    }
}

pub const EXIT: u16 = 0x14d;

pub fn nop() -> Word {
    Word::new(0x918)
}

pub fn copy(to: Register, from: impl Into<Source>) -> Word {
    const ALL_BYTES: u8 = 0xF;
    arithmetic(0x002, from.into()).put(16, to).with(72..76, ALL_BYTES)
}

/// `carry` may be [`Register::TRUE`], to drop it.
pub fn add(to: Register, carry: Register, a: Register, b: impl Into<Source>) -> Word {
    arithmetic(0x010, b.into())
        .put(16, to)
        .put(24, a)
        .put(64, Register::ZERO)
        .put(81, carry)
        .put(84, Register::TRUE)
        .put_condition(87, Guard::NEVER)
        .put_condition(77, Guard::NEVER)
}

pub fn add_with_carry(to: Register, a: Register, b: impl Into<Source>, carry: Register) -> Word {
    add(to, Register::TRUE, a, b).with_bit(74, true).put_condition(87, Guard::when(carry))
}

/// `to = (a << shift) + b`.
pub fn shift_and_add(to: Register, a: Register, shift: u8, b: impl Into<Source>) -> Word {
    arithmetic(0x011, b.into())
        .put(16, to)
        .put(24, a)
        .put(64, Register::ZERO)
        .with(75..80, shift)
        .put(81, Register::TRUE)
        .put_condition(87, Guard::NEVER)
}

/// The low word of a pair of words, after a shift to the right.
pub fn shift_right(to: Register, (low, high): (Register, Register), shift: u8) -> Word {
    const UNSIGNED_PAIR: u8 = 1;
    const RIGHTWARDS: u8 = 76;
    let word = arithmetic(0x019, u32::from(shift).into()).put(16, to).put(24, low).put(64, high);
    word.with(73..75, UNSIGNED_PAIR).with_bit(RIGHTWARDS, true)
}

pub fn and(to: Register, a: Register, mask: u32) -> Word {
    const A_AND_B: u8 = 0xC0;
    arithmetic(0x012, mask.into())
        .put(16, to)
        .put(24, a)
        .put(64, Register::ZERO)
        .with(72..80, A_AND_B)
        .put(81, Register::TRUE)
        .put_condition(87, Guard::NEVER)
}

/// `to = a & mask != 0 || otherwise`.
pub fn test_bits(to: Register, a: Register, mask: u32, otherwise: Guard) -> Word {
    and(Register::ZERO, a, mask).put(81, to).put_condition(87, otherwise)
}

/// Without a sign.
pub fn compare(
    to: Register,
    a: Register,
    how: Comparison,
    b: impl Into<Source>,
    with: Combine,
) -> Word {
    let (is_or, other) = match with {
        Combine::And(other) => (false, other),
        Combine::Or(other) => (true, other),
    };
    arithmetic(0x00c, b.into())
        .put(24, a)
        .put(68, Register::TRUE)
        .with_bit(74, is_or)
        .with(76..79, how as u8)
        .put(81, to)
        .put(84, Register::TRUE)
        .put_condition(87, other)
}

/// Makes a [`compare`] one of the high words of signed numbers, given its result for the low words.
pub fn extended(comparison: Word, low: Register) -> Word {
    signed(comparison).put(68, low).with_bit(72, true)
}

/// Makes a [`compare`] one of signed numbers.
pub fn signed(comparison: Word) -> Word {
    comparison.with_bit(73, true)
}

/// `to` is true in every lane if `of` is in any.
pub fn vote_any(to: Register, of: Register) -> Word {
    Word::new(0x806).put(16, Register::ZERO).with(72..74, 1u8).put(81, to).put(87, of)
}

/// A bit for each predicate in the mask.
pub fn save_predicates(to: Register, mask: u8) -> Word {
    arithmetic(0x003, u32::from(mask).into()).put(16, to).put(24, Register::ZERO)
}

pub fn restore_predicates(from: Register, mask: u8) -> Word {
    arithmetic(0x004, u32::from(mask).into()).put(24, from)
}

/// The size field for 1, 2 or 4 registers.
fn size(words: u8) -> u8 {
    4 + words.ilog2() as u8
}

fn local(opcode: u16, words: u8, base: Register, offset: i32) -> Word {
    const CACHED_NORMALLY: u8 = 84;
    let word = Word::new(opcode).put(24, base).with(40..64, offset as u32);
    word.with(73..76, size(words)).with_bit(CACHED_NORMALLY, true)
}

pub fn load_local(to: Register, words: u8, base: Register, offset: i32) -> Word {
    local(0x983, words, base, offset).put(16, to)
}

pub fn store_local(base: Register, offset: i32, from: Register, words: u8) -> Word {
    local(0x387, words, base, offset).put(32, from)
}

/// An access of 1, 2, 4 or 8 bytes through a pair of registers, with no descriptor.
fn global(opcode: u16, bytes: u32, base: Register, offset: i32) -> Word {
    const WIDE_ADDRESS: u8 = 72;
    let size = if bytes < 4 { 2 * (bytes as u8 - 1) } else { size(bytes as u8 / 4) };
    local(opcode, 1, base, offset).with(73..76, size).with_bit(WIDE_ADDRESS, true)
}

pub fn load_global_pair(
    to: Register,
    base: Register,
    offset: i32,
    architecture: Architecture,
) -> Word {
    weak(global(0x381, 8, base, offset).put(16, to).put(81, Register::TRUE), architecture)
}

pub fn store_global(
    base: Register,
    offset: i32,
    from: Register,
    bytes: u32,
    architecture: Architecture,
) -> Word {
    weak(global(0x386, bytes, base, offset).put(32, from), architecture)
}

/// Makes a global access an ordinary one, which is neither constant nor volatile.
fn weak(access: Word, architecture: Architecture) -> Word {
    access.with(77..81, if architecture < 80 { 7u8 } else { 0 })
}

/// From the bank that has the parameters.
pub fn load_constant(to: Register, words: u8, index: Register, offset: i32) -> Word {
    Word::new(0xb82)
        .put(16, to)
        .put(24, index)
        .with(38..54, offset as u32)
        .with(73..76, size(words))
}

/// A load of constants like this one, of the pair that lies `distance` bytes after its own.
pub fn load_beside(load: &Instruction, to: Register, distance: i32) -> Word {
    let control = Word::new(0).bits(105..128);
    let Source::Constant { offset, .. } = load.constant() else {
        unreachable!("it loads a constant")
    };
    let first = if load.row.name == "LDCU" { 37 } else { 38 };
    let word = load.word.with(105..128, control).with(first..54, (offset + distance) as u32);
    word.with(16..16 + load.number_bits(to.file()), to.number()).with(73..76, size(2))
}

/// Four words of that bank. From sm_100.
pub fn load_uniform_constants(to: Register, offset: i32) -> Word {
    let word = Word::new(0x7ac).put(16, to).put(24, Register::ZERO).with(37..54, offset as u32);
    word.with(73..76, size(4)).with_bit(91, true)
}

pub fn to_uniform(to: Register, from: Register, architecture: Architecture) -> Word {
    Word::new(if architecture < 90 { 0x3c2 } else { 0x2ca })
        .put(16, to)
        .put(24, from)
        .put(81, Register::TRUE)
}

/// Copies uniform predicates to a uniform register, or with `is_back` the other way.
pub fn move_uniform_predicates(
    register: Register,
    mask: u8,
    is_back: bool,
    architecture: Architecture,
) -> Word {
    let word =
        arithmetic(if is_back { 0x084 } else { 0x083 }, u32::from(mask).into()).with_bit(91, true);
    let zero = if architecture < 100 { 63u8 } else { 255 };
    if is_back { word.put(24, register) } else { word.put(16, register).with(24..32, zero) }
}

/// Reads a convergence barrier, and clears it.
pub fn take_barrier(to: Register, barrier: Register) -> Word {
    Word::new(0x355).put(16, to).put(24, barrier).with_bit(84, true)
}

pub fn restore_barrier(barrier: Register, from: Register) -> Word {
    Word::new(0x356).put(24, barrier).put(32, from)
}

fn control(opcode: u16) -> Word {
    Word::new(opcode).put(87, Register::TRUE)
}

/// The lanes that run this meet again at [`reconverge`].
pub fn expect_reconvergence(barrier: Register, architecture: Architecture) -> Word {
    control(0x945).put(16, barrier).with_bit(73, architecture >= 100)
}

pub fn reconverge(barrier: Register, architecture: Architecture) -> Word {
    control(0x941).put(16, barrier).with_bit(73, architecture >= 100)
}

pub fn branch() -> Word {
    control(0x947)
}

/// All the lanes take it if its guard holds in any. From sm_90.
pub fn branch_together() -> Word {
    branch().with_bit(32, true).with_bit(84, true)
}

pub fn call() -> Word {
    control(0x944).with_bit(86, true)
}

/// To its target plus the offset in a pair of registers.
pub fn return_to(offset: Register) -> Word {
    control(0x950).put(24, offset).with_bit(86, true)
}

pub fn trap() -> Word {
    Word::new(0x95c).with(34..37, 1u8).with(84..86, 3u8)
}
