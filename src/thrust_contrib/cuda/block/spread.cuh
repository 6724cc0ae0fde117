// Sorts words that are spread about evenly over their range, in fewer steps than the network.
//
// Interpolation gives each word one of two bins per slot, and a counting pass puts the bins in
// order. What disorder is left lies within bins, so merging neighbouring windows soon ends it.
#pragma once

#include "thrust_contrib/cuda/block/network.cuh"

namespace thrust_contrib::cuda {

/// Merges windows of `kItems` words whose halves are sorted, until nothing moves.
template <int kItems>
__device__ __forceinline__ void settle_windows(Team team, uint32_t* buffer) {
  constexpr uint32_t kHalf = kItems / 2;
  bool moved = true;
  for (uint32_t offset = kHalf; team.any(moved); offset ^= kHalf) {
    const uint32_t first = team.rank * kItems + offset;
    uint32_t *left = buffer + padded(first), *right = buffer + padded(first + kHalf);
    moved = first + kHalf < team.size * kItems && left[kHalf - 1] > right[0];
    if (!moved) continue;
    uint32_t window[kItems];
    for (uint32_t i = 0; i < kHalf; ++i) window[i] = left[i], window[kHalf + i] = right[i];
    odd_even_merge<0, kItems, 1>(window);
    for (uint32_t i = 0; i < kHalf; ++i) left[i] = window[i], right[i] = window[kHalf + i];
  }
}

/// Thread `r` holds words `r`, `r + size` and so on, of which the first `count` are real and at
/// most `largest`. Leaves word `i` of the order in `buffer[padded(i)]`, or returns false if the
/// words are too crowded. For a team of whole warps.
template <int kItems>
__device__ __forceinline__ bool spread_words(const uint32_t (&words)[kItems], uint32_t count,
                                             uint32_t largest, Team team, uint32_t* buffer) {
  // A bin this full takes about as many merges as the network takes stages.
  constexpr uint32_t kCrowded = 6 * kItems;
  __shared__ uint32_t warp_totals[32];
  const int shift = __clz(largest);
  const float bins = 2 * kItems * team.size;
  const uint32_t scale = __fdividef(bins * 0x1.fffp31f, static_cast<float>(largest << shift));
  const auto bin_of = [&](int i) { return __umulhi(words[i] << shift, scale); };
  const auto is_real = [&](int i) { return i * team.size + team.rank < count; };

  // Two 16-bit counters to a word.
  uint32_t* mine = buffer + padded(team.rank * kItems);
  team.sync();
  for (int i = 0; i < kItems; ++i) mine[i] = 0;
  team.sync();
  uint32_t slots[kItems] = {}, fullest = 0;
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const uint32_t half = bin_of(i) % 2 * 16;
    if (is_real(i))
      slots[i] = atomicAdd(&buffer[padded(bin_of(i) / 2)], 1u << half) >> half & 0xffff;
  }
  for (uint32_t slot : slots) fullest = max(fullest, slot);
  if (team.any(fullest >= kCrowded)) return false;

  // Multiplying by 0x10001 adds a word's low counter to its high one.
  uint32_t sum = 0;
  for (int i = 0; i < kItems; ++i) sum += mine[i];
  sum = sum * 0x10001 >> 16;
  const uint32_t inclusive = warp_inclusive_sum(sum);
  if (lane_id() == 31) warp_totals[warp_id()] = inclusive;
  team.sync();
  uint32_t start = inclusive - sum + warp_sum(lane_id() < warp_id() ? warp_totals[lane_id()] : 0);
  for (int i = 0; i < kItems; ++i) {
    const uint32_t ends = (mine[i] + start) * 0x10001;
    mine[i] = ends - mine[i];
    start = ends >> 16;
  }
  team.sync();
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const uint16_t* starts = reinterpret_cast<const uint16_t*>(buffer);
    slots[i] =
        is_real(i) ? slots[i] + starts[bin_of(i) + bin_of(i) / 64 * 2] : i * team.size + team.rank;
  }
  team.sync();
  for (int i = 0; i < kItems; ++i) buffer[padded(slots[i])] = words[i];
  team.sync();

  uint32_t window[kItems];
  for (int i = 0; i < kItems; ++i) window[i] = mine[i];
  sort_registers<0, kItems>(window);
  for (int i = 0; i < kItems; ++i) mine[i] = window[i];
  settle_windows<kItems>(team, buffer);
  return true;
}

}  // namespace thrust_contrib::cuda
