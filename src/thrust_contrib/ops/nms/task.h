// The checked arguments of non-maximum suppression.
#pragma once

#include "thrust_contrib/core/contexts.h"
#include "thrust_contrib/core/rows.h"
#include "thrust_contrib/core/valid_count.h"
#include "thrust_contrib/ops/nms/box.h"

namespace thrust_contrib {

/// Non-maximum suppression of each row of `scores`. Row `r` belongs to image `r / classes`.
struct NmsTask {
  const void* boxes;  ///< [images, length, 4]
  DType box_type;
  IndexArray labels;  ///< [images, length] or null. Only boxes with one label compete.
  Rows scores;
  int64_t classes;
  Option<double> iou_threshold;
  Option<double> score_threshold;
  IndexArray indices;  ///< [rows, max_output]
  IndexArray counts;   ///< [rows]
  int64_t max_output;
  Option<double> limit{__builtin_inf()};  ///< A further cap on the boxes kept.

  bool pads = true;         ///< Whether the unused slots of `indices` must get -1.
  bool is_centred = false;  ///< Boxes are a centre and a size.
  bool is_sparse = false;   ///< Most scores are -inf, so even no threshold is worth a filter.
  /// A box whose corners are out of order meets nothing, and NaN and -inf are scores like any
  /// other.
  bool follows_torchvision = false;
  uint32_t per_box = 1;       ///< How many consecutive positions share a box.
  uint32_t label_period = 0;  ///< If set, a position's label is its remainder by this.

  template <class Real>
  TC_HOST_DEVICE Box<Real> box(int64_t row, uint32_t position) const {
    return with_float(box_type, [&](auto zero) {
      using T = decltype(zero);
      if constexpr (sizeof(T) > sizeof(Real)) {
        return Box<Real>{};
      } else {
        const T* fields = static_cast<const T*>(boxes) + 4 * box_index(row, position);
        if (follows_torchvision &&
            (Real(fields[2]) < Real(fields[0]) || Real(fields[3]) < Real(fields[1]))) {
          return Box<Real>::nothing();
        }
        return is_centred ? Box<Real>::around(fields) : Box<Real>::from(fields);
      }
    });
  }

  TC_HOST_DEVICE bool has_labels() const { return labels.data != nullptr || label_period > 1; }

  TC_HOST_DEVICE int64_t label(int64_t row, uint32_t position) const {
    if (label_period > 1) return position % label_period;
    return labels.data ? labels.get(box_index(row, position)) : 0;
  }

  TC_HOST_DEVICE int64_t box_index(int64_t row, uint32_t position) const {
    const int64_t image = classes == 1 ? row : row / classes;
    if (per_box == 1) return image * scores.length + position;
    return image * (scores.length / per_box) + position / per_box;
  }

  /// Where a row's padding ends.
  TC_HOST_DEVICE int64_t padded_slots() const { return pads ? max_output : 0; }

  /// The most boxes that a row keeps.
  TC_HOST_DEVICE uint32_t capacity() const { return min<int64_t>(max_output, scores.length); }
  TC_HOST_DEVICE uint32_t quota() const { return max(min<double>(capacity(), limit.get()), 0.0); }
};

TC_ON_EACH_DEVICE(void nms(Context& context, const NmsTask& task))

/// Each row's boxes that pass the score threshold. A candidate's rank is its place among them, best
/// first.
struct Candidates {
  static constexpr uint32_t kNone = ~0u;

  Rows scores;
  ValidCount count;
  const uint32_t* ranking;
  const uint32_t* positions;  ///< Of the filtered scores that were ranked; null if all were.
  bool takes_all = false;

  /// `kNone` for a NaN or -inf that no filter took out.
  TC_HOST_DEVICE uint32_t position(int64_t row, uint32_t rank) const {
    const uint32_t index = ranking[row * scores.length + rank];
    if (positions != nullptr) return positions[row * scores.length + index];
    if (takes_all) return index;
    return with_float(scores.type, [&]<class T>(T) {
      using Real = std::conditional_t<sizeof(T) == 8, double, float>;
      const Real score = static_cast<const T*>(scores.data)[row * scores.pitch + index];
      return score > -Real(__builtin_inf()) ? index : kNone;
    });
  }
};

/// The second half of `nms`. There is at least one row, one box and one slot.
TC_ON_EACH_DEVICE(void suppress(Context& context, const NmsTask& task,
                                const Candidates& candidates))

}  // namespace thrust_contrib
