//! Linear arithmetic over the integers. It knows nothing of kernels.

mod condition;
mod elimination;
mod facts;
mod linear;
mod ranges;
mod refute;
mod symbols;

pub use condition::Condition;
pub use facts::{Facts, Quotient};
pub use linear::{Linear, Symbol, gcd};
pub use symbols::{Range, Symbols};
