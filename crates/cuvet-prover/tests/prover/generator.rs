//! Seeded kernels of integer arithmetic, branches and loops, with numbers that wrap.

use std::fmt::Write;

const EDGES: [i64; 12] = [
    0x7FFF_FFFF,
    -0x8000_0000,
    0x7FFF_FFFC,
    0x4000_0000,
    0xFFFF,
    255,
    -4,
    -8,
    0x6666_6667,
    -0x5555_5555,
    0x5555_5556,
    -0x6DB6_DB6D,
];
/// The registers of each width that statements use, and the number of the first 32-bit one.
const REGISTERS: u64 = 4;
const FIRST: u64 = 10;

pub struct Random(pub u64);

impl Random {
    /// SplitMix64.
    pub fn below(&mut self, count: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        (mixed ^ mixed >> 31) % count
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    pub fn constant(&mut self) -> i64 {
        match self.below(8) {
            0 => self.pick(&EDGES),
            1 => -(self.below(9) as i64),
            2 => self.below(40) as i64,
            _ => self.below(9) as i64,
        }
    }
}

struct Generator<'a> {
    random: &'a mut Random,
    text: String,
    labels: u64,
}

macro_rules! emit {
    ($generator:expr, $($format:tt)*) => {{
        let line = format!($($format)*);
        writeln!($generator.text, "{line}").unwrap();
    }};
}

/// A body for [`Kernel::new`](crate::kernel::Kernel::new).
pub fn body(random: &mut Random) -> String {
    let mut generator = Generator { random, text: String::new(), labels: 0 };
    for index in 0..REGISTERS {
        let start = generator.random.pick(&["%r0", "%r1", "%r2", "%r3", "%r3", "0", "8"]);
        emit!(generator, "mov.b32 %r{}, {start}; cvt.s64.s32 %d{0}, %r{0};", FIRST + index);
    }
    emit!(generator, "mov.b64 %d1, %d0; setp.lt.s32 %p1, %r3, %r0; setp.lt.s32 %p2, %r2, %r1;");
    generator.statements(0);
    if !generator.text.contains("st.") {
        generator.store();
    }
    generator.text
}

impl Generator<'_> {
    fn register(&mut self, bits: u32) -> String {
        format!("%{}{}", if bits == 32 { 'r' } else { 'd' }, FIRST + self.random.below(REGISTERS))
    }

    fn operand(&mut self, bits: u32) -> String {
        match self.random.below(6) {
            0..3 => self.random.constant().to_string(),
            3 if bits == 32 => format!("%r{}", self.random.below(5)),
            _ => self.register(bits),
        }
    }

    fn predicate(&mut self) -> String {
        format!("%p{}", 1 + self.random.below(2))
    }

    fn guard(&mut self) -> String {
        format!("@{}{}", self.random.pick(&["", "!"]), self.predicate())
    }

    fn label(&mut self) -> u64 {
        self.labels += 1;
        self.labels
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..=self.random.below(if depth == 0 { 8 } else { 3 }) {
            match self.random.below(14) {
                0 | 1 => self.store(),
                2 => self.comparison(),
                3 | 4 if depth < 3 => self.branch(depth),
                5 | 6 if depth < 2 => self.repeat(depth),
                7 => {
                    self.comparison();
                    emit!(self, "{} ret;", self.guard());
                }
                _ => self.arithmetic(),
            }
        }
    }

    fn store(&mut self) {
        let (bytes, sign) = (self.random.pick(&[1, 1, 4]), self.random.pick(&["s", "u"]));
        match self.random.below(6) {
            0 => emit!(self, "add.s64 %d2, %d0, {};", self.register(64)),
            1 => emit!(self, "mov.b64 %d2, %d1;"),
            _ => emit!(
                self,
                "mul.wide.{sign}32 %d2, {}, {bytes}; add.s64 %d2, %d0, %d2;",
                self.register(32)
            ),
        }
        let guard = if self.random.below(4) == 0 { self.guard() } else { String::new() };
        emit!(
            self,
            "{guard} st.global.u{} [%d2+{}], 0;",
            8 * bytes,
            self.random.pick(&[0, 0, 4, -4])
        );
    }

    fn comparison(&mut self) {
        let relation = self.random.pick(&["lt", "le", "gt", "ge", "eq", "ne"]);
        let (sign, bits) = (self.random.pick(&["s", "u"]), self.random.pick(&[32, 32, 32, 64]));
        let result = self.predicate();
        match self.random.below(8) {
            0 => {
                emit!(self, "{}.pred {result}, %p1, %p2;", self.random.pick(&["and", "or", "xor"]))
            }
            1 => emit!(
                self,
                "add.s64 %d2, %d0, {}; setp.{relation}.u64 {result}, %d1, %d2;",
                self.operand(64)
            ),
            _ => emit!(
                self,
                "setp.{relation}.{sign}{bits} {result}, {}, {};",
                self.register(bits),
                self.operand(bits)
            ),
        }
    }

    fn arithmetic(&mut self) {
        let (sign, bits) = (self.random.pick(&["s", "u"]), self.random.pick(&[32, 32, 32, 64]));
        let (to, a, b) = (self.register(bits), self.register(bits), self.operand(bits));
        let (word, start) = (self.register(32), self.random.below(6));
        let guard = if self.random.below(8) == 0 { self.guard() } else { String::new() };
        let line = match self.random.below(19) {
            0..6 => {
                let opcode =
                    self.random.pick(&["add", "add", "sub", "mul.lo", "div", "rem", "min", "max"]);
                format!("{opcode}.{sign}{bits} {to}, {a}, {b};")
            }
            6..9 => format!("{}.b{bits} {to}, {a}, {b};", self.random.pick(&["and", "or", "xor"])),
            9 => format!("shl.b{bits} {to}, {a}, {};", self.operand(32)),
            10 => format!("shr.{sign}{bits} {to}, {a}, {};", self.operand(32)),
            11 => format!("{}.s{bits} {to}, {a};", self.random.pick(&["neg", "abs"])),
            12 => format!("selp.b{bits} {to}, {a}, {b}, {};", self.predicate()),
            13 => format!(
                "cvt.{sign}{bits}.{}{} {to}, {word};",
                self.random.pick(&["s", "u"]),
                self.random.pick(&[8, 16, 32])
            ),
            14 => format!(
                "mul.hi.{sign}32 {word}, {word}, {}; shr.{sign}32 {word}, {word}, {start};",
                self.random.pick(&EDGES)
            ),
            15 => format!("ld.global.{sign}8 {word}, [%d0];"),
            16 => format!("bfe.{sign}{bits} {to}, {a}, {start}, 3;"),
            17 => format!(
                "bfi.b{bits} {to}, {a}, {b}, {start}, 2; mul24.lo.{sign}32 {word}, {word}, 3;"
            ),
            _ => match self.random.below(4) {
                0 => format!(
                    "{}.b64 %d1, %d1, {};",
                    self.random.pick(&["and", "or"]),
                    self.random.pick(&[-4, -16, 4])
                ),
                1 => format!("sub.s64 %d2, %d1, %d0; cvt.u32.u64 {word}, %d2;"),
                _ => format!("add.s64 %d1, %d1, {};", self.operand(64)),
            },
        };
        emit!(self, "{guard} {line}");
    }

    fn branch(&mut self, depth: u32) {
        let label = self.label();
        self.comparison();
        emit!(self, "{} bra else{label};", self.guard());
        self.statements(depth + 1);
        emit!(self, "bra end{label}; else{label}:");
        if self.random.below(2) == 0 {
            self.statements(depth + 1);
        }
        emit!(self, "end{label}:");
    }

    /// Its counter may miss its limit, or wrap, and the loop then goes on.
    fn repeat(&mut self, depth: u32) {
        let (label, counter, sign) =
            (self.label(), self.register(32), self.random.pick(&["s", "u"]));
        emit!(self, "again{label}:");
        self.statements(depth + 1);
        if self.random.below(4) == 0 {
            self.comparison();
            emit!(self, "{} bra after{label};", self.guard());
        }
        let (step, relation) = self.random.pick(&[
            ("add.s32 _, _, 1", "lt"),
            ("add.s32 _, _, 1", "ne"),
            ("add.s32 _, _, 4", "ne"),
            ("add.s32 _, _, %r4", "lt"),
            ("add.s32 _, _, 3", "le"),
            ("add.s32 _, _, 0x40000000", "lt"),
            ("add.s32 _, _, -1", "ge"),
            ("add.s32 _, _, -2", "ne"),
            ("shr.u32 _, _, 1", "gt"),
            ("shl.b32 _, _, 1", "lt"),
        ]);
        emit!(
            self,
            "{}; setp.{relation}.{sign}32 %p3, {counter}, {};",
            step.replace('_', &counter),
            self.operand(32)
        );
        emit!(self, "@%p3 bra again{label}; after{label}:");
    }
}
