//! Where a twin keeps its own data on each thread's stack, and among the kernel's parameters.
//!
//! From the top of the stack down lie the caches, the thread's own record and the program's frames.
//! Below the stack pointer, a patch saves the registers that it borrows and calls the routines.

use cuvet_abi::patch::{Cache, Thread};
use cuvet_abi::{LaunchHeader, Root, Window};

/// Room for the registers that one patch borrows, and for those that a call's arguments replace.
pub const BORROWED_BYTES: i32 = 48;
pub const ARGUMENT_BYTES: i32 = 32;

#[derive(Clone, Copy)]
pub struct Frame {
    /// The bytes that the caches and the record take.
    pub own_bytes: i32,
    /// The kernel has frames of its own, so its stack pointer is lowered past those bytes.
    pub is_lowered: bool,
}

impl Frame {
    pub fn new(caches: usize, is_lowered: bool) -> Self {
        let own_bytes = (size_of::<Thread>() + caches * size_of::<Cache>()).next_multiple_of(16);
        Self { own_bytes: own_bytes as i32, is_lowered }
    }

    /// From the top of the stack.
    pub fn thread(&self) -> i32 {
        -self.own_bytes
    }

    pub fn cache(&self, number: usize) -> i32 {
        self.thread() + (size_of::<Thread>() + number * size_of::<Cache>()) as i32
    }

    /// From the stack pointer.
    pub fn borrowed(&self) -> i32 {
        (if self.is_lowered { 0 } else { -self.own_bytes }) - BORROWED_BYTES
    }

    pub fn arguments(&self) -> i32 {
        self.borrowed() - ARGUMENT_BYTES
    }
}

/// Offsets in the bank of parameters. The first new parameter has the launch's header and roots.
/// The second has the words of shared memory as a root, its limits, the address at which
/// a twin that leaves marks does so, the mirror and the windows.
#[derive(Clone, Copy)]
pub struct Parameters {
    pub header: i32,
    pub shared: i32,
    marks_bytes: i32,
    pub mirror_bytes: i32,
}

impl Parameters {
    /// Spans in shared memory that have a limit of their own. Each limit is half a word.
    pub const MAX_SPANS: usize = 26;
    /// Past this many, a check works out its window from the root's bounds.
    pub const MAX_WINDOWS: usize = 160;
    const MARKS_OFFSET: usize = Root::BYTES + 4 * Self::MAX_SPANS;

    pub fn new(own_end: i32, roots: usize, leaves_marks: bool, mirrored_bytes: u32) -> Self {
        let header = (own_end as usize).next_multiple_of(16);
        let shared = (header + LaunchHeader::BYTES + roots * Root::BYTES).next_multiple_of(16);
        Self {
            header: header as i32,
            shared: shared as i32,
            marks_bytes: if leaves_marks { 16 } else { 0 },
            mirror_bytes: mirrored_bytes.next_multiple_of(16) as i32,
        }
    }

    pub fn root(&self, number: usize) -> i32 {
        self.header + (LaunchHeader::BYTES + number * Root::BYTES) as i32
    }

    pub fn limit(&self, number: usize) -> i32 {
        self.shared + (Root::BYTES + 4 * number) as i32
    }

    pub fn marks(&self) -> i32 {
        self.shared + Self::MARKS_OFFSET as i32
    }

    pub fn mirror(&self) -> i32 {
        self.marks() + self.marks_bytes
    }

    pub fn window(&self, number: usize) -> i32 {
        self.mirror() + self.mirror_bytes + (number * Window::BYTES) as i32
    }
}
