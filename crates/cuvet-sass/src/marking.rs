//! Gives each access to global memory its plane and its mark. [`cuvet_abi::marks`] has the terms.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use cuvet_abi::marks::{Fate, MAX_GRANULE_SHIFT, MAX_PLANES, Marking, Plane, Reader, Touch};
use cuvet_ledger::event::{self, Operation};

use crate::analysis::fates::{self, Load};
use crate::isa::{Access, Instruction};
use crate::kernel::Kernel;
use crate::sites::{Bounds, Site, Sites, position};

/// What one instruction leaves in a map.
#[derive(Clone)]
pub struct Mark {
    /// The whole access, whose address is a multiple of its size.
    pub access: Access,
    /// The granules of it that the program uses.
    pub granules: Range<u32>,
    pub plane: usize,
    pub value: u8,
}

pub struct Marks {
    /// By instruction.
    pub all: BTreeMap<usize, Mark>,
    pub marking: Marking,
}

/// An access that has yet to get its mark.
struct Draft<'a> {
    index: usize,
    site: &'a Site,
    whole: Access,
    touch: Touch,
    /// The logarithm of the largest granule of which it uses only whole ones.
    shift: u8,
    root: Option<usize>,
}

fn touch(instruction: &Instruction, operation: Operation) -> Touch {
    match operation {
        Operation::Read if instruction.is_ordered() => Touch::OrderedRead,
        Operation::Read => Touch::Read,
        Operation::Write if instruction.is_ordered() => Touch::OrderedWrite,
        Operation::Write => Touch::Write,
        _ if instruction.is_exchange() => Touch::OrderedWrite,
        _ => Touch::Atomic,
    }
}

impl<'a> Draft<'a> {
    fn new(index: usize, instruction: &Instruction, site: &'a Site) -> Self {
        let whole = instruction.accesses()[0];
        let ends = site.access.size | site.access.offset.abs_diff(whole.offset);
        let root = match site.bounds {
            Bounds::Root(root, _) => Some(root),
            _ => None,
        };
        let shift = ends.trailing_zeros().min(MAX_GRANULE_SHIFT) as u8;
        Self { index, site, whole, touch: touch(instruction, site.access.operation), shift, root }
    }
}

/// The granule of each draft: its own, unless that makes too many planes. Then all that do the same
/// share the smallest.
fn shifts(drafts: &[Draft]) -> Vec<u8> {
    let planes = BTreeSet::from_iter(drafts.iter().map(|it| (it.touch, it.shift)));
    let shift = |draft: &Draft| match planes.len() {
        ..=MAX_PLANES => draft.shift,
        _ => planes.range((draft.touch, 0)..).next().map_or(0, |it| it.1),
    };
    drafts.iter().map(shift).collect()
}

impl Marks {
    /// `described` has each site's lines. Loads on one line whose values fare alike share a mark.
    pub fn new(kernel: &Kernel, sites: &Sites, described: &[event::Site]) -> Self {
        let instructions = &kernel.code.instructions;
        let global =
            sites.accesses.iter().filter(|(_, sites)| sites[0].access.space.has_wide_addresses());
        let drafts =
            Vec::from_iter(global.map(|(&at, sites)| Draft::new(at, &instructions[at], &sites[0])));
        let loads = fates::loads(&kernel.code, &kernel.graph);
        let mut first_sites = BTreeMap::new();
        let mut reader = |draft: &Draft| {
            let Load { fate, may_follow_stores } = match draft.touch {
                Touch::Read => *loads.get(&draft.index)?,
                Touch::Atomic => Load {
                    fate: Fate::Used { bytes: draft.whole.size as u8 },
                    may_follow_stores: true,
                },
                _ => return None,
            };
            let lines = Vec::from_iter(
                described[draft.site.number as usize].frames.iter().map(|it| (it.file, it.line)),
            );
            let site = *first_sites.entry((lines, draft.touch)).or_insert(draft.site.number);
            Some(Reader { fate, may_follow_stores, site })
        };
        let readers = Vec::from_iter(drafts.iter().map(&mut reader));
        let mut marking = Marking { rooted: vec![0; sites.roots.len()], ..Marking::default() };
        marking.readers.extend(BTreeSet::from_iter(readers.iter().flatten()));
        // The last mark serves for all the rest, and claims nothing of them.
        if let Some(&last) = marking.readers.get(usize::from(u8::MAX) - 1) {
            marking.readers.truncate(usize::from(u8::MAX) - 1);
            marking.readers.push(Reader {
                fate: last.fate.max(Fate::Unknown),
                may_follow_stores: true,
                ..last
            });
        }

        let (mut all, mut kinds) = (BTreeMap::new(), Vec::new());
        for ((draft, shift), reader) in drafts.iter().zip(shifts(&drafts)).zip(readers) {
            let Draft { index, site, whole, touch, root, .. } = *draft;
            let plane = position(&mut kinds, (touch, shift), MAX_PLANES)
                .expect("`shifts` leaves few planes");
            if plane == marking.planes.len() {
                marking.planes.push(Plane { touch, shift, last_mark: 0 });
            }
            let before = reader.map_or(0, |own| marking.readers.partition_point(|it| *it < own));
            let value = u8::try_from(before + 1).unwrap_or(u8::MAX);
            marking.planes[plane].last_mark = marking.planes[plane].last_mark.max(value);
            *root.map_or(&mut marking.unrooted, |root| &mut marking.rooted[root]) |= 1 << plane;
            let first = site.access.offset.abs_diff(whole.offset);
            let granules = first >> shift..(first + site.access.size) >> shift;
            all.insert(index, Mark { access: whole, granules, plane, value });
        }
        Self { all, marking }
    }
}
