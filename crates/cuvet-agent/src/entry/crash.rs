//! Records the signal that ends the process.

use std::ffi::c_int;
use std::time::Duration;

use cuvet_ledger::event::{Call, Event};

use crate::agent::Agent;
use crate::host::thread::{last_call, thread_id};
use crate::stack::Registers;

pub fn record(signal: c_int, info: &libc::siginfo_t, context: &libc::ucontext_t) {
    let Some(&Agent { tracker, .. }) = Agent::started() else { return };
    // This thread may hold the lock itself.
    let Some(mut state) = (0..1000).find_map(|_| {
        let state = tracker.try_state();
        if state.is_none() {
            std::thread::sleep(Duration::from_millis(1));
        }
        state
    }) else {
        return;
    };
    let (registers, is_write) = machine_state(context);
    let mut frames = Vec::new();
    state.journal.update_libraries();
    state.journal.unwinder.walk(registers, true, &mut frames);
    let is_access = matches!(signal, libc::SIGSEGV | libc::SIGBUS) && info.si_code > 0;
    let thread = thread_id();
    drop(state);
    // What kernels found comes first, since the crash may be its effect.
    tracker.await_reports();
    tracker.send(Event::Crash {
        thread,
        signal,
        code: info.si_code,
        // SAFETY: these two signals carry an address.
        address: if is_access { (unsafe { info.si_addr() }) as u64 } else { 0 },
        is_write: is_write.filter(|_| is_access),
        frames,
        last_call: last_call().map(|name| Call { name: name.into(), thread, stack: 0 }),
    });
}

#[cfg(target_arch = "x86_64")]
pub fn machine_state(context: &libc::ucontext_t) -> (Registers, Option<bool>) {
    const PAGE_FAULT: u64 = 14;
    let register = |index: c_int| context.uc_mcontext.gregs[index as usize] as u64;
    let registers = Registers {
        instruction: register(libc::REG_RIP),
        stack: register(libc::REG_RSP),
        frame: register(libc::REG_RBP),
    };
    (
        registers,
        (register(libc::REG_TRAPNO) == PAGE_FAULT).then(|| register(libc::REG_ERR) & 2 != 0),
    )
}

#[cfg(target_arch = "aarch64")]
pub fn machine_state(context: &libc::ucontext_t) -> (Registers, Option<bool>) {
    let machine = &context.uc_mcontext;
    (Registers { instruction: machine.pc, stack: machine.sp, frame: machine.regs[29] }, None)
}
