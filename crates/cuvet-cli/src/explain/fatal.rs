//! Faults that killed the context.

use cuvet_ledger::Kind;
use cuvet_ledger::finding::{Candidate, FatalFault, Target};

use super::address::buffer_noun;
use super::place::quoted;
use super::words::{count, triple};
use super::writer::Writer;

/// By the numbers of `CUDBGException_t`.
fn exception_name(exception: u32) -> Option<&'static str> {
    Some(match exception {
        1 | 10 | 14 => "an illegal address",
        2 | 3 | 9 => "a stack overflow",
        4 => "an illegal instruction",
        5 => "an address outside its local or shared memory",
        6 | 11 => "a misaligned address",
        7 => "an address in the wrong memory space",
        8 => "an invalid program counter",
        12 => "a failed assertion",
        17 | 18 => "an address outside its cluster's shared memory",
        19 => "a corrupted stack",
        _ => return None,
    })
}

/// By the numbers of `CUresult`.
fn error_name(code: u32) -> &'static str {
    match code {
        700 => "an illegal address",
        702 => "the time limit",
        710 => "a failed assertion",
        714 => "a stack overflow",
        715 => "an illegal instruction",
        716 => "a misaligned address",
        717 => "an address in the wrong memory space",
        718 => "an invalid program counter",
        _ => "a trap or an exception",
    }
}

impl Writer<'_> {
    pub(super) fn fatal_fault(&mut self, fault: &FatalFault) {
        let FatalFault { failure, dump, assertion, candidates, unlisted, before } = fault;
        let only = if let [only] = &candidates[..] { Some(&only.launch) } else { None };
        let kernel = dump.as_ref().and_then(|dump| dump.kernel.clone());
        let kernel = kernel.or(only.map(|launch| launch.kernel.name.clone()));
        let subject = kernel.as_deref().map_or("a kernel".to_owned(), quoted);
        let cause = (dump.as_ref().and_then(|dump| exception_name(dump.exception)))
            .unwrap_or(error_name(failure.as_ref().map_or(0, |failure| failure.code)));
        self.out.message = match self.out.kind {
            Kind::StackOverflow => format!("{subject} overflowed the device stack"),
            Kind::NullPointer => format!("{subject} was given a null pointer and hit {cause}"),
            Kind::UseAfterFree => format!("{subject} was given a freed buffer and hit {cause}"),
            Kind::HostPointer => format!("{subject} was given host memory and hit {cause}"),
            Kind::DeviceAssert => format!("an assertion failed in {subject}"),
            _ => format!("{subject} hit {cause}"),
        };
        let launch = only.or(candidates.last().map(|it| &it.launch).filter(|_| kernel.is_some()));
        self.out.kernel = kernel;
        self.out.module = launch.and_then(|launch| launch.kernel.module.clone());

        let mut frames = Vec::new();
        if let Some(dump) = dump {
            frames =
                self.symbols.device_frames(&dump.frames, &dump.files, self.out.module.as_deref());
            self.out.label = match (self.out.kind, dump.exception) {
                (Kind::DeviceAssert, _) | (_, 0) => "it failed".to_owned(),
                (_, exception) => format!("exception {exception}"),
            };
            let function = dump.frames.first().map(|frame| &frame.function);
            if let Some(function) = function.filter(|it| Some(*it) != dump.kernel.as_ref()) {
                self.out.label += &format!(" in {}", quoted(function));
            }
            if let (Some(thread), Some(block)) = (dump.faulting_thread, dump.faulting_block) {
                let (thread, block) = (triple(thread), triple(block));
                self.out.label += &format!(", in the warp of thread {thread} of block {block}");
            }
        }
        if let Some(assertion) = assertion {
            frames = self.assertion(assertion, launch.map(|it| &*it.kernel), frames);
        }
        self.note_candidates(candidates, *unlisted);
        if self.out.kind == Kind::StackOverflow {
            self.note_stack_limit(launch);
        }
        match (dump, launch) {
            (Some(_), _) => self.locate_in_kernel(frames, launch),
            (None, _) if assertion.is_some() => self.locate_in_kernel(frames, launch),
            (None, Some(launch)) => {
                self.out.label = "the only launch that can have faulted".to_owned();
                self.out.stack = self.launch_frames(launch);
                self.set_operation(launch);
            }
            (None, None) => self.out.label = "the fault was reported here".to_owned(),
        }
        if let Some(failure) = failure {
            let frames = self.launching_frames(&failure.call, None);
            let (name, at, error) = (&failure.call.name, self.at(&frames), &failure.error);
            self.note(format!("`{name}`{at} only reported it ({error}), as later calls will"));
            if launch.is_none() {
                self.out.stack.extend(frames);
            }
        }
        self.set_history(before);
        if self.out.kind != Kind::DeviceAssert {
            self.out.shows_history = true;
        } else if assertion.is_none() {
            let help = "the program's standard error has the expression and each failing thread";
            self.out.help = Some(help.to_owned());
        }
    }

    fn note_candidates(&mut self, candidates: &[Candidate], unlisted: usize) {
        // With several candidates, their buffers would bury what is suspect.
        let listed_buffers = match candidates.len() {
            1 => usize::MAX,
            2 => 4,
            _ => 0,
        };
        for Candidate { launch, suspects, buffers } in candidates {
            let lead = if candidates.len() == 1 { "in" } else { "it may have been" };
            let described = self.describe_launch(launch);
            self.note(format!("{lead} {described}"));
            for (argument, target) in suspects {
                let state = match target {
                    Target::Null(_) if argument.field.is_some() => "zero".to_owned(),
                    Target::Null(_) => "null".to_owned(),
                    Target::Freed(buffer) => {
                        let (origin, ending) = (self.origin(buffer), self.ending(buffer));
                        let noun = buffer_noun(buffer, buffer.size);
                        format!("in {noun}: {origin}, {}", ending.unwrap_or_default())
                    }
                    Target::OtherDevice(buffer) => format!("on device {}", buffer.device),
                    _ => "in host memory that the device cannot reach".to_owned(),
                };
                let name = self.argument_name(launch, argument);
                self.note(format!("{name} was {state}"));
            }
            for (argument, buffer) in buffers.iter().take(listed_buffers) {
                let (noun, origin) = (buffer_noun(buffer, buffer.size), self.origin(buffer));
                let name = self.argument_name(launch, argument);
                self.note(format!("{name} was in {noun}: {origin}"));
            }
            if let Some((_, Target::Null(sources))) =
                suspects.iter().find(|(_, target)| matches!(target, Target::Null(_)))
            {
                self.note_null_sources(sources);
            }
        }
        if unlisted > 0 {
            let launches = count(unlisted as u64, "earlier launch");
            self.note(format!("or {launches} that nothing had waited for"));
        }
    }
}
