//! At the program's exit, lets its kernels finish and hears what they found.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use cuvet_ledger::Limitation;
use cuvet_ledger::event::Event;

use crate::agent::{Agent, outermost};

/// A program may leave a kernel running for ever.
const PATIENCE: Duration = Duration::from_secs(10);

/// Handlers run in reverse, so this one, set once the runtime has started, precedes its shutdown.
pub fn install() {
    static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
    if !IS_INSTALLED.swap(true, Ordering::Relaxed) {
        // SAFETY: the agent is never unloaded.
        unsafe { libc::atexit(at_exit) };
    }
}

extern "C" fn at_exit() {
    let Some(&Agent { tracker, contexts, watch, .. }) = Agent::started() else { return };
    outermost(|| {
        let (call, (sender, receiver)) = (tracker.call_here("exit"), mpsc::channel::<()>());
        let drain_all = move || {
            for context in contexts.list() {
                context.drain(tracker, call.clone());
            }
        };
        let drain_here = drain_all.clone();
        let waiter = cuvet_sim::without_signals(|| {
            std::thread::Builder::new().spawn(move || {
                outermost(drain_all);
                drop(sender);
            })
        });
        // The program may be allowed no more threads.
        if waiter.is_err() {
            drain_here();
        }
        if receiver.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
            tracker.limit(Limitation::RunningAfterExit { seconds: PATIENCE.as_secs() });
        }
        tracker.await_reports();
        if let Some(watch) = watch {
            watch.end();
        }
        tracker.send(Event::Exiting);
    });
}
