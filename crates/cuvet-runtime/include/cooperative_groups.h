// Cooperative groups: grids, clusters, blocks, tiles and coalesced groups.
#pragma once
#pragma GCC system_header
#include "cuda_runtime.h"

#ifdef __CUDA__
namespace cooperative_groups {
// CCCL declares the groups in this namespace too.
namespace __v1 {

// Either a whole block (no mask), or some lanes of one warp.
class thread_group {
 protected:
  unsigned mask_;
  __CUVET_DEVICE unsigned block_rank() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
  __CUVET_DEVICE unsigned block_size() { return blockDim.x * blockDim.y * blockDim.z; }
  __CUVET_DEVICE unsigned lane() { return block_rank() % warpSize; }

 public:
  __CUVET_DEVICE_METHOD explicit thread_group(unsigned mask) : mask_(mask) {}
  __CUVET_DEVICE_METHOD unsigned size() const { return mask_ ? __popc(mask_) : block_size(); }
  __CUVET_DEVICE_METHOD unsigned num_threads() const { return size(); }
  __CUVET_DEVICE_METHOD unsigned thread_rank() const {
    return mask_ ? __popc(mask_ & ((1u << lane()) - 1)) : block_rank();
  }
  __CUVET_DEVICE_METHOD void sync() const { mask_ ? __syncwarp(mask_) : __cuvet_sync_block(); }

  // The lanes of the calling thread's tile, when this group is cut into tiles of `size`.
  __CUVET_DEVICE_METHOD unsigned __tile_mask(unsigned size) const {
    if (!mask_ || mask_ == ~0u) return ~0u >> (warpSize - size) << (lane() & -size);
    return __match_any_sync(mask_, thread_rank() / size);
  }
};

struct thread_block : thread_group {
  __CUVET_DEVICE_METHOD thread_block() : thread_group(0) {}
  __CUVET_DEVICE void sync() { __cuvet_sync_block(); }
  __CUVET_DEVICE unsigned size() { return block_size(); }
  __CUVET_DEVICE unsigned num_threads() { return block_size(); }
  __CUVET_DEVICE unsigned thread_rank() { return block_rank(); }
  __CUVET_DEVICE dim3 group_index() { return blockIdx; }
  __CUVET_DEVICE dim3 thread_index() { return threadIdx; }
  __CUVET_DEVICE dim3 group_dim() { return blockDim; }
  __CUVET_DEVICE dim3 dim_threads() { return blockDim; }
};

class coalesced_group : public thread_group {
  unsigned meta_rank_, meta_size_;

  __CUVET_DEVICE_METHOD unsigned lane_of(unsigned rank) const {
    unsigned lanes = mask_, first = __ffs(lanes) - 1;
    bool is_contiguous = !((lanes >> first) & ((lanes >> first) + 1));
    if (is_contiguous) return first + rank;
    while (rank--) lanes &= lanes - 1;
    return __ffs(lanes) - 1;
  }
  __CUVET_DEVICE_METHOD unsigned by_rank(unsigned lanes) const {
    if (mask_ == ~0u) return lanes;
    unsigned ranks = 0;
    for (unsigned rest = mask_, rank = 0; rest; rest &= rest - 1, rank++) ranks |= !!(lanes & rest & -rest) << rank;
    return ranks;
  }

 public:
  __CUVET_DEVICE_METHOD explicit coalesced_group(unsigned mask, unsigned meta_rank = 0, unsigned meta_size = 1)
      : thread_group(mask), meta_rank_(meta_rank), meta_size_(meta_size) {}
  __CUVET_DEVICE_METHOD void sync() const { __syncwarp(mask_); }
  __CUVET_DEVICE_METHOD unsigned meta_group_rank() const { return meta_rank_; }
  __CUVET_DEVICE_METHOD unsigned meta_group_size() const { return meta_size_; }
  __CUVET_DEVICE_METHOD int any(int predicate) const { return __any_sync(mask_, predicate); }
  __CUVET_DEVICE_METHOD int all(int predicate) const { return __all_sync(mask_, predicate); }
  __CUVET_DEVICE_METHOD unsigned ballot(int predicate) const { return by_rank(__ballot_sync(mask_, predicate)); }
  template <class _Tp> __CUVET_DEVICE_METHOD unsigned __matching(_Tp value) const { return __match_any_sync(mask_, value); }
  template <class _Tp> __CUVET_DEVICE_METHOD unsigned match_any(_Tp value) const { return by_rank(__matching(value)); }

  template <class _Tp> __CUVET_DEVICE_METHOD _Tp shfl(_Tp value, unsigned rank) const {
    return __cuvet_shuffle_idx(mask_, value, lane_of(rank % size()), warpSize);
  }
  template <class _Tp> __CUVET_DEVICE_METHOD _Tp shfl_down(_Tp value, unsigned delta) const {
    return shfl(value, thread_rank() + (thread_rank() + delta < size() ? delta : 0));
  }
  template <class _Tp> __CUVET_DEVICE_METHOD _Tp shfl_up(_Tp value, unsigned delta) const {
    return shfl(value, thread_rank() - (delta <= thread_rank() ? delta : 0));
  }
};

template <unsigned _Size, bool _IsWide = (_Size > 32)> struct __tile : coalesced_group {
  __CUVET_DEVICE_METHOD __tile(unsigned rank, unsigned count)
      : coalesced_group(thread_block().__tile_mask(_Size), rank, count) {}
  __CUVET_DEVICE constexpr unsigned size() { return _Size; }
  __CUVET_DEVICE constexpr unsigned num_threads() { return _Size; }
  __CUVET_DEVICE unsigned thread_rank() { return block_rank() % _Size; }

#define __CUVET_TILE_SHUFFLE(name, mode)                                                \
  template <class _Tp> __CUVET_DEVICE_METHOD _Tp name(_Tp value, unsigned lane) const { \
    return __cuvet_shuffle_##mode(mask_, value, lane, _Size);                           \
  }
  __CUVET_TILE_SHUFFLE(shfl, idx) __CUVET_TILE_SHUFFLE(shfl_up, up)
  __CUVET_TILE_SHUFFLE(shfl_down, down) __CUVET_TILE_SHUFFLE(shfl_xor, bfly)
};

// A tile of several warps. Its threads meet at a named barrier, of which a block has 15 to spare.
template <unsigned _Size> class __tile<_Size, true> {
  unsigned meta_rank_, meta_size_;

 public:
  __CUVET_DEVICE_METHOD __tile(unsigned rank, unsigned count) : meta_rank_(rank), meta_size_(count) {}
  __CUVET_DEVICE constexpr unsigned size() { return _Size; }
  __CUVET_DEVICE constexpr unsigned num_threads() { return _Size; }
  __CUVET_DEVICE unsigned thread_rank() { return thread_block::thread_rank() % _Size; }
  __CUVET_DEVICE_METHOD unsigned meta_group_rank() const { return meta_rank_; }
  __CUVET_DEVICE_METHOD unsigned meta_group_size() const { return meta_size_; }
  __CUVET_DEVICE_METHOD unsigned __tile_mask(unsigned size) const { return thread_block().__tile_mask(size); }

  __CUVET_DEVICE void sync() {
    unsigned barrier = 1 + thread_block::thread_rank() / _Size;
    if (barrier > 15) __assert_fail("cuvet has barriers for 15 tiles of several warps", __FILE__, __LINE__, "sync");
    asm volatile("barrier.sync %0, %1;" ::"r"(barrier), "n"(_Size) : "memory");
  }

  // Gives each thread of the tile the value of the one thread for which `offers` is true.
  template <class _Tp> __CUVET_DEVICE _Tp __broadcast(_Tp value, bool offers) {
    alignas(_Tp) __shared__ char slots[1024 / _Size][sizeof(_Tp)];
    char* slot = slots[thread_block::thread_rank() / _Size];
    if (offers) __builtin_memcpy(slot, &value, sizeof(_Tp));
    sync();
    __builtin_memcpy(&value, slot, sizeof(_Tp));
    sync();
    return value;
  }
  template <class _Tp> __CUVET_DEVICE _Tp shfl(_Tp value, unsigned rank) { return __broadcast(value, thread_rank() == rank % _Size); }
};

template <unsigned _Size, class _Parent = void> struct thread_block_tile : __tile<_Size> {
  static_assert(_Size && _Size <= 512 && !(_Size & (_Size - 1)), "a tile's size is a power of two, up to 512");
  __CUVET_DEVICE_METHOD explicit thread_block_tile(unsigned rank, unsigned count) : __tile<_Size>(rank, count) {}
  template <class _Other>
  __CUVET_DEVICE_METHOD thread_block_tile(const thread_block_tile<_Size, _Other>& other) : __tile<_Size>(other) {}
};

// Wide tiles bring their own shared memory, so this needs none.
template <unsigned _MostThreads = 1024> struct block_tile_memory {};

struct grid_group {
  __CUVET_DEVICE unsigned long long num_blocks() { return 1ull * gridDim.x * gridDim.y * gridDim.z; }
  __CUVET_DEVICE unsigned long long block_rank() {
    return (1ull * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  __CUVET_DEVICE unsigned long long size() { return num_blocks() * thread_block::size(); }
  __CUVET_DEVICE unsigned long long num_threads() { return size(); }
  __CUVET_DEVICE unsigned long long thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }
  __CUVET_DEVICE dim3 block_index() { return blockIdx; }
  __CUVET_DEVICE dim3 group_dim() { return gridDim; }
  __CUVET_DEVICE dim3 dim_blocks() { return gridDim; }

  // Launches that run side by side have different numbers, and so count in different places.
  // `--races` knows this barrier by the names of its variables.
  __CUVET_DEVICE void sync() {
    static __device__ unsigned __cuvet_grid_arrivals[256], __cuvet_grid_rounds[256];
    unsigned long long launch;
    asm("mov.u64 %0, %%gridid;" : "=l"(launch));
    __syncthreads();
    if (thread_block::thread_rank() == 0) {
      volatile unsigned* round = &__cuvet_grid_rounds[launch % 256];
      unsigned before = *round;
      __threadfence();
      if (atomicInc(&__cuvet_grid_arrivals[launch % 256], num_blocks() - 1) == num_blocks() - 1) {
        __threadfence();
        *round = before + 1;
      }
      while (*round == before) {}
      __threadfence();
    }
    __syncthreads();
  }
};

// In assembly, since clang has these only for sm_90 and `cuvet run` chooses the target afterwards.
#define __CUVET_REGISTER(name) ({ unsigned value; asm("mov.u32 %0, %%cluster_" name ";" : "=r"(value)); value; })
#define __CUVET_AXES(name) dim3(__CUVET_REGISTER(name ".x"), __CUVET_REGISTER(name ".y"), __CUVET_REGISTER(name ".z"))
struct cluster_group {
  struct arrival_token {};
  __CUVET_DEVICE unsigned num_blocks() { return __CUVET_REGISTER("nctarank"); }
  __CUVET_DEVICE unsigned block_rank() { return __CUVET_REGISTER("ctarank"); }
  __CUVET_DEVICE dim3 dim_blocks() { return __CUVET_AXES("nctaid"); }
  __CUVET_DEVICE dim3 block_index() { return __CUVET_AXES("ctaid"); }
  __CUVET_DEVICE unsigned num_threads() { return num_blocks() * thread_block::size(); }
  __CUVET_DEVICE unsigned size() { return num_threads(); }
  __CUVET_DEVICE unsigned thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }

  __CUVET_DEVICE arrival_token barrier_arrive() {
    asm volatile("barrier.cluster.arrive;" ::: "memory");
    return {};
  }
  __CUVET_DEVICE void barrier_wait(arrival_token = {}) { asm volatile("barrier.cluster.wait;" ::: "memory"); }
  __CUVET_DEVICE void sync() { barrier_wait(barrier_arrive()); }

  template <class _Tp> __CUVET_DEVICE _Tp* map_shared_rank(_Tp* pointer, int rank) {
    asm("mapa.u64 %0, %1, %2;" : "=l"(pointer) : "l"(pointer), "r"(rank));
    return pointer;
  }
  __CUVET_DEVICE unsigned query_shared_rank(const void* pointer) {
    unsigned rank;
    asm("getctarank.u64 %0, %1;" : "=r"(rank) : "l"(pointer));
    return rank;
  }
};

__CUVET_DEVICE cluster_group this_cluster() { return {}; }
__CUVET_DEVICE thread_block this_thread_block() { return {}; }
template <unsigned _Most> __CUVET_DEVICE thread_block this_thread_block(block_tile_memory<_Most>&) { return {}; }
__CUVET_DEVICE grid_group this_grid() { return {}; }
__CUVET_DEVICE thread_block_tile<1> this_thread() { return thread_block_tile<1>(0, 1); }
__CUVET_DEVICE coalesced_group coalesced_threads() { return coalesced_group(__activemask()); }
template <class _Group> __CUVET_DEVICE void sync(const _Group& group) { group.sync(); }

template <unsigned _Size, class _Parent>
__CUVET_DEVICE thread_block_tile<_Size, _Parent> tiled_partition(const _Parent& parent) {
  return thread_block_tile<_Size, _Parent>(parent.thread_rank() / _Size, (parent.size() + _Size - 1) / _Size);
}
__CUVET_DEVICE coalesced_group tiled_partition(const thread_group& parent, unsigned size) {
  return coalesced_group(parent.__tile_mask(size), parent.thread_rank() / size, (parent.size() + size - 1) / size);
}
template <class _Label> __CUVET_DEVICE coalesced_group labeled_partition(const coalesced_group& parent, _Label label) {
  return coalesced_group(parent.__matching(label));
}
__CUVET_DEVICE coalesced_group binary_partition(const coalesced_group& parent, bool side) {
  return coalesced_group(parent.__matching((int)side), side, 2);
}

}  // namespace __v1
using namespace __v1;
}  // namespace cooperative_groups
#endif
