// Each round, a block reads its neighbour's cell and overwrites its own, with no grid barrier between.
// flags: --races
#include <cooperative_groups.h>
#include <cstdio>
#include <cuda_runtime.h>

__global__ void shift(int* cells, int rounds) {
  cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  cells[blockIdx.x] = blockIdx.x;
  grid.sync();
  for (int round = 0; round < rounds; round++) {
    int next = cells[1 - blockIdx.x];  // FAULT data-race
    cells[blockIdx.x] = next + 2;  // FAULT data-race
    grid.sync();
  }
}

int main() {
  int *cells, rounds = 3;
  cudaMalloc(&cells, 8);
  void* arguments[] = {&cells, &rounds};
  cudaLaunchCooperativeKernel((void*)shift, 2, 1, arguments);
  cudaDeviceSynchronize();
}
