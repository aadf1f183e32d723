//! Points a file's calls at the agent where an export cannot do that rightly.
//!
//! NCCL's names have no versions, so an export would satisfy a weak reference where there is no NCCL.
//! And where two libraries have a function, an export does not know whose a tail call is meant for.
//! Both use the driver before any call with operands, which is when this runs.

use std::ffi::CStr;
use std::sync::Mutex;

use cuvet_operands::{functions, position};
use object::elf::PT_LOAD;
use rustc_hash::FxHashSet;

use super::dynamic::for_each_file;
use super::exports::bind;
use super::lookup::{Loaded, Symbol};
use crate::stack::list_if_changed;

/// A function of each library, by which to count the loaded copies of it. NCCL's is first.
const MARKERS: [&CStr; 8] = [
    c"ncclAllReduce",
    c"cublasSgemm_v2",
    c"cublasLtMatmul",
    c"cudnnBackendExecute",
    c"cufftExecR2C",
    c"curandGenerate",
    c"cusolverDnSgetrf",
    c"cusparseSpMV",
];

#[derive(Default)]
struct Seen {
    /// How many files had been loaded and unloaded.
    counts: (u64, u64),
    copies: [usize; MARKERS.len()],
    /// The starts of the files that have been dealt with, given those copies.
    files: FxHashSet<usize>,
}

/// Deals with the files that have been loaded since the last time.
pub fn rebind() {
    static SEEN: Mutex<Option<Seen>> = Mutex::new(None);
    let Ok(mut seen) = SEEN.try_lock() else { return };
    let seen = seen.get_or_insert_default();
    let unloads = seen.counts.1;
    if list_if_changed(&mut seen.counts).is_none() {
        return;
    }
    let loaded = Loaded::now();
    let copies = MARKERS.map(|name| loaded.definitions(name).len());
    if std::mem::replace(&mut seen.copies, copies) != copies || seen.counts.1 != unloads {
        seen.files.clear();
    }
    if copies[0] == 0 && copies.iter().all(|&count| count < 2) {
        return;
    }
    let mut slots = Vec::new();
    for_each_file(&mut |file| {
        let start = file.segments(PT_LOAD).next().map_or(0, |it| it.start);
        if loaded.is_in_nvidias(start) || !seen.files.insert(start) {
            return;
        }
        for slot in file.slots(|name| position(name.to_bytes()).is_some()) {
            if loaded.around(slot.target).is_some() {
                slots.push((slot.address, slot.name.to_owned(), slot.version.map(CStr::to_owned)));
            } else {
                // Another thread may still be loading the file.
                seen.files.remove(&start);
            }
        }
    });
    let exports = slots.into_iter().filter_map(|(address, name, version)| {
        let position = position(name.to_bytes())?;
        let target = match loaded.definitions(&name)[..] {
            [] => None,
            [only] => functions()[position].versions().is_empty().then_some(only),
            _ => loaded.bound_for(address, Symbol { name: &name, version: version.as_deref() }),
        };
        Some((address, bind(position, target?)?))
    });
    let exports = Vec::from_iter(exports);
    // No file is unloaded during the visit.
    for_each_file(&mut |file| {
        for &(address, export) in exports.iter().filter(|(address, _)| file.contains(*address)) {
            // SAFETY: it is the file's slot for the function that the export stands for.
            unsafe { store(address, export) };
        }
    });
}

/// The loader may make the word read-only at any moment, so the kernel writes it.
///
/// # Safety
/// The address must be that of a word which the program only jumps through.
unsafe fn store(address: usize, mut value: usize) {
    let word = |iov_base| libc::iovec { iov_base, iov_len: size_of::<usize>() };
    let (from, to) = (word((&raw mut value).cast()), word(address as _));
    // SAFETY: the caller vouches for the word, and its page gets back the rights that it had.
    unsafe {
        let write = || libc::process_vm_writev(libc::getpid(), &from, 1, &to, 1, 0) > 0;
        let page = address & !(libc::sysconf(libc::_SC_PAGESIZE) as usize - 1);
        let allow = |rights| libc::mprotect(page as _, 1, rights) == 0;
        let is_read_only = !write() && *libc::__errno_location() == libc::EFAULT;
        if is_read_only && allow(libc::PROT_READ | libc::PROT_WRITE) {
            write();
            allow(libc::PROT_READ);
        }
    }
}
