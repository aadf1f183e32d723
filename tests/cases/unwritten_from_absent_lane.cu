// A block of 20 threads is added up as if it were a whole warp.
// flags: --uninit
#include <cstdio>
#include <cuda_runtime.h>

__global__ void sum(int* out) {
  int value = threadIdx.x;
  for (int step = 16; step; step /= 2) value += __shfl_down_sync(0xffffffff, value, step);  // FAULT uninitialized-read
  if (threadIdx.x == 0) *out = value;
}

int main() {
  int* out;
  cudaMalloc(&out, 4);
  sum<<<1, 20>>>(out);
  cudaDeviceSynchronize();
}
