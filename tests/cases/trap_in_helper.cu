// A helper traps on input that it cannot take, in a kernel that is checked.
#include <cuda_runtime.h>

__device__ int halved(int value) {
  if (value % 2) __trap();  // FAULT device-fault
  return value / 2;
}

__global__ void halve(int* values) { values[threadIdx.x] = halved(values[threadIdx.x]); }

int main() {
  int given[4] = {2, 4, 7, 8}, *values;
  cudaMalloc(&values, sizeof given);
  cudaMemcpy(values, given, sizeof given, cudaMemcpyHostToDevice);
  halve<<<1, 4>>>(values);
  cudaDeviceSynchronize();
}
