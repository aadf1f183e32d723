//! The integer arithmetic from which addresses and conditions are made, and its values in a launch.

use serde::{Deserialize, Serialize};

use super::affine::{Affine, Grid, Int};

/// The index of an earlier formula in the same list.
pub type FormulaId = usize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Formula {
    Number(i64),
    Argument {
        parameter: usize,
        offset: usize,
        int: Int,
    },
    /// The thread's or the block's index on this axis.
    Index(usize),
    /// How many such indices there are.
    Count(usize),
    /// A value of this type, extended to any wider one.
    Widen(Int, FormulaId),
    Binary(Operator, Int, FormulaId, FormulaId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
}

/// The bytes of each of a launch's arguments.
pub type Arguments<'a> = [&'a [u8]];

pub fn read_argument(
    arguments: &Arguments,
    (parameter, offset): (usize, usize),
    int: Int,
) -> Option<i128> {
    let bytes = arguments.get(parameter)?.get(offset..)?.get(..int.bits as usize / 8)?;
    let value = bytes.iter().rev().fold(0, |high, &byte| high << 8 | i128::from(byte));
    let is_negative = int.is_signed && value >> (int.bits - 1) == 1;
    Some(if is_negative { value - (1 << int.bits) } else { value })
}

/// `None` for each formula whose value is not affine.
pub fn evaluate(formulas: &[Formula], grid: &Grid, arguments: &Arguments) -> Vec<Option<Affine>> {
    let mut values: Vec<Option<Affine>> = Vec::with_capacity(formulas.len());
    for formula in formulas {
        let value = match *formula {
            Formula::Number(number) => Some(grid.number(number.into())),
            Formula::Argument { parameter, offset, int } => {
                read_argument(arguments, (parameter, offset), int).map(|it| grid.number(it))
            }
            Formula::Index(axis) => Some(grid.index(axis)),
            Formula::Count(axis) => Some(grid.number(grid.counts[axis].into())),
            Formula::Widen(int, narrow) => {
                values[narrow].as_ref().and_then(|it| grid.exact(it, int))
            }
            Formula::Binary(operator, int, left, right) => match (&values[left], &values[right]) {
                (Some(left), Some(right)) => apply(grid, operator, int, left, right),
                _ => None,
            },
        };
        values.push(value);
    }
    values
}

fn apply(
    grid: &Grid,
    operator: Operator,
    int: Int,
    left: &Affine,
    right: &Affine,
) -> Option<Affine> {
    let shift_factor = || {
        let count = grid.exact(right, Int::unsigned(32))?.as_number()?;
        Some(1 << count.min(int.bits.into()))
    };
    // A negative number's quotient is rounded the other way.
    let division = || {
        let dividend = grid.exact(left, int).filter(|it| grid.range(it).0 >= 0)?;
        grid.divide(&dividend, grid.exact(right, int)?.as_number().filter(|&it| it > 0)?)
    };
    Some(match operator {
        Operator::Add => left.plus(right),
        Operator::Subtract => left.minus(right),
        Operator::Multiply => match left.as_number() {
            Some(number) => right.times(number),
            None => left.times(right.as_number()?),
        },
        Operator::Divide => division()?.0,
        Operator::Remainder => division()?.1,
        Operator::ShiftLeft => left.times(shift_factor()?),
        Operator::ShiftRight => grid.divide(&grid.exact(left, int)?, shift_factor()?)?.0,
        Operator::And => grid.and(left, right, int.bits)?,
        Operator::Or => left.plus(right).minus(&grid.and(left, right, int.bits)?),
        Operator::Xor => left.plus(right).minus(&grid.and(left, right, int.bits)?.times(2)),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::Operator::*;
    use super::*;

    /// What a GPU computes. `None` where that is undefined.
    fn compute(operator: Operator, is_signed: bool, left: u32, right: u32) -> Option<u32> {
        let read = |word: u32| if is_signed { i64::from(word as i32) } else { i64::from(word) };
        let (a, b) = (read(left), read(right));
        Some(match operator {
            Add => a + b,
            Subtract => a - b,
            Multiply => a.wrapping_mul(b),
            Divide => a.checked_div(b)?,
            Remainder => a.checked_rem(b)?,
            ShiftLeft => a << right.min(32),
            ShiftRight => a >> right.min(32),
            And => a & b,
            Or => a | b,
            Xor => a ^ b,
        } as u32)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default()
        })]

        #[test]
        fn an_affine_value_is_what_each_thread_computes(
            threads in select(vec![1u32, 3, 8, 12]),
            numbers in prop::array::uniform3(select(vec![-8, -1, 1, 2, 3, 4, 6, 31, 40, 1 << 30])),
            steps in prop::collection::vec((
                select(vec![Add, Subtract, Multiply, Divide, Remainder, ShiftLeft, ShiftRight, And, Or, Xor]),
                any::<bool>(), 0..64usize, 0..64usize,
            ), 12),
        ) {
            let mut formulas = vec![Formula::Index(0), Formula::Index(3)];
            formulas.extend(numbers.map(Formula::Number));
            for (operator, is_signed, left, right) in steps {
                let (int, count) = (Int { bits: 32, is_signed }, formulas.len());
                formulas.push(Formula::Binary(operator, int, left % count, right % count));
            }
            let grid = Grid::new([threads, 1, 1, 2, 1, 1]);
            let values = evaluate(&formulas, &grid, &[]);
            for (thread, block) in (0..threads).flat_map(|thread| [(thread, 0), (thread, 1)]) {
                let mut rest = block * threads + thread;
                let digits = Vec::from_iter(grid.digits.iter().map(|digit| {
                    let own = rest % digit.count;
                    rest /= digit.count;
                    i128::from(own)
                }));
                let mut words: Vec<Option<u32>> = Vec::new();
                for (formula, value) in formulas.iter().zip(&values) {
                    let word = match *formula {
                        Formula::Index(axis) => Some(if axis == 0 { thread } else { block }),
                        Formula::Number(number) => Some(number as u32),
                        Formula::Binary(operator, int, left, right) => (words[left].zip(words[right]))
                            .and_then(|(a, b)| compute(operator, int.is_signed, a, b)),
                        _ => unreachable!(),
                    };
                    if let Some(Affine { constant, factors }) = value {
                        let terms = factors.iter().zip(&digits).map(|(a, b)| a.wrapping_mul(*b));
                        prop_assert_eq!(Some(terms.fold(*constant, i128::wrapping_add) as u32), word);
                    }
                    words.push(word);
                }
            }
        }
    }
}
