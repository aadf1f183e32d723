//! PTX's integer instructions, in a slice's few operators. One with any modifier that is not named
//! here gives `None`, and its result may then be anything.

use cuvet_ptx::ast;

use super::builder::{Builder, integer_type, space};
use crate::slice::Operand::{self, Constant};
use crate::slice::{Operator, Type};

impl Builder<'_> {
    fn sources(&mut self, syntax: &ast::Instruction) -> Vec<Operand> {
        syntax.operands[1..].iter().map(|operand| self.operand(operand)).collect()
    }

    /// Both results of a `setp`.
    pub fn compared(&mut self, syntax: &ast::Instruction) -> Option<[Operand; 2]> {
        let modifiers = Vec::from_iter(syntax.modifiers.iter().map(String::as_str));
        let (relation, combination, ty) = match modifiers[..] {
            [relation, ty] => (relation, None, ty),
            [relation, "and", ty] => (relation, Some(Operator::And), ty),
            [relation, "or", ty] => (relation, Some(Operator::Or), ty),
            _ => return None,
        };
        let (mut ty, sources) = (integer_type(ty)?, self.sources(syntax));
        ty.is_signed &= !matches!(relation, "lo" | "ls" | "hi" | "hs");
        let &[a, b] = sources.first_chunk()?;
        let (operator, operands, is_negated) = match relation {
            "eq" | "ne" => (Operator::Equal(ty), [a, b], relation == "ne"),
            "lt" | "lo" => (Operator::Less(ty), [a, b], false),
            "ge" | "hs" => (Operator::Less(ty), [a, b], true),
            "gt" | "hi" => (Operator::Less(ty), [b, a], false),
            "le" | "ls" => (Operator::Less(ty), [b, a], true),
            _ => return None,
        };
        let plain = self.compute(1, operator, &operands);
        let results = if is_negated { [self.not(plain), plain] } else { [plain, self.not(plain)] };
        let Some(operator) = combination else { return Some(results) };
        let other = *sources.get(2)?;
        Some(results.map(|result| self.compute(1, operator, &[result, other])))
    }

    /// `bits` is the width of the one result.
    pub fn computed(&mut self, syntax: &ast::Instruction, bits: u8) -> Option<Operand> {
        let modifiers = Vec::from_iter(syntax.modifiers.iter().map(String::as_str));
        let (&last, others) = modifiers.split_last()?;
        let ty = if last == "pred" { Type::unsigned(1) } else { integer_type(last)? };
        let (opcode, sources) = (syntax.opcode.as_str(), self.sources(syntax));
        match (opcode, others, &sources[..]) {
            ("cvt", [to], &[value]) => return self.converted(value, ty, integer_type(to)?, bits),
            ("popc" | "clz", [], _) => {
                return Some(self.compute(bits, Operator::Extend(Type::unsigned(7)), &[]));
            }
            _ if bits != if others == ["wide"] { 2 * ty.bits } else { ty.bits } => return None,
            ("mov", [], _) => {
                if let [_, ast::Operand::Vector(parts)] = &syntax.operands[..] {
                    return self.packed(parts, bits);
                }
            }
            _ => {}
        }
        let mut binary = |operator, a, b| Some(self.compute(bits, operator, &[a, b]));
        match (opcode, others, &sources[..]) {
            ("mov", [], &[value]) => Some(value),
            ("add", [] | ["cc"], &[a, b]) => binary(Operator::Add, a, b),
            ("sub", [] | ["cc"], &[a, b]) => binary(Operator::Subtract, a, b),
            ("neg", [], &[value]) => binary(Operator::Subtract, Constant(0), value),
            ("not", [], &[value]) => binary(Operator::Xor, value, Constant(-1)),
            ("and", [], &[a, b]) => binary(Operator::And, a, b),
            ("or", [], &[a, b]) => binary(Operator::Or, a, b),
            ("xor", [], &[a, b]) => binary(Operator::Xor, a, b),
            ("shl", [], &[a, b]) => binary(Operator::ShiftLeft, a, b),
            ("shr", [], &[a, b]) => binary(Operator::ShiftRight(ty), a, b),
            ("div", [], &[a, b]) => binary(Operator::Divide(ty), a, b),
            ("rem", [], &[a, b]) => binary(Operator::Remainder(ty), a, b),
            ("selp", [], [_, _, _]) => Some(self.compute(bits, Operator::Select, &sources)),
            ("min", [], &[a, b]) => Some(self.choose(ty, [a, b], [a, b])),
            ("max", [], &[a, b]) => Some(self.choose(ty, [a, b], [b, a])),
            ("abs", [], &[value]) => {
                let negated = binary(Operator::Subtract, Constant(0), value)?;
                Some(self.choose(ty, [value, Constant(0)], [negated, value]))
            }
            ("mul" | "mul24", [part], &[a, b]) => self.product(opcode, part, ty, [a, b]),
            ("mad" | "mad24", [part], &[a, b, addend]) => {
                let product = self.product(opcode, part, ty, [a, b])?;
                Some(self.compute(bits, Operator::Add, &[product, addend]))
            }
            ("bfe", [], &[value, Constant(start), Constant(length)])
                if is_field(start, length, bits) =>
            {
                let shifted = binary(Operator::ShiftRight(ty), value, Constant(start))?;
                let field = Type { bits: length as u8, ..ty };
                Some(self.compute(bits, Operator::Extend(field), &[shifted]))
            }
            ("bfi", [], &[field, base, Constant(start), Constant(length)])
                if is_field(start, length, bits) =>
            {
                let mask = (u64::MAX >> (64 - length) << start) as i64;
                let shifted = binary(Operator::ShiftLeft, field, Constant(start))?;
                let [new, old] =
                    [shifted, base].map(|it| binary(Operator::And, it, Constant(mask)));
                let cleared = binary(Operator::Subtract, base, old?)?;
                binary(Operator::Add, cleared, new?)
            }
            ("cvta", [named] | ["to", named], &[address]) if bits == 64 => {
                let space = space(ast::Space::named(named)?)?;
                let operator =
                    if others.len() == 1 { Operator::ToGeneric } else { Operator::FromGeneric };
                Some(self.compute(bits, operator(space), &[address]))
            }
            _ => None,
        }
    }

    /// The first choice if the first operand is the lesser, and otherwise the second.
    fn choose(
        &mut self,
        ty: Type,
        operands: [Operand; 2],
        [first, second]: [Operand; 2],
    ) -> Operand {
        let is_less = self.compute(1, Operator::Less(ty), &operands);
        self.compute(ty.bits, Operator::Select, &[first, second, is_less])
    }

    fn product(
        &mut self,
        opcode: &str,
        part: &str,
        ty: Type,
        factors: [Operand; 2],
    ) -> Option<Operand> {
        let (bits, read) = match (opcode.ends_with("24"), part) {
            (false, "lo") => return Some(self.compute(ty.bits, Operator::Multiply, &factors)),
            (false, "hi") => {
                return Some(self.compute(ty.bits, Operator::MultiplyHigh(ty), &factors));
            }
            (false, "wide") => (2 * ty.bits, ty),
            (true, "lo") => (ty.bits, Type { bits: 24, ..ty }),
            _ => return None,
        };
        let factors = factors.map(|factor| self.compute(bits, Operator::Extend(read), &[factor]));
        Some(self.compute(bits, Operator::Multiply, &factors))
    }

    /// A register that is wider than `to` gets the result extended.
    fn converted(&mut self, mut value: Operand, from: Type, to: Type, bits: u8) -> Option<Operand> {
        if from.bits < to.bits {
            value = self.compute(to.bits, Operator::Extend(from), &[value]);
        }
        if to.bits < bits {
            value = self.compute(bits, Operator::Extend(to), &[value]);
        }
        (bits > 1).then_some(value)
    }

    /// The first part gives the lowest bits.
    fn packed(&mut self, parts: &[ast::Operand], bits: u8) -> Option<Operand> {
        let width = [2, 4]
            .contains(&parts.len())
            .then(|| bits / parts.len() as u8)
            .filter(|&it| it >= 8)?;
        let mut sum = Constant(0);
        for part in parts.iter().rev() {
            let part = self.operand(part);
            let part = self.compute(bits, Operator::Extend(Type::unsigned(width)), &[part]);
            let shifted = self.compute(bits, Operator::ShiftLeft, &[sum, Constant(width.into())]);
            sum = self.compute(bits, Operator::Add, &[shifted, part]);
        }
        Some(sum)
    }
}

/// Whether those bits all lie in a register of that width.
fn is_field(start: i64, length: i64, bits: u8) -> bool {
    (0..64).contains(&start) && (1..=i64::from(bits) - start).contains(&length)
}
