//! The ELF files loaded in this process.

use std::ffi::{CStr, c_int, c_void};

use cuvet_binary::closed::is_nvidias;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Library {
    pub path: String,
    pub start: u64,
    pub end: u64,
    pub bias: u64,
    /// Where `.eh_frame_hdr` is, and its size.
    pub frame_index: Option<(u64, u64)>,
}

impl Library {
    pub fn contains(&self, address: u64) -> bool {
        (self.start..self.end).contains(&address)
    }
}

struct Search {
    /// How many loads and unloads the last list had seen.
    known: (u64, u64),
    found: Vec<Library>,
}

/// Every library in address order, unless none has come or gone since `counts`, which is updated.
pub fn list_if_changed(counts: &mut (u64, u64)) -> Option<Vec<Library>> {
    let mut found = search(counts);
    found.sort_by_key(|library| library.start);
    (!found.is_empty()).then_some(found)
}

pub fn in_load_order() -> Vec<Library> {
    search(&mut (0, 0))
}

pub fn library_at(address: u64) -> Option<Library> {
    in_load_order().into_iter().find(|library| library.contains(address))
}

/// Whether the address is in one of NVIDIA's libraries.
pub fn is_in_nvidias(address: u64) -> bool {
    library_at(address).is_some_and(|library| is_nvidias(&library.path))
}

/// Empty if no library has come or gone since `counts`, which is updated.
fn search(counts: &mut (u64, u64)) -> Vec<Library> {
    let mut search = Search { known: *counts, found: Vec::new() };
    // SAFETY: the callback gets back the `Search` that it expects.
    unsafe { libc::dl_iterate_phdr(Some(visit), std::ptr::from_mut(&mut search).cast()) };
    *counts = search.known;
    search.found
}

/// How many libraries the process has unloaded.
pub fn unload_count() -> u64 {
    unsafe extern "C" fn first(
        info: *mut libc::dl_phdr_info,
        _: usize,
        count: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description, and our number.
        unsafe { *count.cast::<u64>() = (*info).dlpi_subs };
        1
    }
    let mut count = 0u64;
    // SAFETY: the callback gets back the number that it expects.
    unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut count).cast()) };
    count
}

unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
    // SAFETY: the loader passes a valid description, with its headers and name, and our `Search`.
    let (info, search, headers, name) = unsafe {
        let info = &*info;
        (
            info,
            &mut *search.cast::<Search>(),
            std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()),
            CStr::from_ptr(info.dlpi_name),
        )
    };
    let counts = (info.dlpi_adds, info.dlpi_subs);
    if search.found.is_empty() && std::mem::replace(&mut search.known, counts) == counts {
        return 1;
    }
    let (bias, of_kind) =
        (info.dlpi_addr, |kind| headers.iter().filter(move |header| header.p_type == kind));
    let path = match &*name.to_string_lossy() {
        "" => std::env::current_exe().unwrap_or_default(),
        name if name.contains('/') => std::path::absolute(name).unwrap_or_default(),
        name => name.into(),
    };
    search.found.push(Library {
        path: path.to_string_lossy().into_owned(),
        start: of_kind(libc::PT_LOAD)
            .map(|header| bias.wrapping_add(header.p_vaddr))
            .min()
            .unwrap_or(0),
        end: of_kind(libc::PT_LOAD)
            .map(|header| bias.wrapping_add(header.p_vaddr + header.p_memsz))
            .max()
            .unwrap_or(0),
        bias,
        frame_index: of_kind(libc::PT_GNU_EH_FRAME)
            .map(|header| (bias.wrapping_add(header.p_vaddr), header.p_memsz))
            .next(),
    });
    0
}
