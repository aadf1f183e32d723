//! Memory at two levels. Allocations are what the program was given, and calls are checked against
//! them. Segments are what is mapped, and kernels are held only to those: as on a GPU, a small
//! overrun goes unnoticed.

mod addresses;
mod backing;
mod device_heap;
mod graph_allocation;
mod managed;
mod pageable;
mod pages;
mod placement;
mod ranges;
mod view;

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use cuvet_driver::*;

pub use backing::{Backing, Budget};
pub use device_heap::DeviceHeap;
pub use graph_allocation::GraphAllocation;
pub use managed::{Attachment, Managed};
pub use pages::{READ_WRITE, is_mapped, memory_file};
pub use placement::{Home, Storage};
pub use view::View;

use crate::machine::new_handle;
use crate::profile::{MAX_DEVICES, Profile};

/// The device's page: the unit of mapping, within which small allocations are packed.
pub const BLOCK: u64 = 2 << 20;
/// The most pinned and managed memory together.
const HOST_MEMORY: u64 = 256 << 30;

pub struct Memory {
    pub addresses: addresses::Addresses,
    pub segments: BTreeMap<u64, Segment>,
    pub allocations: BTreeMap<u64, Allocation>,
    /// The start and end of each range from `cuMemAddressReserve`.
    pub reservations: BTreeMap<u64, u64>,
    pub physical: HashMap<CUmemGenericAllocationHandle, Physical>,
    pub managed: BTreeMap<u64, Managed>,
    pub graph_allocations: HashMap<u64, Arc<GraphAllocation>>,
    pub device_budgets: Vec<Arc<Budget>>,
    pub host_budget: Arc<Budget>,
    heaps: placement::Heaps,
}

/// `CU_MEM_ACCESS_FLAGS_` for each device.
pub type Grants = [u32; MAX_DEVICES];

#[derive(Clone)]
pub struct Segment {
    pub range: Range<u64>,
    /// `None` for the program's own memory, which is where its address says.
    pub backing: Option<Arc<Backing>>,
    pub reach: Reach,
    /// Whether the backing is also mapped at the segment's addresses, for the host.
    pub exposed: bool,
}

/// Whose kernels may use a segment.
#[derive(Clone, Copy)]
pub enum Reach {
    Everyone {
        writable: bool,
    },
    /// The context's device, and contexts that have it as a peer.
    Context(CUcontext),
    Pool(CUmemoryPool),
    Granted(Grants),
}

pub struct Allocation {
    pub range: Range<u64>,
    pub kind: Kind,
    /// Null for memory that outlives contexts.
    pub context: CUcontext,
    pub device: CUdevice,
    pub id: u64,
    pub sync_memops: bool,
    /// `None` where the allocation has a segment to itself.
    pub storage: Option<Arc<Storage>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Device,
    Managed,
    Pinned {
        flags: u32,
    },
    Registered {
        flags: u32,
    },
    Pooled {
        pool: CUmemoryPool,
        on_host: bool,
    },
    /// Of an allocation node, in the pool that its device keeps for graphs.
    Graph(CUmemoryPool),
    Variable,
    Mapped {
        handle: CUmemGenericAllocationHandle,
        on_host: bool,
    },
    /// Opened this many times from the allocation with this process and id.
    Imported {
        origin: (u64, u64),
        opened: u32,
    },
}

impl Kind {
    pub fn is_host(self) -> bool {
        matches!(
            self,
            Kind::Pinned { .. }
                | Kind::Registered { .. }
                | Kind::Mapped { on_host: true, .. }
                | Kind::Pooled { on_host: true, .. }
        )
    }
}

/// Memory from `cuMemCreate`.
pub struct Physical {
    pub backing: Arc<Backing>,
    pub location: CUmemLocation,
    pub handle_types: u32,
    /// Only reported: a program cannot tell whether its bytes are compressed.
    pub is_compressible: bool,
    /// References that the program holds.
    pub references: u32,
    pub mappings: u32,
}

/// A stream-ordered pool.
pub struct Pool {
    /// `None` for a pool of pinned host memory.
    pub device: Option<CUdevice>,
    /// 0 for no limit.
    pub limit: u64,
    pub grants: Grants,
    pub reuse_policies: [i32; 3],
    pub release_threshold: u64,
    pub used: u64,
    pub used_high: u64,
    pub reserved_high: u64,
    /// For a pool that processes can share, a file that stands for it and holds its device's number.
    pub file: Option<File>,
    /// Another process made it, and only that one allocates from it.
    pub is_imported: bool,
    /// Its allocations outlive it.
    pub destroyed: bool,
}

impl Pool {
    pub fn new(device: Option<CUdevice>, limit: u64) -> Self {
        let mut grants = Grants::default();
        if let Some(device) = device {
            grants[device as usize] = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        }
        Self {
            device,
            limit,
            grants,
            reuse_policies: [1; 3],
            release_threshold: 0,
            used: 0,
            used_high: 0,
            reserved_high: 0,
            file: None,
            is_imported: false,
            destroyed: false,
        }
    }
}

impl Allocation {
    pub fn new(range: Range<u64>, kind: Kind, context: CUcontext, device: CUdevice) -> Self {
        let id = new_handle() as u64;
        Self { range, kind, context, device, id, sync_memops: false, storage: None }
    }

    pub fn size(&self) -> u64 {
        self.range.end - self.range.start
    }
}

impl Segment {
    /// The usable run of addresses around `address`, and where its first byte is.
    pub fn locate(&self, address: u64) -> (Range<u64>, *mut u8) {
        let Some(backing) = &self.backing else {
            return (self.range.clone(), self.range.start as *mut u8);
        };
        let start = self.range.start;
        let run = backing.touch(address - start);
        (start + run.start..self.range.end.min(start + run.end), backing.pointer(run.start))
    }
}

impl Memory {
    pub fn new(profile: &Profile) -> Self {
        Self {
            addresses: Default::default(),
            segments: BTreeMap::new(),
            allocations: BTreeMap::new(),
            reservations: BTreeMap::new(),
            physical: HashMap::new(),
            managed: BTreeMap::new(),
            graph_allocations: HashMap::new(),
            device_budgets: (0..profile.devices).map(|_| Budget::new(profile.memory)).collect(),
            host_budget: Budget::new(HOST_MEMORY),
            heaps: Default::default(),
        }
    }

    pub fn segment_at(&self, address: u64) -> Option<&Segment> {
        let (_, segment) = self.segments.range(..=address).next_back()?;
        segment.range.contains(&address).then_some(segment)
    }

    pub fn allocation_at(&self, address: u64) -> Option<&Allocation> {
        let (_, allocation) = self.allocations.range(..=address).next_back()?;
        allocation.range.contains(&address).then_some(allocation)
    }

    pub fn reservation_at(&self, address: u64) -> Option<Range<u64>> {
        let (&start, &end) = self.reservations.range(..=address).next_back()?;
        (address < end).then_some(start..end)
    }

    pub fn overlaps_allocation(&self, range: &Range<u64>) -> bool {
        let last = self.allocations.range(..range.end).next_back();
        last.is_some_and(|(_, allocation)| allocation.range.end > range.start)
    }

    /// The allocation in which `range` starts, if the range stays inside it or inside the adjacent
    /// mappings that follow it.
    pub fn allocation_over(&self, range: &Range<u64>) -> Option<&Allocation> {
        let is_mapping = |allocation: &Allocation| matches!(allocation.kind, Kind::Mapped { .. });
        let first = self.allocation_at(range.start)?;
        let mut last = first;
        while last.range.end < range.end {
            let next = self.allocations.get(&last.range.end)?;
            last = (is_mapping(last) && is_mapping(next)).then_some(next)?;
        }
        Some(first)
    }

    /// Adds an allocation that is a whole segment.
    pub fn attach(&mut self, allocation: Allocation, backing: Option<Arc<Backing>>, reach: Reach) {
        self.attach_within(allocation.range.clone(), allocation, backing, reach);
    }

    /// Adds an allocation that is alone in its segment.
    pub fn attach_within(
        &mut self,
        range: Range<u64>,
        allocation: Allocation,
        backing: Option<Arc<Backing>>,
        reach: Reach,
    ) {
        self.allocations.insert(allocation.range.start, allocation);
        self.segments.insert(range.start, Segment { range, backing, reach, exposed: false });
    }

    /// Forgets an allocation. Its storage lasts while the result or a graph holds it.
    pub fn remove(&mut self, start: u64) -> Option<Allocation> {
        let allocation = self.allocations.remove(&start)?;
        self.forget_managed(start);
        if allocation.storage.is_none() {
            self.unmap_segment(self.segment_at(start)?.range.start);
        }
        Some(allocation)
    }

    pub fn free_all_of(&mut self, context: CUcontext) {
        let owned = self.allocations.values().filter(|allocation| allocation.context == context);
        for start in owned.map(|allocation| allocation.range.start).collect::<Vec<_>>() {
            self.remove(start);
        }
    }

    fn unmap_segment(&mut self, start: u64) {
        let Some(segment) = self.segments.remove(&start) else { return };
        if segment.exposed {
            self.addresses.hide(segment.range.clone());
        }
        let is_reserved = matches!(segment.reach, Reach::Granted(_));
        if segment.backing.is_some() && !is_reserved {
            self.addresses.give(segment.range);
        }
    }
}
