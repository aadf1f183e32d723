// The loans that one launch holds, however many views and nested members lead to each array.
#pragma once

#include <algorithm>
#include <unordered_map>

#include "loan.hpp"

namespace cuvet::detail {

class Borrower {
 public:
  // `outer` is that of a launch around this one, whose loans serve this one too.
  Borrower(Side side, RawStream stream, const Borrower* outer = nullptr)
      : side_(side), stream_(stream), outer_(outer) {}

  Side side() const noexcept { return side_; }
  RawStream stream() const noexcept { return stream_; }
  void end_loans() noexcept { loans_.clear(); }

  // Returns the array's first element.
  void* borrow(ViewSource source) {
    if (cuvet_loan* const loan = find(source)) return cuvet_loan_data(loan);
    // An array has one loan at a time to change it, so an earlier view's loan is replaced.
    void* earlier_data = nullptr;
    if (const auto earlier = loans_.find(source.array); earlier != loans_.end()) {
      const auto& [earlier_source, loan] = earlier->second;
      earlier_data = cuvet_loan_data(loan.get());
      source.bytes = std::max(source.bytes, earlier_source.bytes);
      if (earlier_source.intent == CUVET_WRITE) source.intent = CUVET_WRITE;
      loans_.erase(earlier);
    }
    LoanHandle loan = lend(source, side_, stream_);
    void* const data = cuvet_loan_data(loan.get());
    loans_.emplace(source.array, Entry{source, std::move(loan)});
    if (earlier_data && data != earlier_data) {
      throw Error(CUVET_ERROR_IN_USE, "another thread moved an array while it was being captured");
    }
    return data;
  }

 private:
  struct Entry {
    ViewSource source;
    LoanHandle loan;
  };

  // A loan that already serves `wanted`.
  cuvet_loan* find(const ViewSource& wanted) const noexcept {
    for (const Borrower* borrower = this; borrower; borrower = borrower->outer_) {
      if (borrower->side_ != side_ || borrower->stream_ != stream_) continue;
      const auto found = borrower->loans_.find(wanted.array);
      if (found == borrower->loans_.end()) continue;
      const auto& [source, loan] = found->second;
      const bool allows = source.intent == CUVET_WRITE || wanted.intent == CUVET_READ;
      if (allows && source.bytes >= wanted.bytes) return loan.get();
    }
    return nullptr;
  }

  Side side_;
  RawStream stream_;
  const Borrower* outer_;
  std::unordered_map<cuvet_array*, Entry> loans_;
};

}  // namespace cuvet::detail
