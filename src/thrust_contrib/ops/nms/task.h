// Boxes and their overlap. Every operation here rounds once, so that CPU and CUDA agree to the
// bit: the build turns off the contraction of a multiply and an add wherever this is included.
#pragma once

#include "thrust_contrib/core/rows.h"

namespace thrust_contrib {

template <class Real>
struct alignas(16) Box {
  Real x0, y0, x1, y1;

  /// From two opposite corners in either order. A box without area, NaN corners included,
  /// becomes one that meets nothing.
  template <class T>
  TC_BOTH static Box from(const T* corners) {
    const Real a = corners[0], b = corners[1], c = corners[2], d = corners[3];
    const Box box{a < c ? a : c, b < d ? b : d, a < c ? c : a, b < d ? d : b};
    return box.area() > 0 ? box : nothing();
  }

  TC_BOTH static Box nothing() { return {Real(__builtin_inf()), 0, -Real(__builtin_inf()), 0}; }

  TC_BOTH Real area() const { return (x1 - x0) * (y1 - y0); }

  TC_BOTH bool meets(const Box& other) const {
    return (x0 < other.x1) & (other.x0 < x1) & (y0 < other.y1) & (other.y0 < y1);
  }

  /// Intersection over union, for boxes that meet.
  TC_BOTH Real iou(const Box& other) const {
    const Real width = lesser(x1, other.x1) - greater(x0, other.x0);
    const Real height = lesser(y1, other.y1) - greater(y0, other.y0);
    const Real shared = width * height;
    return shared / (area() + other.area() - shared);
  }

  /// `threshold` is not negative.
  TC_BOTH bool suppresses(const Box& other, Real threshold) const {
    return meets(other) && iou(other) > threshold;
  }
};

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
  TC_BOTH uint32_t capacity() const { return lesser<int64_t>(max_output, scores.length); }
  TC_BOTH uint32_t quota() const { return greater(lesser<double>(capacity(), limit.get()), 0.0); }
};

/// Tests raw scores. Like ONNX it compares in float32, unless the scores are wider.
template <class Key>
struct IsCandidate {
  using Real = std::conditional_t<sizeof(Key) == 8, double, float>;

  TC_BOTH explicit IsCandidate(const NmsTask& task)
      : is_half(task.scores.type == DType{DType::kFloat, 2}),
        threshold(static_cast<Real>(task.score_threshold.get())) {}

  TC_BOTH bool operator()(Key raw, uint32_t /*position*/) const {
    // A bfloat16 in the top bits of a word is already a float32.
    return (is_half ? Real(same_bits<Half>(to_stored<uint16_t>(raw))) : same_bits<Real>(raw)) >
           threshold;
  }

  bool is_half;
  Real threshold;
};

template <class F>
auto with_real(DType type, F&& f) {
  return type.bytes == 8 ? f(double{}) : f(float{});
}

}  // namespace thrust_contrib
