//! Runs the self-test, where a failure cannot harm the program.
//!
//! A kernel that faults ends every context of its process. So unless patches are known to work on
//! the architecture, the test has a process of its own: a shell that never starts, because the
//! agent takes over as it is loaded.

use std::error::Error;
use std::io::{Read, Write};
use std::process::{Command, Stdio};

use cuvet_abi::CHECKS_PTX;
use cuvet_abi::patch::ROUTINES_PTX;
use cuvet_driver::{Driver, Library};
use cuvet_ledger::event::Device;
use cuvet_sass::Routines;
use cuvet_wire::DRIVER_VARIABLE;

use super::compiler::Compiler;
use super::link::link;
use super::self_test;
use crate::driver::{Cuda, ask, tell};
use crate::host::settings;
use crate::host::thread::enter_agent;

/// Patched kernels of these architectures have run on hardware.
const TRIED: [u32; 1] = [90];
/// Has the ordinal of the device to test.
const VARIABLE: &str = "CUVET_SELF_TEST_DEVICE";
/// Is set if twins with marks are to be tested too.
const MARKS_VARIABLE: &str = "CUVET_SELF_TEST_MARKS";
const MAX_SECONDS: u32 = 60;
/// The process prints the first once it has a context, and then the second or why it failed.
const STARTED: &str = "started\n";
const PASSED: &str = "passed";

/// The routines as a cubin, for the current context's device.
fn link_routines(cuda: &Cuda) -> Result<Vec<u8>, String> {
    link(cuda, &[CHECKS_PTX, ROUTINES_PTX], Some(Routines::MAX_REGISTERS)).map_err(|(_, why)| why)
}

fn test(
    cuda: &Cuda,
    device: &Device,
    cubin: &[u8],
    with_marks: bool,
) -> Result<(), Box<dyn Error>> {
    self_test::run(cuda, device, &Routines::new(cubin)?, with_marks)
}

/// The cubin of the routines, if patches that call them pass the test on this GPU and driver.
pub fn proven_routines(compiler: &Compiler, device: &Device) -> Result<Vec<u8>, String> {
    let key = (
        "self-test",
        &device.name,
        device.architecture,
        device.driver_version,
        compiler.is_watching,
    );
    // A failure in the program's own process may be for want of memory, and is not kept.
    compiler.cache.get_or_make(key, || {
        let cubin = link_routines(compiler.cuda)?;
        let is_tried = TRIED.contains(&device.architecture);
        let verdict = if is_tried { None } else { verdict_of_process(compiler, device) };
        match verdict.as_deref() {
            Some(PASSED) => {}
            Some("") => return Ok(Err("it crashed, or did not end".to_owned())),
            Some(reason) => return Ok(Err(reason.to_owned())),
            None => test(compiler.cuda, device, &cubin, compiler.is_watching)
                .map_err(|error| error.to_string())?,
        }
        Ok::<_, String>(Ok(cubin))
    })?
}

/// `None` where no other process can use the device.
fn verdict_of_process(compiler: &Compiler, device: &Device) -> Option<String> {
    let (folder, name) = compiler.agent_path.rsplit_once('/')?;
    let mut libraries = std::ffi::OsString::from(format!("{folder}:"));
    libraries.push(std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default());
    let mut child = Command::new("/bin/sh")
        .env("LD_PRELOAD", name)
        .env("LD_LIBRARY_PATH", libraries)
        .env(DRIVER_VARIABLE, settings::variable(DRIVER_VARIABLE)?)
        .env(VARIABLE, device.ordinal.to_string())
        .envs(compiler.is_watching.then_some((MARKS_VARIABLE, "1")))
        .env("CUDA_ENABLE_COREDUMP_ON_EXCEPTION", "0")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .ok()?;
    let mut output = String::new();
    let read = child.stdout.take().map(|mut pipe| pipe.read_to_string(&mut output));
    // The program may have taken the status itself.
    _ = child.wait();
    read?.ok()?;
    output.strip_prefix(STARTED).map(str::to_owned)
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = take_over;

extern "C" fn take_over() {
    let Some(ordinal) = std::env::var(VARIABLE).ok().and_then(|it| it.parse().ok()) else { return };
    // SAFETY: the signal ends this process, which has nothing else to do.
    unsafe { libc::alarm(MAX_SECONDS) };
    enter_agent(|| test_alone(ordinal).ok());
    // SAFETY: all output has been flushed.
    unsafe { libc::_exit(0) }
}

fn test_alone(ordinal: i32) -> Result<(), Box<dyn Error>> {
    let library = Library::open(std::env::var_os(DRIVER_VARIABLE).ok_or("no driver")?)?;
    let (cuda, mut out) =
        (Cuda::new(Driver::from_resolver(|name| library.symbol(name)), false), std::io::stdout());
    tell!(cuda, cuInit(0))?;
    let context = ask!(cuda, cuDevicePrimaryCtxRetain(ordinal))?;
    tell!(cuda, cuCtxSetCurrent(context))?;
    let (device, cubin) = (cuda.device(ordinal)?, link_routines(&cuda)?);
    out.write_all(STARTED.as_bytes())?;
    let with_marks = std::env::var_os(MARKS_VARIABLE).is_some();
    let verdict = test(&cuda, &device, &cubin, with_marks)
        .map_or_else(|it| it.to_string(), |()| PASSED.into());
    out.write_all(verdict.as_bytes())?;
    Ok(out.flush()?)
}
