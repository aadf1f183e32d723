//! What can go wrong.

use crate::Space;
use std::fmt;

/// The result of a call of this library.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. After anything but [`Error::Fault`], all objects remain usable.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message says what its variant and fields are")]
pub enum Error {
    #[error("no GPU can be used: {reason}")]
    NoGpu { reason: String },
    #[error("there is no device {ordinal}: the driver has {count}")]
    NoSuchDevice { ordinal: u32, count: u32 },
    #[error("{0}")]
    Driver(Box<DriverFailure>),
    /// The device's first fault. Every later call on that device returns the same.
    #[error("the device faulted in earlier work, and cannot be used again: {0}")]
    Fault(Box<DriverFailure>),
    #[error("{0}")]
    OutOfMemory(Box<OutOfMemory>),
    #[error("an alignment must be 0, for the default, or a power of two, not {align}")]
    BadAlignment { align: usize },
    #[error("{count} elements of {element_size} bytes are more than can be addressed")]
    SizeOverflow { count: usize, element_size: usize },
    #[error("{count} elements from index {start} do not fit in a buffer of {len}")]
    OutOfRange { start: usize, count: usize, len: usize },
    #[error("a copy's source has {from} elements and its target has {to}")]
    LengthMismatch { from: usize, to: usize },
    #[error("the host cannot reach {space} memory: copy it first")]
    HostCannotReach { space: Space },
    #[error("this device's kernels cannot reach {space} memory: copy it first")]
    DeviceCannotReach { space: Space },
    #[error("the {what} belongs to another device")]
    WrongDevice { what: &'static str },
    #[error("the stream is capturing a graph, which this call cannot be a part of")]
    Capturing,
    #[error("a device can have at most {limit} streams at once")]
    TooManyStreams { limit: usize },
    #[error("the module did not load: {reason}")]
    BadModule { reason: String },
    #[error("the module has no kernel named {name:?}")]
    NoSuchKernel { name: String },
    #[error("cannot launch `{kernel}`: {reason}")]
    BadLaunch { kernel: String, reason: String },
    #[error("{reason}")]
    Unsupported { reason: &'static str },
}

impl Error {
    /// Notes that the allocation which failed was on a capturing stream.
    pub(crate) fn during_capture(mut self) -> Self {
        if let Self::OutOfMemory(report) = &mut self {
            report.is_during_capture = true;
        }
        self
    }
}

/// A driver call that failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{call} returned {name} ({code})")]
#[non_exhaustive]
pub struct DriverFailure {
    /// The call's exported name.
    pub call: &'static str,
    /// The `CUresult`.
    pub code: i32,
    /// Its name in `cuda.h`.
    pub name: String,
}

/// What there was too little of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shortage {
    /// Room under the pool's limit.
    Limit,
    /// Memory on the device or the host.
    Memory,
    /// Addresses in the pool's reserved range.
    Addresses,
}

/// The live allocations of one name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Holder {
    /// Their pool, unless they came straight from the driver.
    pub pool: Option<String>,
    /// The name that they were given, if any.
    pub name: Option<String>,
    /// Their total size.
    pub bytes: u64,
    /// Their number.
    pub count: u64,
}

/// An allocation that could not be made. The figures, in bytes, cover its space on its device; when
/// a pool's limit refused it, they cover that pool.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OutOfMemory {
    /// What was asked for.
    pub requested: u64,
    /// Where.
    pub space: Space,
    /// The pool that was asked, if any.
    pub pool: Option<String>,
    /// That pool's limit, if it has one.
    pub limit: Option<u64>,
    /// What there was too little of.
    pub shortage: Shortage,
    /// What this library has handed out.
    pub live: u64,
    /// What pools hold and have not handed out.
    pub cached: u64,
    /// What the device or the host has free, if it would say.
    pub free: Option<u64>,
    /// Those who hold most, largest first.
    pub holders: Vec<Holder>,
    /// The stream was capturing a graph, so what is cached for that stream could not be used.
    pub is_during_capture: bool,
}

/// A size for people to read.
pub(crate) struct Bytes(pub u64);

impl fmt::Display for Bytes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.max(1).ilog2() / 10 {
            0 => write!(formatter, "{} B", self.0),
            power => {
                let unit = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize - 1];
                write!(formatter, "{:.1} {unit}", self.0 as f64 / (1u64 << (10 * power)) as f64)
            }
        }
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(formatter, "{name:?}")?,
            None => write!(formatter, "unnamed")?,
        }
        if let Some(pool) = &self.pool {
            write!(formatter, " in pool {pool:?}")?;
        }
        let plural = if self.count == 1 { "" } else { "s" };
        write!(formatter, " ({} in {} block{plural})", Bytes(self.bytes), self.count)
    }
}

impl fmt::Display for OutOfMemory {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "out of {} memory: asked for {}", self.space, Bytes(self.requested))?;
        if let Some(pool) = &self.pool {
            write!(formatter, " from pool {pool:?}")?;
        }
        match (self.shortage, self.limit) {
            (Shortage::Limit, Some(limit)) => {
                write!(formatter, ", whose limit is {}", Bytes(limit))?
            }
            (Shortage::Addresses, _) => {
                write!(formatter, ", which has no run of addresses for it")?
            }
            _ => {}
        }
        write!(formatter, "; {} live, {} cached", Bytes(self.live), Bytes(self.cached))?;
        if let Some(free) = self.free {
            let side = if self.space == Space::Device { "device" } else { "host" };
            write!(formatter, ", {} free on the {side}", Bytes(free))?;
        }
        for (rank, holder) in self.holders.iter().enumerate() {
            write!(formatter, "{}{holder}", if rank == 0 { "; held most by " } else { ", " })?;
        }
        if self.is_during_capture && self.cached > 0 {
            formatter.write_str(
                "; a graph capture cannot use what is cached for its own stream: \
                 trim the pool before the capture begins",
            )?;
        }
        Ok(())
    }
}
