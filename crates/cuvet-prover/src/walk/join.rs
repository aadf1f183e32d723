//! Merges two paths into one that covers the threads of both.

use super::value::{Path, Value};
use crate::solver::{Condition, Facts, Linear, Symbols, gcd};

/// A value that differs becomes a new symbol, which equals one or the other.
pub fn join(symbols: &mut Symbols, first: Path, second: Path) -> Path {
    let (sides, oldest) = ([&first.facts, &second.facts], symbols.next());
    let mut facts = first.facts.common(&second.facts, symbols);
    let mut equalities = [Vec::new(), Vec::new()];
    symbols.spend(1 + first.values.len() / 4);
    let merge = |(a, b): (Value, Value)| match (a.parts(), b.parts()) {
        _ if a == b => a,
        (Some((base, a)), Some((other, b))) if base == other => {
            let merged = merge_numbers(symbols, sides, [a, b], &mut equalities);
            merged.map_or(Value::Unknown, |offset| Value::new(base, offset))
        }
        _ if matches!(a, Value::Predicate { .. }) || matches!(b, Value::Predicate { .. }) => {
            let [holds, fails] = [true, false].map(|is_true| {
                let on =
                    |side: &Facts, it: &Value| side.with_own(&facts, symbols, it.when(is_true));
                Condition::any([on(sides[0], &a), on(sides[1], &b)])
            });
            Value::Predicate { holds, fails }
        }
        _ => Value::Unknown,
    };
    let values = first.values.into_iter().zip(second.values).map(merge).collect();
    if symbols.next() > oldest {
        let cases = sides.into_iter().zip(equalities);
        let cases = cases.map(|(side, own)| side.with_own(&facts, symbols, Condition::all(own)));
        let definition = Condition::any(cases);
        facts.push(definition, oldest..symbols.next());
    }
    Path { facts, values }
}

/// The result keeps the terms and the stride that the two share.
fn merge_numbers(
    symbols: &mut Symbols,
    sides: [&Facts; 2],
    [a, b]: [&Linear; 2],
    equalities: &mut [Vec<Condition>; 2],
) -> Option<Linear> {
    let difference = a.minus(b)?;
    for (side, other) in [(sides[0], b), (sides[1], a)] {
        if side.simplified(&difference).as_constant() == Some(0) {
            return Some(other.clone());
        }
    }
    let (shared, _) = a.split(|symbol, coefficient| b.coefficient(symbol) == coefficient);
    let shared = shared.shifted(a.constant);
    let rests = [a.minus(&shared)?, b.minus(&shared)?];
    let stride = gcd(rests[0].divisor(), rests[1].divisor());
    let rests = rests.map(|rest| rest.divided(stride));
    let range = sides[0].range(symbols, &rests[0])?.hull(sides[1].range(symbols, &rests[1])?);
    let symbol = symbols.add(range);
    for (own, rest) in equalities.iter_mut().zip(&rests) {
        own.push(Condition::equal(&symbol, rest));
    }
    shared.plus_times(stride, &symbol)
}
