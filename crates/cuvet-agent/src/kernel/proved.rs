//! A launch that is proved to stay in bounds, and so runs the program's own kernel.

use cuvet_ledger::event::{Call, LaunchId, Memory};
use cuvet_prover::Launch;

use super::request::{Request, Shape};
use crate::memory::State;

impl Request<'_> {
    /// Records the launch as checked, if it can be proved safe.
    pub fn proved(&self, call: &Call) -> Option<LaunchId> {
        let (prover, Shape { grid, block, shared_bytes }) =
            (self.kernel.prover.as_ref().filter(|it| !it.has_given_up())?, self.shape);
        let launch = {
            let state = &mut *self.tracker().state();
            let arguments = prover.arguments(self.arguments, |address| self.buffer(state, address));
            Launch { grid, block, shared_bytes, arguments: arguments.collect() }
        };
        let is_proved = prover.proves(&self.kernels.compiler.cache, &launch);
        is_proved.then(|| self.record(&mut self.tracker().state_as_is(), call.clone(), true))
    }

    /// The bounds of the live buffer that a pointer is in or ends, unless a graph has settled others.
    fn buffer(&self, state: &mut State, address: u64) -> Option<(u64, u64)> {
        if let Some(root) = self.settled.iter().find(|it| it.address == address) {
            return Some((root.low, root.high));
        }
        let (start, buffer) = state.buffers.at_or_ending_at(address)?;
        if buffer.memory == Memory::Foreign
            || !state.buffers.is_reachable(&buffer, self.context.device)
        {
            return None;
        }
        if address != start && !buffer.is_joinable() {
            state.note_shifted_root(address, (start, buffer.end));
        }
        Some((start, buffer.end))
    }
}
