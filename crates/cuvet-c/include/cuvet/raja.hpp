// A RAJA plug-in that moves the arrays whose views a loop's lambda captures. Include it in any one
// or more files of a program.
//
// Moves are queued on the legacy default stream, with which RAJA's own streams synchronise. For a
// resource made from a non-blocking stream, borrow the arrays on that stream, with `read` or `write`.
#pragma once

#include <RAJA/util/PluginStrategy.hpp>

#include "array.hpp"

namespace cuvet {

class RajaPlugin : public RAJA::util::PluginStrategy {
 public:
  void preCapture(const RAJA::util::PluginContext& context) override {
    detail::begin_launch(context.platform == RAJA::Platform::cuda);
  }

  void postCapture(const RAJA::util::PluginContext&) override { detail::launches().back()->stop(); }
  void postLaunch(const RAJA::util::PluginContext&) override { detail::end_launch(); }
};

namespace detail {
inline RAJA::util::PluginRegistry::add<RajaPlugin> raja_plugin("cuvet", "Moves captured arrays");
}

}  // namespace cuvet
