// `calls LIBRARY exact|short|freed` makes one call, with one operand that has exactly its documented
// size, is four bytes short of that, or has been freed. The line of each call is marked.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <cudnn.h>
#include <cufft.h>
#include <curand.h>
#include <cusolverDn.h>
#include <cusparse.h>
#include <nccl.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#define CHECK(call) \
  if (int status = (call)) std::printf("line %d: status %d\n", __LINE__, status), std::exit(1)

const float ONE = 1, ZERO = 0;
std::string fault;

float* floats(size_t count) {
  float* data;
  CHECK(cudaMalloc(&data, 4 * count));
  CHECK(cudaMemset(data, 0, 4 * count));
  return data;
}

float* subject(size_t count) {
  float* data = floats(count - (fault == "short"));
  if (fault == "freed") cudaFree(data);
  return data;
}

void blas() {
  cublasHandle_t handle;
  CHECK(cublasCreate(&handle));
  float *a = subject(2 * 700 + 15 * 40 + 33), *b = floats(16 * 8), *c = floats(3 * 33 * 8);
  CHECK(cublasSgemmStridedBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, 33, 8, 16, &ONE, a, 40, 700, b, 16, 0, &ZERO, c, 33, 33 * 8, 3));  // blas
}

void blas_lt() {
  cublasLtHandle_t handle;
  cublasLtMatmulDesc_t product;
  cublasLtMatrixLayout_t square;
  cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_BIAS;
  float *a = floats(36 * 36), *d = floats(36 * 36), *bias = subject(36);
  CHECK(cublasLtCreate(&handle));
  CHECK(cublasLtMatrixLayoutCreate(&square, CUDA_R_32F, 36, 36, 36));
  CHECK(cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  CHECK(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue));
  CHECK(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias, sizeof bias));
  CHECK(cublasLtMatmul(handle, product, &ONE, a, square, a, square, &ZERO, d, square, d, square, nullptr, nullptr, 0, 0));  // blas_lt
}

void normalization() {
  cudnnHandle_t handle;
  cudnnTensorDescriptor_t images, channels;
  CHECK(cudnnCreate(&handle));
  CHECK(cudnnCreateTensorDescriptor(&images));
  CHECK(cudnnCreateTensorDescriptor(&channels));
  CHECK(cudnnSetTensor4dDescriptor(images, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 2, 3, 5, 7));
  CHECK(cudnnDeriveBNTensorDescriptor(channels, images, CUDNN_BATCHNORM_SPATIAL));
  float *x = floats(210), *y = subject(210), *each = floats(3);
  CHECK(cudnnBatchNormalizationForwardInference(handle, CUDNN_BATCHNORM_SPATIAL, &ONE, &ZERO, images, x, images, y, channels, each, each, each, each, 1e-3));  // normalization
}

// A descriptor of cuDNN's backend API.
struct Backend {
  cudnnBackendDescriptor_t own;
  explicit Backend(cudnnBackendDescriptorType_t type) { CHECK(cudnnBackendCreateDescriptor(type, &own)); }
  template <class T> Backend set(cudnnBackendAttributeName_t name, cudnnBackendAttributeType_t type, std::vector<T> values) {
    CHECK(cudnnBackendSetAttribute(own, name, type, values.size(), values.data()));
    return *this;
  }
  Backend numbers(cudnnBackendAttributeName_t name, std::vector<int64_t> values) { return set(name, CUDNN_TYPE_INT64, values); }
  Backend part(cudnnBackendAttributeName_t name, Backend part) { return set<void*>(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, {part.own}); }
  Backend finished() {
    CHECK(cudnnBackendFinalize(own));
    return *this;
  }
};

Backend tensor(int64_t id, std::vector<int64_t> sizes) {
  return Backend(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set<cudnnDataType_t>(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, {CUDNN_DATA_FLOAT})
      .numbers(CUDNN_ATTR_TENSOR_DIMENSIONS, sizes)
      .numbers(CUDNN_ATTR_TENSOR_STRIDES, {sizes[1] * sizes[2] * sizes[3], sizes[2] * sizes[3], sizes[3], 1})
      .numbers(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
      .numbers(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {16})
      .finished();
}

void convolution() {
  cudnnHandle_t handle;
  CHECK(cudnnCreate(&handle));
  Backend filter = Backend(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set<cudnnDataType_t>(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, {CUDNN_DATA_FLOAT})
      .set<cudnnConvolutionMode_t>(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, {CUDNN_CROSS_CORRELATION})
      .numbers(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {2})
      .numbers(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, {0, 0})
      .numbers(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, {0, 0})
      .numbers(CUDNN_ATTR_CONVOLUTION_DILATIONS, {1, 1})
      .numbers(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, {1, 1})
      .finished();
  Backend operation = Backend(CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR)
      .part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, tensor(1, {1, 3, 9, 9}))
      .part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, tensor(2, {5, 3, 3, 3}))
      .part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y, tensor(3, {1, 5, 7, 7}))
      .part(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, filter)
      .set<float>(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA, CUDNN_TYPE_FLOAT, {1})
      .set<float>(CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_TYPE_FLOAT, {0})
      .finished();
  Backend graph = Backend(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
      .set<cudnnHandle_t>(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, {handle})
      .part(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation)
      .finished();
  Backend heuristic = Backend(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR)
      .part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
      .set<cudnnBackendHeurMode_t>(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, {CUDNN_HEUR_MODE_FALLBACK})
      .finished();
  std::vector<Backend> configurations;
  for (int count = 0; count < 16; ++count) configurations.emplace_back(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  int64_t count, workspace;
  CHECK(cudnnBackendGetAttribute(heuristic.own, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 16, &count, configurations.data()));
  for (Backend configuration : configurations) {
    Backend plan = Backend(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR)
        .set<cudnnHandle_t>(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, {handle})
        .part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration);
    if (cudnnBackendFinalize(plan.own)) continue;
    CHECK(cudnnBackendGetAttribute(plan.own, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1, &count, &workspace));
    Backend pack = Backend(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
        .numbers(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, {1, 2, 3})
        .set<void*>(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, {floats(workspace / 4 + 1)})
        .set<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, {floats(243), subject(135), floats(245)})
        .finished();
    CHECK(cudnnBackendExecute(handle, plan.own, pack.own));  // convolution
    return;
  }
  std::puts("no engine takes the convolution");
  std::exit(1);
}

void fft() {
  cufftHandle plan;
  CHECK(cufftPlan2d(&plan, 6, 10, CUFFT_R2C));
  float *input = floats(6 * 10), *output = subject(2 * 6 * 6);
  CHECK(cufftExecR2C(plan, input, (cufftComplex*)output));  // fft
}

void sparse() {
  cusparseHandle_t handle;
  cusparseSpMatDescr_t matrix;
  cusparseDnVecDescr_t x, y;
  size_t bytes;
  CHECK(cusparseCreate(&handle));
  float *indices = floats(9), *values = floats(9), *input = floats(11), *output = subject(13);
  CHECK(cusparseCreateCoo(&matrix, 13, 11, 9, indices, indices, values, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
  CHECK(cusparseCreateDnVec(&x, 11, input, CUDA_R_32F));
  CHECK(cusparseCreateDnVec(&y, 13, output, CUDA_R_32F));
  auto plain = CUSPARSE_OPERATION_NON_TRANSPOSE;
  CHECK(cusparseSpMV_bufferSize(handle, plain, &ONE, matrix, x, &ONE, y, CUDA_R_32F, CUSPARSE_SPMV_ALG_DEFAULT, &bytes));
  void* buffer = floats(bytes / 4 + 1);
  CHECK(cusparseSpMV(handle, plain, &ONE, matrix, x, &ONE, y, CUDA_R_32F, CUSPARSE_SPMV_ALG_DEFAULT, buffer));  // sparse
}

void solver() {
  cusolverDnHandle_t handle;
  int work_count, *info = (int*)floats(1);
  CHECK(cusolverDnCreate(&handle));
  float* a = subject(8 * 12 + 9);
  CHECK(cusolverDnSpotrf_bufferSize(handle, CUBLAS_FILL_MODE_LOWER, 9, a, 12, &work_count));
  float* work = floats(work_count + 1);
  CHECK(cusolverDnSpotrf(handle, CUBLAS_FILL_MODE_LOWER, 9, a, 12, work, work_count, info));  // solver
}

void random_numbers() {
  curandGenerator_t generator;
  CHECK(curandCreateGenerator(&generator, CURAND_RNG_PSEUDO_PHILOX4_32_10));
  float* output = subject(1001);
  CHECK(curandGenerateUniform(generator, output, 1001));  // random_numbers
}

void collective() {
  ncclComm_t communicator;
  CHECK(ncclCommInitAll(&communicator, 1, nullptr));
  float* data = subject(1001);
  CHECK(ncclAllReduce(data, data, 1001, ncclFloat, ncclSum, communicator, 0));  // collective
  CHECK(ncclCommDestroy(communicator));
}

int main(int, char** arguments) {
  fault = arguments[2];
  std::map<std::string, void (*)()> calls{
      {"blas", blas}, {"blas_lt", blas_lt}, {"normalization", normalization}, {"convolution", convolution}, {"fft", fft},
      {"sparse", sparse}, {"solver", solver}, {"random_numbers", random_numbers}, {"collective", collective}};
  calls.at(arguments[1])();
  CHECK(cudaDeviceSynchronize());
}
