//! Launches that end early.

use crate::behaviour::local_text;
use crate::host::{BUFFER, Host, Shape, load, module, shape};
use cuvet_sim::exec::{Fault, FaultKind};

fn launch(functions: &str, body: &str, shape: Shape) -> Result<(), Fault> {
    Host::new(&[0; 100]).launch(&load(&module(functions, body)), "k", shape)
}

fn fault(body: &str) -> FaultKind {
    launch("", body, shape(1, 64)).unwrap_err().kind
}

#[test]
fn the_first_thread_past_the_end_is_named() {
    for access in [
        "st.global.u64 [%word], 1;",
        "ld.u64 %d0, [%word];",
        "ld.u8 %r3, [%word];",
        "red.or.b32 [%word], 1;",
    ] {
        let Fault { kind, block, thread, .. } = launch("", access, shape(2, 64)).unwrap_err();
        assert_eq!(
            (kind, block, thread),
            (FaultKind::IllegalAddress(BUFFER + 800), [1, 0, 0], [36, 0, 0])
        );
    }
}

#[test]
fn an_inactive_lane_may_hold_any_address() {
    let body = "setp.lt.u32 %p0, %i, 100; @%p0 ld.u64 %d0, [%word]; @%p0 st.u64 [%word], %d0;";
    assert_eq!(launch("", body, shape(2, 64)), Ok(()));
}

#[test]
fn bad_addresses_fault_in_every_space() {
    assert_eq!(fault("ld.v2.u32 {%r3, %r4}, [%word+4];"), FaultKind::Misaligned(BUFFER + 4));
    assert_eq!(fault("st.u64 [%word+4], 0;"), FaultKind::Misaligned(BUFFER + 4));
    assert_eq!(fault("ld.global.u32 %r3, [0];"), FaultKind::IllegalAddress(0));
    for body in [
        ".shared .u32 cell; st.shared.u32 [cell+128], 0;",
        ".shared .u32 cell; st.shared.u32 [cell+-4], 0;",
        ".local .u32 cell; st.local.u32 [cell+4], 0;",
        ".shared .u32 cell; cvta.shared.u64 %d0, cell; st.global.u32 [%d0], 0;",
        "st.param.u64 [buffer], 0;",
        "stackrestore.u64 %buffer;",
    ] {
        assert!(matches!(fault(body), FaultKind::IllegalAddress(_)), "{body}");
    }
}

#[test]
fn bad_control_flow_faults() {
    assert_eq!(fault("trap;"), FaultKind::Trap(None));
    assert_eq!(fault("ways: .branchtargets A; brx.idx %i, ways; A:"), FaultKind::InvalidPc);
    assert_eq!(fault("s: .callprototype _ (); call %buffer, s;"), FaultKind::InvalidPc);
}

#[test]
fn waiting_at_different_places_is_a_deadlock() {
    for lanes in [16, 32] {
        let body = format!("setp.lt.u32 %p0, %i, {lanes}; @%p0 bar.sync 0; @!%p0 bar.sync 1;");
        assert_eq!(fault(&body), FaultKind::BarrierDeadlock);
    }
    let body = "setp.lt.u32 %p0, %i, 16; @%p0 bar.warp.sync -1; bar.sync 0;";
    assert_eq!(fault(body), FaultKind::BarrierDeadlock);
    assert_eq!(fault("bar.sync 0, 96;"), FaultKind::BarrierDeadlock);
}

#[test]
fn a_fault_stops_threads_that_would_spin_for_ever() {
    assert_eq!(fault("setp.eq.u32 %p0, %i, 40; @%p0 trap; LOOP: bra LOOP;"), FaultKind::Trap(None));
}

#[test]
fn a_frame_costs_its_locals_rounded_up_plus_sixteen() {
    let descend = "
        .func descend(.reg .b32 %n) {
            .local .b8 room[100]; .reg .pred %more;
            sub.u32 %n, %n, 1; setp.ne.u32 %more, %n, 0; @%more call descend, (%n);
            ret;
        }";
    let with_depth = |depth: u32| {
        let body = format!(".local .b8 uncounted[4096]; call descend, ({depth});");
        launch(descend, &body, shape(1, 1)).map_err(|fault| fault.kind)
    };
    assert_eq!((with_depth(8), with_depth(9)), (Ok(()), Err(FaultKind::StackOverflow)));
    let roomy = ".func roomy() { .local .b8 room[4096]; ret; }";
    assert_eq!(launch(roomy, "call roomy;", shape(1, 1)), Ok(()));
    assert_eq!(fault("alloca.u64 %d0, 1025;"), FaultKind::StackOverflow);
    assert_eq!(fault("alloca.u64 %d0, -1;"), FaultKind::StackOverflow);
}

#[test]
fn each_failed_assertion_prints() {
    let declaration = ".extern .func __assertfail(
        .param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e);";
    let texts = [("test", "i < 1"), ("file", "a.cu"), ("function", "void k()")];
    let body = texts.map(|(name, text)| local_text(name, text)).concat()
        + "setp.ge.u32 %p0, %i, 1; @%p0 call __assertfail, (%test, %file, 7, %function, 1);";
    let host = Host::new(&[]);
    let fault = host.launch(&load(&module(declaration, &body)), "k", shape(1, 3)).unwrap_err();
    let (expression, file) = ("i < 1".into(), "a.cu".into());
    assert_eq!(fault.kind, FaultKind::Assert { expression, file, line: 7, call: None });
    let line = |x| {
        format!("a.cu:7: void k(): block: [0,0,0], thread: [{x},0,0] Assertion `i < 1` failed.\n")
    };
    assert_eq!(*host.output.lock().unwrap(), line(1) + &line(2));
}

#[test]
fn an_oversized_launch_is_refused() {
    for shape in [shape(1, 1025), shape(1, 0), Shape { dynamic_shared: u32::MAX, ..shape(1, 1) }] {
        assert_eq!(launch("", "", shape).unwrap_err().kind, FaultKind::TooManyResources);
    }
}
