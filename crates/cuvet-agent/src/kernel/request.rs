//! One launch that the program has asked for, by a call or as a node of a graph.

use std::sync::Arc;

use cuvet_abi::Root;
use cuvet_abi::device::{Kind, TRACKED_ROOTS};
use cuvet_abi::marks::Marking;
use cuvet_driver::{CUDA_KERNEL_NODE_PARAMS, CUstream};
use cuvet_ledger::event::{self, Call, LaunchId};

use super::pointers::{ADDRESSES, Pointer};
use super::prepared::Kernel;
use super::registry::Kernels;
use crate::context::Context;
use crate::marks::Reach;
use crate::memory::{Buffers, State, Tracker};

const RECORDED_BYTES: usize = 4096;

#[derive(Clone, Copy)]
pub struct Shape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

impl Shape {
    pub fn of_node(node: &CUDA_KERNEL_NODE_PARAMS) -> Self {
        Self {
            grid: [node.gridDimX, node.gridDimY, node.gridDimZ],
            block: [node.blockDimX, node.blockDimY, node.blockDimZ],
            shared_bytes: node.sharedMemBytes,
        }
    }

    pub fn block_threads(&self) -> u64 {
        self.block.into_iter().map(u64::from).fold(1, u64::saturating_mul)
    }

    pub fn threads(&self) -> u64 {
        self.grid.into_iter().map(u64::from).fold(self.block_threads(), u64::saturating_mul)
    }
}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub kernels: &'a Kernels,
    /// It is current.
    pub context: &'a Arc<Context>,
    pub kernel: &'a Kernel,
    pub arguments: &'a [u8],
    pub shape: Shape,
    pub stream: CUstream,
    /// No other kernel uses the stream's table at the same time, as a graph's branches may.
    pub is_alone: bool,
    /// It is a node of a graph.
    pub is_replayed: bool,
    /// Roots whose bounds a graph has settled, in place of those that the buffers give now.
    pub settled: &'a [Root],
    /// For a twin that keeps a record.
    pub marks: Option<Marks<'a>>,
}

/// Gives the words that tell a twin where to mark the bytes of each of these roots, if it may run.
pub type Marks<'a> = &'a dyn Fn(&[Root]) -> Option<Vec<u64>>;

impl Request<'_> {
    pub(super) fn tracker(&self) -> &'static Tracker {
        self.kernels.tracker
    }

    /// The buffers that its twin can touch, beside variables. `None` where it may be any.
    pub fn reach(&self) -> Option<Vec<(u64, u64)>> {
        let twin = self.kernel.twin.as_ref().filter(|twin| twin.keeps_to_roots)?;
        let mailbox = &self.context.checks(self.tracker()).ok()?.mailbox;
        let (buffers, mut reach) = (&self.tracker().state().buffers, Vec::new());
        for (index, Pointer { address, is_sure }) in
            twin.pointers(self.arguments, buffers).into_iter().enumerate()
        {
            if !is_sure {
                return None;
            }
            let root = buffers.root(address, self.context.device, mailbox)?;
            reach.push(self.reach_of(root, index < TRACKED_ROOTS, buffers)?);
        }
        Some(reach)
    }

    /// What a root can reach without a finding. `None` where that may be anything.
    pub(super) fn reach_of(
        &self,
        root: Root,
        is_tracked: bool,
        buffers: &Buffers,
    ) -> Option<(u64, u64)> {
        match root.kind {
            Kind::Start => Some((root.low, root.high)),
            Kind::StartOrEnd if is_tracked && self.is_alone => {
                Some((buffers.containing(root.address - 1)?.0, root.high.max(root.address)))
            }
            _ => None,
        }
    }

    /// The buffers that a twin with marks probably touches.
    pub fn expected_buffers(&self, marking: &Marking) -> Vec<Reach> {
        let (buffers, mut unrooted) = (&self.tracker().state().buffers, marking.unrooted);
        let mut expected = Vec::new();
        let mut expect = |address, planes| {
            expected
                .extend(buffers.containing(address).map(|(start, it)| ((start, it.end), planes)));
        };
        let pointers =
            self.kernel.twin.iter().flat_map(|twin| twin.pointers(self.arguments, buffers));
        for (Pointer { address, is_sure }, &planes) in pointers.zip(&marking.rooted) {
            expect(address, planes);
            unrooted |= if is_sure { 0 } else { planes };
        }
        if unrooted != 0 {
            let words = self.arguments.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
            words.filter(|word| ADDRESSES.contains(word)).for_each(|word| expect(word, unrooted));
        }
        expected
    }

    /// Records that the program's own kernel is about to run.
    pub fn unchecked(&self, call: Call) -> LaunchId {
        // Blocks that it takes from the device heap go unrecorded.
        if self.kernel.twin.as_ref().is_some_and(|twin| twin.uses_heap) {
            self.tracker().note_unlisted_memory();
        }
        self.record(&mut self.tracker().state_as_is(), call, false)
    }

    pub(super) fn record(&self, state: &mut State, call: Call, rewritten: bool) -> LaunchId {
        state.launches += 1;
        let launch = event::Launch {
            id: state.launches,
            call,
            kernel: self.kernel.id,
            device: self.context.device,
            stream: self.stream.0 as u64,
            grid: self.shape.grid,
            block: self.shape.block,
            shared_bytes: self.shape.shared_bytes,
            stack_limit: self.context.stack_limit(),
            rewritten,
            arguments: Vec::new(),
        };
        state
            .journal
            .send_launch(&launch, &self.arguments[..self.arguments.len().min(RECORDED_BYTES)]);
        state.launches
    }
}
