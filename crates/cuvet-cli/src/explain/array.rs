//! Stale copies of migrating arrays, and indices outside a view's dimension.

use cuvet_ledger::finding::{HostArrayUse, Target};
use cuvet_ledger::view_index::ViewIndex;
use cuvet_ledger::{Buffer, CallSite};

use super::diagnostic::Role;
use super::writer::Writer;

/// "the array `field`", or for memory with no name, `unnamed`.
fn array_noun(buffer: Option<&Buffer>, unnamed: &str) -> String {
    match buffer.and_then(|buffer| buffer.name.as_ref()) {
        Some(name) => format!("the array `{name}`"),
        None => unnamed.to_owned(),
    }
}

/// To follow "read of 4 bytes in".
pub fn stale_noun(buffer: &Buffer) -> String {
    format!("a stale copy of {}", array_noun(Some(buffer), "an array"))
}

/// The message, and the start of the label.
pub fn describe_index(index: &ViewIndex, buffer: Option<&Buffer>) -> (String, String) {
    let ViewIndex { dimension, index, extent } = *index;
    let place = if index < 0 { "before the start" } else { "past the end" };
    let array = array_noun(buffer, "a view");
    let label = match extent {
        Some(extent) => format!("the extent is {extent}"),
        None => format!("the index is {index}"),
    };
    (format!("index {index} is {place} of dimension {dimension} of {array}"), label)
}

impl Writer<'_> {
    pub(super) fn note_change(&mut self, changed: &CallSite) {
        let frames = self.symbols.host_frames(&changed.stack);
        let at = self.kept_at(Role::Call, "the change to another copy".to_owned(), frames);
        self.note(format!("it went stale when another copy was lent to be changed{at}"));
        let help = "borrow the array again, and keep no pointer after its loan has ended";
        self.out.help = Some(help.to_owned());
    }

    pub(super) fn host_array_use(&mut self, details: &HostArrayUse) {
        let HostArrayUse { stack, address, is_write, target } = details;
        match target {
            Target::Stale { buffer, .. } => {
                let verb = is_write.map_or("uses", |it| if it { "writes" } else { "reads" });
                self.out.message = format!("the host {verb} {}", stale_noun(buffer));
                self.out.label = format!("byte {} of {}", address - buffer.address, buffer.size);
                self.out.address = Some(*address);
            }
            Target::Index { index, buffer } => {
                let (message, label) = describe_index(index, buffer.as_ref());
                (self.out.message, self.out.label) = (message, format!("{label}, on the host"));
            }
            _ => {}
        }
        self.out.stack = self.symbols.host_frames(stack);
        self.note_target(target);
    }
}
