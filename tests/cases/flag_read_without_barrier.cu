// Several threads raise one flag, which is no race, but another reads it with no barrier between.
// flags: --races
#include <cstdio>
#include <cuda_runtime.h>

__global__ void any(const int* in, int* out) {
  __shared__ int found;
  if (threadIdx.x == 0) found = 0;
  __syncthreads();
  if (threadIdx.x < 2 && in[threadIdx.x] == 0) found = 1;  // FAULT data-race
  if (threadIdx.x == 40) *out = found;  // FAULT data-race
}

int main() {
  int* memory;
  cudaMalloc(&memory, 12);
  cudaMemset(memory, 0, 12);
  any<<<1, 64>>>(memory, memory + 2);
  cudaDeviceSynchronize();
}
