//! The hash of the pool's small tables.

/// Fibonacci hashing: 32 bits that differ widely between nearby, aligned addresses.
#[inline(always)]
pub(crate) fn fibonacci_hash(address: u64) -> u64 {
    address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32
}
