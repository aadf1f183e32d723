//! Has each thread say where it waits, in a kernel whose barriers could hang.

use std::mem::offset_of;

use cuvet_abi::inside::{RUNNING, SETUP_VARIABLE, Setup, WAIT_SITE_BITS};

use crate::check::writer::{Writer, emit};
use crate::ir::Width;

/// The address of the thread's word, and whether it has one.
const WORD: &str = "%cv_wait";
const HAS_WORD: &str = "%cv_has_wait";

impl Writer<'_, '_> {
    pub(super) fn find_wait_word(&mut self) {
        let mut code = format!(".reg .b64 {WORD}; .reg .pred {HAS_WORD};\n");
        let (thread, block) =
            (self.linear_index("tid", &mut code), self.linear_index("ctaid", &mut code));
        let [threads, blocks] = [Width::Word; 2].map(|width| self.add(width));
        let setup = SETUP_VARIABLE;
        emit!(code, "ld.const.u32 {threads}, [{setup}+{}];", offset_of!(Setup, waits_in_block));
        emit!(code, "ld.const.u32 {blocks}, [{setup}+{}];", offset_of!(Setup, wait_blocks));
        emit!(code, "setp.lt.u32 {HAS_WORD}, {block}, {blocks};");
        emit!(code, "mad.lo.u32 {thread}, {block}, {threads}, {thread};");
        emit!(code, "ld.const.u64 {WORD}, [{setup}+{}];", offset_of!(Setup, waits));
        emit!(code, "mad.wide.u32 {WORD}, {thread}, 4, {WORD};");
        if self.analysis.function.is_kernel {
            set_wait_word(&RUNNING.to_string(), &mut code);
        }
        self.entry += &code;
    }

    pub(super) fn write_wait(&mut self, code: &mut String) {
        let (site, word) = (self.shared.sites.add_for_line() + RUNNING + 1, self.add(Width::Word));
        if site >> WAIT_SITE_BITS == 0 {
            emit!(code, "mov.u32 {word}, %clock; shl.b32 {word}, {word}, {WAIT_SITE_BITS};");
            emit!(code, "or.b32 {word}, {word}, {site};");
            set_wait_word(&word, code);
            // Or else the assembler has the warp's lanes wait for each other before that store.
            emit!(code, "@{HAS_WORD} membar.cta;");
        }
    }
}

pub(super) fn set_wait_word(value: &str, code: &mut String) {
    emit!(code, "@{HAS_WORD} st.volatile.global.u32 [{WORD}], {value};");
}
