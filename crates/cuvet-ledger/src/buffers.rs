//! Who owns each address, now and a little while ago.
//!
//! This is the one record of buffers that explains a run. Whatever else follows them, such as the
//! chart of memory over time, takes the [`BufferChange`]s from here.

use std::collections::VecDeque;

use rangemap::RangeMap;
use rustc_hash::FxHashMap;

use crate::event::Memory;
use crate::{CallSite, Tick};

/// How many freed buffers are remembered.
const MAX_FREED: usize = 1 << 16;

/// Tells a buffer from every other of its process, even one at the same address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferId(Tick);

#[derive(Clone, Debug, PartialEq)]
pub enum BufferChange {
    /// It was allocated, or its free has failed.
    Live(Buffer),
    /// It was freed, or another buffer has taken its addresses.
    Gone(BufferId),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Buffer {
    pub address: u64,
    pub size: u64,
    /// The bytes of its allocation before `address`, which a library keeps for itself.
    pub header: u64,
    pub memory: Memory,
    pub device: u32,
    pub name: Option<String>,
    pub allocated: CallSite,
    pub freed: Option<Freed>,
    pub(crate) born: Tick,
    /// A wrong free of it was reported, and its leak is that fault's effect.
    pub(crate) misfreed: bool,
    /// A pool's block that a graph uses, perhaps as part of a larger one that it overlaps.
    pub(crate) is_shielded: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Freed {
    pub call: CallSite,
    /// It went with its context or module.
    pub discarded: bool,
    pub(crate) at: Tick,
}

impl Buffer {
    pub fn id(&self) -> BufferId {
        BufferId(self.born)
    }

    /// The address that was allocated, and that a free must be given.
    pub fn base(&self) -> u64 {
        self.address - self.header
    }

    pub fn end(&self) -> u64 {
        self.address.saturating_add(self.size)
    }

    pub fn is_live(&self) -> bool {
        self.freed.is_none()
    }

    /// An empty buffer owns its own address.
    fn reach(&self) -> u64 {
        self.address.saturating_add(self.size.max(1))
    }

    pub(crate) fn owns(&self, address: u64) -> bool {
        (self.base()..self.reach()).contains(&address)
    }

    /// Whether it is certain that the CPU cannot follow its addresses.
    pub(crate) fn is_device_only(&self) -> bool {
        use Memory::*;
        matches!(self.memory, Device | Pitched | StreamOrdered | Mapped | Imported | Variable)
    }

    fn as_of(&self, tick: Tick) -> Buffer {
        Buffer { freed: self.freed.clone().filter(|freed| freed.at <= tick), ..self.clone() }
    }
}

/// Pools' blocks lie inside what the driver allocated, so each has a layer of its own.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layer {
    Driver,
    Pool,
}

impl Layer {
    fn of(buffer: &Buffer) -> Self {
        if buffer.memory == Memory::PoolBlock { Layer::Pool } else { Layer::Driver }
    }
}

#[derive(Default)]
pub(crate) struct Buffers {
    /// For each layer, the last owner of each address, live or freed.
    owners: [RangeMap<u64, BufferId>; 2],
    /// Each of those owners.
    records: FxHashMap<BufferId, Buffer>,
    /// Oldest first, including those whose addresses have new owners.
    freed: VecDeque<Buffer>,
    /// `None` if nobody takes them.
    pub changes: Option<Vec<BufferChange>>,
}

impl Buffers {
    /// Says whether it takes the place of a freed buffer.
    pub fn insert(&mut self, buffer: Buffer) -> bool {
        let (layer, range) = (Layer::of(&buffer), buffer.address..buffer.reach());
        if range.is_empty() {
            return false;
        }
        let is_reuse = self.evict(layer, &buffer);
        // A pool maps pages under blocks that it has handed out; other memory starts afresh.
        if layer == Layer::Driver && !matches!(buffer.memory, Memory::Mapped | Memory::Foreign) {
            self.evict(Layer::Pool, &buffer);
        }
        if let Some(changes) = &mut self.changes {
            changes.push(BufferChange::Live(buffer.clone()));
        }
        self.owners[layer as usize].insert(range, buffer.id());
        self.records.insert(buffer.id(), buffer);
        is_reuse
    }

    /// Says whether one of those that it evicts was freed.
    fn evict(&mut self, layer: Layer, new: &Buffer) -> bool {
        let mut was_freed = false;
        while let Some(old) = self.overlapping(layer, new.address, new.reach()) {
            was_freed |= !old.is_live();
            self.forget(old.id());
        }
        was_freed
    }

    fn forget(&mut self, id: BufferId) {
        let Some(buffer) = self.records.remove(&id) else { return };
        self.owners[Layer::of(&buffer) as usize].remove(buffer.base()..buffer.reach());
        if let Some(changes) = self.changes.as_mut().filter(|_| buffer.is_live()) {
            changes.push(BufferChange::Gone(id));
        }
    }

    /// Marks the live buffer that starts at `address` as freed, and gives it.
    pub fn release(&mut self, layer: Layer, address: u64, freed: Freed) -> Option<&Buffer> {
        let owner = self.owner_mut(layer, address);
        let buffer = owner.filter(|it| it.base() == address && it.is_live())?;
        buffer.freed = Some(freed);
        let buffer = buffer.clone();
        if let Some(changes) = &mut self.changes {
            changes.push(BufferChange::Gone(buffer.id()));
        }
        self.freed.push_back(buffer);
        if self.freed.len() > MAX_FREED
            && let Some(oldest) = self.freed.pop_front()
        {
            self.forget(oldest.id());
        }
        self.freed.back()
    }

    /// Names the driver's live buffer that starts at `address`, and sets its header apart.
    pub fn label(&mut self, address: u64, header: u64, label: String) {
        if let Some(buffer) = self.owner_mut(Layer::Driver, address)
            && buffer.is_live()
            && (buffer.address, buffer.header) == (address, 0)
            && header < buffer.end() - address
        {
            buffer.name = Some(label).filter(|label| !label.is_empty());
            (buffer.address, buffer.size) = (address + header, buffer.size - header);
            buffer.header = header;
        }
    }

    pub fn shield(&mut self, address: u64) {
        if let Some(block) = self.owner_mut(Layer::Pool, address).filter(|it| it.address == address)
        {
            block.is_shielded = true;
        }
    }

    pub fn mark_misfreed(&mut self, layer: Layer, address: u64) {
        if let Some(buffer) = self.owner_mut(layer, address) {
            buffer.misfreed = true;
        }
    }

    /// Takes back what was released at `tick`, because the call failed.
    pub fn restore(&mut self, tick: Tick) {
        let freed_at = |buffer: &Buffer| buffer.freed.as_ref().map_or(0, |freed| freed.at);
        let first = self.freed.partition_point(|buffer| freed_at(buffer) < tick);
        let last = self.freed.partition_point(|buffer| freed_at(buffer) <= tick);
        for buffer in self.freed.drain(first..last) {
            let Some(owner) = self.records.get_mut(&buffer.id()) else { continue };
            owner.freed = None;
            if let Some(changes) = &mut self.changes {
                changes.push(BufferChange::Live(owner.clone()));
            }
        }
    }

    fn owner_mut(&mut self, layer: Layer, address: u64) -> Option<&mut Buffer> {
        self.records.get_mut(self.owners[layer as usize].get(&address)?)
    }

    /// The last owner of `address`, live or freed.
    pub fn owner(&self, layer: Layer, address: u64) -> Option<&Buffer> {
        self.records.get(self.owners[layer as usize].get(&address)?)
    }

    /// The highest last owner that overlaps `start..end`.
    pub fn overlapping(&self, layer: Layer, start: u64, end: u64) -> Option<&Buffer> {
        let last = self.owners[layer as usize].overlapping(start..end).next_back();
        self.records.get(last?.1)
    }

    /// How far an access that starts in `buffer` may go, looking no further than `wanted`: ranges
    /// that were mapped or registered side by side are one.
    pub fn joined_end(&self, buffer: &Buffer, wanted: u64) -> u64 {
        let joins = |it: &Buffer| {
            it.is_live()
                && matches!(it.memory, Memory::Mapped | Memory::Registered | Memory::Foreign)
        };
        let mut end = buffer.end();
        while end < wanted
            && joins(buffer)
            && let Some(next) = self.owner(Layer::Driver, end)
            && joins(next)
            && next.end() > end
        {
            end = next.end();
        }
        end
    }

    pub fn live(&self) -> impl Iterator<Item = &Buffer> {
        let ids = self.owners.iter().flat_map(RangeMap::iter);
        ids.filter_map(|(_, id)| self.records.get(id)).filter(|it| it.is_live() && !it.is_shielded)
    }

    /// The last owner of `address` by `tick`, as it was then. This searches the whole history, so
    /// it is for explaining faults only.
    pub fn owner_then(&self, layer: Layer, address: u64, tick: Tick) -> Option<Buffer> {
        let current = self.owner(layer, address).filter(|buffer| buffer.born <= tick);
        let earlier = || {
            let mut freed = self.freed.iter().rev();
            freed.find(|it| it.born <= tick && it.owns(address) && Layer::of(it) == layer)
        };
        current.or_else(earlier).map(|buffer| buffer.as_of(tick))
    }

    /// The pool's block if `address` was in one, or else the driver's buffer.
    pub fn innermost_then(&self, address: u64, tick: Tick) -> Option<Buffer> {
        let outer = self.owner_then(Layer::Driver, address, tick);
        let block = self.owner_then(Layer::Pool, address, tick);
        match (block, outer) {
            (Some(block), Some(outer)) if block.is_live() && !outer.is_live() => Some(outer),
            (Some(block), Some(outer)) if !block.is_live() && outer.born > block.born => {
                Some(outer)
            }
            (block, outer) => block.or(outer),
        }
    }

    /// The buffer, live at `tick`, that is closest to `address` and at most `distance` from it.
    pub fn nearest_then(&self, address: u64, distance: u64, tick: Tick) -> Option<Buffer> {
        let gap =
            |it: &Buffer| it.address.saturating_sub(address) + address.saturating_sub(it.end());
        let was_live =
            |it: &&Buffer| it.born <= tick && it.freed.as_ref().is_none_or(|freed| freed.at > tick);
        (self.live().chain(&self.freed).filter(was_live))
            .filter(|it| !it.owns(address) && gap(it) <= distance)
            .min_by_key(|it| (gap(it), it.size))
            .map(|buffer| buffer.as_of(tick))
    }
}
