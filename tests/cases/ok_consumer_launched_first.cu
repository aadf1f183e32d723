// Correct: a kernel waits on a flag for data that a later kernel, or a later copy, brings in another stream.
// flags: --races=streams
// needs: gpu
// nvcc: -lineinfo -gencode arch=compute_90,code=sm_90
#include <cstdio>
#include <cuda_runtime.h>

__global__ void consume(const int* data, volatile int* flag, int* out) {
  while (!*flag) {}
  __threadfence_system();
  *out += *data;
}

__global__ void produce(int* data, volatile int* flag) {
  *data = 1;
  __threadfence();
  *flag = 1;
}

int main() {
  int *words, *one, result = 0;
  cudaMalloc(&words, 5 * sizeof(int));
  cudaMallocHost(&one, sizeof(int));
  *one = 1;
  cudaStream_t first, second;
  cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking);
  cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking);
  produce<<<1, 1>>>(words, words + 1);
  cudaMemset(words, 0, 5 * sizeof(int));
  cudaDeviceSynchronize();

  consume<<<1, 1, 0, first>>>(words, words + 1, words + 4);
  produce<<<1, 1, 0, second>>>(words, words + 1);
  cudaDeviceSynchronize();
  consume<<<1, 1, 0, first>>>(words + 2, words + 3, words + 4);
  cudaMemcpyAsync(words + 2, one, sizeof(int), cudaMemcpyDefault, second);
  cudaMemcpyAsync(words + 3, one, sizeof(int), cudaMemcpyDefault, second);
  cudaDeviceSynchronize();
  cudaMemcpy(&result, words + 4, sizeof(int), cudaMemcpyDefault);
  puts(result == 2 ? "ok" : "wrong");
}
