// Rows of different lengths, which kernels can append to. For files that are compiled as CUDA.
#pragma once

#include <algorithm>
#include <limits>
#include <string>
#include <vector>

#include "array.hpp"
#include "jagged.cuh"

namespace cuvet {

// Kernels tried to append more than fitted. JaggedArray::needed says how much.
class Overflow : public std::length_error {
  using length_error::length_error;
};

// Rows on loan. It converts to a kernel's Jagged<T> parameter.
template <class T, Side side = Side::device>
struct JaggedLoan {
  using Count = std::conditional_t<std::is_const_v<T> || side == Side::host,
                                   const unsigned long long, unsigned long long>;

  Loan<const Index, side> offsets;
  Loan<Count, side> appends;
  Loan<T, side> values;

  operator Jagged<T>() const noexcept {
    auto* counts = const_cast<unsigned long long*>(appends.data());
    return {offsets.data(), counts, values.data(), Index(appends.size())};
  }

  // A row's present elements.
  View<T> operator[](std::size_t row) const noexcept {
    static_assert(side == Side::host, "the host cannot reach these rows: ask on_host()");
    return Jagged<T>(*this)[row];
  }
};

// Three migrating arrays, however many rows it has.
template <class T>
class JaggedArray {
 public:
  using Sizes = std::vector<std::size_t>;
  // What a kernel takes.
  using Form = Jagged<T>;
  using ConstForm = Jagged<const T>;

  // Every row starts empty.
  JaggedArray(const Arrays& arrays, const std::string& name, const Sizes& capacities,
              Caller caller = Caller::here())
      : arrays_(arrays),
        name_(name),
        starts_(starts_of(capacities)),
        offsets_(arrays, name + ".offsets", starts_.size(), caller),
        appends_(arrays, name + ".sizes", capacities.size(), caller),
        values_(arrays, name + ".values", starts_.back(), caller) {
    std::copy(starts_.begin(), starts_.end(), offsets_.overwrite(on_host(), caller).begin());
  }

  // Rows that are full of zeros, and keep their sizes.
  static JaggedArray fixed(const Arrays& arrays, const std::string& name, const Sizes& sizes,
                           Caller caller = Caller::here()) {
    JaggedArray array(arrays, name, sizes, caller);
    std::copy(sizes.begin(), sizes.end(), array.appends_.overwrite(on_host(), caller).begin());
    array.is_fixed_ = true;
    return array;
  }

  // A fixed copy of `rows`.
  static JaggedArray copied(const Arrays& arrays, const std::string& name,
                            const std::vector<std::vector<T>>& rows,
                            Caller caller = Caller::here()) {
    Sizes sizes;
    for (const auto& row : rows) sizes.push_back(row.size());
    JaggedArray array = fixed(arrays, name, sizes, caller);
    const auto values = array.values_.overwrite(on_host(), caller);
    T* next = values.begin();
    for (const auto& row : rows) next = std::copy(row.begin(), row.end(), next);
    return array;
  }

  bool is_fixed() const noexcept { return is_fixed_; }
  std::size_t rows() const noexcept { return appends_.size(); }
  std::size_t capacity(std::size_t row) const { return starts_.at(row + 1) - starts_.at(row); }

  JaggedLoan<const T> read(Place<Side::device> at, Caller caller = Caller::here()) const {
    return {offsets_.read(at, caller), appends_.read(at, caller), values_.read(at, caller)};
  }

  JaggedLoan<T> write(Place<Side::device> at, Caller caller = Caller::here()) {
    return {offsets_.read(at, caller), appends_.write(at, caller), values_.write(at, caller)};
  }

  // These two throw as sizes does.
  JaggedLoan<const T, Side::host> read(Place<Side::host> at, Caller caller = Caller::here()) const {
    sizes(caller);
    return {offsets_.read(at, caller), appends_.read(at, caller), values_.read(at, caller)};
  }

  JaggedLoan<T, Side::host> write(Place<Side::host> at, Caller caller = Caller::here()) {
    sizes(caller);
    return {offsets_.read(at, caller), appends_.read(at, caller), values_.write(at, caller)};
  }

  // For a lambda to capture, as an Array's are.
  CapturedView<JaggedArray, Form> view(Caller caller = Caller::here()) { return {*this, caller}; }

  CapturedView<const JaggedArray, ConstForm> const_view(Caller caller = Caller::here()) const {
    return {*this, caller};
  }

  // What a nested array's loans and captured views call. Only kernels append.
  Form borrow(detail::Borrower& borrower, Caller caller) {
    if (borrower.side() == Side::device) appends_.borrow(borrower, caller);
    return form(values_.borrow(borrower, caller).data, borrower, caller);
  }

  ConstForm borrow(detail::Borrower& borrower, Caller caller) const {
    return form(values_.borrow(borrower, caller).data, borrower, caller);
  }

  // The capacity that each row would have needed for every append so far.
  Sizes needed(Caller caller = Caller::here()) const {
    const auto appends = appends_.read(on_host(), caller);
    return Sizes(appends.begin(), appends.end());
  }

  // Waits for the kernels that append, and throws Overflow if they were refused. No values move.
  Sizes sizes(Caller caller = Caller::here()) const {
    Sizes sizes = needed(caller);
    check_overflow(sizes.data());
    return sizes;
  }

  // A copy of every row. It throws as sizes does.
  std::vector<std::vector<T>> to_vectors(Caller caller = Caller::here()) const {
    const Sizes counts = sizes(caller);
    const auto values = values_.read(on_host(), caller);
    std::vector<std::vector<T>> copy;
    for (std::size_t row = 0; row < rows(); ++row) {
      const T* first = values.data() + starts_[row];
      copy.emplace_back(first, first + counts[row]);
    }
    return copy;
  }

  // Empties every row, and forgets refused appends.
  void clear(Caller caller = Caller::here()) {
    check_resizable();
    const auto appends = appends_.overwrite(on_host(), caller);
    std::fill(appends.begin(), appends.end(), 0);
  }

  // Gives each row at least this capacity. Rows keep their elements; refused appends are forgotten.
  void grow(Sizes capacities, Caller caller = Caller::here()) {
    check_resizable();
    if (capacities.size() != rows()) {
      throw Error(CUVET_ERROR_ARGUMENT, "\"" + name_ + "\" needs one capacity for each row");
    }
    for (std::size_t row = 0; row < rows(); ++row) {
      capacities[row] = std::max(capacities[row], capacity(row));
    }
    reshape(capacities, caller);
  }

  // Shrinks each row's capacity to its size, and frees the rest. It throws as sizes does.
  void compress(Caller caller = Caller::here()) {
    const Sizes capacities = sizes(caller);
    if (!is_fixed_) reshape(capacities, caller);
  }

  // Forgets refused appends, and keeps the elements that fitted.
  void dismiss_overflow(Caller caller = Caller::here()) {
    const auto appends = appends_.write(on_host(), caller);
    for (std::size_t row = 0; row < rows(); ++row) {
      appends[row] = std::min<std::size_t>(appends[row], capacity(row));
    }
  }

 private:
  template <class Element>
  Jagged<Element> form(Element* values, detail::Borrower& borrower, Caller caller) const {
    const auto* appends = appends_.borrow(borrower, caller).data;
    if (borrower.side() == Side::host) check_overflow(appends);
    const Index* offsets = offsets_.borrow(borrower, caller).data;
    return {offsets, const_cast<unsigned long long*>(appends), values, Index(rows())};
  }

  template <class Count>
  void check_overflow(const Count* appends) const {
    for (std::size_t row = 0; row < rows(); ++row) {
      if (appends[row] <= capacity(row)) continue;
      throw Overflow("appends to \"" + name_ + "\" were refused: row " + std::to_string(row) +
                     " has capacity " + std::to_string(capacity(row)) + " and needs " +
                     std::to_string(appends[row]));
    }
  }

  void check_resizable() const {
    if (!is_fixed_) return;
    throw Error(CUVET_ERROR_ARGUMENT, "the rows of \"" + name_ + "\" have fixed sizes");
  }

  // Each new capacity holds its row's elements. A failure leaves the array as it was.
  void reshape(const Sizes& capacities, Caller caller) {
    JaggedArray other(arrays_, name_, capacities, caller);
    {
      const auto appends = appends_.read(on_host(), caller);
      const auto values = values_.read(on_host(), caller);
      const auto new_appends = other.appends_.overwrite(on_host(), caller);
      const auto new_values = other.values_.overwrite(on_host(), caller);
      for (std::size_t row = 0; row < rows(); ++row) {
        new_appends[row] = std::min<std::size_t>(appends[row], capacity(row));
        std::copy_n(values.data() + starts_[row], new_appends[row],
                    new_values.data() + other.starts_[row]);
      }
    }
    *this = std::move(other);
  }

  static std::vector<Index> starts_of(const Sizes& capacities) {
    std::vector<Index> starts{0};
    for (const std::size_t capacity : capacities) {
      if (capacity > std::size_t(std::numeric_limits<Index>::max() - starts.back())) {
        throw OutOfMemory("the capacities add up to more than can be addressed");
      }
      starts.push_back(starts.back() + Index(capacity));
    }
    return starts;
  }

  Arrays arrays_;
  std::string name_;
  std::vector<Index> starts_;
  Array<Index> offsets_;
  Array<unsigned long long> appends_;
  Array<T> values_;
  bool is_fixed_ = false;
};

}  // namespace cuvet
