//! Makes a kernel's twin from its machine code.

use std::sync::Arc;

use cuvet_abi::{Instrumenter, Options};
use cuvet_binary::fatbin::{Code as Form, Entry};
use cuvet_ledger::event::{Device, Event, Unchecked};
use cuvet_sass::{Module, Patcher, Routines};

use super::compiled::{Code, Compiled};
use super::compiler::Compiler;
use super::link::link;
use super::original::Original;
use super::self_test_process::proven_routines;
use crate::sync::lock;

/// Parsed modules are kept up to this size, as a framework takes many kernels from each.
const MAX_KEPT_BYTES: usize = 192 << 20;

fn unknown(reason: impl ToString) -> Unchecked {
    Unchecked::UnknownMachineCode { reason: reason.to_string() }
}

impl Original<'_> {
    pub fn patch(&self) -> Result<Compiled, Unchecked> {
        self.patch_with(false)
    }

    /// The twin that also records its accesses.
    pub fn patch_with_marks(&self) -> Result<Compiled, Unchecked> {
        if self.image.runs_other_code() {
            return Err(unknown("its module was loaded from its PTX"));
        }
        self.patch_with(true)
    }

    fn patch_with(&self, leaves_marks: bool) -> Result<Compiled, Unchecked> {
        let Self { compiler, image, name, device, .. } = *self;
        let entries = image.run_by(device.architecture);
        if entries.is_empty() {
            return Err(unknown("its code is in a form that cuvet cannot read"));
        }
        let (hashes, max_registers) = (image.hash(&entries), self.register_limit());
        let key = (
            "patch",
            &hashes,
            name,
            &device.name,
            device.driver_version,
            max_registers,
            leaves_marks,
        );
        // A twin is in the cache only if the self-test has passed on this GPU and driver.
        compiler.cache.get_or_make(key, || {
            let routines =
                routines(compiler, device).map_err(|reason| Unchecked::SelfTest { reason })?;
            let module = self.module(&hashes, &entries)?;
            let options =
                Options { max_registers, watch: leaves_marks.into(), ..Options::default() };
            let patcher = Patcher { module: &module, routines: &routines };
            let twin = patcher.twin(name, &options).map_err(unknown)?;
            Ok(Compiled {
                parameters: twin.code.parameters.clone(),
                stack: twin.code.stack.map(Into::into),
                code: Code::Patched(Box::new(twin.code)),
                plan: twin.plan,
            })
        })
    }

    fn module(&self, hashes: &[u128], entries: &[Entry]) -> Result<Arc<Module>, Unchecked> {
        let modules = &self.compiler.parsed;
        let known = {
            let mut modules = lock(modules);
            let position = modules.iter().position(|(known, ..)| known == hashes);
            position.and_then(|position| modules.remove(position))
        };
        let (hashes, size, module) = match known {
            Some(known) => known,
            None => {
                let cubin = self.machine_code(hashes, entries)?;
                (hashes.to_vec(), cubin.len(), Arc::new(Module::parse(&cubin).map_err(unknown)?))
            }
        };
        let mut modules = lock(modules);
        while size + modules.iter().map(|(_, size, _)| size).sum::<usize>() > MAX_KEPT_BYTES
            && modules.pop_front().is_some()
        {}
        modules.push_back((hashes, size, Arc::clone(&module)));
        Ok(module)
    }

    /// Where the driver compiled the module from PTX, it does so again.
    fn machine_code(&self, hashes: &[u128], entries: &[Entry]) -> Result<Arc<[u8]>, Unchecked> {
        let Self { compiler, image, device, .. } = *self;
        if entries[0].code == Form::Machine {
            return image.unpacked(compiler, &entries[0]).map_err(unknown);
        }
        let key = ("machine code", hashes, device.architecture, device.driver_version);
        let linked = compiler.cache.get_or_make(key, || {
            compiler.tracker.send(Event::Compiling { kernel: self.name.to_owned() });
            let files: Result<Vec<_>, _> = entries.iter().map(Entry::bytes).collect();
            link(compiler.cuda, &files.map_err(unknown)?, None)
                .map_err(|(_, reason)| Unchecked::Refused { reason })
        });
        linked.map(Arc::from)
    }
}

/// The checks' slow paths for the current context's device, once patches have proved themselves on it.
fn routines(compiler: &Compiler, device: &Device) -> Result<Arc<Routines>, String> {
    let cell = Arc::clone(lock(&compiler.routines).entry(device.ordinal).or_default());
    let make = || {
        let routines = Routines::new(&proven_routines(compiler, device)?);
        routines.map(Arc::new).map_err(|reason| reason.to_string())
    };
    cell.get_or_init(make).clone()
}
