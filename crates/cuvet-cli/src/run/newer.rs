//! Gives the agent the exports of a newer driver, and of NVIDIA's libraries. See [`cuvet_wire::newer`].

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use cuvet_driver::{ROWS, Row};
use cuvet_operands::MAX_FUNCTIONS;
use cuvet_wire::newer::*;
use object::{Object, ObjectSymbol, ReadCache, SymbolKind};

use super::jumps::{self, Jump};
use crate::cache;
use crate::failure::{Context, Failure};

fn symbols(row: &Row) -> [String; 2] {
    [row.symbol.to_owned(), format!("{}{}", row.symbol, row.per_thread_suffix)]
}

/// The names of the calls that a driver's file exports.
fn calls_in(driver: &Path) -> Result<BTreeSet<String>, Box<dyn std::error::Error>> {
    let data = ReadCache::new(std::fs::File::open(driver)?);
    let file = object::File::parse(&data)?;
    let functions =
        file.dynamic_symbols().filter(|it| it.is_definition() && it.kind() == SymbolKind::Text);
    let is_call = |name: &&str| {
        name.strip_prefix("cu").is_some_and(|rest| rest.starts_with(char::is_uppercase))
    };
    Ok(functions.filter_map(|it| it.name().ok()).filter(is_call).map(str::to_owned).collect())
}

/// Writes the library, tells the agent, and gives the library's folder.
/// The simulated device gets every call that has a row, so that the use of one is reported.
pub fn provide(driver: Option<&Path>, command: &mut Command) -> Result<PathBuf, Failure> {
    let mut calls = match driver {
        Some(driver) => calls_in(driver).context(format!("cannot read {}", driver.display()))?,
        None => ROWS.iter().flat_map(symbols).collect(),
    };
    let mut jumps = Vec::new();
    for row in ROWS {
        for name in symbols(row) {
            if calls.remove(&name) && row.since > LAST_EXPORTED_RELEASE {
                jumps.push(Jump {
                    target: format!("{PREFIX}{name}"),
                    offset: 0,
                    name,
                    version: None,
                });
            }
        }
    }
    if calls.len() > MAX_UNKNOWN {
        return Err(Failure::new(format!(
            "the driver has {} calls that this cuvet does not know, and it can pass on \
             {MAX_UNKNOWN}; install a newer cuvet",
            calls.len()
        )));
    }
    command
        .env(UNKNOWN_CALLS_VARIABLE, Vec::from_iter(calls.iter().map(String::as_str)).join("\n"));
    for (position, name) in calls.into_iter().enumerate() {
        jumps.push(Jump {
            name,
            version: None,
            target: SPARES.to_owned(),
            offset: position * SPARE_BYTES,
        });
    }
    for (position, function) in cuvet_operands::functions().iter().enumerate() {
        // The simulated device's cuBLAS has no versions. NCCL has none either, and gets no export.
        let is_plain = driver.is_none() && function.symbol.starts_with("cublas");
        let versions = function.versions().iter().map(|it| it.to_str().ok());
        for (table, version) in
            [None].into_iter().chain(versions).enumerate().skip(usize::from(!is_plain))
        {
            let (name, target) = (function.symbol.clone(), LIBRARY_CALLS.to_owned());
            jumps.push(Jump {
                name,
                version,
                target,
                offset: (table * MAX_FUNCTIONS + position) * SPARE_BYTES,
            });
        }
    }
    let library = jumps::library(&jumps);
    let folder = cache::library_entry(&cache::digest(&library))?;
    cache::install(&folder.join(LIBRARY), &library)?;
    Ok(folder)
}
