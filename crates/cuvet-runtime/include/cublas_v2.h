// cuBLAS's common calls for real numbers. cuvet's runtime computes them on the CPU.
#pragma once
#pragma GCC system_header
#define CUBLAS_API_H_
#include "cuComplex.h"
#include "cuda_fp16.h"

#define CUBLAS_VER_MAJOR 13
#define CUBLAS_VERSION 130000

#define __CUVET_STATUSES(each)                                                                           \
  each(SUCCESS, 0) each(NOT_INITIALIZED, 1) each(ALLOC_FAILED, 3) each(INVALID_VALUE, 7)                 \
  each(ARCH_MISMATCH, 8) each(MAPPING_ERROR, 11) each(EXECUTION_FAILED, 13) each(INTERNAL_ERROR, 14)     \
  each(NOT_SUPPORTED, 15) each(LICENSE_ERROR, 16)
#define __CUVET_STATUS(name, number) CUBLAS_STATUS_##name = number,
#define __CUVET_STATUS_NAME(name, number) case number: return "CUBLAS_STATUS_" #name;
typedef enum { __CUVET_STATUSES(__CUVET_STATUS) } cublasStatus_t;

__CUVET_HOST const char* cublasGetStatusName(cublasStatus_t status) {
  switch (status) { __CUVET_STATUSES(__CUVET_STATUS_NAME) }
  return "unknown status";
}
#define cublasGetStatusString cublasGetStatusName

typedef struct cublasContext* cublasHandle_t;
typedef enum { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C } cublasOperation_t;
typedef enum { CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE } cublasPointerMode_t;
typedef enum {
  CUBLAS_DEFAULT_MATH, CUBLAS_TENSOR_OP_MATH, CUBLAS_PEDANTIC_MATH, CUBLAS_TF32_TENSOR_OP_MATH
} cublasMath_t;

#ifdef __cplusplus
extern "C" {
#endif

#define __CUVET_BLAS(name, ...) cublasStatus_t cublas##name(cublasHandle_t, __VA_ARGS__);
cublasStatus_t cublasCreate(cublasHandle_t*);
cublasStatus_t cublasDestroy(cublasHandle_t);
__CUVET_BLAS(SetStream, cudaStream_t) __CUVET_BLAS(GetStream, cudaStream_t*)
__CUVET_BLAS(SetPointerMode, cublasPointerMode_t) __CUVET_BLAS(GetPointerMode, cublasPointerMode_t*)
__CUVET_BLAS(SetMathMode, cublasMath_t) __CUVET_BLAS(GetMathMode, cublasMath_t*)

// An address is followed by its increment, or its leading dimension.
#define __CUVET_PRODUCT(_Tp) cublasOperation_t, cublasOperation_t, int, int, int, const _Tp*
#define __CUVET_BLAS_FOR(letter, small, _Tp)                                                                   \
  __CUVET_BLAS(letter##axpy, int, const _Tp*, const _Tp*, int, _Tp*, int)                                      \
  __CUVET_BLAS(letter##scal, int, const _Tp*, _Tp*, int)                                                       \
  __CUVET_BLAS(letter##copy, int, const _Tp*, int, _Tp*, int)                                                  \
  __CUVET_BLAS(letter##swap, int, _Tp*, int, _Tp*, int)                                                        \
  __CUVET_BLAS(letter##dot, int, const _Tp*, int, const _Tp*, int, _Tp*)                                       \
  __CUVET_BLAS(letter##nrm2, int, const _Tp*, int, _Tp*)                                                       \
  __CUVET_BLAS(letter##asum, int, const _Tp*, int, _Tp*)                                                       \
  __CUVET_BLAS(I##small##amax, int, const _Tp*, int, int*)                                                     \
  __CUVET_BLAS(letter##gemv, cublasOperation_t, int, int, const _Tp*, const _Tp*, int, const _Tp*, int,        \
               const _Tp*, _Tp*, int)                                                                          \
  __CUVET_BLAS(letter##ger, int, int, const _Tp*, const _Tp*, int, const _Tp*, int, _Tp*, int)                 \
  __CUVET_BLAS(letter##gemm, __CUVET_PRODUCT(_Tp), const _Tp*, int, const _Tp*, int, const _Tp*, _Tp*, int)    \
  __CUVET_BLAS(letter##gemmStridedBatched, __CUVET_PRODUCT(_Tp), const _Tp*, int, long long, const _Tp*, int,  \
               long long, const _Tp*, _Tp*, int, long long, int)                                               \
  __CUVET_BLAS(letter##gemmBatched, __CUVET_PRODUCT(_Tp), const _Tp* const*, int, const _Tp* const*, int,      \
               const _Tp*, _Tp* const*, int, int)                                                              \
  __CUVET_BLAS(letter##getrfBatched, int, _Tp* const*, int, int*, int*, int)
__CUVET_BLAS_FOR(S, s, float)
__CUVET_BLAS_FOR(D, d, double)

#ifdef __cplusplus
}
#endif

// These only copy.
__CUVET_HOST cublasStatus_t cublasSetMatrix(int rows, int columns, int size, const void* from, int from_stride, void* to,
                                            int to_stride) {
  if (rows < 0 || columns < 0 || size <= 0 || from_stride <= 0 || to_stride <= 0) return CUBLAS_STATUS_INVALID_VALUE;
  size_t bytes = size;
  cudaError_t error = from_stride == rows && to_stride == rows
                          ? cudaMemcpy(to, from, bytes * rows * columns, cudaMemcpyDefault)
                          : cudaMemcpy2D(to, bytes * to_stride, from, bytes * from_stride, bytes * rows, columns,
                                         cudaMemcpyDefault);
  return error ? CUBLAS_STATUS_MAPPING_ERROR : CUBLAS_STATUS_SUCCESS;
}
__CUVET_HOST cublasStatus_t cublasSetVector(int count, int size, const void* from, int from_step, void* to, int to_step) {
  return cublasSetMatrix(1, count, size, from, from_step, to, to_step);
}
#define cublasGetMatrix cublasSetMatrix
#define cublasGetVector cublasSetVector
