//! What is known of each function before it is rewritten, and which values need bounds.

use rustc_hash::FxHashMap;

use super::Unsupported;
use super::flow::{Fixed, Flow, Term, Value};
use super::roots::{Doubt, Origin, Parent, Roots};
use crate::ast::{Function, Space, Statement, Variable};
use crate::ir;
use crate::ir::access::Access;
use crate::ir::registers::{Registers, Width};
use crate::ir::syntax::Call;

pub struct Analysis<'a> {
    pub function: &'a Function,
    pub decoded: ir::Function<'a>,
    pub registers: Registers,
    pub flow: Flow<'a>,
    pub roots: Roots,
    /// By value: the definitions of it.
    pub definitions: Vec<Vec<usize>>,
    /// By value: some access needs its bounds.
    pub is_needed: Vec<bool>,
    /// The parameters, in order, whose bounds a caller passes.
    pub bounded_parameters: Vec<usize>,
    /// For each call's statement, the register that each argument comes from.
    pub arguments: FxHashMap<usize, Vec<Option<&'a str>>>,
}

impl<'a> Analysis<'a> {
    pub fn of(
        function: &'a Function,
        globals: &FxHashMap<String, &'a Variable>,
    ) -> Result<Self, Unsupported> {
        let registers = Registers::of(function)?;
        let flow = Flow::of(function, &registers, globals);
        let roots = Roots::of(function, &flow);
        let mut definitions = vec![Vec::new(); flow.names.len()];
        for (index, definition) in flow.definitions.iter().enumerate() {
            definitions[definition.value].push(index);
        }
        let (is_needed, arguments) =
            (vec![false; flow.names.len()], call_arguments(function, &registers));
        let mut analysis = Self {
            function,
            decoded: ir::Function::decode(function)?,
            registers,
            flow,
            roots,
            definitions,
            is_needed,
            bounded_parameters: Vec::new(),
            arguments,
        };
        let accesses = analysis.decoded.instructions.iter().flat_map(|it| &it.accesses).flatten();
        let checked =
            accesses.filter(|it| it.space != Some(Space::Shared) && !analysis.is_surely_inside(it));
        for base in Vec::from_iter(checked.map(|access| access.base.clone())) {
            analysis.need(base.as_deref());
        }
        Ok(analysis)
    }

    pub fn value(&self, name: Option<&str>) -> Option<Value> {
        self.flow.values.get(name?).copied()
    }

    /// The value's origin, or `None` where its root is unknown and the address must be looked up.
    pub fn origin(&self, value: Value) -> Option<Origin> {
        let origin = self.roots.origins[value];
        let is_known = match origin {
            Origin::Fixed(Fixed::Variable(variable)) => {
                let variable = self.flow.variables[&variable];
                variable.size() > 0 || variable.space == Space::Shared
            }
            Origin::Fixed(_) => true,
            Origin::Varying => self.registers.width(self.flow.names[value]) == Some(Width::Double),
            Origin::Unset | Origin::Number => false,
        };
        (is_known && self.roots.doubts[value] != Doubt::Foreign).then_some(origin)
    }

    /// Whether the access is at a constant, aligned place in a variable.
    pub fn is_surely_inside(&self, access: &Access) -> bool {
        let exact =
            self.value(access.base.as_deref()).and_then(|value| self.flow.exact.get(&value));
        let (Some(&(variable, offset)), crate::ir::access::Size::Fixed(size)) =
            (exact, &access.size)
        else {
            return false;
        };
        let (variable, start) =
            (self.flow.variables[&variable], offset.wrapping_add(access.offset) as u64);
        let is_aligned =
            variable.alignment() >= access.align && start.is_multiple_of(access.align.into());
        is_aligned && start.saturating_add((*size).into()) <= variable.size()
    }

    /// Functions that one pointer may call must agree on their parameters.
    pub fn bound_all_parameters(&mut self) {
        let parameters = self.function.params.iter().enumerate();
        self.bounded_parameters =
            parameters.filter(|(_, own)| own.size() == 8).map(|(index, _)| index).collect();
    }

    /// Marks a value, and those it takes its bounds from. True if a parameter became needed.
    fn need(&mut self, name: Option<&str>) -> bool {
        let known = self.bounded_parameters.len();
        let mut pending: Vec<_> = self.value(name).into_iter().collect();
        while let Some(value) = pending.pop() {
            if self.origin(value).is_none() || std::mem::replace(&mut self.is_needed[value], true) {
                continue;
            }
            for &definition in &self.definitions[value] {
                match self.roots.parents[definition] {
                    Parent::Value(parent) => pending.push(parent),
                    Parent::Either(a, b) => {
                        pending.extend([a, b].into_iter().filter_map(|term| match term {
                            Term::Value(parent) => Some(parent),
                            _ => None,
                        }))
                    }
                    Parent::Root(Fixed::Parameter(index, _))
                        if !self.bounded_parameters.contains(&index) =>
                    {
                        self.bounded_parameters.push(index);
                    }
                    _ => {}
                }
            }
        }
        self.bounded_parameters.len() > known
    }
}

/// Makes callers keep the bounds that their callees need.
pub fn propagate_needs(analyses: &mut [Analysis], index_of: impl Fn(&str) -> Option<usize>) {
    let mut callers = vec![Vec::new(); analyses.len()];
    for (caller, analysis) in analyses.iter().enumerate() {
        for (statement, arguments) in &analysis.arguments {
            if let Statement::Instruction(instruction) = &analysis.function.statements()[*statement]
                && let Some(callee) = Call::of(instruction).and_then(|call| index_of(call.target))
            {
                callers[callee].push((caller, *statement, arguments.clone()));
            }
        }
    }
    for analysis in analyses.iter_mut() {
        let is_indirect = |statement: &Statement| {
            matches!(statement, Statement::Instruction(instruction)
            if Call::of(instruction).is_some_and(|call| analysis.registers.width(call.target).is_some()))
        };
        let mut calls: Vec<_> = analysis
            .arguments
            .iter()
            .filter(|(index, _)| is_indirect(&analysis.function.statements()[**index]))
            .collect();
        calls.sort();
        for argument in
            calls.into_iter().flat_map(|(_, arguments)| arguments.clone()).collect::<Vec<_>>()
        {
            analysis.need(argument);
        }
    }
    callers.iter_mut().for_each(|calls| calls.sort());
    let mut pending: Vec<_> = (0..analyses.len()).collect();
    while let Some(callee) = pending.pop() {
        for (caller, _, arguments) in &callers[callee] {
            for parameter in analyses[callee].bounded_parameters.clone() {
                if analyses[*caller].need(arguments.get(parameter).copied().flatten()) {
                    pending.push(*caller);
                }
            }
        }
    }
}

fn call_arguments<'a>(
    function: &'a Function,
    registers: &Registers,
) -> FxHashMap<usize, Vec<Option<&'a str>>> {
    let mut stored = FxHashMap::default();
    let mut calls = FxHashMap::default();
    for (index, statement) in function.statements().iter().enumerate() {
        let Statement::Instruction(instruction) = statement else { continue };
        if let (true, Some((parameter, 0))) =
            (instruction.is_on_parameter("st"), instruction.address())
        {
            stored
                .insert(parameter, instruction.operands.get(1).and_then(|operand| operand.name()));
        } else if let Some(call) = Call::of(instruction) {
            let source = |name: &&'a str| {
                stored
                    .remove(name)
                    .unwrap_or(Some(*name))
                    .filter(|name| registers.width(name).is_some())
            };
            calls.insert(index, call.arguments.iter().map(source).collect());
        }
    }
    calls
}
