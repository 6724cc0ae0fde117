// The range of a team's keys.
#pragma once

#include "thrust_contrib/core/key_order.h"
#include "thrust_contrib/ops/sort/cuda/team/team.cuh"

namespace thrust_contrib::cuda {

/// Maps keys onto [0, largest] in order. It also closes the gap between the two halves of the key
/// space, which for floats of both signs is nearly all of their range.
template <class Key>
struct KeyScale {
  Key lower_offset, upper_offset, largest;
  int unit_bits;  ///< The low bits that are zero in all results, as in narrow or round values.

  __device__ int bits() const { return bit_width(largest); }

  __device__ Key operator()(Key key) const {
    return key - (key >= KeyOrder<Key>::kSign ? upper_offset : lower_offset);
  }
};

/// Five facts about the keys, each written as an unsigned minimum so that one reduction serves all:
/// the least key, the greatest, the first of the upper half, the last of the lower half, and a mask
/// of the low bits that are zero in every element.
template <class Key>
struct alignas(16) Extremes {
  Key minima[5];
};

template <class Key>
__device__ __forceinline__ KeyScale<Key> scale_of(const Extremes<Key>& all) {
  constexpr Key kSign = KeyOrder<Key>::kSign;
  const Key low = all.minima[0], high = ~all.minima[1];
  const Key upper_first = all.minima[2] ^ kSign, lower_last = all.minima[3] ^ ~kSign;
  Key gap = 0;
  if (low < kSign && high >= kSign) {
    // A word holds at least 16 bits of a key. So a gap of one part in 2^16 of the range stays, and
    // keys from different halves never share a prefix.
    const Key unit = all.minima[4] + 1, whole = upper_first - lower_last;
    const Key stays = (((high - low - whole) >> 16) & ~(unit - 1)) + unit;
    gap = whole - min(whole, stays);
  }
  return {low, low + gap, high - low - gap, bit_width(all.minima[4])};
}

/// From the extremes of each warp of a team.
template <class Key>
__device__ __forceinline__ KeyScale<Key> scale_from(const Extremes<Key>* partial, Team team) {
  Extremes<Key> all = partial[lane_id() < team.size / 32 ? lane_id() : 0];
  for (Key& minimum : all.minima) minimum = warp_min(minimum);
  return scale_of(all);
}

/// `partial` has room for each warp's extremes. Synchronises a team of whole warps.
template <class Key, int kItems>
__device__ __forceinline__ KeyScale<Key> measure_keys(const Key (&keys)[kItems],
                                                      const KeyOrder<Key>& order, Team team,
                                                      Extremes<Key>* partial) {
  using Signed = std::make_signed_t<Key>;
  constexpr Key kSign = KeyOrder<Key>::kSign;
  Key low = keys[0], high = low;
  Signed signed_low = low, signed_high = low;
  Key used = kSign | (low ^ order.flip);
#pragma unroll
  for (int i = 1; i < kItems; ++i) {
    used |= keys[i] ^ order.flip;
    low = min(low, keys[i]);
    high = max(high, keys[i]);
    signed_low = min<Signed>(signed_low, keys[i]);
    signed_high = max<Signed>(signed_high, keys[i]);
  }
  Extremes<Key> all{
      {low, ~high, Key(signed_low) ^ kSign, Key(signed_high) ^ ~kSign, (used - 1) & ~used}};
  for (Key& minimum : all.minima) minimum = warp_min(minimum, team.is_in_warp ? team.size : 32);
  if (team.is_in_warp) return scale_of(all);
  if (lane_id() == 0) partial[warp_id()] = all;
  team.sync();
  return scale_from(partial, team);
}

}  // namespace thrust_contrib::cuda
