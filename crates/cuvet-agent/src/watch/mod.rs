//! `--uninit` and `--races`. Without them there is no [`Watch`], and none of this runs.
//!
//! A kernel that may meet unwritten bytes or another stream's work records which bytes it touches.
//! Patched machine code is judged once it has finished (`marked`), rewritten PTX is waited for
//! (`rewritten`), and a library's call is judged by its operands (`library`). The order that the program
//! asked for is kept apart from all that, so what is found does not depend on timing.

mod deferred;
mod follow;
mod forms;
mod graph;
mod host;
mod inside;
mod judge;
mod kernel;
mod library;
mod lock;
mod marked;
mod observer;
mod pages;
mod record;
mod recorders;
mod rewritten;
mod spans;
mod state;
mod steps;
mod transfer;
mod watcher;
mod whole;

pub use watcher::{Wanted, Watch};
