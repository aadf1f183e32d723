//! Integer arithmetic that is not linear, or that depends on a type.

use std::rc::Rc;

use crate::slice::Type;
use crate::solver::{Condition, Facts, Linear, Quotient, Range, Symbols, gcd};

/// A quotient by this or more is taken for a step of a division that the compiler made a product.
const MAGIC_DIVISOR: i128 = 1 << 16;

/// Arithmetic on one path, to which it adds the facts that define its results.
pub struct Integers<'a> {
    pub symbols: &'a mut Symbols,
    pub facts: &'a mut Facts,
    /// Nothing is taken to wrap. The results serve only as guesses.
    pub is_guessing: bool,
}

impl Type {
    pub fn range(self) -> Range {
        let low = if self.is_signed { -(1 << (self.bits - 1)) } else { 0 };
        Range::new(low, low + (1 << self.bits) - 1)
    }
}

impl Integers<'_> {
    pub fn range(&self, value: &Linear) -> Option<Range> {
        self.facts.range(self.symbols, value)
    }

    pub fn is_within(&self, value: &Linear, range: Range) -> bool {
        self.facts.loose_range(self.symbols, value).is_some_and(|it| it.is_within(range))
            || self.range(value).is_some_and(|it| it.is_within(range))
    }

    pub fn constant(&self, value: &Linear) -> Option<i128> {
        value.as_constant().or_else(|| self.facts.simplified(value).as_constant())
    }

    /// A new symbol, with what else is known of it.
    pub fn define(&mut self, range: Range, facts: impl FnOnce(&Linear) -> Condition) -> Linear {
        let (first, symbol) = (self.symbols.next(), self.symbols.add(range));
        if symbol.as_constant().is_none() {
            self.facts.push(facts(&symbol), first..first + 1);
        }
        symbol
    }

    /// The number that the value's lowest bits stand for in the type.
    pub fn read(&mut self, value: &Linear, ty: Type) -> Linear {
        let (value, range, modulus) = (value.clone().wrapped(ty.bits), ty.range(), 1 << ty.bits);
        if (self.is_guessing && !value.terms.is_empty()) || self.is_within(&value, range) {
            return value;
        }
        let wraps = self.quotient(&value.clone().shifted(-range.low), modulus);
        wraps
            .and_then(|it| value.plus_times(-modulus, &it))
            .unwrap_or_else(|| self.symbols.add(range))
    }

    /// Rounds down. The divisor must be positive.
    pub fn quotient(&mut self, dividend: &Linear, divisor: i128) -> Option<Linear> {
        let (whole, rest) = dividend.split(|_, coefficient| coefficient % divisor == 0);
        let quotients = |range: Range| {
            Range::new(range.low.div_euclid(divisor), range.high.div_euclid(divisor))
        };
        if let Some(Range { low, high }) = self.range(&rest).map(quotients)
            && low == high
        {
            return Some(whole.divided(divisor).shifted(low));
        }
        if let Some((dividend, divisor)) = self.simpler_division(dividend, divisor) {
            return self.quotient(&dividend, divisor);
        }
        let is_same = |it: &&Rc<Quotient>| it.divisor == divisor && it.dividend == *dividend;
        if let Some(known) = self.facts.quotients.iter().find(is_same) {
            return Some(Linear::symbol(known.symbol));
        }
        let range = quotients(self.range(dividend)?);
        let quotient = self.define(range, |quotient| {
            let remainder = dividend.plus_times(-divisor, quotient);
            remainder.map_or(Condition::True, |it| Condition::between(0, &it, divisor - 1))
        });
        if let [(symbol, _)] = quotient.terms[..] {
            let dividend = dividend.clone();
            self.facts.quotients.push(Rc::new(Quotient { symbol, dividend, divisor }));
        }
        Some(quotient)
    }

    /// A division with the same quotient, and older symbols or a smaller divisor.
    fn simpler_division(&self, dividend: &Linear, divisor: i128) -> Option<(Linear, i128)> {
        let common = gcd(dividend.stride(), divisor);
        if common > 1 {
            return Some((dividend.clone().divided(common), divisor / common));
        }
        let is_inner = |it: &&Rc<Quotient>| {
            it.divisor >= MAGIC_DIVISOR && dividend.terms.last() == Some(&(it.symbol, 1))
        };
        if let Some(inner) = self.facts.quotients.iter().find(is_inner) {
            let (_, others) = dividend.split(|symbol, _| symbol == inner.symbol);
            let divisor = divisor.checked_mul(inner.divisor).filter(|&it| it < 1 << 100)?;
            return Some((inner.dividend.plus_times(inner.divisor, &others)?, divisor));
        }
        // Granlund and Montgomery's division by a product (1994), undone.
        let factor = Some(dividend.divisor()).filter(|&it| it > 1 && divisor >= MAGIC_DIVISOR)?;
        let (dividend, smaller) = (dividend.clone().divided(factor), (divisor - 1) / factor + 1);
        let (range, error) = (self.range(&dividend)?, factor.checked_mul(smaller)? - divisor);
        (range.low >= 0 && error.checked_mul(range.high)? < divisor).then_some((dividend, smaller))
    }

    pub fn product(&mut self, first: &Linear, second: &Linear) -> Option<Linear> {
        match (self.constant(first), self.constant(second)) {
            (_, Some(factor)) => first.times(factor),
            (Some(factor), _) => second.times(factor),
            _ => {
                let [(a, a_divisor), (b, b_divisor)] =
                    [first, second].map(|it| (it.clone().divided(it.divisor()), it.divisor()));
                let (a, b) = (self.range(&a)?, self.range(&b)?);
                let times = |factor: i128| {
                    let [low, high] = [a.low, a.high].map(|it| it.checked_mul(factor));
                    Some(Range::new(low?.min(high?), low?.max(high?)))
                };
                let range = times(b.low)?.hull(times(b.high)?);
                let range = Some(range).filter(|it| it.is_within(Type::signed(72).range()))?;
                self.symbols.add(range).times(a_divisor.checked_mul(b_divisor)?)
            }
        }
    }

    /// Rounds towards zero.
    pub fn divide(&mut self, dividend: &Linear, divisor: &Linear) -> Option<Linear> {
        let (range, divisors) = (self.range(dividend)?, self.range(divisor)?);
        match self.constant(divisor) {
            _ if divisors.low <= 0 => None,
            Some(divisor) if range.low >= 0 => self.quotient(dividend, divisor),
            Some(divisor) => {
                let range = Range::new(range.low / divisor, range.high / divisor);
                Some(self.define(range, |quotient| {
                    let Some(rest) = dividend.plus_times(-divisor, quotient) else {
                        return Condition::True;
                    };
                    let is_like = |rest: Linear, dividend: Linear| {
                        let is_positive = Condition::not_positive(Some(dividend.negated()));
                        Condition::all([is_positive, Condition::between(0, &rest, divisor - 1)])
                    };
                    Condition::any([
                        is_like(rest.clone(), dividend.clone()),
                        is_like(rest.negated(), dividend.negated()),
                    ])
                }))
            }
            None => {
                let ends = |it: i128| Range::new(range.low / it, range.high / it);
                Some(self.symbols.add(ends(divisors.low).hull(ends(divisors.high))))
            }
        }
    }

    /// It has the dividend's sign.
    pub fn remainder(&mut self, dividend: &Linear, divisor: &Linear) -> Option<Linear> {
        if let Some(factor) = self.constant(divisor) {
            return dividend.plus_times(-factor, &self.divide(dividend, divisor)?);
        }
        let (range, divisors) = (self.range(dividend)?, self.range(divisor)?);
        if range.low < 0 || divisors.low <= 0 {
            return None;
        }
        let range = Range::new(0, range.high.min(divisors.high - 1));
        Some(self.define(range, |remainder| Condition::less(remainder, divisor)))
    }
}
