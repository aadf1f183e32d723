// Generated from `src/marks.rs`, which documents it, by `tests/generated.rs`.

#pragma once

using u32 = unsigned;
using u64 = unsigned long long;

constexpr u32 PAGE_SHIFT = 0x14;
constexpr u32 MAX_GRANULE_SHIFT = 0x4;
constexpr u32 MAX_PLANES = 0x10;
constexpr u32 CHUNK_SHIFT = 0x10;
constexpr u32 WINDOW_CHUNKS = 0x10000;
constexpr u32 SLOT_CHUNKS = 0x10;
constexpr u32 SLOTS = 0x80;
constexpr u32 TABLE_BITS = 0x11;
constexpr u32 TABLE_BYTES = 0x100000;
constexpr u32 RECORDER_CHUNK = 0x100;
constexpr u32 SPILL_CHUNK = 0x101;
constexpr u32 FIRST_SLOT_CHUNK = 0x111;
constexpr u32 FIRST_EXPECTED_CHUNK = 0x911;
constexpr u32 GRANULE_AT = 0x4;
constexpr u32 MARK_AT = 0x8;
constexpr u32 CHUNK_AT = 0x10;
constexpr u32 MAX_EXTENTS = 0x180;
constexpr u32 MAX_MARK_CHANGES = 0x100;
constexpr u32 RING_CHANGES = 0x200000;
constexpr u64 MAX_CHANGES = 0x80000;
constexpr u32 BLOCK_THREADS = 0x100;

struct Extent {
  u32 first_page;
  u32 place;
};
static_assert(sizeof(Extent) == 8);

struct Summary {
  volatile u64 first;
  volatile u32 changes;
  volatile u32 has_overflowed;
  volatile u32 mark_change_count;
  volatile u32 number;
  volatile u64 mark_changes[256];
  volatile u64 slots[128];
};
static_assert(sizeof(Summary) == 3096);

struct Recorder {
  u64 slots[128];
  u64 first;
  u32 changes;
  u32 mark_changes;
  u32 finished_blocks;
  u32 has_spilled;
};
static_assert(sizeof(Recorder) == 1048);

struct Job {
  u64 window;
  u64 *ring;
  Summary *summary;
  u64 ring_end;
  u32 number;
  u32 marked_planes;
  u32 extent_count;
  u32 end_chunk;
  Extent extents[384];
};
static_assert(sizeof(Job) == 3120);
