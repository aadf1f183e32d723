// A shared counter is never cleared.
// flags: --uninit
#include <cstdio>
#include <cuda_runtime.h>

__global__ void count(int* out) {
  __shared__ int total;
  atomicAdd(&total, 1);  // FAULT uninitialized-read
  __syncthreads();
  *out = total;
}

int main() {
  int* out;
  cudaMalloc(&out, 4);
  count<<<1, 1>>>(out);
  cudaDeviceSynchronize();
}
