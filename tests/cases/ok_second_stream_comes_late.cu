// flags: --races=streams
// Correct: a second stream is made after many launches, and works on a buffer of its own.
#include <cstdio>
#include <cuda_runtime.h>

__global__ void step(int* field) { field[threadIdx.x] += 1; }

int main() {
  int *first, *second, results[2];
  cudaMalloc(&first, 256), cudaMalloc(&second, 256);
  cudaMemset(first, 0, 256), cudaMemset(second, 0, 256);
  cudaDeviceSynchronize();
  for (int count = 0; count < 20; count++) step<<<1, 64>>>(first);
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  step<<<1, 64, 0, stream>>>(second);
  cudaDeviceSynchronize();
  cudaMemcpy(results, first, 4, cudaMemcpyDeviceToHost);
  cudaMemcpy(results + 1, second, 4, cudaMemcpyDeviceToHost);
  puts(results[0] == 20 && results[1] == 1 ? "ok" : "wrong");
}
