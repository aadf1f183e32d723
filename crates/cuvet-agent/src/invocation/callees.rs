//! For each of the agent's exports, the driver's function that it stands for.

use std::ffi::c_void;
use std::sync::{Mutex, OnceLock};

use cuvet_driver::{CU_STREAM_LEGACY, CU_STREAM_PER_THREAD, Row};
use cuvet_wire::newer::{MAX_UNKNOWN, UNKNOWN_CALLS_VARIABLE};
use rustc_hash::FxHashMap;

use super::call::Callee;
use crate::disguise;
use crate::host::settings;
use crate::sync::lock;

/// How much the agent cares for a call.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Interest {
    /// It goes straight to the driver.
    None,
    Failure,
    Effect,
}

/// The exports that one row of the table gives.
pub struct Export {
    pub row: Row,
    pub interest: Interest,
    /// The plain form, and the per-thread one if there is one.
    pub stubs: &'static [unsafe extern "C" fn()],
}

/// The agent's exports are numbered two to a row, the per-thread form second. Spare ones follow.
pub struct Callees {
    exports: &'static [Export],
    known: Vec<Callee>,
    /// From the driver's address of a function to the agent's.
    stubs: FxHashMap<usize, usize>,
    /// The calls with no row: those that the driver exports, and then those that the program has found.
    unknown: Box<[OnceLock<Callee>]>,
    adding: Mutex<()>,
    spare_stub: fn(usize) -> usize,
}

fn unknown(name: &'static str, address: Option<usize>) -> Callee {
    Callee { name, symbol: name, default_stream: CU_STREAM_LEGACY, address }
}

impl Callees {
    /// `spare_stub` gives the address of each spare export.
    pub fn new(
        exports: &'static [Export],
        spare_stub: fn(usize) -> usize,
        resolve: impl Fn(&str) -> Option<*const c_void>,
    ) -> Self {
        let (mut known, mut best) = (Vec::new(), FxHashMap::<usize, (Interest, usize)>::default());
        for &Export { row, interest, stubs } in exports {
            let forms = [("", CU_STREAM_LEGACY), (row.per_thread_suffix, CU_STREAM_PER_THREAD)];
            for (form, (suffix, default_stream)) in forms.into_iter().enumerate() {
                let symbol = [row.symbol, suffix].concat();
                let own = stubs.get(form).and_then(|_| resolve(&symbol));
                let address = own.map(|own| disguise::replacement(&symbol).unwrap_or(own) as usize);
                known.push(Callee {
                    name: row.name(),
                    symbol: row.symbol,
                    default_stream,
                    address,
                });
                // Two names may share a function, and the one with an effect must win.
                if let Some((own, address)) = own.map(|own| own as usize).zip(address)
                    && best.get(&own).is_none_or(|&(other, _)| interest >= other)
                {
                    let is_direct = interest == Interest::None;
                    best.insert(
                        own,
                        (interest, if is_direct { address } else { stubs[form] as usize }),
                    );
                }
            }
        }
        let stubs = best.into_iter().map(|(address, (_, stub))| (address, stub)).collect();
        let names = settings::variable(UNKNOWN_CALLS_VARIABLE).and_then(|names| names.to_str());
        let exported = names.unwrap_or_default().lines().map(|name| {
            OnceLock::from(unknown(name, resolve(name).map(|address| address as usize)))
        });
        let unknown =
            exported.chain(std::iter::repeat_with(OnceLock::new)).take(MAX_UNKNOWN).collect();
        Self { exports, known, stubs, unknown, adding: Mutex::default(), spare_stub }
    }

    /// By the number of an export.
    pub fn get(&self, number: usize) -> Option<&Callee> {
        self.known.get(number).or_else(|| self.unknown.get(number - self.known.len())?.get())
    }

    /// What to give the program for a function that the driver has found under this name. The driver
    /// picks the version, and its answer is matched by address, so a signature that is newer than the
    /// table is never decoded. `None` if there is no spare export left for such a one.
    pub fn stub(&self, name: &str, found: usize) -> Option<usize> {
        if let Some(&stub) = self.stubs.get(&found) {
            return Some(stub);
        }
        // Another version of a call that does nothing is taken to do nothing.
        let interest = self.versions(name).map(|(export, _)| export.interest).max();
        if interest.is_some_and(|interest| interest < Interest::Effect) {
            return Some(found);
        }
        self.add_unknown(name, found).map(self.spare_stub)
    }

    /// Gives the position among the spare exports of a function that has no row.
    fn add_unknown(&self, name: &str, address: usize) -> Option<usize> {
        let _alone = lock(&self.adding);
        let fits =
            |slot: &OnceLock<Callee>| slot.get().is_none_or(|it| it.address == Some(address));
        let position = self.unknown.iter().position(fits)?;
        self.unknown[position].get_or_init(|| unknown(name.to_owned().leak(), Some(address)));
        Some(position)
    }

    /// The agent's export of a call of which the driver has no version.
    pub fn stub_of_lacking(&self, name: &str) -> Option<usize> {
        let (first, _) = self.versions(name).next()?;
        let is_lacking = self.versions(name).all(|(_, callee)| callee.address.is_none());
        is_lacking.then_some(first.stubs[0] as usize)
    }

    fn versions(&self, name: &str) -> impl Iterator<Item = (&Export, &Callee)> {
        let rows = self.exports.iter().zip(self.known.iter().step_by(2));
        rows.filter(move |(_, callee)| callee.name == name)
    }
}
