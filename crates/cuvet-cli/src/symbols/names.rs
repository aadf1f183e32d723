//! Mangled names, made readable.

use std::fmt;

use cpp_demangle::DemangleOptions;

/// A short mangled name can stand for an enormous one.
const LONGEST: usize = 1 << 14;
/// Past this, a name's template arguments are left out.
const READABLE: usize = 60;

/// Their kernels lie in inner namespaces that tell a user nothing.
const LAYERED_LIBRARIES: [&str; 4] = ["RAJA", "Kokkos", "cub", "thrust"];

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST { Err(fmt::Error) } else { Ok(()) }
    }
}

fn demangle(name: &str, options: DemangleOptions) -> Option<String> {
    // Without the prefix, a C function called `f` would be read as the type `float`.
    let symbol = cpp_demangle::Symbol::new(name).ok().filter(|_| name.starts_with("_Z"))?;
    let mut text = Bounded(String::new());
    symbol.structured_demangle(&mut text, &options.no_return_type()).ok()?;
    Some(text.0)
}

/// With its namespaces and template arguments, but without parameters.
pub fn full(name: &str) -> String {
    let name = cuvet_ptx::name_before_linking(name);
    match rustc_demangle::try_demangle(name) {
        Ok(rust) => format!("{rust:#}"),
        Err(_) => demangle(name, DemangleOptions::new().no_params()).unwrap_or(name.to_owned()),
    }
}

/// Short enough for a sentence.
pub fn short(name: &str) -> String {
    let name = full(name);
    let outline = outline(&name);
    let name = without_noise(outline.as_ref().unwrap_or(&name));
    if (name.len() <= READABLE && outline.is_none()) || name.starts_with('<') {
        return name;
    }
    let mut short = without_brackets(&name, ['<', '>'], "<...>");
    if short.len() > READABLE
        && let Some((scopes, _)) = short.split_once("::{lambda")
    {
        return format!("lambda in {}", scopes.split(['(', '<']).next().unwrap_or(scopes));
    }
    if let Some((library, path)) = short.split_once("::")
        && LAYERED_LIBRARIES.contains(&library)
        && let Some((inner, last)) = path.rsplit_once("::")
        && !inner.contains('<')
    {
        short = format!("{library}::{last}");
    }
    match (short.strip_suffix("<...>"), home_of_lambda(&name)) {
        (Some(template), Some(home)) if !template.contains('{') => {
            format!("{template}<lambda in {home}>")
        }
        _ => short,
    }
}

/// The scopes of a template's name that is still mangled. New compilers mangle some template
/// arguments in ways that the demangler does not know.
fn outline(mangled: &str) -> Option<String> {
    let name = mangled.strip_prefix("_Z")?;
    let (mut rest, mut scopes) = (name.strip_prefix('N').unwrap_or(name), Vec::new());
    while let digits @ 1.. = rest.find(|it: char| !it.is_ascii_digit())? {
        let (scope, after) = rest[digits..].split_at_checked(rest[..digits].parse().ok()?)?;
        scopes.push(scope);
        rest = after;
    }
    (rest.starts_with('I') && !scopes.is_empty()).then(|| scopes.join("::") + "<...>")
}

/// Without what no user wrote: ABI tags, Numba's modules, and CCCL's namespaces for its version.
fn without_noise(name: &str) -> String {
    let mut parts = name.split("[abi:");
    let first = parts.next().unwrap_or_default();
    let rest = parts.map(|part| part.split_once(']').map_or(part, |(_, after)| after));
    let name: String = [first].into_iter().chain(rest).collect();
    let is_noise = |scope: &&str| {
        let is_versioned = ["CUB_", "THRUST_"].iter().any(|start| scope.starts_with(start));
        (is_versioned && scope.ends_with("_NS")) || ["cudapy", "__main__"].contains(scope)
    };
    let name = name.replace("(anonymous namespace)::", "");
    name.split("::").filter(|scope| !is_noise(scope)).collect::<Vec<_>>().join("::")
}

/// With `mark` for each outermost pair of these brackets and what is in them.
fn without_brackets(text: &str, [open, close]: [char; 2], mark: &str) -> String {
    let (mut depth, mut short) = (0usize, String::new());
    for character in text.chars() {
        if character == open {
            short.push_str(if depth == 0 { mark } else { "" });
            depth += 1;
        } else if character == close && depth > 0 {
            depth -= 1;
        } else if depth == 0 {
            short.push(character);
        }
    }
    short
}

/// The function that defines the first lambda in a name.
fn home_of_lambda(name: &str) -> Option<String> {
    // nvcc wraps a lambda that crosses to the device, and tags it with that function's address.
    if let Some((_, tag)) = name.split_once("__nv_dl_tag<") {
        let function = tag.split_once(", &")?.1.trim_start_matches('(');
        let end = function.find(['(', ')', '<', '>', ','])?;
        return function[..end].rsplit(' ').next().map(str::to_owned);
    }
    let before = name.split_once("::{lambda")?.0.trim_end_matches(" const");
    let mut depth = 0;
    let start = before.rfind(|character| {
        depth += i32::from(")>".contains(character)) - i32::from("(<".contains(character));
        depth < 0 || (depth == 0 && character == ' ')
    })?;
    let function = without_brackets(&before[start + 1..], ['(', ')'], "");
    Some(without_brackets(&function, ['<', '>'], ""))
}

pub fn is_nvcc_stub(name: &str) -> bool {
    name.contains("__device_stub__Z") || name.contains("__wrapper__device_stub_")
}

/// The name of the kernel that one of nvcc's stubs launches, perhaps with more parameters after it.
pub fn kernel_of_stub(stub: &str) -> Option<&str> {
    stub.split_once("__device_stub_").map(|(_, kernel)| kernel)
}

/// Whether `name` is the host function that nvcc makes under `kernel`'s own name and line. The two
/// may be mangled differently, and debug information may give only the last identifier.
pub fn is_host_side(name: &str, kernel: &str) -> bool {
    let path = |name| short(name).split('<').next().unwrap_or_default().to_owned();
    let (host, kernel) = (path(name), path(kernel));
    host == kernel || (!name.starts_with("_Z") && kernel.rsplit("::").next() == Some(&host))
}

fn parameter_type(name: &str, index: usize) -> Option<String> {
    let signature = demangle(name, DemangleOptions::new())?;
    let mut types = Vec::new();
    let (mut depth, mut end) = (0, signature.strip_suffix(')')?.len());
    for (at, character) in signature[..end].char_indices().rev() {
        match character {
            ',' | '(' if depth == 0 => {
                types.push(signature[at + 1..end].trim());
                end = at;
                if character == '(' {
                    break;
                }
            }
            ')' | '>' => depth += 1,
            '(' | '<' => depth -= 1,
            _ => {}
        }
    }
    types.iter().rev().nth(index).map(|name| name.to_string())
}

/// Whether a kernel's parameter is a pointer or a number; `None` where its name does not tell.
pub fn is_pointer(kernel: &str, index: usize) -> Option<bool> {
    const NUMBERS: [&str; 5] =
        ["long", "unsigned long", "long long", "unsigned long long", "double"];
    let name = parameter_type(kernel, index)?;
    if name.ends_with('*') { Some(true) } else { NUMBERS.contains(&&*name).then_some(false) }
}

/// Whether a kernel's parameter may be a lambda, or hold one.
pub fn may_be_lambda(kernel: &str, index: usize) -> bool {
    let has_lambda = ["Ul", "Unv", "$_"].iter().any(|mark| kernel.contains(mark));
    has_lambda && kernel.starts_with("_Z") && is_pointer(kernel, index).is_none()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_demangled_only_when_mangled() {
        assert_eq!(short("_Z4fillPii"), "fill");
        assert_eq!(short("_Z8for_eachI5ScaleEviT_"), "for_each<Scale>");
        assert_eq!(short("_ZN4demo4main17h0123456789abcdefE"), "demo::main");
        assert_eq!(short("f"), "f");
        assert_eq!(short("_ZN4RAJA6policy6forallITn?EEvv"), "RAJA::forall<...>");
        assert_eq!(short("_ZN4RAJA99forallI"), "_ZN4RAJA99forallI");
    }

    #[test]
    fn libraries_kernels_get_short_names() {
        let numba = "_ZN8__main__4fillB2v1B12cw51cXTLSUwvE5ArrayIfLi1E1C7mutable7alignedE";
        let forall = "RAJA::policy::cuda::impl::forall_cuda_kernel";
        for (name, expected) in [
            (numba.to_owned(), "fill"),
            (
                "matx::Executor::Exec<int>(matx::set<float> const&) const::{lambda()#1}::operator()"
                    .to_owned(),
                "lambda in matx::Executor::Exec",
            ),
            (
                "cub::CUB_200700_900_NS::detail::reduce::DeviceReduceKernel<Policy<int, long>, int*>"
                    .to_owned(),
                "cub::DeviceReduceKernel<...>",
            ),
            (
                format!("{forall}<Exec<256>, Mesh<2, 3>::step(int, float) const::{{lambda(int)#1}}>"),
                "RAJA::forall_cuda_kernel<lambda in Mesh::step>",
            ),
            (
                format!("{forall}<__nv_dl_wrapper_t<__nv_dl_tag<int (*)(), &main, 1u>, int*>>"),
                "RAJA::forall_cuda_kernel<lambda in main>",
            ),
        ] {
            assert_eq!(short(&name), expected);
        }
    }

    #[test]
    fn a_kernels_host_side_is_told_from_its_caller() {
        assert!(is_host_side("_ZL4fillPi", "_Z4fillPi"));
        assert!(is_host_side("fill", kernel_of_stub("_Z23__device_stub__Z4fillPiPi").unwrap()));
        assert!(is_host_side("for_each<Scale>", "_ZN3ops8for_eachI5ScaleEEviT_"));
        assert!(!is_host_side("_ZN4host4fillEv", "_ZN6device4fillEPi"));
    }

    #[test]
    fn parameter_types_tell_pointers_from_numbers() {
        // step(float const*, unsigned long, Pair<int, double>, double)
        let kinds: Vec<_> = (0..5).map(|at| is_pointer("_Z4stepPKfm4PairIidEd", at)).collect();
        assert_eq!(kinds, [Some(true), Some(false), None, Some(false), None]);
        assert_eq!(is_pointer("plain_c_kernel", 0), None);
    }
}
