//! GPU memory in which every address has an owner.
//!
//! Open a [`Device`], make a [`Stream`], and take typed [`Buffer`]s from an [`Allocator`]: either
//! straight from the driver, in any [`Space`], or from a stream-ordered [`Pool`]. The same code runs
//! on a GPU and on the simulated device, and nothing links to CUDA at build time.
//!
//! The simulated device is the default feature `sim`. The feature `cudarc` lets buffers be passed to
//! cudarc's launches.
//!
//! ```no_run
//! use cuvet::{Device, Select};
//!
//! # fn main() -> cuvet::Result<()> {
//! let device = Device::open(Select::Any)?;
//! let stream = device.stream()?;
//! let pool = device.pool("solver").build()?;
//! let ones = pool.buffer::<f32>(1000).name("ones").filled(1.0, &stream)?;
//! assert_eq!(ones.to_vec(&stream)?, [1.0; 1000]);
//! # Ok(())
//! # }
//! ```
#![warn(missing_docs)]

mod allocator;
mod array;
mod buffer;
mod device;
mod direct;
mod error;
mod graph;
mod hash;
#[cfg(feature = "cudarc")]
mod interop;
mod jagged;
mod kernel;
mod placement;
mod plain;
mod pool;
mod registry;
mod space;
mod stream;
mod trace;
mod view;

pub use allocator::{Allocator, BufferBuilder};
pub use array::{
    Arrays, ArraysBuilder, Cpu, ForCpu, ForKernels, MigratingArray, Place, Ref, RefMut,
};
pub use array::{Member, NestedArray, NestedRef};
pub use buffer::{Access, Advice, Buffer, Location, Outcome, Uninit};
pub use device::{Device, DeviceInfo, Select};
pub use error::{DriverFailure, Error, Holder, OutOfMemory, Result, Shortage};
pub use graph::Graph;
pub use jagged::{JaggedArray, JaggedError, JaggedRef, JaggedRefMut};
pub use kernel::{Dim3, Kernel, KernelArg, Launch, Module};
pub use plain::Plain;
pub use pool::{Block, GraphMemory, IpcHandle, Pool, PoolBuilder, PoolStats};
pub use registry::{AddressInfo, locate};
pub use space::Space;
pub use stream::{Event, Stream};
pub use trace::{Action, Cause, SourceLine, Summary, Trace, TraceEvent, Traffic, called_from};
pub use view::{Layout, LayoutError, View};

/// Nothing under the library's locks is left half done by a panic, and a drop must not panic.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
