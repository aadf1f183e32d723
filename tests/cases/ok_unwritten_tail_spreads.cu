// flags: --uninit
// Correct: copies of a buffer's unwritten tail land far from it, and are overwritten before any use.
#include <cstdio>
#include <cuda_runtime.h>

constexpr int COUNT = 4096, THREADS = 128;

// The threads that overwrite have met no unwritten byte themselves.
__global__ void spread_and_mend(int* data, int far) {
  if (threadIdx.x == 0) data[far] = data[COUNT - 1];
  __syncthreads();
  if (threadIdx.x == THREADS - 1) data[far] = 1;
}

// One run of stores starts before the tail and covers it.
__global__ void finish(int* data) {
  for (int i = 0; i < 8; i++) data[COUNT - 8 + i] = 1;
}

__global__ void add(const int* data, int* total) { atomicAdd(total, data[blockIdx.x * THREADS + threadIdx.x]); }

int main() {
  int *data, *total, sum = 0;
  cudaMalloc(&data, COUNT * 4), cudaMalloc(&total, 4);
  cudaMemset(data, 0, (COUNT - 1) * 4), cudaMemset(total, 0, 4);
  spread_and_mend<<<1, THREADS>>>(data, 100);
  finish<<<1, 1>>>(data);
  add<<<COUNT / THREADS, THREADS>>>(data, total);
  cudaMemcpy(&sum, total, 4, cudaMemcpyDeviceToHost);
  puts(sum == 9 ? "ok" : "wrong");
}
