//! Allocations that a library names, and in whose first bytes it may keep a header of its own.

use cuvet_ledger::event::{Event, Memory};

use super::buffer::Buffer;
use super::tracker::Tracker;

/// A larger difference in size is taken for something else than a header.
const MAX_HEADER_BYTES: u64 = 256;

impl Tracker {
    /// The last `size` bytes of the allocation at `start` are the program's. Kernels are held to
    /// those, and copies may reach the header too.
    pub fn label_allocation(&self, start: u64, size: u64, label: String) {
        use Memory::*;
        let mut state = self.state();
        let is_plain = |it: &Buffer| matches!(it.memory, Device | Managed | Pinned | StreamOrdered);
        let live = state.buffers.live.starting_at(start);
        let Some(whole) = live.filter(|it| is_plain(it) && !it.has_header) else { return };
        let header = (whole.end - start).saturating_sub(size);
        let header = if size > 0 && header <= MAX_HEADER_BYTES { header } else { 0 };
        state.journal.send(Event::BufferLabel { address: start, header, label });
        if header > 0 {
            state.buffers.set_header_apart(start, whole, header);
        }
        self.finish_change(state);
    }
}
