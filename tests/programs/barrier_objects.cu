// mbarrier objects, through several phases and with threads that leave.
#include "expect.h"

using Word = unsigned long long;

#define WAIT(instruction, object, ...)                                                         \
  for (int is_done = 0; !is_done;)                                                             \
  asm volatile("{ .reg .pred p; " instruction ".shared.b64 p, [%1], %2; selp.s32 %0, 1, 0, p; }" \
               : "=r"(is_done) : "r"(object), __VA_ARGS__ : "memory")

// In each round a thread reads what another wrote in the one before. The last warp leaves early.
__global__ void exchange(const int* in, int* out) {
  __shared__ Word barrier;
  __shared__ int values[3][96];
  const unsigned object = __cvta_generic_to_shared(&barrier), own = threadIdx.x;
  if (own == 0) asm volatile("mbarrier.init.shared.b64 [%0], 96;" ::"r"(object) : "memory");
  __syncthreads();
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"((unsigned)__cvta_generic_to_shared(&values[0][own])),
               "l"(in + own) : "memory");
  asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(object) : "memory");
  WAIT("mbarrier.test_wait.parity", object, "r"(0));
  values[1][own] = values[0][own] + 2 * values[0][95 - own];
  Word token;
  if (own >= 64) {
    asm volatile("mbarrier.arrive_drop.shared.b64 %0, [%1];" : "=l"(token) : "r"(object) : "memory");
    return;
  }
  asm volatile("mbarrier.arrive.shared.b64 %0, [%1];" : "=l"(token) : "r"(object) : "memory");
  WAIT("mbarrier.test_wait", object, "l"(token));
  values[2][own] = values[1][95 - own];
  asm volatile("mbarrier.arrive.shared.b64 %0, [%1];" : "=l"(token) : "r"(object) : "memory");
  WAIT("mbarrier.test_wait", object, "l"(token));
  out[own] = values[2][63 - own];
}

int main() {
  int *in, *out;
  cudaMallocHost(&in, 96 * sizeof(int));
  cudaMallocHost(&out, 64 * sizeof(int));
  for (int i = 0; i < 96; i++) in[i] = i;
  exchange<<<1, 96>>>(in, out);
  EXPECT(cudaDeviceSynchronize() == cudaSuccess);
  for (int i = 0; i < 64; i++) EXPECT(out[i] == (32 + i) + 2 * (63 - i));
  return finish();
}
