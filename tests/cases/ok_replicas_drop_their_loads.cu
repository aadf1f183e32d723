// Correct: as in Triton's code, every thread loads an element and only its owner stores it.
// flags: --races=kernels
#include <cstdio>
#include <cuda_runtime.h>

__global__ void count(const int* order, int* counts) {
  int* own = counts + order[threadIdx.x % 8];
  int next = 3 * *own + 1;
  __syncwarp();
  asm volatile("{ .reg .pred owns; setp.lt.u32 owns, %2, 8; @owns st.u32 [%0], %1; }"
               :: "l"(own), "r"(next), "r"(threadIdx.x) : "memory");
}

int main() {
  int *order, *counts, got = 0, reversed[8] = {7, 6, 5, 4, 3, 2, 1, 0};
  cudaMalloc(&order, sizeof reversed);
  cudaMalloc(&counts, sizeof reversed);
  cudaMemcpy(order, reversed, sizeof reversed, cudaMemcpyHostToDevice);
  cudaMemcpy(counts, reversed, sizeof reversed, cudaMemcpyHostToDevice);
  count<<<1, 128>>>(order, counts);
  cudaMemcpy(&got, counts, sizeof got, cudaMemcpyDeviceToHost);
  puts(got == 22 ? "ok" : "wrong");
}
