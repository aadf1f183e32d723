//! `dlsym`, so that a library's functions are checked when the program looks them up by name.
//!
//! libc's takes its scope from its caller's address. So any other lookup is a jump to it, with the
//! program's return address still in place.

use std::ffi::{CStr, c_char, c_void};

use super::exports::bind;
use super::lookup::{Loaded, next_dlsym};
use crate::host::next::own_dlsym;

/// What the export does next: it returns `value`, or else jumps to it.
#[repr(C)]
struct Next {
    value: usize,
    is_result: usize,
}

// SAFETY: it keeps the two arguments and the stack's alignment, and uses only scratch registers.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn dlsym() {
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!(
        ".cfi_startproc",
        "mov rdx, [rsp]",
        "sub rsp, 24",
        ".cfi_def_cfa_offset 32",
        "mov [rsp], rdi; mov [rsp+8], rsi",
        "call {decide}",
        "mov rdi, [rsp]; mov rsi, [rsp+8]",
        "add rsp, 24",
        ".cfi_def_cfa_offset 8",
        "test rdx, rdx",
        "jnz 2f",
        "jmp rax",
        "2: ret",
        ".cfi_endproc",
        decide = sym decide,
    );
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!(
        ".cfi_startproc",
        "mov x2, x30",
        "stp x0, x1, [sp, #-32]!",
        ".cfi_def_cfa_offset 32",
        "str x30, [sp, #16]",
        ".cfi_offset x30, -16",
        "bl {decide}",
        "mov x16, x0; mov x17, x1",
        "ldr x30, [sp, #16]; ldp x0, x1, [sp], #32",
        "cbnz x17, 2f",
        "br x16",
        "2: mov x0, x16",
        "ret",
        ".cfi_endproc",
        decide = sym decide,
    );
}

/// Whether the name may be in the table. It calls nothing, since a sanitizer looks up libc's
/// functions before it can run them.
unsafe fn may_have_row(name: *const c_char) -> bool {
    let starts = ["cubl", "cudnn", "cufft", "curand", "cusol", "cuspa", "nccl", "__cufft"];
    // SAFETY: it is a C string, which is read no further than its first byte that differs.
    let byte_at = |index: usize| unsafe { name.cast::<u8>().add(index).read() };
    let has = |start: &str| start.bytes().enumerate().all(|(index, byte)| byte_at(index) == byte);
    !name.is_null() && starts.into_iter().any(has)
}

unsafe extern "C" fn decide(handle: *mut c_void, name: *const c_char, caller: usize) -> Next {
    // SAFETY: these are the arguments of `dlsym`.
    let found = unsafe {
        if may_have_row(name) { look_up(handle, CStr::from_ptr(name), caller) } else { None }
    };
    match found {
        Some(value) => Next { value, is_result: 1 },
        None => Next { value: next_dlsym() as usize, is_result: 0 },
    }
}

/// `None` leaves the lookup to libc. The agent's export of the name must not show where the program
/// has no such function.
unsafe fn look_up(handle: *mut c_void, name: &CStr, caller: usize) -> Option<usize> {
    let position = cuvet_operands::position(name.to_bytes())?;
    // SAFETY: the program's own arguments, or a handle that `dlsym` defines.
    let find = |handle| unsafe { next_dlsym()(handle, name.as_ptr()) } as usize;
    let loaded = Loaded::now();
    let found = if handle == libc::RTLD_NEXT {
        if !loaded.has_only_agents_after(caller, name.into()) {
            return None;
        }
        None
    } else {
        match find(handle) {
            0 if handle == libc::RTLD_DEFAULT => Some(loaded.bound_for(caller, name.into())?),
            0 => return None,
            found if !loaded.is_agents(found) => Some(found),
            _ if handle == libc::RTLD_DEFAULT => loaded.bound_for(caller, name.into()),
            _ => loaded.global(name.into()),
        }
    };
    Some(match found {
        Some(found) if loaded.is_in_nvidias(caller) => found,
        Some(found) => bind(position, found).unwrap_or(found),
        // This fails, and leaves its message for `dlerror`.
        // SAFETY: as above.
        None => unsafe { own_dlsym()(libc::RTLD_NEXT, name.as_ptr()) as usize },
    })
}
