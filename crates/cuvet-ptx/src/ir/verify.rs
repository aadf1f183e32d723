//! What the passes take for granted of a function.

use super::{Function, Instruction, Op, Value, Width};

const BARRIERS: i64 = 16;

impl Function<'_> {
    /// Says what is wrong with it, if anything.
    pub fn verify(&self) -> Result<(), String> {
        if let Some(label) = self.bad_labels.first() {
            return Err(format!("it branches to `{label}`, which it does not define exactly once"));
        }
        for instruction in &self.instructions {
            if let Some(fault) = self.fault_of(instruction) {
                return Err(format!("`{}` {fault}", instruction.syntax));
            }
        }
        Ok(())
    }

    fn fault_of(&self, instruction: &Instruction) -> Option<&'static str> {
        let width_of = |name: &str| {
            let mut inputs = instruction.inputs.iter().map(|&input| self.registers[input]);
            inputs.find(|(own, _)| *own == name).map(|(_, width)| width)
        };
        let is_word = |value: Value| match value {
            Value::Constant(_) => true,
            Value::Named(name) => width_of(name).is_none_or(|width| width == Width::Word),
        };
        let guard = instruction.syntax.guard.as_ref();
        if guard.is_some_and(|guard| width_of(&guard.predicate) != Some(Width::Predicate)) {
            return Some("is guarded by something that is no predicate");
        }
        let count = instruction.accesses.as_ref().map(Vec::len);
        match instruction.op {
            op if op.order().is_some() && count != Some(1) => Some("has no one address and size"),
            Op::Copy if count != Some(2) => Some("has no source, destination and size"),
            Op::Barrier(barrier) => match barrier.id {
                Value::Constant(id) if !(0..BARRIERS).contains(&id) => Some("names no barrier"),
                id if !is_word(id) => Some("names its barrier in other than 32 bits"),
                _ => None,
            },
            Op::Meet { mask, .. } if !is_word(mask) => Some("has a mask of other than 32 bits"),
            _ => None,
        }
    }
}
