//! Which of its planes a launch will touch in which of its buffers, from earlier launches like it.
//!
//! A kernel has a plane for each size of access, and one launch seldom uses more than two: vectors
//! for the bulk of a buffer, say, and single elements at its end. Maps cost time whether or not they
//! are touched. A wrong forecast only sends pages to slots, and is then put right.

use std::hash::{Hash, Hasher};

use cuvet_abi::marks::{PAGE_SHIFT, Planes};
use cuvet_shadow::{Bitmap, ByteRange, ByteSet};
use rustc_hash::{FxHashMap, FxHasher};

/// For each kernel.
const MAX_REMEMBERED: usize = 1024;
/// A few threads that touch so few pages of a large buffer are left to take slots.
const FEW_PAGES: usize = 8;
const LARGE_BYTES: u64 = 64 << 20;
const PAGE: u64 = 1 << PAGE_SHIFT;

/// A buffer, and the planes through which a launch may reach it.
pub type Reach = (ByteRange, Planes);

/// For each sort of launch, the planes that touched each part of each buffer.
#[derive(Default)]
pub struct Forecast(FxHashMap<u64, Vec<[Planes; 3]>>);

/// Its bytes in its first page, in its last, and between those.
fn parts((start, end): ByteRange) -> [ByteRange; 3] {
    let inner_start = (start + 1).next_multiple_of(PAGE).min(end);
    let inner_end = (end.saturating_sub(1) / PAGE * PAGE).max(inner_start);
    [(start, inner_start), (inner_end, end), (inner_start, inner_end)]
}

/// Launches are alike if their buffers have about the same sizes.
fn key(buffers: &[Reach]) -> u64 {
    let mut hasher = FxHasher::default();
    for ((start, end), planes) in buffers {
        ((end - start).checked_ilog2(), start % 16, planes).hash(&mut hasher);
    }
    hasher.finish()
}

impl Forecast {
    /// What to give maps, if a launch like this one has been learnt from.
    pub fn of(&self, buffers: &[Reach]) -> Option<Vec<Reach>> {
        let known = self.0.get(&key(buffers))?;
        let of_parts =
            buffers.iter().zip(known).flat_map(|(&(range, _), &[first, last, inner])| {
                // A buffer's place in its pages varies, and with it what its first and last page get.
                parts(range).into_iter().zip([first | inner, first | last | inner, inner])
            });
        Some(of_parts.collect())
    }

    /// `bitmaps` has what a launch touched, by plane.
    pub fn learn(&mut self, buffers: &[Reach], bitmaps: &mut [Vec<Bitmap>]) {
        if self.0.len() >= MAX_REMEMBERED {
            self.0.clear();
        }
        let known = self.0.entry(key(buffers)).or_insert_with(|| vec![[0; 3]; buffers.len()]);
        for (&(range, _), known) in buffers.iter().zip(known) {
            for (part, planes) in parts(range).into_iter().zip(known) {
                let least = if part.1 - part.0 > LARGE_BYTES { FEW_PAGES } else { 0 };
                for (number, bitmaps) in bitmaps.iter_mut().enumerate() {
                    *planes |= Planes::from(touches_over(bitmaps, part, least)) << number;
                }
            }
        }
    }

    /// After a launch whose record overflowed, all of its planes get maps.
    pub fn expect_all(&mut self, buffers: &[Reach]) {
        self.0.insert(key(buffers), buffers.iter().map(|&(_, planes)| [planes; 3]).collect());
    }
}

/// Whether over so many of a range's pages are touched.
fn touches_over(bitmaps: &mut [Bitmap], range: ByteRange, pages: usize) -> bool {
    let mut rest = ByteSet::from(range);
    (0..=pages).all(|_| {
        let first = bitmaps.iter_mut().filter_map(|it| it.within(&rest).next()).min();
        first.is_some_and(|(address, _)| {
            rest.remove((0, (address + 1).next_multiple_of(PAGE)));
            true
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn touched(ranges: &[ByteRange]) -> Vec<Bitmap> {
        let bitmap = |&(start, end): &ByteRange| {
            Bitmap::from_changes(start, vec![u32::MAX.into(), ((end - start) / 32) << 32])
        };
        ranges.iter().map(bitmap).collect()
    }

    #[test]
    fn a_plane_that_touched_only_the_end_is_expected_only_there() {
        let (mut forecast, end) = (Forecast::default(), 14 * PAGE + 64);
        assert_eq!(forecast.of(&[((10 * PAGE, end), 0b111)]), None);
        let bitmaps =
            &mut [touched(&[(10 * PAGE, end - 32)]), touched(&[(end - 32, end)]), Vec::new()];
        forecast.learn(&[((10 * PAGE, end), 0b111)], bitmaps);
        let expected = [
            ((20 * PAGE, 21 * PAGE), 0b001),
            ((25 * PAGE, 26 * PAGE), 0b011),
            ((21 * PAGE, 25 * PAGE), 0b001),
        ];
        assert_eq!(forecast.of(&[((20 * PAGE, 26 * PAGE), 0b111)]).unwrap(), expected);
        assert_eq!(forecast.of(&[((20 * PAGE, 40 * PAGE), 0b111)]), None);
    }

    #[test]
    fn a_few_pages_of_a_large_buffer_are_left_to_slots() {
        let (mut forecast, buffers) = (Forecast::default(), [((0, 1000 * PAGE), 1)]);
        for (pages, inner) in [(FEW_PAGES as u64, 0), (FEW_PAGES as u64 + 1, 1)] {
            forecast.learn(&buffers, &mut [touched(&[(5 * PAGE, (5 + pages) * PAGE)])]);
            assert_eq!(forecast.of(&buffers).unwrap()[2].1, inner);
        }
    }
}
