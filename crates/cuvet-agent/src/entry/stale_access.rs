//! Reports the host's access to a stale copy of a migrating array, and lets it go on.

use cuvet_ledger::event::Event;

use super::crash::machine_state;
use crate::agent::Agent;
use crate::host::thread::enter_agent;
use crate::host::{allocator, signal_stack, stale_pages};
use crate::stack::Registers;

/// `SEGV_ACCERR`.
const ACCESS_ERROR: i32 = 2;

/// Returns whether the fault was such an access.
pub fn repair(info: &libc::siginfo_t, context: &libc::ucontext_t) -> bool {
    if (info.si_signo, info.si_code) != (libc::SIGSEGV, ACCESS_ERROR) {
        return false;
    }
    // SAFETY: this signal carries an address, and `errno` is this thread's.
    let (address, errno) = unsafe { (info.si_addr() as u64, *libc::__errno_location()) };
    let mut is_repaired = false;
    signal_stack::with_room(context.uc_stack, &mut || {
        allocator::without_malloc(|| {
            is_repaired = stale_pages::open_after_fault(address);
            if is_repaired {
                let (mut registers, is_write) = machine_state(context);
                // Stacks hold return addresses, each of which stands for the byte before it.
                registers.instruction += 1;
                report(address, registers, is_write);
            }
        });
    });
    // SAFETY: as above.
    unsafe { *libc::__errno_location() = errno };
    is_repaired
}

/// The driver's own accesses come from inside the agent, and are left out.
pub fn report(address: u64, registers: Registers, is_write: Option<bool>) {
    let Some(agent) = Agent::started() else { return };
    enter_agent(|| {
        let journal = &mut agent.tracker.state().journal;
        let call = journal.call("host", registers);
        journal.send(Event::StaleAccess { call, address, is_write });
    });
}
