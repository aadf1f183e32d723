//! A patched kernel, and what its host must do to load and launch it.

use cuvet_abi::Root;
use cuvet_abi::device::Kind;
use cuvet_abi::marks::Marking;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::patch::SHARED_SHIFT;
use crate::patch::frame::Parameters;

/// A place in the cubin that is to hold a variable's address, or half of it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Fixup {
    pub offset: usize,
    pub kind: u32,
    /// Its place among the plan's symbols.
    pub variable: usize,
    pub addend: i64,
}

/// The bank of `__constant__` variables, which must be copied from the original before each launch.
#[derive(Clone, Serialize, Deserialize)]
pub struct Constants {
    /// The name of each, and its offset in the bank.
    pub variables: Vec<(String, u64)>,
    pub bytes: u64,
}

/// The ends of the buffers of all that may be pointers among the arguments, each in its own place.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Mirror {
    pub(crate) words: usize,
    pub(crate) widest: u32,
}

impl Mirror {
    /// `end` gives the end of the buffer that a word points into.
    pub fn words(
        &self,
        arguments: &[u8],
        mut end: impl FnMut(u64) -> Option<u64>,
    ) -> impl Iterator<Item = u64> {
        let (widest, pointers) = (u64::from(self.widest), arguments.as_chunks().0.iter());
        let ends = pointers
            .map(move |&word| end(u64::from_le_bytes(word)).unwrap_or(0).wrapping_sub(widest));
        ends.chain(std::iter::repeat(widest.wrapping_neg())).take(self.words)
    }
}

/// The stack of a kernel whose depth is not known before it runs.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct UnboundedStack {
    /// One of each of its frames, for which the driver always provides.
    pub frames: u32,
    /// What the twin needs beyond the program's frames.
    pub extra: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Patched {
    #[serde(with = "serde_bytes")]
    pub(crate) cubin: Vec<u8>,
    pub(crate) fixups: Vec<Fixup>,
    pub constants: Option<Constants>,
    pub mirror: Option<Mirror>,
    /// For a twin that records its accesses.
    pub marking: Option<Marking>,
    pub stack: Option<UnboundedStack>,
    pub shared: SharedChecks,
    /// It indexes shared, local or constant memory that may hold several arrays, as if it were one.
    pub merges_arrays: bool,
    /// The offset and the size of each of the program's own parameters.
    pub parameters: Vec<(u32, u32)>,
}

impl Patched {
    /// The twin's module, given the address in the original module of each of the plan's symbols.
    pub fn cubin(&self, addresses: &[u64]) -> Vec<u8> {
        let mut cubin = self.cubin.clone();
        self.fixups.iter().for_each(|fixup| fixup.apply(&mut cubin, addresses[fixup.variable]));
        cubin
    }
}

/// What a twin compares its addresses in shared memory with.
#[derive(Clone, Serialize, Deserialize)]
pub struct SharedChecks {
    /// Where the block's own shared memory starts.
    pub(crate) start: u32,
    /// How many of the device's own bytes it may use before that, and after its own.
    pub(crate) margins: (u32, u32),
    pub(crate) spans: Vec<u32>,
}

impl SharedChecks {
    /// The first words of the twin's last parameter. The mirror and the windows follow.
    pub const WORDS: usize = Root::BYTES / 8 + Parameters::MAX_SPANS / 2;

    /// For a launch with this much static and dynamic shared memory.
    pub fn words(&self, static_bytes: u32, dynamic_bytes: u32) -> SmallVec<[u64; Self::WORDS]> {
        let low = self.start - self.margins.0;
        let high = (self.start + self.margins.1)
            .saturating_add(static_bytes)
            .saturating_add(dynamic_bytes)
            .min(1 << 23);
        let kind = if static_bytes == 0 { Kind::DynamicShared } else { Kind::Shared };
        let mut words = SmallVec::from_slice(
            &Root { address: 0, kind, low: low.into(), high: high.into() }.words(0),
        );
        // The first offset from `low` at which a span does not fit.
        let limit = |span: &u32| u64::from((high - low + 1).saturating_sub(*span) << SHARED_SHIFT);
        words.extend(
            self.spans.chunks(2).map(|two| limit(&two[0]) | two.get(1).map_or(0, limit) << 32),
        );
        words.resize(Self::WORDS, 0);
        words
    }
}
