//! `--uninit` and `--races`. Without them there is no [`Watch`], and none of this runs.
//!
//! The agent waits for each kernel that may meet unwritten bytes or another stream's work, and reads
//! from the device which bytes it touched. The order that the program asked for is kept apart from
//! that, so what is found does not depend on timing.

mod arena;
mod follow;
mod graph;
mod host;
mod inside;
mod kernel;
mod lock;
mod observer;
mod pages;
mod record;
mod spans;
mod state;
mod steps;
mod transfer;
mod watcher;
mod whole;

pub use watcher::{Wanted, Watch};
