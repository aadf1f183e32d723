//! How the agent comes to export the calls of a driver that is newer than CUDA 13.0, and those of
//! NVIDIA's libraries.
//!
//! A program may ask for a call to learn whether the driver has it, so the agent itself exports no
//! such name. The executable writes a small library with those that this driver has. The dynamic
//! linker looks there whenever it looks in the agent, and each of its functions jumps into the agent.

/// The library, which the agent names as its auxiliary filter.
pub const LIBRARY: &str = "libcuvet_newer.so";
/// The last release whose calls the agent exports by their own names.
pub const LAST_EXPORTED_RELEASE: i32 = 13_000;
/// The agent exports a later call that has a row under this prefix.
pub const PREFIX: &str = "cuvet_";

/// The names of the driver's exports that have no row, one on each line.
pub const UNKNOWN_CALLS_VARIABLE: &str = "CUVET_UNKNOWN_CALLS";
/// The agent's export at which its spare functions lie, [`SPARE_BYTES`] apart. Those names get the first.
pub const SPARES: &str = "cuvet_spares";
pub const SPARE_BYTES: usize = 16;
/// How many calls with no row one process can use. CUDA adds about ten in a release.
pub const MAX_UNKNOWN: usize = 256;

/// The export at which the functions for the libraries' calls lie, in their table's order and
/// [`SPARE_BYTES`] apart. A whole table of them for no version comes first, and then one for each of
/// a symbol's versions.
pub const LIBRARY_CALLS: &str = "cuvet_library_calls";
