//! Marks indices that leave an array of known length: a local one, or a structure's field.
//!
//! The checker knows only the bounds of allocations and of a function's locals as a whole. So before
//! each access through such an array, the kernel's unoptimised LLVM code gets a comparison. Where it
//! fails, the PTX has a pragma, which a driver ignores and the rewriter turns into a finding.
//!
//! An array of arrays counts as one flat array. An address that is taken and not followed here is
//! left alone, as are unions, a last field that may have been allocated longer, and CCCL's own code.

use std::collections::HashMap;
use std::fmt::Write;

/// CUB steps from one field into the next on purpose.
const LIBRARY_NAMESPACES: [&str; 3] = ["3cub", "6thrust", "4cuda"];

/// The two comparisons. Each gives 0, which a read adds to its address.
///
/// That of a read has no side effect, so the optimiser removes or moves it with its load, whose
/// value may never be used. It is left out where the index is known, as in an unrolled loop that
/// reads past its array and drops the value.
fn comparisons() -> String {
    let pragma = cuvet_ptx::check::INDEX_PRAGMA;
    format!(
        r#"
define internal i64 @cuvet.index.write(i64 %offset, i64 %size, i64 %length) alwaysinline nounwind {{
  %last = sub i64 %length, %size
  %outside = icmp ugt i64 %offset, %last
  br i1 %outside, label %report, label %done, !prof !{{!"branch_weights", i32 1, i32 2000}}
report:
  call void asm sideeffect ".pragma \22{pragma} write $0 $1 $2\22;", "l,l,l"(i64 %offset, i64 %size, i64 %length) nounwind willreturn memory(inaccessiblemem: readwrite)
  br label %done
done:
  ret i64 0
}}

define internal i64 @cuvet.index.read(i64 %offset, i64 %size, i64 %length) alwaysinline nounwind {{
  %last = sub i64 %length, %size
  %inside = icmp ule i64 %offset, %last
  %is_constant = call i1 @llvm.is.constant.i64(i64 %offset)
  %is_exempt = or i1 %inside, %is_constant
  %zero = call i64 asm "{{ .reg .pred %cuvet_inside; setp.le.u64 %cuvet_inside, $1, $4; @%cuvet_inside bra cuvet_done; .pragma \22{pragma} read $1 $2 $3\22; cuvet_done: mov.u64 $0, 0; }}", "=l,l,l,l,l"(i64 %offset, i64 %size, i64 %length, i64 %last) nounwind willreturn memory(none)
  %result = select i1 %is_exempt, i64 0, i64 %zero
  ret i64 %result
}}
"#
    )
}

/// Splits at the commas that are in no brackets or quotes.
fn items(text: &str) -> Vec<&str> {
    let (mut depth, mut is_quoted) = (0, false);
    let separates = |letter| {
        match letter {
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '(' | '[' | '{' | '<' => depth += 1,
            ')' | ']' | '}' | '>' => depth -= 1,
            _ => return letter == ',' && depth == 0,
        }
        false
    };
    text.split(separates).map(str::trim).collect()
}

/// `%7` in `ptr align 4 %7`.
fn value(operand: &str) -> &str {
    operand.rsplit(' ').next().unwrap_or_default()
}

/// The length and the element of `[8 x i32]`.
fn array(ty: &str) -> Option<(&str, &str)> {
    ty.strip_prefix('[')?.strip_suffix(']')?.split_once(" x ")
}

fn size_of(ty: &str) -> String {
    format!("ptrtoint (ptr getelementptr ({ty}, ptr null, i32 1) to i64)")
}

/// Where a pointer comes from.
enum Pointer<'a> {
    Local {
        ty: &'a str,
    },
    Field {
        base: &'a str,
        /// The type of the structure that has it.
        owner: &'a str,
        ty: &'a str,
        is_last: bool,
    },
    /// `index` elements of type `element` from `base`. `array` is their array, if the type says.
    Element {
        base: &'a str,
        array: Option<&'a str>,
        element: &'a str,
        index: &'a str,
    },
}

#[derive(Default)]
struct Marker<'a> {
    /// The fields of each named structure.
    structures: HashMap<&'a str, Vec<&'a str>>,
    /// Those of the current function.
    pointers: HashMap<&'a str, Pointer<'a>>,
    values: usize,
    output: String,
}

/// LLVM code with the comparisons added.
pub fn mark(code: &str) -> String {
    let (mut marker, mut is_programs) = (Marker::default(), false);
    for line in code.lines() {
        let mut changed = None;
        if let Some((name, fields)) = line.split_once(" = type ").filter(|_| line.starts_with('%'))
        {
            marker.structures.insert(name, items(fields.trim_matches(['<', '{', '}', '>', ' '])));
        } else if line.starts_with("define ") {
            marker.pointers.clear();
            is_programs = !is_librarys(line);
        } else if is_programs && line.starts_with("  ") {
            changed = marker.instruction(line);
        }
        marker.output.extend([changed.as_deref().unwrap_or(line), "\n"]);
    }
    if !code.contains("@llvm.is.constant.i64(") {
        marker.output.push_str("declare i1 @llvm.is.constant.i64(i64)\n");
    }
    marker.output + &comparisons()
}

fn is_librarys(definition: &str) -> bool {
    definition.split_once("@_Z").is_some_and(|(_, name)| {
        let outermost = name.trim_start_matches(['Z', 'N', 'K', 'V', 'R', 'O']);
        LIBRARY_NAMESPACES.iter().any(|namespace| outermost.starts_with(namespace))
    })
}

impl<'a> Marker<'a> {
    /// Writes what goes before an instruction, and gives its new text if that must change.
    fn instruction(&mut self, whole: &'a str) -> Option<String> {
        let text = whole.trim_start();
        let (result, text) =
            text.split_once(" = ").filter(|_| text.starts_with('%')).unwrap_or(("", text));
        let (opcode, rest) = text.split_once(' ')?;
        let operands = items(rest);
        let line = operands.iter().find(|operand| operand.starts_with("!dbg "));
        match (opcode, operands.as_slice()) {
            ("alloca", [ty, alignment, ..]) if alignment.starts_with("align") => {
                self.pointers.insert(result, Pointer::Local { ty });
            }
            ("getelementptr", operands) => {
                if let Some(pointer) = self.step(operands) {
                    self.pointers.insert(result, pointer);
                }
            }
            ("load", [_, pointer, ..]) => return self.read(whole, pointer, line),
            ("store", [_, pointer, ..]) => _ = self.access(value(pointer), "write", line),
            // A structure is copied by this call.
            ("call", [call, ..]) if call.starts_with("void @llvm.memcpy.") => {
                let arguments = call.split_once('(').map(|(_, arguments)| items(arguments));
                if let Some([target, source, size, ..]) = arguments.as_deref()
                    && value(size).parse::<u64>().is_ok_and(|size| size > 0)
                {
                    self.access(value(target), "write", line);
                    return self.read(whole, source, line);
                }
            }
            _ => {}
        }
        None
    }

    /// Gives the instruction with an address that depends on its comparisons, if it has any.
    fn read(&mut self, instruction: &str, operand: &'a str, line: Option<&&str>) -> Option<String> {
        let own = value(operand);
        let mut pointer = own.to_owned();
        let ty =
            operand.split(' ').take_while(|word| *word == "ptr" || word.starts_with("addrspace"));
        let ty = ty.collect::<Vec<_>>().join(" ");
        for zero in self.access(own, "read", line) {
            _ = writeln!(
                self.output,
                "  {zero}.address = getelementptr i8, {ty} {pointer}, i64 {zero}"
            );
            pointer = format!("{zero}.address");
        }
        let (before, after) =
            instruction.rsplit_once(&format!(" {own},")).filter(|_| pointer != own)?;
        Some(format!("{before} {pointer},{after}"))
    }

    /// Whether more memory may follow the structure at `pointer`, for a last field to run on into.
    /// None does after a local variable, an element of an array, or a field that is not the last.
    fn is_open_ended(&self, mut pointer: &'a str, mut structure: &'a str) -> bool {
        loop {
            (pointer, structure) = match self.pointers.get(pointer) {
                None => return true,
                Some(&Pointer::Field { base, owner, ty, is_last: true }) if ty == structure => {
                    (base, owner)
                }
                Some(&Pointer::Element { base, array: None, index: "0", .. }) => (base, structure),
                Some(
                    Pointer::Element { element: ty, .. }
                    | Pointer::Field { ty, .. }
                    | Pointer::Local { ty },
                ) => {
                    // After a cast, as from an array of bytes, the storage says nothing.
                    return *ty != structure;
                }
            };
        }
    }

    /// Reads a `getelementptr` of the forms that clang writes for one subscript or member.
    fn step(&self, operands: &[&'a str]) -> Option<Pointer<'a>> {
        let [ty, base, rest @ ..] = operands else { return None };
        let ty = ty.trim_start_matches("inbounds ").trim_start_matches("nuw ");
        let base = value(base);
        let indices: Vec<_> =
            rest.iter().copied().filter(|index| !index.starts_with('!')).collect();
        match (indices.as_slice(), array(ty)) {
            ([index], _) => Some(Pointer::Element {
                base,
                array: None,
                element: ty,
                index: index.strip_prefix("i64 ")?,
            }),
            (["i64 0", index], Some((_, element))) => Some(Pointer::Element {
                base,
                array: Some(ty),
                element,
                index: index.strip_prefix("i64 ")?,
            }),
            (["i32 0", index], None) => {
                let position: usize = value(index).parse().ok()?;
                let owner = ty;
                let (ty, later) = self.structures.get(owner)?.get(position..)?.split_first()?;
                // clang writes a structure's padding as one more field, of bytes.
                let is_last = later.len() <= 1
                    && later.iter().all(|field| *field == "i8" || field.ends_with(" x i8]"));
                Some(Pointer::Field { base, owner, ty, is_last })
            }
            _ => None,
        }
    }

    /// Writes a comparison for each array that `pointer` was reached through, and gives their results.
    fn access(
        &mut self,
        mut pointer: &'a str,
        operation: &str,
        line: Option<&&str>,
    ) -> Vec<String> {
        let mut results = Vec::new();
        // The subscripts since the last member, innermost first, and the array of the latest.
        let (mut subscripts, mut outermost) = (Vec::new(), None);
        loop {
            let (ty, base) = match self.pointers.get(pointer) {
                // Arithmetic on a pointer may leave the array whose address it came from.
                Some(Pointer::Element { array: None, .. }) => return results,
                Some(&Pointer::Element { base, array, element, index }) => {
                    subscripts.push((index, element));
                    (outermost, pointer) = (array, base);
                    continue;
                }
                Some(&Pointer::Field { base, owner, ty, is_last }) => {
                    let may_be_longer =
                        ty.starts_with("[0 x ") || (is_last && self.is_open_ended(base, owner));
                    (Some(ty).filter(|_| !may_be_longer), Some(base))
                }
                Some(&Pointer::Local { ty }) => (Some(ty), None),
                None => return results,
            };
            // The types differ for a union's member, or after a cast.
            if let Some(array) = outermost.filter(|_| outermost == ty) {
                results.push(self.compare(array, &subscripts, operation, line));
            }
            let Some(base) = base else { return results };
            (subscripts, outermost, pointer) = (Vec::new(), None, base);
        }
    }

    fn compare(
        &mut self,
        array: &str,
        subscripts: &[(&str, &str)],
        operation: &str,
        line: Option<&&str>,
    ) -> String {
        let mut offset = "0".to_owned();
        for (index, element) in subscripts {
            self.values += 1;
            let (part, sum) =
                (format!("%cuvet.part.{}", self.values), format!("%cuvet.sum.{}", self.values));
            _ = writeln!(self.output, "  {part} = mul i64 {index}, {}", size_of(element));
            _ = writeln!(self.output, "  {sum} = add i64 {offset}, {part}");
            offset = sum;
        }
        let (size, length) = (size_of(subscripts[0].1), size_of(array));
        let line = line.map(|line| format!(", {line}")).unwrap_or_default();
        let result = format!("%cuvet.zero.{}", self.values);
        let call = format!("@cuvet.index.{operation}(i64 {offset}, i64 {size}, i64 {length})");
        _ = writeln!(self.output, "  {result} = call i64 {call}{line}");
        result
    }
}
