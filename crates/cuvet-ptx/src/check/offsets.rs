//! Keeps each shared address as an offset into its array.
//!
//! The compiler does not see that `(array + x) - array` is `x`, and fetching an array's address
//! again at each check is slow.

use super::flow::{Fixed, Rule, Term, Value};
use super::roots::{Origin, Parent};
use super::writer::Writer;
use crate::ast::{Instruction, Operand, Space};
use crate::ir::registers::Width;

impl<'a> Writer<'a, '_> {
    /// The shared array of which the value is a 32-bit address, and an operand with its offset.
    pub fn offset_of(&mut self, value: Value) -> Option<(&'a str, String)> {
        let (flow, origin) = (&self.analysis.flow, self.analysis.origin(value));
        let Some(Origin::Fixed(Fixed::Variable(array))) = origin else { return None };
        if flow.variables[&array].space != Space::Shared {
            return None;
        }
        if value == array {
            return Some((flow.names[array], "0".into()));
        }
        (self.registers.width(flow.names[value]) == Some(Width::Word)).then(|| {
            let offset =
                self.offsets.entry(value).or_insert_with(|| self.registers.add(Width::Word));
            (flow.names[array], offset.clone())
        })
    }

    /// Keeps a value's offset in step with one of its definitions, which has just been written.
    pub fn follow_offset(&mut self, definition: usize, instruction: &Instruction) {
        let value = self.analysis.flow.definitions[definition].value;
        let Some((array, offset)) = self.offset_of(value) else { return };
        let code = self.on_offsets(definition, instruction, &offset).unwrap_or_else(|| {
            let (name, start) = (self.analysis.flow.names[value], self.add(Width::Word));
            format!("mov.u32 {start}, {array}; sub.s32 {offset}, {name}, {start};")
        });
        self.push_code(&code);
    }

    /// The same instruction on offsets, where it only adds to one address.
    fn on_offsets(
        &mut self,
        definition: usize,
        original: &Instruction,
        to: &str,
    ) -> Option<String> {
        let (flow, parent) = (&self.analysis.flow, self.analysis.roots.parents[definition]);
        let Parent::Value(parent) = parent else { return None };
        let own = &flow.definitions[definition];
        let position = match (original.opcode.as_str(), own.rule) {
            ("mov", Rule::Copy(_)) | ("sub", Rule::Subtract(..)) => 1,
            ("add", Rule::Add(first, _)) => 1 + usize::from(first != Term::Value(parent)),
            ("mad", Rule::Product(_)) => 3,
            _ => return None,
        };
        let mut instruction = original.clone();
        *instruction.operands.get_mut(position)? = Operand::Name(self.offset_of(parent)?.1);
        instruction.operands[0] = Operand::Name(to.to_owned());
        let is_overwritten = instruction.inputs().contains(&flow.names[own.value]);
        (!is_overwritten && !original.has("cc")).then(|| format!("{instruction};"))
    }
}
