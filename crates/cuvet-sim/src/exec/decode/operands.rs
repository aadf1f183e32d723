//! An instruction's operands, as registers and constants.

use super::steps::vectorized;
use super::symbols::Location;
use super::types::{Kind, Ty};
use super::{Decoded, Decoder, invalid};
use crate::exec::lanes::{Predicate, Value};
use crate::exec::run::{Access, Window};
use crate::exec::softfloat::{Exact, F32, F64, Rounding};
use cuvet_ptx::ast::{Number, Operand, Space};
use cuvet_ptx::ir;

impl<'a> Decoder<'_, 'a> {
    /// The operands, of which there must be `N`.
    pub(super) fn operands<const N: usize>(&self) -> Decoded<&'a [Operand; N]> {
        let operands = self.operands;
        operands.try_into().or_else(|_| self.miscounted(N))
    }

    pub(super) fn miscounted<T>(&self, wanted: usize) -> Decoded<T> {
        invalid(format!("{} operands where {wanted} belong", self.operands.len()))
    }

    /// A value of type `ty`. One that has to be worked out goes through a temporary.
    pub(super) fn source(&mut self, operand: &'a Operand, ty: Ty) -> Decoded<Value> {
        match operand {
            Operand::Number(number) => Ok(self.symbols.constant(ty, immediate(*number, ty))),
            Operand::Not(name) if ty == Ty::PRED => {
                Ok(Value::Predicate(self.named_predicate(name)?.negated_if(true)))
            }
            Operand::Vector(items) if items.len() == 1 => self.source(&items[0], ty),
            Operand::Name(name) => self.named_source(name, 0, ty),
            Operand::Offset(name, offset) => self.named_source(name, *offset as u64, ty),
            _ => invalid("an operand is not a register, a number or a name"),
        }
    }

    /// A 32-bit operand that the IR has singled out, such as a mask.
    pub(super) fn word(&mut self, value: ir::Value<'a>) -> Decoded<Value> {
        match value {
            ir::Value::Constant(number) => Ok(self.symbols.constant(Ty::U32, number as u64)),
            ir::Value::Named(name) => self.named_source(name, 0, Ty::U32),
        }
    }

    pub(super) fn named_source(&mut self, name: &'a str, offset: u64, ty: Ty) -> Decoded<Value> {
        let (base, offset) = if let Some(register) = self.symbols.register(name)? {
            (fitting(register, ty, name)?, offset)
        } else if let Some(Location { address, in_frame, .. }) = self.symbols.location(name)? {
            let address = address.wrapping_add(offset);
            if !in_frame {
                return Ok(self.symbols.constant(ty, address));
            }
            (self.symbols.frame_address, address)
        } else {
            let value = self.symbols.temporary(ty)?;
            self.special(name, value)?;
            (value, offset)
        };
        if offset == 0 && fitting(base, ty, name).is_ok() {
            return Ok(base);
        }
        let sum = self.symbols.temporary(ty)?;
        self.add_constant(sum, base, offset);
        Ok(sum)
    }

    pub(super) fn add_constant(&mut self, sum: Value, base: Value, offset: u64) {
        match (sum.vector::<u64>(), base.vector::<u64>()) {
            (Some(sum), Some(base)) => self.steps.push(vectorized!(|context, mask| {
                let base = base.read(context.registers);
                sum.fill(context.registers, mask, |lane| base[lane].wrapping_add(offset));
                Ok(())
            })),
            _ => self
                .assign((sum, Ty::U64), &[(base, Ty::U64)], move |[x, ..]| x.wrapping_add(offset)),
        }
    }

    pub(super) fn destination(&mut self, operand: &Operand, ty: Ty) -> Decoded<Value> {
        match operand {
            Operand::Name(name) if name == "_" => self.symbols.temporary(ty),
            Operand::Name(name) => self.named_register(name, ty),
            Operand::Vector(items) if items.len() == 1 => self.destination(&items[0], ty),
            _ => invalid("the destination is not a register"),
        }
    }

    /// `d` or `d|p`.
    pub(super) fn destination_pair(
        &mut self,
        operand: &Operand,
        ty: Ty,
    ) -> Decoded<(Value, Option<Predicate>)> {
        let Operand::Pair(first, second) = operand else {
            return Ok((self.destination(operand, ty)?, None));
        };
        Ok((self.destination(first, ty)?, Some(predicate(self.destination(second, Ty::PRED)?)?)))
    }

    fn named_register(&mut self, name: &str, ty: Ty) -> Decoded<Value> {
        match self.symbols.register(name)? {
            Some(register) => fitting(register, ty, name),
            None => invalid(format!("`{name}` is not a declared register")),
        }
    }

    pub(super) fn named_predicate(&mut self, name: &str) -> Decoded<Predicate> {
        predicate(self.named_register(name, Ty::PRED)?)
    }

    pub(super) fn predicate(&mut self, operand: &'a Operand) -> Decoded<Predicate> {
        predicate(self.source(operand, Ty::PRED)?)
    }

    /// The `count` values of `{a, b}`, of a vector register or of a lone operand.
    pub(super) fn elements(
        &mut self,
        operand: &'a Operand,
        count: usize,
        ty: Ty,
        is_destination: bool,
    ) -> Decoded<Vec<Value>> {
        let items = match operand {
            Operand::Vector(items) if items.len() == count => items.as_slice(),
            _ if count == 1 => std::slice::from_ref(operand),
            Operand::Name(name) if count <= 4 => {
                let element = |axis| self.named_register(&format!("{name}.{axis}"), ty);
                return ["x", "y", "z", "w"][..count].iter().map(element).collect();
            }
            _ => return invalid(format!("an operand is not a vector of {count}")),
        };
        let value =
            |item| if is_destination { self.destination(item, ty) } else { self.source(item, ty) };
        items.iter().map(value).collect()
    }

    /// An access of `size` bytes, and whether all lanes are known to reach the same ones.
    pub(super) fn access(&mut self, access: &'a ir::Access, size: u32) -> Decoded<(Access, bool)> {
        let (base, writes, site) =
            (&access.base, access.writes(), self.instruction.statement as u8);
        let (mut window, mut offset) = (window_of(access.space), access.offset as u64);
        let mut register = None;
        if let Some(name) = base {
            register = self.symbols.register(name)?;
            if register.is_none() {
                let Some(location) = self.symbols.location(name)? else {
                    return invalid(format!("`{name}` is not declared"));
                };
                (window, offset) = (location.window, offset.wrapping_add(location.address));
                register = location.in_frame.then_some(self.symbols.frame_address);
            }
        }
        let base = match register {
            Some(Value::Predicate(_)) => return invalid("a predicate is not an address"),
            Some(register) => register,
            None => self.symbols.constant(Ty::U64, 0),
        };
        let is_uniform = register.is_none() && window != Window::Local;
        Ok((Access { window, base, offset, size, writes, site }, is_uniform))
    }
}

pub(super) fn window_of(space: Option<Space>) -> Window {
    match space {
        Some(Space::Global | Space::Const) => Window::Global,
        Some(Space::Shared) => Window::Shared,
        Some(Space::Local) => Window::Local,
        Some(Space::Param) => Window::Parameter,
        Some(Space::Reg) | None => Window::Generic,
    }
}

pub(super) fn predicate(value: Value) -> Decoded<Predicate> {
    match value {
        Value::Predicate(predicate) => Ok(predicate),
        _ => invalid("an operand is not a predicate"),
    }
}

fn fitting(register: Value, ty: Ty, name: &str) -> Decoded<Value> {
    match (register, ty.bits) {
        (Value::Predicate(_), 1) | (Value::Narrow(_), 8..=32) | (Value::Wide(_), 8..) => {
            Ok(register)
        }
        _ => invalid(format!("`{name}` does not fit the instruction's type")),
    }
}

fn immediate(number: Number, ty: Ty) -> u64 {
    let value = match (number, ty.kind) {
        (Number::Int(int), Kind::Float(F32 | F64)) => int as f64,

        (Number::F64(bits), Kind::Float(format)) if format != F64 => f64::from_bits(bits),
        (Number::F64(bits), _) if ty.bits == 32 => f64::from_bits(bits),
        (Number::Int(int), _) => return int as u64,
        // NVIDIA's assembler takes these bits as they are, even for a double.
        (Number::F32(bits), _) => return bits.into(),
        (Number::F64(bits), _) => return bits,
    };
    ty.format().unwrap_or(F32).round(Exact::of(value), Rounding::NearestEven)
}
