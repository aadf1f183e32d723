//! The log, in the lines that CTest and scripts look for.
//!
//! CTest counts a defect wherever `== ` comes before a capitalised word, anywhere in a line. So each
//! error has one such line, and no other line has one.

use cuvet_ledger::event::{Operation, RootKind};
use cuvet_ledger::{Kind, Severity};

use super::flags::{Answer, Arguments, Backtrace, Level};
use crate::analysis::{Analysis, Entry};
use crate::explain::words::count;
use crate::explain::{Diagnostic, place};
use crate::failure::Failure;
use crate::output::{Outcome, summary};
use crate::printable::printable;
use crate::symbols::{Frame, Owner, Symbols, names};
use crate::trace::Ending;

struct Log<'a> {
    arguments: &'a Arguments,
    text: String,
    errors: usize,
}

pub fn report(arguments: &Arguments, analysis: &Analysis, outcome: &Outcome) -> String {
    let mut log = Log::new(arguments);
    let findings = || analysis.findings().map(|entry| &entry.diagnostic);
    let of = |severity| analysis.findings().filter(move |it| it.diagnostic.severity == severity);
    log.errors = of(Severity::Error).count();

    let warnings = of(Severity::Warning).filter(|_| arguments.print_level == Level::Warn);
    let mut wanted = of(Severity::Error).chain(warnings);
    let limit = Some(arguments.print_limit).filter(|&limit| limit > 0).unwrap_or(usize::MAX);
    wanted.by_ref().take(limit).for_each(|entry| log.finding(entry, &analysis.symbols));
    if let rest @ 1.. = wanted.count() {
        log.detail(&format!("{} past --print-limit", count(rest as u64, "finding")));
    }

    // After an error, the program's failure is most likely its effect.
    let failed = outcome.ending != Some(Ending::Exited(0));
    if failed && log.errors == 0 && arguments.check_exit_code == Answer::Yes {
        log.line("Target application returned an error");
    }
    outcome.could_not_check.iter().for_each(|why| log.could_not_check(why));
    log.line(&format!("cuvet: {}", summary::headline(analysis, outcome)));
    summary::closing_lines(analysis, outcome, analysis.printer.verbosity.verbose)
        .iter()
        .for_each(|line| log.detail(line));
    if analysis.setting.leaks {
        let leaks = || findings().filter(|finding| finding.kind == Kind::Leak);
        let bytes = leaks().filter_map(|leak| leak.leaked_bytes).fold(0, u64::saturating_add);
        let buffers = leaks().map(|leak| leak.count).fold(0, u64::saturating_add);
        log.line(&format!("LEAK SUMMARY: {bytes} bytes leaked in {buffers} allocations"));
    }
    if arguments.run.verbosity.quiet && !failed && log.errors == 0 && findings().next().is_none() {
        return String::new();
    }
    log.finish()
}

/// For a program that never started.
pub fn failure(arguments: &Arguments, failure: &Failure) -> String {
    let mut log = Log::new(arguments);
    log.could_not_check(&failure.message.replace('\n', " "));
    log.finish()
}

impl<'a> Log<'a> {
    fn new(arguments: &'a Arguments) -> Self {
        let mut log = Self { arguments, text: String::new(), errors: 0 };
        log.line(&format!("CUVET {}", env!("CARGO_PKG_VERSION")));
        log
    }

    fn finish(mut self) -> String {
        let plural = if self.errors == 1 { "" } else { "s" };
        let errors = format!("{} error{plural}", self.errors);
        if self.arguments.is_racecheck() {
            let hazards = format!("{} hazard{plural}", self.errors);
            self.line(&format!("RACECHECK SUMMARY: {hazards} displayed ({errors}, 0 warnings)"));
        } else {
            self.line(&format!("ERROR SUMMARY: {errors}"));
        }
        self.text
    }

    fn line(&mut self, text: &str) {
        let text = printable(text).replace("== ", "==  ");
        self.text += format!("{} {text}", self.arguments.prefix).trim_end();
        self.text.push('\n');
    }

    fn detail(&mut self, text: &str) {
        self.line(&format!("    {text}"));
    }

    /// It counts as an error, since scripts take `0 errors` for a clean run.
    fn could_not_check(&mut self, why: &str) {
        self.errors += 1;
        self.line("Error: cuvet could not check the program");
        self.detail(why);
    }

    fn finding(&mut self, entry: &Entry, symbols: &Symbols) {
        let finding = &entry.diagnostic;
        let frame = |frame: &Frame| match (frame.source(), &frame.function) {
            (Some(_), Some(name)) => format!("{} in {}", names::short(name), place(frame, symbols)),
            _ => place(frame, symbols),
        };
        let (severity, kind) = (finding.severity.name(), finding.kind.name());
        let title = format!("{severity}[{kind}]: {}", finding.message);
        match finding.severity {
            Severity::Error => {
                self.line(&heading(finding));
                self.detail(&title);
            }
            Severity::Warning => self.line(&title),
        }
        finding.at.iter().for_each(|at| self.detail(&format!("at {}", frame(at))));
        if !finding.label.is_empty() {
            self.detail(&finding.label);
        }
        if finding.count > 1 {
            self.detail(&format!("{} in all", count(finding.count, finding.unit)));
        }
        finding.notes.iter().for_each(|note| self.detail(&format!("note: {note}")));
        entry.variants.lines(symbols).iter().for_each(|it| self.detail(&format!("variant: {it}")));
        finding.help.iter().for_each(|help| self.detail(&format!("help: {help}")));
        let Arguments { show_backtrace, num_callers_device, num_callers_host, .. } =
            *self.arguments;
        let shown = |side, limit| match limit {
            _ if ![Backtrace::Yes, side].contains(&show_backtrace) => 0,
            0 => usize::MAX,
            limit => limit,
        };
        for it in finding.device_stack().iter().take(shown(Backtrace::Device, num_callers_device)) {
            self.detail(&format!("    Device Frame: {}", frame(it)));
        }
        let host_frames = shown(Backtrace::Host, num_callers_host);
        for it in innermost(finding.host_stack(), host_frames, symbols) {
            self.detail(&format!("    Host Frame: {}", frame(it)));
        }
        let related = finding.related.iter().filter(|it| !finding.stack.ends_with(&it.frames));
        for stack in related.filter(|_| host_frames > 0) {
            self.detail(&format!("stack of {}:", stack.title));
            for it in innermost(&stack.frames, host_frames, symbols) {
                self.detail(&format!("    {}", frame(it)));
            }
        }
        self.line("");
    }
}

/// At most `limit` frames. Those inside CUDA are the first to go, as they say the least.
fn innermost<'a>(frames: &'a [Frame], limit: usize, symbols: &Symbols) -> &'a [Frame] {
    let Some(excess) = frames.len().checked_sub(limit) else { return frames };
    let caller = frames.iter().position(|frame| symbols.owner(frame) != Owner::Platform);
    &frames[caller.unwrap_or(0).min(excess)..][..limit]
}

/// CTest takes the name of the defect from this, so it holds none of the program's own text.
pub fn heading(finding: &Diagnostic) -> String {
    let access = finding.access.and_then(|(operation, root, size)| {
        let verb = match operation {
            Operation::Read => "read",
            Operation::Write => "write",
            Operation::Atomic => "atomic",
            Operation::Call | Operation::Allocate | Operation::Free => return None,
        };
        let space = match root {
            RootKind::Shared | RootKind::DynamicShared => "shared",
            RootKind::Local => "local",
            _ => "global",
        };
        Some(format!("Invalid __{space}__ {verb} of size {size} bytes"))
    });
    match (finding.kind, access) {
        (Kind::Leak, _) => {
            let address = finding.buffer.as_ref().map_or(0, |buffer| buffer.address);
            format!("Leaked {} bytes at {address:#x}", finding.leaked_bytes.unwrap_or_default())
        }
        (Kind::DoubleFree, _) => "Malloc/Free error encountered: Double free".into(),
        (Kind::InvalidFree, _) => "Malloc/Free error encountered: Invalid pointer to free".into(),
        (Kind::ApiError, _) => {
            let (call, error) = finding.failed_call.clone().unwrap_or_default();
            format!("Program hit {error} on CUDA API call to {call}.")
        }
        (Kind::DataRace, _) => "Race reported between two accesses".into(),
        (Kind::BarrierMisuse, _) => "Barrier error detected".into(),
        (Kind::StackOverflow, _) => "Stack overflow".into(),
        (Kind::UninitializedRead, _) if finding.kernel.is_some() => {
            "Uninitialized __global__ memory read".into()
        }
        (_, Some(access)) => access,
        (Kind::OutOfBounds | Kind::NullPointer | Kind::UseAfterFree, None)
            if finding.kernel.is_none() =>
        {
            "Host API memory access error".into()
        }
        (kind, None) => format!("Error: {}", kind.name()),
    }
}
