//! How to get from one frame to its caller's, from a library's unwind tables.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, Register, RegisterRule,
    UnwindContext, UnwindSection,
};

use super::libraries::Library;

#[cfg(target_arch = "x86_64")]
const REGISTERS: [Register; 3] = [gimli::X86_64::RSP, gimli::X86_64::RBP, gimli::X86_64::RA];
#[cfg(target_arch = "aarch64")]
const REGISTERS: [Register; 3] = [gimli::AArch64::SP, gimli::AArch64::X29, gimli::AArch64::X30];

/// Offsets are from the caller's stack pointer.
#[derive(Clone, Copy)]
pub struct Rule {
    /// The caller's stack pointer is `distance` above the frame pointer, and not the stack pointer.
    pub from_frame_pointer: bool,
    pub distance: i64,
    /// `None` where it is still in the link register, or this is the outermost frame.
    pub return_address: Option<i64>,
    pub saved_frame_pointer: Option<i64>,
}

impl Rule {
    pub fn at(library: &Library, address: u64) -> Option<Rule> {
        let (index, size) = library.frame_index?;
        let bases = BaseAddresses::default().set_eh_frame_hdr(index);
        // SAFETY: the loader mapped this segment, and a library with a frame on the stack is loaded.
        let header = unsafe { std::slice::from_raw_parts(index as *const u8, size as usize) };
        let header = EhFrameHdr::new(header, NativeEndian).parse(&bases, 8).ok()?;
        let start = header.eh_frame_ptr().direct().ok().filter(|&start| library.contains(start))?;
        // SAFETY: as above; the section's size is not recorded, and only its own entries are read.
        let frames = unsafe {
            std::slice::from_raw_parts(start as *const u8, (library.end - start) as usize)
        };
        let mut frames = EhFrame::new(frames, NativeEndian);
        if cfg!(target_arch = "aarch64") {
            frames.set_vendor(gimli::Vendor::AArch64);
        }
        let (bases, mut context) = (bases.set_eh_frame(start), UnwindContext::new());
        let row = header
            .table()?
            .unwind_info_for_address(
                &frames,
                &bases,
                &mut context,
                address,
                EhFrame::cie_from_offset,
            )
            .ok()?;
        let [stack_pointer, frame_pointer, link] = REGISTERS;
        let saved = |register| {
            if let RegisterRule::Offset(offset) = row.register(register) {
                Some(offset)
            } else {
                None
            }
        };
        match *row.cfa() {
            CfaRule::RegisterAndOffset { register, offset }
                if register == stack_pointer || register == frame_pointer =>
            {
                Some(Rule {
                    from_frame_pointer: register == frame_pointer,
                    distance: offset,
                    return_address: saved(link),
                    saved_frame_pointer: saved(frame_pointer),
                })
            }
            // A function that realigns its stack keeps an ordinary frame record.
            CfaRule::Expression(_) => Some(Rule {
                from_frame_pointer: true,
                distance: 16,
                return_address: Some(-8),
                saved_frame_pointer: Some(-16),
            }),
            _ => None,
        }
    }
}
