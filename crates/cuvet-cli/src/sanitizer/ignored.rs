//! compute-sanitizer's flags that cannot matter here. They tune its own machinery or its wording, or
//! ask for what cuvet does anyway.

use clap::{Arg, ArgAction, Command};

const SWITCHES: [&str; 7] = [
    "force-blocking-launches",
    "ignore-getprocaddress-notfound",
    "kill",
    "print-session-details",
    "save-session-details",
    "support-32bit",
    "check-cache-control",
];
const NUMBERS: [&str; 6] = [
    "force-synchronization-limit",
    "launch-timeout",
    "max-connections",
    "num-cuda-barriers",
    "padding",
    "port",
];
const YES_OR_NO: &[&str] = &["yes", "no"];
const CHOICES: [(&str, &[&str]); 14] = [
    ("backtrace-short", YES_OR_NO),
    ("check-api-memory-access", YES_OR_NO),
    ("check-bulk-copy", YES_OR_NO),
    ("check-device-heap", YES_OR_NO),
    ("check-warpgroup-mma", YES_OR_NO),
    ("demangle", &["full", "simple", "no"]),
    ("destroy-on-device-error", &["context", "kernel"]),
    ("language", &["c", "fortran"]),
    ("mode", &["launch-and-attach"]),
    ("nvtx", YES_OR_NO),
    ("racecheck-detect-level", &["info", "warn", "error"]),
    ("racecheck-report", &["hazard", "analysis", "all"]),
    ("report-device-side-allocation-failure", YES_OR_NO),
    ("strip-paths", YES_OR_NO),
];

pub fn add_to(command: Command) -> Command {
    let flag = |name| Arg::new(name).long(name).help_heading("Taken, with no effect");
    let number = |name| flag(name).value_name("NUMBER").value_parser(clap::value_parser!(u64));
    let choice = |(name, values): (_, &[&'static str])| {
        flag(name).value_name("WHICH").value_parser(values.to_vec()).ignore_case(true)
    };
    command
        .args(SWITCHES.map(|name| flag(name).action(ArgAction::SetTrue)))
        .args(NUMBERS.map(number))
        .args(CHOICES.map(choice))
        .args(["injection-path", "injection-path32"].map(|name| flag(name).value_name("PATH")))
}
