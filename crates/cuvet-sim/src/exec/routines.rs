//! Keeps one copy of a device function that many modules have, such as the checks in every twin.
//!
//! A routine is a function that names no variable of its module, has no shared memory, and calls only
//! routines. It means the same wherever it stands, so it becomes a module of its own that the others
//! import.

use super::program::{Imports, Source, lock};
use cuvet_ptx::ast::{Function, Linkage, Module, Space};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, LazyLock, Mutex, Weak};

/// A function that heads a longer chain of calls stays in its module.
const MAX_DEPTH: usize = 16;

/// By [`digest`].
static KNOWN: LazyLock<Mutex<HashMap<u64, Weak<Source>>>> = LazyLock::new(Mutex::default);

pub(super) fn of(module: &Module) -> Imports {
    let mut waiting = candidates(module);
    let mut routines = Imports::new();
    for _ in 0..MAX_DEPTH {
        waiting.retain(|(function, names)| {
            let import = |&name: &&str| Some((name.to_owned(), routines.get(name)?.clone()));
            let Some(imports) = names.iter().map(import).collect() else { return true };
            routines.insert(function.name.clone(), intern(module, function, imports));
            false
        });
    }
    routines
}

/// The functions that may be routines, each with the names that it takes from the module.
fn candidates(module: &Module) -> Vec<(&Function, BTreeSet<&str>)> {
    let aliased: HashSet<_> = module.aliases.iter().flat_map(|(a, b)| [&**a, &**b]).collect();
    let mut globals = aliased.clone();
    globals.extend(module.variables.iter().map(|variable| &*variable.name));
    globals.extend(module.functions.iter().map(|function| &*function.name));
    let mut found = Vec::new();
    for function in &module.functions {
        let is_private = function.linkage == Linkage::Internal || function.body.is_none();
        let has_shared = function.declarations().any(|own| own.space == Space::Shared);
        // A trap's line is in one of the module's own files.
        let has_trap =
            function.instructions().any(|it| it.opcode == "trap") && !module.files.is_empty();
        if function.is_kernel
            || !is_private
            || has_shared
            || has_trap
            || aliased.contains(&*function.name)
        {
            continue;
        }
        let mut names = BTreeSet::new();
        for operand in function.instructions().flat_map(|instruction| &instruction.operands) {
            operand.for_each_name(&mut |name| {
                // A vector's element is written `name.x`.
                let stem = name.split_once('.').map_or(name, |(stem, _)| stem);
                names.extend(globals.get(name).or(globals.get(stem)).copied());
            });
        }
        found.push((function, names));
    }
    found
}

fn digest(function: &Function, imports: &Imports) -> u64 {
    let mut hasher = DefaultHasher::new();
    function.name.hash(&mut hasher);
    function.instructions().for_each(|it| (&it.opcode, &it.operands).hash(&mut hasher));
    imports.values().for_each(|routine| Arc::as_ptr(routine).hash(&mut hasher));
    hasher.finish()
}

fn intern(module: &Module, function: &Function, imports: Imports) -> Arc<Source> {
    let key = digest(function, &imports);
    let mut known = lock(&KNOWN);
    if let Some(routine) = known.get(&key).and_then(Weak::upgrade)
        && routine.module.address_size == module.address_size
        && routine.module.functions[0] == *function
        && routine.imports.values().map(Arc::as_ptr).eq(imports.values().map(Arc::as_ptr))
    {
        return routine;
    }
    if known.len() == known.capacity() {
        known.retain(|_, routine| routine.strong_count() > 0);
    }
    let functions = vec![function.clone()];
    let alone = Module { address_size: module.address_size, functions, ..Module::default() };
    let routine = Source::new(alone, HashMap::new(), imports, Vec::new());
    known.insert(key, Arc::downgrade(&routine));
    routine
}

#[cfg(test)]
mod tests {
    use super::*;

    fn routines(leaf: &str) -> Imports {
        let text = format!(
            ".version 8.0 .target sm_80 .address_size 64 .global .u32 word;
             .func leaf() {{ {leaf} }}
             .func caller() {{ call leaf, (); }}
             .func other() {{ ret; }}
             .entry kernel() {{ call caller, (); }}"
        );
        of(&cuvet_ptx::parse(&text).unwrap())
    }

    #[test]
    fn a_function_is_shared_only_where_it_means_the_same() {
        let [first, same, changed] = ["ret;", "ret;", "exit;"].map(routines);
        assert!(Arc::ptr_eq(&first["caller"], &same["caller"]));
        assert!(!Arc::ptr_eq(&first["caller"], &changed["caller"]));
        assert!(Arc::ptr_eq(&first["other"], &changed["other"]));
        for leaf in ["st.global.u32 [word], 1;", ".shared .u32 own;", "call leaf, ();"] {
            assert_eq!(Vec::from_iter(routines(leaf).keys()), ["other"]);
        }
    }
}
