//! What becomes of each value that a kernel loads from global memory, for `--uninit`.
//!
//! A value is **used** if it decides a branch or an address, or if arithmetic on it is stored to
//! global memory. A load of unwritten bytes is an error only if its value is used, so this analysis
//! claims a use only where nothing may discard the value on the way:
//!
//! - A select, or a guard that depends on loaded data, may discard it.
//! - So may any other guard or branch, unless the load itself is skipped on some condition. Then those
//!   are taken for the same test of an index, as in `if (i < n)` around both a load and its store.
//!
//! Values that pass through shared or local memory, a call or a matrix operation are not followed.

use cuvet_abi::marks::Fate;
use cuvet_ledger::event::Operation;
use rustc_hash::FxHashMap;

use super::graph::Graph;
use crate::code::Code;
use crate::isa::{Flow, Instruction, Register, RegisterSet, Role, Source};

/// What an instruction does with the values in its general registers.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Moves,
    /// It gives one of them, as its predicate says.
    Selects,
    /// It takes some of their bits, or converts them. That is no use yet.
    Reshapes,
    Computes,
    Stores,
    /// It combines them with what is in memory.
    Accumulates,
    Decides,
    Unknown,
}

fn effect(instruction: &Instruction) -> Effect {
    let Instruction { row, .. } = instruction;
    let given = || {
        instruction.sources().map(|it| it.0).filter(|&it| it != Source::Register(Register::ZERO))
    };
    let sources = || given().count();
    let variables = || given().filter(|it| !matches!(it, Source::Immediate(_))).count();
    match (row.role, row.name) {
        (Role::Control(Flow::Branch | Flow::IndirectBranch | Flow::Exit), _) => Effect::Decides,
        (Role::Memory, _) => match instruction.accesses()[..] {
            [only] if only.space.has_wide_addresses() => match only.operation {
                Operation::Write => Effect::Stores,
                Operation::Atomic if !instruction.is_exchange() => Effect::Accumulates,
                _ => Effect::Unknown,
            },
            _ => Effect::Unknown,
        },
        // A comparison that is combined with another predicate may not decide the result.
        (_, name) if name.contains("SET") && !instruction.condition(87).is_always() => {
            Effect::Unknown
        }
        (Role::Select, _) => Effect::Selects,
        (Role::Move | Role::Shuffle, _) | (_, "PRMT") => Effect::Moves,
        (Role::Add | Role::MultiplyAdd, _) if sources() == 1 => Effect::Moves,
        // `IMAD.U32` shifts a half into place, and `HADD2.F32` converts one.
        (Role::MultiplyAdd, _) if instruction.word.form() == 4 && sources() == 2 => {
            Effect::Reshapes
        }
        (_, "HADD2") if sources() == 1 => Effect::Reshapes,
        // With a second operand, it may mask or replace the very bits that are used.
        (Role::Logic, _) if variables() > 1 => Effect::Unknown,
        (Role::Shift, _) if instruction.word.form() != 4 => Effect::Unknown,
        (Role::Logic | Role::Shift, _) => Effect::Reshapes,
        (_, "F2F" | "F2FP" | "F2I" | "F2IP" | "I2F" | "I2FP" | "I2I" | "I2IP" | "SGXT") => {
            Effect::Reshapes
        }
        (_, name) if name.ends_with("MMA") || matches!(name, "P2R" | "R2P" | "PLOP3" | "VOTE") => {
            Effect::Unknown
        }
        (Role::Arithmetic | Role::Add | Role::ShiftAdd, _)
        | (Role::MultiplyAdd | Role::WideMultiplyAdd, _) => Effect::Computes,
        _ => Effect::Unknown,
    }
}

/// The registers whose present values go on to each end.
#[derive(Clone, Copy, Default, PartialEq)]
struct Ends {
    /// They are stored to global memory as they are, for certain.
    stored: RegisterSet,
    used: RegisterSet,
    /// They may meet anything but moves and stores to global memory.
    examined: RegisterSet,
}

impl Ends {
    /// The ends before an instruction, given those after it. `may_skip` says whether its guard may
    /// keep it from a value.
    fn before(self, instruction: &Instruction, may_skip: bool) -> Self {
        let (writes, reads, effect) =
            (instruction.writes(), instruction.reads(), effect(instruction));
        let addresses: RegisterSet =
            instruction.accesses().iter().flat_map(|it| it.registers()).collect();
        let conditions: RegisterSet = reads.iter().filter(|it| it.is_predicate()).collect();
        let data = reads - conditions - addresses;
        let (is_stored, is_used) = (self.stored.intersects(&writes), self.used.intersects(&writes));
        let matters = is_stored || is_used;

        let gone = if may_skip && effect != Effect::Unknown { writes - data } else { writes };
        let mut ends = Self {
            stored: self.stored - gone,
            used: self.used - gone,
            examined: self.examined - instruction.overwrites(),
        };
        let is_copy = match effect {
            Effect::Moves | Effect::Selects => !self.examined.intersects(&writes),
            effect => effect == Effect::Stores,
        };
        ends.examined.absorb(&if is_copy { reads - data } else { reads });
        match effect {
            Effect::Decides | Effect::Stores | Effect::Accumulates => {
                _ = ends.used.absorb(&conditions)
            }
            _ if matters => _ = ends.used.absorb(&conditions),
            _ => {}
        }
        if may_skip {
            return ends;
        }
        ends.used.absorb(&addresses);
        let (keeps_storing, uses) = match effect {
            Effect::Moves | Effect::Reshapes => (is_stored, is_used),
            Effect::Computes => (false, matters),
            Effect::Stores => (true, false),
            Effect::Accumulates | Effect::Decides => (false, true),
            Effect::Selects | Effect::Unknown => (false, false),
        };
        if keeps_storing {
            ends.stored.absorb(&data);
        }
        if uses {
            ends.used.absorb(&data);
        }
        ends
    }

    /// The ends before a branch to either. With `is_any`, one way is enough.
    fn meet(self, other: Self, is_any: bool) -> Self {
        let meet = |one: RegisterSet, other| if is_any { one | other } else { one - (one - other) };
        Self {
            stored: meet(self.stored, other.stored),
            used: meet(self.used, other.used),
            examined: self.examined | other.examined,
        }
    }
}

/// What is known of one load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Load {
    pub fate: Fate,
    /// A store, a barrier or a fence may come before it.
    pub may_follow_stores: bool,
}

struct Analysis<'a> {
    code: &'a Code,
    graph: &'a Graph,
    /// By instruction: a predicate that it reads may depend on loaded data.
    depends_on_data: Vec<bool>,
    follows_stores: Vec<bool>,
    /// All that the kernel's functions write.
    changed_by_calls: RegisterSet,
}

fn reaches_global_memory(instruction: &Instruction, operation: Operation) -> bool {
    let accesses = instruction.accesses();
    accesses.iter().any(|it| it.space.has_wide_addresses() && it.operation == operation)
}

/// Whether a load that follows this may see a store of the same launch.
fn may_publish(instruction: &Instruction) -> bool {
    reaches_global_memory(instruction, Operation::Write)
        || reaches_global_memory(instruction, Operation::Atomic)
        || instruction.polls()
        || instruction.row.role == Role::UncheckedMemory
        || matches!(instruction.row.name, "BAR" | "MEMBAR" | "SYNCS" | "UCGABAR_WAIT")
}

impl<'a> Analysis<'a> {
    /// Makes the forward pass.
    fn new(code: &'a Code, graph: &'a Graph) -> Self {
        let count = code.instructions.len();
        let called = graph.functions[1..].iter().flat_map(|function| &function.blocks);
        let called = Vec::from_iter(called.copied());
        let in_calls = || {
            called
                .iter()
                .flat_map(|&block| &code.instructions[graph.blocks[block].instructions.clone()])
        };
        let changed_by_calls = in_calls().fold(RegisterSet::default(), |all, it| all | it.writes());
        let calls_may_store = in_calls().any(may_publish);
        let (mut depends_on_data, mut follows_stores) = (vec![false; count], vec![false; count]);
        // By block: the registers that may hold loaded data, and whether a store may have been made.
        let mut states = vec![(RegisterSet::default(), false); graph.blocks.len()];
        called.iter().for_each(|&block| states[block] = (RegisterSet::all(), true));
        let mut waiting = std::collections::BTreeSet::from_iter(graph.reachable().map(|it| it.0));
        while let Some(number) = waiting.pop_first() {
            let (block, (mut loaded, mut has_stored)) = (&graph.blocks[number], states[number]);
            for index in block.instructions.clone() {
                let instruction = &code.instructions[index];
                let reads = instruction.reads();
                let from_data = reads - (reads - loaded);
                depends_on_data[index] = from_data.iter().any(Register::is_predicate);
                follows_stores[index] = has_stored;
                loaded = loaded - instruction.overwrites();
                let is_load = matches!(instruction.row.role, Role::Memory | Role::Opaque);
                if is_load || from_data != RegisterSet::default() {
                    loaded.absorb(&instruction.writes());
                }
                has_stored |= may_publish(instruction);
            }
            if !block.callees.is_empty() {
                loaded.absorb(&changed_by_calls);
                has_stored |= calls_may_store;
            }
            for &next in &block.successors {
                let (known, was_stored) = &mut states[next];
                if known.absorb(&loaded) | (has_stored && !std::mem::replace(was_stored, true)) {
                    waiting.insert(next);
                }
            }
        }
        Self { code, graph, depends_on_data, follows_stores, changed_by_calls }
    }

    /// The ends after each load from global memory. With `trusts_indices`, only conditions that depend
    /// on loaded data may discard a value.
    fn ends_of_loads(&self, trusts_indices: bool) -> FxHashMap<usize, Ends> {
        let Self { code, graph, .. } = *self;
        let is_transparent = |index: usize| trusts_indices && !self.depends_on_data[index];
        let mut predecessors = vec![Vec::new(); graph.blocks.len()];
        for (number, block) in graph.reachable() {
            block.successors.iter().for_each(|&next| predecessors[next].push(number));
        }
        let (mut at_start, mut of_loads) =
            (vec![Ends::default(); graph.blocks.len()], FxHashMap::default());
        let mut waiting = std::collections::BTreeSet::from_iter(graph.reachable().map(|it| it.0));
        while let Some(number) = waiting.pop_last() {
            let block = &graph.blocks[number];
            let last = block.instructions.end - 1;
            let leaving = match code.instructions[last].flow() {
                Some(Flow::Exit) => Some(Ends::default()),
                Some(Flow::Return) => {
                    Some(Ends { examined: RegisterSet::all(), ..Ends::default() })
                }
                _ => None,
            };
            let ways = block.successors.iter().map(|&next| at_start[next]).chain(leaving);
            let mut ends =
                ways.reduce(|one, other| one.meet(other, is_transparent(last))).unwrap_or_default();
            if !block.callees.is_empty()
                || code.instructions[last].flow() == Some(Flow::AbsoluteCall)
            {
                ends.stored = ends.stored - self.changed_by_calls;
                ends.used = ends.used - self.changed_by_calls;
                ends.examined = RegisterSet::all();
            }
            for index in block.instructions.clone().rev() {
                let instruction = &code.instructions[index];
                if reaches_global_memory(instruction, Operation::Read) {
                    of_loads.insert(index, ends);
                }
                let may_skip = !instruction.guard().is_always() && !is_transparent(index);
                ends = ends.before(instruction, may_skip);
            }
            if std::mem::replace(&mut at_start[number], ends) != ends {
                waiting.extend(&predecessors[number]);
            }
        }
        of_loads
    }

    /// By instruction, whether a guard or a forward branch may skip it.
    fn skippable(&self) -> Vec<bool> {
        let mut skipped_until = 0;
        let of_instruction = |(index, instruction): (usize, &Instruction)| {
            let is_skippable = index < skipped_until || !instruction.guard().is_always();
            if instruction.flow() == Some(Flow::Branch) {
                skipped_until = skipped_until.max(self.code.target(index).unwrap_or(0));
            }
            is_skippable
        };
        self.code.instructions.iter().enumerate().map(of_instruction).collect()
    }
}

/// By instruction, each load from global memory.
pub fn loads(code: &Code, graph: &Graph) -> FxHashMap<usize, Load> {
    let analysis = Analysis::new(code, graph);
    let (trusting, skippable) = (analysis.ends_of_loads(true), analysis.skippable());
    let judge = |(index, strict): (usize, Ends)| {
        let (instruction, ends) =
            (&code.instructions[index], if skippable[index] { trusting[&index] } else { strict });
        let words: RegisterSet =
            instruction.writes().iter().filter(|it| !it.is_predicate()).collect();
        let size = instruction.accesses()[0].size as u8;
        let fate = if words == RegisterSet::default() {
            // It copies to shared memory.
            Fate::Unknown
        } else if words - ends.used == RegisterSet::default() {
            Fate::Used { bytes: size.min(4) }
        } else if words.intersects(&ends.used) {
            Fate::Used { bytes: size }
        } else if words.intersects(&ends.examined) {
            Fate::Unknown
        } else {
            Fate::Copied
        };
        (index, Load { fate, may_follow_stores: analysis.follows_stores[index] })
    };
    analysis.ends_of_loads(false).into_iter().map(judge).collect()
}
