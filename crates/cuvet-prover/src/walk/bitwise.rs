//! Shifts, and the operations on single bits. `bits` is the width of the result.

use super::integers::Integers;
use crate::slice::Type;
use crate::solver::{Condition, Linear, Range};

/// The smallest number of all ones that is no less.
pub fn filled(number: i128) -> i128 {
    (number as u128 + 1).next_power_of_two() as i128 - 1
}

/// How many of its lowest bits are always zero.
fn low_zeros(value: &Linear) -> u32 {
    value.divisor().trailing_zeros().min(64)
}

impl Integers<'_> {
    /// A shift by more than the width is one by the width.
    fn distances(&mut self, distance: &Linear, bits: u8) -> Option<Range> {
        let distance = self.read(distance, Type::unsigned(32));
        let Range { low, high } = self.range(&distance)?;
        Some(Range::new(low.clamp(0, bits.into()), high.clamp(0, bits.into())))
    }

    pub fn shift_left(&mut self, value: &Linear, distance: &Linear, bits: u8) -> Option<Linear> {
        let Range { low, high } = self.distances(distance, bits)?;
        let factor = self.symbols.add(Range::new(1, 1 << (high - low).max(0))).times(1 << low)?;
        self.product(value, &factor)
    }

    pub fn shift_right(&mut self, value: &Linear, distance: &Linear, ty: Type) -> Option<Linear> {
        let (value, Range { low, high }) =
            (self.read(value, ty), self.distances(distance, ty.bits)?);
        if low == high {
            return self.quotient(&value, 1 << low);
        }
        let range = self.range(&value)?;
        let shifted = |distance| Range::new(range.low >> distance, range.high >> distance);
        Some(self.symbols.add(shifted(low).hull(shifted(high))))
    }

    pub fn and(&mut self, first: &Linear, second: &Linear, bits: u8) -> Option<Linear> {
        let (value, mask) = match (self.constant(first), self.constant(second)) {
            (Some(first), Some(second)) => return Some(Linear::constant(first & second)),
            (_, Some(mask)) => (first, mask),
            (Some(mask), _) => (second, mask),
            _ => return self.and_of_unknowns(first, second, bits),
        };
        let all = Type::unsigned(bits).range();
        let highest = self.range(value).filter(|it| it.is_within(all)).unwrap_or(all).high;
        let mask = mask & filled(highest.max(0)) & !((1 << low_zeros(value)) - 1);
        if mask == 0 {
            return Some(Linear::constant(0));
        }
        let (lowest_bit, end) = (1 << mask.trailing_zeros(), filled(mask) + 1);
        if mask != end - lowest_bit {
            return self
                .symbols
                .add(Range::new(0, mask.min(highest) / lowest_bit))
                .times(lowest_bit);
        }
        let kept = self.quotient(value, lowest_bit)?.times(lowest_bit)?;
        if end > all.high {
            return Some(kept);
        }
        kept.plus_times(-end, &self.quotient(value, end)?)
    }

    /// It is no more than an operand that is not negative.
    fn and_of_unknowns(&mut self, first: &Linear, second: &Linear, bits: u8) -> Option<Linear> {
        let all = Type::unsigned(bits).range();
        let with_range = |it| Some((it, self.range(it).filter(|range| range.is_within(all))?));
        let bounds = Vec::from_iter([first, second].into_iter().filter_map(with_range));
        let highest = bounds.iter().map(|(_, range)| range.high).min()?;
        Some(self.define(Range::new(0, highest), |result| {
            Condition::all(bounds.iter().map(|(bound, _)| Condition::at_most(result, bound)))
        }))
    }

    /// Compilers test whether either of two numbers is negative by the sign of their `or`.
    fn sign_of_or(&mut self, operands: [&Linear; 2], bits: u8) -> Option<Linear> {
        let (signed, zero) = (Type::signed(bits).range(), Linear::default());
        operands.iter().all(|it| self.is_within(it, signed)).then(|| {
            self.define(signed, |result| {
                let none = operands.iter().chain([&result]).map(|it| Condition::at_most(&zero, it));
                let some = Condition::any(operands.map(|it| Condition::less(it, &zero)));
                Condition::any([
                    Condition::all(none),
                    Condition::all([Condition::less(result, &zero), some]),
                ])
            })
        })
    }

    /// Either is the operands' sum, less their common bits: once for `or`, and twice for `xor`.
    pub fn or(
        &mut self,
        [first, second]: [&Linear; 2],
        is_exclusive: bool,
        bits: u8,
    ) -> Option<Linear> {
        let (sum, times) = (first.plus(second)?, if is_exclusive { -2 } else { -1 });
        let is_below =
            |low: &Linear, high| self.is_within(low, Range::new(0, (1 << low_zeros(high)) - 1));
        if is_below(first, second) || is_below(second, first) {
            return Some(sum);
        }
        let mut exact = None;
        if let Some(mask) = self.constant(first).or(self.constant(second)) {
            let common = self.and(first, second, bits)?;
            exact = Some(sum.plus_times(times, &common)?);
            if common.as_constant().is_some() || mask < 0 {
                return exact;
            }
        }
        let all = Type::unsigned(bits).range();
        let [Some(a), Some(b)] =
            [first, second].map(|it| self.range(it).filter(|it| it.is_within(all)))
        else {
            return exact
                .or_else(|| self.sign_of_or([first, second], bits).filter(|_| !is_exclusive));
        };
        let stride = 1 << low_zeros(first).min(low_zeros(second));
        let lowest = if is_exclusive { 0 } else { a.low.max(b.low) };
        let highest = filled(a.high.max(b.high).max(0)).min(a.high + b.high);
        let strides = self.define(Range::new(lowest / stride, highest / stride), |strides| {
            strides.times(stride).map_or(Condition::True, |result| match &exact {
                Some(exact) => Condition::equal(&result, exact),
                None => Condition::at_most(&result, &sum),
            })
        });
        strides.times(stride)
    }
}
