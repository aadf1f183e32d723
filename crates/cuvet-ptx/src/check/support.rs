//! The device functions that checks call, from `checks.cu` in `cuvet-abi`.

use std::sync::LazyLock;

use crate::ast::{Function, Linkage, Module};

/// Starts the name of each function that a twin adds. None of them waits for another thread.
pub const SUPPORT_PREFIX: &str = "__cuvet_";

static SUPPORT: LazyLock<Module> = LazyLock::new(|| internal(cuvet_abi::CHECKS_PTX));

pub fn internal(ptx: &str) -> Module {
    let mut module = crate::parse(ptx).unwrap_or_default();
    for function in module.functions.iter_mut().filter(|function| function.body.is_some()) {
        function.linkage = Linkage::Internal;
    }
    module
}

/// The support functions that `code` calls, directly or not.
pub fn used_by(code: &str) -> Vec<Function> {
    called(&SUPPORT, code)
}

/// The functions of `support` that `code` calls, directly or not.
pub fn called(support: &Module, code: &str) -> Vec<Function> {
    let mut used: Vec<_> = support
        .functions
        .iter()
        .filter(|function| function.body.is_some() && code.contains(&function.name))
        .collect();
    let mut next = 0;
    while let Some(caller) = used.get(next) {
        let names: Vec<_> =
            caller.instructions().flat_map(|instruction| instruction.inputs()).collect();
        for callee in
            support.functions.iter().filter(|callee| names.contains(&callee.name.as_str()))
        {
            if !used.iter().any(|known| known.name == callee.name) {
                used.push(callee);
            }
        }
        next += 1;
    }
    used.into_iter().cloned().collect()
}
