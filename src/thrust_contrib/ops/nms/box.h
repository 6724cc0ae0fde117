// Boxes and their overlap. Every operation here rounds once, so that CPU and CUDA agree to the
// bit: the build turns off the contraction of a multiply and an add.
#pragma once

#include <cmath>

#include "thrust_contrib/core/portable.h"

namespace thrust_contrib {

template <class Real>
struct alignas(16) Box {
  Real x0, y0, x1, y1;

  /// From two opposite corners in either order. A box without area, NaN corners included,
  /// becomes one that meets nothing.
  template <class T>
  TC_HOST_DEVICE static Box from(const T* corners) {
    return from(corners[0], corners[1], corners[2], corners[3]);
  }

  TC_HOST_DEVICE static Box from(Real a, Real b, Real c, Real d) {
    const Box box{a < c ? a : c, b < d ? b : d, a < c ? c : a, b < d ? d : b};
    return box.area() > 0 ? box : nothing();
  }

  /// From its centre, width and height.
  template <class T>
  TC_HOST_DEVICE static Box around(const T* fields) {
    const Real x = fields[0], y = fields[1], dx = Real(fields[2]) / 2, dy = Real(fields[3]) / 2;
    return from(x - dx, y - dy, x + dx, y + dy);
  }

  TC_HOST_DEVICE static Box nothing() {
    const Real far = __builtin_inf();
    return {far, far, -far, -far};
  }

  TC_HOST_DEVICE Box joined(const Box& other) const {
    return {min(x0, other.x0), min(y0, other.y0), max(x1, other.x1), max(y1, other.y1)};
  }

  TC_HOST_DEVICE Real area() const { return (x1 - x0) * (y1 - y0); }

  TC_HOST_DEVICE bool meets(const Box& other) const {
    return (x0 < other.x1) & (other.x0 < x1) & (y0 < other.y1) & (other.y0 < y1);
  }

  /// Intersection over union, for boxes that meet.
  TC_HOST_DEVICE Real iou(const Box& other) const {
    const Real width = min(x1, other.x1) - max(x0, other.x0);
    const Real height = min(y1, other.y1) - max(y0, other.y0);
    const Real shared = width * height;
    return shared / (area() + other.area() - shared);
  }

  /// `threshold` is not negative.
  TC_HOST_DEVICE bool suppresses(const Box& other, Real threshold) const {
    return meets(other) && iou(other) > threshold;
  }

  /// Bounds that any box which suppresses this one must meet: it has to cover more than `threshold`
  /// of both sides. They are loosened by more than rounding can matter.
  TC_HOST_DEVICE Box core(Real threshold) const {
    if (!(area() > Real(1e-30) && threshold > 0)) return *this;
    const auto inset = [share = Real(0.99) * threshold](Real low, Real high) {
      const Real slack =
          Real(sizeof(Real) == 8 ? 2e-15 : 1e-6) * (std::fabs(low) + std::fabs(high));
      return max(share * (high - low) - slack, Real{0});
    };
    const Real x = inset(x0, x1), y = inset(y0, y1);
    return {x0 + x, y0 + y, x1 - x, y1 - y};
  }
};

}  // namespace thrust_contrib
