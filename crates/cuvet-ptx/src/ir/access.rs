//! The memory that an instruction touches.

use cuvet_ledger::event::Operation;

use super::modifiers::Modifiers;
use super::opcode::Opcode::{self, *};
use super::registers::{Registers, Width};
use crate::ast::{Instruction, Number, Operand, Space, type_size};

/// These take an address and never fault on it.
const HARMLESS: [Opcode; 5] = [Prefetch, Prefetchu, Createpolicy, Applypriority, Fence];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Size {
    Fixed(u32),
    /// In a register. A size of 0 touches nothing.
    Register(String),
    /// Nothing where the predicate holds.
    Unless {
        predicate: String,
        bytes: u32,
    },
    /// 16 bytes for each of a warp's first lanes, and nothing for the others.
    Rows {
        lanes: u32,
    },
    /// `stride` steps of `step` bytes, and then `last` bytes.
    Tile {
        stride: String,
        step: u32,
        last: u32,
    },
}

impl Access {
    pub fn writes(&self) -> bool {
        self.operation != Operation::Read
    }
}

impl Size {
    /// PTX that leaves it in the 32-bit register `size`, and may change the predicate `flag`.
    pub fn code(&self, size: &str, flag: &str) -> String {
        match self {
            Size::Fixed(bytes) => format!("mov.b32 {size}, {bytes};"),
            Size::Register(register) => format!("mov.b32 {size}, {register};"),
            Size::Unless { predicate, bytes } => {
                format!("selp.b32 {size}, 0, {bytes}, {predicate};")
            }
            Size::Rows { lanes } => format!(
                "mov.u32 {size}, %laneid; setp.lt.u32 {flag}, {size}, {lanes}; selp.b32 {size}, 16, 0, {flag};"
            ),
            Size::Tile { stride, step, last } => {
                format!("mad.lo.u32 {size}, {stride}, {step}, {last};")
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Access {
    /// `None` for an absolute address.
    pub base: Option<String>,
    pub offset: i64,
    /// `None` for a generic address.
    pub space: Option<Space>,
    pub size: Size,
    pub align: u32,
    pub operation: Operation,
}

/// `None` where the instruction touches memory in a way that is not known.
pub(super) fn accesses(
    instruction: &Instruction,
    opcode: Opcode,
    modifiers: &Modifiers,
    registers: &Registers,
) -> Option<Vec<Access>> {
    let mut spaces = modifiers.spaces.iter().copied();
    let (first_space, second_space) = (spaces.next(), spaces.next());
    let addresses: Vec<_> = instruction
        .operands
        .iter()
        .filter_map(|operand| match operand {
            Operand::Address { base, offset } => Some((base, *offset)),
            _ => None,
        })
        .collect();
    let access = |index: usize, space, size, align, operation| {
        let (base, offset) = addresses.get(index)?;
        Some(Access { base: (*base).clone(), offset: *offset, space, size, align, operation })
    };
    let only = |size, align, operation| Some(vec![access(0, first_space, size, align, operation)?]);
    let uses_descriptor =
        instruction.has("tensor") || (opcode == Wgmma && instruction.has("mma_async"));
    if HARMLESS.contains(&opcode)
        || instruction.has("prefetch")
        || first_space == Some(Space::Param)
    {
        return Some(Vec::new());
    }
    if uses_descriptor
        || (instruction.is_warp_wide() && instruction.guard.is_some() && !addresses.is_empty())
    {
        return None;
    }
    match opcode {
        _ if addresses.is_empty() => Some(Vec::new()),
        Ld | Ldu | St | Atom | Red if addresses.len() == 1 && !instruction.has("bulk") => {
            let size = modifiers.value_bytes()?;
            let operation = match opcode {
                St => Operation::Write,
                Atom | Red => Operation::Atomic,
                _ => Operation::Read,
            };
            only(Size::Fixed(size), size, operation)
        }
        // It leaves undefined data, as a write would.
        Discard => only(Size::Fixed(128), 128, Operation::Write),
        Mbarrier => only(Size::Fixed(8), 8, Operation::Atomic),
        Cp if instruction.has("mbarrier") => only(Size::Fixed(8), 8, Operation::Atomic),
        Cp => {
            let size = size_of_operand(instruction.operands.get(2)?)?;
            let (read, align) = match size {
                _ if instruction.has("bulk") => (size.clone(), 16),
                Size::Fixed(whole) if whole.is_power_of_two() => {
                    (bytes_read(instruction, registers, whole)?, whole)
                }
                _ => return None,
            };
            let write =
                if instruction.has("reduce") { Operation::Atomic } else { Operation::Write };
            Some(vec![
                access(1, second_space, read, align, Operation::Read)?,
                access(0, first_space, size, align, write)?,
            ])
        }
        Ldmatrix | Stmatrix if instruction.has("m8n8") && instruction.has("b16") => {
            let lanes = [("x1", 8), ("x2", 16)].into_iter().find(|(name, _)| instruction.has(name));
            let size = lanes.map_or(Size::Fixed(16), |(_, lanes)| Size::Rows { lanes });
            only(size, 16, if opcode == Ldmatrix { Operation::Read } else { Operation::Write })
        }
        Wmma => only(
            matrix_extent(instruction)?,
            1,
            if instruction.has("load") { Operation::Read } else { Operation::Write },
        ),
        _ => None,
    }
}

pub(super) fn parameter_access(
    instruction: &Instruction,
    opcode: Opcode,
    modifiers: &Modifiers,
) -> Option<Access> {
    let (operand, operation) = match (opcode, &modifiers.spaces[..]) {
        (Ld, [Space::Param]) => (1, Operation::Read),
        (St, [Space::Param]) => (0, Operation::Write),
        _ => return None,
    };
    let Operand::Address { base, offset } = instruction.operands.get(operand)? else { return None };
    let (space, size) = (Some(Space::Param), modifiers.value_bytes()?);
    Some(Access {
        base: base.clone(),
        offset: *offset,
        space,
        size: Size::Fixed(size),
        align: size,
        operation,
    })
}

fn size_of_operand(operand: &Operand) -> Option<Size> {
    match operand {
        Operand::Number(Number::Int(size)) => u32::try_from(*size).ok().map(Size::Fixed),
        Operand::Name(register) => Some(Size::Register(register.clone())),
        _ => None,
    }
}

/// An asynchronous copy may read less than it writes, and fill the rest with zeros.
fn bytes_read(instruction: &Instruction, registers: &Registers, whole: u32) -> Option<Size> {
    let has_policy = instruction.has("L2::cache_hint");
    match &instruction.operands.get(3..instruction.operands.len() - usize::from(has_policy))? {
        [] => Some(Size::Fixed(whole)),
        [Operand::Name(ignore)] if registers.width(ignore) == Some(Width::Predicate) => {
            Some(Size::Unless { predicate: ignore.clone(), bytes: whole })
        }
        [size] => size_of_operand(size),
        _ => None,
    }
}

/// From a tile's first byte to its last.
fn matrix_extent(instruction: &Instruction) -> Option<Size> {
    let shape = instruction.modifiers.iter().find_map(|modifier| {
        let mut sides = modifier
            .strip_prefix('m')?
            .split(['n', 'k'])
            .map(|side| side.parse::<u8>().ok().map(u32::from));
        Some([sides.next()??, sides.next()??, sides.next()??])
    });
    let [m, n, k] = shape?;
    let (rows, columns) = if instruction.has("a") {
        (m, k)
    } else if instruction.has("b") {
        (k, n)
    } else {
        (m, n)
    };
    let (lines, length) = if instruction.has("col") { (columns, rows) } else { (rows, columns) };
    let element = type_size(instruction.modifiers.last()?)?;
    let stride = instruction.operands.get(2).map_or(length.to_string(), Operand::to_string);
    Some(Size::Tile { stride, step: lines.checked_sub(1)? * element, last: length * element })
}
