//! The functions of the machine code in a dump, at the addresses where they were loaded.

use cuvet_ledger::event::{FIRST_SITE_LINE, SITE_FILE, SourceFrame};
use object::elf::{FileHeader64, SHT_SYMTAB, STT_FUNC};
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::{LittleEndian as LE, SectionIndex};

use cuvet_binary::lines::{LineTable, SITE_SECTION};

pub const INSTRUCTION_BYTES: u64 = 16;
/// `BPT`, in the low nine bits of an instruction.
const TRAP_OPCODE: u16 = 0x15c;

pub struct Function<'a> {
    pub start: u64,
    size: u64,
    /// From the name's first byte to the end of its table.
    name: &'a [u8],
    /// The section that holds it.
    section: &'a [u8],
    line_table: &'a [u8],
    /// What a patched twin has in its place.
    sites: &'a [u8],
}

impl Function<'_> {
    /// A kernel's private copy of a function is called `$kernel$function`.
    pub fn name(&self) -> String {
        let name = self.name.split(|&byte| byte == 0).next().unwrap_or_default();
        let name = String::from_utf8_lossy(name);
        let private = name.strip_prefix('$').and_then(|rest| rest.split_once('$'));
        private.map_or(&*name, |(_, function)| function).to_owned()
    }

    /// The line that stands for the site of a patched twin's instruction.
    fn site_line(&self, address: u64) -> Option<u32> {
        let offset = (address - self.start) / INSTRUCTION_BYTES * INSTRUCTION_BYTES;
        let mut pairs = self.sites.as_chunks().0.iter().map(|pair| u64::from_le_bytes(*pair));
        let pair = pairs.find(|pair| u64::from(*pair as u32) == offset)?;
        ((pair >> 32) as u32).checked_add(FIRST_SITE_LINE)
    }
}

pub struct Code<'a> {
    functions: Vec<Function<'a>>,
}

impl<'a> Code<'a> {
    /// An image that cannot be read has no functions.
    pub fn new(images: impl Iterator<Item = &'a [u8]>) -> Self {
        Self { functions: images.flat_map(|image| functions(image).unwrap_or_default()).collect() }
    }

    fn around(&self, address: u64) -> impl Iterator<Item = &Function<'a>> {
        self.functions.iter().filter(move |it| address.wrapping_sub(it.start) < it.size)
    }

    /// A kernel's symbol also spans the functions that it calls.
    pub fn outermost(&self, address: u64) -> Option<&Function<'a>> {
        self.around(address).max_by_key(|function| function.size)
    }

    pub fn is_trap(&self, address: u64) -> bool {
        // A function that no other spans starts its section.
        let start =
            |it: &Function<'a>| it.section.get((address - it.start) as usize..)?.first_chunk();
        let word = self.outermost(address).and_then(start);
        word.is_some_and(|word| u16::from_le_bytes(*word) & 0x1ff == TRAP_OPCODE)
    }

    /// Innermost first. Inlined calls have their own lines, and the name of the function that they
    /// are inlined in.
    pub fn frames(&self, address: u64, files: &mut Vec<String>) -> Vec<SourceFrame> {
        let Some(function) = self.around(address).min_by_key(|function| function.size) else {
            return Vec::new();
        };
        let frame = |file, line| SourceFrame { file, line, column: 0, function: function.name() };
        let mut places = LineTable::parse(function.line_table).places(address);
        places.extend(function.site_line(address).map(|line| (SITE_FILE.into(), line)));
        if places.is_empty() {
            return vec![frame(0, 0)];
        }
        let convert = |(file, line): (std::sync::Arc<str>, _)| {
            let file = file.to_string();
            let index = files.iter().position(|known| *known == file).unwrap_or_else(|| {
                files.push(file);
                files.len() - 1
            });
            frame(index as u32, line)
        };
        places.into_iter().map(convert).collect()
    }
}

fn functions(image: &[u8]) -> object::Result<Vec<Function<'_>>> {
    let sections = FileHeader64::<LE>::parse(image)?.sections(LE, image)?;
    let data = |name: &str| match sections.section_by_name(LE, name.as_bytes()) {
        Some((_, section)) => section.data(LE, image),
        None => Ok(&[][..]),
    };
    let (line_table, sites) = (data(".debug_line")?, data(SITE_SECTION)?);
    let symbols = sections.symbols(LE, image, SHT_SYMTAB)?;
    let names = sections.section(symbols.string_section())?.data(LE, image)?;
    let loaded = symbols.iter().filter(|it| it.st_type() == STT_FUNC && it.st_value(LE) != 0);
    let functions = loaded.map(|symbol| Function {
        start: symbol.st_value(LE),
        size: symbol.st_size(LE),
        name: names.get(symbol.st_name(LE) as usize..).unwrap_or_default(),
        section: (sections.section(SectionIndex(symbol.st_shndx(LE).into())))
            .and_then(|section| section.data(LE, image))
            .unwrap_or_default(),
        line_table,
        sites,
    });
    Ok(functions.collect())
}
