//! A graph's kernel, as the program last set it.

use std::ffi::c_void;
use std::sync::{Arc, OnceLock};

use cuvet_abi::Root;
use cuvet_driver::*;
use cuvet_ledger::event::{Call, Event, LaunchId};

use super::captured::Captured;
use super::notes::Reader;
use crate::context::Context;
use crate::driver::Cuda;
use crate::kernel::{Arguments, Kernel, Kernels, Request, Shape};
use crate::memory::Tracker;
use crate::sync::lock;

/// A node in an executable graph.
pub type Place = (CUgraphExec, CUgraphNode);

pub struct KernelNode {
    kernel: Arc<OnceLock<Kernel>>,
    /// In which it runs, whichever stream the graph is launched in.
    pub context: Arc<Context>,
    /// The program's function, or else its kernel and context.
    original: (CUfunction, CUkernel, CUcontext),
    pub shape: Shape,
    pub arguments: Vec<u8>,
    pub maker: Call,
    captured: Option<Arc<Captured>>,
    /// The executable graph's node is set to the twin.
    pub(super) has_twin: bool,
}

impl KernelNode {
    /// `context` is where the kernel runs, if the parameters do not say. It defaults to the current one.
    pub fn new(
        reader: &Reader,
        from: &CUDA_KERNEL_NODE_PARAMS,
        context: Option<Arc<Context>>,
        maker: Call,
    ) -> Option<Self> {
        let contexts = reader.contexts;
        let named = |handle| {
            let current = || contexts.current().filter(|it| it.handle == handle);
            contexts.get(handle).or_else(current)
        };
        let mut context = if from.func.is_null() && !from.ctx.is_null() {
            named(from.ctx)
        } else {
            context.or_else(|| contexts.current())
        }?;
        // A function runs in the context that it belongs to.
        if reader.kernels.is_foreign(&context, from.func.0) {
            let owner = lock(&reader.kernels.modules).handle(from.func.0)?.context;
            context = named(owner)?;
        }
        let handle = if from.func.is_null() { from.kern.0 } else { from.func.0 };
        let kernel = {
            let _entered = reader.contexts.enter(&context)?;
            let kernel = reader.kernels.kernel(&context, handle, || maker.clone())?;
            reader.kernels.with_twin(&context, kernel.get()?, &maker)?;
            kernel
        };
        let (parameters, extra) = (from.kernelParams as u64, from.extra as u64);
        let mut bytes = Arguments::new();
        // SAFETY: the driver has accepted these for this kernel.
        let arguments = unsafe { kernel.get()?.gather(parameters, extra, &mut bytes) }?.to_vec();
        reader.tracker.shield_blocks_in(&arguments);
        Some(Self {
            kernel,
            context,
            original: (from.func, from.kern, from.ctx),
            shape: Shape::of_node(from),
            arguments,
            maker,
            captured: None,
            has_twin: false,
        })
    }

    pub fn read(reader: &Reader, node: CUgraphNode, maker: Call) -> Option<Self> {
        // A kernel may change such a node's arguments, and that must not be undone.
        if reader.cuda.has_node_attribute(node, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE) {
            return None;
        }
        let mut parameters = CUDA_KERNEL_NODE_PARAMS::default();
        // SAFETY: a place for the answer.
        if !unsafe { reader.cuda.cuGraphKernelNodeGetParams_v2(node, &mut parameters) }.is_ok() {
            return None;
        }
        let note = reader.notes().get(&node).cloned();
        let (context, blocks) = note.map(|note| (note.context, note.blocks)).unwrap_or_default();
        let kernel = Self::new(reader, &parameters, context, maker)?;
        Some(Self { captured: blocks.filter(|it| it.is_for(&kernel.arguments)), ..kernel })
    }

    pub fn kernel(&self) -> &Kernel {
        self.kernel_for_proofs().with_twin()
    }

    pub(super) fn kernel_for_proofs(&self) -> &Kernel {
        self.kernel.get().expect("a node is made only for a kernel that is prepared")
    }

    /// Its arguments, as the words among which its pointers are.
    pub fn words(&self) -> impl Iterator<Item = u64> {
        self.arguments.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word))
    }

    /// The program's own handle, as a launch takes it.
    pub fn function(&self) -> CUfunction {
        let (function, kernel, _) = self.original;
        if function.is_null() { CUfunction(kernel.0) } else { function }
    }

    /// The roots that keep the bounds which they had when the kernel was captured.
    pub fn captured_roots(&self, tracker: &Tracker) -> Vec<Root> {
        self.captured.as_ref().map(|captured| captured.roots(tracker)).unwrap_or_default()
    }

    /// Its launch by itself. Its context must be current.
    pub fn request<'a>(
        &'a self,
        kernels: &'a Kernels,
        stream: CUstream,
        settled: &'a [Root],
    ) -> Request<'a> {
        let Self { context, arguments, shape, .. } = self;
        let (kernel, shape) = (self.kernel(), *shape);
        let (is_alone, marks) = (true, None);
        Request {
            kernels,
            context,
            kernel,
            arguments,
            shape,
            stream,
            is_alone,
            is_replayed: true,
            settled,
            marks,
        }
    }

    /// The launch that has just been recorded is this node's, in the replay that `call` asked for.
    pub fn tell_replay(&self, tracker: &Tracker, launch: LaunchId, position: usize, call: &Call) {
        if let Some(captured) = &self.captured {
            captured.tell_replay(tracker, launch);
        }
        tracker.send(Event::Replay { launch, call: call.clone(), node: position as u32 });
    }

    /// Says whether the driver took the function and its arguments.
    pub(super) fn set(
        &self,
        cuda: &Cuda,
        (graph, node): Place,
        (func, kern, ctx): (CUfunction, CUkernel, CUcontext),
        arguments: &[*const u8],
    ) -> bool {
        let Shape { grid: [grid_x, grid_y, grid_z], block: [x, y, z], shared_bytes } = self.shape;
        let parameters = CUDA_KERNEL_NODE_PARAMS {
            func,
            gridDimX: grid_x,
            gridDimY: grid_y,
            gridDimZ: grid_z,
            blockDimX: x,
            blockDimY: y,
            blockDimZ: z,
            sharedMemBytes: shared_bytes,
            kernelParams: arguments.as_ptr() as *mut *mut c_void,
            extra: std::ptr::null_mut(),
            kern,
            ctx,
        };
        // SAFETY: there is an argument for each of the function's parameters.
        unsafe { cuda.cuGraphExecKernelNodeSetParams_v2(graph, node, &parameters) }.is_ok()
    }

    /// Has the program's own kernel run again.
    pub(super) fn restore(&mut self, cuda: &Cuda, place: Place) {
        if self.has_twin {
            let arguments = self.kernel().pointers(&self.arguments);
            self.has_twin = !self.set(cuda, place, self.original, &arguments);
        }
    }
}
