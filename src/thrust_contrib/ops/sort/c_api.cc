// Serves the installed header. It has the caller's lambda fill scratch, and calls a packed
// function.
#include "tvm_thrust/c_api.h"

#include <algorithm>

#include "thrust_contrib/ffi/registry.h"

namespace thrust_contrib::ffi {
namespace {

void sort_for_header(const TVMThrustSort& sort, Scratch& scratch, DLDevice device) {
  struct View : DLTensor {
    View(TVMThrustRows rows, DLDevice device)
        : DLTensor{rows.data, device, 2, {rows.code, rows.bits, 1}, extents, nullptr, 0},
          extents{rows.count, rows.length} {}

    AnyView if_wanted() {
      return data || extents[0] || extents[1] ? AnyView(static_cast<DLTensor*>(this)) : AnyView();
    }

    int64_t extents[2];
  };
  const int64_t rows = sort.keys.count;
  if (rows < 0 || rows > int64_t{1} << 48)
    fail(kValueError, "keys has ", rows, " rows, expected a possible size");
  int64_t* windows = scratch.take<int64_t>(2 * rows);
  if (sort.store_windows(sort.state, windows, windows + rows) != 0)
    fail(kRuntimeError, "the lambda failed");

  View keys(sort.keys, device), values(sort.values_out, device), indices(sort.indices_out, device);
  View starts({windows, rows, 1, kDLInt, 64}, device),
      counts({windows + rows, rows, 1, kDLInt, 64}, device);
  const bool is_topk = max(values.extents[1], indices.extents[1]) != sort.keys.length;
  std::vector<AnyView> arguments{static_cast<DLTensor*>(&keys),
                                 values.if_wanted(),
                                 indices.if_wanted(),
                                 !sort.descending,
                                 nullptr,
                                 counts.if_wanted(),
                                 starts.if_wanted()};
  if (is_topk) arguments.insert(arguments.end() - 1, /*pad=*/true);
  Any result;
  (*std::ranges::find(functions(), ours(is_topk ? "topk" : "sort"), &Function::name))(arguments,
                                                                                      &result);
}

}  // namespace
}  // namespace thrust_contrib::ffi

const char* TVMThrustSortRows(const TVMThrustSort* sort) {
  using namespace thrust_contrib;
  thread_local std::string message;
  try {
    if (sort->device < 0) {
      cpu::Context context(std::span<char>{});
      ffi::sort_for_header(*sort, context, {kDLCPU, 0});
      return nullptr;
    }
#ifdef TC_WITH_CUDA
    struct OnStream {
      explicit OnStream(const TVMThrustSort& sort) : device(sort.device) {
        TVMFFIEnvSetStream(kDLCUDA, device, sort.stream, &before);
      }
      ~OnStream() { TVMFFIEnvSetStream(kDLCUDA, device, before, nullptr); }
      int device;
      void* before = nullptr;
    };
    thrust_contrib::cuda::Context context(sort->device, sort->stream, {});
    const OnStream on_stream(*sort);
    ffi::sort_for_header(*sort, context, {kDLCUDA, sort->device});
    return nullptr;
#else
    return "tvm-thrust was built without CUDA. Reinstall it with nvcc on PATH and "
           "TVM_THRUST_CUDA=ON";
#endif
  } catch (const std::exception& error) {
    return (message = error.what()).c_str();
  }
}
