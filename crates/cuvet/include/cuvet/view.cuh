// Kernel-side form of the Rust crate's `View`. Pass it by value.
#pragma once

// Host code may use views with no CUDA toolkit.
#if __has_include(<cuda_runtime.h>)
#include <cuda_runtime.h>
#define CUVET_HOST_DEVICE __host__ __device__
#else
#define CUVET_HOST_DEVICE
#endif

// `nodebug` gives an access made in here the caller's line in reports.
#ifdef __clang__
#define CUVET_INLINE inline __attribute__((always_inline, nodebug))
#elif defined(__CUDACC__)
#define CUVET_INLINE __forceinline__
#else
#define CUVET_INLINE inline
#endif

namespace cuvet {

using Index = long long;

namespace detail {

#ifndef __CUDACC_RTC__
// Takes a view's data, a dimension, an index outside it and its extent.
using IndexReporter = int (*)(const void*, unsigned, Index, Index);

// Null except under `cuvet run`, where making an Arrays sets it.
__attribute__((visibility("default"))) inline IndexReporter& index_reporter() {
  static IndexReporter reporter = nullptr;
  return reporter;
}
#endif

// Lets `cuvet run` check an index in host code. It does nothing in a kernel.
CUVET_HOST_DEVICE CUVET_INLINE void check_host_index(const volatile void* data, unsigned dimension,
                                                     Index index, Index extent) {
#if !defined(__CUDA_ARCH__) && (!defined(__OPTIMIZE__) || defined(CUVET_CHECK_HOST_INDICES))
  // Even a test that always passes keeps a loop from being vectorised.
  if ((index < 0 || index >= extent) && index_reporter()) {
    index_reporter()(const_cast<const void*>(data), dimension, index, extent);
  }
#else
  (void)data, (void)dimension, (void)index, (void)extent;
#endif
}

// Lets `cuvet run` check the indices from dimension D on.
template <int N, int D = 0>
struct IndexCheck {
  static CUVET_HOST_DEVICE CUVET_INLINE void of(const volatile void* data, const Index* at,
                                                const Index* extents) {
#if defined(__CUDA_ARCH__)
    // No machine code is made for this mark. The checker puts a comparison in its place.
    asm volatile("{ .reg .b64 cuvet_dimension_%3; mad.lo.s64 cuvet_dimension_%3, %0, %1, %2; }"
                 :
                 : "l"(at[D]), "l"(extents[D]), "l"(data), "n"(D));
#else
    check_host_index(data, D, at[D], extents[D]);
#endif
    IndexCheck<N, D + 1>::of(data, at, extents);
  }
};

template <int N>
struct IndexCheck<N, N> {
  static CUVET_HOST_DEVICE CUVET_INLINE void of(const volatile void*, const Index*,
                                                const Index*) {}
};

// Lets `cuvet run` check one index, if `is_used`. A mark's dimension must be a constant, so the
// other dimensions get marks that always pass. A branch could change how products round.
template <int N>
CUVET_HOST_DEVICE CUVET_INLINE void check_index(const volatile void* data, const Index* extents,
                                                int dimension, Index index, bool is_used = true) {
  Index at[N], limits[N];
  for (int d = 0; d < N; ++d) {
    const bool is_checked = is_used & (d == dimension);
    const Index extent = extents[d];
    at[d] = is_checked ? index : 0;
    limits[d] = is_checked ? extent : 1;
  }
  IndexCheck<N>::of(data, at, limits);
}

}  // namespace detail

// N dimensions over memory owned elsewhere. Use `const T` for a read-only view.
template <class T, int N = 1>
struct View {
  static_assert(N >= 1 && N <= 6, "a view has one to six dimensions");

  T* data;  // the element whose indices are all 0
  Index extents[N];
  Index strides[N];  // in elements

  CUVET_HOST_DEVICE CUVET_INLINE Index extent(int dimension) const { return extents[dimension]; }

  // The number of elements.
  CUVET_HOST_DEVICE CUVET_INLINE Index size() const {
    Index size = 1;
    for (int d = 0; d < N; ++d) size *= extents[d];
    return size;
  }

  // The element at one index per dimension. Only `cuvet run` checks the indices.
  template <class... Indices>
  CUVET_HOST_DEVICE CUVET_INLINE T& operator()(Indices... indices) const {
    static_assert(sizeof...(Indices) == N, "give one index per dimension");
    const Index at[N] = {static_cast<Index>(indices)...};
    detail::IndexCheck<N>::of(data, at, extents);
    Index offset = 0;
    for (int d = 0; d < N; ++d) offset += at[d] * strides[d];
    return data[offset];
  }

  // Every `step`th index of `begin` up to, and without, `end` along one dimension.
  CUVET_HOST_DEVICE CUVET_INLINE View slice(int dimension, Index begin, Index end,
                                            Index step = 1) const {
    const Index count = (end - begin + step - 1) / step;
    detail::check_index<N>(data, extents, dimension, begin, count > 0);
    detail::check_index<N>(data, extents, dimension, begin + (count - 1) * step, count > 1);
    View part = *this;
    part.data += begin * strides[dimension];
    part.extents[dimension] = count > 0 ? count : 0;
    part.strides[dimension] *= step;
    return part;
  }

  // The view with one dimension held at `index`.
  template <int Rest = N - 1>
  CUVET_HOST_DEVICE CUVET_INLINE View<T, Rest> fix(int dimension, Index index) const {
    static_assert(Rest == N - 1, "fixing an index removes one dimension");
    detail::check_index<N>(data, extents, dimension, index);
    View<T, Rest> part;
    part.data = data + index * strides[dimension];
    for (int d = 0; d < Rest; ++d) {
      part.extents[d] = d < dimension ? extents[d] : extents[d + 1];
      part.strides[d] = d < dimension ? strides[d] : strides[d + 1];
    }
    return part;
  }
};

}  // namespace cuvet
