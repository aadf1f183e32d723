//! The `--sarif` report, in SARIF 2.1.0.

use std::fmt::Write;

use cuvet_ledger::Kind;
use serde_json::{Value, json};

use super::{Outcome, summary};
use crate::analysis::{Analysis, Entry};
use crate::explain::words::count;
use crate::failure::Failure;
use crate::kinds::explanation;
use crate::printable::printable;
use crate::symbols::{Frame, names};

const SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
/// Stands for the folder in which the program ran.
const ROOT: &str = "SRCROOT";

pub fn report(analysis: &Analysis, outcome: &Outcome) -> String {
    let mut gaps = Vec::new();
    summary::coverage_lines(&analysis.coverage, &mut gaps);
    let errors = outcome.could_not_check.iter().map(|why| notification("error", why));
    let notifications = errors.chain(gaps.iter().map(|gap| notification("warning", gap.trim())));
    let folder = uri(&format!("{}/", analysis.setting.folder.trim_end_matches('/')));
    log(json!({
        "results": analysis.findings().map(|entry| result(entry, analysis)).collect::<Vec<_>>(),
        "invocations": [{
            "executionSuccessful": outcome.could_not_check.is_empty(),
            "toolExecutionNotifications": notifications.collect::<Vec<_>>(),
        }],
        "originalUriBaseIds": { ROOT: { "uri": folder } },
        "columnKind": "unicodeCodePoints",
        "properties": {
            "launches": analysis.coverage.launches,
            "checked": analysis.coverage.checked,
            "checkedAtCall": analysis.coverage.checked_at_call,
        },
    }))
}

/// GitHub refuses a file without `results`, so only the invocation says that nothing was checked.
pub fn failure(failure: &Failure) -> String {
    log(json!({
        "results": [],
        "invocations": [{
            "executionSuccessful": false,
            "toolExecutionNotifications": [notification("error", &failure.message)],
        }],
    }))
}

fn log(mut run: Value) -> String {
    let rules: Vec<_> = Kind::ALL.iter().copied().map(rule).collect();
    let driver = json!({ "name": "cuvet", "version": env!("CARGO_PKG_VERSION"), "rules": rules });
    run["tool"] = json!({ "driver": driver });
    format!("{:#}\n", json!({ "$schema": SCHEMA, "version": "2.1.0", "runs": [run] }))
}

fn rule(kind: Kind) -> Value {
    let explanation = explanation(kind);
    json!({
        "id": kind.name(),
        "shortDescription": { "text": explanation.summary },
        "fullDescription": { "text": explanation.summary },
        "help": { "text": explanation.body.replace('{', "{{").replace('}', "}}") },
    })
}

fn notification(level: &str, text: &str) -> Value {
    json!({ "level": level, "message": message(text.lines()) })
}

/// Braces are placeholders in SARIF, and `[text](target)` is a link.
fn message(lines: impl IntoIterator<Item = impl AsRef<str>>) -> Value {
    let lines: Vec<_> = lines.into_iter().map(|line| printable(line.as_ref())).collect();
    json!({ "text": lines.join("\n").replace('{', "{{").replace('}', "}}").replace("](", "] (") })
}

fn result(entry: &Entry, analysis: &Analysis) -> Value {
    let finding = &entry.diagnostic;
    let mut lines = vec![finding.message.clone()];
    lines.extend(Some(finding.label.clone()).filter(|label| !label.is_empty()));
    lines.extend(finding.notes.iter().map(|note| format!("note: {note}")));
    if finding.count > 1 {
        lines.push(format!("note: {} in all", count(finding.count, finding.unit)));
    }
    lines.extend(
        entry
            .other_lines(&analysis.symbols)
            .iter()
            .map(|at| format!("note: the same fault is at {at}")),
    );
    lines.extend(entry.variants.lines(&analysis.symbols).iter().map(|it| format!("variant: {it}")));
    lines.extend(finding.help.iter().map(|help| format!("help: {help}")));

    let at = finding.at.clone().unwrap_or_default();
    let mut result = json!({
        "ruleId": finding.kind.name(),
        "level": finding.severity.name(),
        "message": message(lines),
        "locations": [location(&at, finding.source.as_deref(), analysis)],
        "occurrenceCount": finding.count.max(1),
    });
    let related = finding.related.iter().map(|stack| (stack.title.as_str(), &stack.frames));
    let stacks = [("the fault", &finding.stack)].into_iter().chain(related);
    let stacks = stacks.filter(|(_, frames)| !frames.is_empty()).map(|(title, frames)| {
        let frames = frames.iter().map(|it| json!({ "location": location(it, None, analysis) }));
        json!({ "message": message([title]), "frames": Vec::from_iter(frames) })
    });
    result["stacks"] = stacks.collect();
    result
}

/// Hosts drop a result that names no file, so one without source names its binary.
fn location(frame: &Frame, source: Option<&str>, analysis: &Analysis) -> Value {
    let binary = frame.module.as_ref().or(analysis.setting.command.first());
    let file = frame.source().map(|(file, _)| file).or(binary.map(String::as_str));
    let path = analysis.symbols.shorten(file.unwrap_or_default());
    let mut physical = json!({ "artifactLocation": { "uri": uri(path) } });
    if !path.starts_with('/') {
        physical["artifactLocation"]["uriBaseId"] = ROOT.into();
    }
    if let Some((_, line)) = frame.source() {
        physical["region"] = json!({ "startLine": line });
        // Compilers count columns in bytes.
        let before = (frame.column as usize).checked_sub(1).and_then(|end| source?.get(..end));
        if let Some(before) = before {
            physical["region"]["startColumn"] = (before.chars().count() + 1).into();
        }
    }
    let mut location = json!({ "physicalLocation": physical });
    if let Some(function) = &frame.function {
        let name = names::full(function);
        location["logicalLocations"] = json!([{ "fullyQualifiedName": name, "kind": "function" }]);
    }
    location
}

fn uri(path: &str) -> String {
    let mut uri = String::from(if path.starts_with('/') { "file://" } else { "" });
    for byte in path.bytes() {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            uri.push(byte.into());
        } else {
            _ = write!(uri, "%{byte:02X}");
        }
    }
    uri
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_and_names_stay_text() {
        assert_eq!(uri("my src/c:é#1.cu"), "my%20src/c%3A%C3%A9%231.cu");
        assert_eq!(uri("/opt/a.cu"), "file:///opt/a.cu");
        assert_eq!(message(["{0} [here](1)"])["text"], "{{0}} [here] (1)");
    }
}
