//! The committed files that are made from others.

use cuvet_testing::{assert_is_current, assert_ptx_is_current};

#[test]
fn the_header_and_the_ptx_are_current() {
    assert_is_current("device/abi.h", cuvet_abi::device::header().as_bytes());
    assert_is_current("device/patch.h", cuvet_abi::patch::header().as_bytes());
    assert_is_current("device/marks.h", cuvet_abi::marks::header().as_bytes());
    assert_ptx_is_current("marks");
    assert_is_current("device/inside.h", cuvet_abi::inside::header().as_bytes());
    assert_ptx_is_current("inside");
    assert_ptx_is_current("sweep");
    assert_ptx_is_current("checks");
    assert_ptx_is_current("routines");
    assert_ptx_is_current("self_test");
}
