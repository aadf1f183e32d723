//! Follows paths through blocks and loops.

use std::collections::BTreeMap;

use super::invariants::{Course, Invariants, distance};
use super::join::join;
use super::value::{Path, Value};
use super::walker::{Walked, Walker};
use crate::launch::Outcome;
use crate::slice::{BlockId, Loop, Step};
use crate::solver::{Range, gcd};

/// A loop that halves or doubles a 32-bit number ends within this many iterations.
const MAX_UNROLLED: usize = 33;
/// While a loop is guessed at, each of its registers may have moved this far.
const GUESSED_MOVES: Range = Range { low: -(1 << 40), high: 1 << 40 };

/// By the block that each leads to.
type Paths = BTreeMap<BlockId, Path>;

impl Walker<'_> {
    /// Walks from `first` up to `end`. Gives the paths that leave those blocks, or return to the first.
    /// If that is a loop's header, this is one iteration.
    pub fn walk(&mut self, first: BlockId, end: BlockId, entry: Path) -> Walked<Paths> {
        let mut paths = Paths::new();
        self.block(first, entry, &mut paths)?;
        while let Some(id) = paths.range(first + 1..end).next().map(|(id, _)| *id)
            && let Some(path) = paths.remove(&id)
        {
            match &self.slice.blocks[id as usize].heads {
                None => self.block(id, path, &mut paths)?,
                Some(own) => {
                    for (target, exit) in self.whole_loop(id, own, path)? {
                        self.add_path(&mut paths, target, exit);
                    }
                }
            }
        }
        Ok(paths)
    }

    fn add_path(&mut self, paths: &mut Paths, target: BlockId, mut path: Path) {
        if let Some(other) = paths.remove(&target) {
            path = join(&mut self.symbols, other, path);
        }
        paths.insert(target, path);
    }

    fn block(
        &mut self,
        id: BlockId,
        Path { mut facts, values }: Path,
        paths: &mut Paths,
    ) -> Walked<()> {
        let (slice, block) = (self.slice, &self.slice.blocks[id as usize]);
        if !self.symbols.spend(1 + block.steps.len() + values.len() / 4) {
            return Err(Outcome::OutOfFuel);
        }
        for (&register, value) in block.live.iter().zip(values) {
            self.registers[register as usize] = value;
        }
        for step in &block.steps {
            match *step {
                Step::Assign(result, operator, operands) => {
                    let bits = slice.widths[result as usize];
                    self.registers[result as usize] =
                        self.evaluate(&mut facts, operator, operands, bits);
                }
                Step::Check { guard, access, .. }
                    if self.is_guessing || self.check(&mut facts, guard, access) => {}
                Step::Check { .. } if self.symbols.fuel() == 0 => return Err(Outcome::OutOfFuel),
                Step::Check { instruction, .. } => return Err(Outcome::Unproved { instruction }),
            }
        }
        for &(guard, target) in &block.edges {
            let mut facts = facts.clone();
            if let Some(condition) = guard.map(|guard| self.condition(guard)) {
                if !facts.assume(&self.symbols, &condition) {
                    continue;
                }
                if self.is_guessing {
                    facts.push(condition, 0..0);
                }
            }
            let live = slice.blocks[target as usize].live.iter();
            let values = live.map(|&register| self.registers[register as usize].clone()).collect();
            self.add_path(paths, target, Path { facts, values });
        }
        Ok(())
    }

    /// Gives the paths that leave the loop.
    fn whole_loop(&mut self, header: BlockId, own: &Loop, entry: Path) -> Walked<Paths> {
        let mut invariants = self.guess(header, own, &entry)?;
        let has_constant_start = |&(place, _, course): &(usize, u8, Course)| {
            course == Course::Any
                && entry.values[place].parts().is_some_and(|(_, it)| it.terms.is_empty())
        };
        let is_unrolled_first = invariants.courses.iter().any(has_constant_start);
        if is_unrolled_first
            && let Some(exits) = self.unroll(header, own.end, &entry, &mut invariants)?
        {
            return Ok(exits);
        }
        match self.summarize(header, own.end, &entry, &mut invariants) {
            Err(failure @ Outcome::Unproved { .. }) if !is_unrolled_first => {
                self.unroll(header, own.end, &entry, &mut invariants)?.ok_or(failure)
            }
            result => result,
        }
    }

    fn guess(&mut self, header: BlockId, own: &Loop, entry: &Path) -> Walked<Invariants> {
        let live = &self.slice.blocks[header as usize].live;
        let with_bits =
            |&place: &u32| (place as usize, self.slice.widths[live[place as usize] as usize]);
        let carried = Vec::from_iter(own.carried.iter().map(with_bits));
        let (mut first, oldest) = (entry.clone(), self.symbols.next());
        for &(place, bits) in &carried {
            let moved = self.symbols.add(GUESSED_MOVES);
            let start = entry.values[place].parts().filter(|_| bits > 1);
            let value = start.and_then(|(base, start)| Some(Value::new(base, start.plus(&moved)?)));
            first.values[place] = value.unwrap_or_default();
        }
        let was_guessing = std::mem::replace(&mut self.is_guessing, true);
        let paths = self.walk(header, own.end, first.clone());
        self.is_guessing = was_guessing;
        // A loop that never comes round moves nothing.
        Ok(Invariants::guess(&carried, oldest, &first, paths?.get(&header).unwrap_or(&first)))
    }

    /// Walks all iterations as one, until the invariants that this assumes are inductive.
    fn summarize(
        &mut self,
        header: BlockId,
        end: BlockId,
        entry: &Path,
        invariants: &mut Invariants,
    ) -> Walked<Paths> {
        loop {
            let (path, iteration) = invariants.any_iteration(self, entry);
            let mut exits = self.walk(header, end, path)?;
            let next = exits.remove(&header).filter(|_| !self.is_guessing);
            if next.is_none_or(|next| invariants.keep_inductive(self, entry, &iteration, &next)) {
                return Ok(exits);
            }
        }
    }

    /// Walks one iteration after another. If the loop does not end soon, this gives `None`, and guesses
    /// that a register which is no counter stays among the values that it has had.
    fn unroll(
        &mut self,
        header: BlockId,
        end: BlockId,
        entry: &Path,
        invariants: &mut Invariants,
    ) -> Walked<Option<Paths>> {
        let (mut path, mut exits) = (entry.clone(), Paths::new());
        let mut seen = vec![Some((0, Range::new(0, 0))); invariants.courses.len()];
        for _ in 0..MAX_UNROLLED {
            let mut own = self.walk(header, end, path)?;
            let next = own.remove(&header);
            own.into_iter().for_each(|(target, exit)| self.add_path(&mut exits, target, exit));
            let Some(next) = next else { return Ok(Some(exits)) };
            for (seen, &(place, bits, _)) in seen.iter_mut().zip(&invariants.courses) {
                let moved = distance(&entry.values[place], &next.values[place], bits, &next.facts);
                *seen = seen.zip(moved).and_then(|((stride, range), moved)| {
                    let moves = next.facts.range(&self.symbols, &moved)?;
                    Some((gcd(stride, moved.divisor()), range.hull(moves)))
                });
            }
            path = next;
        }
        for (seen, (_, _, course)) in seen.into_iter().zip(&mut invariants.courses) {
            if let (Some((stride @ 1.., range)), Course::Any) = (seen, *course) {
                *course = Course::Stays {
                    stride,
                    range: Range::new(range.low / stride, range.high / stride),
                };
            }
        }
        Ok(None)
    }
}
