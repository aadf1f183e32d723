//! Integer arithmetic.

use super::types::{Kind, Ty};
use super::{Decoded, Decoder};
use cuvet_ptx::ir::Opcode;

impl Decoder<'_, '_> {
    pub(super) fn integer(&mut self) -> Decoded {
        let ty = self.ty(|ty| matches!(ty.kind, Kind::Signed | Kind::Unsigned))?;
        let (arity, operation): (_, fn(i128, i128, i128) -> i128) = match self.opcode {
            Opcode::Add => (2, |a, b, _| a + b),
            Opcode::Sub => (2, |a, b, _| a - b),
            Opcode::Div => (2, |a, b, _| a.checked_div(b).unwrap_or(-1)),
            Opcode::Rem => (2, |a, b, _| a.checked_rem(b).unwrap_or(-1)),
            Opcode::Min => (2, |a, b, _| a.min(b)),
            Opcode::Max => (2, |a, b, _| a.max(b)),
            Opcode::Abs => (1, |a, _, _| a.abs()),
            Opcode::Neg => (1, |a, _, _| -a),
            _ => (3, |a, b, c| (a - b).abs() + c),
        };
        let (saturates, clamps_at_zero) = (self.flag("sat"), self.flag("relu"));
        self.compute(ty, &[ty; 3][..arity], move |operands| {
            ty.each(operands, |operands| {
                let [a, b, c, _] = operands.map(|bits| ty.number(bits));
                let result = operation(a, b, c);
                let result = if clamps_at_zero { result.max(0) } else { result };
                if saturates { ty.saturate(result) } else { result as u64 }
            })
        })
    }

    pub(super) fn multiply(&mut self) -> Decoded {
        let (ty, part) = (self.ty(Ty::is_integer)?, self.one_of(&["lo", "hi", "wide"])?);
        self.require(part != "wide" || ty.bits < 64)?;
        let result = if part == "wide" { Ty::new(ty.kind, 2 * ty.bits) } else { ty };
        let is_short = matches!(self.opcode, Opcode::Mul24 | Opcode::Mad24);
        let factor = if is_short { Ty::new(ty.kind, 24) } else { ty };
        let shift = match part {
            "hi" if is_short => 16,
            "hi" => ty.bits,
            _ => 0,
        };
        let saturates = self.flag("sat");
        let arity = if matches!(self.opcode, Opcode::Mad | Opcode::Mad24) { 3 } else { 2 };
        self.compute(result, &[ty, ty, result][..arity], move |[a, b, c, _]| {
            let product = result.extend(product(factor, a, b, shift));
            let sum = result.number(product) + result.number(c);
            if saturates { result.saturate(sum) } else { sum as u64 }
        })
    }

    /// `add.cc`, `addc` and their kin.
    pub(super) fn with_carry(&mut self) -> Decoded {
        let ty = self.ty(Ty::is_integer)?;
        let (carries_in, carries_out) =
            (matches!(self.opcode, Opcode::Addc | Opcode::Subc | Opcode::Madc), self.flag("cc"));
        let (d, a, factor, b) = if matches!(self.opcode, Opcode::Mad | Opcode::Madc) {
            let shift = if self.one_of(&["lo", "hi"])? == "hi" { ty.bits } else { 0 };
            let [d, a, b, c] = self.operands()?;
            (d, a, Some((self.source(b, ty)?, shift)), c)
        } else {
            let [d, a, b] = self.operands()?;
            (d, a, None, b)
        };
        let (d, a, b) = (self.destination(d, ty)?, self.source(a, ty)?, self.source(b, ty)?);
        let (carry, subtracts) =
            (self.symbols.carry()?, matches!(self.opcode, Opcode::Sub | Opcode::Subc));
        self.each_lane(move |context, lane| {
            let registers = context.registers;
            let mut first = a.get(registers, lane);
            if let Some((factor, shift)) = factor {
                first = product(ty, first, factor.get(registers, lane), shift);
            }
            // As in the hardware, subtraction adds the complement, and no carry means a borrow.
            let second = if subtracts { !b.get(registers, lane) } else { b.get(registers, lane) };
            let third = if carries_in { carry.get(registers, lane) & 1 } else { subtracts.into() };
            let sum: u128 = [first, second, third].map(|x| u128::from(x & ty.mask())).iter().sum();
            d.set(registers, lane, sum as u64);
            if carries_out {
                carry.set(registers, lane, (sum >> ty.bits) as u64);
            }
            Ok(())
        })
    }

    /// The video instructions on two or four packed numbers, with no selectors on their operands.
    pub(super) fn packed_video(&mut self) -> Decoded {
        let opcode = &self.instruction.syntax.opcode;
        let (name, bits) = match (opcode.strip_suffix('2'), opcode.strip_suffix('4')) {
            (Some(name), _) => (name, 16),
            (_, Some(name)) => (name, 8),
            _ => return self.unsupported(),
        };
        let mut part = || self.ty(Ty::is_integer32).map(|ty| Ty::new(ty.kind, bits));
        let (result, left, right) = (part()?, part()?, part()?);
        let operation: fn(i128, i128) -> i128 = match name {
            "vadd" => |a, b| a + b,
            "vsub" => |a, b| a - b,
            "vmin" => i128::min,
            "vmax" => i128::max,
            "vabsdiff" => |a, b| (a - b).abs(),
            _ => return self.unsupported(),
        };
        let (saturates, accumulates) = (self.flag("sat"), self.flag("add"));
        let least = result.number(result.extend(1 << (bits - 1))).min(0);
        let most = least + i128::from(result.mask());
        self.compute(Ty::U32, &[Ty::U32; 3], move |[a, b, c, _]| {
            let parts = (0..32).step_by(bits as usize).map(|shift| {
                let value = operation(
                    left.number(left.extend(a >> shift)),
                    right.number(right.extend(b >> shift)),
                );
                let value = if saturates { value.clamp(least, most) } else { value } as u64;
                if accumulates { value } else { (value & result.mask()) << shift }
            });
            parts.fold(if accumulates { c } else { 0 }, u64::wrapping_add)
        })
    }

    pub(super) fn dot_product(&mut self) -> Decoded {
        let (left, right) = (self.ty(Ty::is_integer32)?, self.ty(Ty::is_integer32)?);
        let (terms, skipped) = match self.opcode {
            Opcode::Dp4a => (4, 0),
            _ => (2, if self.one_of(&["lo", "hi"])? == "hi" { 16 } else { 0 }),
        };
        let (left, right) = (Ty::new(left.kind, 32 / terms), Ty::new(right.kind, 8));
        self.compute(Ty::U32, &[Ty::U32; 3], move |[a, b, c, _]| {
            let term = |i| {
                left.extend(a >> (i * left.bits)).wrapping_mul(right.extend(b >> (skipped + i * 8)))
            };
            (0..terms).map(term).fold(c, u64::wrapping_add)
        })
    }
}

/// The full product of two values of type `ty`, from bit `shift` up.
fn product(ty: Ty, a: u64, b: u64, shift: u32) -> u64 {
    (ty.number(ty.extend(a)).wrapping_mul(ty.number(ty.extend(b))) >> shift) as u64
}
