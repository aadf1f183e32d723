//! compute-sanitizer's XML: written for `--xml`, and read for `--suppressions`.

use std::path::Path;

use cuvet_ledger::{Kind, Severity};
use roxmltree::{Document, Node};

use super::log::heading;
use crate::analysis::Analysis;
use crate::explain::Diagnostic;
use crate::failure::{Context, Failure};
use crate::printable::printable;
use crate::suppress;
use crate::symbols::{Frame, names};

const ROOT: &str = "ComputeSanitizerOutput";
const MAX_SIZE: u64 = 16 << 20;

pub fn report(analysis: &Analysis, could_not_check: &[String]) -> String {
    let findings = analysis.findings().map(|entry| record(&entry.diagnostic));
    document(findings.chain(could_not_check.iter().map(|why| obstacle(why))))
}

/// For a program that never started.
pub fn failure(failure: &Failure) -> String {
    document([obstacle(&failure.message)])
}

fn document(records: impl IntoIterator<Item = String>) -> String {
    format!("<?xml version=\"1.0\" encoding=\"utf-8\"?>\n{}", branch(ROOT, records))
}

fn leaf(name: &str, text: impl ToString) -> String {
    let text = printable(&text.to_string()).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("<{name}>{text}</{name}>\n")
}

fn branch(name: &str, children: impl IntoIterator<Item = String>) -> String {
    let children: String = children.into_iter().collect();
    let indented: String = children.lines().map(|line| format!("  {line}\n")).collect();
    format!("<{name}>\n{indented}</{name}>\n")
}

fn obstacle(why: &str) -> String {
    let what = branch("what", [leaf("text", format!("cuvet could not check the program: {why}"))]);
    branch("record", [leaf("kind", "could-not-check"), leaf("level", "Error"), what])
}

fn record(finding: &Diagnostic) -> String {
    let kind = match finding.kind {
        Kind::UninitializedRead => "Initcheck",
        _ if finding.access.is_some() => "Precise",
        kind => kind.name(),
    };
    let level = if finding.severity == Severity::Error { "Error" } else { "Warning" };
    let mut what = vec![leaf("text", format!("{}: {}", heading(finding), finding.message))];
    what.extend(finding.access.map(|(.., size)| leaf("size", size)));
    what.extend(finding.address.map(|address| leaf("address", format!("{address:#x}"))));
    let mut parts = vec![leaf("kind", kind), leaf("level", level), branch("what", what)];
    if let Some((thread, block)) = finding.thread {
        let index =
            |name, [x, y, z]: [u32; 3]| branch(name, [leaf("x", x), leaf("y", y), leaf("z", z)]);
        parts.push(branch("who", [index("threadIdx", thread), index("blockIdx", block)]));
    }
    parts.extend(finding.at.iter().map(|at| frame("where", at)));
    let on_host = finding.host_stack().iter();
    parts.push(branch("hostStack", on_host.map(|it| frame("frame", it))));
    branch("record", parts)
}

fn frame(name: &str, frame: &Frame) -> String {
    let mut fields = Vec::from_iter(frame.function.iter().map(|it| leaf("func", names::full(it))));
    if let Some((file, line)) = frame.source() {
        fields.extend([leaf("path", file), leaf("line", line)]);
    }
    fields.extend(frame.module.iter().map(|module| leaf("module", module)));
    branch(name, fields)
}

/// A rule for each `Initcheck` record. compute-sanitizer suppresses nothing else that cuvet reports.
pub fn read_suppressions(path: &Path) -> Result<Vec<String>, Failure> {
    let name = path.display();
    let unreadable = format!("cannot read {name}");
    let file = path.metadata().context(&unreadable)?;
    if !file.is_file() || file.len() > MAX_SIZE {
        return Err(Failure::new(format!("{name}: this must be a file of at most 16 MiB")));
    }
    let text = std::fs::read_to_string(path).context(&unreadable)?;
    let document = Document::parse(&text).context(format!(
        "{name} is not compute-sanitizer's XML (--suppress takes cuvet's rules)"
    ))?;
    let root = document.root_element();
    if !root.has_tag_name(ROOT) {
        return Err(Failure::new(format!("{name}: the outermost element must be <{ROOT}>")));
    }
    let records = root.children().filter(|it| field(*it, &["kind"]) == Some("Initcheck"));
    let convert = |record: Node| {
        let line = document.text_pos_at(record.range().start).row;
        rule(record).map_err(|why| Failure::new(format!("{name}:{line}: {why}")))
    };
    records.map(convert).collect()
}

fn field<'a>(node: Node<'a, '_>, path: &[&str]) -> Option<&'a str> {
    let child = |node: Node<'a, '_>, name: &&str| node.children().find(|it| it.has_tag_name(*name));
    Some(path.iter().try_fold(node, child)?.text()?.trim())
}

fn rule(record: Node) -> Result<String, String> {
    let place = |name| field(record, &["where", name]);
    let function = place("func").or_else(|| field(record, &["hostStack", "frame", "func"]));
    let subject = match (place("path"), place("line"), function) {
        (Some(file), Some(line), _) => format!("file:{}:{line}", pattern(file)?),
        // cuvet matches a function without its return type and its parameters.
        (.., Some(function)) => {
            let name = function.trim_start_matches("void ").split('(').next().unwrap_or_default();
            format!("function:{}", pattern(name.trim_end_matches('\\'))?)
        }
        _ => return Err("cuvet needs a <func>, or a <path> and a <line>, in this record".into()),
    };
    suppress::checked_rule(&format!("{} {subject}", Kind::UninitializedRead.name()))
}

/// A field may be a regular expression, of which cuvet's patterns have only `.*`.
fn pattern(regex: &str) -> Result<String, String> {
    let pattern = regex.trim_matches(['^', '$']).replace(".*", "*").replace("\\.", ".");
    if pattern.contains(['|', '[', '?', '\\']) || pattern.contains(".+") {
        return Err(format!("cuvet takes no regular expression but `.*`, and this is `{regex}`"));
    }
    Ok(pattern)
}
