//! What an instruction reads and writes, and how freely it may be copied or moved.

use crate::ast::{Instruction, Operand, Space, type_size};

/// Computes the same result wherever it stands, given the same inputs, and is cheap.
const ADDRESS_ARITHMETIC: [&str; 25] = [
    "mov", "add", "sub", "mul", "mad", "mul24", "mad24", "shl", "shr", "and", "or", "xor", "not",
    "neg", "cvt", "cvta", "selp", "setp", "min", "max", "abs", "bfe", "bfi", "prmt", "lop3",
];
/// Also concerns one thread's registers alone.
const OTHER_ARITHMETIC: [&str; 28] = [
    "fma", "div", "rem", "rcp", "sqrt", "rsqrt", "sin", "cos", "lg2", "ex2", "tanh", "copysign",
    "testp", "set", "slct", "popc", "clz", "brev", "bfind", "shf", "cnot", "sad", "dp4a", "dp2a",
    "isspacep", "fns", "bmsk", "szext",
];
/// Executed by a whole warp together.
const WARP_WIDE: [&str; 5] = ["mma", "wmma", "ldmatrix", "stmatrix", "movmatrix"];
/// Has no result, though its first operand may be a name.
const NO_RESULT: [&str; 6] = ["bra", "brx", "nanosleep", "stackrestore", "pmevent", "setmaxnreg"];

pub struct Call<'a> {
    pub results: Vec<&'a str>,
    /// A function, or a register.
    pub target: &'a str,
    /// An argument that is no name is empty.
    pub arguments: Vec<&'a str>,
    pub argument_operands: &'a [Operand],
}

impl<'a> Call<'a> {
    pub fn of(instruction: &'a Instruction) -> Option<Self> {
        (instruction.opcode == "call").then_some(())?;
        let (results, rest) = match &instruction.operands[..] {
            [Operand::List(results), rest @ ..] => (&results[..], rest),
            rest => (&[][..], rest),
        };
        let argument_operands = match rest.get(1) {
            Some(Operand::List(arguments)) => &arguments[..],
            _ => &[],
        };
        let names = |list: &'a [Operand]| {
            list.iter().map(|operand| operand.name().unwrap_or_default()).collect()
        };
        Some(Self {
            results: names(results),
            target: rest.first()?.name()?,
            arguments: names(argument_operands),
            argument_operands,
        })
    }
}

impl Instruction {
    pub(crate) fn has_result(&self) -> bool {
        match (self.opcode.as_str(), self.operands.first()) {
            (_, None | Some(Operand::Address { .. } | Operand::Indexed(_))) => false,
            ("call", first) => matches!(first, Some(Operand::List(_))),
            ("bar" | "barrier", _) => self.has("red"),
            (opcode, _) => !NO_RESULT.contains(&opcode),
        }
    }

    /// The names written, in order, sinks (`_`) included.
    pub fn results(&self) -> Vec<&str> {
        let mut names = Vec::new();
        if self.has_result() {
            self.operands[0].for_each_name(&mut |name| names.push(name));
        }
        names
    }

    /// The names read, the guard included.
    pub(crate) fn inputs(&self) -> Vec<&str> {
        let mut names: Vec<_> = self.guard.iter().map(|guard| guard.predicate.as_str()).collect();
        for operand in &self.operands[usize::from(self.has_result())..] {
            operand.for_each_name(&mut |name| names.push(name));
        }
        names
    }

    pub(crate) fn spaces(&self) -> impl Iterator<Item = Space> {
        self.modifiers.iter().filter_map(|modifier| Space::named(modifier))
    }

    /// The opcode with its first modifiers, by which a message names it.
    pub(crate) fn family(&self) -> String {
        let named = self.modifiers.iter().take_while(|it| Space::named(it).is_none());
        let first = named.take(3 + usize::from(self.has("reduce")));
        first.fold(self.opcode.clone(), |name, modifier| format!("{name}.{modifier}"))
    }

    pub(crate) fn is_on_parameter(&self, opcode: &str) -> bool {
        self.opcode == opcode && self.spaces().next() == Some(Space::Param)
    }

    pub(crate) fn is_float(&self) -> bool {
        self.modifiers
            .iter()
            .any(|modifier| type_size(modifier).is_some() && modifier.contains('f'))
    }

    /// The size of one element of its last type.
    pub(crate) fn element_size(&self) -> Option<u32> {
        self.modifiers.iter().rev().find_map(|modifier| type_size(modifier))
    }

    /// The base and offset of its first address operand.
    pub(crate) fn address(&self) -> Option<(&str, i64)> {
        self.operands.iter().find_map(|operand| match operand {
            Operand::Address { base: Some(base), offset } => Some((base.as_str(), *offset)),
            _ => None,
        })
    }

    /// Whether it may be computed again, earlier.
    pub(crate) fn is_address_arithmetic(&self) -> bool {
        let is_arithmetic = ADDRESS_ARITHMETIC.contains(&self.opcode.as_str())
            && !self.is_float()
            && self.guard.is_none();
        (is_arithmetic || (self.is_on_parameter("ld") && self.guard.is_none()))
            && self.is_self_contained()
    }

    /// Whether it may stand both in a stretch of code and in that stretch's slow copy.
    pub(crate) fn is_arithmetic(&self) -> bool {
        (self.has_arithmetic_opcode()
            || self.is_on_parameter("ld")
            || (self.is_warp_wide() && self.address().is_none()))
            && self.is_self_contained()
    }

    pub(super) fn has_arithmetic_opcode(&self) -> bool {
        let opcode = self.opcode.as_str();
        ADDRESS_ARITHMETIC.contains(&opcode) || OTHER_ARITHMETIC.contains(&opcode)
    }

    pub(crate) fn is_warp_wide(&self) -> bool {
        WARP_WIDE.contains(&self.opcode.as_str())
    }

    /// It depends on no carry flag, no clock, and no guard that a whole warp must agree on.
    fn is_self_contained(&self) -> bool {
        let is_clock = |name: &&str| name.starts_with("%clock") || name.starts_with("%globaltimer");
        let is_guarded_warp = self.is_warp_wide() && self.guard.is_some();
        !(self.has("cc") || self.inputs().iter().any(is_clock) || is_guarded_warp)
    }
}
