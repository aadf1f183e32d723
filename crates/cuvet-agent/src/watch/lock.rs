//! The lock on the shadow state, which the handler of a page fault takes too.
//!
//! While pages are protected, its holder blocks signals. Otherwise a handler of the program's could
//! touch such a page, and wait for the code that it interrupted.

use std::cell::Cell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use cuvet_ledger::event::Event;

use super::pages;
use super::state::ShadowState;
use crate::host::signals::{ASYNCHRONOUS, Blocked};

thread_local! {
    static IS_HELD: Cell<bool> = const { Cell::new(false) };
}

pub struct ShadowLock {
    state: Mutex<ShadowState>,
    /// Saves taking the lock after each call only to find nothing to send.
    has_unsent: AtomicBool,
}

/// The fields are dropped in this order, so signals stay blocked until the lock is free.
pub struct ShadowGuard<'a> {
    state: MutexGuard<'a, ShadowState>,
    blocked_signals: Option<Blocked>,
    has_unsent: &'a AtomicBool,
}

#[cfg(target_arch = "x86_64")]
pub fn is_held_by_this_thread() -> bool {
    IS_HELD.get()
}

fn block_signals_if_needed() -> Option<Blocked> {
    if pages::any_are_protected() { Some(Blocked::new(ASYNCHRONOUS)) } else { None }
}

impl ShadowLock {
    pub fn new(state: ShadowState) -> Self {
        Self { state: Mutex::new(state), has_unsent: AtomicBool::new(false) }
    }

    pub fn lock(&self) -> ShadowGuard<'_> {
        loop {
            let blocked = block_signals_if_needed();
            let state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
            let guard = self.guard(blocked, state);
            // Another thread may have protected the first pages meanwhile.
            if guard.blocked_signals.is_some() || !pages::any_are_protected() {
                return guard;
            }
        }
    }

    #[cfg(target_arch = "x86_64")]
    pub fn try_lock(&self) -> Option<ShadowGuard<'_>> {
        Some(self.guard(block_signals_if_needed(), self.state.try_lock().ok()?))
    }

    /// The findings and limitations that have yet to be sent.
    pub fn take_unsent(&self) -> Vec<Event> {
        if self.has_unsent.load(Ordering::Relaxed) {
            std::mem::take(&mut self.lock().unsent)
        } else {
            Vec::new()
        }
    }

    fn guard<'a>(
        &'a self,
        blocked_signals: Option<Blocked>,
        state: MutexGuard<'a, ShadowState>,
    ) -> ShadowGuard<'a> {
        IS_HELD.set(true);
        ShadowGuard { state, blocked_signals, has_unsent: &self.has_unsent }
    }
}

impl Drop for ShadowGuard<'_> {
    fn drop(&mut self) {
        let has_unsent = !self.state.unsent.is_empty();
        self.has_unsent.store(has_unsent, Ordering::Relaxed);
        if let Some(blocked) = self.state.pages.blocked_signals.take() {
            self.blocked_signals.get_or_insert(blocked);
        }
        IS_HELD.set(false);
    }
}

impl Deref for ShadowGuard<'_> {
    type Target = ShadowState;

    fn deref(&self) -> &ShadowState {
        &self.state
    }
}

impl DerefMut for ShadowGuard<'_> {
    fn deref_mut(&mut self) -> &mut ShadowState {
        &mut self.state
    }
}
