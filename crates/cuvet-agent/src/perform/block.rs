//! Blocks that pools in the program announce. These calls have no driver behind them.

use cuvet_driver::{CUDA_SUCCESS, CUcontext, CUresult};
use cuvet_ledger::event::{Event, Memory, Release};

use crate::context::Contexts;
use crate::invocation::{Invocation, Text};
use crate::memory::{Buffer, State, Tracker};
use crate::operation::Block;

pub fn perform(
    tracker: &Tracker,
    contexts: &Contexts,
    operation: &Block,
    call: &mut Invocation,
) -> CUresult {
    let pooled = |address: u64, bytes| {
        let device = contexts.current().map_or(0, |context| context.device);
        Buffer::new(address.saturating_add(bytes), Memory::PoolBlock, device, CUcontext::NULL)
    };
    match *operation {
        Block::Range { address, bytes } => {
            let range = pooled(address, bytes);
            tracker.state().buffers.add_pool(address, range);
        }
        Block::Lend { address, bytes, pool, name } => {
            let (block, name) = (pooled(address, bytes), name.read().or_else(|| pool.read()));
            let (described, mut state) = (call.described(), tracker.state());
            state.allocate(described, address, block, name);
            tracker.finish_change(state);
        }
        Block::TakeBack { address } => {
            let (described, mut state) = (call.described(), tracker.state());
            let how = Release::PoolBlock;
            state.journal.send(Event::Free { call: described, address, size: None, how });
            state.buffers.take_block(address);
        }
        Block::Stale { copy, address, bytes, is_on_host } => {
            let (described, bytes) = (call.described(), address..address.saturating_add(bytes));
            let State { stale_copies, buffers, journal, .. } = &mut *tracker.state();
            stale_copies.mark_stale((buffers, journal), described, copy, bytes, is_on_host != 0);
        }
        Block::Current { copy, address, bytes } => {
            let State { stale_copies, buffers, journal, .. } = &mut *tracker.state();
            let bytes = address..address.saturating_add(bytes);
            stale_copies.mark_current((buffers, journal), copy, bytes);
        }
        Block::Index { data, dimension, index, extent } => {
            let (call, index) = (call.described(), index as i64);
            tracker.send(Event::HostIndex { call, data, dimension, index, extent });
        }
        Block::Announce { address, bytes, name } => {
            tracker.announce_named_block(address, bytes, name.and_then(Text::read));
        }
        Block::Release { address } => tracker.release_block(address),
    }
    CUDA_SUCCESS
}
