//! One context.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use cuvet_driver::*;

use super::checks::Checks;
use crate::driver::{Cuda, ask, tell};
use crate::memory::Tracker;
use crate::sync::lock;
use crate::table::{Pages, Table, Tables};

pub struct Context {
    pub handle: CUcontext,
    /// Tells a context from an earlier one with the same handle.
    pub id: u64,
    pub device: u32,
    /// For a green context, the primary one. That has the memory, the limits and the checks' state.
    primary: Option<Arc<Context>>,
    tables: Mutex<Tables>,
    /// Their events are this context's, so a green one has its own.
    pages: OnceLock<Result<Mutex<Pages>, DriverError>>,
    checks: OnceLock<Result<Checks, String>>,
    /// The stack limit that the program believes in.
    stack_limit: AtomicU32,
    /// The limit that twins needed, or 0 while the program's own is in force.
    raised_stack_limit: AtomicU32,
    /// A kernel has been launched since the context was last seen alive.
    pub(super) is_in_doubt: AtomicBool,
    pub(super) last_probe: Mutex<Option<Instant>>,
}

impl Context {
    /// For the current context.
    pub(super) fn new(
        cuda: &Cuda,
        handle: CUcontext,
        id: u64,
        primary: Option<Arc<Context>>,
    ) -> Option<Self> {
        let stack_limit = ask!(cuda, cuCtxGetLimit(CU_LIMIT_STACK_SIZE)).unwrap_or(0);
        Some(Self {
            handle,
            id,
            device: ask!(cuda, cuCtxGetDevice()).ok()? as u32,
            primary,
            tables: Mutex::default(),
            pages: OnceLock::new(),
            checks: OnceLock::new(),
            stack_limit: AtomicU32::new(stack_limit as u32),
            raised_stack_limit: AtomicU32::new(0),
            is_in_doubt: AtomicBool::new(false),
            last_probe: Mutex::default(),
        })
    }

    /// The context with which memory that is allocated in this one goes.
    pub fn owner(&self) -> &Context {
        self.primary.as_deref().unwrap_or(self)
    }

    pub fn is_green(&self) -> bool {
        self.primary.is_some()
    }

    /// Runs `work` with the owner current. This context must be current.
    fn in_owner<T>(&self, cuda: &Cuda, work: impl FnOnce() -> T) -> T {
        let is_pushed =
            self.is_green() && tell!(cuda, cuCtxPushCurrent_v2(self.owner().handle)).is_ok();
        let result = work();
        if is_pushed {
            _ = ask!(cuda, cuCtxPopCurrent_v2());
        }
        result
    }

    /// Made at the first call, for which the context must be current.
    pub fn checks(&self, tracker: &Tracker) -> Result<&Checks, String> {
        let Context { handle, device, checks, .. } = self.owner();
        let make = || Checks::new(tracker, *handle, *device).map_err(|error| error.to_string());
        let checks = checks.get_or_init(|| self.in_owner(tracker.cuda, make));
        self.pages(tracker).map_err(|error| error.to_string())?;
        checks.as_ref().map_err(Clone::clone)
    }

    /// Makes that now, which takes milliseconds. A program may time its first launch, but hardly its
    /// first allocation.
    pub fn prepare_checks(&self, tracker: &Tracker) {
        if self.pages.get().is_none() && !tracker.cuda.is_simulated {
            _ = tracker.cuda.outside_capture(|| self.checks(tracker));
        }
    }

    pub fn pages(&self, tracker: &Tracker) -> Result<&Mutex<Pages>, DriverError> {
        let make = || self.in_owner(tracker.cuda, || Pages::new(tracker).map(Mutex::new));
        self.pages.get_or_init(make).as_ref().map_err(|error| *error)
    }

    /// A kernel is being launched, which may take the context with it.
    pub fn note_launch(&self) {
        self.is_in_doubt.store(true, Ordering::Relaxed);
        if let Some(primary) = &self.primary {
            primary.note_launch();
        }
    }

    /// The limit that the program believes in.
    pub fn stack_limit(&self) -> u32 {
        self.owner().stack_limit.load(Ordering::Relaxed)
    }

    /// The program has set the limit.
    pub fn set_stack_limit(&self, bytes: u32) {
        self.owner().stack_limit.store(bytes, Ordering::Relaxed);
        self.owner().raised_stack_limit.store(0, Ordering::Relaxed);
    }

    pub fn has_raised_stack_limit(&self) -> bool {
        self.owner().raised_stack_limit.load(Ordering::Relaxed) > 0
    }

    /// Makes sure that the real limit is at least `bytes`, without the program's seeing it.
    pub fn raise_stack_limit(&self, cuda: &Cuda, bytes: u32) -> Result<(), DriverError> {
        let raised = &self.owner().raised_stack_limit;
        if bytes > self.stack_limit().max(raised.load(Ordering::Relaxed)) {
            let raise = || tell!(cuda, cuCtxSetLimit(CU_LIMIT_STACK_SIZE, bytes as usize));
            cuda.outside_capture(|| self.in_owner(cuda, raise))?;
            raised.store(bytes, Ordering::Relaxed);
        }
        Ok(())
    }

    pub fn table(&self, cuda: &Cuda, stream: CUstream) -> Arc<Mutex<Table>> {
        lock(&self.tables).of(cuda, stream)
    }

    /// Call before the stream is destroyed.
    pub(super) fn retire_stream(&self, cuda: &Cuda, stream: CUstream) {
        if lock(&self.tables).has(stream) {
            cuda.in_context(self.handle, || lock(&self.tables).retire(cuda, stream));
        }
    }
}
