//! Runs a kernel's PTX thread by thread, and sees where its stores go.

use std::collections::HashMap;

use cuvet_ptx::ast::{Instruction, Number, Operand, Statement};

use crate::generator::Random;
use crate::kernel::{Call, Kernel};

const BUFFER: u64 = 0x7F00_0000_0000;
/// A thread is followed for this many statements.
const MAX_STEPS: usize = 1500;

/// The room that the launch needs, at least.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reach {
    pub bytes_before: u64,
    pub bytes_after: u64,
    pub is_misaligned: bool,
}

impl Reach {
    pub fn fits(&self, call: Call) -> bool {
        !self.is_misaligned
            && self.bytes_before <= call.room.bytes_before
            && self.bytes_after <= call.room.bytes_after
    }
}

/// The number that the bits stand for in a type such as `s32`.
fn read(bits: u64, ty: &str) -> i128 {
    let spare = 128 - ty[1..].parse().unwrap_or(1);
    let high = i128::from(bits) << spare;
    if ty.starts_with('s') { high >> spare } else { (high as u128 >> spare) as i128 }
}

fn compute(instruction: &Instruction, sources: &[u64], random: &mut Random) -> i128 {
    let (first, ty) = (instruction.modifiers[0].as_str(), instruction.modifiers.last().unwrap());
    let raw = |index: usize| sources.get(index).copied().unwrap_or(0);
    let (a, b, width) = (read(raw(0), ty), read(raw(1), ty), ty[1..].parse().unwrap_or(1));
    let (distance, addend) = ((raw(1) as u32).min(width), i128::from(raw(2)));
    match (instruction.opcode.as_str(), first) {
        ("mov", _) => a,
        ("ld", "param") => a,
        ("ld", _) => read(random.constant() as u64, ty),
        ("cvt", to) => read(a as u64, to),
        ("add", _) => a + b,
        ("sub", _) => a - b,
        ("neg", _) => -a,
        ("abs", _) => a.abs(),
        ("not", _) => !a,
        ("and", _) => a & b,
        ("or", _) => a | b,
        ("xor", _) => a ^ b,
        ("min", _) => a.min(b),
        ("max", _) => a.max(b),
        ("shl", _) => a << distance,
        ("shr", _) => a >> distance,
        ("div" | "rem", _) if b == 0 => random.constant().into(),
        ("div", _) => a / b,
        ("rem", _) => a % b,
        ("mul", "hi") => (a * b) >> width,
        ("mul" | "mad", _) => a.wrapping_mul(b).wrapping_add(addend),
        ("mul24", _) => {
            let short = format!("{}24", &ty[..1]);
            read(raw(0), &short) * read(raw(1), &short)
        }
        ("bfe", _) => read((a >> raw(1)) as u64, &format!("{}{}", &ty[..1], raw(2))),
        ("bfi", _) => {
            let mask = ((1 << raw(3)) - 1) << raw(2);
            b & !mask | a << raw(2) & mask
        }
        ("selp", _) => [b, a][raw(2) as usize & 1],
        ("setp", "eq") => (a == b).into(),
        ("setp", "ne") => (a != b).into(),
        ("setp", "lt") => (a < b).into(),
        ("setp", "le") => (a <= b).into(),
        ("setp", "gt") => (a > b).into(),
        ("setp", "ge") => (a >= b).into(),
        _ => panic!("the model lacks {instruction}"),
    }
}

/// Loads give random numbers.
pub fn run(kernel: &Kernel, call: Call, random: &mut Random) -> Reach {
    let (statements, mut reach) = (kernel.module.functions[0].statements(), Reach::default());
    let pointer = BUFFER + u64::from(call.room.low_byte);
    for thread in 0..call.blocks * call.threads {
        let mut values = HashMap::from([
            ("pointer", pointer),
            ("first", call.numbers[0] as u64),
            ("second", call.numbers[1] as u64),
            ("%tid.x", (thread % call.threads).into()),
            ("%ctaid.x", (thread / call.threads).into()),
            ("%ntid.x", call.threads.into()),
            ("%nctaid.x", call.blocks.into()),
        ]);
        let mut next = 0;
        for _ in 0..MAX_STEPS {
            next += 1;
            let Statement::Instruction(instruction) = &statements[next - 1] else { continue };
            let named = |name: &str| values.get(name).copied().unwrap_or(0);
            let value = |operand: &Operand| match operand {
                Operand::Name(name) => named(name),
                Operand::Number(Number::Int(number)) => *number as u64,
                Operand::Address { base: Some(base), offset } => {
                    named(base).wrapping_add_signed(*offset)
                }
                _ => panic!("the model lacks {instruction}"),
            };
            if instruction
                .guard
                .as_ref()
                .is_some_and(|it| (named(&it.predicate) & 1 == 1) == it.negated)
            {
                continue;
            }
            match (instruction.opcode.as_str(), &instruction.operands[..]) {
                ("ret", _) => break,
                ("bra", [Operand::Name(label)]) => {
                    let is_target =
                        |it: &Statement| matches!(it, Statement::Label(own) if own == label);
                    next = statements.iter().position(is_target).unwrap();
                }
                ("st", [address, _]) => {
                    let bytes = if instruction.has("u8") { 1 } else { 4 };
                    let offset = i128::from(value(address).wrapping_sub(pointer) as i64);
                    reach.is_misaligned |= value(address) % bytes != 0;
                    reach.bytes_before = reach.bytes_before.max((-offset).max(0) as u64);
                    reach.bytes_after =
                        reach.bytes_after.max((offset + i128::from(bytes)).max(0) as u64);
                }
                (_, [Operand::Name(result), sources @ ..]) => {
                    let sources = Vec::from_iter(sources.iter().map(value));
                    values.insert(result, compute(instruction, &sources, random) as u64);
                }
                _ => panic!("the model lacks {instruction}"),
            }
        }
    }
    reach
}
