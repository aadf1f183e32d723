// All lanes of a warp meet with a mask that names only half of them.
// flags: --races
// needs: sim
#include <cstdio>
#include <cuda_runtime.h>

__global__ void vote(unsigned* out, unsigned mask) {
  out[threadIdx.x] = __ballot_sync(mask, threadIdx.x % 2);  // FAULT barrier-misuse
}

int main() {
  unsigned* out;
  cudaMalloc(&out, 128);
  vote<<<1, 32>>>(out, 0xffff);
  cudaDeviceSynchronize();
}
