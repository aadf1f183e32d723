//! Holds an access to its pointer's bounds.

use super::value::{Base, Value};
use super::walker::Walker;
use crate::launch::Argument;
use crate::slice::{Access, Guard, Operand, Space, Type};
use crate::solver::{Condition, Facts, Linear};

impl Walker<'_> {
    /// Whether the access is safe, or no thread gets to it.
    pub fn check(
        &mut self,
        facts: &mut Facts,
        guard: Option<Guard>,
        access: Option<Access>,
    ) -> bool {
        if let Some(guard) = guard {
            let mut facts = facts.clone();
            let is_possible = facts.assume(&self.symbols, &self.condition(guard));
            return !is_possible || self.check(&mut facts, None, access);
        }
        access.is_some_and(|access| self.hold(facts, access).is_some())
            || facts.refutes(&self.symbols, &Condition::True)
    }

    fn hold(&mut self, facts: &mut Facts, access: Access) -> Option<()> {
        let (Value::Pointer(base, offset), Value::Number(bytes)) =
            (self.value(access.base), self.value(access.bytes))
        else {
            return None;
        };
        let bits = access.base.register().map_or(64, |it| self.slice.widths[it as usize]);
        let is_in_space = match (self.space(base), access.space) {
            (Some(Space::Global), None | Some(Space::Global)) | (None, None) => bits == 64,
            // A variable's name stands for its generic address where that is wanted.
            (Some(_), None) => matches!(access.base, Operand::Variable(_)),
            (own, used) => own == used && bits >= 32,
        };
        let start = facts.simplified(&offset).shifted(access.offset.into()).wrapped(bits);
        let alignment = i128::from(access.alignment);
        let address = start.clone().shifted(self.low_bits(base, alignment - 1)?);
        if !is_in_space || address.divisor() % alignment != 0 {
            return None;
        }
        let (before, after) = self.room(base)?;
        let end = start.plus(&self.integers(facts).read(&bytes, Type::unsigned(32)))?;
        let (before, after) =
            (self.bound(facts, &start.negated(), before)?, self.bound(facts, &end, after)?);
        if let Base::Argument(index) = base {
            let need = &mut self.needs[index as usize];
            need.bytes_before = need.bytes_before.max(before);
            need.bytes_after = need.bytes_after.max(after);
        }
        Some(())
    }

    /// The bytes before and after the base.
    fn room(&self, base: Base) -> Option<(u64, u64)> {
        match base {
            Base::Variable { index, .. } => {
                let bytes = self.slice.variables[index as usize].bytes;
                Some((0, bytes.unwrap_or(self.launch.shared_bytes.into())))
            }
            Base::Argument(index) => match self.launch.arguments[index as usize] {
                Argument::Pointer(room) => Some((room.bytes_before, room.bytes_after)),
                Argument::Number(_) => None,
            },
        }
    }

    /// A number that the value never passes, if `limit` is one. It tries the quickest ways first.
    fn bound(&self, facts: &Facts, value: &Linear, limit: u64) -> Option<u64> {
        let fitting = |highest: i128| u64::try_from(highest.max(0)).ok().filter(|&it| it <= limit);
        let is_passed = || Condition::less(&Linear::constant(limit.into()), value);
        (facts.loose_range(&self.symbols, value).and_then(|range| fitting(range.high)))
            .or_else(|| fitting(facts.highest(&self.symbols, value)?))
            .or_else(|| facts.refutes(&self.symbols, &is_passed()).then_some(limit))
    }
}
