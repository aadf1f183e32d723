//! Names a pointer inside a kernel's parameter, from the host's debug information.
//!
//! The parameter's type is read from the stub that the compiler made for the launch. A library that
//! calls `cudaLaunchKernel` itself goes through no stub, so a lambda is also looked for among the
//! parameters of the functions that led there.

use std::borrow::Cow;
use std::path::Path;

use addr2line::gimli::{self, AttributeValue, DwAt, DwTag, UnitOffset};
use object::{Object, ObjectSection};

/// Of types within types, and of other names for a type.
const MAX_DEPTH: usize = 32;
/// A longer path of fields says less than its offset does.
const MAX_PATH_BYTES: usize = 48;

type Reader = gimli::EndianSlice<'static, gimli::NativeEndian>;

/// Eight bytes among a kernel's parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Word {
    /// From 0.
    pub parameter: u32,
    /// The parameter's.
    pub size: u32,
    pub offset: u32,
    /// Whether the kernel's name allows that the parameter is a lambda.
    pub may_be_lambda: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Member {
    /// A variable that a lambda captured, or a field of one.
    Capture(String),
    /// Such as `grid.rows[1]`.
    Field(String),
    Unnamed,
}

/// One file's debug information, which stays in memory for the rest of the run.
pub struct Types(addr2line::Context<Reader>);

impl Types {
    pub fn open(path: &Path) -> Option<Self> {
        // SAFETY: the checked program runs from this file, which must not change under it.
        let mapped = unsafe { memmap2::Mmap::map(&std::fs::File::open(path).ok()?) }.ok()?;
        let bytes: &'static [u8] = Box::leak(Box::new(mapped));
        let file = object::File::parse(bytes).ok()?;
        let load = |id: gimli::SectionId| {
            let bytes = match file.section_by_name(id.name()).map(|it| it.uncompressed_data()) {
                Some(Ok(Cow::Borrowed(bytes))) => bytes,
                Some(Ok(Cow::Owned(bytes))) => bytes.leak(),
                _ => &[],
            };
            Ok::<_, ()>(Reader::new(bytes, gimli::NativeEndian))
        };
        addr2line::Context::from_dwarf(gimli::Dwarf::load(load).ok()?).ok().map(Self)
    }

    pub fn member(&self, address: u64, word: Word) -> Option<Member> {
        let unit = self.0.find_dwarf_and_unit(address).skip_all_loads()?;
        let mut frames = self.0.find_frames(address).skip_all_loads().ok()?;
        while let Ok(Some(frame)) = frames.next() {
            let function = Entry { unit, offset: frame.dw_die_offset? };
            let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
            let is_stub = name.is_some_and(|name| name.contains("__device_stub_"));
            if let Some(parameter) = function.type_of_parameter(word, is_stub) {
                let steps = parameter.steps_to_pointer(word.offset.into(), MAX_DEPTH);
                return Some(steps.map_or(Member::Unnamed, |steps| describe(&steps)));
            }
        }
        None
    }
}

enum Step {
    Capture(String),
    Field(String),
    Index(u64),
    /// Into a lambda whose captures have no names on the host.
    Unnamed,
}

fn describe(steps: &[Step]) -> Member {
    // A library may wrap the user's lambda in one of its own.
    match steps.iter().rposition(|step| matches!(step, Step::Capture(_) | Step::Unnamed)) {
        None => Some(path(without_private_fields(steps)))
            .filter(|path| (1..=MAX_PATH_BYTES).contains(&path.len()))
            .map_or(Member::Unnamed, Member::Field),
        Some(last) => match &steps[last..] {
            [Step::Unnamed, ..] => Member::Unnamed,
            [Step::Capture(name), rest @ ..] if name == "this" && !rest.is_empty() => {
                Member::Capture(path(without_private_fields(rest)))
            }
            steps => Member::Capture(path(without_private_fields(steps))),
        },
    }
}

/// Without the fields, named as private ones are, by which a view reaches its pointer.
fn without_private_fields(steps: &[Step]) -> &[Step] {
    let is_private = |step: &&Step| matches!(step, Step::Field(name) if name.starts_with("m_") || name.trim_matches('_') != name);
    let leading = steps.iter().take_while(is_private).count();
    &steps[..leading + steps[leading..].iter().take_while(|step| !is_private(step)).count()]
}

fn path(steps: &[Step]) -> String {
    let mut path = String::new();
    for step in steps {
        match step {
            Step::Capture(name) | Step::Field(name) => path += &format!(".{name}"),
            Step::Index(index) => path += &format!("[{index}]"),
            Step::Unnamed => {}
        }
    }
    path.trim_start_matches('.').to_owned()
}

/// A function, a parameter, a type or a member.
#[derive(Clone, Copy)]
struct Entry<'a> {
    unit: gimli::UnitRef<'a, Reader>,
    offset: UnitOffset,
}

impl<'a> Entry<'a> {
    fn tag(self) -> Option<DwTag> {
        Some(self.unit.entry(self.offset).ok()?.tag())
    }

    fn attribute(self, name: DwAt) -> Option<AttributeValue<Reader>> {
        self.unit.entry(self.offset).ok()?.attr_value(name).ok()?
    }

    fn number(self, name: DwAt) -> Option<u64> {
        self.attribute(name)?.udata_value()
    }

    fn link(self, name: DwAt) -> Option<Self> {
        let AttributeValue::UnitRef(offset) = self.attribute(name)? else { return None };
        Some(Self { offset, ..self })
    }

    fn name(self) -> Option<&'static str> {
        let name = self.unit.attr_string(self.attribute(gimli::DW_AT_name)?).ok()?;
        std::str::from_utf8(name.slice()).ok()
    }

    fn children(self, tags: &[DwTag]) -> Vec<Self> {
        let mut found = Vec::new();
        if let Ok(mut tree) = self.unit.entries_tree(Some(self.offset))
            && let Ok(root) = tree.root()
        {
            let mut children = root.children();
            while let Ok(Some(child)) = children.next() {
                if tags.contains(&child.entry().tag()) {
                    found.push(Self { offset: child.entry().offset(), ..self });
                }
            }
        }
        found
    }

    /// Its type, past other names and qualifiers.
    fn ty(self) -> Option<Self> {
        use gimli::*;
        const ALIASES: [DwTag; 4] =
            [DW_TAG_typedef, DW_TAG_const_type, DW_TAG_volatile_type, DW_TAG_restrict_type];
        let types = std::iter::successors(self.link(DW_AT_type), |it| it.link(DW_AT_type));
        types.take(MAX_DEPTH).find(|it| it.tag().is_some_and(|tag| !ALIASES.contains(&tag)))
    }

    fn is_reference(self) -> bool {
        matches!(
            self.tag(),
            Some(gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type)
        )
    }

    fn is_pointer(self) -> bool {
        self.is_reference() || self.tag() == Some(gimli::DW_TAG_pointer_type)
    }

    fn size(self) -> Option<u64> {
        if self.is_pointer() { Some(8) } else { self.number(gimli::DW_AT_byte_size) }
    }

    /// Those that take room in it, with no base class.
    fn fields(self) -> Vec<Self> {
        let mut fields = self.children(&[gimli::DW_TAG_member]);
        fields.retain(|field| field.attribute(gimli::DW_AT_declaration).is_none());
        fields
    }

    /// A lambda's type has no name. clang makes it a class, and GCC puts `__` before its captures.
    fn is_closure(self) -> bool {
        let is_gccs = || {
            self.fields().first().and_then(|it| it.name()).is_some_and(|it| it.starts_with("__"))
        };
        self.name().is_none() && (self.tag() == Some(gimli::DW_TAG_class_type) || is_gccs())
    }

    /// nvcc passes a lambda to a kernel in a structure that has a numbered field for each capture.
    fn is_nvccs_wrapper(self) -> bool {
        let starts = ["__nv_dl_wrapper_t<", "__nv_hdl_wrapper_t<"];
        self.name().is_some_and(|name| starts.iter().any(|start| name.starts_with(start)))
    }

    /// The name of the capture that a wrapper holds in this field. Only a lambda that the host can
    /// call too is described, as the template argument of the wrapper's constructor.
    fn wrapped_capture(self, position: usize) -> Option<&'static str> {
        let functions = self.children(&[gimli::DW_TAG_subprogram]).into_iter();
        let arguments =
            functions.flat_map(|it| it.children(&[gimli::DW_TAG_template_type_parameter]));
        let captures = arguments.filter_map(Self::ty).find(|it| it.is_closure())?.fields();
        let types =
            |fields: &[Self]| Vec::from_iter(fields.iter().map(|it| it.ty().map(|it| it.offset)));
        let is_in_same_order = types(&self.fields()).starts_with(&types(&captures));
        captures.get(position).filter(|_| is_in_same_order)?.name()
    }

    /// For a function, the type of the kernel's parameter if the function has that too.
    fn type_of_parameter(self, word: Word, is_stub: bool) -> Option<Self> {
        let function = self.link(gimli::DW_AT_abstract_origin).unwrap_or(self);
        let mut parameters = Vec::new();
        let tags = [gimli::DW_TAG_formal_parameter, gimli::DW_TAG_GNU_formal_parameter_pack];
        for child in function.children(&tags) {
            if child.tag() == Some(gimli::DW_TAG_formal_parameter) {
                parameters.push(child);
            } else {
                parameters.extend(child.children(&tags));
            }
        }
        let by_value = |parameter: &Self| {
            let ty = parameter.ty()?;
            let ty = if ty.is_reference() { ty.ty()? } else { ty };
            (ty.size() == Some(word.size.into())).then_some(ty)
        };
        if is_stub {
            return by_value(parameters.get(word.parameter as usize)?);
        }
        let mut lambdas: Vec<_> = parameters.iter().filter_map(by_value).collect();
        lambdas.retain(|ty| word.may_be_lambda && (ty.is_closure() || ty.is_nvccs_wrapper()));
        if let [only] = lambdas[..] { Some(only) } else { None }
    }

    /// For a type, the way to the pointer that starts at this offset in it.
    fn steps_to_pointer(self, offset: u64, depth: usize) -> Option<Vec<Step>> {
        let depth = depth.checked_sub(1)?;
        if self.is_pointer() {
            return (offset == 0).then(Vec::new);
        }
        if self.tag()? == gimli::DW_TAG_array_type {
            let element = self.ty()?;
            let size = element.size().filter(|&size| size > 0)?;
            let mut steps = element.steps_to_pointer(offset % size, depth)?;
            if self.children(&[gimli::DW_TAG_subrange_type]).len() == 1 {
                steps.insert(0, Step::Index(offset / size));
            }
            return Some(steps);
        }
        let start = |part: &Self| part.number(gimli::DW_AT_data_member_location).unwrap_or(0);
        let fields = self.fields();
        // An array's type gives no size, so the last part that starts early enough is tried first.
        let mut parts = Vec::from_iter(
            self.children(&[gimli::DW_TAG_inheritance]).into_iter().chain(fields.clone()),
        );
        parts.retain(|part| start(part) <= offset);
        parts.sort_by_key(start);
        let (part, inner) = parts.iter().rev().find_map(|part| {
            let (ty, offset) = (part.ty()?, offset - start(part));
            if ty.size().is_some_and(|size| size <= offset) {
                return None;
            }
            Some((part, ty.steps_to_pointer(offset, depth)?))
        })?;
        let capture = |name: &str| Step::Capture(name.trim_start_matches("__").to_owned());
        let step = if self.is_nvccs_wrapper() {
            let position = fields.iter().position(|field| field.offset == part.offset)?;
            Some(self.wrapped_capture(position).map_or(Step::Unnamed, capture))
        } else if self.is_closure() {
            part.name().map(capture)
        } else {
            part.name().map(|name| Step::Field(name.to_owned()))
        };
        Some(step.into_iter().chain(inner).collect())
    }
}

#[cfg(test)]
mod tests {
    use object::ObjectSymbol;

    use super::*;

    const PROGRAM: &str = "
        struct Grid { int rows; float* cells; };
        template <class Body> __global__ void run(Body body) { body(); }
        template <class T> void both(T* first, Grid grid) {
          run<<<1, 1>>>([=] __host__ __device__ { *first = *grid.cells; });
        }
        void start(float* first, Grid grid) {
          both(first, grid);
          run<<<1, 1>>>([=] __device__ { *first = *grid.cells; });
        }";

    #[test]
    fn nvccs_lambdas_have_named_captures_if_the_host_can_call_them() {
        let source = tempfile::NamedTempFile::with_suffix(".cu").unwrap();
        std::fs::write(&source, PROGRAM).unwrap();
        let nvcc =
            "nvcc -g --extended-lambda -shared -Xcompiler=-fPIC -cudart=none -cudadevrt=none";
        let Some(bytes) = cuvet_testing::output_of(nvcc, source.path()) else { return };
        let library = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&library, &bytes).unwrap();
        let (file, types) = (object::File::parse(&bytes[..]).unwrap(), Types::open(library.path()));
        let member = |wrapper: &str, offset| {
            let is_stub = |name: &str| name.contains("__device_stub__Z") && name.contains(wrapper);
            let mut functions = file.symbols().filter(|it| it.kind() == object::SymbolKind::Text);
            let stub = functions.find(|symbol| symbol.name().is_ok_and(is_stub))?;
            let size = if wrapper.contains("hdl") { 32 } else { 24 };
            let word = Word { parameter: 0, size, offset, may_be_lambda: true };
            types.as_ref()?.member(stub.address(), word)
        };
        let capture = |name: &str| Some(Member::Capture(name.to_owned()));
        assert_eq!(member("__nv_hdl_wrapper", 0), capture("first"));
        assert_eq!(member("__nv_hdl_wrapper", 16), capture("grid.cells"));
        assert_eq!(member("__nv_dl_wrapper", 0), Some(Member::Unnamed));
    }
}
