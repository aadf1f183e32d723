//! The pool as PyTorch's allocator.

mod checkpoints;
mod exception;
mod filter;
mod hooks;
mod pools;

pub use checkpoints::Checkpoint;
pub use pools::{torch_pool, torch_prepare};
