//! `cuvet._native`. It deals in bytes; shapes and the public interface are in `python/cuvet`.

mod classes;
mod dlpack;
mod torch;

use std::ffi::OsString;

use pyo3::create_exception;
use pyo3::exceptions::{PyMemoryError, PyRuntimeError};
use pyo3::prelude::*;

create_exception!(cuvet, Error, PyRuntimeError, "Any failure of cuvet's but a lack of memory.");
create_exception!(cuvet, OutOfMemoryError, PyMemoryError, "Its message says who holds the memory.");

fn raised(error: impl Into<cuvet_c::Error>) -> PyErr {
    match error.into() {
        error if error.is_out_of_memory() => OutOfMemoryError::new_err(error.to_string()),
        error => Error::new_err(error.to_string()),
    }
}

/// Runs the executable's command line.
#[pyfunction]
fn main(python: Python<'_>, arguments: Vec<OsString>) -> u8 {
    python.detach(|| cuvet_cli::main(arguments))
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::classes::{Allocator, Array, Arrays, Device, Lease, Region};
    #[pymodule_export]
    use super::torch::{Checkpoint, torch_pool, torch_prepare};
    #[pymodule_export]
    use super::{Error, OutOfMemoryError, main};
}
