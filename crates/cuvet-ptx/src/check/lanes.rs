//! Code that takes it for granted that a warp's lanes stay together.
//!
//! On entering a function that has an atomic or a volatile load, a GPU lets the lanes that were
//! waiting to rejoin go on alone, and no barrier merges them again. So the functions that a correct
//! kernel's checks call have neither.

use super::region::Step;
use super::writer::{Writer, emit};
use crate::ast::{Function, Instruction, Module, Space};
use crate::ir::registers::Width;

impl Module {
    /// Whether its lanes are scheduled apart, and it has the instructions to compare them.
    pub(super) fn has_independent_lanes(&self) -> bool {
        self.version >= (6, 2) && self.architecture().is_some_and(|it| it >= 70)
    }
}

impl Instruction {
    fn is_volatile_in_shared(&self, opcode: &str) -> bool {
        self.opcode == opcode && self.has("volatile") && self.spaces().all(|it| it == Space::Shared)
    }

    fn may_read_a_neighbours_step(&self) -> bool {
        self.is_volatile_in_shared("ld")
    }
}

/// Whether a volatile load follows such a store in its text, with no barrier between.
fn reads_before_a_barrier(function: &Function) -> bool {
    let mut has_stored = false;
    function.instructions().any(|it| {
        has_stored &= !matches!(it.opcode.as_str(), "bar" | "barrier");
        has_stored |= it.is_volatile_in_shared("st");
        has_stored && it.may_read_a_neighbours_step()
    })
}

/// Whether they ask which lanes are active, or share volatile memory with a `__syncwarp` missing.
pub fn may_assume_convergence(module: &Module, functions: &[&Function]) -> bool {
    let any = |test: fn(&Instruction) -> bool| {
        functions.iter().flat_map(|function| function.instructions()).any(test)
    };
    let steps_together = match any(|it| it.opcode == "bar" && it.has("warp")) {
        true => functions.iter().any(|function| reads_before_a_barrier(function)),
        false => any(Instruction::may_read_a_neighbours_step),
    };
    module.has_independent_lanes() && (steps_together || any(|it| it.opcode == "activemask"))
}

impl Writer<'_, '_> {
    /// The mask of the lanes that must all take the same copy of the region.
    pub fn lanes_that_go_together(&mut self, region: &[Step]) -> Option<String> {
        let any = |test: fn(&Instruction) -> bool| region.iter().any(|it| test(&it.instruction));
        if any(Instruction::is_warp_wide) {
            return Some("-1".into());
        }
        let is_in_step = any(Instruction::may_read_a_neighbours_step);
        (is_in_step && self.shared.plan.assumes_convergence).then_some(())?;
        let lanes = self.add(Width::Word);
        emit!(self.fast, "activemask.b32 {lanes};");
        Some(lanes)
    }
}
