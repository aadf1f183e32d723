// Generated from `src/device.rs`, which documents it, by `tests/generated.rs`.

#pragma once

using u32 = unsigned;
using u64 = unsigned long long;

constexpr u64 NULL_PAGE = 0x10000;
constexpr u32 TRACKED_ROOTS = 0x20;
constexpr u32 TALLY_BITS = 0xe;
constexpr u32 TALLIES = 0x4000;
constexpr u32 RECORDS = 0x100;
constexpr u32 SEEN_BITS = 0xe;
constexpr u32 CROSSING_BITS = 0x6;
constexpr u32 HINT_BITS = 0x8;
constexpr u32 HEAP_BLOCK_BITS = 0x10;
constexpr u64 HEAP_GRANULE = 0x10;
constexpr u32 MAX_SKIPPED = 0x3e8;
constexpr u64 VIEW_PROBE = 0xb4d;
constexpr u32 VIEW_PROBE_SHIFT = 0x33;
constexpr u32 MAX_RUNS = 0xc;
constexpr u32 TOP_PIECES = 0x100;
constexpr u64 MIXER = 0x9e3779b97f4a7c15;
constexpr u64 ADDRESS = 0x7fffffffffffff;
constexpr u32 INDEX_SHIFT = 0x37;
constexpr u32 KIND_SHIFT = 0x3c;
constexpr u32 KERNEL_SHIFT = 0x28;
constexpr u32 KERNEL_MASK = 0x3fffff;
constexpr u64 OPEN_WORLD = 0x8000000000000000;
constexpr u32 SITE_SHIFT = 0x6;
constexpr u32 ALIGNMENT = 0x7;
constexpr u32 WORD = 0x8;
constexpr u32 LENIENT = 0x10;
constexpr u32 UNMARKED = 0x20;
constexpr u64 LIVE = 0x8000000000000000;
constexpr u64 SPARE = 0x4000000000000000;
constexpr u64 HELD = 0x2000000000000000;
constexpr u64 WHOLE = 0x1000000000000000;
constexpr u64 TOUCHES_NEXT = 0x800000000000000;
constexpr u64 TOUCHES_PREVIOUS = 0x400000000000000;
constexpr u32 MADE = 0x1000000;
constexpr u32 COUNTED = 0x2000000;
constexpr u32 NEWS_BITS_SHIFT = 0x38;
constexpr u32 STREAM_SHIFT = 0x28;

enum Kind : u32 {
  Start,
  Shifted,
  Loaded,
  Shared,
  DynamicShared,
  Local,
  Heap,
  Fixed,
  StartOrEnd,
  Untracked
};

enum Cause : u32 {
  HeapExhausted,
  HeapReused,
  ShiftedRoot,
  Newer,
  ThreadEnded,
  Jump,
  Arrival,
  Home,
  Refused,
  Misaligned,
  StackOverflow,
  HeapUseAfterFree,
  HeapDoubleFree,
  HeapInvalidFree,
  None,
  Crossed,
  Edge
};

enum Sort : u32 {
  Allocated,
  Released
};

struct Record {
  volatile u32 number;
  volatile u32 flags;
  volatile u32 site;
  volatile u32 after;
  volatile u32 tally;
  volatile u32 earlier;
  volatile u64 launch;
  volatile u64 address;
  volatile u64 size;
  volatile u64 root;
  volatile u64 low;
  volatile u64 high;
  volatile u64 reached[2];
  volatile u64 thread;
  volatile u64 block;
};
static_assert(sizeof(Record) == 104);

struct News {
  volatile u64 key;
  volatile u64 start;
  volatile u64 end;
  volatile u64 stamp;
};
static_assert(sizeof(News) == 32);

struct Mailbox {
  volatile u64 changes;
  volatile u64 overflowed;
  volatile u64 handled;
  volatile u64 closed;
  volatile u64 news;
  volatile u64 size_classes[2];
  volatile u64 latest[2];
  volatile u64 unlisted;
  volatile u64 hints[256][2];
  Record records[256];
  volatile u32 counts[16384];
  volatile u32 taken;
  volatile u32 probe;
};
static_assert(sizeof(Mailbox) == 96344);

struct Tally {
  u64 key;
  u64 launch;
  u32 count;
  u32 publishing;
};
static_assert(sizeof(Tally) == 24);

struct Crossing {
  u64 key;
  u64 address;
  u64 thread;
  u64 block;
  u32 site;
  u32 size;
};
static_assert(sizeof(Crossing) == 40);

struct Context {
  Mailbox *mailbox;
  u64 reserved_shared;
  u64 cluster_ranks;
  u64 *heap_blocks;
  u64 heap_size;
  u64 heap_reach;
  u64 heap_address;
  u64 records;
  u64 seen[16384];
  Crossing crossings[64];
  Tally tallies[16384];
};
static_assert(sizeof(Context) == 526912);

struct Piece {
  u64 start;
  u64 end;
};
static_assert(sizeof(Piece) == 16);

struct Run {
  Piece *pieces;
  u64 count;
};
static_assert(sizeof(Run) == 16);

struct Change {
  u64 launch;
  Piece piece;
};
static_assert(sizeof(Change) == 24);

struct Table {
  u64 reached;
  u32 home[32];
  u32 strayed[32];
  Context *context;
  u64 stream;
  Change *changes;
  Run runs[12];
  Piece top[256];
};
static_assert(sizeof(Table) == 4576);
