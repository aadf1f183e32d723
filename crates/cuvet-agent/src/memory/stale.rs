//! The stale parts of migrating arrays' copies, as cuvet's library announces them.
//!
//! A copy is a block of the library's pool. Its stale parts leave the live buffers, so a kernel's
//! access to them fails its check, and is then made as any in a pool's segment is. What is left of
//! the block are *parts*, between which a pointer may move freely.

use std::ops::Range;

use cuvet_ledger::Limitation;
use cuvet_ledger::event::{Call, Event};
use rangemap::RangeSet;
use rustc_hash::FxHashMap;

use super::buffer::Buffer;
use super::buffers::Buffers;
use crate::host::{fatal, stale_pages};
use crate::journal::Journal;

/// The library gives a copy on the host all of its pages, in units of this.
const HOST_COPY_ALIGNMENT: u64 = 4096;

struct StaleCopy {
    block: Buffer,
    stale: RangeSet<u64>,
}

#[derive(Default)]
pub struct StaleCopies {
    /// The copies that have a stale part, by start.
    by_start: FxHashMap<u64, StaleCopy>,
    /// Whether the program uses migrating arrays at all.
    pub has_arrays: bool,
}

impl StaleCopies {
    /// `bytes` of the copy that starts at `copy` have changed in another copy.
    pub fn mark_stale(
        &mut self,
        (buffers, journal): (&mut Buffers, &mut Journal),
        call: Call,
        copy: u64,
        bytes: Range<u64>,
        is_on_host: bool,
    ) {
        let copies = &mut self.by_start;
        if let Some(block) = buffers.block_at(copy).filter(|block| !block.is_part) {
            copies.insert(copy, StaleCopy { block, stale: RangeSet::new() });
            buffers.insert(copy, Buffer { is_part: true, ..block });
        }
        let Some(StaleCopy { block, stale }) = copies.get_mut(&copy) else { return };
        let Range { start, end } = bytes.start.max(copy)..bytes.end.min(block.end);
        if start >= end {
            return;
        }
        stale.insert(start..end);
        let changed = buffers.live.carve(start, end);
        buffers.changes.push(changed, buffers.live.len());
        journal.send(Event::Stale { call, address: start, size: end - start });

        if is_on_host && let Some(mut around) = stale.get(&start).cloned() {
            if around.end == block.end {
                around.end = around.end.next_multiple_of(HOST_COPY_ALIGNMENT);
            }
            if !fatal::gets_faults_first() || !stale_pages::protect(around) {
                journal.send(Event::Limitation(Limitation::StaleHostCopies));
            }
        }
    }

    /// `bytes` of the copy are about to be brought up to date, or freed.
    pub fn mark_current(
        &mut self,
        (buffers, journal): (&mut Buffers, &mut Journal),
        copy: u64,
        bytes: Range<u64>,
    ) {
        self.has_arrays = true;
        let copies = &mut self.by_start;
        let Some(StaleCopy { block, stale }) = copies.get_mut(&copy) else { return };
        let (block, Range { start, end }) =
            (*block, bytes.start.max(copy)..bytes.end.min(block.end));
        if start >= end {
            return;
        }
        stale.remove(start..end);
        stale_pages::open(start..end);
        // Kernels that are queued already get no news of this: they do meet the stale bytes.
        if stale.is_empty() {
            copies.remove(&copy);
            buffers.insert(copy, block);
        } else {
            buffers.insert(start, Buffer { end, is_part: true, ..block });
        }
        journal.send(Event::Current { address: start, size: end - start });
    }
}
