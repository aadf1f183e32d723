// An index runs past the last field of one structure in an array, into the next structure.
// needs: sim
#include <cuda_runtime.h>

struct Cell { int count, faces[4]; };

__global__ void read_face(const Cell* cells, int face, int* out) {
  *out = cells[threadIdx.x].faces[face];  // FAULT out-of-bounds
}

int main() {
  Cell* cells;
  int* out;
  cudaMalloc(&cells, 4 * sizeof(Cell));
  cudaMalloc(&out, sizeof(int));
  read_face<<<1, 2>>>(cells, 4, out);
  cudaDeviceSynchronize();
}
