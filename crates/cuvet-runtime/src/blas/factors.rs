//! LU factors of many small matrices.

use super::handle::Handle;
use super::operand::{Operand, Real};
use super::status::{Result, valid};

/// Gaussian elimination in place, on packed columns. It gives each step's pivot row, and the first
/// step whose pivot is zero or else 0. Both count from 1.
fn factorize<T: Real>(matrix: &mut [T], n: usize, swaps_rows: bool) -> (Vec<i32>, i32) {
    let (mut pivots, mut singular) = (Vec::new(), 0);
    for step in 0..n {
        let size = |row: usize| matrix[step * n + row].into().abs();
        let candidates = step..if swaps_rows { n } else { step + 1 };
        let best =
            candidates.fold(step, |best, row| if size(row) > size(best) { row } else { best });
        pivots.push(best as i32 + 1);
        matrix.chunks_mut(n).for_each(|column| column.swap(step, best));
        let (column, rest) = matrix[step * n..].split_at_mut(n);
        let pivot: f64 = column[step].into();
        if pivot == 0.0 {
            singular = if singular == 0 { step as i32 + 1 } else { singular };
            continue;
        }
        for row in step + 1..n {
            column[row] = T::nearest(column[row].into() / pivot);
            for other in rest.chunks_mut(n) {
                other[row] =
                    T::nearest(other[row].into() - column[row].into() * other[step].into());
            }
        }
    }
    (pivots, singular)
}

/// With no address for `pivots`, no rows are swapped.
fn getrf<T: Real>(
    handle: Handle,
    n: i32,
    list: u64,
    stride: i32,
    [pivots, info]: [u64; 2],
    count: i32,
) -> Result {
    let settings = handle.ready()?;
    valid(n >= 0 && count >= 0)?;
    let (mut all_pivots, mut all_info) = (Vec::new(), Vec::new());
    for address in Operand::vector(list, count, 1)?.read::<u64>(settings)? {
        let operand = Operand::matrix(address, n, n, stride)?;
        let mut matrix = operand.read::<T>(settings)?;
        let (rows, singular) = factorize(&mut matrix, n as usize, pivots != 0);
        operand.write(matrix, settings)?;
        all_pivots.extend(rows);
        all_info.push(singular);
    }
    if pivots != 0 {
        Operand::matrix(pivots, n, count, n.max(1))?.write(all_pivots, settings)?;
    }
    Operand::vector(info, count, 1)?.write(all_info, settings)
}

blas_calls! {
    fn cublasSgetrfBatched(handle: Handle, n: i32, list: u64, stride: i32, pivots: u64, info: u64, count: i32) {
        getrf::<f32>(handle, n, list, stride, [pivots, info], count)
    }

    fn cublasDgetrfBatched(handle: Handle, n: i32, list: u64, stride: i32, pivots: u64, info: u64, count: i32) {
        getrf::<f64>(handle, n, list, stride, [pivots, info], count)
    }
}
