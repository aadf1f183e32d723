// One block clears a sum that the others may have added to already.
// flags: --races
#include <cstdio>
#include <cuda_runtime.h>

__global__ void count(int* total) {
  if (blockIdx.x == 0 && threadIdx.x == 0) *total = 0;  // FAULT data-race
  __syncthreads();
  if (threadIdx.x == 1) atomicAdd(total, 1);  // FAULT data-race
}

int main() {
  int* total;
  cudaMalloc(&total, 4);
  count<<<2, 32>>>(total);
  cudaDeviceSynchronize();
}
