//! Where a failed assertion is. The driver prints its file and line, but not who called it, and a
//! core dump may come after the failing thread has moved on.

use std::path::Path;

use cuvet_ledger::event::{Assertion, Kernel, Operation, SourceFrame};

use super::place::place;
use super::words::triple;
use super::writer::Writer;
use crate::symbols::{Frame, Owner};

const LISTED_CALLERS: usize = 4;

impl Writer<'_> {
    /// `dumped` are the frames that a dump gave, if any. Gives the best that are known.
    pub(super) fn assertion(
        &mut self,
        assertion: &Assertion,
        kernel: Option<&Kernel>,
        dumped: Vec<Frame>,
    ) -> Vec<Frame> {
        let Assertion { expression, file, line, thread, block } = assertion;
        let file = self.symbols.absolute(file);
        self.out.label = format!("thread {} of block {}", triple(*thread), triple(*block));
        self.out.thread = Some((*thread, *block));
        self.out.assertion = Some(expression.clone());
        self.note(format!("`{expression}` is false, at {}:{line}", self.symbols.shorten(&file)));

        let is_users = |it: &Frame| it.source().is_some() && self.symbols.owner(it) == Owner::User;
        if dumped.iter().any(is_users) {
            return dumped;
        }
        if let Some(frames) = kernel.and_then(|kernel| self.frames_from_sites(assertion, kernel)) {
            return frames;
        }
        let is_readable = self.symbols.source_line(&file, *line).is_some();
        let own = Frame { file: Some(file), line: *line, ..Frame::default() };
        let mut frames = dumped;
        if is_readable && self.symbols.owner(&own) == Owner::User {
            frames.retain(|frame| frame.source().is_none());
            match frames.iter_mut().find(|it| self.symbols.owner(it) == Owner::User) {
                Some(frame) => (frame.file, frame.line) = (own.file, own.line),
                None => frames.insert(0, own),
            }
        }
        frames
    }

    /// The frames that all of a checked kernel's copies of the assertion share.
    fn frames_from_sites(&mut self, assertion: &Assertion, kernel: &Kernel) -> Option<Vec<Frame>> {
        let mut copies = Vec::new();
        for frames in copies_of(assertion, kernel) {
            copies.push(self.symbols.device_frames(
                frames,
                &kernel.files,
                kernel.module.as_deref(),
            ));
        }
        let mut shared = copies.first()?.clone();
        let is_shared = |depth: &usize| {
            let line = shared[*depth].source();
            copies.iter().all(|copy| copy.get(*depth).is_some_and(|it| it.source() == line))
        };
        shared.truncate((0..shared.len()).take_while(is_shared).count());

        let mut callers = Vec::new();
        for copy in &copies {
            let mut own = copy[shared.len()..].iter();
            let caller = own.find(|frame| self.symbols.owner(frame) == Owner::User);
            let caller = caller.map(|frame| place(frame, self.symbols));
            callers.extend(caller.filter(|caller| !callers.contains(caller)));
        }
        if (1..=LISTED_CALLERS).contains(&callers.len()) {
            self.note(format!("the kernel reaches it from {}", callers.join(" or ")));
        }
        Some(shared)
    }
}

/// The frames of each call at the assertion's line, from that line outwards.
fn copies_of<'a>(assertion: &Assertion, kernel: &'a Kernel) -> Vec<&'a [SourceFrame]> {
    // `__FILE__` may start at the build's folder, and the line table's path does not.
    let name = Path::new(&assertion.file).file_name();
    let is_own = |frame: &SourceFrame| {
        let file = kernel.files.get(frame.file as usize);
        frame.line == assertion.line && file.is_some_and(|it| Path::new(it).file_name() == name)
    };
    let calls = kernel.sites.iter().filter(|site| site.operation == Operation::Call);
    calls.filter_map(|site| Some(&site.frames[site.frames.iter().position(is_own)?..])).collect()
}

#[cfg(test)]
mod tests {
    use cuvet_ledger::event::Site;
    use cuvet_ledger::finding::{FatalFault, Finding, Problem};
    use cuvet_ledger::{Kind, Severity};

    use super::*;
    use crate::explain::Diagnostic;
    use crate::symbols::Symbols;

    /// The lines of the frames, and the last note, where the kernel calls the assertion at these.
    fn explained(callers: &[u32]) -> (Vec<u32>, String) {
        let frame = |file, line| SourceFrame { file, line, column: 0, function: "k".into() };
        let site = |operation, caller| Site {
            operation,
            frames: vec![frame(0, 4), frame(1, caller)],
            subject: None,
        };
        let calls = callers.iter().map(|&line| site(Operation::Call, line));
        let kernel = Kernel {
            id: 1,
            name: "k".into(),
            module: None,
            parameters: Vec::new(),
            local_bytes: 0,
            sites: calls.chain([site(Operation::Read, 99)]).collect(),
            files: vec!["/app/third_party/grid.h".into(), "/app/app.cu".into()],
            unchecked: None,
        };
        let (expression, file) = ("i < n".into(), "../third_party/grid.h".into());
        let assertion = Assertion { expression, file, line: 4, thread: [0; 3], block: [0; 3] };
        let (failure, dump, candidates, unlisted, before) = Default::default();
        let fault = FatalFault { failure, dump, assertion: None, candidates, unlisted, before };
        let (kind, severity) = (Kind::DeviceAssert, Severity::Error);
        let finding =
            Finding { id: 0, kind, severity, count: 1, problem: Problem::Fatal(fault.into()) };
        let symbols = &mut Symbols::new(false, "/app", "/cache");
        let mut writer = Writer { symbols, out: Diagnostic::new(&finding) };
        let frames = writer.assertion(&assertion, Some(&kernel), Vec::new());
        (frames.iter().map(|frame| frame.line).collect(), writer.out.notes.pop().unwrap())
    }

    #[test]
    fn without_a_dumps_frames_the_kernels_sites_give_the_caller() {
        assert_eq!(explained(&[12, 12]).0, [4, 12]);
        let note = "the kernel reaches it from app.cu:12 or app.cu:15".to_owned();
        assert_eq!(explained(&[12, 15, 12]), (vec![4], note));
        assert!(explained(&[]).0.is_empty());
    }
}
