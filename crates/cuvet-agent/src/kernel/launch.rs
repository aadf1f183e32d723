//! Launches a kernel's twin in its place, with the bounds of its pointers.

use std::sync::atomic::Ordering;

use cuvet_driver::{CUDA_SUCCESS, CUfunction, CUresult, CUstream};
use cuvet_ledger::event::{self, Call, Event, LaunchId, Memory};
use cuvet_ptx::check::abi::{Kind, LaunchHeader, NULL_PAGE, Root, TRACKED_ROOTS};
use smallvec::SmallVec;

use super::Kernel;
use crate::agent::{Agent, State, lock};
use crate::context::{Checks, Context};
use crate::memory::Buffer;

const RECORDED_BYTES: usize = 4096;
/// Half of the mailbox's log of allocations, which makes up for what a table lacks.
const MOST_LAG: u64 = 128;

#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub agent: &'a Agent,
    pub context: &'a Context,
    pub kernel: &'a Kernel,
    pub arguments: &'a [u8],
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub stream: CUstream,
    /// No other kernel uses the stream's table at the same time, as a graph's branches may.
    pub is_alone: bool,
    /// Roots whose bounds were settled when a graph captured the launch.
    pub captured: &'a [Root],
    /// For a twin that keeps a record.
    pub marks: Option<Marks<'a>>,
}

/// Gives the words that tell a twin where to mark the bytes of each of these roots, if it may run.
pub type Marks<'a> = &'a dyn Fn(&[Root]) -> Option<Vec<u64>>;

pub struct Started {
    pub id: LaunchId,
    pub result: CUresult,
    /// The twin runs, and not the program's own kernel.
    pub is_twin: bool,
}

impl Launch<'_> {
    /// `submit` queues the twin with these arguments, or without them the program's own kernel. That
    /// runs if the twin cannot, or fails as it would without cuvet.
    pub fn start(
        &self,
        call: &Call,
        mut submit: impl FnMut(Option<(CUfunction, &[*const u8])>) -> CUresult,
    ) -> Started {
        if let Some(id) = self.checked(call, |twin, words| submit(Some((twin, words))).is_ok()) {
            return Started { id, result: CUDA_SUCCESS, is_twin: true };
        }
        let (id, result) = (self.unchecked(call.clone()), submit(None));
        if !result.is_ok() {
            self.agent.send(Event::LaunchRefused { launch: id });
        }
        Started { id, result, is_twin: false }
    }

    /// The buffers that its twin can touch, beside variables. `None` where it may be any.
    pub fn reach(&self) -> Option<Vec<(u64, u64)>> {
        let twin = self.kernel.twin.as_ref().filter(|twin| twin.keeps_to_roots)?;
        let mailbox = &self.context.checks(self.agent).ok()?.mailbox;
        let (buffers, mut reach) = (&self.agent.state().buffers, Vec::new());
        for (index, address) in twin.pointers(self.arguments).enumerate() {
            let root = buffers.root(address, self.context.device, mailbox)?;
            reach.push(match root.kind {
                Kind::Start => (root.low, root.high),
                Kind::StartOrEnd if index < TRACKED_ROOTS && self.is_alone => {
                    (buffers.containing(address - 1)?.0, root.high.max(address))
                }
                _ => return None,
            });
        }
        Some(reach)
    }

    /// Records that the program's own kernel is about to run.
    pub fn unchecked(&self, call: Call) -> LaunchId {
        // Blocks that it takes from the device heap go unrecorded.
        if self.kernel.twin.as_ref().is_some_and(|twin| twin.uses_heap) {
            self.agent.open_world();
        }
        self.record(&mut self.agent.unsettled_state(), call, false)
    }

    fn record(&self, state: &mut State, call: Call, rewritten: bool) -> LaunchId {
        state.launches += 1;
        let launch = event::Launch {
            id: state.launches,
            call,
            kernel: self.kernel.id,
            device: self.context.device,
            stream: self.stream.0 as u64,
            grid: self.grid,
            block: self.block,
            shared_bytes: self.shared_bytes,
            stack_limit: self.context.stack_limit.load(Ordering::Relaxed),
            rewritten,
            arguments: Vec::new(),
        };
        state
            .journal
            .send_launch(&launch, &self.arguments[..self.arguments.len().min(RECORDED_BYTES)]);
        state.launches
    }

    /// `submit` gets the twin and its arguments, and says whether the driver took them.
    pub fn checked(
        &self,
        call: &Call,
        submit: impl FnOnce(CUfunction, &[*const u8]) -> bool,
    ) -> Option<LaunchId> {
        let Self { agent, context, kernel, arguments, stream, .. } = *self;
        let threads =
            self.block.iter().fold(1, |count: u64, &side| count.saturating_mul(side.into()));
        let twin = kernel.twin.as_ref().filter(|twin| threads <= twin.max_threads)?;
        let checks = context.checks(agent).ok()?;
        twin.copy_attributes(agent);
        let need =
            twin.stack.map(|need| need.for_limit(context.stack_limit.load(Ordering::Relaxed)));
        let (stack_limit, real_limit) = need.unwrap_or_default();
        context.raise_stack_limit(&agent.cuda, real_limit).ok()?;
        let device = agent.devices().get(context.device as usize);
        let reaches_host = device.is_some_and(|device| device.reaches_pageable_memory);

        // Held until the launch is queued, so that it follows the table that was written for it.
        let table = context.table(&agent.cuda, stream);
        let mut table = lock(&table);
        let mut state = agent.state();
        let mut roots: SmallVec<[_; 8]> = (twin.pointers(arguments))
            .map(|address| match self.captured.iter().find(|it| it.address == address) {
                Some(&captured) => captured,
                None => root(agent, &mut state, call, address, context, checks, reaches_host),
            })
            .collect();
        let lag_for = |kind| match kind {
            Kind::Start => u64::MAX,
            Kind::StartOrEnd => MOST_LAG,
            _ => state.buffers.tolerated_lag().min(MOST_LAG),
        };
        let kinds =
            roots.iter().map(|root| root.kind).chain(twin.needs_table.then_some(Kind::Loaded));
        let (version, lag) = (state.buffers.version, kinds.map(lag_for).min().unwrap_or(u64::MAX));
        let is_due = table.version.is_none_or(|written| version - written > lag);
        let buffers =
            is_due.then(|| (checks.mailbox.allocations(), state.buffers.table(context.device)));
        let launch = self.record(&mut state, call.clone(), true);
        drop(state);

        let is_written = buffers.is_none_or(|(allocations, buffers)| {
            let written = agent.cuda.outside_capture(|| {
                table.write(agent, stream, checks.state, allocations, &buffers)
            });
            table.version = written.ok().map(|()| version);
            table.version.is_some()
        });
        let mut tracked = 0;
        for (index, root) in roots.iter_mut().enumerate().filter(|(_, root)| root.kind.is_tracked())
        {
            // Only a table that is up to date can tell any one buffer from two.
            let is_told_apart = root.kind == Kind::StartOrEnd || table.version == Some(version);
            if index < TRACKED_ROOTS && is_told_apart && self.is_alone {
                tracked |= 1 << index
            } else {
                root.kind = Kind::Untracked
            }
        }
        let open_world =
            twin.is_open_world || reaches_host || agent.is_open_world.load(Ordering::Relaxed);
        let header = LaunchHeader {
            table: table.address,
            kernel: kernel.id,
            launch,
            open_world,
            tracked,
            stack_limit,
        };
        let windows = LaunchHeader::WORDS + 3 * roots.len();
        let mut words = SmallVec::<[u64; 64]>::new();
        words.extend(header.words());
        words.extend(roots.iter().enumerate().flat_map(|(index, root)| root.words(index)));
        words.extend(twin.windows.iter().flat_map(|window| window.words(&roots[window.root])));
        words.extend([0; 2]);
        let marks = self.marks.map(|marks| marks(&roots));
        let mut pointers = kernel.pointers(arguments);
        pointers.extend([words.as_ptr().cast::<u8>(), words[windows..].as_ptr().cast()]);
        pointers.extend(marks.iter().flatten().map(|marks| marks.as_ptr().cast()));
        let is_launched = is_written && marks != Some(None) && submit(twin.function, &pointers);
        if !is_launched {
            agent.send(Event::LaunchRefused { launch });
        }
        is_launched.then_some(launch)
    }
}

fn root(
    agent: &Agent,
    state: &mut State,
    call: &Call,
    address: u64,
    context: &Context,
    checks: &Checks,
    reaches_host: bool,
) -> Root {
    if let Some(root) = state.buffers.root(address, context.device, &checks.mailbox) {
        let is_whole = |(_, buffer): (u64, Buffer)| buffer.memory != Memory::PoolBlock;
        if root.kind == Kind::Shifted
            && state.buffers.containing(address).is_some_and(is_whole)
            && let Some(what) = state.carving.note_root(address, (root.low, root.high))
        {
            state.journal.send(Event::Limitation { what });
        }
        return root;
    }
    let known = state.buffers.containing(address).map(|(start, buffer)| (start, buffer.end));
    let (low, high) =
        match agent.cuda.range(address).map(|(start, size)| (start, start.saturating_add(size))) {
            Some((start, end)) if (start..end).contains(&address) => {
                if known.is_none_or(|(low, high)| start < low || end > high) {
                    agent.open_world();
                    state.allocate(
                        call.clone(),
                        start,
                        Buffer::new(end, Memory::Foreign, context.device, context.handle),
                        None,
                    );
                }
                (start, end)
            }
            None if !reaches_host => {
                return state.buffers.stray_root(address, context.device, &checks.mailbox);
            }
            // Memory whose extent nobody can say.
            _ => (NULL_PAGE, 1 << 55),
        };
    Root { address, kind: Kind::Untracked, low, high }
}
