//! Says whether a launch can be shown to have no race inside it, without running any probe.

use cuvet_abi::device::TRACKED_ROOTS;
use cuvet_ptx::check::inside::{Launch, Outline, Prospect};

use super::original::Original;
use super::request::{Request, Shape};
use crate::sync::lock;

impl<'a> Request<'a> {
    /// That of the kernel, which is worked out at its first launch.
    pub fn prospect(&self) -> &'a Prospect {
        self.kernel.prospect.get_or_init(|| self.find_prospect().unwrap_or(Prospect::Probed))
    }

    fn find_prospect(&self) -> Option<Prospect> {
        let (compiler, named) = (&self.kernels.compiler, &self.kernel.named);
        let image =
            lock(&self.kernels.modules).image(named.owner).filter(|_| self.kernel.has_ptx)?;
        let device = compiler.cuda.devices().get(self.context.device as usize)?;
        let (function, name) = (self.kernel.function, &named.name[..]);
        let built_for = Original { compiler, image: &image, function, name, device }.built_for();
        let entries = image.sources(compiler, built_for, device.architecture);
        let find = || image.source(&entries)?.prospect(name).map_err(|error| error.to_string());
        compiler.cache.get_or_make(("prospect", image.hash(&entries), name), find).ok()
    }

    pub fn is_cleared_by(&self, outline: &Outline) -> bool {
        let (tracker, Shape { grid, block, shared_bytes }) = (self.tracker(), self.shape);
        let (Some(twin), Ok(checks)) = (&self.kernel.twin, self.context.checks(tracker)) else {
            return false;
        };
        let bytes = |&(offset, size): &(u32, u32)| {
            self.arguments.get(offset as usize..(offset + size) as usize).unwrap_or_default()
        };
        let arguments = Vec::from_iter(self.kernel.parameters.iter().map(bytes));
        let buffers = &tracker.state().buffers;
        let pointers = twin.pointers(self.arguments, buffers);
        // Only a pointer that the twin holds to its bounds is sure to stay within them.
        let reach = |address: u64| {
            let index = pointers.iter().position(|it| it.is_sure && it.address == address)?;
            // An offset to another allocation is no finding, and leaves a hint.
            let root = buffers
                .root(address, self.context.device, &checks.mailbox)
                .filter(|_| checks.mailbox.hint(address).is_none())?;
            self.reach_of(root, index < TRACKED_ROOTS, buffers)
        };
        let (arguments, reach) = (&arguments[..], &reach);
        outline.clears(&Launch {
            grid,
            block,
            dynamic_shared_bytes: shared_bytes,
            arguments,
            reach,
        })
    }
}
