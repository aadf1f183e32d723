//! Keeps the callers of inlined device code, which clang leaves out of its PTX.
//!
//! Without them, a fault in a library's inlined helper has no line of the user's kernel. The
//! optimised IR still has them. So each inlined location there gets a **marker**, a line number that
//! no file has. In the PTX, each marker is then spelt out with `inlined_at`, as nvcc writes it.

use std::collections::{BTreeMap, HashMap};

const FIRST_MARKER: u32 = 1 << 30;
const MAX_DEPTH: usize = 1024;

/// One level of an inlined location. Its texts are as the IR escapes them.
#[derive(Clone, Copy, PartialEq)]
struct Place<'a> {
    directory: &'a str,
    file: &'a str,
    line: u32,
    column: u32,
    function: &'a str,
}

/// The number and the text of a line such as `!12 = !DILocation(...)`.
fn metadata(line: &str) -> Option<(u32, &str)> {
    let (number, text) = line.strip_prefix('!')?.split_once(" = ")?;
    Some((number.parse().ok()?, text))
}

/// What follows `name: ` in a node, outside its strings. The IR escapes every quote inside one.
fn field<'a>(node: &'a str, name: &str) -> Option<&'a str> {
    let is_key = |&(at, _): &(usize, &str)| {
        let (before, after) = (&node[..at], &node[at + name.len()..]);
        before.ends_with(['(', ' '])
            && after.starts_with(": ")
            && before.matches('"').count().is_multiple_of(2)
    };
    let value = &node[node.match_indices(name).find(is_key)?.0 + name.len() + 2..];
    match value.strip_prefix('"') {
        Some(string) => string.split('"').next(),
        None => value.split([',', ')']).next(),
    }
}

/// A field that is a number, or a reference to another node.
fn number(node: &str, name: &str) -> Option<u32> {
    field(node, name)?.trim_start_matches('!').parse().ok()
}

/// Gives each function's description its mangled name, which is lost once it has been inlined.
pub fn name_functions(code: &str) -> String {
    let definitions = code.lines().filter(|line| line.starts_with("define "));
    let names: HashMap<u32, &str> = definitions
        .filter_map(|line| {
            let name = line.split_once(" @")?.1.split('(').next()?;
            let node = line.rsplit_once(" !dbg !")?.1.split(' ').next()?;
            Some((node.parse().ok()?, name.trim_matches('"')))
        })
        .collect();
    let mut named = String::with_capacity(code.len());
    for line in code.split_inclusive('\n') {
        let unnamed = metadata(line).filter(|(_, node)| field(node, "linkageName").is_none());
        match unnamed.and_then(|(number, _)| names.get(&number)) {
            Some(name) => {
                let opening = format!("!DISubprogram(linkageName: \"{name}\", ");
                named += &line.replacen("!DISubprogram(", &opening, 1);
            }
            None => named += line,
        }
    }
    named
}

/// The locations of optimised IR.
pub struct Locations<'a> {
    code: &'a str,
    nodes: HashMap<u32, &'a str>,
}

impl<'a> Locations<'a> {
    pub fn new(code: &'a str) -> Self {
        let mut nodes: HashMap<_, _> = code.lines().filter_map(metadata).collect();
        // A variable's location must stay in the variable's own function.
        if nodes.values().any(|node| node.starts_with("!DILocalVariable(")) {
            nodes.clear();
        }
        Self { code, nodes }
    }

    /// A node, then each one that the field `link` leads to.
    fn chain(&self, first: u32, link: &'static str) -> impl Iterator<Item = &'a str> {
        let next = move |node: &&str| self.nodes.get(&number(node, link)?).copied();
        std::iter::successors(self.nodes.get(&first).copied(), next).take(MAX_DEPTH)
    }

    /// `None` for code that the optimiser merged, which has no line.
    fn place(&self, location: &'a str) -> Option<Place<'a>> {
        let scopes = || self.chain(number(location, "scope").unwrap_or(u32::MAX), "scope");
        let file = self.nodes.get(&number(scopes().next()?, "file")?)?;
        let function = scopes().find(|scope| scope.contains("!DISubprogram("))?;
        Some(Place {
            directory: field(file, "directory")?,
            file: field(file, "filename")?,
            line: number(location, "line").filter(|&line| line != 0)?,
            column: number(location, "column").unwrap_or(0),
            function: field(function, "linkageName").or_else(|| field(function, "name"))?,
        })
    }

    /// The IR with a marker, in the outermost function, for each inlined location.
    pub fn marked_code(&self) -> String {
        let marked = |line: &str| {
            let (id, node) = metadata(line).filter(|(_, node)| node.contains("!DILocation("))?;
            let scope = number(self.chain(id, "inlinedAt").skip(1).last()?, "scope")?;
            let marker = self.place(self.nodes.get(&id)?).map_or(0, |_| FIRST_MARKER + id);
            let distinct = if node.starts_with("distinct") { "distinct " } else { "" };
            Some(format!("!{id} = {distinct}!DILocation(line: {marker}, scope: !{scope})\n"))
        };
        let mut code = String::with_capacity(self.code.len());
        for line in self.code.split_inclusive('\n') {
            code += marked(line).as_deref().unwrap_or(line);
        }
        code
    }

    /// The PTX that was made of [`Self::marked_code`], with its markers spelt out.
    pub fn restore(&self, ptx: &str) -> String {
        let (mut tables, mut out) = (Tables::of(ptx), String::with_capacity(ptx.len()));
        // What this function's last `.loc` lines have declared, outermost first.
        let mut declared = Vec::new();
        for line in ptx.split_inclusive('\n') {
            let operands = line.trim_start().strip_prefix(".loc\t");
            let marker = operands.and_then(|it| it.split_whitespace().nth(1)?.parse::<u32>().ok());
            let Some(id) = marker.and_then(|marker| marker.checked_sub(FIRST_MARKER)) else {
                if line.starts_with('}') {
                    declared.clear();
                }
                out += line;
                continue;
            };
            let mut places =
                Vec::from_iter(self.chain(id, "inlinedAt").filter_map(|it| self.place(it)));
            places.reverse();
            let shared = places.iter().zip(&declared).take_while(|(new, old)| new == old).count();
            for depth in shared.min(places.len().saturating_sub(1))..places.len() {
                out += &format!("\t.loc\t{}", tables.position(&places[depth]));
                if let Some(caller) = places[..depth].last() {
                    let (name, at) =
                        (tables.label(places[depth].function), tables.position(caller));
                    out += &format!(", function_name {name}, inlined_at {at}");
                }
                out.push('\n');
            }
            declared = places;
        }
        out + &tables.into_directives()
    }
}

/// The files and the functions' names that `.loc` lines refer to.
struct Tables<'a> {
    /// By path, as PTX writes it.
    numbers: HashMap<String, usize>,
    next_number: usize,
    added_files: String,
    names: BTreeMap<&'a str, usize>,
}

impl<'a> Tables<'a> {
    fn of(ptx: &str) -> Self {
        let files = ptx.lines().filter_map(|line| {
            let (number, path) = line.trim().strip_prefix(".file\t")?.split_once(' ')?;
            Some((path.to_owned(), number.parse().ok()?))
        });
        let numbers: HashMap<_, usize> = files.collect();
        let next_number = numbers.values().max().map_or(1, |last| last + 1);
        Self { numbers, next_number, added_files: String::new(), names: BTreeMap::new() }
    }

    fn position(&mut self, place: &Place) -> String {
        let Place { directory, file, line, column, .. } = *place;
        let is_whole = file.starts_with('/') || directory.is_empty();
        let path = if is_whole { file.to_owned() } else { format!("{directory}/{file}") };
        let number = self.numbers.entry(quoted(&unescaped(&path))).or_insert_with_key(|path| {
            self.added_files += &format!("\t.file\t{} {path}\n", self.next_number);
            self.next_number += 1;
            self.next_number - 1
        });
        format!("{number} {line} {column}")
    }

    fn label(&mut self, function: &'a str) -> String {
        let next = self.names.len();
        format!("$L__name{}", self.names.entry(function).or_insert(next))
    }

    fn into_directives(self) -> String {
        let mut text = self.added_files;
        if self.names.is_empty() {
            return text;
        }
        text += "\t.section\t.debug_str\n\t{\n";
        for (name, index) in self.names {
            let bytes = Vec::from_iter(unescaped(name).iter().map(|byte| format!("{byte},")));
            text += &format!("$L__name{index}:\n.b8 {}0\n", bytes.concat());
        }
        text + "\t}\n"
    }
}

/// The IR writes a backslash twice, and any other unusual byte as a backslash and two hex digits.
fn unescaped(text: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::new(), text);
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let code = escape.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(code.unwrap_or(b'\\'));
        rest = escape.get(if code.is_some() { 2 } else { 1 }..).unwrap_or_default();
    }
    bytes.extend(rest.bytes());
    bytes
}

/// As a string in PTX.
fn quoted(bytes: &[u8]) -> String {
    let escaped = bytes.iter().map(|&byte| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", String::from_iter(escaped))
}

#[cfg(test)]
mod tests {
    use super::*;

    const CODE: &str = r#"define void @_Z3putv() #0 !dbg !3 {
!1 = !DIFile(filename: "a.cu", directory: "/src")
!2 = !DIFile(filename: "/\C3\A9\22\\, directory: x.h", directory: "")
!3 = distinct !DISubprogram(name: "put", scope: !2, file: !2, line: 2)
!4 = distinct !DISubprogram(name: "fill", scope: !1, file: !1, line: 7)
!5 = distinct !DILocation(line: 8, column: 3, scope: !4)
!6 = !DILocation(line: 2, column: 9, scope: !3, inlinedAt: !5)
!7 = !DILocation(line: 0, scope: !3, inlinedAt: !5)
"#;

    #[test]
    fn an_inlined_location_comes_back_with_its_caller() {
        let code = name_functions(CODE);
        let locations = Locations::new(&code);
        let marker = FIRST_MARKER + 6;
        let marked = format!(
            "column: 3, scope: !4)\n!6 = !DILocation(line: {marker}, scope: !4)\n\
             !7 = !DILocation(line: 0, scope: !4)\n"
        );
        assert!(locations.marked_code().ends_with(&marked), "{}", locations.marked_code());

        let ptx = format!("\t.loc\t1 {marker} 0 // a.cu\n}}\n\t.file\t1 \"/src/a.cu\"\n");
        let expected = "\t.loc\t1 8 3\n\
            \t.loc\t2 2 9, function_name $L__name0, inlined_at 1 8 3\n}\n\
            \t.file\t1 \"/src/a.cu\"\n\
            \t.file\t2 \"/\\303\\251\\\"\\\\, directory: x.h\"\n\
            \t.section\t.debug_str\n\t{\n$L__name0:\n.b8 95,90,51,112,117,116,118,0\n\t}\n";
        assert_eq!(locations.restore(&ptx), expected);
    }
}
