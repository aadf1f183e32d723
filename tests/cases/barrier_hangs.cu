// Half of a warp waits for all of it, and the other half is at the block's barrier.
// flags: --races
#include <cstdio>
#include <cuda_runtime.h>

__global__ void meet(int* out, unsigned mask) {
  if (threadIdx.x < 16) {
    __syncwarp(mask);  // FAULT barrier-misuse
    out[threadIdx.x] = 1;
  }
  __syncthreads();  // FAULT barrier-misuse
  out[16 + threadIdx.x] = 2;
}

int main() {
  int* out;
  cudaMalloc(&out, 80 * 4);
  meet<<<1, 64>>>(out, 0xffffffff);
  cudaDeviceSynchronize();
}
