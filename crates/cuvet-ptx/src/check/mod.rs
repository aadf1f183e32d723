//! Makes a kernel's checked twin: a module of its own with that one kernel, whose every access is
//! compared with the bounds of the pointer it came from.

pub mod abi;
mod analysis;
mod bounds;
mod calls;
mod chains;
mod extract;
mod fast;
mod fatal;
mod flow;
mod fusion;
mod indices;
pub mod inside;
mod lanes;
mod lower;
mod offsets;
mod pointers;
mod products;
mod region;
mod roots;
mod schedule;
mod sites;
mod slow;
mod support;
mod textures;
mod twin;
pub mod watch;
mod writer;

pub use indices::INDEX_PRAGMA;

use cuvet_abi::{Options, Plan, Symbol, Twin, Unsupported};

pub use extract::Source;
pub use pointers::{Pointer, Pointers, publish_functions, publish_in_files};
pub use support::SUPPORT_PREFIX;
pub use textures::{Fetch, Fetches};
