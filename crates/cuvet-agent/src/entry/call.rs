//! One call from the program, on its way to the driver.

use std::ffi::{CStr, c_char};

use cuvet_driver::{CU_STREAM_LEGACY, CU_STREAM_PER_THREAD, CUresult, CUstream};
use cuvet_ledger::event::Call;

use super::stub::{Frame, WORDS};
use super::table::Entry;
use crate::agent::Agent;
use crate::journal::{Journal, thread_id};

pub struct Invocation<'a> {
    pub agent: &'static Agent,
    pub entry: &'static Entry,
    /// A hook may change these before it forwards the call.
    pub words: [u64; WORDS],
    /// The native frames are a framework's, and of no use beside Python's.
    pub is_brief: bool,
    frame: &'a Frame,
    described: Option<Call>,
    pub(super) forwarded: Option<CUresult>,
}

impl<'a> Invocation<'a> {
    pub fn new(agent: &'static Agent, entry: &'static Entry, frame: &'a Frame) -> Self {
        Self {
            agent,
            entry,
            words: frame.words,
            frame,
            is_brief: false,
            described: None,
            forwarded: None,
        }
    }

    /// Runs the call's hook, or forwards it if it has none.
    pub fn proceed(&mut self) -> CUresult {
        match self.entry.hook {
            Some(hook) => hook(self),
            None => self.forward(),
        }
    }

    pub fn forward(&mut self) -> CUresult {
        let Some(address) = self.entry.target else { return self.agent.lacks(self.entry.symbol) };
        // SAFETY: it is the driver's function of the name that the program called.
        let result = unsafe { self.frame.call(address, self.words) };
        *self.forwarded.insert(result)
    }

    /// Makes another of the driver's calls in this one's place, if the driver has it.
    ///
    /// # Safety
    /// The words must be arguments for that call.
    pub unsafe fn forward_to(&mut self, symbol: &str) -> Option<CUresult> {
        let other = self.agent.entries.by_index.iter().find(|entry| entry.symbol == symbol)?;
        // SAFETY: the caller vouches for the arguments.
        let result = unsafe { self.frame.call(other.target?, self.words) };
        Some(*self.forwarded.insert(result))
    }

    /// The address to which the call will return.
    pub fn caller(&self) -> u64 {
        self.frame.caller.instruction
    }

    pub fn has_failed_in_driver(&self) -> bool {
        self.forwarded.is_some_and(|result| !result.is_ok())
    }

    /// Puts back the program's own arguments.
    pub fn restore(&mut self) {
        self.words = self.frame.words;
    }

    /// A 32-bit argument, whose word's upper half is arbitrary.
    pub fn int(&self, index: usize) -> u32 {
        self.words[index] as u32
    }

    /// The stream in an argument, with the default stream spelled out.
    pub fn stream(&self, handle: u64) -> CUstream {
        match handle {
            0 if self.entry.is_per_thread => CU_STREAM_PER_THREAD,
            0 => CU_STREAM_LEGACY,
            handle => CUstream(handle as usize),
        }
    }

    /// What an argument points to, unless it is null.
    ///
    /// # Safety
    /// The call's signature must make that argument a pointer to a `T`.
    pub unsafe fn read<T: Copy>(&self, index: usize) -> Option<T> {
        let pointer = self.words[index] as *const T;
        // SAFETY: the caller vouches for the type, and the program for the pointer.
        (!pointer.is_null()).then(|| unsafe { pointer.read_unaligned() })
    }

    /// # Safety
    /// As for [`Self::read`], and the pointer must be one that the call writes through.
    pub unsafe fn write<T>(&self, index: usize, value: T) {
        let pointer = self.words[index] as *mut T;
        if !pointer.is_null() {
            // SAFETY: the caller vouches for the type, and the program for the pointer.
            unsafe { pointer.write_unaligned(value) };
        }
    }

    /// # Safety
    /// The argument must be a C string or null.
    pub unsafe fn text(&self, index: usize) -> Option<String> {
        let pointer = self.words[index] as *const c_char;
        // SAFETY: the caller vouches for it.
        (!pointer.is_null())
            .then(|| unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned())
    }

    /// The handle or address that a successful call left where its first argument points.
    pub fn output(&self) -> u64 {
        // SAFETY: only hooks of calls that have such a result ask for it.
        unsafe { self.read(0) }.unwrap_or(0)
    }

    pub fn described(&mut self) -> Call {
        let agent = self.agent;
        self.describe(&mut agent.unsettled_state().journal)
    }

    /// The call's name, thread and stack, the same each time it is asked for.
    pub fn describe(&mut self, journal: &mut Journal) -> Call {
        let name = crate::runtime::current_call().unwrap_or(self.entry.name).into();
        self.described
            .get_or_insert_with(|| Call {
                name,
                thread: thread_id(),
                stack: if self.is_brief {
                    journal.brief_stack(self.frame.caller)
                } else {
                    journal.stack(self.frame.caller)
                },
            })
            .clone()
    }
}
