//! Findings about the host's calls: copies, frees, failures and leaks.

use cuvet_ledger::event::Memory;
use cuvet_ledger::finding::{BadFree, BadTransfer, Failure, Side, Target};
use cuvet_ledger::{Buffer, CallSite, Severity};

use super::address::{buffer_noun, memory_name, position};
use super::array::stale_noun;
use super::diagnostic::leak_message;
use super::place::{place, quoted};
use super::words::bytes;
use super::writer::Writer;
use crate::symbols::{Frame, Owner, is_cuda_library, is_cuda_runtime, is_runtime_call};

impl Writer<'_> {
    fn locate_call(&mut self, call: &CallSite) {
        self.out.stack = self.symbols.host_frames(&call.stack);
    }

    pub(super) fn transfer(&mut self, transfer: &BadTransfer) {
        let BadTransfer { ref call, side, address, size, ref target, ref replay, likely_cause } =
            *transfer;
        let (verb, role) = match side {
            Side::CopyTo | Side::Fill => ("writes", "destination"),
            Side::CopyFrom => ("reads", "source"),
        };
        let action = format!("`{}` {verb} {}", call.name, bytes(size));
        let at_address = format!("the {role} is {address:#x}");
        (self.out.message, self.out.label) = match target {
            Target::Outside { bounds: (start, end), buffer: Some(buffer), .. } => {
                let place = position(address, size, (*start, *end));
                let label = match address.checked_sub(*start) {
                    Some(offset) => {
                        let excess = bytes(address.saturating_add(size).saturating_sub(*end));
                        format!("starts at byte {offset} of the {role} and ends {excess} past it")
                    }
                    None => format!("starts {} before the {role}", bytes(start - address)),
                };
                (format!("{action}{place} {}", buffer_noun(buffer, end - start)), label)
            }
            Target::Null(_) => (format!("{action} through a null pointer"), at_address),
            Target::Freed(buffer) => {
                let buffer = buffer_noun(buffer, buffer.size);
                (format!("{action} in {buffer} after it was freed"), format!("the {role} is stale"))
            }
            Target::Stale { buffer, .. } => {
                (format!("{action} in {}", stale_noun(buffer)), format!("the {role} is stale"))
            }
            Target::Unallocated(buffer) => {
                let buffer = buffer_noun(buffer, buffer.size);
                let label = "no path leads here from the allocation's node".to_owned();
                (format!("{action} in {buffer} before its graph allocates it"), label)
            }
            _ => {
                self.out.help =
                    Some("check the direction and the order of the arguments".to_owned());
                (format!("{action} at a device address that is in no buffer"), at_address)
            }
        };
        self.out.address = Some(address);
        self.locate_call(call);
        if let Some((node, replay)) = replay {
            let launched = self.called_at(replay);
            self.note(format!("it is node {node} of a graph, launched{launched}"));
        }
        self.note_target(target);
        self.note_likely_cause(likely_cause);
    }

    pub(super) fn free(&mut self, BadFree { call, address, buffer }: &BadFree) {
        let name = &call.name;
        self.out.address = Some(*address);
        self.locate_call(call);
        let Some(buffer) = buffer else {
            self.out.message = format!("`{name}` of an address that CUDA did not allocate");
            return self.out.label = format!("address {address:#x}");
        };
        let noun = buffer_noun(buffer, buffer.size);
        (self.out.message, self.out.label) = match address - buffer.base() {
            0 if !buffer.is_live() => (format!("{noun} is freed twice"), "freed again here".into()),
            0 => {
                let label = match buffer.memory {
                    Memory::Pinned => "this needs `cudaFreeHost`",
                    Memory::Registered => "this needs `cudaHostUnregister`",
                    Memory::Mapped => "this needs `cuMemUnmap`",
                    Memory::Imported => "this needs `cudaIpcCloseMemHandle`",
                    Memory::Variable => "a variable is never freed",
                    Memory::Foreign | Memory::PoolBlock => "the wrong call for this memory",
                    _ => "this needs `cudaFree`",
                };
                (format!("`{name}` cannot release {}", memory_name(buffer.memory)), label.into())
            }
            offset => (
                format!("`{name}` of a pointer into the middle of {noun}"),
                format!("{} after its start", bytes(offset)),
            ),
        };
        self.note_buffer(buffer);
    }

    pub(super) fn stale(&mut self, failure: &Failure, reader: Option<&CallSite>, launch: bool) {
        let Failure { call, error, .. } = failure;
        self.locate_call(call);
        self.out.label = format!("failed with {error}");
        self.note_reason(failure);
        self.out.help = Some(
            "avoid this failure, or clear it with `cudaGetLastError()` where it is handled"
                .to_owned(),
        );
        let Some(reader) = reader else {
            self.out.message =
                format!("`{}` failed, and a later call may get the blame", call.name);
            return self.note("cuvet cannot see whether the runtime's last error was cleared");
        };
        let frames = self.symbols.host_frames(&reader.stack);
        let library = self.library_caller(&frames).map(|frame| match &frame.function {
            Some(function) => quoted(function),
            None => place(frame, self.symbols),
        });
        let victim = match (&library, launch) {
            (Some(_), _) => "a library",
            (None, true) => "a later launch",
            (None, false) => "a later call",
        };
        self.out.message = format!("`{}` failed, and {victim} got the blame", call.name);
        if library.is_some() {
            self.out.severity = Severity::Error;
        }
        let inside = library.map(|name| format!(" inside {name}, called")).unwrap_or_default();
        let at = self.called_at(reader);
        self.note(format!("`{}` returned the old error{inside}{at}", reader.name));
    }

    pub(super) fn failed_call(&mut self, failure: &Failure) -> Option<()> {
        let Failure { call, error, code, .. } = failure;
        self.locate_call(call);
        let is_in_library = self.out.stack.iter().any(|frame| self.is_nvidias_library(frame));
        // The runtime calls the driver outside its own calls too, as when it registers kernels.
        let is_runtimes_own = !call.is_runtimes()
            && self.out.stack.first().is_some_and(is_cuda_runtime)
            && !self.out.stack.iter().any(is_runtime_call);
        if is_in_library || is_runtimes_own {
            return None;
        }
        self.out.message = format!("`{}` failed with {error}", call.name);
        self.out.label = format!("returned {code}");
        self.out.failed_call = Some((call.name.to_string(), format!("{error} (error {code})")));
        self.note_reason(failure);
        Some(())
    }

    fn is_nvidias_library(&self, frame: &Frame) -> bool {
        self.symbols.owner(frame) == Owner::CudaLibrary
            && frame.module.as_deref().is_some_and(is_cuda_library)
    }

    pub(super) fn note_reason(&mut self, failure: &Failure) {
        if let Some(reason) = &failure.reason {
            self.note(format!("the driver said: {}", reason.trim()));
        }
    }

    /// The outermost frame of the library that made a call, if the user's code did not.
    fn library_caller<'f>(&self, frames: &'f [Frame]) -> Option<&'f Frame> {
        let is_user = |it: &Frame| {
            matches!(self.symbols.owner(it), Owner::User | Owner::Dependency)
                && it.function.is_some()
        };
        let inner = frames.iter().take_while(|frame| !is_user(frame));
        inner.filter(|frame| self.symbols.owner(frame) == Owner::CudaLibrary).last()
    }

    pub(super) fn leak(&mut self, first: &Buffer, total: u64) -> Option<()> {
        self.locate_call(&first.allocated);
        if self.out.stack.iter().any(|frame| self.is_nvidias_library(frame)) {
            return None;
        }
        self.out.message = leak_message(self.out.count, total);
        self.out.label = format!("{}, allocated here", memory_name(first.memory));
        if let Some(name) = &first.name {
            self.out.label += &format!(" as `{name}`");
        }
        self.out.unit = "buffer";
        self.out.leaked_bytes = Some(total);
        self.out.buffer = Some(first.clone());
        Some(())
    }
}
