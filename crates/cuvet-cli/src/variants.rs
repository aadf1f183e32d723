//! The different ways in which one finding came about.
//!
//! A cause is a kind, a line and a kernel. So where a helper goes wrong for two callers, or on two
//! buffers, there is one finding, which shows the first. Its **variants** name them all.

use cuvet_ledger::Kind;

use crate::explain::{Diagnostic, Role, place};
use crate::symbols::{Frame, Owner, Symbols};

const MAX_VARIANTS: usize = 8;

/// Its frames are the user's, innermost first.
struct Variant {
    message: String,
    /// In the kernel, then on the host.
    callers: Vec<Frame>,
    /// How many of those are in the kernel.
    device_callers: usize,
    allocation: Vec<Frame>,
}

impl Variant {
    fn of(finding: &Diagnostic, symbols: &Symbols) -> Self {
        let is_users = |it: &&Frame| it.source().is_some() && symbols.owner(it) == Owner::User;
        let users_lines = |frames: &[Frame]| {
            let mut lines = Vec::from_iter(frames.iter().filter(is_users).map(Frame::line_alone));
            if lines.is_empty() {
                lines.extend(symbols.user_frame(frames).map(Frame::line_alone));
            }
            lines
        };
        let allocation = finding.related.iter().find(|stack| stack.role == Role::Allocation);
        Self {
            message: finding.message.clone(),
            callers: users_lines(&finding.stack),
            device_callers: finding.device_stack().iter().filter(is_users).count(),
            allocation: allocation.map_or_else(Vec::new, |stack| users_lines(&stack.frames)),
        }
    }

    /// Another launch or call on the same buffer is not another way.
    fn is_like(&self, other: &Self) -> bool {
        self.allocation == other.allocation
            && self.callers[..self.device_callers] == other.callers[..other.device_callers]
    }
}

#[derive(Default)]
pub struct Variants {
    listed: Vec<Variant>,
    has_more: bool,
}

impl Variants {
    pub fn add(&mut self, finding: &Diagnostic, symbols: &Symbols) {
        // A leak's message counts all its buffers.
        if finding.kind == Kind::Leak || self.has_more {
            return;
        }
        let variant = Variant::of(finding, symbols);
        if self.listed.iter().any(|known| known.is_like(&variant)) {
            return;
        }
        if self.listed.len() < MAX_VARIANTS {
            self.listed.push(variant);
        } else {
            self.has_more = true;
        }
    }

    /// A line for each, or none if there is only one.
    pub fn lines(&self, symbols: &Symbols) -> Vec<String> {
        if self.listed.len() < 2 {
            return Vec::new();
        }
        let caller_depth = first_difference(self.listed.iter().map(|it| &it.callers[..]));
        let allocation_depth = first_difference(self.listed.iter().map(|it| &it.allocation[..]));
        let mut lines = Vec::new();
        for Variant { message, callers, allocation, .. } in &self.listed {
            let mut line = message.clone();
            if let Some(at) = allocation.get(allocation_depth.unwrap_or(0)).or(allocation.last()) {
                line += &format!(", allocated at {}", place(at, symbols));
            }
            if let Some(at) = caller_depth.and_then(|depth| callers.get(depth)) {
                line = format!("through {}: {line}", place(at, symbols));
            }
            lines.push(line);
        }
        if self.has_more {
            lines.push("and through other calls, or on other buffers".to_owned());
        }
        lines
    }
}

/// The first depth at which the stacks do not all have the same frame.
fn first_difference<'a>(stacks: impl Iterator<Item = &'a [Frame]> + Clone) -> Option<usize> {
    let (first, deepest) = (stacks.clone().next()?, stacks.clone().map(<[Frame]>::len).max()?);
    (0..deepest).find(|&depth| stacks.clone().any(|stack| stack.get(depth) != first.get(depth)))
}
