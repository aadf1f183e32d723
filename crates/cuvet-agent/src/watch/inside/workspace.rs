//! Each context's memory for probes, which one launch at a time uses. Between launches it is all zeros.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use cuvet_abi::Root;
use cuvet_abi::inside::{HAS_WAITS, Outbox, Probed, SETUP_VARIABLE, SWEEP_PTX, Setup};
use cuvet_driver::*;
use cuvet_ledger::Limitation;
use cuvet_ledger::event::{Call, Event, KernelId, LaunchId};
use cuvet_ledger::inside::{InsideFault, Misstep};
use cuvet_ptx::check::inside::Prospect;

use super::hang::Waits;
use super::layout::{Layout, Needs, written_buffers};
use super::reports;
use crate::arena::Arena;
use crate::context::{Context, PerContext};
use crate::driver::{ask, tell};
use crate::kernel::{Kernel, Request, Shape, Twin};
use crate::memory::Tracker;
use crate::sync::lock;

const ROOM_ON_GPU: u64 = 8 << 30;
const SIMULATED_ROOM: u64 = 512 << 20;
const SWEEP_THREADS: u32 = 256;
const MAX_SWEEP_BLOCKS: u64 = 4096;

pub struct Inside {
    tracker: &'static Tracker,
    workspaces: PerContext<Workspace>,
    /// Those that the ledger has heard of.
    limitations: Mutex<BTreeSet<Limitation>>,
}

struct Workspace {
    arena: Mutex<Arena>,
    /// The address of an [`Outbox`] in pinned memory.
    outbox: u64,
    sweep: CUfunction,
    waits: Waits,
}

/// A launch whose probes have their memory.
pub struct Armed {
    workspace: Arc<Workspace>,
    layout: Layout,
    /// The address of the twin's setup.
    setup: u64,
    has_waits: bool,
    shape: Shape,
    stream: CUstream,
}

impl Inside {
    pub fn new(tracker: &'static Tracker) -> Self {
        Self { tracker, workspaces: PerContext::default(), limitations: Mutex::default() }
    }

    fn limit(&self, limitation: Limitation) {
        if lock(&self.limitations).insert(limitation.clone()) {
            self.tracker.limit(limitation);
        }
    }

    pub fn note_not_looked_into(&self, reason: &str) {
        self.limit(Limitation::NotLookedInto { reason: reason.into() });
    }

    /// Whether the launch needs probes, and its kernel may have them.
    pub fn needs_probes(&self, launch: &Request) -> bool {
        match launch.prospect() {
            Prospect::Refused(reason) => {
                self.note_not_looked_into(reason);
                false
            }
            Prospect::Probed => true,
            Prospect::Outlined(outline) => !launch.is_cleared_by(outline),
        }
    }

    /// For a kernel that runs without its probes. With `may_part_lanes`, it has them and must not use them.
    pub fn note_unwatched(&self, kernel: &Kernel, may_part_lanes: bool) {
        self.note_not_looked_into(match &kernel.twin {
            None => "they are unchecked",
            Some(_) if may_part_lanes => "they may rely on a warp's lanes staying together",
            Some(_) if !kernel.has_ptx => "they have no PTX",
            Some(_) => "compiling them with those checks failed, or could change their results",
        });
    }

    fn workspace(&self, context: &Arc<Context>) -> Result<Arc<Workspace>, DriverError> {
        let cuda = self.tracker.cuda;
        if let Some(known) = self.workspaces.get(context) {
            return Ok(known);
        }
        let outbox = self.tracker.allocate_own_pinned(size_of::<Outbox>())?;
        // SAFETY: that many bytes have just been allocated, and nothing else knows of them.
        unsafe { (outbox as *mut Outbox).write_bytes(0, 1) };
        let module = ask!(cuda, cuModuleLoadData(SWEEP_PTX.as_ptr().cast()))?;
        let sweep = ask!(cuda, cuModuleGetFunction(module, c"sweep".as_ptr()))?;
        let workspace =
            Workspace { arena: Mutex::default(), outbox, sweep, waits: Waits::new(self.tracker)? };
        Ok(self.workspaces.insert(context, workspace, |old| _ = lock(&old.arena).release(cuda)))
    }

    /// Frees the context's arena, which must not be in use. Says whether it had any memory.
    pub fn give_back(&self, context: &Context) -> bool {
        self.workspaces.get(context).is_some_and(|it| lock(&it.arena).release(self.tracker.cuda))
    }

    /// Queues what must come before a launch of `twin` with these roots. Without that, its probes do
    /// nothing. `finds_races` if it has any but those of `--uninit`.
    pub fn arm(
        &self,
        launch: &Request,
        twin: &Twin,
        roots: &[Root],
        finds_races: bool,
    ) -> Option<Armed> {
        let probed = twin.probed.as_ref()?;
        for omitted in &probed.omissions {
            self.limit(Limitation::LookedIntoPartly { omitted: omitted.clone() });
        }
        let armed = self.try_to_arm(launch, twin, probed, roots);
        if finds_races && armed.is_none() {
            self.note_not_looked_into("there was too little device memory for so large a grid");
        }
        let blocks = launch.shape.threads() / launch.shape.block_threads().max(1);
        if probed.follows_shared
            && armed.as_ref().is_none_or(|it| it.layout.written_blocks < blocks)
        {
            self.limit(Limitation::UninitSharedUnseen);
        }
        armed
    }

    fn try_to_arm(
        &self,
        launch: &Request,
        twin: &Twin,
        probed: &Probed,
        roots: &[Root],
    ) -> Option<Armed> {
        let (cuda, Request { context, shape, stream, .. }) = (self.tracker.cuda, *launch);
        let workspace = self.workspace(context).ok()?;
        let (setup, _) = cuda.variable(twin.module, SETUP_VARIABLE)?;
        let known = written_buffers(probed, roots);
        let is_anywhere = known.is_none();
        let written = known.unwrap_or_else(|| {
            let live = self.tracker.state().buffers.select(|_| true);
            live.into_iter().map(|(start, buffer)| (start, buffer.end)).collect()
        });
        let static_shared_bytes =
            cuda.attribute(twin.function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? as u64;
        let needs = Needs { probed, shape, static_shared_bytes, written: &written };
        let mut room = if cuda.is_simulated { SIMULATED_ROOM } else { ROOM_ON_GPU };
        let (layout, arena) = loop {
            let layout = needs.layout(room)?;
            match lock(&workspace.arena).provide(cuda, context.device, layout.end, stream) {
                Some(arena) => break (layout, arena),
                None => room = layout.end / 2,
            }
        };
        let mut contents = needs.setup(&layout, arena, workspace.outbox, is_anywhere);
        let has_waits = probed.features & HAS_WAITS != 0;
        if has_waits {
            workspace.waits.clear(cuda, shape, stream).ok()?;
            (contents.waits, contents.wait_blocks) =
                (workspace.waits.address, Waits::blocks(shape) as u32);
        }
        cuda.upload(setup, &contents.words(), stream).ok()?;
        Some(Armed { workspace, layout, setup, has_waits, shape, stream })
    }

    /// Queues, after the launch, what leaves the arena and the twin's setup all zeros.
    pub fn clear(&self, armed: &Armed) -> Result<(), DriverError> {
        let (cuda, Armed { workspace, layout, setup, stream, .. }) = (self.tracker.cuda, armed);
        let arena = lock(&workspace.arena).start();
        if layout.page_count > 0 {
            let mut arguments = [
                arena + layout.keys,
                arena + layout.pages,
                layout.page_count,
                layout.page_bytes / 16,
            ];
            let mut pointers = arguments.each_mut().map(|word| std::ptr::from_mut(word).cast());
            let most = if cuda.is_simulated { 1 } else { MAX_SWEEP_BLOCKS };
            let blocks = layout.page_count.div_ceil(u64::from(SWEEP_THREADS) / 32).min(most) as u32;
            let (sweep, list, none) =
                (workspace.sweep, pointers.as_mut_ptr(), std::ptr::null_mut());
            // SAFETY: the kernel has these four parameters.
            unsafe {
                cuda.cuLaunchKernel(
                    sweep,
                    blocks,
                    1,
                    1,
                    SWEEP_THREADS,
                    1,
                    1,
                    0,
                    *stream,
                    list,
                    none,
                )
            }
            .check("cuLaunchKernel")?;
        }
        tell!(cuda, cuMemsetD32Async(arena, 0, layout.pages as usize / 4, *stream))?;
        cuda.upload(*setup, &[0; size_of::<Setup>() / 8], *stream)
    }

    /// Sends what the probes have reported so far. If the launch has not finished and never can, this
    /// says why; and on a GPU it ends the process, which could only wait for ever.
    pub fn report(
        &self,
        armed: &Armed,
        has_finished: bool,
        call: &Call,
        kernel: KernelId,
        launch: LaunchId,
    ) {
        let (cuda, waits) = (self.tracker.cuda, &armed.workspace.waits);
        let mut hang = None;
        if !has_finished && armed.has_waits {
            hang = cuda.outside_capture(|| waits.find_hang(cuda, armed.shape, armed.stream));
        }
        // SAFETY: the outbox lasts as long as its context, which the launch holds, and has only atomics.
        let outbox = unsafe { &*(armed.workspace.outbox as *const Outbox) };
        let (mut found, limitations) = reports::take(outbox, armed.shape);
        let races = found.partition_point(|(_, what)| !matches!(what, Misstep::Race(_)));
        found.splice(races..races, hang);
        if !found.is_empty() {
            // A failed check comes first, since what is found here may be its effect.
            self.tracker.await_reports();
        }
        for (thread, what) in found {
            let fault = InsideFault { call: call.clone(), kernel, launch, thread, what };
            self.tracker.send(Event::Inside(Box::new(fault)));
        }
        limitations.into_iter().for_each(|limitation| self.limit(limitation));
        if hang.is_some() && !cuda.is_simulated {
            // SAFETY: it only ends the process. Exit handlers would wait for the kernel.
            unsafe { libc::_exit(1) };
        }
    }
}
