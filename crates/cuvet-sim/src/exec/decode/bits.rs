//! Logic, shifts and bit fields.

use super::types::Ty;
use super::{Decoded, Decoder};
use cuvet_ptx::ir::Opcode;

const NOT_FOUND: u64 = u32::MAX as u64;

/// The lowest `count` bits.
fn ones(count: u64) -> u64 {
    !u64::MAX.unbounded_shl(count.min(64) as u32)
}

impl Decoder<'_, '_> {
    pub(super) fn logic(&mut self) -> Decoded {
        let ty = self.ty(|ty| ty.is_integer() || ty == Ty::PRED)?;
        match self.opcode {
            Opcode::And => self.compute(ty, &[ty; 2], |[a, b, ..]| a & b),
            Opcode::Or => self.compute(ty, &[ty; 2], |[a, b, ..]| a | b),
            Opcode::Xor => self.compute(ty, &[ty; 2], |[a, b, ..]| a ^ b),
            Opcode::Not => self.compute(ty, &[ty], |[a, ..]| !a),
            Opcode::Cnot => self.compute(ty, &[ty], |[a, ..]| (a == 0).into()),
            _ => {
                self.require_all_taken()?;
                self.compute(ty, &[ty; 4], |[a, b, c, table]| {
                    let as_in = |row: u64, column: u64, bits: u64| {
                        if row & column == 0 { !bits } else { bits }
                    };
                    let rows = (0..8).filter(|row| table >> row & 1 != 0);
                    rows.fold(0, |any, row| {
                        any | as_in(row, 4, a) & as_in(row, 2, b) & as_in(row, 1, c)
                    })
                })
            }
        }
    }

    pub(super) fn shift(&mut self) -> Decoded {
        let ty = self.ty(Ty::is_integer)?;
        match self.opcode {
            Opcode::Shl => self.compute(ty, &[ty, Ty::U32], |[a, n, ..]| a.unbounded_shl(n as u32)),
            Opcode::Shr => self
                .compute(ty, &[ty, Ty::U32], move |[a, n, ..]| (ty.number(a) >> n.min(64)) as u64),
            _ => {
                let is_left = self.one_of(&["l", "r"])? == "l";
                let clamps = self.one_of(&["clamp", "wrap"])? == "clamp";
                self.compute(ty, &[Ty::U32; 3], move |[low, high, n, _]| {
                    let n = if clamps { n.min(32) } else { n % 32 };
                    (high << 32 | low) >> if is_left { 32 - n } else { n }
                })
            }
        }
    }

    pub(super) fn bit_search(&mut self) -> Decoded {
        let ty = self.ty(Ty::is_integer)?;
        let spare = 64 - ty.bits;
        match self.opcode {
            Opcode::Popc => self.compute(Ty::U32, &[ty], |[a, ..]| a.count_ones().into()),
            Opcode::Clz => self.compute(Ty::U32, &[ty], move |[a, ..]| {
                ((a & ty.mask()).leading_zeros() - spare).into()
            }),
            Opcode::Brev => self.compute(ty, &[ty], move |[a, ..]| a.reverse_bits() >> spare),
            Opcode::Bfind => {
                let from_top = self.flag("shiftamt");
                self.compute(Ty::U32, &[ty], move |[a, ..]| {
                    let bit = if ty.number(a) < 0 { !a } else { a }.checked_ilog2();
                    bit.map_or(NOT_FOUND, |bit| {
                        if from_top { ty.bits - 1 - bit } else { bit }.into()
                    })
                })
            }
            _ => self.compute(Ty::U32, &[Ty::U32, Ty::U32, Ty::S32], |[mask, base, offset, _]| {
                let is_set = |bit: &u64| *bit < 32 && mask >> bit & 1 != 0;
                let skipped = (offset as i64).unsigned_abs().saturating_sub(1) as usize;
                let found = match offset as i64 {
                    0 => Some(base).filter(is_set),
                    1.. => (base..32).filter(is_set).nth(skipped),
                    _ => (0..=base.min(31)).rev().filter(is_set).nth(skipped),
                };
                found.unwrap_or(NOT_FOUND)
            }),
        }
    }

    pub(super) fn bit_field(&mut self) -> Decoded {
        let ty = self.ty(Ty::is_integer)?;
        // The manual says that positions and lengths are cut to 8 bits; for 64-bit fields they are not.
        let cut = if ty.bits == 64 { NOT_FOUND } else { 0xff };
        match self.opcode {
            Opcode::Bfe => {
                self.compute(ty, &[ty, Ty::U32, Ty::U32], move |[a, position, length, _]| {
                    let shifted = (ty.number(a) >> (position & cut).min(64)) as u64;
                    match (length & cut).min(64) {
                        0 => 0,
                        length => Ty::new(ty.kind, length as u32).extend(shifted),
                    }
                })
            }
            Opcode::Bfi => {
                self.compute(ty, &[ty, ty, Ty::U32, Ty::U32], move |[a, b, position, length]| {
                    let place = |bits: u64| bits.unbounded_shl((position & cut) as u32);
                    let field = place(ones(length & cut));
                    b & !field | place(a) & field
                })
            }
            opcode => {
                let clamps = self.one_of(&["clamp", "wrap"])? == "clamp";
                let limit = move |n: u64| if clamps { n.min(32) } else { n % 32 };
                if opcode == Opcode::Bmsk {
                    return self
                        .compute(ty, &[Ty::U32; 2], move |[a, b, ..]| ones(limit(b)) << limit(a));
                }
                self.compute(ty, &[ty, Ty::U32], move |[a, width, ..]| match limit(width) {
                    0 => 0,
                    width => Ty::new(ty.kind, width as u32).extend(a),
                })
            }
        }
    }

    pub(super) fn permute(&mut self) -> Decoded {
        let ty = self.ty(Ty::is_integer32)?;
        // Each mode is four fixed selectors, chosen by the low bits of `c`.
        let selectors = self.take(|mode| match mode {
            "f4e" => Some([0x3210, 0x4321, 0x5432, 0x6543]),
            "b4e" => Some([0x5670, 0x6701, 0x7012, 0x0123]),
            "rc8" => Some([0x0000, 0x1111, 0x2222, 0x3333]),
            "ecl" => Some([0x3210, 0x3211, 0x3222, 0x3333]),
            "ecr" => Some([0x0000, 0x1110, 0x2210, 0x3210]),
            "rc16" => Some([0x1010, 0x3232, 0x1010, 0x3232]),
            _ => None,
        });
        self.compute(ty, &[Ty::U32; 3], move |[a, b, c, _]| {
            let selector = selectors.map_or(c, |selectors| selectors[c as usize % 4]);
            let pick = |nibble: u64| {
                let byte = (b << 32 | a) >> (nibble % 8 * 8) & 0xff;
                if nibble & 8 == 0 { byte } else { (byte >> 7) * 0xff }
            };
            (0..4).fold(0, |word, index| word | pick(selector >> (4 * index)) << (8 * index))
        })
    }
}
