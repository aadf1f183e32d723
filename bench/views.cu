// What the marks in a view's indexing cost natively: each kernel over cuvet::View, and over the same
// struct without them.
//
//     nvcc -O3 -arch=native -Icrates/cuvet/include bench/views.cu -o views && ./views
#include <algorithm>
#include <cstdio>
#include <cuvet/view.cuh>
#include <vector>

using cuvet::Index;

struct PlainView {
  float* data;
  Index extents[2], strides[2];

  __device__ float& operator()(Index i, Index j) const {
    return data[i * strides[0] + j * strides[1]];
  }
};

constexpr int side = 4096, depth = 256, rounds = 21;

template <class View>
__global__ void stencil(View from, View, View to) {
  const int i = blockIdx.y, j = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < 1 || j < 1 || i + 1 >= from.extents[0] || j + 1 >= from.extents[1]) return;
  to(i, j) = (from(i - 1, j) + from(i + 1, j) + from(i, j - 1) + from(i, j + 1)) / 4;
}

template <class View>
__global__ void product(View left, View right, View to) {
  const int i = blockIdx.y, j = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
  for (int k = 0; k < left.extents[1] / (side / depth); ++k) sum += left(i, k) * right(k, j);
  to(i, j) = sum;
}

template <class View>
__global__ void triad(View first, View second, View to) {
  for (Index j = threadIdx.x; j < to.extents[1] && blockIdx.x == 0; j += blockDim.x) {
    to(blockIdx.y, j) = first(blockIdx.y, j) + 2 * second(blockIdx.y, j);
  }
}

template <class View>
float milliseconds(void (*kernel)(View, View, View), float* data) {
  const auto part = [&](int n) { return View{data + n * side * side, {side, side}, {side, 1}}; };
  cudaEvent_t start, end;
  cudaEventCreate(&start), cudaEventCreate(&end);
  cudaEventRecord(start);
  kernel<<<dim3(side / 256, side), 256>>>(part(0), part(1), part(2));
  cudaEventRecord(end), cudaEventSynchronize(end);
  float time = 0;
  cudaEventElapsedTime(&time, start, end);
  cudaEventDestroy(start), cudaEventDestroy(end);
  return time;
}

template <class Marked, class Plain>
void compare(const char* name, Marked marked, Plain plain, float* data) {
  std::vector<float> ratios;
  for (int round = 0; round < rounds; ++round) {
    ratios.push_back(milliseconds(marked, data) / milliseconds(plain, data));
  }
  std::sort(ratios.begin(), ratios.end());
  std::printf("%s: %.3f of the time without marks\n", name, ratios[rounds / 2]);
}

int main() {
  using View = cuvet::View<float, 2>;
  const std::size_t bytes = 3 * sizeof(float) * side * side;
  float* data = nullptr;
  cudaMalloc(&data, bytes), cudaMemset(data, 0, bytes);
  compare("stencil", stencil<View>, stencil<PlainView>, data);
  compare("product", product<View>, product<PlainView>, data);
  compare("triad", triad<View>, triad<PlainView>, data);
  const cudaError_t error = cudaDeviceSynchronize();
  if (error) std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
  return error != cudaSuccess;
}
