//! Guesses at what holds in every iteration of a loop, and the test of them.

use super::value::{Path, Value};
use super::walker::Walker;
use crate::solver::{Condition, Facts, Linear, Range, Symbol};

/// No loop runs this long: it would take decades.
const MAX_ITERATIONS: i128 = 1 << 60;

/// How a register that the loop writes goes on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Course {
    /// It is a counter.
    Steps(i128),
    /// It stays a multiple of `stride` away from its start, by a number of strides in the range.
    Stays {
        stride: i128,
        range: Range,
    },
    Any,
}

/// `start + step * iteration` is at most zero, at least after the first iteration.
pub struct Limit {
    pub start: Linear,
    pub step: i128,
}

pub struct Invariants {
    /// Each with its register's place among the header's values, and its bits.
    pub courses: Vec<(usize, u8, Course)>,
    pub limits: Vec<Limit>,
}

impl Invariants {
    /// `first` had a symbol from `oldest` on added to each register, and `next` came round from it.
    pub fn guess(carried: &[(usize, u8)], oldest: Symbol, first: &Path, next: &Path) -> Self {
        let course = |&(place, bits): &(usize, u8)| {
            let step = distance(&first.values[place], &next.values[place], bits, &next.facts);
            (place, bits, step.and_then(|it| it.as_constant()).map_or(Course::Any, Course::Steps))
        };
        let courses = Vec::from_iter(carried.iter().map(course));
        let limit = |condition: &Linear| {
            let (moving, start) = condition.split(|symbol, _| symbol >= oldest);
            let mut step = 0i128;
            for (symbol, coefficient) in moving.terms {
                let &(_, _, Course::Steps(own)) = courses.get((symbol - oldest) as usize)? else {
                    return None;
                };
                step = step.checked_add(own.checked_mul(coefficient)?)?;
            }
            // The condition was that of the iteration before.
            (1..1 << 100).contains(&step).then(|| Limit { start: start.shifted(-step), step })
        };
        let mut limits = Vec::new();
        for branch in next.facts.branches_since(&first.facts) {
            branch.for_each_inequality(&mut |condition| limits.extend(limit(condition)));
        }
        Self { courses, limits }
    }

    /// The path at the header in any iteration, and that iteration's number.
    pub fn any_iteration(&self, walker: &mut Walker, entry: &Path) -> (Path, Linear) {
        let mut path = entry.clone();
        let most = |limit: &Limit| {
            let room = entry.facts.highest(&walker.symbols, &limit.start.negated())?;
            Some(room.div_euclid(limit.step).max(0))
        };
        let most = self.limits.iter().filter_map(most).fold(MAX_ITERATIONS, i128::min);
        let iteration = walker.symbols.add(Range::new(0, most));
        for Limit { start, step } in &self.limits {
            let mut holds = Condition::not_positive(start.plus_times(*step, &iteration));
            if !walker.is_guessing && !entry.facts.proves_not_positive(&walker.symbols, start) {
                holds = Condition::any([Condition::not_positive(Some(iteration.clone())), holds]);
            }
            // If it cannot hold, no thread enters the loop.
            _ = path.facts.assume(&walker.symbols, &holds);
        }
        for &(place, bits, course) in &self.courses {
            let distance = match course {
                Course::Steps(step) => iteration.times(step),
                Course::Stays { stride, range } => walker.symbols.add(range).times(stride),
                Course::Any => None,
            };
            let moved =
                distance.zip(entry.values[place].parts()).and_then(|(distance, (base, start))| {
                    Some(Value::new(base, start.plus(&distance)?.wrapped(bits)))
                });
            path.values[place] = moved.unwrap_or_else(|| walker.any_value(bits));
        }
        (path, iteration)
    }

    /// Drops those that may not hold for `next`, which came round from that iteration. Says whether
    /// all held.
    pub fn keep_inductive(
        &mut self,
        walker: &Walker,
        entry: &Path,
        iteration: &Linear,
        next: &Path,
    ) -> bool {
        let (facts, symbols, following) =
            (&next.facts, &walker.symbols, iteration.clone().shifted(1));
        let count = self.limits.len();
        self.limits.retain(|Limit { start, step }| {
            start
                .plus_times(*step, &following)
                .is_some_and(|it| facts.proves_not_positive(symbols, &it))
        });
        let mut all_held = self.limits.len() == count;
        for (place, bits, course) in &mut self.courses {
            let moved = distance(&entry.values[*place], &next.values[*place], *bits, facts);
            let holds = match *course {
                Course::Any => true,
                Course::Steps(step) => {
                    moved.and_then(|moved| moved.plus_times(-step, &following)).is_some_and(
                        |error| facts.simplified(&error).wrapped(*bits) == Linear::default(),
                    )
                }
                Course::Stays { stride, range } => moved
                    .filter(|moved| moved.divisor() % stride == 0)
                    .map(|moved| moved.divided(stride))
                    .is_some_and(|it| {
                        facts.proves_not_positive(symbols, &it.negated().shifted(range.low))
                            && facts.proves_not_positive(symbols, &it.shifted(-range.high))
                    }),
            };
            if !holds {
                (*course, all_held) = (Course::Any, false);
            }
        }
        all_held
    }
}

/// How far a register has moved, if it has kept its base.
pub fn distance(from: &Value, to: &Value, bits: u8, facts: &Facts) -> Option<Linear> {
    let ((base, from), (other, to)) = (from.parts()?, to.parts()?);
    let distance = facts.simplified(&to.minus(from)?).wrapped(bits);
    (base == other && bits > 1).then_some(distance)
}
