// Sorts a window of each row, which a lambda of yours gives, under a Thrust execution policy.
#pragma once

#include <thrust/execution_policy.h>
#include <thrust/for_each.h>
#include <thrust/iterator/counting_iterator.h>

#include <cstdint>
#include <exception>
#include <stdexcept>
#include <type_traits>

#include "tvm_thrust/c_api.h"

struct __half;
struct __nv_bfloat16;

namespace tvm_thrust {

/// `count` contiguous rows of `length` elements. An output that is not wanted is `{}`.
template <class T>
struct Rows {
  T* data = nullptr;
  std::int64_t count = 0, length = 0;
};

template <class T>
Rows(T*, std::int64_t, std::int64_t) -> Rows<T>;

/// The part of a row that is sorted. It is clamped to the row.
struct Window {
  std::int64_t start, count;
};

enum class Order { kAscending, kDescending };

namespace detail {

template <class T>
TVMThrustRows describe(Rows<T> rows) {
  using Plain = std::remove_cv_t<T>;
  constexpr bool kIsFloat = std::is_floating_point_v<Plain> || std::is_same_v<Plain, __half>;
  constexpr bool kIsBrainFloat = std::is_same_v<Plain, __nv_bfloat16>;
  static_assert((std::is_integral_v<Plain> || kIsFloat || kIsBrainFloat) && sizeof(T) <= 8,
                "expected bool, an integer, __half, __nv_bfloat16, float or double");
  constexpr std::uint8_t kCode = std::is_same_v<Plain, bool> ? 6
                                 : kIsBrainFloat             ? 4
                                 : kIsFloat                  ? 2
                                                             : std::is_unsigned_v<Plain>;
  return {const_cast<Plain*>(rows.data), rows.count, rows.length, kCode, 8 * sizeof(T)};
}

template <class WindowOf>
struct StoreWindow {
  WindowOf window_of;
  std::int64_t *starts, *counts;

#ifdef __CUDACC__
#pragma nv_exec_check_disable
  __host__ __device__
#endif
      void operator()(std::int64_t row) const {
    if constexpr (const auto window = window_of(row); std::is_integral_v<decltype(window)>) {
      starts[row] = 0, counts[row] = window;
    } else {
      starts[row] = window.start, counts[row] = window.count;
    }
  }
};

/// Has the library sort, with `policy` to evaluate the lambda.
template <class Policy, class WindowOf>
void run(TVMThrustSort sort, const Policy& policy, const WindowOf& window_of) {
  struct State {
    const Policy& policy;
    const WindowOf& window_of;
    std::int64_t rows;
    mutable std::exception_ptr thrown;
  } state{policy, window_of, sort.keys.count, nullptr};
  sort.state = &state;
  sort.store_windows = [](const void* opaque, std::int64_t* starts, std::int64_t* counts) {
    const State& own = *static_cast<const State*>(opaque);
    try {
      thrust::for_each_n(own.policy, thrust::counting_iterator<std::int64_t>(0), own.rows,
                         StoreWindow<WindowOf>{own.window_of, starts, counts});
    } catch (...) {
      own.thrown = std::current_exception();
      return 1;
    }
    return 0;
  };
  const char* error = TVMThrustSortRows(&sort);
  if (state.thrown) std::rethrow_exception(state.thrown);
  if (error != nullptr) throw std::runtime_error(error);
}

}  // namespace detail

/// Stably sorts the window `window_of(row)` of each row of `keys`. The lambda returns a `Window`,
/// or just a count from column 0. An index is a column of `keys`, and NaN is the greatest key.
///
/// Outputs as long as the rows hold each sorted window where it lies, and the rest as it was.
/// Outputs of any other length k hold its first k, and then the index -1 and the type's worst
/// value.
///
/// Under a CUDA policy the memory and the lambda are the current device's, and the work goes to the
/// policy's stream. As in Thrust, `par` waits for it and `par_nosync` does not. Neither waits
/// during a graph capture. Throws `std::runtime_error` for bad arguments, before any output is
/// touched.
template <class Policy, class Key, class Index = std::int64_t, class WindowOf>
void sort_rows(const thrust::detail::execution_policy_base<Policy>& policy, Rows<Key> keys,
               Rows<std::remove_cv_t<Key>> values_out, Rows<Index> indices_out, WindowOf window_of,
               Order order = Order::kAscending) {
  TVMThrustSort sort{detail::describe(keys),
                     detail::describe(values_out),
                     detail::describe(indices_out),
                     order == Order::kDescending,
                     -1,
                     nullptr,
                     nullptr,
                     nullptr};
  Policy own = thrust::detail::derived_cast(policy);
#if THRUST_DEVICE_SYSTEM == THRUST_DEVICE_SYSTEM_CUDA
  if constexpr (std::is_base_of_v<thrust::cuda::execution_policy<Policy>, Policy>) {
#ifdef __CUDACC__
    const auto check = [](cudaError_t status) {
      thrust::cuda_cub::throw_on_error(status, "sort_rows");
    };
    const cudaStream_t stream = thrust::cuda_cub::stream(own);
    check(cudaGetDevice(&sort.device));
    sort.stream = stream;
    detail::run(sort, thrust::cuda::par_nosync.on(stream), window_of);
    cudaStreamCaptureStatus capture;
    check(cudaStreamIsCapturing(stream, &capture));
    if (capture == cudaStreamCaptureStatusNone) check(thrust::cuda_cub::synchronize_optional(own));
#else
    static_assert(sizeof(Policy) == 0, "a CUDA policy needs a CUDA compiler");
#endif
  } else
#endif
  {
    detail::run(sort, own, window_of);
  }
}

}  // namespace tvm_thrust
