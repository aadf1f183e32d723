//! The one way in which addresses, buffers and arguments are described.

use cuvet_ledger::event::Memory;
use cuvet_ledger::finding::{Argument, NullSource, Target};
use cuvet_ledger::{Buffer, Launched};

use super::diagnostic::Role;
use super::place::quoted;
use super::words::{bytes, number, sized};
use super::writer::Writer;
use crate::symbols::{Member, Word, names};

pub fn memory_name(memory: Memory) -> &'static str {
    match memory {
        Memory::Device => "device memory",
        Memory::Pitched => "pitched device memory",
        Memory::Pinned => "pinned host memory",
        Memory::Registered => "registered host memory",
        Memory::Managed => "managed memory",
        Memory::StreamOrdered => "stream-ordered device memory",
        Memory::Mapped => "mapped device memory",
        Memory::Imported => "another process's device memory",
        Memory::Variable => "a device variable",
        Memory::Foreign => "memory whose allocation cuvet did not see",
        Memory::PoolBlock => "a block of a pool",
    }
}

/// "a 4,000-byte buffer", or "the 4,000-byte buffer `weights`".
pub fn buffer_noun(buffer: &Buffer, size: u64) -> String {
    match (&buffer.name, buffer.memory) {
        (Some(name), Memory::Variable) => {
            format!("the {}-byte variable `{}`", number(size), names::short(name))
        }
        (Some(name), _) => format!("the {}-byte buffer `{name}`", number(size)),
        (None, _) => format!("{} buffer", sized(size)),
    }
}

/// Where `size` bytes at `address` lie; to go between "write of 4 bytes" and the name of what
/// has these bounds.
pub fn position(address: u64, size: u64, (start, end): (u64, u64)) -> String {
    let (offset, length) = (address.wrapping_sub(start) as i64, end.wrapping_sub(start));
    let distance = offset.unsigned_abs();
    match offset {
        ..0 if distance < size => " across the start of".to_owned(),
        ..0 if distance == size => " just before the start of".to_owned(),
        ..0 => format!(", {} before the start of", bytes(distance)),
        _ if distance.saturating_add(size) <= length => " inside".to_owned(),
        _ if distance < length => " across the end of".to_owned(),
        _ if distance == length => " just past the end of".to_owned(),
        _ => format!(", {} past the end of", bytes(distance - length)),
    }
}

/// "element 1000 of 1000", counting in accesses of `size` where that comes out whole.
pub fn element(address: u64, size: u64, (start, end): (u64, u64)) -> String {
    let (offset, length) = (address.wrapping_sub(start) as i64, end.wrapping_sub(start));
    if (1..=16).contains(&size) && offset % size as i64 == 0 && length.is_multiple_of(size) {
        format!("element {} of {}", offset / size as i64, length / size)
    } else {
        format!("byte {offset} of {length}")
    }
}

impl Writer<'_> {
    /// "argument 2", "the field at byte 16 of argument 2", or what debug information calls it.
    pub(super) fn argument_name(&mut self, launch: &Launched, argument: &Argument) -> String {
        let (kernel, number) = (&launch.kernel, argument.index + 1);
        let word = Word {
            parameter: argument.index as u32,
            size: kernel.parameters.get(argument.index).map_or(0, |&(_, size)| size),
            offset: argument.field.unwrap_or(0),
            may_be_lambda: names::may_be_lambda(&kernel.name, argument.index),
        };
        let member = match argument.field {
            None if !word.may_be_lambda => Member::Unnamed,
            _ => self.symbols.member(&launch.call.stack, word),
        };
        match (member, argument.field) {
            (Member::Capture(name), _) => format!("the capture `{name}` in argument {number}"),
            (_, None) => format!("argument {number}"),
            (Member::Field(path), _) => format!("the field `{path}` of argument {number}"),
            (_, Some(offset)) => format!("the field at byte {offset} of argument {number}"),
        }
    }

    /// "device memory, allocated at solver.cu:12".
    pub(super) fn origin(&mut self, buffer: &Buffer) -> String {
        let verb = match buffer.memory {
            Memory::Variable | Memory::Foreign => return memory_name(buffer.memory).to_owned(),
            Memory::Registered => "registered",
            Memory::Mapped => "mapped",
            Memory::Imported => "opened",
            _ => "allocated",
        };
        let title = format!("the allocation of {}", buffer_noun(buffer, buffer.size));
        let frames = self.symbols.host_frames(&buffer.allocated.stack);
        let at = self.kept_at(Role::Allocation, title, frames);
        format!("{}, {verb}{at}", memory_name(buffer.memory))
    }

    /// "freed by `cudaFree` at solver.cu:20".
    pub(super) fn ending(&mut self, buffer: &Buffer) -> Option<String> {
        let freed = buffer.freed.as_ref()?;
        let title = format!("the free of {}", buffer_noun(buffer, buffer.size));
        let frames = self.symbols.host_frames(&freed.call.stack);
        let at = self.kept_at(Role::Free, title, frames);
        if buffer.memory == Memory::PoolBlock && !freed.discarded {
            return Some(format!("given back to the pool{at}"));
        }
        let verb = if freed.discarded { "destroyed" } else { "freed" };
        Some(format!("{verb} by `{}`{at}", freed.call.name))
    }

    pub(super) fn note_buffer(&mut self, buffer: &Buffer) {
        let origin = self.origin(buffer);
        self.note(origin);
        if !matches!(buffer.memory, Memory::Variable | Memory::Foreign) {
            self.note_library_line(&buffer.allocated, None);
        }
        if let (Some(ending), Some(freed)) = (self.ending(buffer), &buffer.freed) {
            self.note(ending);
            self.note_library_line(&freed.call, None);
        }
        self.out.buffer = Some(buffer.clone());
    }

    /// Notes what is known of the memory that a bad address was meant for or landed in.
    pub(super) fn note_target(&mut self, target: &Target) {
        if let Some(buffer) = target.buffer() {
            self.note_buffer(buffer);
        }
        match target {
            Target::Null(sources) => self.note_null_sources(sources),
            Target::Stale { changed, .. } => self.note_change(changed),
            Target::Outside { lands_in: Some(other), .. } => {
                let mut text = format!("the address is in {}: ", buffer_noun(other, other.size));
                text += &self.origin(other);
                text.extend(self.ending(other).map(|ending| format!(", {ending}")));
                self.note(text);
            }
            _ => {}
        }
    }

    pub(super) fn note_null_sources(&mut self, sources: &[NullSource]) {
        for source in sources {
            let source = match source {
                NullSource::Empty(call) => {
                    format!("`{}`{}, which was asked for 0 bytes", call.name, self.called_at(call))
                }
                NullSource::Failed { call, size } => {
                    let at = self.called_at(call);
                    format!("`{}`{at}, which failed to allocate {}", call.name, bytes(*size))
                }
                NullSource::Heap { kernel, site, size } => {
                    let site = kernel.sites.get(*site as usize).map_or(&[][..], |it| &it.frames);
                    let frames = self.symbols.device_frames(site, &kernel.files, None);
                    let at = self.at(&frames);
                    self.out.help = Some(
                        "test what `malloc` returns; `cudaDeviceSetLimit(cudaLimitMallocHeapSize, \
                         bytes)` enlarges the heap"
                            .to_owned(),
                    );
                    let (kernel, size) = (quoted(&kernel.name), bytes(*size));
                    format!("`malloc`{at}, when the device heap had no {size} left for {kernel}")
                }
            };
            self.note(format!("null may have come from {source}"));
        }
    }
}
