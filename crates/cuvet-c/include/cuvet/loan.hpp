// An array's elements, on loan to the host or to kernels.
#pragma once

#include <type_traits>
#include <utility>

#include "cuvet.hpp"
#include "view.cuh"

namespace cuvet {

// As a default argument, the line that made the call. The trace gives it as the cause.
struct Caller : cuvet_caller {
  static Caller here(const char* file = __builtin_FILE(), unsigned line = __builtin_LINE()) {
    return {{file, line}};
  }
};

// Who wants the elements, and the stream for any move and for the kernels that use them.
template <Side side>
struct Place {
  RawStream stream;
};

inline Place<Side::host> on_host(RawStream stream = {}) { return {stream}; }
inline Place<Side::device> on_device(RawStream stream = {}) { return {stream}; }

namespace detail {

struct EndLoan {
  void operator()(cuvet_loan* loan) const noexcept { report(cuvet_loan_end(loan)); }
};

using LoanHandle = std::unique_ptr<cuvet_loan, EndLoan>;

// All that a loan is asked for with, except its place.
struct ViewSource {
  cuvet_array* array;
  cuvet_intent intent;
  std::size_t bytes;
  cuvet_caller caller;
};

inline LoanHandle lend(const ViewSource& source, Side side, RawStream stream,
                       std::size_t offset = 0) {
  return LoanHandle(call_for<cuvet_loan>(cuvet_array_lend, source.array, cuvet_side(side),
                                         source.intent, offset, source.bytes, stream,
                                         source.caller));
}

// The extents and strides of `shape`, over other elements.
template <class T, class U, int N>
View<T, N> with_data(const View<U, N>& shape, T* data) noexcept {
  View<T, N> view{data, {}, {}};
  for (int d = 0; d < N; ++d) {
    view.extents[d] = shape.extents[d];
    view.strides[d] = shape.strides[d];
  }
  return view;
}

}  // namespace detail

// Elements that can neither go stale nor be evicted while this lives. On the device's side, queue
// the work that uses them before it is destroyed; its stream must outlive it.
template <class T, Side side, int N = 1>
class Loan {
 public:
  template <class U>
  Loan(detail::LoanHandle handle, const View<U, N>& shape) noexcept
      : handle_(std::move(handle)),
        view_(detail::with_data(shape, static_cast<T*>(cuvet_loan_data(handle_.get())))) {}

  // The elements in the order in which they lie in memory.
  T* data() const noexcept { return view_.data; }
  std::size_t size() const noexcept { return view_.size(); }
  T* end() const noexcept { return begin() + size(); }

  T& operator[](std::size_t index) const noexcept {
    detail::check_host_index(data(), 0, Index(index), view_.size());
    return begin()[index];
  }

  T* begin() const noexcept {
    static_assert(side == Side::host, "the host cannot reach these elements: ask on_host()");
    return data();
  }

  // The element at one index per dimension.
  template <class... Indices>
  T& operator()(Indices... indices) const noexcept {
    static_assert(side == Side::host, "the host cannot reach these elements: ask on_host()");
    return view_(indices...);
  }

  // It is valid while the loan lasts. A loan also converts to it, as a kernel's argument.
  View<T, N> view() const noexcept { return view_; }
  operator View<T, N>() const noexcept { return view_; }

 private:
  detail::LoanHandle handle_;
  View<T, N> view_;
};

}  // namespace cuvet
