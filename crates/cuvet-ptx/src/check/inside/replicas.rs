//! Finds the threads in which a load's value is sure to be dropped.
//!
//! Where a tensor has fewer elements than its block has threads, Triton gives several threads a replica
//! of each. All of them load and compute, and a test of the thread's index lets only one store. The
//! others have not read the element as far as the program goes, however far the store is from the load.

use super::probe::IndexTest;
use crate::ir::{Function, Instruction, Op, Opcode, Register};

/// How many instructions a test, or a guard's conjunction, may be made of.
const MAX_STEPS: usize = 16;

/// A bit for each of the first tests that were found.
type Tests = u64;

pub struct Replicas<'f, 'a> {
    function: &'f Function<'a>,
    writers: Vec<Vec<usize>>,
    tests: Vec<IndexTest<'a>>,
    /// By register, the tests that hold wherever its value matters.
    needs: Vec<Tests>,
}

impl<'f, 'a> Replicas<'f, 'a> {
    pub fn of(function: &'f Function<'a>) -> Self {
        let mut writers = vec![Vec::new(); function.registers.len()];
        for (index, instruction) in function.instructions.iter().enumerate() {
            instruction.results.iter().for_each(|&result| writers[result].push(index));
        }
        let needs = vec![Tests::MAX; function.registers.len()];
        let mut own = Self { function, writers, tests: Vec::new(), needs };
        let mut pending = Vec::new();
        for instruction in function.instructions.iter().filter(|it| !only_computes(it)) {
            let tests = own.tests_of_store(instruction);
            pending.extend(instruction.inputs.iter().map(|&input| (input, tests)));
        }
        while let Some((register, tests)) = pending.pop() {
            if own.needs[register] & !tests != 0 {
                own.needs[register] &= tests;
                let writers = own.writers[register].iter().map(|&it| &function.instructions[it]);
                let inputs = writers.filter(|it| only_computes(it)).flat_map(|it| &it.inputs);
                pending.extend(inputs.map(|&input| (input, own.needs[register])));
            }
        }
        own
    }

    /// What holds in every thread that has a use for the load's value.
    pub fn tests_of_load(&self, load: &Instruction) -> Vec<IndexTest<'a>> {
        let needs = load.results.iter().fold(Tests::MAX, |all, &result| all & self.needs[result]);
        let tests = self.tests.iter().enumerate().filter(|(bit, _)| needs >> bit & 1 != 0);
        tests.map(|(_, test)| test.clone()).collect()
    }

    /// Those among the terms of its guard. There are none for any other instruction.
    fn tests_of_store(&mut self, store: &Instruction) -> Tests {
        let is_guarded = store.syntax.guard.as_ref().is_some_and(|guard| !guard.negated);
        if !is_guarded || !matches!(store.op, Op::Store(_)) {
            return 0;
        }
        // The guard is the first input.
        let (mut terms, mut tests) = (store.inputs[..1].to_vec(), 0);
        for _ in 0..MAX_STEPS {
            let Some(term) = terms.pop() else { break };
            match self.sole_writer(term).map(|index| &self.function.instructions[index]) {
                Some(writer) if writer.opcode == Opcode::And => terms.extend(&writer.inputs),
                Some(_) => tests |= self.number_test(term).map_or(0, |bit| 1 << bit),
                None => {}
            }
        }
        tests
    }

    /// `None` unless the predicate comes from the thread's index alone.
    fn number_test(&mut self, register: Register) -> Option<usize> {
        let predicate = self.function.registers[register].0;
        if let Some(known) = self.tests.iter().position(|it| it.predicate == predicate) {
            return Some(known);
        }
        let (mut steps, mut pending) = (Vec::new(), vec![register]);
        while let Some(register) = pending.pop() {
            let index = self.sole_writer(register).filter(|_| steps.len() < MAX_STEPS)?;
            let Instruction { syntax, inputs, .. } = &self.function.instructions[index];
            let others = syntax.inputs().into_iter().filter(|name| !name.starts_with("%tid."));
            if !syntax.is_address_arithmetic() || others.count() != inputs.len() {
                return None;
            }
            steps.push(index);
            pending.extend(inputs);
        }
        if self.tests.len() == Tests::BITS as usize {
            return None;
        }
        steps.reverse();
        self.tests.push(IndexTest { predicate, steps });
        Some(self.tests.len() - 1)
    }

    fn sole_writer(&self, register: Register) -> Option<usize> {
        match self.writers[register][..] {
            [only] if !self.function.instructions[only].is_guarded() => Some(only),
            _ => None,
        }
    }
}

/// Its inputs go to its results and nowhere else, not even to the carry flag.
fn only_computes(instruction: &Instruction) -> bool {
    instruction.op == Op::Compute
        && !instruction.results.is_empty()
        && instruction.syntax.is_arithmetic()
}
