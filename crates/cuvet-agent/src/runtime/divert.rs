//! Sees the calls of each copy of NVIDIA's runtime, even a static one, by diverting them.
//!
//! CUPTI can do the same, but the driver writes no core dump for a process that has used it. It
//! serves only where calls cannot be diverted and a dump is unlikely to be needed.

use std::error::Error;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use cuvet_ledger::event::Event;
use cuvet_wire::DRIVER_VARIABLE;

use super::detour::{self, Diversion};
use super::last_error::FAILING_THREADS;
use super::linked::{Linked, READER, Runtime};
use super::refusal::{self, CHEVRONS};
use super::{cupti, nvidia};
use crate::agent::outermost;
use crate::invocation::frame::{Frame, entry_point};
use crate::memory::Tracker;
use crate::stack::{self, Library};
use crate::sync::lock;

/// Enough for about 40 copies of the runtime.
const MAX_CALLS: usize = 1 << 14;

/// Each diverted call's name, and the address that runs it.
static CALLS: [OnceLock<(String, usize)>; MAX_CALLS] = [const { OnceLock::new() }; MAX_CALLS];
static CALL_COUNT: AtomicUsize = AtomicUsize::new(0);
/// Each diverted library, with the address and the bytes of one jump in it.
static DIVERTED: Mutex<Vec<(Library, usize, u64)>> = Mutex::new(Vec::new());
static HAS_CUPTI: AtomicBool = AtomicBool::new(false);

// SAFETY: the loader may call a function that takes nothing.
#[unsafe(link_section = ".init_array")]
#[used]
static AT_LOAD: extern "C" fn() = at_load;

/// Before `main`, no call is missed and no thread is in the code that changes.
extern "C" fn at_load() {
    if std::env::var_os(DRIVER_VARIABLE).is_some_and(|driver| driver != "sim") {
        outermost(|| {
            for library in stack::list_if_changed(&mut (0, 0)).unwrap_or_default() {
                let is_likely =
                    |file: &Linked| library.path.contains("/libcudart.") || file.has_kernels();
                if let Some(file) = Linked::open(&library.path).ok().filter(is_likely) {
                    _ = divert(&library, &file);
                }
            }
        });
    }
}

/// Code at `caller` has started the driver, as each copy of the runtime does.
pub fn started_by(tracker: &Tracker, caller: u64, is_first: bool) {
    let library = tracker.state().journal.unwinder.library(caller).cloned();
    let Some(library) = library.filter(|_| !HAS_CUPTI.load(Ordering::Relaxed)) else { return };
    let Ok(file) = Linked::open(&library.path) else { return };
    let Err(reason) = divert(&library, &file) else { return };
    let may_use_cupti = is_first && lock(&DIVERTED).is_empty() && !file.lacks_ptx();
    let subscribed = if may_use_cupti { Some(cupti::subscribe(tracker)) } else { None };
    let reason = match subscribed {
        Some(Ok(())) => return HAS_CUPTI.store(true, Ordering::Relaxed),
        Some(Err(second)) => format!("{reason}, and {second}"),
        None => reason.to_string(),
    };
    tracker.send(Event::RuntimeWatch { missing: Some(format!("in {}, {reason}", library.path)) });
}

fn divert(library: &Library, file: &Linked) -> Result<(), Box<dyn Error>> {
    let mut libraries = lock(&DIVERTED);
    // SAFETY: each address is in the code of a library that is loaded, at its place.
    let word_at = |address: usize| unsafe { (address as *const u64).read() };
    // A library that was unloaded and loaded again has lost its jumps.
    let is_known =
        libraries.iter().any(|(known, at, jump)| known == library && word_at(*at) == *jump);
    // NVIDIA's libraries keep their runtime's errors to themselves.
    if is_known || cuvet_binary::closed::is_nvidias(&library.path) {
        return Ok(());
    }
    let mut calls = match file.runtime()? {
        Runtime::Absent => return Ok(()),
        Runtime::Stripped => return Err("the static runtime is stripped of its symbols".into()),
        Runtime::Named(calls) => calls,
    };
    calls.retain(|(name, _)| nvidia::gives_code(name));
    let addresses: Vec<_> =
        calls.iter().map(|(_, address)| library.bias.wrapping_add(*address) as usize).collect();
    if !addresses.iter().all(|&address| library.contains(address as u64)) {
        return Err("the file has changed since it was loaded".into());
    }
    let plan = |position: usize, resume| {
        let index = CALL_COUNT.fetch_add(1, Ordering::Relaxed);
        let name = nvidia::documented(&calls[position].0);
        CALLS.get(index)?.set((name.to_owned(), resume)).ok()?;
        // PyTorch makes these thousands of times in a step, and they matter only after a failure.
        let is_frequent =
            matches!(name, "cudaGetDevice" | "cudaGetLastError" | "cudaPeekAtLastError");
        let only_while = is_frequent.then_some(&FAILING_THREADS);
        Some(Diversion { number: index as u32, only_while })
    };
    // SAFETY: the addresses are the runtime's functions, from the library's own symbols.
    let diverted = unsafe { detour::divert(&addresses, enter as *const () as usize, plan) }
        .map_err(|error| format!("the runtime's calls cannot be diverted ({error})"))?;
    let reader = diverted.into_iter().find(|&position| calls[position].0 == READER);
    let reader = addresses[reader.ok_or("the runtime is of a build that cuvet does not know")?];
    libraries.push((library.clone(), reader, word_at(reader)));
    Ok(())
}

entry_point!(enter calls dispatch);

/// Runs a diverted call, and returns its error code.
extern "C" fn dispatch(number: u32, frame: &Frame) -> u32 {
    let Some((name, resume)) = CALLS[number as usize].get() else {
        unreachable!("a call is listed before it is diverted")
    };
    if name == CHEVRONS {
        refusal::expect_chevrons();
        // SAFETY: the address runs that function, which takes four pointers.
        return unsafe { frame.ask(*resume) }.0 as u32;
    }
    outermost(|| nvidia::entered(name));
    // SAFETY: the address runs the function to which the program passed these arguments.
    let code = unsafe { frame.call(*resume, frame.words) }.0 as u32;
    let attempt = nvidia::attempt(name, code, &frame.words);
    outermost(|| nvidia::returned(name, code, |index| frame.words[index], attempt));
    code
}
