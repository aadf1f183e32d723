//! The host's side of the marks that patched machine code leaves. [`cuvet_abi::marks`] has the terms.

mod forecast;
mod layout;
mod recorder;

pub use forecast::{Forecast, Reach};
pub use layout::Touched;
pub use recorder::{MAX_UNREAD, Recorder, Ticket};
