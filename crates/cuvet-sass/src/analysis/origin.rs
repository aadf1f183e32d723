//! Which pointers the high word of an address may have come from.
//!
//! Machine code has no types, so `pointer + offset` looks like `offset + pointer`. An origin lists
//! every argument and variable that was added in unscaled, and the host sees at each launch which
//! of them is a pointer.

use cuvet_abi::{Candidate, Term};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// Past this many, an origin is not worth telling from an unknown one.
const MAX_TERMS: usize = 8;

/// What was added in besides the terms.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Rest {
    /// Numbers that are no pointers.
    #[default]
    Numbers,
    /// What this instruction loaded when it last ran, in the pair that starts at this word.
    Loaded(u32, u8),
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origin {
    /// In order. A variable is numbered by its symbol in the module.
    pub terms: SmallVec<[Term; 2]>,
    pub rest: Rest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OriginId(u32);

impl OriginId {
    pub const NUMBER: Self = Self(0);
    pub const UNKNOWN: Self = Self(1);
}

/// Keeps each origin once, so that a register's is a small number.
pub struct Origins {
    all: Vec<Origin>,
    ids: FxHashMap<Origin, OriginId>,
}

impl Default for Origins {
    fn default() -> Self {
        let mut origins = Self { all: Vec::new(), ids: FxHashMap::default() };
        origins.only(Rest::Numbers);
        origins.only(Rest::Unknown);
        origins
    }
}

impl std::ops::Index<OriginId> for Origins {
    type Output = Origin;

    fn index(&self, OriginId(index): OriginId) -> &Origin {
        &self.all[index as usize]
    }
}

impl Origins {
    fn id(&mut self, origin: Origin) -> OriginId {
        *self.ids.entry(origin).or_insert_with_key(|origin| {
            self.all.push(origin.clone());
            OriginId(self.all.len() as u32 - 1)
        })
    }

    pub fn only(&mut self, rest: Rest) -> OriginId {
        self.id(Origin { terms: SmallVec::new(), rest })
    }

    pub fn of(&mut self, candidate: Candidate) -> OriginId {
        let terms = [Term { candidate, is_certain: true }].into_iter().collect();
        self.id(Origin { terms, rest: Rest::Numbers })
    }

    /// `is_certain` is given whether each side has the term for certain, if it has it at all.
    fn merge(
        &mut self,
        a: OriginId,
        b: OriginId,
        rest: Rest,
        is_certain: fn([Option<bool>; 2]) -> bool,
    ) -> OriginId {
        let (a, b) = (&self[a].terms, &self[b].terms);
        let has = |terms: &[Term], candidate| {
            terms.iter().find(|it| it.candidate == candidate).map(|it| it.is_certain)
        };
        let merged = |&Term { candidate, .. }: &Term| Term {
            candidate,
            is_certain: is_certain([has(a, candidate), has(b, candidate)]),
        };
        let mut terms: SmallVec<_> = a.iter().chain(b).map(merged).collect();
        terms.sort();
        terms.dedup();
        if terms.len() > MAX_TERMS {
            // The first are kept, so that repeating this ends.
            terms.truncate(MAX_TERMS);
            terms.iter_mut().for_each(|term: &mut Term| term.is_certain = false);
            return self.id(Origin { terms, rest: Rest::Unknown });
        }
        self.id(Origin { terms, rest })
    }

    pub fn sum(&mut self, a: OriginId, b: OriginId) -> OriginId {
        let rest = match (self[a].rest, self[b].rest) {
            _ if a == OriginId::NUMBER => return b,
            _ if b == OriginId::NUMBER => return a,
            (rest, Rest::Numbers) | (Rest::Numbers, rest) => rest,
            _ => Rest::Unknown,
        };
        // A doubtful term may have been subtracted, and so cancel a certain one.
        self.merge(a, b, rest, |sides| !sides.contains(&Some(false)))
    }

    /// The origin of a value that is one or the other.
    pub fn join(&mut self, a: OriginId, b: OriginId) -> OriginId {
        if a == b {
            return a;
        }
        let rest = if self[a].rest == self[b].rest { self[a].rest } else { Rest::Unknown };
        self.merge(a, b, rest, |sides| sides == [Some(true); 2])
    }

    /// For a value that is subtracted, or that may have been replaced.
    pub fn doubted(&mut self, own: OriginId) -> OriginId {
        self.join(own, OriginId::NUMBER)
    }

    /// For a value that no longer comes from the last run of its load in this thread.
    pub fn outdated(&mut self, own: OriginId) -> OriginId {
        match self[own].rest {
            Rest::Loaded(..) => self.id(Origin { rest: Rest::Unknown, ..self[own].clone() }),
            _ => own,
        }
    }
}
