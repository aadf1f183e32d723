//! The live buffers, and which device can reach which.

use std::collections::{BTreeMap, BTreeSet};

use cuvet_ledger::event::Memory;
use rustc_hash::FxHashMap;

use super::buffer::{ANNOUNCED, Buffer, IN_GRAPH};
use super::changes::Changes;
use super::padding::MAX_PADDING;
use super::ranges::Ranges;

const MAX_DEAD: usize = 1 << 16;

#[derive(Default)]
pub struct Buffers {
    /// Joinable buffers that touch are one here, and a pool's range shows only its blocks.
    pub(super) live: Ranges,
    /// What the driver holds for the program: allocations with their padding, quarantined ones too.
    pub(super) backed: Ranges,
    /// Freed, in addresses that the driver or a pool still holds: asking it would find them alive.
    pub(super) dead: Ranges,
    /// The ranges that pools carve up.
    pub(super) pools: Ranges,
    /// The parts of pools that graphs use, which stay live whatever the pool says.
    shielded: Ranges,
    /// The blocks in those parts that the pool has handed out, and not taken back.
    pub(super) lent: Ranges,
    /// Each allocation's end, where `live` may not show it by itself.
    hidden: FxHashMap<u64, Buffer>,
    /// By module or library, where its variables start.
    variables: FxHashMap<usize, Vec<u64>>,
    /// A device, and a device whose plain allocations it can reach.
    peers: BTreeSet<(u32, u32)>,
    /// Devices that were given access to some stream-ordered pool.
    pool_peers: BTreeSet<u32>,
    pub(super) changes: Changes,
}

impl Buffers {
    /// Returns the range that is now live around it.
    pub(super) fn insert(&mut self, mut start: u64, mut buffer: Buffer) -> (u64, u64) {
        self.dead.carve(start, buffer.end);
        if !matches!(buffer.memory, Memory::PoolBlock | Memory::Foreign)
            && buffer.owner != ANNOUNCED
        {
            let end = buffer.reach();
            self.backed.insert(start, Buffer { end, ..buffer });
            self.log((start, end));
        }
        if buffer.memory == Memory::Variable {
            self.variables.entry(buffer.owner).or_default().push(start);
        }
        if buffer.memory == Memory::Registered {
            self.hidden.insert(start, buffer);
        }
        if buffer.memory == Memory::Mapped && self.pools.containing(start).is_some() {
            return (0, 0);
        }
        if buffer.is_joinable() {
            let is_alike = |(_, other): &(u64, Buffer)| other.memory == buffer.memory;
            start = self
                .live
                .containing(start.wrapping_sub(1))
                .filter(is_alike)
                .map_or(start, |(before, _)| before);
            buffer.end = self
                .live
                .containing(buffer.end)
                .filter(is_alike)
                .map_or(buffer.end, |(_, after)| after.end);
        }
        let changed = self.live.insert(start, buffer);
        self.log(changed);
        (start, buffer.end)
    }

    fn log(&mut self, range: (u64, u64)) {
        self.changes.push(range, self.live.len());
    }

    /// The driver is about to get this memory back.
    pub fn unback(&mut self, start: u64, end: u64) {
        self.backed.carve(start, end);
        self.log((start, end));
    }

    /// The allocation that starts here, which a pool's block is not.
    pub fn starting_at(&self, start: u64) -> Option<Buffer> {
        let shown = self.live.starting_at(start).filter(|it| !it.has_header);
        let shown = shown.filter(|it| !matches!(it.memory, Memory::Registered | Memory::PoolBlock));
        self.hidden.get(&start).copied().or(shown)
    }

    pub fn containing(&self, address: u64) -> Option<(u64, Buffer)> {
        self.live.containing(address)
    }

    /// The buffer that has the address, or else ends there.
    pub fn at_or_ending_at(&self, address: u64) -> Option<(u64, Buffer)> {
        self.live.containing(address).or_else(|| self.live.ending_at(address))
    }

    /// The padded buffer whose padding, or own bytes, hold this address.
    pub fn padded_around(&self, address: u64) -> Option<(u64, Buffer)> {
        let nearest =
            self.live.overlapping(address.saturating_sub(MAX_PADDING), address.saturating_add(1));
        nearest.last().filter(|(_, it)| it.padding > 0 && address < it.end + u64::from(it.padding))
    }

    pub fn remove(&mut self, start: u64, end: u64) {
        self.hidden.remove(&start);
        let changed = self.live.carve(start, end);
        self.log(changed);
    }

    /// Forgets an allocation, with any pool that lay in it.
    pub fn release(&mut self, start: u64, buffer: Buffer) {
        self.remove(start, buffer.end);
        self.forget_pool(start, buffer.end);
    }

    pub fn forget_pool(&mut self, start: u64, end: u64) {
        self.pools.carve(start, end);
        self.shielded.carve(start, end);
        self.lent.carve(start, end);
    }

    pub fn mark_dead(&mut self, start: u64, buffer: Buffer) {
        let lowest = self.dead.iter().next().filter(|_| self.dead.len() >= MAX_DEAD);
        if let Some((lowest, _)) = lowest {
            self.dead.take(lowest);
        }
        self.dead.insert(start, buffer);
    }

    pub fn forget_dead(&mut self, start: u64, end: u64) {
        self.dead.carve(start, end);
    }

    /// Forgets the freed stream-ordered memory that `is_gone` picks, whose addresses the driver may
    /// now give to anything.
    pub fn forget_dead_in_pools(&mut self, is_gone: impl Fn(&Buffer) -> bool) {
        self.dead.remove_if(|buffer| buffer.memory == Memory::StreamOrdered && is_gone(buffer));
    }

    /// The freed buffer around an address that the driver or a pool still holds.
    pub fn dead_around(&self, address: u64) -> Option<Buffer> {
        self.dead.containing(address).map(|(_, buffer)| buffer)
    }

    /// Whether the agent holds this address back from the driver.
    pub fn is_quarantined(&self, address: u64) -> Option<Buffer> {
        self.dead_around(address).filter(|buffer| buffer.memory != Memory::StreamOrdered)
    }

    pub fn mark_exported(&mut self, address: u64) {
        if let Some((start, buffer)) = self.containing(address) {
            self.live.insert(start, Buffer { is_exported: true, ..buffer });
        }
        if let Some((start, _)) = self.pools.containing(address)
            && let Some(whole) = self.hidden.get_mut(&start)
        {
            whole.is_exported = true;
        }
    }

    /// From now on only the pool's blocks are live in this range.
    pub fn add_pool(&mut self, start: u64, model: Buffer) {
        let whole = self
            .containing(start)
            .filter(|(_, buffer)| !buffer.is_joinable() && buffer.memory != Memory::PoolBlock);
        self.remove(start, model.end);
        self.hidden.extend(whole);
        self.pools.insert(start, model);
    }

    /// From now on an allocation is live only after its first `header` bytes.
    pub(super) fn set_header_apart(&mut self, start: u64, whole: Buffer, header: u64) {
        self.add_pool(start, whole);
        let changed = self.live.insert(start + header, Buffer { has_header: true, ..whole });
        self.log(changed);
    }

    /// The device of the allocation or the pool that holds an address.
    pub fn device_of(&self, address: u64) -> Option<u32> {
        self.pools.containing(address).or_else(|| self.containing(address)).map(|(_, it)| it.device)
    }

    /// The device of the pool that has all of this range, if no graph uses any pool.
    pub fn plain_pool_around(&self, start: u64, end: u64) -> Option<u32> {
        let (_, pool) = self.pools.containing(start)?;
        (end <= pool.end && self.shielded.is_empty()).then_some(pool.device)
    }

    /// Makes a pool of each allocation at an end of this block, unless it is one already.
    pub fn adopt_pool(&mut self, start: u64, end: u64) {
        if self.live.overlapping(start, end).next().is_none() {
            return;
        }
        for address in [start, end - 1] {
            if let Some((start, whole)) =
                self.containing(address).filter(|(_, it)| it.memory != Memory::PoolBlock)
            {
                self.add_pool(start, whole);
            }
        }
    }

    /// Whether a block, or a mapping that it lies in, has a part that a graph uses.
    pub fn is_shielded(&self, start: u64, end: u64) -> bool {
        if self.shielded.is_empty() {
            return false;
        }
        let around = |address| self.containing(address).filter(|(_, it)| it.is_joinable());
        let start = around(start).map_or(start, |(start, _)| start);
        let end = around(end - 1).map_or(end, |(_, it)| it.end);
        self.shielded.overlapping(start, end).next().is_some()
    }

    pub fn shield(&mut self, start: u64, block: Buffer) {
        if self.containing(start).is_some_and(|(_, it)| !it.is_joinable()) {
            self.adopt_pool(start, start + 1);
        }
        self.pools.carve(start, block.end);
        self.shielded.insert(start, block);
        self.lent.replace(start, block);
    }

    /// The pool has taken back a block whose memory stays live for a graph.
    pub fn take_back(&mut self, start: u64) {
        self.lent.take(start);
    }

    /// Whether this memory is still kept live for a graph.
    pub fn is_kept(&self, start: u64, end: u64) -> bool {
        self.shielded.containing(start).is_some()
            && self.containing(start).is_some_and(|(_, it)| it.is_joinable() && end <= it.end)
    }

    pub fn blocks_in(&self, start: u64, end: u64) -> Vec<u64> {
        self.live.overlapping(start, end).map(|(own, _)| own).filter(|&own| own >= start).collect()
    }

    pub fn block_at(&self, start: u64) -> Option<Buffer> {
        self.live.starting_at(start).filter(|buffer| buffer.memory == Memory::PoolBlock)
    }

    /// Removes the block that starts here, if there is one.
    pub fn take_block(&mut self, start: u64) -> Option<Buffer> {
        let block = self.block_at(start)?;
        self.live.take(start);
        self.log((start, block.end));
        Some(block)
    }

    /// The allocations that `is_wanted` picks, by their starts.
    pub fn select(&self, is_wanted: impl Fn(&Buffer) -> bool) -> BTreeMap<u64, Buffer> {
        let all =
            self.live.iter().chain(self.hidden.iter().map(|(&start, &buffer)| (start, buffer)));
        all.filter(|(_, buffer)| !buffer.has_header && is_wanted(buffer)).collect()
    }

    /// Removes the allocations that `is_gone` picks, and returns their addresses.
    pub fn discard(&mut self, is_gone: impl Fn(&Buffer) -> bool) -> Vec<u64> {
        let gone = self.select(&is_gone);
        for (&start, &buffer) in &gone {
            self.release(start, buffer);
        }
        self.dead.remove_if(&is_gone);
        for (start, buffer) in self.backed.remove_if(&is_gone) {
            self.log((start, buffer.end));
        }
        gone.into_keys().collect()
    }

    /// As [`Self::discard`], for the variables of one module or library.
    pub fn discard_variables(&mut self, owner: usize) -> Vec<u64> {
        let mut starts = self.variables.remove(&owner).unwrap_or_default();
        starts.retain(|&start| {
            let Some(buffer) = self.starting_at(start).filter(|it| it.owner == owner) else {
                return false;
            };
            self.release(start, buffer);
            self.unback(start, buffer.reach());
            true
        });
        starts.sort();
        starts
    }

    pub fn set_peer(&mut self, device: u32, peer: Option<u32>, is_enabled: bool) {
        match (peer, is_enabled) {
            (Some(peer), true) => self.peers.insert((device, peer)),
            (Some(peer), false) => self.peers.remove(&(device, peer)),
            (None, _) => self.pool_peers.insert(device),
        };
        self.changes.change_all();
    }

    pub fn is_reachable(&self, buffer: &Buffer, device: u32) -> bool {
        match buffer.memory {
            _ if buffer.device == device => true,
            Memory::Device | Memory::Pitched => self.peers.contains(&(device, buffer.device)),
            // A graph grants access to its memory node by node.
            Memory::StreamOrdered if buffer.owner == IN_GRAPH || buffer.is_on_host => true,
            Memory::StreamOrdered => self.pool_peers.contains(&device),
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use cuvet_driver::CUcontext;

    use super::*;

    #[test]
    fn a_pools_allocation_outlives_the_block_at_its_start() {
        let whole = Buffer::new(8192, Memory::Device, 0, CUcontext::NULL);
        let block = Buffer { end: 4608, memory: Memory::PoolBlock, ..whole };
        let mut buffers = Buffers::default();
        buffers.insert(4096, whole);
        buffers.adopt_pool(4096, block.end);
        buffers.insert(4096, block);
        assert_eq!([0; 2].map(|_| buffers.take_block(4096)), [Some(block), None]);
        assert_eq!((buffers.containing(4096), buffers.starting_at(4096)), (None, Some(whole)));
        buffers.mark_exported(4096);
        assert_eq!(buffers.starting_at(4096), Some(Buffer { is_exported: true, ..whole }));
        buffers.release(4096, whole);
        assert_eq!(buffers.device_of(4096), None);
    }
}
