//! Holds the decoder to what `nvdisasm` prints.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use cuvet_sass::isa::{Access, Architecture, File, Instruction, Register, Source, Space, Word};

/// On sm_80 to sm_89 a memory descriptor is printed only with this bit, which changes nothing else.
const SHOWS_DESCRIPTOR: u8 = 101;

/// One line for each word, without its address.
pub fn disassemble(words: &[Word], architecture: Architecture) -> Option<Vec<String>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, Vec::from_iter(words.iter().flat_map(|it| it.0.to_le_bytes()))).unwrap();
    let target = format!("SM{architecture}{}", if architecture >= 90 { "a" } else { "" });
    let text = cuvet_testing::run(Command::new("nvdisasm").args(["-b", &target]).arg(file.path()))?;
    let mut lines = vec![String::new(); words.len()];
    for line in String::from_utf8(text).unwrap().lines() {
        if let Some((address, text)) =
            line.trim().strip_prefix("/*").and_then(|it| it.split_once("*/"))
        {
            let text = text.trim().trim_end_matches(';').trim().replace(".reuse", "");
            lines[usize::from_str_radix(address, 16).unwrap() / 16] = text;
        }
    }
    Some(lines)
}

/// For each kind of disagreement, one example. Words that the table lacks are left out.
pub fn disagreements(words: &BTreeSet<u128>, architecture: Architecture) -> Option<Vec<String>> {
    let decoded = words.iter().filter_map(|&word| Instruction::decode(Word(word), architecture));
    let decoded: Vec<_> = decoded.collect();
    let shown = decoded.iter().map(|instruction| {
        let has_descriptor = instruction.accesses().first().is_some_and(|access| {
            access.uniform.is_none()
                && instruction.operands.iter().any(|it| it.first.file() == File::Uniform)
        });
        match has_descriptor && (80..90).contains(&architecture) {
            true => instruction.word.with_bit(SHOWS_DESCRIPTOR, true),
            false => instruction.word,
        }
    });
    let lines = disassemble(&shown.collect::<Vec<_>>(), architecture)?;
    let mut found = BTreeMap::new();
    for (index, (instruction, line)) in decoded.iter().zip(lines).enumerate() {
        if let Err((kind, own)) = compare(instruction, index, &line) {
            let word = instruction.word;
            let example =
                || format!("sm_{architecture} {:027x} {line}: {kind} {own}", word.0 << 23 >> 23);
            found.entry((word.opcode(), word.form(), kind)).or_insert_with(example);
        }
    }
    Some(found.into_values().collect())
}

/// The word without what the decoder does not look at, and without most bits of an immediate.
pub fn representative(word: Word) -> u128 {
    let word = word.with(105..128, 0u8).with(110..116, 63u8).with_stall(1);
    let is_arithmetic =
        word.opcode() < 0x140 && !matches!(word.opcode(), 0x03 | 0x04 | 0x83 | 0x84);
    if is_arithmetic && word.form() == 2 { word.with(32..64, 0u8).0 } else { word.0 }
}

fn compare(own: &Instruction, index: usize, line: &str) -> Result<(), (&'static str, String)> {
    let guard = own.guard();
    let prefix = match guard.is_always() {
        true => String::new(),
        false => format!("@{}{:?} ", if guard.is_negated { "!" } else { "" }, guard.predicate),
    };
    let rest = line.strip_prefix(&prefix).ok_or(("guard", prefix.clone()))?;
    let (spelling, operands) = rest.split_once(' ').unwrap_or((rest, ""));
    if spelling.split('.').next() != Some(own.row.name) {
        return Err(("name", own.row.name.into()));
    }
    // These name the second register of a pair apart.
    let second = if own.row.name == "UGETNEXTWORKID" { ", [UR" } else { "idesc[UR" };
    let apart = operands.replace(second, " ");
    let tokens = apart.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let is_register = |token: &&str| {
        let number = ["UR", "UP", "R", "P"].iter().find_map(|it| token.strip_prefix(it));
        let barrier = token.strip_prefix('B').filter(|_| own.row.name.starts_with('B'));
        let is_left_out =
            own.row.name.ends_with("MMA") && !own.row.is_uniform && token.starts_with("UP");
        !is_left_out && number.or(barrier).is_some_and(|number| number.parse::<u8>().is_ok())
    };
    let mut printed: Vec<_> = tokens.filter(is_register).map(str::to_owned).collect();
    let listed = own.operands.iter().filter(|it| ![0, 12].contains(&it.at));
    let mut registers: Vec<_> = listed.map(|it| format!("{:?}", it.first)).collect();
    printed.sort();
    registers.sort();
    if printed != registers {
        return Err(("registers", registers.join(" ")));
    }
    if let Some(target) = own.displacement() {
        // An indirect branch is printed with its displacement, and any other with its target.
        let target =
            target + if own.row.name.starts_with("BRX") { 0 } else { 16 * index as i64 + 16 };
        if !operands.ends_with(&hexadecimal(target)) {
            return Err(("target", hexadecimal(target)));
        }
    }
    if operands.contains("c[0x") && !operands.contains("desc[") {
        let Source::Constant { bank, offset } = own.constant() else { unreachable!() };
        let printed = operands.split(&format!("c[{bank:#x}]")).nth(1).unwrap_or("?]");
        let printed = printed.split(']').next().unwrap_or_default();
        let is_right = match printed.find("0x") {
            Some(_) => printed.ends_with(&hexadecimal(offset.into())),
            None => offset == 0 && printed != "?",
        };
        if !is_right {
            return Err(("constant", format!("{bank} {offset:#x}")));
        }
    }
    let is_strong = spelling.contains(".STRONG") || spelling.contains(".MMIO");
    if ["LD", "LDG"].contains(&own.row.name) && own.polls() != is_strong {
        return Err(("order", own.polls().to_string()));
    }
    own.accesses().iter().try_for_each(|access| compare_access(access, spelling, operands))
}

fn compare_access(
    access: &Access,
    spelling: &str,
    operands: &str,
) -> Result<(), (&'static str, String)> {
    let mut parts = Vec::new();
    if access.base != Register::ZERO {
        let scale =
            if access.scale > 0 { format!(".X{}", 1 << access.scale) } else { String::new() };
        let is_short = access.space.has_wide_addresses() && !access.is_wide;
        parts.push(format!("{:?}{scale}{}", access.base, if is_short { ".U32" } else { "" }));
    }
    parts.extend(access.uniform.map(|uniform| format!("{uniform:?}")));
    parts.extend((access.offset != 0).then(|| hexadecimal(access.offset.into())));
    let address = format!("[{}]", parts.join("+"));
    let mut printed = operands.replace(".64", "");
    for zero in ["+URZ", "URZ+", "URZ", "RZ.X4+", "RZ.X8+", "RZ.X16+", "RZ.U32+", "RZ+", "RZ"] {
        printed = printed.replace(zero, "");
    }
    let is_printed =
        printed.match_indices(&address).any(|(at, _)| !printed[..at].ends_with("desc"));
    // With no register, an offset is printed without its sign.
    if !is_printed && (parts.len() > 1 || access.offset >= 0) {
        return Err(("address", address));
    }
    let size = |modifier| match modifier {
        "U8" | "S8" => Some(1),
        "U16" | "S16" => Some(2),
        "64" | "S64" | "F64" | "F16x4" | "BF16x4" | "F32x2" | "TRANS64" => Some(8),
        "128" | "F16x8" | "BF16x8" | "F32x4" | "M88" | "MT88" => Some(16),
        "256" => Some(32),
        "RML2" => Some(128),
        _ => None,
    };
    let name = spelling.split('.').next().unwrap_or_default();
    let space = match name {
        "LD" | "ST" | "ATOM" => Space::Generic,
        "LDL" | "STL" => Space::Local,
        "LDS" | "STS" | "ATOMS" | "LDSM" | "STSM" | "SYNCS" => Space::Shared,
        "LDGSTS" => access.space,
        _ => Space::Global,
    };
    // A wide load may have a mask of words.
    let size = spelling.split('.').find_map(size).unwrap_or(4);
    let is_masked = size == 32 && operands.contains("], 0x") && access.size < size;
    if (size != access.size && !is_masked) || space != access.space {
        return Err(("size or space", format!("{} {:?}", access.size, access.space)));
    }
    Ok(())
}

fn hexadecimal(number: i64) -> String {
    format!("{}{:#x}", if number < 0 { "-" } else { "" }, number.abs())
}
