// How a scan's elements reach its sums. One thread adds up each row or column from its start, so
// the order never changes. A serial float32 sum drifts far more than CUDA's tree does, so floats
// add up in double.
#pragma once

#include "thrust_contrib/core/dtype.h"
#include "thrust_contrib/core/tunable.h"

namespace thrust_contrib::cpu {

/// Most types are converted through a buffer of this many elements.
inline constexpr int64_t kBufferSize = 1024;

/// Types as wide as the sums need no conversion, and float32 is common enough for loops of its own.
inline bool skips_buffer(DType in, DType out) {
  return in == out && (in.bytes == 8 || in == kFloat32) && is_on("scan-unbuffered");
}

/// Calls `f(T)` for a `type` that skips the buffer.
template <class Sum, class F>
void with_unbuffered_type(DType type, const F& f) {
  if constexpr (std::is_same_v<Sum, double>) {
    if (type == kFloat32) return f(float{});
  }
  f(Sum{});
}

}  // namespace thrust_contrib::cpu
