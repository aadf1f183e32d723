//! From syntax to typed instructions.

use cuvet_abi::Unsupported;
use rustc_hash::FxHashMap;

use super::access::{accesses, parameter_access};
use super::registers::Registers;
use super::syntax;
use super::{
    Barrier, Function, Instruction, Modifiers, Op, Opcode, Order, Scope, Shuffle, ShuffleMode,
    Strength, Value,
};
use crate::ast::{self, Number, Operand, Space, Statement};

/// These concern one thread alone, besides those that are plain arithmetic.
const PRIVATE: [&str; 33] = [
    "addc",
    "subc",
    "madc",
    "activemask",
    "alloca",
    "stacksave",
    "stackrestore",
    "getctarank",
    "istypep",
    "txq",
    "suq",
    "nanosleep",
    "pmevent",
    "prefetch",
    "prefetchu",
    "createpolicy",
    "applypriority",
    "griddepcontrol",
    "vadd",
    "vsub",
    "vabsdiff",
    "vmin",
    "vmax",
    "vshl",
    "vshr",
    "vmad",
    "vset",
    "vadd2",
    "vsub2",
    "vabsdiff2",
    "vadd4",
    "vsub4",
    "vabsdiff4",
];

/// The registers that are written once, with a number.
type Constants<'a> = FxHashMap<&'a str, Option<i64>>;

impl<'a> Function<'a> {
    /// Fails only where its switches are too large.
    pub fn decode(syntax: &'a ast::Function) -> Result<Self, Unsupported> {
        let (declared, constants) = (Registers::scalars(syntax), constants(syntax));
        let (mut registers, mut numbers) = (Vec::new(), FxHashMap::default());
        let mut number_all = |names: Vec<&'a str>| {
            let number = |name| {
                *numbers.entry(name).or_insert_with(|| {
                    registers.push((name, declared.width(name)?));
                    Some(registers.len() - 1)
                })
            };
            Vec::from_iter(names.into_iter().filter_map(number))
        };
        let (mut instructions, mut is_widened, mut position) = (Vec::new(), false, None);
        for (statement, own) in syntax.statements().iter().enumerate() {
            match own {
                Statement::Pragma(text) => is_widened |= text.starts_with("used_bytes_mask"),
                Statement::Loc(loc) => position = Some(loc.at),
                Statement::Instruction(own) => {
                    let opcode = Opcode::named(&own.opcode);
                    let modifiers = Modifiers::of(opcode, &own.modifiers);
                    let op = op_of(own, opcode, &constants, std::mem::take(&mut is_widened));
                    instructions.push(Instruction {
                        syntax: own,
                        statement,
                        op: op.unwrap_or(Op::Opaque),
                        accesses: accesses(own, opcode, &modifiers, &declared),
                        parameter_access: parameter_access(own, opcode, &modifiers),
                        position,
                        opcode,
                        modifiers,
                        results: number_all(own.results()),
                        inputs: number_all(own.inputs()),
                    });
                }
                _ => {}
            }
        }
        let (blocks, bad_labels) = super::graph::blocks(syntax, &instructions)?;
        Ok(Self { syntax, registers, instructions, blocks, bad_labels })
    }
}

fn constants(function: &ast::Function) -> Constants<'_> {
    // A parameter in a register comes with the caller's value.
    let mut constants: Constants = function.params.iter().map(|it| (&*it.name, None)).collect();
    for instruction in function.instructions() {
        let number = match (instruction.opcode.as_str(), &instruction.operands[..]) {
            ("mov", [Operand::Name(_), Operand::Number(Number::Int(number))]) => Some(*number),
            _ => None,
        };
        for name in instruction.results() {
            let known = constants.entry(name).or_insert(number);
            *known = known.filter(|_| *known == number);
        }
    }
    constants
}

fn value<'a>(operand: &'a Operand, constants: &Constants) -> Option<Value<'a>> {
    match operand {
        Operand::Number(Number::Int(number)) => Some(Value::Constant(*number)),
        Operand::Name(name) => match constants.get(name.as_str()) {
            Some(&Some(number)) => Some(Value::Constant(number)),
            _ => Some(Value::Named(name)),
        },
        _ => None,
    }
}

fn scope(instruction: &ast::Instruction) -> Option<Scope> {
    instruction.modifiers.iter().find_map(|modifier| match modifier.as_str() {
        "cta" => Some(Scope::Block),
        "cluster" => Some(Scope::Cluster),
        "gl" | "gpu" | "sys" => Some(Scope::Device),
        _ => None,
    })
}

fn order(instruction: &ast::Instruction) -> Order {
    let has_any = |modifiers: &[&str]| modifiers.iter().any(|it| instruction.has(it));
    let is_atomic = matches!(instruction.opcode.as_str(), "atom" | "red");
    let strength = if is_atomic || has_any(&["relaxed", "acquire", "release", "mmio"]) {
        Strength::Scoped(scope(instruction).unwrap_or(Scope::Device))
    } else if has_any(&["volatile", "cv", "cg", "wt"]) && !instruction.has("nc") {
        Strength::Volatile
    } else {
        Strength::Weak
    };
    Order { strength, releases: has_any(&["release", "acq_rel"]) }
}

/// `None` for an instruction that is not known.
fn op_of<'a>(
    it: &'a ast::Instruction,
    opcode: Opcode,
    constants: &Constants,
    is_widened: bool,
) -> Option<Op<'a>> {
    use Opcode::*;
    let first_name = || it.operands.first()?.name();
    Some(match opcode {
        Ld | St if it.spaces().next() == Some(Space::Param) => Op::Compute,
        St | Red if it.has("async") || it.has("bulk") => Op::Transfer,
        Ld | Ldu => Op::Load { order: order(it), is_widened },
        St => Op::Store(order(it)),
        Atom if it.has("cas") => Op::CompareAndSwap(order(it)),
        Atom if it.has("exch") => Op::Exchange(order(it)),
        Atom | Red => Op::Update(order(it)),
        // A fence between proxies orders one thread's own accesses.
        Fence | Membar if it.modifiers.first()?.starts_with("proxy") => Op::Compute,
        Fence | Membar => Op::Fence(scope(it)?),
        Bar | Barrier => barrier(it, constants)?,
        Mbarrier => {
            let scope = scope(it).unwrap_or(Scope::Block);
            match it.modifiers.first()?.as_str() {
                "arrive" | "arrive_drop" | "complete_tx" => Op::Arrive(scope),
                "test_wait" | "try_wait" => Op::Wait(scope),
                "init" | "inval" | "expect_tx" => Op::AdjustBarrier,
                "pending_count" => Op::Compute,
                _ => return None,
            }
        }
        Shfl | Vote | Match | Redux | Elect => meeting(it, constants)?,
        _ if it.is_warp_wide() => Op::Matrix,
        Wgmma | Tcgen05 | Setmaxnreg => Op::WarpGroup,
        Cp => copy(it)?,
        Tex | Tld4 | Suld => Op::Fetch,
        Sust | Sured | Discard | Tensormap => Op::Transfer,
        Mapa => Op::MapShared,
        Call => Op::Call { target: syntax::Call::of(it)?.target },
        Bra => Op::Branch { target: first_name()? },
        Brx => Op::Switch { targets: it.operands.get(1)?.name()? },
        Ret => Op::Return,
        Exit | Trap => Op::Exit,
        _ if it.has_arithmetic_opcode() || PRIVATE.contains(&it.opcode.as_str()) => Op::Compute,
        _ => return None,
    })
}

fn barrier<'a>(it: &'a ast::Instruction, constants: &Constants) -> Option<Op<'a>> {
    if it.has("cluster") {
        let arrives = it.has("arrive");
        return Some(if arrives { Op::Arrive(Scope::Cluster) } else { Op::Wait(Scope::Cluster) });
    }
    if it.has("warp") {
        return meeting(it, constants);
    }
    let operands = match &it.operands[..] {
        [_, middle @ .., _] if it.has("red") => middle,
        all => all,
    };
    let (id, threads) = match operands {
        [id] => (id, None),
        [id, threads] => (id, Some(value(threads, constants)?)),
        _ => return None,
    };
    Some(Op::Barrier(Barrier {
        id: value(id, constants)?,
        threads,
        waits: !it.has("arrive"),
        is_aligned: it.opcode == "bar" || it.has("aligned"),
    }))
}

/// The forms without `.sync` are for GPUs whose lanes always run together.
fn meeting<'a>(it: &'a ast::Instruction, constants: &Constants) -> Option<Op<'a>> {
    const MODES: [(&str, ShuffleMode); 4] = [
        ("up", ShuffleMode::Up),
        ("down", ShuffleMode::Down),
        ("bfly", ShuffleMode::Butterfly),
        ("idx", ShuffleMode::Index),
    ];
    let mut shuffle = None;
    if let ("shfl", [_, _, lane, bounds, ..]) = (it.opcode.as_str(), &it.operands[..]) {
        let (_, mode) = MODES.into_iter().find(|(name, _)| it.has(name))?;
        let (lane, bounds) = (value(lane, constants)?, value(bounds, constants)?);
        shuffle = Some(Shuffle { mode, lane, bounds });
    }
    let mask =
        if it.has("sync") { value(it.operands.last()?, constants)? } else { Value::Constant(-1) };
    Some(Op::Meet { mask, shuffle })
}

fn copy(it: &ast::Instruction) -> Option<Op<'static>> {
    let is_for_groups = it.has("commit_group") || it.has("wait_group");
    Some(match &it.operands[..] {
        _ if it.has("bulk") && (is_for_groups || it.has("prefetch")) => Op::Compute,
        _ if it.has("bulk") => Op::Transfer,
        _ if it.has("mbarrier") => Op::Arrive(Scope::Block),
        [] if it.has("commit_group") => Op::CopyGroup { commits: true, pending: None },
        [] if it.has("wait_all") => Op::CopyGroup { commits: true, pending: Some(0) },
        [Operand::Number(Number::Int(pending))] if it.has("wait_group") => {
            Op::CopyGroup { commits: false, pending: Some(u32::try_from(*pending).ok()?) }
        }
        _ if it.has("ca") || it.has("cg") => Op::Copy,
        _ => return None,
    })
}
