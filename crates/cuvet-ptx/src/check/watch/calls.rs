//! Carries unwritten bits into a call and out of it, through slots in the thread's local state.
//!
//! A slot describes the scalar at the start of one parameter. The rest counts as written.

use super::memory::convert;
use super::shadows::{Shadow, Shadows};
use crate::ast::Instruction;
use crate::check::writer::{THREAD_STATE_BYTES, Writer, emit};
use crate::ir::registers::Width;
use crate::ir::syntax::Call;

const ARGUMENTS: usize = 8;
/// The result's comes after the arguments'.
const RESULT: usize = ARGUMENTS;
const SLOT_BYTES: usize = 16;
pub const SLOTS_BYTES: usize = (RESULT + 1) * SLOT_BYTES;

/// Its mask's address and its tag's.
fn slot(index: usize) -> [String; 2] {
    [0, 8].map(|part| format!("[%cv_thread+{}]", THREAD_STATE_BYTES + index * SLOT_BYTES + part))
}

fn clear(index: usize) -> String {
    format!("st.local.b64 {}, 0;", slot(index)[0])
}

/// The name under which a parameter's shadow is kept, which no register can have.
fn key(parameter: &str) -> String {
    format!("[{parameter}]")
}

impl Instruction {
    /// For a load or a store of the scalar at a parameter's start: that parameter, the register, and
    /// the bits that are moved.
    pub(super) fn scalar_parameter(&self, opcode: &str) -> Option<(&str, &str, i64)> {
        let (parameter, _) =
            self.address().filter(|it| it.1 == 0 && self.is_on_parameter(opcode))?;
        let register = self.operands.get(usize::from(opcode == "st"))?.name()?;
        let spare = 8u32.checked_sub(self.element_size()?).filter(|spare| *spare < 8)?;
        Some((parameter, register, (u64::MAX >> (8 * spare)) as i64))
    }
}

impl Writer<'_, '_> {
    pub fn follows_calls(&self) -> bool {
        self.keeps_state_in_memory() && self.shared.plan.watched.is_some_and(|it| it.follows_values)
    }

    /// A later call overwrites the slots, so a function reads them as it starts.
    pub(super) fn receive_arguments(&mut self) -> Shadows {
        let (function, mut shadows) = (self.analysis.function, Shadows::default());
        if self.follows_calls() && function.is_kernel {
            emit!(self.entry, "{}", clear(RESULT));
        } else if self.follows_calls() {
            for (index, parameter) in function.params.iter().enumerate().take(ARGUMENTS) {
                let mut code = String::new();
                shadows.insert(key(&parameter.name), self.load_slot(index, &mut code));
                self.entry += &code;
            }
        }
        shadows
    }

    /// Says whether the instruction calls, loads an argument or stores a result.
    pub(super) fn watch_passing(&mut self, instruction: &Instruction, code: &mut String) -> bool {
        let returns = &self.analysis.function.returns;
        if !self.follows_calls() {
            return false;
        }
        if let Some(call) = Call::of(instruction) {
            let stores = self.call.stores.clone();
            let stores: Vec<_> = stores.iter().filter_map(|it| it.scalar_parameter("st")).collect();
            for (index, name) in call.arguments.iter().enumerate().take(ARGUMENTS) {
                let store = stores.iter().rfind(|(parameter, ..)| parameter == name);
                self.store_slot(index, store.copied(), code);
            }
        } else if let Some((parameter, register, bits)) = instruction.scalar_parameter("ld")
            && let Some((from, to)) = self.shadow_of(&key(parameter)).zip(self.shadow_of(register))
        {
            self.narrow(&from, bits, &to, code);
        } else if let Some(store) = instruction.scalar_parameter("st")
            && returns.first().is_some_and(|result| result.name == store.0)
        {
            self.store_slot(RESULT, Some(store), code);
        } else {
            return false;
        }
        true
    }

    /// Follows the `loads` of a call's results, the first of which is `result`. Nothing may stand
    /// between those and the call.
    pub fn watch_results<'i>(
        &mut self,
        result: &str,
        loads: impl Iterator<Item = &'i Instruction>,
    ) {
        let mut code = String::new();
        let returned = self.follows_calls().then(|| self.load_slot(RESULT, &mut code));
        returned.iter().for_each(|_| emit!(code, "{}", clear(RESULT)));
        for load in loads {
            let scalar = load.scalar_parameter("ld").filter(|it| it.0 == result);
            for to in Vec::from_iter(load.results().into_iter().filter_map(|it| self.shadow_of(it)))
            {
                match returned.as_ref().zip(scalar).filter(|_| load.guard.is_none()) {
                    Some((from, (_, _, bits))) => self.narrow(from, bits, &to, &mut code),
                    None => emit!(code, "mov.{} {}, 0;", to.width.ty(), to.mask),
                }
            }
        }
        if !code.is_empty() {
            self.end_run();
            self.fast += &code;
        }
    }

    fn load_slot(&mut self, index: usize, code: &mut String) -> Shadow {
        let (mask, tag, [of_mask, of_tag]) =
            (self.add(Width::Double), self.add(Width::Word), slot(index));
        emit!(code, "ld.local.b64 {mask}, {of_mask}; ld.local.b32 {tag}, {of_tag};");
        self.taint(Width::Double, &mask, code);
        Shadow { width: Width::Double, mask, tag }
    }

    fn store_slot(&mut self, index: usize, store: Option<(&str, &str, i64)>, code: &mut String) {
        let from = store.and_then(|(_, register, bits)| Some((self.shadow_of(register)?, bits)));
        let Some((from, bits)) = from.filter(|(from, _)| from.width != Width::Predicate) else {
            return emit!(code, "{}", clear(index));
        };
        let (wide, [of_mask, of_tag]) = (self.add(Width::Double), slot(index));
        emit!(code, "{} {wide}, {};", convert(64, from.width.bits()), from.mask);
        emit!(code, "and.b64 {wide}, {wide}, {bits}; st.local.b64 {of_mask}, {wide};");
        emit!(code, "st.local.b32 {of_tag}, {};", from.tag);
    }

    fn narrow(&mut self, from: &Shadow, bits: i64, to: &Shadow, code: &mut String) {
        if to.width == Width::Predicate {
            return emit!(code, "mov.pred {}, 0;", to.mask);
        }
        let wide = self.add(Width::Double);
        emit!(code, "and.b64 {wide}, {}, {bits};", from.mask);
        emit!(code, "{} {}, {wide};", convert(to.width.bits(), 64), to.mask);
        emit!(code, "mov.b32 {}, {};", to.tag, from.tag);
    }
}
