//! Changes to the shadow state that wait their turn.
//!
//! What a marked launch touched is known only once it has finished, and the program does not wait for
//! that. So its change to the shadow state is **deferred**, and every later change is deferred behind
//! it. The state thus goes through the same steps as if each launch had been waited for, only later.

use std::collections::VecDeque;

use cuvet_driver::CUcontext;

use crate::marks::{Ticket, Touched};

/// A marked launch that may still be running.
pub struct Running {
    pub ticket: Ticket,
    pub context: CUcontext,
    /// It may wait for work that is not queued yet.
    pub may_wait: bool,
}

/// Gets what its launch touched, if it has a launch and that is known.
pub type Change<State> = Box<dyn FnOnce(&mut State, Option<Touched>) + Send>;

pub struct Deferred<State> {
    changes: VecDeque<(Option<Running>, Change<State>)>,
    /// How many have been taken.
    taken: u64,
    launches: usize,
}

impl<State> Default for Deferred<State> {
    fn default() -> Self {
        Self { changes: VecDeque::new(), taken: 0, launches: 0 }
    }
}

impl<State> Deferred<State> {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// How many marked launches are among them.
    pub fn launches(&self) -> usize {
        self.launches
    }

    /// The positions of the changes, among all that were ever deferred.
    pub fn positions(&self) -> std::ops::Range<u64> {
        self.taken..self.taken + self.changes.len() as u64
    }

    pub fn push(&mut self, launch: Option<Running>, change: Change<State>) {
        self.launches += usize::from(launch.is_some());
        self.changes.push_back((launch, change));
    }

    /// The launch that holds up all the changes.
    pub fn first_launch(&self) -> Option<&Running> {
        self.changes.front()?.0.as_ref()
    }

    /// The first change, unless its launch is still running. With `is_abandoned` it is taken anyway.
    pub fn take(&mut self, is_abandoned: bool) -> Option<(Change<State>, Option<Touched>)> {
        if !is_abandoned && self.first_launch().is_some_and(|it| !it.ticket.is_ready()) {
            return None;
        }
        let (launch, change) = self.changes.pop_front()?;
        self.taken += 1;
        self.launches -= usize::from(launch.is_some());
        Some((change, launch.filter(|_| !is_abandoned).map(|it| it.ticket.read())))
    }
}
