//! Follows the runtime's last error, to catch one that is read late or never.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicU32, Ordering};

use cuvet_ledger::event::{Call, Event, is_device_fault};

use super::refusal::{self, Attempt};
use crate::host::thread::{note_call, set_runtime_call};
use crate::kernel::Kernels;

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
    is_launch: bool,
    success_between: bool,
    launch_between: bool,
}

/// For how many threads `HAS_FAILURE` is set, or was when they ended.
pub static FAILING_THREADS: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// Whether either of the two below holds anything, which is all that most calls need to know.
    static HAS_FAILURE: Cell<bool> = const { Cell::new(false) };
    static DRIVER_FAILURE: RefCell<Option<Failure>> = const { RefCell::new(None) };
    static LAST_ERROR: RefCell<Option<LastError>> = const { RefCell::new(None) };
}

fn set_has_failure(has_failure: bool) {
    match (HAS_FAILURE.replace(has_failure), has_failure) {
        (false, true) => _ = FAILING_THREADS.fetch_add(1, Ordering::Relaxed),
        (true, false) => _ = FAILING_THREADS.fetch_sub(1, Ordering::Relaxed),
        _ => {}
    }
}

pub fn entered(name: &'static str) {
    if name == refusal::CHEVRONS {
        return refusal::expect_chevrons();
    }
    set_runtime_call(Some(name));
    note_call(name);
    if HAS_FAILURE.get() {
        _ = DRIVER_FAILURE.try_with(RefCell::take);
    }
}

/// Keeps a driver call's failure, for the runtime call that it may be part of.
pub fn driver_failed(failure: Failure) {
    set_has_failure(true);
    _ = DRIVER_FAILURE.try_with(|slot| slot.replace(Some(failure)));
}

/// A runtime call has returned `code`, which `error` names.
/// For a launch, `attempt` is what it asked for, if that is known.
pub fn returned(
    kernels: &Kernels,
    name: &'static str,
    code: u32,
    error: impl Fn() -> String,
    attempt: Option<Attempt>,
) {
    let (tracker, is_launch) = (kernels.tracker, refusal::is_launch(name));
    set_runtime_call(None);
    if is_launch {
        let refuse = || refusal::report(kernels, tracker.call_here(name), attempt, code, error());
        refusal::end_launch(code, refuse);
    }
    if code == 0 && !HAS_FAILURE.get() {
        return;
    }
    let from_driver = DRIVER_FAILURE.try_with(RefCell::take).ok().flatten();
    _ = LAST_ERROR.try_with(|slot| {
        let last = &mut *slot.borrow_mut();
        if matches!(name, "cudaGetLastError" | "cudaPeekAtLastError") {
            if code != 0 && last.as_ref().is_some_and(|last| last.is_launch) {
                tracker.send(Event::LaunchErrorRead { call: tracker.call_here(name) });
            }
            if let Some(stale) = last.take_if(|last| last.code == code && last.success_between) {
                let LastError {
                    failure: Failure { call: failed, reason },
                    error,
                    launch_between,
                    ..
                } = stale;
                tracker.send(Event::StaleError {
                    failed,
                    reader: tracker.call_here(name),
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
                .unwrap_or_else(|| Failure { call: tracker.call_here(name), reason: None });
            let (call, reason) = (failure.call.clone(), failure.reason.clone());
            tracker.send(Event::RuntimeFailed { call, code, error: error(), reason });
            *last = Some(LastError {
                failure,
                code,
                error: error(),
                is_launch,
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
