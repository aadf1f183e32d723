//! The function by which the calling thread entered one of NVIDIA's libraries.

use std::ffi::{CStr, c_void};

use cuvet_binary::closed::is_nvidias;

const MAX_FRAMES: usize = 64;

/// The file that has this code, and the exported function if it is in one.
fn file_and_function(address: *mut c_void) -> Option<(String, Option<String>)> {
    // SAFETY: all zeros is a valid answer, and `dladdr` only looks the address up.
    let found = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address, &mut found) != 0).then_some(found)?
    };
    let text = |it: *const libc::c_char| {
        // SAFETY: a C string, which lasts while its library has a frame on this stack.
        (!it.is_null()).then(|| unsafe { CStr::from_ptr(it) }.to_string_lossy().into_owned())
    };
    Some((text(found.dli_fname)?, text(found.dli_sname)))
}

/// `None` if it is in no such library, or that has no name for the function.
pub fn library_entry_point() -> Option<String> {
    let mut frames = [std::ptr::null_mut(); MAX_FRAMES];
    // SAFETY: there is room for so many.
    let count = unsafe { libc::backtrace(frames.as_mut_ptr(), MAX_FRAMES as i32) } as usize;
    let mut places = frames[..count].iter().filter_map(|&address| file_and_function(address));
    // One library's call of another passes through the agent, in which the stack also starts.
    let (agent, _) = places.next()?;
    let places =
        places.filter(|(file, _)| *file != agent).skip_while(|(file, _)| !is_nvidias(file));
    places.take_while(|(file, _)| is_nvidias(file)).last()?.1
}
