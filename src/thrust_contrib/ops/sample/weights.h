// A token's weight, with the same bits on every device.
//
// Weights are scaled so that a row's greatest is just under 2^40. A search for the cut rounds them
// to integers, whose sums are exact in any order, so a back end may split a row as it likes. The
// rounding moves a share of the total by less than 2^-17. An unfiltered row's total comes from
// float sums in a fixed order instead (summary.h).
#pragma once

#include <cfloat>
#include <cmath>

#include "thrust_contrib/ops/sample/task.h"

namespace thrust_contrib {

/// Numbers the floats in order, so that neighbours differ by one. Both zeros are rung 0.
TC_HOST_DEVICE inline int32_t rung_of(float value) {
  const int32_t bits = bit_cast<int32_t>(value);
  return bits < 0 ? -(bits & 0x7fffffff) : bits;
}

TC_HOST_DEVICE inline float value_at(int32_t rung) {
  return bit_cast<float>(rung < 0 ? 0x80000000u | -rung : rung);
}

/// Keys ascend as values descend. NaN counts as minus infinity.
TC_HOST_DEVICE inline uint32_t key_of(float value) {
#ifdef __CUDA_ARCH__
  return 0x7fffffffu - rung_of(fmaxf(value, -INFINITY));
#else
  return 0x7fffffffu - rung_of(value > -INFINITY ? value : -INFINITY);  // This saves a call.
#endif
}
TC_HOST_DEVICE inline float value_of(uint32_t key) {
  return value_at(0x7fffffffu - min(key, key_of(-INFINITY)));
}

/// The nearest integer, ties to even.
TC_HOST_DEVICE inline uint64_t whole(float weight) {
#ifdef __CUDA_ARCH__
  return __float2ull_rn(weight);
#else
  // Doubles from 2^52 are one apart. Unlike a conversion, this vectorises.
  return bit_cast<uint64_t>(weight + 0x1p52) - bit_cast<uint64_t>(0x1p52);
#endif
}

class Weigher {
 public:
  /// 2^24 of these still fit 64 bits.
  static constexpr float kGreatest = 0x1.ffp39f;
  /// Under this a weight rounds to zero.
  static constexpr float kLeastWhole = 0.5f;
  /// A logit with less has none at all. Given weights count however small they are.
  static constexpr float kLeast = 0x1p-80f;

  Weigher() = default;

  /// `greatest` is that of the row's values, or minus infinity if all are NaN.
  TC_HOST_DEVICE Weigher(float greatest, float temperature, bool from_probs, uint32_t length)
      : is_exponential_(false), greatest_(greatest) {
    if (greatest == INFINITY || greatest <= (from_probs ? 0 : -INFINITY)) {
      // Only infinities have weight, if anything has.
      first_ = second_ = 1;
      least_ = INFINITY;
    } else if (from_probs) {
      // A power of two keeps ratios exact. It may exceed a float, and so is applied in two parts.
      const int exponent = 39 - exponent_of(greatest);
      first_ = power_of_two(exponent / 2);
      second_ = power_of_two(exponent - exponent / 2);
      // The longest rows need every bit, to keep their rounding within bounds.
      if (length > kMaxSampleLength / 2) second_ *= kGreatest / (greatest * first_ * second_);
      least_ = FLT_TRUE_MIN;
    } else {
      // Logits are halved before they are subtracted, so that the difference cannot overflow.
      is_exponential_ = true;
      first_ = -0.5f * greatest;
      second_ = min(2.88539008f / temperature, FLT_MAX);  // Twice log2(e).
      least_ = kLeast;
    }
  }

  TC_HOST_DEVICE float greatest() const { return greatest_; }
  TC_HOST_DEVICE bool is_exponential() const { return is_exponential_; }
  TC_HOST_DEVICE bool has_weight() const { return is_exponential_ || greatest_ >= least_; }

  /// Takes the weight from all that have less than `share` of the greatest.
  TC_HOST_DEVICE void drop_under(float share) {
    if (is_exponential_) {
      least_ = max(least_, share * kGreatest);
    } else if (least_ != INFINITY) {
      const double exact = static_cast<double>(share) * greatest_;
      const float near = static_cast<float>(exact);
      least_ = max(least_, value_at(rung_of(near) + (near < exact)));
    }
  }

  TC_HOST_DEVICE float operator()(float value) const {
    return is_exponential_ ? exponential(value) : linear(value);
  }

  /// Calls `f(weigh)`, with the choice of function made outside of any loop in `f`.
  TC_NO_EXEC_CHECK
  template <class F>
  TC_HOST_DEVICE auto with_function(F&& f) const {
    if (is_exponential_) return f([*this](float value) { return exponential(value); });
    return f([*this](float value) { return linear(value); });
  }

  /// The same for sums, unless `drop_under` has been called. Logits that have no weight get under
  /// `kLeast` here, which no sum can tell from zero, and that saves a comparison.
  TC_NO_EXEC_CHECK
  template <class F>
  TC_HOST_DEVICE auto with_function_for_sums(F&& f) const {
    if (is_exponential_) return f([*this](float value) { return unfloored(value); });
    return f([*this](float value) { return linear(value); });
  }

  /// A value under which none has any weight.
  TC_HOST_DEVICE float floor() const { return is_exponential_ ? bound(kLeast) : least_; }

  /// A value under which all have less than `weight`, or none. It errs low, by up to a factor of
  /// four in weight, and serves only to skip work.
  TC_HOST_DEVICE float bound(float weight) const {
    if (!is_exponential_) return max(least_, 0.99f * weight / second_ / first_);
    const float octaves = 40.1f - exponent_of(max(weight, least_));
    const float value = max(greatest_ - 2 * octaves / second_, -FLT_MAX);
    return value == -FLT_MAX ? value : value_at(rung_of(value) - 1);
  }

  /// About the value that has `weight`.
  TC_HOST_DEVICE float value_near(float weight) const {
    if (!is_exponential_) return max(least_, weight / second_ / first_);
    return greatest_ - 2 * (40 - log2f(weight)) / second_;
  }

 private:
  /// Of a positive number, subnormal or not.
  TC_HOST_DEVICE static int exponent_of(float value) {
    const uint32_t bits = bit_cast<uint32_t>(value);
    return bits >> 23 != 0 ? int(bits >> 23) - 127 : bit_width(bits) - 150;
  }

  TC_HOST_DEVICE static float power_of_two(int exponent) {
    return bit_cast<float>((exponent + 127) << 23);
  }

  TC_HOST_DEVICE float linear(float value) const {
    const float weight = value * first_ * second_;
    return value >= least_ ? (weight < 0x1p40f ? weight : kGreatest) : 0;
  }

  TC_HOST_DEVICE float octaves(float value) const { return fmaf(value, 0.5f, first_) * second_; }

  TC_HOST_DEVICE float exponential(float value) const {
    const float weight = unfloored(value);
    return weight >= least_ ? weight : 0;
  }

  TC_HOST_DEVICE float unfloored(float value) const {
    const float power = octaves(value);
#ifdef __CUDA_ARCH__
    return scaled_power(fmaxf(power, -150));
#else
    return scaled_power(power > -150 ? power : -150);  // NaN too, and this vectorises.
#endif
  }

  /// `kGreatest` times 2^`power`, from operations that IEEE 754 defines to the bit, as no library's
  /// exp is.
  TC_HOST_DEVICE static float scaled_power(float power) {
    // Floats near this are one apart, so adding it rounds to an integer, found in the low bits.
    constexpr float kRounder = 0x1.8p23f;
    const float rounded = power + kRounder, rest = power - (rounded - kRounder);
    // A minimax fit of 2^rest on [-1/2, 1/2], good to 3e-7.
    float sum = 0.00132647f * kGreatest;
    sum = fmaf(sum, rest, 0.00967151f * kGreatest);
    sum = fmaf(sum, rest, 0.05550734f * kGreatest);
    sum = fmaf(sum, rest, 0.24022242f * kGreatest);
    sum = fmaf(sum, rest, 0.69314698f * kGreatest);
    sum = fmaf(sum, rest, kGreatest);
    return bit_cast<float>(bit_cast<uint32_t>(sum) + (bit_cast<uint32_t>(rounded) << 23));
  }

  bool is_exponential_;
  float greatest_;
  float first_, second_;  ///< Two factors, or an offset and a factor.
  float least_;           ///< The least value with any weight, or if exponential the least weight.
};

/// Divides by a row's total. One step of correction makes a lone token's probability exactly 1.
class Normaliser {
 public:
  TC_HOST_DEVICE explicit Normaliser(uint64_t total)
      : total_(static_cast<float>(max<uint64_t>(total, 1))), inverse_(1 / total_) {}

  TC_HOST_DEVICE float operator()(float weight) const {
    const float near = weight * inverse_;
    return fmaf(fmaf(-near, total_, weight), inverse_, near);
  }

 private:
  float total_, inverse_;
};

}  // namespace thrust_contrib
