//! The library injected into the checked process.
//!
//! It stands in for `libcuda.so.1`: each call is recorded and forwarded to NVIDIA's driver or the
//! simulated device, and each launch is replaced by one of the kernel's checked twin.
//!
//! Each module uses only those in the groups below its own.

// The ways in.
mod entry;
mod nvrtc;
mod pools;

// Calls into NVIDIA's libraries.
mod library;

// Hands each operation to the parts.
mod perform;

// The whole, and the CUDA runtime's calls.
mod agent;
mod runtime;

// `--uninit` and `--races`.
mod watch;

mod graph;

// Calls, decoded; and kernels.
mod kernel;
mod operation;

mod context;
mod invocation;

mod marks;
mod operands;
mod table;

mod memory;

mod arena;
mod journal;

// The process and the driver.
mod assertion;
mod disguise;
mod driver;
mod host;
mod stack;
mod sync;
