//! The mistake that a fault's numbers point to. It is a hint for the report, and decides nothing.

use crate::event::{DeviceFault, Memory};
use crate::finding::{LikelyCause, Target};
use crate::{Buffer, Launched};

/// The most elements by which an index is taken to have gone below zero.
const MAX_UNDERFLOW: u64 = 1 << 16;
/// Every pitch that the driver gives is a multiple of this.
const PITCH_GRANULE: u64 = 32;

pub(crate) fn of_kernel_fault(
    fault: &DeviceFault,
    target: &Target,
    launch: Option<&Launched>,
) -> Option<LikelyCause> {
    let Target::Outside { bounds, buffer: Some(buffer), .. } = target else { return None };
    wrapped_index(fault, *bounds).or_else(|| bytes_as_elements(fault, buffer, launch?))
}

/// The index may have counted elements or bytes.
fn wrapped_index(fault: &DeviceFault, (start, end): (u64, u64)) -> Option<LikelyCause> {
    for unit in [fault.size, 1].into_iter().filter(|unit| (1..=16).contains(unit)) {
        let wrap = unit << 32;
        // In a buffer over 4 GiB, a wrap would also explain a small step back.
        let is_far_back = fault.root.saturating_sub(fault.address) > MAX_UNDERFLOW * 16;
        if is_far_back && (start..end).contains(&fault.address.wrapping_add(wrap)) {
            return Some(LikelyCause::IndexOverflow);
        }
        let below_root = fault.root.wrapping_sub(fault.address.wrapping_sub(wrap));
        if (1..=MAX_UNDERFLOW * unit).contains(&below_root) {
            return Some(LikelyCause::UnsignedUnderflow { index: -((below_root / unit) as i64) });
        }
    }
    None
}

fn bytes_as_elements(
    fault: &DeviceFault,
    buffer: &Buffer,
    launch: &Launched,
) -> Option<LikelyCause> {
    let element = fault.size;
    let reach = fault.address.saturating_sub(buffer.address);
    let is_past_end = reach.saturating_add(element) > buffer.size;
    if element < 2 || !is_past_end || reach >= buffer.size.saturating_mul(element) {
        return None;
    }
    if buffer.memory == Memory::Pitched {
        return pitch_as_elements(fault, buffer, launch);
    }
    let (argument, _) = launch.integers().find(|&(_, value)| value == buffer.size)?;
    Some(LikelyCause::CountAsBytes { argument: Some(argument), element })
}

/// Taken in elements, a pitch leads only to every few rows. One of those may be the row after the
/// last, which a wrong height reaches too. Then the thread's own indices may tell the two apart.
fn pitch_as_elements(
    fault: &DeviceFault,
    buffer: &Buffer,
    launch: &Launched,
) -> Option<LikelyCause> {
    let reach = fault.address.saturating_sub(buffer.address);
    let is_pitch = |it| it > 0 && it % PITCH_GRANULE == 0 && buffer.size.is_multiple_of(it);
    let pitches = launch.integers().filter(|&(_, value)| is_pitch(value));
    let judged = pitches.filter_map(|(argument, pitch)| {
        let stride = pitch.checked_mul(fault.size).filter(|stride| reach % stride < pitch)?;
        let has_row = |row| is_own_cell(fault, launch, row, reach % pitch / fault.size);
        let is_own_row = has_row(reach / stride);
        let is_next_row = reach.saturating_sub(buffer.size) < pitch;
        if is_next_row && has_row(reach / pitch) {
            return None;
        }
        let may_be_height = is_next_row && !is_own_row;
        // A height may look like a pitch, but is seldom a `size_t`.
        let rank = (is_own_row, launch.kernel.parameters[argument].1, pitch);
        Some((rank, LikelyCause::PitchAsElements { argument, pitch, may_be_height }))
    });
    judged.max_by_key(|&(rank, _)| rank).map(|(_, cause)| cause)
}

/// Whether one of the usual ways to share out a matrix gives the faulting thread this cell.
fn is_own_cell(fault: &DeviceFault, launch: &Launched, row: u64, column: u64) -> bool {
    let [x, y] = [0, 1].map(|axis| {
        u64::from(fault.block[axis]) * u64::from(launch.block[axis]) + u64::from(fault.thread[axis])
    });
    let is_cell_each = [(y, x), (x, y), (fault.block[0].into(), fault.thread[0].into())];
    let is_row_each = column == 0 && row == x;
    let is_flat =
        |width: u64| column < width && row.saturating_mul(width).saturating_add(column) == x;
    is_cell_each.contains(&(row, column))
        || is_row_each
        || launch.integers().any(|(_, width)| is_flat(width))
}

/// `size` bytes at `address` were copied or filled.
pub(crate) fn of_transfer(address: u64, size: u64, target: &Target) -> Option<LikelyCause> {
    let Target::Outside { buffer: Some(buffer), .. } = target else { return None };
    let fits = |element: &u64| buffer.size.checked_mul(*element) == Some(size);
    let element = [4, 8].into_iter().find(fits).filter(|_| address == buffer.address)?;
    Some(LikelyCause::CountAsBytes { argument: None, element })
}
