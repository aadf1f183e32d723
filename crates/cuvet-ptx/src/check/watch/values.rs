//! Which bits of an instruction's result are unwritten.
//!
//! Compilers pack padding with its neighbours and compute results that they then discard. So moving
//! bits is followed exactly, and arithmetic is only noted in the tag: it is reported once its result
//! is stored or decides something. The result of anything that is not known here counts as written.

use super::shadows::Shadow;
use crate::ast::{self, Number, Operand};
use crate::check::writer::{Writer, emit};
use crate::ir::Opcode::{self, *};
use crate::ir::{Instruction, Kind, Modifiers, Width};

/// Any unwritten bit of an operand may change every bit of the result.
const MIXING: [Opcode; 29] = [
    Add, Sub, Mul, Mad, Fma, Div, Rem, Neg, Abs, Min, Max, Rcp, Sqrt, Rsqrt, Sin, Cos, Lg2, Ex2,
    Tanh, Cvt, Setp, Set, Testp, Popc, Clz, Mul24, Mad24, Sad, Bfind,
];
/// A tag has 16 bits for a site.
const MAX_SITES: u32 = 0xFFFF;

fn constant(operand: Option<&Operand>) -> Option<i64> {
    match operand? {
        Operand::Number(Number::Int(value)) => Some(*value),
        _ => None,
    }
}

impl Writer<'_, '_> {
    pub(super) fn watch_values(&mut self, instruction: &Instruction, code: &mut String) {
        let results = instruction.syntax.results();
        let results: Vec<_> = results.into_iter().filter_map(|name| self.shadow_of(name)).collect();
        let Some(first) = results.first() else { return };
        let mut inputs = Vec::new();
        for operand in &instruction.syntax.operands[1..] {
            operand.for_each_name(&mut |name| inputs.extend(self.shadow_of(name)));
        }
        let is_single = instruction.syntax.operands[0].name().is_some();
        let Modifiers { types, options, .. } = &instruction.modifiers;
        let is_packed = types.iter().any(|ty| ty.is_pair)
            || options.iter().any(|it| it.ends_with("x2") || *it == "pack");
        let mut own = String::new();
        let is_known = match instruction.opcode {
            _ if inputs.is_empty() || is_packed || instruction.syntax.address().is_some() => None,
            Mov if !is_single => self.unpack(instruction, &inputs[0], &mut own),
            _ if is_single => self.single(instruction, first, &inputs, &mut own),
            _ => None,
        };
        match is_known {
            Some(()) => *code += &own,
            None => {
                results.iter().for_each(|it| emit!(code, "mov.{} {}, 0;", it.width.ty(), it.mask))
            }
        }
    }

    fn single(
        &mut self,
        instruction: &Instruction,
        to: &Shadow,
        inputs: &[Shadow],
        code: &mut String,
    ) -> Option<()> {
        let (any, tag) = self.first_unwritten(inputs, code);
        let (mask, ty, operands) =
            (self.add(to.width), to.width.ty(), &instruction.syntax.operands);
        let is_integer = !instruction.syntax.is_float() && !instruction.modifiers.has("sat");
        let is_low =
            is_integer && !instruction.modifiers.has("wide") && !instruction.modifiers.has("hi");
        let last = constant(operands.last());
        let is_computed = match instruction.opcode {
            Mov | Not | Cvta => {
                let from = self.masks_of(operands.get(1)?, code)?;
                emit!(code, "mov.{ty} {mask}, {from};");
                false
            }
            Cvt if is_integer => self.alike(instruction, &mask, 1, code).map(|()| false)?,
            Bfe | Brev => self.alike(instruction, &mask, 1, code).map(|()| false)?,
            Prmt | Bfi | Shf => self.alike(instruction, &mask, 2, code).map(|()| false)?,
            // Whole bytes are shifted to pack them; any other shift multiplies or divides.
            Shl | Shr => {
                self.alike(instruction, &mask, 1, code)?;
                last.is_some_and(|count| count % 8 != 0)
            }
            Mul | Mad if is_integer && matches!(constant(operands.get(2)), Some(256 | 65536)) => {
                return None;
            }
            And | Or => self.logic(instruction, to.width, &mask, code).map(|()| false)?,
            Selp => return self.select(instruction, to, code),
            Xor => self.union(inputs, to.width, &mask, code).map(|()| true)?,
            // Carries only go up.
            Add | Sub | Neg | Mul | Mad if is_low => {
                self.union(inputs, to.width, &mask, code)?;
                let negated = self.add(to.width);
                emit!(code, "neg.s{} {negated}, {mask};", to.width.bits());
                emit!(code, "or.{ty} {mask}, {mask}, {negated};");
                true
            }
            Setp if operands.len() != 3 => return None,
            Setp if is_integer => self.compare(instruction, &mask, code).map(|()| false)?,
            opcode if MIXING.contains(&opcode) => {
                match to.width {
                    Width::Predicate => emit!(code, "mov.pred {mask}, {any};"),
                    _ => emit!(code, "selp.{ty} {mask}, -1, 0, {any};"),
                }
                opcode != Setp
            }
            _ => return None,
        };
        if is_computed {
            self.note_arithmetic(&tag, code);
        }
        emit!(code, "mov.{ty} {}, {mask}; mov.b32 {}, {tag};", to.mask, to.tag);
        Some(())
    }

    /// Whether any input has an unwritten bit, and the tag of the first that does.
    fn first_unwritten(&mut self, inputs: &[Shadow], code: &mut String) -> (String, String) {
        let (any, tag) = (self.add(Width::Predicate), self.add(Width::Word));
        emit!(code, "mov.pred {any}, 0; mov.b32 {tag}, 0;");
        for input in inputs.iter().rev() {
            let flag = self.any_bit(input, code);
            emit!(
                code,
                "or.pred {any}, {any}, {flag}; selp.b32 {tag}, {}, {tag}, {flag};",
                input.tag
            );
        }
        (any, tag)
    }

    fn note_arithmetic(&mut self, tag: &str, code: &mut String) {
        let (site, flag) = (self.use_site(), self.add(Width::Predicate));
        if site < MAX_SITES {
            let noted = ((site + 1) << 16) as i32;
            emit!(code, "setp.lt.u32 {flag}, {tag}, 65536; @{flag} or.b32 {tag}, {tag}, {noted};");
        }
    }

    /// The operand with masks in place of values.
    fn masks_of(&mut self, operand: &Operand, code: &mut String) -> Option<Operand> {
        Some(match operand {
            Operand::Name(name) => match (self.shadow_of(name), self.registers.width(name)) {
                (Some(shadow), _) => Operand::Name(shadow.mask),
                (None, Some(Width::Byte | Width::Quad)) => return None,
                (None, Some(width)) => {
                    let zero = self.add(width);
                    emit!(code, "mov.{} {zero}, 0;", width.ty());
                    Operand::Name(zero)
                }
                (None, None) => Operand::Number(Number::Int(0)),
            },
            Operand::Number(_) => Operand::Number(Number::Int(0)),
            Operand::Vector(lanes) => {
                let masks = lanes.iter().map(|lane| self.masks_of(lane, code));
                Operand::Vector(masks.collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    /// The same instruction, on the masks of its first `count` inputs.
    fn alike(
        &mut self,
        instruction: &Instruction,
        mask: &str,
        count: usize,
        code: &mut String,
    ) -> Option<()> {
        let mut copy = ast::Instruction { guard: None, ..instruction.syntax.clone() };
        copy.operands[0] = Operand::Name(mask.to_owned());
        for operand in copy.operands.get_mut(1..=count)? {
            *operand = self.masks_of(operand, code)?;
        }
        emit!(code, "{copy};");
        Some(())
    }

    fn union(
        &mut self,
        inputs: &[Shadow],
        width: Width,
        mask: &str,
        code: &mut String,
    ) -> Option<()> {
        emit!(code, "mov.{} {mask}, 0;", width.ty());
        for input in inputs {
            (input.width == width).then_some(())?;
            emit!(code, "or.{} {mask}, {mask}, {};", width.ty(), input.mask);
        }
        Some(())
    }

    /// Both inputs in registers of their own, each with its mask.
    fn pair(
        &mut self,
        instruction: &Instruction,
        width: Width,
        code: &mut String,
    ) -> Option<[(String, String); 2]> {
        let mut one = |index: usize| {
            let (operand, ty) = (instruction.syntax.operands.get(index)?, width.ty());
            let (masks, value, mask) =
                (self.masks_of(operand, code)?, self.add(width), self.add(width));
            emit!(code, "mov.{ty} {value}, {operand}; mov.{ty} {mask}, {masks};");
            Some((value, mask))
        };
        Some([one(1)?, one(2)?])
    }

    /// A written 0 decides an `and`, and a written 1 an `or`.
    fn logic(
        &mut self,
        instruction: &Instruction,
        width: Width,
        mask: &str,
        code: &mut String,
    ) -> Option<()> {
        let ([(a, of_a), (b, of_b)], ty) = (self.pair(instruction, width, code)?, width.ty());
        if instruction.opcode == Or {
            emit!(code, "not.{ty} {a}, {a}; not.{ty} {b}, {b};");
        }
        emit!(code, "or.{ty} {a}, {a}, {of_a}; or.{ty} {b}, {b}, {of_b};");
        emit!(code, "or.{ty} {mask}, {of_a}, {of_b};");
        emit!(code, "and.{ty} {mask}, {mask}, {a}; and.{ty} {mask}, {mask}, {b};");
        Some(())
    }

    /// The result is unwritten only if the unwritten bits could change it.
    fn compare(&mut self, instruction: &Instruction, mask: &str, code: &mut String) -> Option<()> {
        let ty = instruction.modifiers.types.last()?;
        let width = match ty.bits {
            16 => Width::Half,
            32 => Width::Word,
            64 => Width::Double,
            _ => return None,
        };
        let ([(a, of_a), (b, of_b)], bits) = (self.pair(instruction, width, code)?, width.bits());
        let (relation, other) =
            (*instruction.modifiers.options.first()?, self.add(Width::Predicate));
        if relation == "eq" || relation == "ne" {
            emit!(code, "or.b{bits} {of_a}, {of_a}, {of_b}; xor.b{bits} {a}, {a}, {b};");
            emit!(code, "or.b{bits} {a}, {a}, {of_a}; setp.eq.b{bits} {other}, {a}, {of_a};");
            emit!(code, "setp.ne.b{bits} {mask}, {of_a}, 0; and.pred {mask}, {mask}, {other};");
            return Some(());
        }
        // Each value becomes the greatest that it could be, and its mask the least.
        for (value, bound) in [(&a, &of_a), (&b, &of_b)] {
            if ty.kind == Kind::Signed {
                emit!(code, "xor.b{bits} {value}, {value}, {:#x};", 1u64 << (bits - 1));
            }
            emit!(
                code,
                "or.b{bits} {value}, {value}, {bound}; xor.b{bits} {bound}, {bound}, {value};"
            );
        }
        emit!(code, "setp.{relation}.u{bits} {mask}, {a}, {of_b};");
        emit!(
            code,
            "setp.{relation}.u{bits} {other}, {of_a}, {b}; xor.pred {mask}, {mask}, {other};"
        );
        Some(())
    }

    fn select(&mut self, instruction: &Instruction, to: &Shadow, code: &mut String) -> Option<()> {
        let [_, a, b, Operand::Name(choice)] = &instruction.syntax.operands[..] else {
            return None;
        };
        let tag_of = |operand: &Operand| {
            operand.name().and_then(|name| self.shadow_of(name)).map_or("0".into(), |it| it.tag)
        };
        let (tags, ty) = (format!("{}, {}", tag_of(a), tag_of(b)), to.width.ty());
        let masks = format!("{}, {}", self.masks_of(a, code)?, self.masks_of(b, code)?);
        let Shadow { mask, tag, .. } = to;
        emit!(code, "selp.{ty} {mask}, {masks}, {choice}; selp.b32 {tag}, {tags}, {choice};");
        if let Some(choice) = self.shadow_of(choice) {
            let (own, flag) = (self.add(Width::Word), choice.mask);
            emit!(code, "mov.b32 {own}, {};", choice.tag);
            self.note_arithmetic(&own, code);
            emit!(code, "selp.{ty} {mask}, {}, {mask}, {flag};", to.width.ones());
            emit!(code, "selp.b32 {tag}, {own}, {tag}, {flag};");
        }
        Some(())
    }

    fn unpack(
        &mut self,
        instruction: &Instruction,
        from: &Shadow,
        code: &mut String,
    ) -> Option<()> {
        let [Operand::Vector(lanes), Operand::Name(_)] = &instruction.syntax.operands[..] else {
            return None;
        };
        let (whole, each) = (from.width.bits(), from.width.bits() / lanes.len().max(1) as u32);
        for (lane, index) in lanes.iter().zip(0..) {
            let Some(to) = lane.name().and_then(|name| self.shadow_of(name)) else { continue };
            (to.width.bits() == each && each < whole).then_some(())?;
            let shifted = self.add(from.width);
            emit!(code, "shr.u{whole} {shifted}, {}, {};", from.mask, index * each);
            emit!(code, "cvt.u{each}.u{whole} {}, {shifted};", to.mask);
            emit!(code, "mov.b32 {}, {};", to.tag, from.tag);
        }
        Some(())
    }

    /// A shuffle may meet another in a different place, so all get the same three before them.
    /// A lane that takes no part gives anything at all, so the tag goes with its complement.
    pub(super) fn shuffle(&mut self, instruction: &Instruction, code: &mut String) -> Option<()> {
        let from = self.shadow_of(instruction.syntax.operands.get(1)?.name().unwrap_or_default());
        let [mask, tag, proof] = [Width::Word; 3].map(|width| self.add(width));
        let (own_mask, own_tag) = from.as_ref().map_or(("0", "0"), |it| (&it.mask, &it.tag));
        emit!(
            code,
            "mov.b32 {mask}, {own_mask}; mov.b32 {tag}, {own_tag}; not.b32 {proof}, {tag};"
        );
        if from.is_some() {
            let (is_computed, skip) = (self.add(Width::Predicate), self.label());
            let call = self.watch_call("send", &[(32, &tag)], None);
            emit!(code, "setp.ne.b32 {is_computed}, {mask}, 0;");
            emit!(code, "setp.ge.and.u32 {is_computed}, {tag}, 65536, {is_computed};");
            emit!(code, "@!{is_computed} bra {skip}; {call}\n{skip}:");
        }
        for name in [&mask, &tag, &proof] {
            let mut copy = ast::Instruction { guard: None, ..instruction.syntax.clone() };
            copy.operands[..2].fill(Operand::Name(name.clone()));
            emit!(code, "{copy};");
        }
        let flag = self.add(Width::Predicate);
        emit!(code, "not.b32 {proof}, {proof}; setp.eq.b32 {flag}, {proof}, {tag};");
        emit!(code, "selp.b32 {mask}, {mask}, 0, {flag};");
        self.add_absent_lane(instruction.op, [&mask, &tag], code);
        self.taint(Width::Word, &mask, code);
        for to in instruction.syntax.results().into_iter().filter_map(|name| self.shadow_of(name)) {
            match to.width {
                Width::Word => {
                    emit!(code, "mov.b32 {}, {mask}; mov.b32 {}, {tag};", to.mask, to.tag)
                }
                other => emit!(code, "mov.{} {}, 0;", other.ty(), to.mask),
            }
        }
        Some(())
    }
}
