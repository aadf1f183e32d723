//! Works out, in PTX, the values that probes are given.

use crate::ast::{Instruction, Number, Operand};
use crate::check::writer::{Writer, emit};
use crate::ir::{Shuffle, ShuffleMode, Width};

impl Writer<'_, '_> {
    /// Two registers with the bytes that a store writes. Parts of no known shape count as zeros.
    pub(super) fn stored_bytes(&mut self, store: &Instruction, code: &mut String) -> [String; 2] {
        let [low, high, part] = [Width::Double; 3].map(|width| self.add(width));
        emit!(code, "mov.b64 {low}, 0; mov.b64 {high}, 0;");
        let elements = match store.operands.get(1) {
            Some(Operand::Vector(elements)) => &elements[..],
            Some(single) => std::slice::from_ref(single),
            None => &[],
        };
        let bits = 8 * store.element_size().unwrap_or(8);
        for (element, shift) in elements.iter().zip((0..128).step_by(bits as usize)) {
            match (element, element.name().and_then(|name| self.registers.width(name))) {
                (_, Some(Width::Quad)) => {
                    emit!(code, "mov.b128 {{{low}, {high}}}, {element};");
                    continue;
                }
                (_, Some(Width::Double)) => emit!(code, "mov.b64 {part}, {element};"),
                (_, Some(width @ (Width::Half | Width::Word))) => {
                    let (raw, own) = (self.add(width), if width == Width::Half { 16 } else { 32 });
                    emit!(code, "mov.b{own} {raw}, {element}; cvt.u64.u{own} {part}, {raw};");
                }
                (Operand::Number(number), _) => {
                    let value = match *number {
                        Number::Int(value) => value,
                        Number::F32(raw) => raw.into(),
                        Number::F64(raw) if bits == 32 => {
                            (f64::from_bits(raw) as f32).to_bits().into()
                        }
                        Number::F64(raw) => raw as i64,
                    };
                    emit!(code, "mov.b64 {part}, {value};");
                }
                _ => continue,
            }
            if bits < 64 {
                emit!(code, "and.b64 {part}, {part}, {};", (1u64 << bits) - 1);
            }
            let half = if shift < 64 { &low } else { &high };
            emit!(code, "shl.b64 {part}, {part}, {}; or.b64 {half}, {half}, {part};", shift % 64);
        }
        [low, high]
    }

    /// A register with the lane that a shuffle reads, which is its own where the other is out of range.
    pub(super) fn source_lane(&mut self, shuffle: Option<Shuffle>, code: &mut String) -> String {
        let [own, other, segment, limit] = [Width::Word; 4].map(|width| self.add(width));
        emit!(code, "mov.u32 {own}, %laneid;");
        let Some(Shuffle { mode, lane, bounds }) = shuffle else { return own };
        let (first, flag) = (self.add(Width::Word), self.add(Width::Predicate));
        emit!(code, "mov.b32 {limit}, {bounds}; shr.u32 {segment}, {limit}, 8;");
        emit!(code, "and.b32 {first}, {own}, {segment}; not.b32 {segment}, {segment};");
        emit!(code, "and.b32 {limit}, {limit}, {segment}; and.b32 {limit}, {limit}, 31;");
        emit!(code, "or.b32 {limit}, {limit}, {first};");
        emit!(code, "mov.b32 {other}, {lane}; and.b32 {other}, {other}, 31;");
        match mode {
            ShuffleMode::Up => emit!(code, "sub.s32 {other}, {own}, {other};"),
            ShuffleMode::Down => emit!(code, "add.s32 {other}, {own}, {other};"),
            ShuffleMode::Butterfly => emit!(code, "xor.b32 {other}, {own}, {other};"),
            ShuffleMode::Index => {
                emit!(
                    code,
                    "and.b32 {other}, {other}, {segment}; or.b32 {other}, {other}, {first};"
                );
            }
        }
        let relation = if mode == ShuffleMode::Up { "ge" } else { "le" };
        emit!(code, "setp.{relation}.s32 {flag}, {other}, {limit};");
        emit!(code, "selp.b32 {other}, {other}, {own}, {flag};");
        other
    }

    /// A register with the index of a thread (`"tid"`) or a block (`"ctaid"`) in all three dimensions.
    pub(super) fn linear_index(&mut self, of: &str, code: &mut String) -> String {
        let [index, count, part] = [Width::Word; 3].map(|width| self.add(width));
        emit!(code, "mov.u32 {index}, %{of}.z;");
        for side in ["y", "x"] {
            emit!(code, "mov.u32 {count}, %n{of}.{side}; mov.u32 {part}, %{of}.{side};");
            emit!(code, "mad.lo.u32 {index}, {index}, {count}, {part};");
        }
        index
    }
}
