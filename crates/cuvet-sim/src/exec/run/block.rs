//! The warps of one block, and their barriers.

use super::warp::{Arrival, Status, Warp};
use super::{Context, Window};
use crate::exec::code::Stop;
use crate::exec::lanes::{ALL, Line, WARP};
use crate::exec::{FaultKind, Region};

const BARRIERS: usize = 16;
/// Stands for `barrier.cluster`. A barrier's own number has only 32 bits.
pub(in crate::exec) const CLUSTER_BARRIER: u64 = 1 << 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    Finished,
    Working,
    /// Every warp that can run is spinning.
    Stalled,
    /// Every warp is at the cluster's barrier.
    AwaitsCluster,
}

#[derive(Clone, Copy, Default)]
struct Gathering {
    warps: usize,
    /// `None` for all that have not finished.
    expected_warps: Option<usize>,
    true_votes: u32,
    votes: u32,
}

struct Resident<'a> {
    warp: Box<Warp<'a>>,
    waits_at: Option<usize>,
}

/// A block's state. It is reused for block after block, and so are its warps: without barriers, one
/// warp's registers serve the whole grid and stay in the cache.
pub(super) struct Block<'a> {
    id: [u32; 3],
    threads: usize,
    shared: Vec<Line>,
    shared_bytes: u64,
    started: usize,
    finished: usize,
    resident: Vec<Resident<'a>>,
    idle: Vec<Resident<'a>>,
    barriers: [Gathering; BARRIERS],
    /// A bit for each barrier at which some warp has arrived.
    open: u32,
}

impl<'a> Block<'a> {
    pub fn new(threads: usize, shared_bytes: u64) -> Self {
        Block {
            id: [0; 3],
            threads,
            shared: Line::fresh(shared_bytes as usize),
            shared_bytes,
            started: 0,
            finished: 0,
            resident: Vec::new(),
            idle: Vec::new(),
            barriers: Default::default(),
            open: 0,
        }
    }

    pub fn start(&mut self, id: [u32; 3]) {
        (self.id, self.started, self.finished) = (id, 0, 0);
        if self.open != 0 {
            (self.barriers, self.open) = Default::default();
        }
    }

    fn warps(&self) -> usize {
        self.threads.div_ceil(WARP)
    }

    pub fn shared(&mut self) -> Region {
        let (start, host) = (Window::Shared.base(), self.shared.as_mut_ptr().cast());
        Region { start, len: self.shared_bytes, host, writable: true }
    }

    pub fn pass_cluster_barrier(&mut self) {
        for resident in &mut self.resident {
            resident.waits_at = None;
            resident.warp.release(0, 0);
        }
    }

    /// Gives each warp a turn.
    pub fn run(&mut self, context: &mut Context<'a>) -> Result<Progress, Stop> {
        context.block = self.id;
        context.shared = self.shared();
        let (mut works, mut spins) = (false, false);
        let mut index = 0;
        while index < self.resident.len() || self.start_warp(context) {
            let resident = &mut self.resident[index];
            index += 1;
            if resident.waits_at.is_some() {
                continue;
            }
            match resident.warp.run(context)? {
                Status::Spinning => {
                    spins = true;
                    continue;
                }
                Status::Paused => {}
                Status::Finished => {
                    index -= 1;
                    self.idle.push(self.resident.remove(index));
                    self.finished += 1;
                }
                Status::AtBarrier(arrival) => self.arrive(context, index - 1, arrival)?,
            }
            works = true;
            self.open_barriers();
        }
        match self.resident.first() {
            None => Ok(Progress::Finished),
            Some(_) if works => Ok(Progress::Working),
            Some(_) if spins => Ok(Progress::Stalled),
            Some(_)
                if self.resident.iter().all(|it| it.waits_at == Some(CLUSTER_BARRIER as usize)) =>
            {
                Ok(Progress::AwaitsCluster)
            }
            Some(stuck) => {
                context.warp = stuck.warp.index;
                Err(context.fail(FaultKind::BarrierDeadlock, stuck.warp.first_lane()))
            }
        }
    }

    fn start_warp(&mut self, context: &Context<'a>) -> bool {
        if self.started == self.warps() {
            return false;
        }
        let new = || Resident { warp: Box::new(Warp::new(&context.kernel.entry)), waits_at: None };
        let mut resident = self.idle.pop().unwrap_or_else(new);
        let absent = ((self.started + 1) * WARP).saturating_sub(self.threads);
        resident.warp.start(self.started, ALL >> absent);
        self.resident.push(resident);
        self.started += 1;
        true
    }

    fn arrive(
        &mut self,
        context: &mut Context,
        index: usize,
        arrival: Arrival,
    ) -> Result<(), Stop> {
        let resident = &mut self.resident[index];
        let id = arrival.id as usize;
        if arrival.id == CLUSTER_BARRIER {
            resident.waits_at = Some(id);
            return Ok(());
        }
        let Some(gathering) = self.barriers.get_mut(id) else {
            return Err(context.fail(FaultKind::Trap(None), resident.warp.first_lane()));
        };
        self.open |= 1 << id;
        gathering.warps += 1;
        gathering.expected_warps = arrival.threads.map(|threads| (threads as usize).div_ceil(WARP));
        gathering.true_votes += arrival.true_votes;
        gathering.votes += arrival.votes;
        if arrival.waits {
            resident.waits_at = Some(id);
        } else {
            resident.warp.release(0, 0);
        }
        Ok(())
    }

    /// Releases the warps at each barrier that is complete.
    fn open_barriers(&mut self) {
        let unfinished = self.warps() - self.finished;
        for id in crate::exec::lanes::lanes(self.open) {
            let gathering = self.barriers[id];
            if gathering.warps < gathering.expected_warps.unwrap_or(unfinished) {
                continue;
            }
            for resident in self.resident.iter_mut().filter(|own| own.waits_at == Some(id)) {
                resident.waits_at = None;
                resident.warp.release(gathering.true_votes, gathering.votes);
            }
            self.barriers[id] = Gathering::default();
            self.open &= !(1 << id);
        }
    }
}
