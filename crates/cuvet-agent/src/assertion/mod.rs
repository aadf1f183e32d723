//! What is known of a kernel's failed assertion, on a GPU and on the simulated device.

mod message;
mod overhear;

use std::sync::atomic::Ordering;

use cuvet_driver::{CUDA_ERROR_ASSERT, CUDA_ERROR_LAUNCH_FAILED, CUresult};
use cuvet_ledger::event::{Assertion, CoreDump, Event, SITE_FILE, SourceFrame, WARP_ASSERT};
use cuvet_sim::DeviceFault;
use cuvet_sim::exec::FaultKind;

pub use overhear::listen_to;

const UNKNOWN_EXCEPTION: u32 = 0;

/// The error that a call would give without core dumps, with which the driver calls a failed
/// assertion an unspecified failure.
pub fn native_result(result: CUresult) -> CUresult {
    if result == CUDA_ERROR_LAUNCH_FAILED && has_failed() { CUDA_ERROR_ASSERT } else { result }
}

/// Whether the driver has printed an assertion since a context last ended.
pub fn has_failed() -> bool {
    overhear::HAS_FAILED.load(Ordering::Relaxed)
}

/// A context has ended, so the next failure has a cause of its own.
pub fn forget() {
    overhear::HAS_FAILED.store(false, Ordering::Relaxed);
}

/// Empty unless the latest fault was an assertion or a simulated trap, and has not been told yet.
pub fn take_events() -> Vec<Event> {
    let printed = || Some(vec![Event::Assertion(overhear::take()?.into())]);
    take_simulated().or_else(printed).unwrap_or_default()
}

/// With the core dump that a GPU would write.
fn take_simulated() -> Option<Vec<Event>> {
    let DeviceFault { kernel, fault, .. } = cuvet_sim::take_fault()?;
    let (thread, block, mut events) = (fault.thread, fault.block, Vec::new());
    let (exception, (file, line)) = match fault.kind {
        FaultKind::Assert { expression, file, line, call } => {
            let assertion = Assertion { expression, file: file.clone(), line, thread, block };
            events.push(Event::Assertion(assertion.into()));
            // A twin's site also has the lines that the assertion is inlined into.
            (WARP_ASSERT, call.filter(|(file, _)| file == SITE_FILE).unwrap_or((file, line)))
        }
        FaultKind::Trap(Some(place)) => (UNKNOWN_EXCEPTION, place),
        _ => return None,
    };
    events.push(Event::CoreDump(CoreDump {
        exception,
        kernel: Some(kernel.clone()),
        grid: None,
        block: None,
        faulting_block: Some(block),
        faulting_thread: Some(thread),
        frames: vec![SourceFrame { file: 0, line, column: 0, function: kernel }],
        files: vec![file],
    }));
    Some(events)
}
