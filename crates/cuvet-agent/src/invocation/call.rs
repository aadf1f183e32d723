//! Forwards a call, and describes it for the ledger.

use cuvet_driver::{CUDA_ERROR_NOT_FOUND, CUresult, CUstream};
use cuvet_ledger::event::{Call, Event, KernelId};

use super::argument::Argument;
use super::frame::{Frame, WORDS};
use crate::host::thread::{runtime_call, thread_id};
use crate::journal::Journal;
use crate::memory::Tracker;
use crate::stack::is_in_nvidias;

/// The driver's function that a call is meant for.
#[derive(Clone, Copy)]
pub struct Callee {
    /// As documented: `cuMemcpyHtoD`.
    pub name: &'static str,
    /// As exported, but for the suffix of a per-thread form: `cuMemcpyHtoD_v2`.
    pub symbol: &'static str,
    /// What a null stream means in this form of the call.
    pub default_stream: CUstream,
    /// `None` if the driver lacks it.
    pub address: Option<usize>,
}

pub struct Invocation<'a> {
    pub callee: &'a Callee,
    /// The kernel, if the call launches one of a framework's.
    pub frameworks_kernel: Option<KernelId>,
    tracker: &'a Tracker,
    frame: &'a Frame,
    /// The arguments that will be forwarded.
    words: [u64; WORDS],
    described: Option<Call>,
    /// What the driver last answered.
    pub forwarded: Option<CUresult>,
}

impl<'a> Invocation<'a> {
    pub fn new(tracker: &'a Tracker, callee: &'a Callee, frame: &'a Frame) -> Self {
        let (words, described, forwarded) = (frame.words, None, None);
        Self { callee, frameworks_kernel: None, tracker, frame, words, described, forwarded }
    }

    /// Those past the call's own arguments hold anything.
    pub fn words(&self) -> [u64; WORDS] {
        self.frame.words
    }

    /// Whether it comes from one of NVIDIA's libraries, each of which has its own copy of the runtime.
    pub fn is_from_library(&self) -> bool {
        is_in_nvidias(self.caller())
    }

    pub fn forward(&mut self) -> CUresult {
        // SAFETY: it is the driver's function of the name that the program called.
        unsafe { self.forward_to(self.callee.address) }
    }

    /// Forwards the call, and runs `then` if it succeeds.
    pub fn forward_then(&mut self, then: impl FnOnce(&mut Self)) -> CUresult {
        let result = self.forward();
        if result.is_ok() {
            then(self);
        }
        result
    }

    /// # Safety
    /// The function must take this call's arguments, as they have been replaced.
    pub unsafe fn forward_to(&mut self, function: Option<usize>) -> CUresult {
        let Some(function) = function else {
            if self.tracker.cuda.is_simulated {
                let what = format!("the driver call {}", self.callee.symbol);
                self.tracker.send(Event::Unsupported { what });
            }
            return CUDA_ERROR_NOT_FOUND;
        };
        // SAFETY: the caller vouches for the function.
        let result = unsafe { self.frame.call(function, self.words) };
        *self.forwarded.insert(result)
    }

    /// Has the call forwarded with this number or address in place of an argument.
    pub fn replace<T>(&mut self, argument: Argument<T>, word: u64) {
        self.words[argument.position] = word;
    }

    /// Puts back the program's own arguments.
    pub fn restore(&mut self) {
        self.words = self.frame.words;
    }

    /// A stream from inside a structure, with a null one spelled out.
    pub fn stream(&self, stream: CUstream) -> CUstream {
        if stream.is_null() { self.callee.default_stream } else { stream }
    }

    /// The address to which the call will return.
    pub fn caller(&self) -> u64 {
        self.frame.caller.instruction
    }

    /// The call's name, thread and stack, the same each time it is asked for.
    pub fn described(&mut self) -> Call {
        if let Some(described) = &self.described {
            return described.clone();
        }
        let tracker = self.tracker;
        self.describe(&mut tracker.state_as_is().journal)
    }

    /// As [`Self::described`], for a caller that holds the tracker's lock.
    pub fn describe(&mut self, journal: &mut Journal) -> Call {
        let describe = || Call {
            name: runtime_call().unwrap_or(self.callee.name).into(),
            thread: thread_id(),
            stack: match self.frameworks_kernel {
                Some(kernel) => journal.framework_stack(kernel, self.frame.caller),
                None => journal.stack(self.frame.caller),
            },
        };
        self.described.get_or_insert_with(describe).clone()
    }
}
