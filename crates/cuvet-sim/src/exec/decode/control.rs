//! Branches and calls.

use super::types::Ty;
use super::{Decoded, Decoder, Graph, NEXT, invalid};
use crate::exec::FaultKind;
use crate::exec::code::{Call, End, Place};
use crate::exec::lanes::first;
use cuvet_ptx::ast::{Number, Operand, Variable};
use cuvet_ptx::ir::{self, Op};

impl<'a> Decoder<'_, 'a> {
    pub(super) fn branch(&mut self) -> Decoded {
        let mut targets = self.targets.iter().map(|&block| Graph::start_of(block));
        self.end = Some(match self.instruction.op {
            Op::Switch { .. } => {
                let [index, _] = self.operands()?;
                End::Table { index: self.source(index, Ty::U32)?, targets: targets.collect() }
            }
            Op::Exit => End::Exit,
            _ => targets.next().map_or(End::Return, End::Jump),
        });
        Ok(())
    }

    /// The instruction's file and line in the source.
    pub(super) fn line(&self) -> Option<(String, u32)> {
        let at = self.instruction.position?;
        Some((self.symbols.source.module.files.get(&at.file)?.clone(), at.line))
    }

    pub(super) fn trap(&mut self) -> Decoded {
        let kind = FaultKind::Trap(self.line());
        self.step(move |context, mask| Err(context.fail(kind.clone(), first(mask))))
    }

    pub(super) fn call(&mut self) -> Decoded {
        let Some(ir::Call { results, target: name, argument_operands: arguments, .. }) =
            ir::Call::of(self.instruction.syntax)
        else {
            return invalid("no function is named");
        };
        let callee = self.symbols.source.function(name).map(|(_, callee)| callee);
        if let Some(callee) = callee {
            if callee.is_kernel {
                return invalid(format!("`{name}` is a kernel"));
            } else if arguments.len() != callee.params.len() || results.len() > callee.returns.len()
            {
                return invalid(format!("the arguments or results do not match `{name}`"));
            }
        }
        let formals = callee.map_or(&[][..], |callee| &callee.params);
        let argument = |(index, argument)| self.argument(argument, formals.get(index));
        let arguments = arguments.iter().enumerate().map(argument).collect::<Decoded<Vec<_>>>()?;
        let result = |result: &'a str| match result {
            "_" => self.symbols.temporary(Ty::U64).map(Place::Register),
            name => self.symbols.place(name),
        };
        let results = results.into_iter().map(result).collect::<Decoded<Vec<_>>>()?;
        if callee.is_some_and(|callee| callee.body.is_none()) {
            return self.service(name, &arguments, results.first().copied());
        }
        let call =
            Box::new(Call { target: self.named_source(name, 0, Ty::U64)?, arguments, results });
        self.end = Some(End::Call { call, next: NEXT });
        Ok(())
    }

    fn argument(&mut self, operand: &'a Operand, formal: Option<&Variable>) -> Decoded<Place> {
        if let Some(name) = operand.name().filter(|name| self.symbols.declaration(name).is_some()) {
            return self.symbols.place(name);
        }
        let by_spelling =
            if let Operand::Number(Number::F32(_)) = operand { Ty::F32 } else { Ty::U64 };
        let ty = formal.and_then(Ty::of_variable).unwrap_or(by_spelling);
        self.source(operand, ty).map(Place::Register)
    }
}
