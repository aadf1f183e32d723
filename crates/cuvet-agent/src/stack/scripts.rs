//! Puts Python's frames in a stack, in place of the interpreter's own.

use std::cell::LazyCell;

use cuvet_ledger::event::{Event, SCRIPT_ADDRESSES, StackId};
use rustc_hash::FxHashMap;

use super::python::{Interpreter, Place};

thread_local! {
    /// PyTorch runs a backward pass on threads of its own, while the caller waits.
    static IS_AUTOGRAD: LazyCell<bool> = const { LazyCell::new(|| {
        std::fs::read("/proc/thread-self/comm").is_ok_and(|name| name.starts_with(b"pt_autograd"))
    }) };
}

#[derive(Default)]
pub struct Scripts {
    /// Each place's address in stacks, and whether it is in PyTorch's way into a backward pass.
    known: FxHashMap<Place, (u64, bool)>,
    /// The last call's places, outermost first. The next call mostly shares all but a few.
    recent: Vec<(Place, (u64, bool))>,
    was_autograd: bool,
    /// The same, innermost first.
    places: Vec<Place>,
    /// Innermost first.
    pub frames: Vec<u64>,
    /// The frames of the thread that waits for the backward pass, if its last call showed them.
    waiting: Vec<u64>,
    /// The stack of these frames alone, once it has an id.
    pub stack: Option<StackId>,
}

impl Scripts {
    pub fn len(&self) -> usize {
        self.known.len()
    }

    /// A framework makes several calls from one line.
    fn is_where_it_was(&self, interpreter: &Interpreter) -> bool {
        let (mut last, mut is_same) = (self.places.iter(), true);
        interpreter.visit_places(|place| {
            is_same = last.next() == Some(&place);
            is_same
        });
        is_same && last.len() == 0
    }

    /// Makes `frames` those of the calling thread.
    pub fn look(&mut self, interpreter: &Interpreter, mut send: impl FnMut(Event)) {
        let is_autograd = IS_AUTOGRAD.with(|is| **is);
        if is_autograd == self.was_autograd && self.is_where_it_was(interpreter) {
            return;
        }
        self.places.clear();
        interpreter.visit_places(|place| {
            self.places.push(place);
            true
        });
        let outermost_first = self.places.iter().rev();
        let shared = outermost_first.clone().zip(&self.recent);
        let shared = shared.take_while(|(place, (last, _))| *place == last).count();
        self.recent.truncate(shared);
        for &place in outermost_first.skip(shared) {
            let address = SCRIPT_ADDRESSES + self.known.len() as u64;
            let found = *self.known.entry(place).or_insert_with(|| {
                let (file, function, line) = interpreter.describe(place);
                let starts_backward = file.ends_with("/torch/autograd/__init__.py");
                send(Event::ScriptFrame { address, file, function, line });
                (address, starts_backward)
            });
            self.recent.push((place, found));
        }
        (self.stack, self.was_autograd) = (None, is_autograd);
        self.frames.clear();
        self.frames.extend(self.recent.iter().rev().map(|(_, (address, _))| address));
        if is_autograd {
            self.frames.extend(&self.waiting);
        } else if !self.frames.is_empty() {
            let starts_backward = self.recent.iter().any(|(_, (_, starts))| *starts);
            self.waiting.clear();
            self.waiting.extend(self.frames.iter().filter(|_| starts_backward));
        }
    }
}
