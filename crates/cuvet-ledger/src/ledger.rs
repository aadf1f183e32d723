//! One process's state, and which rule each event goes to.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use crate::buffers::{Buffers, Layer};
use crate::coverage::list;
use crate::event::{Call, Device, Event, Kernel, KernelId, Launch, Memory};
use crate::finding::{Failure, Finding, FindingId, NullSource, Problem, Side, Verdict};
use crate::history::{History, remember};
use crate::limitation::UNKNOWN_CALL;
use crate::rules::{
    Doubts, Fatality, InsideFaults, Jumps, Leaks, Refusals, ShiftedRoots, SiteFaults, StaleParts,
    severity_after_lack,
};
use crate::stack::Stacks;
use crate::view_index::ViewIndex;
use crate::window::{LaunchCounter, LaunchWindow};
use crate::{
    Buffer, BufferChange, CallSite, Coverage, Kind, Launched, Limitation, Severity, Stack, Tick,
};

/// The most findings that one process reports, besides those that are suppressed.
const FINDINGS: usize = 10_000;
const NULL_SOURCES: usize = 64;
const LISTED_NULL_SOURCES: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub leaks: bool,
    /// Whether a call that fails is an error in itself.
    pub api_errors: bool,
    pub window: LaunchWindow,
    pub lists_buffer_changes: bool,
    /// Given a kernel's mangled name and a parameter's index, whether its type is a pointer, a
    /// number, or unknown (`None`), as structs are.
    pub is_pointer: fn(&str, usize) -> Option<bool>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            leaks: false,
            api_errors: false,
            window: LaunchWindow::default(),
            lists_buffer_changes: false,
            is_pointer: |_, _| None,
        }
    }
}

#[derive(Default)]
pub struct Ledger {
    pub(crate) options: Options,
    pub(crate) tick: Tick,
    pub(crate) stacks: Stacks,
    pub(crate) buffers: Buffers,
    pub(crate) history: History,
    pub(crate) coverage: Coverage,
    pub(crate) devices: BTreeMap<u32, Device>,
    pub(crate) kernels: HashMap<KernelId, Arc<Kernel>>,
    pub(crate) host_memory: Vec<(u64, u64)>,
    pub(crate) host_stack: std::ops::Range<u64>,
    null_sources: VecDeque<(Tick, NullSource)>,
    pub(crate) doubts: Doubts,
    pub(crate) site_faults: SiteFaults,
    pub(crate) inside: InsideFaults,
    pub(crate) jumps: Jumps,
    pub(crate) shifted: ShiftedRoots,
    pub(crate) stale_parts: StaleParts,
    pub(crate) fatality: Fatality,
    pub(crate) leaks: Leaks,
    pub(crate) refusals: Refusals,
    /// When the simulated device first lacked something.
    first_lack: Option<Tick>,
    /// Whether a freed address has had a new owner.
    has_reused: bool,
    launch_counter: LaunchCounter,
    /// By thread, what a library calls its launches for now.
    launch_labels: HashMap<u32, Arc<str>>,
    /// How many checked launches no wait has followed.
    unawaited: u64,
    pub(crate) exiting: bool,
    pub(crate) crashed: bool,
    /// Whether a failure was reported on which a program may well abort.
    pub(crate) has_cause: bool,
    /// The errors that are not suppressed, on which it may too.
    pub(crate) errors: HashSet<FindingId>,
    call_findings: HashMap<(Kind, Severity, Stack, Option<String>), FindingId>,
    findings: usize,
    pub(crate) suppressed: usize,
    pub(crate) verdicts: Vec<Verdict>,
}

impl Ledger {
    pub fn new(options: Options) -> Self {
        let mut ledger = Self { options, ..Self::default() };
        if options.lists_buffer_changes {
            ledger.buffers.changes = Some(Vec::new());
        }
        ledger
    }

    pub fn into_coverage(mut self) -> Coverage {
        for kernel in self.shifted.into_kernels() {
            list(&mut self.coverage.shifted_roots, kernel);
        }
        self.coverage
    }

    /// What has become of buffers since the last call, if [`Options::lists_buffer_changes`].
    pub fn take_buffer_changes(&mut self) -> Vec<BufferChange> {
        self.buffers.changes.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// The live block of a pool that holds `address`, or else the driver's live buffer.
    pub fn live_buffer(&self, address: u64) -> Option<&Buffer> {
        let live = |layer| self.buffers.owner(layer, address).filter(|it| it.is_live());
        live(Layer::Pool).or_else(|| live(Layer::Driver))
    }

    /// Takes the process's next event, and gives what follows from it.
    pub fn record(&mut self, event: Event) -> Vec<Verdict> {
        self.tick += 1;
        self.settle_refusals(&event);
        match event {
            Event::Process { .. } | Event::Compiling { .. } | Event::LaunchErrorRead { .. } => {}
            Event::ScriptFrame { address, file, function, line } => {
                self.stacks.scripts.insert(address, (file, function, line).into());
            }
            Event::Shield { address } => {
                self.buffers.shield(address);
                self.limit(Limitation::PoolBlocksInGraphs);
            }
            Event::Replay { launch, call, node } => {
                if let Some(launch) = self.history.find(launch) {
                    launch.replay = Some((node, self.stacks.site(call)));
                }
            }
            Event::Captured { id, blocks } => {
                let block = |&at| self.buffers.owner(Layer::Pool, at).filter(|it| it.address == at);
                self.history.capture(id, blocks.iter().filter_map(block).cloned().collect());
            }
            Event::ReplayOfCaptured { launch, id } => {
                if let Some(launch) = self.history.find(launch) {
                    launch.captured = Some(id);
                }
            }
            Event::Library { path, start, end, bias } => self.stacks.load(path, start, end, bias),
            Event::Stack { id, frames } => self.stacks.define(id, &frames),
            Event::Device(device) => _ = self.devices.insert(device.ordinal, device),
            Event::Allocate { call, address, size, memory, device, name } => {
                // These two are found in the course of another call, and are not the call itself.
                let found = matches!(memory, Memory::Foreign | Memory::Variable);
                let allocated = if found { self.stacks.site(call) } else { self.begin(call) };
                if address == 0 {
                    self.add_null_source(NullSource::Empty(allocated));
                } else {
                    let (born, freed, misfreed) = (self.tick, None, false);
                    let buffer = Buffer {
                        address,
                        size,
                        header: 0,
                        memory,
                        device,
                        name,
                        allocated,
                        freed,
                        born,
                        misfreed,
                        is_shielded: false,
                    };
                    if self.buffers.insert(buffer) && !found {
                        self.note_reuse();
                    }
                }
            }
            Event::AllocationFailed { call, size, .. } => {
                let call = self.begin(call);
                self.add_null_source(NullSource::Failed { call, size });
            }
            Event::Free { call, address, size, how } => {
                let call = self.begin(call);
                self.free(call, address, size, how);
            }
            Event::Discard { call, addresses } => {
                let call = self.begin(call);
                self.discard(&call, &addresses);
            }
            Event::Copy { call, to, from, size, .. } => {
                let call = self.begin(call);
                self.transfer(call, size, [(Side::CopyTo, to), (Side::CopyFrom, from)]);
            }
            Event::Fill { call, to, .. } => {
                let call = self.begin(call);
                self.transfer(call, to.size, [(Side::Fill, Some(to))]);
            }
            Event::GraphTransfer(transfer) => self.graph_transfer(*transfer),
            Event::AbsentMemory { launch, memory } => self.absent_memory(launch, *memory),
            Event::GraphMemoryTransfer(transfer) => self.graph_memory_transfer(*transfer),
            Event::Kernel(kernel) => _ = self.kernels.insert(kernel.id, kernel.into()),
            Event::Launch(launch) => self.launch(launch),
            Event::LaunchRefused { launch } => {
                if let Some(launch) = self.history.remove(launch) {
                    self.coverage.uncount(&launch);
                    if let Some(kernel) = self.kernels.get(&launch.kernel.id) {
                        self.launch_counter.uncount(kernel);
                    }
                    self.unawaited = self.unawaited.saturating_sub(launch.checked.into());
                }
            }
            Event::UncheckedGraph { kernels, .. } => {
                self.coverage.launches = self.coverage.launches.saturating_add(kernels);
                self.coverage.in_graphs = self.coverage.in_graphs.saturating_add(kernels);
            }
            Event::Synchronized { device, stream } => {
                self.history.synchronize(device, stream, self.tick);
                self.unawaited = 0;
                self.fatality.synchronized();
                self.settle_jumps(false);
            }
            Event::Failed { call, code, error, reason } => {
                self.failed(Failure { call: self.stacks.site(call), code, error, reason });
            }
            Event::StaleError { failed, reader, code, error, reason, launch_between } => {
                let failure = Failure { call: self.stacks.site(failed), code, error, reason };
                self.stale(failure, self.stacks.site(reader), launch_between);
            }
            Event::RuntimeFailed { call, code, error, reason } => {
                self.api_error(Failure { call: self.stacks.site(call), code, error, reason });
            }
            Event::BufferLabel { address, header, label } => {
                self.buffers.label(address, header, label);
            }
            Event::LaunchLabel { thread, label: Some(label) } => {
                self.launch_labels.insert(thread, label.into());
            }
            Event::LaunchLabel { thread, label: None } => _ = self.launch_labels.remove(&thread),
            Event::Assertion(assertion) => self.fatality.assertion = Some(*assertion),
            Event::RuntimeWatch { missing } => self.coverage.runtime_unwatched = missing,
            Event::Observed(seen) => self.observed(*seen),
            Event::CoreDump(dump) => self.fatality.dump = Some(dump),
            Event::HostMemory { ranges } => self.host_memory = ranges,
            Event::HostStack { start, end } => self.host_stack = start..end,
            Event::Crash { signal, code, address, is_write, frames, last_call, .. } => {
                self.settle_jumps(true);
                self.crash(signal, code, address, is_write, &frames, last_call);
            }
            Event::Unsupported { what } => {
                self.first_lack.get_or_insert(self.tick);
                list(&mut self.coverage.unsupported, what);
            }
            Event::Lost { what } => self.lose(what),
            Event::OpaqueLaunch { call } => {
                self.coverage.launches = self.coverage.launches.saturating_add(1);
                self.limit(Limitation::OpaqueLaunch { call: call.name.into() });
            }
            Event::Limitation(limitation) => self.limit(limitation),
            Event::LaunchFailed(launch) => self.launch_failed(*launch),
            Event::OperandUse(operand) => self.operand_use(*operand),
            Event::CheckedAtCall { launch } => {
                if let Some(launch) = self.history.find(launch) {
                    self.coverage.count_at_call(launch);
                }
            }
            Event::TextureUse(texture) => self.texture_use(*texture),
            Event::Stale { call, address, size } => self.mark_stale(call, address, size),
            Event::Current { address, size } => self.mark_current(address, size),
            Event::StaleAccess { call, address, is_write } => {
                self.stale_access(call, address, is_write);
            }
            Event::HostIndex { call, data, dimension, index, extent } => {
                self.host_index(call, data, ViewIndex { dimension, index, extent: Some(extent) });
            }
            Event::Race(race) => self.race(*race),
            Event::UnwrittenUse(found) => self.unwritten_use(*found),
            Event::Inside(fault) => self.inside_fault(*fault),
            Event::Waited => self.unawaited = 0,
            Event::Exiting => self.exiting = true,
            Event::Ended => {
                self.settle_jumps(true);
                self.fatal_fault(None);
                self.report_leaks();
                self.discount_unfinished();
            }
        }
        std::mem::take(&mut self.verdicts)
    }

    /// A thread's new call shows that its last one did not fail.
    fn begin(&mut self, call: Call) -> CallSite {
        self.doubts.forget(call.thread);
        self.stacks.site(call)
    }

    fn launch(&mut self, launch: Launch) {
        let Some(kernel) = self.kernels.get(&launch.kernel).cloned() else {
            return self.lose("a launch of a kernel that was never described is left out");
        };
        let kernel = self.launch_counter.count(kernel, self.options.window);
        let launch = Launched {
            id: launch.id,
            label: self.launch_labels.get(&launch.call.thread).cloned(),
            call: self.begin(launch.call),
            checked: launch.rewritten && kernel.unchecked.is_none(),
            kernel,
            device: launch.device,
            stream: launch.stream,
            grid: launch.grid,
            block: launch.block,
            shared_bytes: launch.shared_bytes,
            stack_limit: launch.stack_limit,
            arguments: launch.arguments,
            replay: None,
            captured: None,
            absent: Vec::new(),
            faulted: false,
            tick: self.tick,
        };
        self.coverage.count(&launch);
        self.unawaited += u64::from(launch.checked);
        self.history.launch(launch);
    }

    /// The agent waits for the device at `exit`. A crash or a dead context is a finding already.
    fn discount_unfinished(&mut self) {
        let count = std::mem::take(&mut self.unawaited);
        if count > 0 && !self.exiting && !self.crashed && !self.fatality.is_dead() {
            self.coverage.checked -= count;
            self.coverage.unfinished += count;
            self.limit(Limitation::UnfinishedLaunches);
        }
    }

    pub(crate) fn limit(&mut self, limitation: Limitation) {
        list(&mut self.coverage.limitations, limitation);
    }

    /// Whether the program has made a call that may have allocated or freed anything.
    pub(crate) fn has_unknown_call(&self) -> bool {
        self.coverage.limitations.iter().any(|it| it.code() == UNKNOWN_CALL)
    }

    pub(crate) fn note_reuse(&mut self) {
        if !std::mem::replace(&mut self.has_reused, true) {
            self.limit(Limitation::AddressesReused);
        }
    }

    pub(crate) fn lose(&mut self, what: impl Into<String>) {
        list(&mut self.coverage.lost, what.into());
    }

    pub(crate) fn add_null_source(&mut self, source: NullSource) {
        if self.null_sources.back().is_none_or(|(_, last)| *last != source) {
            remember(&mut self.null_sources, NULL_SOURCES, (self.tick, source));
        }
    }

    /// What had given null by `tick`, latest first. A kernel's `malloc` is heard of late.
    pub(crate) fn null_sources(&self, tick: Tick) -> Vec<NullSource> {
        let mut sources = Vec::new();
        for (at, source) in self.null_sources.iter().rev() {
            let in_time = *at <= tick || matches!(source, NullSource::Heap { .. });
            if in_time && sources.len() < LISTED_NULL_SOURCES && !sources.contains(source) {
                sources.push(source.clone());
            }
        }
        sources
    }

    /// Reports a finding, unless there are too many.
    pub(crate) fn report(
        &mut self,
        kind: Kind,
        severity: Severity,
        count: u64,
        problem: Problem,
    ) -> Option<FindingId> {
        let severity = match self.first_lack {
            Some(tick) => severity_after_lack(tick, kind, severity, &problem)?,
            None => severity,
        };
        if self.findings >= FINDINGS + self.suppressed {
            self.lose(format!("a process had more than {FINDINGS} findings; the rest are lost"));
            return None;
        }
        let id = self.findings;
        self.findings += 1;
        if severity == Severity::Error {
            self.errors.insert(id);
        }
        self.verdicts.push(Verdict::New(Box::new(Finding { id, kind, severity, count, problem })));
        Some(id)
    }

    /// Reports what is wrong with a call, once for each stack. After the context's death, what
    /// goes wrong is an effect.
    pub(crate) fn report_call(
        &mut self,
        kind: Kind,
        severity: Severity,
        stack: Stack,
        problem: Problem,
    ) {
        if self.fatality.is_dead() {
            return;
        }
        let key = (kind, severity, stack, problem.launched_kernel().map(str::to_owned));
        if let Some(&id) = self.call_findings.get(&key) {
            self.verdicts.push(Verdict::Again { id, count: 1 });
        } else if let Some(id) = self.report(kind, severity, 1, problem) {
            self.call_findings.insert(key, id);
        }
    }
}
