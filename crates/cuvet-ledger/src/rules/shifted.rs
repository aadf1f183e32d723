//! Which roots are noted as shifted on purpose.
//!
//! An overrun that runs on into the next buffer looks the same there. So a root that has a fault in
//! a launch gets no note for that launch, whether or not the fault is suppressed.

use std::collections::{HashMap, HashSet};

use crate::event::{DeviceFault, LaunchId};

const MAX_BLAMED: usize = 1 << 16;

#[derive(Default)]
pub(crate) struct ShiftedRoots {
    /// The kernel of each launch and root. A kernel sends such a note once for each site.
    noted: HashMap<(LaunchId, u64), String>,
    blamed: HashSet<(LaunchId, u64)>,
}

impl ShiftedRoots {
    pub fn note(&mut self, seen: &DeviceFault, kernel: &str) {
        if !self.is_blamed(seen) {
            self.noted.insert((seen.launch, seen.root), kernel.to_owned());
        }
    }

    pub fn blame(&mut self, fault: &DeviceFault) {
        if self.blamed.len() >= MAX_BLAMED {
            self.blamed.clear();
        }
        self.blamed.insert((fault.launch, fault.root));
        self.noted.remove(&(fault.launch, fault.root));
    }

    pub fn is_blamed(&self, seen: &DeviceFault) -> bool {
        self.blamed.contains(&(seen.launch, seen.root))
    }

    pub fn into_kernels(self) -> impl Iterator<Item = String> {
        self.noted.into_values()
    }
}
