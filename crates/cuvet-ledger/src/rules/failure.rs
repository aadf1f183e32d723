//! Calls that fail: what a failure confirms or undoes, and errors that surface later.

use std::collections::VecDeque;

use crate::event::{LaunchResult, is_device_fault};
use crate::finding::{Failure, Problem};
use crate::history::remember;
use crate::{CallSite, Kind, Ledger, Severity, Stack, Tick};

/// How many threads' latest calls, and how many reported calls, are kept.
const CALLS: usize = 64;
const DEINITIALIZED: u32 = 4;
/// A stub for a driver, no device, and a system that is not ready or does not match the driver.
const FAILED_STARTS: [u32; 5] = [34, 100, 802, 803, 804];
/// `cudaErrorPeerAccessAlreadyEnabled` and `cudaErrorPeerAccessNotEnabled`, by which programs ask
/// whether it is.
const PEER_STATES: [u32; 2] = [704, 705];
/// Programs do not make these calls to find out whether they work.
const NOT_PROBES: [&str; 7] =
    ["Prefetch", "Advise", "Memcpy", "Memset", "Launch", "EventRecord", "WaitEvent"];

/// Whether a call that fails with this code is not to blame: CUDA is dead, or never started.
pub(super) fn is_bystander(code: u32) -> bool {
    is_device_fault(code) || code == DEINITIALIZED || FAILED_STARTS.contains(&code)
}

/// What it would mean if a thread's latest call failed.
pub(crate) enum Doubt {
    Wrong(Kind, Box<Problem>),
    /// What it released at this tick is still live.
    Released(Tick),
}

#[derive(Default)]
pub(crate) struct Doubts {
    open: VecDeque<(CallSite, Doubt)>,
    /// Calls that were reported, whose failure is then no news.
    blamed: VecDeque<CallSite>,
}

impl Doubts {
    pub fn add(&mut self, call: CallSite, doubt: Doubt) {
        remember(&mut self.open, CALLS, (call, doubt));
    }

    pub fn forget(&mut self, thread: u32) {
        self.open.retain(|(call, _)| call.thread != thread);
    }

    fn take(&mut self, failed: &CallSite) -> Option<Doubt> {
        let index = self.open.iter().position(|(call, _)| call == failed)?;
        self.open.remove(index).map(|(_, doubt)| doubt)
    }

    pub fn is_inside_blamed(&self, stack: &Stack) -> bool {
        self.blamed.iter().any(|call| !call.stack.is_empty() && stack.ends_with(&call.stack))
    }

    fn is_blamed(&self, call: &CallSite) -> bool {
        self.blamed.contains(call)
    }
}

impl Ledger {
    /// Reports a call's own fault.
    pub(super) fn blame(&mut self, call: &CallSite, kind: Kind, problem: Problem) {
        if !self.doubts.is_blamed(call) {
            remember(&mut self.doubts.blamed, CALLS, call.clone());
        }
        self.report_call(kind, Severity::Error, call.stack.clone(), problem);
    }

    pub(crate) fn failed(&mut self, failure: Failure) {
        let doubt = self.doubts.take(&failure.call);
        if is_device_fault(failure.code) {
            return self.fatal_fault(Some(failure));
        }
        if FAILED_STARTS.contains(&failure.code) {
            self.coverage.failed_start.get_or_insert(failure.error);
            return;
        }
        if self.exiting || failure.code == DEINITIALIZED {
            return;
        }
        match doubt {
            Some(Doubt::Released(tick)) => self.buffers.restore(tick),
            Some(Doubt::Wrong(kind, problem)) => self.blame(&failure.call, kind, *problem),
            None => {}
        }
        let matters = NOT_PROBES.iter().any(|part| failure.call.name.contains(part))
            && self.refusals.result_of(&failure.call).is_none();
        let is_unwatched = self.coverage.runtime_unwatched.is_some();
        // A runtime makes driver calls that may fail, and tells the program of only some.
        let is_programs = if is_unwatched {
            matters || failure.call.name.contains("Alloc")
        } else {
            !failure.call.is_runtimes()
        };
        if is_programs {
            self.api_error(failure.clone());
        }
        if is_unwatched && matters {
            self.report_stale(failure, None, false);
        }
    }

    /// Whether a call that fails with this code is an error for that alone.
    pub(super) fn is_api_error(&self, code: u32) -> bool {
        self.options.api_errors && !is_bystander(code) && !PEER_STATES.contains(&code)
    }

    /// A call has returned its failure to the program.
    pub(crate) fn api_error(&mut self, failure: Failure) {
        let is_reported = self.doubts.is_blamed(&failure.call)
            || self.refusals.result_of(&failure.call).is_some();
        if self.is_api_error(failure.code) && !is_reported && !self.exiting {
            let stack = failure.call.stack.clone();
            self.report_call(Kind::ApiError, Severity::Error, stack, Problem::Failed(failure));
        }
    }

    pub(crate) fn stale(&mut self, failure: Failure, reader: CallSite, launch_between: bool) {
        if !is_device_fault(failure.code) && failure.code != DEINITIALIZED && !self.exiting {
            self.has_cause = true;
            self.report_stale(failure, Some(reader), launch_between);
        }
    }

    fn report_stale(&mut self, failure: Failure, reader: Option<CallSite>, launch_between: bool) {
        // A `launch-failure` says already who read a dropped result, and when.
        let is_reported = self.refusals.result_of(&failure.call) == Some(LaunchResult::Dropped);
        if is_reported || self.is_api_error(failure.code) || self.doubts.is_blamed(&failure.call) {
            return;
        }
        let severity = if launch_between { Severity::Error } else { Severity::Warning };
        // Who reads the error can decide its severity, so each reader is a finding of its own.
        let readers = reader.iter().flat_map(|reader| reader.stack.iter());
        let both = failure.call.stack.iter().chain(readers).cloned().collect();
        let problem = Problem::Stale { failure, reader, launch_between };
        self.report_call(Kind::StaleError, severity, both, problem);
    }
}
