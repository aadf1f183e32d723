//! Keeps called functions from disturbing lanes that wait at a barrier or a warp operation.
//!
//! From sm_90 on, lanes that reach such an instruction apart go through a stub:
//!
//! ```text
//! BSSY B0;  WARPSYNC.COLLECTIVE;  BAR.SYNC;  ENDCOLLECTIVE;  BSYNC B0
//! ```
//!
//! The compiler gives the stub a convergence barrier that is dead in the thread itself, and that any
//! called function may therefore use. But a convergence barrier belongs to the whole warp. If some
//! lanes use it in a function while the others wait in the stub, the instruction no longer holds them
//! all, and a correct kernel gives wrong results. A twin has such calls where its original had none,
//! so its stubs get a convergence barrier that nothing else in the module uses.

use cuvet_binary::cubin::Cubin;

use crate::Unsupported;
use crate::isa::{Architecture, File, INSTRUCTION_BYTES, Instruction, RegisterSet, Word};

/// Tells `WARPSYNC.COLLECTIVE` from the plain form.
const COLLECTIVE_BIT: u8 = 86;

/// Fails if the module has stubs, and no convergence barrier to spare.
pub fn isolate_collectives(
    cubin: &mut [u8],
    architecture: Architecture,
) -> Result<(), Unsupported> {
    let functions = Cubin::parse(cubin).map(|it| it.function_bytes(|_| true));
    let (mut used, mut brackets) = (RegisterSet::default(), Vec::new());
    for function in functions.unwrap_or_default() {
        // The latest `BSSY`, and whether a collective instruction has followed it.
        let mut open: Option<((usize, Instruction), bool)> = None;
        let words = cubin.get(function.clone()).unwrap_or_default().as_chunks().0;
        for (bytes, at) in words.iter().zip(function.step_by(INSTRUCTION_BYTES)) {
            let word = Word(u128::from_le_bytes(*bytes));
            let Some(instruction) = Instruction::decode(word, architecture) else { continue };
            used = used | instruction.reads() | instruction.writes();
            open = match (instruction.row.name, open) {
                ("BSSY", _) => Some(((at, instruction), false)),
                ("WARPSYNC", Some((start, _))) if word.bit(COLLECTIVE_BIT) => Some((start, true)),
                ("BSYNC", Some((start, true))) if have_one_barrier(&start.1, &instruction) => {
                    brackets.extend([start, (at, instruction)]);
                    None
                }
                ("BSYNC" | "BREAK" | "BRA" | "BRX" | "BRXU" | "CALL" | "RET", _) => None,
                (_, open) => open,
            };
        }
    }
    let spare = File::Barrier.registers().rfind(|&barrier| !used.contains(barrier));
    for (at, instruction) in brackets {
        let spare = spare.ok_or_else(|| Unsupported("it uses every convergence barrier".into()))?;
        let word = instruction.renamed(|own| if own.file() == File::Barrier { spare } else { own });
        cubin[at..at + INSTRUCTION_BYTES].copy_from_slice(&word.0.to_le_bytes());
    }
    Ok(())
}

fn have_one_barrier(one: &Instruction, other: &Instruction) -> bool {
    let barrier = |it: &Instruction| it.reads().iter().find(|own| own.file() == File::Barrier);
    barrier(one) == barrier(other)
}
