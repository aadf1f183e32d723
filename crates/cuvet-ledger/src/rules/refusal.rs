//! Whether anything read a refused launch's failure before the next launch, copy or exit.
//!
//! The runtime's last error belongs to a thread, so only that thread's later calls count.

use std::collections::VecDeque;

use super::failure::is_bystander;
use crate::event::{Call, Event, FailedLaunch, LaunchResult};
use crate::finding::Problem;
use crate::history::remember;
use crate::refusal::{Refusal, Sequel};
use crate::{CallSite, Kind, Ledger, Severity};

/// For how many threads the latest refusal is remembered once it is reported.
const MAX_THREADS: usize = 256;

/// Each of these invalidates a capture, whose end then returns the failure too.
const CAPTURE_ERRORS: std::ops::RangeInclusive<u32> = 900..=906;

#[derive(Default)]
pub(crate) struct Refusals {
    /// Those not reported yet, oldest first. A thread has one at most.
    unread: Vec<FailedLaunch<CallSite>>,
    latest: VecDeque<(CallSite, LaunchResult)>,
}

impl Refusals {
    /// If this failed call is its thread's latest refused launch, what became of its result.
    pub fn result_of(&self, failed: &CallSite) -> Option<LaunchResult> {
        let (call, result) = self.latest.iter().find(|(call, _)| call.thread == failed.thread)?;
        if call.name == failed.name { Some(*result) } else { None }
    }
}

impl Ledger {
    pub(crate) fn launch_failed(&mut self, launch: FailedLaunch) {
        let FailedLaunch { call, kernel, code, error, result, shape, limits } = launch;
        if is_bystander(code) || self.exiting || self.fatality.is_dead() {
            return;
        }
        self.coverage.refused += 1;
        let call = self.stacks.site(call);
        let Refusals { unread, latest } = &mut self.refusals;
        latest.retain(|(known, _)| known.thread != call.thread);
        remember(latest, MAX_THREADS, (call.clone(), result));
        unread.push(FailedLaunch { call, kernel, code, error, result, shape, limits });
    }

    /// Reports the refusals whose sequel this event is.
    pub(crate) fn settle_refusals(&mut self, event: &Event) {
        if self.refusals.unread.is_empty() {
            return;
        }
        match event {
            Event::LaunchErrorRead { call } => self.settle_thread(call, Sequel::Read),
            Event::Launch(launch) => self.settle_thread(&launch.call, Sequel::WentOn),
            Event::LaunchFailed(launch) => self.settle_thread(&launch.call, Sequel::WentOn),
            Event::GraphTransfer(transfer) => self.settle_thread(&transfer.replay, Sequel::WentOn),
            Event::OpaqueLaunch { call }
            | Event::UncheckedGraph { call, .. }
            | Event::Replay { call, .. }
            | Event::Copy { call, .. } => self.settle_thread(call, Sequel::WentOn),
            Event::Exiting | Event::Crash { .. } | Event::Ended => {
                for launch in std::mem::take(&mut self.refusals.unread) {
                    self.report_refusal(launch, Sequel::Ended);
                }
            }
            _ => {}
        }
    }

    fn settle_thread(&mut self, next: &Call, sequel: fn(CallSite) -> Sequel) {
        let unread = &mut self.refusals.unread;
        if let Some(index) = unread.iter().position(|launch| launch.call.thread == next.thread) {
            let launch = unread.remove(index);
            self.report_refusal(launch, sequel(self.stacks.site(next.clone())));
        }
    }

    fn report_refusal(&mut self, launch: FailedLaunch<CallSite>, sequel: Sequel) {
        let may_be_read_unseen = launch.result == LaunchResult::Returned
            || self.coverage.runtime_unwatched.is_some()
            || CAPTURE_ERRORS.contains(&launch.code);
        let sequel = match sequel {
            Sequel::WentOn(_) | Sequel::Ended if may_be_read_unseen => Sequel::Unknown,
            sequel => sequel,
        };
        let severity =
            if self.is_api_error(launch.code) { Severity::Error } else { sequel.severity() };
        let stack = launch.call.stack.clone();
        let refusal = Refusal { limit: launch.broken_limit(), launch, sequel };
        self.report_call(Kind::LaunchFailure, severity, stack, Problem::Refusal(refusal.into()));
    }
}
