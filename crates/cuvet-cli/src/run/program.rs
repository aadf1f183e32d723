//! Starts the program with the agent in it.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use cuvet_wire::{
    CACHE_VARIABLE, KOKKOS_TOOL_VARIABLE, OLD_KOKKOS_TOOL_VARIABLE, SESSION_VARIABLE,
};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Endianness, ReadCache};

use super::device::Device;
use crate::failure::Failure;
use crate::{cache, cc, embedded};

const CANNOT_EXECUTE: u8 = 126;
const NOT_FOUND: u8 = 127;
/// The one tool that hears NVTX's calls, among them those that announce a pool's blocks.
const NVTX_VARIABLE: &str = "NVTX_INJECTION64_PATH";

pub struct Program {
    name: OsString,
    arguments: Vec<OsString>,
    /// Why the dynamic linker will not preload the agent. A child of it may still be checked.
    pub not_loadable: Option<&'static str>,
}

impl Program {
    /// A `.cu` file is compiled first.
    pub fn new(command: &[OsString], device: &Device) -> Result<Self, Failure> {
        let (mut name, arguments) = (command[0].clone(), command[1..].to_vec());
        if cc::is_source(Path::new(&name)) {
            name = cc::compiled(Path::new(&name))?.into();
        }
        let path = locate(&name);
        if let (Some(path), None) = (&path, device.driver()) {
            cc::refuse_on_simulated_device(path)?;
        }
        Ok(Self { name, arguments, not_loadable: path.as_deref().and_then(why_not_loadable) })
    }

    pub fn command(&self, device: &Device, session: &Path) -> Result<Command, Failure> {
        let agent = embedded::AGENT.publish()?;
        let folder = agent.parent().unwrap_or(&agent);
        let has = |byte| agent.as_os_str().as_encoded_bytes().contains(&byte);
        if has(b':') || has(b';') {
            return Err(Failure::new(format!(
                "the dynamic linker cannot use a path with `:` or `;`, such as {}; set \
                 {CACHE_VARIABLE} to another folder",
                folder.display()
            )));
        }
        // A space would split LD_PRELOAD, but not the library path.
        let preload = if has(b' ') { Path::new(embedded::AGENT.soname) } else { &agent };

        let mut command = Command::new(&self.name);
        command.args(&self.arguments);
        command.env("LD_PRELOAD", join([inherited("LD_PRELOAD"), Some(preload.into())]));
        let runtime = embedded::RUNTIME.publish()?.parent().map(OsString::from);
        let newer = Some(super::newer::provide(device.driver(), &mut command)?.into());
        let libraries = [Some(folder.into()), runtime, newer, inherited("LD_LIBRARY_PATH")];
        command.env("LD_LIBRARY_PATH", join(libraries));
        command.env(SESSION_VARIABLE, session).env(CACHE_VARIABLE, cache::root()?);
        // AddressSanitizer's shared runtime refuses to start behind a preloaded library, in case
        // that replaces `malloc`. The agent does not.
        let asan = [Some("verify_asan_link_order=0".into()), inherited("ASAN_OPTIONS")];
        command.env("ASAN_OPTIONS", join(asan));
        if inherited(NVTX_VARIABLE).is_none() {
            command.env(NVTX_VARIABLE, &agent);
        }
        let kokkos_variables = [KOKKOS_TOOL_VARIABLE, OLD_KOKKOS_TOOL_VARIABLE];
        if kokkos_variables.iter().all(|name| std::env::var_os(name).is_none()) {
            command.env(KOKKOS_TOOL_VARIABLE, &agent);
        }
        if device.driver().is_some() {
            let python = folder.join("python");
            cache::install(&python.join("sitecustomize.py"), include_bytes!("sitecustomize.py"))?;
            command.env("PYTHONPATH", join([Some(python.into()), inherited("PYTHONPATH")]));
        }
        device.configure(&mut command);
        // SAFETY: `prctl` is safe between `fork` and `exec`. Whoever kills cuvet outright means to
        // kill the program.
        unsafe {
            command.pre_exec(|| {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            })
        };
        Ok(command)
    }

    pub fn spawn(&self, mut command: Command) -> Result<Child, Failure> {
        command.spawn().map_err(|error| {
            let name = self.name.display();
            let status =
                if error.kind() == ErrorKind::NotFound { NOT_FOUND } else { CANNOT_EXECUTE };
            let mut message = format!("cannot run {name}: {error}");
            if status == NOT_FOUND && !has_slash(&self.name) && Path::new(&self.name).is_file() {
                message += &format!("; did you mean ./{name}?");
            }
            Failure { status, message }
        })
    }
}

fn why_not_loadable(program: &Path) -> Option<&'static str> {
    let data = ReadCache::new(File::open(program).ok()?);
    let elf = ElfFile64::<Endianness, _>::parse(&data).ok()?;
    let mut headers = elf.elf_program_headers().iter();
    if !headers.any(|header| header.p_type(elf.endian()) == object::elf::PT_INTERP) {
        return Some("the program is linked statically");
    }
    let changes_user = program.metadata().ok()?.mode() & 0o6000 != 0;
    changes_user.then_some("the program is set-user-ID or set-group-ID")
}

fn has_slash(name: &OsStr) -> bool {
    name.as_encoded_bytes().contains(&b'/')
}

fn locate(name: &OsStr) -> Option<PathBuf> {
    let search = if has_slash(name) { ".".into() } else { std::env::var_os("PATH")? };
    std::env::split_paths(&search).map(|folder| folder.join(name)).find(|path| path.is_file())
}

fn inherited(variable: &str) -> Option<OsString> {
    std::env::var_os(variable).filter(|value| !value.is_empty())
}

fn join<const N: usize>(parts: [Option<OsString>; N]) -> OsString {
    parts.into_iter().flatten().collect::<Vec<_>>().join(OsStr::new(":"))
}
