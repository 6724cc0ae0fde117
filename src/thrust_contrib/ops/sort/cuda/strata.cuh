// Where a row is sampled, to find splitters for it.
#pragma once

#include <chrono>
#include <cmath>

#include "thrust_contrib/core/portable.h"
#include "thrust_contrib/ops/sort/cuda/tuning.h"

namespace thrust_contrib::cuda {

/// The clock, unless a test has fixed the seed. No input can then be built to defeat the sample,
/// and the sort's result does not depend on it.
inline uint32_t sample_seed() {
  if (tuning::splitter_seed != 0) return tuning::splitter_seed;
  return std::chrono::steady_clock::now().time_since_epoch().count();
}

/// The size of a range that spans n samples is a sum of n roughly exponential gaps. By Chernoff's
/// bound, it is as far out as `ratio` times its mean with probability under e to the minus n times
/// this.
inline double exponent_per_sample(double ratio) { return ratio - 1 - std::log(ratio); }

inline double overflow_exponent_per_sample(double ratio) {
  return exponent_per_sample(max(ratio, 1.0));
}

/// One random position from each of `samples` even strata of [0, count), so they ascend.
struct Strata {
  static constexpr int kFractionBits = 20;

  __device__ Strata(uint32_t count, uint32_t samples, uint32_t seed)
      : stride((uint64_t{count} << kFractionBits) / samples), seed(seed) {}

  __device__ uint32_t operator()(uint32_t i) const {
    const uint32_t begin = i * stride >> kFractionBits, end = (i + 1) * stride >> kFractionBits;
    // Large odd multipliers and shifts mix the bits, as in xxHash.
    uint32_t hash = (i + seed) * 0x9e3779b1u;
    hash = (hash ^ hash >> 15) * 0x85ebca77u;
    hash = (hash ^ hash >> 13) * 0xc2b2ae3du;
    return begin + __umulhi(hash, end - begin);
  }

  uint64_t stride;  ///< Fixed point, at least one.
  uint32_t seed;
};

}  // namespace thrust_contrib::cuda
