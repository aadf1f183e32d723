//! Prints a function with what is known of it, for tests and for people who change a pass.

use std::fmt::Write;

use super::{Function, Op, Uniformity};

impl Function<'_> {
    /// `note` gives what a pass has to say of the instruction with this index.
    pub fn dump(&self, note: impl Fn(usize) -> String) -> String {
        let (dominators, uniformity) = (self.dominators(), Uniformity::of(self));
        let mut text = format!("function {}\n", self.syntax.name);
        for (id, block) in self.blocks[..self.exit()].iter().enumerate() {
            _ = write!(text, "block {id} -> {:?}", block.successors);
            if let Some(dominator) = dominators.immediate(id) {
                _ = write!(text, ", dominated by {dominator}");
            }
            text += if uniformity.runs_together(id) { "\n" } else { ", divergent\n" };
            for index in block.instructions.clone() {
                let instruction = &self.instructions[index];
                let is_uniform = instruction.results.iter().all(|&it| uniformity.is_uniform(it));
                let mark = if is_uniform { ' ' } else { '~' };
                _ = writeln!(text, "  {mark} {}", instruction.syntax.to_string().trim());
                if instruction.op != Op::Compute && !instruction.op.ends_block() {
                    _ = writeln!(text, "        {:?}", instruction.op);
                }
                note(index).lines().for_each(|line| _ = writeln!(text, "        {line}"));
            }
        }
        text
    }
}
