// Linking, arrays, textures and compressible memory through the driver's own API.
#include <cuda.h>

#include "expect.h"

char PTX[] = R"(.version 7.0 .target sm_70 .address_size 64
.visible .entry fetch(.param .u64 texture, .param .u64 out) {
  .reg .b64 %rd<2>; .reg .f32 %f<5>;
  ld.param.u64 %rd0, [texture]; ld.param.u64 %rd1, [out]; mov.f32 %f4, 1.5;
  tex.2d.v4.f32.f32 {%f0, %f1, %f2, %f3}, [%rd0, {%f4, %f4}];
  st.f32 [%rd1], %f0; ret;
})";

CUfunction linked() {
  CUlinkState link;
  CUmodule module;
  CUfunction function;
  void* image;
  size_t size;
  int grid, block;
  EXPECT(!cuLinkCreate(0, nullptr, nullptr, &link));
  EXPECT(!cuLinkAddData(link, CU_JIT_INPUT_PTX, PTX, sizeof PTX, "fetch", 0, nullptr, nullptr));
  EXPECT(!cuLinkComplete(link, &image, &size) && !cuModuleLoadData(&module, image) && !cuLinkDestroy(link));
  EXPECT(!cuModuleGetFunction(&function, module, "fetch"));
  EXPECT(!cuOccupancyMaxPotentialBlockSize(&grid, &block, function, nullptr, 0, 64) && block == 64);
  return function;
}

void textures() {
  const float host[] = {1, 2, 3, 4};
  CUDA_ARRAY_DESCRIPTOR shape{2, 2, CU_AD_FORMAT_FLOAT, 1};
  CUDA_MEMCPY2D copy{};
  copy.srcMemoryType = CU_MEMORYTYPE_HOST, copy.srcHost = host, copy.dstMemoryType = CU_MEMORYTYPE_ARRAY;
  copy.srcPitch = copy.WidthInBytes = 8, copy.Height = 2;
  EXPECT(!cuArrayCreate(&copy.dstArray, &shape) && !cuMemcpy2D(&copy));
  CUDA_RESOURCE_DESC resource{CU_RESOURCE_TYPE_ARRAY};
  resource.res.array.hArray = copy.dstArray;
  CUDA_TEXTURE_DESC sampling{};
  CUtexObject texture;
  float* out;
  cudaMallocHost(&out, sizeof(float));
  void* arguments[] = {&texture, &out};
  EXPECT(!cuTexObjectCreate(&texture, &resource, &sampling, nullptr));
  EXPECT(!cuLaunchKernel(linked(), 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr) && !cuCtxSynchronize());
  EXPECT(*out == 4 && !cuTexObjectDestroy(texture) && !cuArrayDestroy(copy.dstArray));
}

void compression() {
  CUmemAllocationProp wanted{CU_MEM_ALLOCATION_TYPE_PINNED}, given{};
  wanted.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  wanted.allocFlags.compressionType = CU_MEM_ALLOCATION_COMP_GENERIC;
  CUmemGenericAllocationHandle handle;
  EXPECT(!cuMemCreate(&handle, 2 << 20, &wanted, 0) && !cuMemGetAllocationPropertiesFromHandle(&given, handle));
  EXPECT(given.allocFlags.compressionType == CU_MEM_ALLOCATION_COMP_GENERIC && !cuMemRelease(handle));
}

int main() {
  cudaFree(nullptr);
  textures();
  compression();
  return finish();
}
