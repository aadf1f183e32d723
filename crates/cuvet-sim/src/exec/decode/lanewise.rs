//! Makes a vectorised step from what an instruction does to one lane.
//!
//! Each gives `None` unless the operands are registers of exactly the lanes' width, or constants.

use super::Decoder;
use super::steps::vectorized;
use super::types::Ty;
use crate::exec::lanes::{Element, LANE_BITS, Mask, Vector};
use cuvet_ptx::ast::Operand;
use cuvet_ptx::ir::Opcode;

impl<'a> Decoder<'_, 'a> {
    fn input<T: Element>(&mut self, operand: &'a Operand, ty: Ty) -> Option<Vector<T>> {
        self.source(operand, ty).ok()?.vector()
    }

    fn output<T: Element>(&mut self, operand: &Operand) -> Option<Vector<T>> {
        self.destination(operand, bits_of::<T>()).ok()?.vector()
    }

    pub(super) fn unary<A: Element, D: Element>(
        &mut self,
        f: impl Fn(A) -> D + Shared,
    ) -> Option<()> {
        self.typed_unary(bits_of::<A>(), f)
    }

    pub(super) fn typed_unary<A: Element, D: Element>(
        &mut self,
        ty: Ty,
        f: impl Fn(A) -> D + Shared,
    ) -> Option<()> {
        let [d, a] = self.operands().ok()?;
        let (d, a) = (self.output(d)?, self.input(a, ty)?);
        self.steps.push(vectorized!(|context, mask| {
            let a = a.read(context.registers);
            d.fill(context.registers, mask, |lane| f(a[lane]));
            Ok(())
        }));
        Some(())
    }

    pub(super) fn binary<A: Element, B: Element, D: Element>(
        &mut self,
        f: impl Fn(A, B) -> D + Shared,
    ) -> Option<()> {
        self.typed_binary([bits_of::<A>(), bits_of::<B>()], f)
    }

    pub(super) fn float_binary<T: Element, D: Element>(
        &mut self,
        ty: Ty,
        f: impl Fn(T, T) -> D + Shared,
    ) -> Option<()> {
        self.typed_binary([ty; 2], f)
    }

    fn typed_binary<A: Element, B: Element, D: Element>(
        &mut self,
        types: [Ty; 2],
        f: impl Fn(A, B) -> D + Shared,
    ) -> Option<()> {
        let [d, a, b] = self.operands().ok()?;
        let (d, a, b) = (self.output(d)?, self.input(a, types[0])?, self.input(b, types[1])?);
        self.steps.push(vectorized!(|context, mask| {
            let (a, b) = (a.read(context.registers), b.read(context.registers));
            d.fill(context.registers, mask, |lane| f(a[lane], b[lane]));
            Ok(())
        }));
        Some(())
    }

    pub(super) fn ternary<A: Element, D: Element>(
        &mut self,
        f: impl Fn(A, A, D) -> D + Shared,
    ) -> Option<()> {
        self.typed_ternary([bits_of::<A>(), bits_of::<A>(), bits_of::<D>()], f)
    }

    pub(super) fn typed_ternary<A: Element, C: Element, D: Element>(
        &mut self,
        types: [Ty; 3],
        f: impl Fn(A, A, C) -> D + Shared,
    ) -> Option<()> {
        let [d, a, b, c] = self.operands().ok()?;
        let (d, a) = (self.output(d)?, self.input(a, types[0])?);
        let (b, c) = (self.input(b, types[1])?, self.input(c, types[2])?);
        self.steps.push(vectorized!(|context, mask| {
            let registers = context.registers;
            let (a, b, c) = (a.read(registers), b.read(registers), c.read(registers));
            d.fill(registers, mask, |lane| f(a[lane], b[lane], c[lane]));
            Ok(())
        }));
        Some(())
    }

    pub(super) fn select<T: Element>(&mut self, ty: Ty) -> Option<()> {
        let [d, a, b, c] = self.operands().ok()?;
        let (d, a, b) = (self.output::<T>(d)?, self.input(a, ty)?, self.input(b, ty)?);
        let condition = self.predicate(c).ok()?;
        self.steps.push(vectorized!(|context, mask| {
            let registers = context.registers;
            let (a, b, chosen) = (a.read(registers), b.read(registers), condition.read(registers));
            d.fill(registers, mask, |lane| {
                std::hint::select_unpredictable(chosen & LANE_BITS[lane] != 0, a[lane], b[lane])
            });
            Ok(())
        }));
        Some(())
    }

    pub(super) fn predicate_logic(&mut self) -> Option<()> {
        let (d, a, b) = match (self.opcode, self.operands) {
            (Opcode::Not | Opcode::Mov, [d, a]) => (d, a, a),
            (Opcode::And | Opcode::Or | Opcode::Xor, [d, a, b]) => (d, a, b),
            _ => return None,
        };
        let d = super::operands::predicate(self.destination(d, Ty::PRED).ok()?).ok()?;
        let (a, b) = (self.predicate(a).ok()?, self.predicate(b).ok()?);
        let combine: fn(Mask, Mask) -> Mask = match self.opcode {
            Opcode::Not => |a, _| !a,
            Opcode::Or => |a, b| a | b,
            Opcode::Xor => |a, b| a ^ b,
            _ => |a, b| a & b,
        };
        self.step(move |context, mask| {
            let registers = context.registers;
            d.write(registers, mask, combine(a.read(registers), b.read(registers)));
            Ok(())
        })
        .ok()
    }
}

/// What a closure needs to be part of a step.
pub(super) trait Shared: Send + Sync + 'static {}
impl<T: Send + Sync + 'static> Shared for T {}

fn bits_of<T>() -> Ty {
    if size_of::<T>() == 8 { Ty::U64 } else { Ty::U32 }
}
