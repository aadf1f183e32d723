//! Waits for a context's work, and makes sure that the context has survived it.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use cuvet_driver::*;
use cuvet_ledger::event::{Call, Event};

use super::one::Context;
use crate::assertion;
use crate::driver::{Cuda, tell};
use crate::memory::Tracker;
use crate::sync::lock;

/// A probe takes about ten microseconds, so this keeps it under 1% of any program's time.
const PROBE_INTERVAL: Duration = Duration::from_millis(2);
const DUMP_PATIENCE: Duration = Duration::from_secs(60);

fn synchronize(cuda: &Cuda) -> CUresult {
    tell!(cuda, cuCtxSynchronize()).map_or_else(|error| error.code, |()| CUDA_SUCCESS)
}

impl Context {
    /// Waits for the work of this context, which must be current.
    pub fn finish(&self, tracker: &Tracker) -> CUresult {
        self.conclude_wait(tracker, synchronize(tracker.cuda))
    }

    /// A wait for this context, which must be current, has given `result`. Returns the true one.
    pub fn conclude_wait(&self, tracker: &Tracker, result: CUresult) -> CUresult {
        self.conclude(tracker, result, PROBE_INTERVAL)
    }

    /// Lets queued kernels run, and reports a fault that the program would never have asked about.
    pub fn drain(&self, tracker: &Tracker, call: Call) {
        let is_in_doubt = self.is_in_doubt.load(Ordering::Relaxed) || assertion::has_failed();
        if !is_in_doubt || tracker.state().has_device_fault {
            return;
        }
        let finish = || self.conclude(tracker, synchronize(tracker.cuda), Duration::ZERO);
        if let Some(result) = tracker.cuda.in_context(self.handle, finish)
            && result.is_sticky()
        {
            let (code, error) = (result.0 as u32, result.to_string());
            let journal = &mut tracker.state().journal;
            journal.send_assertion();
            journal.send(Event::Failed { call, code, error, reason: None });
            journal.flush(|| true);
        }
    }

    fn conclude(&self, tracker: &Tracker, result: CUresult, interval: Duration) -> CUresult {
        let result = if result.is_ok() { self.confirm_alive(tracker, interval) } else { result };
        // After its core dump, a kernel whose assertion failed may run to its end as if it had not.
        let result =
            if result.is_ok() && assertion::has_failed() { CUDA_ERROR_ASSERT } else { result };
        // The ledger must have all that a launch reported before it hears that the launch has finished.
        tracker.await_reports();
        if result.is_ok() && self.is_green() {
            tracker.note_wait();
        } else if result.is_ok() {
            tracker.send(Event::Synchronized { device: self.device, stream: None });
        }
        result
    }

    /// While core dumps are armed, the driver reports success for a moment after a kernel has faulted.
    /// So the idle device is given a word to write, and if it does not, the error is waited for.
    fn confirm_alive(&self, tracker: &Tracker, interval: Duration) -> CUresult {
        let mut last = lock(&self.owner().last_probe);
        if tracker.cuda.is_simulated
            || last.is_some_and(|last| last.elapsed() < interval)
            || !self.is_in_doubt.swap(false, Ordering::Relaxed)
        {
            return CUDA_SUCCESS;
        }
        let start = *last.insert(Instant::now());
        let Ok(checks) = self.checks(tracker) else { return synchronize(tracker.cuda) };
        loop {
            match checks.responds(tracker.cuda) {
                Ok(false) if start.elapsed() < DUMP_PATIENCE => {
                    std::thread::sleep(Duration::from_millis(10))
                }
                Ok(_) => return CUDA_SUCCESS,
                Err(error) => return error.code,
            }
        }
    }
}
