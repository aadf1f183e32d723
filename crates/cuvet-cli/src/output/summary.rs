//! The closing summary: what was found, and what was not looked at.

use std::collections::{BTreeMap, BTreeSet};

use cuvet_ledger::{Coverage, Severity};

use super::outcome::{Build, Outcome};
use super::unchecked::unchecked_reason;
use super::verdict;
use crate::analysis::{Analysis, Entry};
use crate::explain::words::{count, number};
use crate::explain::{place, signal_name};
use crate::render::PRINTED;
use crate::symbols::{Frame, names};
use crate::trace::Ending;

/// How many kernels are named for each reason, and how many reasons are given.
const NAMED: usize = 3;
const REASONS: usize = 10;
const NAMED_RULES: usize = 10;

pub fn print(analysis: &mut Analysis, outcome: &Outcome) {
    let has_news = analysis.findings().next().is_some() || !outcome.could_not_check.is_empty();
    if analysis.printer.verbosity.quiet && !has_news {
        return;
    }
    let lines = lines(analysis, outcome);
    analysis.printer.summary(&lines);
}

fn lines(analysis: &Analysis, outcome: &Outcome) -> Vec<String> {
    let mut lines = vec![headline(analysis, outcome)];
    lines.extend(outcome.could_not_check.iter().map(|why| format!("could not check: {why}")));
    for entry in analysis.findings().take(PRINTED) {
        let finding = &entry.diagnostic;
        let at = finding.at.as_ref().map(|at| format!(" at {}", place(at, &analysis.symbols)));
        let mut line = format!("{}{}", finding.kind.name(), at.unwrap_or_default());
        if let Some(kernel) = &finding.kernel
            && analysis.findings().take(PRINTED).filter(|it| is_alike(it, entry)).count() > 1
        {
            line += &format!(" in `{}`", names::short(kernel));
        }
        if finding.count > 1 {
            line += &format!(", {}", count(finding.count, finding.unit));
        }
        let ranks: BTreeSet<_> = entry.processes.iter().filter_map(|it| it.rank).collect();
        if !ranks.is_empty() {
            line += &format!(", on {}", ranks_text(&ranks));
        } else if entry.processes.len() > 1 {
            line += &format!(", in {}", count(entry.processes.len() as u64, "process"));
        }
        if !entry.other_places.is_empty() {
            line += &format!(
                "; the same fault is at {}",
                entry.other_lines(&analysis.symbols).join(", ")
            );
        }
        lines.push(line);
        lines.extend(entry.variants.lines(&analysis.symbols).iter().map(|it| format!("  {it}")));
    }
    if let unprinted @ 1.. = analysis.findings().skip(PRINTED).count() {
        lines.push(format!("and {} more, which --json lists", number(unprinted as u64)));
    }
    lines.extend(closing_lines(analysis, outcome, analysis.printer.verbosity.verbose));
    lines
}

/// Whether two findings have one kind and one line, so that only their kernels tell them apart.
fn is_alike(one: &Entry, other: &Entry) -> bool {
    let (one, other) = (&one.diagnostic, &other.diagnostic);
    let [line, other_line] = [one, other].map(|it| it.at.as_ref().and_then(Frame::source));
    one.kind == other.kind && line == other_line
}

/// "ranks 0-3, 8".
fn ranks_text(ranks: &BTreeSet<u32>) -> String {
    const LISTED: usize = 12;
    let ranks: Vec<_> = ranks.iter().collect();
    let run = |run: &[&u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let mut runs: Vec<_> = ranks.chunk_by(|a, b| **a + 1 == **b).map(run).collect();
    if runs.len() > LISTED {
        runs.splice(LISTED.., ["and more".to_owned()]);
    }
    format!("{} {}", if ranks.len() == 1 { "rank" } else { "ranks" }, runs.join(", "))
}

/// What was not checked, how the program ended, and which builds it used.
pub fn closing_lines(analysis: &Analysis, outcome: &Outcome, lists_libraries: bool) -> Vec<String> {
    let mut lines = Vec::new();
    coverage_lines(&analysis.coverage, &mut lines);
    let unmatched = analysis.suppressions.unmatched();
    let named = unmatched.iter().take(NAMED_RULES);
    lines.extend(named.map(|rule| format!("suppression that matched nothing: {rule}")));
    if let more @ 1.. = unmatched.len().saturating_sub(NAMED_RULES) {
        lines.push(format!("and {} more, which --json lists", number(more as u64)));
    }
    match outcome.ending {
        Some(Ending::Exited(0)) | None => {}
        Some(Ending::Exited(code)) => lines.push(format!("the program exited with status {code}")),
        Some(Ending::Killed(signal)) => {
            lines.push(format!("the program was killed by {}", signal_name(signal)));
        }
    }
    let libraries = outcome.libraries.iter().filter(|_| lists_libraries);
    let modules = outcome.faulting_modules.iter().map(|build| ("faulting module", build));
    for (role, Build { path, build_id }) in modules.chain(libraries.map(|it| ("library", it))) {
        if !analysis.symbols.is_cached(path) {
            let id = build_id.as_ref().map_or("no build id".into(), |id| format!("build id {id}"));
            lines.push(format!("{role}: {path} ({id})"));
        }
    }
    lines
}

pub fn headline(analysis: &Analysis, outcome: &Outcome) -> String {
    if analysis.process_count == 0 && outcome.could_not_check.is_empty() {
        return "nothing to check; the program did not use CUDA".to_owned();
    }
    let total = |severity| {
        analysis.findings().filter(|entry| entry.diagnostic.severity == severity).count() as u64
    };
    let mut text = match (total(Severity::Error), outcome.could_not_check.is_empty()) {
        (0, true) => verdict::clean(&analysis.coverage, outcome.ending),
        (0, false) => "no verdict".to_owned(),
        (errors, _) => count(errors, "error"),
    };
    if let warnings @ 1.. = total(Severity::Warning) {
        text += &format!(", {}", count(warnings, "warning"));
    }
    if let suppressed @ 1.. = analysis.entries.len() - analysis.findings().count() {
        text += &format!(", {suppressed} suppressed");
    }
    text += &match analysis.coverage {
        Coverage { launches: 0, refused: 0, .. } => "; no launches".to_owned(),
        Coverage { launches: 0, .. } => "; no kernel ran".to_owned(),
        Coverage { launches, checked, .. } => {
            format!("; {} of {} checked", number(checked), count(launches, "launch"))
        }
    };
    if let at_call @ 1.. = analysis.coverage.checked_at_call {
        let calls = if at_call == 1 { "a library call" } else { "library calls" };
        text += &format!(", and {} more at {calls}", number(at_call));
    }
    if analysis.coverage.refused > 0 {
        text += &format!(", {} refused", count(analysis.coverage.refused, "launch"));
    }
    let device = match &analysis.setting.driver {
        Some(_) if analysis.devices.is_empty() => "the GPU".to_owned(),
        Some(_) => analysis.devices.iter().cloned().collect::<Vec<_>>().join(" and "),
        None => "the simulated device".to_owned(),
    };
    match &analysis.setting.profile {
        Some(profile) => format!("{text} on {device}, as {profile}"),
        None => format!("{text} on {device}"),
    }
}

pub fn coverage_lines(coverage: &Coverage, lines: &mut Vec<String>) {
    let mut groups: BTreeMap<_, (u64, Vec<&str>)> = BTreeMap::new();
    for (name, kernel) in &coverage.unchecked {
        let (launches, kernels) = groups.entry(unchecked_reason(kernel)).or_default();
        *launches += kernel.launches;
        kernels.push(name);
    }
    let mut groups: Vec<_> = groups.into_iter().collect();
    groups.sort_by_key(|(_, (launches, _))| std::cmp::Reverse(*launches));
    for ((reason, fix), (launches, kernels)) in groups.iter().take(REASONS) {
        let (launches, kernels) = (count(*launches, "launch"), some_names(kernels));
        lines.push(format!("not checked: {launches} of {kernels} ({reason})"));
        lines.extend(fix.map(|fix| format!("  fix: {fix}")));
    }
    if groups.len() > REASONS {
        lines.push("not checked: more kernels, which --json lists".to_owned());
    }
    if coverage.in_graphs > 0 {
        let launches = count(coverage.in_graphs, "launch");
        lines.push(format!("not checked: {launches} in graphs that cuvet cannot follow"));
    }
    if let Some(why) = &coverage.runtime_unwatched {
        lines.push(format!("not checked: stale errors, which are only warned of ({why})"));
    }
    lines.extend(coverage.limitations_by_text().keys().map(|what| format!("limit: {what}")));
    if !coverage.shifted_roots.is_empty() {
        let kernels: Vec<_> = coverage.shifted_roots.iter().map(String::as_str).collect();
        let kernels = some_names(&kernels);
        lines.push(format!("note: a shifted pointer reached another buffer in {kernels}; allowed"));
    }
}

fn some_names(kernels: &[&str]) -> String {
    let named = kernels.iter().take(NAMED).map(|name| format!("`{}`", names::short(name)));
    let named = named.collect::<Vec<_>>().join(", ");
    match kernels.len().saturating_sub(NAMED) {
        0 => named,
        more => format!("{named} and {}", count(more as u64, "more kernel")),
    }
}
