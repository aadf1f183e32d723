//! The `--json` report.

use cuvet_ledger::Coverage;
use serde_json::{Value, json};

use super::Outcome;
use super::unchecked::unchecked_reason;
use crate::analysis::{Analysis, Entry};
use crate::explain::memory_name;
use crate::failure::Failure;
use crate::symbols::{Frame, Symbols, names};
use crate::trace::Ending;

const VERSION: u32 = 1;

pub fn report(analysis: &Analysis, outcome: &Outcome) -> String {
    let findings = analysis.findings().map(|entry| finding(entry, &analysis.symbols));
    text(json!({
        "version": VERSION,
        "findings": findings.collect::<Vec<_>>(),
        "suppressed": analysis.entries.len() - analysis.findings().count(),
        "unmatched_suppressions": analysis.suppressions.unmatched(),
        "coverage": coverage(&analysis.coverage),
        "could_not_check": outcome.could_not_check,
        "command": analysis.setting.command,
        "device": if analysis.setting.driver.is_some() { "gpu" } else { "sim" },
        "device_names": analysis.devices,
        "program": outcome.ending.map(|ending| match ending {
            Ending::Exited(status) => json!({ "status": status }),
            Ending::Killed(signal) => json!({ "signal": signal }),
        }),
        "libraries": outcome.libraries,
        "faulting_modules": outcome.faulting_modules,
    }))
}

pub fn failure(failure: &Failure) -> String {
    text(json!({
        "version": VERSION,
        "findings": [],
        "coverage": coverage(&Coverage::default()),
        "could_not_check": [failure.message],
    }))
}

fn text(report: Value) -> String {
    format!("{report:#}\n")
}

fn finding(entry: &Entry, symbols: &Symbols) -> Value {
    let finding = &entry.diagnostic;
    let frames = |frames: &[Frame]| Vec::from_iter(frames.iter().map(|it| frame(it, symbols)));
    let related = finding.related.iter().map(
        |it| json!({ "role": it.role.name(), "title": it.title, "stack": frames(&it.frames) }),
    );
    without_nulls(json!({
        "kind": finding.kind.name(),
        "severity": finding.severity.name(),
        "message": finding.message,
        "count": finding.count,
        "at": frame(finding.at.as_ref().unwrap_or(&Frame::default()), symbols),
        "also_at": entry.other_lines(symbols),
        "variants": Some(entry.variants.lines(symbols)).filter(|lines| !lines.is_empty()),
        "label": finding.label,
        "notes": finding.notes,
        "help": finding.help,
        "source": finding.source,
        "stack": frames(&finding.stack),
        "related": Vec::from_iter(related),
        "history": finding.history,
        "kernel": finding.kernel.as_deref().map(names::full),
        "operation": finding.operation,
        "assertion": finding.assertion,
        "thread": finding.thread.map(|(thread, _)| thread),
        "block": finding.thread.map(|(_, block)| block),
        "address": finding.address.map(hex),
        "buffer": finding.buffer.as_ref().map(|buffer| without_nulls(json!({
            "address": hex(buffer.address),
            "size": buffer.size,
            "memory": memory_name(buffer.memory),
            "device": buffer.device,
            "name": buffer.name,
        }))),
        "leaked_bytes": finding.leaked_bytes,
        "module": finding.module,
        "processes": entry.processes,
    }))
}

/// `file`, `line` and `function` are always there, if only as null.
fn frame(frame: &Frame, symbols: &Symbols) -> Value {
    let mut value = without_nulls(json!({
        "column": Some(frame.column).filter(|&column| column != 0),
        "module": frame.module,
        "offset": frame.address.map(hex),
    }));
    value["file"] = frame.source().map(|(file, _)| symbols.shorten(file)).into();
    value["line"] = frame.source().map(|(_, line)| line).into();
    value["function"] = frame.function.as_deref().map(names::full).into();
    value
}

fn coverage(coverage: &Coverage) -> Value {
    let unchecked = coverage.unchecked.iter().map(|(name, kernel)| {
        let (reason, fix) = unchecked_reason(kernel);
        without_nulls(json!({
            "kernel": names::full(name),
            "module": kernel.module,
            "launches": kernel.launches,
            "reason": reason,
            "fix": fix,
        }))
    });
    let shifted: Vec<_> = coverage.shifted_roots.iter().map(|name| names::full(name)).collect();
    let limitations = coverage.limitations_by_text();
    let coded = limitations.iter().map(|(text, code)| json!({ "code": code, "message": text }));
    json!({
        "launches": coverage.launches,
        "checked": coverage.checked,
        "checked_at_call": coverage.checked_at_call,
        "refused": coverage.refused,
        "left_out": coverage.left_out,
        "in_graphs": coverage.in_graphs,
        "unchecked": unchecked.collect::<Vec<_>>(),
        "shifted_roots": shifted,
        "runtime_unwatched": coverage.runtime_unwatched,
        "limitations": Vec::from_iter(limitations.keys()),
        "coded_limitations": Vec::from_iter(coded),
    })
}

/// Many readers of JSON round numbers above 2^53.
fn hex(address: u64) -> String {
    format!("{address:#x}")
}

fn without_nulls(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !value.is_null());
    }
    object
}
