//! One instruction's checks, and its results.

use cuvet_ptx::ast;
use cuvet_ptx::ir::{self, Size};

use super::builder::{Builder, integer_type, space};
use crate::slice::{Access, Operand, Operator, Register, Step, Type};

impl Builder<'_> {
    pub fn instruction(&mut self, index: usize) {
        let instruction = &self.function.instructions[index];
        let (syntax, guard) = (instruction.syntax, self.guard(instruction.syntax));
        let check = |access| Step::Check { instruction: index as u32, guard, access };
        if !self.callees.is_understood(instruction, 0) {
            self.steps.push(check(None));
        }
        for access in instruction.accesses.iter().flatten() {
            let access = self.access(access);
            self.steps.push(check(access));
        }
        let first_step = self.steps.len();
        let known = self.results(syntax).unwrap_or_default();
        let mut assignments = Vec::new();
        for &result in &instruction.results {
            let result = result as Register;
            let value = known.iter().find(|(own, _)| *own == result).map(|(_, value)| *value);
            let mut value = value.unwrap_or(Operand::Unknown);
            if let Some((predicate, is_true)) = guard {
                let (old, bits) = (Operand::Register(result), self.width(result));
                let new = self.compute(bits, Operator::Move, &[value]);
                let [first, second] = if is_true { [new, old] } else { [old, new] };
                value = self.compute(
                    bits,
                    Operator::Select,
                    &[first, second, Operand::Register(predicate)],
                );
            }
            assignments.push((result, value));
        }
        // A lone result is computed in its own register.
        if let (&[(result, value)], Some(&Step::Assign(last, operator, operands))) =
            (&assignments[..], self.steps[first_step..].last())
            && value == Operand::Register(last)
            && self.width(last) == self.width(result)
        {
            self.steps.pop();
            return self.steps.push(Step::Assign(result, operator, operands));
        }
        self.steps.extend(assignments.into_iter().map(|(result, value)| {
            Step::Assign(result, Operator::Move, [value, Operand::Unknown, Operand::Unknown])
        }));
    }

    /// Where the size varies by a predicate or by the lane, it is taken at its largest.
    fn access(&mut self, access: &ir::Access) -> Option<Access> {
        let bytes = match &access.size {
            Size::Fixed(bytes) | Size::Unless { bytes, .. } => Operand::Constant((*bytes).into()),
            Size::Rows { .. } => Operand::Constant(16),
            Size::Register(bytes) => self.named(bytes),
            Size::Tile { stride, step, last } => {
                let stride = stride.parse().map_or_else(|_| self.named(stride), Operand::Constant);
                let [step, last] = [step, last].map(|it| Operand::Constant((*it).into()));
                let lines = self.compute(32, Operator::Multiply, &[stride, step]);
                self.compute(32, Operator::Add, &[lines, last])
            }
        };
        let space = match access.space {
            Some(named) => Some(space(named)?),
            None => None,
        };
        let base = self.named(access.base.as_ref()?);
        Some(Access { base, offset: access.offset, space, bytes, alignment: access.align.max(1) })
    }

    /// The values of those of its results that are understood. Where there are several, each value is
    /// in a new register.
    fn results(&mut self, syntax: &ast::Instruction) -> Option<Vec<(Register, Operand)>> {
        let mut names = Vec::new();
        syntax.operands.first()?.for_each_name(&mut |name| names.push(name));
        let results = Vec::from_iter(names.into_iter().map(|name| self.register(name)));
        let bits = self.width(results.iter().find_map(|it| *it)?);
        if results.iter().flatten().any(|&it| self.width(it) != bits) {
            return None;
        }
        let values = match (syntax.opcode.as_str(), &syntax.operands[..]) {
            ("ld" | "ldu", _) => self.loaded(syntax, results.len(), bits)?,
            ("abs", _) if syntax.has("f32") => vec![self.note_magnitude(syntax)?],
            ("setp", _)
                if syntax.modifiers == ["ltu", "f32"] || syntax.modifiers == ["lt", "f32"] =>
            {
                vec![self.magnitude_below(syntax)?]
            }
            ("setp", _) => self.compared(syntax)?.to_vec(),
            ("mov", [ast::Operand::Vector(parts), whole]) => {
                self.unpacked(syntax, whole, parts.len(), bits)?
            }
            (_, [ast::Operand::Name(_), ..]) => vec![self.computed(syntax, bits)?],
            _ => return None,
        };
        Some(
            results
                .into_iter()
                .zip(values)
                .filter_map(|(result, value)| Some((result?, value)))
                .collect(),
        )
    }

    fn loaded(
        &mut self,
        syntax: &ast::Instruction,
        lanes: usize,
        bits: u8,
    ) -> Option<Vec<Operand>> {
        let ty = integer_type(syntax.modifiers.last()?).filter(|ty| ty.bits <= bits)?;
        let is_parameter =
            syntax.modifiers.iter().any(|it| ast::Space::named(it) == Some(ast::Space::Param));
        let lane = |lane: usize| {
            let field = match syntax.operands.get(1) {
                Some(ast::Operand::Address { base: Some(base), offset }) if is_parameter => self
                    .field(
                        base,
                        offset.saturating_add(lane as i64 * i64::from(ty.bits / 8)),
                        ty.bits / 8,
                    ),
                _ => None,
            };
            let operator = if ty.bits < bits { Operator::Extend(ty) } else { Operator::Move };
            self.compute(bits, operator, field.as_slice())
        };
        Some((0..lanes).map(lane).collect())
    }

    fn unpacked(
        &mut self,
        syntax: &ast::Instruction,
        whole: &ast::Operand,
        count: usize,
        bits: u8,
    ) -> Option<Vec<Operand>> {
        let ty = integer_type(syntax.modifiers.last()?)?;
        if usize::from(ty.bits) != count * usize::from(bits) {
            return None;
        }
        let whole = self.operand(whole);
        let part = |index: usize| match index as i64 * i64::from(bits) {
            0 => self.compute(bits, Operator::Move, &[whole]),
            distance => {
                let shift = Operator::ShiftRight(Type::signed(ty.bits));
                self.compute(ty.bits, shift, &[whole, Operand::Constant(distance)])
            }
        };
        Some((0..count).map(part).collect())
    }
}
