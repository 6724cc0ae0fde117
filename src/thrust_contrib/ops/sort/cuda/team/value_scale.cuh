// Guesses the ranks of float32 keys from their values.
//
// A float's key is nearly its logarithm. That spreads probabilities evenly, but crowds uniform or
// bell-shaped data into its top few octaves, which then costs a second counting pass. For such data
// the value is the better guess.
#pragma once

#include <cfloat>

#include "thrust_contrib/ops/sort/cuda/team/key_scale.cuh"

namespace thrust_contrib::cuda {

/// Every step is one correctly rounded operation that never falls, so results ascend with keys.
class ValueScale {
 public:
  static constexpr uint32_t kLargest = (1u << 23) - 1;

  /// Returns whether values suit the team's `count` keys better. Each thread passes one of its own
  /// as `sample`. The whole team calls this, and gets one answer.
  __device__ __forceinline__ bool fit(const KeyScale<uint32_t>& keys, uint32_t sample, Team team,
                                      uint32_t count) {
    // Within two octaves, keys are as good as values.
    if (keys.largest >> 24 == 0) return false;
    const float low = value_of(keys.lower_offset),
                high = value_of(keys.upper_offset + keys.largest);
    const float width = high - low;
    // The gap that `keys` closes is that between the two signs, so half of it is a magnitude.
    const float nearest_zero = low < 0 && high > 0
                                   ? bit_cast<float>((keys.upper_offset - keys.lower_offset) / 2)
                                   : fminf(fabsf(low), fabsf(high));
    // Even values come within about width / count of zero. Much nearer ones suggest a cluster.
    const bool is_even = nearest_zero * (kZeroMargin * count) >= width;
    if (!(is_even && width > 0x1p-100f && width < 0x1p100f)) return false;

    // These map the values onto [-1, 1], less a margin for rounding.
    slope_ = __fdividef(2 * kMargin, width), offset_ = -(low + high) / 2 * slope_;
    const bool is_outer = fabsf(fmaf(value_of(sample), slope_, offset_)) > 0.5f;
    const float outer_share = __fdividef(team.count(is_outer), team.size);
    if (outer_share >= kMostOuterShare) return false;

    // Uniform data has half of its values in the outer half, and needs no bend.
    const float bend = fminf(fmaxf(0.52f - outer_share, 0x1p-6f), kBellBend);
    slope_ *= bend, offset_ *= bend;
    restore_ = __fdividef(1, 1 - bend);
    finish_ = __fdividef(0.5f * kMargin, bend * (1 - bend)) * FLT_MIN;
    return true;
  }

  /// In [0, kLargest].
  __device__ uint32_t operator()(uint32_t key) const {
    const float bent = bend(bend(fmaf(value_of(key), slope_, offset_)) * restore_);
    // The sum is subnormal, and the bits of such a float are its value in fixed point.
    return bit_cast<uint32_t>(fmaf(bent, finish_, FLT_MIN / 2));
  }

 private:
  static constexpr float kMargin = 1 - 0x1p-12f;
  static constexpr float kZeroMargin = 256;
  /// With more in the outer half, the values are skewed or in clusters.
  static constexpr float kMostOuterShare = 0.7f;
  /// Two bends of this depth come close to the cumulative normal distribution.
  static constexpr float kBellBend = 0.42f;

  /// The element's value, to within its last bit. A descending sort sees it negated.
  __device__ static float value_of(uint32_t key) {
    return bit_cast<float>(key >> 31 ? key ^ 1u << 31 : ~key);
  }

  /// An S-curve that ascends on [-1/2, 1/2]. It flattens the ends, where a bell has few values.
  __device__ static float bend(float x) { return fmaf(-x, fabsf(x), x); }

  float slope_, offset_;
  float restore_;  ///< Undoes what the first bend takes from the range.
  float finish_;
};

}  // namespace thrust_contrib::cuda
