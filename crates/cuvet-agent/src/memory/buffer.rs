//! One range of the program's memory.

use cuvet_driver::CUcontext;
use cuvet_ledger::event::Memory;

/// As a block's owner, tells it from those of cuvet's own pool.
pub const ANNOUNCED: usize = usize::MAX;
/// As an owner, marks stream-ordered memory that a graph allocated.
pub const IN_GRAPH: usize = usize::MAX - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buffer {
    pub end: u64,
    pub memory: Memory,
    pub device: u32,
    /// The context whose end frees it, or null.
    pub context: CUcontext,
    /// The module or library whose variable it is, or the driver's pool that it was asked of by name.
    pub owner: usize,
    /// Bytes that the agent asked for beyond the program's.
    pub padding: u32,
    /// Another process may have it open, so its free is not put off.
    pub is_exported: bool,
    /// It is stream-ordered or mapped, and the host may write it.
    pub is_on_host: bool,
    /// Its allocation starts before it, with a library's header.
    pub has_header: bool,
    /// It is a current part of an array's copy that is stale elsewhere.
    pub is_part: bool,
}

impl Buffer {
    pub fn new(end: u64, memory: Memory, device: u32, context: CUcontext) -> Self {
        let (owner, padding, is_exported, is_on_host, has_header, is_part) = Default::default();
        Self {
            end,
            memory,
            device,
            context,
            owner,
            padding,
            is_exported,
            is_on_host,
            has_header,
            is_part,
        }
    }

    /// A block that another's pool handed out.
    pub fn announced(end: u64, device: u32) -> Self {
        Self { owner: ANNOUNCED, ..Self::new(end, Memory::PoolBlock, device, CUcontext::NULL) }
    }

    /// An access may run on from it into one of the same kind that touches it.
    pub fn is_joinable(&self) -> bool {
        matches!(self.memory, Memory::Mapped | Memory::Registered | Memory::Foreign) || self.is_part
    }

    /// One of the driver's allocations, and not a pool's block or a module's variable.
    pub fn is_whole(&self) -> bool {
        !matches!(self.memory, Memory::PoolBlock | Memory::Variable) && self.owner != ANNOUNCED
    }

    /// Another allocation may start at its end, and an access may not run on into that.
    pub fn is_gapless(&self) -> bool {
        self.is_whole() && !self.is_joinable() && self.reach() == self.end
    }

    /// The end of its padding, and of what the driver's rounding adds.
    pub fn reach(&self) -> u64 {
        let granule = match self.memory {
            Memory::Device | Memory::Pitched => 512,
            Memory::Pinned | Memory::Managed | Memory::StreamOrdered => 256,
            _ => 1,
        };
        let end = self.end.saturating_add(self.padding.into());
        end.checked_next_multiple_of(granule).unwrap_or(end)
    }
}
