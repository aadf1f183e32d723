//! Runs the passes that give a kernel its probes.

use cuvet_abi::inside::*;
use rustc_hash::FxHashMap;

use super::accesses::{Kinds, drop_ordered, settle_space};
use super::grid::has_only_grid_barriers;
use super::intervals::intervals;
use super::private::PrivateMemory;
use super::probe::{Around, Probe, features_for};
use super::survey::Survey;
use crate::ir::{Function, Op};

pub struct Probes<'a> {
    /// By function and statement.
    placed: FxHashMap<(&'a str, usize), Around<'a>>,
    pub(super) kernel_kinds: Kinds,
    /// Those of a kernel that calls no function.
    pub(super) intervals: Option<Vec<Vec<usize>>>,
}

impl<'a> Probes<'a> {
    /// The kernel comes first among `functions`. An error says why it cannot be looked into.
    pub fn of(
        functions: &[&Function<'a>],
        private: &PrivateMemory,
    ) -> Result<(Self, Probed), String> {
        functions.iter().try_for_each(|function| refuse_if_unknown(function))?;
        let survey = Survey::of(functions, private);
        let mut accesses: Vec<_> = functions.iter().map(|it| survey.accesses(it)).collect();
        let mut probed = Probed { omissions: survey.omissions(functions), ..Probed::default() };
        let intervals = if let [kernel] = functions { intervals(kernel, &survey) } else { None };
        if let Some(intervals) = &intervals {
            drop_ordered(intervals, &mut accesses[0]);
            if has_only_grid_barriers(functions[0], intervals) {
                probed.features |= HAS_ONLY_GRID_BARRIERS;
            }
        }
        probed.shared = settle_space(functions, &mut accesses, IN_SHARED);
        probed.global = settle_space(functions, &mut accesses, IN_GLOBAL);
        let needs_order = probed.shared.is_some() || probed.global.is_some();

        let mut placed = FxHashMap::default();
        for (function, accesses) in functions.iter().zip(&accesses) {
            for (index, around) in survey.place(function, accesses, needs_order).enumerate() {
                for probe in around.before.iter().chain(&around.after) {
                    probed.features |= features_for(probe);
                }
                if !(around.reads.is_empty() && around.before.is_empty() && around.after.is_empty())
                {
                    let statement = function.instructions[index].statement;
                    placed.insert((function.syntax.name.as_str(), statement), around);
                }
            }
        }
        Ok((Self { placed, kernel_kinds: accesses.swap_remove(0), intervals }, probed))
    }

    pub fn around(&self, function: &'a str, statement: usize) -> Option<&Around<'a>> {
        self.placed.get(&(function, statement))
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Probe<'a>> {
        self.placed.values().flat_map(|around| around.before.iter().chain(&around.after))
    }
}

fn refuse_if_unknown(function: &Function) -> Result<(), String> {
    for instruction in &function.instructions {
        let opcode = &instruction.syntax.opcode;
        match instruction.op {
            Op::Opaque => return Err(format!("it has `{opcode}`, which may order its threads")),
            // A call between the parts of such an operation may part its warps.
            Op::WarpGroup => return Err(format!("it has `{opcode}`")),
            _ => {}
        }
    }
    function.verify()
}
