// Boxes and their overlap. Every operation here rounds once, so that CPU and CUDA agree to the
// bit: the build turns off the contraction of a multiply and an add.
#pragma once

#include "thrust_contrib/core/portable.h"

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
    const Real width = min(x1, other.x1) - max(x0, other.x0);
    const Real height = min(y1, other.y1) - max(y0, other.y0);
    const Real shared = width * height;
    return shared / (area() + other.area() - shared);
  }

  /// `threshold` is not negative.
  TC_BOTH bool suppresses(const Box& other, Real threshold) const {
    return meets(other) && iou(other) > threshold;
  }
};

}  // namespace thrust_contrib
