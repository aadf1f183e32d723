//! What the making of twins needs again and again.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use cuvet_binary::closed::Linked;
use cuvet_sass::{Module, Routines};
use cuvet_wire::{CACHE_VARIABLE, INSTRUMENT_VARIABLE};
use rustc_hash::FxHashMap;

use super::cache::Cache;
use crate::driver::Cuda;
use crate::host::settings;
use crate::memory::Tracker;

/// What `--instrument` asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choice {
    Auto,
    Ptx,
    Sass,
}

/// A device's routines, or why patches failed their self-test on it.
type Proven = OnceLock<Result<Arc<Routines>, String>>;
/// The hashes of a module's entries, and its size.
type Parsed = (Vec<u128>, usize, Arc<Module>);

pub struct Compiler {
    pub cuda: &'static Cuda,
    pub tracker: &'static Tracker,
    pub choice: Choice,
    /// `--uninit` or `--races` will want twins that record their accesses.
    pub is_watching: bool,
    /// A launch that is proved safe runs without its twin.
    pub proves: bool,
    pub cache: Cache,
    pub agent_path: String,
    /// The machine code that was last unpacked, with its hash.
    pub unpacked: Mutex<Option<(u128, Arc<[u8]>)>>,
    /// By the path of each file that has loaded a module, the libraries of NVIDIA's in it.
    pub linked: Mutex<FxHashMap<String, Option<Arc<Linked>>>>,
    /// By device.
    pub routines: Mutex<FxHashMap<u32, Arc<Proven>>>,
    /// The last was used most recently.
    pub parsed: Mutex<VecDeque<Parsed>>,
}

impl Compiler {
    pub fn new(tracker: &'static Tracker, is_watching: bool) -> Self {
        let cuda = tracker.cuda;
        let asked = match settings::variable(INSTRUMENT_VARIABLE).and_then(|it| it.to_str()) {
            Some("ptx") => Choice::Ptx,
            Some("sass") => Choice::Sass,
            _ => Choice::Auto,
        };
        let agent_path = {
            let journal = &mut tracker.state().journal;
            journal.update_libraries();
            journal.unwinder.own_path().to_owned()
        };
        let root = settings::variable(CACHE_VARIABLE).map(Path::new);
        Self {
            cuda,
            tracker,
            choice: if cuda.is_simulated { Choice::Ptx } else { asked },
            proves: asked == Choice::Auto && !is_watching,
            is_watching,
            cache: Cache::new(root, agent_path.clone(), cuda.is_simulated),
            agent_path,
            unpacked: Mutex::default(),
            linked: Mutex::default(),
            routines: Mutex::default(),
            parsed: Mutex::default(),
        }
    }
}
