// A Kokkos plug-in that moves the arrays whose views a loop's lambda captures.
//
// Moves are queued on the legacy default stream, with which Kokkos's own streams synchronise. For an
// execution space made from a non-blocking stream, borrow the arrays on that stream, with `read` or
// `write`.
#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>

#include "array.hpp"

namespace cuvet {

// Make one after Kokkos is initialised. While it lives, it stands in front of the callbacks that
// Kokkos makes around each loop, and passes them on to any profiling tool.
class KokkosPlugin {
 public:
  KokkosPlugin() {
    if (!Kokkos::is_initialized() || is_installed_) {
      throw Error(CUVET_ERROR_ARGUMENT, "make one KokkosPlugin, after Kokkos is initialised");
    }
    Events events = tool_ = Kokkos::Tools::Experimental::get_callbacks();
    events.begin_parallel_for = begin<&Events::begin_parallel_for>;
    events.begin_parallel_reduce = begin<&Events::begin_parallel_reduce>;
    events.begin_parallel_scan = begin<&Events::begin_parallel_scan>;
    events.end_parallel_for = end<&Events::end_parallel_for>;
    events.end_parallel_reduce = end<&Events::end_parallel_reduce>;
    events.end_parallel_scan = end<&Events::end_parallel_scan>;
    Kokkos::Tools::Experimental::set_callbacks(events);
    is_installed_ = true;
  }

  KokkosPlugin(const KokkosPlugin&) = delete;
  KokkosPlugin& operator=(const KokkosPlugin&) = delete;

  ~KokkosPlugin() {
    if (!Kokkos::is_finalized()) Kokkos::Tools::Experimental::set_callbacks(tool_);
    is_installed_ = false;
  }

 private:
  using Events = Kokkos::Tools::Experimental::EventSet;

  template <auto callback>
  static void begin(const char* name, std::uint32_t device, std::uint64_t* loop) {
    using namespace Kokkos::Tools::Experimental;
    if (tool_.*callback) (tool_.*callback)(name, device, loop);
    detail::begin_launch(identifier_from_devid(device).type == DeviceType::Cuda);
  }

  template <auto callback>
  static void end(std::uint64_t loop) {
    detail::end_launch();
    if (tool_.*callback) (tool_.*callback)(loop);
  }

  // Kokkos waits for the device around each loop that has a callback, unless it is told otherwise as
  // it starts. A profiling tool that it loads then gives its own answer.
  static bool decline_fences() {
    using namespace Kokkos::Tools::Experimental;
    set_request_tool_settings_callback(
        [](std::uint32_t, ToolSettings* settings) { settings->requires_global_fencing = false; });
    return true;
  }

  static inline const bool has_declined_fences_ = decline_fences();
  static inline Events tool_{};
  static inline bool is_installed_ = false;
};

}  // namespace cuvet
