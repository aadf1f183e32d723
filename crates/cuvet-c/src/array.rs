//! Migrating arrays of bytes. The borrows that Rust checks when compiling are counted here.

use std::cell::UnsafeCell;
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use cuvet::{Cpu, ForCpu, Location, MigratingArray, Place, Ref, RefMut, Space, Stream, Trace};

use crate::device::Route;
use crate::{Device, Error, RawStream, Result, lock};

/// The line that the trace gives as a cause.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    pub file: &'a str,
    pub line: u32,
}

impl Caller<'_> {
    fn attribute<T>(self, body: impl FnOnce() -> T) -> T {
        static FILES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
        let mut files = lock(&FILES);
        let file = files.get(self.file).copied().unwrap_or_else(|| self.file.to_owned().leak());
        files.insert(file);
        drop(files);
        cuvet::called_from(file, self.line, body)
    }
}

pub struct Arrays {
    maker: cuvet::Arrays,
    trace: Option<Trace>,
    device: Device,
}

impl Arrays {
    pub fn new(device: &Device, home: Space, traced: bool) -> Result<Self> {
        let (builder, trace) = (device.library().arrays().home(home), traced.then(Trace::new));
        let builder = if let Some(trace) = &trace { builder.trace(trace) } else { builder };
        Ok(Self { maker: builder.build()?, trace, device: device.clone() })
    }

    pub fn trace(&self) -> Result<&Trace> {
        self.trace.as_ref().ok_or_else(|| Error::Argument("these arrays keep no trace".into()))
    }

    pub fn zeroed(&self, name: &str, size: usize, caller: Caller<'_>) -> Result<Array> {
        let array = UnsafeCell::new(caller.attribute(|| self.maker.zeroed(name, size))?);
        let (name, device) = (name.to_owned(), self.device.clone());
        Ok(Array(Arc::new(Shared { array, loans: Mutex::new(Loans::Reading(0)), name, device })))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Read,
    Write,
    Overwrite,
}

#[derive(Clone, Copy, PartialEq)]
enum Loans {
    Reading(usize),
    Writing,
}

struct Shared {
    array: UnsafeCell<MigratingArray<u8>>,
    /// Locked during every use of `array` and of its loans.
    loans: Mutex<Loans>,
    name: String,
    device: Device,
}

// SAFETY: `loans` lets one thread at a time use the array.
unsafe impl Sync for Shared {}

pub struct Array(Arc<Shared>);

enum Lent<Side> {
    Read(Ref<'static, u8, Side>),
    Write(RefMut<'static, u8, Side>),
}

enum Borrow {
    Host(#[allow(dead_code, reason = "held for its drop")] Lent<ForCpu>),
    Device(Lent<cuvet::ForKernels>),
}

impl Lent<cuvet::ForKernels> {
    /// Also tells the array that the work now queued on `stream` uses it.
    fn address_on(&mut self, stream: &Stream) -> cuvet::Result<u64> {
        match self {
            Self::Read(elements) => elements.address_on(stream).map(|(address, _)| address),
            Self::Write(elements) => elements.address_on(stream).map(|(address, _)| address),
        }
    }
}

impl Shared {
    fn in_use(&self) -> Error {
        Error::InUse(format!("{:?} is still lent, and a change needs it to itself", self.name))
    }

    /// The library counts elements, and this array's are bytes.
    fn in_bytes(&self, error: cuvet::Error) -> Error {
        let cuvet::Error::OutOfRange { start, count, len } = error else { return error.into() };
        Error::Argument(format!(
            "{count} bytes from offset {start} do not fit in {:?}, which has {len} bytes; \
             if it has shrunk, make its views again",
            self.name
        ))
    }

    /// # Safety
    /// `loans` is locked and allows `intent`, and the result is dropped before `self`.
    unsafe fn borrow<P: Place>(
        &self,
        intent: Intent,
        range: Range<usize>,
        at: P,
    ) -> Result<Lent<P::Side>> {
        let array = self.array.get();
        // SAFETY: a read coexists only with reads, and anything else with nothing.
        let lent = unsafe {
            match intent {
                Intent::Read => (*array).read_range(range, at).map(Lent::Read),
                Intent::Write => (*array).write_range(range, at).map(Lent::Write),
                Intent::Overwrite => (*array).overwrite_range(range, at).map(Lent::Write),
            }
        };
        lent.map_err(|error| self.in_bytes(error))
    }
}

impl Array {
    pub fn resize(&self, size: usize, caller: Caller<'_>) -> Result<()> {
        let loans = lock(&self.0.loans);
        if *loans != Loans::Reading(0) {
            return Err(self.0.in_use());
        }
        // SAFETY: there is no loan, and the lock is held.
        Ok(caller.attribute(|| unsafe { (*self.0.array.get()).resize(size) })?)
    }

    /// For the device with no stream, the bytes are ready at once for every stream, and the
    /// loan's end waits for the whole device.
    pub fn lend(
        &self,
        (to, intent): (Location, Intent),
        range: Range<usize>,
        stream: Option<RawStream>,
        caller: Caller<'_>,
    ) -> Result<Loan> {
        let (shared, device) = (&*self.0, &self.0.device);
        let route = stream.map(|raw| device.route(raw)).transpose()?;
        let on = route.as_ref().map_or(device.own_stream(), |route| &route.stream);
        let mut loans = lock(&shared.loans);
        let after = match (*loans, intent) {
            (Loans::Reading(count), Intent::Read) => Loans::Reading(count + 1),
            (Loans::Reading(0), _) => Loans::Writing,
            _ => return Err(shared.in_use()),
        };
        let (address, borrow) = if to == Location::Host {
            // SAFETY: the loans allow it, and a `Loan` keeps the array alive.
            let mut lent = caller.attribute(|| unsafe { shared.borrow(intent, range, Cpu(on)) })?;
            let address = match &mut lent {
                Lent::Read(bytes) => bytes.as_ptr() as u64,
                Lent::Write(bytes) => bytes.as_mut_ptr() as u64,
            };
            (address, Borrow::Host(lent))
        } else {
            // SAFETY: as above.
            let mut lent = caller.attribute(|| unsafe { shared.borrow(intent, range, on) })?;
            let address = lent.address_on(on)?;
            match &route {
                Some(route) => route.hand_over(device)?,
                None => on.synchronize()?,
            }
            (address, Borrow::Device(lent))
        };
        *loans = after;
        Ok(Loan { address, borrow: Some(borrow), route, shared: Arc::clone(&self.0) })
    }
}

/// Its stream must live until it ends.
pub struct Loan {
    address: u64,
    borrow: Option<Borrow>,
    route: Option<Route>,
    shared: Arc<Shared>,
}

// SAFETY: `borrow` is touched only under the array's lock, so its uses are as one thread's.
unsafe impl Send for Loan {}
// SAFETY: a shared reference gives only the address.
unsafe impl Sync for Loan {}

impl Loan {
    pub fn address(&self) -> u64 {
        self.address
    }

    /// The loan is over even if this fails.
    pub fn end(&mut self) -> Result<()> {
        let (mut loans, device) = (lock(&self.shared.loans), &self.shared.device);
        let Some(borrow) = self.borrow.take() else { return Ok(()) };
        *loans = match *loans {
            Loans::Reading(count) => Loans::Reading(count - 1),
            Loans::Writing => Loans::Reading(0),
        };
        match (borrow, &self.route) {
            (Borrow::Host(_), _) => Ok(()),
            (Borrow::Device(_lent), None) => device.wait(None),
            (Borrow::Device(mut lent), Some(route)) => {
                route.catch_up(device)?;
                Ok(lent.address_on(&route.stream).map(drop)?)
            }
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // A fault, the usual cause of a failure, comes back from every later call.
        _ = self.end();
    }
}
