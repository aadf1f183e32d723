//! An array's memory in each space, and the fast path that lends a copy which is current.
//!
//! Each copy is a buffer's [`Memory`], which orders streams and the host after its earlier uses.

mod checking;
mod moves;
mod tracing;

use super::coherence::{COPIES, Coherence, Intent};
use super::group::{DEVICE, Group};
use super::loan::Loan;
use super::owner_lock::{OwnerGuard, OwnerLock};
use crate::buffer::{Memory, Mode};
use crate::error::{Error, Result};
use crate::trace::{Cause, SourceLine};
use crate::{Space, Stream};
use std::alloc::Layout;
use std::ops::Range;
use std::panic::Location;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) type Line = &'static Location<'static>;

/// The user's call that is being served.
#[derive(Clone, Copy)]
pub(super) struct Call<'s> {
    pub stream: &'s Stream,
    pub on_cpu: bool,
    pub cause: Cause,
    pub line: SourceLine,
}

/// The thread that holds the array owns this. Other threads only visit it, to evict.
pub(super) struct ArrayCore {
    pub id: u64,
    pub name: Arc<str>,
    pub group: Arc<Group>,
    element: Layout,
    made_at: SourceLine,
    state: OwnerLock<State>,
}

#[derive(Default)]
struct State {
    coherence: Coherence,
    copies: [Option<Allocation>; COPIES],
    /// The access to the home copy that the host has waited for, if no work was queued on it since.
    host_access: Option<Mode>,
    recently_used: bool,
    last_stream: usize,
}

struct Allocation {
    memory: Arc<Memory>,
    /// In elements. After a resize it may be below the length, until the copy is next wanted.
    capacity: usize,
}

impl ArrayCore {
    pub fn new(group: &Arc<Group>, name: Arc<str>, element: Layout, made_at: Line) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let (id, group) = (NEXT_ID.fetch_add(1, Ordering::Relaxed), Arc::clone(group));
        let made_at = SourceLine::of(made_at);
        Arc::new(Self { id, name, group, element, made_at, state: OwnerLock::default() })
    }

    #[inline]
    #[allow(clippy::mut_from_ref, reason = "it takes a lock")]
    fn enter(&self) -> (OwnerGuard<'_>, &mut State) {
        // SAFETY: only the array's methods come here. The array is not `Sync`, and holds borrow it
        // and are not `Send`. Each method is done with the state before it returns.
        unsafe { self.state.enter() }
    }

    /// The caller borrows the array uniquely, so no loan is out.
    pub fn resize(&self, len: usize) {
        let (_hold, state) = self.enter();
        state.coherence.resize(len);
    }

    pub fn is_current(&self, space: Space) -> bool {
        let (_hold, State { coherence, .. }) = self.enter();
        coherence.is_current(self.group.copy_for(Some(space)), &(0..coherence.len()))
    }

    /// Makes `range` fit for `intent` in `space`, or without one on the host, and lends it.
    /// For anything but a read, the caller borrows the array uniquely.
    #[inline(always)]
    pub fn lend(
        self: &Arc<Self>,
        (space, stream): (Option<Space>, &Stream),
        range: Range<usize>,
        intent: Intent,
        line: Line,
    ) -> Result<Loan<'_>> {
        let (device, copy, mode) = (&self.group.device, self.group.copy_for(space), intent.mode());
        let (hold, state) = self.enter();
        let ready = device == stream.device()
            && !device.context().has_faulted()
            && space != Some(Space::Host)
            && state.is_in_place(copy, &range)
            && (space.is_some() || state.host_has_waited(mode));
        if !ready {
            self.prepare(state, space, stream, range.clone(), intent, line)?;
        }
        // SAFETY: a copy's memory is dropped by an eviction, which waits for every loan to end; by
        // growth, which follows a resize before any new loan; and with the array, which is borrowed.
        let memory = unsafe { &*Arc::as_ptr(state.memory(copy)) };
        if space.is_some() && copy == self.group.home {
            state.host_access = None;
        }
        if mode == Mode::Write {
            if device.0.checker.is_some() {
                self.announce_stale(state, copy, &range);
            }
            state.coherence.mark_written(copy, &range);
        }
        state.recently_used |= copy == DEVICE;
        state.last_stream = stream.id();
        let address = memory.address + self.bytes(range.start) as u64;
        Ok(Loan::new(memory, mode, address, range.len(), hold))
    }

    /// The slow part of a loan: everything that can fail or wait.
    #[cold]
    fn prepare(
        self: &Arc<Self>,
        state: &mut State,
        space: Option<Space>,
        stream: &Stream,
        range: Range<usize>,
        intent: Intent,
        line: Line,
    ) -> Result<()> {
        let cause = match intent {
            Intent::Read => Cause::Read,
            Intent::Write => Cause::Write,
            Intent::Overwrite => Cause::Overwrite,
        };
        let line = SourceLine::of(line);
        let call = Call { stream, on_cpu: space.is_none(), cause, line };
        let faulted = |_: &Error| self.trace_fault(stream.id(), cause, line);
        self.group.device.check_same(stream.device(), "array").inspect_err(faulted)?;
        if space == Some(Space::Host) && !self.group.device.info().pageable_memory_access {
            return Err(Error::DeviceCannotReach { space: Space::Host });
        }
        let (copy, mode) = (self.group.copy_for(space), intent.mode());
        if !state.is_in_place(copy, &range) {
            self.bring(state, copy, &range, intent, &call).inspect_err(faulted)?;
        }
        if call.on_cpu && !state.host_has_waited(mode) {
            state.memory(copy).host_access(mode).inspect_err(faulted)?;
            state.host_access = Some(mode);
        }
        // Nothing fails from here on, so an overwrite that is refused loses no values.
        state.coherence.mark_current(copy, &range);
        Ok(())
    }

    #[inline]
    fn bytes(&self, elements: usize) -> usize {
        elements * self.element.size()
    }
}

impl Intent {
    #[inline]
    fn mode(self) -> Mode {
        if self == Self::Read { Mode::Read } else { Mode::Write }
    }
}

impl State {
    #[inline]
    fn is_in_place(&self, copy: usize, range: &Range<usize>) -> bool {
        self.has_room(copy) && self.coherence.is_current(copy, range)
    }

    #[inline]
    fn host_has_waited(&self, mode: Mode) -> bool {
        self.host_access == Some(mode) || self.host_access == Some(Mode::Write)
    }

    #[inline]
    fn has_room(&self, copy: usize) -> bool {
        self.copies[copy].as_ref().is_some_and(|copy| copy.capacity >= self.coherence.len())
    }

    #[inline]
    fn memory(&self, copy: usize) -> &Arc<Memory> {
        &self.copies[copy].as_ref().expect("a copy that is wanted or current has memory").memory
    }
}

impl Drop for ArrayCore {
    fn drop(&mut self) {
        self.group.remove_resident(self.id);
        let State { copies, last_stream, .. } = std::mem::take(self.state.get_mut());
        copies.into_iter().for_each(|copy| self.free(copy, last_stream, Cause::Drop, self.made_at));
        self.group.traces.iter().for_each(|trace| trace.forget(self.id));
    }
}
