//! Relocatable device code, as `-rdc` asks for. The runtime links a program's PTX at its first use.
//!
//! clang expects NVIDIA's device linker to run after it. These repairs stand in for that.

use std::collections::HashSet;

use object::elf::{SHT_SYMTAB, STB_WEAK};
use object::read::elf::{ElfFile64, FileHeader, SectionHeader, Sym};
use object::{Endianness, SectionIndex};

/// clang exports a file's private kernels and variables, with one of these and a hash added.
const PRIVATE_SUFFIXES: [&str; 2] = ["__intern__", "__static__"];

/// The name before a private suffix.
fn private_name(word: &str) -> Option<&str> {
    PRIVATE_SUFFIXES.iter().find_map(|suffix| {
        let (name, hash) = word.rsplit_once(suffix)?;
        hash.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'_').then_some(name)
    })
}

/// The name that a line at the top level of PTX declares.
fn declared(line: &str) -> Option<&str> {
    if !line.starts_with('.') {
        return None;
    }
    // A function's result, which may be an array, comes before its name.
    let has_result = line.contains("(.param");
    let rest = if has_result { line.split_once(')')?.1 } else { line };
    rest.split(['[', '=', ';', '(']).next()?.split_whitespace().next_back()
}

/// Makes private names private again. They are then in reports as the source has them.
pub fn restore_private_names(ptx: &str) -> String {
    let exported: Vec<_> =
        ptx.lines().filter_map(declared).filter(|name| private_name(name).is_some()).collect();
    let private: HashSet<_> = exported.iter().copied().filter_map(private_name).collect();
    let mut text = String::new();
    for line in ptx.split_inclusive('\n') {
        match declared(line) {
            Some(name) if private.contains(name) && line.starts_with(".extern") => {}
            Some(name) if private_name(name).is_some() => {
                text += line.trim_start_matches(".visible ").trim_start_matches(".weak ");
            }
            _ => text += line,
        }
    }
    let suffixes: HashSet<_> =
        exported.iter().filter_map(|name| Some(&name[private_name(name)?.len()..])).collect();
    suffixes.into_iter().fold(text, |text, suffix| text.replace(suffix, ""))
}

/// Assembly with a host symbol for each device symbol that the PTX defines or needs. With them, the
/// host's linker takes the right members of archives, and names what nothing defines.
pub fn host_symbols(ptx: &str) -> String {
    let mut text = String::from(".section .note.GNU-stack,\"\",%progbits\n.section .rodata\n");
    let mut defined = HashSet::new();
    for line in ptx.lines().filter(|line| line.starts_with(".visible") || line.starts_with(".weak"))
    {
        if let Some(name) = declared(line).filter(|name| defined.insert(*name)) {
            text += &format!(
                ".weak \"{name}.device\"\n.hidden \"{name}.device\"\n\"{name}.device\":\n"
            );
        }
    }
    for name in undefined(ptx) {
        text += &format!(".hidden \"{name}.device\"\n.long \"{name}.device\" - .\n");
    }
    text + ".long 0\n"
}

/// What the driver itself defines for every module.
const SYSTEM_CALLS: [&str; 5] =
    ["vprintf", "malloc", "free", "__assertfail", "cudaGraphSetConditional"];

/// The functions and variables that PTX uses and does not define.
pub fn undefined(ptx: &str) -> impl Iterator<Item = &str> {
    let external =
        ptx.lines().filter(|line| line.starts_with(".extern") && !line.contains(".shared"));
    external.filter_map(declared).filter(|name| !SYSTEM_CALLS.contains(name))
}

/// The runtime's function, and the start of the name under which each object calls it.
const REGISTER: &[u8] = b"__cudaRegisterLinkedBinary";
/// A name for the device linker, which two objects from one source would both define.
const WRAPPER: &[u8] = b"__fatbinwrap";

/// Makes an object call the runtime's own function, in place of one that a device linker writes.
pub fn register_with_runtime(object: &mut [u8]) -> object::Result<()> {
    /// Where `st_info` is in a symbol.
    const INFO_OFFSET: usize = 4;
    let file = ElfFile64::<Endianness>::parse(&*object)?;
    let (order, sections) = (file.endian(), file.elf_header().sections(file.endian(), &*object)?);
    let table = sections.symbols(order, &*object, SHT_SYMTAB)?;
    let start = |index: SectionIndex| Ok(sections.section(index)?.sh_offset(order) as usize);
    let (symbols, names) = (start(table.section())?, start(table.string_section())?);
    let mut edits = Vec::new();
    for (index, symbol) in table.enumerate() {
        let name = table.symbol_name(order, symbol)?;
        if name.starts_with(REGISTER) {
            edits.push((names + symbol.st_name(order) as usize + REGISTER.len(), 0));
        } else if name.starts_with(WRAPPER) {
            let info = symbols + index.0 * size_of_val(symbol) + INFO_OFFSET;
            edits.push((info, STB_WEAK << 4 | symbol.st_type()));
        }
    }
    for (offset, byte) in edits {
        object[offset] = byte;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exported_private_names_become_private() {
        let ptx = ".extern .global .u32 far;\n.extern .global .u32 _ZL1v;\n\
                   .visible .global .u32 _ZL1v__static__b0;\n\
                   .weak .entry _ZL1kPi__intern__b0(\n\t.param .u64 _ZL1kPi__intern__b0_param_0\n";
        let expected = ".extern .global .u32 far;\n.global .u32 _ZL1v;\n\
                        .entry _ZL1kPi(\n\t.param .u64 _ZL1kPi_param_0\n";
        assert_eq!(restore_private_names(ptx), expected);
    }
}
