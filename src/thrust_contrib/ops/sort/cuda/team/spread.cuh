// Sorts a team's words by interpolation, in a number of steps that does not grow with the team.
// docs/kernels.md defines the terms, and follows a row through these steps:
//
//  1. Guess each element's rank from its key, as if the keys were evenly spread. That guess, in
//     fixed point, is its coordinate, and the whole part is its bin.
//  2. Count the elements in each bin. If a bin is crowded, stretch it over as many bins as it has
//     elements, and count again.
//  3. Move each word to a place in its bin. The bins are now in order, but not their contents.
//  4. Sort each thread's run, and merge neighbouring runs until nothing moves.
//
// Only step 4 decides the result. A poor guess costs time, and never gives a wrong order.
#pragma once

#include "thrust_contrib/ops/sort/cuda/team/network.cuh"
#include "thrust_contrib/ops/sort/cuda/tuning.h"

namespace thrust_contrib::cuda {

/// For a team of whole warps, holding `count` elements as `first_slot` says. The buffer holds the
/// bins during steps 1 to 3, and the words from then on.
template <int kItems>
class Spread {
 public:
  static constexpr int kFractionBits = 16;

  /// `buffer` is padded. The team must synchronise before it calls `interpolate`.
  __device__ Spread(Team team, uint32_t* buffer, uint32_t count)
      : team_(team), buffer_(buffer), count_(count) {
    own_bins() = {};
  }

  /// Gives `values` in [0, largest] coordinates that ascend with them and are about evenly spread.
  __device__ __forceinline__ void interpolate(const uint32_t (&values)[kItems], uint32_t largest) {
    // A coordinate is value / largest * count * 2^16. Values are shifted to the top of a word, and
    // the multiplication keeps the upper 32 bits of its product, so the slope needs a factor of
    // 2^48. It is one part in 8192 less, so that no rounding lifts a coordinate to `count`.
    constexpr float kSlopeScale = 0x1.fffp47f;
    const int shift = __clz(largest);
    const uint32_t stretch = team_.one.value << shift;
    const uint32_t slope = __fdividef(count_ * kSlopeScale, static_cast<float>(largest << shift));
#pragma unroll
    for (int i = 0; i < kItems; ++i) coordinates_[i] = __umulhi(values[i] * stretch, slope);
    if (const uint32_t first = first_slot<kItems>(); first + 32 * (kItems - 1) >= count_) {
      // The spare slots become elements too, each alone in a bin past the real ones.
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (first + 32 * i >= count_) coordinates_[i] = (first + 32 * i) * kOne;
      }
    }
    count_bins();
    first_fullest_ = fullest_;
    if (fullest_ > kSpreadUnevenBin) {
      refine([](int, uint32_t, uint32_t fraction) { return fraction; });
    }
  }

  __device__ uint32_t coordinate(int item) const { return coordinates_[item]; }

  /// Leaves word `i` of the order in `buffer[padded(i)]`. `words` ascend with their coordinates.
  /// `has_slots` says that coordinates already include part of the slot, and so spread equal keys.
  __device__ __forceinline__ void sort(uint32_t (&words)[kItems], bool has_slots) {
    // If the last round cut the fullest bin to under a quarter, long runs of equal keys are being
    // split up by slot. Each piece then lies within one warp, whose atomic additions to one bin
    // take turns. Another round costs less than that wait, so a smaller crowd is enough to get one.
    const bool is_splitting_ties = has_slots && first_fullest_ > 4 * fullest_;
    if (fullest_ > (is_splitting_ties ? kSpreadUnevenBin : kSpreadTiedBin)) {
      // A bin that is still crowded most likely holds a single key. Equal keys end in the order of
      // their slots, so there the slot is the best guess, unless the coordinate already includes
      // it.
      const uint32_t stretch = kOne / count_, first = first_slot<kItems>();
      // No bin has `kOne` elements, so that limit turns the guess off.
      const uint32_t tied_size = has_slots ? kOne : kSpreadUnevenBin;
      refine([&](int i, uint32_t size, uint32_t fraction) {
        return size > tied_size ? (first + 32 * i) * stretch : fraction;
      });
    }
    // A bin's upper half is its next free place. `padded` adds four words for every 32 places.
    uint32_t places[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) places[i] = atomicAdd(&bin_of(i), kOne);
    team_.sync();
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      at_upper_half(buffer_ + (padded(32) - 32) * (places[i] / (32 * kOne)), places[i]) = words[i];
    }
    team_.sync();

    const uint32_t first = team_.rank * kItems;
    read_run<kItems>(words, buffer_, first);
    sort_registers<0, kItems>(words);
    write_run<kItems>(words, buffer_, first);
    if (settle_windows()) return;
    // The guess was too poor. The network sorts any order in a fixed time.
    read_run<kItems>(words, buffer_, first);
    sort_words(words, team_, buffer_);
  }

 private:
  static constexpr uint32_t kOne = 1u << kFractionBits;

  /// The bins that one thread adds up. They fill the buffer's padding too, which adds an eighth.
  /// That gives each thread an odd number of vectors, and so avoids bank conflicts.
  struct alignas(kItems / 2) Bins {
    uint32_t at[kItems + kItems / 8];
  };

  __device__ Bins& own_bins() const { return reinterpret_cast<Bins*>(buffer_)[team_.rank]; }
  __device__ uint32_t& bin_of(int i) const { return at_upper_half<true>(buffer_, coordinates_[i]); }

  /// Leaves each bin's first place in its upper half, and its size in the lower.
  __device__ __forceinline__ void count_bins() {
    __shared__ uint2 partial[32];
#pragma unroll
    for (int i = 0; i < kItems; ++i) atomicAdd(&at_upper_half(buffer_, coordinates_[i]), 1);
    team_.sync();
    Bins bins = own_bins();
    uint32_t sum = 0, fullest = 0;
    for (uint32_t size : bins.at) sum += size, fullest = max(fullest, size);
    const uint32_t inclusive = warp_inclusive_sum(sum);
    fullest = warp_max(fullest);
    if (lane_id() == 31) partial[warp_id()] = {inclusive, fullest};
    team_.sync();
    const uint2 warp = partial[lane_id() < team_.size / 32 ? lane_id() : 0];
    fullest_ = warp_max(warp.y);
    uint32_t start = (inclusive - sum + warp_sum(lane_id() < warp_id() ? warp.x : 0)) * kOne;
    for (uint32_t& bin : bins.at) {
      const uint32_t size = bin;
      bin = start + size;
      start += size * kOne;
    }
    own_bins() = bins;
    team_.sync();
  }

  /// Stretches each bin over as many bins as it has elements. `within(item, size, fraction)` says
  /// how far into its bin an item lies, as a 16-bit fraction.
  template <class Within>
  __device__ __forceinline__ void refine(Within within) {
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const uint32_t bin = bin_of(i), size = bin % kOne;
      // Without its size, a bin reads as the coordinate of its first place.
      coordinates_[i] = bin - size + within(i, size, coordinates_[i] % kOne) * size;
    }
    team_.sync();
    own_bins() = {};
    team_.sync();
    count_bins();
  }

  /// Each thread merges two sorted half-runs: in turn those across its right edge, and its own.
  /// Stops when nothing moves, or returns false if that takes too many rounds.
  __device__ __forceinline__ bool settle_windows() const {
    constexpr uint32_t kHalf = kItems / 2;
    team_.sync();
#pragma unroll 1
    for (int round = 1; round <= kSpreadMaxMerges; ++round) {
      const uint32_t left = team_.rank * kItems + round % 2 * kHalf, right = left + kHalf;
      const bool moves = right < count_ && buffer_[padded(right - 1)] > buffer_[padded(right)];
      if (moves) {
        uint32_t window[kItems];
        read_run<kHalf>(window, buffer_, left);
        read_run<kHalf>(window + kHalf, buffer_, right);
        odd_even_merge<0, kItems, 1>(window);
        write_run<kHalf>(window, buffer_, left);
        write_run<kHalf>(window + kHalf, buffer_, right);
      }
      if (!team_.any(moves)) return true;
    }
    return false;
  }

  Team team_;
  uint32_t* buffer_;
  uint32_t count_;
  uint32_t fullest_, first_fullest_;  ///< The largest bin, of the last count and of the first.
  uint32_t coordinates_[kItems];
};

}  // namespace thrust_contrib::cuda
