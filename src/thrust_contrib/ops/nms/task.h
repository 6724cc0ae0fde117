// The checked arguments of non-maximum suppression.
#pragma once

#include "thrust_contrib/core/contexts.h"
#include "thrust_contrib/core/rows.h"
#include "thrust_contrib/ops/nms/box.h"

namespace thrust_contrib {

/// Non-maximum suppression of each row of `scores`. Row `r` belongs to image `r / classes`.
struct NmsTask {
  const void* boxes;  ///< [images, length, 4]
  DType box_type;
  IndexArray labels;  ///< [images, length] or null. Only boxes with one label compete.
  Rows scores;
  int64_t classes;
  Scalar iou_threshold;
  Scalar score_threshold;
  IndexArray indices;  ///< [rows, max_output]
  IndexArray counts;   ///< [rows]
  int64_t max_output;
  Scalar limit{__builtin_inf()};  ///< A further cap on the boxes kept.

  template <class Real>
  TC_BOTH Box<Real> box(int64_t row, uint32_t position) const {
    return with_float(box_type, [&](auto zero) {
      using T = decltype(zero);
      if constexpr (sizeof(T) > sizeof(Real)) {
        return Box<Real>{};
      } else {
        return Box<Real>::from(static_cast<const T*>(boxes) + 4 * box_index(row, position));
      }
    });
  }

  TC_BOTH int64_t label(int64_t row, uint32_t position) const {
    return labels.data ? labels.get(box_index(row, position)) : 0;
  }

  TC_BOTH int64_t box_index(int64_t row, uint32_t position) const {
    return row / classes * scores.length + position;
  }

  /// The most boxes that a row keeps.
  TC_BOTH uint32_t capacity() const { return min<int64_t>(max_output, scores.length); }
  TC_BOTH uint32_t quota() const { return max(min<double>(capacity(), limit.get()), 0.0); }
};

TC_ON_EACH_DEVICE(void nms(Context& context, const NmsTask& task))

}  // namespace thrust_contrib
