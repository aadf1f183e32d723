//! Which instructions and calls can do no harm but by the accesses that the IR lists.

use cuvet_ptx::ast::{Module, Statement};
use cuvet_ptx::check::INDEX_PRAGMA;
use cuvet_ptx::ir::{Function, Instruction, Op};
use rustc_hash::FxHashMap;

const MAX_DEPTH: usize = 8;
/// The math library's reduction of a large angle. With one parameter, it reads only its own table.
const ANGLE_REDUCTION: &str = "__internal_trig_reduction_slowpathd";

pub struct Callees<'a> {
    module: &'a Module,
    /// One that is being looked into counts as not pure, and so does any that recurs.
    is_pure: FxHashMap<String, bool>,
}

impl<'a> Callees<'a> {
    pub fn new(module: &'a Module) -> Self {
        Self { module, is_pure: FxHashMap::default() }
    }

    /// `depth` counts the calls that led to it.
    pub fn is_understood(&mut self, instruction: &Instruction, depth: usize) -> bool {
        let opcode = instruction.syntax.opcode.as_str();
        match instruction.op {
            _ if instruction.accesses.is_none() => false,
            _ if matches!(opcode, "trap" | "mbarrier" | "alloca" | "stackrestore") => false,
            Op::Opaque | Op::Transfer | Op::WarpGroup => false,
            Op::Call { target } => depth < MAX_DEPTH && self.is_pure(target, depth + 1),
            _ => true,
        }
    }

    /// Whether the function touches none of the program's memory.
    fn is_pure(&mut self, name: &str, depth: usize) -> bool {
        if let Some(&known) = self.is_pure.get(name) {
            return known;
        }
        self.is_pure.insert(name.to_owned(), false);
        let syntax =
            self.module.function(name).filter(|it| it.body.is_some() && !has_index_checks(it));
        let is_pure = syntax.and_then(|it| Function::decode(it).ok()).is_some_and(|function| {
            let is_reduction =
                name.starts_with(ANGLE_REDUCTION) && function.syntax.params.len() == 1;
            is_reduction
                || function.instructions.iter().all(|instruction| {
                    self.is_understood(instruction, depth)
                        && instruction.accesses.iter().all(Vec::is_empty)
                })
        });
        self.is_pure.insert(name.to_owned(), is_pure);
        is_pure
    }
}

/// Whether `cuvet cc` has marked indices in it, which only its twin reports.
pub fn has_index_checks(function: &cuvet_ptx::ast::Function) -> bool {
    let is_check =
        |it: &Statement| matches!(it, Statement::Pragma(text) if text.starts_with(INDEX_PRAGMA));
    function.statements().iter().any(is_check)
}
