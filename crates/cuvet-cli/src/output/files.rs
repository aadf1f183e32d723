//! The reports that go to files.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::{Outcome, html, json, rules, sarif};
use crate::analysis::Analysis;
use crate::failure::{Context, Failure};

#[derive(clap::Args)]
pub struct Reports {
    /// Write the report as JSON too
    #[arg(long, value_name = "FILE", value_parser = super::paths::expanded())]
    json: Option<PathBuf>,
    /// Write a page with the findings in their source, memory over time, and migrations
    #[arg(long, value_name = "FILE", value_parser = super::paths::expanded())]
    html: Option<PathBuf>,
    /// Write the findings as SARIF, for annotations on a pull request
    #[arg(long, value_name = "FILE", value_parser = super::paths::expanded())]
    sarif: Option<PathBuf>,
    /// Write a narrow rule for each finding, in a file that --suppress takes
    #[arg(long, value_name = "FILE", value_parser = super::paths::expanded())]
    write_suppressions: Option<PathBuf>,
}

struct Format {
    report: fn(&Analysis, &Outcome) -> String,
    /// For a program that never started.
    failure: fn(&Failure) -> String,
    /// It is kept and edited, so a run that learnt nothing must not replace it. An old report, in
    /// contrast, must not be taken for this run's.
    is_kept: bool,
}

impl Format {
    fn new(report: fn(&Analysis, &Outcome) -> String, failure: fn(&Failure) -> String) -> Self {
        Self { report, failure, is_kept: false }
    }
}

/// Opened before the run, so that a bad path does not cost it.
pub struct ReportFiles(Vec<(PathBuf, File, Format)>);

impl Reports {
    /// Whether the run's use of memory has to be followed.
    pub fn show_usage(&self) -> bool {
        self.html.is_some()
    }

    /// `inputs` are the files that the command reads, and `others` those that it writes besides.
    pub fn create(&self, inputs: &[&Path], others: &[&Path]) -> Result<ReportFiles, Failure> {
        let wanted = [
            (&self.json, Format::new(json::report, json::failure)),
            (&self.html, Format::new(html::report, html::failure)),
            (&self.sarif, Format::new(sarif::report, sarif::failure)),
            (
                &self.write_suppressions,
                Format { is_kept: true, ..Format::new(rules::report, rules::failure) },
            ),
        ];
        let paths = wanted.iter().filter_map(|(path, _)| path.as_deref());
        refuse_overwriting(inputs, paths.chain(others.iter().copied()))?;
        let mut files = Vec::new();
        for (path, format) in wanted {
            if let Some(path) = path {
                let file =
                    File::options().write(true).create(true).truncate(!format.is_kept).open(path);
                let file = file.context(format!("cannot write {}", path.display()))?;
                files.push((path.clone(), file, format));
            }
        }
        Ok(ReportFiles(files))
    }
}

/// Forgetting an output's name would otherwise cost the user a file.
pub fn refuse_overwriting<'a>(
    inputs: &[&Path],
    outputs: impl Iterator<Item = &'a Path>,
) -> Result<(), Failure> {
    let resolve = |path: &Path| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
    let mut used: Vec<_> = inputs.iter().copied().map(resolve).collect();
    for output in outputs {
        if used.contains(&resolve(output)) && (output.is_file() || !output.exists()) {
            let output = output.display();
            return Err(Failure::new(format!("cannot write {output}: this run uses it already")));
        }
        used.push(resolve(output));
    }
    Ok(())
}

impl ReportFiles {
    pub fn write(&self, analysis: &Analysis, outcome: &Outcome) -> Result<(), Failure> {
        let has_news = outcome.could_not_check.is_empty() || analysis.findings().next().is_some();
        self.save(has_news, |format| (format.report)(analysis, outcome))
    }

    /// Says in each file why the program never started.
    pub fn write_failure(&self, failure: &Failure) {
        if let Err(second) = self.save(false, |format| (format.failure)(failure)) {
            second.print();
        }
    }

    /// One file's failure does not keep the others from being written.
    fn save(&self, has_news: bool, text: impl Fn(&Format) -> String) -> Result<(), Failure> {
        let mut outcome = Ok(());
        for (path, file, format) in &self.0 {
            let has_old_text = format.is_kept && file.metadata().is_ok_and(|it| it.len() > 0);
            if has_old_text && !has_news {
                continue;
            }
            let emptied = if has_old_text { file.set_len(0) } else { Ok(()) };
            let written = emptied.and_then(|()| { file }.write_all(text(format).as_bytes()));
            outcome = outcome.and(written.context(format!("cannot write {}", path.display())));
        }
        outcome
    }
}
