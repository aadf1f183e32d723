//! The work of a graph's conditional node, which chooses among its bodies only when it runs.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

/// What a conditional handle stands for.
pub struct Condition {
    value: AtomicU32,
    /// The value at the start of each launch, if there is one.
    default: Option<u32>,
}

impl Condition {
    pub fn new(default: Option<u32>) -> Self {
        Self { value: AtomicU32::new(0), default }
    }

    pub fn set(&self, value: u32) {
        self.value.store(value, SeqCst);
    }

    pub fn reset(&self) {
        if let Some(value) = self.default {
            self.set(value);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Control {
    /// The first body, or else the second if there is one.
    If,
    While,
    /// The body with the value's number, if there is one.
    Switch,
}

/// A body is a graph in a node, and a list of work once it is queued.
#[derive(Clone)]
pub struct Conditional<Body> {
    pub condition: Arc<Condition>,
    pub control: Control,
    pub bodies: Arc<[Body]>,
}

impl<Body> Conditional<Body> {
    pub fn with_bodies<Other>(&self, bodies: Arc<[Other]>) -> Conditional<Other> {
        Conditional { condition: self.condition.clone(), control: self.control, bodies }
    }

    pub fn run<E>(&self, run_body: impl Fn(&Body) -> Result<(), E>) -> Result<(), E> {
        let value = || self.condition.value.load(SeqCst) as usize;
        match self.control {
            Control::If => self.bodies.get(usize::from(value() == 0)).map_or(Ok(()), run_body),
            Control::Switch => self.bodies.get(value()).map_or(Ok(()), run_body),
            Control::While => {
                while value() != 0 {
                    run_body(&self.bodies[0])?;
                }
                Ok(())
            }
        }
    }
}
