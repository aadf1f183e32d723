//! Which parts of an array are current in which of its copies. Works on indices alone.

use super::ranges::RangeSet;
use std::ops::Range;

/// The most copies that an array has: one per space.
pub(super) const COPIES: usize = 4;

/// What an access may do with the elements.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    Read,
    Write,
    Overwrite,
}

/// One transfer or fill that a copy needs before an access.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Step {
    pub range: Range<usize>,
    /// The copy that has the values; without one the range is filled with zeros.
    pub source: Option<usize>,
}

/// Every index below the length is in `zeros`, or current in at least one copy.
#[derive(Debug, Default)]
pub(super) struct Coherence {
    current: [RangeSet; COPIES],
    /// What each copy has ever held of this array, as opposed to its memory's previous owner.
    filled: [RangeSet; COPIES],
    /// Never written. Zeros are made where they are needed rather than moved.
    zeros: RangeSet,
    len: usize,
}

impl Coherence {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_current(&self, copy: usize, range: &Range<usize>) -> bool {
        self.current[copy].covers(range)
    }

    /// The parts of `copy` that are current.
    pub fn current(&self, copy: usize) -> Vec<Range<usize>> {
        self.current_within(copy, &(0..self.len))
    }

    pub fn current_within(&self, copy: usize, range: &Range<usize>) -> Vec<Range<usize>> {
        self.current[copy].within(range)
    }

    /// The steps that make `range` of `copy` fit for an access. Lower copies are preferred sources.
    pub fn plan(&self, copy: usize, range: &Range<usize>, intent: Intent) -> Vec<Step> {
        let zero = |range| Step { range, source: None };
        if intent == Intent::Overwrite {
            return self.filled[copy].gaps(range).into_iter().map(zero).collect();
        }
        let mut steps = Vec::new();
        let mut missing = self.current[copy].gaps(range);
        let sources = self.current.iter().enumerate().map(|(source, set)| (Some(source), set));
        for (source, set) in [(None, &self.zeros)].into_iter().chain(sources) {
            let found = missing.iter().flat_map(|gap| set.within(gap));
            steps.extend(found.map(|range| Step { range, source }));
            missing = missing.iter().flat_map(|gap| set.gaps(gap)).collect();
        }
        debug_assert!(missing.is_empty());
        steps
    }

    /// The parts whose values would be lost with `copy`.
    pub fn only_in(&self, copy: usize) -> Vec<Range<usize>> {
        let others = self.current.iter().enumerate().filter(|&(other, _)| other != copy);
        let others = others.map(|(_, set)| set).chain([&self.zeros]);
        others.fold(self.current(copy), |parts, set| {
            parts.iter().flat_map(|part| set.gaps(part)).collect()
        })
    }

    pub fn mark_current(&mut self, copy: usize, range: &Range<usize>) {
        self.current[copy].insert(range);
        self.filled[copy].insert(range);
    }

    /// `range`, current in `copy`, is about to change there.
    #[inline]
    pub fn mark_written(&mut self, copy: usize, range: &Range<usize>) {
        self.zeros.remove(range);
        for (other, set) in self.current.iter_mut().enumerate() {
            if other != copy {
                set.remove(range);
            }
        }
    }

    /// `copy` has new memory, which holds its current parts and nothing else.
    pub fn mark_reallocated(&mut self, copy: usize) {
        self.filled[copy] = self.current[copy].clone();
    }

    pub fn forget(&mut self, copy: usize) {
        self.current[copy] = RangeSet::default();
        self.filled[copy] = RangeSet::default();
    }

    /// Added indices are zeros.
    pub fn resize(&mut self, len: usize) {
        let cut = len..self.len;
        self.current.iter_mut().for_each(|set| set.remove(&cut));
        self.zeros.remove(&cut);
        self.zeros.insert(&(self.len..len));
        self.len = len;
    }
}
