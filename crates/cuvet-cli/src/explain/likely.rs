//! The mistake that a fault's numbers point to, and its fix.

use cuvet_ledger::finding::LikelyCause;

use super::words::{bytes, number};
use super::writer::Writer;

impl Writer<'_> {
    pub(super) fn note_likely_cause(&mut self, cause: Option<LikelyCause>) {
        let Some(cause) = cause else { return };
        let (note, help) = match cause {
            LikelyCause::IndexOverflow => (
                "an index overflowed 32 bits; without the wrap, it is inside the buffer".to_owned(),
                "compute the index in 64 bits, from its first product on".to_owned(),
            ),
            LikelyCause::UnsignedUnderflow { index } => (
                format!("an index of {index} wrapped around as an unsigned 32-bit number"),
                "test for the first element before subtracting".to_owned(),
            ),
            LikelyCause::CountAsBytes { argument, element } => {
                let evidence = match argument {
                    Some(index) => format!("argument {} equals the buffer's size", index + 1),
                    None => format!("this is exactly {element} times the buffer's size"),
                };
                (
                    format!("elements and bytes were mixed up; {evidence} in bytes"),
                    format!("allocate {} for each element, and count in one unit", bytes(element)),
                )
            }
            LikelyCause::PitchAsElements { argument, pitch, may_be_height } => (
                format!(
                    "the pitch was taken in elements{}; argument {} is {}, in bytes",
                    if may_be_height { ", unless there is one row too many" } else { "" },
                    argument + 1,
                    number(pitch)
                ),
                "a row starts at `(T*)((char*)base + row * pitch)`".to_owned(),
            ),
            LikelyCause::ReversedCopy => (
                "the copy is reversed; the side that it takes for the host's is device memory"
                    .to_owned(),
                "swap the two pointers, or pass `cudaMemcpyDefault`".to_owned(),
            ),
            LikelyCause::HostStack => (
                "the address is on the host's stack, so it is that of a local variable".to_owned(),
                "pass it by value; a lambda must capture with `[=]`, or `[*this]`".to_owned(),
            ),
        };
        self.note(format!("likely cause: {note}"));
        self.out.help = Some(help);
    }
}
