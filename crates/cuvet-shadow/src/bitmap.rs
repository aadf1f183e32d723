//! Run-length encoded bitmaps of addresses, the form in which a kernel's accesses come back from the
//! device. Every other element of a large array is millions of ranges, but one repeated word.

use crate::bytes::{ByteRange, ByteSet, EVERYWHERE};

/// The bytes that one word of a bitmap stands for, at one bit each.
pub const WORD_SPAN: u64 = 32;

/// A bitmap, as the places where its words change. A word repeats up to the next change, and the
/// last change is to 0.
#[derive(Clone)]
pub struct Bitmap {
    /// The address that the first bit of word 0 stands for.
    origin: u64,
    /// Each has a word's index in its high half and the word in its low half. They are sorted when needed.
    changes: Vec<u64>,
    /// The least and the greatest of them.
    ends: Option<(u64, u64)>,
    is_sorted: bool,
}

/// The result of [`Bitmap::unpack`].
#[derive(Debug, PartialEq)]
pub struct Unpacked {
    pub bytes: ByteSet,
    /// False if there were too many ranges, and only the first were kept.
    pub is_complete: bool,
}

impl Bitmap {
    /// Each change has a word's index in its high half and the word in its low half.
    pub fn from_changes(origin: u64, changes: Vec<u64>) -> Self {
        let ends = changes.iter().min().copied().zip(changes.iter().max().copied());
        Self { origin, changes, ends, is_sorted: false }
    }

    pub fn from_words(origin: u64, words: impl Iterator<Item = u32>) -> Self {
        let (mut changes, mut previous) = (Vec::new(), 0);
        for (index, word) in (0u64..).zip(words.chain([0])) {
            if word != previous {
                changes.push(index << 32 | u64::from(word));
                previous = word;
            }
        }
        Self::from_changes(origin, changes)
    }

    pub fn change_count(&self) -> usize {
        self.changes.len()
    }

    /// The smallest range of whole words that contains every set bit.
    pub fn hull(&self) -> Option<ByteRange> {
        self.ends.map(|(first, last)| (self.address(first), self.address(last)))
    }

    fn sort(&mut self) {
        if !std::mem::replace(&mut self.is_sorted, true) {
            self.changes.sort_unstable();
        }
    }

    /// The bytes whose bit is set in any of the bitmaps, in at most `max_ranges` ranges.
    pub fn unpack(bitmaps: &mut [Bitmap], max_ranges: usize) -> Unpacked {
        let (mut ranges, mut is_complete) = (Vec::<ByteRange>::new(), true);
        for (start, end) in bitmaps.iter_mut().flat_map(Bitmap::ranges) {
            if let Some((_, last_end)) = ranges.last_mut()
                && *last_end == start
            {
                *last_end = end;
            } else if ranges.len() < max_ranges {
                ranges.push((start, end));
            } else {
                is_complete = false;
                break;
            }
        }
        Unpacked { bytes: ByteSet::from_iter(ranges), is_complete }
    }

    /// Those of its bytes that are in a set, in ascending order. It takes time only for the changes
    /// that lie in the set, once they are sorted.
    pub fn within<'a>(&'a mut self, set: &'a ByteSet) -> impl Iterator<Item = ByteRange> {
        let hull = self.hull().filter(|&hull| set.overlaps(hull));
        if hull.is_some() {
            self.sort();
        }
        let own = &*self;
        hull.into_iter()
            .flat_map(|hull| set.within(hull))
            .flat_map(move |range| own.ranges_in(range))
    }

    fn address(&self, change: u64) -> u64 {
        self.origin.wrapping_add((change >> 32) * WORD_SPAN)
    }

    /// The set bytes in ascending order. Neighbouring ranges may touch.
    fn ranges(&mut self) -> impl Iterator<Item = ByteRange> {
        self.sort();
        self.ranges_in(EVERYWHERE)
    }

    /// The changes must be sorted.
    fn ranges_in(&self, (low, high): ByteRange) -> impl Iterator<Item = ByteRange> {
        let first = self.changes.partition_point(|&it| self.address(it) <= low).saturating_sub(1);
        let pairs =
            self.changes[first..].windows(2).take_while(move |pair| self.address(pair[0]) < high);
        let whole_words = pairs.filter(|pair| pair[0] as u32 != 0).flat_map(move |pair| {
            let (start, word) = (self.address(pair[0]), pair[0] as u32);
            let start = start + low.saturating_sub(start) / WORD_SPAN * WORD_SPAN;
            let end = self.address(pair[1]).min(high).max(start);
            // A full word gives one range, however often it repeats.
            let is_full = word == u32::MAX;
            let step = if is_full { (end - start).max(1) } else { WORD_SPAN };
            (start..end).step_by(step as usize).flat_map(move |base| {
                set_bits(word).map(move |(first, after)| {
                    if is_full { (start, end) } else { (base + first, base + after) }
                })
            })
        });
        whole_words
            .map(move |(start, end)| (start.max(low), end.min(high)))
            .filter(|(start, end)| start < end)
    }
}

/// The ranges of bit positions that are set in a word.
fn set_bits(word: u32) -> impl Iterator<Item = (u64, u64)> {
    let mut rest = u64::from(word);
    std::iter::from_fn(move || {
        if rest == 0 {
            return None;
        }
        let first = rest.trailing_zeros();
        let after = first + (rest >> first).trailing_ones();
        rest &= u64::MAX << after;
        Some((first.into(), after.into()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shuffled(origin: u64, words: &[u32]) -> Bitmap {
        let mut bitmap = Bitmap::from_words(origin, words.iter().copied());
        bitmap.changes.reverse();
        bitmap
    }

    #[test]
    fn it_unpacks_to_the_bytes_whose_bits_are_set() {
        let mut seed = 1u64;
        for _ in 0..500 {
            let words: [u32; 8] = std::array::from_fn(|_| {
                seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                [0, u32::MAX, 0x8000_0FF1, (seed >> 20) as u32][(seed >> 62) as usize]
            });
            let set = (0..256).filter(|bit| words[bit / 32] >> (bit % 32) & 1 != 0);
            let bytes: ByteSet = set.map(|bit| (4096 + bit as u64, 4097 + bit as u64)).collect();
            let (cut, length) = (4090 + seed % 200, (seed >> 8) % 70);
            let some = ByteSet::from_iter([(cut, cut + length), (cut + 75, cut + 77)]);
            let within = ByteSet::from_iter(shuffled(4096, &words).within(&some));
            assert_eq!(within, bytes.intersection(&some).collect());
            let unpacked = Bitmap::unpack(&mut [shuffled(4096, &words)], 256);
            assert_eq!(unpacked, Unpacked { bytes, is_complete: true });
        }
    }

    #[test]
    fn a_stride_is_one_entry_and_is_unpacked_only_as_far_as_asked() {
        let every_other = shuffled(0, &[0x0F0F_0F0F; 1000]);
        assert_eq!((every_other.change_count(), every_other.hull()), (2, Some((0, 32_000))));
        let bytes = ByteSet::from_iter([(0, 4), (8, 12)]);
        assert_eq!(Bitmap::unpack(&mut [every_other], 2), Unpacked { bytes, is_complete: false });
    }
}
