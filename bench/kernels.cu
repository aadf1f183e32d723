// The workloads of `bench/checker.py`. Prints one JSON object: milliseconds for each kernel, and
// a checksum that must not change under a checker.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda_runtime.h>
#include <thrust/execution_policy.h>
#include <thrust/sort.h>
#include <vector>

#define MUST(call)                                                          \
  do {                                                                      \
    if (cudaError_t error = (call)) {                                       \
      fprintf(stderr, "%s: %s\n", #call, cudaGetErrorString(error));        \
      exit(1);                                                              \
    }                                                                       \
  } while (0)

constexpr int TILE = 16;

struct Node {
  Node* next;
  unsigned value;
};

__device__ unsigned scramble(unsigned x) {
  x = (x ^ x >> 16) * 0x7feb352d;
  x = (x ^ x >> 15) * 0x846ca68b;
  return x ^ x >> 16;
}

template <class Body> __global__ void for_each(int n, Body body) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) body(i);
}

__global__ void saxpy(int n, float a, const float* x, float* y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}

__global__ void matmul(int n, const float* a, const float* b, float* c) {
  __shared__ float left[TILE][TILE], right[TILE][TILE];
  int x = threadIdx.x, y = threadIdx.y, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
  float sum = 0;
  for (int start = 0; start < n; start += TILE) {
    left[y][x] = a[row * n + start + x];
    right[y][x] = b[(start + y) * n + column];
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

__global__ void stencil(int n, const float* in, float* out) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1) {
    int i = y * n + x;
    out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
  }
}

__global__ void spmv(int rows, const int* starts, const int* columns, const float* values,
                     const float* x, float* y) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float sum = 0;
  for (int j = starts[row]; j < starts[row + 1]; j++) sum += values[j] * x[columns[j]];
  y[row] = sum;
}

__global__ void histogram(int n, const unsigned* data, unsigned* bins) {
  __shared__ unsigned own[256];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&own[data[i] % 256], 1);
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

__global__ void chase(const Node* nodes, int hops, unsigned* sums) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  unsigned sum = 0;
  for (const Node* node = nodes + i; hops--; node = node->next) sum += node->value;
  sums[i] = sum;
}

__global__ void touch(int* out) {
  if (threadIdx.x == 1) *out = 1;
}

// With `UNWRITTEN_TAIL`, each buffer ends in an element that nothing writes.
template <class T> T* allocate(size_t count) {
  T* data;
  MUST(cudaMalloc(&data, (count + !!getenv("UNWRITTEN_TAIL")) * sizeof(T)));
  MUST(cudaMemset(data, 0, count * sizeof(T)));
  return data;
}

template <class T, class Make> void fill(T* data, int n, Make make) {
  for_each<<<(n + 255) / 256, 256>>>(n, [=] __device__(int i) { data[i] = make(i); });
}

float* random_floats(int n) {
  float* data = allocate<float>(n);
  fill(data, n, [] __device__(int i) { return scramble(i) / 4294967296.0f; });
  return data;
}

// Hands Thrust the same scratch memory every time, so that a sort's time is its kernels'.
struct Scratch {
  using value_type = char;
  char* memory;
  char* allocate(std::ptrdiff_t) { return memory; }
  void deallocate(char*, size_t) {}
};

unsigned checksum_of(const void* result, int words) {
  auto* total = allocate<unsigned>(1024);
  auto* bits = static_cast<const unsigned*>(result);
  for_each<<<(words + 255) / 256, 256>>>(
      words, [=] __device__(int i) { atomicAdd(&total[i % 1024], scramble(bits[i] + i)); });
  unsigned sums[1024], checksum = 0;
  MUST(cudaMemcpy(sums, total, sizeof sums, cudaMemcpyDeviceToHost));
  for (unsigned sum : sums) checksum += sum;
  return checksum;
}

int repeats;

// Prints the median time of `work`, after one run to warm up, and the checksum of `result`.
template <class Work, class Prepare>
void measure(const char* name, const void* result, int words, Work work, Prepare prepare) {
  cudaEvent_t start, stop;
  MUST(cudaEventCreate(&start));
  MUST(cudaEventCreate(&stop));
  std::vector<float> times(repeats + 1);
  for (float& time : times) {
    prepare();
    MUST(cudaEventRecord(start));
    work();
    MUST(cudaEventRecord(stop));
    MUST(cudaEventSynchronize(stop));
    MUST(cudaEventElapsedTime(&time, start, stop));
  }
  std::sort(times.begin() + 1, times.end());
  printf("\"%s\": {\"ms\": %.5f, \"checksum\": %u}, ", name, times[1 + repeats / 2],
         checksum_of(result, words));
}

template <class Work> void measure(const char* name, const void* result, int words, Work work) {
  measure(name, result, words, work, [] {});
}

void run_matmul(int order, float* out) {
  float *a = random_floats(order * order), *b = random_floats(order * order);
  dim3 tiles(order / TILE, order / TILE);
  measure("matmul", out, order * order, [=] { matmul<<<tiles, dim3(TILE, TILE)>>>(order, a, b, out); });
}

void run_kernels() {
  const int n = 1 << 26, side = 8192, order = 2048, rows = 1 << 21, width = 16, keys = 1 << 24;
  const int nodes_count = 1 << 20, walkers = 1 << 16;
  float *x = random_floats(n), *y = random_floats(n), *out = allocate<float>(n);
  measure("saxpy", out, n, [=] { saxpy<<<n / 256, 256>>>(n, 0.5f, x, out); },
          [=] { MUST(cudaMemcpy(out, y, n * sizeof(float), cudaMemcpyDeviceToDevice)); });

  run_matmul(order, out);
  measure("stencil", out, n, [=] { stencil<<<dim3(side / 32, side / 8), dim3(32, 8)>>>(side, x, out); });

  int *starts = allocate<int>(rows + 1), *columns = allocate<int>(rows * width);
  fill(starts, rows + 1, [] __device__(int i) { return i * width; });
  fill(columns, rows * width, [] __device__(int j) { return (j / width + scramble(j) % 4096) % rows; });
  measure("spmv", out, rows, [=] { spmv<<<rows / 256, 256>>>(rows, starts, columns, x, y, out); });

  unsigned *data = allocate<unsigned>(n), *bins = allocate<unsigned>(256);
  fill(data, n, [] __device__(int i) { return scramble(i); });
  measure("histogram", bins, 256, [=] { histogram<<<1024, 256>>>(n, data, bins); },
          [=] { MUST(cudaMemset(bins, 0, 256 * sizeof(unsigned))); });

  Node* nodes = allocate<Node>(nodes_count);
  fill(nodes, nodes_count, [=] __device__(int i) {
    return Node{nodes + (i * 1664525u + 1013904223u) % nodes_count, scramble(i)};
  });
  measure("chase", data, walkers, [=] { chase<<<walkers / 256, 256>>>(nodes, 256, data); });

  float* sorted = allocate<float>(keys);
  Scratch scratch{allocate<char>(3 * sizeof(float) * keys)};
  measure(
      "sort", sorted, keys, [&] { thrust::sort(thrust::cuda::par_nosync(scratch), sorted, sorted + keys); },
      [=] { MUST(cudaMemcpy(sorted, x, keys * sizeof(float), cudaMemcpyDeviceToDevice)); });
}

// The best of several batches, in microseconds for one launch.
double launch_time(int* out) {
  const int batch = 400 * repeats;
  double best = 1e9;
  for (int round = 0; round < 5; round++) {
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < batch; i++) touch<<<1, 32>>>(out);
    MUST(cudaDeviceSynchronize());
    std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - start;
    best = std::min(best, took.count() / batch);
  }
  return best;
}

// The median time to allocate 2^24 floats, write each for the first time, and free them. Every other
// workload runs on memory that has been written.
double first_write_time() {
  const int n = 1 << 24;
  cudaMemPool_t pool;
  unsigned long long keep_all = ~0ull;
  MUST(cudaDeviceGetDefaultMemPool(&pool, 0));
  MUST(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all));
  std::vector<double> times(repeats + 1);
  for (double& time : times) {
    auto start = std::chrono::steady_clock::now();
    float* fresh;
    MUST(cudaMallocAsync(&fresh, n * sizeof(float), 0));
    fill(fresh, n, [] __device__(int i) { return float(i); });
    MUST(cudaFreeAsync(fresh, 0));
    MUST(cudaStreamSynchronize(0));
    time = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(times.begin() + 1, times.end());
  return times[1 + repeats / 2];
}

// `kernels REPEATS` measures everything; `kernels` alone launches once, to time the start.
// `ONLY_MATMUL=ORDER` leaves out all but the tiled product.
int main(int argc, char** argv) {
  int* out = allocate<int>(1);
  touch<<<1, 32>>>(out);
  MUST(cudaDeviceSynchronize());
  if (argc < 2) return 0;
  repeats = std::max(1, atoi(argv[1]));
  cudaStream_t second;
  if (getenv("SECOND_STREAM")) MUST(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
  printf("{");
  const char* only = getenv("ONLY_MATMUL");
  if (only) run_matmul(atoi(only), allocate<float>(atoi(only) * atoi(only))); else run_kernels();
  size_t free_bytes, total_bytes;
  MUST(cudaMemGetInfo(&free_bytes, &total_bytes));
  if (only) return printf("\"device_mib\": %zu}\n", (total_bytes - free_bytes) >> 20), 0;
  printf("\"launch_us\": %.3f, \"device_mib\": %zu, ", launch_time(out), (total_bytes - free_bytes) >> 20);
  printf("\"first_write_ms\": %.5f}\n", first_write_time());
}
