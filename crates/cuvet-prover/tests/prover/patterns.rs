//! What compilers make of common loops and indices is proved with no byte to spare.

use cuvet_prover::Proofs;

use crate::kernel::{Call, Kernel};

/// Stores a word at the index in `%r9`.
const STORE: &str = "mul.wide.s32 %d1, %r9, 4; add.s64 %d1, %d0, %d1; st.global.u32 [%d1], 0;";
const GUARDED: &str = "setp.ge.s32 %p1, %r3, %r0; @%p1 ret;";

fn assert_needs(body: &str, (blocks, threads): (u32, u32), numbers: [i32; 2], words: u64) {
    let kernel = Kernel::new(body);
    assert!(kernel.proves(Call::new(blocks, threads, numbers, 4 * words)), "{body}");
    assert!(!kernel.proves(Call::new(blocks, threads, numbers, 4 * words - 1)), "{body}");
}

#[test]
fn a_guard_bounds_an_index_that_was_computed_before_it() {
    assert_needs(
        &format!("mad.lo.s32 %r9, %r3, 3, 2; {GUARDED} {STORE}"),
        (4, 256),
        [1000, 0],
        3000,
    );
}

#[test]
fn a_quotient_and_its_remainder_give_a_pitched_index() {
    let pitched = "mul.lo.s32 %r7, %r6, 10; sub.s32 %r7, %r3, %r7; mad.lo.s32 %r9, %r6, 16, %r7;";
    for quotient in
        ["div.s32 %r6, %r3, %r1;", "mul.hi.s32 %r6, %r3, 0x66666667; shr.s32 %r6, %r6, 2;"]
    {
        assert_needs(
            &format!("{GUARDED} {quotient} {pitched} {STORE}"),
            (4, 256),
            [1000, 10],
            99 * 16 + 10,
        );
    }
}

#[test]
fn one_sign_test_guards_two_indices() {
    let body = "add.s32 %r9, %r3, -1; add.s32 %r7, %r2, -1; or.b32 %r8, %r9, %r7; setp.lt.s32 %p1, %r8, 0; @%p1 ret;";
    assert_needs(&format!("{body} {STORE}"), (4, 32), [0, 0], 127);
}

#[test]
fn a_grid_stride_loop_is_proved_when_unrolled_four_times() {
    let step = "add.s32 %r9, %r9, %r4;";
    let body = format!(
        "{GUARDED} mov.u32 %r9, %r3; not.b32 %r6, %r3; add.s32 %r6, %r6, %r0; div.u32 %r6, %r6, %r4;
         add.s32 %r7, %r6, 1; and.b32 %r7, %r7, 3; setp.eq.s32 %p1, %r7, 0; @%p1 bra whole;
         rest: {STORE} {step} add.s32 %r7, %r7, -1; setp.ne.s32 %p1, %r7, 0; @%p1 bra rest;
         whole: setp.lt.u32 %p1, %r6, 3; @%p1 ret;
         four: {} setp.lt.s32 %p1, %r9, %r0; @%p1 bra four;",
        format!("{STORE} {step}").repeat(4)
    );
    assert_needs(&body, (10, 128), [1_000_003, 0], 1_000_003);
}

#[test]
fn a_reduction_stays_in_its_shared_array() {
    let kernel = Kernel::new(
        "shr.u32 %r6, %r5, 1; mov.u32 %r7, tile;
         half: setp.lt.u32 %p1, %r2, %r6; add.s32 %r8, %r2, %r6; mad.lo.s32 %r8, %r8, 4, %r7;
         @%p1 ld.shared.u32 %r9, [%r8]; shr.u32 %r6, %r6, 1; setp.ne.s32 %p1, %r6, 0; @%p1 bra half;",
    );
    assert!(kernel.proves(Call::new(9, 64, [0, 0], 0)));
    assert!(!kernel.proves(Call::new(9, 66, [0, 0], 0)));
}

#[test]
fn a_loaded_index_is_proved_only_where_something_bounds_it() {
    assert_needs(&format!("ld.global.u8 %r9, [%d0]; {STORE}"), (1, 1), [0, 0], 256);
    let load = "ld.global.u32 %r9, [%d0];";
    assert_needs(
        &format!("{load} setp.ge.u32 %p1, %r9, %r0; @%p1 ret; {STORE}"),
        (1, 1),
        [70, 0],
        70,
    );
    let signed = Kernel::new(&format!("{load} setp.ge.s32 %p1, %r9, %r0; @%p1 ret; {STORE}"));
    assert!(!signed.proves(Call::new(1, 1, [70, 0], 1 << 40)));
}

#[test]
fn an_index_that_wraps_is_not_proved() {
    let kernel = Kernel::new(&format!("mul.lo.s32 %r9, %r3, %r0; {STORE}"));
    assert!(kernel.proves(Call::new(2, 1024, [1 << 20, 0], 1 << 40)));
    assert!(!kernel.proves(Call::new(3, 1024, [1 << 20, 0], 1 << 40)));
}

#[test]
fn what_is_not_followed_must_not_be_reached() {
    for body in [
        "trap;",
        "mov.pred %p2, 2; @%p2 trap;",
        "mov.pred %p2, 2; @!%p2 trap;",
        "ld.global.u64 %d1, [%d0]; st.global.u32 [%d1], 0;",
        "st.shared.u32 [%d0], 0;",
        "mov.u64 %d1, tile; st.u32 [%d1], 0;",
        "st.global.u32 [%d0+2], 0;",
        "frobnicate.b32 %r9;",
    ] {
        let kernel = Kernel::new(&format!("setp.lt.s32 %p1, %r3, %r0; @%p1 ret; {body}"));
        assert!(kernel.proves(Call::new(2, 32, [64, 0], 64)), "{body}");
        assert!(!kernel.proves(Call::new(2, 32, [63, 0], 64)), "{body}");
    }
}

#[test]
fn a_loop_of_launches_shares_one_proof_up_to_its_last_safe_launch() {
    let kernel = Kernel::new(&format!("mad.lo.s32 %r9, %r0, 32, %r3; {STORE}"));
    let (mut proofs, mut attempts) = (Proofs::default(), 0);
    for row in 0..=1000 {
        let launch = kernel.launch(Call::new(1, 32, [row, 0], 1000 * 128));
        let is_covered = proofs.cover(&launch, |attempt| {
            attempts += 1;
            attempt.run(&kernel.slice)
        });
        assert_eq!(is_covered, row < 1000);
    }
    assert_eq!(attempts, 4);
}
