//! The driver's entries. One that ignores its last C arguments leaves them out, which the C
//! calling conventions of x86-64 and AArch64 allow.

mod allocate;
mod any_node;
mod array;
mod batch;
mod capture;
mod cluster;
mod conditional;
mod context;
mod copy;
mod device;
mod driver;
mod edge;
mod event;
mod fill;
mod function;
mod graph;
mod graph_memory;
mod green;
mod ipc;
mod launch;
mod link;
mod managed;
mod mapping;
mod module;
mod node;
mod pointer;
mod pool;
mod signal;
mod stream;
mod table;
mod texture;

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::LazyLock;

use cuvet_driver::{
    CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND, CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT, CUstream,
    ROWS, Row,
};

use crate::abi::Entry;
use crate::call::Call;
pub use link::Link;
use table::{EXPORTS, Export};

/// Stands for a call of a newer driver, which has no row. It does what `cuMemsetD8Async` does, and
/// is there only if this environment variable is set.
const FUTURE_CALL: (&str, &str) = ("cuFutureCall", "CUVET_SIM_FUTURE_CALL");

fn future_call(name: &str) -> Option<*const c_void> {
    let is_wanted = name == FUTURE_CALL.0 && std::env::var_os(FUTURE_CALL.1).is_some();
    // It has an address of its own, as the agent knows calls by theirs.
    let body = |call: &mut Call, target: u64, value: u32, count: usize, stream: CUstream| {
        fill::line_async(call, target, value as u8, std::hint::black_box(count), stream)
    };
    is_wanted.then(|| body.address(false))
}

fn export(symbol: &str) -> Option<&'static Export> {
    static BY_SYMBOL: LazyLock<HashMap<&str, &Export>> =
        LazyLock::new(|| EXPORTS.iter().map(|export| (export.row.symbol, export)).collect());
    BY_SYMBOL.get(symbol).copied()
}

/// The address behind a name that a driver exports, such as `cuMemAlloc_v2` or `cuMemcpy_ptds`.
pub fn symbol(name: &str) -> Option<*const c_void> {
    let plain = name.strip_suffix("_ptsz").or(name.strip_suffix("_ptds")).unwrap_or(name);
    let suffix = &name[plain.len()..];
    let Some(export) = export(plain) else { return future_call(name) };
    let exists = suffix.is_empty() || suffix == export.row.per_thread_suffix;
    exists.then(|| (export.address)(!suffix.is_empty()))
}

/// The newest form of a call that CUDA `version` had, or the `CU_GET_PROC_ADDRESS_` status.
fn versioned(name: &str, version: i32, per_thread: bool) -> Result<*const c_void, u32> {
    let forms: Vec<&Row> = ROWS.iter().filter(|row| row.name() == name).collect();
    if forms.iter().all(|form| export(form.symbol).is_none()) {
        return future_call(name).ok_or(CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND);
    }
    let newest = forms.iter().filter(|form| form.since <= version).max_by_key(|form| form.since);
    let export = newest.and_then(|form| export(form.symbol));
    let export = export.ok_or(CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT)?;
    Ok((export.address)(per_thread && !export.row.per_thread_suffix.is_empty()))
}
