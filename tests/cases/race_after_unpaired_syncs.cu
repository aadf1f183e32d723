// The write and the read each follow their thread's first barrier, though the text has one between them.
// flags: --races=kernels
#include <cooperative_groups.h>
#include <cstdio>
#include <cuda_runtime.h>

__global__ void pass(int* out) {
  __shared__ int values[32];
  auto block = cooperative_groups::this_thread_block();
  if (threadIdx.x >= 32) {
    block.sync();
    values[threadIdx.x - 32] = threadIdx.x;  // FAULT data-race
  }
  block.sync();
  if (threadIdx.x < 32) out[threadIdx.x] = values[threadIdx.x];  // FAULT data-race
}

int main() {
  int* out;
  cudaMalloc(&out, 128 * sizeof(int));
  cudaMemset(out, 0, 128 * sizeof(int));
  pass<<<1, 64>>>(out);
  cudaDeviceSynchronize();
}
