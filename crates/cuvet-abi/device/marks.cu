// The kernels that run before and after a twin that leaves marks. `src/marks.rs` defines the terms.
// `marks.ptx` is this file as clang compiles it; `tests/generated.rs` regenerates it.

#include "maps.h"

#define KERNEL extern "C" __attribute__((global)) void

using Quad = __attribute__((ext_vector_type(4))) u32;

constexpr u32 CHUNK_QUADS = (1 << CHUNK_SHIFT) / sizeof(Quad);
// A thread looks at a group of 32 marks at a time, which is two quads.
constexpr u32 CHUNK_GROUPS = CHUNK_QUADS / 2;

INLINE u32 thread() { return __nvvm_read_ptx_sreg_tid_x(); }
INLINE u32 block() { return __nvvm_read_ptx_sreg_ctaid_x(); }
INLINE u32 chunks_of_page(u32 plane) { return SLOT_CHUNKS >> shift_of(plane); }

INLINE __attribute__((address_space(1))) Quad* quads_of(u64 window, u32 chunk) {
  return (__attribute__((address_space(1))) Quad*)(window + (u64(chunk) << CHUNK_SHIFT));
}

// The chunks that one block works on: all of a slot's, or one of an extent's.
struct Share {
  u32 plane, page, chunk, count;
  // It has the start of its page's map, the start of its extent, and the end.
  bool starts_page, starts, ends;
};

INLINE Share share_of_block(const Job& job) {
  if (block() < SLOTS) {
    u64 key = recorder_of(job.window).slots[block()];
    u32 plane = key >> 32, chunk = FIRST_SLOT_CHUNK + block() * SLOT_CHUNKS;
    return {plane, u32(key), chunk, key ? chunks_of_page(plane) : 0, key != 0, true, true};
  }
  u32 chunk = FIRST_EXPECTED_CHUNK + block() - SLOTS, low = 0, high = job.extent_count, end = job.end_chunk;
  while (high - low > 1) {
    u32 middle = (low + high) / 2, first = job.extents[middle].place >> CHUNK_AT;
    if (first <= chunk) low = middle; else high = middle, end = first;
  }
  u32 place = job.extents[low].place, plane = place % (1 << CHUNK_AT), before = chunk - (place >> CHUNK_AT);
  u32 page = job.extents[low].first_page + (before >> (MAX_GRANULE_SHIFT - shift_of(plane)));
  return {plane, page, chunk, 1, !(before & (chunks_of_page(plane) - 1)), before == 0, chunk + 1 == end};
}

// Frees the last launch's slots, and gives the expected pages empty maps.
KERNEL prepare(const Job job) {
  Share own = share_of_block(job);
  Recorder& recorder = recorder_of(job.window);
  for (u32 quad = thread(); quad < own.count * CHUNK_QUADS; quad += BLOCK_THREADS) quads_of(job.window, own.chunk)[quad] = 0;
  __nvvm_bar_sync(0);
  if (thread()) return;
  if (block() == 0) recorder.has_spilled = 0;
  if (block() < SLOTS) recorder.slots[block()] = 0;
  else if (own.starts_page) entry_of(job.window, own.plane, own.page) = new_entry(own.plane, own.page, own.chunk);
  // A twin that was launched with a programmatic dependency does not wait for these stores.
  __nvvm_membar_gl();
}

struct Group {
  // A bit for each granule that is marked, and the greatest mark.
  u32 marked, greatest;
};

INLINE Group read_group(u64 window, u32 chunk, int group) {
  Quad quads[] = {quads_of(window, chunk)[2 * group], quads_of(window, chunk)[2 * group + 1]};
  u32 first = quads[0][0] & 255;
  Quad differences = (quads[0] ^ first * 0x01010101) | (quads[1] ^ first * 0x01010101);
  if (!(differences[0] | differences[1] | differences[2] | differences[3])) return {first ? ~0u : 0, first};
  Group found{0, 0};
#pragma unroll
  for (u32 granule = 0; granule < 32; granule++) {
    u32 mark = quads[granule / 16][granule / 4 % 4] >> granule % 4 * 8 & 255;
    found.marked |= u32(mark != 0) << granule;
    if (mark > found.greatest) found.greatest = mark;
  }
  return found;
}

// A bit for each byte of one of the `1 << shift` spans that a group stands for.
INLINE u32 bytes_of_span(u32 marked, u32 shift, u32 span) {
  if (!shift || !marked || !~marked) return marked;
  u32 granules = 32 >> shift, bytes = 0;
#pragma nounroll
  for (u32 granule = 0; granule < granules; granule++)
    if (marked >> (span * granules + granule) & 1) bytes |= ((1u << (1 << shift)) - 1) << (granule << shift);
  return bytes;
}

INLINE u64 room_in_ring(const Job& job) {
  u64 room = job.ring_end - recorder_of(job.window).first;
  return room < MAX_CHANGES ? room : MAX_CHANGES;
}

INLINE u64 change_at(u32 chunk, u32 span, u32 value) { return u64(chunk << CHUNK_AT | span) << 32 | value; }

INLINE void send_change(const Job& job, u64 change) {
  Recorder& recorder = recorder_of(job.window);
  u32 index = __nvvm_atom_add_gen_i((int*)&recorder.changes, 1);
  if (index < room_in_ring(job)) job.ring[(recorder.first + index) % RING_CHANGES] = change;
}

// Says whether this thread sent anything.
INLINE bool send_changes(const Job& job, Share own) {
  u32 shift = shift_of(own.plane), last_span = (1 << shift) - 1;
  bool has_sent = false, wants_marks = job.marked_planes >> number_of_plane(own.plane) & 1;
#pragma nounroll
  for (u32 index = thread(); index < own.count * CHUNK_GROUPS; index += BLOCK_THREADS) {
    u32 chunk = own.chunk + index / CHUNK_GROUPS, group = index % CHUNK_GROUPS;
    Group now = read_group(job.window, chunk, group), before{0, 0};
    if (index || !own.starts) before = read_group(job.window, chunk, int(group) - 1);
    u32* mark_changes = &recorder_of(job.window).mark_changes;
    if (wants_marks && now.greatest && now.greatest != before.greatest && *(volatile u32*)mark_changes <= MAX_MARK_CHANGES) {
      u32 place = __nvvm_atom_add_gen_i((int*)mark_changes, 1);
      if (place < MAX_MARK_CHANGES) job.summary->mark_changes[place] = change_at(chunk, group << shift, now.greatest);
      has_sent = true;
    }
    u32 bytes = bytes_of_span(before.marked, shift, last_span);
    if (now.marked != before.marked || (now.marked && ~now.marked)) {
#pragma nounroll
      for (u32 span = 0; span <= last_span; span++) {
        u32 next = bytes_of_span(now.marked, shift, span);
        if (next != bytes) send_change(job, change_at(chunk, (group << shift) + span, bytes = next)), has_sent = true;
      }
    }
    if (bytes && own.ends && index + 1 == own.count * CHUNK_GROUPS)
      send_change(job, change_at(chunk, CHUNK_GROUPS << shift, 0)), has_sent = true;
  }
  return has_sent;
}

// Sends the host what the maps hold, and empties the tables.
KERNEL collect(const Job job) {
  Share own = share_of_block(job);
  Recorder& recorder = recorder_of(job.window);
  if (send_changes(job, own)) __nvvm_membar_sys();
  if (own.starts_page && !thread()) entry_of(job.window, own.plane, own.page) = 0;
  // Nothing lists the entries of the pages that spilled.
  if (recorder.has_spilled && block() < SLOTS)
    for (u32 quad = block() * BLOCK_THREADS + thread(); quad < RECORDER_CHUNK * CHUNK_QUADS; quad += SLOTS * BLOCK_THREADS)
      quads_of(job.window, 0)[quad] = 0;
  __nvvm_bar_sync(0);
  u32 blocks = __nvvm_read_ptx_sreg_nctaid_x();
  bool is_last = !thread() && __nvvm_atom_add_gen_i((int*)&recorder.finished_blocks, 1) + 1 == blocks;
  if (!__nvvm_bar0_or(is_last)) return;

  __nvvm_membar_gl();
  Summary& summary = *job.summary;
  volatile Recorder& totals = recorder;
  if (thread() < SLOTS) summary.slots[thread()] = recorder.slots[thread()];
  if (!thread()) {
    u32 room = room_in_ring(job), changes = totals.changes, kept = changes < room ? changes : room;
    summary.first = recorder.first;
    summary.changes = kept;
    summary.has_overflowed = recorder.has_spilled | (kept < changes);
    summary.mark_change_count = totals.mark_changes;
    recorder.first += kept;
    recorder.changes = recorder.mark_changes = recorder.finished_blocks = 0;
  }
  __nvvm_membar_sys();
  __nvvm_bar_sync(0);
  if (!thread()) summary.number = job.number;
}

static_assert(SLOTS <= BLOCK_THREADS);
