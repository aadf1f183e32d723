//! Allocating, filling, moving and evicting an array's copies.

use super::{Allocation, ArrayCore, Call, State};
use crate::Space;
use crate::array::coherence::{Intent, Step};
use crate::array::group::{DEVICE, SPACES};
use crate::buffer::{Memory, Mode};
use crate::device::call;
use crate::error::{Error, Result};
use crate::trace::{Action, Cause, SourceLine};
use std::ops::Range;
use std::sync::Arc;

impl ArrayCore {
    #[inline(never)]
    pub(super) fn bring(
        self: &Arc<Self>,
        state: &mut State,
        copy: usize,
        range: &Range<usize>,
        intent: Intent,
        call: &Call<'_>,
    ) -> Result<()> {
        state.host_access = None;
        if !state.has_room(copy) {
            self.make_room(state, copy, call)?;
        }
        state.copies[copy].iter().for_each(|copy| self.announce_current(copy, range));
        for Step { range, source } in state.coherence.plan(copy, range, intent) {
            match source {
                Some(source) => {
                    self.transfer(state.memory(copy), state.memory(source), &range, call)?
                }
                None => self.zero(state.memory(copy), &range, call)?,
            }
        }
        Ok(())
    }

    fn make_room(self: &Arc<Self>, state: &mut State, copy: usize, call: &Call<'_>) -> Result<()> {
        let len = state.coherence.len();
        // Growing by half keeps a run of small resizes linear, but is not worth an eviction.
        let ample = state.copies[copy].as_ref().map_or(0, |old| old.capacity + old.capacity / 2);
        let grown = if ample > len { self.allocate(copy, ample, call).ok() } else { None };
        let new = grown.map_or_else(|| self.allocate_evicting(copy, len, call), Ok)?;
        let resize = Call { cause: Cause::Resize, ..*call };
        let kept = (state.coherence.current(copy).iter())
            .try_for_each(|range| self.transfer(&new.memory, state.memory(copy), range, &resize));
        let spare = if kept.is_ok() { state.copies[copy].replace(new) } else { Some(new) };
        self.free(spare, call.stream.id(), Cause::Resize, call.line);
        kept?;
        state.coherence.mark_reallocated(copy);
        if copy == DEVICE {
            self.group.add_resident(self);
        }
        Ok(())
    }

    fn allocate_evicting(&self, copy: usize, len: usize, call: &Call<'_>) -> Result<Allocation> {
        let eviction = Call { on_cpu: false, cause: Cause::Eviction, ..*call };
        // An out-of-memory error is slow to make, as it lists who holds memory. So each failed attempt
        // doubles the number of arrays that are evicted before the next.
        let mut batch = 1usize;
        loop {
            let outcome = self.allocate(copy, len, call);
            let Err(Error::OutOfMemory(shortage)) = &outcome else { return outcome };
            let max_bytes = shortage.limit.unwrap_or(self.group.device.info().total_memory);
            if copy != DEVICE || shortage.requested > max_bytes {
                return outcome;
            }
            if self.group.evict(batch, self.bytes(len), &eviction)?.is_none() {
                // Another thread may have made room meanwhile.
                return self.allocate(copy, len, call);
            }
            batch = batch.saturating_mul(2);
        }
    }

    fn allocate(&self, copy: usize, capacity: usize, call: &Call<'_>) -> Result<Allocation> {
        if call.stream.state().is_recording() {
            return Err(Error::Capturing);
        }
        let bytes = self.group.allocators[copy].buffer::<u8>(self.bytes(capacity));
        let align = self.alignment_in(SPACES[copy]);
        let bytes = bytes.name(self.name.clone()).align(align).uninit(call.stream)?;
        self.trace(
            Action::Allocate(SPACES[copy]),
            capacity,
            call.stream.id(),
            call.cause,
            call.line,
        );
        let mut memory = bytes.0.memory;
        memory.can_be_captured = false;
        Ok(Allocation { memory: Arc::new(memory), capacity })
    }

    pub(super) fn free(
        &self,
        allocation: Option<Allocation>,
        stream: usize,
        cause: Cause,
        line: SourceLine,
    ) {
        if let Some(allocation) = allocation {
            self.announce_current(&allocation, &(0..allocation.capacity));
            let Allocation { memory, capacity } = allocation;
            let space = memory.space;
            drop(memory);
            self.trace(Action::Free(space), capacity, stream, cause, line);
        }
    }

    fn transfer(
        &self,
        to: &Memory,
        from: &Memory,
        range: &Range<usize>,
        call: &Call<'_>,
    ) -> Result<()> {
        let Call { stream, cause, line, .. } = *call;
        let _accesses = (from.copy_out(stream)?, to.access(Mode::Write, stream)?);
        let (offset, size) = (self.bytes(range.start) as u64, self.bytes(range.len()));
        let (target, source) = (to.address + offset, from.address + offset);
        // SAFETY: the range is current in the source, so it lies in both allocations. It is stale
        // in the target, so no loan covers it there. Both accesses are ordered.
        unsafe {
            call!(to.device().context(), cuMemcpyAsync(target, source, size, stream.handle()))
        }?;
        self.trace(
            Action::Move { from: from.space, to: to.space },
            range.len(),
            stream.id(),
            cause,
            line,
        );
        Ok(())
    }

    fn zero(&self, memory: &Memory, range: &Range<usize>, call: &Call<'_>) -> Result<()> {
        let (offset, size) = (self.bytes(range.start), self.bytes(range.len()));
        if call.on_cpu || memory.space == Space::Host {
            let start = memory.host_access(Mode::Write)?;
            // SAFETY: the range is in bounds and stale, so no loan covers it, and no work is queued.
            unsafe { start.add(offset).write_bytes(0, size) };
            return Ok(());
        }
        let access = memory.access(Mode::Write, call.stream)?;
        let (context, start) = (memory.device().context(), access.address() + offset as u64);
        // SAFETY: the range is in bounds and stale, so no loan covers it, and the access is ordered.
        memory.memset_pieces(start, size).try_for_each(|(at, size)| unsafe {
            call!(context, cuMemsetD8Async(at, 0, size, call.stream.handle()))
        })
    }

    /// Sends home what only the device has, and frees the device's copy. Gives its size.
    /// With `second_chance`, an array that has been used since the last such call is spared.
    pub fn evict_if_idle(
        self: &Arc<Self>,
        second_chance: bool,
        call: &Call<'_>,
    ) -> Result<Option<usize>> {
        let visit = |state: &mut State| {
            let was_used = std::mem::take(&mut state.recently_used);
            if was_used && second_chance { Ok(None) } else { self.evict(state, call) }
        };
        self.state.try_visit(visit).unwrap_or(Ok(None))
    }

    fn evict(self: &Arc<Self>, state: &mut State, call: &Call<'_>) -> Result<Option<usize>> {
        for range in state.coherence.only_in(DEVICE) {
            self.bring(state, self.group.home, &range, Intent::Read, call)?;
            state.coherence.mark_current(self.group.home, &range);
        }
        state.coherence.forget(DEVICE);
        self.group.remove_resident(self.id);
        let allocation = state.copies[DEVICE].take();
        let freed = allocation.as_ref().map(|allocation| self.bytes(allocation.capacity));
        self.free(allocation, call.stream.id(), call.cause, call.line);
        Ok(freed)
    }
}
