//! The instructions that can end a twin's context, which get sites so that a core dump has their lines.

use cuvet_binary::image::Section;
use cuvet_binary::lines::SITE_SECTION;
use cuvet_ledger::event::Operation;

use crate::Kernel;
use crate::isa::{Flow, INSTRUCTION_BYTES, Role};

const PROGBITS: u32 = 1;

/// Each by its index in the kernel. There are none in a module without lines.
pub fn sites(kernel: &Kernel) -> Vec<(usize, Operation)> {
    let may_be_fatal = |role| match role {
        Role::Control(flow) => !matches!(flow, Flow::Branch | Flow::Exit),
        role => matches!(role, Role::Shuffle | Role::UncheckedMemory),
    };
    let has_lines = !kernel.module.lines.rows.is_empty();
    let instructions = kernel.code.instructions.iter().enumerate();
    let fatal = instructions.filter(|(_, it)| has_lines && may_be_fatal(it.row.role));
    fatal.map(|(index, _)| (index, Operation::Call)).collect()
}

/// `moved` has each instruction's place in the twin, and `first` is the number of the first site.
pub fn section(sites: &[(usize, Operation)], moved: &[usize], first: usize) -> Option<Section> {
    let pair = |(site, &(index, _)): (usize, &(usize, _))| [moved[index] * INSTRUCTION_BYTES, site];
    let words = (first..).zip(sites).flat_map(pair);
    let data: Vec<_> = words.flat_map(|word| (word as u32).to_le_bytes()).collect();
    let name = SITE_SECTION.to_owned();
    let section = Section { name, kind: PROGBITS, alignment: 4, data, ..Section::default() };
    Some(section).filter(|_| !sites.is_empty())
}
