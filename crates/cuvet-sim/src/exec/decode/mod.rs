//! From a function's syntax tree to blocks of steps.
//!
//! `fast` has vectorised steps for the commonest instruction forms. The other files decode one
//! family of instructions each, into steps that mostly work a lane at a time.

mod atomic;
mod bits;
mod cluster;
mod collective;
mod compare;
mod control;
mod convert;
mod fast;
mod float;
mod integer;
mod invariant;
mod lanewise;
mod memory;
mod moves;
mod operands;
mod order;
mod services;
mod special;
mod steps;
mod symbols;
mod texture;
mod types;

use super::code::{Block, Code, End, Step};
use super::kernel::SharedLayout;
use super::program::Source;
use super::{CompileError, Parameter};
use cuvet_ptx::ast::{Function, Instruction, Loc, Statement};
use cuvet_ptx::check::inside::PROBE_PREFIX;
use invariant::{Invariants, Placement};
use std::collections::{HashMap, HashSet};
use symbols::Symbols;
use types::Ty;

type Decoded<T = ()> = Result<T, CompileError>;

/// Over all the `brx.idx` instructions of a function.
const MAX_TABLE_TARGETS: usize = 1 << 20;

/// In an [`End`], stands for whatever follows the instruction.
const NEXT: usize = usize::MAX;

/// `parameters` are those of a kernel, and empty for a device function.
pub(super) fn function(
    source: &Source,
    function: &Function,
    shared: &SharedLayout,
    parameters: &[Parameter],
) -> Decoded<Code> {
    if function.body.is_none() {
        return Err(CompileError::Unsupported(format!("the function `{}`", function.name)));
    } else if source.module.address_size == 32 {
        return Err(CompileError::Unsupported("32-bit addressing".into()));
    }
    let mut symbols = Symbols::new(source, function, shared, parameters)?;
    let mut graph = Graph::new(function)?;
    let mut invariants = Invariants::new(function);
    let mut prologues = [Vec::new(), Vec::new()];
    let (mut current, mut line) = (0, None);
    for (index, statement) in function.statements().iter().enumerate() {
        match statement {
            Statement::Label(label) => {
                if let Some(&block) = graph.labels.get(label.as_str()) {
                    graph.blocks[current].end = End::Jump(block);
                    current = block;
                }
            }
            Statement::Loc(Loc { at, .. }) => {
                line = source.module.files.get(&at.file).map(|file| (file.as_str(), at.line));
            }
            Statement::Instruction(instruction) => {
                symbols.release_temporaries();
                let decoder = Decoder::new(&mut symbols, &graph, instruction, index as u8, line);
                let mut decoded = decoder.decode().map_err(|error| match error {
                    CompileError::Invalid(why) => {
                        let place = format!("`{}` in `{}`", spelling(instruction), function.name);
                        CompileError::Invalid(format!("{place}: {why}"))
                    }
                    other => other,
                })?;
                if function.name.starts_with(PROBE_PREFIX) && may_poll(instruction) {
                    decoded.steps = decoded.steps.into_iter().map(without_polling).collect();
                }
                match invariants.place(instruction, &symbols) {
                    Placement::InPlace => current = graph.append(current, decoded),
                    Placement::Prologue(span) => prologues[span as usize].extend(decoded.steps),
                    Placement::Nowhere => {}
                }
            }
            _ => {}
        }
    }
    symbols.finish(order::arrange(graph.blocks), prologues)
}

fn may_poll(instruction: &Instruction) -> bool {
    matches!(instruction.opcode.as_str(), "atom" | "membar") || instruction.has("volatile")
}

/// What the checker's probes read must neither hide a program's spin nor be taken for one.
fn without_polling(step: Step) -> Step {
    Box::new(move |context, mask| {
        let polled = context.polled;
        let outcome = step(context, mask);
        context.polled = polled;
        outcome
    })
}

fn spelling(instruction: &Instruction) -> String {
    let modifiers = instruction.modifiers.iter();
    modifiers.fold(instruction.opcode.clone(), |text, modifier| text + "." + modifier)
}

fn invalid<T>(why: impl Into<String>) -> Decoded<T> {
    Err(CompileError::Invalid(why.into()))
}

/// The blocks of a function, as they are filled in.
struct Graph<'a> {
    blocks: Vec<Block>,
    /// Only labels that something branches to: debug information puts one on every line.
    labels: HashMap<&'a str, usize>,
    tables: HashMap<&'a str, &'a [String]>,
}

struct DecodedInstruction {
    guard: Option<super::lanes::Predicate>,
    steps: Vec<Step>,
    end: Option<End>,
}

impl<'a> Graph<'a> {
    fn new(function: &'a Function) -> Decoded<Self> {
        let mut graph =
            Graph { blocks: Vec::new(), labels: HashMap::new(), tables: HashMap::new() };
        graph.add_block();
        let mut wanted = HashSet::new();
        for statement in function.statements() {
            match statement {
                Statement::Instruction(branch) if branch.opcode == "bra" => {
                    wanted.extend(branch.operands.iter().filter_map(|operand| operand.name()));
                }
                Statement::Targets { name, is_call: false, targets } => {
                    wanted.extend(targets.iter().map(String::as_str));
                    graph.tables.insert(name, targets);
                }
                _ => {}
            }
        }
        let jumps = function.instructions().filter(|instruction| instruction.opcode == "brx");
        let tables = jumps.filter_map(|jump| graph.tables.get(jump.operands.last()?.name()?));
        if tables.map(|table| table.len()).sum::<usize>() > MAX_TABLE_TARGETS {
            return invalid(format!(
                "over {MAX_TABLE_TARGETS} `brx` targets in `{}`",
                function.name
            ));
        }
        for statement in function.statements() {
            if let Statement::Label(label) = statement
                && wanted.contains(label.as_str())
            {
                let block = graph.add_block();
                if graph.labels.insert(label, block).is_some() {
                    return invalid(format!("two labels `{label}` in `{}`", function.name));
                }
            }
        }
        Ok(graph)
    }

    fn add_block(&mut self) -> usize {
        self.blocks.push(Block { steps: Vec::new(), end: End::Return });
        self.blocks.len() - 1
    }

    /// Adds an instruction to block `current`, and gives the block for the next one.
    fn append(&mut self, mut current: usize, instruction: DecodedInstruction) -> usize {
        let DecodedInstruction { guard, steps, end } = instruction;
        let Some(mut end) = end else {
            match guard {
                Some(guard) => self.blocks[current].steps.push(steps::guarded(guard, steps)),
                None => self.blocks[current].steps.extend(steps),
            }
            return current;
        };
        let next = self.add_block();
        end.successors()
            .into_iter()
            .filter(|block| **block == NEXT)
            .for_each(|block| *block = next);
        if let Some(condition) = guard {
            if let End::Jump(taken) = end {
                end = End::Branch { condition, taken, next };
            } else {
                let taken = self.add_block();
                self.blocks[current].end = End::Branch { condition, taken, next };
                current = taken;
            }
        }
        self.blocks[current].steps.extend(steps);
        self.blocks[current].end = end;
        next
    }
}

/// Decodes one instruction. Each modifier must be taken by someone, or the form is unsupported.
struct Decoder<'d, 'a> {
    symbols: &'d mut Symbols<'a>,
    graph: &'d Graph<'a>,
    instruction: &'a Instruction,
    opcode: &'a str,
    modifiers: Vec<&'a str>,
    site: u8,
    /// With its file.
    line: Option<(&'a str, u32)>,
    steps: Vec<Step>,
    end: Option<End>,
}

impl<'d, 'a> Decoder<'d, 'a> {
    fn new(
        symbols: &'d mut Symbols<'a>,
        graph: &'d Graph<'a>,
        instruction: &'a Instruction,
        site: u8,
        line: Option<(&'a str, u32)>,
    ) -> Self {
        let modifiers = instruction.modifiers.iter().map(String::as_str).collect();
        let opcode = instruction.opcode.as_str();
        Decoder {
            symbols,
            graph,
            instruction,
            opcode,
            modifiers,
            site,
            line,
            steps: Vec::new(),
            end: None,
        }
    }

    fn decode(mut self) -> Decoded<DecodedInstruction> {
        if self.fast().is_none() {
            self.steps.clear();
            self.dispatch()?;
            self.require(self.modifiers.is_empty())?;
        }
        let guard = match &self.instruction.guard {
            Some(guard) => Some(self.named_predicate(&guard.predicate)?.negated_if(guard.negated)),
            None => None,
        };
        Ok(DecodedInstruction { guard, steps: self.steps, end: self.end })
    }

    fn dispatch(&mut self) -> Decoded {
        let is_float = self.modifiers.iter().filter_map(|name| Ty::parse(name)).any(Ty::is_float);
        match self.opcode {
            "add" | "sub" | "mul" | "mad" | "fma" | "div" | "rcp" | "sqrt" if is_float => {
                self.float_arithmetic()
            }
            "min" | "max" if is_float => self.float_extreme(),
            "abs" | "neg" | "copysign" | "testp" if is_float => self.float_bits(),
            "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" => self.float_function(),
            "addc" | "subc" | "madc" => self.with_carry(),
            "add" | "sub" | "mad" if self.instruction.has("cc") => self.with_carry(),
            "mul" | "mad" | "mul24" | "mad24" => self.multiply(),
            "add" | "sub" | "div" | "rem" | "min" | "max" | "abs" | "neg" | "sad" => self.integer(),
            "dp4a" | "dp2a" => self.dot_product(),
            "and" | "or" | "xor" | "not" | "cnot" | "lop3" => self.logic(),
            "shl" | "shr" | "shf" => self.shift(),
            "popc" | "clz" | "brev" | "bfind" | "fns" => self.bit_search(),
            "bfe" | "bfi" | "bmsk" | "szext" => self.bit_field(),
            "prmt" => self.permute(),
            "setp" | "set" => self.compare(),
            "selp" | "slct" => self.choose(),
            "cvt" => self.convert(),
            "mov" => self.mov(),
            "cvta" | "isspacep" => self.address_space(),
            "alloca" | "stacksave" | "stackrestore" => self.stack(),
            "ld" | "ldu" => self.load(),
            "st" => self.store(),
            "tex" => self.texture(),
            "cp" => self.copy(),
            "atom" | "red" => self.atomic(),
            "membar" | "fence" | "nanosleep" => self.fence(),
            "prefetch" | "prefetchu" | "applypriority" | "discard" | "createpolicy" | "pmevent"
            | "griddepcontrol" => self.hint(),
            "bar" | "barrier" => self.barrier(),
            "mapa" => self.map_address(),
            "getctarank" => self.rank_of_address(),
            "shfl" => self.shuffle(),
            "vote" => self.vote(),
            "match" => self.match_lanes(),
            "redux" => self.reduce(),
            "activemask" => self.active_mask(),
            "bra" | "brx" | "ret" | "exit" | "trap" | "brkpt" => self.branch(),
            "call" => self.call(),
            _ => self.unsupported(),
        }
    }

    fn unsupported<T>(&self) -> Decoded<T> {
        Err(CompileError::Unsupported(format!("the instruction `{}`", spelling(self.instruction))))
    }

    fn require(&self, is_supported: bool) -> Decoded {
        if is_supported { Ok(()) } else { self.unsupported() }
    }

    /// Takes the first modifier that `meaning` understands.
    fn take<T>(&mut self, meaning: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let mut meanings = self.modifiers.iter().enumerate();
        let (index, found) = meanings.find_map(|(index, name)| Some((index, meaning(name)?)))?;
        self.modifiers.remove(index);
        Some(found)
    }

    fn option(&mut self, names: &[&str]) -> Option<&'a str> {
        self.take(|name| names.contains(&name).then_some(name))
    }

    fn one_of(&mut self, names: &[&str]) -> Decoded<&'a str> {
        self.option(names).map_or_else(|| self.unsupported(), Ok)
    }

    fn flag(&mut self, name: &str) -> bool {
        self.option(&[name]).is_some()
    }

    /// Takes the next type, which must pass `test`.
    fn ty(&mut self, test: fn(Ty) -> bool) -> Decoded<Ty> {
        self.take(Ty::parse).filter(|&ty| test(ty)).map_or_else(|| self.unsupported(), Ok)
    }
}
