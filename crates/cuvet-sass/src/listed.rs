//! Pointers that a kernel takes from an array among its arguments, at an index that varies.
//!
//! The host passes a **mirror** of the arguments, which has the end of each pointer's buffer in
//! that pointer's place. Where the kernel loads a pointer, its twin loads that and its end once
//! more, into registers that the kernel leaves alone. So no thread looks in the table of buffers.

use crate::isa::{File, Register, RegisterSet};
use crate::kernel::{Kernel, RESERVED_REGISTERS, ROUTINE_REGISTERS, constant_read};

/// The mirror of larger arguments would be out of an instruction's reach.
const MAX_MIRRORED_BYTES: u32 = 8192;
/// Any block can have this many registers for each thread.
pub const ALWAYS_LAUNCHABLE: u8 = 64;
/// The routines are left this many groups of four uniform registers.
const ROUTINE_GROUPS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Listed {
    /// The instruction that loads the pointer, in the pair at this word of its result.
    pub load: usize,
    pub word: u8,
    /// The first of four registers: the pointer, and the highest address at which the widest of the
    /// accesses through such pointers fits.
    pub registers: Register,
}

#[derive(Default)]
pub struct ListedPointers {
    pub all: Vec<Listed>,
    /// The size of that access.
    pub widest: u32,
    /// The first of each group of four registers that is still free. The last is taken first.
    general: Vec<Register>,
    uniform: Vec<Register>,
}

impl ListedPointers {
    /// `registers` is the original's count, and `limit` the most with which as many warps fit.
    pub fn new(kernel: &Kernel, registers: u32, limit: u8) -> Self {
        // Fewer warps cost less than lookups, unless the blocks wait for each other.
        let limit = if kernel.polls() || kernel.gives_registers_back() {
            limit
        } else {
            limit.max(ALWAYS_LAUNCHABLE)
        };
        let first = (registers.max(ROUTINE_REGISTERS.into()) - u32::from(RESERVED_REGISTERS))
            .next_multiple_of(2);
        let general = (first..u32::from(limit - RESERVED_REGISTERS - 3)).step_by(4);
        let general = general.rev().map(|number| File::General.register(number as u8)).collect();
        let mut taken = kernel.used;
        taken.extend(kernel.constant_registers);
        let is_free = |first: &Register| (0..4).all(|word| !taken.contains(first.plus(word)));
        let groups = File::Uniform.registers().take(60).step_by(4).filter(is_free);
        // The driver's functions may change any uniform register, but a failed assertion never returns.
        let is_safe = kernel.externs.iter().all(|&name| name == "__assertfail");
        let uniform = groups.skip(ROUTINE_GROUPS).filter(|_| is_safe).collect();
        Self { general, uniform, ..Self::default() }
    }

    /// For an access of `size` bytes through what `load` gave. `None` if that is no such pointer,
    /// or there are no registers for it.
    pub fn add(&mut self, kernel: &Kernel, load: usize, word: u8, size: u32) -> Option<Listed> {
        let instruction = &kernel.code.instructions[load];
        let is_listed = matches!(constant_read(instruction), Some((0, offset, true)) if (0..MAX_MIRRORED_BYTES as i32).contains(&offset));
        if !is_listed || kernel.parameter_bytes > MAX_MIRRORED_BYTES {
            return None;
        }
        let known = self.all.iter().find(|it| (it.load, it.word) == (load, word)).copied();
        let listed = known.or_else(|| {
            let free =
                if instruction.row.is_uniform { &mut self.uniform } else { &mut self.general };
            self.all.push(Listed { load, word, registers: free.pop()? });
            self.all.last().copied()
        })?;
        self.widest = self.widest.max(size);
        Some(listed)
    }

    pub fn registers(&self) -> RegisterSet {
        self.all.iter().flat_map(|it| (0..4).map(|word| it.registers.plus(word))).collect()
    }
}
