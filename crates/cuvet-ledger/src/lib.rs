//! Events in, typed findings out.
//!
//! A [`Ledger`] follows one process. It knows no CUDA and does no I/O, so a recorded run replays
//! through it, and it forgets old history, so its memory follows what is live and not how long the
//! program has run.
#![forbid(unsafe_code)]

mod buffers;
mod coverage;
pub mod event;
pub mod finding;
pub mod hazard;
mod history;
pub mod inside;
mod kind;
mod ledger;
mod likely;
pub mod limitation;
pub mod refusal;
mod rules;
mod stack;
pub mod view_index;
mod window;

pub use buffers::{Buffer, BufferChange, BufferId, Freed};
pub use coverage::{Coverage, UncheckedKernel};
pub use history::{Activity, Launched, Transfer};
pub use kind::{Kind, Severity};
pub use ledger::{Ledger, Options};
pub use limitation::Limitation;
pub use stack::{CallSite, CodeAddress, Stack};
pub use window::LaunchWindow;

/// Counts a process's events, to order them.
type Tick = u64;
