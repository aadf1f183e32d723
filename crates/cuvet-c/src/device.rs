//! A device, and the library's stream for each `cudaStream_t`.
//!
//! The library comes back to a [`Stream`] long after a call, so it may only be given streams that stay
//! alive: those that were made or adopted here. Any other is *foreign*, and could be destroyed
//! unannounced. Pools take those as raw handles. For arrays, and for pools with a driver older than
//! CUDA 12, a proxy of our own stands in, and events tie the two together during each call.

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex};

use cuvet::{Select, Stream};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::driver::Context;
use crate::known_streams::KnownStreams;
use crate::{Error, RawStream, Result, lock};

const PROXIES: u64 = 16;

#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    device: cuvet::Device,
    context: Context,
    own: Stream,
    default: Arc<Stream>,
    known: KnownStreams,
    proxies: Mutex<FxHashMap<u64, Arc<Stream>>>,
}

/// The library's stream for a caller's.
pub(crate) struct Route {
    pub stream: Arc<Stream>,
    /// The caller's stream, where `stream` is its proxy.
    foreign: Option<RawStream>,
}

impl Route {
    pub fn is_proxy(&self) -> bool {
        self.foreign.is_some()
    }

    /// Puts the library's later work after what the caller has queued.
    pub fn catch_up(&self, device: &Device) -> Result<()> {
        let Some(foreign) = self.foreign else { return Ok(()) };
        device.0.context.order(foreign, RawStream::of(&self.stream))
    }

    /// Puts the caller's later work after what the library has queued.
    pub fn hand_over(&self, device: &Device) -> Result<()> {
        let Some(foreign) = self.foreign else { return Ok(()) };
        device.0.context.order(RawStream::of(&self.stream), foreign)
    }
}

impl Device {
    pub fn open(select: Select, ordinal: u32) -> Result<Self> {
        let device = cuvet::Device::open_nth(select, ordinal)?;
        let (context, own) = (Context::find(select, ordinal)?, device.stream()?);
        let (known, proxies) = (KnownStreams::new(), Mutex::default());
        // SAFETY: the default stream lives as long as its context.
        let default =
            Arc::new(unsafe { Stream::borrow_raw(&device, RawStream::DEFAULT.pointer()) }?);
        Ok(Self(Arc::new(Shared { device, context, own, default, known, proxies })))
    }

    pub(crate) fn context(&self) -> &Context {
        &self.0.context
    }

    pub fn library(&self) -> &cuvet::Device {
        &self.0.device
    }

    /// For calls that name no stream. Whoever queues work on it waits for that work.
    pub fn own_stream(&self) -> &Stream {
        &self.0.own
    }

    pub fn create_stream(&self) -> Result<RawStream> {
        let stream = self.library().stream()?;
        let raw = RawStream::of(&stream);
        self.0.known.insert(raw, || Ok(stream))?;
        Ok(raw)
    }

    /// # Safety
    /// The stream must live until it is released, or this device and all made from it are dropped.
    pub unsafe fn adopt(&self, raw: RawStream) -> Result<()> {
        if self.known_stream(raw).is_some() {
            return Ok(());
        }
        // SAFETY: the caller keeps the stream alive.
        self.0
            .known
            .insert(raw, || Ok(unsafe { Stream::borrow_raw(self.library(), raw.pointer()) }?))
    }

    /// Waits for a stream that was made or adopted here, and destroys or forgets it.
    ///
    /// # Safety
    /// No other call may be using the stream.
    pub unsafe fn release(&self, raw: RawStream) -> Result<()> {
        if raw == RawStream::DEFAULT { Ok(()) } else { self.0.known.remove(raw).map(drop) }
    }

    /// # Safety
    /// As for [`Stream::assume_never_captured`].
    pub unsafe fn assume_never_captured(&self, raw: RawStream) -> Result<()> {
        let Some(stream) = self.known_stream(raw) else {
            return Err(Error::Argument("the stream was not made or adopted here".into()));
        };
        // SAFETY: the caller's promise.
        unsafe { stream.assume_never_captured() };
        Ok(())
    }

    /// The library's stream for `raw`, or `None` if that is foreign.
    #[inline]
    pub(crate) fn known_stream(&self, raw: RawStream) -> Option<&Stream> {
        if raw == RawStream::DEFAULT { Some(&self.0.default) } else { self.0.known.find(raw) }
    }

    pub(crate) fn route(&self, raw: RawStream) -> Result<Route> {
        if raw == RawStream::DEFAULT {
            return Ok(Route { stream: Arc::clone(&self.0.default), foreign: None });
        }
        if let Some(stream) = self.0.known.share(raw) {
            return Ok(Route { stream, foreign: None });
        }
        // An event that crossed into or out of a capture would spoil the user's graph.
        if self.is_capturing(raw)? {
            return Err(cuvet::Error::Capturing.into());
        }
        let (mut proxies, slot) = (lock(&self.0.proxies), FxBuildHasher.hash_one(raw) % PROXIES);
        let stream = match proxies.get(&slot) {
            Some(proxy) => Arc::clone(proxy),
            None => Arc::new(self.library().stream()?),
        };
        proxies.insert(slot, Arc::clone(&stream));
        Ok(Route { stream, foreign: Some(raw) })
    }

    pub(crate) fn is_capturing(&self, stream: RawStream) -> Result<bool> {
        self.0.context.is_capturing(stream)
    }

    /// Waits for a stream, or with none for the whole device.
    pub fn wait(&self, stream: Option<RawStream>) -> Result<()> {
        let Some(raw) = stream else { return Ok(self.library().synchronize()?) };
        let route = self.route(raw)?;
        route.catch_up(self)?;
        Ok(route.stream.synchronize()?)
    }
}
