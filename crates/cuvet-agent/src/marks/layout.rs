//! Which pages get maps before a launch, and what the changes in those maps say after it.

use cuvet_abi::marks::{
    CHUNK_AT, CHUNK_SHIFT, Extent, FIRST_EXPECTED_CHUNK, FIRST_SLOT_CHUNK, MAX_EXTENTS, MAX_PLANES,
    PAGE_SHIFT, Plane, SLOT_CHUNKS,
};
use cuvet_shadow::{Bitmap, WORD_SPAN};

use super::forecast::Reach;

/// Pages that follow each other, with their maps in one plane.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Maps {
    plane: usize,
    first_page: u32,
    first_chunk: u32,
}

/// Where one launch's maps lie in its window.
#[derive(Clone)]
pub struct Layout {
    planes: Vec<Plane>,
    /// In the order of their chunks.
    expected: Vec<Maps>,
    end_chunk: u32,
}

/// The bytes that one launch touched.
pub struct Touched {
    /// By plane.
    pub bitmaps: Vec<Vec<Bitmap>>,
    /// A plane, an address and the mark from there on, in order. `None` if there were too many.
    pub marks: Option<Vec<(usize, u64, u8)>>,
    /// All its accesses are there.
    pub is_whole: bool,
    /// Some page was not expected.
    pub took_slots: bool,
}

impl Layout {
    /// `buffers` are those that the launch is expected to touch. The maps end by `max_chunk`: those
    /// of the largest granules come first, and any that do not fit are left to take slots.
    pub fn new(planes: &[Plane], buffers: &[Reach], max_chunk: u32) -> Self {
        let mut wanted = Vec::new();
        for &((start, end), mask) in buffers.iter().filter(|((start, end), _)| start < end) {
            let pages = (start >> PAGE_SHIFT, end.div_ceil(1 << PAGE_SHIFT));
            wanted.extend(
                (0..planes.len()).filter(|plane| mask >> plane & 1 != 0).map(|it| (it, pages)),
            );
        }
        wanted.sort_unstable();
        wanted.dedup_by(|(plane, (first, end)), (last_plane, (_, last_end))| {
            let is_joined = plane == last_plane && first <= last_end;
            if is_joined {
                *last_end = *end.max(last_end);
            }
            is_joined
        });
        wanted.sort_by_key(|&(plane, _)| std::cmp::Reverse(planes[plane].shift));
        let mut own =
            Self { planes: planes.to_vec(), expected: Vec::new(), end_chunk: FIRST_EXPECTED_CHUNK };
        for (plane, (first, end)) in wanted {
            let chunks = (end - first) * u64::from(SLOT_CHUNKS >> planes[plane].shift);
            if own.expected.len() < MAX_EXTENTS
                && u64::from(own.end_chunk) + chunks < max_chunk.into()
            {
                own.expected.push(Maps {
                    plane,
                    first_page: first as u32,
                    first_chunk: own.end_chunk,
                });
                own.end_chunk += chunks as u32;
            }
        }
        own
    }

    pub(super) fn planes(&self) -> &[Plane] {
        &self.planes
    }

    pub(super) fn end_chunk(&self) -> u32 {
        self.end_chunk
    }

    pub(super) fn extents(&self) -> impl ExactSizeIterator<Item = Extent> {
        self.expected.iter().map(|&Maps { plane, first_page, first_chunk }| Extent {
            first_page,
            place: self.planes[plane].word(plane) | first_chunk << CHUNK_AT,
        })
    }

    /// The arguments are from the launch's summary and its part of the ring.
    pub(super) fn touched(
        &self,
        slots: impl Iterator<Item = u64>,
        changes: impl Iterator<Item = u64>,
        mark_changes: Option<impl Iterator<Item = u64>>,
        is_whole: bool,
    ) -> Touched {
        let chunks = (FIRST_SLOT_CHUNK..).step_by(SLOT_CHUNKS as usize);
        let taken = slots.zip(chunks).filter(|&(key, _)| key != 0).map(|(key, first_chunk)| Maps {
            plane: (key >> 32) as usize % MAX_PLANES,
            first_page: key as u32,
            first_chunk,
        });
        let all = Vec::from_iter(taken.chain(self.expected.iter().copied()));
        // The maps that a change is in, and how many spans of memory they have before it.
        let locate = |change: u64| {
            let (chunk, span) =
                ((change >> 32) as u32 >> CHUNK_AT, (change >> 32) % (1 << CHUNK_AT));
            let number = all.partition_point(|it| it.first_chunk <= chunk).checked_sub(1)?;
            let shift = CHUNK_SHIFT + u32::from(self.planes.get(all[number].plane)?.shift);
            Some((number, (u64::from(chunk - all[number].first_chunk) << shift) / WORD_SPAN + span))
        };
        let start = |maps: &Maps| u64::from(maps.first_page) << PAGE_SHIFT;

        let mut shares = vec![Vec::new(); all.len()];
        for change in changes {
            if let Some((number, span)) = locate(change) {
                shares[number].push(span << 32 | u64::from(change as u32));
            }
        }
        let mut bitmaps = Vec::from_iter(self.planes.iter().map(|_| Vec::new()));
        for (maps, share) in all.iter().zip(shares).filter(|(_, share)| !share.is_empty()) {
            bitmaps[maps.plane].push(Bitmap::from_changes(start(maps), share));
        }
        let marks = mark_changes.map(|changes| {
            let mut marks = Vec::from_iter(changes.filter_map(|change| {
                let (number, span) = locate(change)?;
                Some((all[number].plane, start(&all[number]) + span * WORD_SPAN, change as u8))
            }));
            marks.sort_unstable();
            marks
        });
        Touched { bitmaps, marks, is_whole, took_slots: all.len() > self.expected.len() }
    }
}

#[cfg(test)]
mod tests {
    use cuvet_abi::marks::{Touch, WINDOW_CHUNKS};
    use cuvet_shadow::ByteSet;

    use super::*;

    const PAGE: u64 = 1 << PAGE_SHIFT;
    const PLANES: [Plane; 2] = [
        Plane { touch: Touch::Read, shift: 2, last_mark: 2 },
        Plane { touch: Touch::Write, shift: 4, last_mark: 1 },
    ];

    fn change(chunk: u32, span: u32, value: u32) -> u64 {
        u64::from(chunk << CHUNK_AT | span) << 32 | u64::from(value)
    }

    #[test]
    fn buffers_that_share_or_follow_pages_share_an_extent() {
        let buffers = [
            ((9 * PAGE, 9 * PAGE + 8), 0b11),
            ((7 * PAGE + 5, 9 * PAGE - 1), 0b01),
            ((20 * PAGE, 21 * PAGE), 0b01),
        ];
        let layout = Layout::new(&PLANES, &buffers, WINDOW_CHUNKS);
        let places = Vec::from_iter(
            layout
                .expected
                .iter()
                .map(|it| (it.plane, it.first_page, it.first_chunk - FIRST_EXPECTED_CHUNK)),
        );
        assert_eq!(places, [(1, 9, 0), (0, 7, 1), (0, 20, 13)]);
        assert_eq!(layout.end_chunk, FIRST_EXPECTED_CHUNK + 17);
    }

    #[test]
    fn a_buffer_that_does_not_fit_leaves_room_for_the_others() {
        let layout = Layout::new(
            &PLANES,
            &[((PAGE, 1 << 40), 0b01), ((PAGE, 2 * PAGE), 0b10)],
            WINDOW_CHUNKS,
        );
        assert_eq!(
            layout.expected,
            [Maps { plane: 1, first_page: 1, first_chunk: FIRST_EXPECTED_CHUNK }]
        );
    }

    #[test]
    fn changes_become_addresses_in_expected_pages_and_in_slots() {
        let layout = Layout::new(&PLANES, &[((7 * PAGE, 9 * PAGE), 0b01)], WINDOW_CHUNKS);
        let (second_page, slot) = (FIRST_EXPECTED_CHUNK + 4, FIRST_SLOT_CHUNK + SLOT_CHUNKS);
        let slots = [0, u64::from(PLANES[1].word(1)) << 32 | 30];
        let changes = [
            change(second_page, 2, 0),
            change(slot, 0, !0),
            change(second_page - 1, 8191, 0xFFFF_FF00),
            change(second_page, 0, !0),
            change(slot, 1 << 15, 0),
        ];
        let marks = [change(second_page, 0, 2), change(second_page - 1, 8188, 1)];
        let mut touched =
            layout.touched(slots.into_iter(), changes.into_iter(), Some(marks.into_iter()), true);
        let bytes =
            Vec::from_iter(touched.bitmaps.iter_mut().map(|it| Bitmap::unpack(it, 9).bytes));
        assert_eq!(
            bytes,
            [(8 * PAGE - 24, 8 * PAGE + 64), (30 * PAGE, 31 * PAGE)].map(ByteSet::from)
        );
        assert_eq!(touched.marks.unwrap(), [(0, 8 * PAGE - 128, 1), (0, 8 * PAGE, 2)]);
    }
}
