//! A fault that killed the context: which launch it was, and what the evidence says of its cause.

use std::collections::HashSet;

use crate::event::{
    Assertion, CoreDump, FIRST_SITE_LINE, Kernel, SITE_FILE, SourceFrame, WARP_ASSERT,
};
use crate::finding::{Argument, Candidate, Failure, FatalFault, Problem, Target};
use crate::{Kind, Launched, Ledger, Severity};

const LISTED_CANDIDATES: usize = 5;
/// How many launches of one kernel from one place are searched for suspect arguments.
const SEARCHED: usize = 16;
const ILLEGAL_ADDRESS: u32 = 700;
const ASSERT: u32 = 710;
const HARDWARE_STACK_ERROR: u32 = 714;
const MISALIGNED_ADDRESS: u32 = 716;

#[derive(Default)]
pub(crate) struct Fatality {
    pub dump: Option<CoreDump>,
    pub assertion: Option<Assertion>,
    state: State,
}

#[derive(Default, PartialEq)]
enum State {
    #[default]
    Alive,
    Dead,
    /// The dead context was destroyed, and a new one may work.
    Reset,
}

impl Fatality {
    pub fn is_dead(&self) -> bool {
        self.state != State::Alive
    }

    pub fn discarded(&mut self) {
        if self.state == State::Dead {
            self.state = State::Reset;
        }
    }

    pub fn synchronized(&mut self) {
        if self.state == State::Reset {
            *self = Self::default();
        }
    }
}

impl Ledger {
    /// Reports the fault that `failure` or a core dump shows, the first time.
    pub(crate) fn fatal_fault(&mut self, failure: Option<Failure>) {
        let (dump, assertion) = (self.fatality.dump.take(), self.fatality.assertion.take());
        if self.fatality.is_dead() || (failure.is_none() && dump.is_none()) {
            return;
        }
        self.fatality.state = State::Dead;
        let code = failure.as_ref().map(|failure| failure.code);
        let is_assertion = code == Some(ASSERT)
            || assertion.is_some()
            || dump.as_ref().is_some_and(|it| it.exception == WARP_ASSERT);
        let launches = self.possible_launches(dump.as_ref(), code);
        if launches.iter().any(|launch| launch.faulted) {
            return;
        }

        let mut seen = HashSet::new();
        let distinct: Vec<_> = launches
            .iter()
            .rev()
            .filter(|it| seen.insert((it.kernel.id, &it.call.stack)))
            .collect();
        let listed = distinct.iter().take(LISTED_CANDIDATES);
        let candidate = |launch: &&&Launched| {
            if is_assertion {
                // No pointer was followed wrongly, so none is suspect.
                self.candidate(launch, Vec::new())
            } else {
                self.most_suspect(launch, &launches)
            }
        };
        let candidates: Vec<_> = listed.rev().map(candidate).collect();
        let unlisted = distinct.len() - candidates.len();
        let until = if let [only] = &candidates[..] { only.launch.tick } else { self.tick };
        let before = self.history.before(until);
        let kernel = candidates.last().map(|it| &*it.launch.kernel);
        let dump = dump.map(|dump| with_source_lines(dump, kernel));
        let fault = FatalFault { failure, dump, assertion, candidates, unlisted, before };
        let kind = if is_assertion { Kind::DeviceAssert } else { self.kind_of(&fault) };
        self.report(kind, Severity::Error, 1, Problem::Fatal(Box::new(fault)));
    }

    /// Oldest first.
    fn possible_launches(&self, dump: Option<&CoreDump>, code: Option<u32>) -> Vec<&Launched> {
        let matches = |launch: &&Launched| {
            dump.is_none_or(|dump| {
                dump.kernel.as_ref().is_none_or(|name| *name == launch.kernel.name)
                    && dump.grid.is_none_or(|grid| grid == launch.grid)
                    && dump.block.is_none_or(|block| block == launch.block)
            })
        };
        let matching = || self.history.launches().filter(matches);
        let mut launches: Vec<_> = matching().filter(|it| !self.history.has_finished(it)).collect();
        if launches.is_empty() && dump.is_some_and(|dump| dump.kernel.is_some()) {
            // A wait can succeed while the dump is being written.
            launches.extend(matching().next_back());
        }
        let checks_prevent_it = matches!(code, Some(ILLEGAL_ADDRESS | MISALIGNED_ADDRESS));
        if checks_prevent_it && launches.iter().any(|launch| !launch.checked) {
            launches.retain(|launch| !launch.checked);
        }
        launches
    }

    /// Of the launches like `last`, the first that has suspect arguments, or else `last`.
    fn most_suspect(&self, last: &Launched, launches: &[&Launched]) -> Candidate {
        let alike = |it: &&&Launched| it.kernel.id == last.kernel.id && it.call == last.call;
        let mut searched = launches.iter().filter(alike).take(SEARCHED);
        let launch = searched.find(|it| !self.suspects(it).is_empty()).unwrap_or(&last);
        self.candidate(launch, self.suspects(launch))
    }

    fn candidate(&self, launch: &Launched, suspects: Vec<(Argument, Target)>) -> Candidate {
        Candidate { launch: launch.clone(), suspects, buffers: self.buffers_passed(launch) }
    }

    fn kind_of(&self, fault: &FatalFault) -> Kind {
        let only = if let [only] = &fault.candidates[..] { Some(only) } else { None };
        let from_arguments = || only.and_then(|only| self.kind_from_arguments(only));
        let kind = match (&fault.dump, &fault.failure) {
            (Some(dump), _) => match dump.exception {
                2 | 3 | 9 => Some(Kind::StackOverflow),
                5 => overflows_stack(dump, only).then_some(Kind::StackOverflow),
                6 | 11 => Some(Kind::MisalignedAccess),
                1 | 10 | 14 => from_arguments(),
                _ => None,
            },
            (None, Some(Failure { code: ILLEGAL_ADDRESS, .. })) => from_arguments(),
            (None, Some(Failure { code: HARDWARE_STACK_ERROR, .. })) => Some(Kind::StackOverflow),
            (None, Some(Failure { code: MISALIGNED_ADDRESS, .. })) => Some(Kind::MisalignedAccess),
            _ => None,
        };
        kind.unwrap_or(Kind::DeviceFault)
    }

    /// Bad pointers may be passed and never followed, so they name the cause only when all the
    /// strong evidence agrees. Null is how programs leave an argument out, another device's memory
    /// may be a peer's, and a struct's padding holds stray host addresses: those are weak.
    fn kind_from_arguments(&self, candidate: &Candidate) -> Option<Kind> {
        let mut kinds = candidate.suspects.iter().filter_map(|(argument, target)| {
            let is_strong = match target {
                Target::Null(sources) => !sources.is_empty(),
                Target::Host => argument.field.is_none(),
                Target::Freed(_) => true,
                _ => false,
            };
            is_strong.then(|| target.kind())
        });
        let first = kinds.next()?;
        (!candidate.launch.checked && kinds.all(|kind| kind == first)).then_some(first)
    }
}

/// Puts the frames of a checked kernel's sites in place of the lines that stand for them.
fn with_source_lines(mut dump: CoreDump, kernel: Option<&Kernel>) -> CoreDump {
    let own_files = dump.files.len() as u32;
    for frame in std::mem::take(&mut dump.frames) {
        if dump.files.get(frame.file as usize).is_none_or(|file| file != SITE_FILE) {
            dump.frames.push(frame);
            continue;
        }
        let index = frame.line.checked_sub(FIRST_SITE_LINE);
        let Some(site) = index.and_then(|index| kernel?.sites.get(index as usize)) else {
            dump.frames.push(SourceFrame { line: 0, ..frame });
            continue;
        };
        for own in &site.frames {
            let function = if own.function.is_empty() { &frame.function } else { &own.function };
            let (file, function) = (own.file.saturating_add(own_files), function.clone());
            dump.frames.push(SourceFrame { file, function, ..*own });
        }
    }
    dump.files.extend(kernel.into_iter().flat_map(|kernel| kernel.files.clone()));
    dump
}

/// Exception 5 is any address outside a thread's local memory or its block's shared memory. The
/// driver makes room for a kernel's own frame, so it is the stack only inside a call.
fn overflows_stack(dump: &CoreDump, only: Option<&Candidate>) -> bool {
    let in_call = dump.frames.iter().any(|frame| Some(&frame.function) != dump.kernel.as_ref());
    in_call || only.is_some_and(|it| it.launch.kernel.local_bytes > it.launch.stack_limit)
}
