//! Gives each address the bounds of its root.

use super::abi;
use super::flow::{Fixed, Term, Value};
use super::roots::{Origin, Parent};
use super::twin::is_own;
use super::writer::{Writer, emit, support_call};
use crate::ast::{Guard, Instruction, Linkage, Space, Variable};
use crate::ir::registers::Width;
use cuvet_abi::device::Kind;

/// Operands for the low bound, the high bound and the tag, as generic addresses.
pub type Triple = [String; 3];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Bounds {
    Fixed(Fixed),
    Registers(Triple),
    /// All of the block's shared memory.
    AllShared,
}

/// Bounds that send every access to the slow path, where any live buffer will do.
pub fn no_bounds() -> Triple {
    ["0".into(), "0".into(), (Kind::Untracked.bits() as i64).to_string()]
}

pub fn is_dynamic(variable: &Variable) -> bool {
    variable.linkage == Linkage::Extern || variable.size() == 0
}

impl Writer<'_, '_> {
    pub fn bounds_of(&mut self, value: Value) -> Option<Bounds> {
        match self.analysis.origin(value)? {
            Origin::Fixed(root) => Some(Bounds::Fixed(root)),
            _ => Some(Bounds::Registers(self.shadow(value))),
        }
    }

    /// Appends to `code` what leaves the bounds in the operands returned.
    pub fn materialize(&mut self, bounds: &Bounds, code: &mut String) -> Triple {
        if let Bounds::Registers(triple) = bounds {
            return triple.clone();
        }
        let triple = [(); 3].map(|()| self.add(Width::Double));
        let [low, high, tag] = &triple;
        let kind = match *bounds {
            Bounds::Fixed(Fixed::Parameter(index, offset)) => {
                let root = self.analysis.function.is_kernel.then(|| self.root_index(index, offset));
                for (part, register) in triple.iter().enumerate() {
                    match root {
                        Some(root) => emit!(
                            code,
                            "ld.param.b64 {register}, [{}+{}];",
                            abi::LAUNCH_PARAMETER,
                            cuvet_abi::LaunchHeader::BYTES
                                + root * cuvet_abi::Root::BYTES
                                + 8 * part
                        ),
                        None => emit!(code, "ld.param.b64 {register}, [cv_bounds_{index}_{part}];"),
                    }
                }
                return triple;
            }
            Bounds::Fixed(Fixed::Variable(value)) => {
                let variable = self.analysis.flow.variables[&value];
                emit!(
                    code,
                    "mov.u64 {low}, {};",
                    self.symbol(&variable.name).unwrap_or(variable.name.clone())
                );
                if !matches!(variable.space, Space::Global | Space::Const) {
                    emit!(code, "cvta.{}.u64 {low}, {low};", variable.space.name());
                }
                if variable.space == Space::Shared && is_dynamic(variable) {
                    let size = self.add(Width::Word);
                    emit!(
                        code,
                        "mov.u32 {size}, %dynamic_smem_size; cvt.u64.u32 {high}, {size}; add.s64 {high}, {high}, {low};"
                    );
                } else {
                    emit!(code, "add.s64 {high}, {low}, {};", variable.size());
                }
                match variable.space {
                    Space::Shared if is_dynamic(variable) => Kind::DynamicShared,
                    Space::Shared => Kind::Shared,
                    Space::Local => Kind::Local,
                    _ if variable.space == Space::Param || is_own(variable) => Kind::Fixed,
                    _ => Kind::Start,
                }
            }
            _ => {
                let size = self.all_shared_size(code);
                emit!(
                    code,
                    "mov.u64 {low}, 0; cvta.shared.u64 {low}, {low}; cvt.u64.u32 {high}, {size}; add.s64 {high}, {high}, {low};"
                );
                Kind::Shared
            }
        };
        emit!(code, "or.b64 {tag}, {low}, {};", kind.bits() as i64);
        triple
    }

    /// Newer devices keep the first KiB for themselves and leave it out of the total.
    pub fn all_shared_size(&mut self, code: &mut String) -> String {
        let size = self.add(Width::Word);
        emit!(code, "mov.u32 {size}, %total_smem_size; add.u32 {size}, {size}, 1024;");
        size
    }

    /// The place of a kernel's root in the launch parameter.
    pub fn root_index(&mut self, parameter: usize, offset: u32) -> usize {
        let (roots, root) = (&mut self.shared.plan.roots, (parameter as u32, offset));
        roots.iter().position(|known| *known == root).unwrap_or_else(|| {
            roots.push(root);
            roots.len() - 1
        })
    }

    fn shadow(&mut self, value: Value) -> Triple {
        if !self.shadows.contains_key(&value) {
            let triple = self.fresh_shadow();
            self.shadows.insert(value, triple);
        }
        self.shadows[&value].clone()
    }

    fn remembered_lookup(&mut self, value: Value) -> Triple {
        let leader = self.leaders[value];
        if !self.lookups.contains_key(&leader) {
            let triple = self.fresh_shadow();
            self.lookups.insert(leader, triple);
        }
        self.lookups[&leader].clone()
    }

    pub fn fresh_shadow(&mut self) -> Triple {
        let triple = [(); 3].map(|()| self.add(Width::Double));
        for (register, empty) in triple.iter().zip(no_bounds()) {
            emit!(self.entry, "mov.b64 {register}, {empty};");
        }
        triple
    }

    fn parent_bounds(&mut self, term: Term, code: &mut String) -> Triple {
        let bounds = match term {
            Term::Value(value) => self.bounds_of(value),
            _ => None,
        };
        bounds.map_or_else(no_bounds, |bounds| self.materialize(&bounds, code))
    }

    /// Keeps a value's bounds in step with one of its definitions, which has just been written.
    pub fn follow(&mut self, definition: usize, instruction: &Instruction) {
        self.follow_offset(definition, instruction);
        let value = self.analysis.flow.definitions[definition].value;
        if !self.analysis.is_needed[value] || self.analysis.origin(value) != Some(Origin::Varying) {
            return;
        }
        let (name, own, mut code) =
            (self.analysis.flow.names[value], self.shadow(value), String::new());
        let from = match self.analysis.roots.parents[definition] {
            Parent::Lookup => {
                let remembered = self.remembered_lookup(value);
                self.look_up(name, &remembered, instruction.guard.as_ref());
                remembered
            }
            Parent::Value(parent) if parent == value => return,
            Parent::Value(parent) => self.parent_bounds(Term::Value(parent), &mut code),
            Parent::Root(root) => self.materialize(&Bounds::Fixed(root), &mut code),
            Parent::Either(a, b) if instruction.operands.len() == 4 => {
                let (a, b) = (self.parent_bounds(a, &mut code), self.parent_bounds(b, &mut code));
                std::array::from_fn(|part| {
                    let chosen = self.add(Width::Double);
                    emit!(
                        code,
                        "selp.b64 {chosen}, {}, {}, {};",
                        a[part],
                        b[part],
                        instruction.operands[3]
                    );
                    chosen
                })
            }
            Parent::StackBlock
                if instruction.operands.len() > 1 && !instruction.inputs().contains(&name) =>
            {
                let [low, high, tag] = [(); 3].map(|()| self.add(Width::Double));
                emit!(
                    code,
                    "cvta.local.u64 {low}, {name}; add.s64 {high}, {low}, {};",
                    instruction.operands[1]
                );
                emit!(code, "or.b64 {tag}, {low}, {};", Kind::Local.bits());
                [low, high, tag]
            }
            _ => no_bounds(),
        };
        let guard = instruction.guard.as_ref().map(Guard::to_string).unwrap_or_default();
        own.iter().zip(from).for_each(|(to, from)| emit!(code, "{guard} mov.b64 {to}, {from};"));
        self.push_code(&code);
    }

    /// Makes `pointer` the root of `shadow`. The table is asked only when the pointer has left the
    /// buffer that the last one was in.
    pub fn look_up(&mut self, pointer: &str, shadow: &Triple, guard: Option<&Guard>) {
        self.end_run();
        self.shared.plan.needs_table = true;
        let ([low, high, tag], ask, done, skip) =
            (shadow, self.label(), self.label(), self.label());
        if let Some(guard) = guard {
            emit!(self.fast, "{} bra {skip};", Guard { negated: !guard.negated, ..guard.clone() });
        }
        emit!(
            self.fast,
            "setp.lt.s64 %cv_flag, {pointer}, {low}; setp.ge.or.s64 %cv_flag, {pointer}, {high}, %cv_flag; @%cv_flag bra {ask};"
        );
        emit!(
            self.fast,
            "{done}: and.b64 {tag}, {pointer}, {}; or.b64 {tag}, {tag}, {}; {skip}:",
            cuvet_abi::device::ADDRESS,
            Kind::Loaded.bits()
        );
        let read = format!("ld.param.b64 {low}, [cv_result]; ld.param.b64 {high}, [cv_result+8];");
        let call = support_call(
            "__cuvet_lookup",
            Some((".align 8 .b8 cv_result[16]", &read)),
            &[(64, pointer)],
        );
        emit!(
            self.slow,
            "{ask}: setp.lt.u64 %cv_flag, {pointer}, {}; @%cv_flag bra {done};",
            cuvet_abi::device::NULL_PAGE
        );
        emit!(self.slow, "{} {call} bra {done};", self.load_state());
    }

    /// After `free(pointer)`, sends accesses through that pointer to the slow path.
    pub fn forget_bounds(&mut self, pointer: Option<&str>) {
        let (mut chain, mut next) = (Vec::new(), self.analysis.value(pointer));
        while let Some(value) = next.filter(|value| !chain.contains(value)) {
            let [definition] = self.analysis.definitions[value][..] else { return };
            chain.push(value);
            next = match self.analysis.roots.parents[definition] {
                Parent::Value(parent) => Some(parent),
                Parent::Lookup => None,
                _ => return,
            };
        }
        let remembered = chain.iter().filter_map(|&value| self.lookups.get(&self.leaders[value]));
        let own = chain.iter().filter_map(|value| self.shadows.get(value));
        for [_, high, _] in own.chain(remembered) {
            emit!(self.fast, "mov.b64 {high}, 0;");
        }
    }
}
