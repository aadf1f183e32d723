//! Findings in their source.

use std::collections::HashMap;
use std::fmt::{self, Write};
use std::ops::RangeInclusive;

use super::escape::{Prose, Text};
use crate::analysis::{Analysis, Entry};
use crate::explain::words::{count, number};
use crate::explain::{Diagnostic, frame_line, place};
use crate::kinds::explanation;
use crate::symbols::{Frame, Symbols};

const SHOWN: usize = 500;
/// Lines of source on each side of a finding.
const CONTEXT: u32 = 3;

/// Reads the lines that the page shows, so that a trace gets them too.
pub fn look_up_sources(analysis: &mut Analysis) {
    let places: Vec<_> =
        analysis.findings().take(SHOWN).map(|it| it.diagnostic.at.clone()).collect();
    for (file, line) in places.iter().flatten().filter_map(Frame::source) {
        around(line).for_each(|line| _ = analysis.symbols.source_line(file, line));
    }
}

fn around(line: u32) -> RangeInclusive<u32> {
    line.saturating_sub(CONTEXT).max(1)..=line.saturating_add(CONTEXT)
}

pub fn write(page: &mut String, analysis: &Analysis) -> fmt::Result {
    let total = analysis.findings().count();
    if total > 0 {
        writeln!(page, "<h2>Findings</h2>")?;
    }
    let mut seen = HashMap::new();
    for (index, entry) in analysis.findings().take(SHOWN).enumerate() {
        let is_first_of_kind = *seen.entry(entry.diagnostic.kind).or_insert(index) == index;
        finding(page, index + 1, entry, is_first_of_kind, &analysis.symbols)?;
    }
    if total > SHOWN {
        let more = number((total - SHOWN) as u64);
        writeln!(page, "<p>And {more} more, which <code>--json</code> lists.</p>")?;
    }
    Ok(())
}

fn finding(
    page: &mut String,
    ordinal: usize,
    entry: &Entry,
    explains_kind: bool,
    symbols: &Symbols,
) -> fmt::Result {
    let finding = &entry.diagnostic;
    let (severity, kind) = (finding.severity.name(), finding.kind.name());
    writeln!(page, "<article id=\"finding-{ordinal}\" class=\"{severity}\">")?;
    write!(page, "<h3><a href=\"#finding-{ordinal}\">{severity}[{kind}]</a>: ")?;
    writeln!(page, "{}</h3>", Prose(&finding.message))?;

    let mut facts = Vec::from_iter(finding.at.as_ref().map(|at| place(at, symbols)));
    if finding.count > 1 {
        facts.push(count(finding.count, finding.unit));
    }
    if entry.processes.len() > 1 {
        facts.push(count(entry.processes.len() as u64, "process"));
    }
    facts.extend(entry.other_lines(symbols).iter().map(|at| format!("also at {at}")));
    writeln!(page, "<p class=\"quiet\">{}</p>", Prose(&facts.join(" · ")))?;
    source(page, finding, symbols)?;

    writeln!(page, "<ul>")?;
    finding.notes.iter().try_for_each(|note| writeln!(page, "<li>{}</li>", Prose(note)))?;
    for variant in entry.variants.lines(symbols) {
        writeln!(page, "<li><b>variant:</b> {}</li>", Prose(&variant))?;
    }
    if let Some(help) = &finding.help {
        writeln!(page, "<li><b>help:</b> {}</li>", Prose(help))?;
    }
    writeln!(page, "</ul>")?;

    let lines = |frames: &[Frame]| Vec::from_iter(frames.iter().map(|it| frame_line(it, symbols)));
    list(page, "Stack, innermost first", &lines(&finding.stack))?;
    for stack in &finding.related {
        list(page, &format!("Stack of {}", stack.title), &lines(&stack.frames))?;
    }
    list(page, "Before it, oldest first", &finding.history)?;
    if explains_kind {
        let explanation = explanation(finding.kind);
        writeln!(page, "<details><summary>What {kind} means</summary>")?;
        for part in [explanation.summary].into_iter().chain(explanation.body.split("\n\n")) {
            if part.starts_with(' ') {
                let lines = part.lines().map(|line| format!("{}\n", Text(line.trim_start())));
                writeln!(page, "<pre>{}</pre>", lines.collect::<String>())?;
            } else {
                writeln!(page, "<p>{}</p>", Prose(&part.replace('\n', " ")))?;
            }
        }
        writeln!(page, "</details>")?;
    }
    writeln!(page, "</article>")
}

fn source(page: &mut String, finding: &Diagnostic, symbols: &Symbols) -> fmt::Result {
    let label = Prose(&finding.label);
    let at = finding.at.as_ref().and_then(Frame::source).filter(|_| finding.source.is_some());
    let Some((file, guilty)) = at else { return writeln!(page, "<p>{label}</p>") };
    writeln!(page, "<div class=\"scroll\"><table class=\"source\">")?;
    for line in around(guilty) {
        let Some(text) = symbols.known_line(file, line).map(Text) else { continue };
        if line == guilty {
            writeln!(page, "<tr class=\"guilty\"><th>{line}</th><td>{text}</td></tr>")?;
            writeln!(page, "<tr class=\"label\"><th></th><td>{label}</td></tr>")?;
        } else {
            writeln!(page, "<tr><th>{line}</th><td>{text}</td></tr>")?;
        }
    }
    writeln!(page, "</table></div>")
}

fn list(page: &mut String, title: &str, items: &[String]) -> fmt::Result {
    if items.is_empty() {
        return Ok(());
    }
    writeln!(page, "<details><summary>{}</summary><ol>", Prose(title))?;
    items.iter().try_for_each(|item| writeln!(page, "<li>{}</li>", Prose(item)))?;
    writeln!(page, "</ol></details>")
}
