//! Which registers a block needs from those before it.

use rustc_hash::FxHashSet;

use crate::slice::{Register, Slice, Step};

impl Slice {
    /// Also finds those that each loop carries.
    pub(super) fn find_live_registers(&mut self) {
        let predecessors = self.predecessors();
        let mut written = vec![FxHashSet::default(); self.blocks.len()];
        // For each register, the blocks that read it before they write it.
        let mut readers = vec![Vec::new(); self.widths.len()];
        for (id, (block, written)) in self.blocks.iter().zip(&mut written).enumerate() {
            let mut read = |register: Register, written: &FxHashSet<Register>| {
                if !written.contains(&register) {
                    readers[register as usize].push(id);
                }
            };
            for step in &block.steps {
                step.inputs().for_each(|input| read(input, written));
                written.extend(step.result());
            }
            block
                .edges
                .iter()
                .filter_map(|(guard, _)| *guard)
                .for_each(|(it, _)| read(it, written));
        }
        for (mut pending, register) in readers.into_iter().zip(0..) {
            while let Some(block) = pending.pop() {
                let live = &mut self.blocks[block].live;
                if live.last() != Some(&register) {
                    live.push(register);
                    pending.extend(
                        predecessors[block].iter().filter(|&&it| !written[it].contains(&register)),
                    );
                }
            }
        }
        for header in 0..self.blocks.len() {
            let Some(mut own) = self.blocks[header].heads.take() else { continue };
            let steps = self.blocks[header..own.end as usize].iter().flat_map(|block| &block.steps);
            let written = FxHashSet::from_iter(steps.filter_map(Step::result));
            let live = self.blocks[header].live.iter().zip(0..);
            own.carried =
                live.filter(|(it, _)| written.contains(it)).map(|(_, place)| place).collect();
            self.blocks[header].heads = Some(own);
        }
    }
}
