//! An instruction's modifiers, sorted into types, spaces and the rest.

use super::opcode::Opcode;
use crate::ast::{Space, type_size};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Predicate,
    /// Untyped bits too.
    Unsigned,
    Signed,
    Float,
    BrainFloat,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    /// Of the whole value.
    pub bits: u32,
    /// Two 16-bit values side by side.
    pub is_pair: bool,
}

impl Type {
    /// `None` also for the formats that only matrices and conversions know, such as `tf32`.
    pub fn named(name: &str) -> Option<Self> {
        if name == "pred" {
            return Some(Self { kind: Kind::Predicate, bits: 1, is_pair: false });
        }
        let element = name.strip_suffix("16x2").map_or(name, |_| &name[..name.len() - 2]);
        let (bits, is_pair) = (8 * type_size(element)?, element != name);
        let kind = match element.trim_end_matches(|c: char| c.is_ascii_digit()) {
            "b" | "u" => Kind::Unsigned,
            "s" => Kind::Signed,
            "f" => Kind::Float,
            "bf" => Kind::BrainFloat,
            _ => return None,
        };
        Some(Self { kind, bits: bits << u32::from(is_pair), is_pair })
    }
}

/// Each list is in the order of the text.
#[derive(Clone, Debug, Default)]
pub struct Modifiers<'a> {
    pub types: Vec<Type>,
    pub spaces: Vec<Space>,
    /// The length of `.v2`, `.v4` or `.v8`.
    pub vector: Option<u32>,
    /// Those that are none of these, and that the instruction's [`Op`](super::Op) does not account for.
    pub options: Vec<&'a str>,
}

impl<'a> Modifiers<'a> {
    pub(super) fn of(opcode: Opcode, words: &'a [String]) -> Self {
        let mut own = Self::default();
        for word in words.iter().map(String::as_str) {
            match (Type::named(word), Space::named(word), word) {
                (Some(ty), ..) => own.types.push(ty),
                (_, Some(space), _) => own.spaces.push(space),
                (.., "v2") => own.vector = Some(2),
                (.., "v4") => own.vector = Some(4),
                (.., "v8") => own.vector = Some(8),
                _ if is_part_of_op(opcode, word) => {}
                _ => own.options.push(word),
            }
        }
        own
    }

    pub fn has(&self, option: &str) -> bool {
        self.options.contains(&option)
    }

    /// The size of a value of its last type, or of a vector of them.
    pub fn value_bytes(&self) -> Option<u32> {
        let ty = self.types.last().filter(|ty| ty.kind != Kind::Predicate)?;
        Some(ty.bits / 8 * self.vector.unwrap_or(1))
    }
}

/// Hints for the caches and for the compiler count too, as they change no result.
fn is_part_of_op(opcode: Opcode, word: &str) -> bool {
    use Opcode::*;
    const ORDERS: [&str; 8] =
        ["weak", "volatile", "mmio", "relaxed", "acquire", "release", "acq_rel", "sc"];
    const SCOPES: [&str; 5] = ["cta", "cluster", "gpu", "sys", "gl"];
    const CACHES: [&str; 8] = ["nc", "ca", "cg", "cs", "cv", "lu", "wb", "wt"];
    let is_order = || ORDERS.contains(&word) || SCOPES.contains(&word);
    let is_cache =
        || CACHES.contains(&word) || word.starts_with("L1::") || word.starts_with("L2::");
    match opcode {
        Ld | Ldu | St | Atom | Red => is_order() || is_cache(),
        Cp => is_cache() || ["async", "commit_group", "wait_group", "wait_all"].contains(&word),
        Fence | Membar => is_order(),
        Bar | Barrier => is_order() || ["warp", "arrive", "wait", "aligned"].contains(&word),
        Shfl => ["up", "down", "bfly", "idx"].contains(&word),
        Bra | Brx | Call | Ret => ["uni", "idx"].contains(&word),
        _ => false,
    }
}
