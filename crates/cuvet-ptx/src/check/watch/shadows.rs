//! The registers that may hold unwritten bits, and the shadow that each of them gets.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ast::Space;
use crate::check::writer::{Writer, emit};
use crate::ir::{Instruction, Op, Width};

#[derive(Clone)]
pub struct Shadow {
    pub width: Width,
    /// As wide as the register: its unwritten bits.
    pub mask: String,
    /// Where those came from, and where they were first computed with. See `watch.cu`.
    pub tag: String,
}

/// Holds once any of the function's shadows may have had a bit set.
pub const TAINTED: &str = "%cv_tainted";

pub type Shadows = FxHashMap<String, Shadow>;

impl Width {
    pub(super) fn bits(self) -> u32 {
        match self {
            Width::Predicate => 1,
            other => 4 << other as u32,
        }
    }

    pub(super) fn ones(self) -> &'static str {
        if self == Width::Predicate { "1" } else { "-1" }
    }
}

impl Instruction<'_> {
    pub(super) fn is_plain_load(&self) -> bool {
        let is_special = self.modifiers.spaces.contains(&Space::Const) || self.orders();
        matches!(self.op, Op::Load { .. }) && !is_special
    }
}

impl Writer<'_, '_> {
    pub(super) fn make_shadows(&mut self, follows_values: bool) -> Shadows {
        let function = self.analysis.function;
        let (mut users, mut pending) = (FxHashMap::<_, Vec<_>>::default(), Vec::new());
        let mut seen = FxHashSet::default();
        for decoded in self.analysis.decoded.instructions.iter().filter(|_| follows_values) {
            let instruction = decoded.syntax;
            let is_passed = instruction.scalar_parameter("ld").is_some_and(|(name, ..)| {
                !function.is_kernel || function.params.iter().all(|own| own.name != name)
            });
            let is_shuffle = matches!(decoded.op, Op::Meet { shuffle: Some(_), .. });
            if decoded.is_plain_load() || is_shuffle || (is_passed && self.follows_calls()) {
                pending.extend(instruction.results());
            } else if matches!(decoded.op, Op::Call { .. }) {
                seen.extend(instruction.results());
            } else if instruction.address().is_none() {
                for input in instruction.inputs() {
                    users.entry(input).or_default().extend(instruction.results());
                }
            }
        }
        emit!(self.entry, ".reg .pred {TAINTED}; mov.pred {TAINTED}, 0;");
        let mut shadows = self.receive_arguments();
        while let Some(name) = pending.pop() {
            let width = self.registers.width(name);
            let width = width.filter(|width| !matches!(width, Width::Byte | Width::Quad));
            if let Some(width) = width.filter(|_| seen.insert(name)) {
                let (mask, tag) = (self.add(width), self.add(Width::Word));
                emit!(self.entry, "mov.{} {mask}, 0; mov.b32 {tag}, 0;", width.ty());
                shadows.insert(name.to_owned(), Shadow { width, mask, tag });
                pending.extend(users.get(name).into_iter().flatten());
            }
        }
        shadows
    }

    pub(super) fn shadow_of(&self, name: &str) -> Option<Shadow> {
        self.watched.as_ref()?.get(name).cloned()
    }

    /// For a mask that comes from outside the function's registers.
    pub(super) fn taint(&self, width: Width, mask: &str, code: &mut String) {
        emit!(code, "setp.ne.or.{} {TAINTED}, {mask}, 0, {TAINTED};", width.ty());
    }

    /// A predicate that holds if any bit is unwritten.
    pub(super) fn any_bit(&mut self, shadow: &Shadow, code: &mut String) -> String {
        if shadow.width == Width::Predicate {
            return shadow.mask.clone();
        }
        let flag = self.add(Width::Predicate);
        emit!(code, "setp.ne.{} {flag}, {}, 0;", shadow.width.ty(), shadow.mask);
        flag
    }
}
