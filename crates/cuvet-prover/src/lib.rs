//! Proves, before a launch, that none of its accesses can leave its bounds or be misaligned. Such a
//! launch needs no checks, and runs the program's own kernel.
//!
//! A kernel's PTX is first cut down to its [`Slice`]: the integer arithmetic and the branches that
//! decide its addresses. For one launch, the slice is then run on all threads at once, by abstract
//! interpretation:
//!
//! - The arguments and the launch's shape are constants. A thread's and a block's index, a loaded
//!   value and a loop's iteration count are **symbols**, each with a range.
//! - A register holds a linear expression of symbols, which equals its bits modulo its width. A pointer
//!   holds such an offset from an argument or a variable.
//! - A branch adds its condition to the **facts** of each path. An operation that is not linear, and a
//!   join of paths, give a new symbol and the facts that define it.
//! - A loop's counters become multiples of its iteration count. Its invariants are guessed from its
//!   conditions, and kept if they prove to be inductive (Flanagan and Leino's Houdini, 2001). A short
//!   loop whose registers are no counters is unrolled.
//! - An access is in bounds if the facts contradict its being out of them. Ranges settle most; the
//!   rest go to Fourier-Motzkin elimination, with Pugh's rounding to integers (the Omega test, 1991).
//!
//! Whatever is not understood may have any value, so a proof can fail for a correct kernel, and never
//! holds for a faulty one. It fails for an index that is loaded and not compared, a loaded pointer, a
//! call to a function that touches memory, and an assertion that may fail.

#![forbid(unsafe_code)]

mod launch;
mod lower;
mod proofs;
mod slice;
mod solver;
mod walk;

pub use launch::{Argument, Launch, Need, Outcome, Room, Steps};
pub use proofs::{Attempt, Found, Proofs};
pub use slice::{Field, Slice};
