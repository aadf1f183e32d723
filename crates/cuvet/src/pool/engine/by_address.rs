//! A map from a block's address to the block.
//!
//! A general hash map costs a third as much as placing the block, and a table with a place for each
//! block misses the cache. This one chains: its buckets are small indices, and its entries stay dense.
//! So an insertion never searches, and a removal nearly always finds its block first.

use super::{RawBlock, Tag};
use crate::hash::fibonacci_hash;

/// Ends a chain.
const END: u32 = u32::MAX;
const MIN_BUCKETS: usize = 64;
/// A table has this many buckets for each entry, until it has [`MAX_SPARSE_BUCKETS`].
const SPARSENESS: usize = 8;
const MAX_SPARSE_BUCKETS: usize = 1 << 16;

#[derive(Clone, Copy)]
#[repr(align(32))]
struct Entry {
    block: RawBlock,
    /// In its bucket's chain, or in that of the vacant entries.
    next: u32,
}

pub(super) struct ByAddress {
    /// The first entry of each chain. There are none, or a power of two of them.
    buckets: Vec<u32>,
    entries: Vec<Entry>,
    first_vacant: u32,
}

impl Default for ByAddress {
    fn default() -> Self {
        Self { buckets: Vec::new(), entries: Vec::new(), first_vacant: END }
    }
}

impl ByAddress {
    #[inline(always)]
    fn bucket_of(&self, start: u64) -> usize {
        ((fibonacci_hash(start) * self.buckets.len() as u64) >> 32) as usize
    }

    /// Gives the entry at `index` this block, and puts it first in its chain.
    #[inline(always)]
    fn link(&mut self, index: u32, block: RawBlock) {
        let bucket = self.bucket_of(block.start);
        let next = std::mem::replace(&mut self.buckets[bucket], index);
        self.entries[index as usize] = Entry { block, next };
    }

    #[inline(always)]
    pub fn insert(&mut self, block: RawBlock) {
        let index = self.first_vacant;
        let Some(vacant) = self.entries.get(index as usize) else {
            return self.append(block.start, block.bytes, block.tag);
        };
        self.first_vacant = vacant.next;
        self.link(index, block);
    }

    /// No entry may be vacant. The block comes in parts, so that the caller keeps it in registers.
    #[cold]
    fn append(&mut self, start: u64, bytes: u64, tag: Tag) {
        let (block, index) = (RawBlock { start, bytes, tag }, self.entries.len());
        self.entries.push(Entry { block, next: END });
        let wanted = (SPARSENESS * index).clamp(MIN_BUCKETS, MAX_SPARSE_BUCKETS).max(index);
        let mut unlinked = index..index + 1;
        if self.buckets.len() < wanted {
            self.buckets = vec![END; wanted.next_power_of_two()];
            unlinked.start = 0;
        }
        for index in unlinked {
            self.link(index as u32, self.entries[index].block);
        }
    }

    #[inline(always)]
    pub fn remove(&mut self, start: u64) -> Option<RawBlock> {
        let bucket = self.bucket_of(start);
        let first = self.buckets.get_mut(bucket)?;
        let mut index = *first;
        let entry = self.entries.get(index as usize)?;
        if entry.block.start == start {
            *first = entry.next;
        } else {
            index = self.unlink_after(index, start)?;
        }
        let entry = &mut self.entries[index as usize];
        entry.next = std::mem::replace(&mut self.first_vacant, index);
        Some(entry.block)
    }

    /// Takes the entry for `start` out of the chain that goes on from `previous`.
    #[inline(never)]
    fn unlink_after(&mut self, mut previous: u32, start: u64) -> Option<u32> {
        loop {
            let index = self.entries[previous as usize].next;
            let entry = *self.entries.get(index as usize)?;
            if entry.block.start == start {
                self.entries[previous as usize].next = entry.next;
                return Some(index);
            }
            previous = index;
        }
    }

    pub fn take_all(&mut self) -> Vec<RawBlock> {
        let Self { buckets, entries, .. } = std::mem::take(self);
        let entry = |index: u32| entries.get(index as usize);
        let chain = |first| std::iter::successors(entry(first), |it| entry(it.next));
        buckets.into_iter().flat_map(chain).map(|entry| entry.block).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::placement::{Bin, Placed};
    use std::collections::BTreeMap;

    #[test]
    fn it_agrees_with_a_plain_map() {
        let (mut table, mut model) = (ByAddress::default(), BTreeMap::new());
        let mut random = 1u64;
        for step in 0..200_000 {
            random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            // The square spreads the addresses unevenly, so that chains form.
            let start = (random >> 50).pow(2) * 256;
            let removed = table.remove(start).map(|block| block.bytes);
            assert_eq!(removed, model.remove(&start));
            if removed.is_none() {
                table.insert(RawBlock::new(Placed { node: 1, start }, step, Bin::NONE, 0));
                model.insert(start, step);
            }
        }
        let rest = table.take_all().into_iter().map(|block| (block.start, block.bytes));
        assert_eq!(BTreeMap::from_iter(rest), model);
        assert!(model.keys().all(|&start| table.remove(start).is_none()));
    }
}
