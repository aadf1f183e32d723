//! The memory and the numbers that both the host and the device read.

use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::layout::{Declared, Pointer, shared};

shared! {
    /// Addresses below this are null, or a field of null.
    pub const NULL_PAGE: u64 = 1 << 16;
    /// Only this many roots of a kernel can be caught reaching a second buffer.
    pub const TRACKED_ROOTS: usize = 32;
    /// A context can count the threads of `1 << TALLY_BITS` sorts of fault. Others are only sent.
    pub const TALLY_BITS: u32 = 14;
    pub const TALLIES: usize = 1 << TALLY_BITS;
    /// The length of the mailbox's queue.
    pub const RECORDS: usize = 256;
    pub const SEEN_BITS: u32 = 14;
    pub const CROSSING_BITS: u32 = 6;
    pub const HINT_BITS: u32 = 8;
    pub const HEAP_BLOCK_BITS: u32 = 16;
    /// The heap's shadow has a byte for each granule of this size, to which blocks are aligned.
    pub const HEAP_GRANULE: u64 = 16;
    /// A thread is ended after this many skipped accesses, as it may be waiting for what they give.
    pub const MAX_SKIPPED: u32 = 1000;
    /// A load of one byte with these top bits in its address reports an index outside its view.
    pub const VIEW_PROBE: u64 = cuvet_ledger::view_index::VIEW_PROBE;
    pub const VIEW_PROBE_SHIFT: u32 = cuvet_ledger::view_index::VIEW_PROBE_SHIFT;
    pub const MAX_RUNS: usize = 12;
    /// Room in a table for its newest run.
    pub const TOP_PIECES: usize = 256;
    /// The multiplier of every hash.
    pub const MIXER: u64 = 0x9E37_79B9_7F4A_7C15;

    /// A tag is a root's address, its index from `INDEX_SHIFT` and its [`Kind`] from `KIND_SHIFT`.
    pub const ADDRESS: u64 = (1 << INDEX_SHIFT) - 1;
    pub const INDEX_SHIFT: u32 = 55;
    pub const KIND_SHIFT: u32 = 60;

    /// A launch word is the launch's number, the kernel's from `KERNEL_SHIFT`, and flags.
    pub const KERNEL_SHIFT: u32 = 40;
    pub const KERNEL_MASK: u32 = (1 << 22) - 1;
    /// In a launch word: memory that is in no table may still be valid.
    pub const OPEN_WORLD: u64 = 1 << 63;

    /// A site word is the alignment's logarithm, flags, and the site's number from `SITE_SHIFT`.
    pub const SITE_SHIFT: u32 = 6;
    pub const ALIGNMENT: u32 = 7;
    /// In a site word: a load or compare-and-swap of 4 bytes, which need only overlap its buffer.
    pub const WORD: u32 = 8;
    /// In a site word: the root is a guess, so the access may reach any live buffer.
    pub const LENIENT: u32 = 16;
    /// In a site word: its inline check never records that the root reached its own buffer.
    pub const UNMARKED: u32 = 32;

    /// In [`Piece::end`]: it is a live buffer.
    pub const LIVE: u64 = 1 << 63;
    /// In [`Piece::end`]: the program has this memory, and no buffer is in it.
    pub const SPARE: u64 = 1 << 62;
    /// In [`Piece::end`]: a root at the buffer's start is held to it.
    pub const HELD: u64 = 1 << 61;
    /// In [`Piece::end`]: the buffer is one of the driver's allocations.
    pub const WHOLE: u64 = 1 << 60;
    /// In [`Piece::end`]: another buffer starts where this one ends.
    pub const TOUCHES_NEXT: u64 = 1 << 59;
    /// In [`Piece::end`]: another buffer ends where this one starts.
    pub const TOUCHES_PREVIOUS: u64 = 1 << 58;

    /// In [`Record::flags`], above a byte each for the cause, the root's kind and its index.
    pub const MADE: u32 = 1 << 24;
    /// In [`Record::flags`]: the thread is part of its tally's count.
    pub const COUNTED: u32 = 1 << 25;

    /// [`Mailbox::news`] has the logarithm of its length from here, and [`News::stamp`] a stream.
    pub const NEWS_BITS_SHIFT: u32 = 56;
    pub const STREAM_SHIFT: u32 = 40;

    ---

    /// What a root may reach outside the bounds that it carries.
    pub enum Kind {
        /// Another allocation, if it arrives at the first byte.
        Start,
        /// Also one other live buffer in a launch, if it does not reach its own.
        Shifted,
        /// As the table of buffers says.
        Loaded,
        Shared,
        DynamicShared,
        Local,
        Heap,
        Fixed,
        /// As `Start`, where buffers touch. Unless it also reaches its own, it may reach the one
        /// that ends at it, or the allocation that starts at its end.
        StartOrEnd,
        /// Any live buffer.
        Untracked,
    }

    /// Those before `None` are the ledger's `Cause` of the same name.
    pub enum Cause {
        HeapExhausted,
        HeapReused,
        ShiftedRoot,
        Newer,
        ThreadEnded,
        Jump,
        Arrival,
        Home,
        Refused,
        Misaligned,
        StackOverflow,
        HeapUseAfterFree,
        HeapDoubleFree,
        HeapInvalidFree,
        None,
        /// A loaded root reached just outside its buffer, in another.
        Crossed,
        /// A loaded root reached the edge of its buffer, and has crossed into another.
        Edge,
    }

    /// What happened to some memory after a launch.
    pub enum Sort {
        Allocated,
        Released,
    }

    ---

    /// Something that a thread saw.
    pub struct Record {
        /// Its position in the queue, from 1. Written last.
        pub number: AtomicU32,
        pub flags: AtomicU32,
        pub site: AtomicU32,
        /// The site of the thread's previous fault, from 1.
        pub after: AtomicU32,
        /// Its tally, or `TALLIES` for none, and that tally's count before this thread.
        pub tally: AtomicU32,
        pub earlier: AtomicU32,
        pub launch: AtomicU64,
        pub address: AtomicU64,
        pub size: AtomicU64,
        pub root: AtomicU64,
        pub low: AtomicU64,
        pub high: AtomicU64,
        /// The start and end of the buffer that it reached.
        pub reached: [AtomicU64; 2],
        /// x in the low half, then 16 bits each of y and z.
        pub thread: AtomicU64,
        pub block: AtomicU64,
    }

    /// Memory that came or went, in a hash table in host memory. Its key is its [`Sort`], the
    /// logarithm of its size, and its start shifted by that. Ranges with one key are merged.
    pub struct News {
        /// Written last.
        pub key: AtomicU64,
        pub start: AtomicU64,
        pub end: AtomicU64,
        /// The number of launches before it, and the stream in whose order it is released.
        pub stamp: AtomicU64,
    }

    /// Host memory that a context's checked kernels read and write.
    pub struct Mailbox {
        /// Changed by the device after each write to a record or a count.
        pub changes: AtomicU64,
        /// Something could not be reported. From then on, nothing waits for room in the queue.
        pub overflowed: AtomicU64,
        /// The value of `changes` that the collector has acted on.
        pub handled: AtomicU64,
        pub closed: AtomicU64,
        /// The address and the length of the table of [`News`].
        pub news: AtomicU64,
        /// For each [`Sort`], a bit for each logarithm in that table, and the last stamp.
        pub size_classes: [AtomicU64; 2],
        pub latest: [AtomicU64; 2],
        /// The last stamp for which that table had no room.
        pub unlisted: AtomicU64,
        /// A shifted root, and an address that it reached.
        pub hints: [[AtomicU64; 2]; 1 << HINT_BITS],
        pub records: [Record; RECORDS],
        /// A copy of each tally's count.
        pub counts: [AtomicU32; TALLIES],
        /// How many records the collector has read.
        pub taken: AtomicU32,
        /// The device is told to write here, to show that it is alive.
        pub probe: AtomicU32,
    }

    /// Counts the threads with one sort of fault at one site.
    pub struct Tally {
        pub key: u64,
        /// The latest launch for which a record was sent.
        pub launch: u64,
        pub count: u32,
        pub publishing: u32,
    }

    /// The access by which a loaded root crossed from its buffer into one that touches it.
    pub struct Crossing {
        pub key: u64,
        pub address: u64,
        pub thread: u64,
        pub block: u64,
        pub site: u32,
        pub size: u32,
    }

    /// Device memory, one for each context. All after `heap_reach` starts as zeros.
    pub struct Context {
        pub mailbox: Pointer<Mailbox>,
        /// Shared memory that each block has beyond its `%total_smem_size`.
        pub reserved_shared: u64,
        /// The most blocks in a cluster, or 0 on a device that has none.
        pub cluster_ranks: u64,
        /// A cache of the heap's live blocks by a hash of their start: 36 bits of it, then the size.
        /// The heap's shadow follows it.
        pub heap_blocks: Pointer<u64>,
        pub heap_size: u64,
        /// The shadow covers this many bytes on each side of `heap_address`.
        pub heap_reach: u64,
        /// The heap's first block.
        pub heap_address: u64,
        /// How many records have been sent.
        pub records: u64,
        /// A cache of the hashes of what need not be reported again.
        pub seen: [u64; 1 << SEEN_BITS],
        pub crossings: [Crossing; 1 << CROSSING_BITS],
        pub tallies: [Tally; TALLIES],
    }

    /// A range of addresses. With neither `LIVE` nor `SPARE`, it is none of the program's.
    pub struct Piece {
        pub start: u64,
        pub end: u64,
    }

    /// Pieces in address order, which do not overlap.
    pub struct Run {
        pub pieces: Pointer<Piece>,
        pub count: u64,
    }

    /// A piece in host memory, for kernels from this launch on.
    pub struct Change {
        pub launch: u64,
        pub piece: Piece,
    }

    /// Device memory, one for each stream. The device writes all before `context`, which starts as
    /// zeros; the host rewrites the rest in stream order. An address is what the newest piece that
    /// holds it says.
    pub struct Table {
        /// A launch and the roots known to have reached their own buffer. Only a shortcut.
        pub reached: u64,
        /// For each root, the last launch in which it reached its own buffer, and another.
        pub home: [u32; TRACKED_ROOTS],
        pub strayed: [u32; TRACKED_ROOTS],
        pub context: Pointer<Context>,
        pub stream: u64,
        /// Null, or what has changed since the runs were written, oldest first. The list ends at the
        /// first change that is for a later launch.
        pub changes: Pointer<Change>,
        /// Newest first, up to one with no pieces' address.
        pub runs: [Run; MAX_RUNS],
        pub top: [Piece; TOP_PIECES],
    }
}

impl Kind {
    /// Its part of a tag.
    pub fn bits(self) -> u64 {
        (self as u64) << KIND_SHIFT
    }

    pub fn is_tracked(self) -> bool {
        matches!(self, Kind::Shifted | Kind::StartOrEnd)
    }
}

impl Context {
    pub const HEAP_BLOCKS_BYTES: usize = 8 << HEAP_BLOCK_BITS;
    pub const HEAP_OFFSET: usize = std::mem::offset_of!(Context, heap_blocks);

    /// The fields at its start.
    pub fn words(mailbox: u64, reserved_shared: u64, has_clusters: bool) -> [u64; 3] {
        const MAX_CLUSTER_RANKS: u64 = 16;
        [mailbox, reserved_shared, if has_clusters { MAX_CLUSTER_RANKS } else { 0 }]
    }

    /// The fields at `HEAP_OFFSET`.
    pub fn heap_words(heap_blocks: u64, heap_size: u64, heap_reach: u64) -> [u64; 3] {
        [heap_blocks, heap_size, heap_reach]
    }
}

impl Table {
    /// How many bytes at its start only the device writes.
    pub const STATE_BYTES: usize = std::mem::offset_of!(Table, context);
    pub const TOP_OFFSET: usize = std::mem::offset_of!(Table, top);

    /// The fields between those and `top`. A run is an address and a count, and there are fewer
    /// than `MAX_RUNS`.
    pub fn words(context: u64, stream: u64, changes: u64, runs: &[[u64; 2]]) -> Vec<u64> {
        let mut words = vec![context, stream, changes];
        words.extend(runs.as_flattened());
        words.resize((Self::TOP_OFFSET - Self::STATE_BYTES) / 8, 0);
        words
    }
}

impl News {
    /// The key of a range that is not empty, and the logarithm of its size.
    pub fn key(sort: Sort, start: u64, end: u64) -> (u64, u32) {
        let class = (end - start).ilog2();
        (1 << 63 | start >> class << 7 | u64::from(class) << 1 | sort as u64, class)
    }
}

/// What stands for a stream's handle in [`Table::stream`] and [`News::stamp`]. It is never 0.
pub fn stream_tag(handle: u64) -> u64 {
    handle.wrapping_mul(MIXER) >> STREAM_SHIFT | 1
}
