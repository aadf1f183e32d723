//! Quick bounds on an expression. `None` stands for a bound that is too large to hold.

use super::condition::Condition;
use super::facts::Facts;
use super::linear::{Linear, Symbol};
use super::symbols::{Range, Symbols};

/// How many facts may go into one bound.
const MAX_FACTS_USED: usize = 12;
/// Bounds stay below this, so that the product of one and a small number cannot overflow.
const MAX_BOUND: u128 = 1 << 100;

impl Facts {
    /// The expression with a number for each symbol that has only one value.
    pub fn simplified(&self, value: &Linear) -> Linear {
        let mut simple = value.clone();
        for &(symbol, range) in self.narrowed.iter().filter(|(_, range)| range.low == range.high) {
            let zero = Linear::symbol(symbol).shifted(-range.low);
            simple = simple.plus_times(-simple.coefficient(symbol), &zero).unwrap_or(simple);
        }
        simple
    }

    /// From the ranges of its symbols alone.
    pub fn loose_range(&self, symbols: &Symbols, value: &Linear) -> Option<Range> {
        let (mut low, mut high) = (value.constant, value.constant);
        for &(symbol, coefficient) in &value.terms {
            let range = self.range_of_symbol(symbols, symbol);
            let ends = (range.low.checked_mul(coefficient)?, range.high.checked_mul(coefficient)?);
            low = low.checked_add(ends.0.min(ends.1))?;
            high = high.checked_add(ends.0.max(ends.1))?;
        }
        (low.unsigned_abs().max(high.unsigned_abs()) < MAX_BOUND).then_some(Range { low, high })
    }

    pub fn range(&self, symbols: &Symbols, value: &Linear) -> Option<Range> {
        Some(Range::new(-self.highest(symbols, &value.negated())?, self.highest(symbols, value)?))
    }

    /// Subtracting a multiple of what is at most zero makes no expression smaller. This does so again
    /// and again, with the fact that lowers the loose bound most.
    pub fn highest(&self, symbols: &Symbols, value: &Linear) -> Option<i128> {
        let (mut rest, mut highest) = (value.clone(), self.loose_range(symbols, value)?.high);
        for _ in 0..MAX_FACTS_USED {
            if rest.terms.is_empty() || !symbols.spend(1 + self.list.len() / 4) {
                break;
            }
            let uses = self.list.iter().filter_map(|fact| {
                let Condition::NotPositive(fact) = &fact.condition else { return None };
                let (symbol, coefficient) = fact.terms[0];
                let own = rest.coefficient(symbol);
                let factor =
                    if own.signum() == coefficient.signum() { own / coefficient } else { 0 };
                Some((self.gain(symbols, &rest, factor, fact)?, factor, fact))
            });
            let Some((gain, factor, fact)) = uses.max_by_key(|(gain, ..)| *gain) else { break };
            let Some(next) = rest.plus_times(-factor, fact) else { break };
            (rest, highest) = (next, highest - gain);
        }
        // It has only the values that its stride allows.
        Some(match value.stride() {
            0 | 1 => highest,
            stride => highest - (highest - value.constant).rem_euclid(stride),
        })
    }

    /// How much subtracting `factor` times the fact lowers the loose bound, if it does.
    fn gain(&self, symbols: &Symbols, value: &Linear, factor: i128, fact: &Linear) -> Option<i128> {
        if factor == 0 {
            return None;
        }
        let highest = |symbol: Symbol, coefficient: i128| {
            let Range { low, high } = self.range_of_symbol(symbols, symbol);
            coefficient.checked_mul(if coefficient > 0 { high } else { low })
        };
        let mut gain = fact.constant.checked_mul(factor)?;
        for &(symbol, coefficient) in &fact.terms {
            let before = value.coefficient(symbol);
            let after = before.checked_sub(coefficient.checked_mul(factor)?)?;
            gain =
                gain.checked_add(highest(symbol, before)?.checked_sub(highest(symbol, after)?)?)?;
        }
        (gain > 0 && gain.unsigned_abs() < MAX_BOUND).then_some(gain)
    }
}
