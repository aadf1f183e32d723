//! Statements about symbols. Making one may weaken it, as far as to `True`, so it is fit to be
//! assumed or refuted and never to be negated.

use std::rc::Rc;

use super::linear::{Linear, Symbol};

/// A larger condition is forgotten, which bounds both its depth and the work on it.
const MAX_SIZE: usize = 512;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Condition {
    True,
    False,
    /// The expression is at most zero.
    NotPositive(Rc<Linear>),
    /// These two have their size.
    All(Rc<[Condition]>, usize),
    Any(Rc<[Condition]>, usize),
}

impl Condition {
    pub fn not_positive(value: Option<Linear>) -> Self {
        match value.map(Linear::tightened) {
            Some(value) if !value.terms.is_empty() => Self::NotPositive(Rc::new(value)),
            Some(value) if value.constant > 0 => Self::False,
            _ => Self::True,
        }
    }

    pub fn at_most(left: &Linear, right: &Linear) -> Self {
        Self::not_positive(left.minus(right))
    }

    pub fn less(left: &Linear, right: &Linear) -> Self {
        Self::not_positive(left.minus(right).map(|it| it.shifted(1)))
    }

    pub fn equal(left: &Linear, right: &Linear) -> Self {
        Self::all([Self::at_most(left, right), Self::at_most(right, left)])
    }

    pub fn between(low: i128, value: &Linear, high: i128) -> Self {
        let (low, high) = (Linear::constant(low), Linear::constant(high));
        Self::all([Self::at_most(&low, value), Self::at_most(value, &high)])
    }

    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        let (mut kept, mut size) = (Vec::new(), 1);
        for part in parts {
            match part {
                Self::False => return Self::False,
                Self::True => {}
                _ if size + part.size() > MAX_SIZE => {}
                _ => {
                    size += part.size();
                    kept.push(part);
                }
            }
        }
        if kept.len() > 1 { Self::All(kept.into(), size) } else { kept.pop().unwrap_or(Self::True) }
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        let (mut kept, mut size) = (Vec::new(), 1);
        for part in parts {
            size += part.size();
            match part {
                Self::False => {}
                Self::True => return Self::True,
                _ if size > MAX_SIZE => return Self::True,
                Self::Any(inner, _) => kept.extend(inner.iter().cloned()),
                _ => kept.push(part),
            }
        }
        if kept.len() > 1 {
            Self::Any(kept.into(), size)
        } else {
            kept.pop().unwrap_or(Self::False)
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Self::All(_, size) | Self::Any(_, size) => *size,
            _ => 1,
        }
    }

    /// Each expression that some part of it holds to be at most zero.
    pub fn for_each_inequality<'a>(&'a self, visit: &mut impl FnMut(&'a Linear)) {
        match self {
            Self::True | Self::False => {}
            Self::NotPositive(value) => visit(value),
            Self::All(parts, _) | Self::Any(parts, _) => {
                parts.iter().for_each(|part| part.for_each_inequality(visit));
            }
        }
    }

    pub(super) fn for_each_symbol(&self, mut visit: impl FnMut(Symbol)) {
        self.for_each_inequality(&mut |value| value.terms.iter().for_each(|term| visit(term.0)));
    }
}
