//! Gathers a region's accesses into the runs of bytes that are marked together.

use super::Mark;
use super::abi::LONGEST_PLACE;
use crate::ast::Guard;
use crate::check::region::Check;

pub struct Place<'a> {
    pub base: &'a str,
    pub guard: Option<&'a Guard>,
    pub first: i64,
    pub end: i64,
    pub mark: Mark,
}

impl Place<'_> {
    fn is_beside(&self, other: &Place) -> bool {
        let key = |it: &Place| (it.mark.root, it.mark.size);
        (self.base, self.guard, key(self)) == (other.base, other.guard, key(other))
    }
}

pub fn places(checks: &[(Check, Option<Guard>)]) -> Vec<Place<'_>> {
    let mut places: Vec<_> = (checks.iter())
        .filter_map(|(check, guard)| {
            let (mark, first) = (check.mark?, check.offset);
            let end = first + i64::from(mark.size);
            Some(Place { base: &check.base, guard: guard.as_ref(), first, end, mark })
        })
        .collect();
    places.sort_by_key(|place| (place.base, place.first));
    places.dedup_by(|next, last| {
        let is_same = next.is_beside(last) && next.first == last.first;
        if is_same {
            last.mark.kind |= next.mark.kind;
            last.mark.uses_value |= next.mark.uses_value;
        }
        is_same
    });
    places.dedup_by(|next, last| {
        // Only a root's accesses are known to be all in one span.
        let continues = next.is_beside(last)
            && (next.mark, next.first) == (last.mark, last.end)
            && next.mark.root.is_some()
            && next.end - last.first <= LONGEST_PLACE as i64;
        if continues {
            last.end = next.end;
        }
        continues
    });
    places
}
