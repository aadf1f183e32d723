//! Prefetch and advice, for part of any allocation. Only managed memory is mentioned to the driver.

use cuvet::{Advice, Location, Outcome, Space};

use crate::{Device, Error, RawStream, Result};

impl Device {
    pub fn prefetch(
        &self,
        start: u64,
        size: usize,
        to: Location,
        on: RawStream,
    ) -> Result<Outcome> {
        if let Some(outcome) = self.fixed_outcome(start, size, Some(to))? {
            return Ok(outcome);
        }
        self.context().prefetch(start, size, to, on).map(|()| Outcome::Moved)
    }

    pub fn advise(&self, start: u64, size: usize, advice: Advice) -> Result<Outcome> {
        let preferred = if let Advice::Prefer(side) = advice { Some(side) } else { None };
        if let Some(outcome) = self.fixed_outcome(start, size, preferred)? {
            return Ok(outcome);
        }
        self.context().advise(start, size, advice).map(|()| Outcome::Advised)
    }

    /// The outcome for memory that cannot move, or `None` if this can.
    fn fixed_outcome(
        &self,
        start: u64,
        size: usize,
        wanted: Option<Location>,
    ) -> Result<Option<Outcome>> {
        let holds_range = |found: &cuvet::AddressInfo| {
            found.device == *self.library() && size as u64 <= found.start + found.size - start
        };
        let Some(found) = cuvet::locate(start).filter(holds_range) else {
            return Err(Error::Argument(format!(
                "{size} bytes at {start:#x} are not inside a live allocation of this device"
            )));
        };
        Ok(match (found.space, wanted) {
            (Space::Shared, _) if size > 0 => None,
            (Space::Device, Some(Location::Device))
            | (Space::Host | Space::Pinned, Some(Location::Host)) => Some(Outcome::AlreadyThere),
            _ => Some(Outcome::DoesNotApply),
        })
    }
}
