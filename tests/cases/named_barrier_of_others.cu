// Each half of a block waits at a barrier of its own, and one then reads what the other wrote.
// flags: --races
#include <cstdio>
#include <cuda_runtime.h>

__global__ void halves(int* out) {
  __shared__ int values[128];
  values[threadIdx.x] = threadIdx.x;  // FAULT data-race
  asm volatile("bar.sync %0, 64;" ::"r"(1 + threadIdx.x / 64) : "memory");
  if (threadIdx.x == 64) *out = values[3];  // FAULT data-race
}

int main() {
  int* out;
  cudaMalloc(&out, 4);
  halves<<<1, 128>>>(out);
  cudaDeviceSynchronize();
}
