// Correct: threads that share memory in each of the ways that make an order, or need none.
// flags: --races --uninit
#include <cooperative_groups.h>
#include <cstdio>
#include <cuda_runtime.h>
namespace cg = cooperative_groups;

__device__ unsigned finished;

__global__ void last_block(int* out, int* parts) {
  __shared__ bool is_last;
  parts[blockIdx.x * 64 + threadIdx.x] = 1;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) is_last = atomicInc(&finished, gridDim.x) == gridDim.x - 1;
  __syncthreads();
  if (!is_last) return;
  for (int block = 0; block < gridDim.x; block++) atomicAdd(out, parts[block * 64 + 63 - threadIdx.x]);
  if (threadIdx.x == 0) finished = 0;
}

__global__ void locked(int* out, int* lock) {
  if (threadIdx.x % 16) return;
  for (bool is_done = false; !is_done;) {
    if (atomicCAS(lock, 0, 1)) continue;
    __threadfence();
    ++*out;
    __threadfence();
    atomicExch(lock, 0);
    is_done = true;
  }
}

// Blocks take tickets, and each waits for the sum of those before it.
__global__ void chained(int* out, int* scratch) {
  __shared__ int ticket;
  volatile int* flags = scratch + 1;
  int* sums = scratch + 64;
  if (threadIdx.x == 0) {
    ticket = atomicAdd(scratch, 1);
    while (ticket && !flags[ticket - 1]) {}
    __threadfence();
  }
  __syncthreads();
  int sum = 1 + (ticket ? sums[(ticket - 1) * 64 + 63 - threadIdx.x] : 0);
  sums[ticket * 64 + threadIdx.x] = sum;
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    flags[ticket] = 1;
    if (ticket == gridDim.x - 1) *out = sum;
  }
}

// Each block overwrites the input of the one before it, once that has passed on its sum. No fence is needed.
__global__ void in_place(int* out, int* scratch) {
  if (threadIdx.x) return;
  volatile int* sums = scratch + 64;
  int block = atomicAdd(scratch, 1), *inputs = scratch + 1, sum = 1 + inputs[block];
  if (block) {
    while (!sums[block - 1]) {}
    sum += inputs[block - 1] = sums[block - 1];
  }
  sums[block] = sum;
  atomicMax(out, sum);
}

__global__ void flag_in_block(int* out, int*) {
  __shared__ int value, flag;
  if (threadIdx.x == 0) flag = 0;
  __syncthreads();
  if (threadIdx.x == 40) {
    value = 7;
    __threadfence_block();
    *(volatile int*)&flag = 1;
  } else if (threadIdx.x == 0) {
    while (!*(volatile int*)&flag) {}
    __threadfence_block();
    atomicAdd(out, value);
  }
}

__global__ void producer_and_consumer(int* out, int*) {
  __shared__ int tile[32];
  for (int round = 0; round < 4; round++) {
    if (threadIdx.x < 32) {
      if (round) asm volatile("bar.sync 2, 64;" ::: "memory");
      tile[threadIdx.x] = round;
      asm volatile("bar.arrive 1, 64;" ::: "memory");
    } else {
      asm volatile("bar.sync 1, 64;" ::: "memory");
      atomicAdd(out, tile[63 - threadIdx.x]);
      if (round < 3) asm volatile("bar.arrive 2, 64;" ::: "memory");
    }
  }
}

__global__ void same_value(int* out, int* scratch) {
  __shared__ int limit;
  limit = gridDim.x;
  *scratch = 1;
  asm volatile("" ::: "memory");
  atomicAdd(out, limit * *scratch);
}

__global__ void swap_loop(int* out, int*) {
  for (int old = *out, seen; (seen = atomicCAS(out, old, old + 1)) != old;) old = seen;
}

__global__ void tiles(int* out, int*) {
  __shared__ short values[64];
  auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  values[threadIdx.x] = threadIdx.x % 8;
  for (int step = 4; step; step /= 2) {
    tile.sync();
    if (tile.thread_rank() < step) values[threadIdx.x] += values[threadIdx.x + step];
  }
  if (tile.thread_rank() == 0) atomicAdd(out, values[threadIdx.x]);
}

// Threads that leave early, and a barrier that only some rounds of the others reach.
__global__ void early_exit(int* out, int* scratch) {
  __shared__ int values[40];
  if (threadIdx.x >= 40) return;
  values[threadIdx.x] = 1;
  if (*scratch == 0) __syncthreads(); else __syncthreads();
  atomicAdd(out, values[39 - threadIdx.x]);
}

__global__ void staged(int* out, int* scratch) {
  __shared__ int stages[2][64];
  for (int round = 0; round < 5; round++) {
    unsigned to = __cvta_generic_to_shared(&stages[round % 2][threadIdx.x]);
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(scratch + threadIdx.x) : "memory");
    asm volatile("cp.async.commit_group; cp.async.wait_group 1;" ::: "memory");
    __syncthreads();
    if (round) atomicAdd(out, 1 + stages[(round - 1) % 2][63 - threadIdx.x]);
    __syncthreads();
  }
  asm volatile("cp.async.wait_all;" ::: "memory");
}

__global__ void whole_grid(int* out, int* cells) {
  cg::grid_group grid = cg::this_grid();
  for (int round = 0; round < 4; round++) {
    int next = cells[(grid.thread_rank() + 100) % grid.size()];
    grid.sync();
    cells[grid.thread_rank()] = next + 1;
    grid.sync();
  }
  if (grid.thread_rank() == 0) *out = cells[200];
}

int main() {
  struct { void (*kernel)(int*, int*); int wanted; } all[] = {
      {last_block, 256}, {locked, 16}, {chained, 4}, {in_place, 4}, {flag_in_block, 28}, {producer_and_consumer, 768},
      {same_value, 1024}, {swap_loop, 256}, {tiles, 896}, {early_exit, 160}, {staged, 1024}, {whole_grid, 4}};
  int *out, *scratch;
  cudaMalloc(&out, 4);
  cudaMalloc(&scratch, 4096);
  for (auto [kernel, wanted] : all) {
    cudaMemset(out, 0, 4);
    cudaMemset(scratch, 0, 4096);
    void* arguments[] = {&out, &scratch};
    cudaLaunchCooperativeKernel((void*)kernel, 4, 64, arguments);
    int got = -1;
    cudaMemcpy(&got, out, 4, cudaMemcpyDeviceToHost);
    if (got != wanted) return printf("%d, not %d\n", got, wanted), 0;
  }
  puts("ok");
}
