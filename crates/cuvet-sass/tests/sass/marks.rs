//! What a twin that records its accesses says of them.

use cuvet_abi::marks::{Fate, Marking, Touch};

use crate::compiled::{ARCHITECTURES, Compiled};

fn for_each_architecture(test: impl Fn(&dyn Fn(&str) -> Marking, &str)) {
    for compiled in ARCHITECTURES.into_iter().filter_map(Compiled::of) {
        let marking = |name: &str| compiled.marking_twin(name).unwrap().code.marking.unwrap();
        test(&marking, &format!("sm_{}", compiled.architecture));
    }
}

#[test]
fn a_value_is_used_only_if_nothing_may_discard_it() {
    const USED: Fate = Fate::Used { bytes: 4 };
    for_each_architecture(|marking, target| {
        for (name, fates) in [
            ("fate_computed", &[USED][..]),
            ("fate_summed", &[USED]),
            ("fate_index", &[USED, Fate::Copied]),
            ("fate_copied", &[Fate::Copied]),
            ("fate_selected", &[USED, Fate::Unknown]),
            ("fate_padded", &[Fate::Unknown]),
            ("fate_staged", &[Fate::Unknown]),
            ("fate_bit", &[Fate::Unknown]),
            ("fate_field", &[Fate::Unknown]),
        ] {
            let mut found = Vec::from_iter(marking(name).readers.iter().map(|it| it.fate));
            found.dedup();
            assert_eq!(found, fates, "{target} {name}");
        }
    });
}

#[test]
fn a_load_after_a_store_may_read_what_its_launch_wrote() {
    for_each_architecture(|marking, target| {
        let follows = |name| marking(name).readers.iter().any(|it| it.may_follow_stores);
        assert_eq!(["fate_computed", "fate_scanned"].map(follows), [false, true], "{target}");
    });
}

#[test]
fn each_kind_of_access_has_its_plane_and_its_granule() {
    for_each_architecture(|marking, target| {
        let Marking { planes, rooted, unrooted, .. } = marking("touches");
        let mut kinds = Vec::from_iter(planes.iter().map(|it| (it.touch, 1 << it.shift)));
        kinds.sort();
        let wanted = [
            (Touch::Read, 1),
            (Touch::Write, 16),
            (Touch::OrderedRead, 4),
            (Touch::OrderedWrite, 4),
            (Touch::Atomic, 8),
        ];
        assert_eq!(kinds, wanted, "{target}");
        assert!(unrooted == 0 && rooted.iter().all(|it| it.count_ones() == 1), "{target}");
    });
}
