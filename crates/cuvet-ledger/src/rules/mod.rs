//! The rules, one family of findings to a file.

mod arguments;
mod array;
mod crash;
mod failure;
mod fatal;
mod free;
mod graph;
mod hazard;
mod inside;
mod jump;
mod kernel;
mod lack;
mod leak;
mod operand;
mod refusal;
mod shifted;
mod texture;
mod transfer;

pub(crate) use array::StaleParts;
pub(crate) use failure::Doubts;
pub(crate) use fatal::Fatality;
pub(crate) use inside::InsideFaults;
pub(crate) use jump::Jumps;
pub(crate) use kernel::SiteFaults;
pub(crate) use lack::severity_after_lack;
pub(crate) use leak::Leaks;
pub(crate) use refusal::Refusals;
pub(crate) use shifted::ShiftedRoots;

/// Whether `address` is null, give or take a field or a small index. Linux maps nothing there.
fn is_near_null(address: u64) -> bool {
    (address as i64).unsigned_abs() < 1 << 16
}
