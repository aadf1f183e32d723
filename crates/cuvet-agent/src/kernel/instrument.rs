//! Chooses between the instrumenters, and falls back from one to the other.
//!
//! Rewritten PTX checks more: it has each shared and local variable's own bounds.
//! But it is compiled anew, which may change a result. Patched machine code never does.

use cuvet_abi::{Instrumenter, Options, Plan};
use cuvet_binary::fatbin::Code;
use cuvet_ledger::event::Unchecked;
use cuvet_ptx::check::Source;

use super::compiled::Compiled;
use super::compiler::Choice;
use super::original::Original;

impl Original<'_> {
    /// Gives the best twin that `load` takes.
    pub fn instrument<T>(
        &self,
        load: impl Fn(Compiled) -> Result<T, Unchecked>,
    ) -> Result<T, Unchecked> {
        if self.image.is_closed() {
            return Err(Unchecked::Closed);
        }
        let choice = self.compiler.choice;
        if choice == Choice::Auto
            && let Some(Ok(twin)) = self.patch_if_as_good().map(&load)
        {
            return Ok(twin);
        }
        let rewritten = match choice {
            Choice::Ptx => return load(self.rewrite(0, false)?),
            Choice::Sass => return load(self.patch()?),
            // A module that was loaded from its PTX no longer has its own machine code.
            Choice::Auto if self.image.runs_other_code() => return load(self.rewrite(0, false)?),
            Choice::Auto => self.rewrite(0, true),
        };
        let is_whole = |twin: &Compiled| twin.plan.unchecked.is_empty();
        match rewritten {
            Ok(twin) if is_whole(&twin) => load(twin).or_else(|_| load(self.patch()?)),
            Ok(partial) => match self.patch() {
                Ok(twin) if is_whole(&twin) => load(twin).or_else(|_| load(partial)),
                other => load(partial).or_else(|_| load(other?)),
            },
            Err(_) => load(self.patch()?),
        }
    }

    /// Patching is far quicker than compiling again, and its checks cost less. It is done where it
    /// checks the same accesses against the same bounds.
    fn patch_if_as_good(&self) -> Option<Compiled> {
        let Self { compiler, image, name, device, .. } = *self;
        image
            .chosen(device.architecture)
            .filter(|it| it.code == Code::Machine && !image.runs_other_code())?;
        let entries = image.sources(compiler, self.built_for(), device.architecture);
        entries.first()?;
        // A compiler inside the program makes too many kernels to look closer.
        let is_generated = self.is_generated();
        // Only rewritten PTX says whether `--uninit` has values to follow inside a block.
        if compiler.is_watching && !is_generated {
            return None;
        }
        let is_rooted = |plan: &Plan| !plan.needs_table && !plan.is_open_world;
        let has_plain_roots = |source: &Source| {
            let plan = source.twin(name, &Options::default()).map(|twin| twin.plan);
            plan.is_ok_and(|plan| is_rooted(&plan) && !plan.has_loose_roots && !plan.uses_heap)
        };
        let is_plain = || {
            let source = image.source(&entries)?;
            Ok::<_, String>(
                !source.has_inner_bounds(name) && (is_generated || has_plain_roots(&source)),
            )
        };
        let key = ("plain bounds", image.hash(&entries), name, is_generated);
        if !compiler.cache.get_or_make(key, is_plain).ok()? {
            return None;
        }
        self.patch().ok().filter(|twin| is_rooted(&twin.plan) && twin.stack.is_none())
    }
}
