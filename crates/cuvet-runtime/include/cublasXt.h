// cuBLASXt's products, whose matrices may be on the host. Each is one product of cuBLAS on the current device.
#pragma once
#pragma GCC system_header
#include "cublas_v2.h"

typedef struct cublasXtContext* cublasXtHandle_t;

__CUVET_HOST cublasStatus_t cublasXtCreate(cublasXtHandle_t* handle) { return cublasCreate((cublasHandle_t*)handle); }
__CUVET_HOST cublasStatus_t cublasXtDestroy(cublasXtHandle_t handle) { return cublasDestroy((cublasHandle_t)handle); }

// Devices and tiles only share out the work, so these check their arguments and no more.
__CUVET_HOST cublasStatus_t cublasXtDeviceSelect(cublasXtHandle_t handle, int count, int* devices) {
  int __present = 0;
  if (!handle || cudaGetDeviceCount(&__present)) return CUBLAS_STATUS_NOT_INITIALIZED;
  for (int __i = 0; __i < count; __i++)
    if (devices[__i] < 0 || devices[__i] >= __present) return CUBLAS_STATUS_INVALID_VALUE;
  return count > 0 ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}
__CUVET_HOST cublasStatus_t cublasXtSetBlockDim(cublasXtHandle_t handle, int size) {
  if (!handle) return CUBLAS_STATUS_NOT_INITIALIZED;
  return size > 0 ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

#ifdef __cplusplus
extern "C" {
#endif
#define __CUVET_XT_PRODUCT(name, _Tp)                                                                              \
  cublasStatus_t name(cublasXtHandle_t, cublasOperation_t, cublasOperation_t, size_t, size_t, size_t, const _Tp*,  \
                      const _Tp*, size_t, const _Tp*, size_t, const _Tp*, _Tp*, size_t);
__CUVET_XT_PRODUCT(cublasXtSgemm, float)
__CUVET_XT_PRODUCT(cublasXtDgemm, double)
#ifdef __cplusplus
}
#endif
