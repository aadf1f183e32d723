//! Turns the marks that `cuvet/view.cuh` leaves in PTX into checks of each dimension's index.
//!
//! A mark is one instruction whose result is never used, so the driver makes no code for it. It
//! becomes a *probe*: a load that is tried only if the index is outside its dimension, at an address
//! that spells out the fault. The rewriter checks that as any other load, and so needs to know
//! nothing of views. There is no branch, since one could change how products round.

use std::borrow::Cow;

use cuvet_ledger::view_index::{
    DIMENSION_SHIFT, EXTENT_SHIFT, INDEX_BIAS, MAX_EXTENT, VIEW_PROBE, VIEW_PROBE_SHIFT,
};

/// It goes on with the dimension, and then the index, the extent and the view's data as operands.
const MARK: &str = "mad.lo.s64 cuvet_dimension_";

/// The probe stays on the mark's line, so that errors in the PTX keep their line numbers.
pub fn with_probes(ptx: &str) -> Cow<'_, str> {
    let mut pieces = ptx.split(MARK);
    let Some(first) = pieces.next().filter(|first| first.len() < ptx.len()) else {
        return Cow::Borrowed(ptx);
    };
    let mut text = first.to_owned();
    for piece in pieces {
        match piece.split_once(';').and_then(|(mark, rest)| Some((probe(mark)?, rest))) {
            Some((probe, rest)) => text.extend([&probe, rest]),
            None => text.extend([MARK, piece]),
        }
    }
    Cow::Owned(text)
}

fn probe(operands: &str) -> Option<String> {
    let [dimension, index, extent, data] =
        operands.split(',').map(str::trim).collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let dimension: u64 = dimension.parse().ok().filter(|&dimension| dimension < 8)?;
    // The 1 completes the negation of `data`, which is added again so that it is the load's root.
    let fixed = (VIEW_PROBE << VIEW_PROBE_SHIFT | dimension << DIMENSION_SHIFT) + 1;
    let index_mask = (1u64 << EXTENT_SHIFT) - 1;
    Some(format!(
        "{{ .reg .pred cuvet_outside; .reg .b16 cuvet_byte; .reg .b64 cuvet_code, cuvet_term, cuvet_at; \
         setp.ge.u64 cuvet_outside, {index}, {extent}; \
         min.u64 cuvet_term, {extent}, {MAX_EXTENT}; shl.b64 cuvet_term, cuvet_term, {EXTENT_SHIFT}; \
         not.b64 cuvet_code, {data}; add.s64 cuvet_code, cuvet_code, cuvet_term; \
         add.s64 cuvet_code, cuvet_code, {fixed:#x}; \
         add.s64 cuvet_term, {index}, {INDEX_BIAS}; and.b64 cuvet_term, cuvet_term, {index_mask}; \
         add.s64 cuvet_code, cuvet_code, cuvet_term; add.s64 cuvet_at, {data}, cuvet_code; \
         @cuvet_outside ld.u8 cuvet_byte, [cuvet_at]; }}"
    ))
}
