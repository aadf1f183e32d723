//! The symbols of one proof, and the work that it may still do.

use std::cell::Cell;

use super::linear::{Linear, Symbol};

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: i128,
    pub high: i128,
}

impl Range {
    pub fn new(low: i128, high: i128) -> Self {
        Self { low, high }
    }

    pub fn is_within(self, other: Self) -> bool {
        other.low <= self.low && self.high <= other.high
    }

    pub fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }
}

pub struct Symbols {
    ranges: Vec<Range>,
    /// One unit is about one operation on an expression.
    fuel: Cell<u64>,
}

impl Symbols {
    pub fn new(fuel: u64) -> Self {
        Self { ranges: Vec::new(), fuel: Cell::new(fuel) }
    }

    /// A new unknown in the range, or a constant if that has one number.
    pub fn add(&mut self, range: Range) -> Linear {
        if range.low >= range.high {
            return Linear::constant(range.low);
        }
        self.ranges.push(range);
        Linear::symbol(self.next() - 1)
    }

    /// The symbol that will be added next.
    pub fn next(&self) -> Symbol {
        self.ranges.len() as Symbol
    }

    pub(super) fn range(&self, symbol: Symbol) -> Range {
        self.ranges[symbol as usize]
    }

    /// Says whether any fuel is left.
    pub fn spend(&self, fuel: usize) -> bool {
        self.fuel.set(self.fuel.get().saturating_sub(fuel as u64));
        self.fuel.get() > 0
    }

    pub fn fuel(&self) -> u64 {
        self.fuel.get()
    }
}
