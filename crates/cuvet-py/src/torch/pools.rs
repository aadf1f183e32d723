//! PyTorch's pools. Its hooks have no context argument, so they are global, one for each device.

use std::sync::{Arc, Mutex, OnceLock};

use cuvet::{Select, Space};
use cuvet_c::{Allocator, Device, Error, GraphPools, Result};
use pyo3::prelude::*;

use super::exception::Thrower;
use crate::{classes, raised};

struct Setting {
    limit: Option<u64>,
    peers: bool,
    thrower: Thrower,
}

static SETTING: OnceLock<Setting> = OnceLock::new();
/// PyTorch numbers devices with a signed byte.
static POOLS: [OnceLock<GraphPools>; 128] = [const { OnceLock::new() }; _];

pub fn thrower() -> Option<&'static Thrower> {
    SETTING.get().map(|setting| &setting.thrower)
}

pub fn open_pools() -> impl Iterator<Item = &'static GraphPools> {
    POOLS.iter().filter_map(OnceLock::get)
}

pub fn pools_of(device: usize) -> Result<&'static GraphPools> {
    static OPENING: Mutex<()> = Mutex::new(());
    let (Some(place), Some(setting)) = (POOLS.get(device), SETTING.get()) else {
        return Err(Error::Argument(format!("PyTorch has no pool of cuvet's on device {device}")));
    };
    if let Some(pools) = place.get() {
        return Ok(pools);
    }
    let _one_at_a_time = OPENING.lock();
    let device = Device::open(Select::Gpu, device as u32)?;
    let pool = Allocator::pooled(&device, "torch", Space::Device, setting.limit, setting.peers)?;
    Ok(place.get_or_init(|| GraphPools::new(pool)))
}

/// Must precede any call from PyTorch, which must be loaded.
#[pyfunction]
pub fn torch_prepare(limit: Option<u64>, peers: bool) -> PyResult<()> {
    let thrower = Thrower::find().map_err(crate::Error::new_err)?;
    let setting = Setting { limit, peers, thrower };
    SETTING.set(setting).map_err(|_| crate::Error::new_err("PyTorch uses cuvet's pool already"))
}

#[pyfunction]
pub fn torch_pool(device: usize) -> PyResult<classes::Allocator> {
    Ok(classes::Allocator(Arc::clone(pools_of(device).map_err(raised)?.ordinary())))
}
