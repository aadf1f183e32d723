// Empties the pages of shadow that a launch took. See `inside.cu`.
// `sweep.ptx` is this file as clang compiles it; `tests/generated.rs` regenerates it.

#include "inside.h"

struct alignas(16) Pair { u64 first, second; };

// Each warp takes a page at a time. A page has `pairs` pairs of records.
extern "C" __attribute__((global)) void sweep(const u64* keys, Pair* pages, u64 count, u64 pairs) {
  u32 threads = __nvvm_read_ptx_sreg_ntid_x();
  u64 thread = u64(__nvvm_read_ptx_sreg_ctaid_x()) * threads + __nvvm_read_ptx_sreg_tid_x();
  u64 warps = u64(__nvvm_read_ptx_sreg_nctaid_x()) * threads / 32;
  for (u64 page = thread / 32; page < count; page += warps) {
    if (!keys[page]) continue;
    for (u64 pair = thread % 32; pair < pairs; pair += 32) pages[page * pairs + pair] = {};
  }
}
