//! Each operator, on numbers, pointers and predicates.

use super::bitwise::filled;
use super::join::join;
use super::value::{Base, Path, Value};
use super::walker::Walker;
use crate::slice::{Operand, Operator, Space, Type};
use crate::solver::{Condition, Facts, Linear, Range};

/// An address in shared, local or constant memory does not wrap with these offsets.
const PRIVATE_OFFSETS: Range = Range { low: 0, high: 1 << 24 };
/// Nor does one in global memory with these, and it is not null.
const GLOBAL_OFFSETS: Range = Range { low: -(1 << 31), high: 1 << 60 };

impl Walker<'_> {
    pub fn evaluate(
        &mut self,
        facts: &mut Facts,
        operator: Operator,
        [first, second, third]: [Operand; 3],
        bits: u8,
    ) -> Value {
        let (a, b) = (self.value(first), self.value(second));
        let result = match operator {
            Operator::Move => Some(a),
            Operator::Select => self.select(facts, &self.value(third), [a, b]),
            Operator::Less(ty) => self.less(facts, &a, &b, ty),
            Operator::Equal(ty) => self.equal(facts, &a, &b, ty),
            _ if bits == 1 => Some(logic(operator, &a, &b)),
            _ if matches!(a, Value::Pointer(..)) || matches!(b, Value::Pointer(..)) => {
                self.on_pointers(facts, operator, &a, &b, bits)
            }
            _ => {
                let ty = if let Operator::Extend(ty) = operator { ty } else { Type::signed(bits) };
                let a = self.number(a, ty);
                let b = if second == Operand::Unknown {
                    None
                } else {
                    Some(self.number(b, Type::signed(64)))
                };
                self.on_numbers(facts, operator, &a, b.as_ref(), bits).map(Value::Number)
            }
        };
        match result {
            Some(Value::Number(number)) if bits == 1 => Value::Number(number),
            Some(Value::Number(number)) => Value::Number(number.wrapped(bits)),
            Some(Value::Pointer(base, offset)) if bits > 1 => {
                Value::Pointer(base, offset.wrapped(bits))
            }
            Some(predicate @ Value::Predicate { .. }) => predicate,
            _ => self.any_value(bits),
        }
    }

    /// A number gets a symbol, so that what is learnt of it later is remembered.
    pub fn any_value(&mut self, bits: u8) -> Value {
        match bits {
            1 => Value::Unknown,
            _ => Value::Number(self.symbols.add(Type::signed(bits).range())),
        }
    }

    fn number(&mut self, value: Value, ty: Type) -> Linear {
        match value {
            Value::Number(number) => number,
            _ => self.symbols.add(ty.range()),
        }
    }

    fn on_numbers(
        &mut self,
        facts: &mut Facts,
        operator: Operator,
        a: &Linear,
        b: Option<&Linear>,
        bits: u8,
    ) -> Option<Linear> {
        let mut integers = self.integers(facts);
        if let Operator::Extend(ty) = operator {
            return Some(if ty.bits >= bits { a.clone() } else { integers.read(a, ty) });
        }
        let b = b?;
        let mut read_both = |ty| [a, b].map(|it| integers.read(it, ty));
        match operator {
            Operator::MultiplyHigh(ty) => {
                let [a, b] = read_both(ty);
                let product = integers.product(&a, &b)?;
                integers.quotient(&product, 1 << ty.bits)
            }
            Operator::Divide(ty) => {
                let [a, b] = read_both(ty);
                integers.divide(&a, &b)
            }
            Operator::Remainder(ty) => {
                let [a, b] = read_both(ty);
                integers.remainder(&a, &b)
            }
            Operator::Add => a.plus(b),
            Operator::Subtract => a.minus(b),
            Operator::Multiply => integers.product(a, b),
            Operator::ShiftLeft => integers.shift_left(a, b, bits),
            Operator::ShiftRight(ty) => integers.shift_right(a, b, ty),
            Operator::And => integers.and(a, b, bits),
            Operator::Xor if b.clone().wrapped(bits).as_constant() == Some(-1) => {
                Some(a.negated().shifted(-1))
            }
            Operator::Or | Operator::Xor => integers.or([a, b], operator == Operator::Xor, bits),
            _ => None,
        }
    }

    fn on_pointers(
        &mut self,
        facts: &mut Facts,
        operator: Operator,
        a: &Value,
        b: &Value,
        bits: u8,
    ) -> Option<Value> {
        use Value::{Number, Pointer};
        Some(match (operator, a, b) {
            (Operator::Add, Pointer(base, offset), Number(step))
            | (Operator::Add, Number(step), Pointer(base, offset)) => {
                Pointer(*base, offset.plus(step)?)
            }
            (Operator::Subtract, Pointer(base, offset), Number(step)) => {
                Pointer(*base, offset.minus(step)?)
            }
            (Operator::Subtract, Pointer(base, a), Pointer(other, b)) if base == other => {
                Number(a.minus(b)?)
            }
            (Operator::Extend(ty), Pointer(base, offset), _) => {
                let offset = offset.clone().wrapped(ty.bits);
                let is_kept = ty.bits >= bits || self.is_ordered(facts, *base, &offset, ty.bits);
                is_kept.then_some(Pointer(*base, offset))?
            }
            (
                Operator::ToGeneric(space) | Operator::FromGeneric(space),
                Pointer(base, offset),
                _,
            ) => {
                let is_generic = operator == Operator::ToGeneric(space);
                Pointer(self.convert(facts, (*base, offset), space, is_generic)?, offset.clone())
            }
            (Operator::And | Operator::Or, Pointer(base, offset), Number(mask)) => {
                let mask = mask.clone().wrapped(bits).as_constant()?;
                let low_mask = if mask < 0 { !mask } else { mask };
                let address = offset.clone().shifted(self.low_bits(*base, filled(low_mask))?);
                let low = self.integers(facts).and(&address, &Linear::constant(low_mask), bits)?;
                match operator {
                    Operator::And if mask < 0 => Pointer(*base, offset.minus(&low)?),
                    Operator::And => Number(low),
                    _ if mask < 0 => return None,
                    _ => Pointer(*base, offset.minus(&low)?.shifted(mask)),
                }
            }
            _ => return None,
        })
    }

    /// The base, as a generic address or as one in `space`.
    fn convert(
        &mut self,
        facts: &mut Facts,
        (base, offset): (Base, &Linear),
        space: Space,
        is_generic: bool,
    ) -> Option<Base> {
        match base {
            _ if space == Space::Global => (self.space(base) == Some(space)).then_some(base),
            Base::Variable { index, is_generic: was_generic } => {
                let is_right = was_generic != is_generic
                    && self.slice.variables[index as usize].space == space
                    && (self.is_guessing
                        || self.integers(facts).is_within(offset, PRIVATE_OFFSETS));
                is_right.then_some(Base::Variable { index, is_generic })
            }
            Base::Argument(_) => None,
        }
    }

    /// Whether that many bits hold the whole address, with no wrap.
    fn is_ordered(&mut self, facts: &mut Facts, base: Base, offset: &Linear, bits: u8) -> bool {
        let (needed_bits, offsets) = match self.space(base) {
            Some(Space::Global) => (64, GLOBAL_OFFSETS),
            Some(_) => (32, PRIVATE_OFFSETS),
            None => (64, PRIVATE_OFFSETS),
        };
        bits >= needed_bits && (self.is_guessing || self.integers(facts).is_within(offset, offsets))
    }

    fn select(
        &mut self,
        facts: &mut Facts,
        predicate: &Value,
        [a, b]: [Value; 2],
    ) -> Option<Value> {
        let paths = [(true, a), (false, b)].map(|(is_true, value)| {
            let mut facts = facts.clone();
            let is_possible = facts.assume(&self.symbols, &predicate.when(is_true));
            is_possible.then(|| Path { facts, values: vec![value] })
        });
        let mut path = match paths {
            [Some(first), Some(second)] => join(&mut self.symbols, first, second),
            [first, second] => return first.or(second)?.values.pop(),
        };
        *facts = path.facts;
        path.values.pop()
    }

    fn less(&mut self, facts: &mut Facts, a: &Value, b: &Value, ty: Type) -> Option<Value> {
        let ((base, a), (other, b)) = (a.parts()?, b.parts()?);
        let ordered = |a: &Linear, b: &Linear| Value::Predicate {
            holds: Condition::less(a, b),
            fails: Condition::at_most(b, a),
        };
        if base != other {
            return None;
        }
        if let Some(base) = base {
            let mut is_ordered = |offset| self.is_ordered(facts, base, offset, ty.bits);
            return (is_ordered(a) && is_ordered(b)).then(|| ordered(a, b));
        }
        let (mut integers, signed) = (self.integers(facts), Type::signed(ty.bits).range());
        // Compilers test both ends of a range by one comparison without sign.
        if !ty.is_signed && !integers.is_guessing {
            let positive = Range::new(0, signed.high);
            let [is_a_positive, is_b_positive] = [a, b].map(|it| integers.is_within(it, positive));
            let (zero, [less, at_most]) =
                (Linear::default(), [Condition::less, Condition::at_most]);
            if is_b_positive && !is_a_positive && integers.is_within(a, signed) {
                let holds = Condition::all([at_most(&zero, a), less(a, b)]);
                return Some(Value::Predicate {
                    holds,
                    fails: Condition::any([less(a, &zero), at_most(b, a)]),
                });
            }
            if is_a_positive && !is_b_positive && integers.is_within(b, signed) {
                let holds = Condition::any([less(b, &zero), less(a, b)]);
                return Some(Value::Predicate {
                    holds,
                    fails: Condition::all([at_most(&zero, b), at_most(b, a)]),
                });
            }
        }
        let [a, b] = [a, b].map(|it| integers.read(it, ty));
        Some(ordered(&a, &b))
    }

    fn equal(&mut self, facts: &mut Facts, a: &Value, b: &Value, ty: Type) -> Option<Value> {
        let (((base, a), (other, b)), zero) = ((a.parts()?, b.parts()?), Linear::default());
        if let (Some(base), None) = (base, other) {
            let is_null_test = matches!(base, Base::Argument(_)) && *b == zero;
            return (is_null_test && self.is_ordered(facts, base, a, ty.bits))
                .then_some(Value::Number(zero));
        }
        let difference = Some(a.minus(b)?.wrapped(ty.bits)).filter(|_| base == other)?;
        let (mut integers, highest) = (self.integers(facts), Type::unsigned(ty.bits).range().high);
        let difference = match integers.is_within(&difference, Range::new(-highest, highest)) {
            true => difference,
            false => integers.read(&difference, Type::signed(ty.bits)),
        };
        let fails = [Condition::less(&difference, &zero), Condition::less(&zero, &difference)];
        Some(Value::Predicate {
            holds: Condition::equal(&difference, &zero),
            fails: Condition::any(fails),
        })
    }
}

fn logic(operator: Operator, a: &Value, b: &Value) -> Value {
    let both = |first, second| Condition::all([a.when(first), b.when(second)]);
    let either = |is_true| Condition::any([a.when(is_true), b.when(is_true)]);
    let (holds, fails) = match operator {
        Operator::And => (both(true, true), either(false)),
        Operator::Or => (either(true), both(false, false)),
        Operator::Xor => (
            Condition::any([both(true, false), both(false, true)]),
            Condition::any([both(true, true), both(false, false)]),
        ),
        _ => return Value::Unknown,
    };
    Value::Predicate { holds, fails }
}
