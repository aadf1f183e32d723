//! Shows that a condition cannot hold, by splitting the facts into cases.

use rustc_hash::FxHashSet;

use super::condition::Condition;
use super::elimination::System;
use super::facts::{Fact, Facts};
use super::linear::Linear;
use super::symbols::Symbols;

/// How many choices between cases may be made within each other.
const MAX_DEPTH: usize = 24;

impl Facts {
    /// Whether the expression is certainly at most zero.
    pub fn proves_not_positive(&self, symbols: &Symbols, value: &Linear) -> bool {
        self.highest(symbols, value).is_some_and(|highest| highest <= 0)
            || self.refutes(symbols, &Condition::less(&Linear::constant(0), value))
    }

    /// Whether the condition certainly fails on this path.
    pub fn refutes(&self, symbols: &Symbols, condition: &Condition) -> bool {
        let mut used = FxHashSet::default();
        condition.for_each_symbol(|symbol| _ = used.insert(symbol));
        // The definitions of its own symbols come first, and with the branches often suffice.
        let (mut near, mut far): (Vec<&Fact>, Vec<&Fact>) = Default::default();
        for fact in self.bearing_on(symbols, condition, 0) {
            if fact.defines.clone().any(|symbol| used.contains(&symbol)) {
                fact.condition.for_each_symbol(|symbol| _ = used.insert(symbol));
                near.push(fact);
            } else {
                far.push(fact);
            }
        }
        near.extend(far.extract_if(.., |fact| {
            let mut is_near = true;
            fact.condition.for_each_symbol(|symbol| is_near &= used.contains(&symbol));
            is_near
        }));
        let refutes = |facts: &[&Fact]| {
            let conditions = facts.iter().map(|fact| &fact.condition).chain([condition]);
            let (mut rows, mut choices) = (Vec::new(), Vec::new());
            conditions.for_each(|it| flatten(it, &mut rows, &mut choices));
            self.refutes_each_case(symbols, &mut rows, &choices, 0)
        };
        refutes(&near) || (!far.is_empty() && refutes(&[near, far].concat()))
    }

    /// `rows` hold, and so does one case of each choice.
    fn refutes_each_case<'a>(
        &self,
        symbols: &Symbols,
        rows: &mut Vec<&'a Linear>,
        choices: &[&'a [Condition]],
        depth: usize,
    ) -> bool {
        if choices.iter().any(|cases| cases.is_empty())
            || System::new(rows, |it| self.range_of_symbol(symbols, it)).has_no_solution(symbols)
        {
            return true;
        }
        let Some((cases, others)) = choices.split_first() else { return false };
        let is_affordable = depth < MAX_DEPTH && symbols.spend(choices.len());
        is_affordable
            && cases.iter().all(|case| {
                let (length, mut inner) = (rows.len(), Vec::new());
                flatten(case, rows, &mut inner);
                inner.extend(others);
                let is_refuted = self.refutes_each_case(symbols, rows, &inner, depth + 1);
                rows.truncate(length);
                is_refuted
            })
    }
}

fn flatten<'a>(
    condition: &'a Condition,
    rows: &mut Vec<&'a Linear>,
    choices: &mut Vec<&'a [Condition]>,
) {
    match condition {
        Condition::True => {}
        Condition::False => choices.push(&[]),
        Condition::NotPositive(row) => rows.push(row),
        Condition::All(parts, _) => parts.iter().for_each(|part| flatten(part, rows, choices)),
        Condition::Any(cases, _) => choices.push(cases),
    }
}
