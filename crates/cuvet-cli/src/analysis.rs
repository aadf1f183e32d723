//! From the events of a run's processes to its merged findings. A live run and a trace both come
//! through here, which is why they agree.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use cuvet_ledger::event::Event;
use cuvet_ledger::finding::{Finding, FindingId, Problem, Verdict};
use cuvet_ledger::{Coverage, Kind, LaunchWindow, Ledger, Options, Severity};
use cuvet_wire::{ProcessKey, names_kernel};
use serde::Serialize;

use crate::explain::{Diagnostic, explain, place};
use crate::render::Printer;
use crate::suppress::Suppressions;
use crate::symbols::{Frame, Symbols, is_cuda_library, names};
use crate::trace::{Remark, Setting};
use crate::usage::Usage;
use crate::variants::Variants;

/// The most processes, and the most other lines, that one finding names.
const LISTED_PROCESSES: usize = 1024;
const LISTED_LINES: usize = 4;

#[derive(Clone, Default, PartialEq, Serialize)]
pub struct Identity {
    pub pid: u32,
    pub rank: Option<u32>,
    pub executable: String,
}

pub struct Entry {
    pub diagnostic: Diagnostic,
    pub processes: Vec<Identity>,
    pub suppressed: bool,
    /// Where else the same launch went wrong through the same pointer in the same way.
    pub other_places: Vec<Frame>,
    pub variants: Variants,
}

impl Entry {
    /// The first few of [`Self::other_places`], as text.
    pub fn other_lines(&self, symbols: &Symbols) -> Vec<String> {
        self.other_places.iter().take(LISTED_LINES).map(|at| place(at, symbols)).collect()
    }
}

struct Process {
    ledger: Ledger,
    identity: Identity,
    /// The entry into which each of its findings went.
    entries: HashMap<FindingId, usize>,
}

pub struct Analysis {
    pub setting: Setting,
    pub symbols: Symbols,
    pub entries: Vec<Entry>,
    /// Of the processes that have ended.
    pub coverage: Coverage,
    pub process_count: u64,
    pub libraries: BTreeSet<String>,
    pub devices: BTreeSet<String>,
    /// Each `--kernel` pattern, and whether it has matched a kernel.
    pub patterns: BTreeMap<String, bool>,
    pub suppressions: Suppressions,
    window: LaunchWindow,
    api_errors: bool,
    /// Whether a run in which no process uses CUDA may pass.
    pub is_cuda_optional: bool,
    /// The processes that have had a new error, and can go on, since this was last emptied.
    pub erring: BTreeSet<ProcessKey>,
    processes: HashMap<ProcessKey, Process>,
    by_cause: HashMap<Cause, usize>,
    pub printer: Printer,
    /// Followed only for a page, or for a trace from which one may be made.
    pub usage: Option<Usage>,
}

impl Analysis {
    /// `live` says whether the program's files are here to be read.
    pub fn new(setting: Setting, suppressions: Suppressions, live: bool, printer: Printer) -> Self {
        Self {
            symbols: Symbols::new(live, &setting.folder, &setting.cache),
            libraries: setting.driver.iter().cloned().collect(),
            setting,
            entries: Vec::new(),
            coverage: Coverage::default(),
            process_count: 0,
            devices: BTreeSet::new(),
            patterns: BTreeMap::new(),
            suppressions,
            window: LaunchWindow::default(),
            api_errors: false,
            is_cuda_optional: false,
            erring: BTreeSet::new(),
            processes: HashMap::new(),
            by_cause: HashMap::new(),
            printer,
            usage: None,
        }
    }

    /// Takes one event, and prints any new finding.
    pub fn record(&mut self, key: ProcessKey, event: Event) {
        let process = self.processes.entry(key).or_insert_with(|| {
            self.process_count += 1;
            let options = Options {
                leaks: self.setting.leaks,
                api_errors: self.api_errors,
                window: self.window,
                lists_buffer_changes: self.usage.is_some(),
                is_pointer: names::is_pointer,
            };
            let (identity, entries) = Default::default();
            Process { ledger: Ledger::new(options), identity, entries }
        });
        match &event {
            Event::Process { pid, executable, rank, .. } => {
                process.identity =
                    Identity { pid: *pid, rank: *rank, executable: executable.clone() };
            }
            Event::Library { path, .. }
                if is_cuda_library(path) && !self.symbols.is_cached(path) =>
            {
                self.libraries.insert(path.clone());
            }
            Event::Kernel(kernel) => {
                for (pattern, has_matched) in &mut self.patterns {
                    *has_matched = *has_matched || names_kernel(pattern, &kernel.name);
                }
            }
            Event::Device(device) => _ = self.devices.insert(device.name.clone()),
            _ => {}
        }
        self.usage.iter_mut().for_each(|usage| usage.before(key, &event, &process.ledger));
        let ended = matches!(event, Event::Ended);
        let known = self.entries.len();
        let mut verdicts = VecDeque::from(process.ledger.record(event));
        self.usage.iter_mut().for_each(|usage| usage.after(key, &mut process.ledger));
        while let Some(verdict) = verdicts.pop_front() {
            verdicts.extend(self.apply(key, verdict));
        }
        for entry in self.entries[known..].iter().filter(|entry| !entry.suppressed) {
            self.printer.finding(&entry.diagnostic, &self.symbols);
        }
        if ended && let Some(process) = self.processes.remove(&key) {
            self.coverage.absorb(process.ledger.into_coverage());
        }
    }

    pub fn note(&mut self, remark: Remark) {
        match remark {
            Remark::Pattern(pattern) => _ = self.patterns.entry(pattern).or_default(),
            Remark::Claim(claim) => self.symbols.claim(claim),
            Remark::Window(window) => self.window = window,
            Remark::CudaOptional => self.is_cuda_optional = true,
            Remark::ApiErrors => self.api_errors = true,
            Remark::Unheard(why) => _ = self.coverage.lost.insert(why),
            Remark::Limitation(what) => _ = self.coverage.limitations.insert(what),
        }
    }

    /// Counts the processes whose end was never seen.
    pub fn close(&mut self) {
        let mut rest: Vec<_> = self.processes.drain().collect();
        rest.sort_by_key(|(key, _)| *key);
        for (_, process) in rest {
            self.coverage.absorb(process.ledger.into_coverage());
            self.coverage.lost.insert("a process was not followed to its end".to_owned());
        }
    }

    /// Those that are not suppressed.
    pub fn findings(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| !entry.suppressed)
    }

    /// Gives what the verdict had hidden, if it is suppressed.
    fn apply(&mut self, key: ProcessKey, verdict: Verdict) -> Vec<Verdict> {
        match verdict {
            Verdict::New(finding) => {
                self.add(key, &finding);
                if let Some(process) = self.processes.get_mut(&key)
                    && let Some(&index) = process.entries.get(&finding.id)
                    && self.entries[index].suppressed
                {
                    return process.ledger.suppress(finding.id);
                }
            }
            Verdict::Again { id, count } => {
                if let Some(&index) = self.processes[&key].entries.get(&id) {
                    let total = &mut self.entries[index].diagnostic.count;
                    *total = total.saturating_add(count);
                }
            }
        }
        Vec::new()
    }

    fn add(&mut self, key: ProcessKey, finding: &Finding) {
        let Some(mut diagnostic) = explain(finding, &mut self.symbols) else { return };
        let Some(process) = self.processes.get_mut(&key) else { return };
        let suppressed = self.suppressions.matches(&diagnostic);
        let is_dying = matches!(finding.problem, Problem::Crash(_));
        if !suppressed && diagnostic.severity == Severity::Error && !is_dying {
            self.erring.insert(key);
        }
        let cause = Cause::of(&diagnostic, suppressed);
        let same_cause = match &finding.problem {
            Problem::Kernel(fault) => fault.same_cause.and_then(|id| process.entries.get(&id)),
            _ => None,
        };
        let same_cause = same_cause.filter(|&&index| self.entries[index].suppressed == suppressed);

        let index = if let Some(&index) = self.by_cause.get(&cause) {
            let entry = &mut self.entries[index];
            entry.diagnostic.absorb(&diagnostic);
            let is_other_place = entry.other_places.iter().any(|at| at.line_alone() == cause.at);
            if !is_other_place || same_cause.is_none() {
                entry.variants.add(&diagnostic, &self.symbols);
            }
            index
        } else if let Some(&index) = same_cause {
            let entry = &mut self.entries[index];
            entry.diagnostic.absorb(&diagnostic);
            entry.other_places.extend(diagnostic.at);
            index
        } else {
            let Identity { pid, rank, executable } = &process.identity;
            if let Some(rank) = rank {
                diagnostic.notes.push(format!("on rank {rank}, process {pid}"));
            } else if self.process_count > 1 {
                diagnostic
                    .notes
                    .push(format!("in process {pid}, {}", self.symbols.shorten(executable)));
            }
            let (processes, other_places, mut variants) = <(_, _, Variants)>::default();
            variants.add(&diagnostic, &self.symbols);
            self.entries.push(Entry { diagnostic, processes, suppressed, other_places, variants });
            self.entries.len() - 1
        };
        self.by_cause.insert(cause, index);
        process.entries.insert(finding.id, index);
        let processes = &mut self.entries[index].processes;
        if processes.len() < LISTED_PROCESSES && !processes.contains(&process.identity) {
            processes.push(process.identity.clone());
        }
    }
}

/// Findings with one cause are one entry. So are those that a suppression takes out, among
/// themselves.
#[derive(PartialEq, Eq, Hash)]
struct Cause {
    kind: Kind,
    severity: Severity,
    is_suppressed: bool,
    /// Only the file and the line, where those are known.
    at: Frame,
    kernel: Option<String>,
}

impl Cause {
    fn of(diagnostic: &Diagnostic, is_suppressed: bool) -> Self {
        let at = diagnostic.at.as_ref().map(Frame::line_alone).unwrap_or_default();
        let Diagnostic { kind, severity, .. } = *diagnostic;
        Self { kind, severity, is_suppressed, at, kernel: diagnostic.kernel.clone() }
    }
}
