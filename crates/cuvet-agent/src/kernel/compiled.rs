//! A twin as the cache keeps it: ready to load, whichever instrumenter made it.

use std::collections::BTreeMap;

use cuvet_abi::Plan;
use cuvet_ptx::check::Pointers;
use cuvet_sass::{Patched, UnboundedStack};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Compiled {
    pub code: Code,
    pub plan: Plan,
    /// Offset and size, for a driver too old to say.
    pub parameters: Vec<(u32, u32)>,
    pub stack: Option<StackNeed>,
}

#[derive(Serialize, Deserialize)]
pub enum Code {
    /// Compiled from rewritten PTX. `pointers` are for a module that was loaded without a function
    /// table, and `None` if some cannot be known.
    Rewritten {
        #[serde(with = "serde_bytes")]
        image: Vec<u8>,
        pointers: Option<Pointers>,
    },
    Patched(Box<Patched>),
}

/// How much real stack the twin needs, given how much the program's own frames may use.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct StackNeed {
    /// One of each of the program's frames, which the driver always provides for.
    least_budget: u32,
    growth: f32,
    fixed: u32,
}

/// What the driver's own functions may take.
const STACK_MARGIN: u32 = 256;

impl StackNeed {
    /// From each function's frame in the original and in a rewritten twin.
    pub fn new(native: &BTreeMap<String, u32>, twin: &BTreeMap<String, u32>) -> Self {
        let of_twin = |name: &String| twin.get(name).copied().unwrap_or(0);
        // Functions that the compiler inlined in the original may recur with any of the others.
        let inlined: u32 =
            native.iter().filter(|(_, size)| **size == 0).map(|(name, _)| of_twin(name)).sum();
        let framed = native.iter().filter(|(_, size)| **size > 0);
        let growth = framed
            .map(|(name, size)| (of_twin(name) + inlined) as f32 / *size as f32)
            .fold(1.0, f32::max);
        Self {
            least_budget: native.values().sum(),
            growth,
            fixed: twin.values().sum::<u32>() + STACK_MARGIN,
        }
    }

    /// What the checks allow the program's frames, and the real limit that this takes.
    pub fn for_limit(&self, limit: u32) -> (u32, u32) {
        let budget = limit.max(self.least_budget);
        (budget, ((budget as f32 * self.growth) as u32).saturating_add(self.fixed))
    }
}

impl From<UnboundedStack> for StackNeed {
    fn from(UnboundedStack { frames, extra }: UnboundedStack) -> Self {
        Self { least_budget: frames, growth: 1.0, fixed: extra + STACK_MARGIN }
    }
}
