// The range of a team's keys.
#pragma once

#include "thrust_contrib/core/key_order.h"
#include "thrust_contrib/ops/sort/cuda/team/team.cuh"

namespace thrust_contrib::cuda {

/// Maps keys onto [0, largest] in order. It also closes the gap between the two halves of the key
/// space, which for floats of both signs is nearly all of their range, and the gap
/// between two small numbers that are packed into 64 bits.
template <class Key>
struct KeyScale {
  Key lower_offset, upper_offset, largest;
  int unit_bits;  ///< The low bits that are zero in all results, as in narrow or round values.
  uint32_t low_span = 0;  ///< If not zero, the keys' low words all lie in a range this wide.

  __device__ int bits() const { return bit_width(largest); }

  /// Leaves the `low_bits` of keys as they are. Keys whose results agree above those bits then
  /// agree there themselves, where 0.99 and 1.0 might otherwise share a prefix and differ in most
  /// bits.
  __device__ void align(int low_bits) {
    const Key mask = low_span == 0 ? (Key{1} << low_bits) - 1 : 0;
    largest += upper_offset & mask;
    lower_offset &= ~mask, upper_offset &= ~mask;
  }

  __device__ Key operator()(Key key) const {
    key -= key >= KeyOrder<Key>::kSign ? upper_offset : lower_offset;
    if (sizeof(Key) == 4 || low_span == 0) return key;
    return (uint64_t{key} >> 32) * low_span + uint32_t(key);
  }
};

/// Five facts about the keys, each written as an unsigned minimum so that one reduction serves all:
/// the least key, the greatest, the first of the upper half, the last of the lower half, and a mask
/// of the low bits that are zero in every element. Wide keys add their least and greatest low word.
template <class Key>
struct alignas(16) Extremes {
  Key minima[5];
  uint32_t low_minima[2];

  __device__ __forceinline__ void reduce(int width) {
    for (Key& minimum : minima) minimum = warp_min(minimum, width);
    if constexpr (sizeof(Key) == 8) {
      for (uint32_t& minimum : low_minima) minimum = warp_min(minimum, width);
    }
  }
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
  } else if constexpr (sizeof(Key) == 8) {
    const uint32_t least = all.low_minima[0], width = ~all.low_minima[1] - least;
    const Key steps = (high >> 32) - (low >> 32), offset = low >> 32 << 32 | least;
    if (steps > 0 && width > 0 && width >> 28 == 0) {
      return {offset, offset, steps * (width + 1) + width, 0, width + 1};
    }
  }
  return {low, low + gap, high - low - gap, bit_width(all.minima[4])};
}

/// From the extremes of each warp of a team.
template <class Key>
__device__ __forceinline__ Extremes<Key> combined(const Extremes<Key>* partial, Team team) {
  Extremes<Key> all = partial[lane_id() < team.size / 32 ? lane_id() : 0];
  all.reduce(32);
  return all;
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
  uint32_t least_word = low, greatest_word = low;
  Key used = kSign | (low ^ order.flip);
#pragma unroll
  for (int i = 1; i < kItems; ++i) {
    used |= keys[i] ^ order.flip;
    least_word = min<uint32_t>(least_word, keys[i]);
    greatest_word = max<uint32_t>(greatest_word, keys[i]);
    low = min(low, keys[i]);
    high = max(high, keys[i]);
    signed_low = min<Signed>(signed_low, keys[i]);
    signed_high = max<Signed>(signed_high, keys[i]);
  }
  Extremes<Key> all{
      {low, ~high, Key(signed_low) ^ kSign, Key(signed_high) ^ ~kSign, (used - 1) & ~used},
      {least_word, ~greatest_word}};
  all.reduce(team.is_in_warp ? team.size : 32);
  if (team.is_in_warp) return scale_of(all);
  if (lane_id() == 0) partial[warp_id()] = all;
  team.sync();
  if (team.size > 32) all = combined(partial, team);
  return scale_of(all);
}

}  // namespace thrust_contrib::cuda
