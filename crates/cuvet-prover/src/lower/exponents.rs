//! What comparing a float's magnitude says of its exponent. `sinf` and its kin index an array by the
//! exponent of a large angle.

use cuvet_ptx::ast::{self, Number};

use super::builder::Builder;
use crate::slice::{Operand, Operator, Type};

const MANTISSA_BITS: i64 = 23;
const EXPONENT_MASK: i64 = 0xFF;

impl Builder<'_> {
    /// Remembers the exponent of what an `abs.f32` gives, if nothing else writes its result.
    pub fn note_magnitude(&mut self, syntax: &ast::Instruction) -> Option<Operand> {
        let [result, value] = &syntax.operands[..] else { return None };
        let result = self.register(result.name()?)?;
        if syntax.modifiers == ["f32"] && syntax.guard.is_none() && self.has_one_writer(result) {
            let operands = [self.operand(value), Operand::Constant(MANTISSA_BITS)];
            let shifted = self.compute(32, Operator::ShiftRight(Type::unsigned(32)), &operands);
            let exponent =
                self.compute(32, Operator::And, &[shifted, Operand::Constant(EXPONENT_MASK)]);
            self.exponents.insert(result, exponent);
        }
        None
    }

    /// A predicate that is false only if the magnitude's exponent is at least the constant's.
    pub fn magnitude_below(&mut self, syntax: &ast::Instruction) -> Option<Operand> {
        let [_, magnitude, ast::Operand::Number(Number::F32(limit @ ..0x7F80_0000))] =
            &syntax.operands[..]
        else {
            return None;
        };
        let exponent = *self.exponents.get(&self.register(magnitude.name()?)?)?;
        let operands = [exponent, Operand::Constant(i64::from(*limit) >> MANTISSA_BITS)];
        let is_less = self.compute(1, Operator::Less(Type::signed(32)), &operands);
        Some(self.compute(1, Operator::Or, &[is_less, Operand::Unknown]))
    }
}
