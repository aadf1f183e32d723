//! The state of one proof.

use super::integers::Integers;
use super::value::{Base, Value};
use crate::launch::{Argument, Launch, Need, Outcome, Steps};
use crate::slice::{Guard, Operand, Slice, Space};
use crate::solver::{Condition, Facts, Linear, Range, Symbols};

/// Its error is never [`Outcome::Proved`].
pub type Walked<T> = Result<T, Outcome>;

pub struct Walker<'a> {
    pub slice: &'a Slice,
    pub launch: &'a Launch,
    steps: &'a Steps,
    pub symbols: Symbols,
    /// Those of the block that is being walked.
    pub registers: Vec<Value>,
    pub needs: Vec<Need>,
    /// A loop is being walked to guess its invariants, and nothing is checked.
    pub is_guessing: bool,
    /// The launch's place in its series.
    place: Linear,
    thread: [Linear; 3],
    block: [Linear; 3],
}

impl<'a> Walker<'a> {
    /// For the launch, and the `later` ones that follow it by these steps.
    pub fn new(
        slice: &'a Slice,
        launch: &'a Launch,
        (steps, later): (&'a Steps, u32),
        fuel: u64,
    ) -> Self {
        let mut symbols = Symbols::new(fuel);
        let mut index = |size: i128| symbols.add(Range::new(0, size - 1));
        let thread = launch.block.map(|size| index(size.into()));
        let block = [0, 1, 2].map(|axis| {
            index(
                i128::from(launch.grid[axis])
                    + i128::from(steps.grid[axis].max(0)) * i128::from(later),
            )
        });
        let place = index(i128::from(later) + 1);
        Self {
            slice,
            launch,
            steps,
            place,
            symbols,
            registers: vec![Value::Unknown; slice.widths.len()],
            needs: vec![Need::default(); slice.fields.len()],
            is_guessing: false,
            thread,
            block,
        }
    }

    /// What holds at the kernel's start.
    pub fn first_facts(&self) -> Facts {
        let mut facts = Facts::default();
        for (axis, index) in self.block.iter().enumerate() {
            if let Value::Number(size) = self.value(Operand::GridSize(axis as u8)) {
                // If it cannot hold, no thread runs.
                _ = facts.assume(&self.symbols, &Condition::less(index, &size));
            }
        }
        facts
    }

    fn in_series(&self, first: i64, step: i64) -> Value {
        let value = Linear::constant(first.into()).plus_times(step.into(), &self.place);
        value.map_or(Value::Unknown, Value::Number)
    }

    pub fn integers<'b>(&'b mut self, facts: &'b mut Facts) -> Integers<'b> {
        Integers { symbols: &mut self.symbols, facts, is_guessing: self.is_guessing }
    }

    pub fn value(&self, operand: Operand) -> Value {
        let number = |number: i128| Value::Number(Linear::constant(number));
        match operand {
            Operand::Register(register) => self.registers[register as usize].clone(),
            Operand::Constant(constant) => number(constant.into()),
            Operand::Field(index) => match self.launch.arguments[index as usize] {
                Argument::Number(first) => self.in_series(
                    first,
                    self.steps.arguments.get(index as usize).copied().unwrap_or(0),
                ),
                Argument::Pointer(_) => Value::Pointer(Base::Argument(index), Linear::default()),
            },
            Operand::Variable(index) => {
                Value::Pointer(Base::Variable { index, is_generic: false }, Linear::default())
            }
            Operand::ThreadIndex(axis) => Value::Number(self.thread[usize::from(axis)].clone()),
            Operand::BlockIndex(axis) => Value::Number(self.block[usize::from(axis)].clone()),
            Operand::BlockSize(axis) => number(self.launch.block[usize::from(axis)].into()),
            Operand::GridSize(axis) => self.in_series(
                self.launch.grid[usize::from(axis)].into(),
                self.steps.grid[usize::from(axis)],
            ),
            Operand::DynamicSharedBytes => number(self.launch.shared_bytes.into()),
            Operand::Unknown => Value::Unknown,
        }
    }

    /// What follows for the threads that the guard lets through.
    pub fn condition(&self, (predicate, is_true): Guard) -> Condition {
        self.registers[predicate as usize].when(is_true)
    }

    /// The space of the address, or `None` where it is generic and not also global.
    pub fn space(&self, base: Base) -> Option<Space> {
        match base {
            Base::Argument(_) => Some(Space::Global),
            Base::Variable { is_generic: true, .. } => None,
            Base::Variable { index, .. } => Some(self.slice.variables[index as usize].space),
        }
    }

    /// The bits of the base's address under a mask of the lowest ones, on which the proof then rests.
    pub fn low_bits(&mut self, base: Base, mask: i128) -> Option<i128> {
        match base {
            Base::Variable { index, .. } => {
                (mask < self.slice.variables[index as usize].alignment.into()).then_some(0)
            }
            Base::Argument(index) => {
                let Argument::Pointer(room) = self.launch.arguments[index as usize] else {
                    return None;
                };
                let need = &mut self.needs[index as usize];
                need.mask |= u8::try_from(mask).ok()?;
                need.low_byte = room.low_byte;
                Some(i128::from(room.low_byte) & mask)
            }
        }
    }
}
