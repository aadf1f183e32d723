//! Streams and the work that waits in them.

mod capture;
mod conditional;
mod schedule;
mod signal;
mod submit;
mod transfer;
mod work;

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use cuvet_driver::*;

pub use capture::{Capture, Frontier};
pub use conditional::{Condition, Conditional, Control};
pub use signal::Signal;
pub use transfer::{Fill, Place, Side, Transfer};
pub use work::{HostCall, KernelLaunch, Work};

use crate::machine::new_handle;
use crate::memory::Memory;
use crate::random::Random;

/// The moment when a stream has finished its first `count` pieces of work.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub stream: CUstream,
    count: u64,
}

/// When a record of an event was reached.
pub type Stamp = Arc<OnceLock<Instant>>;

pub struct Event {
    pub context: CUcontext,
    pub flags: u32,
    pub record: Record,
}

#[derive(Clone)]
pub enum Record {
    Never,
    Queued(Mark, Stamp),
    Captured(Frontier),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StreamKind {
    Legacy,
    /// Takes turns with the legacy stream.
    Blocking,
    NonBlocking,
}

pub struct Stream {
    pub context: CUcontext,
    /// Null, or the part of the context that the stream belongs to.
    pub green: CUgreenCtx,
    pub kind: StreamKind,
    pub priority: i32,
    pub attributes: HashMap<u32, [u64; 8]>,
    pub capture: Option<Frontier>,
    waiting: VecDeque<Task>,
    submitted: u64,
    finished: u64,
    /// A destroyed stream stays until its work is done.
    destroyed: bool,
}

struct Task {
    after: Vec<Mark>,
    work: Work,
}

impl Stream {
    pub fn new(context: CUcontext, kind: StreamKind, priority: i32) -> Self {
        let waiting = VecDeque::new();
        let (submitted, finished) = (0, 0);
        Self {
            context,
            green: CUgreenCtx::NULL,
            kind,
            priority,
            attributes: HashMap::new(),
            capture: None,
            waiting,
            submitted,
            finished,
            destroyed: false,
        }
    }

    fn is_running(&self) -> bool {
        self.finished + (self.waiting.len() as u64) < self.submitted
    }
}

pub struct Queues {
    streams: HashMap<CUstream, Stream>,
    /// Streams with unfinished work, in the order of their making, so that a seed repeats.
    busy: BTreeSet<CUstream>,
    unfinished: usize,
    /// Kernels, copies and fills that are running now.
    running_on_device: usize,
    pub running_host_functions: usize,
    /// Each stream's last kernel, until the host has seen it finish.
    pub unawaited_launches: HashMap<CUstream, Mark>,
    pub random: Random,
    has_watcher: bool,
}

impl Queues {
    pub fn new(seed: u64) -> Self {
        Self {
            streams: HashMap::new(),
            busy: BTreeSet::new(),
            unfinished: 0,
            running_on_device: 0,
            running_host_functions: 0,
            unawaited_launches: HashMap::new(),
            random: Random(seed),
            has_watcher: false,
        }
    }

    pub fn reseed(&mut self, seed: u64) {
        self.random = Random(seed);
    }

    pub fn add(&mut self, stream: Stream) -> CUstream {
        let handle = CUstream(new_handle());
        self.streams.insert(handle, stream);
        handle
    }

    pub fn get(&mut self, handle: CUstream) -> crate::failure::Outcome<&mut Stream> {
        let stream = self.streams.get_mut(&handle).filter(|stream| !stream.destroyed);
        Ok(stream.ok_or(CUDA_ERROR_INVALID_HANDLE)?)
    }

    pub fn destroy(&mut self, handle: CUstream) {
        match self.streams.get_mut(&handle) {
            Some(stream) if self.busy.contains(&handle) => stream.destroyed = true,
            _ => drop(self.streams.remove(&handle)),
        }
    }

    /// The streams that `wanted` picks, in the order of their making.
    pub fn select(&self, wanted: impl Fn(&Stream) -> bool) -> BTreeSet<CUstream> {
        let found = self.streams.iter().filter(|(_, stream)| !stream.destroyed && wanted(stream));
        found.map(|(handle, _)| *handle).collect()
    }

    pub fn remove_context(&mut self, context: CUcontext) {
        for handle in self.select(|stream| stream.context == context) {
            self.destroy(handle);
        }
    }

    pub fn has_passed(&self, mark: Mark) -> bool {
        self.streams.get(&mark.stream).is_none_or(|stream| stream.finished >= mark.count)
    }

    /// The end of the work in each busy stream that `wanted` picks.
    pub fn ends(&self, wanted: impl Fn(CUstream, &Stream) -> bool) -> Vec<Mark> {
        let busy = self.busy.iter().map(|handle| (*handle, &self.streams[handle]));
        busy.filter(|(handle, stream)| wanted(*handle, stream))
            .map(|(handle, stream)| Mark { stream: handle, count: stream.submitted })
            .collect()
    }

    /// All that new work in a stream would follow: its own, and by the legacy stream's rule others'.
    pub fn predecessors(&self, handle: CUstream) -> Vec<Mark> {
        use StreamKind::{Blocking, Legacy};
        let Some(own) = self.streams.get(&handle) else { return Vec::new() };
        self.ends(|other_handle, other| {
            let in_turn = matches!((own.kind, other.kind), (Legacy, Blocking) | (Blocking, Legacy));
            other_handle == handle
                || (in_turn && (other.context, other.green) == (own.context, own.green))
        })
    }

    /// What the host waits for when it waits for a stream.
    pub fn awaited_by(&self, handle: CUstream) -> Vec<Mark> {
        match self.streams.get(&handle) {
            Some(stream) if stream.kind == StreamKind::Legacy => self.predecessors(handle),
            Some(stream) => vec![Mark { stream: handle, count: stream.submitted }],
            None => Vec::new(),
        }
    }

    /// Streams whose next piece of work can start.
    fn ready(&self, memory: &Memory) -> Vec<CUstream> {
        let can_start = |handle: &CUstream| {
            let stream = &self.streams[handle];
            let is_free = |task: &Task| {
                task.after.iter().all(|mark| self.has_passed(*mark))
                    && !matches!(task.work, Work::Signal(signal) if signal.blocks(memory))
            };
            !stream.is_running() && stream.waiting.front().is_some_and(is_free)
        };
        self.busy.iter().copied().filter(can_start).collect()
    }

    fn finish_one(&mut self, handle: CUstream) {
        let Some(stream) = self.streams.get_mut(&handle) else { return };
        stream.finished += 1;
        self.unfinished -= 1;
        if stream.finished == stream.submitted {
            self.busy.remove(&handle);
            if stream.destroyed {
                self.streams.remove(&handle);
            }
        }
    }
}
