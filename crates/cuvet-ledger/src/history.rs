//! The latest launches and copies, and which of them are known to have finished.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use crate::event::{Kernel, LaunchId, Unchecked};
use crate::{Buffer, CallSite, Tick};

/// Far more than the driver queues, so a launch is still here when its fault arrives.
const LAUNCHES: usize = 1 << 14;
const TRANSFERS: usize = 1 << 12;
const CAPTURED: usize = 1 << 16;
const STREAMS: usize = 1 << 12;
/// How many launches and copies a finding lists.
const LISTED: usize = 6;

#[derive(Clone, Debug, PartialEq)]
pub struct Launched {
    pub id: LaunchId,
    pub call: CallSite,
    pub kernel: Arc<Kernel>,
    /// The name that the program gave it through a library, as in Kokkos's `parallel_for`.
    pub label: Option<Arc<str>>,
    pub device: u32,
    pub stream: u64,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub stack_limit: u32,
    /// Whether its every access was checked.
    pub checked: bool,
    /// For a graph's node, its position and the call that launched the graph.
    pub replay: Option<(u32, CallSite)>,
    pub(crate) arguments: Vec<u8>,
    /// The captured launch that it replays.
    pub(crate) captured: Option<u64>,
    /// The allocations of its graph that it may not use. One that is not freed is yet to be made.
    pub(crate) absent: Vec<Buffer>,
    pub(crate) faulted: bool,
    pub(crate) tick: Tick,
}

impl Launched {
    /// Whether the user asked not to have it checked.
    pub(crate) fn is_left_out(&self) -> bool {
        self.kernel.unchecked == Some(Unchecked::Skipped)
    }

    /// The index and the value of each parameter of 4 or 8 bytes, taken as a whole number.
    pub(crate) fn integers(&self) -> impl Iterator<Item = (usize, u64)> {
        let value = |&(offset, size): &(u32, u32)| {
            let bytes = self.arguments.get(offset as usize..)?;
            match size {
                4 => Some(u32::from_le_bytes(*bytes.first_chunk()?).into()),
                8 => Some(u64::from_le_bytes(*bytes.first_chunk()?)),
                _ => None,
            }
        };
        let parameters = self.kernel.parameters.iter().enumerate();
        parameters.filter_map(move |(index, parameter)| Some((index, value(parameter)?)))
    }
}

/// A copy or a fill.
#[derive(Clone, Debug, PartialEq)]
pub struct Transfer {
    pub call: CallSite,
    pub size: u64,
    pub(crate) tick: Tick,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Activity {
    Launch(Launched),
    Transfer(Transfer),
}

#[derive(Default)]
pub(crate) struct History {
    launches: VecDeque<Launched>,
    transfers: VecDeque<Transfer>,
    /// The blocks that each captured launch was given, as they were then.
    captured: VecDeque<(u64, Vec<Buffer>)>,
    /// The last successful wait for each device, and for each of its streams.
    waits: HashMap<(u32, Option<u64>), Tick>,
}

/// Appends to a queue that keeps its last `limit` items.
pub(crate) fn remember<T>(queue: &mut VecDeque<T>, limit: usize, item: T) {
    if queue.len() >= limit {
        queue.pop_front();
    }
    queue.push_back(item);
}

impl History {
    pub fn launch(&mut self, launch: Launched) {
        remember(&mut self.launches, LAUNCHES, launch);
    }

    pub fn transfer(&mut self, transfer: Transfer) {
        remember(&mut self.transfers, TRANSFERS, transfer);
    }

    pub fn capture(&mut self, id: u64, blocks: Vec<Buffer>) {
        remember(&mut self.captured, CAPTURED, (id, blocks));
    }

    pub fn blocks_captured(&self, launch: &Launched) -> &[Buffer] {
        let found = launch.captured.and_then(|id| self.captured.iter().rfind(|it| it.0 == id));
        found.map_or(&[], |(_, blocks)| blocks)
    }

    pub fn synchronize(&mut self, device: u32, stream: Option<u64>, tick: Tick) {
        if self.waits.len() >= STREAMS {
            self.waits.retain(|(_, stream), _| stream.is_none());
        }
        self.waits.insert((device, stream), tick);
    }

    pub fn find(&mut self, id: LaunchId) -> Option<&mut Launched> {
        self.launches.iter_mut().rfind(|launch| launch.id == id)
    }

    /// When this call last copied or filled, up to `latest`.
    pub fn last_transfer_by(&self, call: &CallSite, latest: Tick) -> Option<Tick> {
        self.transfers.iter().rfind(|it| it.tick <= latest && it.call == *call).map(|it| it.tick)
    }

    pub fn remove(&mut self, id: LaunchId) -> Option<Launched> {
        self.launches.remove(self.launches.iter().rposition(|launch| launch.id == id)?)
    }

    /// Oldest first.
    pub fn launches(&self) -> impl DoubleEndedIterator<Item = &Launched> {
        self.launches.iter()
    }

    pub fn has_finished(&self, launch: &Launched) -> bool {
        [None, Some(launch.stream)].into_iter().any(|stream| {
            self.waits.get(&(launch.device, stream)).is_some_and(|&wait| wait > launch.tick)
        })
    }

    /// The last launches and copies before `tick`, oldest first.
    pub fn before(&self, tick: Tick) -> Vec<Activity> {
        let launches = self.launches.iter().rev().filter(|it| it.tick < tick).take(LISTED);
        let transfers = self.transfers.iter().rev().filter(|it| it.tick < tick).take(LISTED);
        let mut all: Vec<_> = (launches.map(|it| (it.tick, Activity::Launch(it.clone()))))
            .chain(transfers.map(|it| (it.tick, Activity::Transfer(it.clone()))))
            .collect();
        all.sort_by_key(|(tick, _)| *tick);
        all.drain(all.len().saturating_sub(LISTED)..).map(|(_, activity)| activity).collect()
    }
}
