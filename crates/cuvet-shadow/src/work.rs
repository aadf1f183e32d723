//! A piece of queued work, and when two pieces conflict.

use cuvet_ledger::hazard::Act;

use crate::bytes::{ByteRange, ByteSet};
use crate::footprint::Footprint;

/// Something that is queued in a stream and touches memory.
pub struct Work<A> {
    pub(crate) actor: A,
    pub(crate) footprint: Footprint,
    /// What a report calls its writes. Allocating and freeing count as writes.
    pub(crate) write_act: Act,
    /// It is a kernel with fences, locks or flags.
    pub(crate) synchronizes: bool,
    /// Host memory that a copy reads, which the host must not write until it has waited.
    pub(crate) host_source: ByteSet,
    /// Host memory that a copy writes, which the host must not touch until it has waited.
    pub(crate) host_target: ByteSet,
}

/// Bytes that two pieces of work both touch, and what each does to them.
pub(crate) struct Conflict {
    pub bytes: ByteRange,
    pub earlier: Act,
    pub later: Act,
}

impl<A> Work<A> {
    /// A kernel. `synchronizes` says whether it has fences, locks or flags.
    pub fn kernel(actor: A, footprint: Footprint, synchronizes: bool) -> Self {
        Self { synchronizes, ..Self::new(actor, footprint, Act::Writes) }
    }

    /// A copy, or a fill if `read` is empty. `host_memory` is all the program's pinned and managed
    /// memory.
    pub fn copy(actor: A, read: ByteSet, written: ByteSet, host_memory: &ByteSet) -> Self {
        Self {
            host_source: read.intersection(host_memory).collect(),
            host_target: written.intersection(host_memory).collect(),
            ..Self::new(actor, Footprint::new(read, written), Act::Writes)
        }
    }

    /// A stream-ordered allocation.
    pub fn allocation(actor: A, range: ByteRange) -> Self {
        Self::new(actor, Footprint::new(ByteSet::default(), range.into()), Act::Allocates)
    }

    /// A stream-ordered free.
    pub fn free(actor: A, range: ByteRange) -> Self {
        Self::new(actor, Footprint::new(ByteSet::default(), range.into()), Act::Frees)
    }

    fn new(actor: A, footprint: Footprint, write_act: Act) -> Self {
        let (host_source, host_target) = Default::default();
        Self { actor, footprint, write_act, synchronizes: false, host_source, host_target }
    }

    /// Whether it may set a flag in these bytes, for which the host can wait.
    pub fn may_signal_in(&self, bytes: &ByteSet) -> bool {
        self.synchronizes && self.footprint.may_write(bytes)
    }

    /// Whether this may have waited, on the device, for a flag that `earlier` set.
    pub(crate) fn may_wait_for(&self, earlier: &Self) -> bool {
        let flags = &self.footprint.atomic;
        let may_have_set_a_flag = if earlier.footprint.is_unknown {
            !flags.is_empty()
        } else {
            earlier.footprint.may_write(flags)
        };
        (self.synchronizes || earlier.synchronizes) && may_have_set_a_flag
    }

    /// The flags that others may set for it. The footprint must have been unpacked.
    pub(crate) fn awaited_flags(&self) -> ByteSet {
        if !self.synchronizes {
            return ByteSet::default();
        }
        self.footprint.atomic.difference(&self.footprint.written)
    }

    /// The first conflict with `earlier` inside `allocated`. Footprints that may conflict must have
    /// been unpacked.
    pub(crate) fn conflict(&self, earlier: &Self, allocated: &ByteSet) -> Option<Conflict> {
        let (first, second) = (&earlier.footprint, &self.footprint);
        let atomic_in_both: ByteSet = first.atomic.intersection(&second.atomic).collect();
        let pairs = [
            (&first.written, earlier.write_act, &second.read, Act::Reads),
            (&first.written, earlier.write_act, &second.written, self.write_act),
            (&first.read, Act::Reads, &second.written, self.write_act),
        ];
        pairs.into_iter().find_map(|(earlier_bytes, earlier, later_bytes, later)| {
            let both = earlier_bytes.intersection(later_bytes);
            let both: ByteSet = both.flat_map(|range| allocated.within(range)).collect();
            let bytes = both.difference(&atomic_in_both).ranges().next()?;
            Some(Conflict { bytes, earlier, later })
        })
    }

    /// The conflict with an access that the host makes now, if this is a copy of host memory.
    pub(crate) fn host_conflict(&self, range: ByteRange, later: Act) -> Option<Conflict> {
        if let Some(bytes) = self.host_target.within(range).next() {
            return Some(Conflict { bytes, earlier: Act::Writes, later });
        }
        if later == Act::Reads {
            return None;
        }
        let bytes = self.host_source.within(range).next()?;
        Some(Conflict { bytes, earlier: Act::Reads, later })
    }

    pub(crate) fn copies_host_memory(&self) -> bool {
        !(self.host_source.is_empty() && self.host_target.is_empty())
    }

    /// Stops holding the host to this copy.
    pub(crate) fn release_host(&mut self) {
        (self.host_source, self.host_target) = Default::default();
    }

    pub(crate) fn forget(&mut self, range: ByteRange) {
        self.footprint.forget(range);
        self.host_source.remove(range);
        self.host_target.remove(range);
    }
}
