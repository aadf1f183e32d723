//! cuBLAS's level 1: operations on vectors.

use super::blas::{alpha_type, times_alpha};
use crate::call::Call;
use crate::operand::Access::{self, Read, Write};
use crate::row::{Row, row};

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    row("cublas[S,D]{nrm2,asum}_v2{,_64} cublasS[c]{nrm2,asum}_v2{,_64} cublasD[z]{nrm2,asum}_v2{,_64} \
         cublasI[s,d,c,z]{amax,amin}_v2{,_64}",
        "handle n x incx result", |call| one(call, Read)),
    row("cublas{Nrm2,Asum}Ex{,_64}", "handle n x xType incx result resultType executionType", |call| one(call, Read)),
    row("cublasI{amax,amin}Ex{,_64}", "handle n x xType incx result", |call| one(call, Read)),
    row("cublas[S,D,C,Z]scal_v2{,_64}", "handle n alpha x incx", scale),
    row("cublas[C]sscal_v2{,_64} cublas[Z]dscal_v2{,_64}", "handle n alpha x incx", |call| one(call, Write)),
    row("cublasScalEx{,_64}", "handle n alpha alphaType x xType incx executionType", scale),
    row("cublas[S,D]dot_v2{,_64} cublas[C,Z]dot{u,c}_v2{,_64}",
        "handle n x incx y incy result", |call| two(call, Read, Read)),
    row("cublasDot{,c}Ex{,_64}", "handle n x xType incx y yType incy result resultType executionType",
        |call| two(call, Read, Read)),
    row("cublas[S,D,C,Z]axpy_v2{,_64}", "handle n alpha x incx y incy", axpy),
    row("cublasAxpyEx{,_64}", "handle n alpha alphaType x xType incx y yType incy executionType", axpy),
    row("cublas[S,D,C,Z]copy_v2{,_64}", "handle n x incx y incy", |call| two(call, Read, Write)),
    row("cublasCopyEx{,_64}", "handle n x xType incx y yType incy", |call| two(call, Read, Write)),
    row("cublas[S,D,C,Z]swap_v2{,_64}", "handle n x incx y incy", |call| two(call, Write, Write)),
    row("cublasSwapEx{,_64}", "handle n x xType incx y yType incy", |call| two(call, Write, Write)),
    row("cublas[S,D,C,Z]rot_v2{,_64} cublas[C]srot_v2{,_64} cublas[Z]drot_v2{,_64}",
        "handle n x incx y incy c s", |call| two(call, Write, Write)),
    row("cublasRotEx{,_64}", "handle n x xType incx y yType incy c s csType executionType",
        |call| two(call, Write, Write)),
    row("cublas[S,D]rotm_v2{,_64}", "handle n x incx y incy param", |call| two(call, Write, Write)),
];

/// These do nothing unless the increment is positive.
fn one(call: &mut Call, access: Access) {
    if call.size("incx") > 0 {
        call.vector(access, "x", call.size("n"), "incx");
    }
}

fn two(call: &mut Call, x: Access, y: Access) {
    let n = call.size("n");
    call.vector(x, "x", n, "incx");
    call.vector(y, "y", n, "incy");
}

fn axpy(call: &mut Call) {
    times_alpha(call, |call| two(call, Read, Write));
    note_update(call);
}

fn scale(call: &mut Call) {
    one(call, Write);
    note_update(call);
}

/// The output's old values go into the result, unless `alpha` is zero.
fn note_update(call: &mut Call) {
    call.accumulates("alpha", alpha_type(call));
    call.operands.are_exact = true;
}
