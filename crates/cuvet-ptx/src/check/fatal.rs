//! Gives a line to each instruction of a twin that can end its context, for the core dump to show.
//!
//! The line stands for a site, which has the whole chain of inlined calls. No other instruction
//! has one, since the compiler keeps a copy of the PTX beside any code that has lines.

use cuvet_ledger::event::{FIRST_SITE_LINE, Operation, SITE_FILE};

use super::writer::{Writer, emit};
use crate::ast::Instruction;

const NO_SITE: &str = ".loc 1 1 0";
/// These are illegal in some states, as a `trap` always is.
const FATAL_OPCODES: [&str; 6] = ["trap", "brkpt", "mbarrier", "setmaxnreg", "wgmma", "tcgen05"];

impl Instruction {
    pub(super) fn may_be_fatal(&self) -> bool {
        FATAL_OPCODES.contains(&self.opcode.as_str())
    }
}

impl Writer<'_, '_> {
    /// What `write` adds to the fast copy gets the current line, if the module has lines.
    pub fn with_line(&mut self, write: impl FnOnce(&mut Self)) {
        if self.shared.source.module().files.is_empty() {
            return write(self);
        }
        let site = self.shared.sites.add(Operation::Call, None);
        emit!(self.fast, "\n.loc 1 {} 0\n", FIRST_SITE_LINE + site);
        write(self);
        emit!(self.fast, "\n{NO_SITE}\n");
    }
}

/// What must start a function, so that its first line does not cover all the code before it.
pub fn opening_of(body: &str) -> String {
    if body.contains(NO_SITE) { format!("{NO_SITE}\n") } else { String::new() }
}

/// What a module with this code must declare.
pub fn file_for(code: &str) -> String {
    if code.contains(NO_SITE) { format!(".file 1 \"{SITE_FILE}\"\n") } else { String::new() }
}
