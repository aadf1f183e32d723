// A kernel that is right for two buffers is given the same one twice.
// flags: --races=kernels
#include <cuda_runtime.h>

__global__ void smooth(int n, const float* in, float* out) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i + 1 < n) out[i] = (in[i] + in[i + 1]) / 2;  // FAULT data-race
}

int main() {
  const int n = 100;
  float *first, *second;
  cudaMalloc(&first, n * sizeof(float));
  cudaMalloc(&second, n * sizeof(float));
  cudaMemset(first, 0, n * sizeof(float));
  cudaMemset(second, 0, n * sizeof(float));
  smooth<<<1, 128>>>(n, first, second);
  smooth<<<1, 128>>>(n, second, second);
  cudaDeviceSynchronize();
}
