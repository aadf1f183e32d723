// Views that a lambda captures by value, and that move their array's data when it is launched.
//
// A launcher copies its lambda, and so the views in it. While a Capture lives, each such copy borrows
// its array on the Capture's side. raja.hpp and kokkos.hpp make one around each of their launches.
#pragma once

#include <memory>
#include <vector>

#include "borrower.hpp"

namespace cuvet {

// While it lives, views that are copied on this thread point to current data on its side. Their
// arrays stay lent until it is destroyed, so queue the kernels before that.
class Capture {
 public:
  template <Side side>
  explicit Capture(Place<side> at)
      : outer_(innermost()), borrower_(side, at.stream, outer_ ? &outer_->borrower_ : nullptr) {
    innermost() = this;
  }

  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture() { innermost() = outer_; }

  // Later copies of views are plain copies. The loans go on.
  void stop() noexcept { is_active_ = false; }

  // What a view's copy calls. If a Capture is active, `borrow` is given its Borrower.
  template <class Borrow>
  static void resolve(Borrow borrow) {
    Capture* const capture = innermost();
    if (!capture || !capture->is_active_) return;
    try {
      borrow(capture->borrower_);
    } catch (...) {
      // The launch is abandoned, and a plug-in is not told that it is.
      capture->stop();
      capture->borrower_.end_loans();
      throw;
    }
  }

 private:
  static Capture*& innermost() noexcept {
    static thread_local Capture* capture = nullptr;
    return capture;
  }

  Capture* outer_;
  detail::Borrower borrower_;
  bool is_active_ = true;
};

namespace detail {

// The Captures that plug-ins have begun on this thread. A loop's body may start another loop.
inline std::vector<std::unique_ptr<Capture>>& launches() {
  static thread_local std::vector<std::unique_ptr<Capture>> launches;
  return launches;
}

inline void begin_launch(bool is_on_device) {
  launches().push_back(is_on_device ? std::make_unique<Capture>(on_device())
                                    : std::make_unique<Capture>(on_host()));
}

inline void end_launch() noexcept {
  if (!launches().empty()) launches().pop_back();
}

}  // namespace detail

// From Array::view. It has no data until it is copied under a Capture, and must not outlive its
// array. Capturing a view of `const T` reads the array; capturing any other writes it.
template <class T, int N = 1>
class ArrayView : public View<T, N> {
 public:
  ArrayView() : View<T, N>{}, source_{} {}
  ArrayView(const View<T, N>& shape, detail::ViewSource source)
      : View<T, N>(shape), source_(source) {}

  CUVET_HOST_DEVICE ArrayView(const ArrayView& other) : View<T, N>(other), source_(other.source_) {
#ifndef __CUDA_ARCH__
    if (!source_.array) return;
    Capture::resolve([this](detail::Borrower& borrower) {
      this->data = static_cast<T*>(borrower.borrow(source_));
    });
#endif
  }

  // A view that only reads.
  template <class U, class = std::enable_if_t<std::is_same_v<const U, T> && !std::is_const_v<U>>>
  ArrayView(const ArrayView<U, N>& other)
      : View<T, N>(detail::with_data<T>(other, other.data)), source_(other.source_) {
    source_.intent = CUVET_READ;
  }

  ArrayView& operator=(const ArrayView&) = default;

  CUVET_HOST_DEVICE CUVET_INLINE T& operator[](Index index) const {
    static_assert(N == 1, "give one index per dimension, in parentheses");
    detail::IndexCheck<1>::of(this->data, &index, this->extents);
    return this->data[index];
  }

 private:
  template <class, int>
  friend class ArrayView;

  detail::ViewSource source_;
};

// As an ArrayView, from a jagged or nested array, which must not be moved while it lives. `Form` is
// what a kernel would take.
template <class Owner, class Form>
class CapturedView : public Form {
 public:
  CapturedView(Owner& owner, Caller caller) : Form{}, owner_(&owner), caller_(caller) {}

  CUVET_HOST_DEVICE CapturedView(const CapturedView& other)
      : Form(other), owner_(other.owner_), caller_(other.caller_) {
#ifndef __CUDA_ARCH__
    Capture::resolve([this](detail::Borrower& borrower) {
      static_cast<Form&>(*this) = owner_->borrow(borrower, caller_);
    });
#endif
  }

  CapturedView& operator=(const CapturedView&) = default;

 private:
  Owner* owner_;
  Caller caller_;
};

}  // namespace cuvet
