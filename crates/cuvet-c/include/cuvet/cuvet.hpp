// Devices, streams, allocators, prefetch and advice, in C++17. It needs none of CUDA's headers.
#pragma once

#include <cstddef>
#include <cstdio>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>

#include "cuvet.h"

struct CUstream_st;

namespace cuvet {

// A cudaStream_t.
using RawStream = CUstream_st*;

enum class Select : cuvet_select {
  any = CUVET_SELECT_ANY,
  gpu = CUVET_SELECT_GPU,
  simulated = CUVET_SELECT_SIMULATED,
};

enum class Space : cuvet_space {
  host = CUVET_SPACE_HOST,
  pinned = CUVET_SPACE_PINNED,
  device = CUVET_SPACE_DEVICE,
  shared = CUVET_SPACE_SHARED,
};

enum class Side : cuvet_side { host = CUVET_SIDE_HOST, device = CUVET_SIDE_DEVICE };

enum class Outcome : cuvet_outcome {
  moved = CUVET_MOVED,
  already_there = CUVET_ALREADY_THERE,
  does_not_apply = CUVET_DOES_NOT_APPLY,
  advised = CUVET_ADVISED,
};

// How shared memory will be used.
enum class Advice : cuvet_advice {
  read_mostly = CUVET_READ_MOSTLY,
  prefer_host = CUVET_PREFER_HOST,
  prefer_device = CUVET_PREFER_DEVICE,
  accessed_by_host = CUVET_ACCESSED_BY_HOST,
  accessed_by_device = CUVET_ACCESSED_BY_DEVICE,
};

// Any failure but a lack of memory.
class Error : public std::runtime_error {
 public:
  Error(cuvet_status status, const std::string& what) : runtime_error(what), status_(status) {}
  cuvet_status status() const noexcept { return status_; }

 private:
  cuvet_status status_;
};

// Its message says who holds the memory.
class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(const char* what) : what_(what) {}
  const char* what() const noexcept override { return what_.what(); }

 private:
  std::runtime_error what_;  // unlike a string, it is copied without throwing
};

namespace detail {

inline void check(cuvet_status status) {
  if (status == CUVET_ERROR_OUT_OF_MEMORY) throw OutOfMemory(cuvet_last_error());
  if (status != CUVET_OK) throw Error(status, cuvet_last_error());
}

// For a release, which must not throw. A failure after a fault, or at exit, has another cause,
// and is not printed.
inline void report(cuvet_status status) noexcept {
  if (status != CUVET_OK && status != CUVET_ERROR_FAULT && status != CUVET_ERROR_DRIVER) {
    std::fprintf(stderr, "cuvet: %s\n", cuvet_last_error());
  }
}

// Calls `make` with `arguments` and a place for its result.
template <class T, class Make, class... Arguments>
T* call_for(Make make, Arguments... arguments) {
  T* result;
  check(make(arguments..., &result));
  return result;
}

}  // namespace detail

// A device's primary context. Copies are the same device.
class Device {
 public:
  explicit Device(unsigned ordinal = 0, Select select = Select::any)
      : handle_(detail::call_for<cuvet_device>(cuvet_device_open, cuvet_select(select), ordinal),
                cuvet_device_close) {}

  void synchronize() const { detail::check(cuvet_device_synchronize(get())); }

  // Any of cuvet's memory may be asked to move. Where it cannot, no CUDA error is left behind.
  Outcome prefetch(const void* start, std::size_t bytes, Side to, RawStream stream = {}) const {
    cuvet_outcome outcome;
    detail::check(cuvet_prefetch(get(), start, bytes, cuvet_side(to), stream, &outcome));
    return Outcome(outcome);
  }

  // As prefetch, any of cuvet's memory may be given advice.
  Outcome advise(const void* start, std::size_t bytes, Advice advice) const {
    cuvet_outcome outcome;
    detail::check(cuvet_advise(get(), start, bytes, cuvet_advice(advice), &outcome));
    return Outcome(outcome);
  }

  cuvet_device* get() const noexcept { return handle_.get(); }

 private:
  std::shared_ptr<cuvet_device> handle_;
};

// A stream that cuvet may come back to at any time. Its destructor waits for its work.
class Stream {
 public:
  explicit Stream(const Device& device)
      : device_(device), raw_(RawStream(detail::call_for<void>(cuvet_stream_create, device.get()))) {}

  // Adopts a stream, which must outlive this object.
  Stream(const Device& device, RawStream raw) : device_(device), raw_(raw) {
    detail::check(cuvet_stream_adopt(device.get(), raw));
  }

  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  ~Stream() { detail::report(cuvet_stream_release(device_.get(), raw_)); }

  // Promises that it never captures a graph, so that a pool need not ask the driver in each call.
  void assume_never_captured() const {
    detail::check(cuvet_stream_assume_never_captured(device_.get(), raw_));
  }

  void synchronize() const { detail::check(cuvet_stream_synchronize(device_.get(), raw_)); }
  operator RawStream() const noexcept { return raw_; }

 private:
  Device device_;
  RawStream raw_;
};

// Copies are the same allocator. The last one frees the blocks that are still live.
class Allocator {
 public:
  // Calls the driver, or the host's allocator, for each block.
  Allocator(const Device& device, Space space)
      : Allocator(detail::call_for<cuvet_allocator>(cuvet_allocator_create, device.get(),
                                                cuvet_space(space))) {}

  // The space that its blocks are really in.
  Space space() const noexcept { return Space(cuvet_allocator_space(get())); }

  // For use in the order of `stream`. An alignment of 0 is the default, 256.
  void* allocate(RawStream stream, std::size_t bytes, std::size_t alignment = 0,
                 const char* name = nullptr) const {
    return detail::call_for<void>(cuvet_allocate, get(), bytes, alignment, name, stream);
  }

  // Ready at once for the host and for every stream.
  void* allocate_sync(std::size_t bytes, std::size_t alignment = 0,
                      const char* name = nullptr) const {
    return detail::call_for<void>(cuvet_allocate_sync, get(), bytes, alignment, name);
  }

  // Frees after the work queued on `stream`.
  void deallocate(RawStream stream, void* block) const noexcept {
    detail::report(cuvet_free(get(), block, stream));
  }

  // Waits for the whole device, and then frees.
  void deallocate_sync(void* block) const noexcept {
    detail::report(cuvet_free_sync(get(), block));
  }

  cuvet_allocator* get() const noexcept { return handle_.get(); }
  bool operator==(const Allocator& other) const noexcept { return get() == other.get(); }
  bool operator!=(const Allocator& other) const noexcept { return get() != other.get(); }

 protected:
  explicit Allocator(cuvet_allocator* handle) : handle_(handle, cuvet_allocator_destroy) {}

 private:
  std::shared_ptr<cuvet_allocator> handle_;
};

// Device or pinned memory that is allocated and freed in stream order.
class Pool : public Allocator {
 public:
  // `limit` caps the bytes that it holds; 0 is no limit.
  Pool(const Device& device, const std::string& name, Space space = Space::device,
       std::uint64_t limit = 0)
      : Allocator(detail::call_for<cuvet_allocator>(cuvet_pool_create, device.get(), name.c_str(),
                                                cuvet_space(space), limit)) {}

  // A pool of device memory that works with CUDA IPC and peer access. It may hold more.
  static Pool exportable(const Device& device, const std::string& name, std::uint64_t limit = 0) {
    return Pool(detail::call_for<cuvet_allocator>(cuvet_pool_create_exportable, device.get(),
                                                  name.c_str(), limit));
  }

  // The pool must be exportable.
  cuvet_ipc_handle ipc_handle(void* block) const {
    cuvet_ipc_handle handle;
    detail::check(cuvet_pool_ipc_handle(get(), block, &handle));
    return handle;
  }

  // Lets the memory of captured graphs be reused. None of them may be running or launched again.
  void release_captured() const { detail::check(cuvet_pool_release_captured(get())); }

  // Makes the block's free follow `stream` too.
  void record_use(void* block, const Stream& stream) const {
    detail::check(cuvet_record_use(get(), block, RawStream(stream)));
  }

  cuvet_statistics statistics() const {
    cuvet_statistics now;
    detail::check(cuvet_pool_statistics(get(), &now));
    return now;
  }

  void trim(std::uint64_t keep = 0) const { detail::check(cuvet_pool_trim(get(), keep)); }

 private:
  explicit Pool(cuvet_allocator* handle) : Allocator(handle) {}
};

}  // namespace cuvet
