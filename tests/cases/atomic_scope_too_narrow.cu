// Two blocks count with an atomic that holds only within each.
// flags: --races
#include <cstdio>
#include <cuda_runtime.h>

__global__ void count(int* total) {
  if (threadIdx.x == 0) atomicAdd_block(total, 1);  // FAULT data-race
}

int main() {
  int* total;
  cudaMalloc(&total, 4);
  cudaMemset(total, 0, 4);
  count<<<2, 32>>>(total);
  cudaDeviceSynchronize();
}
