//! Finds the part of a module that one kernel uses.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Unsupported;
use crate::ast::{Function, Initial, Module, Space, Statement, Variable};
use crate::ir::syntax::Call;

/// What the driver supplies, and a kernel may call without more thought.
pub(super) const SYSTEM_CALLS: [&str; 5] =
    ["vprintf", "malloc", "free", "__assertfail", "cudaGraphSetConditional"];

/// A module with its names indexed, ready to have any of its kernels checked.
pub struct Source {
    pub(super) module: Module,
    functions: FxHashMap<String, usize>,
    variables: FxHashMap<String, usize>,
    /// The functions whose address is taken, in the order of the function table.
    pub(super) pointed_to: Vec<String>,
}

/// A kernel, first, with all that it can reach.
pub(super) struct Reach<'a> {
    pub functions: Vec<&'a Function>,
    pub variables: Vec<&'a Variable>,
    /// The compiler cannot bound its stack, so the program's limit applies.
    pub has_unbounded_stack: bool,
}

impl Source {
    pub fn new(mut module: Module) -> Self {
        for body in module.functions.iter_mut().filter_map(|function| function.body.as_mut()) {
            unnumber_labels(body);
        }
        let mut functions: FxHashMap<_, _> = module
            .functions
            .iter()
            .enumerate()
            .map(|(index, function)| (function.name.clone(), index))
            .collect();
        for (alias, target) in &module.aliases {
            if let Some(&index) = functions.get(target) {
                functions.insert(alias.clone(), index);
            }
        }
        let variables = module
            .variables
            .iter()
            .enumerate()
            .map(|(index, variable)| (variable.name.clone(), index))
            .collect();
        let mut source = Self { module, functions, variables, pointed_to: Vec::new() };
        source.pointed_to = source.find_pointed_to();
        source
    }

    pub fn module(&self) -> &Module {
        &self.module
    }

    /// The variables in device memory, whose addresses a kernel may be given.
    pub fn device_variables(&self) -> impl Iterator<Item = &Variable> {
        self.module
            .variables
            .iter()
            .filter(|variable| matches!(variable.space, Space::Global | Space::Const))
    }

    pub(super) fn function(&self, name: &str) -> Option<&Function> {
        self.functions.get(name).map(|&index| &self.module.functions[index])
    }

    /// The functions that an indirect call with these parameters can reach.
    pub(super) fn candidates(&self, call: &Call, sizes: &FxHashMap<&str, u64>) -> Vec<&Function> {
        let fits = |declared: &[Variable], given: &[&str]| {
            declared.len() == given.len()
                && declared
                    .iter()
                    .zip(given)
                    .all(|(own, name)| sizes.get(name).is_none_or(|&size| size == own.size()))
        };
        let functions = self.pointed_to.iter().filter_map(|name| self.function(name));
        functions
            .filter(|function| {
                fits(&function.params, &call.arguments) && fits(&function.returns, &call.results)
            })
            .collect()
    }

    fn find_pointed_to(&self) -> Vec<String> {
        let mut names = Vec::new();
        for element in
            self.module.variables.iter().flat_map(|variable| variable.init.iter().flatten())
        {
            if let Initial::Address { name, .. } = element {
                names.push(name.as_str());
            }
        }
        for instruction in self
            .module
            .functions
            .iter()
            .flat_map(Function::instructions)
            .filter(|own| own.opcode != "call")
        {
            let sources = instruction.operands.iter().skip(1).filter_map(|operand| operand.name());
            names.extend(sources.filter(|name| !name.starts_with('%')));
        }
        let functions = names
            .into_iter()
            .filter_map(|name| self.function(name))
            .filter(|function| !function.is_kernel && function.body.is_some());
        let mut names: Vec<_> = functions.map(|function| function.name.clone()).collect();
        names.sort();
        names.dedup();
        names
    }

    pub(super) fn reach(&self, kernel: &str) -> Result<Reach<'_>, Unsupported> {
        let entry =
            self.function(kernel).filter(|function| function.is_kernel && function.body.is_some());
        let entry =
            entry.ok_or_else(|| Unsupported("its module's PTX does not define it".into()))?;
        let mut reach =
            Reach { functions: vec![entry], variables: Vec::new(), has_unbounded_stack: false };
        let mut indices = FxHashMap::from_iter([(kernel, 0)]);
        let mut seen_variables = FxHashSet::default();
        let mut callees: Vec<Vec<usize>> = Vec::new();
        while let Some(&function) = reach.functions.get(callees.len()) {
            if function.body.is_none() && !SYSTEM_CALLS.contains(&function.name.as_str()) {
                return Err(Unsupported(format!(
                    "it calls `{}`, which its module does not define",
                    function.name
                )));
            }
            let sizes = parameter_sizes(function);
            let mut own = Vec::new();
            for instruction in function.instructions() {
                reach.has_unbounded_stack |= instruction.opcode == "alloca";
                instruction.operands.iter().for_each(|operand| {
                    operand.for_each_name(&mut |name| {
                        if let Some(&index) = self.variables.get(name)
                            && seen_variables.insert(index)
                        {
                            reach.variables.push(&self.module.variables[index]);
                        }
                    });
                });
                let Some(call) = Call::of(instruction) else { continue };
                let direct = self.function(call.target);
                reach.has_unbounded_stack |= direct.is_none();
                for callee in
                    direct.map_or_else(|| self.candidates(&call, &sizes), |callee| vec![callee])
                {
                    own.push(*indices.entry(&callee.name).or_insert_with(|| {
                        reach.functions.push(callee);
                        reach.functions.len() - 1
                    }));
                }
            }
            callees.push(own);
        }
        reach.has_unbounded_stack |= has_cycle(&callees);
        Ok(reach)
    }
}

/// Compilers put a function's position in its labels. Without it, a kernel's twin is the same text
/// wherever the kernel stands, and is compiled once.
fn unnumber_labels(body: &mut [Statement]) {
    let own = body.iter().find_map(|statement| match statement {
        Statement::Label(name) => {
            Some(format!("$L__BB{}_", name.strip_prefix("$L__BB")?.split_once('_')?.0))
        }
        _ => None,
    });
    let Some(own) = own else { return };
    for statement in body {
        statement.rename(&mut |name| {
            if name.starts_with(&own) {
                name.replace_range(..own.len(), "$cv_BB_");
            }
        });
    }
}

/// The size of each `.param` that a function declares for its calls.
pub(super) fn parameter_sizes(function: &Function) -> FxHashMap<&str, u64> {
    function
        .declarations()
        .filter(|variable| variable.space == Space::Param)
        .map(|variable| (variable.name.as_str(), variable.size()))
        .collect()
}

fn has_cycle(edges: &[Vec<usize>]) -> bool {
    let mut incoming = vec![0; edges.len()];
    edges.iter().flatten().for_each(|&to| incoming[to] += 1);
    let mut free: Vec<_> = (0..edges.len()).filter(|&node| incoming[node] == 0).collect();
    while let Some(node) = free.pop() {
        for &to in &edges[node] {
            incoming[to] -= 1;
            if incoming[to] == 0 {
                free.push(to);
            }
        }
    }
    incoming.iter().any(|&count| count > 0)
}
