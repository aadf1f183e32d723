// What nvcc accepts and clang refuses until `cuvet cc` has repaired it.
#include "expect.h"

struct Counter {
  int value = 7;
};

#define READ_LANE(lane) asm("mov.u32 %0, %laneid;" : "=r"(lane))

template <class T> __global__ void count(int* out) {
  __shared__ T first, second;
  static __shared__ T table[2][2];
  __shared__ alignas(64) char aligned[3];
  int lane, thread;
  READ_LANE(lane);
  asm("mov.u32 %0, %tid.x;" : "=r"(thread));
  if (thread == 33) first.value = lane, second.value = 20, table[1][1].value = 300;
  __syncthreads();
  auto sum = [] { return first.value + second.value + table[1][1].value; };
  if (thread == 0) *out = sum() + (size_t)aligned % 64;
}

int main() {
  int* out;
  cudaMallocHost(&out, sizeof(int));
  count<Counter><<<1, 64>>>(out);
  EXPECT(!cudaDeviceSynchronize() && *out == 321);
  return finish();
}
