//! How each value that may be an address is computed from others.

use rustc_hash::FxHashMap;

use crate::ast::{Function, Instruction, Number, Operand, Space, Statement, Variable};
use crate::ir::registers::{Registers, Width};

/// An index into [`Flow::names`]: a register or a variable's address.
pub type Value = usize;

/// A root whose bounds are the same all through a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fixed {
    /// Eight bytes at this offset in this parameter.
    Parameter(usize, u32),
    /// The variable with this value's name.
    Variable(Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term {
    Value(Value),
    Constant(i64),
    /// A number with this many zeros at its low end.
    Multiple(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Root(Fixed),
    /// From memory, a call or two halves.
    Loaded,
    /// The result of `alloca`.
    StackBlock,
    Copy(Term),
    /// To another state space, which proves it an address.
    Convert(Term),
    /// Also `or` and `xor`, which compilers use where no bit carries.
    Add(Term, Term),
    /// `terms[0] * terms[1] + terms[2]`; a shift is a product too.
    Product([Term; 3]),
    Subtract(Term, Term),
    Mask(Term, Term),
    Select(Term, Term),
    /// Anything else, which is a plain number.
    Other,
}

pub struct Definition {
    pub value: Value,
    pub rule: Rule,
    pub inputs: Vec<Value>,
    /// `None` for what is defined on entry.
    pub statement: Option<usize>,
}

pub struct Flow<'a> {
    pub names: Vec<&'a str>,
    pub values: FxHashMap<&'a str, Value>,
    pub definitions: Vec<Definition>,
    pub variables: FxHashMap<Value, &'a Variable>,
    /// Values that are always a variable's address plus a constant.
    pub exact: FxHashMap<Value, (Value, i64)>,
}

impl<'a> Flow<'a> {
    /// `globals` finds a module variable by the name that the function uses for its address.
    pub fn of(
        function: &'a Function,
        registers: &Registers,
        globals: &FxHashMap<String, &'a Variable>,
    ) -> Self {
        let mut flow = Flow {
            names: Vec::new(),
            values: FxHashMap::default(),
            definitions: Vec::new(),
            variables: FxHashMap::default(),
            exact: FxHashMap::default(),
        };
        let own = function
            .declarations()
            .filter(|variable| matches!(variable.space, Space::Local | Space::Shared));
        let own: FxHashMap<_, _> = own
            .chain(&function.params)
            .map(|variable| (variable.name.as_str(), variable))
            .collect();
        let mut writes: FxHashMap<&str, u32> = FxHashMap::default();
        for instruction in function.instructions() {
            instruction
                .results()
                .into_iter()
                .for_each(|name| *writes.entry(name).or_default() += 1);
            for name in instruction.inputs() {
                if let Some(variable) =
                    own.get(name).or(globals.get(name)).filter(|_| !flow.values.contains_key(name))
                {
                    flow.define_on_entry(name, variable, function.is_kernel);
                }
            }
        }
        for (index, statement) in function.statements().iter().enumerate() {
            let Statement::Instruction(instruction) = statement else { continue };
            let is_integer =
                |name: &str| matches!(registers.width(name), Some(Width::Word | Width::Double));
            let results = instruction.results();
            for (lane, name) in results.iter().enumerate().filter(|(_, name)| is_integer(name)) {
                let is_wide = registers.width(name) == Some(Width::Double);
                let rule = flow.rule(function, instruction, lane, results.len(), is_wide);
                let is_fetched =
                    matches!(instruction.opcode.as_str(), "ld" | "ldu" | "atom" | "call");
                let inputs = instruction
                    .inputs()
                    .into_iter()
                    .filter(|input| !is_fetched && is_integer(input));
                let (inputs, value) =
                    (inputs.map(|input| flow.value(input)).collect(), flow.value(name));
                if writes[name] == 1 && instruction.guard.is_none() && !own.contains_key(name) {
                    flow.note_exact(value, rule, instruction);
                }
                flow.definitions.push(Definition { value, rule, inputs, statement: Some(index) });
            }
        }
        flow
    }

    fn value(&mut self, name: &'a str) -> Value {
        *self.values.entry(name).or_insert_with(|| {
            self.names.push(name);
            self.names.len() - 1
        })
    }

    fn define_on_entry(&mut self, name: &'a str, variable: &'a Variable, in_kernel: bool) {
        let value = self.value(name);
        // Taking the address of a function's parameter gives a copy of it, somewhere on the stack.
        let has_place =
            variable.space != Space::Reg && (in_kernel || variable.space != Space::Param);
        self.variables.insert(value, variable);
        if variable.space != Space::Reg {
            self.exact.insert(value, (value, 0));
        }
        let rule = if has_place { Rule::Root(Fixed::Variable(value)) } else { Rule::Other };
        self.definitions.push(Definition { value, rule, inputs: Vec::new(), statement: None });
    }

    fn note_exact(&mut self, value: Value, rule: Rule, instruction: &Instruction) {
        let (from, step) = match rule {
            Rule::Copy(Term::Value(from)) | Rule::Convert(Term::Value(from)) => (from, 0),
            Rule::Add(Term::Value(from), Term::Constant(step))
                if matches!(instruction.opcode.as_str(), "add" | "mov" | "cvta") =>
            {
                (from, step)
            }
            _ => return,
        };
        if let Some(&(variable, offset)) = self.exact.get(&from) {
            self.exact.insert(value, (variable, offset.wrapping_add(step)));
        }
    }

    fn term(&mut self, operand: Option<&'a Operand>) -> Term {
        match operand {
            Some(Operand::Name(name)) => Term::Value(self.value(name)),
            Some(Operand::Number(Number::Int(constant))) => Term::Constant(*constant),
            _ => Term::Multiple(0),
        }
    }

    fn rule(
        &mut self,
        function: &Function,
        instruction: &'a Instruction,
        lane: usize,
        lanes: usize,
        is_wide: bool,
    ) -> Rule {
        let operand = |index: usize| instruction.operands.get(index);
        let [a, b, c] = [1, 2, 3].map(|index| self.term(operand(index)));
        let is_low = !instruction.has("hi") && !instruction.has("sat");
        match (instruction.opcode.as_str(), operand(1)) {
            _ if instruction.is_float() => Rule::Other,
            ("ld" | "ldu" | "atom" | "call", _)
                if is_wide && instruction.element_size().is_none_or(|size| size == 8) =>
            {
                self.parameter(function, instruction, lane).map_or(Rule::Loaded, Rule::Root)
            }
            ("mov", Some(Operand::Vector(_))) if is_wide => Rule::Loaded,
            ("mov", _) if lanes > 1 => {
                if is_wide {
                    Rule::Loaded
                } else {
                    Rule::Other
                }
            }
            ("mov" | "cvta", Some(Operand::Offset(name, offset))) => {
                Rule::Add(Term::Value(self.value(name)), Term::Constant(*offset))
            }
            ("mov", _) => Rule::Copy(a),
            ("cvt", _)
                if is_low
                    && instruction
                        .modifiers
                        .iter()
                        .all(|ty| ty.ends_with("32") || ty.ends_with("64")) =>
            {
                Rule::Copy(a)
            }
            ("cvta", _) => Rule::Convert(a),
            ("alloca", _) if is_wide => Rule::StackBlock,
            ("add" | "or" | "xor", _) if is_low => Rule::Add(a, b),
            ("sub", _) if is_low => Rule::Subtract(a, b),
            ("neg", _) => Rule::Subtract(Term::Constant(0), a),
            ("not", _) => Rule::Subtract(Term::Constant(-1), a),
            ("mul", _) if is_low => Rule::Product([a, b, Term::Constant(0)]),
            ("mad", _) if is_low => Rule::Product([a, b, c]),
            ("shl", _) => {
                let zeros = if let Term::Constant(count @ 0..64) = b { count as u8 } else { 0 };
                Rule::Product([a, Term::Multiple(zeros), Term::Constant(0)])
            }
            ("and", _) => Rule::Mask(a, b),
            ("selp", _) => Rule::Select(a, b),
            _ => Rule::Other,
        }
    }

    /// The parameter that a load reads, where a caller or the host supplies its bounds.
    fn parameter(&self, function: &Function, load: &Instruction, lane: usize) -> Option<Fixed> {
        let (base, offset) = load.address().filter(|_| load.is_on_parameter("ld"))?;
        let &(variable, start) = self.exact.get(self.values.get(base)?)?;
        let index =
            function.params.iter().position(|parameter| parameter.name == self.names[variable])?;
        let offset =
            u32::try_from(start.wrapping_add(offset).wrapping_add(8 * lane as i64)).ok()?;
        let size = function.params[index].size();
        (u64::from(offset) + 8 <= size && (function.is_kernel || size == 8))
            .then_some(Fixed::Parameter(index, offset))
    }
}
