//! Fourier-Motzkin elimination, with each derived inequality rounded to the integers.
//!
//! Dropping an inequality can only hide a contradiction, so one that overflows is dropped.

use super::linear::{Linear, Symbol};
use super::symbols::{Range, Symbols};

/// Elimination is given up where it would make more inequalities at once.
const MAX_ROWS: usize = 400;

/// Inequalities that all hold. Each row is at most zero, and has at least two symbols.
pub struct System {
    rows: Vec<Linear>,
    /// In the order of the symbols.
    ranges: Vec<(Symbol, Range)>,
    is_contradictory: bool,
}

impl System {
    pub fn new(rows: &[&Linear], range: impl Fn(Symbol) -> Range) -> Self {
        let mut symbols = Vec::from_iter(rows.iter().flat_map(|row| &row.terms).map(|it| it.0));
        symbols.sort_unstable();
        symbols.dedup();
        let ranges = symbols.into_iter().map(|symbol| (symbol, range(symbol))).collect();
        let mut system = Self { rows: Vec::new(), ranges, is_contradictory: false };
        rows.iter().for_each(|&row| _ = system.add(row.clone()));
        system
    }

    pub fn has_no_solution(mut self, symbols: &Symbols) -> bool {
        while !self.is_contradictory && symbols.spend(1 + self.rows.len()) {
            let Some(symbol) = self.cheapest_symbol() else { break };
            let Range { low, high } = self.ranges[self.place(symbol)].1;
            let (mut below, mut above): (Vec<_>, Vec<_>) = self
                .rows
                .extract_if(.., |row| row.coefficient(symbol) != 0)
                .partition(|row| row.coefficient(symbol) < 0);
            below.push(Linear::symbol(symbol).negated().shifted(low));
            above.push(Linear::symbol(symbol).shifted(-high));
            if below.len() * above.len() > MAX_ROWS {
                break;
            }
            symbols.spend(2 * below.len() * above.len());
            for lower in &below {
                for upper in &above {
                    let scaled = lower.times(upper.coefficient(symbol));
                    let sum =
                        scaled.and_then(|it| it.plus_times(-lower.coefficient(symbol), upper));
                    sum.and_then(|sum| self.add(sum.tightened()));
                }
            }
        }
        self.is_contradictory
    }

    fn place(&self, symbol: Symbol) -> usize {
        self.ranges.partition_point(|(own, _)| *own < symbol)
    }

    /// Narrows the ranges by the row, and keeps it unless they or another row say as much.
    fn add(&mut self, row: Linear) -> Option<()> {
        let ends = |ranges: &[(Symbol, Range)], place: usize, coefficient: i128| {
            let Range { low, high } = ranges[place].1;
            let (first, second) = (low.checked_mul(coefficient)?, high.checked_mul(coefficient)?);
            Some((first.min(second), first.max(second)))
        };
        let (mut lowest, mut highest) = (row.constant, row.constant);
        for &(symbol, coefficient) in &row.terms {
            let (low, high) = ends(&self.ranges, self.place(symbol), coefficient)?;
            (lowest, highest) = (lowest.checked_add(low)?, highest.checked_add(high)?);
        }
        self.is_contradictory |= lowest > 0;
        if lowest > 0 || highest <= 0 {
            return Some(());
        }
        let slack = lowest.checked_neg()?;
        for &(symbol, coefficient) in &row.terms {
            let (place, steps) = (self.place(symbol), slack / coefficient.abs());
            let range = &mut self.ranges[place].1;
            if steps < range.high - range.low && coefficient > 0 {
                range.high = range.low + steps;
            } else if steps < range.high - range.low {
                range.low = range.high - steps;
            }
        }
        match self.rows.iter_mut().find(|known| known.terms == row.terms) {
            Some(known) => known.constant = known.constant.max(row.constant),
            None if row.terms.len() > 1 => self.rows.push(row),
            None => {}
        }
        Some(())
    }

    /// One whose elimination loses nothing for the integers, if there is one, and makes fewest rows.
    fn cheapest_symbol(&self) -> Option<Symbol> {
        // For each symbol and each sign: how many rows have it, and whether any has a multiple of it.
        let mut uses = vec![[(0, false); 2]; self.ranges.len()];
        for &(symbol, coefficient) in self.rows.iter().flat_map(|row| &row.terms) {
            let (count, is_scaled) = &mut uses[self.place(symbol)][usize::from(coefficient > 0)];
            (*count, *is_scaled) = (*count + 1, *is_scaled || coefficient.abs() > 1);
        }
        let used = self.ranges.iter().zip(uses).filter(|(_, [below, above])| below.0 + above.0 > 0);
        let cheapest = used.min_by_key(|((_, range), [below, above])| {
            let is_free = range.low == range.high;
            (!is_free, below.1 && above.1, below.0 * above.0)
        });
        cheapest.map(|((symbol, _), _)| *symbol)
    }
}
