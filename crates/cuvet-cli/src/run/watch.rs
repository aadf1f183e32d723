//! Follows the running program and its children.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Child;
use std::time::{Duration, Instant};

use cuvet_ledger::event::{Event, Limitation, WARP_ASSERT, is_device_fault};
use cuvet_wire::{Collector, ProcessKey};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::dumps::Dumps;
use super::inquiry::{self, Inquiries};
use super::progress::Progress;
use super::signals::Forwarding;
use super::strangers::Strangers;
use super::survivors::Survivors;
use crate::analysis::Analysis;
use crate::printable::printable;
use crate::trace::{self, Ending, Record, Remark};

const PAUSE: Duration = Duration::from_millis(1);
/// Under `--stop`, the program waits for the verdict on most of its calls.
const SHORT_PAUSE: Duration = Duration::from_micros(50);
/// How long children may outlive the program before the user is told what cuvet waits for.
const QUIET_WAIT: Duration = Duration::from_secs(2);

pub struct Recorder {
    pub analysis: Analysis,
    pub trace: Option<trace::Writer>,
    progress: Progress,
    /// If this is set, every other process is left out.
    pub only_pid: Option<u32>,
    left_out: HashSet<ProcessKey>,
    /// The faults that each process's kernels have posted since its core dump began. The driver
    /// lets a thread go on after the dump of its failed assertion, so they may be that one's effects.
    late_faults: HashMap<ProcessKey, Vec<Event>>,
}

impl Recorder {
    pub fn new(analysis: Analysis, trace: Option<trace::Writer>) -> Self {
        let (progress, left_out, late_faults) = Default::default();
        Self { analysis, trace, progress, only_pid: None, left_out, late_faults }
    }

    pub fn note(&mut self, remark: Remark) {
        if let Some(trace) = &mut self.trace {
            trace.stage(&Record::Remark(remark.clone()));
            trace.commit(Vec::new());
        }
        self.analysis.note(remark);
    }

    fn record(&mut self, key: ProcessKey, event: Event) {
        if let Event::Process { pid, .. } = event
            && self.only_pid.is_some_and(|only| only != pid)
        {
            self.left_out.insert(key);
            self.note(Remark::Limitation(Limitation::ChildrenLeftOut));
        }
        if self.left_out.contains(&key) {
            return;
        }
        self.progress.note(&event);
        let record = Record::Event(key, event);
        if let Some(trace) = &mut self.trace {
            trace.stage(&record);
        }
        if let Record::Event(key, event) = record {
            self.analysis.record(key, event);
        }
        let answers = self.analysis.symbols.take_fresh();
        if let Some(trace) = &mut self.trace {
            trace.commit(answers);
        }
    }

    /// Records what has arrived, and says whether there was anything.
    fn poll(&mut self, collector: &mut Collector, dumps: &mut Option<Dumps>) -> bool {
        // A poll brings kernels' faults last, but a crash or a dead context may be their effect.
        let mut held = Vec::new();
        let dumping = dumps.as_mut().map(Dumps::look).unwrap_or_default();
        let any = collector.poll(|key, event| {
            if matches!(event, Event::Observed(_)) && dumping.contains(&key) {
                return self.late_faults.entry(key).or_default().push(event);
            }
            if let (Some(dumps), Event::Process { pid, .. }) = (&mut *dumps, &event) {
                dumps.expect(key, *pid);
            }
            let is_cause = matches!(
                event,
                Event::Observed(_) | Event::HostMemory { .. } | Event::HostStack { .. }
            );
            let follows_held = held.first().is_some_and(|(first, _)| *first == key);
            if is_end(&event) || (follows_held && !is_cause) {
                if !follows_held {
                    self.release(&mut held, dumps);
                }
                held.push((key, event));
            } else {
                self.record(key, event);
            }
        });
        self.release(&mut held, dumps);
        for pid in collector.give_verdicts(&std::mem::take(&mut self.analysis.erring)) {
            self.note(Remark::Limitation(Limitation::Stopped { pid }));
        }
        any
    }

    fn release(&mut self, held: &mut Vec<(ProcessKey, Event)>, dumps: &mut Option<Dumps>) {
        for (key, event) in held.drain(..) {
            if let Some(dumps) = dumps.as_mut().filter(|_| is_end(&event)) {
                let dump = dumps.collect(key, &event);
                let mut late = self.late_faults.remove(&key).unwrap_or_default();
                if matches!(&dump, Some(Event::CoreDump(dump)) if dump.exception == WARP_ASSERT) {
                    late.clear();
                }
                late.into_iter().chain(dump).for_each(|event| self.record(key, event));
            }
            self.record(key, event);
        }
    }
}

/// Whether the event ends a context or its process.
fn is_end(event: &Event) -> bool {
    match event {
        Event::Failed { code, .. } => is_device_fault(*code),
        other => matches!(other, Event::Crash { .. } | Event::Ended),
    }
}

/// Returns once the program, and every process of its that uses CUDA, has ended.
pub fn watch(
    mut child: Child,
    session: &Path,
    signals: &Forwarding,
    collector: &mut Collector,
    inquiries: &Inquiries,
    mut dumps: Option<Dumps>,
    recorder: &mut Recorder,
) -> io::Result<Ending> {
    // Each process takes a descriptor, and its shared memory counts as a file. The program has
    // inherited the limits as they were.
    for resource in [Resource::Nofile, Resource::Fsize] {
        let maximum = getrlimit(resource).maximum;
        _ = setrlimit(resource, Rlimit { current: maximum, maximum });
    }
    let mut strangers = Strangers::new();
    let mut step = |collector: &mut Collector| {
        strangers.scan_if_due();
        if let Some(asker) = inquiries.waiting() {
            recorder.poll(collector, &mut dumps);
            inquiry::answer(asker, &recorder.analysis);
        }
        // Reading each event as it is written would slow its writer, who shares those cache lines.
        let start = Instant::now();
        if !recorder.poll(collector, &mut dumps) || start.elapsed() < PAUSE {
            recorder.trace.iter_mut().for_each(trace::Writer::flush);
            if !recorder.analysis.printer.verbosity.quiet
                && let Some(line) = recorder.progress.line()
            {
                _ = writeln!(io::stderr(), "cuvet: {}", printable(&line));
            }
            std::thread::sleep(if collector.stops_at_errors { SHORT_PAUSE } else { PAUSE });
        }
    };
    let status = loop {
        signals.pass_on(Some(child.id()));
        match child.try_wait()? {
            Some(status) => break status,
            None => step(collector),
        }
    };
    let mut tell_at = Some(Instant::now() + QUIET_WAIT);
    signals.pass_on(None);
    let mut survivors = Survivors::new(session);
    while !signals.pass_on(None) {
        // Looked for before the poll, which then has all that a vanished one sent.
        let has_survivors = collector.running() == 0
            && status.signal().is_none()
            && survivors.are_worth_waiting_for();
        let had_users = collector.running() > 0;
        step(collector);
        if had_users || collector.running() > 0 {
            survivors.restart();
        } else if !has_survivors {
            break;
        }
        if tell_at.take_if(|time| *time < Instant::now()).is_some() {
            let message = "the program has ended, but not its children; Ctrl-C stops waiting";
            _ = writeln!(io::stderr(), "cuvet: {message}");
        }
    }
    step(collector);
    let unheard = collector.unheard().into_iter().map(Remark::Unheard);
    unheard.for_each(|remark| recorder.note(remark));
    if recorder.only_pid.is_none() {
        strangers.remarks().chain(survivors.remarks()).for_each(|remark| recorder.note(remark));
    }
    Ok(match status.signal() {
        Some(signal) => Ending::Killed(signal),
        None => Ending::Exited(status.code().unwrap_or_default() as u8),
    })
}
