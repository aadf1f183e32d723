//! Findings about the operands of libraries' calls, in each library's own terms.

use cuvet_ledger::Severity;
use cuvet_ledger::event::Usage;
use cuvet_ledger::finding::{BadOperand, Target};

use super::address::buffer_noun;
use super::array::stale_noun;
use super::words::bytes;
use super::writer::Writer;

impl Writer<'_> {
    pub(super) fn operand(&mut self, operand: &BadOperand) {
        let BadOperand { ref call, usage, ref description, address, size, ref target } = *operand;
        let verb = match usage {
            Usage::Read => "reads",
            Usage::Write => "writes",
            Usage::Unknown => "uses",
        };
        let action = format!("`{}` {verb} {description}", call.name);
        (self.out.message, self.out.label) = match target {
            Target::Outside { bounds: (start, end), buffer: Some(buffer), .. } => {
                let label = match address.checked_sub(*start) {
                    Some(offset) => {
                        let excess = bytes(address.saturating_add(size).saturating_sub(*end));
                        format!(
                            "it starts at byte {offset} of the buffer and ends {excess} past it"
                        )
                    }
                    None => format!("it starts {} before the buffer", bytes(start - address)),
                };
                let needed = bytes(size.saturating_add(address.saturating_sub(*start)));
                let buffer = buffer_noun(buffer, end - start);
                (format!("{action}, which needs {needed} of {buffer}"), label)
            }
            Target::Freed(buffer) => {
                let buffer = buffer_noun(buffer, buffer.size);
                (format!("{action}, in {buffer} after it was freed"), "the pointer is stale".into())
            }
            Target::Stale { buffer, .. } => {
                (format!("{action}, in {}", stale_noun(buffer)), "the pointer is stale".into())
            }
            _ => {
                (format!("{action}, through a null pointer"), format!("it starts at {address:#x}"))
            }
        };
        self.out.address = Some(address);
        self.out.stack = self.symbols.host_frames(&call.stack);
        if self.out.severity == Severity::Warning {
            self.note("it is not used if its factor is zero, which is on the device".to_owned());
        }
        self.note_target(target);
    }
}
