//! Tells `cuvet run` which parts of which copies are stale, so that it finds pointers kept to them.

use super::{Allocation, ArrayCore, State};
use crate::Space;
use std::ops::Range;

/// Under the checker, a pinned copy has its pages to itself, so that they can be protected.
const HOST_COPY_ALIGNMENT: usize = 4096;

impl ArrayCore {
    pub(super) fn alignment_in(&self, space: Space) -> usize {
        let is_guarded = space == Space::Pinned && self.group.device.0.checker.is_some();
        self.element.align().max(if is_guarded { HOST_COPY_ALIGNMENT } else { 1 })
    }

    fn addresses(&self, copy: &Allocation, range: &Range<usize>) -> Range<u64> {
        let address = |index| copy.memory.address + self.bytes(index) as u64;
        address(range.start)..address(range.end)
    }

    /// `range` is about to change in the copy `changed`.
    #[cold]
    pub(super) fn announce_stale(&self, state: &State, changed: usize, range: &Range<usize>) {
        let Some(checker) = self.group.device.0.checker else { return };
        for (index, copy) in state.copies.iter().enumerate() {
            let Some(copy) = copy.as_ref().filter(|_| index != changed) else { continue };
            for part in state.coherence.current_within(index, range) {
                let is_on_host = copy.memory.space == Space::Pinned;
                checker.stale(copy.memory.address, &self.addresses(copy, &part), is_on_host);
            }
        }
    }

    /// `range` of `copy` is about to be brought up to date, or freed.
    pub(super) fn announce_current(&self, copy: &Allocation, range: &Range<usize>) {
        if let Some(checker) = self.group.device.0.checker {
            checker.current(copy.memory.address, &self.addresses(copy, range));
        }
    }
}
