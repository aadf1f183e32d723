//! The `std::function<bool(cudaStream_t)>` that PyTorch passes when a private pool begins.

use std::ffi::c_int;

/// libstdc++'s layout. Its move constructor copies these bytes and clears the source's `manage`.
#[repr(C)]
pub struct CxxFilter {
    functor: [usize; 2],
    manage: Option<unsafe extern "C" fn(*mut [usize; 2], *const [usize; 2], c_int) -> bool>,
    invoke: Option<unsafe extern "C" fn(*const [usize; 2], *const usize) -> bool>,
}

/// `std::_Manager_operation::__destroy_functor`.
const DESTROY: c_int = 3;

impl CxxFilter {
    /// Moves the function out of an argument, which its caller goes on to destroy.
    pub fn take(&mut self) -> Self {
        Self { functor: self.functor, manage: self.manage.take(), invoke: self.invoke.take() }
    }

    pub fn accepts(&self, stream: usize) -> bool {
        // SAFETY: this is how a `std::function` calls its target, with each argument by reference.
        self.invoke.is_some_and(|invoke| unsafe { invoke(&self.functor, &stream) })
    }
}

impl Drop for CxxFilter {
    fn drop(&mut self) {
        if let Some(manage) = self.manage {
            let functor = &raw mut self.functor;
            // SAFETY: this is what a `std::function`'s destructor does.
            unsafe { manage(functor, functor, DESTROY) };
        }
    }
}
