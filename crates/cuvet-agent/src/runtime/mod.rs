//! Follows the runtime's last error, which never reaches the driver, to catch one read late.

mod cupti;
mod detour;
mod linked;
mod nvidia;
pub mod symbols;
pub mod watch;

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicU32, Ordering};

use cuvet_ledger::event::{Call, Event, is_device_fault};

use crate::agent::Agent;
use crate::journal::thread_id;
use crate::stack::Registers;

const NOT_READY: u32 = 600;

/// A failure, as the runtime or the driver named it.
pub struct Failure {
    pub call: Call,
    pub reason: Option<String>,
}

struct LastError {
    failure: Failure,
    code: u32,
    error: String,
    success_between: bool,
    launch_between: bool,
}

/// For how many threads `HAS_FAILURE` is set, or was when they ended.
static FAILING_THREADS: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static CURRENT_CALL: Cell<Option<&'static str>> = const { Cell::new(None) };
    /// Whether either of the two below holds anything, which is all that most calls need to know.
    static HAS_FAILURE: Cell<bool> = const { Cell::new(false) };
    static DRIVER_FAILURE: RefCell<Option<Failure>> = const { RefCell::new(None) };
    static LAST_ERROR: RefCell<Option<LastError>> = const { RefCell::new(None) };
}

/// The runtime call that this thread is in, where the runtime is watched.
pub fn current_call() -> Option<&'static str> {
    CURRENT_CALL.get()
}

fn set_has_failure(has_failure: bool) {
    match (HAS_FAILURE.replace(has_failure), has_failure) {
        (false, true) => _ = FAILING_THREADS.fetch_add(1, Ordering::Relaxed),
        (true, false) => _ = FAILING_THREADS.fetch_sub(1, Ordering::Relaxed),
        _ => {}
    }
}

pub fn entered(name: &'static str) {
    CURRENT_CALL.set(Some(name));
    if HAS_FAILURE.get() {
        _ = DRIVER_FAILURE.try_with(RefCell::take);
    }
}

/// Keeps a driver call's failure, for the runtime call that it may be part of.
pub fn driver_failed(failure: Failure) {
    set_has_failure(true);
    _ = DRIVER_FAILURE.try_with(|slot| slot.replace(Some(failure)));
}

/// This call, for an event that no driver call goes with.
pub fn describe(agent: &Agent, name: &'static str) -> Call {
    Call {
        name: name.into(),
        thread: thread_id(),
        stack: agent.state().journal.stack(Registers::here()),
    }
}

/// A runtime call has returned `code`, which `error` names.
pub fn returned(agent: &Agent, name: &'static str, code: u32, error: impl FnOnce() -> String) {
    CURRENT_CALL.set(None);
    if code == 0 && !HAS_FAILURE.get() {
        return;
    }
    let from_driver = DRIVER_FAILURE.try_with(RefCell::take).ok().flatten();
    _ = LAST_ERROR.try_with(|slot| {
        let last = &mut *slot.borrow_mut();
        if matches!(name, "cudaGetLastError" | "cudaPeekAtLastError") {
            if let Some(stale) = last.take_if(|last| last.code == code && last.success_between) {
                let LastError {
                    failure: Failure { call: failed, reason },
                    error,
                    launch_between,
                    ..
                } = stale;
                agent.send(Event::StaleError {
                    failed,
                    reader: describe(agent, name),
                    code,
                    error,
                    reason,
                    launch_between,
                });
            }
            last.take_if(|_| name == "cudaGetLastError");
        } else if is_device_fault(code) {
            *last = None;
        } else if code != 0 && code != NOT_READY {
            let failure = from_driver
                .unwrap_or_else(|| Failure { call: describe(agent, name), reason: None });
            *last = Some(LastError {
                failure,
                code,
                error: error(),
                success_between: false,
                launch_between: false,
            });
        } else if let Some(last) = last.as_mut().filter(|_| code == 0) {
            last.success_between = true;
            last.launch_between |=
                name.starts_with("cudaLaunch") || name.starts_with("cudaGraphLaunch");
        }
        set_has_failure(last.is_some());
    });
}
