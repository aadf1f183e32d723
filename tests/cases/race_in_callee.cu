// A function that is not inlined reverses a tile of bytes, with no barrier between its reads and its writes.
// flags: --races
#include <cstdio>
#include <cuda_runtime.h>

__device__ __noinline__ void reverse(char* tile) {
  __syncthreads();
  char value = tile[63 - threadIdx.x];  // FAULT data-race
  tile[threadIdx.x] = value;  // FAULT data-race
}

__global__ void mirror(char* out) {
  __shared__ char tile[64];
  tile[threadIdx.x] = threadIdx.x;
  reverse(tile);
  __syncthreads();
  out[threadIdx.x] = tile[threadIdx.x];
}

int main() {
  char* out;
  cudaMalloc(&out, 64);
  mirror<<<1, 64>>>(out);
  cudaDeviceSynchronize();
}
