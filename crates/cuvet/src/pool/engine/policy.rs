//! When memory is worth moving, and how much to take from the driver at once.
//!
//! Mapping a page costs as much as a thousand allocations, so a pool that held not one page too
//! many would spend its time in the driver. `docs/library.md` says how each rule was shown to pay.

use crate::placement::{MAX_BINNED_SIZE, align_up};

/// A stream is *steady* once it has allocated this many times as many blocks as it keeps, unless its
/// zones are split. A steady stream trades memory for time.
const STEADY_TURNOVER: u64 = 4;

/// A stream that has grown this often for large blocks splits its zones. One such block alone is
/// often a way to fill the pool in advance.
pub(super) const GROWTHS_BEFORE_SPLIT: u32 = 4;

/// The largest size that every stream rounds up.
const MAX_ALWAYS_ROUNDED: u64 = 32 << 10;

/// A block above this size leaves much memory idle when it is freed. For each that an arena had to
/// grow for, one such free asks for a fence, in case its stream is about to be destroyed.
pub(super) const MAX_UNFENCED_SIZE: u64 = 8 << 20;

/// So do this many frees after it, since a single unfenced free strands the whole arena.
pub(super) const FENCED_FOLLOWERS: u64 = 64;

pub(super) fn is_large(size: u64, page: u64) -> bool {
    size > 4 * page
}

/// The largest block that goes in the small zone.
pub(super) fn max_small_size(page: u64) -> u64 {
    3 * page / 64
}

/// Whether the small zone may take another page, which large blocks will not be able to use.
pub(super) fn may_grow_small_zone(small: u64, held: u64, room: u64) -> bool {
    small < held / 16 && room > held / 16
}

#[inline(always)]
pub(super) fn is_steady(allocations: u64, live_blocks: u64, is_split: bool) -> bool {
    allocations > STEADY_TURNOVER * live_blocks && !is_split
}

/// The largest size that is rounded up, so that its block can go in a bin. A stream that is still
/// filling would pay for the rounding and get nothing back.
#[inline(always)]
pub(super) fn max_rounded_size(is_steady: bool) -> u64 {
    if is_steady { MAX_BINNED_SIZE } else { MAX_ALWAYS_ROUNDED }
}

/// Whether an arena that holds `held` should remap its `idle` pages rather than grow. Each page that
/// moves cuts a region in two, so a loop that remaps a little has to go on remapping. But an arena
/// that has begun uses up its idle pages before it grows again.
pub(super) fn should_remap(idle: u64, held: u64, page: u64, has_begun: bool) -> bool {
    has_begun || idle >= (64 * page).clamp(held / 64, held / 4)
}

/// A pool that has moved more than it holds is in a loop, which only a little more memory will end.
pub(super) fn may_go_on_remapping(remapped: u64, reserved: u64) -> bool {
    remapped < reserved
}

/// Whether a stream has so much unused that it will not soon want back what another takes. Steady
/// streams would pass their headroom round for ever.
pub(super) fn can_spare(live: u64, held: u64, taker_is_steady: bool) -> bool {
    held - live >= held / if taker_is_steady { 2 } else { 4 }
}

/// What a steady stream takes beyond the need of the moment, so as not to come back for each page of
/// its fluctuation. The longer its peak has stood, the less it is likely to rise.
pub(super) fn headroom(held: u64, turnover: u64, page: u64) -> u64 {
    (2 * held / turnover / page).min(64) * page
}

/// Segments grow with the arena, so that their number stays small.
pub(super) fn segment_size(needed: u64, held: u64, page: u64) -> u64 {
    align_up(needed.max((held / 8).min(32 * page)), page)
}
