// Splits a range of values into bins, from the greatest down.
#pragma once

#include "thrust_contrib/ops/sample/weights.h"

namespace thrust_contrib::cuda {

/// The values from `low` to `high`, both included.
struct Range {
  float low, high;

  __device__ bool holds(float value) const { return value >= low && value <= high; }
};

/// `high` is in the middle of bin 0. Bins of equal width suit logits. Bins of equally many rungs
/// suit probabilities, and close in on any value within four rounds.
template <uint32_t kCount>
class Bins {
 public:
  __device__ Bins(Range range, bool by_value) : range_(range) {
    slope_ = __fdividef(kCount - 1, range.high - range.low);
    by_value_ = by_value && slope_ > 0 && slope_ < 0x1p100f;
    if (!by_value_) slope_ = fminf(1, __fdividef(kCount - 1, rungs_down(range.low)));
  }

  /// Calls `f(bin_of)`. Values well outside the range get the bin `kCount`, which saves a branch.
  template <class F>
  __device__ __forceinline__ void with_function(F f) const {
    if (by_value_) return f([&](float value) { return bin_at(range_.high - value); });
    f([&](float value) { return bin_at(rungs_down(value)); });
  }

  __device__ uint32_t operator()(float value) const {
    return bin_at(by_value_ ? range_.high - value : rungs_down(value));
  }

  /// The value at a bin, or part of the way to the next.
  __device__ float value(float bin) const {
    const float depth = fmaxf(__fdividef(bin, slope_), 0);
    if (by_value_) return fmaxf(range_.high - depth, range_.low);
    return value_at(uint32_t(rung_of(range_.high)) -
                    min(__float2uint_rn(depth), rungs_down(range_.low)));
  }

  /// About the values in bins `first` to `last`.
  __device__ Range values(uint32_t first, uint32_t last) const {
    // Just under a half, so that a bin of one rung leaves out its neighbours.
    constexpr float kHalf = 0.499f;
    return {last + 1 == kCount ? range_.low : value(last + kHalf), value(first - kHalf)};
  }

 private:
  /// Adding 2^23 rounds to an integer, and leaves that in the low bits.
  __device__ uint32_t bin_at(float depth) const {
    return min(bit_cast<uint32_t>(fmaf(depth, slope_, 0x1p23f)) - bit_cast<uint32_t>(0x1p23f),
               kCount);
  }

  __device__ uint32_t rungs_down(float value) const {
    return uint32_t(rung_of(range_.high)) - rung_of(value);
  }

  Range range_;
  float slope_;
  bool by_value_;
};

}  // namespace thrust_contrib::cuda
