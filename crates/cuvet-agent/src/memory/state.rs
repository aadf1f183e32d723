//! The buffers and the journal. One lock holds both, so that events are in the order of changes.

use cuvet_abi::device::{self, Sort};
use cuvet_driver::{CUcontext, CUmemoryPool};
use cuvet_ledger::Limitation;
use cuvet_ledger::event::{Call, Event, LaunchId, Memory};
use cuvet_shadow::ByteSet;
use rustc_hash::FxHashSet;

use super::buffer::Buffer;
use super::buffers::Buffers;
use super::carving::Carving;
use super::news::News;
use super::padding::Padding;
use super::quarantine::Quarantine;
use super::recent::RecentBlocks;
use super::stale::StaleCopies;
use super::tensor_maps::TensorMaps;
use super::textures::Textures;
use crate::journal::Journal;

/// Hears of the program's memory, with the state locked.
pub trait Observer: Sync {
    fn allocated(&self, start: u64, buffer: &Buffer);
    /// These bytes had their contents before they were announced.
    fn holds_contents(&self, start: u64, end: u64);
}

pub struct State {
    pub journal: Journal,
    pub buffers: Buffers,
    pub(super) recent: RecentBlocks,
    pub quarantine: Quarantine,
    pub padding: Padding,
    pub carving: Carving,
    /// One for each context in which kernels are checked, with that context's mailbox.
    pub(super) news: Vec<News>,
    /// The driver's pools whose memory the host can write.
    pub host_pools: FxHashSet<CUmemoryPool>,
    /// Addresses that allocations in captured graphs have been given.
    pub graph_addresses: ByteSet,
    pub textures: Textures,
    pub stale_copies: StaleCopies,
    pub tensor_maps: TensorMaps,
    pub launches: LaunchId,
    /// How many had been made at the last [`Event::Waited`].
    pub(super) launches_at_wait: LaunchId,
    /// How far the driver's log has been read.
    pub log_position: u32,
    pub has_device_fault: bool,
    pub observer: Option<&'static dyn Observer>,
}

impl State {
    pub fn new(journal: Journal) -> Self {
        Self {
            journal,
            buffers: Buffers::default(),
            recent: RecentBlocks::default(),
            quarantine: Quarantine::default(),
            padding: Padding::default(),
            carving: Carving::default(),
            news: Vec::new(),
            host_pools: FxHashSet::default(),
            graph_addresses: ByteSet::default(),
            tensor_maps: TensorMaps::default(),
            textures: Textures::default(),
            stale_copies: StaleCopies::default(),
            launches: 0,
            launches_at_wait: 0,
            log_position: 0,
            has_device_fault: false,
            observer: None,
        }
    }

    /// Records an allocation, here and in the ledger.
    pub fn allocate(&mut self, call: Call, start: u64, buffer: Buffer, name: Option<String>) {
        self.tell_ledger(call, start, &buffer, name);
        self.make_live(start, buffer);
        if let Some(observer) = self.observer {
            observer.allocated(start, &buffer);
        }
    }

    pub fn make_live(&mut self, start: u64, buffer: Buffer) {
        if buffer.end > start {
            let (start, end) = self.buffers.insert(start, buffer);
            self.tell_kernels(start, end, &buffer);
        }
    }

    pub fn tell_ledger(&mut self, call: Call, address: u64, buffer: &Buffer, name: Option<String>) {
        let (size, memory, device) = (buffer.end - address, buffer.memory, buffer.device);
        self.journal.send(Event::Allocate { call, address, size, memory, device, name });
    }

    /// Records a module's variable, unless it is known already.
    pub fn add_variable(
        &mut self,
        call: Call,
        name: &str,
        (start, size): (u64, u64),
        model: Buffer,
    ) {
        if self.buffers.starting_at(start).is_none_or(|known| known.memory == Memory::Foreign) {
            let buffer = Buffer { end: start + size, memory: Memory::Variable, ..model };
            self.allocate(call, start, buffer, Some(name.to_owned()));
        }
    }

    /// Records that a buffer is going back to the driver. `awaited` is the context whose work the
    /// free waits for, and `stream` the tag of the stream that orders it, or 0.
    pub fn free(&mut self, start: u64, buffer: Buffer, awaited: CUcontext, stream: u64) {
        self.buffers.release(start, buffer);
        if buffer.memory == Memory::StreamOrdered {
            self.buffers.mark_dead(start, buffer);
        }
        self.buffers.unback(start, buffer.reach());
        self.warn_kernels((start, buffer.reach()), awaited, stream);
    }

    /// A context has been destroyed, and all that was in it.
    pub fn end_context(&mut self, context: CUcontext, call: Call) {
        self.news.retain(|news| news.context != context);
        self.quarantine.forget(|buffer| buffer.context == context);
        self.has_device_fault = false;
        crate::assertion::forget();
        let addresses = self.buffers.discard(|buffer| buffer.context == context);
        self.textures.end_context(context);
        self.journal.send(Event::Discard { call, addresses });
    }

    /// For kernels that were launched before this memory came.
    pub(super) fn tell_kernels(&mut self, start: u64, end: u64, buffer: &Buffer) {
        for index in 0..self.news.len() {
            if self.buffers.is_reachable(buffer, self.news[index].device) {
                self.tell(index, Sort::Allocated, (start, end), 0);
            }
        }
    }

    /// For kernels that may still run when this memory is unmapped: those of other contexts than
    /// `awaited`, in other streams than the one with this tag.
    pub fn warn_kernels(&mut self, range: (u64, u64), awaited: CUcontext, stream: u64) {
        for index in 0..self.news.len() {
            if self.news[index].context != awaited {
                self.tell(index, Sort::Released, range, stream);
            }
        }
    }

    fn tell(&mut self, index: usize, sort: Sort, (start, end): (u64, u64), stream: u64) {
        let is_told = start < end && end <= device::ADDRESS && self.launches > 0;
        if is_told && self.news[index].add(sort, (start, end), self.launches, stream) {
            self.journal.send(Event::Limitation(Limitation::TooManyLateAllocations));
        }
    }

    /// A kernel is given a pointer into the middle of these bounds.
    pub fn note_shifted_root(&mut self, address: u64, bounds: (u64, u64)) {
        if self.buffers.containing(address).is_some_and(|(_, it)| it.memory != Memory::PoolBlock)
            && let Some(what) = self.carving.note_root(address, bounds)
        {
            self.journal.send(Event::Limitation(what));
        }
    }
}
