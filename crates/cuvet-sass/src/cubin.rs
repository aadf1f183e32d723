//! Builds the cubin of a twin: one kernel, which shares the original module's variables.

use std::collections::{BTreeMap, BTreeSet};

use cuvet_abi::is_compiler_made;
use cuvet_binary::attributes::{self as kind, Attribute};
use cuvet_binary::image::{Image, Link, Relocation, Section, Symbol};

use crate::Unsupported;
use crate::analysis::values::Values;
use crate::attribute_kinds::offsets_in;
use crate::code::{HIGH_HALF, LOW_HALF};
use crate::isa::INSTRUCTION_BYTES;
use crate::kernel::{ADDRESS_SECTION, Kernel, PARAMETER_SECTION, VARIABLE_BANK, VARIABLE_SECTION};
use crate::module::GLOBAL_ATTRIBUTES;
use crate::patch::Patch;
use crate::twin::{Constants, Fixup};

const INITIALISED: &str = ".nv.global.init";
const CALL_GRAPH: &str = ".nv.callgraph";

pub struct Built {
    pub bytes: Vec<u8>,
    /// Each names its variable by its place in `variables`.
    pub fixups: Vec<Fixup>,
    /// The symbols in the original of the variables that it uses, and whether it has its own copy.
    pub variables: Vec<(usize, bool)>,
    pub constants: Option<Constants>,
}

struct Builder<'a> {
    kernel: &'a Kernel<'a>,
    from: &'a Image,
    to: Image,
    /// From numbers in the original to numbers in the twin.
    sections: BTreeMap<usize, usize>,
    symbols: BTreeMap<usize, usize>,
    variables: Vec<(usize, bool)>,
    /// With the section that each is in.
    fixups: Vec<(usize, Fixup)>,
}

/// `sizes` are those of the two new parameters. `lines` is one more section, which only a core dump's reader uses.
pub fn build(
    kernel: &Kernel,
    values: &Values,
    patch: &Patch,
    sizes: [u32; 2],
    lines: Option<Section>,
) -> Result<Built, Unsupported> {
    let from = &kernel.module.image;
    let mut own = Builder {
        kernel,
        from,
        to: from.emptied(),
        sections: BTreeMap::new(),
        symbols: BTreeMap::new(),
        variables: Vec::new(),
        fixups: Vec::new(),
    };
    own.copy_sections();
    own.copy_symbols();
    own.place_code(patch);
    own.relocate_addresses(values);
    let too_large = || Unsupported("its twin is too large for a cubin".into());
    own.describe(patch, sizes).ok_or_else(too_large)?;
    own.to.sections.extend(lines);
    let written = own.to.write().ok_or_else(too_large)?;
    let placed = |&(section, fixup): &(usize, Fixup)| Fixup {
        offset: written.offsets[section] + fixup.offset,
        ..fixup
    };
    Ok(Built {
        fixups: own.fixups.iter().map(placed).collect(),
        constants: own.constants(),
        variables: own.variables,
        bytes: written.bytes,
    })
}

impl Builder<'_> {
    fn section(&mut self, prefix: &str) -> Option<&mut Section> {
        self.to.sections.iter_mut().find(|it| it.name.starts_with(prefix))
    }

    fn copy_sections(&mut self) {
        let (kernel, code) = (self.kernel, self.kernel.code.parts[0].section);
        let is_wanted = |&index: &usize| match self.from.sections[index].name.as_str() {
            VARIABLE_SECTION => {
                kernel.banks.contains(&VARIABLE_BANK) || kernel.reads_driver_addresses
            }
            ".nv.global" => false,
            _ => true,
        };
        let owned = kernel.module.owned_by(code).map(|(index, _)| index);
        let kept: BTreeSet<_> = kernel
            .module
            .common
            .iter()
            .copied()
            .filter(is_wanted)
            .chain(owned)
            .chain([code])
            .collect();
        self.sections = kept.iter().copied().zip(0..).collect();
        let link = |link| match link {
            Link::Section(index) => {
                self.sections.get(&index).map_or(Link::None, |&it| Link::Section(it))
            }
            link => link,
        };
        let copy = |&index: &usize| {
            let own = &self.from.sections[index];
            let is_made_anew = own.is_code()
                || [INITIALISED, GLOBAL_ATTRIBUTES, CALL_GRAPH].contains(&own.name.as_str());
            Section {
                name: own.name.clone(),
                link: link(own.link),
                info: link(own.info),
                data: if is_made_anew { Vec::new() } else { own.data.clone() },
                relocations: Vec::new(),
                ..*own
            }
        };
        self.to.sections = kept.iter().map(copy).collect();
    }

    fn copy_symbols(&mut self) {
        for (number, symbol) in self.from.symbols.iter().enumerate().skip(1) {
            let is_wanted = match symbol.section {
                Some(section) if !self.sections.contains_key(&section) => false,
                Some(_) if symbol.is_section() => true,
                Some(_) => {
                    number == self.kernel.symbol
                        || !(symbol.is_function() || self.kernel.is_global_variable(number))
                }
                None => {
                    !symbol.is_function() && !symbol.is_section() && symbol.name.starts_with(".nv.")
                }
            };
            if is_wanted {
                self.symbol(number);
            }
        }
    }

    /// The twin's number for a symbol, which is copied if it is new.
    fn symbol(&mut self, number: usize) -> usize {
        *self.symbols.entry(number).or_insert_with(|| {
            let own = &self.from.symbols[number];
            let section = own.section.and_then(|it| self.sections.get(&it).copied());
            self.to.symbols.push(Symbol { section, ..own.clone() });
            self.to.symbols.len() - 1
        })
    }

    /// The bytes of a constant that the compiler made, if they hold no address.
    fn literal(&self, number: usize) -> Option<Vec<u8>> {
        let symbol = &self.from.symbols[number];
        let (section, range) = (
            &self.from.sections[symbol.section?],
            symbol.value..symbol.value.checked_add(symbol.size)?,
        );
        let is_plain = section.name == INITIALISED
            && is_compiler_made(&symbol.name)
            && !section.relocations.iter().any(|it| range.contains(&it.offset));
        section
            .data
            .get(range.start as usize..range.end as usize)
            .filter(|_| is_plain)
            .map(<[u8]>::to_vec)
    }

    /// Keeps a relocation for the driver, or leaves it to the host if it names a shared variable.
    fn relocate(&mut self, section: usize, relocation: Relocation) {
        let number = relocation.symbol;
        if self.kernel.is_global_variable(number) {
            let literal = self.literal(number);
            let variable =
                self.variables.iter().position(|it| it.0 == number).unwrap_or_else(|| {
                    self.variables.push((number, literal.is_some()));
                    self.variables.len() - 1
                });
            let Some(bytes) = literal else {
                let (offset, addend) = (relocation.offset as usize, relocation.addend.unwrap_or(0));
                return self
                    .fixups
                    .push((section, Fixup { offset, kind: relocation.kind, variable, addend }));
            };
            if !self.symbols.contains_key(&number) {
                let own = self.symbol(number);
                if let Some(data) = self.to.symbols[own].section.map(|it| &mut self.to.sections[it])
                {
                    data.alignment = data.alignment.max(16);
                    data.data.resize(data.data.len().next_multiple_of(16), 0);
                    self.to.symbols[own].value = data.data.len() as u64;
                    data.data.extend(bytes);
                }
                self.to.symbols[own].export();
            }
        }
        let symbol = self.symbol(number);
        self.to.sections[section].relocations.push(Relocation { symbol, ..relocation });
    }

    fn place_code(&mut self, patch: &Patch) {
        let (code, linked) = (&self.kernel.code, &patch.code);
        let (section, symbol) =
            (self.sections[&code.parts[0].section], self.symbol(self.kernel.symbol));
        let is_old = self.kernel.architecture() < 90;
        let own = &mut self.to.sections[section];
        own.data = linked.words.iter().flat_map(|word| word.0.to_le_bytes()).collect();
        let has_count = is_old || matches!(own.info, Link::Number(number) if number >> 24 != 0);
        own.info = Link::Number(if has_count { patch.registers << 24 } else { 0 } | symbol as u32);
        self.to.symbols[symbol].size = own.size();
        for &(place, index) in &linked.relocated {
            let offset = (place * INSTRUCTION_BYTES) as u64;
            if let Some(&(relocation, target)) = code.return_addresses.get(&index) {
                let addend = Some((linked.arrivals[target] * INSTRUCTION_BYTES) as i64);
                self.relocate(
                    section,
                    Relocation { offset, symbol: self.kernel.symbol, addend, ..relocation },
                );
            } else if let Some(&relocation) = code.relocations.get(&index) {
                self.relocate(section, Relocation { offset, ..relocation });
            }
        }
    }

    /// Fills the entries that the kernel reads in the bank of addresses.
    fn relocate_addresses(&mut self, values: &Values) {
        let Some(section) = self.to.sections.iter().position(|it| it.name == ADDRESS_SECTION)
        else {
            return;
        };
        let mut entries: Vec<_> = self.kernel.address_bank.iter().collect();
        entries.sort_by_key(|(offset, _)| **offset);
        for (&offset, &relocation) in entries {
            let symbol = &self.from.symbols[relocation.symbol];
            let is_read = [None, Some(offset), Some(offset.saturating_add(4))]
                .iter()
                .any(|it| values.address_words.contains(it));
            let is_kept = match symbol.section {
                _ if symbol.is_function() => self.kernel.externs.contains(symbol.name.as_str()),
                Some(own) => {
                    is_read
                        && (self.kernel.is_global_variable(relocation.symbol)
                            || self.sections.contains_key(&own))
                }
                None => is_read,
            };
            if is_kept
                && relocation.offset.saturating_add(8)
                    <= self.to.sections[section].data.len() as u64
            {
                self.relocate(section, relocation);
            }
        }
    }

    /// Writes the attributes and the call graph.
    fn describe(&mut self, patch: &Patch, sizes: [u32; 2]) -> Option<()> {
        let (kernel, symbol) = (self.kernel, self.symbol(self.kernel.symbol) as u32);
        let externs =
            self.from.symbols.iter().enumerate().filter(|(_, it)| {
                it.section.is_none() && kernel.externs.contains(it.name.as_str())
            });
        let externs: Vec<_> = externs.map(|(number, _)| number).collect();
        let externs: Vec<_> =
            externs.into_iter().map(|number| self.symbol(number) as u32).collect();
        let mut attributes = self.parameters(patch, sizes)?;
        for attribute in &kernel.code.attributes {
            let mut attribute = attribute.clone();
            for position in offsets_in(&attribute).ok()? {
                let index = attribute.words[position] as usize / INSTRUCTION_BYTES;
                attribute.words[position] = (patch.code.moved[index] * INSTRUCTION_BYTES) as u32;
            }
            match attribute.kind {
                kind::PARAMETER_BANK | kind::PARAMETER_BYTES | kind::EXITS => continue,
                kind::EXTERNS => attribute.words.clone_from(&externs),
                kind::MAX_REGISTERS => {
                    attribute.words.iter_mut().for_each(|most| *most = patch.registers.max(*most))
                }
                _ => {}
            }
            attributes.push(attribute);
        }
        let exits = patch.code.exits.iter().map(|place| (place * INSTRUCTION_BYTES) as u32);
        attributes.push(Attribute::sized(kind::EXITS, exits.collect()));
        self.section(".nv.info.")?.data = kind::write(&attributes)?;

        let number = |kind| kernel.module.number(kernel.symbol, kind);
        let stack = number(kind::MIN_STACK_SIZE).unwrap_or(0);
        let numbers = [
            (kind::REGISTERS, patch.registers),
            (
                kind::FRAME_SIZE,
                number(kind::FRAME_SIZE).unwrap_or(0).saturating_add(patch.stack_bytes),
            ),
            (kind::MIN_STACK_SIZE, stack.saturating_add(patch.stack_bytes)),
        ];
        let global = self.to.sections.iter_mut().find(|it| it.name == GLOBAL_ATTRIBUTES)?;
        global.data =
            kind::write(&numbers.map(|(kind, value)| Attribute::sized(kind, vec![symbol, value])))?;
        // Each list in the graph starts with a mark: calls, then three that a twin has none of.
        let mark = |list: i32| [0, -list as u32];
        let calls = externs.iter().map(|&callee| [symbol, callee]);
        let pairs = [mark(1)].into_iter().chain(calls).chain([2, 3, 4].map(mark));
        if let Some(graph) = self.section(CALL_GRAPH) {
            graph.data = pairs.flatten().flat_map(u32::to_le_bytes).collect();
        }
        Some(())
    }

    /// Makes room for the new parameters, and gives the attributes that list them.
    fn parameters(&mut self, patch: &Patch, sizes: [u32; 2]) -> Option<Vec<Attribute>> {
        let (own, base) = (&self.kernel.code.attributes, self.kernel.parameter_base);
        let offsets =
            [patch.parameters.header, patch.parameters.shared].map(|offset| (offset - base) as u32);
        let bytes = u16::try_from(offsets[1] + sizes[1]).ok().filter(|&bytes| bytes <= 32_764)?;
        let index =
            self.to.sections.iter().position(|it| it.name.starts_with(PARAMETER_SECTION))?;
        self.to.sections[index].data.resize(base as usize + usize::from(bytes), 0);
        let known =
            self.to.symbols.iter().position(|it| it.is_section() && it.section == Some(index));
        let symbol = known.unwrap_or_else(|| {
            self.to.symbols.push(Symbol::for_section(&self.to.sections[index].name, index));
            self.to.symbols.len() - 1
        });
        let count = own.iter().filter_map(Attribute::parameter).count() as u32;
        let form =
            own.iter().find(|it| it.parameter().is_some()).map_or(kind::PARAMETER, |it| it.kind);
        Some(vec![
            Attribute::for_parameter(form, count + 1, offsets[1], sizes[1]),
            Attribute::for_parameter(form, count, offsets[0], sizes[0]),
            Attribute::short(kind::PARAMETER_BYTES, bytes),
            Attribute::sized(
                kind::PARAMETER_BANK,
                vec![symbol as u32, u32::from(bytes) << 16 | base as u32],
            ),
        ])
    }

    /// How to find the `__constant__` variables, which each module has its own bank of.
    fn constants(&self) -> Option<Constants> {
        let section = self.to.sections.iter().position(|it| it.name == VARIABLE_SECTION)?;
        let variables = self
            .to
            .symbols
            .iter()
            .filter(|it| it.section == Some(section) && !it.is_section() && it.size > 0);
        let variables: Vec<_> = variables.map(|it| (it.name.clone(), it.value)).collect();
        (!variables.is_empty())
            .then(|| Constants { variables, bytes: self.to.sections[section].size() })
    }
}

impl Fixup {
    pub(crate) fn apply(&self, cubin: &mut [u8], address: u64) {
        let bytes = address.wrapping_add_signed(self.addend).to_le_bytes();
        let (offset, part) = match self.kind {
            LOW_HALF => (self.offset + 4, &bytes[..4]),
            HIGH_HALF => (self.offset + 4, &bytes[4..]),
            _ => (self.offset, &bytes[..]),
        };
        cubin[offset..][..part.len()].copy_from_slice(part);
    }
}
