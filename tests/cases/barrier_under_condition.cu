// One warp skips a barrier, and meets the other at the next.
// flags: --races=kernels
#include <cooperative_groups.h>
#include <cstdio>
#include <cuda_runtime.h>

__global__ void shift(int* out) {
  __shared__ int values[64];
  values[threadIdx.x] = threadIdx.x;
  if (threadIdx.x < 32) {
    __syncthreads();  // FAULT barrier-misuse
    out[64 + threadIdx.x] = 1;
  }
  __syncthreads();  // FAULT barrier-misuse
  out[threadIdx.x] = values[threadIdx.x];
}

int main() {
  int* out;
  cudaMalloc(&out, 128 * sizeof(int));
  cudaMemset(out, 0, 128 * sizeof(int));
  shift<<<1, 64>>>(out);
  cudaDeviceSynchronize();
}
