//! Finds the value of each of a twin's roots among a launch's arguments.
//!
//! PTX says which argument a root is. Machine code has no types, and gives only the values that
//! were added up to make an address. Which of them is the pointer shows at the launch.

use cuvet_abi::{Candidate, Plan};
use smallvec::SmallVec;

use crate::memory::Buffers;

/// No allocation lies outside this, and few offsets lie in it.
pub(super) const ADDRESSES: std::ops::Range<u64> = 1 << 32..1 << 55;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pointer {
    pub address: u64,
    /// Addresses come from this pointer for certain, and so are held to its buffer.
    pub is_sure: bool,
}

#[derive(Clone, Copy)]
enum Value {
    /// At this offset in the arguments.
    Argument(usize),
    Fixed(u64),
}

/// One root.
pub struct Sum {
    /// Each with whether it is added on every path.
    terms: SmallVec<[(Value, bool); 2]>,
    /// Something else, such as a loaded value, may be the pointer.
    is_open: bool,
}

impl Sum {
    /// Those of a plan, given the offset and size of each parameter and the address of each symbol.
    /// `None` if a root lies in no parameter.
    pub fn all(plan: &Plan, parameters: &[(u32, u32)], symbols: &[u64]) -> Option<Vec<Self>> {
        let typed = plan.roots.iter().map(|&(index, offset)| {
            let (start, _) =
                parameters.get(index as usize).filter(|(_, size)| offset + 8 <= *size)?;
            let only = (Value::Argument((start + offset) as usize), true);
            Some(Self { terms: [only].into_iter().collect(), is_open: false })
        });
        let value = |candidate| match candidate {
            Candidate::Argument(offset) => Value::Argument(usize::from(offset)),
            Candidate::Variable(symbol) => Value::Fixed(symbols[symbol as usize]),
        };
        let untyped = plan.sums.iter().map(|sum| {
            let terms = sum.terms.iter().map(|term| (value(term.candidate), term.is_certain));
            Some(Self { terms: terms.collect(), is_open: sum.is_open })
        });
        typed.chain(untyped).collect()
    }

    pub fn pointer(&self, arguments: &[u8], buffers: &Buffers) -> Pointer {
        self.choose(arguments, |address| buffers.is_known(address))
    }

    fn choose(&self, arguments: &[u8], is_known: impl Fn(u64) -> bool) -> Pointer {
        let read = |&(value, is_sure): &(Value, bool)| {
            let address = match value {
                Value::Argument(offset) => arguments
                    .get(offset..)
                    .and_then(<[u8]>::first_chunk)
                    .map_or(0, |it| u64::from_le_bytes(*it)),
                Value::Fixed(address) => address,
            };
            Pointer { address, is_sure }
        };
        if let ([only @ (_, true)], false) = (&self.terms[..], self.is_open) {
            return read(only);
        }
        let values = self.terms.iter().map(read);
        let mut large: SmallVec<[_; 4]> =
            values.clone().filter(|it| ADDRESSES.contains(&it.address)).collect();
        let guess = Pointer { address: large.first().map_or(0, |it| it.address), is_sure: false };
        // A base that is shifted out of its buffer is the pointer only if nothing else can be.
        let mut has_rival = false;
        if large.len() > 1 || self.is_open {
            large.retain(|it| {
                let is_kept = is_known(it.address);
                has_rival |= !is_kept && !it.is_sure;
                is_kept
            });
        }
        match large[..] {
            // One that is added only on some paths is still the only pointer on any.
            [only] => Pointer { is_sure: only.is_sure || !(self.is_open || has_rival), ..only },
            [first, ..] => Pointer { is_sure: false, ..first },
            [] => guess,
        }
    }
}

/// How far a word among the arguments may reach, if it is a pointer.
pub fn listed_end(word: u64, buffers: &Buffers, device: u32, is_open_world: bool) -> Option<u64> {
    if !ADDRESSES.contains(&word) {
        return None;
    }
    match buffers.containing(word) {
        Some((_, buffer)) => buffers.is_reachable(&buffer, device).then_some(buffer.end),
        None => (is_open_world && !buffers.is_known(word)).then_some(ADDRESSES.end),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const A: u64 = 0x7f00_0000_0000;
    const B: u64 = 0x7f00_0020_0000;
    const NOWHERE: u64 = 5 << 32;

    /// Each term is a value, and whether it is always added.
    fn chosen(terms: &[(u64, bool)], is_open: bool) -> (u64, bool) {
        let arguments = Vec::from_iter(terms.iter().flat_map(|(value, _)| value.to_le_bytes()));
        let terms =
            terms.iter().enumerate().map(|(index, term)| (Value::Argument(8 * index), term.1));
        let pointer =
            Sum { terms: terms.collect(), is_open }.choose(&arguments, |it| [A, B].contains(&it));
        (pointer.address, pointer.is_sure)
    }

    #[test]
    fn the_one_pointer_among_offsets_is_sure() {
        assert_eq!(chosen(&[(64, true), (A, true), (-8i64 as u64, false)], true), (A, true));
        assert_eq!(chosen(&[(NOWHERE, true), (A, true)], false), (A, true));
        assert_eq!(chosen(&[(64, true), (NOWHERE, true)], false), (NOWHERE, true));
        assert_eq!(chosen(&[(0, true)], false), (0, true));
        assert_eq!(chosen(&[(0, false), (A, false)], false), (A, true));
    }

    #[test]
    fn any_other_is_a_guess() {
        assert_eq!(chosen(&[(A, true), (B, false)], true), (A, false));
        assert_eq!(chosen(&[(A, false), (64, true)], true), (A, false));
        assert_eq!(chosen(&[(NOWHERE, true)], true), (NOWHERE, false));
        assert_eq!(chosen(&[(64, true)], true), (0, false));
        assert_eq!(chosen(&[(NOWHERE, false), (A, false)], false), (A, false));
    }
}
