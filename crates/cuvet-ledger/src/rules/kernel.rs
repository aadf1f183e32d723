//! Names the cause of a check that failed inside a kernel.

use std::collections::{HashMap, HashSet};

use super::is_near_null;
use crate::buffers::Layer;
use crate::event::{Cause, DeviceFault, KernelId, LaunchId, Observation, RootKind};
use crate::finding::{FindingId, KernelFault, LikelyCause, NullSource, Problem, Target, Verdict};
use crate::{Buffer, Kind, Launched, Ledger, Limitation, Severity, Stack, Tick, likely};

/// How far from a buffer a stray address is still described by that buffer.
const NEARBY: u64 = 4096;

/// The most entries in each table that only saves work or merges findings.
const MAX_REMEMBERED: usize = 1 << 16;

/// Past this many findings, a site's faults in different buffers are no longer kept apart.
const MAX_FINDINGS_BY_BUFFER: usize = 1000;

/// A kernel's site, with the stack of the launch: all that a suppression can name.
type Place = (KernelId, u32, Option<Stack>);

/// What a thread does after a fault is that fault's effect, unless the fault is suppressed.
#[derive(Default)]
pub(crate) struct SiteFaults {
    /// By place, kind, and the stack that allocated the buffer.
    findings: HashMap<(Place, Kind, Option<Stack>), FindingId>,
    /// The finding of each launch, site and address, for the threads that are counted later.
    judged: HashMap<(LaunchId, u32, Cause, u64), FindingId>,
    /// By launch, root, kind, and whether the access fell before the root's bounds.
    causes: HashMap<(LaunchId, u64, Kind, bool), FindingId>,
    /// Where each finding is, and its launch if it was the first fault there.
    places: HashMap<FindingId, (Place, Option<LaunchId>)>,
    suppressed: HashSet<Place>,
    /// By the place of the fault that they followed.
    effects: HashMap<Place, Vec<(Observation, Option<Launched>)>>,
}

impl Ledger {
    pub(crate) fn observed(&mut self, seen: Observation) {
        let DeviceFault { launch, cause, site, size, .. } = seen.fault;
        let Some(kernel) = self.kernels.get(&seen.fault.kernel).cloned() else {
            return self.lose("a fault in a kernel that was never described is left out");
        };
        match cause {
            Cause::ShiftedRoot => self.shifted.note(&seen.fault, &kernel.name),
            Cause::HeapExhausted => self.add_null_source(NullSource::Heap { kernel, site, size }),
            Cause::HeapReused => self.note_reuse(),
            Cause::Newer => self.limit(Limitation::PoolBlockAfterLaunch),
            Cause::ThreadEnded => self.limit(Limitation::ThreadsEnded),
            Cause::Jump | Cause::Arrival | Cause::Home => self.jump(seen),
            _ => {
                let launch = self.history.find(launch).map(|launch| launch.clone());
                self.kernel_fault(seen, launch);
            }
        }
    }

    /// Takes note that the user does not want a finding, and gives the faults that it had hidden.
    pub fn suppress(&mut self, id: FindingId) -> Vec<Verdict> {
        self.suppressed += 1;
        self.errors.remove(&id);
        if let Some((place, launch)) = self.site_faults.places.remove(&id) {
            if let Some(launch) = launch.and_then(|launch| self.history.find(launch)) {
                launch.faulted = false;
            }
            let effects = self.site_faults.effects.remove(&place).unwrap_or_default();
            self.site_faults.suppressed.insert(place);
            for (seen, launch) in effects {
                self.kernel_fault(seen, launch);
            }
        }
        std::mem::take(&mut self.verdicts)
    }

    pub(crate) fn kernel_fault(&mut self, mut seen: Observation, launch: Option<Launched>) {
        // The agent gives such a root for memory that the launch's own graph may have freed.
        if (seen.fault.root_kind, seen.fault.bounds) == (RootKind::Fixed, (0, 0)) {
            seen.fault.root_kind = RootKind::Start;
        }
        if launch.as_ref().is_some_and(Launched::is_left_out) {
            return;
        }
        self.shifted.blame(&seen.fault);
        let (fault, faults) = (seen.fault, &mut self.site_faults);
        let place = |site| (fault.kernel, site, launch.as_ref().map(|it| it.call.stack.clone()));
        if let Some(earlier) = seen.after.map(place).filter(|it| !faults.suppressed.contains(it)) {
            let effects = faults.effects.entry(earlier).or_default();
            let sort = |Observation { fault: it, root_index, .. }: &Observation| {
                (it.site, it.cause, it.root_kind, it.bounds == (0, 0), *root_index)
            };
            match effects.iter_mut().find(|(known, _)| sort(known) == sort(&seen)) {
                Some((known, _)) => {
                    known.fault.count = known.fault.count.saturating_add(fault.count)
                }
                None => effects.push((seen, launch)),
            }
            return;
        }
        let key = (fault.launch, fault.site, fault.cause, fault.address);
        if let Some(&id) = faults.judged.get(&key) {
            return self.verdicts.push(Verdict::Again { id, count: fault.count });
        }
        if faults.judged.len() >= MAX_REMEMBERED {
            faults.judged.clear();
            faults.causes.clear();
        }
        let Some(id) = self.report_fault(&seen, place(fault.site), launch) else { return };
        self.site_faults.judged.insert(key, id);
        if self.errors.contains(&id)
            && let Some(launch) = self.history.find(fault.launch)
        {
            launch.faulted = true;
        }
    }

    fn report_fault(
        &mut self,
        seen: &Observation,
        place: Place,
        launch: Option<Launched>,
    ) -> Option<FindingId> {
        let (fault, kernel) = (seen.fault, self.kernels.get(&seen.fault.kernel)?.clone());
        let tick = launch.as_ref().map_or(self.tick, |launch| launch.tick);
        let in_graph = |launch: &Launched| {
            let absent = launch.absent_at(fault.address).filter(|_| fault.cause == Cause::Refused);
            // An overrun into such memory is still an overrun.
            let is_overrun = fault.root_kind == RootKind::Start && fault.bounds.0 < fault.bounds.1;
            let is_end = |it: &Target| it.buffer().is_some_and(|it| it.end() == fault.root);
            absent
                .filter(|it| !is_overrun || is_end(it))
                .or_else(|| self.left_block(&fault, launch))
        };
        let (kind, target) = match launch.as_ref().and_then(in_graph) {
            Some(target) => (target.kind(), target),
            None => self.judge(&fault, launch.as_ref().map(|it| it.device), tick),
        };
        let findings = &self.site_faults.findings;
        let buffer = target.buffer().filter(|_| findings.len() < MAX_FINDINGS_BY_BUFFER);
        let key = (place.clone(), kind, buffer.map(|it| it.allocated.stack.clone()));
        if let Some(&id) = findings.get(&key) {
            self.verdicts.push(Verdict::Again { id, count: fault.count });
            return Some(id);
        }

        let from_argument = matches!(fault.root_kind, RootKind::Start | RootKind::Shifted)
            && fault.cause != Cause::StackOverflow;
        let arguments = match &launch {
            Some(launch) if from_argument => self.arguments_equal_to(launch, fault.root),
            _ => Vec::new(),
        };
        // Different null pointers are equal, and so are the frames of different functions.
        let root_is_unique = match kind {
            Kind::NullPointer => arguments.len() == 1,
            _ => fault.root_kind != RootKind::Local || kind == Kind::StackOverflow,
        };
        let root = if kind == Kind::StackOverflow { 0 } else { fault.root };
        let cause = (fault.launch, root, kind, fault.address < fault.bounds.0);
        let same_cause = self.site_faults.causes.get(&cause).copied().filter(|_| root_is_unique);

        let (is_skipped, before) = (!seen.is_made, self.history.before(tick));
        let likely_cause = match target {
            Target::Host if self.host_stack.contains(&fault.address) => {
                Some(LikelyCause::HostStack)
            }
            _ => likely::of_kernel_fault(&fault, &target, launch.as_ref()),
        };
        let details = KernelFault {
            likely_cause,
            fault,
            is_skipped,
            kernel,
            launch,
            target,
            arguments,
            same_cause,
            before,
        };
        let problem = Problem::Kernel(details.into());
        let id = self.report(kind, Severity::Error, fault.count.max(1), problem)?;
        self.site_faults.findings.insert(key, id);
        let first_in = self.history.find(fault.launch).filter(|it| !it.faulted).map(|it| it.id);
        self.site_faults.places.insert(id, (place, first_in));
        self.site_faults.causes.entry(cause).or_insert(id);
        Some(id)
    }

    /// In a replay, the block that the root was held to may have given way to others long since.
    fn left_block(&self, fault: &DeviceFault, launch: &Launched) -> Option<Target> {
        if fault.cause != Cause::Refused || fault.root_kind != RootKind::Start {
            return None;
        }
        let bounds = (fault.root, fault.bounds.1);
        let mut blocks = self.history.blocks_captured(launch).iter();
        let block = blocks.find(|block| (block.address, block.end()) == bounds)?;
        Some(Target::Outside { bounds, buffer: Some(block.clone()), lands_in: None })
    }

    fn judge(&self, fault: &DeviceFault, device: Option<u32>, tick: Tick) -> (Kind, Target) {
        let kind = match fault.cause {
            Cause::StackOverflow => Kind::StackOverflow,
            Cause::HeapUseAfterFree => Kind::UseAfterFree,
            Cause::HeapDoubleFree => Kind::DoubleFree,
            Cause::HeapInvalidFree => Kind::InvalidFree,
            Cause::Misaligned => Kind::MisalignedAccess,
            _ => {
                let target = self.array_target(fault, tick);
                let target = target.unwrap_or_else(|| self.refused(fault, device, tick));
                return (target.kind(), target);
            }
        };
        let is_global = matches!(kind, Kind::InvalidFree | Kind::MisalignedAccess);
        let buffer = self.buffers.innermost_then(fault.address, tick).filter(|_| is_global);
        (kind, buffer.filter(Buffer::is_live).map_or(Target::Unknown, Target::Inside))
    }

    fn refused(&self, fault: &DeviceFault, device: Option<u32>, tick: Tick) -> Target {
        let DeviceFault { address, root, bounds, .. } = *fault;
        if !matches!(fault.root_kind, RootKind::Start | RootKind::Shifted | RootKind::Loaded) {
            return Target::Outside { bounds, buffer: None, lands_in: None };
        }
        let outside = |bounds, buffer: Option<Buffer>| {
            let lands_in = self.buffers.innermost_then(address, tick);
            let other = |it: &Buffer| buffer.as_ref().is_none_or(|own| !it.owns(own.address));
            Target::Outside { bounds, lands_in: lands_in.filter(other).map(Box::new), buffer }
        };
        let around = |buffer: Buffer| outside((buffer.address, buffer.end()), Some(buffer));
        let escapes = |(start, end)| address < start || address.saturating_add(fault.size) > end;
        let unreachable = |at| match (self.unreachable(at, device.unwrap_or(0), tick)?, device) {
            (Target::OtherDevice(_), None) => None,
            (target, _) => Some(target),
        };

        // The bounds may be a neighbour's: the block that ends at the root, or the next one.
        // A freed buffer that only lies across that end is an earlier owner of the same memory.
        if let Some(Target::Freed(freed)) = unreachable(root)
            && freed.owns(address)
            && (freed.address == root || bounds.1 != root)
        {
            return Target::Freed(freed);
        }
        if bounds.0 < bounds.1 && escapes(bounds) {
            let buffer = self.bounded_by(bounds, tick).or(self.bounded_by(bounds, self.tick));
            return outside(bounds, buffer);
        }
        if let Some(target) = unreachable(root) {
            return target;
        }
        let own = self.buffers.innermost_then(root, tick).filter(Buffer::is_live);
        if let Some(own) = own.filter(|own| escapes((own.address, own.end()))) {
            return around(own);
        }
        if is_near_null(root) || is_near_null(address) {
            return Target::Null(self.null_sources(tick));
        }
        if let Some(target) = unreachable(address) {
            return target;
        }
        match self.buffers.innermost_then(address, tick).filter(Buffer::is_live) {
            Some(buffer) if escapes((buffer.address, buffer.end())) => around(buffer),
            // It was live at the launch, so it may have been freed before the kernel got there.
            Some(buffer) => match self.buffers.innermost_then(address, self.tick) {
                Some(now) if !now.is_live() => Target::Freed(now),
                _ => self.nearby(fault, tick).map_or(Target::Inside(buffer), around),
            },
            None => self.nearby(fault, tick).map_or(Target::Unknown, around),
        }
    }

    fn nearby(&self, fault: &DeviceFault, tick: Tick) -> Option<Buffer> {
        let near = |address| self.buffers.nearest_then(address, NEARBY, tick);
        let by_root = near(fault.root).filter(|buffer| buffer.end() == fault.root);
        by_root.filter(|it| !it.owns(fault.address)).or_else(|| near(fault.address))
    }

    /// The live buffer that has these bounds, or is the first of the mappings that make them up.
    fn bounded_by(&self, (start, end): (u64, u64), tick: Tick) -> Option<Buffer> {
        let owner = |layer| self.buffers.owner_then(layer, start, tick).filter(Buffer::is_live);
        owner(Layer::Pool).filter(|block| block.end() == end).or_else(|| owner(Layer::Driver))
    }
}
