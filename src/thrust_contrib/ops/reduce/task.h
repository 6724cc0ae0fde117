// A reduction's checked arguments.
#pragma once

#include <cmath>
#include <functional>

#include "thrust_contrib/core/contexts.h"
#include "thrust_contrib/core/dtype.h"

namespace thrust_contrib {

/// Reduces the middle axis of an [outer, length, inner] tensor.
struct ReduceTask {
  enum Combine { kSum, kProduct, kMax };

  const void* in;
  DType type;
  int64_t outer, length, inner;
  void* out;
  DType out_type;
  Combine combine;
  double power = 0;    ///< If not zero, elements become |x|^power first. Floats only.
  double divisor = 1;  ///< Of the result. Floats only.

  struct Strides {
    int64_t outer, axis, inner;
    bool operator==(const Strides&) const = default;
  };
  Strides strides{};  ///< Of the input, if `is_strided`.
  bool is_strided = false;

  Strides dense_strides() const { return {length * inner, inner, 1}; }

  /// Calls `f(identity, combine, prepare)` with the operations as functions on `Sum`.
  TC_NO_EXEC_CHECK
  template <class Sum, class F>
  TC_HOST_DEVICE void with_operations(F&& f) const {
    const std::plus<> add;
    const std::identity same;
    if (combine == kProduct) return f(Sum{1}, std::multiplies<>{}, same);
    if constexpr (std::is_floating_point_v<Sum>) {
      const auto magnitude = [](Sum x) { return std::fabs(x); };
      const auto max_or_nan = [](Sum a, Sum b) { return a > b || a != a ? a : b; };
      if (combine == kMax) return f(Sum{0}, max_or_nan, magnitude);
      if (power == 1) return f(Sum{0}, add, magnitude);
      if (power == 2) return f(Sum{0}, add, [](Sum x) { return x * x; });
      if (power != 0) return f(Sum{0}, add, [p = Sum(power)](Sum x) { return raise(x, p); });
    }
    f(Sum{0}, add, same);
  }

  template <class Sum>
  TC_HOST_DEVICE void store(int64_t i, Sum sum) const {
    if (divisor != 1) sum /= static_cast<Sum>(divisor);
    with_result_of<Sum>(out_type, [&](auto zero) {
      static_cast<decltype(zero)*>(out)[i] = static_cast<decltype(zero)>(sum);
    });
  }

 private:
  /// Out of line, since unrolled loops would each copy its long body.
  template <class Sum>
  [[gnu::noinline]] TC_HOST_DEVICE static Sum raise(Sum x, Sum p) {
    return std::pow(std::fabs(x), p);
  }
};

TC_ON_EACH_DEVICE(void reduce(Context& context, const ReduceTask& task))

}  // namespace thrust_contrib
