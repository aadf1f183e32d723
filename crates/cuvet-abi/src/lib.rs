//! What the host and a checked kernel agree on, whichever instrumenter made the kernel.
//!
//! Each layout is defined once, here. `device/abi.h` is generated from these definitions, and
//! `device/checks.cu` holds the rules by which the device judges an access.

#![forbid(unsafe_code)]

pub mod device;
pub mod inside;
mod instrumenter;
mod launch;
mod layout;
pub mod marks;
pub mod patch;

pub use instrumenter::{
    Candidate, Instrumenter, Opaque, Options, Plan, Sum, Symbol, Term, Twin, Unsupported, Watched,
    is_compiler_made,
};
pub use launch::{LaunchHeader, Root, Window};
pub use layout::Pointer;

/// `device/checks.cu`, compiled.
pub const CHECKS_PTX: &str = include_str!("../device/checks.ptx");
