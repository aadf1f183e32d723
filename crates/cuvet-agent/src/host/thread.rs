//! What the calling thread is doing.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

thread_local! {
    static ID: Cell<u32> = const { Cell::new(0) };
    static IS_IN_AGENT: Cell<bool> = const { Cell::new(false) };
    static RUNTIME_CALL: Cell<Option<&'static str>> = const { Cell::new(None) };
    static LIBRARY_CALL: Cell<Option<LibraryCall>> = const { Cell::new(None) };
    static LAST_CALL: Cell<&'static str> = const { Cell::new("") };
}

pub fn thread_id() -> u32 {
    if ID.get() == 0 {
        // SAFETY: the call takes nothing.
        ID.set(unsafe { libc::syscall(libc::SYS_gettid) } as u32);
    }
    ID.get()
}

/// For the child of a `fork`.
pub fn forget_thread_id() {
    ID.set(0);
}

/// Calls and accesses that are made from inside the agent are not the program's.
pub fn is_in_agent() -> bool {
    IS_IN_AGENT.get()
}

/// Runs `work` and catches its panic. `None` if this thread is in the agent already.
pub fn enter_agent<T>(work: impl FnOnce() -> T) -> Option<std::thread::Result<T>> {
    if IS_IN_AGENT.replace(true) {
        return None;
    }
    let result = catch_unwind(AssertUnwindSafe(work));
    IS_IN_AGENT.set(false);
    Some(result)
}

/// The call of the CUDA runtime that this thread is in, where the runtime's calls are seen.
pub fn runtime_call() -> Option<&'static str> {
    RUNTIME_CALL.get()
}

pub fn set_runtime_call(name: Option<&'static str>) {
    RUNTIME_CALL.set(name);
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LibraryCall {
    /// All of its operands have been held to their buffers.
    Checked,
    /// With the function's name.
    Unchecked(&'static str),
}

/// The call into one of NVIDIA's libraries that this thread is in.
pub fn library_call() -> Option<LibraryCall> {
    LIBRARY_CALL.get()
}

pub fn set_library_call(call: Option<LibraryCall>) {
    LIBRARY_CALL.set(call);
}

/// The CUDA call that this thread began last, for the report of a crash.
pub fn last_call() -> Option<&'static str> {
    Some(LAST_CALL.get()).filter(|name| !name.is_empty())
}

pub fn note_call(name: &'static str) {
    LAST_CALL.set(runtime_call().unwrap_or(name));
}
