//! What follows from the bytes that a marked launch touched.

use std::sync::Arc;

use cuvet_abi::marks::{Fate, Marking, Reader, Touch};
use cuvet_ledger::Limitation;
use cuvet_ledger::hazard::{Actor, Use};
use cuvet_shadow::{Bitmap, ByteRange, ByteSet, Footprint, Stream, Work};

use super::state::ShadowState;
use crate::marks::Touched;

/// The most runs of unwritten bytes that one plane may have met.
const MAX_RUNS: usize = 1 << 18;

pub struct MarkedLaunch {
    pub actor: Actor,
    pub stream: Stream,
    pub marking: Arc<Marking>,
    /// It has fences, locks or flags.
    pub orders: bool,
    /// What it may touch without a mark, through tensor maps. `None` if that may be anything.
    pub unseen_writes: Option<Vec<ByteRange>>,
    pub finds_races: bool,
}

/// A load of unwritten bytes.
struct Load {
    address: u64,
    site: u32,
    is_used: bool,
}

impl MarkedLaunch {
    /// `touched` is `None` if nothing is known of it.
    pub fn judge(self, shadow: &mut ShadowState, touched: Option<Touched>) {
        if touched.as_ref().is_some_and(|it| !it.is_whole) {
            shadow.note_limitation(Limitation::LaunchTooLarge);
        }
        let Some(mut touched) = touched.filter(|it| it.is_whole) else {
            if self.finds_races && self.orders {
                shadow.order.finish_all();
            }
            return shadow.note_unseen_kernel(self.finds_races);
        };
        match &self.unseen_writes {
            Some(ranges) => {
                ranges.iter().for_each(|&range| shadow.memory.mark_written(range));
                self.follow_writes(shadow, &mut touched);
            }
            None => shadow.mark_all_written(Limitation::UninitAfterUnchecked),
        }
        if self.unseen_writes.as_ref().is_none_or(|it| !it.is_empty()) {
            shadow.note_limitation(Limitation::UnwatchedBulkCopies);
        }
        if self.finds_races {
            self.submit(shadow, touched);
        }
    }

    fn follow_writes(&self, shadow: &mut ShadowState, touched: &mut Touched) {
        let unwritten = shadow.memory.unwritten();
        let among_unwritten = |bitmaps: &mut Vec<Bitmap>| {
            let runs = Vec::from_iter(
                bitmaps.iter_mut().flat_map(|it| it.within(unwritten)).take(MAX_RUNS),
            );
            (runs.len() < MAX_RUNS).then(|| ByteSet::from_iter(runs))
        };
        let Some(met) = touched.bitmaps.iter_mut().map(among_unwritten).collect::<Option<Vec<_>>>()
        else {
            return shadow.mark_all_written(Limitation::UninitTooFragmented);
        };
        let planes = || self.marking.planes.iter().zip(&met);
        let union = |touches: &[Touch]| {
            ByteSet::from_iter(
                planes().filter(|it| touches.contains(&it.0.touch)).flat_map(|it| it.1.ranges()),
            )
        };
        let written = union(&[Touch::Write, Touch::OrderedWrite, Touch::Atomic]);
        let mut worst: Option<Load> = None;
        for (number, (plane, met)) in planes().enumerate().filter(|(_, (_, met))| !met.is_empty()) {
            let own_writes = match plane.touch {
                Touch::Read => &written,
                Touch::Atomic => &union(&[Touch::Write, Touch::OrderedWrite]),
                _ => continue,
            };
            // A byte-wide atomic works on the whole word around its byte, and a field may have padding.
            let is_part_of_word = |&(start, end): &ByteRange| plane.shift == 2 && end - start < 4;
            for (run, reader) in met
                .ranges()
                .filter(|it| !is_part_of_word(it))
                .flat_map(|run| self.readers(touched, number, run))
            {
                if let Some(load) = judge_load(shadow, run, reader, own_writes)
                    && worst.as_ref().is_none_or(|it| load.is_used && !it.is_used)
                {
                    worst = Some(load);
                }
            }
        }
        if let Some(Load { address, site, is_used }) = worst {
            shadow.report_unwritten(&self.actor, Use::MachineCode { site, is_used }, address);
        }
        shadow.memory.write(&written, &ByteSet::default(), &self.actor);
    }

    /// The parts of a run that one plane read, each with the loads that read it last.
    fn readers(
        &self,
        touched: &Touched,
        plane: usize,
        (start, end): ByteRange,
    ) -> Vec<(ByteRange, Reader)> {
        let readers = &self.marking.readers;
        let reader = |mark: u8| readers.get(usize::from(mark).checked_sub(1)?).copied();
        let Some(marks) = &touched.marks else {
            // It may be any of the plane's, and so claims no more than each of them.
            let last = self.marking.planes[plane].last_mark;
            let all = || (1..=last).filter_map(reader);
            let fate = match (all().next(), reader(last)) {
                (Some(first), Some(last)) if first.fate != Fate::Copied => {
                    last.fate.min(Fate::Unknown)
                }
                _ => Fate::Copied,
            };
            let may_follow_stores = all().any(|it| it.may_follow_stores);
            return Vec::from_iter(
                reader(last).map(|it| ((start, end), Reader { fate, may_follow_stores, ..it })),
            );
        };
        let first =
            marks.partition_point(|&(own, at, _)| (own, at) <= (plane, start)).saturating_sub(1);
        let own = Vec::from_iter(
            marks[first..]
                .iter()
                .skip_while(|it| it.0 < plane)
                .take_while(|it| it.0 == plane && it.1 < end),
        );
        let ends = own.iter().skip(1).map(|it| it.1).chain([end]);
        own.iter()
            .zip(ends)
            .filter_map(|(&&(_, at, mark), end)| Some(((at.max(start), end), reader(mark)?)))
            .collect()
    }

    fn submit(self, shadow: &mut ShadowState, touched: Touched) {
        let [mut read, mut written, mut ordered] = <[Vec<Bitmap>; 3]>::default();
        for (plane, bitmaps) in self.marking.planes.iter().zip(touched.bitmaps) {
            if !matches!(plane.touch, Touch::Read | Touch::Write) {
                ordered.extend(bitmaps.iter().cloned());
            }
            match plane.touch {
                Touch::Read | Touch::OrderedRead => read.extend(bitmaps),
                Touch::Write | Touch::OrderedWrite | Touch::Atomic => written.extend(bitmaps),
            }
        }
        let bytes = Footprint::from_bitmaps(read, written, ordered);
        shadow.submit_and_report(self.stream, Work::kernel(self.actor, bytes, self.orders));
    }
}

/// `own_writes` has the unwritten bytes that the same launch wrote, before or after the load.
fn judge_load(
    shadow: &mut ShadowState,
    run: ByteRange,
    reader: Reader,
    own_writes: &ByteSet,
) -> Option<Load> {
    let mut certain = ByteSet::from(run);
    if reader.may_follow_stores && own_writes.overlaps(run) {
        shadow.note_limitation(Limitation::UninitOwnWrites);
        certain = certain.difference(own_writes);
    }
    let (first, _) = certain.ranges().next()?;
    let used = match reader.fate {
        Fate::Copied => {
            shadow.note_limitation(Limitation::UninitCopiedByMachineCode);
            return None;
        }
        Fate::Unknown => None,
        Fate::Used { bytes } => certain.ranges().find_map(|(start, end)| {
            Some(start.next_multiple_of(bytes.into())).filter(|it| it + u64::from(bytes) <= end)
        }),
    };
    Some(Load { address: used.unwrap_or(first), site: reader.site, is_used: used.is_some() })
}

#[cfg(test)]
mod tests {
    use cuvet_abi::marks::Plane;
    use cuvet_ledger::event::{Call, Event};
    use cuvet_shadow::{MemoryKind, StreamId};

    use super::*;

    const START: u64 = 1 << 32;
    const USED: Fate = Fate::Used { bytes: 4 };

    fn bitmap((start, end): ByteRange) -> Vec<Bitmap> {
        let word = |index: u64| {
            (0..32)
                .filter(|bit| (start..end).contains(&(32 * index + bit)))
                .map(|bit| 1 << bit)
                .sum()
        };
        vec![Bitmap::from_words(START, (0..8).map(word))]
    }

    /// Bytes 0 to 127 of a buffer of 256 are written. Gives what a launch then finds: whether the value
    /// is used and where it lies, and the codes of the limitations.
    fn launch(
        fate: Fate,
        may_follow_stores: bool,
        read: ByteRange,
        written: ByteRange,
    ) -> (Option<(bool, u64)>, String) {
        let (mut shadow, actor) = (
            ShadowState::new(true),
            Actor::Call(Call { name: "test".into(), thread: 0, stack: 0 }),
        );
        shadow.allocate((START, START + 256), MemoryKind::Device);
        shadow.memory.mark_written((START, START + 128));
        let planes =
            [Touch::Read, Touch::Write].map(|touch| Plane { touch, shift: 0, last_mark: 1 }).into();
        let marking = Marking {
            planes,
            readers: vec![Reader { fate, may_follow_stores, site: 7 }],
            ..Marking::default()
        };
        let stream = Stream { id: StreamId::Legacy, device: None, is_blocking: true };
        let launch = MarkedLaunch {
            actor,
            stream,
            marking: marking.into(),
            orders: false,
            unseen_writes: Some(Vec::new()),
            finds_races: true,
        };
        let touched = Touched {
            bitmaps: vec![bitmap(read), bitmap(written)],
            marks: Some(vec![(0, START, 1)]),
            is_whole: true,
            took_slots: false,
        };
        launch.judge(&mut shadow, Some(touched));
        assert!(!shadow.memory.unwritten().overlaps((START + written.0, START + written.1)));
        let (mut found, mut codes) = (None, String::new());
        for event in shadow.unsent {
            match event {
                Event::UnwrittenUse(it) => {
                    let Use::MachineCode { site: 7, is_used } = it.how else { panic!("{it:?}") };
                    found = Some((is_used, it.source.unwrap().0 - START));
                }
                Event::Limitation(it) => codes += it.code(),
                other => panic!("{other:?}"),
            }
        }
        (found, codes)
    }

    #[test]
    fn a_load_is_an_error_only_if_a_whole_word_is_unwritten_and_used() {
        let found = |fate, read| launch(fate, false, read, (0, 8)).0;
        assert_eq!(found(USED, (0, 128)), None);
        assert_eq!(found(USED, (0, 132)), Some((true, 128)));
        assert_eq!(found(USED, (0, 130)), Some((false, 128)));
        assert_eq!(found(Fate::Unknown, (0, 256)), Some((false, 128)));
    }

    #[test]
    fn a_copy_is_no_finding_and_the_summary_says_what_it_hides() {
        assert_eq!(
            launch(Fate::Copied, false, (0, 256), (0, 8)),
            (None, "uninit-copied-by-machine-code".into())
        );
    }

    #[test]
    fn a_launch_may_read_what_it_wrote_only_if_a_store_can_come_first() {
        assert_eq!(launch(USED, false, (0, 256), (0, 256)), (Some((true, 128)), String::new()));
        assert_eq!(launch(USED, true, (0, 256), (0, 256)), (None, "uninit-own-writes".into()));
        assert_eq!(launch(USED, true, (0, 256), (0, 192)).0, Some((true, 128)));
    }
}
