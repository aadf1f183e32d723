//! Turns PTX's names into a slice's operands, and collects its steps.

use cuvet_ptx::ast::{self, Linkage, Module, Number};
use cuvet_ptx::ir::{Function, Width};
use rustc_hash::FxHashMap;

use super::calls::Callees;
use crate::slice::{
    Block, Field, Guard, Operand, Operator, Register, Slice, Space, Step, Type, Variable,
};

pub struct Builder<'a> {
    pub function: &'a Function<'a>,
    pub callees: Callees<'a>,
    /// Those of the current block.
    pub steps: Vec<Step>,
    /// By the register of a float's magnitude.
    pub exponents: FxHashMap<Register, Operand>,
    registers: FxHashMap<&'a str, Register>,
    /// By register, how many instructions write it.
    writers: Vec<u32>,
    widths: Vec<u8>,
    declared: FxHashMap<&'a str, &'a ast::Variable>,
    variables: Vec<Variable>,
    variable_indices: FxHashMap<&'a str, u32>,
    /// The kernel's parameters, by their names and by the registers that hold only their addresses.
    parameters: FxHashMap<&'a str, usize>,
    fields: Vec<Field>,
    field_indices: FxHashMap<Field, u32>,
}

pub fn space(space: ast::Space) -> Option<Space> {
    match space {
        ast::Space::Global => Some(Space::Global),
        ast::Space::Shared => Some(Space::Shared),
        ast::Space::Local => Some(Space::Local),
        ast::Space::Const => Some(Space::Constant),
        ast::Space::Reg | ast::Space::Param => None,
    }
}

/// That of a modifier such as `s32` or `b64`.
pub fn integer_type(modifier: &str) -> Option<Type> {
    match modifier.split_at_checked(1)? {
        (sign @ ("b" | "u" | "s"), bits @ ("8" | "16" | "32" | "64")) => {
            Some(Type { bits: bits.parse().ok()?, is_signed: sign == "s" })
        }
        _ => None,
    }
}

fn bits(width: Width) -> u8 {
    match width {
        Width::Predicate => 1,
        Width::Byte => 8,
        Width::Half => 16,
        Width::Word => 32,
        // No instruction that is followed here reads the upper half of a wider one.
        Width::Double | Width::Quad => 64,
    }
}

fn parameters<'a>(function: &'a Function, writers: &[u32]) -> FxHashMap<&'a str, usize> {
    let names = function.syntax.params.iter().map(|it| it.name.as_str());
    let mut parameters = FxHashMap::from_iter(names.zip(0..));
    for instruction in function.instructions.iter().filter(|it| it.syntax.opcode == "mov") {
        if let ([ast::Operand::Name(to), ast::Operand::Name(from)], &[result]) =
            (&instruction.syntax.operands[..], &instruction.results[..])
            && let (Some(&index), 1) = (parameters.get(from.as_str()), writers[result])
        {
            parameters.insert(to, index);
        }
    }
    parameters
}

impl<'a> Builder<'a> {
    pub fn new(module: &'a Module, function: &'a Function<'a>) -> Self {
        let declared = module.variables.iter().chain(function.syntax.declarations());
        let mut writers = vec![0; function.registers.len()];
        function.instructions.iter().flat_map(|it| &it.results).for_each(|&it| writers[it] += 1);
        Self {
            function,
            exponents: FxHashMap::default(),
            callees: Callees::new(module),
            steps: Vec::new(),
            registers: function.registers.iter().map(|(name, _)| *name).zip(0..).collect(),
            widths: function.registers.iter().map(|&(_, width)| bits(width)).collect(),
            declared: declared.map(|variable| (variable.name.as_str(), variable)).collect(),
            variables: Vec::new(),
            variable_indices: FxHashMap::default(),
            parameters: parameters(function, &writers),
            writers,
            fields: Vec::new(),
            field_indices: FxHashMap::default(),
        }
    }

    pub fn finish(self, blocks: Vec<Block>) -> Slice {
        Slice { fields: self.fields, variables: self.variables, widths: self.widths, blocks }
    }

    pub fn register(&self, name: &str) -> Option<Register> {
        self.registers.get(name).copied()
    }

    pub fn has_one_writer(&self, register: Register) -> bool {
        self.writers[register as usize] == 1
    }

    pub fn width(&self, register: Register) -> u8 {
        self.widths[register as usize]
    }

    pub fn guard(&self, instruction: &ast::Instruction) -> Option<Guard> {
        let guard = instruction.guard.as_ref()?;
        Some((self.register(&guard.predicate)?, !guard.negated))
    }

    /// Computes into a new register of that width.
    pub fn compute(&mut self, bits: u8, operator: Operator, given: &[Operand]) -> Operand {
        let (result, mut operands) = (self.widths.len() as Register, [Operand::Unknown; 3]);
        operands[..given.len()].copy_from_slice(given);
        self.widths.push(bits);
        self.steps.push(Step::Assign(result, operator, operands));
        Operand::Register(result)
    }

    pub fn not(&mut self, predicate: Operand) -> Operand {
        self.compute(1, Operator::Xor, &[predicate, Operand::Constant(-1)])
    }

    pub fn operand(&mut self, operand: &ast::Operand) -> Operand {
        match operand {
            ast::Operand::Name(name) => self.named(name),
            ast::Operand::Number(Number::Int(number)) => Operand::Constant(*number),
            ast::Operand::Offset(name, offset) => {
                let start = self.named(name);
                self.compute(64, Operator::Add, &[start, Operand::Constant(*offset)])
            }
            ast::Operand::Not(name) => {
                let predicate = self.named(name);
                self.not(predicate)
            }
            _ => Operand::Unknown,
        }
    }

    pub fn named(&mut self, name: &str) -> Operand {
        if let Some(register) = self.register(name) {
            return Operand::Register(register);
        }
        let (stem, axis) = name.split_once('.').unwrap_or((name, ""));
        match (stem, ["x", "y", "z"].into_iter().zip(0..).find(|(it, _)| *it == axis)) {
            ("%tid", Some((_, axis))) => Operand::ThreadIndex(axis),
            ("%ctaid", Some((_, axis))) => Operand::BlockIndex(axis),
            ("%ntid", Some((_, axis))) => Operand::BlockSize(axis),
            ("%nctaid", Some((_, axis))) => Operand::GridSize(axis),
            ("%dynamic_smem_size", _) => Operand::DynamicSharedBytes,
            ("%laneid", _) => self.compute(32, Operator::Extend(Type::unsigned(5)), &[]),
            ("WARP_SZ", _) => Operand::Constant(32),
            _ => self.variable(name).map_or(Operand::Unknown, Operand::Variable),
        }
    }

    fn variable(&mut self, name: &str) -> Option<u32> {
        let (&name, &declared) = self.declared.get_key_value(name)?;
        let space = space(declared.space)?;
        let bytes = match declared.size() {
            size if declared.linkage != Linkage::Extern && size > 0 => Some(size),
            _ if space == Space::Shared => None,
            _ => return None,
        };
        Some(*self.variable_indices.entry(name).or_insert_with(|| {
            self.variables.push(Variable { space, bytes, alignment: declared.alignment() });
            self.variables.len() as u32 - 1
        }))
    }

    /// Those bytes of one of the kernel's parameters.
    pub fn field(&mut self, base: &str, offset: i64, bytes: u8) -> Option<Operand> {
        let (parameter, offset) = (*self.parameters.get(base)?, u32::try_from(offset).ok()?);
        if u64::from(offset) + u64::from(bytes) > self.function.syntax.params[parameter].size() {
            return None;
        }
        let field = Field { parameter: parameter as u32, offset, bytes };
        Some(Operand::Field(*self.field_indices.entry(field).or_insert_with(|| {
            self.fields.push(field);
            self.fields.len() as u32 - 1
        })))
    }
}
