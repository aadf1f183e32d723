//! Finds the pointers that the program's own module has for its functions. A twin must store and
//! compare the same ones, and no call tells the host what they are.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::extract::SYSTEM_CALLS;
use super::{Plan, Source, Symbol, abi};
use crate::ast::{Initial, Linkage, Space};
use crate::ir::syntax::Call;
use crate::link::RENAMED;
use cuvet_binary::cubin::Cubin;

/// The compilers' own helpers, which no program points to.
const HELPERS: [&str; 2] = ["__cuda_", "__internal_"];
/// Pointers from here on are to no function.
const NOWHERE: u64 = 1 << 63;

/// One way to learn the pointer to a function.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pointer {
    Known(u64),
    /// The loaded module keeps it there, if it has that variable.
    Kept {
        variable: String,
        word: usize,
    },
}

/// By entry of the function table, the ways to try in turn.
pub type Pointers = BTreeMap<u32, Vec<Pointer>>;

type ByName<'a> = FxHashMap<&'a str, Pointer>;

impl Source {
    /// Whether the kernel, whose twin has this plan, points to a function or calls through a pointer.
    pub fn meets_pointers(&self, kernel: &str, plan: &Plan) -> bool {
        functions_in(plan).next().is_some()
            || self.reach(kernel).is_ok_and(|reach| {
                let instructions = reach.functions.iter().flat_map(|it| it.instructions());
                instructions.filter_map(Call::of).any(|call| self.function(call.target).is_none())
            })
    }

    /// For a module that was loaded without a function table, from `machine` if that is given.
    /// `None` if a pointer may lead to a function that this PTX does not account for.
    pub fn pointers(&self, plan: &Plan, machine: Option<&Cubin>) -> Option<Pointers> {
        let best = match machine.map(|it| (it, it.addressed_functions())) {
            None => self.pointed_to.iter().map(|name| (name.as_str(), published(name))).collect(),
            Some((machine, addressed)) if addressed.is_empty() => self.in_whole_code(machine)?,
            Some((machine, addressed)) => self.in_linked_code(machine, &addressed)?,
        };
        let in_vtables = self.in_vtables();
        let ways = |index: u32| {
            let name = self.pointed_to.get(index as usize)?.as_str();
            Some((index, best.get(name).into_iter().chain(in_vtables.get(name)).cloned().collect()))
        };
        functions_in(plan).map(ways).collect()
    }

    /// The function's name here, where the one given may be an alias.
    fn own_name(&self, name: &str) -> Option<&str> {
        self.function(name).filter(|it| it.body.is_some()).map(|it| it.name.as_str())
    }

    fn in_whole_code(&self, machine: &Cubin) -> Option<ByName<'_>> {
        let is_helper = |name: &str| HELPERS.iter().any(|it| name.starts_with(it));
        machine.functions().all(|it| is_helper(it) || self.own_name(it).is_some()).then_some(())?;
        let known = |(name, pointer)| Some((self.own_name(name)?, Pointer::Known(pointer)));
        Some(machine.numbered_functions().into_iter().filter_map(known).collect())
    }

    fn in_linked_code(&self, machine: &Cubin, addressed: &[(u32, &str)]) -> Option<ByName<'_>> {
        let mut found = ByName::default();
        for (_, name) in addressed {
            let own = self.own_name(name)?;
            self.pointed_to.binary_search_by(|it| it.as_str().cmp(own)).ok()?;
            found.insert(own, published(name));
        }
        // The linker drops what nothing uses. A function that was renamed here cannot be looked for.
        let kept: FxHashSet<_> = machine.functions().filter_map(|it| self.own_name(it)).collect();
        for (name, nowhere) in self.pointed_to.iter().zip(NOWHERE..) {
            if !kept.contains(name.as_str()) && !name.contains(RENAMED) {
                found.entry(name).or_insert(Pointer::Known(nowhere));
            }
        }
        Some(found)
    }

    /// No other variable of the program's is sure to keep its first values.
    fn in_vtables(&self) -> ByName<'_> {
        let mut found = ByName::default();
        let variables = self.module.variables.iter();
        for vtable in variables.filter(|it| it.name.starts_with("_ZTV") && it.ty.ends_with("64")) {
            for (word, element) in vtable.init.iter().flatten().enumerate() {
                if let Initial::Address { name, offset: 0, mask: None, .. } = element
                    && let Some(function) = self.function(name)
                {
                    let kept = || Pointer::Kept { variable: vtable.name.clone(), word };
                    found.entry(function.name.as_str()).or_insert_with(kept);
                }
            }
        }
        found
    }
}

fn functions_in(plan: &Plan) -> impl Iterator<Item = u32> {
    plan.symbols.iter().filter_map(|symbol| match symbol {
        Symbol::Function(index) => Some(*index),
        Symbol::Variable(_) => None,
    })
}

fn published(function: &str) -> Pointer {
    Pointer::Kept { variable: cuvet_binary::pointer_to(function), word: 0 }
}

fn has_indirect_call(text: &str) -> bool {
    text.contains(".callprototype") || text.contains(".calltargets")
}

/// A module's text with a table of its function pointers added, or `None` if it has none.
pub fn publish_functions(text: &str) -> Option<String> {
    let text = text.split('\0').next().filter(|text| has_indirect_call(text))?;
    let names = Source::new(crate::parse(text).ok()?).pointed_to;
    let (table, count) = (abi::FUNCTION_TABLE, names.len());
    (count > 0).then(|| {
        format!(
            "{text}\n.visible .global .align 8 .u64 {table}[{count}] = {{{}}};\n",
            names.join(", ")
        )
    })
}

/// For files that the driver will link, what to add to each so that a variable holds the pointer to
/// each function. A private one can be named only in its own file.
pub fn publish_in_files(texts: &[&str]) -> Option<Vec<String>> {
    texts.iter().any(|text| has_indirect_call(text)).then_some(())?;
    let modules: Vec<_> =
        texts.iter().map(|text| crate::parse(text).ok()).collect::<Option<_>>()?;
    let mut homes = FxHashMap::default();
    for (file, module) in modules.iter().enumerate() {
        for function in module.functions.iter().filter(|it| it.body.is_some()) {
            homes.entry(function.name.clone()).or_insert(file);
        }
    }
    let whole = Source::new(crate::link(modules));
    // The pointers keep functions that the linker might drop, and those must not want for a name.
    let (functions, variables) = (&whole.module.functions, &whole.module.variables);
    if functions.iter().any(|it| it.body.is_none() && !SYSTEM_CALLS.contains(&it.name.as_str()))
        || variables.iter().any(|it| it.linkage == Linkage::Extern && it.space != Space::Shared)
    {
        return None;
    }
    let mut additions = vec![String::new(); texts.len()];
    for name in &whole.pointed_to {
        if let Some(&file) = homes.get(name) {
            let variable = cuvet_binary::pointer_to(name);
            additions[file] += &format!("\n.visible .global .align 8 .u64 {variable} = {name};\n");
        }
    }
    Some(additions)
}
