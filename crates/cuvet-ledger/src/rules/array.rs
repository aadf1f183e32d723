//! The rules of the library's arrays: no use of a stale copy, and no index outside its dimension.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use rangemap::RangeMap;

use crate::event::{Call, DeviceFault};
use crate::finding::{HostArrayUse, Problem, Target};
use crate::history::remember;
use crate::view_index::ViewIndex;
use crate::{Buffer, CallSite, Ledger, Severity, Tick};

/// A kernel's fault is heard of late, so this many parts are remembered after they become current.
const MAX_ENDED: usize = 1 << 16;

/// The call that lent another copy to be changed.
#[derive(Clone)]
struct Change {
    call: Arc<CallSite>,
    tick: Tick,
}

impl PartialEq for Change {
    fn eq(&self, other: &Self) -> bool {
        self.tick == other.tick
    }
}

impl Eq for Change {}

#[derive(Default)]
pub(crate) struct StaleParts {
    now: RangeMap<u64, Change>,
    /// Each with the tick at which it became current, oldest first.
    ended: VecDeque<(Range<u64>, Change, Tick)>,
}

impl StaleParts {
    fn change_then(&self, address: u64, tick: Tick) -> Option<&Change> {
        let later = self.ended.iter().rev().take_while(|(.., until)| *until > tick);
        let ended = later.filter(|(part, ..)| part.contains(&address)).map(|(_, change, _)| change);
        self.now.get(&address).into_iter().chain(ended).find(|change| change.tick <= tick)
    }
}

impl Ledger {
    pub(crate) fn mark_stale(&mut self, call: Call, address: u64, size: u64) {
        let change = Change { call: self.stacks.site(call).into(), tick: self.tick };
        let part = address..address.saturating_add(size);
        if !part.is_empty() {
            self.stale_parts.now.insert(part, change);
        }
    }

    pub(crate) fn mark_current(&mut self, address: u64, size: u64) {
        let (StaleParts { now, ended }, end) =
            (&mut self.stale_parts, address.saturating_add(size));
        if address >= end {
            return;
        }
        for (part, change) in now.overlapping(address..end) {
            let part = part.start.max(address)..part.end.min(end);
            remember(ended, MAX_ENDED, (part, change.clone(), self.tick));
        }
        now.remove(address..end);
    }

    /// Only the ends of the range count, since a strided copy or operand skips bytes between them.
    pub(super) fn stale_target(&self, address: u64, size: u64, tick: Tick) -> Option<Target> {
        let ends = [address, address.saturating_add(size.saturating_sub(1))];
        let (change, at) =
            ends.iter().find_map(|&at| Some((self.stale_parts.change_then(at, tick)?, at)))?;
        let buffer = self.buffers.innermost_then(at, tick).filter(|it| it.owns(address))?;
        Some(Target::Stale { buffer, changed: Arc::clone(&change.call) })
    }

    /// What a kernel's refused access was, if it broke one of these rules.
    pub(super) fn array_target(&self, fault: &DeviceFault, tick: Tick) -> Option<Target> {
        if let Some(index) = ViewIndex::from_probe(fault.address, fault.size) {
            return Some(Target::Index { index, buffer: self.viewed_buffer(fault.root, tick) });
        }
        let target = self.stale_target(fault.address, fault.size, tick)?;
        // An overrun from another buffer into a stale copy is still an overrun.
        let (start, end) = fault.bounds;
        let is_overrun = (start..end).contains(&fault.root) && !target.buffer()?.owns(start);
        if is_overrun { None } else { Some(target) }
    }

    fn viewed_buffer(&self, data: u64, tick: Tick) -> Option<Buffer> {
        self.buffers.innermost_then(data, tick).filter(Buffer::is_live)
    }

    pub(crate) fn stale_access(&mut self, call: Call, address: u64, is_write: Option<bool>) {
        if let Some(target) = self.stale_target(address, 1, self.tick) {
            self.report_host_use(call, address, is_write, target);
        }
    }

    pub(crate) fn host_index(&mut self, call: Call, data: u64, index: ViewIndex) {
        let target = Target::Index { index, buffer: self.viewed_buffer(data, self.tick) };
        self.report_host_use(call, data, None, target);
    }

    fn report_host_use(
        &mut self,
        call: Call,
        address: u64,
        is_write: Option<bool>,
        target: Target,
    ) {
        let (kind, stack) = (target.kind(), self.stacks.site(call).stack);
        let details = HostArrayUse { stack: stack.clone(), address, is_write, target };
        self.report_call(kind, Severity::Error, stack, Problem::Array(details.into()));
    }
}
