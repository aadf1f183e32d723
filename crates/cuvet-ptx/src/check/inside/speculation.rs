//! Finds where a load's value comes to matter.
//!
//! Compilers turn `if (first) sum += total` into a load by every thread and a selection, wherever the
//! load cannot fault. The other threads have not read `total` as far as the program goes. So such a load
//! is checked where its value is used, and only in the threads that use it.

use super::probe::Condition;
use crate::ast::Operand;
use crate::ir::Opcode::{And, Or, Selp, Setp};
use crate::ir::{BlockId, Function, Instruction, Op, Register, Strength};

/// How far a value is followed, in instructions along one chain and in all.
const MAX_DEPTH: usize = 8;
const MAX_STEPS: usize = 48;
/// How many blocks may lie between a load and a use.
const MAX_BLOCKS: usize = 32;

/// The index of an instruction before which the value is used, if all the conditions hold.
pub type Use<'a> = (usize, Vec<Condition<'a>>);

pub struct Uses<'f, 'a> {
    function: &'f Function<'a>,
    /// By register.
    readers: Vec<Vec<usize>>,
    writers: Vec<Vec<usize>>,
    /// By instruction.
    blocks: Vec<BlockId>,
    /// How many instructions before each may order threads.
    orders_before: Vec<usize>,
}

impl<'f, 'a> Uses<'f, 'a> {
    pub fn of(function: &'f Function<'a>) -> Self {
        let lists = vec![Vec::new(); function.registers.len()];
        let (mut readers, mut writers) = (lists.clone(), lists);
        let (mut blocks, mut orders_before) = (Vec::new(), vec![0]);
        for (block, index, instruction) in function.with_blocks() {
            instruction.inputs.iter().for_each(|&input| readers[input].push(index));
            instruction.results.iter().for_each(|&result| writers[result].push(index));
            blocks.push(block);
            orders_before.push(orders_before[index] + usize::from(may_order(instruction)));
        }
        Self { function, readers, writers, blocks, orders_before }
    }

    /// Whether the instruction's address is a variable's, plus a constant.
    pub fn has_fixed_address(&self, mut index: usize) -> bool {
        for _ in 0..MAX_DEPTH {
            let instruction = &self.function.instructions[index];
            match instruction.inputs[..] {
                [] => return !instruction.syntax.is_on_parameter("ld"),
                [only] if self.writers[only].len() == 1 => index = self.writers[only][0],
                _ => return false,
            }
            if self.function.instructions[index].op != Op::Compute {
                return false;
            }
        }
        false
    }

    /// `None` if the load is checked where it stands, as every thread that makes it uses its value.
    pub fn of_load(&self, load: usize) -> Option<Vec<Use<'a>>> {
        let (mut uses, mut seen) = (Vec::new(), vec![load]);
        let mut pending = vec![(load, Vec::new(), 0)];
        while let Some((source, conditions, depth)) = pending.pop() {
            let values = &self.function.instructions[source].results;
            let readers = values.iter().flat_map(|&value| &self.readers[value]);
            let is_too_far = depth == MAX_DEPTH || seen.len() + readers.clone().count() > MAX_STEPS;
            if is_too_far || !readers.clone().all(|&reader| self.is_near(load, reader)) {
                uses.push((source, conditions));
                continue;
            }
            for &reader in readers {
                let instruction = &self.function.instructions[reader];
                let mut conditions = conditions.clone();
                conditions.extend(self.conditions(instruction, values));
                // A register that a loop carries outlives the address and the conditions.
                let is_carried = |&result: &Register| self.writers[result].len() > 1;
                // A value that comes here by a second way may do so under other conditions.
                if instruction.op != Op::Compute
                    || instruction.results.iter().any(is_carried)
                    || instruction.results.is_empty()
                    || seen.contains(&reader)
                {
                    uses.push((reader, conditions));
                } else {
                    seen.push(reader);
                    pending.push((reader, conditions, depth + 1));
                }
            }
        }
        uses.sort_unstable();
        uses.dedup();
        let is_sure =
            |(at, conditions): &Use| conditions.is_empty() && self.blocks[*at] == self.blocks[load];
        if uses.iter().any(is_sure) { None } else { Some(uses) }
    }

    /// What must hold for any of these inputs to matter to the instruction.
    fn conditions(&self, instruction: &Instruction<'a>, values: &[Register]) -> Vec<Condition<'a>> {
        let is_value = |name: &str| values.iter().any(|&it| self.function.registers[it].0 == name);
        let is_own = |operand: &Operand| operand.name().is_some_and(is_value);
        let condition = |operand: &'a Operand, holds: bool| match operand {
            Operand::Name(predicate) if !is_value(predicate) => {
                Some(Condition { predicate, holds })
            }
            Operand::Not(predicate) if !is_value(predicate) => {
                Some(Condition { predicate, holds: !holds })
            }
            _ => None,
        };
        let syntax = instruction.syntax;
        let own = match (instruction.opcode, &syntax.operands[..]) {
            (Selp, [_, first, second, choice]) if is_own(first) != is_own(second) => {
                condition(choice, is_own(first))
            }
            (opcode @ (And | Or), [_, first, second]) if syntax.has("pred") => {
                condition(first, opcode == And).or(condition(second, opcode == And))
            }
            (Setp, [_, _, _, other]) if !syntax.has("xor") => condition(other, syntax.has("and")),
            _ => None,
        };
        let guard = syntax.guard.as_ref().filter(|guard| !is_value(&guard.predicate));
        let guard = guard.map(|it| Condition { predicate: &it.predicate, holds: !it.negated });
        own.into_iter().chain(guard).collect()
    }

    /// Whether every path to `reader` has passed the load, and has met nothing since that may order threads.
    fn is_near(&self, load: usize, reader: usize) -> bool {
        let (mut ends, mut seen) = (vec![(self.blocks[reader], reader)], Vec::new());
        while let Some((block, end)) = ends.pop() {
            let own = &self.function.blocks[block];
            let has_load = (own.instructions.start..end).contains(&load);
            let start = if has_load { load } else { own.instructions.start };
            if self.orders_before[start] != self.orders_before[end] || (!has_load && block == 0) {
                return false;
            }
            for &earlier in own.predecessors.iter().filter(|_| !has_load) {
                if !seen.contains(&earlier) {
                    seen.push(earlier);
                    ends.push((earlier, self.function.blocks[earlier].instructions.end));
                }
            }
            if seen.len() > MAX_BLOCKS {
                return false;
            }
        }
        true
    }
}

fn may_order(instruction: &Instruction) -> bool {
    match instruction.op {
        Op::Compute | Op::Branch { .. } | Op::Switch { .. } | Op::Fetch => false,
        op => op.order().is_none_or(|order| order.strength != Strength::Weak),
    }
}
