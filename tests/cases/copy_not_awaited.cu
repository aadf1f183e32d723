// A thread waits for the first of two asynchronous copies, and reads the second.
// flags: --races
#include <cstdio>
#include <cuda_runtime.h>

__global__ void stage(const int* in, int* out) {
  __shared__ int tiles[2][32];
  for (int tile = 0; tile < 2; tile++) {
    unsigned to = __cvta_generic_to_shared(&tiles[tile][threadIdx.x]);
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(to), "l"(in + tile) : "memory");  // FAULT data-race
    asm volatile("cp.async.commit_group;" ::: "memory");
  }
  asm volatile("cp.async.wait_group 1;" ::: "memory");
  __syncthreads();
  out[threadIdx.x] = tiles[0][threadIdx.x];
  if (threadIdx.x == 5) out[32] = tiles[1][5];  // FAULT data-race
}

int main() {
  int *in, *out;
  cudaMalloc(&in, 8);
  cudaMalloc(&out, 33 * 4);
  stage<<<1, 32>>>(in, out);
  cudaDeviceSynchronize();
}
