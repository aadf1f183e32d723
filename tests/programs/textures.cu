// Arrays, their copies, and each way of reading a texture or using a surface.
#include "expect.h"

template <class T> T* shared(int count) {
  T* pointer;
  cudaMallocHost(&pointer, count * sizeof(T));
  return pointer;
}

cudaTextureObject_t texture_of(cudaResourceDesc resource, cudaTextureDesc sampling = {}) {
  cudaTextureObject_t texture = 0;
  EXPECT(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr) == cudaSuccess);
  return texture;
}

template <class T> __global__ void fetch(cudaTextureObject_t texture, int index, T* out) {
  *out = tex1Dfetch<T>(texture, index);
}
__global__ void sample(cudaTextureObject_t texture, float x, float y, float* out) { *out = tex2D<float>(texture, x, y); }
__global__ void sample_volume(cudaTextureObject_t texture, bool is_layered, float* out) {
  *out = is_layered ? tex2DLayered<float>(texture, 1.5f, 0.5f, 1) : tex3D<float>(texture, 1.5f, 0.5f, 1.5f);
}

void linear_memory() {
  const short host[] = {1, -2, 32767, -32768};
  short* device;
  cudaMalloc(&device, sizeof host);
  cudaMemcpy(device, host, sizeof host, cudaMemcpyHostToDevice);
  cudaResourceDesc resource{cudaResourceTypeLinear};
  resource.res.linear = {device, cudaCreateChannelDesc<short2>(), sizeof host};
  cudaTextureDesc scaled{};
  scaled.readMode = cudaReadModeNormalizedFloat;
  short2* pairs = shared<short2>(2);
  float2* fractions = shared<float2>(1);
  fetch<<<1, 1>>>(texture_of(resource), 0, pairs);
  fetch<<<1, 1>>>(texture_of(resource), 2, pairs + 1);
  fetch<<<1, 1>>>(texture_of(resource, scaled), 1, fractions);
  cudaDeviceSynchronize();
  EXPECT(pairs[0].x == 1 && pairs[0].y == -2 && pairs[1].x == 0 && fractions->x == 1 && fractions->y == -1);
}

void filters_and_edges() {
  const float host[] = {0, 1, 2, 3, 10, 11, 12, 13};
  cudaChannelFormatDesc channels = cudaCreateChannelDesc<float>();
  cudaResourceDesc resource{cudaResourceTypeArray};
  cudaArray_t& array = resource.res.array.array;
  EXPECT(cudaMallocArray(&array, &channels, 4, 2) == cudaSuccess);
  EXPECT(cudaMemcpy2DToArray(array, 0, 0, host, 16, 16, 2, cudaMemcpyHostToDevice) == cudaSuccess);
  float wrapped[3], *out = shared<float>(1);
  EXPECT(cudaMemcpyFromArray(wrapped, array, 12, 0, sizeof wrapped, cudaMemcpyDeviceToHost) == cudaSuccess);
  EXPECT(wrapped[0] == 3 && wrapped[1] == 10 && wrapped[2] == 11);

  auto read = [&](cudaTextureAddressMode mode, cudaTextureFilterMode filter, float x, float y) {
    cudaTextureDesc sampling{{mode, mode, mode}, filter};
    sampling.normalizedCoords = 1;
    sampling.borderColor[0] = 7;
    cudaTextureObject_t texture = texture_of(resource, sampling);
    sample<<<1, 1>>>(texture, x, y, out);
    cudaDeviceSynchronize();
    cudaDestroyTextureObject(texture);
    return *out;
  };
  EXPECT(read(cudaAddressModeClamp, cudaFilterModePoint, 1.3f, 0.8f) == 13);
  EXPECT(read(cudaAddressModeWrap, cudaFilterModePoint, 1.3f, 0.8f) == 11);
  EXPECT(read(cudaAddressModeMirror, cudaFilterModePoint, 1.3f, 0.8f) == 12);
  EXPECT(read(cudaAddressModeBorder, cudaFilterModePoint, 1.3f, 0.8f) == 7);
  EXPECT(read(cudaAddressModeClamp, cudaFilterModeLinear, 0.4375f, 0.5f) == 6.25f);
  EXPECT(cudaFreeArray(array) == cudaSuccess);
}

void volumes(bool is_layered) {
  float host[] = {0, 1, 2, 3, 4, 5, 6, 7}, *out = shared<float>(1);
  cudaChannelFormatDesc channels = cudaCreateChannelDesc<float>();
  cudaMemcpy3DParms copy{};
  copy.srcPtr = make_cudaPitchedPtr(host, 8, 2, 2);
  copy.extent = make_cudaExtent(2, 2, 2);
  copy.kind = cudaMemcpyHostToDevice;
  EXPECT(cudaMalloc3DArray(&copy.dstArray, &channels, copy.extent, is_layered ? cudaArrayLayered : 0) == cudaSuccess);
  EXPECT(cudaMemcpy3D(&copy) == cudaSuccess);
  cudaResourceDesc resource{cudaResourceTypeArray};
  resource.res.array.array = copy.dstArray;
  sample_volume<<<1, 1>>>(texture_of(resource), is_layered, out);
  cudaDeviceSynchronize();
  EXPECT(*out == 5);
}

__global__ void sample_cube(cudaTextureObject_t texture, bool is_layered, float3 to, float* out) {
  *out = is_layered ? texCubemapLayered<float>(texture, to.x, to.y, to.z, 1) : texCubemap<float>(texture, to.x, to.y, to.z);
}

// Each face has 2 by 2 elements, which are numbered in the order of memory.
void cubes(bool is_layered) {
  float host[48], *out = shared<float>(1);
  for (int i = 0; i < 48; i++) host[i] = i;
  cudaChannelFormatDesc channels = cudaCreateChannelDesc<float>();
  cudaMemcpy3DParms copy{};
  copy.srcPtr = make_cudaPitchedPtr(host, 8, 2, 2);
  copy.extent = make_cudaExtent(2, 2, is_layered ? 12 : 6);
  copy.kind = cudaMemcpyHostToDevice;
  unsigned flags = cudaArrayCubemap | (is_layered ? cudaArrayLayered : 0);
  EXPECT(cudaMalloc3DArray(&copy.dstArray, &channels, copy.extent, flags) == cudaSuccess);
  EXPECT(cudaMemcpy3D(&copy) == cudaSuccess);
  cudaResourceDesc resource{cudaResourceTypeArray};
  resource.res.array.array = copy.dstArray;
  cudaTextureDesc sampling{};
  sampling.normalizedCoords = 1;
  cudaTextureObject_t texture = texture_of(resource, sampling);
  // Each points at the second element of its face.
  const float3 directions[] = {{4, 2, -2}, {-4, 2, 2}, {2, 4, -2}, {2, -4, 2}, {2, 2, 4}, {-2, 2, -4}};
  for (int face = 0; face < 6; face++) {
    sample_cube<<<1, 1>>>(texture, is_layered, directions[face], out);
    cudaDeviceSynchronize();
    EXPECT(*out == 24 * is_layered + 4 * face + 1);
  }
}

template <class T> __global__ void paint(cudaSurfaceObject_t surface, T value, T* out) {
  const int size = sizeof(T);
  surf2DLayeredwrite(value, surface, size, 0, 1);
  surf2DLayeredwrite(value, surface, 2 * size, 0, 0, cudaBoundaryModeZero);
  surf2DLayeredwrite(value, surface, 0, 7, 0, cudaBoundaryModeClamp);
  out[0] = surf2DLayeredread<T>(surface, size, 1, 1);
  surf2DLayeredread(out + 1, surface, -size, 0, 0, cudaBoundaryModeZero);
}

template <class T> void surfaces(T value, T other) {
  T host[8] = {}, wanted[8] = {}, *out = shared<T>(2);
  host[7] = wanted[7] = other;
  wanted[2] = wanted[5] = value;
  cudaChannelFormatDesc channels = cudaCreateChannelDesc<T>();
  cudaMemcpy3DParms copy{}, back{};
  copy.srcPtr = back.dstPtr = make_cudaPitchedPtr(host, 2 * sizeof(T), 2, 2);
  copy.extent = back.extent = make_cudaExtent(2, 2, 2);
  copy.kind = back.kind = cudaMemcpyDefault;
  cudaMalloc3DArray(&copy.dstArray, &channels, copy.extent, cudaArrayLayered | cudaArraySurfaceLoadStore);
  cudaMemcpy3D(&copy);
  cudaResourceDesc resource{cudaResourceTypeArray};
  back.srcArray = resource.res.array.array = copy.dstArray;
  cudaSurfaceObject_t surface;
  EXPECT(cudaCreateSurfaceObject(&surface, &resource) == cudaSuccess);
  paint<<<1, 1>>>(surface, value, out);
  EXPECT(cudaMemcpy3D(&back) == cudaSuccess && !memcmp(host, wanted, sizeof host));
  EXPECT(!memcmp(out, &other, sizeof(T)) && !memcmp(out + 1, wanted, sizeof(T)));
  EXPECT(cudaDestroySurfaceObject(surface) == cudaSuccess);
}

int main() {
  linear_memory();
  filters_and_edges();
  volumes(false);
  volumes(true);
  cubes(false);
  cubes(true);
  surfaces<unsigned char>(200, 3);
  surfaces<short>(-300, 4);
  surfaces<float>(1.5f, -2);
  surfaces<int2>({1, 2}, {3, 4});
  surfaces<float4>({1, 2, 3, 4}, {5, 6, 7, 8});
  return finish();
}
