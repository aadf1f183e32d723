//! Nodes that misuse what a graph allocates. The agent knows the graph's edges, and so says which
//! allocations a node may not use.

use crate::event::{GraphMemory, GraphMemoryTransfer, LaunchId, Lifetime, Memory};
use crate::finding::{BadTransfer, Problem, Side, Target};
use crate::{Buffer, Freed, Launched, Ledger, likely};

impl Launched {
    /// The allocation at this address, if the launch is of a node that may not use it.
    pub(crate) fn absent_at(&self, address: u64) -> Option<Target> {
        self.absent.iter().find(|it| it.owns(address)).cloned().map(absent)
    }
}

impl Ledger {
    pub(crate) fn absent_memory(&mut self, launch: LaunchId, memory: GraphMemory) {
        let buffer = self.buffer_of(memory);
        if let Some(launch) = self.history.find(launch) {
            launch.absent.push(buffer);
        }
    }

    pub(crate) fn graph_memory_transfer(&mut self, transfer: GraphMemoryTransfer) {
        let GraphMemoryTransfer { call, replay, extent, is_source, is_fill, memory } = transfer;
        let side = match (is_source, is_fill) {
            (true, _) => Side::CopyFrom,
            (false, true) => Side::Fill,
            (false, false) => Side::CopyTo,
        };
        let is_live = memory.lifetime == Lifetime::Live;
        let (call, buffer) = (self.stacks.site(call), self.buffer_of(memory));
        let target = if is_live {
            let bounds = (buffer.address, buffer.end());
            Target::Outside { bounds, buffer: Some(buffer), lands_in: None }
        } else {
            absent(buffer)
        };
        let replay = replay.map(|(node, replay)| (node, self.stacks.site(replay)));
        let (address, size, kind) = (extent.address, extent.size, target.kind());
        let likely_cause = likely::of_transfer(address, size, &target);
        let problem =
            BadTransfer { likely_cause, call: call.clone(), side, address, size, target, replay };
        self.blame(&call, kind, Problem::Transfer(problem));
    }

    fn buffer_of(&mut self, memory: GraphMemory) -> Buffer {
        let GraphMemory { address, size, device, allocated, lifetime } = memory;
        let freed = match lifetime {
            Lifetime::Freed(call) => {
                Some(Freed { call: self.stacks.site(call), discarded: false, at: self.tick })
            }
            Lifetime::Unallocated | Lifetime::Live => None,
        };
        Buffer {
            address,
            size,
            header: 0,
            memory: Memory::StreamOrdered,
            device,
            name: None,
            allocated: self.stacks.site(allocated),
            freed,
            born: self.tick,
            misfreed: false,
            is_shielded: false,
        }
    }
}

fn absent(buffer: Buffer) -> Target {
    if buffer.is_live() { Target::Unallocated(buffer) } else { Target::Freed(buffer) }
}
