//! A function's parameters, and what its name says of their types.

use crate::element::Element;

/// No function takes more integers and pointers than this.
pub const MAX_WORDS: usize = 32;

/// Marks a floating-point parameter, which is passed apart from the others and takes no word.
pub const FLOAT: char = '~';

#[derive(Debug)]
pub struct Parameter {
    pub name: &'static str,
    /// The position of the parameter that gives its `cudaDataType`, such as `Atype`.
    pub data_type: Option<usize>,
    /// The position of the one that gives its stride in a batch, such as `strideA`.
    pub stride: Option<usize>,
}

#[derive(Debug)]
pub struct Signature {
    /// One for each word.
    pub parameters: Vec<Parameter>,
    /// The [`key`] of each.
    keys: Vec<u64>,
    /// The letters of the precision in the name: `S`, or `HSS` for input, arithmetic and output.
    pub precision: &'static str,
    /// Its sizes and increments have 64 bits.
    pub is_wide: bool,
}

/// A number that stands for a name. Where a rule spells the name out, it is a constant.
#[inline]
fn key(name: &str) -> u64 {
    let (words, rest) = name.as_bytes().as_chunks();
    let rest = rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    words
        .iter()
        .fold(rest, |key, word| key.wrapping_mul(0x9E37_79B9_7F4A_7C15) ^ u64::from_le_bytes(*word))
}

impl Signature {
    pub fn new(name: &str, precision: &'static str, parameters: &'static str) -> Self {
        let names =
            Vec::from_iter(parameters.split_whitespace().filter(|it| !it.starts_with(FLOAT)));
        let joins = |whole: &str, start: &str, end: &str| {
            whole.split_at_checked(start.len()).is_some_and(|(first, rest)| {
                first.eq_ignore_ascii_case(start) && rest.eq_ignore_ascii_case(end)
            })
        };
        let find = |start, end| names.iter().position(|it| joins(it, start, end));
        let parameters = names.iter().map(|&name| Parameter {
            name,
            data_type: find(name, "type").or_else(|| find("dataType", name)),
            stride: find("stride", name),
        });
        let is_wide =
            name.ends_with("64") || name.starts_with("cusolverDnX") || name.contains("Xt");
        let keys = Vec::from_iter(names.iter().map(|name| key(name)));
        Self { parameters: parameters.collect(), keys, precision, is_wide }
    }

    #[inline]
    pub fn position(&self, name: &str) -> Option<usize> {
        let key = key(name);
        let position = self.keys.iter().position(|&it| it == key);
        debug_assert_eq!(position, self.parameters.iter().position(|it| it.name == name));
        position
    }

    pub fn input(&self) -> Option<Element> {
        Element::from_letter(self.precision.chars().next()?)
    }

    pub fn output(&self) -> Option<Element> {
        Element::from_letter(self.precision.chars().last()?)
    }
}
