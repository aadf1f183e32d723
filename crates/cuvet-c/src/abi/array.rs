//! Migrating arrays and their trace.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use super::*;
use crate::{Array, Arrays, Caller, Device, Intent, Loan};

/// What a loan is for.
pub type cuvet_intent = u32;
/// Other copies stay current.
pub const CUVET_READ: cuvet_intent = 1;
/// Other copies go stale.
pub const CUVET_WRITE: cuvet_intent = 2;
/// Other copies go stale, and nothing moves in.
pub const CUVET_OVERWRITE: cuvet_intent = 3;

/// The line that the trace gives as a cause: `{__FILE__, __LINE__}`. The file may be null.
#[repr(C)]
pub struct cuvet_caller {
    pub file: *const c_char,
    pub line: u32,
}

impl cuvet_caller {
    /// # Safety
    /// `file` is null or a C string.
    unsafe fn with<T>(self, body: impl FnOnce(Caller<'_>) -> T) -> T {
        // SAFETY: the caller's promise.
        let file = unsafe { text(self.file) };
        body(Caller { file: file.as_deref().unwrap_or("unknown"), line: self.line })
    }
}

/// Makes a maker of arrays, which the host sees in `home`. When device memory runs out, its idle
/// arrays are moved home. With `traced`, it records their allocations, moves and frees.
#[unsafe(no_mangle)]
pub extern "C" fn cuvet_arrays_create(
    device: Option<&Device>,
    home: cuvet_space,
    traced: bool,
    out: Option<&mut MaybeUninit<*mut Arrays>>,
) -> cuvet_status {
    catch_errors(|| {
        let out = cleared(out)?;
        *out = boxed(Arrays::new(non_null(device, "device")?, to_space(home)?, traced)?);
        Ok(())
    })
}

/// Its arrays stay usable.
#[unsafe(no_mangle)]
pub extern "C" fn cuvet_arrays_destroy(arrays: Option<Box<Arrays>>) {
    destroy(arrays);
}

/// The latest 100,000 events, one a line, to be freed with `cuvet_text_free`.
#[unsafe(no_mangle)]
pub extern "C" fn cuvet_arrays_events(
    arrays: Option<&Arrays>,
    out: Option<&mut MaybeUninit<*mut c_char>>,
) -> cuvet_status {
    catch_errors(|| {
        let out = cleared(out)?;
        let events = non_null(arrays, "arrays")?.trace()?.events();
        *out = c_text(&String::from_iter(events.iter().map(|it| format!("{it}\n")))).into_raw();
        Ok(())
    })
}

/// A table of each array's moves and bounces, to be freed with `cuvet_text_free`.
#[unsafe(no_mangle)]
pub extern "C" fn cuvet_arrays_summary(
    arrays: Option<&Arrays>,
    out: Option<&mut MaybeUninit<*mut c_char>>,
) -> cuvet_status {
    catch_errors(|| {
        let out = cleared(out)?;
        *out = c_text(&non_null(arrays, "arrays")?.trace()?.summary().to_string()).into_raw();
        Ok(())
    })
}

/// Makes an array of `size` zero bytes. It takes no memory on a side until it is wanted there.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuvet_array_create(
    arrays: Option<&Arrays>,
    name: *const c_char,
    size: usize,
    caller: cuvet_caller,
    out: Option<&mut MaybeUninit<*mut Array>>,
) -> cuvet_status {
    // SAFETY: the caller passes C strings.
    catch_errors(|| unsafe {
        let (out, arrays) = (cleared(out)?, non_null(arrays, "arrays")?);
        let name = non_null(text(name), "name")?;
        *out = boxed(caller.with(|caller| arrays.zeroed(&name, size, caller))?);
        Ok(())
    })
}

/// Its memory stays until its last loan has ended and the work queued on it is over.
#[unsafe(no_mangle)]
pub extern "C" fn cuvet_array_destroy(array: Option<Box<Array>>) {
    destroy(array);
}

/// Keeps the bytes below `size`, and adds zeros. It fails while the array is lent.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuvet_array_resize(
    array: Option<&Array>,
    size: usize,
    caller: cuvet_caller,
) -> cuvet_status {
    // SAFETY: the caller passes a C string or null.
    catch_errors(|| unsafe { caller.with(|caller| non_null(array, "array")?.resize(size, caller)) })
}

/// Lends `size` bytes from `offset`, and moves those that are stale on that side. The host may use
/// them at once; the device, in work that is queued on `stream` before `cuvet_loan_end`. There may
/// be many loans to read, or one of another kind.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuvet_array_lend(
    array: Option<&Array>,
    to: cuvet_side,
    intent: cuvet_intent,
    offset: usize,
    size: usize,
    stream: *mut c_void,
    caller: cuvet_caller,
    out: Option<&mut MaybeUninit<*mut Loan>>,
) -> cuvet_status {
    // SAFETY: the caller passes a C string or null, and a stream that outlives the loan.
    catch_errors(|| unsafe {
        let (out, array) = (cleared(out)?, non_null(array, "array")?);
        let intents = [Intent::Read, Intent::Write, Intent::Overwrite];
        let purpose = (to_side(to)?, numbered(intent, &intents, "cuvet_intent")?);
        let (range, stream) = (offset..offset.saturating_add(size), Some(raw(stream)));
        *out = boxed(caller.with(|caller| array.lend(purpose, range, stream, caller))?);
        Ok(())
    })
}

/// The first byte that was lent.
#[unsafe(no_mangle)]
pub extern "C" fn cuvet_loan_data(loan: Option<&Loan>) -> *mut c_void {
    loan.map_or(0, Loan::address) as *mut c_void
}

/// Ends a loan, even if it fails. The host does not wait.
#[unsafe(no_mangle)]
pub extern "C" fn cuvet_loan_end(loan: Option<Box<Loan>>) -> cuvet_status {
    catch_errors(|| loan.map_or(Ok(()), |mut loan| loan.end()))
}

/// For `view.cuh`: the checker's function that takes an index outside a view. Null without `cuvet run`.
#[unsafe(no_mangle)]
pub extern "C" fn cuvet_index_reporter() -> *mut c_void {
    let driver = cuvet_driver::Library::open(cuvet_driver::DEFAULT_LIBRARY).ok();
    driver.and_then(|it| it.symbol("cuvetViewIndex")).unwrap_or_default().cast_mut()
}
