//! The kinds of work.

use std::ffi::c_void;
use std::sync::Arc;

use cuvet_driver::*;

use super::{Condition, Conditional, Fill, Signal, Stamp, Transfer};
use crate::exec::{FaultKind, Kernel, Launch};
use crate::hooks;
use crate::memory::{Storage, View};

#[derive(Clone)]
pub enum Work {
    Nothing,
    Kernel(Arc<KernelLaunch>),
    Transfer(Arc<Transfer>),
    Fill(Fill),
    Host(HostCall),
    Stamp(Stamp),
    Signal(Signal),
    /// The operations of one call or node, as the program gave them. Each is queued by itself.
    Signals(Arc<[CUstreamBatchMemOpParams]>),
    Conditional(Conditional<Vec<Work>>),
    /// Gives a condition its default, at the start of a graph's launch.
    Reset(Arc<Condition>),
    /// Keeps freed memory mapped until the stream gets here.
    Free(#[expect(dead_code, reason = "held, never read")] Option<Arc<Storage>>),
}

impl Work {
    pub fn may_run_kernels(&self) -> bool {
        matches!(self, Work::Kernel(_) | Work::Conditional(_))
    }

    /// Those that it tests, however deep.
    pub fn conditions(&self) -> Vec<Arc<Condition>> {
        let Work::Conditional(conditional) = self else { return Vec::new() };
        let inner = conditional.bodies.iter().flatten().flat_map(Work::conditions);
        inner.chain([conditional.condition.clone()]).collect()
    }

    /// Whether an idle stream is past this as soon as it is queued.
    pub fn is_instant(&self) -> bool {
        matches!(self, Work::Nothing | Work::Stamp(_))
    }
}

#[derive(Clone)]
pub struct KernelLaunch {
    pub function: CUfunction,
    /// In which it runs, whichever stream its graph is launched in.
    pub context: CUcontext,
    pub kernel: Arc<Kernel>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub cluster: Option<[u32; 3]>,
    pub dynamic_shared: u32,
    pub cooperative: bool,
    pub arguments: Arc<[u8]>,
    /// The address of each argument in `arguments`, for programs that read a graph's node.
    pub argument_addresses: Vec<usize>,
}

impl KernelLaunch {
    pub fn perform(
        &self,
        view: &View,
        stack_limit: u64,
        multiprocessors: u32,
    ) -> Result<(), CUresult> {
        let launch = Launch {
            grid: self.grid,
            block: self.block,
            cluster: self.cluster,
            dynamic_shared: self.dynamic_shared,
            parameters: &self.arguments,
            stack_limit,
            cooperative: self.cooperative,
            multiprocessors,
        };
        let Err(fault) = self.kernel.launch(&launch, view) else { return Ok(()) };
        let message = format!("{fault} of `{}`", self.kernel.name);
        let code = match fault.kind {
            FaultKind::IllegalAddress(_) | FaultKind::StackOverflow => CUDA_ERROR_ILLEGAL_ADDRESS,
            FaultKind::Misaligned(_) => CUDA_ERROR_MISALIGNED_ADDRESS,
            FaultKind::InvalidPc => CUDA_ERROR_INVALID_PC,
            FaultKind::Assert { .. } => CUDA_ERROR_ASSERT,
            FaultKind::Trap(_) => CUDA_ERROR_LAUNCH_FAILED,
            FaultKind::BarrierDeadlock => {
                // A GPU would hang here, so no result code says what happened.
                hooks::tell_user(&message);
                CUDA_ERROR_LAUNCH_TIMEOUT
            }
            FaultKind::Unsupported(_) | FaultKind::TooManyResources => {
                hooks::report_unsupported(&message);
                CUDA_ERROR_LAUNCH_FAILED
            }
        };
        hooks::record_fault(&self.kernel.name, fault);
        Err(code)
    }
}

/// A function of the program, with its data.
#[derive(Clone, Copy)]
pub enum HostCall {
    Function(unsafe extern "C" fn(*mut c_void), usize),
    /// Unlike a function, a callback also runs after a fault, and is told of it.
    Callback(unsafe extern "C" fn(CUstream, CUresult, *mut c_void), CUstream, usize),
}

impl HostCall {
    pub fn perform(self, status: CUresult) {
        match self {
            // SAFETY: the program queued this function with this data.
            Self::Function(function, data) if status.is_ok() => unsafe { function(data as _) },
            Self::Function(..) => {}
            // SAFETY: the program queued this callback with this data.
            Self::Callback(callback, stream, data) => unsafe {
                callback(stream, status, data as _)
            },
        }
    }
}
