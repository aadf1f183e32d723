//! Linear expressions. An operation that would overflow gives `None`.

use smallvec::SmallVec;

/// An unknown integer. One that was made later has a higher number.
pub type Symbol = u32;

/// No coefficient or constant reaches this, so that negating one or adding a few cannot overflow.
const MAX_MAGNITUDE: u128 = 1 << 120;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Linear {
    /// In the order of their symbols. No coefficient is zero.
    pub terms: SmallVec<[(Symbol, i128); 4]>,
    pub constant: i128,
}

pub fn gcd(first: i128, second: i128) -> i128 {
    let (mut first, mut second) = (first.unsigned_abs(), second.unsigned_abs());
    if first == 0 || second.is_power_of_two() {
        return if first == 0 { second } else { second.min(1 << first.trailing_zeros()) } as i128;
    }
    while second > 1 {
        (first, second) = (second, first % second);
    }
    if second == 1 { 1 } else { first as i128 }
}

fn add_product(sum: i128, value: i128, factor: i128) -> Option<i128> {
    sum.checked_add(value.checked_mul(factor)?).filter(|it| it.unsigned_abs() < MAX_MAGNITUDE)
}

impl Linear {
    pub fn constant(constant: i128) -> Self {
        Self { terms: SmallVec::new(), constant }
    }

    pub fn symbol(symbol: Symbol) -> Self {
        Self { terms: [(symbol, 1)].into_iter().collect(), constant: 0 }
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn coefficient(&self, symbol: Symbol) -> i128 {
        self.terms.iter().find(|(own, _)| *own == symbol).map_or(0, |&(_, coefficient)| coefficient)
    }

    /// `self + factor * other`.
    pub fn plus_times(&self, factor: i128, other: &Self) -> Option<Self> {
        let mut sum = Self::constant(add_product(self.constant, other.constant, factor)?);
        let mut own = self.terms.iter().copied().peekable();
        for &(symbol, coefficient) in &other.terms {
            while let Some(earlier) = own.next_if(|(it, _)| *it < symbol) {
                sum.terms.push(earlier);
            }
            let start = own.next_if(|(it, _)| *it == symbol).map_or(0, |(_, it)| it);
            match add_product(start, coefficient, factor)? {
                0 => {}
                total => sum.terms.push((symbol, total)),
            }
        }
        sum.terms.extend(own);
        Some(sum)
    }

    pub fn plus(&self, other: &Self) -> Option<Self> {
        self.plus_times(1, other)
    }

    pub fn minus(&self, other: &Self) -> Option<Self> {
        self.plus_times(-1, other)
    }

    pub fn times(&self, factor: i128) -> Option<Self> {
        Self::default().plus_times(factor, self)
    }

    /// `offset` must be small beside the limit on magnitudes.
    pub fn shifted(mut self, offset: i128) -> Self {
        self.constant += offset;
        self
    }

    pub fn negated(&self) -> Self {
        let terms = self.terms.iter().map(|&(symbol, coefficient)| (symbol, -coefficient));
        Self { terms: terms.collect(), constant: -self.constant }
    }

    /// The greatest divisor of its coefficients, or 0 for a constant.
    pub fn stride(&self) -> i128 {
        self.terms.iter().fold(0, |divisor, &(_, coefficient)| gcd(coefficient, divisor))
    }

    /// The greatest number of which it is always a multiple.
    pub fn divisor(&self) -> i128 {
        gcd(self.constant, self.stride())
    }

    /// `divisor` must divide the coefficients. The constant is rounded down.
    pub fn divided(mut self, divisor: i128) -> Self {
        if divisor > 1 {
            self.terms.iter_mut().for_each(|(_, coefficient)| *coefficient /= divisor);
            self.constant = self.constant.div_euclid(divisor);
        }
        self
    }

    /// The smallest expression that is at most zero for the same integers.
    pub fn tightened(self) -> Self {
        match self.stride() {
            0 | 1 => self,
            stride => self.shifted(stride - 1).divided(stride),
        }
    }

    /// The expression with the smallest numbers that has the same lowest `bits` bits.
    pub fn wrapped(mut self, bits: u8) -> Self {
        let wrap = |number: i128| number << (128 - bits) >> (128 - bits);
        self.constant = wrap(self.constant);
        self.terms.retain(|(_, coefficient)| {
            *coefficient = wrap(*coefficient);
            *coefficient != 0
        });
        self
    }

    /// Its terms that `is_first` picks, and the others with its constant.
    pub fn split(&self, is_first: impl Fn(Symbol, i128) -> bool) -> (Self, Self) {
        let (first, second) = self.terms.iter().copied().partition(|term| is_first(term.0, term.1));
        (Self { terms: first, constant: 0 }, Self { terms: second, constant: self.constant })
    }
}
