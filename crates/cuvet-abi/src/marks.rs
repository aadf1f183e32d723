//! How patched machine code records the bytes that it touches, for `--uninit` and `--races`.
//!
//! Each access stores a **mark** in a **map**, which has a byte for each **granule** of one page of
//! memory. The accesses of one [`Touch`] and one size of granule make up a **plane**, and each plane
//! has its own maps. A mark needs no atomic operation, since no byte of a map is shared.
//!
//! All of this lies in a **window** of 4 GiB, so that an offset is the low word of an address. The
//! kernel `prepare` of `device/marks.cu` gives maps to the pages that the host expects a launch to
//! touch. Any other page takes a **slot** when it is first touched. After the launch, `collect` sends
//! the host the places where the maps change.

use std::sync::atomic::{AtomicU32, AtomicU64};

use serde::{Deserialize, Serialize};

use crate::layout::{Declared, Pointer, shared};

/// `device/marks.cu`, compiled.
pub const MARKS_PTX: &str = include_str!("../device/marks.ptx");

shared! {
    pub const PAGE_SHIFT: u32 = 20;
    /// Granules have from 1 byte to `1 << MAX_GRANULE_SHIFT`.
    pub const MAX_GRANULE_SHIFT: u32 = 4;
    pub const MAX_PLANES: usize = 16;
    /// A window is divided into chunks, each the size of the smallest map.
    pub const CHUNK_SHIFT: u32 = PAGE_SHIFT - MAX_GRANULE_SHIFT;
    pub const WINDOW_CHUNKS: u32 = 1 << (32 - CHUNK_SHIFT);
    /// The chunks of the largest map.
    pub const SLOT_CHUNKS: u32 = 1 << MAX_GRANULE_SHIFT;
    pub const SLOTS: usize = 128;

    /// The window starts with a table for each plane, indexed by the low bits of a page's number. An
    /// entry's low word is that number. Its high word plus `address >> shift` is the mark's offset.
    pub const TABLE_BITS: u32 = 17;
    pub const TABLE_BYTES: u32 = 8 << TABLE_BITS;
    /// The chunk that has the [`Recorder`].
    pub const RECORDER_CHUNK: u32 = (MAX_PLANES as u32 * TABLE_BYTES) >> CHUNK_SHIFT;
    /// The map of all pages for which there is no slot. Nothing reads it.
    pub const SPILL_CHUNK: u32 = RECORDER_CHUNK + 1;
    pub const FIRST_SLOT_CHUNK: u32 = SPILL_CHUNK + SLOT_CHUNKS;
    pub const FIRST_EXPECTED_CHUNK: u32 = FIRST_SLOT_CHUNK + SLOTS as u32 * SLOT_CHUNKS;

    /// A plane word is a plane's number, and from here the logarithm of its granule.
    pub const GRANULE_AT: u32 = 4;
    /// From here, in the word that a patch passes for its site, is the mark.
    pub const MARK_AT: u32 = 8;
    /// From here, in [`Extent::place`], is the first chunk.
    pub const CHUNK_AT: u32 = 16;

    pub const MAX_EXTENTS: usize = 384;
    pub const MAX_MARK_CHANGES: usize = 256;
    /// The length of the ring of changes, and how much of it one launch may take.
    pub const RING_CHANGES: usize = 1 << 21;
    pub const MAX_CHANGES: u64 = 1 << 19;
    pub const BLOCK_THREADS: u32 = 256;

    ---
    ---

    /// Pages that follow each other, and have maps in one plane that do too.
    pub struct Extent {
        pub first_page: u32,
        /// A plane word and the first chunk. The next extent's first chunk is this one's end.
        pub place: u32,
    }

    /// In host memory: what one launch touched.
    ///
    /// A **change** is a place in the maps and what holds from there. Its top 16 bits are a chunk, and
    /// the next count the spans of 32 bytes of memory before it in that chunk.
    pub struct Summary {
        /// Where its changes start in the ring, and how many there are. The low word of each has a
        /// bit for each byte of the span.
        pub first: AtomicU64,
        pub changes: AtomicU32,
        /// Some page or some change found no room.
        pub has_overflowed: AtomicU32,
        /// It may exceed the room for them.
        pub mark_change_count: AtomicU32,
        /// The launch's number. Written last.
        pub number: AtomicU32,
        /// Changes whose low word is the greatest mark among 32 granules.
        pub mark_changes: [AtomicU64; MAX_MARK_CHANGES],
        /// As [`Recorder::slots`].
        pub slots: [AtomicU64; SLOTS],
    }

    /// What a window's kernels share.
    pub struct Recorder {
        /// For each slot that is taken, a page's number and in the high word a plane word.
        pub slots: [u64; SLOTS],
        /// How many changes earlier launches put in the ring.
        pub first: u64,
        pub changes: u32,
        pub mark_changes: u32,
        pub finished_blocks: u32,
        /// Some page was given the map at `SPILL_CHUNK`.
        pub has_spilled: u32,
    }

    /// The parameter of `prepare` and `collect`, which have a block for each slot and each chunk.
    pub struct Job {
        pub window: u64,
        pub ring: Pointer<u64>,
        pub summary: Pointer<Summary>,
        /// The ring has room up to this position.
        pub ring_end: u64,
        pub number: u32,
        /// A bit for each plane whose marks are wanted too.
        pub marked_planes: u32,
        pub extent_count: u32,
        /// The chunk after the last extent.
        pub end_chunk: u32,
        pub extents: [Extent; MAX_EXTENTS],
    }
}

/// What an access does, as far as `--uninit` and `--races` care.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Touch {
    Read,
    Write,
    /// A volatile or ordered load.
    OrderedRead,
    /// A volatile or ordered store, or an exchange.
    OrderedWrite,
    Atomic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plane {
    pub touch: Touch,
    /// The logarithm of its granule.
    pub shift: u8,
    /// The greatest of its marks.
    pub last_mark: u8,
}

/// A bit for each plane.
pub type Planes = u16;

/// What becomes of a loaded value, from the most to the least cause for a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Fate {
    /// Of any so many aligned bytes, some are used.
    Used {
        bytes: u8,
    },
    Unknown,
    /// It is only stored again, or dropped.
    Copied,
}

/// The loads that leave one mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Reader {
    pub fate: Fate,
    /// They may read what their own launch wrote.
    pub may_follow_stores: bool,
    pub site: u32,
}

/// What the host must know of a twin that leaves marks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marking {
    pub planes: Vec<Plane>,
    /// For each of the plan's roots, the planes that are marked through it.
    pub rooted: Vec<Planes>,
    /// The same for all other pointers.
    pub unrooted: Planes,
    /// By mark, from 1, in ascending order.
    pub readers: Vec<Reader>,
}

impl Plane {
    /// Its plane word, given its number.
    pub fn word(&self, number: usize) -> u32 {
        number as u32 | u32::from(self.shift) << GRANULE_AT
    }
}
