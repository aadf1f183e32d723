//! A kernel: its parameters, its shared memory and the functions that it reaches.

use super::code::{Code, Layout};
use super::program::{Source, lock};
use super::{CompileError, Fault, FaultKind, Launch, Memory, Parameter, decode, run};
use cuvet_ptx::ast::{Function, Linkage, Space, Variable};
use cuvet_ptx::ir::Call;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

const MAX_PARAMETER_BYTES: u64 = 64 << 10;
pub(super) const MAX_SHARED_BYTES: u64 = 16 << 20;

/// A compiled kernel.
#[non_exhaustive]
pub struct Kernel {
    pub name: String,
    pub parameters: Vec<Parameter>,
    /// The end of the last parameter.
    pub parameter_size: u32,
    pub static_shared: u32,
    /// Bytes of `.local` memory in the kernel's own frame.
    pub local_size: u32,
    /// The product of `.maxntid` or `.reqntid`.
    pub max_threads: Option<u32>,
    /// `.reqntid`.
    pub required_block: Option<[u32; 3]>,
    /// `.reqnctapercluster`.
    pub required_cluster: Option<[u32; 3]>,
    pub(super) entry: Code,
    pub(super) shared: SharedLayout,
    /// Whether the launch's stack limit applies.
    pub(super) unbounded_stack: bool,
    /// Device functions by address. Entries are never removed or replaced.
    callees: Mutex<HashMap<u64, Arc<Code>>>,
    /// Keeps the module's function addresses valid.
    _source: Arc<Source>,
}

impl Kernel {
    /// Runs the whole grid, on all cores, and returns when it has finished or faulted.
    pub fn launch(&self, launch: &Launch, memory: &dyn Memory) -> Result<(), Fault> {
        run::grid(self, launch, memory)
    }

    pub(super) fn compile(
        source: &Arc<Source>,
        function: &Function,
    ) -> Result<Kernel, CompileError> {
        let mut arguments = Layout::new("kernel parameters", MAX_PARAMETER_BYTES);
        let mut parameters = Vec::new();
        for parameter in &function.params {
            let offset = arguments.place(parameter)?;
            parameters.push(Parameter { offset, size: parameter.size() as u32 });
        }
        let calls = CallGraph::explore(source, function);
        let shared = SharedLayout::new(source, &calls)?;
        let entry = decode::function(source, function, &shared, &parameters)?;
        let mut callees = HashMap::new();
        for &(address, callee) in &calls.callees {
            let compile = || decode::function(source, callee, &shared, &[]).map(Arc::new);
            let code = match source.imports.get(&callee.name) {
                Some(routine) => routine.code.get_or_init(compile).clone(),
                None => compile(),
            };
            callees.insert(address, code?);
        }
        let required_block = extents(function, "reqntid");
        let largest_block = required_block.or(extents(function, "maxntid"));
        Ok(Kernel {
            name: function.name.clone(),
            parameters,
            parameter_size: arguments.size,
            static_shared: shared.static_size,
            local_size: entry.declared_local,
            max_threads: largest_block.map(|block| block.into_iter().fold(1, u32::saturating_mul)),
            required_block,
            required_cluster: extents(function, "reqnctapercluster"),
            entry,
            shared,
            unbounded_stack: calls.recursive || calls.indirect || calls.allocates,
            callees: Mutex::new(callees),
            _source: source.clone(),
        })
    }

    /// The device function at `address`, in any module. Targets of indirect calls are compiled here.
    pub(super) fn callee(&self, address: u64) -> Result<&Code, FaultKind> {
        let mut callees = lock(&self.callees);
        let code = match callees.get(&address) {
            Some(code) => code,
            None => {
                let source = Source::owning(address).ok_or(FaultKind::InvalidPc)?;
                let function = source.function_at(address).filter(|function| !function.is_kernel);
                let function = function.ok_or(FaultKind::InvalidPc)?;
                let code = decode::function(&source, function, &self.shared, &[]);
                let code = code.map_err(|error| match error {
                    CompileError::Unsupported(what) => FaultKind::Unsupported(what),
                    other => FaultKind::Unsupported(format!("a way to run {other}")),
                })?;
                callees.entry(address).or_insert(Arc::new(code))
            }
        };
        // SAFETY: the map keeps the `Arc`, whose contents never move, for as long as `self` lives.
        Ok(unsafe { &*Arc::as_ptr(code) })
    }
}

fn extents(function: &Function, directive: &str) -> Option<[u32; 3]> {
    let (_, values) = function.directives.iter().find(|(name, _)| name == directive)?;
    let extent = |axis| values.get(axis).map_or(1, |&n: &u64| n.try_into().unwrap_or(u32::MAX));
    Some([0, 1, 2].map(extent))
}

/// What a kernel reaches through direct calls.
struct CallGraph<'a> {
    kernel: &'a Function,
    callees: Vec<(u64, &'a Function)>,
    recursive: bool,
    indirect: bool,
    allocates: bool,
}

impl<'a> CallGraph<'a> {
    fn explore(source: &'a Source, kernel: &'a Function) -> Self {
        let mut graph = CallGraph {
            kernel,
            callees: Vec::new(),
            recursive: false,
            indirect: false,
            allocates: false,
        };
        let mut is_open = HashMap::new();
        let mut stack = vec![(0, kernel.instructions())];
        while let Some((current, instructions)) = stack.last_mut() {
            let Some(instruction) = instructions.next() else {
                is_open.insert(*current, false);
                stack.pop();
                continue;
            };
            graph.allocates |= instruction.opcode == "alloca";
            let Some(Call { target, .. }) = Call::of(instruction) else { continue };
            match source.function(target) {
                None => graph.indirect = true,
                Some((_, callee)) if callee.body.is_none() || callee.is_kernel => {}
                Some((address, callee)) => match is_open.get(&address) {
                    Some(&open) => graph.recursive |= open,
                    None => {
                        is_open.insert(address, true);
                        graph.callees.push((address, callee));
                        stack.push((address, callee.instructions()));
                    }
                },
            }
        }
        graph
    }
}

/// Where each shared variable lies in a block's shared memory.
pub(super) struct SharedLayout {
    /// By function and variable; the function is empty for a module's variable.
    offsets: HashMap<(String, String), u32>,
    static_size: u32,
    /// Where every `extern` array begins.
    pub dynamic_start: u32,
}

impl SharedLayout {
    fn new(source: &Source, calls: &CallGraph) -> Result<Self, CompileError> {
        let mut layout = Layout::new("shared memory", MAX_SHARED_BYTES);
        let mut offsets = HashMap::new();
        let mut dynamic_alignment = 16;
        for (owner, variable) in reachable_shared(source, calls) {
            if is_dynamic(variable) {
                dynamic_alignment = dynamic_alignment.max(variable.alignment());
            } else {
                offsets.insert((owner.into(), variable.name.clone()), layout.place(variable)?);
            }
        }
        let static_size = layout.size;
        let dynamic_start = layout.reserve(0, dynamic_alignment)?;
        Ok(SharedLayout { offsets, static_size, dynamic_start })
    }

    pub fn offset(&self, owner: &str, variable: &Variable) -> Option<u32> {
        if is_dynamic(variable) {
            return Some(self.dynamic_start);
        }
        self.offsets.get(&(owner.into(), variable.name.clone())).copied()
    }
}

fn is_dynamic(variable: &Variable) -> bool {
    variable.linkage == Linkage::Extern && variable.size() == 0
}

/// The shared variables that the kernel's functions, and those it may call by pointer, can name.
fn reachable_shared<'a>(source: &'a Source, calls: &CallGraph<'a>) -> Vec<(&'a str, &'a Variable)> {
    let mut names = vec![calls.kernel.name.as_str()];
    if calls.indirect {
        names.extend(source.addressed.iter().map(String::as_str));
    }
    let mut seen = HashSet::new();
    names.retain(|name| seen.insert(*name));
    let mut found = Vec::new();
    let mut next = 0;
    while let Some(&name) = names.get(next) {
        next += 1;
        let callee = || source.function(name).map(|(_, it)| it).filter(|it| !it.is_kernel);
        if let Some(variable) = source.variable(name) {
            found.push(("", variable));
        } else if let Some(function) = if next == 1 { Some(calls.kernel) } else { callee() } {
            found.extend(function.declarations().map(|own| (function.name.as_str(), own)));
            for operand in function.instructions().flat_map(|instruction| &instruction.operands) {
                operand.for_each_name(&mut |name| {
                    if seen.insert(name) {
                        names.push(name);
                    }
                });
            }
        }
    }
    found.retain(|(_, variable)| variable.space == Space::Shared);
    found
}
