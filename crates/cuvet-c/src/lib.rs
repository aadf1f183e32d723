//! The library for callers that deal in bare addresses and `cudaStream_t`s.
//!
//! [`abi`] is the C ABI. The rest is what it shares with the Python package, and is no stable
//! interface: Rust programs use the `cuvet` crate.

pub mod abi;
mod allocator;
mod array;
mod device;
mod driver;
mod error;
mod graph_pools;
mod hints;
mod known_streams;

pub use allocator::Allocator;
pub use array::{Array, Arrays, Caller, Intent, Loan};
pub use device::Device;
pub use driver::RawStream;
pub use error::{Error, Result};
pub use graph_pools::{Filter, GraphPools, PoolId, PrivateBlock};

/// Nothing under these locks is left half done by a panic.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
