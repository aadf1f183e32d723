//! A map from a block's address to the block.
//!
//! A general hash map costs a third as much as placing the block. Here most blocks have a slot to
//! themselves, found by one multiplication, and only the rest go to such a map.

use super::RawBlock;
use rustc_hash::FxHashMap;

/// A larger table would miss the cache more often than the map does.
const MAX_SLOT_BITS: u32 = 14;

#[derive(Default)]
pub(super) struct ByAddress {
    /// None, or a power of two of them.
    slots: Vec<Option<RawBlock>>,
    overflow: FxHashMap<u64, RawBlock>,
}

impl ByAddress {
    #[inline(always)]
    fn slot(&mut self, start: u64) -> Option<&mut Option<RawBlock>> {
        let hash = start.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - MAX_SLOT_BITS);
        let index = hash as usize & self.slots.len().wrapping_sub(1);
        self.slots.get_mut(index)
    }

    #[inline(always)]
    pub fn insert(&mut self, block: RawBlock) {
        match self.slot(block.start) {
            Some(slot @ None) => *slot = Some(block),
            _ => self.insert_colliding(block),
        }
    }

    #[inline(never)]
    fn insert_colliding(&mut self, block: RawBlock) {
        self.overflow.insert(block.start, block);
        let len = self.slots.len();
        if len < 1 << MAX_SLOT_BITS && self.overflow.len() > len / 128 {
            let blocks = self.take_all();
            self.slots.resize((2 * len).max(128), None);
            for block in blocks {
                match self.slot(block.start) {
                    Some(slot @ None) => *slot = Some(block),
                    _ => _ = self.overflow.insert(block.start, block),
                }
            }
        }
    }

    #[inline(always)]
    pub fn remove(&mut self, start: u64) -> Option<RawBlock> {
        let found = self.slot(start)?.take_if(|block| block.start == start);
        found.or_else(|| self.remove_colliding(start))
    }

    #[inline(never)]
    fn remove_colliding(&mut self, start: u64) -> Option<RawBlock> {
        self.overflow.remove(&start)
    }

    pub fn take_all(&mut self) -> Vec<RawBlock> {
        let in_slots = self.slots.iter_mut().filter_map(Option::take);
        in_slots.chain(self.overflow.drain().map(|(_, block)| block)).collect()
    }
}
