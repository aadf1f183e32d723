//! Judges a root's jumps into other live buffers, once all of a launch has been seen.
//!
//! A root that arrives at the first byte of one of the driver's allocations was given an offset to
//! it on purpose, unless it ran on into it from a buffer that touches it. Apart from such
//! allocations, a root may reach one buffer in a launch. For a root at a buffer's start, that must
//! be its own or the one that ends there.

use std::collections::{BTreeMap, HashMap, HashSet};

use crate::coverage::list;
use crate::event::{Cause, DeviceFault, LaunchId, Memory, Observation, RootKind};
use crate::{Buffer, Launched, Ledger, Tick};

/// A program that never waits has its oldest launches judged once this many are open.
const MAX_OPEN: usize = 4096;
const MAX_OFFSETS: usize = 1 << 20;

#[derive(Default)]
pub(crate) struct Jumps {
    open: BTreeMap<LaunchId, Open>,
    /// Each root and the start of an allocation at which it has arrived, in any launch.
    offsets: HashSet<(u64, u64)>,
    /// When a root at a buffer's start last arrived at each allocation.
    arrivals: HashMap<u64, Tick>,
}

#[derive(Default)]
struct Open {
    launch: Option<Launched>,
    /// A wait has covered it since its first jump. That wait may have begun, in another thread,
    /// before the launch did.
    is_awaited: bool,
    /// A bit for each argument root that reached the bounds that it came with.
    home: u32,
    /// By root and its index, then by the start of the buffer reached.
    roots: BTreeMap<(u64, u8), BTreeMap<u64, Observation>>,
}

impl Ledger {
    pub(crate) fn jump(&mut self, seen: Observation) {
        let DeviceFault { launch, cause, root, .. } = seen.fault;
        let Jumps { open, offsets, arrivals } = &mut self.jumps;
        let own = open.entry(launch).or_insert_with(|| Open {
            launch: self.history.find(launch).map(|it| it.clone()),
            ..Open::default()
        });
        if cause == Cause::Home {
            own.home |= 1 << (seen.root_index % 32);
            return;
        }
        if cause == Cause::Arrival {
            offsets.insert((root, seen.reached.0));
            if seen.fault.root_kind == RootKind::Start {
                arrivals.insert(seen.reached.0, self.tick);
            }
        }
        let reached = own.roots.entry((root, seen.root_index)).or_default();
        let first = reached.entry(seen.reached.0).or_insert_with(|| seen.clone());
        if (seen.after, seen.fault.address) < (first.after, first.fault.address) {
            *first = seen;
        }
        if open.len() > MAX_OPEN
            && let Some((_, oldest)) = open.pop_first()
        {
            self.judge_jumps(oldest);
        }
    }

    /// After a wait, or with `is_last` when no more will be heard.
    pub(crate) fn settle_jumps(&mut self, is_last: bool) {
        for (id, mut open) in std::mem::take(&mut self.jumps.open) {
            let is_finished = open.launch.as_ref().is_none_or(|it| self.history.has_finished(it));
            if is_last || (is_finished && std::mem::replace(&mut open.is_awaited, true)) {
                self.judge_jumps(open);
            } else {
                self.jumps.open.insert(id, open);
            }
        }
        if self.jumps.open.is_empty() && self.jumps.offsets.len() > MAX_OFFSETS {
            self.jumps.offsets.clear();
            self.jumps.arrivals.clear();
        }
    }

    fn judge_jumps(&mut self, open: Open) {
        for ((_, index), reached) in &open.roots {
            let Some(first) = reached.values().next() else { continue };
            let is_argument = first.fault.root_kind != RootKind::Loaded;
            let is_home = is_argument && open.home >> (index % 32) & 1 != 0;
            let tick = open.launch.as_ref().map_or(self.tick, |launch| launch.tick);
            let DeviceFault { root, kernel, launch, .. } = first.fault;
            // A root that strayed before is given the bounds of where it went.
            let is_start = first.fault.root_kind == RootKind::Start
                || first.fault.bounds.0 == root
                || self.buffers.innermost_then(root, tick).is_some_and(|own| {
                    // An allocation that a pool carves up is no buffer to a kernel.
                    let is_buffer = own.memory == Memory::PoolBlock || reached.contains_key(&root);
                    is_buffer && own.is_live() && own.address == root && own.end() > root
                });
            let is_absent = |it: &&Observation| {
                open.launch.as_ref().is_some_and(|own| own.absent_at(it.fault.address).is_some())
            };
            let into_absent = reached.values().find(is_absent).map(|it| (it, Cause::Refused));
            let guilty = self.jumps.guilty(reached, is_start, is_home).or(into_absent);
            if let Some((seen, cause)) = guilty {
                let fault = DeviceFault { cause, count: 0, ..seen.fault };
                self.kernel_fault(Observation { fault, ..*seen }, open.launch.clone());
            } else if self.history.find(launch).is_none_or(|launch| !launch.faulted)
                && !self.shifted.is_blamed(&first.fault)
                && let Some(kernel) = self.kernels.get(&kernel)
            {
                list(&mut self.coverage.shifted_roots, kernel.name.clone());
            }
        }
    }
}

impl Jumps {
    /// Whether a launch that was given only other buffers may have written this one.
    pub(crate) fn has_arrived_at(&self, buffer: &Buffer) -> bool {
        self.arrivals.get(&buffer.address).is_some_and(|&tick| tick > buffer.born)
    }

    /// The jump that is a fault, among those of one root in one launch.
    fn guilty<'a>(
        &self,
        reached: &'a BTreeMap<u64, Observation>,
        is_start: bool,
        is_home: bool,
    ) -> Option<(&'a Observation, Cause)> {
        let DeviceFault { root, bounds, .. } = reached.values().next()?.fault;
        let home = Some(bounds).filter(|_| is_home);
        let all = || reached.values().map(|it| it.reached).chain(home);
        let own = all().find(|(start, end)| (*start..*end).contains(&root));
        let is_offset = |start: u64| {
            self.offsets.contains(&(root, start)) && own.is_none_or(|own| own.1 != start)
        };
        let mut strays = reached.values().filter(|it| !is_offset(it.reached.0));
        let is_foreign = |it: &&Observation| Some(it.reached) != own;
        if is_start
            && let Some(jump) = strays.clone().filter(is_foreign).find(|it| it.reached.1 != root)
        {
            return Some((jump, Cause::Refused));
        }
        if all().filter(|(start, _)| !is_offset(*start)).count() < 2 {
            return None;
        }
        let jump = strays.clone().find(is_foreign).or(strays.next())?;
        Some((jump, Cause::SecondBuffer))
    }
}
