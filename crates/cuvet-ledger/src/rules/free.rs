//! Frees, right and wrong.

use super::failure::Doubt;
use crate::buffers::Layer;
use crate::event::{Memory, Release};
use crate::finding::{BadFree, Problem};
use crate::{CallSite, Freed, Kind, Ledger};

impl Ledger {
    pub(crate) fn free(&mut self, call: CallSite, address: u64, size: Option<u64>, how: Release) {
        let layer = if how == Release::PoolBlock { Layer::Pool } else { Layer::Driver };
        let owner = self.buffers.owner(layer, address);
        if owner.is_some_and(|it| it.is_live() && it.base() == address && how.releases(it.memory)) {
            self.release(layer, &call, address, size);
            return self.doubts.add(call, Doubt::Released(self.tick));
        }
        // Destructors run after a reset, and after the runtime has shut down.
        let discarded = owner.and_then(|it| it.freed.as_ref()).is_some_and(|it| it.discarded);
        // Unregistering is also how programs ask whether memory was registered.
        let is_probe = how == Release::Unregister && owner.is_none_or(|it| !it.is_live());
        if self.exiting || discarded || is_probe {
            return;
        }
        let is_double = owner.is_some_and(|it| !it.is_live() && it.base() == address);
        let kind = if is_double { Kind::DoubleFree } else { Kind::InvalidFree };
        let is_certain = owner.is_some_and(|it| {
            (it.is_live() || is_double && !self.has_unknown_call())
                && !matches!(it.memory, Memory::Foreign | Memory::Imported)
        });
        let problem =
            Problem::Free(BadFree { call: call.clone(), address, buffer: owner.cloned() });
        if is_certain {
            self.buffers.mark_misfreed(layer, address);
            self.blame(&call, kind, problem);
        } else {
            self.doubts.add(call, Doubt::Wrong(kind, Box::new(problem)));
        }
    }

    /// One unmapping may cover many mappings.
    fn release(&mut self, layer: Layer, call: &CallSite, mut address: u64, size: Option<u64>) {
        let end = address.saturating_add(size.unwrap_or(0));
        let freed = Freed { call: call.clone(), discarded: false, at: self.tick };
        while let Some(buffer) = self.buffers.release(layer, address, freed.clone())
            && buffer.end() < end
        {
            address = buffer.end();
        }
    }

    pub(crate) fn discard(&mut self, call: &CallSite, addresses: &[u64]) {
        self.fatality.discarded();
        for &address in addresses {
            if let Some(buffer) = self.buffers.owner(Layer::Driver, address)
                && self.options.leaks
                && buffer.is_live()
            {
                self.leaks.add(buffer, &self.buffers);
            }
            for layer in [Layer::Driver, Layer::Pool] {
                let freed = Freed { call: call.clone(), discarded: true, at: self.tick };
                self.buffers.release(layer, address, freed);
            }
        }
    }
}
