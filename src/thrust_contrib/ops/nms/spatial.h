// An order of boxes that puts possible rivals close together, for a tree of bounds to be built on.
//
// Each 32 boxes in this order share a node, and each 32 nodes another. A search for the rivals of a
// box skips the nodes that miss it. Any order would give the right answer; this one makes nodes
// small.
#pragma once

#include "thrust_contrib/ops/nms/box.h"

namespace thrust_contrib {

/// Twelve bits of a label's hash. Nodes know the range of their groups, not their labels.
TC_HOST_DEVICE inline uint32_t group_of(int64_t label) {
  return static_cast<uint64_t>(label) * 0x9e3779b97f4a7c15 >> 52;  // 2^64 over the golden ratio.
}

/// The low 24 bits of a cell's number, with a zero put before each.
TC_HOST_DEVICE inline uint64_t spaced_bits(double cell) {
  uint64_t bits = static_cast<int64_t>(cell) & 0xffffff;
  bits = (bits | bits << 16) & 0x0000ffff0000ffff;
  bits = (bits | bits << 8) & 0x00ff00ff00ff00ff;
  bits = (bits | bits << 4) & 0x0f0f0f0f0f0f0f0f;
  bits = (bits | bits << 2) & 0x3333333333333333;
  return (bits | bits << 1) & 0x5555555555555555;
}

/// By group, then by size in powers of four, so that a few large boxes do not widen every node, and
/// then along a Z-shaped curve through the centres. The curve's cells are a fraction of the box's
/// own size, and their numbers wrap, so it needs to know neither the scene's size nor its place.
template <class Real>
TC_HOST_DEVICE uint64_t spatial_key(const Box<Real>& box, int64_t label) {
  const double side = max(box.x1 - box.x0, box.y1 - box.y0);
  const uint64_t group = uint64_t{group_of(label)} << 52;
  if (!(side > 1e-300 && side < 1e300)) return group;
  const uint64_t size = bit_cast<uint64_t>(side) >> 53;        // Half the exponent.
  const double scale = bit_cast<double>((1024 - size) << 53);  // Makes the side 4 to 16.
  return group | (size & 15) << 48 | spaced_bits(box.x0 * scale + box.x1 * scale) << 1 |
         spaced_bits(box.y0 * scale + box.y1 * scale);
}

template <class Real>
struct Bounds {
  Box<Real> box;
  uint32_t first_group, last_group;

  TC_HOST_DEVICE static Bounds nothing() { return {Box<Real>::nothing(), ~0u, 0}; }

  TC_HOST_DEVICE Bounds joined(const Bounds& other) const {
    return {box.joined(other.box), min(first_group, other.first_group),
            max(last_group, other.last_group)};
  }
};

}  // namespace thrust_contrib
