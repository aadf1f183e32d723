//! One row for each instruction. `tests/sass/oracle.rs` holds the rows to what `nvdisasm` prints.

use super::File::{Barrier, General, Predicate, Uniform, UniformPredicate};
use super::Flow::*;
use super::Role::*;
use super::access::{atomic_words, float_atomic_words, words};
use super::field::{Field, Place, Row};
use super::{Architecture, Word};

const fn r(at: u8) -> Field {
    Field::read(General, Place::At(at))
}

const fn ur(at: u8) -> Field {
    Field::read(Uniform, Place::At(at))
}

const fn p(at: u8) -> Field {
    Field::read(Predicate, Place::At(at))
}

const fn up(at: u8) -> Field {
    Field::read(UniformPredicate, Place::At(at))
}

const fn out(field: Field) -> Field {
    Field::written(field.file, field.place)
}

/// One register if the bit is set, and otherwise none.
fn if_set<const BIT: u8>(word: Word) -> u8 {
    word.bit(BIT).into()
}

fn pair_if_set<const BIT: u8>(word: Word) -> u8 {
    1 + if_set::<BIT>(word)
}

const D: Field = out(r(16));
const A: Field = r(24);
const B: Field = Field::read(General, Place::B);
const C: Field = Field::read(General, Place::C);
const LAST: Field = Field::read(General, Place::Last);
const P_OUT: Field = out(p(81));
const Q_OUT: Field = out(p(84));
const P_IN: Field = p(87);
const CARRY: Field = P_IN.wide(if_set::<74>);
const PREDICATES: Field = Field::read(Predicate, Place::Mask);
const BARRIER: Field = Field::read(Barrier, Place::At(16));

const UNARY: &[Field] = &[D, LAST];
const BINARY: &[Field] = &[D, A, LAST];
const TERNARY: &[Field] = &[D, A, B, C];
const CHOOSING: &[Field] = &[D, A, LAST, P_IN];
const CHOOSING_OF_3: &[Field] = &[D, A, B, C, P_IN];
const COMPARING: &[Field] = &[P_OUT, Q_OUT, A, LAST, P_IN];
const MOVING: &[Field] = &[D.wide(pair_if_set::<80>), LAST.wide(pair_if_set::<80>)];
const COMPARING_INTEGERS: &[Field] = &[
    P_OUT,
    Q_OUT,
    A.wide(pair_if_set::<80>),
    LAST.wide(pair_if_set::<80>),
    P_IN,
    p(68).wide(if_set::<72>),
];
const ADDING: &[Field] = &[D, P_OUT, Q_OUT, A, B, C, CARRY, p(77).wide(if_set::<74>)];
const SHIFTING_AND_ADDING: &[Field] =
    &[D, P_OUT, A, B, C.wide(|word| (word.bit(80) && !word.bit(73)).into()), CARRY];
const LOGIC: &[Field] = &[D, P_OUT, A, B, C, P_IN];
const MULTIPLYING: &[Field] = &[D, A, B, C, CARRY];
const MULTIPLYING_WIDE: &[Field] = &[D.pair(), P_OUT, A, B, C.pair(), CARRY];
const MULTIPLYING_HIGH: &[Field] = &[D, P_OUT, A, B, C.pair(), CARRY];
const WIDE_MIN_MAX: &[Field] = &[
    D.wide(pair_if_set::<74>),
    P_OUT,
    Q_OUT,
    A.wide(pair_if_set::<74>),
    LAST.wide(pair_if_set::<74>),
    P_IN,
    p(77),
];
/// Each side's size is a logarithm.
const CONVERTING_WIDE: &[Field] = &[
    D.wide(|word| 1 + u8::from(word.bits(75..77) == 3)),
    LAST.wide(|word| 1 + u8::from(word.bits(84..86) == 3)),
];
/// A matrix operation may also read a uniform predicate, which no patch changes.
const MATRIX: &[Field] =
    &[D.at_most(|_| 4), A.at_most(|_| 4), r(32).at_most(|_| 4), r(64).at_most(|_| 4)];
const fn sparse(metadata: fn(Word) -> u8) -> [Field; 5] {
    [MATRIX[0], MATRIX[1], MATRIX[2], MATRIX[3], r(40).wide(metadata)]
}
/// Half as many accumulators as the tile has columns, of which there are at most 256.
const ACCUMULATORS: fn(Word) -> u8 = |word| 4 * (word.bits(53..58) as u8 + 1);
const WARPGROUP_FROM_SHARED: &[Field] =
    &[D.at_most(ACCUMULATORS), r(64).at_most(ACCUMULATORS), ur(24).wide(|_| 4)];
const WARPGROUP_FROM_REGISTERS: &[Field] =
    &[D.at_most(ACCUMULATORS), r(64).at_most(ACCUMULATORS), A.wide(|_| 4), ur(32).wide(|_| 4)];
const TENSOR_PRODUCT: &[Field] =
    &[ur(24).at_most(|_| 2), ur(32).pair(), ur(40).pair(), ur(48).at_most(|_| 4), ur(64), up(87)];
/// A count of tiles, each of which gives a thread 1, 2 or 4 words.
const TENSOR_WORDS: fn(Word) -> u8 = |word| {
    let words: u32 = [2, 4, 1, 1][word.bits(81..83) as usize];
    ((if word.bit(87) { 1 } else { words }) << word.bits(83..86)).min(128) as u8
};
const TEXTURE: &[Field] = &[
    D.at_most(|_| 2),
    out(r(64)).at_most(|_| 2),
    P_OUT,
    A.at_most(|_| 4),
    r(32).at_most(|_| 4),
    HANDLE,
];
const HANDLE: Field = ur(40).at_most(|word| 2 * if_set::<91>(word));

/// The registers of an address are not listed in a row that [`super::Access`] describes.
const LOADED: Field = D.wide(words);
const STORED: Field = r(32).wide(words);
const ATOMIC: &[Field] = &[P_OUT, D.wide(atomic_words), r(32).wide(atomic_words)];
/// Before sm_90 a size of 3 or 4 is a float, and 5 or 6 takes 64 bits.
const OLD_ATOMIC_WORDS: fn(Word) -> u8 =
    |word| 1 + u8::from(matches!(word.bits(73..76), 2 | 5 | 6));
const OLD_ATOMIC: &[Field] = &[P_OUT, D.wide(OLD_ATOMIC_WORDS), r(32).wide(OLD_ATOMIC_WORDS)];
const SWAP: &[Field] =
    &[P_OUT, D.wide(atomic_words), r(32).wide(atomic_words), r(64).wide(atomic_words)];
const FLOAT_ATOMIC: &[Field] = &[P_OUT, D.wide(float_atomic_words), r(32).wide(float_atomic_words)];
const MATRICES: fn(Word) -> u8 = |word| 1 << word.bits(72..74);
/// A block of uniform registers that describes a bulk copy or a tensor operation.
const fn block(at: u8) -> Field {
    ur(at).at_most(|_| 8)
}

#[rustfmt::skip]
fn rows() -> Vec<Row> {
    let row = Row::new;
    vec![
        // Integers, moves and predicates.
        row(0x001, "PMTRIG", &[P_IN]),
        row(0x002, "MOV", &[D.pair()]).forms(&[2]).since(100),
        row(0x002, "MOV", MOVING).role(Move),
        row(0x003, "P2R", &[D, A, PREDICATES]).forms(&[4]),
        row(0x004, "R2P", &[A, out(PREDICATES)]).forms(&[4]),
        row(0x005, "CS2R", &[D.wide(pair_if_set::<80>)]),
        row(0x006, "VOTE", &[D, P_OUT, P_IN]),
        row(0x007, "SEL", &[D.pair(), A.pair(), P_IN]).forms(&[2]).since(100).role(Select),
        row(0x007, "SEL", &[D.pair(), A.pair(), r(32).pair(), P_IN]).forms(&[3]).since(100).role(Select),
        row(0x007, "SEL", &[D.pair(), A.pair(), ur(32).pair(), P_IN]).forms(&[7]).since(100).role(Select),
        row(0x007, "SEL", CHOOSING).role(Select),
        row(0x00c, "ISETP", COMPARING_INTEGERS),
        row(0x00f, "VIMNMX3", CHOOSING_OF_3).since(90),
        row(0x010, "IADD3", ADDING).role(Add),
        row(0x011, "LEA", SHIFTING_AND_ADDING).role(ShiftAdd),
        row(0x012, "LOP3", LOGIC).role(Logic),
        row(0x013, "IABS", UNARY),
        row(0x014, "VABSDIFF", &[D, P_OUT, A, B, C]),
        row(0x015, "VABSDIFF4", &[D, P_OUT, A, B, C]),
        row(0x016, "PRMT", TERNARY).role(Logic),
        row(0x017, "IMNMX", CHOOSING).before(100),
        row(0x017, "IMNMX", WIDE_MIN_MAX).role(Select),
        row(0x019, "SHF", TERNARY).role(Shift),
        row(0x01a, "SGXT", BINARY),
        row(0x01b, "BMSK", BINARY),
        row(0x01c, "PLOP3", &[P_OUT, Q_OUT, P_IN, p(77), p(68).wide(|word| (!word.bit(67)).into()), up(68).wide(if_set::<67>)]),
        row(0x01d, "PLOP3", &[P_OUT, Q_OUT, P_IN, LAST, p(68)]),
        row(0x01e, "PLOP3", &[P_OUT, Q_OUT, P_IN, B, C]),
        row(0x01f, "PLOP3", &[P_OUT, Q_OUT, A, B, C]),
        row(0x024, "IMAD", MULTIPLYING).role(MultiplyAdd),
        row(0x025, "IMAD", MULTIPLYING_WIDE).role(WideMultiplyAdd),
        row(0x026, "IDP", TERNARY),
        row(0x027, "IMAD", MULTIPLYING_HIGH),
        row(0x035, "IADD", &[D.wide(pair_if_set::<73>), P_OUT, A.wide(pair_if_set::<73>), LAST.wide(pair_if_set::<73>), CARRY]).since(120).role(Add),
        row(0x036, "VIADD", BINARY).since(90).role(Add),
        row(0x038, "I2I", UNARY),
        row(0x039, "I2IP", TERNARY),
        row(0x046, "VIADDMNMX", CHOOSING_OF_3).since(90),
        row(0x048, "VIMNMX", &[D, P_OUT, Q_OUT, A, LAST, P_IN]).since(90),
        row(0x100, "FLO", &[D, P_OUT, LAST]).variable(),
        row(0x101, "BREV", UNARY).variable(),
        row(0x109, "POPC", UNARY).variable(),

        // Floats.
        row(0x008, "FSEL", CHOOSING).role(Select),
        row(0x009, "FMNMX", CHOOSING),
        row(0x00a, "FSET", CHOOSING),
        row(0x00b, "FSETP", COMPARING),
        row(0x020, "FMUL", BINARY),
        row(0x021, "FADD", BINARY),
        row(0x022, "FSWZADD", &[D, A, r(64)]),
        row(0x023, "FFMA", TERNARY),
        row(0x028, "DMUL", &[D.pair(), A.pair(), LAST.pair()]).slow(),
        row(0x029, "DADD", &[D.pair(), A.pair(), C.pair()]).slow(),
        row(0x02a, "DSETP", &[P_OUT, Q_OUT, A.pair(), LAST.pair(), P_IN]).slow(),
        row(0x02b, "DFMA", &[D.pair(), A.pair(), B.pair(), C.pair()]).slow(),
        row(0x030, "HADD2", BINARY),
        row(0x031, "HFMA2", TERNARY),
        row(0x032, "HMUL2", BINARY),
        row(0x033, "HSET2", CHOOSING),
        row(0x034, "HSETP2", COMPARING),
        row(0x035, "HFMA2", TERNARY).since(80).before(120),
        row(0x03e, "F2FP", TERNARY),
        row(0x040, "HMNMX2", CHOOSING).since(80),
        row(0x043, "F2IP", TERNARY).since(86),
        row(0x045, "I2FP", UNARY).since(86),
        row(0x047, "VHMNMX", CHOOSING_OF_3).since(90),
        row(0x049, "FFMA2", &[D.pair(), A.at_most(|_| 2), B.at_most(|_| 2), C.at_most(|_| 2)]).since(100).before(120),
        row(0x04a, "FMUL2", &[D.pair(), A.at_most(|_| 2), LAST.at_most(|_| 2)]).since(100).before(120),
        row(0x04b, "FADD2", &[D.pair(), A.at_most(|_| 2), LAST.at_most(|_| 2)]).since(100).before(120),
        row(0x076, "FMNMX3", CHOOSING_OF_3).since(100),
        row(0x102, "FCHK", &[P_OUT, A, LAST]).variable(),
        row(0x104, "F2F", UNARY).variable(),
        row(0x105, "F2I", UNARY).variable(),
        row(0x106, "I2F", UNARY).variable(),
        row(0x107, "FRND", UNARY).variable(),
        row(0x108, "MUFU", UNARY).variable(),
        row(0x110, "F2F", CONVERTING_WIDE).variable(),
        row(0x111, "F2I", CONVERTING_WIDE).variable(),
        row(0x112, "I2F", CONVERTING_WIDE).variable(),
        row(0x113, "FRND", CONVERTING_WIDE).variable(),

        // Matrices.
        row(0x036, "HMMA", MATRIX).before(80).slow(),
        row(0x037, "IMMA", &sparse(if_set::<72>)).slow(),
        row(0x03a, "MOVM", &[D, A]).variable(),
        row(0x03c, "HMMA", &sparse(if_set::<73>)).slow(),
        row(0x03d, "BMMA", MATRIX).slow(),
        row(0x03f, "DMMA", &[D.at_most(|_| 8), A.at_most(|_| 16), r(32).at_most(|_| 8), r(64).at_most(|_| 8)]).since(80).slow(),
        row(0x07a, "QMMA", &sparse(if_set::<80>)).since(89).slow(),
        row(0x1c5, "WARPGROUP", &[]).since(90).flow(Synchronize),
        row(0x1f0, "HGMMA", WARPGROUP_FROM_SHARED).forms(&[4]).since(90).role(UncheckedMemory).slow(),
        row(0x1f0, "HGMMA", WARPGROUP_FROM_REGISTERS).forms(&[6]).since(90).role(UncheckedMemory).slow(),
        row(0x1f3, "QGMMA", WARPGROUP_FROM_SHARED).forms(&[4]).since(90).role(UncheckedMemory).slow(),
        row(0x1f3, "QGMMA", WARPGROUP_FROM_REGISTERS).forms(&[6]).since(90).role(UncheckedMemory).slow(),

        // The uniform datapath.
        row(0x04a, "UVIMNMX", CHOOSING).since(120).uniform(),
        row(0x050, "UFMNMX", CHOOSING).since(120).uniform(),
        row(0x051, "UFSEL", CHOOSING).since(120).uniform().role(Select),
        row(0x052, "UFSET", CHOOSING).since(120).uniform(),
        row(0x053, "UFSETP", COMPARING).since(120).uniform(),
        row(0x054, "UFADD", &[D, A, C]).since(120).uniform(),
        row(0x055, "UFFMA", TERNARY).since(120).uniform(),
        row(0x056, "UFMUL", BINARY).since(120).uniform(),
        row(0x05a, "UI2F", UNARY).since(120).uniform(),
        row(0x05b, "UF2F", UNARY).since(120).uniform(),
        row(0x05c, "UF2I", UNARY).since(120).uniform(),
        row(0x05d, "UFRND", UNARY).since(120).uniform(),
        row(0x05e, "UI2FP", UNARY).since(120).uniform(),
        row(0x082, "UMOV", &[D.pair()]).forms(&[2]).since(100).uniform(),
        row(0x082, "UMOV", MOVING).uniform().role(Move),
        row(0x083, "UP2UR", &[D, A, PREDICATES]).forms(&[4]).uniform(),
        row(0x084, "UR2UP", &[A, out(PREDICATES)]).forms(&[4]).uniform(),
        row(0x085, "UIMNMX", WIDE_MIN_MAX).since(120).uniform().role(Select),
        row(0x086, "VOTEU", &[out(ur(16)), out(up(81)), P_IN]),
        row(0x087, "USEL", &[D.pair(), A.pair(), P_IN]).forms(&[2]).since(100).uniform().role(Select),
        row(0x087, "USEL", &[D.pair(), A.pair(), LAST.pair(), P_IN]).forms(&[6]).since(100).uniform().role(Select),
        row(0x087, "USEL", CHOOSING).uniform().role(Select),
        row(0x08c, "UISETP", COMPARING_INTEGERS).uniform(),
        row(0x090, "UIADD3", ADDING).uniform().role(Add),
        row(0x091, "ULEA", SHIFTING_AND_ADDING).uniform().role(ShiftAdd),
        row(0x092, "ULOP3", LOGIC).uniform().role(Logic),
        row(0x096, "UPRMT", TERNARY).uniform().role(Logic),
        row(0x097, "UIADD3", &[D.pair(), P_OUT, Q_OUT, A.pair(), B.pair(), C.pair()]).uniform().role(Add),
        row(0x099, "USHF", TERNARY).uniform().role(Shift),
        row(0x09a, "USGXT", BINARY).uniform(),
        row(0x09b, "UBMSK", BINARY).uniform(),
        row(0x09c, "UPLOP3", &[P_OUT, Q_OUT, P_IN, p(77), p(68)]).uniform(),
        row(0x09d, "UPLOP3", &[P_OUT, Q_OUT, P_IN, LAST, p(68)]).uniform(),
        row(0x09e, "UPLOP3", &[P_OUT, Q_OUT, P_IN, B, C]).uniform(),
        row(0x09f, "UPLOP3", &[P_OUT, Q_OUT, A, B, C]).uniform(),
        row(0x0a4, "UIMAD", MULTIPLYING).uniform().role(MultiplyAdd),
        row(0x0a5, "UIMAD", MULTIPLYING_WIDE).uniform().role(WideMultiplyAdd),
        row(0x0a6, "UIMAD", MULTIPLYING_HIGH).since(120).uniform(),
        row(0x0ba, "UF2FP", &[D, A, LAST]).since(86).uniform(),
        row(0x0bd, "UFLO", &[D, P_OUT, LAST]).uniform(),
        row(0x0be, "UBREV", UNARY).uniform(),
        row(0x0bf, "UPOPC", UNARY).uniform(),
        row(0x0ca, "R2UR", &[P_OUT, out(ur(16)), A]).since(90).role(Move),
        row(0x0cb, "CS2UR", &[D.wide(pair_if_set::<80>)]).since(100).uniform(),
        row(0x0cc, "CREDUX", &[out(ur(16)), A]).since(100),
        row(0x1c2, "R2UR", &[P_OUT, out(ur(16)), A]).before(90).variable().role(Move),
        row(0x1c3, "S2UR", &[D]).uniform().variable(),
        row(0x1c4, "REDUX", &[out(ur(16)), A]).since(80).variable(),

        // Constants.
        row(0x0b9, "ULDC", &[LOADED]).before(100).uniform().role(LoadConstant),
        row(0x0bb, "ULDC", &[LOADED, A]).before(100).uniform().role(LoadConstant),
        row(0x182, "LDC", &[LOADED, A]).forms(&[5]).variable().role(LoadConstant),
        row(0x1ac, "LDCU", &[LOADED, A]).forms(&[3]).since(100).uniform().variable().role(LoadConstant),

        // Memory.
        row(0x03b, "LDSM", &[D.wide(MATRICES)]).forms(&[4]).memory(),
        row(0x044, "STSM", &[r(32).wide(MATRICES)]).forms(&[4]).since(90).memory(),
        row(0x17e, "LDG", &[D.at_most(|_| 4), out(r(64)).at_most(|_| 4)]).forms(&[4]).since(100).memory(),
        row(0x17f, "STG", &[r(16).wide(|_| 4), r(32).wide(|_| 4)]).forms(&[4]).since(100).memory(),
        row(0x180, "LD", &[LOADED]).forms(&[4]).memory(),
        row(0x181, "LDG", &[LOADED, P_OUT]).forms(&[1, 4]).memory(),
        row(0x183, "LDL", &[LOADED]).forms(&[4]).memory(),
        row(0x184, "LDS", &[LOADED]).forms(&[4]).memory(),
        row(0x185, "ST", &[r(64).wide(words)]).forms(&[1]).memory(),
        row(0x185, "ST", &[STORED]).forms(&[4]).memory(),
        row(0x186, "STG", &[STORED]).forms(&[1, 4]).memory(),
        row(0x187, "STL", &[STORED]).forms(&[1, 4]).memory(),
        row(0x188, "STS", &[STORED]).forms(&[1, 4]).memory(),
        row(0x18a, "ATOM", OLD_ATOMIC).forms(&[1, 4]).before(90).memory(),
        row(0x18a, "ATOM", ATOMIC).forms(&[1, 4]).memory(),
        row(0x18b, "ATOM", SWAP).forms(&[1]).memory(),
        row(0x18c, "ATOMS", &[ATOMIC[1], ATOMIC[2]]).forms(&[1, 4]).memory(),
        row(0x18c, "ATOMS", &[ATOMIC[1]]).forms(&[7]).memory(),
        row(0x18d, "ATOMS", &[D.at_most(atomic_words), SWAP[2], SWAP[3]]).forms(&[1]).memory(),
        row(0x18d, "ATOMS", &[P_OUT, SWAP[2], SWAP[3]]).forms(&[2]).memory(),
        row(0x18e, "RED", &[OLD_ATOMIC[2]]).forms(&[4]).before(90).memory(),
        row(0x18e, "REDG", &[ATOMIC[2]]).forms(&[4]).memory(),
        // `discard`, which writes undefined data.
        row(0x18f, "CCTL", &[]).forms(&[4]).when(|word| word.bits(87..91) == 11).memory(),
        row(0x1a2, "ATOM", FLOAT_ATOMIC).forms(&[1, 4]).since(90).memory(),
        row(0x1a3, "ATOMG", FLOAT_ATOMIC).forms(&[1, 4]).since(90).memory(),
        row(0x1a5, "LDGMC", &[FLOAT_ATOMIC[1]]).forms(&[4]).since(90).memory(),
        row(0x1a6, "REDG", &[FLOAT_ATOMIC[2]]).forms(&[4]).since(90).memory(),
        row(0x1a7, "SYNCS", &[P_OUT, r(32)]).forms(&[2]).since(90).memory(),
        row(0x1a7, "SYNCS", &[D.pair(), r(32)]).forms(&[4]).since(90).memory(),
        row(0x1a8, "ATOMG", OLD_ATOMIC).forms(&[1, 4]).before(90).memory(),
        row(0x1a8, "ATOMG", ATOMIC).forms(&[1, 4]).memory(),
        row(0x1a9, "ATOMG", SWAP).forms(&[1]).memory(),
        row(0x1ae, "LDGSTS", &[P_IN]).forms(&[7]).since(80).memory(),

        // Memory that needs no check: a hint, a texture, or a barrier that is checked where it is awaited.
        row(0x18f, "CCTL", &[A.wide(pair_if_set::<72>)]).forms(&[4]).variable(),
        row(0x140, "CCTL", &[ur(24).pair()]).forms(&[2]).since(100).uniform().variable(),
        row(0x1aa, "QSPC", &[P_OUT, D, A.wide(pair_if_set::<72>)]).forms(&[1]).variable(),
        row(0x1aa, "QSPC", &[P_OUT, D, A.at_most(|_| 2), ur(32).pair()]).forms(&[4]).variable(),
        row(0x1b0, "ARRIVES", &[A, ur(64)]).since(80).variable(),
        row(0x1b1, "SYNCS", &[A.wide(if_set::<91>), ur(64).wide(if_set::<91>)]).since(90).variable(),
        row(0x1b2, "SYNCS", &[D.pair(), A, r(32).pair()]).forms(&[2]).since(90).uniform().variable(),
        row(0x160, "TEX", TEXTURE).variable().role(Opaque),
        row(0x161, "TEX", TEXTURE).variable().role(Opaque),
        row(0x163, "TLD4", TEXTURE).variable().role(Opaque),
        row(0x164, "TLD4", TEXTURE).variable().role(Opaque),
        row(0x166, "TLD", TEXTURE).variable().role(Opaque),
        row(0x167, "TLD", TEXTURE).variable().role(Opaque),
        row(0x16c, "TXD", TEXTURE).variable().role(Opaque),
        row(0x16d, "TXD", TEXTURE).variable().role(Opaque),
        row(0x199, "SULD", &[LOADED, P_OUT, A.at_most(|_| 4), HANDLE]).forms(&[5, 7]).variable().role(Opaque),
        row(0x19a, "SULD", &[LOADED, P_OUT, A.at_most(|_| 4), r(64)]).forms(&[4]).variable().role(Opaque),
        row(0x19d, "SUST", &[STORED, A.at_most(|_| 4), HANDLE]).forms(&[5, 7]).variable(),
        row(0x19e, "SUST", &[STORED, A.at_most(|_| 4), r(64)]).forms(&[4]).variable(),

        // Bulk copies, and stores to another block.
        row(0x1b4, "UTMALDG", &[block(24), block(32), ur(40).at_most(|word| 2 * if_set::<76>(word)), ur(64).wide(|word| (word.form() == 1).into())]).since(90).uniform().unchecked(),
        row(0x1b5, "UTMASTG", &[block(24), block(32), ur(40).at_most(|word| 2 * if_set::<76>(word))]).since(90).uniform().unchecked(),
        row(0x1b6, "UTMAREDG", &[block(24), block(32), ur(40).at_most(|word| 2 * if_set::<76>(word))]).since(90).uniform().unchecked(),
        row(0x1b7, "UTMACMDFLUSH", &[]).since(90).uniform().variable(),
        row(0x1b9, "UTMACCTL", &[ur(24).pair()]).when(|word| word.bit(82)).since(90).uniform().variable(),
        // It takes in a map that the kernel has changed, of which the host knows nothing.
        row(0x1b9, "UTMACCTL", &[ur(24).pair()]).since(90).uniform().unchecked(),
        row(0x1ba, "UBLKCP", &[ur(24).at_most(|_| 2), ur(32).at_most(|_| 2), ur(64), ur(40).at_most(|word| 2 * if_set::<76>(word))]).since(90).uniform().unchecked(),
        row(0x1bd, "STAS", &[A.pair(), STORED, ur(64)]).since(90).unchecked(),

        // Tensor memory, and the products that use it.
        row(0x1e3, "UTCATOMSWS", &[out(up(81)), out(ur(16)), ur(32)]).forms(&[2]).since(100).uniform().variable(),
        row(0x1e3, "UTCATOMSWS", &[out(ur(16)), ur(32)]).forms(&[4]).since(100).uniform().variable(),
        row(0x1e6, "UTCSHIFT", &[ur(24)]).since(100).uniform().variable(),
        row(0x1e7, "UTCCP", &[ur(24), ur(32).pair()]).since(100).uniform().unchecked(),
        row(0x1e9, "UTCBAR", &[ur(24), ur(32), ur(64).wide(if_set::<75>)]).since(100).uniform().unchecked(),
        row(0x1ea, "UTCHMMA", TENSOR_PRODUCT).when(|word| word.bits(72..74) == 0 && !word.bit(63) && word.form() != 6).since(100).uniform().unchecked(),
        row(0x1ea, "UTCOMMA", TENSOR_PRODUCT).when(|word| word.bits(72..74) == 0).since(100).uniform().unchecked(),
        row(0x1ea, "UTCIMMA", TENSOR_PRODUCT).when(|word| word.bits(72..74) == 1).since(100).uniform().unchecked(),
        row(0x1ea, "UTCQMMA", TENSOR_PRODUCT).when(|word| word.bits(72..74) == 3).since(100).uniform().unchecked(),
        row(0x1ed, "STTM", &[r(32).wide(TENSOR_WORDS), ur(64)]).since(100).variable(),
        row(0x1ee, "LDTM", &[D.wide(TENSOR_WORDS), ur(32)]).since(100).variable().role(Opaque),

        // Warps and blocks.
        row(0x04c, "UVIRTCOUNT", &[]).forms(&[4]).since(100).uniform(),
        row(0x1ca, "UGETNEXTWORKID", &[ur(24).pair()]).forms(&[1]).since(100).uniform().unchecked(),
        row(0x02d, "PREEXIT", &[]).since(90),
        row(0x02e, "ACQBULK", &[]).since(90).flow(Synchronize),
        row(0x02f, "ELECT", &[P_OUT, out(ur(16)), P_IN]).forms(&[4]).since(90),
        row(0x118, "NOP", &[]),
        row(0x119, "S2R", &[D]).variable(),
        row(0x11a, "DEPBAR", &[]),
        row(0x11b, "ENDCOLLECTIVE", &[]).since(90).flow(Synchronize),
        row(0x11c, "B2R", &[D, P_OUT]).variable(),
        row(0x11d, "BAR", &[r(32).wide(|word| matches!(word.form(), 1 | 2).into()), r(32).wide(|word| matches!(word.form(), 1 | 4).into()), P_IN.wide(|word| (word.bits(77..79) == 2).into())]).variable().flow(Synchronize),
        row(0x189, "SHFL", &[P_OUT, D, A, r(32).wide(|word| (word.form() <= 2).into()), r(64).wide(|word| matches!(word.form(), 1 | 4).into())]).variable().role(Shuffle),
        row(0x192, "MEMBAR", &[]).variable().flow(Synchronize),
        row(0x1a1, "MATCH", &[D, P_OUT, A.wide(pair_if_set::<73>)]).variable(),
        row(0x1ab, "CGAERRBAR", &[]).forms(&[2]).since(90),
        row(0x1ab, "ERRBAR", &[]),
        row(0x1af, "LDGDEPBAR", &[]).since(80).variable(),
        row(0x1c6, "FENCE", &[]).since(90).variable(),
        row(0x1c7, "UCGABAR_ARV", &[]).forms(&[4]).since(90).uniform().flow(Synchronize),
        row(0x1c7, "UCGABAR_WAIT", &[]).forms(&[6]).since(90).uniform().flow(Synchronize),
        row(0x1c8, "USETMAXREG", &[out(up(81))]).since(90).uniform().variable().flow(Synchronize),

        // Control.
        row(0x141, "BSYNC", &[BARRIER, P_IN]).flow(Synchronize),
        row(0x142, "BREAK", &[BARRIER, P_IN]).flow(Synchronize),
        row(0x143, "CALL", &[A.pair(), P_IN]).forms(&[1]).flow(AbsoluteCall),
        row(0x143, "CALL", &[P_IN]).forms(&[4]).flow(AbsoluteCall),
        row(0x144, "CALL", &[A.pair(), P_IN]).forms(&[1]).flow(Call),
        row(0x144, "CALL", &[P_IN]).forms(&[4]).flow(Call),
        row(0x145, "BSSY", &[BARRIER, P_IN]).role(Reconvergence),
        row(0x146, "YIELD", &[P_IN]).flow(Synchronize),
        row(0x147, "BRA", &[P_IN, up(24)]).forms(&[2]).since(100).flow(Branch),
        row(0x147, "BRA", &[P_IN, ur(24).wide(if_set::<91>)]).forms(&[4]).flow(Branch),
        row(0x148, "WARPSYNC", &[r(32), P_IN]).forms(&[1]).before(90).flow(Synchronize),
        row(0x148, "WARPSYNC", &[A, P_IN]).forms(&[1]).flow(Synchronize),
        row(0x148, "WARPSYNC", &[P_IN]).forms(&[4]).flow(Synchronize),
        row(0x149, "BRX", &[A.pair(), P_IN]).forms(&[4]).flow(IndirectBranch),
        row(0x14d, "EXIT", &[P_IN]).flow(Exit),
        row(0x14e, "LEPC", &[D.pair()]).role(ProgramCounter),
        row(0x150, "RET", &[A.pair(), P_IN]).forms(&[4]).flow(Return),
        row(0x152, "RPCMOV", &[r(32)]).forms(&[1]).flow(Synchronize),
        row(0x153, "RPCMOV", &[D]).forms(&[1]).flow(Synchronize),
        row(0x155, "BMOV", &[D, Field::read(Barrier, Place::At(24))]).forms(&[1]).variable(),
        row(0x156, "BMOV", &[r(32), Field::read(Barrier, Place::At(24))]).forms(&[1]).variable(),
        row(0x158, "BRXU", &[ur(24).pair(), P_IN]).forms(&[4]).flow(IndirectBranch),
        row(0x15c, "BPT", &[]).flow(Trap),
        row(0x15d, "NANOSLEEP", &[LAST, P_IN]).flow(Synchronize),
    ]
}

/// The first row that describes the word.
pub fn row_of(word: Word, architecture: Architecture) -> Option<&'static Row> {
    static BY_OPCODE: std::sync::LazyLock<Vec<Vec<Row>>> = std::sync::LazyLock::new(|| {
        let mut by_opcode = Vec::from_iter((0..512).map(|_| Vec::new()));
        rows().into_iter().for_each(|row| by_opcode[usize::from(row.opcode)].push(row));
        by_opcode
    });
    BY_OPCODE[usize::from(word.opcode())].iter().find(|row| {
        let (first, last) = row.architectures;
        row.forms >> word.form() & 1 != 0
            && (first..=last).contains(&architecture)
            && (row.condition)(word)
    })
}
