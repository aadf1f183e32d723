//! A finding in words, as every report takes it.

use cuvet_ledger::event::{Operation, RootKind};
use cuvet_ledger::finding::Finding;
use cuvet_ledger::{Buffer, Kind, Severity};

use super::words::{bytes, count};
use crate::symbols::Frame;

/// What one of a finding's other stacks did.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Launch,
    Allocation,
    Free,
    /// Any other call that the finding names, such as the other side of a race.
    Call,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Role::Launch => "launch",
            Role::Allocation => "allocation",
            Role::Free => "free",
            Role::Call => "call",
        }
    }
}

#[derive(PartialEq)]
pub struct RelatedStack {
    pub role: Role,
    /// Such as "the launch of `fill`".
    pub title: String,
    pub frames: Vec<Frame>,
}

pub struct Diagnostic {
    pub kind: Kind,
    pub severity: Severity,
    pub message: String,
    pub count: u64,
    /// What `count` counts.
    pub unit: &'static str,
    /// The line to fix.
    pub at: Option<Frame>,
    /// The text of that line.
    pub source: Option<String>,
    pub label: String,
    pub notes: Vec<String>,
    pub help: Option<String>,
    /// Innermost first: device frames, if any, and then the host's.
    pub stack: Vec<Frame>,
    /// How many of those are the device's.
    pub device_depth: usize,
    /// Those of the launches, allocations, frees and calls that the notes name.
    pub related: Vec<RelatedStack>,
    /// The last launches and copies before the fault, oldest first.
    pub history: Vec<String>,
    pub shows_history: bool,
    /// Mangled.
    pub kernel: Option<String>,
    /// The thread and its block.
    pub thread: Option<([u32; 3], [u32; 3])>,
    pub address: Option<u64>,
    /// What a checked kernel tried, through what, and on how many bytes.
    pub access: Option<(Operation, RootKind, u64)>,
    pub buffer: Option<Buffer>,
    /// The executable or library that holds the faulting code.
    pub module: Option<String>,
    pub leaked_bytes: Option<u64>,
    /// The launch's label, or the framework's operator that made it.
    pub operation: Option<String>,
    /// The expression of a failed assertion.
    pub assertion: Option<String>,
    /// The name of a call that failed, and of its error.
    pub failed_call: Option<(String, String)>,
}

impl Diagnostic {
    /// With no words yet.
    pub fn new(finding: &Finding) -> Self {
        Self {
            kind: finding.kind,
            severity: finding.severity,
            message: String::new(),
            count: finding.count,
            unit: "time",
            at: None,
            source: None,
            label: String::new(),
            notes: Vec::new(),
            help: None,
            stack: Vec::new(),
            device_depth: 0,
            related: Vec::new(),
            history: Vec::new(),
            shows_history: false,
            kernel: None,
            thread: None,
            address: None,
            access: None,
            buffer: None,
            module: None,
            leaked_bytes: None,
            operation: None,
            assertion: None,
            failed_call: None,
        }
    }

    pub fn device_stack(&self) -> &[Frame] {
        &self.stack[..self.device_depth]
    }

    pub fn host_stack(&self) -> &[Frame] {
        &self.stack[self.device_depth..]
    }

    /// Takes in a finding of the same cause.
    pub fn absorb(&mut self, other: &Diagnostic) {
        self.count = self.count.saturating_add(other.count);
        if let (Some(bytes), Some(more)) = (&mut self.leaked_bytes, other.leaked_bytes) {
            *bytes = bytes.saturating_add(more);
            self.message = leak_message(self.count, *bytes);
        }
    }
}

pub fn leak_message(buffers: u64, total: u64) -> String {
    let verb = if total == 1 { "was" } else { "were" };
    format!("{} in {} {verb} never freed", bytes(total), count(buffers, "buffer"))
}
