//! `--stop`: a process waits for the verdict on its calls, and stops at an error.
//!
//! It stops in the thread and in the call that sent the event, so that a debugger or a core file
//! shows the program's own line.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use cuvet_ledger::event::Event;

const ABORT: u32 = 1;
const TRAP: u32 = 2;

/// Part of a process's ring.
#[repr(C)]
pub struct StopSignal {
    /// How far the ring's events have been judged, with all the kernels' faults before them.
    pub judged: AtomicU64,
    /// Set before the process joins, under `--stop`.
    pub is_armed: AtomicU32,
    order: AtomicU32,
}

/// Whether an error can follow from this event, or from the work that it has waited for. Launches
/// and allocations are too frequent to wait at, and are never errors in themselves.
pub fn needs_verdict(event: &Event) -> bool {
    !matches!(
        event,
        Event::Process { .. }
            | Event::Library { .. }
            | Event::Stack { .. }
            | Event::ScriptFrame { .. }
            | Event::Device(_)
            | Event::Allocate { .. }
            | Event::Compiling { .. }
            | Event::Kernel(_)
            | Event::Launch(_)
            | Event::Replay { .. }
            | Event::Shield { .. }
            | Event::BufferLabel { .. }
            | Event::LaunchLabel { .. }
            | Event::Captured { .. }
            | Event::ReplayOfCaptured { .. }
            | Event::Crash { .. }
    )
}

impl StopSignal {
    /// Called by the collector. A process under a debugger traps, and may then go on.
    pub fn order(&self, pid: u32) -> Stop {
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
        let tracer = status.lines().find_map(|line| line.strip_prefix("TracerPid:"));
        let is_traced = tracer.is_some_and(|pid| pid.trim() != "0");
        self.order.store(if is_traced { TRAP } else { ABORT }, Ordering::Release);
        if is_traced { Stop::Trap } else { Stop::Abort }
    }

    /// Called by the process.
    pub fn obey(&self) {
        match self.order.swap(0, Ordering::Acquire) {
            // SAFETY: `raise` takes no pointers.
            TRAP => _ = unsafe { libc::raise(libc::SIGTRAP) },
            ABORT => abort_past_handlers(),
            _ => {}
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    Abort,
    Trap,
}

/// The caller may hold the agent's lock, for which a handler that uses CUDA would wait forever.
fn abort_past_handlers() -> ! {
    // The kernel's `struct sigaction`, in which all zeros is the default action.
    let (default, mask_size) = ([0u64; 4], size_of::<u64>());
    // SAFETY: the action is as large as the kernel's, and the old one is not asked for. It is a
    // system call because the agent stands in for `sigaction`.
    unsafe {
        libc::syscall(libc::SYS_rt_sigaction, libc::SIGABRT, &default, null_mut::<u8>(), mask_size)
    };
    std::process::abort()
}
