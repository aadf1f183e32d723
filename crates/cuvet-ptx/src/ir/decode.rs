//! From syntax to typed instructions.

use cuvet_abi::Unsupported;
use rustc_hash::FxHashMap;

use super::access::accesses;
use super::registers::Registers;
use super::syntax::Call;
use super::{
    Barrier, Function, Instruction, Op, Order, Scope, Shuffle, ShuffleMode, Strength, Value,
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
    /// Fails only where a register's declaration is of a kind that is not supported.
    pub fn decode(syntax: &'a ast::Function) -> Result<Self, Unsupported> {
        let (declared, constants) = (Registers::of(syntax)?, constants(syntax));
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
        let (mut instructions, mut is_widened) = (Vec::new(), false);
        for (statement, own) in syntax.statements().iter().enumerate() {
            match own {
                Statement::Pragma(text) => is_widened |= text.starts_with("used_bytes_mask"),
                Statement::Instruction(own) => {
                    let op = op_of(own, &constants, std::mem::take(&mut is_widened));
                    instructions.push(Instruction {
                        syntax: own,
                        statement,
                        op: op.unwrap_or(Op::Opaque),
                        accesses: accesses(own, &declared),
                        results: number_all(own.results()),
                        inputs: number_all(own.inputs()),
                    });
                }
                _ => {}
            }
        }
        let (blocks, missing_labels) = super::graph::blocks(syntax, &instructions);
        Ok(Self { syntax, registers, instructions, blocks, missing_labels })
    }
}

fn constants(function: &ast::Function) -> Constants<'_> {
    let mut constants = Constants::default();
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
fn op_of<'a>(it: &'a ast::Instruction, constants: &Constants, is_widened: bool) -> Option<Op<'a>> {
    let first_name = || it.operands.first()?.name();
    Some(match it.opcode.as_str() {
        "ld" | "st" if it.spaces().next() == Some(Space::Param) => Op::Compute,
        "st" | "red" if it.has("async") || it.has("bulk") => Op::Transfer,
        "ld" | "ldu" => Op::Load { order: order(it), is_widened },
        "st" => Op::Store(order(it)),
        "atom" if it.has("cas") => Op::CompareAndSwap(order(it)),
        "atom" if it.has("exch") => Op::Exchange(order(it)),
        "atom" | "red" => Op::Update(order(it)),
        // A fence between proxies orders one thread's own accesses.
        "fence" | "membar" if it.modifiers.first()?.starts_with("proxy") => Op::Compute,
        "fence" | "membar" => Op::Fence(scope(it)?),
        "bar" | "barrier" => barrier(it, constants)?,
        "mbarrier" => {
            let scope = scope(it).unwrap_or(Scope::Block);
            match it.modifiers.first()?.as_str() {
                "arrive" | "arrive_drop" | "complete_tx" => Op::Arrive(scope),
                "test_wait" | "try_wait" => Op::Wait(scope),
                "init" | "inval" | "expect_tx" => Op::AdjustBarrier,
                "pending_count" => Op::Compute,
                _ => return None,
            }
        }
        "shfl" | "vote" | "match" | "redux" | "elect" => meeting(it, constants)?,
        _ if it.is_warp_wide() => Op::Matrix,
        "wgmma" | "tcgen05" | "setmaxnreg" => Op::WarpGroup,
        "cp" => copy(it)?,
        "tex" | "tld4" | "suld" => Op::Fetch,
        "sust" | "sured" | "discard" | "tensormap" => Op::Transfer,
        "mapa" => Op::MapShared,
        "call" => Op::Call { target: Call::of(it)?.target },
        "bra" => Op::Branch { target: first_name()? },
        "brx" => Op::Switch { targets: it.operands.get(1)?.name()? },
        "ret" => Op::Return,
        "exit" | "trap" => Op::Exit,
        opcode if it.has_arithmetic_opcode() || PRIVATE.contains(&opcode) => Op::Compute,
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
    if !it.has("sync") {
        return Some(Op::Meet { mask: Value::Constant(-1), shuffle: None });
    }
    let mut shuffle = None;
    if let ("shfl", [_, _, lane, bounds, _]) = (it.opcode.as_str(), &it.operands[..]) {
        let (_, mode) = MODES.into_iter().find(|(name, _)| it.has(name))?;
        let (lane, bounds) = (value(lane, constants)?, value(bounds, constants)?);
        shuffle = Some(Shuffle { mode, lane, bounds });
    }
    Some(Op::Meet { mask: value(it.operands.last()?, constants)?, shuffle })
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
