//! The machine code of `routines.cu` in `cuvet-abi`, made ready to be copied into twins.

use cuvet_abi::patch::{
    CHECK_ROUTINE, HEAP_ROUTINE, LOOKUP_ROUTINE, MARK_ROUTINE, ROUTINES_KERNEL,
};
use cuvet_binary::attributes;

use crate::Unsupported;
use crate::analysis::graph::Graph;
use crate::code::{Code, HIGH_HALF};
use crate::isa::{File, Flow, Instruction, RegisterSet, encode};
use crate::kernel::{ROUTINE_REGISTERS, constant_read};
use crate::module::Module;

pub(crate) struct Body {
    /// With all that it calls. A return address is an offset from the start of the twin.
    pub code: Code,
    /// The registers that it may write.
    pub changes: RegisterSet,
}

pub struct Routines {
    /// The check, the lookup, the heap's steps and the mark.
    pub(crate) bodies: [Body; 4],
    pub(crate) used: RegisterSet,
    pub(crate) stack_bytes: u32,
    pub(crate) architecture: u32,
}

impl Routines {
    /// The most registers that they may be compiled to use.
    pub const MAX_REGISTERS: u32 = ROUTINE_REGISTERS as u32;

    /// From the cubin that the driver's linker makes of the routines and the checks.
    pub fn new(cubin: &[u8]) -> Result<Self, Unsupported> {
        let module = Module::parse(cubin)?;
        let unfit = |what: &str| Unsupported(format!("the driver compiled the checks with {what}"));
        let function = |name| module.function(name).ok_or_else(|| unfit("a function missing"));
        let body = |name| {
            let mut code = Code::read(&module, function(name)?)?;
            let is_foreign = |it: &Instruction| {
                constant_read(it).is_some_and(|(bank, ..)| bank != 0)
                    || matches!(it.flow(), Some(Flow::IndirectBranch | Flow::AbsoluteCall))
            };
            if !code.relocations.is_empty()
                || code.instructions.iter().any(is_foreign)
                || Graph::new(&code)?.is_recursive()
            {
                return Err(unfit("constants or calls of their own"));
            }
            code.return_addresses.retain(|_, (relocation, _)| relocation.kind != HIGH_HALF);
            for instruction in &mut code.instructions {
                let word = match instruction.row.name {
                    "RET" => instruction.word.with_bit(85, false),
                    // It would let lanes that wait for these go on without them.
                    "YIELD" => encode::nop()
                        .with_stall(instruction.word.stall().max(1))
                        .also_waiting_for(instruction.word.waits()),
                    _ => continue,
                };
                *instruction = Instruction::decode(word, module.architecture)
                    .ok_or_else(|| unfit("an odd return"))?;
            }
            let changes =
                code.instructions.iter().fold(RegisterSet::default(), |all, it| all | it.writes());
            Ok(Body { code, changes })
        };
        let bodies =
            [body(CHECK_ROUTINE)?, body(LOOKUP_ROUTINE)?, body(HEAP_ROUTINE)?, body(MARK_ROUTINE)?];
        let instructions = bodies.iter().flat_map(|body| &body.code.instructions);
        let used =
            instructions.fold(RegisterSet::default(), |all, it| all | it.reads() | it.writes());
        let of_file = |file: File| used.iter().filter(move |it| it.file() == file);
        if of_file(File::General).any(|it| it.number() >= ROUTINE_REGISTERS - 2)
            || of_file(File::Uniform).any(|it| it.number() >= 60)
            || of_file(File::Barrier).count() > 15
        {
            return Err(unfit("too many registers"));
        }
        let stack_bytes = module.number(function(ROUTINES_KERNEL)?, attributes::MIN_STACK_SIZE);
        let stack_bytes =
            stack_bytes.filter(|&bytes| bytes < 1 << 12).ok_or_else(|| unfit("a deep stack"))?;
        Ok(Self { bodies, used, stack_bytes, architecture: module.architecture })
    }
}
