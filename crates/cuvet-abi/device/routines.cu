// What patched machine code calls. The driver compiles it, and the patcher copies it into each twin.
// `routines.ptx` is this file as clang compiles it; `tests/generated.rs` regenerates it.

#include "abi.h"
#include "maps.h"
#include "patch.h"

#define CALLED extern "C" __attribute__((device, noinline))

constexpr u64 NEARBY = 256;

struct Bounds { u64 low, high; };
struct Root { u64 low, high, tag; };

// In `checks.cu`.
CALLED Bounds __cuvet_lookup(Table*, u64 launch, u64 root);
CALLED u32 __cuvet_check(Table*, u64 launch, u32 faults, u32 site, u32 size, u64 address, u64 low,
                         u64 high, u64 tag);
CALLED void __cuvet_stop(Table*, u64 launch, u32 faults, u32 site, u32 size, u64 address);
CALLED void __cuvet_add_block(u64 start, u64 size, Table*, u64 launch, u32 site);
CALLED u32 __cuvet_remove_block(u64 start, Table*, u64 launch, u32 site);

template <class T> INLINE T& on_stack(u32 offset) {
  return *(T*)(__attribute__((address_space(5))) T*)u64(offset);
}

INLINE u64 generic(u64 shared) {
  asm("cvta.shared.u64 %0, %0;" : "+l"(shared));
  return shared;
}

INLINE u64 tag_of(Kind kind, u64 root) { return u64(kind) << KIND_SHIFT | (root & ADDRESS); }

// Whether the host found which pointer the site's addresses come from.
INLINE bool has_known_root(u32 shape, u32 root) {
  return shape & HAS_ROOT && on_stack<Root>(root).tag >> KIND_SHIFT != Untracked;
}

// Where an argument was added to it, a small loaded number was the offset.
INLINE bool is_offset(u32 shape, u32 cache, u64 address) {
  return shape & HAS_ROOT && address >> 32 && (on_stack<Cache>(cache).root + (1ull << 32)) >> 33 == 0;
}

// The table tells a launch from the self-test's, whose records may still be on the stack.
INLINE u64 this_thread(Table* table, u64 launch) {
  launch = launch * MIXER + u64(table);
  u32 parts[] = {u32(__nvvm_read_ptx_sreg_ctaid_x()),
                 u32(__nvvm_read_ptx_sreg_ctaid_y() | __nvvm_read_ptx_sreg_ctaid_z() << 16),
                 u32(__nvvm_read_ptx_sreg_tid_x() | __nvvm_read_ptx_sreg_tid_y() << 11 |
                     __nvvm_read_ptx_sreg_tid_z() << 22)};
  for (u32 part : parts) launch = launch * MIXER + part;
  return launch * MIXER;
}

// Fills the site's cache with the bounds of its pointer.
CALLED void __cuvet_lookup_patched(u64 address, Table* table, u64 launch, u32 site, u32 shape,
                                   u32 root, u32 cache, u32 thread) {
  if (!(shape & ACTIVE) || has_known_root(shape, root)) return;
  u64 pointer = shape & HAS_LOADED_ROOT ? on_stack<Cache>(cache).root : address;
  Bounds found = __cuvet_lookup(table, launch, pointer);
  // Where an argument was added to it, the loaded number may have been the offset.
  if (!found.high && shape & HAS_ROOT && pointer != address) found = __cuvet_lookup(table, launch, address);
  on_stack<Cache>(cache).low = found.low;
  on_stack<Cache>(cache).high = found.high;
}

// Judges one access, and says whether it may be made.
CALLED u32 __cuvet_check_patched(u64 address, Table* table, u64 launch, u32 site, u32 shape,
                                 u32 root, u32 cache, u32 thread) {
  u32 size = shape & SHAPE_SIZE, lanes = 8 * (shape >> LANES_SHIFT & 7);
  if (!(shape & ACTIVE) || (lanes && __nvvm_read_ptx_sreg_laneid() >= lanes)) return 1;
  Thread& own = on_stack<Thread>(thread);
  u64 owner = this_thread(table, launch);
  u32 faults = own.owner == owner ? own.faults : 0;
  if (shape & OVERFLOWS) __cuvet_stop(table, launch, faults, site, size, u32(address));
  if (shape & PARTIAL) {
    u32 unread = address & (size - 1);
    address -= unread, size -= unread;
  }
  Root from{0, 0, tag_of(Untracked, address)};
  if (shape & HAS_ROOT) from = on_stack<Root>(root);
  if (shape & IN_SHARED) {
    // The top byte is the block's rank in its cluster.
    u32 rank = u32(address) >> 24, within = u32(address) & 0xffffff;
    u64 start = generic(rank < 16 ? rank << 24 : 0);
    address = start + (rank < 16 ? within : (long long)int(address));
    from = {start + from.low, start + from.high, from.tag | ((start + from.low) & ADDRESS)};
  } else if (shape & IN_LOCAL) {
    from = {address >> 32, thread, tag_of(Local, address >> 32)};
    address = u32(address);
  } else if (shape & HAS_LOADED_ROOT && !has_known_root(shape, root) && !is_offset(shape, cache, address)) {
    from = {0, 0, tag_of(Loaded, on_stack<Cache>(cache).root)};
  } else if (shape & HAS_CACHE && !has_known_root(shape, root)) {
    // A report blames the guess only for an access that is next to its buffer.
    if (address - from.low + NEARBY >= from.high - from.low + 2 * NEARBY) from = {0, 0, tag_of(Untracked, address)};
  }
  faults = __cuvet_check(table, launch, faults, site, size, address, from.low, from.high, from.tag);
  own.owner = owner, own.faults = faults;
  return faults & 1;
}

// Takes a step around a call of `malloc` or `free`, and says whether the call may keep its argument.
// Between the two steps of `malloc` the cache has the size, and bounds that are not empty.
CALLED u32 __cuvet_heap_patched(u64 word, Table* table, u64 launch, u32 site, u32 shape, u32 root,
                                u32 cache, u32 thread) {
  Cache& request = on_stack<Cache>(cache);
  u32 step = shape & ((1 << CACHES_SHIFT) - 1);
  if (step == Frees) {
    // Any of the thread's caches may have the block's bounds.
#pragma nounroll
    for (u32 number = 0; number < (shape & SHAPE_SIZE) >> CACHES_SHIFT; number++)
      on_stack<Cache>(thread + sizeof(Thread) + number * sizeof(Cache)).high = 0;
    return __cuvet_remove_block(word, table, launch, site);
  }
  if (step == Asks) request.root = word;
  if (step == Gets && request.high) __cuvet_add_block(word, request.root, table, launch, site);
  request.high = step == Asks;
  return 1;
}

// The chunk of a page's slot, which is taken if the page has none. No thread waits for another.
INLINE u32 slot_chunk(Recorder& recorder, u64 key) {
  u32 slot = key * MIXER >> 32;
#pragma nounroll
  for (u32 tries = 0; tries < SLOTS; tries++, slot++) {
    u64* cell = &recorder.slots[slot % SLOTS];
    u64 owner = *(volatile u64*)cell;
    if (!owner) owner = __nvvm_atom_cas_gen_ll((long long*)cell, 0, key);
    if (!owner || owner == key) return FIRST_SLOT_CHUNK + slot % SLOTS * SLOT_CHUNKS;
  }
  recorder.has_spilled = 1;
  return SPILL_CHUNK;
}

// Marks one access. `site` has its plane word and its mark, and the root's first word is the window.
CALLED void __cuvet_mark_patched(u64 address, Table* table, u64 launch, u32 site, u32 shape, u32 root,
                                 u32 cache, u32 thread) {
  if (!(shape & ACTIVE)) return;
  u64 window = on_stack<Root>(root).low;
  u32 size = shape & SHAPE_SIZE, plane = site % (1 << MARK_AT), page = address >> PAGE_SHIFT;
  if (shape & PARTIAL) {
    u32 unread = address & (size - 1);
    address -= unread, size -= unread;
  }
  volatile u64& cell = entry_of(window, plane, page);
  u64 entry = cell;
  if (u32(entry) != page) cell = entry = new_entry(plane, page, slot_chunk(recorder_of(window), u64(plane) << 32 | page));
  unsigned char* marks = (unsigned char*)window + (u32(entry >> 32) + (u32(address) >> shift_of(plane)));
#pragma nounroll
  for (u32 index = 0; index < size >> shift_of(plane); index++) marks[index] = site >> MARK_AT;
  // This multiprocessor's cache may still have the entry as it was before.
  __nvvm_membar_gl();
}

extern "C" __attribute__((global)) void __cuvet_routines(u64 word, Table* table, u32 half) {
  __cuvet_lookup_patched(word, table, word, half, half, half, half, half);
  __cuvet_mark_patched(word, table, word, half, half, half, half, half);
  *(u32*)table = __cuvet_check_patched(word, table, word, half, half, half, half, half) +
                 __cuvet_heap_patched(word, table, word, half, half, half, half, half);
}
