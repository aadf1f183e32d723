//! Keeps a warp's lanes in step through compiled functions that never wait for another thread.
//!
//! The compiler takes any atomic or volatile access for a possible wait, and puts a `YIELD` near it.
//! Lanes that skipped the function's call then run ahead of those inside it, as they do not in the
//! program's own kernel. With `YIELD`s in the probes that acquire and release, CUB's radix sort gives
//! wrong results on sm_90 even after `collectives.rs` has done its work. How that comes about is not known.

use cuvet_binary::cubin::Cubin;

use crate::isa::{INSTRUCTION_BYTES, Word};

const YIELD: u16 = 0x146;
const NOP: u16 = 0x118;
const OPCODE_BITS: std::ops::Range<u8> = 0..9;
/// `YIELD`'s predicate.
const OPERAND_BITS: std::ops::Range<u8> = 87..91;

/// Changes each function whose name has `part`. The code must be for sm_75 or later.
pub fn remove_yields(cubin: &mut [u8], part: &str) {
    let functions = Cubin::parse(cubin).map(|it| it.function_bytes(|name| name.contains(part)));
    for function in functions.unwrap_or_default() {
        let code = cubin.get_mut(function).unwrap_or_default();
        for bytes in code.as_chunks_mut::<INSTRUCTION_BYTES>().0 {
            let word = Word(u128::from_le_bytes(*bytes));
            if word.bits(OPCODE_BITS) == YIELD.into() {
                *bytes = word.with(OPCODE_BITS, NOP).with(OPERAND_BITS, 0u8).0.to_le_bytes();
            }
        }
    }
}
