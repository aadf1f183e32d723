// Arrays with a copy on each side of the bus, which move when a stale copy is asked for.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>

#include "capture.hpp"
#include "loan.hpp"

namespace cuvet {

// Makes room for its arrays by moving idle ones home when device memory runs out.
class Arrays {
 public:
  enum Tracing { untraced, traced };

  // The host sees the arrays in `home`.
  explicit Arrays(const Device& device, Tracing tracing = untraced, Space home = Space::pinned)
      : handle_(detail::call_for<cuvet_arrays>(cuvet_arrays_create, device.get(), cuvet_space(home),
                                           tracing == traced),
                cuvet_arrays_destroy) {
    static const auto reporter = detail::index_reporter() =
        reinterpret_cast<detail::IndexReporter>(cuvet_index_reporter());
    static_cast<void>(reporter);
  }

  // The latest allocations, moves and frees, one a line.
  std::string events() const { return text(cuvet_arrays_events); }
  // A table of each array's moves and bounces.
  std::string summary() const { return text(cuvet_arrays_summary); }

  cuvet_arrays* get() const noexcept { return handle_.get(); }

 private:
  template <class Make>
  std::string text(Make make) const {
    using Text = std::unique_ptr<char, void (*)(char*)>;
    return Text(detail::call_for<char>(make, get()), cuvet_text_free).get();
  }

  std::shared_ptr<cuvet_arrays> handle_;
};

// The extents of one to six dimensions, and their order in memory.
template <int N>
class Layout {
 public:
  using Extents = std::array<std::size_t, N>;
  using Order = std::array<int, N>;

  // Row-major: the last dimension is contiguous.
  template <class... Sizes,
            class = std::enable_if_t<sizeof...(Sizes) == N &&
                                     (std::is_convertible_v<Sizes, std::size_t> && ...)>>
  Layout(Sizes... extents) : Layout(Extents{std::size_t(extents)...}, row_major()) {}

  // `order` lists the dimensions from the slowest in memory to the contiguous one.
  static Layout ordered(const Extents& extents, const Order& order) { return {extents, order}; }

  // The first dimension is contiguous.
  static Layout column_major(const Extents& extents) {
    Order order = row_major();
    std::reverse(order.begin(), order.end());
    return {extents, order};
  }

  // The extents and strides, with no data.
  const View<char, N>& shape() const noexcept { return shape_; }

 private:
  static Order row_major() noexcept {
    Order order;
    for (int d = 0; d < N; ++d) order[d] = d;
    return order;
  }

  Layout(const Extents& extents, const Order& order) : shape_{} {
    if (!std::is_permutation(order.begin(), order.end(), row_major().begin())) {
      throw Error(CUVET_ERROR_ARGUMENT, "a layout's order must list each dimension once");
    }
    std::size_t stride = 1;
    for (int position = N - 1; position >= 0; --position) {
      const std::size_t extent = extents[order[position]];
      if (extent > PTRDIFF_MAX / stride) {
        throw OutOfMemory("the extents give more elements than can be addressed");
      }
      shape_.extents[order[position]] = extent;
      shape_.strides[order[position]] = stride;
      stride *= std::max<std::size_t>(extent, 1);
    }
  }

  View<char, N> shape_;
};

// Some consecutive elements of an array with one dimension.
struct Range {
  std::size_t begin, end;
};

// There may be many loans to read, or one to change. Asking for another throws.
template <class T, int N = 1>
class Array {
  static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= 256);

 public:
  // What a kernel takes.
  using Form = View<T, N>;
  using ConstForm = View<const T, N>;

  // Every byte starts as zero. The layout may be given as its extents: `100`, or `{20, 30}`.
  Array(const Arrays& arrays, const std::string& name, const Layout<N>& layout,
        Caller caller = Caller::here())
      : shape_(layout.shape()),
        handle_(detail::call_for<cuvet_array>(cuvet_array_create, arrays.get(), name.c_str(),
                                              bytes(size()), caller),
                cuvet_array_destroy) {}

  std::size_t size() const noexcept { return shape_.size(); }
  std::size_t extent(int dimension) const noexcept { return shape_.extent(dimension); }

  // Keeps the elements below `size`, and adds zeros. Earlier views keep their extent.
  void resize(std::size_t size, Caller caller = Caller::here()) {
    static_assert(N == 1, "only an array with one dimension can be resized");
    detail::check(cuvet_array_resize(handle_.get(), bytes(size), caller));
    shape_.extents[0] = size;
  }

  // Other copies stay current.
  template <Side side>
  Loan<const T, side, N> read(Place<side> at, Caller caller = Caller::here()) const {
    return {detail::lend(source(CUVET_READ, caller), side, at.stream), shape_};
  }

  // Other copies go stale.
  template <Side side>
  Loan<T, side, N> write(Place<side> at, Caller caller = Caller::here()) {
    return {detail::lend(source(CUVET_WRITE, caller), side, at.stream), shape_};
  }

  // As write, but nothing moves in.
  template <Side side>
  Loan<T, side, N> overwrite(Place<side> at, Caller caller = Caller::here()) {
    return {detail::lend(source(CUVET_OVERWRITE, caller), side, at.stream), shape_};
  }

  // As those three, for a range. No other elements move or go stale.
  template <Side side>
  Loan<const T, side> read(Range range, Place<side> at, Caller caller = Caller::here()) const {
    return lend_range<const T>(range, at, CUVET_READ, caller);
  }

  template <Side side>
  Loan<T, side> write(Range range, Place<side> at, Caller caller = Caller::here()) {
    return lend_range<T>(range, at, CUVET_WRITE, caller);
  }

  template <Side side>
  Loan<T, side> overwrite(Range range, Place<side> at, Caller caller = Caller::here()) {
    return lend_range<T>(range, at, CUVET_OVERWRITE, caller);
  }

  // For a lambda to capture and write. Nothing moves until it is launched. The trace gives this
  // call as the cause.
  ArrayView<T, N> view(Caller caller = Caller::here()) {
    return {detail::with_data<T>(shape_, nullptr), source(CUVET_WRITE, caller)};
  }

  // For a lambda to capture and read.
  ArrayView<const T, N> const_view(Caller caller = Caller::here()) const {
    return {detail::with_data<const T>(shape_, nullptr), source(CUVET_READ, caller)};
  }

  // What a nested array's loans and captured views call.
  Form borrow(detail::Borrower& borrower, Caller caller) {
    return detail::with_data(shape_, static_cast<T*>(borrower.borrow(source(CUVET_WRITE, caller))));
  }

  ConstForm borrow(detail::Borrower& borrower, Caller caller) const {
    const void* const data = borrower.borrow(source(CUVET_READ, caller));
    return detail::with_data(shape_, static_cast<const T*>(data));
  }

 private:
  static std::size_t bytes(std::size_t count) {
    return count > SIZE_MAX / sizeof(T) ? SIZE_MAX : count * sizeof(T);
  }

  detail::ViewSource source(cuvet_intent intent, Caller caller) const {
    return {handle_.get(), intent, bytes(size()), caller};
  }

  template <class Element, Side side>
  Loan<Element, side> lend_range(Range range, Place<side> at, cuvet_intent intent,
                                 Caller caller) const {
    static_assert(N == 1, "only an array with one dimension has ranges");
    if (range.begin > range.end || range.end > size()) {
      throw Error(CUVET_ERROR_ARGUMENT, "the range from " + std::to_string(range.begin) + " to " +
                                            std::to_string(range.end) + " is not within " +
                                            std::to_string(size()) + " elements");
    }
    const std::size_t count = range.end - range.begin;
    const detail::ViewSource part{handle_.get(), intent, bytes(count), caller};
    return {detail::lend(part, side, at.stream, bytes(range.begin)), Layout<1>(count).shape()};
  }

  View<char, N> shape_;
  std::unique_ptr<cuvet_array, void (*)(cuvet_array*)> handle_;
};

}  // namespace cuvet
