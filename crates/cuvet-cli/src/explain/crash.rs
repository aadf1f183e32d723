//! Fatal signals on the host.

use cuvet_ledger::Kind;
use cuvet_ledger::event::Memory;
use cuvet_ledger::finding::{Crash, Target};

use super::address::{buffer_noun, memory_name};
use super::place::{place, quoted};
use super::writer::Writer;

const FPE_INTDIV: i32 = 1;

pub fn signal_name(signal: i32) -> String {
    let name = match signal {
        libc::SIGHUP => "SIGHUP",
        libc::SIGINT => "SIGINT",
        libc::SIGQUIT => "SIGQUIT",
        libc::SIGILL => "SIGILL",
        libc::SIGTRAP => "SIGTRAP",
        libc::SIGABRT => "SIGABRT",
        libc::SIGBUS => "SIGBUS",
        libc::SIGFPE => "SIGFPE",
        libc::SIGKILL => "SIGKILL",
        libc::SIGSEGV => "SIGSEGV",
        libc::SIGPIPE => "SIGPIPE",
        libc::SIGTERM => "SIGTERM",
        other => return format!("signal {other}"),
    };
    name.to_owned()
}

impl Writer<'_> {
    pub(super) fn crash(&mut self, crash: &Crash) {
        self.out.stack = self.symbols.host_frames(&crash.stack);
        let signal = signal_name(crash.signal);
        let (verb, noun) = match crash.is_write {
            Some(true) => ("writes", "write"),
            Some(false) => ("reads", "read"),
            None => ("touches", "access"),
        };
        let cause = match (crash.signal, &crash.access) {
            (_, Some((_, Target::Null(_)))) => format!("{noun} through a null pointer"),
            (_, Some((address, _))) => format!("{noun} at address {address:#x}"),
            (libc::SIGFPE, _) if crash.code == FPE_INTDIV => "integer division by zero".to_owned(),
            (libc::SIGFPE, _) => "arithmetic fault".to_owned(),
            (libc::SIGABRT, _) => "aborted".to_owned(),
            (libc::SIGILL, _) => "illegal instruction".to_owned(),
            _ if crash.code <= 0 => "sent by a process".to_owned(),
            _ => "bad memory access".to_owned(),
        };
        self.out.message = format!("the program died of {signal}");
        self.out.label = cause;

        if let Some((address, target)) = &crash.access {
            self.out.address = Some(*address);
            if let Some(buffer) = target.buffer().filter(|_| self.out.kind != Kind::Crash) {
                let memory = memory_name(buffer.memory);
                let when = match buffer.memory {
                    _ if !buffer.is_live() => " after it was freed",
                    Memory::Managed => " while the device may be using it",
                    _ => "",
                };
                let (offset, noun) =
                    (address.saturating_sub(buffer.address), buffer_noun(buffer, buffer.size));
                self.out.message = format!("the CPU {verb} {memory}{when}");
                self.out.label = format!("byte {offset} of {noun}; the program died of {signal}");
                let help = match buffer.memory {
                    Memory::Managed => {
                        "this device has no concurrent managed access: wait for it first"
                    }
                    _ => "copy between host and device with `cudaMemcpy`",
                };
                self.out.help = buffer.is_live().then(|| help.to_owned());
            }
            self.note_target(target);
        }
        if let Some(launch) = &crash.running {
            let at = self.launched_at(launch);
            self.note(format!(
                "nothing has waited for {}, launched{at}",
                quoted(&launch.kernel.name)
            ));
        }
        self.note_faulting_code();
        if let Some(call) = &crash.last_call {
            let at = self.called_at(call);
            self.note(format!("the last CUDA call was `{}`{at}", call.name));
        }
    }

    fn note_faulting_code(&mut self) {
        let Some(top) = self.out.stack.first().cloned() else { return };
        self.out.module = top.module.clone();
        let module = top.module.as_deref().filter(|module| !self.symbols.is_cached(module));
        let note = match (top.source(), &top.function, module) {
            (Some(_), Some(function), Some(module)) => {
                format!(
                    "the signal came in {} ({})",
                    quoted(function),
                    self.symbols.shorten(module)
                )
            }
            (Some(_), Some(function), None) => format!("the signal came in {}", quoted(function)),
            _ => format!("the signal came in {}", place(&top, self.symbols)),
        };
        self.note(note);
    }
}
