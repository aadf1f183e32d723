//! What `cuvet/_torch_graphs.py` needs to save and restore the state of a private pool.

use cuvet_c::{PoolId, PrivateBlock, RawStream};
use pyo3::prelude::*;

use super::pools::pools_of;
use crate::raised;

/// The live blocks of one private pool at some moment.
#[pyclass(frozen, module = "cuvet._native")]
pub struct Checkpoint {
    device: usize,
    pool: PoolId,
    blocks: Vec<PrivateBlock>,
}

#[pymethods]
impl Checkpoint {
    #[new]
    fn new(device: usize, pool: PoolId) -> PyResult<Self> {
        Ok(Self { device, pool, blocks: pools_of(device).map_err(raised)?.checkpoint(pool) })
    }

    fn addresses(&self) -> Vec<u64> {
        self.blocks.iter().map(|block| block.address).collect()
    }

    /// Returns the addresses that have become live. Each must be given to `free_restored` once.
    fn restore(&self) -> PyResult<Vec<u64>> {
        let pools = pools_of(self.device).map_err(raised)?;
        pools.restore(self.pool, &self.blocks).map_err(raised)
    }

    fn free_restored(&self, address: u64) -> PyResult<()> {
        // A private pool's block knows its own stream.
        let pools = pools_of(self.device).map_err(raised)?;
        pools.free(address, RawStream::DEFAULT).map_err(raised)
    }
}
