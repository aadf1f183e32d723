//! The host's side of the marks that patched machine code leaves. [`cuvet_abi::marks`] has the terms.

mod layout;
mod recorder;

pub use layout::{Layout, Touched};
pub use recorder::{MAX_UNREAD, Recorder, Ticket};
