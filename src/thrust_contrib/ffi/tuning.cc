// Lets Python read the thresholds, and lets tests and benchmarks steer and watch the choice of
// tiers. No call may be running while one is changed.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/function.h>

#include <utility>

#include "thrust_contrib/core/tunable.h"
#include "thrust_contrib/cpu/threads.h"

namespace thrust_contrib::ffi {
namespace {

namespace tf = tvm::ffi;

int64_t& tunable(const std::string& name) {
  if (!tunables.contains(name)) throw tf::Error("KeyError", name, "");
  return *tunables.at(name);
}

int64_t tuning_value(const std::string& name) {
  return constants.contains(name) ? constants.at(name) : tunable(name);
}

/// Returns what the threshold was.
int64_t override_tuning(const std::string& name, int64_t value) {
  return std::exchange(tunable(name), value);
}

/// One path at a time, or none for an empty name.
void switch_off(const std::string& path) { path_switched_off = path; }

/// Calls `work`, and returns what this thread's calls inside it traced.
tf::Array<tf::String> traced(tf::Function work) {
  struct Tracing {
    Tracing() { trace_events = &events; }
    ~Tracing() { trace_events = nullptr; }
    std::vector<std::string> events;
  } tracing;
  work();
  return std::vector<tf::String>(tracing.events.begin(), tracing.events.end());
}

}  // namespace
}  // namespace thrust_contrib::ffi

TVM_FFI_DLL_EXPORT_TYPED_FUNC(tuning_value, thrust_contrib::ffi::tuning_value)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(override_tuning, thrust_contrib::ffi::override_tuning)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(switch_off, thrust_contrib::ffi::switch_off)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(traced, thrust_contrib::ffi::traced)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(thread_count, thrust_contrib::cpu::thread_count)
