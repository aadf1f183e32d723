//! The bytes that a piece of work touches.

use crate::bitmap::{Bitmap, Unpacked};
use crate::bytes::{ByteRange, ByteSet};
use crate::strided::Strided;

/// The most ranges that one kind of access is unpacked to.
const MAX_RANGES: usize = 1 << 19;

/// A compact form of the bytes that are read, written, and touched by atomic or volatile accesses.
enum Packed {
    Bitmaps([Vec<Bitmap>; 3]),
    Strided([Vec<Strided>; 3]),
}

fn unpack_strided(all: Vec<Strided>) -> Unpacked {
    let rows = all.iter().map(Strided::row_count).fold(0, u64::saturating_add);
    let bytes = all.iter().flat_map(Strided::rows).take(MAX_RANGES).collect();
    Unpacked { bytes, is_complete: rows <= MAX_RANGES as u64 }
}

/// The bytes that a piece of work reads and writes.
#[derive(Default)]
pub struct Footprint {
    pub(crate) read: ByteSet,
    pub(crate) written: ByteSet,
    /// The bytes of either set that atomic or volatile accesses touched.
    pub(crate) atomic: ByteSet,
    /// The work was not recorded, so the sets are empty whatever it touched.
    pub(crate) is_unknown: bool,
    /// The exact form of the three sets. While this is present, the sets hold only its
    /// hulls. Most work never meets any that it could race with, and so is never unpacked.
    packed: Option<Box<Packed>>,
    /// The entries that it has.
    packed_size: usize,
}

impl Footprint {
    pub fn new(read: ByteSet, written: ByteSet) -> Self {
        Self { read, written, ..Self::default() }
    }

    /// For work whose accesses were not recorded.
    pub fn unknown() -> Self {
        Self { is_unknown: true, ..Self::default() }
    }

    /// `atomic` has the bytes of the other two that atomic or volatile accesses touched.
    pub fn from_bitmaps(read: Vec<Bitmap>, written: Vec<Bitmap>, atomic: Vec<Bitmap>) -> Self {
        let hulls = |bitmaps: &[Bitmap]| bitmaps.iter().filter_map(Bitmap::hull).collect();
        Self {
            read: hulls(&read),
            written: hulls(&written),
            atomic: hulls(&atomic),
            is_unknown: false,
            packed_size: [&read, &written, &atomic]
                .into_iter()
                .flatten()
                .map(Bitmap::change_count)
                .sum(),
            packed: Some(Box::new(Packed::Bitmaps([read, written, atomic]))),
        }
    }

    pub fn from_strided(read: Vec<Strided>, written: Vec<Strided>) -> Self {
        let hulls = |all: &[Strided]| all.iter().map(Strided::hull).collect();
        Self {
            read: hulls(&read),
            written: hulls(&written),
            packed_size: read.len() + written.len(),
            packed: Some(Box::new(Packed::Strided([read, written, Vec::new()]))),
            ..Self::default()
        }
    }

    /// Whether the work may write any of these bytes. It errs towards yes.
    pub fn may_write(&self, bytes: &ByteSet) -> bool {
        self.written.intersects(bytes)
    }

    /// Whether one of the two may write what the other touches. It errs towards yes.
    pub(crate) fn may_conflict(&self, other: &Footprint) -> bool {
        self.may_write(&other.read) || self.may_write(&other.written) || other.may_write(&self.read)
    }

    /// Makes the sets exact. Returns false if they had too many ranges, and some were left out.
    pub(crate) fn unpack(&mut self) -> bool {
        let Some(packed) = self.packed.take() else { return true };
        self.packed_size = 0;
        let [read, written, atomic] = match *packed {
            Packed::Bitmaps(sets) => sets.map(|mut set| Bitmap::unpack(&mut set, MAX_RANGES)),
            Packed::Strided(sets) => sets.map(unpack_strided),
        };
        // Intersecting with the hulls keeps out the bytes that have been forgotten.
        self.read = self.read.intersection(&read.bytes).collect();
        self.written = self.written.intersection(&written.bytes).collect();
        // Leaving out an atomic access would give a false alarm, so then the hulls stay.
        if atomic.is_complete {
            self.atomic = self.atomic.intersection(&atomic.bytes).collect();
        }
        read.is_complete && written.is_complete && atomic.is_complete
    }

    pub(crate) fn forget(&mut self, range: ByteRange) {
        self.read.remove(range);
        self.written.remove(range);
        self.atomic.remove(range);
    }

    /// The memory that this takes, in ranges or entries of about their size.
    pub(crate) fn size(&self) -> usize {
        self.read.range_count() + self.written.range_count() + self.packed_size
    }
}
