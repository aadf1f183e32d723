//! An index outside one dimension of a view, and the address by which a kernel reports it.
//!
//! From the top, such an address has `VIEW_PROBE`, the dimension, the extent and the biased index.

pub const VIEW_PROBE: u64 = 0x0b4d;
pub const VIEW_PROBE_SHIFT: u32 = 51;
pub const DIMENSION_SHIFT: u32 = 48;
pub const EXTENT_SHIFT: u32 = 33;
/// It stands for any larger extent too.
pub const MAX_EXTENT: u64 = (1 << (DIMENSION_SHIFT - EXTENT_SHIFT)) - 1;
/// Every index of 32 bits, signed or not, fits. A wider one is cut.
pub const INDEX_BIAS: u64 = 1 << 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ViewIndex {
    /// From 0.
    pub dimension: u32,
    pub index: i64,
    pub extent: Option<u64>,
}

impl ViewIndex {
    pub fn from_probe(address: u64, size: u64) -> Option<Self> {
        if size != 1 || address >> VIEW_PROBE_SHIFT != VIEW_PROBE {
            return None;
        }
        let field = |low: u32, high: u32| (address & ((1 << high) - 1)) >> low;
        Some(Self {
            dimension: field(DIMENSION_SHIFT, VIEW_PROBE_SHIFT) as u32,
            index: field(0, EXTENT_SHIFT) as i64 - INDEX_BIAS as i64,
            extent: Some(field(EXTENT_SHIFT, DIMENSION_SHIFT)).filter(|&it| it < MAX_EXTENT),
        })
    }
}
