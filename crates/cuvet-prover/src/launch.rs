//! What a proof is given, and what it gives.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Launch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    /// One for each of the slice's fields.
    pub arguments: SmallVec<[Argument; 12]>,
}

/// How the launches of a series differ from one to the next, as those of a loop on the host do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Steps {
    pub grid: [i64; 3],
    /// One for each argument, or none. That of a pointer is 0.
    pub arguments: Vec<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Argument {
    /// Its bits, extended as those of a number with a sign.
    Number(i64),
    /// Its address must be in [`Room::ADDRESSES`].
    Pointer(Room),
}

/// Where a pointer lies in its buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Room {
    pub bytes_before: u64,
    pub bytes_after: u64,
    /// The lowest byte of its address.
    pub low_byte: u8,
}

impl Room {
    /// Far enough from both ends of the address space that pointers compare as their offsets do.
    pub const ADDRESSES: std::ops::Range<u64> = 1 << 32..1 << 56;
}

/// What a proof took for granted of one pointer. It holds for any other that meets this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Need {
    pub bytes_before: u64,
    pub bytes_after: u64,
    /// The bits of the address's lowest byte that matter, and their values.
    pub(crate) mask: u8,
    pub(crate) low_byte: u8,
}

impl Need {
    pub fn is_met_by(&self, room: &Room) -> bool {
        room.bytes_before >= self.bytes_before
            && room.bytes_after >= self.bytes_after
            && (room.low_byte ^ self.low_byte) & self.mask == 0
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// With a need for each argument. That of a number is empty.
    Proved(Vec<Need>),
    /// The index of the PTX instruction that could not be shown to be safe.
    Unproved {
        instruction: u32,
    },
    OutOfFuel,
}
