//! Hears what the driver prints on standard error, since no call gives an assertion's text.
//!
//! The driver's import of `stderr` is bound to a stream that passes everything on at once. The
//! program's own `stderr` stays as it is.

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use cuvet_ledger::event::Assertion;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{NativeEndian, Object, ObjectSymbol, ObjectSymbolTable, RelocationTarget};

use super::message;
use crate::stack::{Library, library_at};
use crate::sync::lock;

/// Templates make functions' names long. A longer line is passed on, and not read.
const MAX_LINE_BYTES: usize = 1 << 20;

struct Heard {
    /// What was printed since the last newline.
    line: Vec<u8>,
    first: Option<Assertion>,
}

static HEARD: Mutex<Heard> = Mutex::new(Heard { line: Vec::new(), first: None });
/// Whether an assertion has been heard since a context last ended.
pub static HAS_FAILED: AtomicBool = AtomicBool::new(false);
/// What the driver takes for the variable `stderr`.
static STREAM: AtomicPtr<libc::FILE> = AtomicPtr::new(null_mut());

/// A `cookie_io_functions_t`.
#[repr(C)]
struct StreamFunctions {
    read: usize,
    write: unsafe extern "C" fn(*mut c_void, *const u8, usize) -> isize,
    seek: usize,
    close: usize,
}

unsafe extern "C" {
    static mut stderr: *mut libc::FILE;
    fn fopencookie(_: *mut c_void, mode: *const c_char, _: StreamFunctions) -> *mut libc::FILE;
}

/// The first assertion that was printed since the last call.
pub fn take() -> Option<Assertion> {
    lock(&HEARD).first.take()
}

/// Listens to the library that has `function`. If that fails, reports only lack the expression.
pub fn listen_to(function: *const c_void) {
    // The child of a `fork` is listening already.
    if STREAM.load(Ordering::Relaxed).is_null()
        && let Some(library) = library_at(function as u64)
        && let Some(import) = Import::of_stderr(&library)
    {
        let functions = StreamFunctions { read: 0, write: pass_on, seek: 0, close: 0 };
        // SAFETY: the stream can only be written, by a function that needs no cookie.
        let stream = unsafe { fopencookie(null_mut(), c"w".as_ptr(), functions) };
        if !stream.is_null() {
            // SAFETY: the stream is open, and has not been used.
            unsafe { libc::setvbuf(stream, null_mut(), libc::_IONBF, 0) };
            STREAM.store(stream, Ordering::Relaxed);
            import.bind(STREAM.as_ptr() as u64);
        }
    }
}

/// The word in which the dynamic linker has put a symbol's address.
struct Import {
    address: u64,
    /// The dynamic linker made the whole pages in this range read-only afterwards.
    protected: std::ops::Range<u64>,
}

impl Import {
    fn of_stderr(library: &Library) -> Option<Self> {
        // SAFETY: the process runs from this file, which must not change under it in any case.
        let bytes =
            unsafe { memmap2::Mmap::map(&std::fs::File::open(&library.path).ok()?) }.ok()?;
        let file = ElfFile64::<NativeEndian>::parse(&bytes[..]).ok()?;
        let symbol = file.dynamic_symbol_table()?.symbols().find(|it| it.name() == Ok("stderr"))?;
        let target = RelocationTarget::Symbol(symbol.index());
        let (offset, _) = file.dynamic_relocations()?.find(|(_, it)| it.target() == target)?;
        let mut headers = file.elf_program_headers().iter();
        let header = headers.find(|it| it.p_type(NativeEndian) == object::elf::PT_GNU_RELRO);
        let (start, size) =
            header.map_or((0, 0), |it| (it.p_vaddr(NativeEndian), it.p_memsz(NativeEndian)));
        let start = library.bias + start;
        let import = Self { address: library.bias + offset, protected: start..start + size };
        library.contains(import.address).then_some(import)
    }

    fn bind(&self, value: u64) {
        // SAFETY: the word is in a loaded library's data. It is written only if it holds the
        // address of `stderr`, and its page then gets its protection back.
        unsafe {
            let (word, size) = (self.address as *mut u64, libc::sysconf(libc::_SC_PAGESIZE) as u64);
            let page_of = |address: u64| address - address % size;
            let protect = |how| libc::mprotect(page_of(self.address) as _, size as usize, how) == 0;
            let is_protected = (page_of(self.protected.start)..page_of(self.protected.end))
                .contains(&self.address);
            if word.read() == &raw const stderr as u64
                && (!is_protected || protect(libc::PROT_READ | libc::PROT_WRITE))
            {
                word.write_volatile(value);
                if is_protected {
                    protect(libc::PROT_READ);
                }
            }
        }
    }
}

unsafe extern "C" fn pass_on(_: *mut c_void, bytes: *const u8, count: usize) -> isize {
    // SAFETY: the C library passes this many bytes, and `stderr` is its own stream.
    unsafe {
        hear(std::slice::from_raw_parts(bytes, count));
        libc::fwrite(bytes.cast(), 1, count, stderr) as isize
    }
}

fn hear(bytes: &[u8]) {
    let Heard { line, first } = &mut *lock(&HEARD);
    for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
        if line.len() + piece.len() <= MAX_LINE_BYTES {
            line.extend(piece);
        }
        if piece.ends_with(b"\n") {
            if first.is_none() {
                *first = message::parse(&String::from_utf8_lossy(line));
                HAS_FAILED.fetch_or(first.is_some(), Ordering::Relaxed);
            }
            line.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    const DRIVER: &str = r#"
        #include <stdio.h>
        void fail(int line) {
          fprintf(stderr, "%s:%d: ", "k.cu", line);
          fputs("f: block: [0,0,0], thread: [1,0,0] Assertion `heard` failed.\n", stderr);
        }"#;

    #[test]
    fn the_first_assertion_that_a_library_prints_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("driver.c"), DRIVER).unwrap();
        let flags = ["-shared", "-fPIC", "-Wl,-z,relro", "driver.c", "-o", "driver.so"];
        assert!(Command::new("cc").args(flags).current_dir(&folder).status().unwrap().success());
        let library = cuvet_driver::Library::open(folder.path().join("driver.so")).unwrap();
        let address = library.symbol("fail").unwrap();
        // SAFETY: that is the function's type.
        let fail = unsafe { std::mem::transmute::<*const c_void, extern "C" fn(i32)>(address) };
        listen_to(address);
        fail(7);
        fail(8);
        let first = take().unwrap();
        assert_eq!((first.line, &first.expression[..], take()), (7, "heard", None));
    }
}
