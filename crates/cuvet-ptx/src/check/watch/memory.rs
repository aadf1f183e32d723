//! Records accesses, and carries unwritten bits between memory and registers.

use cuvet_ledger::event::Operation;

use super::abi::{ATOMIC, READS, SYNCHRONIZES, WRITES};
use super::shadows::Shadow;
use crate::ast::{Operand, Space};
use crate::check::writer::{Writer, emit};
use crate::ir::access::{Access, Size};
use crate::ir::registers::Width;
use crate::ir::{Instruction, Kind, Op, Opcode};

pub struct Touch {
    /// Works out the address and the size.
    pub(super) setup: String,
    /// A register with the generic address.
    pub(super) address: String,
    size: String,
    /// What is recorded of it; 0 for nothing.
    pub(super) kind: u32,
    /// The value that it reads is followed or judged.
    pub(super) uses_value: bool,
}

fn lanes(operand: Option<&Operand>) -> &[Operand] {
    match operand {
        Some(Operand::Vector(lanes)) => lanes,
        Some(single) => std::slice::from_ref(single),
        None => &[],
    }
}

impl Writer<'_, '_> {
    /// One for each of the instruction's accesses, unless nothing is done about it.
    pub(super) fn touches(&mut self, decoded: &Instruction) -> Vec<Option<Touch>> {
        let (original, opcode) = (decoded.syntax, decoded.opcode);
        // A tile's extent takes in the gaps between its rows.
        let found = decoded.accesses.clone().filter(|_| {
            !((opcode == Opcode::Wmma && decoded.modifiers.has("store"))
                || matches!(opcode, Opcode::Mapa | Opcode::Sust | Opcode::Sured)
                || original.has("shared::cluster"))
        });
        let Some(watched) = &mut self.shared.plan.watched else { return Vec::new() };
        watched.is_partial |= found.is_none();
        if !watched.follows_values && !watched.finds_races {
            return Vec::new();
        }
        let follows_values = watched.follows_values;
        let mut touches = Vec::new();
        for access in found.into_iter().flatten().filter(|_| opcode != Opcode::Wmma) {
            let is_private = matches!(access.space, Some(Space::Shared | Space::Local));
            let strength = if decoded.is_strong() { SYNCHRONIZES } else { 0 };
            let kind = match access.operation {
                _ if is_private && !follows_values => {
                    touches.push(None);
                    continue;
                }
                // The compiler has widened such a load over bytes that the program does not read.
                Operation::Read if is_private || self.used_bytes.is_some() => 0,
                Operation::Read => READS | strength,
                Operation::Write => WRITES | strength,
                _ => WRITES | SYNCHRONIZES,
            };
            let mut setup = String::new();
            let address = self.generic_address(&access, &mut setup);
            let size = match access.size {
                Size::Fixed(size) => size.to_string(),
                computed => {
                    let (size, flag) = (self.add(Width::Word), self.add(Width::Predicate));
                    setup += &computed.code(&size, &flag);
                    size
                }
            };
            let uses_value =
                matches!(opcode, Opcode::Atom | Opcode::Red) || decoded.is_plain_load();
            touches.push(Some(Touch { setup, address, size, kind, uses_value }));
        }
        touches
    }

    /// It uses only the instruction's own inputs, so that it may move with the instruction.
    pub(in crate::check) fn generic_address(
        &mut self,
        access: &Access,
        code: &mut String,
    ) -> String {
        let name = access.base.as_deref().unwrap_or("0");
        let (base, offset) = (self.symbol(name).unwrap_or(name.into()), access.offset);
        let address = self.add(Width::Double);
        match self.registers.width(&base) {
            Some(Width::Word) => emit!(code, "cvt.u64.u32 {address}, {base};"),
            _ => emit!(code, "mov.u64 {address}, {base};"),
        }
        emit!(code, "add.s64 {address}, {address}, {offset};");
        if access.space == Some(Space::Shared) {
            emit!(code, "and.b64 {address}, {address}, 0xFFFFFFFF;");
        }
        if let Some(space) = self.private_space(access) {
            emit!(code, "cvta.{}.u64 {address}, {address};", space.name());
        }
        address
    }

    pub(super) fn call_touch(&mut self, Touch { address, size, kind, .. }: &Touch) -> String {
        self.watch_call("touch", &[(64, address), (32, size), (32, &kind.to_string())], None)
    }

    pub(super) fn watch_memory(
        &mut self,
        instruction: &Instruction,
        touches: &[&Touch],
        code: &mut String,
    ) {
        touches.iter().for_each(|touch| *code += &touch.setup);
        let (ty, operands) = (instruction.modifiers.types.last(), &instruction.syntax.operands);
        let element = ty.map(|ty| ty.bits / 8).filter(|size| (1..=8).contains(size));
        let only = touches.first().map(|touch| touch.address.as_str()).zip(element);
        let reads_atomically = matches!(instruction.op, Op::Update(_) | Op::CompareAndSwap(_));
        let follows_values = self.shared.plan.watched.is_some_and(|it| it.follows_values);
        if let Some((address, size)) = only.filter(|_| reads_atomically && follows_values) {
            let (loaded, flag) =
                (self.load_shadow(address, 0, size, code), self.add(Width::Predicate));
            let whole = (u64::MAX >> (64 - 8 * size)) as i64;
            emit!(code, "setp.eq.b64 {flag}, {}, {whole};", loaded.mask);
            self.report_if(&flag, ATOMIC, &loaded.tag, code);
        }
        for touch in touches.iter().filter(|touch| touch.kind != 0) {
            emit!(code, "{}", self.call_touch(touch));
        }
        match only {
            Some((address, size)) if instruction.is_plain_load() => {
                for (lane, offset) in lanes(operands.first()).iter().zip(0..) {
                    let Some(to) = lane.name().and_then(|name| self.shadow_of(name)) else {
                        continue;
                    };
                    let Shadow { mask, tag, .. } =
                        self.load_shadow(address, offset * size, size, code);
                    if ty.is_some_and(|ty| ty.kind == Kind::Signed) {
                        let spare = 64 - 8 * size;
                        emit!(
                            code,
                            "shl.b64 {mask}, {mask}, {spare}; shr.s64 {mask}, {mask}, {spare};"
                        );
                    }
                    let narrow = convert(to.width.bits(), 64);
                    emit!(code, "{narrow} {}, {mask}; mov.b32 {}, {tag};", to.mask, to.tag);
                }
            }
            Some((address, size)) if instruction.opcode == Opcode::St => {
                for (lane, offset) in lanes(operands.get(1)).iter().zip(0..) {
                    if let Some(from) = lane.name().and_then(|name| self.shadow_of(name)) {
                        self.store_shadow(&from, address, offset * size, size, code);
                    }
                }
            }
            _ => self.watch_values(instruction, code),
        }
    }

    fn load_shadow(&mut self, base: &str, offset: u32, size: u32, code: &mut String) -> Shadow {
        let [address, mask, wide_tag] = [Width::Double; 3].map(|width| self.add(width));
        let arguments = [(64, &address[..]), (32, &size.to_string())];
        let call = self.watch_call("load", &arguments, Some([&mask, &wide_tag]));
        let tag = self.add(Width::Word);
        emit!(code, "add.s64 {address}, {base}, {offset}; {call} cvt.u32.u64 {tag}, {wide_tag};");
        self.add_private_bits(&address, size, [&mask, &tag], code);
        self.taint(Width::Double, &mask, code);
        Shadow { width: Width::Double, mask, tag }
    }

    fn store_shadow(
        &mut self,
        from: &Shadow,
        base: &str,
        offset: u32,
        size: u32,
        code: &mut String,
    ) {
        let [address, mask] = [Width::Double; 2].map(|width| self.add(width));
        let (flag, skip) = (self.any_bit(from, code), self.label());
        let arguments = [(64, &address[..]), (32, &size.to_string()), (64, &mask), (32, &from.tag)];
        let call = self.watch_call("store", &arguments, None);
        emit!(code, "@!{flag} bra {skip}; add.s64 {address}, {base}, {offset};");
        emit!(code, "{} {mask}, {}; {call}\n{skip}:", convert(64, from.width.bits()), from.mask);
    }
}

pub fn convert(to: u32, from: u32) -> String {
    if to == from { format!("mov.b{to}") } else { format!("cvt.u{to}.u{from}") }
}
