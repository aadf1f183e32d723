//! The rules behind `--races` and `--uninit`, as plain data structures.
//!
//! - [`order`] keeps the happens-before order of queued work with vector clocks, and finds races.
//! - [`memory`] keeps the shadow state: which bytes of the program's memory nothing has written.
//!
//! The caller decodes the program's calls and says what they mean. Nothing here calls CUDA, does
//! I/O or takes a lock. Both parts are generic over an *actor*, which is whatever the caller wants
//! to have back in a report: the kernel, call or host instruction that made an access.
//!
//! The tests in `tests/` hold each part to a brute-force model.

#![forbid(unsafe_code)]

mod bitmap;
mod bytes;
mod clock;
mod footprint;
pub mod memory;
pub mod order;
mod range_list;
mod region;
mod stream;
mod strided;
mod unwritten;
mod work;

pub use bitmap::{Bitmap, Unpacked, WORD_SPAN};
pub use bytes::{ByteRange, ByteSet, EVERYWHERE};
pub use clock::VectorClock;
pub use footprint::Footprint;
pub use memory::{MemoryKind, Origin, ShadowMemory};
pub use order::{Misses, Order};
pub use range_list::{Placement, RangeList, touching};
pub use region::{MAX_ROWS, Region};
pub use stream::{Stream, StreamId};
pub use strided::Strided;
pub use work::Work;
