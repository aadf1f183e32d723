// A thread fills part of a local array, and computes with an element of the rest.
// flags: --uninit
#include <cstdio>
#include <cuda_runtime.h>

__global__ void weigh(float* out, int count, int wanted) {
  float weights[16];
  for (int i = 0; i < count; i++) weights[i] = 1.f / (i + 1);
  *out = 3 * weights[wanted];  // FAULT uninitialized-read
}

int main() {
  float* out;
  cudaMalloc(&out, 4);
  weigh<<<1, 1>>>(out, 8, 7);
  weigh<<<1, 1>>>(out, 8, 9);
  cudaDeviceSynchronize();
}
