//! Branches and calls.

use super::types::Ty;
use super::{Decoded, Decoder, NEXT, invalid};
use crate::exec::FaultKind;
use crate::exec::code::{Call, End, Place};
use crate::exec::lanes::first;
use cuvet_ptx::ast::{Number, Operand, Variable};

impl<'a> Decoder<'_, 'a> {
    pub(super) fn branch(&mut self) -> Decoded {
        self.flag("uni");
        self.end = Some(match self.opcode {
            "bra" => {
                let [label] = self.operands()?;
                End::Jump(self.label(label.name().unwrap_or_default())?)
            }
            "brx" => {
                self.one_of(&["idx"])?;
                let [index, table] = self.operands()?;
                let Some(labels) = table.name().and_then(|name| self.graph.tables.get(name)) else {
                    return invalid("no .branchtargets list is named");
                };
                let targets =
                    labels.iter().map(|label| self.label(label)).collect::<Decoded<_>>()?;
                End::Table { index: self.source(index, Ty::U32)?, targets }
            }
            "ret" => End::Return,
            "exit" => End::Exit,
            _ => {
                let kind = FaultKind::Trap(self.line.map(|(file, line)| (file.to_owned(), line)));
                return self
                    .step(move |context, mask| Err(context.fail(kind.clone(), first(mask))));
            }
        });
        Ok(())
    }

    fn label(&self, name: &str) -> Decoded<usize> {
        self.graph
            .labels
            .get(name)
            .map_or_else(|| invalid(format!("no label `{name}`")), |&block| Ok(block))
    }

    pub(super) fn call(&mut self) -> Decoded {
        self.flag("uni");
        let (results, rest) = match self.instruction.operands.as_slice() {
            [Operand::List(results), rest @ ..] => (results.as_slice(), rest),
            rest => (&[][..], rest),
        };
        let (target, name, arguments) = match rest {
            [target @ Operand::Name(name), Operand::List(arguments), ..] => {
                (target, name, &arguments[..])
            }
            [target @ Operand::Name(name), ..] => (target, name, &[][..]),
            _ => return invalid("no function is named"),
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
        let result = |result: &'a Operand| match result.name() {
            Some("_") => self.symbols.temporary(Ty::U64).map(Place::Register),
            name => self.symbols.place(name.unwrap_or_default()),
        };
        let results = results.iter().map(result).collect::<Decoded<Vec<_>>>()?;
        if callee.is_some_and(|callee| callee.body.is_none()) {
            return self.service(name, &arguments, results.first().copied());
        }
        let call = Box::new(Call { target: self.source(target, Ty::U64)?, arguments, results });
        self.end = Some(End::Call { call, next: NEXT });
        Ok(())
    }

    fn argument(&mut self, operand: &'a Operand, formal: Option<&Variable>) -> Decoded<Place> {
        if let Some(name) = operand.name().filter(|name| self.symbols.declaration(name).is_some()) {
            return self.symbols.place(name);
        }
        let by_spelling =
            if let Operand::Number(Number::F32(_)) = operand { Ty::F32 } else { Ty::U64 };
        let ty = formal.and_then(|formal| Ty::parse(&formal.ty)).unwrap_or(by_spelling);
        self.source(operand, ty).map(Place::Register)
    }
}
