// What one pass learns of each tile of a row, before the row's greatest value is known.
//
// A tile weighs its values against its own greatest, and adds them as floats in a fixed order: its
// four quarters as (0 + 1) + (2 + 3), then each four neighbours in that way, and then the 32 sums
// by folding their second half onto their first. So the row's total costs no second pass, and still
// has the same bits everywhere. It is within 1e-6 of the sum of the row's integer weights.
#pragma once

#include "thrust_contrib/ops/sample/weights.h"

namespace thrust_contrib {

inline constexpr uint32_t kLogitTile = 512;

struct alignas(16) TileSummary {
  float greatest, least;  ///< NaN is left out. Only CUDA sets the least.
  float weight;           ///< Of all its values,
  float greatest_weight;  ///< and of its greatest, on the tile's own scale.

  /// On the row's scale. If this is not zero, nor is the integer weight of the tile's greatest.
  TC_HOST_DEVICE uint64_t weight_in(const Weigher& row) const {
    const float top = row(greatest);
    return top > Weigher::kLeastWhole ? whole(weight * (top / greatest_weight)) : 0;
  }
};

TC_HOST_DEVICE inline float sum_of_four(float a, float b, float c, float d) {
  return (a + b) + (c + d);
}

}  // namespace thrust_contrib
