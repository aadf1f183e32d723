// Kernel-side form of the Rust crate's `JaggedArray`. Pass it by value.
#pragma once

#include "view.cuh"

namespace cuvet {

// Rows of different lengths. Use `const T` for read access.
template <class T>
struct Jagged {
  const Index* offsets;  // rows + 1 of them: row r owns values[offsets[r] .. offsets[r + 1]]
  // Appends tried per row, refused ones included: the host reads the capacity needed from it.
  unsigned long long* appends;
  T* values;
  Index rows;

  __host__ __device__ CUVET_INLINE Index capacity(Index row) const {
    detail::check_host_index(appends, 0, row, rows);
    return offsets[row + 1] - offsets[row];
  }

  // While other threads append to the row, this may count elements that are not yet stored.
  __host__ __device__ CUVET_INLINE Index size(Index row) const {
    detail::check_host_index(appends, 0, row, rows);
    const Index tried = static_cast<Index>(appends[row]), room = capacity(row);
    return tried < room ? tried : room;
  }

  // The row's present elements.
  __host__ __device__ CUVET_INLINE View<T> operator[](Index row) const {
    detail::check_host_index(appends, 0, row, rows);
    return View<T>{values + offsets[row], {size(row)}, {1}};
  }

  // Appends atomically. A full row refuses: nothing is stored, the result is false, and the
  // host's next look at the array is an error that gives the capacity needed.
  __device__ CUVET_INLINE bool push_back(Index row, const T& value) const {
    const Index slot = static_cast<Index>(atomicAdd(appends + row, 1ULL));
    if (slot >= capacity(row)) return false;
    values[offsets[row] + slot] = value;
    return true;
  }
};

}  // namespace cuvet
