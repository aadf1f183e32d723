//! Where the probes' state and shadows lie in the arena, and how a record's 64 bits are shared out.

use cuvet_abi::Root;
use cuvet_abi::inside::*;

use crate::kernel::Shape;

/// Blocks take turns in the slots of the shadow of shared memory. With slots for this many blocks, or
/// for this much shared memory, there are about four times as many as a large GPU has blocks at once.
const MAX_SLOTS: u64 = 1 << 14;
const MAX_SHADOWED_SHARED_BYTES: u64 = 128 << 20;
/// What the driver keeps at the start of a block's shared memory, and the most that arrays align to.
const RESERVED_SHARED_BYTES: u64 = 1024;
const MIN_CLOCK_BITS: u32 = 2;
const MAX_CLOCK_BITS: u32 = 31;
const ALIGNMENT: u64 = 256;

/// What one launch needs.
pub struct Needs<'a> {
    pub probed: &'a Probed,
    pub shape: Shape,
    pub static_shared_bytes: u64,
    /// In order, the ranges of global memory that it may write.
    pub written: &'a [(u64, u64)],
}

/// Offsets in the arena. It starts with the [`GridState`].
pub struct Layout {
    blocks: u64,
    written: u64,
    shared: u64,
    pub keys: u64,
    /// All before this is cleared after a launch. From here on, only the pages that have keys are.
    pub pages: u64,
    pub end: u64,
    pub page_count: u64,
    pub page_bytes: u64,
    slots: u64,
    /// The first so many blocks have a shadow for `--uninit`.
    pub written_blocks: u64,
}

/// The buffers of the roots through which a launch writes, or `None` if it may write any.
pub fn written_buffers(probed: &Probed, roots: &[Root]) -> Option<Vec<(u64, u64)>> {
    if probed.writes_anywhere {
        return None;
    }
    let mut buffers = Vec::new();
    for &index in &probed.written_roots {
        match roots.get(index)? {
            // An output that is left out.
            Root { address: 0, .. } => {}
            root if root.kind == cuvet_abi::device::Kind::Untracked => return None,
            root if (root.low..root.high).contains(&root.address) => {
                buffers.push((root.low, root.high));
            }
            _ => return None,
        }
    }
    buffers.sort_unstable();
    buffers.dedup();
    Some(buffers)
}

fn bits_for(count: u64) -> u32 {
    u64::BITS - count.saturating_sub(1).leading_zeros()
}

impl Needs<'_> {
    pub fn block_count(&self) -> u64 {
        self.shape.grid.into_iter().map(u64::from).fold(1, u64::saturating_mul)
    }

    fn warps(&self) -> u64 {
        self.shape.block_threads().div_ceil(32)
    }

    fn shared_bytes(&self) -> u64 {
        let fixed = self.static_shared_bytes.next_multiple_of(RESERVED_SHARED_BYTES);
        RESERVED_SHARED_BYTES + fixed + u64::from(self.shape.shared_bytes).next_multiple_of(16)
    }

    /// Where a record's thread, block, epoch and tick start. `None` if the grid is too large for one.
    fn shifts(&self) -> Option<[u32; 4]> {
        let thread = DETAIL_BITS + bits_for(u64::from(self.probed.sites) + 1);
        let block = thread + bits_for(32 * self.warps());
        let epoch = block + Some(bits_for(self.block_count())).filter(|&bits| bits <= 31)?;
        let left = u64::BITS.checked_sub(epoch).filter(|&left| left >= MIN_CLOCK_BITS)?;
        let has = |feature| self.probed.features & feature != 0;
        let epoch_bits = match (has(HAS_BLOCK_BARRIERS), has(HAS_TICKS)) {
            (false, _) => 0,
            (true, false) => left - 1,
            (true, true) => left / 2,
        };
        Some([thread, block, epoch, epoch + epoch_bits.min(MAX_CLOCK_BITS)])
    }

    /// The offsets in a block's state of its lanes, copies, known ticks and channels, and its size.
    fn block_state(&self) -> [u64; 5] {
        let (warps, mut end) = (self.warps(), 0);
        let mut add = |features: u32, bytes: u64| {
            if self.probed.features & features != 0 {
                end += bytes.next_multiple_of(8);
            }
            end
        };
        let channel_bytes = 4 * (1 + 2 * warps);
        add(HAS_TICKS | HAS_CHECKED_BARRIERS, size_of::<BlockState>() as u64);
        let lanes = add(HAS_TICKS, warps * size_of::<WarpState>() as u64);
        let copies = add(HAS_PARTIAL_MASKS, 32 * warps * size_of::<LaneState>() as u64);
        let known = add(HAS_ASYNC_COPIES, 32 * warps * 8);
        let channels = add(HAS_RELEASES | HAS_NAMED_BARRIERS, 4 * warps * warps);
        add(HAS_RELEASES | HAS_NAMED_BARRIERS, channel_bytes);
        let size = add(HAS_NAMED_BARRIERS, u64::from(CHANNELS - 1) * channel_bytes);
        [lanes, copies, known, channels, size]
    }

    /// With too little room, the shadows shrink. `None` if not even the rest fits.
    pub fn layout(&self, room: u64) -> Option<Layout> {
        self.shifts()?;
        let (count, shared_bytes) = (self.block_count(), self.shared_bytes());
        let after =
            |start: u64, bytes: u64| start.checked_add(bytes)?.checked_next_multiple_of(ALIGNMENT);
        let blocks = after(0, size_of::<GridState>() as u64)?;
        let written = after(blocks, count.checked_mul(self.block_state()[4])?)?;
        // Each shadow may take half of what is left.
        let fitting = |start: u64, each: u64| Some(room.checked_sub(start)? / 2 / each);

        let mut written_blocks = 0;
        if self.probed.follows_shared {
            written_blocks = count.min(fitting(written, shared_bytes)?);
        }
        let shared = after(written, written_blocks * shared_bytes)?;
        let (mut slots, mut slot_bytes) = (0, 0);
        if let Some(Granules { bits, planes }) = self.probed.shared {
            slot_bytes = 8 * u64::from(planes) * (shared_bytes >> bits);
            let wanted = count.min(MAX_SLOTS).min(MAX_SHADOWED_SHARED_BYTES / shared_bytes);
            slots = Some(wanted.min(fitting(shared, slot_bytes)?)).filter(|&slots| slots > 0)?;
        }
        let keys = after(shared, slots * slot_bytes)?;
        let (mut page_count, mut page_bytes) = (0, 0);
        if let Some(Granules { bits, planes }) = self.probed.global {
            page_bytes = (8 * u64::from(planes)) << PAGE_BITS;
            let pages = |(start, end): &(u64, u64)| ((end - start) >> (bits + PAGE_BITS)) + 2;
            // A hash table needs slack.
            let wanted = self.written.iter().map(pages).sum::<u64>() * 3 / 2 + 16;
            let most = room.checked_sub(keys + ALIGNMENT)? / (8 + page_bytes);
            page_count = Some(wanted.min(most)).filter(|&count| count > 0)?;
        }
        let pages = after(keys, 8 * page_count)?;
        let end = Some(pages + page_count * page_bytes).filter(|&end| end <= room)?;
        Some(Layout {
            blocks,
            written,
            shared,
            keys,
            pages,
            end,
            page_count,
            page_bytes,
            slots,
            written_blocks,
        })
    }

    /// With `is_anywhere`, any global address is checked, and not only those that are to be written.
    pub fn setup(&self, layout: &Layout, arena: u64, outbox: u64, is_anywhere: bool) -> Setup {
        let hull = self.written.iter().copied().reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
        let (low, high) = if is_anywhere { (0, u64::MAX) } else { hull.unwrap_or_default() };
        let listed = if is_anywhere || self.written.len() > MAX_SPANS {
            &[(low, high)]
        } else {
            self.written
        };
        let mut spans = [[0; 2]; MAX_SPANS];
        spans.iter_mut().zip(listed).for_each(|(span, &range)| *span = range.into());
        let cells = |granules: Option<Granules>, at: u64, count: u64, length: u64| {
            let Granules { bits, planes } = granules.unwrap_or(Granules { bits: 0, planes: 0 });
            let (records, count, length) = ((arena + at).into(), count as u32, length as u32);
            Cells { records, count, length, granule_bits: bits, planes }
        };
        let shared_cells = self.shared_bytes() >> self.probed.shared.map_or(0, |it| it.bits);
        let [thread_shift, block_shift, epoch_shift, tick_shift] =
            self.shifts().unwrap_or_default();
        let [lanes_at, copies_at, known_at, channels_at, block_bytes] =
            self.block_state().map(|it| it as u32);
        Setup {
            low,
            length: high - low,
            written: arena + layout.written,
            written_bytes: self.shared_bytes() as u32,
            written_blocks: layout.written_blocks as u32,
            waits: 0,
            waits_in_block: self.shape.block_threads() as u32,
            wait_blocks: 0,
            spans,
            outbox: outbox.into(),
            grid: arena.into(),
            blocks: arena + layout.blocks,
            keys: (arena + layout.keys).into(),
            shared: cells(self.probed.shared, layout.shared, layout.slots, shared_cells),
            global: cells(self.probed.global, layout.pages, layout.page_count, 1 << PAGE_BITS),
            features: self.probed.features,
            warps: self.warps() as u32,
            block_bytes,
            lanes_at,
            copies_at,
            known_at,
            channels_at,
            thread_shift,
            block_shift,
            epoch_shift,
            tick_shift,
            span_count: listed.len() as u32,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(blocks: u32, room: u64) -> Option<Layout> {
        let granules = Some(Granules { bits: 2, planes: PLAIN_PLANES });
        let probed =
            Probed { features: HAS_TICKS, shared: granules, global: granules, ..Probed::default() };
        let shape = Shape { grid: [blocks, 1, 1], block: [256, 1, 1], shared_bytes: 0 };
        let needs =
            Needs { probed: &probed, shape, static_shared_bytes: 2048, written: &[(0, 64 << 20)] };
        let layout = needs.layout(room)?;
        assert_eq!(8 * needs.setup(&layout, 0, 0, false).words().len(), size_of::<Setup>());
        Some(layout)
    }

    #[test]
    fn the_shadows_shrink_to_the_room_that_there_is() {
        let (roomy, tight) = (layout(1000, 1 << 30).unwrap(), layout(1000, 8 << 20).unwrap());
        assert!(roomy.slots == 1000 && roomy.page_count > (64 << 20) / 4096);
        assert!(tight.slots < 1000 && tight.page_count < roomy.page_count && tight.end <= 8 << 20);
        assert!(layout(1 << 20, 8 << 20).is_none());
    }
}
