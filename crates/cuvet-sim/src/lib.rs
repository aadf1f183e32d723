//! The simulated device: the CUDA driver API over a PTX executor, with no GPU.
//!
//! [`symbol`] resolves the driver's exported names, and [`driver`] is the table filled from it.
//! A process has one simulated machine, set up at the first `cuInit` from [`configure`] or else
//! from `CUVET_SIM_PROFILE` and `CUVET_SIM_SEED`.

mod abi;
mod api;
mod call;
mod context;
pub mod exec;
mod failure;
mod graph;
mod green;
mod hooks;
mod image;
mod machine;
mod memory;
mod module;
mod profile;
mod queue;
mod random;
mod settings;
mod signature;
mod texture;
mod threads;

pub use api::symbol;
pub use hooks::{DeviceFault, first_fault, on_unsupported, take_fault};
pub use profile::{Profile, check_profile, profile_names};
pub use settings::{ConfigureError, configure};
pub use threads::without_signals;

/// The driver table of the simulated device.
pub fn driver() -> cuvet_driver::Driver {
    cuvet_driver::Driver::from_resolver(symbol)
}
