// Correct: some lanes wait at a barrier while the rest of their warp is still being checked.
// flags: --races --uninit
#include <cstdio>
#include <cuda_runtime.h>

constexpr int THREADS = 256, ROUNDS = 64;

__host__ __device__ bool is_busy(int thread, int round) { return (thread * 7 + round) % 3 != 0; }

__host__ __device__ int source_of(int thread, int round) { return (thread * 5 + round * 33) % THREADS; }

__global__ void mix(unsigned* out) {
  __shared__ unsigned values[2][THREADS];
  int own = threadIdx.x;
  values[0][own] = values[1][own] = own;
  __syncthreads();
  for (int round = 0; round < ROUNDS; round++) {
    // Unlike `__syncthreads`, this barrier may be reached at different lines.
    if (is_busy(own, round)) {
      values[~round & 1][own] += 3 * values[round & 1][source_of(own, round)];
      asm volatile("barrier.sync 0; /* busy */" ::: "memory");
    } else {
      asm volatile("barrier.sync 0; /* idle */" ::: "memory");
    }
  }
  out[own] = values[0][own];
}

int main() {
  unsigned *out, got[THREADS], values[2][THREADS];
  cudaMalloc(&out, sizeof got);
  mix<<<1, THREADS>>>(out);
  cudaMemcpy(got, out, sizeof got, cudaMemcpyDeviceToHost);
  for (int own = 0; own < THREADS; own++) values[0][own] = values[1][own] = own;
  for (int round = 0; round < ROUNDS; round++)
    for (int own = 0; own < THREADS; own++)
      if (is_busy(own, round)) values[~round & 1][own] += 3 * values[round & 1][source_of(own, round)];
  int wrong = 0;
  for (int own = 0; own < THREADS; own++) wrong += got[own] != values[0][own];
  puts(wrong ? "wrong" : "ok");
}
