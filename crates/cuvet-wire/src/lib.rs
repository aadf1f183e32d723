//! The shared memory that carries events from a checked process to the cuvet executable.
//!
//! Each process writes a ring, and each of its contexts has a mailbox that kernels write directly.
//! The executable makes both and hands them over through a socket, so nothing is lost when the
//! process is killed. The process keeps them mapped and holds no descriptor.

mod address;
mod collector;
mod inbox;
mod lifeline;
mod listener;
pub mod mailbox;
mod mapping;
pub mod newer;
mod packed;
mod pattern;
mod request;
mod ring;
mod sender;
mod stop;

pub use address::Address;
pub use collector::{Collector, ProcessKey};
pub use pattern::{REGEX_PREFIX, checked_pattern, fits, names_kernel};
pub use ring::RING_NAME;
pub use sender::Sender;

/// The run's private folder.
pub const SESSION_VARIABLE: &str = "CUVET_SESSION";
/// The secret by which the run and its processes know each other.
pub const KEY_VARIABLE: &str = "CUVET_SESSION_KEY";
/// The absolute path of NVIDIA's driver, or `sim`.
pub const DRIVER_VARIABLE: &str = "CUVET_DRIVER";
/// The name or the path of the profile that a GPU is to pass for.
pub const GPU_PROFILE_VARIABLE: &str = "CUVET_GPU_PROFILE";
/// The folder for compiled kernels.
pub const CACHE_VARIABLE: &str = "CUVET_CACHE";
/// Each is 1 under its flag.
pub const UNINIT_VARIABLE: &str = "CUVET_UNINIT";
pub const RACES_VARIABLE: &str = "CUVET_RACES";
/// Is 1 where races are also, or only, looked for inside launches.
pub const INSIDE_VARIABLE: &str = "CUVET_INSIDE";
/// Patterns, one on each line, for the only kernels to check and for those to leave out.
pub const KERNELS_VARIABLE: &str = "CUVET_KERNELS";
pub const SKIPPED_KERNELS_VARIABLE: &str = "CUVET_SKIPPED_KERNELS";
/// What `--instrument` was given.
pub const INSTRUMENT_VARIABLE: &str = "CUVET_INSTRUMENT";
/// The library that Kokkos loads as its tool, and the same variable's older name. Kokkos aborts if
/// the two differ.
pub const KOKKOS_TOOL_VARIABLE: &str = "KOKKOS_TOOLS_LIBS";
pub const OLD_KOKKOS_TOOL_VARIABLE: &str = "KOKKOS_PROFILE_LIBRARY";

/// This process's rank in a job, as its launcher gives it.
pub fn rank() -> Option<u32> {
    let variables = ["RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID"];
    variables.iter().find_map(|name| std::env::var(name).ok()?.parse().ok())
}
