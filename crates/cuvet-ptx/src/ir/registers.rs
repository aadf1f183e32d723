//! A function's registers, and the ones that the checks add.

use std::fmt::Write;

use cuvet_abi::Unsupported;
use rustc_hash::FxHashMap;

use crate::ast::{Function, Space, type_size};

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

impl Registers {
    pub fn of(function: &Function) -> Result<Self, Unsupported> {
        let ranges = WIDTHS.iter().map(|(width, _, prefix)| (prefix.to_string(), *width)).collect();
        let mut registers = Self { single: FxHashMap::default(), ranges, added: [0; WIDTHS.len()] };
        let all = function.declarations().chain(&function.params).chain(&function.returns);
        for register in all.filter(|variable| variable.space == Space::Reg) {
            let width = match type_size(&register.ty) {
                _ if register.lanes > 1 => {
                    return Err(Unsupported(format!("`{}` is a vector register", register.name)));
                }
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
        Ok(registers)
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
