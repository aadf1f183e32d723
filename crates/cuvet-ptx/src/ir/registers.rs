//! A function's registers, and the ones that the checks add.

use std::fmt::Write;

use cuvet_abi::Unsupported;
use rustc_hash::FxHashMap;

use crate::ast::{Function, Space, Variable, type_size};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Predicate,
    Byte,
    Half,
    Word,
    Double,
    Quad,
}

/// Each width with its type and the prefix of added registers.
const WIDTHS: [(Width, &str, &str); 6] = [
    (Width::Predicate, "pred", "%cv_p"),
    (Width::Byte, "b8", "%cv_b"),
    (Width::Half, "b16", "%cv_h"),
    (Width::Word, "b32", "%cv_w"),
    (Width::Double, "b64", "%cv_d"),
    (Width::Quad, "b128", "%cv_q"),
];

impl Width {
    pub fn ty(self) -> &'static str {
        WIDTHS[self as usize].1
    }
}

pub struct Registers {
    single: FxHashMap<String, Width>,
    ranges: FxHashMap<String, Width>,
    added: [u32; WIDTHS.len()],
}

fn declared(function: &Function) -> impl Iterator<Item = &Variable> {
    let all = function.declarations().chain(&function.params).chain(&function.returns);
    all.filter(|variable| variable.space == Space::Reg)
}

impl Registers {
    /// Fails where one is a vector, which no pass follows.
    pub fn of(function: &Function) -> Result<Self, Unsupported> {
        match declared(function).find(|register| register.lanes > 1) {
            Some(vector) => Err(Unsupported(format!("`{}` is a vector register", vector.name))),
            None => Ok(Self::scalars(function)),
        }
    }

    pub(super) fn scalars(function: &Function) -> Self {
        let ranges = WIDTHS.iter().map(|(width, _, prefix)| (prefix.to_string(), *width)).collect();
        let mut registers = Self { single: FxHashMap::default(), ranges, added: [0; WIDTHS.len()] };
        for register in declared(function).filter(|register| register.lanes == 1) {
            let width = match type_size(&register.ty) {
                None => Width::Predicate,
                Some(size) => WIDTHS[1 + size.ilog2() as usize].0,
            };
            let names = if register.range.is_some() {
                &mut registers.ranges
            } else {
                &mut registers.single
            };
            names.insert(register.name.clone(), width);
        }
        registers
    }

    /// `None` for anything but an ordinary register.
    pub fn width(&self, name: &str) -> Option<Width> {
        let stem = name
            .trim_end_matches(|c: char| c.is_ascii_digit())
            .len()
            .max(name.len().saturating_sub(10));
        self.single
            .get(name)
            .or_else(|| (stem..name.len()).find_map(|end| self.ranges.get(name.get(..end)?)))
            .copied()
    }

    pub fn add(&mut self, width: Width) -> String {
        let count = &mut self.added[width as usize];
        *count += 1;
        format!("{}{}", WIDTHS[width as usize].2, *count - 1)
    }

    /// Declares the added registers.
    pub fn declarations(&self) -> String {
        let mut text = String::new();
        for ((_, ty, prefix), count) in
            WIDTHS.iter().zip(self.added).filter(|(_, count)| *count > 0)
        {
            _ = writeln!(text, ".reg .{ty} {prefix}<{count}>;");
        }
        text
    }
}
