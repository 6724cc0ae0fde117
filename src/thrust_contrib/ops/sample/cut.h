// Top-k and top-p each keep a prefix of a row's stable descending order. Knowing where that prefix
// ends is enough to sample, so nothing is sorted.
#pragma once

#include "thrust_contrib/ops/sample/draw.h"
#include "thrust_contrib/ops/sample/weights.h"

namespace thrust_contrib {

/// Keeps all that exceed `value`, and the first `ties` that equal it.
struct Cut {
  float value = -INFINITY;
  uint32_t ties = 0;
};

/// What a stretch of a row holds, given a cut.
struct Tally {
  uint64_t weight = 0;  ///< Of the values over the cut's.
  uint32_t ties = 0;    ///< How many equal it.

  TC_HOST_DEVICE Tally operator+(const Tally& other) const {
    return {weight + other.weight, ties + other.ties};
  }
};

/// The tokens that a row keeps.
struct Kept {
  Kept() = default;
  TC_HOST_DEVICE Kept(const Weigher& weigher, Cut cut)
      : cut(cut), tie_weight(whole(weigher(cut.value))) {}

  TC_HOST_DEVICE void add(Tally& tally, float value, float weight) const {
    tally.weight += whole(value > cut.value ? weight : 0);
    tally.ties += value == cut.value;
  }

  /// The kept weight in a stretch that starts where the row does.
  TC_HOST_DEVICE uint64_t weight(const Tally& tally) const {
    return tally.weight + min(tally.ties, cut.ties) * tie_weight;
  }

  Cut cut;
  uint64_t tie_weight;
};

/// All that is needed to give any token of a row its probability.
struct alignas(16) Verdict {
  Weigher weigher;    ///< It has dropped what min-p drops.
  float cut;          ///< Greater values are kept,
  uint32_t last_tie;  ///< and equal ones up to this position.
  uint64_t total;

  TC_HOST_DEVICE bool keeps(float value, uint32_t position) const {
    return value > cut || (value == cut && position <= last_tie);
  }
};

/// The least weight that holds `top_p` of `total`, and at least 1.
TC_HOST_DEVICE inline uint64_t nucleus(uint64_t total, float top_p) {
  const uint64_t fraction = fraction_of(top_p);
  return max<uint64_t>(part_of(total, fraction) + (total * fraction != 0), 1);
}

/// The cut among equal values of `each` apiece, when `missing` is still to be reached.
TC_HOST_DEVICE inline Cut cut_among_ties(float value, uint64_t missing, uint64_t each) {
  return {value, missing <= each ? 1 : static_cast<uint32_t>((missing - 1) / each + 1)};
}

}  // namespace thrust_contrib
