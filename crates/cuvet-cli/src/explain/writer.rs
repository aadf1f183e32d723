//! Builds one diagnostic. Each family of findings adds its own methods, in a file of its own.

use cuvet_ledger::{Activity, CallSite, Launched};

use super::diagnostic::{Diagnostic, RelatedStack, Role};
use super::place::{frame_line, place, quoted};
use super::{operators, words};
use crate::symbols::{Frame, Symbols, names};

pub struct Writer<'a> {
    pub symbols: &'a mut Symbols,
    pub out: Diagnostic,
}

impl Writer<'_> {
    pub fn finish(mut self) -> Diagnostic {
        self.out.at = self.symbols.user_frame(&self.out.stack).cloned();
        // A fault in a kernel has a note of its own for this.
        let is_on_host = self.out.stack.first().is_some_and(|frame| frame.address.is_some());
        if let Some(frame) = self.symbols.library_frame(&self.out.stack).filter(|_| is_on_host) {
            self.out.notes.insert(0, format!("through {}", frame_line(frame, self.symbols)));
        }
        let source = self.out.at.as_ref().and_then(Frame::source);
        self.out.source = source.and_then(|(file, line)| self.symbols.source_line(file, line));
        if self.out.module.is_none() {
            self.out.module = self.out.at.as_ref().and_then(|at| at.module.clone());
        }
        self.out
    }

    pub fn note(&mut self, text: impl Into<String>) {
        self.out.notes.push(text.into());
    }

    /// " at solver.cu:12", or nothing where there is no stack.
    pub fn at(&self, frames: &[Frame]) -> String {
        let Some(frame) = self.symbols.user_frame(frames) else { return String::new() };
        let is_named = frame.source().is_none() && frame.function.is_some();
        format!(" {} {}", if is_named { "in" } else { "at" }, place(frame, self.symbols))
    }

    /// As [`Self::at`], and keeps the whole stack for the reports that show it.
    pub fn kept_at(&mut self, role: Role, title: String, frames: Vec<Frame>) -> String {
        let (at, stack) = (self.at(&frames), RelatedStack { role, title, frames });
        if !stack.frames.is_empty() && !self.out.related.contains(&stack) {
            self.out.related.push(stack);
        }
        at
    }

    pub fn called_at(&mut self, call: &CallSite) -> String {
        let frames = self.symbols.host_frames(&call.stack);
        self.kept_at(Role::Call, format!("the call of `{}`", call.name), frames)
    }

    pub fn launched_at(&mut self, launch: &Launched) -> String {
        let title = format!("the launch of {}", quoted(&launch.kernel.name));
        let frames = self.launch_frames(launch);
        let made = operation(launch, &frames) + &self.kept_at(Role::Launch, title, frames);
        match &launch.replay {
            Some((node, replay)) => {
                format!("{} as node {node} of a graph, put there{made}", self.called_at(replay))
            }
            None => made,
        }
    }

    /// Under a note that gives the user's line, the dependency's line that made the call.
    /// `kernel` is the one that it launched, if any.
    pub fn note_library_line(&mut self, call: &CallSite, kernel: Option<&str>) {
        let frames = self.launching_frames(call, kernel);
        if let Some(frame) = self.symbols.library_frame(&frames) {
            self.note(format!("  through {}", frame_line(frame, self.symbols)));
        }
    }

    /// Takes this launch for the one that is at fault.
    pub fn set_operation(&mut self, launch: &Launched) {
        let operator = operators::in_stack(&self.launch_frames(launch)).pop();
        self.out.operation = launch.label.as_deref().map(str::to_owned).or(operator);
    }

    pub fn launch_frames(&mut self, launch: &Launched) -> Vec<Frame> {
        self.launching_frames(&launch.call, Some(&launch.kernel.name))
    }

    /// Without the host function that nvcc makes for the kernel, whose line is the kernel's own.
    pub fn launching_frames(&mut self, call: &CallSite, kernel: Option<&str>) -> Vec<Frame> {
        let mut frames = self.symbols.host_frames(&call.stack);
        let name = |index: usize| frames.get(index)?.function.as_deref();
        let last_stub = (0..frames.len()).rfind(|&at| name(at).is_some_and(names::is_nvcc_stub));
        if let Some(stub) = last_stub
            && let Some(kernel) = kernel.or_else(|| names::kernel_of_stub(name(stub)?))
            && name(stub + 1).is_some_and(|name| names::is_host_side(name, kernel))
        {
            frames.remove(stub + 1);
        }
        frames
    }

    pub fn set_history(&mut self, activities: &[Activity]) {
        let related = self.out.related.len();
        for activity in activities {
            let line = match activity {
                Activity::Launch(launch) => self.describe_launch(launch),
                Activity::Transfer(transfer) => {
                    let at = self.called_at(&transfer.call);
                    format!("`{}` of {}{at}", transfer.call.name, words::bytes(transfer.size))
                }
            };
            self.out.history.push(line);
        }
        self.out.related.truncate(related);
    }

    pub fn describe_launch(&mut self, launch: &Launched) -> String {
        let (grid, block) = (words::triple(launch.grid), words::triple(launch.block));
        let at = self.launched_at(launch);
        format!("{}, grid {grid}, block {block}, launched{at}", quoted(&launch.kernel.name))
    }
}

/// " as `heat`", " by `aten::gather` in `aten::embedding`", or nothing.
pub fn operation(launch: &Launched, frames: &[Frame]) -> String {
    match (&launch.label, &operators::in_stack(frames)[..]) {
        (Some(label), _) => format!(" as `{label}`"),
        (None, []) => String::new(),
        (None, operators) => format!(" by `{}`", operators.join("` in `")),
    }
}
