//! `cuvet --tool memcheck PROGRAM`: a stand-in for compute-sanitizer in scripts that call it.

mod filter;
mod flags;
mod ignored;
mod log;
mod log_name;
mod xml;

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use cuvet_ledger::Severity;

pub use flags::{Arguments, parse};

use crate::analysis::Analysis;
use crate::failure::{COULD_NOT_CHECK, Context, Failure};
use crate::output::Outcome;
use crate::run;
use crate::trace::Ending;

pub const HINT: &str = "With no command, cuvet stands in for compute-sanitizer: \
                        see `cuvet --tool memcheck --help`.";

/// A bare word is a command, so that a mistyped one is not run as a program.
pub fn is_meant(arguments: &[OsString]) -> bool {
    let [name, first, ..] = arguments else { return false };
    let is_flag = first.as_encoded_bytes().starts_with(b"-")
        && !["-h", "--help", "-V", "--version"].iter().any(|own| first == own);
    is_flag
        || first.as_encoded_bytes().contains(&b'/')
        || Path::new(name).ends_with(flags::ORIGINAL)
}

pub fn execute(mut arguments: Arguments) -> Result<u8, Failure> {
    let path = arguments.log_file.as_deref().map(log_name::expand).transpose()?;
    let mut saved = arguments.save.as_deref().map(log_name::expand).transpose()?;
    if let Some(trace) = saved.take_if(|_| !arguments.xml) {
        arguments.run.trace = Some(trace);
    }
    // None of these may be another, or a report.
    let outputs = [&path, &saved, &arguments.suppressions].map(Option::as_deref);
    let files = arguments.run.create_reports(&Vec::from_iter(outputs.into_iter().flatten()))?;
    let save = |text: &str| match &saved {
        Some(path) => {
            std::fs::write(path, text).context(format!("cannot write {}", path.display()))
        }
        None => Ok(()),
    };
    save("")?;
    let unwritable =
        format!("cannot write {}", path.as_deref().unwrap_or("the log".as_ref()).display());
    let mut out: Box<dyn Write> = match &path {
        Some(path) => Box::new(File::create(path).context(&unwritable)?),
        None => Box::new(std::io::stdout()),
    };

    let checked = check(&mut arguments);
    let (analysis, outcome) = checked.inspect_err(|failure| {
        files.write_failure(failure);
        _ = save(&xml::failure(failure));
        if path.is_some() {
            _ = out.write_all(log::failure(&arguments, failure).as_bytes());
        }
    })?;
    let reported = files.write(&analysis, &outcome);
    let reported = reported.and(save(&xml::report(&analysis, &outcome.could_not_check)));
    let text = log::report(&arguments, &analysis, &outcome);
    out.write_all(text.as_bytes()).and_then(|()| out.flush()).context(unwritable).and(reported)?;

    let has_errors = analysis.findings().any(|it| it.diagnostic.severity == Severity::Error);
    Ok(match outcome.ending {
        Some(Ending::Exited(status @ 1..)) => status,
        Some(Ending::Killed(signal)) => 128 + signal as u8,
        _ if has_errors && arguments.error_exitcode != 0 => arguments.error_exitcode,
        _ if !outcome.could_not_check.is_empty() => COULD_NOT_CHECK,
        _ => 0,
    })
}

fn check(arguments: &mut Arguments) -> Result<(Analysis, Outcome), Failure> {
    arguments.translate()?;
    if let Some(path) = &arguments.suppressions {
        arguments.run.suppress.rules.extend(xml::read_suppressions(path)?);
    }
    run::check(&arguments.run)
}
