//! `cuvet report`: the findings of recorded runs.

use std::collections::HashMap;
use std::io::BufRead;
use std::path::PathBuf;

use cuvet_wire::ProcessKey;

use crate::analysis::Analysis;
use crate::config::ConfigFlags;
use crate::failure::Failure;
use crate::output::{self, Outcome, Reports, summary};
use crate::render::{Printer, Verbosity};
use crate::suppress::{SuppressFlags, Suppressions};
use crate::symbols::OwnershipFlags;
use crate::trace::{Ending, Reader, Record};

#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct Arguments {
    #[command(flatten)]
    ownership: OwnershipFlags,
    #[command(flatten)]
    pub verbosity: Verbosity,
    #[command(flatten)]
    reports: Reports,
    #[command(flatten)]
    suppress: SuppressFlags,
    #[command(flatten)]
    pub config: ConfigFlags,
    /// Files from `cuvet run --trace`; those of a job's ranks are merged
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
}

pub fn execute(arguments: Arguments) -> Result<u8, Failure> {
    // One at a time, since a job may have more ranks than a process may have open files.
    let mut setting = Reader::open(&arguments.traces[0])?.setting;
    for path in &arguments.traces[1..] {
        for text in Reader::open(path)?.setting.suppressions {
            if !setting.suppressions.contains(&text) {
                setting.suppressions.push(text);
            }
        }
    }
    setting.suppressions.extend(arguments.suppress.texts()?);
    let config = arguments.config.path();
    let inputs = arguments.suppress.files.iter().chain(&arguments.traces).chain(&config);
    let inputs = inputs.map(PathBuf::as_path);
    let files = arguments.reports.create(&inputs.collect::<Vec<_>>(), &[])?;
    let readers = arguments.traces.iter().map(|path| {
        let name = (arguments.traces.len() > 1).then(|| format!("{}: ", path.display()));
        Ok((name.unwrap_or_default(), Reader::open(path)?))
    });
    let merged = Suppressions::from_texts(&setting.suppressions).and_then(|suppressions| {
        let printer = Printer::stderr(arguments.verbosity);
        let mut analysis = Analysis::new(setting, suppressions, false, printer);
        analysis.usage = arguments.reports.show_usage().then(Default::default);
        arguments.ownership.claims().for_each(|claim| analysis.symbols.claim(claim));
        merge(analysis, readers)
    });
    let (analysis, outcome) = merged.inspect_err(|failure| files.write_failure(failure))?;
    files.write(&analysis, &outcome)?;
    Ok(outcome.status.unwrap_or(0))
}

/// Each reader comes with what to put before a complaint about it.
fn merge<R: BufRead>(
    mut analysis: Analysis,
    readers: impl Iterator<Item = Result<(String, Reader<R>), Failure>>,
) -> Result<(Analysis, Outcome), Failure> {
    let (mut endings, mut cuts, mut process_count) = (Vec::new(), Vec::new(), 0);
    for reader in readers {
        let ((name, mut reader), mut keys) = (reader?, HashMap::new());
        for record in &mut reader {
            match record {
                Record::Start(_) => {}
                Record::Event(key, event) => {
                    let next = process_count + keys.len() as ProcessKey;
                    analysis.record(*keys.entry(key).or_insert(next), event);
                }
                Record::Answer(answer) => analysis.symbols.learn(answer),
                Record::Remark(remark) => analysis.note(remark),
                Record::End(end) => endings.push(end),
            }
        }
        process_count += keys.len() as ProcessKey;
        cuts.extend(reader.cut.map(|why| format!("{name}{why}, so this report stops there")));
    }
    let worst = endings.iter().find(|&&ending| ending != Ending::Exited(0)).or(endings.first());
    let outcome = output::conclude(&mut analysis, worst.copied(), cuts);
    summary::print(&mut analysis, &outcome);
    Ok((analysis, outcome))
}

#[cfg(test)]
mod tests;
