// Where things lie in a window of marks. `src/marks.rs` defines the terms.

#pragma once

#include "marks.h"

#define INLINE static __attribute__((device, always_inline)) inline

INLINE u32 number_of_plane(u32 plane) { return plane % MAX_PLANES; }
INLINE u32 shift_of(u32 plane) { return plane >> GRANULE_AT & 7; }

INLINE Recorder& recorder_of(u64 window) { return *(Recorder*)(window + (RECORDER_CHUNK << CHUNK_SHIFT)); }

INLINE u64& entry_of(u64 window, u32 plane, u32 page) {
  return ((u64*)window)[number_of_plane(plane) << TABLE_BITS | page % (1 << TABLE_BITS)];
}

// The entry for a page whose map starts at this chunk.
INLINE u64 new_entry(u32 plane, u32 page, u32 chunk) {
  return u64((chunk << CHUNK_SHIFT) - (page << PAGE_SHIFT >> shift_of(plane))) << 32 | page;
}
