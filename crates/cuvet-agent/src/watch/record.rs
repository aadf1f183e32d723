//! Each context's record in device memory, which one watched kernel at a time fills.

use std::sync::Mutex;

use cuvet_driver::*;
use cuvet_ptx::check::watch::abi::{
    self, BITMAPS, FirstUse, HEADER_WORDS, Layout, Outcome, PAGE_WORDS,
};
use cuvet_shadow::{
    Bitmap, ByteRange, ByteSet, Footprint, Placement, RangeList, WORD_SPAN, touching,
};

use super::spans::Spans;
use crate::arena::Arena;
use crate::driver::{Cuda, ask, tell};
use crate::memory::Tracker;
use crate::sync::lock;

const PAGE_BYTES: usize = 8 * PAGE_WORDS;
/// Entries this close together are read in one copy.
const NEAR: u32 = 16;
/// A launch whose bitmaps change more often is treated as if its record had overflowed.
const MAX_CHANGES: usize = 1 << 20;
/// So many are read with the header, which is all that most launches have.
const FIRST_CHANGES: usize = 1024;
/// Past this many runs of unwritten bytes, the rest count as written.
const MAX_RUNS: usize = 2 * abi::MAX_RANGES;
/// The table of unwritten runs has room for the list to grow at either end.
const TABLE_RUNS: usize = 2 * abi::MAX_RANGES;
const RUN_BYTES: usize = 16;
const BLOCK_THREADS: u64 = 256;

struct Sizes {
    pages: usize,
    /// Of the kernels that go through the bitmaps.
    most_blocks: u64,
    /// A span may be this large, or as large as all threads' shares.
    span_bytes: u64,
    span_bytes_for_thread: u64,
}

const ON_GPU: Sizes = Sizes {
    pages: 1 << 15,
    most_blocks: 4096,
    span_bytes: 64 << 20,
    span_bytes_for_thread: 64 << 10,
};
const SIMULATED: Sizes =
    Sizes { pages: 1 << 13, most_blocks: 1, span_bytes: 64 << 10, span_bytes_for_thread: 256 };

pub struct Record {
    layout: Layout,
    table: u64,
    /// What the table holds, unless an upload failed.
    placement: Mutex<Option<Placement>>,
    sizes: Sizes,
    device: u32,
    /// For what need not be in a launch's own stream.
    stream: CUstream,
    /// Pinned memory with room for the header and all changes, so that no copy makes the host wait.
    landing: u64,
    paint: CUfunction,
    scan: CUfunction,
    /// Clear between launches.
    pub arena: Mutex<Arena>,
}

pub struct Harvest {
    pub bytes: Footprint,
    /// At least those that were unwritten and have been written.
    pub written: ByteSet,
    /// What was written with copies of unwritten bytes.
    pub copied: ByteSet,
    pub is_whole: bool,
    /// Only where the device kept track of every byte.
    pub first_use: Option<FirstUse>,
}

impl Record {
    /// The context must be current.
    pub fn new(tracker: &Tracker, device: u32) -> Result<Self, DriverError> {
        let (cuda, sizes) =
            (tracker.cuda, if tracker.cuda.is_simulated { SIMULATED } else { ON_GPU });
        let header = (RUN_BYTES * TABLE_RUNS + 8 * abi::MAX_LEADING_WORDS).next_multiple_of(256);
        let taken = header + 8 * (HEADER_WORDS + MAX_CHANGES);
        let pages = taken + 4 * sizes.pages;
        let size = pages + PAGE_BYTES * sizes.pages;
        let address = tracker.allocate_own(size)?;
        let [header, taken, pages] = [header, taken, pages].map(|offset| address + offset as u64);
        let stream = ask!(cuda, cuStreamCreate(CU_STREAM_NON_BLOCKING))?;
        tell!(cuda, cuMemsetD32Async(address, 0, size / 4, stream))?;
        let module = ask!(cuda, cuModuleLoadData(abi::BITMAP_KERNELS.as_ptr().cast()))?;
        Ok(Self {
            layout: Layout { header, page_count: sizes.pages as u64, taken, pages },
            table: address,
            placement: Mutex::default(),
            paint: ask!(cuda, cuModuleGetFunction(module, c"paint".as_ptr()))?,
            scan: ask!(cuda, cuModuleGetFunction(module, c"scan".as_ptr()))?,
            arena: Mutex::default(),
            landing: tracker.allocate_own_pinned(8 * (HEADER_WORDS + MAX_CHANGES))?,
            sizes,
            device,
            stream,
        })
    }

    pub fn address(&self) -> u64 {
        self.layout.header
    }

    pub fn most_span_bytes(&self, threads: u64) -> u64 {
        self.sizes.span_bytes.max(threads.saturating_mul(self.sizes.span_bytes_for_thread))
    }

    /// Queues in `stream` what must come before a launch, and gives the spans as placed.
    pub fn arm(
        &self,
        cuda: &Cuda,
        flags: u32,
        unwritten: &RangeList,
        mut spans: Spans,
        stream: CUstream,
    ) -> Result<Spans, DriverError> {
        self.place(cuda, &mut spans, 0);
        // The bitmaps may still be being cleared.
        tell!(cuda, cuStreamSynchronize(self.stream))?;
        let table = self.upload_list(cuda, unwritten, stream)?;
        let (address, words) =
            self.layout.opening(flags, (table, unwritten.ranges()), &spans.spans);
        cuda.upload(address, &words, stream)?;
        if let Some(largest) = spans.painted().map(|(start, end)| end - start).max() {
            self.launch(cuda, self.paint, largest / WORD_SPAN, [self.address()], stream)?;
        }
        Ok(spans)
    }

    /// Gives the spans their bitmaps, from this word of the arena on.
    pub fn place(&self, cuda: &Cuda, spans: &mut Spans, first_word: u64) {
        let bytes = 4 * (first_word + spans.words());
        let arena = lock(&self.arena).provide(cuda, self.device, bytes, self.stream);
        spans.place(arena.map(|start| start + 4 * first_word));
    }

    /// Gives the address of the list's first entry.
    fn upload_list(
        &self,
        cuda: &Cuda,
        list: &RangeList,
        stream: CUstream,
    ) -> Result<u64, DriverError> {
        let last = lock(&self.placement).take();
        let (placement, missing) = Placement::after(last, list, TABLE_RUNS);
        let address = |index: usize| self.table + (RUN_BYTES * (placement.offset + index)) as u64;
        let words: Vec<_> =
            list.ranges()[missing.clone()].iter().flat_map(|run| [run.0, run.1]).collect();
        cuda.upload(address(missing.start), &words, stream)?;
        *lock(&self.placement) = Some(placement);
        Ok(address(0))
    }

    /// Queues in `stream`, after the launch, what `harvest` starts from. `words` are in use.
    pub fn gather(&self, cuda: &Cuda, words: u64, stream: CUstream) -> Result<(), DriverError> {
        let (arena, quads) = (lock(&self.arena).start(), words / 4);
        if quads > 0 {
            let arguments = [self.address(), arena, quads, MAX_CHANGES as u64];
            self.launch(cuda, self.scan, quads, arguments, stream)?;
        }
        self.fetch(cuda, FIRST_CHANGES, stream)
    }

    /// Queues a copy of the header and at most [`MAX_CHANGES`] changes.
    fn fetch(&self, cuda: &Cuda, changes: usize, stream: CUstream) -> Result<(), DriverError> {
        let bytes = 8 * (HEADER_WORDS + changes);
        // SAFETY: the landing has room for that, and lasts as long as the context.
        unsafe { cuda.cuMemcpyDtoHAsync_v2(self.landing as _, self.address(), bytes, stream) }
            .check("cuMemcpyDtoHAsync")
    }

    /// So many words of what was fetched, from the one at `first`.
    fn fetched(&self, first: usize, count: usize) -> Vec<u64> {
        // SAFETY: callers stay within the landing, whose last copy they have waited for.
        unsafe { std::slice::from_raw_parts((self.landing as *const u64).add(first), count) }.into()
    }

    fn launch<const COUNT: usize>(
        &self,
        cuda: &Cuda,
        kernel: CUfunction,
        items: u64,
        mut arguments: [u64; COUNT],
        stream: CUstream,
    ) -> Result<(), DriverError> {
        let blocks = items.div_ceil(BLOCK_THREADS).min(self.sizes.most_blocks) as u32;
        let mut pointers = arguments.each_mut().map(|word| std::ptr::from_mut(word).cast());
        let (threads, list, none) =
            (BLOCK_THREADS as u32, pointers.as_mut_ptr(), std::ptr::null_mut());
        // SAFETY: each parameter is at most the word that is given for it.
        unsafe { cuda.cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, stream, list, none) }
            .check("cuLaunchKernel")
    }

    /// Reads and empties the record once `gather` has finished. The arguments are those of `arm`.
    pub fn harvest(
        &self,
        cuda: &Cuda,
        unwritten: &[ByteRange],
        spans: &Spans,
    ) -> Result<Harvest, DriverError> {
        let (outcome, changes) = self.take_changes(cuda, spans.words())?;
        let [mut read, mut written, mut synchronized, mut copied] =
            self.take_pages(cuda, outcome.taken)?;
        let (mut is_whole, follows) =
            (!outcome.has_overflowed && changes.is_some(), !unwritten.is_empty());
        let mut bytes_of = |patterns: &mut [Bitmap]| {
            let unpacked = Bitmap::unpack(if follows { patterns } else { &mut [] }, MAX_RUNS);
            is_whole &= unpacked.is_complete;
            unpacked.bytes
        };
        let [more_read, more_written, more_synchronized, mut left] =
            spans.patterns(&changes.unwrap_or_default());
        let (mut now_written, mut copied, left) =
            (bytes_of(&mut written), bytes_of(&mut copied), bytes_of(&mut left));

        let painted: ByteSet = spans.painted().collect();
        let near = painted.ranges().flat_map(|span| &unwritten[touching(unwritten, span)]);
        let before: ByteSet = near.flat_map(|&run| painted.within(run)).collect();
        now_written.extend(before.difference(&left).ranges());
        copied.extend(left.difference(&before).ranges());
        read.extend(more_read);
        written.extend(more_written);
        synchronized.extend(more_synchronized);
        let bytes = Footprint::from_bitmaps(read, written, synchronized);
        let first_use = outcome.first_use.filter(|_| !outcome.has_overflowed);
        Ok(Harvest { bytes, written: now_written, copied, is_whole, first_use })
    }

    /// As `harvest`, for kernels whose bitmaps were placed one after another. `None` if some access
    /// is in no bitmap, since nothing then says which kernel made it.
    pub fn harvest_each(
        &self,
        cuda: &Cuda,
        kernels: &[Spans],
    ) -> Result<Option<Vec<Footprint>>, DriverError> {
        let (outcome, changes) = self.take_changes(cuda, kernels.iter().map(Spans::words).sum())?;
        let has_others = self.take_pages(cuda, outcome.taken)?.iter().any(|it| !it.is_empty());
        let Some(mut changes) = changes.filter(|_| !has_others && !outcome.has_overflowed) else {
            return Ok(None);
        };
        // A change has the index of its word in its high half.
        changes.sort_unstable();
        let (mut rest, mut first_word, mut footprints) = (&changes[..], 0, Vec::new());
        for spans in kernels {
            let end = first_word + spans.words();
            let (own, later) = rest.split_at(rest.partition_point(|change| change >> 32 < end));
            let own = Vec::from_iter(own.iter().map(|change| change - (first_word << 32)));
            let [read, written, synchronized, _] = spans.patterns(&own);
            footprints.push(Footprint::from_bitmaps(read, written, synchronized));
            (rest, first_word) = (later, end);
        }
        Ok(Some(footprints))
    }

    /// The header, and the changes in the arena's first `words` unless there are too many.
    fn take_changes(
        &self,
        cuda: &Cuda,
        words: u64,
    ) -> Result<(Outcome, Option<Vec<u64>>), DriverError> {
        let header = self.fetched(0, HEADER_WORDS);
        let outcome = Outcome::of(std::array::from_fn(|index| header[index]));
        let count = Some(outcome.changes).filter(|&count| count <= MAX_CHANGES);
        if let Some(count) = count.filter(|&count| count > FIRST_CHANGES) {
            self.fetch(cuda, count, self.stream)?;
            tell!(cuda, cuStreamSynchronize(self.stream))?;
        }
        if words > 0 {
            let arena = lock(&self.arena).start();
            tell!(cuda, cuMemsetD32Async(arena, 0, words as usize, self.stream))?;
        }
        Ok((outcome, count.map(|count| self.fetched(HEADER_WORDS, count))))
    }

    fn take_pages(&self, cuda: &Cuda, count: usize) -> Result<[Vec<Bitmap>; BITMAPS], DriverError> {
        let (count, mut taken) = (count.min(self.sizes.pages), Vec::new());
        if count > 0 {
            let words = cuda.download(self.layout.taken, count.div_ceil(2), self.stream)?;
            taken.extend(words.iter().flat_map(|&word| halves(word)));
        }
        taken.truncate(count);
        taken.sort_unstable();
        let mut bitmaps: [Vec<Bitmap>; BITMAPS] = Default::default();
        for group in taken.chunk_by(|one, next| next - one <= NEAR) {
            let (first, pages) = (group[0], (group[group.len() - 1] - group[0]) as usize + 1);
            let address = self.layout.pages + u64::from(first) * PAGE_BYTES as u64;
            let words = cuda.download(address, pages * PAGE_WORDS, self.stream)?;
            tell!(cuda, cuMemsetD32Async(address, 0, pages * PAGE_BYTES / 4, self.stream))?;
            for (start, own) in words.chunks(PAGE_WORDS).filter_map(abi::bitmaps) {
                for (patterns, bits) in bitmaps.iter_mut().zip(own) {
                    let words = bits.iter().flat_map(|&word| halves(word));
                    patterns.extend(
                        Some(Bitmap::from_words(start, words)).filter(|it| it.change_count() > 0),
                    );
                }
            }
        }
        Ok(bitmaps)
    }

    /// Frees the arena, and says whether it held any memory.
    pub fn give_back(&self, cuda: &Cuda) -> bool {
        tell!(cuda, cuStreamSynchronize(self.stream)).is_ok() && lock(&self.arena).release(cuda)
    }
}

fn halves(word: u64) -> [u32; 2] {
    [word as u32, (word >> 32) as u32]
}
