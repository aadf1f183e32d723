// The last block to finish adds up the others' results, which no fence has published.
// flags: --races
#include <cstdio>
#include <cuda_runtime.h>

__global__ void total(int* parts, unsigned* finished, int* sum) {
  parts[blockIdx.x] = blockIdx.x;  // FAULT data-race
  if (atomicAdd(finished, 1) == gridDim.x - 1)
    for (int i = 0; i < gridDim.x; i++) *sum += parts[i];  // FAULT data-race
}

int main() {
  int* memory;
  cudaMalloc(&memory, 40);
  cudaMemset(memory, 0, 40);
  total<<<8, 1>>>(memory, (unsigned*)memory + 8, memory + 9);
  cudaDeviceSynchronize();
}
