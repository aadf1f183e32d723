//! What is known of the symbols on one path.

use std::rc::Rc;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::condition::Condition;
use super::linear::{Linear, Symbol};
use super::symbols::{Range, Symbols};

#[derive(Debug)]
pub(super) struct Fact {
    /// It is no conjunction.
    pub condition: Condition,
    /// The symbols that it only serves to define. A branch's condition has none.
    pub defines: std::ops::Range<Symbol>,
}

/// A symbol that is `dividend / divisor`, rounded down.
#[derive(Debug)]
pub struct Quotient {
    pub symbol: Symbol,
    pub dividend: Linear,
    pub divisor: i128,
}

#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// The symbols whose ranges are smaller on this path.
    pub(super) narrowed: SmallVec<[(Symbol, Range); 2]>,
    /// Oldest first.
    pub(super) list: Vec<Rc<Fact>>,
    pub quotients: Vec<Rc<Quotient>>,
}

fn shared_length<T>(first: &[Rc<T>], second: &[Rc<T>]) -> usize {
    first.iter().zip(second).take_while(|(first, second)| Rc::ptr_eq(first, second)).count()
}

impl Facts {
    pub(super) fn range_of_symbol(&self, symbols: &Symbols, symbol: Symbol) -> Range {
        let narrowed = self.narrowed.iter().find(|(own, _)| *own == symbol);
        narrowed.map_or_else(|| symbols.range(symbol), |(_, range)| *range)
    }

    /// Gives false if it is plain that the condition cannot hold.
    #[must_use]
    pub fn assume(&mut self, symbols: &Symbols, condition: &Condition) -> bool {
        symbols.spend(1);
        match condition {
            Condition::True => true,
            Condition::False => false,
            Condition::All(parts, _) => parts.iter().all(|part| self.assume(symbols, part)),
            Condition::Any(parts, _) => {
                let possible = parts.iter().filter(|part| self.may_hold(symbols, part));
                match Condition::any(possible.cloned()) {
                    rest @ Condition::Any(..) => self.push(rest, 0..0),
                    only => return self.assume(symbols, &only),
                }
                true
            }
            Condition::NotPositive(value) => {
                match (self.loose_range(symbols, value), &value.terms[..]) {
                    (Some(range), _) if range.low > 0 => return false,
                    (Some(range), _) if range.high <= 0 => {}
                    (_, &[(symbol, sign)]) => {
                        let Range { low, high } = self.range_of_symbol(symbols, symbol);
                        self.narrowed.retain(|(own, _)| *own != symbol);
                        self.narrowed.push(match sign {
                            1 => (symbol, Range::new(low, -value.constant)),
                            _ => (symbol, Range::new(value.constant, high)),
                        });
                    }
                    _ => self.push(condition.clone(), 0..0),
                }
                true
            }
        }
    }

    fn may_hold(&self, symbols: &Symbols, condition: &Condition) -> bool {
        match condition {
            Condition::NotPositive(value) => {
                self.highest(symbols, &value.negated()).is_none_or(|highest| highest >= 0)
            }
            Condition::All(parts, _) => parts.iter().all(|part| self.may_hold(symbols, part)),
            _ => true,
        }
    }

    /// Adds a condition as it is. One that defines symbols must hold for some values of them.
    pub fn push(&mut self, condition: Condition, defines: std::ops::Range<Symbol>) {
        match condition {
            Condition::True => {}
            Condition::All(parts, _) => {
                parts.iter().for_each(|part| self.push(part.clone(), defines.clone()));
            }
            _ => self.list.push(Rc::new(Fact { condition, defines })),
        }
    }

    /// The conditions of the branches that were taken since the path had these facts.
    pub fn branches_since(&self, earlier: &Self) -> impl Iterator<Item = &Condition> + use<'_> {
        let newer = self.list[shared_length(&self.list, &earlier.list)..].iter();
        newer.filter(|fact| fact.defines.is_empty()).map(|fact| &fact.condition)
    }

    /// What holds on both paths.
    pub fn common(&self, other: &Self, symbols: &Symbols) -> Self {
        let hull = |&(symbol, range): &(Symbol, Range)| {
            let hull = range.hull(other.range_of_symbol(symbols, symbol));
            (hull != symbols.range(symbol)).then_some((symbol, hull))
        };
        Self {
            narrowed: self.narrowed.iter().filter_map(hull).collect(),
            list: self.list[..shared_length(&self.list, &other.list)].to_vec(),
            quotients: self.quotients[..shared_length(&self.quotients, &other.quotients)].to_vec(),
        }
    }

    /// The condition, with what this path knows of it beyond the common facts.
    pub fn with_own(&self, common: &Self, symbols: &Symbols, condition: Condition) -> Condition {
        let is_own =
            |(symbol, range): &&(Symbol, Range)| *range != common.range_of_symbol(symbols, *symbol);
        let narrowings = self.narrowed.iter().filter(is_own).map(|&(symbol, range)| {
            Condition::between(range.low, &Linear::symbol(symbol), range.high)
        });
        let facts = self.bearing_on(symbols, &condition, common.list.len());
        let facts = facts.into_iter().map(|fact| fact.condition.clone());
        Condition::all([condition].into_iter().chain(narrowings).chain(facts))
    }

    /// The facts from `start` on, newest first, less the definitions that nothing depends on.
    pub(super) fn bearing_on(
        &self,
        symbols: &Symbols,
        condition: &Condition,
        start: usize,
    ) -> Vec<&Fact> {
        let mut used = FxHashSet::from_iter(self.narrowed.iter().map(|(symbol, _)| *symbol));
        condition.for_each_symbol(|symbol| _ = used.insert(symbol));
        symbols.spend((self.list.len() - start) / 4);
        let mut kept = Vec::new();
        for fact in self.list[start..].iter().rev() {
            if fact.defines.is_empty() || fact.defines.clone().any(|it| used.contains(&it)) {
                symbols.spend(fact.condition.size());
                fact.condition.for_each_symbol(|symbol| _ = used.insert(symbol));
                kept.push(&**fact);
            }
        }
        kept
    }
}
