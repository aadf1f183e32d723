// What a checked kernel calls when an inline check fails or a loaded pointer needs its bounds.
// `checks.ptx` is this file as clang compiles it; `tests/generated.rs` regenerates it.
//
// An access gets two looks. The first (`__cuvet_check`) uses no volatile load and no atomic, since
// a function with either parts the lanes of a warp; see `lanes.rs` in `cuvet-ptx`. It allows nearly
// all that a correct kernel does. The second (`__cuvet_settle`) reports, and decides whether a bad
// access is made. Whether a jump between buffers is a fault depends on the rest of the launch, so
// it is made, and the ledger judges it afterwards.

#include "abi.h"

#define INLINE static __attribute__((device, always_inline)) inline
#ifndef CALLED
#define CALLED extern "C" __attribute__((device, noinline))
#endif

extern "C" __attribute__((device)) void* malloc(unsigned long);
extern "C" __attribute__((device)) void free(void*);

using u8 = unsigned char;

struct Bounds { u64 low, high; };

// What a first look reads may be stale, so it can only allow an access.
enum Look { First, Final };

template <class T> INLINE T fresh(const T& value) { return *(const volatile T*)&value; }

template <Look look, class T> INLINE T read(const T& value) { return look == Final ? fresh(value) : value; }

INLINE u64 mix(u64 value) { return value * MIXER; }

INLINE u64 hash(u64 a, u64 b) {
  a = mix(a);
  return mix(a ^ a >> 32 ^ b) | 1;
}

INLINE u64 number_of(u64 launch) { return launch & ((1ull << KERNEL_SHIFT) - 1); }

INLINE u64 this_thread() {
  return __nvvm_read_ptx_sreg_tid_x() | u64(__nvvm_read_ptx_sreg_tid_y()) << 32 |
         u64(__nvvm_read_ptx_sreg_tid_z()) << 48;
}

INLINE u64 this_block() {
  return __nvvm_read_ptx_sreg_ctaid_x() | u64(__nvvm_read_ptx_sreg_ctaid_y()) << 32 |
         u64(__nvvm_read_ptx_sreg_ctaid_z()) << 48;
}

INLINE bool holds(u64 low, u64 high, u64 address, u32 size) {
  return address >= low && address < high && size <= high - address;
}

// As `holds`, but byte-wide atomics work on the whole word around their byte.
INLINE bool admits(u64 low, u64 high, u32 site, u64 address, u32 size) {
  return site & WORD ? address + 3 >= low && address < high : holds(low, high, address, size);
}

INLINE bool is_misaligned(u32 site, u64 address) { return address & ((1u << (site & ALIGNMENT)) - 1); }

INLINE bool is_tracked(u32 site, u64 tag) {
  return (tag >> KIND_SHIFT == Shifted || tag >> KIND_SHIFT == StartOrEnd) && !(site & LENIENT);
}

INLINE u32 index_of(u64 tag) { return tag >> INDEX_SHIFT & (TRACKED_ROOTS - 1); }

// Reports

// A thread's `faults`: bit 0 is the last verdict, then come its skipped accesses, whether it has
// come back to a site that it had passed, and the site of its last fault, from 1.
constexpr u32 SKIPPED = 0x7ffe, LOOPED = 0x8000, AFTER_SHIFT = 16;
// How long a thread waits for the collector to make room, in nanoseconds.
constexpr u64 PATIENCE = 60'000'000'000;

INLINE u64& seen(Context* context, u64 key) { return context->seen[key >> (64 - SEEN_BITS)]; }

// Whether this thread is the first to have the key, or the first since the cache lost it.
INLINE bool claim(Context* context, u64 key) {
  u64& cell = seen(context, key);
  return fresh(cell) != key && u64(__nvvm_atom_xchg_gen_ll((long long*)&cell, key)) != key;
}

INLINE u64 clock() {
  u64 time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

// The next place in the mailbox's queue, or null if the collector has stopped reading.
INLINE Record* reserve(Context* context, u32& number) {
  Mailbox* mailbox = context->mailbox;
  number = __nvvm_atom_add_gen_ll((long long*)&context->records, 1) + 1;
#pragma nounroll
  for (u64 start = clock(); number - mailbox->taken > RECORDS;) {
    if (mailbox->overflowed || clock() - start > PATIENCE) return mailbox->overflowed = 1, nullptr;
  }
  return &mailbox->records[(number - 1) % RECORDS];
}

INLINE void send(Context* context, Record* record, u32 number) {
  __nvvm_membar_sys();
  record->number = number;
  __nvvm_membar_sys();
  context->mailbox->changes = hash(number, TALLIES);
}

// The tally that has this key, or `TALLIES` if there is no room for one.
INLINE u32 find_tally(Context* context, u64 key) {
  u32 index = key >> (64 - TALLY_BITS);
#pragma nounroll
  for (u32 tries = 0; tries < 64; tries++, index = (index + 1) % TALLIES) {
    u64 owner = fresh(context->tallies[index].key);
    if (!owner) owner = __nvvm_atom_cas_gen_ll((long long*)&context->tallies[index].key, 0, key);
    if (!owner || owner == key) return index;
  }
  return TALLIES;
}

// Copies a count to the host. One thread does so at a time, and the last leaves the final count.
INLINE void publish(Context* context, u32 index) {
  Tally& tally = context->tallies[index];
  __nvvm_membar_gl();
  while (!fresh(tally.publishing) && !__nvvm_atom_xchg_gen_i((int*)&tally.publishing, 1)) {
    u32 count = fresh(tally.count);
    context->mailbox->counts[index] = count;
    __nvvm_membar_sys();
    context->mailbox->changes = hash(count, index);
    __nvvm_membar_sys();
    __nvvm_atom_xchg_gen_i((int*)&tally.publishing, 0);
    __nvvm_membar_gl();
    if (fresh(tally.count) == count) break;
  }
}

// Sends a fault once for each launch, a note once, and a jump always. `flags` start with the cause.
// `crossing` gives the thread where it was not this one.
CALLED void __cuvet_post(Context* context, u64 launch, u32 after, u32 site, u32 flags, u32 size,
                         u64 address, u64 low, u64 high, u64 tag, u64 reached, u64 reached_end,
                         const Crossing* crossing) {
  u32 cause = flags & 255, index = TALLIES, earlier = 0, number;
  bool is_first = true;
  if (cause != Jump && cause != Arrival) {
    // These tell most kinds of finding apart, and so keep a suppressed one from hiding another.
    u32 sort = (flags & ~COUNTED) | (address < NULL_PAGE) << 8 | holds(low, high, tag & ADDRESS, 0) << 9;
    // A function that is not inlined meets different arguments' buffers at one site.
    sort |= index_of(tag) << 10;
    u64 place = (launch >> KERNEL_SHIFT & KERNEL_MASK) << 32 | site;
    u64 key = hash(place, u64(after) << 32 | sort), occasion = cause < Jump ? 1 : number_of(launch), latest = ~0ull;
    if ((index = find_tally(context, key)) < TALLIES) {
      Tally& tally = context->tallies[index];
      if (flags & COUNTED) earlier = __nvvm_atom_add_gen_i((int*)&tally.count, 1);
      if ((latest = fresh(tally.launch)) < occasion) latest = __nvvm_atom_max_gen_ull(&tally.launch, occasion);
    }
    // A launch in another stream may have overtaken this one, and its fault may be suppressed.
    is_first = latest < occasion || (latest > occasion && claim(context, hash(key, occasion)));
  }
  if (Record* record = is_first ? reserve(context, number) : nullptr) {
    record->flags = flags | tag >> KIND_SHIFT << 8 | index_of(tag) << 16;
    record->site = site >> SITE_SHIFT;
    record->after = after;
    record->tally = index;
    record->earlier = earlier;
    record->launch = launch;
    record->address = address;
    record->size = size;
    record->root = tag & ADDRESS;
    record->low = low;
    record->high = high;
    record->reached[0] = reached;
    record->reached[1] = reached_end;
    record->thread = crossing ? fresh(crossing->thread) : this_thread();
    record->block = crossing ? fresh(crossing->block) : this_block();
    send(context, record, number);
  }
  if (flags & COUNTED && index < TALLIES) publish(context, index);
}

// Records that these roots reached their own buffers, and reports those that also reached others.
CALLED void __cuvet_reached(Table* table, u64 launch, u32 roots) {
  u64 reached = table->reached;
  table->reached = (reached >> 32 == u32(launch) ? reached : launch << 32) | roots;
#pragma nounroll
  for (; roots; roots &= roots - 1) {
    u32 index = 31 - __builtin_clz(roots & -roots), number;
    *(volatile u32*)&table->home[index] = launch;
    if (fresh(table->strayed[index]) != u32(launch) || !claim(table->context, hash(launch, index))) continue;
    if (Record* record = reserve(table->context, number)) {
      record->flags = Home | index << 16;
      record->tally = TALLIES;
      record->launch = launch;
      send(table->context, record, number);
    }
  }
}

// Memory

INLINE u64 end_of(Piece piece) { return piece.end & ADDRESS; }

// Narrows `found` to the side of a newer piece on which the address lies, or says that it is in it.
INLINE bool narrow(Piece& found, Piece piece, u64 address) {
  if (address < piece.start) {
    if (piece.start < end_of(found)) found.end = (found.end & ~ADDRESS) | piece.start;
  } else if (address >= end_of(piece)) {
    if (end_of(piece) > found.start) found.start = end_of(piece);
  } else {
    return true;
  }
  return false;
}

// What the address was at the launch, and how far the same holds around it.
INLINE Piece find(const Table* table, u64 launch, u64 address) {
  Piece found{0, ADDRESS};
  bool is_found = false;
#pragma nounroll
  for (const Change* change = table->changes; change && change->launch <= number_of(launch); change++)
    if (narrow(found, change->piece, address)) found = change->piece, is_found = true;
#pragma nounroll
  for (const Run* run = table->runs; !is_found && run->pieces; run++) {
    // The search passes the pieces on both sides of the address.
#pragma nounroll
    for (u32 first = 0, last = run->count; !is_found && first < last;) {
      u32 middle = (first + last) / 2;
      Piece piece = run->pieces[middle];
      if ((is_found = narrow(found, piece, address))) {
        if (piece.start > found.start) found.start = piece.start;
        found.end = end_of(piece) < found.end ? piece.end : found.end | (piece.end & ~ADDRESS);
      }
      if (address < piece.start) last = middle; else first = middle + 1;
    }
  }
  return found;
}

// One copy of it for all but lookups, which are too frequent to make a further call.
CALLED Piece __cuvet_find(const Table* table, u64 launch, u64 address) { return find(table, launch, address); }

// The live buffer that a root is in or at the end of, or else the piece that it is in.
template <auto find> INLINE Piece find_owner(const Table* table, u64 launch, u64 root) {
  Piece found{};
#pragma nounroll
  for (u32 back = 0; back < 2; back++) {
    Piece piece = find(table, launch, root - back);
    if (!back || piece.end & LIVE) found = piece;
    if (piece.end & LIVE || piece.start != root) break;
  }
  return found;
}

// Whether memory that holds the range was allocated after the launch, or memory that holds its
// start was released after it, and not in the order of this stream.
CALLED bool __cuvet_is_news(const Table* table, u64 launch, u32 sort, u64 start, u64 end) {
  const Mailbox* mailbox = table->context->mailbox;
  launch = number_of(launch);
  if (mailbox->latest[sort] < launch) return false;
  if (mailbox->unlisted >= launch) return true;
  u64 word = mailbox->news;
  const News* all = (const News*)(word & ADDRESS);
  u32 bits = word >> NEWS_BITS_SHIFT;
#pragma nounroll
  for (u64 classes = mailbox->size_classes[sort]; classes; classes &= classes - 1) {
    u32 size_class = 63 - __builtin_clzll(classes & -classes);
#pragma nounroll
    for (u32 back = 0; back < 3; back++) {
      u64 key = 1ull << 63 | ((start >> size_class) - back) << 7 | size_class << 1 | sort, known;
      u32 index = mix(key) >> (64 - bits);
#pragma nounroll
      while ((known = all[index].key) && known != key) index = (index + 1) & ((1u << bits) - 1);
      if (!known) continue;
      u64 stamp = all[index].stamp;
      if (number_of(stamp) >= launch && stamp >> STREAM_SHIFT != table->stream &&
          all[index].start <= start && end <= all[index].end)
        return true;
    }
  }
  return false;
}

// The shared memory of the block whose rank in its cluster this address has.
INLINE Bounds shared_window(const Context* context, u64 address) {
  u64 low;
  u32 size;
  asm("{ .reg .u64 zero; mov.u64 zero, 0; cvta.shared.u64 %0, zero; }" : "=l"(low));
  asm("mov.u32 %0, %%total_smem_size;" : "=r"(size));
  low += (address - low) & ~0xffffffull;
  return {low, low + size + context->reserved_shared};
}

// Whether an address that no table lists is in the shared memory of a block of this cluster.
INLINE bool is_in_cluster(const Context* context, u64 launch, u64 address) {
  u64 first;
  asm("{ .reg .u64 zero; mov.u64 zero, 0; cvta.shared.u64 %0, zero; }" : "=l"(first));
  return launch & OPEN_WORLD && (address - first) >> 24 < context->cluster_ranks;
}

// The device heap

// A granule's shadow is 0 if no block was ever there, or else these and how many bytes are in use.
constexpr u8 USED_BYTES = 31, FIRST = 32, LAST = 64, FREED = 128;
constexpr u64 BLOCK_SIZE = (1 << 28) - 1;
// How many granules on each side of a pointer are searched for the ends of its block.
constexpr u32 MAX_SEARCH = 64;

// The driver does not say where its heap is, only that a block and the heap's size bound it.
template <Look look> INLINE bool is_near_heap(const Context* context, u64 address) {
  u64 known = read<look>(context->heap_address);
  return known && address - known + context->heap_size < 2 * context->heap_size;
}

// Null where the shadow does not reach, or unchecked code may use the heap.
template <Look look> INLINE u8* shadow_of(const Context* context, u64 launch, u64 address) {
  u64 known = read<look>(context->heap_address), offset = address - known + context->heap_reach;
  if (!known || launch & OPEN_WORLD || offset >= 2 * read<look>(context->heap_reach)) return nullptr;
  return (u8*)(context->heap_blocks + (1 << HEAP_BLOCK_BITS)) + offset / HEAP_GRANULE;
}

INLINE u64& heap_entry(const Context* context, u64 start) {
  return context->heap_blocks[mix(start) >> (64 - HEAP_BLOCK_BITS)];
}

INLINE u64 heap_name(u64 start) { return start << 25 & ~BLOCK_SIZE; }

// The size of the live block that starts here, or 0 where none is known.
template <Look look> INLINE u32 heap_block(const Context* context, u64 launch, u64 start) {
  if (launch & OPEN_WORLD || start % 8 || !is_near_heap<look>(context, start)) return 0;
  u64 entry = read<look>(heap_entry(context, start));
  return (entry & ~BLOCK_SIZE) == heap_name(start) ? entry & BLOCK_SIZE : 0;
}

// All or part of the live block around a pointer, or nothing.
INLINE Bounds heap_bounds(const Context* context, u64 launch, u64 root) {
  if (u32 size = heap_block<First>(context, launch, root)) return {root, root + size};
  const u8* own = shadow_of<First>(context, launch, root);
  if (!own || !*own || *own & FREED) return {0, 0};
  u32 before = 0, after = 0;
  u64 start = root & -HEAP_GRANULE;
#pragma nounroll
  while (before < MAX_SEARCH && (own - before)[0] && !((own - before)[0] & FIRST)) before++;
#pragma nounroll
  while (after < MAX_SEARCH && own[after] && !(own[after] & LAST)) after++;
  return {start - before * HEAP_GRANULE, start + after * HEAP_GRANULE + (own[after] & USED_BYTES)};
}

// Judges an access to an address that no table lists.
template <Look look>
INLINE u32 judge_heap(const Context* context, u64 launch, u32 site, u32 size, u64 address) {
  u64 last = site & WORD ? address : address + size - 1;
  const u8 *from = shadow_of<look>(context, launch, address), *to = shadow_of<look>(context, launch, last);
  if (!from || !to) return is_near_heap<look>(context, address) ? None : Refused;
  u8 first = read<look>(*from), final = read<look>(*to);
  if (first & FREED) return HeapUseAfterFree;
  return first && !(final & FREED) && last % HEAP_GRANULE < (final & USED_BYTES) ? None : Refused;
}

// The rules

// Where buffers touch, a loaded root that reaches this close to the boundary on both sides has
// run from one into the other. On its own side it must be seen to, so those bytes are left out of
// its bounds. A small buffer gives up an eighth.
constexpr u64 EDGE = 64;

INLINE Bounds inner_bounds(Piece own, u64 root) {
  u64 edge = (end_of(own) - own.start + 7) / 8;
  if (edge > EDGE) edge = EDGE;
  return {own.start + (own.end & TOUCHES_PREVIOUS && root != own.start ? edge : 0),
          end_of(own) - (own.end & TOUCHES_NEXT ? edge : 0)};
}

CALLED Bounds __cuvet_lookup(Table* table, u64 launch, u64 root) {
  Context* context = table->context;
  if (__nvvm_isspacep_shared((void*)root)) return shared_window(context, root);
  if (__nvvm_isspacep_local((void*)root)) return {root - 0x80000, root + 0x80000};
  Piece own = find_owner<find>(table, launch, root);
  if (own.end & LIVE) return inner_bounds(own, root);
  if (own.end & SPARE) return {0, 0};
  if (is_in_cluster(context, launch, root)) return shared_window(context, root);
  if (!(launch & OPEN_WORLD)) return heap_bounds(context, launch, root);
  // Memory that cannot be told apart is accepted a page at a time.
  u64 page = root & ~4095ull;
  return {own.start > page ? own.start : page, own.end < page + 4096 ? own.end : page + 4096};
}

// Whether the address is where an offset of 32 bits into `low..high` would have wrapped to.
INLINE bool is_wrapped(u64 low, u64 high, u64 root, u64 address) {
#pragma nounroll
  for (u64 turn = 1ull << 32; turn <= 16ull << 32; turn *= 2) {
    u64 meant = address < root ? address + turn : address - turn;
    u64 distance = address < root ? root - address : address - root;
    if (meant - low < high - low && (address < root ? distance <= turn / 2 : distance >= turn / 2)) return true;
  }
  return false;
}

INLINE u64 jump_key(u64 launch, u32 faults, u64 tag, u64 buffer, u32 cause) {
  return hash(hash(launch << 1 | bool(faults >> AFTER_SHIFT), tag), buffer << 4 | cause);
}

INLINE u64 note_key(u64 launch, u32 site) { return hash(launch >> KERNEL_SHIFT, u64(site) << 32 | ShiftedRoot); }

INLINE Crossing& crossing_of(Context* context, u64 key) {
  return context->crossings[key >> (64 - CROSSING_BITS)];
}

// Judges an access that is outside the bounds that it came with, and may give its root others.
INLINE u32 judge(Table* table, u64 launch, u32 faults, u32 site, u32 size, u64 address, u64& low,
                 u64& high, u64& tag) {
  Context* context = table->context;
  u64 root = tag & ADDRESS;
  u32 kind = site & LENIENT ? Untracked : tag >> KIND_SHIFT;
  if (kind >= Shared && kind <= Fixed) return Refused;
  bool is_held = kind == Start || kind == StartOrEnd;
  if (kind == Loaded) {
    Piece own = find_owner<__cuvet_find>(table, launch, root);
    if (own.end & LIVE) {
      low = own.start, high = end_of(own), is_held = root == low && own.end & HELD;
      if (admits(low, high, site, address, size)) {
        u64 key = hash(launch, root);
        Bounds inner = inner_bounds(own, root);
        if (admits(inner.low, inner.high, site, address, size) || seen(context, key) == key) return None;
        seen(context, key) = key;
        __nvvm_membar_gl();
        return crossing_of(context, key).key == key ? Edge : None;
      }
    } else if (u32 block = heap_block<First>(context, launch, root)) {
      low = root, high = root + block, tag = root | u64(Heap) << KIND_SHIFT;
      return admits(low, high, site, address, size) ? None : Refused;
    } else {
      low = high = 0;
    }
  }
  if (address < NULL_PAGE) return Refused;
  if (!is_held && __nvvm_isspacep_local((void*)address)) return None;
  Piece there = __cuvet_find(table, launch, address);
  bool is_unlisted = !(there.end & (LIVE | SPARE));
  if (!is_held && (__nvvm_isspacep_shared((void*)address) || (is_unlisted && is_in_cluster(context, launch, address)))) {
    Bounds window = shared_window(context, address);
    low = window.low, high = window.high, tag = low | u64(Shared) << KIND_SHIFT;
    return holds(low, high, address, size) ? None : Refused;
  }
  if (is_unlisted && !is_held)
    return launch & OPEN_WORLD ? None : judge_heap<First>(context, launch, site, size, address);
  if (!(there.end & LIVE) || !admits(there.start, end_of(there), site, address, size)) return Refused;
  u64 note = note_key(launch, site);
  u32 noted = seen(context, note) == note ? None : ShiftedRoot;
  if (kind == Untracked) return holds(low, high, root, 0) && !holds(there.start, end_of(there) + 1, root, 0) ? noted : None;

  // The root has left its buffer for another.
  bool is_end = end_of(there) == root && kind != Start;
  bool arrives = address == there.start && there.end & WHOLE;
  bool crosses = arrives && address == high;
  if (is_held && !is_end && !(there.end & WHOLE)) return Refused;
  if (kind == Loaded) {
    if (is_end || low == high) return None;
    if (crosses) return Crossed;
    if (!is_held) {
      if (there.start == high ? address - high < EDGE : end_of(there) == low && low - address <= EDGE) return Crossed;
      return !arrives && is_wrapped(low, high, root, address) ? Refused : noted;
    }
  } else if (is_held && crosses && (kind == Start || site & UNMARKED)) {
    return Refused;
  } else if (!arrives && holds(low, high, root, 0) && is_wrapped(low, high, root, address)) {
    return Refused;
  }
  u32 cause = arrives ? Arrival : Jump;
  u64 key = jump_key(launch, faults, tag, there.start, cause);
  return seen(context, key) == key ? None : cause;
}

// Whether the memory that a bad access lands in is the program's, and is still there.
INLINE bool is_backed(Table* table, u64 launch, u32 size, u64 address, u64 low, u32 kind, Piece there) {
  if (kind == Shared || kind == DynamicShared) {
    Bounds window = shared_window(table->context, low);
    return holds(window.low, window.high, address, size);
  }
  // Around a function's locals lie spilled registers and return addresses, which are not its own.
  if (kind == Local) return false;
  if (!(there.end & (LIVE | SPARE))) {
    const u8* shadow = shadow_of<Final>(table->context, launch, address);
    return shadow && fresh(*shadow) && address % HEAP_GRANULE + size <= HEAP_GRANULE;
  }
#pragma nounroll
  for (u64 at = address; there.end & (LIVE | SPARE); there = __cuvet_find(table, launch, at)) {
    if (__cuvet_is_news(table, launch, Released, at, at + 1)) break;
    if ((at = end_of(there)) >= address + size) return true;
  }
  return false;
}

// What `__cuvet_check` does when its first look has found `cause`.
CALLED u32 __cuvet_settle(Table* table, u64 launch, u32 faults, u32 site, u32 size, u64 address,
                          u64 low, u64 high, u64 tag, u32 cause) {
  Context* context = table->context;
  u64 root = tag & ADDRESS;
  u32 kind = tag >> KIND_SHIFT, after = faults >> AFTER_SHIFT;
  bool is_loose = site & LENIENT || kind == Untracked, is_home = cause == Home;
  if (is_home) cause = None;
  Piece there{};
  if (cause != None) there = __cuvet_find(table, launch, address);

  // The first look knew only what there was at the launch, and may have seen a stale heap.
  if (kind == Heap) {
    u32 block = heap_block<Final>(context, launch, root);
    if (block) high = root + block; else kind = Loaded, low = high = 0, tag = root | u64(Loaded) << KIND_SHIFT;
    if (admits(low, high, site, address, size)) cause = None;
  }
  bool is_free = is_loose || kind == Loaded || (kind == Shifted && !holds(low, high, root, 0));
  if (is_free && (cause == Refused || cause == HeapUseAfterFree) && address >= NULL_PAGE) {
    if (!(there.end & (LIVE | SPARE)) && !(launch & OPEN_WORLD) && !(kind == Loaded && root == low))
      cause = judge_heap<Final>(context, launch, site, size, address);
    if (cause != None && kind == Loaded && low == high) {
      Bounds block = heap_bounds(context, launch, root);
      if (block.high) low = block.low, high = block.high, cause = Refused, tag = root | u64(Heap) << KIND_SHIFT;
    }
    // A root that had a buffer can be meant for a newer one only if it lies in that too.
    u64 from = address, to = address + (site & WORD ? 1 : size);
    if (!is_loose && kind == Loaded && low < high) from = root < from ? root : from, to = root > to ? root : to;
    if (cause != None && __cuvet_is_news(table, launch, Allocated, from, to))
      cause = there.end & (LIVE | SPARE) ? Newer : None;
  }

  const Crossing* crossing = nullptr;
  u32 own_site = site, own_size = size;
  u64 own_address = address;
  if (cause == Crossed || cause == Edge) {
    u64 key = hash(launch, root);
    volatile Crossing& last = crossing_of(context, key);
    if (cause == Edge) {
      crossing = (const Crossing*)&last, site = last.site, size = last.size, address = last.address, cause = Refused;
    } else {
      last.site = site, last.size = size, last.address = address;
      last.thread = this_thread(), last.block = this_block();
      __nvvm_membar_gl();
      last.key = key;
      __nvvm_membar_gl();
      cause = fresh(seen(context, key)) == key ? Refused : root == low ? Arrival : ShiftedRoot;
    }
  }
  if (cause == ShiftedRoot) seen(context, note_key(launch, site)) = note_key(launch, site);
  if (cause == Jump || cause == Arrival) {
    if (!claim(context, jump_key(launch, faults, tag, there.start, cause))) {
      cause = None;
    } else if (is_tracked(site, tag)) {
      volatile u64* hint = context->mailbox->hints[mix(root) >> (64 - HINT_BITS)];
      hint[1] = address;
      hint[0] = root;
      *(volatile u32*)&table->strayed[index_of(tag)] = launch;
      *(volatile u64*)&table->reached = 0;
      __nvvm_membar_gl();
      is_home = fresh(table->home[index_of(tag)]) == u32(launch);
    }
  }

  bool is_fault = cause >= Refused && cause < None && !crossing;
  bool is_made = !is_fault || is_backed(table, launch, size, address, low, tag >> KIND_SHIFT, there);
  if (is_misaligned(own_site, own_address)) {
    if (!is_fault) cause = Misaligned, is_fault = true, site = own_site, size = own_size, address = own_address;
    is_made = false, crossing = nullptr;
  }
  u32 flags = is_made ? MADE : 0;
  if (is_fault) {
    // A thread is counted at each site until it first comes back.
    u32 own = (site >> SITE_SHIFT) % 0xffff + 1;
    if (own <= after) faults |= LOOPED;
    if (!(faults & LOOPED)) flags |= COUNTED;
    faults = (faults & (SKIPPED | LOOPED)) | own << AFTER_SHIFT;
    if (!is_made) faults += 2;
    if ((faults & SKIPPED) > 2 * MAX_SKIPPED) cause = ThreadEnded, flags = 0;
  }
  if (cause != None)
    __cuvet_post(context, launch, after, site, cause | flags, size, address, low, high, tag, there.start,
                 end_of(there), crossing);
  if (is_home) __cuvet_reached(table, launch, 1u << index_of(tag));
  if (cause == ThreadEnded) asm volatile("exit;");
  return faults + is_made;
}

// Reports the probe of an index outside its view. It is never made, and is no access of the program's.
CALLED u32 __cuvet_probe(Table* table, u64 launch, u32 faults, u32 site, u64 address, u64 tag) {
  u32 after = faults >> AFTER_SHIFT, own = (site >> SITE_SHIFT) % 0xffff + 1;
  if (own <= after) faults |= LOOPED;
  __cuvet_post(table->context, launch, after, site, Refused | MADE | (faults & LOOPED ? 0 : COUNTED), 1,
               address, 0, 0, tag, 0, 0, nullptr);
  return (faults & (SKIPPED | LOOPED)) | own << AFTER_SHIFT;
}

// `faults` is the last result in this thread, or 0. The result is odd if the access may be made.
CALLED u32 __cuvet_check(Table* table, u64 launch, u32 faults, u32 site, u32 size, u64 address,
                         u64 low, u64 high, u64 tag) {
  faults &= ~1u;
  if (!size) return faults + 1;
  if (size == 1 && address >> VIEW_PROBE_SHIFT == VIEW_PROBE)
    return __cuvet_probe(table, launch, faults, site, address, tag);
  u32 cause = None;
  if (!admits(low, high, site, address, size))
    cause = judge(table, launch, faults, site, size, address, low, high, tag);
  else if (is_tracked(site, tag) && table->home[index_of(tag)] != u32(launch))
    cause = Home;
  if (cause == None && !is_misaligned(site, address)) return faults + 1;
  return __cuvet_settle(table, launch, faults, site, size, address, low, high, tag, cause);
}

// A call that cannot be made: the stack is full, or `address` is no function.
CALLED void __cuvet_stop(Table* table, u64 launch, u32 faults, u32 site, u32 size, u64 address) {
  u64 tag = size ? u64(Local) << KIND_SHIFT : u64(Loaded) << KIND_SHIFT | (address & ADDRESS);
  __cuvet_post(table->context, launch, faults >> AFTER_SHIFT, site, (size ? StackOverflow : Refused) | COUNTED,
               size, address, 0, 0, tag, 0, 0, nullptr);
  asm volatile("exit;");
}

// Records what `malloc` gave.
INLINE void add_block(u64 start, u64 size, Table* table, u64 launch, u32 site) {
  Context* context = table->context;
  if (!start) {
    if (size)
      __cuvet_post(context, launch, 0, site, HeapExhausted, size >> 32 ? ~0u : size, 0, 0, 0,
                   u64(Heap) << KIND_SHIFT, 0, 0, nullptr);
    return;
  }
  if (!fresh(context->heap_address))
    __nvvm_atom_cas_gen_ll((long long*)&context->heap_address, 0, start & -HEAP_GRANULE);
  // The shadow cannot tell apart two blocks in one granule.
  if (start % HEAP_GRANULE) *(volatile u64*)&context->heap_reach = 0;
  heap_entry(context, start) = size <= BLOCK_SIZE ? heap_name(start) | size : 0;
  u64 done = 0;
  bool was_freed = false;
#pragma nounroll
  do {
    if (u8* shadow = shadow_of<Final>(context, launch, start + done)) {
      was_freed |= (*shadow & FREED) != 0;
      *shadow = (done ? 0 : FIRST) | (size - done > HEAP_GRANULE ? HEAP_GRANULE : LAST | (size - done));
    }
  } while ((done += HEAP_GRANULE) < size);
  if (was_freed) __cuvet_post(context, launch, 0, site, HeapReused, 0, start, 0, 0, u64(Heap) << KIND_SHIFT, 0, 0, nullptr);
  __nvvm_membar_gl();
}

// Records that a block is freed, and says whether it may be.
INLINE bool remove_block(u64 start, Table* table, u64 launch, u32 site) {
  if (!start) return false;
  Context* context = table->context;
  u8* shadow = shadow_of<Final>(context, launch, start);
  u8 state = shadow ? fresh(*shadow) : 0;
  bool is_foreign = start % 8 || __cuvet_find(table, launch, start).end & HELD ||
                    (state && (start % HEAP_GRANULE || !(state & FIRST)));
  if (is_foreign || state & FREED)
    return __cuvet_post(context, launch, 0, site, (is_foreign ? HeapInvalidFree : HeapDoubleFree) | COUNTED, 0,
                        start, 0, 0, (start & ADDRESS) | u64(Heap) << KIND_SHIFT, 0, 0, nullptr), false;
  if ((fresh(heap_entry(context, start)) & ~BLOCK_SIZE) == heap_name(start)) heap_entry(context, start) = 0;
#pragma nounroll
  for (u64 at = start; state;) {
    *shadow = state | FREED;
    shadow = state & LAST ? nullptr : shadow_of<Final>(context, launch, at += HEAP_GRANULE);
    state = shadow ? fresh(*shadow) : 0;
  }
  __nvvm_membar_gl();
  return true;
}

CALLED void* __cuvet_malloc(u64 size, Table* table, u64 launch, u32 site) {
  void* block = malloc(size);
  add_block(u64(block), size, table, launch, site);
  return block;
}

CALLED void __cuvet_free(u64 start, Table* table, u64 launch, u32 site) {
  if (remove_block(start, table, launch, site)) free((void*)start);
}

// For patched machine code, which makes those two calls itself.

CALLED void __cuvet_add_block(u64 start, u64 size, Table* table, u64 launch, u32 site) {
  add_block(start, size, table, launch, site);
}

CALLED u32 __cuvet_remove_block(u64 start, Table* table, u64 launch, u32 site) {
  return remove_block(start, table, launch, site);
}

// For rewritten PTX from `cuvet cc`.

// An index has left its array of `length` bytes. The access itself follows, and is judged as any other.
CALLED u32 __cuvet_index(Table* table, u64 launch, u32 faults, u32 site, u64 offset, u64 size, u64 length) {
  // The array's own address is not known. This one leaves room for offsets on both sides.
  const u64 start = 1ull << 48;
  u32 after = faults >> AFTER_SHIFT, own = (site >> SITE_SHIFT) % 0xffff + 1;
  if (own <= after) faults |= LOOPED;
  __cuvet_post(table->context, launch, after, site, Refused | MADE | (faults & LOOPED ? 0 : COUNTED), size,
               start + offset, start, start + length, start | u64(Local) << KIND_SHIFT, 0, 0, nullptr);
  return (faults & (SKIPPED | LOOPED)) | own << AFTER_SHIFT;
}
