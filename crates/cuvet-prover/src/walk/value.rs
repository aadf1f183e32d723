//! What a register holds, for all threads at once.

use crate::solver::{Condition, Facts, Linear};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Value {
    #[default]
    Unknown,
    /// It equals the register modulo the register's width.
    Number(Linear),
    /// The same of the base's address plus the offset.
    Pointer(Base, Linear),
    /// What follows if it is true, and what if it is false.
    Predicate { holds: Condition, fails: Condition },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Argument(u32),
    /// A global variable's address is the same in both spaces, and is not marked as generic.
    Variable {
        index: u32,
        is_generic: bool,
    },
}

/// The threads that come to a block one way.
#[derive(Clone)]
pub struct Path {
    pub facts: Facts,
    /// One for each of the block's live registers.
    pub values: Vec<Value>,
}

impl Value {
    /// A number has no base.
    pub fn new(base: Option<Base>, offset: Linear) -> Self {
        match base {
            Some(base) => Self::Pointer(base, offset),
            None => Self::Number(offset),
        }
    }

    pub fn parts(&self) -> Option<(Option<Base>, &Linear)> {
        match self {
            Self::Number(number) => Some((None, number)),
            Self::Pointer(base, offset) => Some((Some(*base), offset)),
            _ => None,
        }
    }

    /// What follows if, as a predicate, it has this value.
    pub fn when(&self, is_true: bool) -> Condition {
        match self {
            Self::Predicate { holds, .. } if is_true => holds.clone(),
            Self::Predicate { fails, .. } => fails.clone(),
            Self::Number(number) => match (number.as_constant(), is_true) {
                (Some(0), true) | (Some(-1 | 1), false) => Condition::False,
                _ => Condition::True,
            },
            _ => Condition::True,
        }
    }
}
