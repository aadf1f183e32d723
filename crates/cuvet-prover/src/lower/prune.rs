//! Drops what cannot matter to any check.

use rustc_hash::FxHashMap;

use crate::slice::{Operand, Operator, Register, Slice, Step};

/// Marks the nodes that can be reached from those, themselves included.
fn reach(edges: &[Vec<usize>], from: impl IntoIterator<Item = usize>) -> Vec<bool> {
    let (mut is_reached, mut pending) = (vec![false; edges.len()], Vec::from_iter(from));
    while let Some(node) = pending.pop() {
        if !std::mem::replace(&mut is_reached[node], true) {
            pending.extend(&edges[node]);
        }
    }
    is_reached
}

fn is_check(step: &Step) -> bool {
    step.result().is_none()
}

impl Slice {
    pub(super) fn drop_idle_paths(&mut self) {
        let with_checks =
            (0..self.blocks.len()).filter(|&it| self.blocks[it].steps.iter().any(is_check));
        let leads_to_check = reach(&self.predecessors(), with_checks);
        for block in &mut self.blocks {
            block.edges.retain(|&(_, target)| leads_to_check[target as usize]);
        }
    }

    pub(super) fn drop_idle_steps(&mut self) {
        self.forget_comparisons_of_data();
        let guards =
            self.blocks.iter().flat_map(|block| &block.edges).filter_map(|(guard, _)| *guard);
        let checked = self.steps().filter(|step| is_check(step)).flat_map(Step::inputs);
        let used = checked.chain(guards.map(|(predicate, _)| predicate));
        let is_needed = reach(&self.flows(false), used.map(|it| it as usize));
        for block in &mut self.blocks {
            block
                .steps
                .retain(|step| step.result().is_none_or(|result| is_needed[result as usize]));
        }
        self.renumber();
    }

    fn steps(&self) -> impl Iterator<Item = &Step> {
        self.blocks.iter().flat_map(|block| &block.steps)
    }

    /// For each register, those that are computed from it, or else those from which it is.
    fn flows(&self, is_forward: bool) -> Vec<Vec<usize>> {
        let mut flows = vec![Vec::new(); self.widths.len()];
        for (step, result) in self.steps().filter_map(|step| Some((step, step.result()? as usize)))
        {
            for input in step.inputs().map(|it| it as usize) {
                let (from, to) = if is_forward { (input, result) } else { (result, input) };
                flows[from].push(to);
            }
        }
        flows
    }

    /// A comparison with an unknown value says nothing, unless one side has to do with an address.
    fn forget_comparisons_of_data(&mut self) {
        let (forward, backward) = (self.flows(true), self.flows(false));
        let unknown = self.steps().filter_map(|step| match *step {
            Step::Assign(result, _, [Operand::Unknown, ..]) => Some(result as usize),
            _ => None,
        });
        let is_data = reach(&forward, unknown);
        let addresses = self.steps().filter(|step| is_check(step)).flat_map(|step| {
            let [base, bytes, _] = step.operands();
            [base, bytes].into_iter().filter_map(Operand::register)
        });
        let is_in_address = reach(&backward, addresses.map(|it| it as usize));
        let indices = (0..is_data.len()).filter(|&it| is_data[it] && is_in_address[it]);
        let is_from_index = reach(&forward, indices);
        for step in self.blocks.iter_mut().flat_map(|block| &mut block.steps) {
            let any = |marks: &[bool]| step.inputs().any(|input| marks[input as usize]);
            if let Step::Assign(result, Operator::Less(_) | Operator::Equal(_), _) = *step
                && any(&is_data)
                && !any(&is_in_address)
                && !any(&is_from_index)
            {
                *step = Step::Assign(result, Operator::Move, [Operand::Unknown; 3]);
            }
        }
    }

    /// Keeps only the registers and the fields that are still used.
    fn renumber(&mut self) {
        let (old_widths, old_fields) =
            (std::mem::take(&mut self.widths), std::mem::take(&mut self.fields));
        let (mut registers, mut fields) = (FxHashMap::default(), FxHashMap::default());
        let mut register = |register: &mut Register| {
            *register = *registers.entry(*register).or_insert_with(|| {
                self.widths.push(old_widths[*register as usize]);
                self.widths.len() as Register - 1
            });
        };
        for block in &mut self.blocks {
            let mut guards = Vec::from_iter(block.edges.iter_mut().map(|(guard, _)| guard));
            let mut operands = Vec::new();
            for step in &mut block.steps {
                match step {
                    Step::Assign(result, _, own) => {
                        register(result);
                        operands.extend(own);
                    }
                    Step::Check { guard, access, .. } => {
                        guards.push(guard);
                        operands
                            .extend(access.iter_mut().flat_map(|it| [&mut it.base, &mut it.bytes]));
                    }
                }
            }
            guards.into_iter().flatten().for_each(|(predicate, _)| register(predicate));
            for operand in operands {
                match operand {
                    Operand::Register(own) => register(own),
                    Operand::Field(index) => {
                        *index = *fields.entry(*index).or_insert_with(|| {
                            self.fields.push(old_fields[*index as usize]);
                            self.fields.len() as u32 - 1
                        });
                    }
                    _ => {}
                }
            }
        }
    }
}
