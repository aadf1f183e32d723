//! The program's own kernel, of which a twin is made.

use cuvet_driver::*;
use cuvet_ledger::event::Device;

use super::compiler::Compiler;
use super::image::Image;
use crate::driver::{Cuda, ask};

/// Registers for each thread if a quarter of a multiprocessor ran one warp.
pub const REGISTER_FILE: u32 = 512;

/// A kernel of which a twin is wanted, in the current context.
#[derive(Clone, Copy)]
pub struct Original<'a> {
    pub compiler: &'a Compiler,
    pub image: &'a Image,
    pub function: CUfunction,
    pub name: &'a str,
    pub device: &'a Device,
}

impl Original<'_> {
    /// The virtual architecture that it was built for.
    pub fn built_for(&self) -> u32 {
        self.compiler.cuda.attribute(self.function, CU_FUNC_ATTRIBUTE_PTX_VERSION).unwrap_or(0)
            as u32
    }

    /// Whether a compiler inside the program made it, such as Triton's.
    pub fn is_generated(&self) -> bool {
        !self.image.is_in_library()
            && self.image.summary(self.compiler, self.device.architecture).has_embedded_ptx
    }

    /// The most registers with which as many warps fit as with the original's. The twin can then be
    /// launched wherever the original can, cooperative launches included.
    pub fn register_limit(&self) -> Option<u32> {
        register_limit(self.compiler.cuda, self.function, self.device)
    }
}

pub fn register_limit(cuda: &Cuda, function: CUfunction, device: &Device) -> Option<u32> {
    let registers = cuda.attribute(function, CU_FUNC_ATTRIBUTE_NUM_REGS)? as u32;
    let attribute = CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR;
    let threads = ask!(cuda, cuDeviceGetAttribute(attribute, device.ordinal as i32)).ok()? as u32;
    let warps = (REGISTER_FILE / registers.max(1).next_multiple_of(8)).min(threads / 128).max(1);
    Some(((REGISTER_FILE / warps) & !7).min(255))
}
