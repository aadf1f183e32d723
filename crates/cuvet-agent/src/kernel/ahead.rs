//! Compiles watched twins before their kernels are launched, on the cores that would be idle.
//!
//! `torch.compile` loads all of a model's kernels and then launches them one by one, and each twin
//! takes seconds to compile. So while a launch waits for its own, those of the kernels that were looked
//! up next go into the cache. No thread outlives that launch's call.

use std::num::NonZero;
use std::sync::Mutex;
use std::thread;

use cuvet_driver::CUfunction;
use rustc_hash::FxHashSet;

use super::modules::Lookup;
use super::original::Original;
use super::registry::Kernels;
use super::selection::is_selected;
use crate::context::Context;
use crate::sync::lock;

/// Each may take several hundred MiB.
const MAX_THREADS: usize = 15;
/// The driver's compiler recurses deeply.
const STACK_BYTES: usize = 64 << 20;
/// How many later lookups are considered at a time.
const MAX_LOOKUPS: usize = 1024;

impl Kernels {
    /// `prepare` makes the twin of `function` with these flags.
    pub(super) fn compile_ahead<T>(
        &self,
        context: &Context,
        (function, flags): (CUfunction, u32),
        prepare: impl FnOnce() -> T,
    ) -> T {
        // While this is held, no module is unloaded.
        let Ok(mut visited) = self.compiled_ahead.try_lock() else { return prepare() };
        let visited = visited.entry(flags).or_default();
        let upcoming = self.upcoming(context, function, visited);
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let threads = (cores - 1).min(MAX_THREADS).min(upcoming.len());
        let unvisited = upcoming.into_iter().filter(|&(position, _)| visited.insert(position));
        let queue = Mutex::new(unvisited);
        let compile_one = || {
            let mut handles = std::iter::from_fn(|| Some(lock(&queue).next()?.1));
            handles.find_map(|handle| self.compile(context, handle, flags))
        };
        let work =
            || self.cuda.in_context(context.handle, || self.cuda.outside_capture(compile_one));
        thread::scope(|scope| {
            for _ in 0..threads {
                // A kernel that gets no thread is compiled at its launch.
                _ = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
            }
            prepare()
        })
    }

    /// The functions that follow this one among the lookups and have not been launched, each after its
    /// position. There are none if it has been dealt with itself.
    fn upcoming(
        &self,
        context: &Context,
        function: CUfunction,
        visited: &mut FxHashSet<usize>,
    ) -> Vec<(usize, usize)> {
        let modules = lock(&self.modules);
        let is_own = |it: &Lookup| matches!(it, Lookup::Handle(handle) if *handle == function.0);
        let Some(own) = modules.lookups.iter().rposition(is_own).filter(|&own| visited.insert(own))
        else {
            return Vec::new();
        };
        let is_wanted = |handle: usize| {
            let is_here = modules.handle(handle).is_some_and(|named| {
                !named.is_kernel && named.context == context.handle && is_selected(&named.name)
            });
            is_here && self.known(context, handle).is_none()
        };
        let later = modules.lookups.iter().enumerate().skip(own + 1).take(MAX_LOOKUPS);
        let wanted = later.filter_map(|(position, lookup)| match *lookup {
            Lookup::Handle(handle) if is_wanted(handle) => Some((position, handle)),
            _ => None,
        });
        wanted.collect()
    }

    /// `None` if the kernel is left alone. Most whose threads share no values need no such twin: they
    /// are cleared without probes, and recorded by marks.
    fn compile(&self, context: &Context, handle: usize, flags: u32) -> Option<()> {
        let named = lock(&self.modules).handle(handle)?.clone();
        let image = lock(&self.modules).image(named.owner).filter(|it| !it.is_closed())?;
        let (compiler, function, name) = (&self.compiler, CUfunction(handle), &named.name[..]);
        let device = self.cuda.devices().get(context.device as usize)?;
        let original = Original { compiler, image: &image, function, name, device };
        let entries = image.sources(compiler, original.built_for(), device.architecture);
        entries.first()?;
        let shares_values = || image.source(&entries).map(|source| source.has_private_values(name));
        let key = ("private values", image.hash(&entries), name);
        if !compiler.cache.get_or_make(key, shares_values).ok()? {
            return None;
        }
        original.rewrite(flags, false).ok().map(drop)
    }
}
