// Half of a warp stores what it shuffles from a lane that is not in the mask.
// flags: --races
#include <cstdio>
#include <cuda_runtime.h>

__global__ void spread(int* out) {
  if (threadIdx.x < 16) out[threadIdx.x] = __shfl_sync(0xffff, threadIdx.x, 20);  // FAULT barrier-misuse
}

int main() {
  int* out;
  cudaMalloc(&out, 64);
  spread<<<1, 32>>>(out);
  cudaDeviceSynchronize();
}
