//! BLAS levels 2 and 3, each as one product of matrices.

use super::handle::{Handle, Settings};
use super::operand::{Operand, Real, Scalar};
use super::status::{Result, Status, valid};

/// A matrix as a call gives it.
#[derive(Clone, Copy)]
struct Matrix {
    address: u64,
    stride: i32,
    /// A `cublasOperation_t`: 0 leaves it as it is, and 1 or 2 transposes it.
    operation: u32,
}

/// An operand of a product, and whether it is stored transposed.
type Factor = (Operand, bool);

impl Matrix {
    /// The sizes are those after its operation.
    fn factor(self, rows: i32, columns: i32) -> Result<Factor> {
        valid(self.operation <= 2)?;
        let is_transposed = self.operation != 0;
        let (rows, columns) = if is_transposed { (columns, rows) } else { (rows, columns) };
        Ok((Operand::matrix(self.address, rows, columns, self.stride)?, is_transposed))
    }
}

/// `c = alpha * a * b + beta * c`, where `a` is m by k and `b` is k by n.
struct Product<T> {
    sizes: [i32; 3],
    alpha: T,
    beta: T,
}

impl<T: Real> Product<T> {
    fn new(settings: Settings, sizes: [i32; 3], alpha: Scalar<T>, beta: Scalar<T>) -> Result<Self> {
        valid(sizes.iter().all(|size| *size >= 0))?;
        Ok(Self { sizes, alpha: alpha.read(settings)?, beta: beta.read(settings)? })
    }

    fn compute(&self, settings: Settings, a: Factor, b: Factor, c: Operand) -> Result {
        let [m, n, k] = self.sizes.map(|size| size as usize);
        if m == 0 || n == 0 {
            return Ok(());
        }
        let left = a.0.read_unless_zero(self.alpha, settings)?;
        let right = b.0.read_unless_zero(self.alpha, settings)?;
        let mut result = c.read_unless_zero(self.beta, settings)?;
        assert_eq!([left.len(), right.len(), result.len()], [m * k, k * n, m * n]);
        let strides = |is_transposed, rows: usize, columns: usize| {
            if is_transposed { (columns as isize, 1) } else { (1, rows as isize) }
        };
        let ((a_row, a_column), (b_row, b_column)) = (strides(a.1, m, k), strides(b.1, k, n));
        // SAFETY: each matrix is packed with these strides, and has the length asserted above.
        unsafe {
            T::PRODUCT(
                m,
                k,
                n,
                self.alpha,
                left.as_ptr(),
                a_row,
                a_column,
                right.as_ptr(),
                b_row,
                b_column,
                self.beta,
                result.as_mut_ptr(),
                1,
                m as isize,
            )
        };
        c.write(result, settings)
    }

    fn of_matrices(&self, settings: Settings, [a, b, c]: [Matrix; 3]) -> Result {
        let [m, n, k] = self.sizes;
        self.compute(settings, a.factor(m, k)?, b.factor(k, n)?, c.factor(m, n)?.0)
    }
}

/// Each of `count` products has the matrices at the addresses that `addresses` gives.
fn gemm<T: Real>(
    handle: Handle,
    sizes: [i32; 3],
    [alpha, beta]: [Scalar<T>; 2],
    matrices: [Matrix; 3],
    count: i32,
    addresses: impl Fn(Settings, usize) -> Result<Vec<u64>>,
) -> Result {
    let settings = handle.ready()?;
    valid(count >= 0)?;
    let product = Product::new(settings, sizes, alpha, beta)?;
    let lists = [addresses(settings, 0)?, addresses(settings, 1)?, addresses(settings, 2)?];
    (0..count as usize).try_for_each(|index| {
        let own = [0, 1, 2].map(|which| Matrix { address: lists[which][index], ..matrices[which] });
        product.of_matrices(settings, own)
    })
}

macro_rules! for_type {
    ($T:ty: $gemv:ident $ger:ident $gemm:ident $strided:ident $batched:ident $xt:ident) => {
        blas_calls! {
            fn $gemv(
                handle: Handle, operation: u32, m: i32, n: i32, alpha: Scalar<$T>, address: u64, stride: i32,
                x: u64, x_step: i32, beta: Scalar<$T>, y: u64, y_step: i32,
            ) {
                let settings = handle.ready()?;
                let (rows, columns) = if operation == 0 { (m, n) } else { (n, m) };
                let a = Matrix { address, stride, operation }.factor(rows, columns)?;
                let (x, y) = (Operand::vector(x, columns, x_step)?, Operand::vector(y, rows, y_step)?);
                // With no columns, BLAS leaves `y` as it is.
                let sizes = [rows, columns.min(1), columns];
                Product::new(settings, sizes, alpha, beta)?.compute(settings, a, (x, false), y)
            }

            fn $ger(
                handle: Handle, m: i32, n: i32, alpha: Scalar<$T>, x: u64, x_step: i32, y: u64, y_step: i32,
                address: u64, stride: i32,
            ) {
                let (settings, a) = (handle.ready()?, Operand::matrix(address, m, n, stride)?);
                let (x, y) = (Operand::vector(x, m, x_step)?, Operand::vector(y, n, y_step)?);
                let product = Product { sizes: [m, n, 1], alpha: alpha.read(settings)?, beta: 1.0 };
                product.compute(settings, (x, false), (y, false), a)
            }

            fn $gemm(
                handle: Handle, on_a: u32, on_b: u32, m: i32, n: i32, k: i32, alpha: Scalar<$T>,
                a: u64, a_stride: i32, b: u64, b_stride: i32, beta: Scalar<$T>, c: u64, c_stride: i32,
            ) {
                let matrices = layouts([a_stride, b_stride, c_stride], on_a, on_b);
                gemm(handle, [m, n, k], [alpha, beta], matrices, 1, |_, which| Ok(vec![[a, b, c][which]]))
            }

            fn $xt(
                handle: Handle, on_a: u32, on_b: u32, m: usize, n: usize, k: usize, alpha: Scalar<$T>,
                a: u64, a_stride: usize, b: u64, b_stride: usize, beta: Scalar<$T>, c: u64, c_stride: usize,
            ) {
                let mut settings = handle.ready()?;
                settings.takes_host_memory = true;
                let mut matrices = layouts(narrow([a_stride, b_stride, c_stride])?, on_a, on_b);
                [matrices[0].address, matrices[1].address, matrices[2].address] = [a, b, c];
                Product::new(settings, narrow([m, n, k])?, alpha, beta)?.of_matrices(settings, matrices)
            }

            fn $strided(
                handle: Handle, on_a: u32, on_b: u32, m: i32, n: i32, k: i32, alpha: Scalar<$T>,
                a: u64, a_stride: i32, a_step: i64, b: u64, b_stride: i32, b_step: i64, beta: Scalar<$T>,
                c: u64, c_stride: i32, c_step: i64, count: i32,
            ) {
                let matrices = layouts([a_stride, b_stride, c_stride], on_a, on_b);
                gemm(handle, [m, n, k], [alpha, beta], matrices, count, |_, which| {
                    let step = ([a_step, b_step, c_step][which] as u64).wrapping_mul(size_of::<$T>() as u64);
                    Ok((0..count as u64).map(|index| [a, b, c][which].wrapping_add(step.wrapping_mul(index))).collect())
                })
            }

            fn $batched(
                handle: Handle, on_a: u32, on_b: u32, m: i32, n: i32, k: i32, alpha: Scalar<$T>,
                a: u64, a_stride: i32, b: u64, b_stride: i32, beta: Scalar<$T>, c: u64, c_stride: i32,
                count: i32,
            ) {
                let matrices = layouts([a_stride, b_stride, c_stride], on_a, on_b);
                gemm(handle, [m, n, k], [alpha, beta], matrices, count, |settings, which| {
                    Operand::vector([a, b, c][which], count, 1)?.read(settings)
                })
            }
        }
    };
}

fn narrow(sizes: [usize; 3]) -> Result<[i32; 3]> {
    let [m, n, k] = sizes.map(|size| i32::try_from(size).map_err(|_| Status::NOT_SUPPORTED));
    Ok([m?, n?, k?])
}

/// The three matrices of a product, with no addresses yet.
fn layouts(strides: [i32; 3], on_a: u32, on_b: u32) -> [Matrix; 3] {
    [0, 1, 2].map(|which| Matrix {
        address: 0,
        stride: strides[which],
        operation: [on_a, on_b, 0][which],
    })
}

for_type!(f32: cublasSgemv cublasSger cublasSgemm cublasSgemmStridedBatched cublasSgemmBatched cublasXtSgemm);
for_type!(f64: cublasDgemv cublasDger cublasDgemm cublasDgemmStridedBatched cublasDgemmBatched cublasXtDgemm);
