//! What patched machine code passes to the routines in `device/routines.cu`.

use crate::layout::{Declared, shared};

/// `device/routines.cu`, compiled. It is linked with [`crate::CHECKS_PTX`].
pub const ROUTINES_PTX: &str = include_str!("../device/routines.ptx");
/// `device/self_test.cu`, compiled.
pub const SELF_TEST_PTX: &str = include_str!("../device/self_test.ptx");
/// A kernel that calls each routine, so that the linker keeps them and sums their frames.
pub const ROUTINES_KERNEL: &str = "__cuvet_routines";
pub const CHECK_ROUTINE: &str = "__cuvet_check_patched";
pub const LOOKUP_ROUTINE: &str = "__cuvet_lookup_patched";
pub const HEAP_ROUTINE: &str = "__cuvet_heap_patched";
pub const MARK_ROUTINE: &str = "__cuvet_mark_patched";

shared! {
    /// A shape word is a size in bytes, and these flags.
    pub const SHAPE_SIZE: u32 = (1 << LANES_SHIFT) - 1;
    /// From here, in 3 bits: only this many times 8 lanes give an address. 0 stands for all.
    pub const LANES_SHIFT: u32 = 20;
    /// The lane makes the access. All the lanes that run together call a routine together.
    pub const ACTIVE: u32 = 1 << 23;
    /// The root's words are those of one of the launch's roots.
    pub const HAS_ROOT: u32 = 1 << 24;
    /// The site's [`Cache`] has the loaded pointer that the address came from.
    pub const HAS_LOADED_ROOT: u32 = 1 << 25;
    /// The address is an offset in shared memory.
    pub const IN_SHARED: u32 = 1 << 26;
    /// The address is an offset in local memory, with the stack pointer in its high half.
    pub const IN_LOCAL: u32 = 1 << 27;
    /// The address's low bits count the bytes at the end that are not read.
    pub const PARTIAL: u32 = 1 << 28;
    /// No access: a frame of this size does not fit in the bytes that the address counts.
    pub const OVERFLOWS: u32 = 1 << 29;
    /// The site has a [`Cache`], as its root among the launch's is at most a guess.
    pub const HAS_CACHE: u32 = 1 << 30;
    /// For the heap's routine, the size is a [`HeapStep`], and from here the number of caches.
    pub const CACHES_SHIFT: u32 = 2;

    ---

    /// What a twin does around a call of the heap's functions.
    pub enum HeapStep {
        /// Before `malloc`, with its argument.
        Asks,
        /// After `malloc`, with its result. Other paths may lead there too.
        Gets,
        /// Before `free`.
        Frees,
    }

    ---

    /// On a thread's stack: the bounds that a pointer with no root among the launch's last had.
    pub struct Cache {
        pub low: u64,
        pub high: u64,
        pub root: u64,
    }

    /// On a thread's stack, directly above the program's own frames. Nothing clears it, so it
    /// counts only if `owner` is a hash of this launch and this thread.
    pub struct Thread {
        pub owner: u64,
        pub faults: u32,
        pub unused: u32,
    }
}
