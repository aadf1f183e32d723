// The host's time for one call into cuBLAS and cuBLASLt. Run it natively and under `cuvet run`.
//
// Under cuvet it also calls each function at its own address, which the checks do not see. The
// difference is their cost, measured in one process.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

// The best of many short batches, in microseconds. The first argument of `call` is the function.
template <class Function, class Call> void compare(const char* name, Function linked, Function own, Call call) {
  constexpr int CALLS = 100;
  double best[] = {1e9, 1e9};
  for (int batch = 0; batch < 400; ++batch) {
    cudaDeviceSynchronize();
    auto start = std::chrono::steady_clock::now();
    for (int count = 0; count < CALLS; ++count)
      if (call(batch % 2 ? own : linked)) return (void)std::printf("%s failed\n", name);
    std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    best[batch % 2] = std::min(best[batch % 2], time.count() / CALLS);
  }
  std::printf("%-16s%.2f us, %+.2f us over its own address\n", name, best[0], best[0] - best[1]);
}

// `dlsym` would give a checked function too.
template <class Function> Function own_address(const char* library, const char* name) {
  return (Function)dlvsym(dlopen(library, RTLD_NOW), name, library);
}

int main() {
  const float one = 1, zero = 0;
  const int n = 32;
  float *a, *c;
  cudaMalloc(&a, 4 * n * n);
  cudaMalloc(&c, 4 * n * n);
  cublasHandle_t blas;
  cublasCreate(&blas);
  char blas_file[32], light_file[32];
  std::sprintf(blas_file, "libcublas.so.%d", CUBLAS_VER_MAJOR);
  std::sprintf(light_file, "libcublasLt.so.%d", CUBLAS_VER_MAJOR);
  compare("cublasSgemm", &cublasSgemm, own_address<decltype(&cublasSgemm)>(blas_file, "cublasSgemm_v2"),
          [&](auto gemm) { return gemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a, n, a, n, &zero, c, n); });

  cublasLtHandle_t light;
  cublasLtMatmulDesc_t product;
  cublasLtMatrixLayout_t left, right, result;
  cublasLtCreate(&light);
  cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  for (auto* layout : {&left, &right, &result}) cublasLtMatrixLayoutCreate(layout, CUDA_R_32F, n, n, n);
  compare("cublasLtMatmul", &cublasLtMatmul, own_address<decltype(&cublasLtMatmul)>(light_file, "cublasLtMatmul"), [&](auto matmul) {
    return matmul(light, product, &one, a, left, a, right, &zero, c, result, c, result, nullptr, nullptr, 0, 0);
  });
}
