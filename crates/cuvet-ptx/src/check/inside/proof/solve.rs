//! Looks for two different threads whose digits differ in a way that some linear constraints allow.
//!
//! The search takes the digit with the largest stride first. Where each stride is beyond the reach of
//! all smaller ones, as in an array's layout, that leaves one or two choices for each digit.

use std::cmp::Reverse;

/// The sum of each digit's difference times its factor lies in `least..=greatest`.
pub struct Constraint<'a> {
    pub factors: &'a [i128],
    pub least: i128,
    pub greatest: i128,
}

/// One digit, or several that count on from each other in every constraint.
struct Unknown {
    count: i128,
    /// By constraint.
    factors: Vec<i128>,
}

/// False only if all differences must be 0. Each digit's is below its count in magnitude, and the first
/// constraint is that of the addresses. The answer is true once `steps` have been used up.
pub fn may_differ(counts: &[u32], constraints: &[Constraint], steps: &mut u32) -> bool {
    let mut digits = Vec::from_iter((0..counts.len()).filter(|&digit| counts[digit] > 1));
    digits.sort_by_key(|&digit| constraints[0].factors[digit].abs());
    let mut unknowns: Vec<Unknown> = Vec::new();
    for digit in digits {
        let factors = Vec::from_iter(constraints.iter().map(|it| it.factors[digit]));
        let continues = |lower: &&mut Unknown| {
            lower.factors.iter().zip(&factors).all(|(low, high)| low * lower.count == *high)
        };
        match unknowns.iter_mut().find(continues) {
            Some(lower) => lower.count *= i128::from(counts[digit]),
            None => unknowns.push(Unknown { count: counts[digit].into(), factors }),
        }
    }
    unknowns.sort_by_key(|it| Reverse(it.factors[0].abs()));
    let targets = Vec::from_iter(constraints.iter().map(|it| (it.least, it.greatest)));
    search(&unknowns, &targets, false, steps)
}

/// `targets` has the range that each constraint leaves for these unknowns' sum.
fn search(unknowns: &[Unknown], targets: &[(i128, i128)], differs: bool, steps: &mut u32) -> bool {
    let Some((own, rest)) = unknowns.split_first() else {
        return differs && targets.iter().all(|&(least, greatest)| least <= 0 && 0 <= greatest);
    };
    let (mut first, mut last) = (1 - own.count, own.count - 1);
    for (index, &(least, greatest)) in targets.iter().enumerate() {
        let slack: i128 = rest.iter().map(|it| it.factors[index].abs() * (it.count - 1)).sum();
        let (factor, least, greatest) = (own.factors[index], least - slack, greatest + slack);
        let (least, greatest) = if factor < 0 { (-greatest, -least) } else { (least, greatest) };
        if factor != 0 {
            first = first.max(-(-least).div_euclid(factor.abs()));
            last = last.min(greatest.div_euclid(factor.abs()));
        } else if least > 0 || greatest < 0 {
            return false;
        }
    }
    (first..=last).any(|difference| {
        let Some(left) = steps.checked_sub(1) else { return true };
        *steps = left;
        let remaining = targets.iter().zip(&own.factors).map(|((least, greatest), factor)| {
            (least - factor * difference, greatest - factor * difference)
        });
        search(rest, &Vec::from_iter(remaining), differs || difference != 0, steps)
    })
}

#[cfg(test)]
mod tests {
    use proptest::array::uniform3;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default()
        })]

        #[test]
        fn the_search_agrees_with_trying_every_difference(
            counts in uniform3(1..4u32),
            rows in prop::collection::vec((uniform3(-6..7i128), -8..4i128, 0..6i128), 1..4),
        ) {
            let constraints = Vec::from_iter(rows.iter().map(|(factors, least, length)| {
                Constraint { factors, least: *least, greatest: least + length }
            }));
            let is_solution = |own: [i128; 3]| {
                let meets = |it: &Constraint| {
                    (it.least..=it.greatest).contains(&(0..3).map(|at| it.factors[at] * own[at]).sum())
                };
                own != [0; 3]
                    && (0..3).all(|at| own[at].abs() < counts[at].into())
                    && constraints.iter().all(meets)
            };
            let exists = (0..125).any(|all| is_solution([1, 5, 25].map(|unit| all / unit % 5 - 2)));
            prop_assert_eq!(may_differ(&counts, &constraints, &mut 1000), exists);
            prop_assert!(may_differ(&counts, &constraints, &mut 1) || !exists);
        }
    }
}
