// Correct: only the first thread uses the value that it wrote, though the compiler has every thread load it.
// flags: --races --uninit
#include <cstdio>
#include <cuda_runtime.h>
#include <initializer_list>

__device__ int counter;

__global__ void selected(int* __restrict__ out, const int* __restrict__ in, int n) {
  __shared__ int total;
  if (threadIdx.x == 0) {
    total = 0;
    for (int i = 0; i < n; i++) atomicAdd(&total, in[i]);
  }
  int value = n;
  if (threadIdx.x == 0) value += 2 * total + 1;
  out[threadIdx.x] = value;
}

__global__ void compared(int* __restrict__ out, const int* __restrict__ in, int n) {
  __shared__ int latest[4];
  if (threadIdx.x == 0)
    for (int i = 0; i < n; i++) latest[i % 4] = in[i];
  if (threadIdx.x == 0 && latest[1] > 3 && n > 1) out[0] = 1;
}

__global__ void variable(int* __restrict__ out, const int* __restrict__ in, int n) {
  if (threadIdx.x == 0)
    for (int i = 0; i < n; i++) atomicAdd(&counter, in[i]);
  out[threadIdx.x] = threadIdx.x == 0 ? counter : 7;
}

__global__ void before_a_loop(int* __restrict__ out, const int* __restrict__ in, int n) {
  __shared__ int total, steps[4];
  if (threadIdx.x == 0) total = 0, steps[n % 4] = 1;
  for (int i = 0; i < n; i++)
    if (in[i] + threadIdx.x == 0) total += i + steps[0];
  __syncthreads();
  out[threadIdx.x] = total;
}

int main() {
  int *out, *in, got = 0;
  cudaMalloc(&out, 256);
  cudaMalloc(&in, 16);
  cudaMemset(in, 0, 16);
  for (auto kernel : {selected, compared, variable, before_a_loop}) kernel<<<1, 64>>>(out, in, 4);
  cudaMemcpy(&got, out + 63, 4, cudaMemcpyDeviceToHost);
  puts(got == 10 ? "ok" : "wrong");
}
