// A loop keeps one of the values that it loads, with no barrier before it.
// flags: --races=kernels
#include <cooperative_groups.h>
#include <cstdio>
#include <cuda_runtime.h>

__global__ void pick(int* out, int count, int wanted) {
  __shared__ int values[64];
  values[threadIdx.x] = threadIdx.x;  // FAULT data-race
  int kept = 0;
#pragma unroll 1
  for (int index = 0; index < count; index++) {
    int value = values[index];  // FAULT data-race
    kept = index == wanted ? value : kept;
  }
  out[threadIdx.x] = kept;
}

int main() {
  int* out;
  cudaMalloc(&out, 128 * sizeof(int));
  cudaMemset(out, 0, 128 * sizeof(int));
  pick<<<1, 64>>>(out, 64, 5);
  cudaDeviceSynchronize();
}
