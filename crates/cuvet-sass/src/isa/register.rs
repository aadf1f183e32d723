//! Registers of every kind, numbered in one space.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum File {
    General,
    /// One value for the whole warp.
    Uniform,
    Predicate,
    UniformPredicate,
    /// Holds the lanes that will reconverge.
    Barrier,
}

impl File {
    const ALL: [Self; 5] =
        [Self::General, Self::Uniform, Self::Predicate, Self::UniformPredicate, Self::Barrier];

    const fn first(self) -> u16 {
        match self {
            Self::General => 0,
            Self::Uniform => 256,
            Self::Predicate => 512,
            Self::UniformPredicate => 520,
            Self::Barrier => 528,
        }
    }

    /// How many registers it has that can hold a value. The next number reads as zero, or as true.
    pub const fn size(self) -> u8 {
        match self {
            Self::General | Self::Uniform => 255,
            Self::Predicate | Self::UniformPredicate => 7,
            Self::Barrier => 16,
        }
    }

    pub const fn register(self, number: u8) -> Register {
        Register(self.first() + number as u16)
    }

    pub fn registers(self) -> impl DoubleEndedIterator<Item = Register> {
        (0..self.size()).map(move |number| self.register(number))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register(u16);

impl Register {
    pub const ZERO: Self = File::General.register(255);
    pub const TRUE: Self = File::Predicate.register(7);
    pub const STACK_POINTER: Self = File::General.register(1);

    pub fn file(self) -> File {
        File::ALL.into_iter().rfind(|file| file.first() <= self.0).unwrap_or(File::General)
    }

    pub fn number(self) -> u8 {
        (self.0 - self.file().first()) as u8
    }

    /// It always reads as zero, or as true.
    pub fn is_constant(self) -> bool {
        self.number() >= self.file().size()
    }

    pub fn is_predicate(self) -> bool {
        matches!(self.file(), File::Predicate | File::UniformPredicate)
    }

    /// A later word of the value that starts here.
    pub fn plus(self, words: u8) -> Self {
        let file = self.file();
        file.register(self.number().saturating_add(words).min(file.size()))
    }
}

impl fmt::Debug for Register {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (prefix, constant) = match self.file() {
            File::General => ("R", "Z"),
            File::Uniform => ("UR", "Z"),
            File::Predicate => ("P", "T"),
            File::UniformPredicate => ("UP", "T"),
            File::Barrier => ("B", "?"),
        };
        match self.is_constant() {
            true => write!(out, "{prefix}{constant}"),
            false => write!(out, "{prefix}{}", self.number()),
        }
    }
}

/// A predicate, or its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Guard {
    pub predicate: Register,
    pub is_negated: bool,
}

impl Guard {
    pub const ALWAYS: Self = Self::when(Register::TRUE);
    pub const NEVER: Self = Self::ALWAYS.negated();

    pub const fn when(predicate: Register) -> Self {
        Self { predicate, is_negated: false }
    }

    pub const fn negated(self) -> Self {
        Self { is_negated: !self.is_negated, ..self }
    }

    pub fn is_always(self) -> bool {
        self.predicate.is_constant() && !self.is_negated
    }

    pub fn is_never(self) -> bool {
        self.predicate.is_constant() && self.is_negated
    }
}

/// Never holds a constant register.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct RegisterSet([u64; 9]);

impl RegisterSet {
    pub fn all() -> Self {
        static ALL: std::sync::LazyLock<RegisterSet> =
            std::sync::LazyLock::new(|| File::ALL.into_iter().flat_map(File::registers).collect());
        *ALL
    }

    pub fn contains(&self, Register(index): Register) -> bool {
        self.0[usize::from(index / 64)] >> (index % 64) & 1 != 0
    }

    pub fn insert(&mut self, register: Register) {
        if !register.is_constant() {
            self.0[usize::from(register.0 / 64)] |= 1 << (register.0 % 64);
        }
    }

    pub fn remove(&mut self, Register(index): Register) {
        self.0[usize::from(index / 64)] &= !(1 << (index % 64));
    }

    pub fn intersects(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).any(|(own, other)| own & other != 0)
    }

    /// Says whether that changed it.
    pub fn absorb(&mut self, other: &Self) -> bool {
        let before = *self;
        *self = *self | *other;
        *self != before
    }

    pub fn iter(self) -> impl Iterator<Item = Register> {
        (0..).step_by(64).zip(self.0).flat_map(|(first, bits)| {
            let rests = std::iter::successors(Some(bits), |rest| Some(rest & rest.wrapping_sub(1)));
            rests
                .take_while(|&rest| rest != 0)
                .map(move |rest| Register(first + rest.trailing_zeros() as u16))
        })
    }
}

impl std::ops::BitOr for RegisterSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] | other.0[index]))
    }
}

impl std::ops::Sub for RegisterSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index] & !other.0[index]))
    }
}

impl Extend<Register> for RegisterSet {
    fn extend<T: IntoIterator<Item = Register>>(&mut self, registers: T) {
        registers.into_iter().for_each(|register| self.insert(register));
    }
}

impl FromIterator<Register> for RegisterSet {
    fn from_iter<T: IntoIterator<Item = Register>>(registers: T) -> Self {
        let mut set = Self::default();
        set.extend(registers);
        set
    }
}

impl fmt::Debug for RegisterSet {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_set().entries(self.iter()).finish()
    }
}
