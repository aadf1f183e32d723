//! The proofs of one kernel, and when another is worth its time.

use serde::{Deserialize, Serialize};

use crate::launch::{Argument, Launch, Need, Outcome, Steps};
use crate::slice::Slice;

/// That of one attempt. It lasts about 30 ms, which is less than compiling the kernel's checks takes.
const MAX_FUEL: u64 = 300_000;
/// A kernel starts with this much credit, in units of fuel, and gains one at each launch.
const FIRST_CREDIT: i64 = 24_000;
/// What an attempt costs at least, so that a kernel whose launches all differ soon gets its checks.
const MIN_COST: u64 = 2_000;
const MAX_KEPT: usize = 32;
const MAX_SERIES: u32 = 1 << 24;

/// What is to be proved: a launch, and as many as possible of the series that it seems to be in.
#[derive(Clone, Debug, Hash)]
pub struct Attempt {
    launch: Launch,
    steps: Option<Steps>,
}

/// An attempt's result, which depends on nothing but it and the slice.
#[derive(Serialize, Deserialize)]
pub struct Found {
    /// The needs, and for how many later launches they serve.
    proved: Option<(Vec<Need>, u32)>,
    used_fuel: u64,
}

struct Proof {
    first: Launch,
    steps: Steps,
    later: u32,
    needs: Vec<Need>,
}

pub struct Proofs {
    /// The last was made most recently.
    kept: Vec<Proof>,
    /// The last launch that no proof covered, and its steps from the one before.
    missed: Option<(Launch, Option<Steps>)>,
    credit: i64,
}

impl Default for Proofs {
    fn default() -> Self {
        Self { kept: Vec::new(), missed: None, credit: FIRST_CREDIT }
    }
}

impl Proofs {
    pub fn is_empty(&self) -> bool {
        self.kept.is_empty()
    }

    /// Whether the launch is safe. `find` is asked if no proof covers it, and another is affordable.
    pub fn cover(&mut self, launch: &Launch, find: impl FnOnce(&Attempt) -> Found) -> bool {
        self.credit += 1;
        if self.kept.iter().rev().any(|proof| proof.covers(launch)) {
            return true;
        }
        if self.credit <= 0 {
            return false;
        }
        let (last, earlier_steps) = self.missed.take().unzip();
        let steps = last.and_then(|last| last.steps_to(launch));
        let is_series =
            steps == earlier_steps.flatten() && steps.as_ref().is_some_and(Steps::moves);
        self.missed = Some((launch.clone(), steps.clone()));
        let attempt = Attempt { launch: launch.clone(), steps: steps.filter(|_| is_series) };
        let Found { proved, used_fuel } = find(&attempt);
        self.credit -= used_fuel.max(MIN_COST) as i64;
        let Some((needs, later)) = proved else {
            // A kernel that fails once mostly fails again.
            self.credit = self.credit.min(0) - FIRST_CREDIT;
            return false;
        };
        if self.kept.len() == MAX_KEPT {
            self.kept.remove(0);
        }
        self.kept.push(Proof {
            first: attempt.launch,
            steps: attempt.steps.unwrap_or_default(),
            later,
            needs,
        });
        true
    }
}

impl Attempt {
    pub fn run(&self, slice: &Slice) -> Found {
        let (mut fuel, steps) = (MAX_FUEL, self.steps.clone().unwrap_or_default());
        let mut prove = |later| match slice.prove(&self.launch, (&steps, later), &mut fuel) {
            Outcome::Proved(needs) => Some((needs, later)),
            _ => None,
        };
        // A series ends at the latest when its grid does.
        let ends = self.launch.grid.iter().zip(steps.grid).filter(|(_, step)| *step < 0);
        let longest =
            ends.map(|(&size, step)| (i64::from(size.saturating_sub(1)) / -step) as u32).min();
        let mut proved = longest.and_then(&mut prove);
        let mut too_many = if self.steps.is_some() { longest.unwrap_or(MAX_SERIES) } else { 0 };
        if proved.is_none() {
            proved = prove(0);
        }
        // The length grows eightfold until a proof fails, and is then bisected.
        while let Some((_, later)) = proved
            && later + 1 < too_many
        {
            let tried = (later.saturating_mul(8).max(2)).min(later.midpoint(too_many));
            match prove(tried) {
                None => too_many = tried,
                longer => proved = longer,
            }
        }
        Found { proved, used_fuel: MAX_FUEL - fuel }
    }
}

impl Steps {
    fn moves(&self) -> bool {
        self.grid.iter().chain(&self.arguments).any(|&step| step != 0)
    }
}

impl Launch {
    /// How much each size of the grid and each argument has grown, if nothing else differs but where
    /// the pointers point.
    fn differences<'a>(&'a self, next: &'a Self) -> impl Iterator<Item = Option<i64>> + Clone + 'a {
        let is_alike = self.block == next.block && self.shared_bytes == next.shared_bytes;
        let grid = self.grid.iter().zip(next.grid);
        let grid =
            grid.map(move |(&own, next)| is_alike.then_some(i64::from(next) - i64::from(own)));
        grid.chain(self.arguments.iter().zip(&next.arguments).map(|pair| match pair {
            (Argument::Number(own), Argument::Number(next)) => next.checked_sub(*own),
            (Argument::Pointer(_), Argument::Pointer(_)) => Some(0),
            _ => None,
        }))
    }

    fn steps_to(&self, next: &Self) -> Option<Steps> {
        let all = self.differences(next).collect::<Option<Vec<_>>>()?;
        let (grid, arguments) = all.split_first_chunk()?;
        Some(Steps { grid: *grid, arguments: arguments.to_vec() })
    }
}

impl Proof {
    fn covers(&self, launch: &Launch) -> bool {
        let (own, is_alone) = (&self.first, self.later == 0);
        let mut arguments = launch.arguments.iter().zip(&own.arguments).zip(&self.needs);
        let are_alike = arguments.all(|(pair, need)| match pair {
            (Argument::Pointer(room), Argument::Pointer(_)) => need.is_met_by(room),
            (argument, first) => !is_alone || argument == first,
        });
        let shape = |it: &Launch| (it.grid, it.block, it.shared_bytes);
        are_alike && if is_alone { shape(own) == shape(launch) } else { self.has_in_series(launch) }
    }

    fn has_in_series(&self, launch: &Launch) -> bool {
        let steps = self.steps.grid.iter().chain(&self.steps.arguments).copied();
        let mut pairs = self.first.differences(launch).zip(steps);
        let moving = pairs.clone().find(|&(_, step)| step != 0);
        moving.and_then(|(difference, step)| difference?.checked_div(step)).is_some_and(|place| {
            (0..=self.later.into()).contains(&place)
                && pairs.all(|(difference, step)| {
                    difference.is_some() && difference == step.checked_mul(place)
                })
        })
    }
}
