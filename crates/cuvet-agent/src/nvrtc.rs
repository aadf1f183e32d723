//! Has NVRTC add line information, with which its machine code carries a copy of the PTX.

use std::ffi::{CStr, c_char, c_int, c_void};

use crate::library::lookup::Loaded;

const NAME: &CStr = c"nvrtcCompileProgram";
const INTERNAL_ERROR: c_int = 11;
/// With any of these the PTX is there already, or no machine code is made.
const SETTLED: [&str; 6] =
    ["-lineinfo", "--generate-line-info", "-G", "--device-debug", "-dlto", "--dlink-time-opt"];

type Compile = unsafe extern "C" fn(*mut c_void, c_int, *const *const c_char) -> c_int;

/// # Safety
/// As NVRTC's own function requires.
#[unsafe(naked)]
#[unsafe(no_mangle)]
unsafe extern "C" fn nvrtcCompileProgram() {
    // The return address becomes a fourth argument.
    #[cfg(target_arch = "x86_64")]
    std::arch::naked_asm!("mov rcx, [rsp]", "jmp {}", sym compile);
    #[cfg(target_arch = "aarch64")]
    std::arch::naked_asm!("mov x3, x30", "b {}", sym compile);
}

unsafe extern "C" fn compile(
    program: *mut c_void,
    count: c_int,
    options: *const *const c_char,
    caller: usize,
) -> c_int {
    let loaded = Loaded::now();
    let Some(real) = loaded.for_call(caller, NAME.into()) else { return INTERNAL_ERROR };
    // SAFETY: NVRTC's function of this name has this type.
    let real = unsafe { std::mem::transmute::<usize, Compile>(real) };
    // SAFETY: the program gives `count` C strings, and what is malformed goes to NVRTC as it is.
    unsafe {
        let own = match usize::try_from(count) {
            Ok(0) => &[],
            Ok(count) if !options.is_null() => std::slice::from_raw_parts(options, count),
            _ => return real(program, count, options),
        };
        let is_settled = |&option: &*const c_char| {
            option.is_null() || SETTLED.contains(&CStr::from_ptr(option).to_string_lossy().trim())
        };
        if own.iter().any(is_settled) || loaded.is_in_nvidias(caller) {
            return real(program, count, options);
        }
        let more = [own, &[c"-lineinfo".as_ptr()]].concat();
        real(program, count.saturating_add(1), more.as_ptr())
    }
}
