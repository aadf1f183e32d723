// One warp arrives at an mbarrier after its writes. A second waits for that before it reads, and a third does not.
// flags: --races
// needs: gpu
#include <cuda/barrier>
#include <cuda_runtime.h>

__global__ void hand_over(int* out) {
  __shared__ int tile[32];
  __shared__ alignas(8) char storage[sizeof(cuda::barrier<cuda::thread_scope_block>)];
  auto& filled = *(cuda::barrier<cuda::thread_scope_block>*)storage;
  if (threadIdx.x == 0) init(&filled, 64);
  __syncthreads();
  if (threadIdx.x < 32) {
    tile[threadIdx.x] = threadIdx.x;  // FAULT data-race
    (void)filled.arrive();
  } else if (threadIdx.x < 64) {
    filled.arrive_and_wait();
    out[threadIdx.x] = tile[63 - threadIdx.x];
  } else {
    out[threadIdx.x] = 2 * tile[95 - threadIdx.x];  // FAULT data-race
  }
}

int main() {
  int* out;
  cudaMalloc(&out, 96 * 4);
  hand_over<<<1, 96>>>(out);
  cudaDeviceSynchronize();
}
