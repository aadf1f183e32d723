// Arrays of arrays, which move as one and reach a kernel as one argument.
#pragma once

#include <cstring>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "array.hpp"

namespace cuvet {

// Every member of a nested array, on loan to one side. It converts to a kernel's parameter.
template <class Form, Side side>
class NestedLoan {
 public:
  template <class Nested>
  NestedLoan(Nested& nested, Place<side> at, Caller caller)
      : borrower_(side, at.stream), view_(nested.borrow(borrower_, caller)) {}

  std::size_t size() const noexcept { return view_.size(); }

  const auto& operator[](std::size_t member) const noexcept {
    static_assert(side == Side::host, "the host cannot reach these members: ask on_host()");
    return view_(member);
  }

  // It is valid while the loan lasts.
  Form view() const noexcept { return view_; }
  operator Form() const noexcept { return view_; }

 private:
  detail::Borrower borrower_;
  Form view_;
};

// Its members are all Array, all JaggedArray or all NestedArray. A kernel takes it as a
// `View<const M>`, where M is a member's own form, such as `View<float, 2>` or `Jagged<const int>`.
template <class Member>
class NestedArray {
 public:
  using Form = View<const typename Member::Form>;
  using ConstForm = View<const typename Member::ConstForm>;

  NestedArray(const Arrays& arrays, const std::string& name, std::vector<Member> members = {},
              Caller caller = Caller::here())
      : members_(std::move(members)), tables_(new Tables{{}, {}, {}, {arrays, name, 0, caller}}) {}

  // It must not change while the nested array is lent.
  std::vector<Member>& members() noexcept { return members_; }
  const std::vector<Member>& members() const noexcept { return members_; }

  std::size_t size() const noexcept { return members_.size(); }
  Member& operator[](std::size_t member) { return members_.at(member); }
  const Member& operator[](std::size_t member) const { return members_.at(member); }

  template <Side side>
  NestedLoan<ConstForm, side> read(Place<side> at, Caller caller = Caller::here()) const {
    return {*this, at, caller};
  }

  template <Side side>
  NestedLoan<Form, side> write(Place<side> at, Caller caller = Caller::here()) {
    return {*this, at, caller};
  }

  // For a lambda to capture, as an Array's are.
  CapturedView<NestedArray, Form> view(Caller caller = Caller::here()) { return {*this, caller}; }

  CapturedView<const NestedArray, ConstForm> const_view(Caller caller = Caller::here()) const {
    return {*this, caller};
  }

  // What loans and captured views call.
  Form borrow(detail::Borrower& borrower, Caller caller) {
    return borrow_all<typename Member::Form>(members_, borrower, caller);
  }

  ConstForm borrow(detail::Borrower& borrower, Caller caller) const {
    return borrow_all<typename Member::ConstForm>(members_, borrower, caller);
  }

 private:
  using Bytes = std::vector<unsigned char>;

  // The members' forms on each side. They are written only when a member has moved in memory.
  struct Tables {
    std::mutex mutex;
    Bytes on_host, on_device;
    Array<unsigned char> for_kernels;
  };

  template <class MemberForm, class Members>
  View<const MemberForm> borrow_all(Members& members, detail::Borrower& borrower,
                                    Caller caller) const {
    Bytes forms(members.size() * sizeof(MemberForm));
    for (std::size_t index = 0; index < members.size(); ++index) {
      const MemberForm form = members[index].borrow(borrower, caller);
      std::memcpy(&forms[index * sizeof form], &form, sizeof form);
    }
    const void* const table = table_of(std::move(forms), borrower, caller);
    return {static_cast<const MemberForm*>(table), {Index(members.size())}, {1}};
  }

  const void* table_of(Bytes forms, detail::Borrower& borrower, Caller caller) const {
    const std::lock_guard<std::mutex> lock(tables_->mutex);
    if (borrower.side() == Side::host) {
      if (forms != tables_->on_host) tables_->on_host = std::move(forms);
      return tables_->on_host.data();
    }
    Array<unsigned char>& table = tables_->for_kernels;
    if (forms != tables_->on_device) {
      table.resize(forms.size(), caller);
      tables_->on_device.clear();
      const auto loan = table.overwrite(on_host(borrower.stream()), caller);
      std::copy(forms.begin(), forms.end(), loan.begin());
      tables_->on_device = std::move(forms);
    }
    return std::as_const(table).borrow(borrower, caller).data;
  }

  std::vector<Member> members_;
  std::unique_ptr<Tables> tables_;
};

}  // namespace cuvet
