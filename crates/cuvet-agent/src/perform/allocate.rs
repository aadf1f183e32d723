//! Operations that give the program memory.

use cuvet_driver::*;
use cuvet_ledger::event::{Event, Memory};

use super::graph::note_captured;
use crate::agent::Agent;
use crate::invocation::{Argument, Invocation, Place};
use crate::memory::Buffer;
use crate::operation::Allocate;

/// A larger allocation may have left no room for the checks' state, until the program frees it.
const MAX_EARLY_BYTES: u64 = 4 << 30;

/// What a call asked for.
#[derive(Clone, Copy)]
struct Asked {
    size: u64,
    memory: Memory,
    padding: u32,
    pool: CUmemoryPool,
}

impl Asked {
    fn new(size: u64, memory: Memory) -> Self {
        Self { size, memory, padding: 0, pool: CUmemoryPool::NULL }
    }
}

pub fn perform(agent: &Agent, operation: Allocate, call: &mut Invocation) -> CUresult {
    let tracker = agent.tracker;
    match operation {
        Allocate::Plain { address, bytes, memory } => padded(agent, address, bytes, memory, call),
        Allocate::Pitched { address, pitch, width, height } => {
            let result = with_room(agent, call);
            let pitch = if result.is_ok() { pitch.output() } else { width };
            let asked = Asked::new(pitch.saturating_mul(height), Memory::Pitched);
            record(agent, result, || address.output(), asked, call)
        }
        // The memory comes at each of the graph's replays.
        Allocate::InStream { address, bytes, stream, .. } if tracker.is_capturing(stream) => call
            .forward_then(|call| {
                let range = (address.output(), address.output() + bytes.get() as u64);
                tracker.state().graph_addresses.insert(range);
                note_captured(agent.graphs, stream, call);
            }),
        Allocate::InStream { address, bytes, pool: None, .. } => {
            padded(agent, address, bytes, Memory::StreamOrdered, call)
        }
        // The pool may have a limit, which padding would count towards.
        Allocate::InStream { address, bytes, pool: Some(pool), .. } => {
            let asked = Asked { pool, ..Asked::new(bytes.get() as u64, Memory::StreamOrdered) };
            record(agent, with_room(agent, call), || address.output(), asked, call)
        }
        Allocate::InPlace { address, bytes, memory } => call.forward_then(|call| {
            _ = record(agent, CUDA_SUCCESS, || address, Asked::new(bytes, memory), call);
        }),
        Allocate::Import { address } => {
            call.forward_then(|call| import(agent, address.output(), call))
        }
        Allocate::Physical { .. } | Allocate::Array => with_room(agent, call),
        Allocate::Alias { address, pointer } => call.forward_then(|_| {
            if address.output() != pointer {
                tracker.note_unlisted_memory();
            }
        }),
        Allocate::Unlisted => {
            tracker.expect_unseen_allocations();
            call.forward()
        }
    }
}

/// Frees what the agent can do without, and says whether there was any.
fn make_room(agent: &Agent) -> bool {
    agent.tracker.empty_quarantine() | agent.watch.is_some_and(|watch| watch.give_back())
}

/// Forwards the call, and again without what cuvet holds if that left it no room.
pub fn with_room(agent: &Agent, call: &mut Invocation) -> CUresult {
    match call.forward() {
        CUDA_ERROR_OUT_OF_MEMORY if make_room(agent) => call.forward(),
        result => result,
    }
}

fn padded(
    agent: &Agent,
    address: Place<u64>,
    bytes: Argument<usize>,
    memory: Memory,
    call: &mut Invocation,
) -> CUresult {
    let mut asked = Asked::new(bytes.get() as u64, memory);
    asked.padding = agent.tracker.state().padding.for_size(asked.size, memory);
    call.replace(bytes, asked.size + u64::from(asked.padding));
    let mut result = call.forward();
    call.restore();
    if result == CUDA_ERROR_OUT_OF_MEMORY && (make_room(agent) || asked.padding > 0) {
        asked.padding = 0;
        result = call.forward();
    }
    record(agent, result, || address.output(), asked, call)
}

/// An import may be opened more than once.
fn import(agent: &Agent, address: u64, call: &mut Invocation) {
    if agent.tracker.state().buffers.starting_at(address).is_some() {
        return;
    }
    match agent.cuda.range(address) {
        Some((start, size)) => {
            _ = record(agent, CUDA_SUCCESS, || start, Asked::new(size, Memory::Imported), call);
        }
        None => agent.tracker.note_unlisted_memory(),
    }
}

/// Records what came of the call, and returns `result`.
fn record(
    agent: &Agent,
    result: CUresult,
    start: impl FnOnce() -> u64,
    Asked { size, memory, padding, pool }: Asked,
    call: &mut Invocation,
) -> CUresult {
    let start = if result.is_ok() { start() } else { 0 };
    let current = agent.contexts.current();
    let is_early = result.is_ok()
        && size < MAX_EARLY_BYTES
        && !matches!(memory, Memory::Managed | Memory::Pinned);
    if let Some(context) = current.as_ref().filter(|_| is_early) {
        context.prepare_checks(agent.tracker);
    }
    let (mut device, mut context) =
        current.map_or((0, CUcontext::NULL), |context| (context.device, context.owner().handle));
    if matches!(memory, Memory::StreamOrdered | Memory::Mapped) {
        context = CUcontext::NULL;
    }
    // A pool may be another device's.
    if memory == Memory::StreamOrdered && result.is_ok() && agent.cuda.devices().len() > 1 {
        device = agent.cuda.owner(start).unwrap_or(device);
    }
    let mut state = agent.tracker.state();
    let described = call.describe(&mut state.journal);
    if result.is_ok() || size == 0 {
        let buffer = Buffer::new(start.saturating_add(size), memory, device, context);
        let is_on_host = state.host_pools.contains(&pool);
        let buffer = Buffer { padding, owner: pool.0, is_on_host, ..buffer };
        state.padding.allocated(start, &buffer);
        state.allocate(described, start, buffer, None);
    } else {
        state.journal.send(Event::AllocationFailed { call: described, size, memory });
    }
    agent.tracker.finish_change(state);
    result
}
