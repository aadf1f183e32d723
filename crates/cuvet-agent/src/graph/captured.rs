//! The pool's blocks that a kernel was given when a graph captured it.
//!
//! By the time of a replay the pool may have lent their memory out again in other pieces, but the
//! kernel is still meant for these.

use std::sync::atomic::{AtomicU64, Ordering};

use cuvet_abi::Root;
use cuvet_ledger::event::{Event, LaunchId};

use crate::kernel::Kernel;
use crate::memory::Tracker;

/// How many launches have been captured with blocks.
static COUNT: AtomicU64 = AtomicU64::new(0);

pub struct Captured {
    /// By which the ledger knows the blocks.
    id: u64,
    arguments: Vec<u8>,
    roots: Vec<Root>,
}

impl Captured {
    /// `None` if no root is at the start of a block.
    pub fn new(tracker: &Tracker, kernel: &Kernel, arguments: Vec<u8>) -> Option<Self> {
        let state = &mut *tracker.state();
        let roots: Vec<_> = kernel
            .roots(&arguments, &state.buffers)
            .into_iter()
            .filter_map(|it| state.buffers.block_root(it))
            .collect();
        roots.first()?;
        let (id, blocks) = (
            COUNT.fetch_add(1, Ordering::Relaxed) + 1,
            roots.iter().map(|root| root.address).collect(),
        );
        state.journal.send(Event::Captured { id, blocks });
        Some(Self { id, arguments, roots })
    }

    /// A program may give a node other arguments after its capture.
    pub fn is_for(&self, arguments: &[u8]) -> bool {
        self.arguments == arguments
    }

    /// Those whose memory the pool still holds.
    pub fn roots(&self, tracker: &Tracker) -> Vec<Root> {
        let buffers = &tracker.state().buffers;
        self.roots.iter().copied().filter(|it| buffers.is_kept(it.address, it.high)).collect()
    }

    pub fn tell_replay(&self, tracker: &Tracker, launch: LaunchId) {
        tracker.send(Event::ReplayOfCaptured { launch, id: self.id });
    }
}
