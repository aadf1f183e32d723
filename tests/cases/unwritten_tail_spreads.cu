// A buffer's unwritten last element is copied far from the tail, where another thread uses it.
// flags: --uninit
#include <cuda_runtime.h>

constexpr int COUNT = 4096;

__global__ void rotate_and_add(int* data, int far, int* sum) {
  if (threadIdx.x == 0) data[far] = data[COUNT - 1];
  __syncthreads();
  if (threadIdx.x == 127) atomicAdd(sum, data[far]);  // FAULT uninitialized-read
}

int main() {
  int *data, *sum;
  cudaMalloc(&data, COUNT * 4);
  cudaMalloc(&sum, 4);
  cudaMemset(data, 0, (COUNT - 1) * 4);
  cudaMemset(sum, 0, 4);
  rotate_and_add<<<1, 128>>>(data, 100, sum);
  cudaDeviceSynchronize();
}
