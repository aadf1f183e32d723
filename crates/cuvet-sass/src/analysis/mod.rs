//! What a patch must know of the code around it.

pub mod fates;
pub mod graph;
pub mod in_flight;
mod linear;
pub mod liveness;
pub mod origin;
mod state;
pub mod values;

pub use linear::{Base, Linear};
