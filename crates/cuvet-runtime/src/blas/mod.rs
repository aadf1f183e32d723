//! cuBLAS's common calls for real numbers, computed on the CPU.
//!
//! A call copies its operands to the host in its handle's stream, computes, and copies the results
//! back. So the checker holds each operand to its buffer, as it does any copy.

/// Exports each function under its name. The declarations are in `include/cublas_v2.h`.
macro_rules! blas_calls {
    ($(fn $name:ident($($argument:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> $crate::blas::status::Status {
            $crate::blas::status::enter(concat!(stringify!($name), "\0"), || $body)
        }
    )*};
}

mod factors;
mod handle;
mod matrices;
mod operand;
mod status;
mod vectors;
