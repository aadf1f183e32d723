//! Runs a slice on all of a launch's threads at once.

mod bitwise;
mod checks;
mod flow;
mod integers;
mod invariants;
mod join;
mod operators;
mod value;
mod walker;

use value::{Path, Value};
use walker::Walker;

use crate::launch::{Launch, Outcome, Steps};
use crate::slice::{BlockId, Slice};

impl Slice {
    /// Proves the launch and the `later` ones of its series. It takes what it uses from `fuel`, of
    /// which a unit lasts about a tenth of a microsecond.
    ///
    /// # Panics
    /// If the launch lacks an argument for a field.
    pub fn prove(&self, launch: &Launch, (steps, later): (&Steps, u32), fuel: &mut u64) -> Outcome {
        let mut walker = Walker::new(self, launch, (steps, later), *fuel);
        let values = vec![Value::Unknown; self.blocks[0].live.len()];
        let entry = Path { facts: walker.first_facts(), values };
        let result = walker.walk(0, self.blocks.len() as BlockId, entry);
        *fuel = walker.symbols.fuel();
        result.err().unwrap_or(Outcome::Proved(walker.needs))
    }
}
