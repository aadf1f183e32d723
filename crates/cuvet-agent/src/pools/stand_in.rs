//! Stands in for a function that one library calls in another.

use std::ffi::{CStr, CString};

use crate::library::lookup::seen_from;

/// The function that the agent's own hides. Its caller could not have been loaded without one.
pub fn original(library: &CStr, symbol: &str, own: usize) -> usize {
    let symbol = CString::new(symbol).unwrap_or_default();
    let find = |library: &str| {
        seen_from(library, symbol.as_c_str().into()).filter(|&address| address != own)
    };
    // Some builds give their libraries other names.
    let loaded = || crate::stack::list_if_changed(&mut (0, 0)).unwrap_or_default().into_iter();
    find(&library.to_string_lossy()).or_else(|| loaded().find_map(|it| find(&it.path))).unwrap_or(0)
}

/// Exports a function that calls the original while the last expression's value is alive.
macro_rules! stand_in {
    ($symbol:literal in $library:literal, fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty, $before:expr) => {
        // SAFETY: the mangled name gives the function's type, which this one has.
        #[unsafe(export_name = $symbol)]
        extern "C-unwind" fn $name($($argument: $type),*) -> $result {
            type Function = unsafe extern "C-unwind" fn($($type),*) -> $result;
            static ORIGINAL: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
            let find = || $crate::pools::stand_in::original($library, $symbol, $name as Function as usize);
            let (original, _during) = (*ORIGINAL.get_or_init(find), $before);
            // SAFETY: these are the caller's own arguments.
            unsafe {
                let original = std::mem::transmute::<usize, Option<Function>>(original);
                original.map(|original| original($($argument),*)).unwrap_or_default()
            }
        }
    };
}
pub(super) use stand_in;
