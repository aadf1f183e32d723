// cuBLAS's calls, on small integers so that each result is exact.
#include <cublasXt.h>
#include <cublas_v2.h>

#include <vector>

#include "expect.h"

template <class T> T* upload(std::vector<T> values) {
  T* device;
  cudaMalloc(&device, values.size() * sizeof(T));
  cublasSetVector(values.size(), sizeof(T), values.data(), 1, device, 1);
  return device;
}

template <class T> bool holds(const T* device, std::vector<T> wanted) {
  std::vector<T> found(wanted.size());
  return !cublasGetVector(found.size(), sizeof(T), device, 1, found.data(), 1) && found == wanted;
}

void vectors(cublasHandle_t handle) {
  double *x = upload<double>({3, 9, -4}), *y = upload<double>({10, 20}), two = 2, result;
  int place;
  EXPECT(!cublasDnrm2(handle, 2, x, 2, &result) && result == 5);
  EXPECT(!cublasDasum(handle, 3, x, 1, &result) && result == 16);
  EXPECT(!cublasIdamax(handle, 2, x, 2, &place) && place == 2);
  EXPECT(!cublasDaxpy(handle, 2, &two, x, -2, y, 1) && holds(y, {2, 26}));
  EXPECT(!cublasDswap(handle, 2, x, 2, y, 1) && holds(x, {2, 9, 26}) && holds(y, {3, -4}));
  EXPECT(!cublasDcopy(handle, 2, y, 1, x, -1) && holds(x, {-4, 3, 26}));
  cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE);
  EXPECT(!cublasDdot(handle, 2, x, 1, y, 1, x + 2) && !cublasDscal(handle, 2, x + 2, y, 1) && holds(y, {-72, 96}));
  cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST);
}

void matrices(cublasHandle_t handle) {
  // 2 by 3, in columns that are 3 apart.
  float *a = upload<float>({1, 4, -1, 2, 5, -1, 3, 6}), *x = upload<float>({1, 10, 100});
  float *y = upload<float>({NAN, NAN, NAN, NAN}), one = 1, zero = 0;
  const cublasOperation_t as_is = CUBLAS_OP_N, turned = CUBLAS_OP_T;
  EXPECT(!cublasSgemv(handle, as_is, 2, 3, &one, a, 3, x, 1, &zero, y, 1) && holds(y, {321, 654}));
  EXPECT(!cublasSgemv(handle, turned, 2, 3, &one, a, 3, x, 1, &zero, y, 1) && holds(y, {41, 52, 63}));
  EXPECT(!cublasSgemm(handle, as_is, turned, 2, 2, 3, &one, a, 3, a, 3, &zero, y, 2) && holds(y, {14, 32, 32, 77}));
  EXPECT(!cublasSger(handle, 2, 2, &one, x, 1, x + 1, 1, y, 2) && holds(y, {24, 132, 132, 1077}));
  EXPECT(!cublasSgemmStridedBatched(handle, turned, as_is, 1, 1, 2, &one, a, 3, 3, x, 2, 0, &zero, y, 1, 1, 3));
  EXPECT(holds(y, {41, 52, 63}));
  float **as = upload<float*>({a + 6, a}), **xs = upload<float*>({x, x + 1}), **ys = upload<float*>({y, y + 1});
  EXPECT(!cublasSgemmBatched(handle, turned, as_is, 1, 1, 2, &one, as, 2, xs, 2, &one, ys, 1, 2) && holds(y, {104, 462}));
  EXPECT(cublasSgemm(handle, as_is, as_is, 2, 2, 2, &one, a, 1, a, 3, &zero, y, 2) == CUBLAS_STATUS_INVALID_VALUE);
}

void factors(cublasHandle_t handle) {
  double *regular = upload<double>({1, 4, 3, 8}), *singular = upload<double>({2, 1, 4, 2});
  double** both = upload<double*>({regular, singular});
  int *pivots = upload<int>({0, 0, 0, 0}), *info = upload<int>({9, 9});
  EXPECT(!cublasDgetrfBatched(handle, 2, both, 2, pivots, info, 2));
  EXPECT(holds(regular, {4, 0.25, 8, 1}) && holds(singular, {2, 0.5, 4, 0}));
  EXPECT(holds(pivots, {2, 2, 1, 2}) && holds(info, {0, 2}));
  float* unswapped = upload<float>({1, 4, 3, 8});
  EXPECT(!cublasSgetrfBatched(handle, 2, upload<float*>({unswapped}), 2, nullptr, info, 1));
  EXPECT(holds(unswapped, {1, 4, 3, -4}));
}

void matrices_on_the_host() {
  cublasXtHandle_t handle;
  int device = 0;
  EXPECT(!cublasXtCreate(&handle) && !cublasXtDeviceSelect(handle, 1, &device));
  float a[] = {1, 2, -1, 3, 4}, *b = upload<float>({10, 100}), c[] = {5, 6}, one = 1;
  EXPECT(!cublasXtSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 1, 2, &one, a, 3, b, 2, &one, c, 2));
  EXPECT(c[0] == 315 && c[1] == 426 && !cublasXtDestroy(handle));
}

int main() {
  cublasHandle_t handle;
  EXPECT(cublasCreate(&handle) == CUBLAS_STATUS_SUCCESS);
  vectors(handle);
  matrices(handle);
  factors(handle);
  matrices_on_the_host();
  EXPECT(!cublasDestroy(handle) && cublasSetStream(handle, 0) == CUBLAS_STATUS_NOT_INITIALIZED);
  return finish();
}
