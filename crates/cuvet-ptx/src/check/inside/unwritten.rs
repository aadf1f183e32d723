//! Finds the values that are unwritten from the start: those in shared memory, in the kernel's frame,
//! and from lanes that take no part in a shuffle. `watch` follows them from there.
//!
//! Both kinds of memory have a shadow with a byte for each of their own, which is 0 until that is
//! written. A block's is in global memory, and a frame's is in the frame.

use std::mem::offset_of;

use cuvet_abi::inside::{SETUP_VARIABLE, Setup};
use cuvet_ledger::event::Operation;

use crate::ast::Space;
use crate::check::watch::TAINTED;
use crate::check::watch::abi::{FROM_ABSENT_LANE, FROM_LOCAL, FROM_SHARED};
use crate::check::writer::{Writer, emit};
use crate::ir::{Instruction, Op, Shuffle, Size, Value, Width};

const FRAME_SHADOW: &str = "__cuvet_written";

/// Registers with the generic address and the size of some memory, and the address of its shadow.
#[derive(Clone)]
pub struct Window {
    space: Space,
    start: String,
    bytes: String,
    shadow: String,
}

impl Window {
    fn shadow_space(&self) -> &'static str {
        if self.space == Space::Local { "local" } else { "global" }
    }

    fn origin(&self) -> u32 {
        if self.space == Space::Local { FROM_LOCAL } else { FROM_SHARED }
    }
}

impl<'a> Writer<'a, '_> {
    pub(super) fn open_windows(&mut self) {
        let mut code = String::new();
        if self.shared.plan.probed.as_ref().is_some_and(|it| it.follows_shared) {
            let [start, bytes, shadow] = [Width::Double; 3].map(|width| self.add(width));
            let block = self.linear_index("ctaid", &mut code);
            let [each, blocks] = [Width::Word; 2].map(|width| self.add(width));
            let (flag, setup) = (self.add(Width::Predicate), SETUP_VARIABLE);
            emit!(code, "mov.u64 {start}, 0; cvta.shared.u64 {start}, {start};");
            emit!(code, "ld.const.u64 {shadow}, [{setup}+{}];", offset_of!(Setup, written));
            emit!(code, "ld.const.u32 {each}, [{setup}+{}];", offset_of!(Setup, written_bytes));
            emit!(code, "ld.const.u32 {blocks}, [{setup}+{}];", offset_of!(Setup, written_blocks));
            emit!(
                code,
                "setp.lt.u32 {flag}, {block}, {blocks}; selp.b32 {each}, {each}, 0, {flag};"
            );
            emit!(
                code,
                "mad.wide.u32 {shadow}, {block}, {each}, {shadow}; cvt.u64.u32 {bytes}, {each};"
            );
            self.probing.windows.push(Window { space: Space::Shared, start, bytes, shadow });
        }
        if let Some(frame) = self.shared.private.frame.filter(|_| self.follows_values()) {
            let [start, bytes, shadow] = [Width::Double; 3].map(|width| self.add(width));
            let (name, size) = (&frame.name, frame.size().next_multiple_of(16));
            emit!(
                code,
                ".local .align 16 .b8 {FRAME_SHADOW}[{size}]; mov.u64 {shadow}, {FRAME_SHADOW};"
            );
            emit!(code, "mov.u64 {start}, {name}; cvta.local.u64 {start}, {start};");
            emit!(code, "mov.u64 {bytes}, {};", frame.size());
            for offset in (0..size).step_by(16) {
                emit!(code, "st.local.v2.b64 [{shadow}+{offset}], {{0, 0}};");
            }
            self.probing.windows.push(Window { space: Space::Local, start, bytes, shadow });
        }
        self.entry += &code;
    }

    /// A predicate that holds if the address is in the window, and the address of its shadow.
    fn locate(
        &mut self,
        window: &Window,
        address: &str,
        size: u32,
        code: &mut String,
    ) -> [String; 2] {
        let (is_inside, place) = (self.add(Width::Predicate), self.add(Width::Double));
        let Window { start, bytes, shadow, .. } = window;
        emit!(code, "sub.s64 {place}, {address}, {start};");
        if window.space == Space::Shared {
            // In a cluster, the block's rank stands above its offsets.
            emit!(code, "and.b64 {place}, {place}, 0xFFFFFFFF00FFFFFF;");
        }
        emit!(code, "setp.lt.u64 {is_inside}, {place}, {bytes};");
        // A misaligned access is skipped, and must not fault here instead.
        emit!(code, "and.b64 {place}, {place}, -{size}; add.s64 {place}, {place}, {shadow};");
        [is_inside, place]
    }

    /// A register with the unwritten bits of at most 8 bytes of a shadow.
    fn unwritten_bits(
        &mut self,
        window: &Window,
        [is_inside, place]: &[String; 2],
        (offset, size): (u32, u32),
        code: &mut String,
    ) -> String {
        let (bits, whole) = (self.add(Width::Double), (u64::MAX >> (64 - 8 * size)) as i64);
        let load = format!("ld.{}.u{}", window.shadow_space(), 8 * size);
        emit!(code, "mov.b64 {bits}, {whole}; @{is_inside} {load} {bits}, [{place}+{offset}];");
        emit!(code, "xor.b64 {bits}, {bits}, {whole};");
        bits
    }

    /// A thread that is about to load unwritten bytes takes the slow copies, which follow them.
    pub(super) fn follow_private_memory(
        &mut self,
        instruction: &Instruction<'a>,
        before: &mut String,
        after: &mut String,
    ) {
        for access in instruction.accesses.iter().flatten() {
            let Size::Fixed(size @ (1 | 2 | 4 | 8 | 16)) = access.size else { continue };
            let is_near = |window: &&Window| access.space.is_none_or(|it| it == window.space);
            for window in Vec::from_iter(self.probing.windows.iter().filter(is_near).cloned()) {
                let address = self.generic_address(access, before);
                let located = self.locate(&window, &address, size, before);
                if matches!(instruction.op, Op::Load { .. } | Op::Update(_) | Op::CompareAndSwap(_))
                {
                    for offset in (0..size).step_by(8) {
                        let bits =
                            self.unwritten_bits(&window, &located, (offset, size.min(8)), before);
                        emit!(before, "setp.ne.or.b64 {TAINTED}, {bits}, 0, {TAINTED};");
                    }
                }
                // An atomic operation's bytes are judged before they count as written.
                let code = match access.operation {
                    Operation::Read => continue,
                    Operation::Write => &mut *before,
                    _ => &mut *after,
                };
                let ([is_inside, place], space) = (located, window.shadow_space());
                match size {
                    16 => emit!(code, "@{is_inside} st.{space}.v2.b64 [{place}], {{-1, -1}};"),
                    _ => emit!(code, "@{is_inside} st.{space}.b{} [{place}], -1;", 8 * size),
                }
            }
        }
    }

    /// Adds to a load's mask the bits that nothing has written at a generic address.
    pub fn add_private_bits(
        &mut self,
        address: &str,
        size: u32,
        [mask, tag]: [&str; 2],
        code: &mut String,
    ) {
        for window in self.probing.windows.clone() {
            let (located, flag) =
                (self.locate(&window, address, size, code), self.add(Width::Predicate));
            let bits = self.unwritten_bits(&window, &located, (0, size), code);
            emit!(code, "setp.eq.b64 {flag}, {mask}, 0; or.b64 {mask}, {mask}, {bits};");
            emit!(code, "setp.ne.and.b64 {flag}, {bits}, 0, {flag};");
            emit!(code, "selp.b32 {tag}, {}, {tag}, {flag};", window.origin());
        }
    }

    /// Makes a shuffle's result unwritten where its source takes no part.
    pub fn add_absent_lane(&mut self, op: Op, [bits, tag]: [&str; 2], code: &mut String) {
        if let Op::Meet { mask, shuffle } = op {
            let (is_absent, _) = self.is_absent(mask, shuffle, code);
            emit!(code, "selp.b32 {bits}, -1, {bits}, {is_absent};");
            emit!(code, "selp.b32 {tag}, {FROM_ABSENT_LANE}, {tag}, {is_absent};");
        }
    }

    /// A predicate that holds if the mask or the block lacks this lane or the one that `shuffle` reads,
    /// and a register with the latter.
    pub(super) fn is_absent(
        &mut self,
        mask: Value,
        shuffle: Option<Shuffle>,
        code: &mut String,
    ) -> (String, String) {
        let (source, thread) = (self.source_lane(shuffle, code), self.linear_index("tid", code));
        let [threads, side, both] = [Width::Word; 3].map(|width| self.add(width));
        let is_absent = self.add(Width::Predicate);
        emit!(
            code,
            "mov.b32 {both}, {mask}; mov.u32 {side}, %laneid; shr.u32 {side}, {both}, {side};"
        );
        emit!(code, "shr.u32 {both}, {both}, {source}; and.b32 {both}, {both}, {side};");
        emit!(code, "and.b32 {both}, {both}, 1; setp.eq.b32 {is_absent}, {both}, 0;");
        emit!(code, "mov.u32 {threads}, %ntid.x;");
        for name in ["y", "z"] {
            emit!(code, "mov.u32 {side}, %ntid.{name}; mul.lo.u32 {threads}, {threads}, {side};");
        }
        emit!(code, "and.b32 {thread}, {thread}, -32; or.b32 {thread}, {thread}, {source};");
        emit!(code, "setp.ge.or.u32 {is_absent}, {thread}, {threads}, {is_absent};");
        (is_absent, source)
    }
}
