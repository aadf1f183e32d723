//! Puts the ledger's findings into words, at the lines that the user can fix.

mod address;
mod array;
mod assertion;
mod calls;
mod crash;
mod diagnostic;
mod fatal;
mod framework;
mod hazard;
mod inside;
mod kernel;
mod likely;
mod operand;
mod operators;
mod place;
mod refusal;
mod texture;
pub mod words;
mod writer;

use cuvet_ledger::finding::{Finding, Problem};

use crate::symbols::Symbols;
pub use address::memory_name;
pub use crash::signal_name;
pub use diagnostic::{Diagnostic, Role};
pub use place::{frame_line, place};
use writer::Writer;

/// `None` for a finding that is not the program's own: a leak or a failed call inside one of
/// NVIDIA's libraries.
pub fn explain(finding: &Finding, symbols: &mut Symbols) -> Option<Diagnostic> {
    let mut writer = Writer { symbols, out: Diagnostic::new(finding) };
    match &finding.problem {
        Problem::Kernel(fault) => writer.kernel_fault(fault),
        Problem::Operand(operand) => writer.operand(operand),
        Problem::Transfer(transfer) => writer.transfer(transfer),
        Problem::Free(free) => writer.free(free),
        Problem::Stale { failure, reader, launch_between } => {
            writer.stale(failure, reader.as_ref(), *launch_between);
        }
        Problem::Failed(failure) => writer.failed_call(failure)?,
        Problem::Refusal(refusal) => writer.refusal(refusal),
        Problem::Texture(texture) => writer.stale_texture(texture),
        Problem::Fatal(fault) => writer.fatal_fault(fault),
        Problem::Crash(crash) => writer.crash(crash),
        Problem::Array(details) => writer.host_array_use(details),
        Problem::Hazard(hazard) => writer.hazard(hazard),
        Problem::Inside(found) => writer.inside(found),
        Problem::Leak { first, bytes } => writer.leak(first, *bytes)?,
    }
    Some(writer.finish())
}
