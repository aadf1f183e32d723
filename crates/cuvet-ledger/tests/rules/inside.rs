use cuvet_ledger::Kind::*;
use cuvet_ledger::event::{Event, Kernel, KernelId, LaunchId, Operation, Site, SourceFrame};
use cuvet_ledger::inside::{self, Gap, InsideFault, Misstep, Place, ThreadAt, Touch};

use crate::script::*;

/// Each of its sites is on a line of its own.
const PROBED: KernelId = 9;

fn script() -> Script {
    let site = |line| {
        let frames = vec![SourceFrame { file: 0, line, column: 1, function: "probed".into() }];
        Site { operation: Operation::Write, frames, subject: None }
    };
    let mut script = Script::new();
    script.send(Event::Kernel(Box::new(Kernel {
        id: PROBED,
        name: "probed".into(),
        module: None,
        parameters: Vec::new(),
        local_bytes: 0,
        sites: (1..=6).map(site).collect(),
        files: vec!["app.cu".into()],
        unchecked: None,
    })));
    script
}

fn at(site: u32) -> ThreadAt {
    ThreadAt { site, thread: [site, 0, 0], block: [0; 3] }
}

fn race(other: u32) -> Misstep {
    let (touch, other_touch, place) = (Touch::Write, Touch::Read, Place::Shared { offset: 0 });
    let (other, gap) = (at(other), Gap::Warps);
    Misstep::Race(inside::DataRace { touch, other, other_touch, place, size: 4, gap })
}

fn report(script: &mut Script, launch: LaunchId, site: u32, what: Misstep) {
    let call = script.call("launch");
    let fault = InsideFault { call, kernel: PROBED, launch, thread: at(site), what };
    script.send(Event::Inside(Box::new(fault)));
}

#[test]
fn races_that_share_a_line_are_one_finding_counted_once_a_launch() {
    let mut script = script();
    for _ in 0..2 {
        let launch = script.launch(PROBED, [0; 3]);
        for (site, other) in [(0, 2), (1, 2), (1, 3), (4, 5)] {
            report(&mut script, launch, site, race(other));
        }
    }
    assert_eq!(Vec::from_iter(script.findings.iter().map(|it| it.count)), [2, 2]);
}

#[test]
fn a_misused_barrier_explains_its_launchs_races_unless_it_is_suppressed() {
    for (is_suppressed, kinds) in
        [(false, &[BarrierMisuse][..]), (true, &[BarrierMisuse, DataRace])]
    {
        let mut script = script();
        let launch = script.launch(PROBED, [0; 3]);
        report(&mut script, launch, 0, Misstep::DifferentBarriers { other: at(1) });
        if is_suppressed {
            script.ledger.suppress(0);
        }
        report(&mut script, launch, 2, race(3));
        assert_eq!(script.kinds(), kinds);
    }
}

#[test]
fn a_suppressed_race_hides_no_other_write() {
    let mut script = script();
    let launch = script.launch(PROBED, [0; 3]);
    report(&mut script, launch, 0, race(2));
    script.ledger.suppress(0);
    report(&mut script, launch, 1, race(2));
    assert_eq!(script.kinds(), [DataRace, DataRace]);
}
