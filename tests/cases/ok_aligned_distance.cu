// Correct: the distance from one pointer to its next aligned address is added to a loaded pointer too.
#include <cstdint>
#include <cstdio>
#include <cuda_runtime.h>

__global__ void copy(char** sources, char* target, const int64_t* offset, float scale, float* total) {
  target += *offset;
  int64_t start = (int64_t)target, skipped = (start + 15) / 16 * 16 - start;
  target[skipped + threadIdx.x] = sources[blockIdx.x][skipped + threadIdx.x];
  // With a product that may be fused, a GPU runs the kernel patched.
  if (threadIdx.x == 0) *total = __fdividef(*total, scale) + scale;
}

int main() {
  char *source, *target, **sources, last = 0;
  int64_t *offset, three = 3;
  float* total;
  cudaMalloc(&source, 64), cudaMalloc(&target, 64), cudaMalloc(&sources, sizeof source);
  cudaMalloc(&offset, sizeof three), cudaMalloc(&total, sizeof(float));
  cudaMemset(source, 7, 64), cudaMemset(total, 0, sizeof(float));
  cudaMemcpy(sources, &source, sizeof source, cudaMemcpyHostToDevice);
  cudaMemcpy(offset, &three, sizeof three, cudaMemcpyHostToDevice);
  copy<<<1, 32>>>(sources, target, offset, 2, total);
  cudaMemcpy(&last, target + 47, 1, cudaMemcpyDeviceToHost);
  puts(last == 7 ? "ok" : "wrong");
}
