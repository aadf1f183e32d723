//! Calls. PTX wants a call's arguments stored just before it and its results loaded just after,
//! so what the checks add goes around the whole sequence.

use cuvet_ledger::event::Operation;
use rustc_hash::FxHashMap;

use super::Unsupported;
use super::extract::parameter_sizes;
use super::roots::Doubt;
use super::writer::{Writer, emit, support_call};
use crate::ast::{Function, Guard, Instruction, Operand, Variable};
use crate::ir::access::{Access, Size};
use crate::ir::registers::Width;
use crate::ir::syntax::Call;
use crate::print::Commas;
use cuvet_abi::device::{Kind, SITE_SHIFT};

#[derive(Default)]
pub struct PendingCall {
    /// Stores to the next call's arguments.
    pub stores: Vec<Instruction>,
    /// The last call's result parameters, while they are being read.
    results: Vec<String>,
    /// The loads of those so far.
    pub loads: Vec<Instruction>,
    /// Definitions whose bounds must wait until then.
    deferred: Vec<(usize, Instruction)>,
    sizes: Option<FxHashMap<String, u64>>,
}

impl PendingCall {
    pub fn defer(&mut self, definitions: &[usize], instruction: Instruction) {
        self.deferred
            .extend(definitions.iter().map(|&definition| (definition, instruction.clone())));
    }
}

/// The parameters that a checked function has beyond the original's.
pub fn added_parameters(bounded: &[usize]) -> Vec<String> {
    let bounds = bounded
        .iter()
        .flat_map(|index| (0..3).map(move |part| format!(".param .b64 cv_bounds_{index}_{part}")));
    [".param .b64 cv_thread".into(), ".param .b32 cv_stack".into()]
        .into_iter()
        .chain(bounds)
        .collect()
}

impl<'a> Writer<'a, '_> {
    pub fn is_call_result(&self, instruction: &Instruction) -> bool {
        instruction.is_on_parameter("ld")
            && instruction
                .address()
                .is_some_and(|(base, _)| self.call.results.iter().any(|name| name == base))
    }

    pub fn finish_results(&mut self) {
        let loads = std::mem::take(&mut self.call.loads);
        if let Some(result) = std::mem::take(&mut self.call.results).first() {
            self.watch_results(result, loads.iter());
        }
        for (definition, instruction) in std::mem::take(&mut self.call.deferred) {
            self.follow(definition, &instruction);
        }
    }

    /// At the end of a block, no call may be half made.
    pub fn settle_call(&mut self) -> Result<(), Unsupported> {
        self.finish_results();
        if self.call.stores.is_empty() {
            Ok(())
        } else {
            Err(Unsupported("a call's arguments are stored in another block".into()))
        }
    }

    pub fn note_writes(&mut self, instruction: &Instruction) -> Result<(), Unsupported> {
        let results = instruction.results();
        if self
            .call
            .stores
            .iter()
            .any(|store| store.inputs().iter().any(|input| results.contains(input)))
        {
            return Err(Unsupported(
                "a register changes between its store to an argument and the call".into(),
            ));
        }
        if self.is_call_result(instruction) {
            results.into_iter().for_each(|name| _ = self.prepared.remove(name));
        }
        Ok(())
    }

    /// Takes the instruction if it is a call or stores an argument.
    pub fn take_call_part(
        &mut self,
        index: usize,
        original: &'a Instruction,
        instruction: &Instruction,
        definitions: &[usize],
    ) -> Result<bool, Unsupported> {
        let function = self.analysis.function;
        let sizes = self.call.sizes.get_or_insert_with(|| {
            parameter_sizes(function)
                .into_iter()
                .map(|(name, size)| (name.to_owned(), size))
                .collect()
        });
        if original.is_on_parameter("st")
            && original.address().is_some_and(|(base, _)| sizes.contains_key(base))
        {
            self.call.stores.push(instruction.clone());
            return Ok(true);
        }
        let Some(call) = Call::of(original) else { return Ok(false) };
        self.end_run();
        let skip = self.label();
        if let Some(guard) = &original.guard {
            if !call.results.is_empty() {
                return Err(Unsupported("a call with a result is guarded".into()));
            }
            emit!(self.fast, "{} bra {skip};", Guard { negated: !guard.negated, ..guard.clone() });
        }
        self.write_call(index, &call);
        if original.guard.is_some() {
            emit!(self.fast, "{skip}:");
        }
        self.prepared.clear();
        self.call.results = call.results.iter().map(|name| name.to_string()).collect();
        self.call.defer(definitions, instruction.clone());
        Ok(true)
    }

    fn write_call(&mut self, index: usize, call: &Call) {
        let arguments = &self.analysis.arguments[&index];
        match self.shared.source.function(call.target) {
            None => self.write_indirect_call(call, arguments),
            Some(callee) if callee.body.is_some() => {
                self.shared.sites.add_call(&callee.name);
                let frame = self.frame_of(callee).to_string();
                let added = self.added_arguments(
                    Some(&callee.name),
                    &frame,
                    &self.shared.callees[callee.name.as_str()].clone(),
                    arguments,
                );
                self.write_sequence(call, &callee.name, &added, "");
            }
            Some(callee) if matches!(callee.name.as_str(), "malloc" | "free") => {
                (self.shared.plan.uses_heap, self.shared.plan.needs_table) = (true, true);
                let site = self.shared.sites.add(
                    if callee.name == "free" { Operation::Free } else { Operation::Allocate },
                    None,
                );
                emit!(self.fast, "{}", self.load_state());
                let added = [
                    (64, "%cv_table".into()),
                    (64, "%cv_launch".into()),
                    (32, (site << SITE_SHIFT).to_string()),
                ];
                self.write_sequence(call, &format!("__cuvet_{}", callee.name), &added, "");
                if callee.name == "free" {
                    self.forget_bounds(arguments.first().copied().flatten());
                }
            }
            Some(callee) if callee.name == "__assertfail" => {
                self.with_line(|writer| writer.write_sequence(call, &callee.name, &[], ""))
            }
            Some(callee) => self.write_sequence(call, &callee.name, &[], ""),
        }
    }

    /// The pointer is the original module's, so it is compared with each function it could be,
    /// and that function's checked form is called through a pointer of the twin's own.
    fn write_indirect_call(&mut self, call: &Call, arguments: &[Option<&str>]) {
        let sizes =
            self.call.sizes.iter().flatten().map(|(name, size)| (name.as_str(), *size)).collect();
        let candidates = self.shared.source.candidates(call, &sizes);
        let (target, frame, own) =
            (self.add(Width::Double), self.add(Width::Word), self.add(Width::Double));
        emit!(self.fast, "mov.b64 {target}, 0; mov.b32 {frame}, 0;");
        for candidate in &candidates {
            self.shared.sites.add_call(&candidate.name);
            let native = self.symbol(&candidate.name).unwrap_or_default();
            emit!(
                self.fast,
                "setp.eq.b64 %cv_flag, {}, {native}; mov.u64 {own}, {};",
                call.target,
                candidate.name
            );
            emit!(
                self.fast,
                "selp.b64 {target}, {own}, {target}, %cv_flag; selp.b32 {frame}, {}, {frame}, %cv_flag;",
                self.frame_of(candidate)
            );
        }
        emit!(self.fast, "setp.eq.b64 %cv_flag, {target}, 0;");
        self.stop_if_flagged(None, "0", call.target);
        let Some(model) = candidates.first() else { return self.call.stores.clear() };
        let bounded = self.shared.callees[model.name.as_str()].clone();
        let added = self.added_arguments(None, &frame, &bounded, arguments);
        let unnamed = |variables: &[Variable]| {
            variables
                .iter()
                .map(|variable| Variable { name: "_".into(), ..variable.clone() }.to_string())
                .collect::<Vec<_>>()
        };
        let mut parameters = unnamed(&model.params);
        parameters.extend(added.iter().map(|(bits, _)| format!(".param .b{bits} _")));
        let prototype = self.label();
        emit!(
            self.fast,
            "{prototype}: .callprototype ({}) _ ({});",
            Commas(&unnamed(&model.returns)),
            Commas(&parameters)
        );
        self.write_sequence(call, &target, &added, &format!(", {prototype}"));
    }

    fn frame_of(&self, callee: &Function) -> u32 {
        self.shared
            .plan
            .stack_frames
            .as_ref()
            .and_then(|frames| frames.get(&callee.name))
            .copied()
            .unwrap_or(0)
    }

    /// Stops the thread where `%cv_flag` is set.
    fn stop_if_flagged(&mut self, callee: Option<&str>, size: &str, address: &str) {
        let (stop, site) = (
            self.label(),
            (self.shared.sites.add(Operation::Call, callee) << SITE_SHIFT).to_string(),
        );
        emit!(self.fast, "@%cv_flag bra {stop};");
        let call = support_call(
            "__cuvet_stop",
            None,
            &[(32, "%cv_faults"), (32, &site), (32, size), (64, "%cv_address")],
        );
        let widen = if address == "%cv_stack" { "cvt.u64.u32" } else { "mov.b64" };
        emit!(
            self.slow,
            "{stop}: {} {widen} %cv_address, {address}; {call} exit;",
            self.load_state()
        );
    }

    /// Values for [`added_parameters`], after a check that the callee's frame fits.
    fn added_arguments(
        &mut self,
        callee: Option<&str>,
        frame: &str,
        bounded: &[usize],
        arguments: &[Option<&str>],
    ) -> Vec<(u32, String)> {
        let left = self.add(Width::Word);
        if self.shared.plan.stack_frames.is_some() {
            emit!(self.fast, "setp.lt.u32 %cv_flag, %cv_stack, {frame};");
            self.stop_if_flagged(callee, frame, "%cv_stack");
        }
        emit!(self.fast, "sub.u32 {left}, %cv_stack, {frame};");
        let mut added = vec![(64, "%cv_thread".to_owned()), (32, left)];
        // The callee cannot see that an argument is the distance between two buffers.
        let mut values = arguments.iter().filter_map(|argument| self.analysis.value(*argument));
        let is_doubtful = values.any(|value| self.analysis.roots.doubts[value] != Doubt::None);
        for argument in bounded.iter().map(|&index| arguments.get(index).copied().flatten()) {
            let known = self
                .analysis
                .value(argument)
                .filter(|&value| self.analysis.is_needed[value])
                .and_then(|value| self.bounds_of(value));
            let is_lenient = is_doubtful || known.is_none();
            let access = Access {
                base: argument.map(str::to_owned),
                offset: 0,
                space: None,
                size: Size::Fixed(0),
                align: 1,
                operation: Operation::Read,
            };
            let is_pointer =
                argument.is_some_and(|name| self.registers.width(name) == Some(Width::Double));
            let bounds =
                known.or_else(|| is_pointer.then(|| self.prepare_base(&access, true).1).flatten());
            self.end_run();
            let mut code = String::new();
            let [low, high, mut tag] = bounds.map_or_else(super::bounds::no_bounds, |bounds| {
                self.materialize(&bounds, &mut code)
            });
            if is_lenient {
                self.shared.plan.has_loose_roots = true;
                let strict = std::mem::replace(&mut tag, self.add(Width::Double));
                emit!(
                    code,
                    "and.b64 {tag}, {strict}, {}; or.b64 {tag}, {tag}, {};",
                    cuvet_abi::device::ADDRESS,
                    Kind::Untracked.bits() as i64
                );
            }
            self.fast += &code;
            added.extend([low, high, tag].map(|operand| (64, operand)));
        }
        added
    }

    fn write_sequence(
        &mut self,
        call: &Call,
        target: &str,
        added: &[(u32, String)],
        prototype: &str,
    ) {
        emit!(self.fast, "{{");
        for store in self.call.stores.drain(..) {
            emit!(self.fast, "{store};");
        }
        let mut arguments: Vec<_> = call.argument_operands.iter().map(Operand::to_string).collect();
        for (index, (bits, operand)) in added.iter().enumerate() {
            emit!(self.fast, ".param .b{bits} cv{index}; st.param.b{bits} [cv{index}], {operand};");
            arguments.push(format!("cv{index}"));
        }
        let results = if call.results.is_empty() {
            String::new()
        } else {
            format!("({}), ", Commas(&call.results))
        };
        emit!(self.fast, "call {results}{target}, ({}){prototype}; }}", Commas(&arguments));
    }
}
