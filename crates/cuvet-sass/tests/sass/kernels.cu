// Kernels that use much of the instruction set, for the decoder and the patcher to read.
#include <alloca.h>
#include <cassert>
#include <cooperative_groups.h>
#include <cstdio>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <mma.h>

#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)

__device__ int counters[64];
__constant__ float weights[16];

struct View {
  long size;
  float* data;
};

struct Many {
  float* tensors[8];
};

KERNEL saxpy(int n, float a, const float* x, float* y) {
  if (INDEX < n) y[INDEX] = a * x[INDEX] + y[INDEX];
}

KERNEL field(View view) { view.data[INDEX % view.size] = 1; }

KERNEL offset(char* bytes, long skipped) { bytes[skipped + INDEX] = 1; }

KERNEL variable() { counters[threadIdx.x] = weights[threadIdx.y]; }

KERNEL loaded(float** rows) { rows[blockIdx.x][threadIdx.x] = 1; }

KERNEL listed(const __grid_constant__ Many many) { many.tensors[blockIdx.x][threadIdx.x] = 1; }

KERNEL either(float* a, float* b) { (threadIdx.x % 3 ? a : b)[INDEX] = 1; }

// The distance to the next aligned address is added to another pointer.
KERNEL distance(char** sources, char* target) {
  long long start = (long long)(target + INDEX), distance = (start + 15) / 16 * 16 - start;
  sources[0][distance] = 1;
}

KERNEL spin(volatile int* flag) {
  while (!*flag) __nanosleep(10);
}

KERNEL discard(char* data) {
#if __CUDA_ARCH__ >= 800
  asm volatile("discard.global.L2 [%0], 128;" ::"l"(data + 128 * threadIdx.x) : "memory");
#endif
}

KERNEL numbers(double* d, float4* f, __half2* h, __nv_bfloat16* b, long long* l, short* s, signed char* c) {
  int i = INDEX;
  d[i] = pow(d[i], sin(d[i + 1])) / sqrt(d[i + 2]) + rint(d[i + 3]);
  f[i] = make_float4(expf(f[i].x), tanhf(f[i].y) / f[i].z, fminf(f[i].w, l[i]), sinf(s[i]));
  h[i] = __hfma2(h[i], h2exp(h[i + 1]), __hgt2(h[i], h[i + 2]));
  b[i] = __float2bfloat16(__bfloat162float(b[i]) * c[i]);
  l[i] = l[i] / l[i + 1] + __popcll(l[i]) + __clzll(l[i + 2]) + __brev(s[i]) + __dp4a(i, int(l[i]), 3) + abs(s[i]);
  c[i] = min(max(s[i], -5), 100) + __byte_perm(i, s[i], 0x3214) + __umulhi(i, s[i]);
}

KERNEL atomics(int* i, unsigned long long* l, float* f, double* d, __half* h, __half2* p) {
  __shared__ unsigned own[64];
  __shared__ float sums[64];
  atomicAdd(&own[i[INDEX] % 64], 1), atomicAdd(&sums[i[INDEX] % 64], f[1]), atomicMax(&own[i[1]], i[2]);
  __syncthreads();
  i[0] = atomicCAS(i + INDEX, own[3], 1) + atomicExch(i + 1, 2) + atomicMin(l + INDEX, 7ull) + atomicCAS(l, 1, 2);
  atomicAdd(f + INDEX, sums[threadIdx.x]), atomicAdd(d + INDEX, 2.0), atomicAdd(h + INDEX, h[0]), atomicAdd(p + INDEX, p[0]);
  __threadfence_system();
  atomicOr_system(i + INDEX, 4);
}

KERNEL warps(int* data) {
  int value = data[INDEX];
  value += __shfl_xor_sync(~0u, value, 1) + __ballot_sync(~0u, value > 3) + __match_any_sync(~0u, value);
  if (value & 1) value += __shfl_sync(__activemask(), value, data[value]);
  data[INDEX] = value + __syncthreads_count(value);
  cooperative_groups::this_grid().sync();
  data[0] = clock64();
}

KERNEL matrices(const __half* a, const __half* b, float* c) {
  using namespace nvcuda::wmma;
  __shared__ alignas(32) __half tile[256];
  __pipeline_memcpy_async(tile + 8 * threadIdx.x, a + 8 * INDEX, 16);
  __pipeline_commit(), __pipeline_wait_prior(0), __syncthreads();
  fragment<matrix_a, 16, 16, 16, __half, row_major> left;
  fragment<matrix_b, 16, 16, 16, __half, col_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0), load_matrix_sync(left, tile, 16), load_matrix_sync(right, b, 16);
  mma_sync(sum, left, right, sum), store_matrix_sync(c, sum, 16, mem_row_major);
}

KERNEL textures(cudaTextureObject_t image, cudaSurfaceObject_t surface, float* out) {
  out[INDEX] = tex2D<float>(image, threadIdx.x, 0.5f) + tex1Dfetch<float4>(image, INDEX).y + surf2Dread<float>(surface, 0, INDEX);
  surf2Dwrite(1.f, surface, 4 * threadIdx.x, blockIdx.x);
}

__device__ __noinline__ int descend(const int* tree, int node) {
  int path[6];
  for (int step = 0; step < 6; step++) path[(node + step) % 6] = tree[step];
  return node < 0 ? node : descend(tree, tree[2 * node]) * descend(tree, path[node % 6]);
}

KERNEL calls(int* tree) {
  assert(tree);
  switch (tree[INDEX]) {
    case 0: tree[1] = descend(tree, 3); break;
    case 1: printf("%d\n", tree[2]); break;
    case 2: tree[7] *= 5; break;
    case 3: tree[tree[4]] = 9; break;
    case 4: tree[9] /= tree[8]; break;
    case 5: __trap();
  }
}

KERNEL heap(int** blocks) {
  free(blocks[INDEX]);
  blocks[INDEX] = (int*)malloc(blocks[0][1]);
  blocks[1] = (int*)malloc(64), blocks[2] = (int*)malloc(64);
}

KERNEL varying(int* out, int count) {
  int* values = (int*)alloca(4 * count);
  for (int k = 0; k < count; k++) values[k] = out[k];
  out[INDEX] = values[out[0]];
}

KERNEL widest(float* data) {
#if __CUDA_ARCH__ >= 1000
  asm volatile("{ .reg .f32 v<8>; ld.global.v8.f32 {v0, v1, v2, v3, v4, v5, v6, v7}, [%0 + 64];"
               "st.global.v8.f32 [%0 + -32], {v7, v6, v5, v4, v3, v2, v1, v0}; }" ::"l"(data + 8 * INDEX));
#endif
}

KERNEL generic(int* global, int choice) {
  extern __shared__ int shared[];
  int local[9] = {};
  int* any = choice == 0 ? global : choice == 1 ? shared : local;
  any[threadIdx.x] = choice;
  global[0] = local[choice] + __isShared(any);
}

KERNEL sort(unsigned* keys) {
  using Sort = cub::BlockRadixSort<unsigned, 128, 4>;
  using Scan = cub::BlockScan<unsigned, 128>;
  __shared__ union { Sort::TempStorage sort; Scan::TempStorage scan; } room;
  unsigned own[4];
  for (int k = 0; k < 4; k++) own[k] = keys[4 * INDEX + k];
  Sort(room.sort).Sort(own), __syncthreads(), Scan(room.scan).ExclusiveSum(own, own);
  for (int k = 0; k < 4; k++) keys[4 * INDEX + k] = own[k];
}

KERNEL clusters(int* out) {
#if __CUDA_ARCH__ >= 900
  __shared__ int own[32];
  auto cluster = cooperative_groups::this_cluster();
  own[threadIdx.x] = 1, cluster.sync();
  out[INDEX] = cluster.map_shared_rank(own, 1)[threadIdx.x], cluster.sync();
#endif
}

// What becomes of a loaded value.

KERNEL fate_computed(float* out, const float* in, int n) {
  if (INDEX < n) out[INDEX] = expf(in[INDEX]);
}

KERNEL fate_summed(float* out, const float* in, int n) {
  float sum = 0;
  for (int i = threadIdx.x; i < n; i += 32) sum += in[i];
  for (int step = 16; step; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (threadIdx.x == 0) *out = sum;
}

KERNEL fate_index(float* out, const float* in, const int* indices) {
  int index = indices[INDEX];
  out[INDEX] = in[index];
}

KERNEL fate_copied(float4* out, const float4* in) { out[INDEX] = in[INDEX]; }

KERNEL fate_selected(float* out, const float* in, const int* mask) {
  float twice = 2 * in[INDEX];
  asm volatile("" : "+f"(twice));
  out[INDEX] = mask[INDEX] ? twice : 0;
}

KERNEL fate_padded(float* out, const float* in, int n) {
  __shared__ float kept[32];
  float twice = 2 * in[INDEX];
  kept[threadIdx.x] = twice;
  __syncthreads();
  if (INDEX < n) out[INDEX] = twice + kept[0];
}

KERNEL fate_staged(float* out, const float* in) {
  __shared__ float tile[32];
  tile[threadIdx.x] = in[INDEX];
  __syncthreads();
  out[INDEX] = 2 * tile[0];
}

KERNEL fate_bit(unsigned* words, unsigned bit) { words[INDEX] |= bit; }

KERNEL fate_field(unsigned* out, const unsigned* words, int first, unsigned digit) {
  unsigned word = (words[INDEX] & ~(255 << first)) | digit << first;
  out[word >> first & 255] = 1;
}

KERNEL fate_scanned(float* out, const float* in, int n) {
#pragma unroll 1
  for (int i = 1; i < n; i++) out[i] = out[i / 2] + in[i];
}

KERNEL touches(const char* in, float4* out, volatile int* flag, int* lock, unsigned long long* count) {
  out[INDEX] = make_float4(in[INDEX], *flag, atomicExch(lock, 1), 0);
  atomicAdd(count + INDEX, 1);
}
