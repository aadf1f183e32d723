//! The tensor maps that the program has encoded, known by their bytes.

use cuvet_driver::CUtensorMap;
use cuvet_operands::Operand;
use rustc_hash::FxHashMap;

/// At least so many of the latest are remembered. A map is not destroyed, and may be copied freely.
const REMEMBERED: usize = 1 << 15;

/// What a map describes.
#[derive(Clone)]
pub struct MappedTensor {
    pub tensor: Operand,
    /// It left its buffer when it was encoded, and that has been reported.
    pub is_reported: bool,
}

#[derive(Default)]
pub struct TensorMaps {
    latest: FxHashMap<CUtensorMap, MappedTensor>,
    older: FxHashMap<CUtensorMap, MappedTensor>,
}

impl TensorMaps {
    pub fn insert(&mut self, map: CUtensorMap, tensor: MappedTensor) {
        if self.latest.len() >= REMEMBERED {
            self.older = std::mem::take(&mut self.latest);
        }
        self.latest.insert(map, tensor);
    }

    pub fn get(&self, map: &CUtensorMap) -> Option<&MappedTensor> {
        self.latest.get(map).or_else(|| self.older.get(map))
    }
}
