//! Who owns which address, and who holds the most.

use crate::direct::host_memory;
use crate::error::{Error, Holder, OutOfMemory, Shortage};
use crate::pool::PoolCore;
use crate::{Device, Space, lock};
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, Weak};

const MAX_HOLDERS: usize = 5;

/// The live allocation that holds an address.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AddressInfo {
    /// Its first byte.
    pub start: u64,
    /// Its size in bytes, as it was asked for.
    pub size: u64,
    /// Its space.
    pub space: Space,
    /// The device that it was allocated for.
    pub device: Device,
    /// Its pool, unless it came straight from the driver.
    pub pool: Option<String>,
    /// The name that it was given, if any.
    pub name: Option<String>,
}

/// Finds the live buffer or block of this library that holds `address`, on any open device. An
/// empty one holds its own start. Freed memory, padding and other people's memory give `None`.
pub fn locate(address: u64) -> Option<AddressInfo> {
    Device::all_open().iter().find_map(|device| device.0.registry.locate(device, address))
}

pub(crate) struct Record {
    pub size: u64,
    pub space: Space,
    pub name: Option<Arc<str>>,
}

#[derive(Default)]
pub(crate) struct Registry {
    direct: Mutex<BTreeMap<u64, Record>>,
    pools: Mutex<Vec<Weak<PoolCore>>>,
}

fn owned(name: Option<&Arc<str>>) -> Option<String> {
    name.map(|name| name.to_string())
}

impl Registry {
    pub fn add_direct(&self, start: u64, record: Record) {
        lock(&self.direct).insert(start, record);
    }

    pub fn remove_direct(&self, start: u64) {
        lock(&self.direct).remove(&start);
    }

    pub fn add_pool(&self, pool: &Arc<PoolCore>) {
        let mut pools = lock(&self.pools);
        pools.retain(|pool| pool.strong_count() > 0);
        pools.push(Arc::downgrade(pool));
    }

    pub fn pools(&self) -> Vec<Arc<PoolCore>> {
        lock(&self.pools).iter().filter_map(Weak::upgrade).collect()
    }

    fn locate(&self, device: &Device, address: u64) -> Option<AddressInfo> {
        let info = |start, size, space, pool, name| AddressInfo {
            start,
            size,
            space,
            device: device.clone(),
            pool,
            name,
        };
        if let Some((&start, record)) = lock(&self.direct).range(..=address).next_back()
            && address - start < record.size.max(1)
        {
            return Some(info(start, record.size, record.space, None, owned(record.name.as_ref())));
        }
        self.pools().iter().find_map(|pool| {
            let (span, name) = pool.block_at(address)?;
            let (space, pool) = (pool.backend.space, Some(pool.backend.name.clone()));
            Some(info(span.start, span.end - span.start, space, pool, owned(name.as_ref())))
        })
    }
}

/// Totals by name.
#[derive(Default)]
struct Totals(HashMap<Option<Arc<str>>, (u64, u64)>);

impl Totals {
    fn add(&mut self, name: Option<&Arc<str>>, size: u64) {
        let (bytes, count) = self.0.entry(name.cloned()).or_default();
        *bytes += size;
        *count += 1;
    }

    fn holders(self, pool: Option<&str>) -> impl Iterator<Item = Holder> {
        self.0.into_iter().map(move |(name, (bytes, count))| Holder {
            pool: pool.map(String::from),
            name: owned(name.as_ref()),
            bytes,
            count,
        })
    }
}

/// Describes a failed allocation. No pool's lock may be held.
#[cold]
pub(crate) fn out_of_memory(
    device: &Device,
    space: Space,
    asked: Option<&PoolCore>,
    requested: u64,
    shortage: Shortage,
) -> Error {
    let registry = &device.0.registry;
    let (mut holders, mut cached) = (Vec::new(), 0);
    let only = asked.filter(|_| shortage == Shortage::Limit);
    if only.is_none() {
        let mut totals = Totals::default();
        for record in lock(&registry.direct).values().filter(|record| record.space == space) {
            totals.add(record.name.as_ref(), record.size);
        }
        holders.extend(totals.holders(None));
    }
    for pool in registry.pools() {
        if pool.backend.space == space && only.is_none_or(|only| std::ptr::eq(only, &*pool)) {
            let mut totals = Totals::default();
            pool.visit_live(|name, size| totals.add(name, size));
            holders.extend(totals.holders(Some(&pool.backend.name)));
            cached += pool.stats().cached();
        }
    }
    let live = holders.iter().map(|holder| holder.bytes).sum();
    holders.sort_by(|a, b| (b.bytes, &a.pool, &a.name).cmp(&(a.bytes, &b.pool, &b.name)));
    holders.truncate(MAX_HOLDERS);
    Error::OutOfMemory(Box::new(OutOfMemory {
        requested,
        space,
        pool: asked.map(|pool| pool.backend.name.clone()),
        limit: asked.and_then(|pool| pool.stats().limit),
        shortage,
        live,
        cached,
        free: if space == Space::Device {
            device.free_memory().ok()
        } else {
            host_memory(libc::_SC_AVPHYS_PAGES)
        },
        holders,
        is_during_capture: false,
    }))
}
