// Sorts a team's words by interpolation, in a number of steps that does not grow with the team.
//
// Each element gets a coordinate: its estimated rank, in fixed point. The whole part is its bin,
// and a counting pass puts the bins in order. What disorder is left lies within bins, so merging
// neighbouring windows soon ends it. Where bins are crowded, their counts give better coordinates.
#pragma once

#include "thrust_contrib/cuda/tuning.h"
#include "thrust_contrib/ops/sort/cuda/team/network.cuh"

namespace thrust_contrib::cuda {

/// For a team of whole warps, holding `count` elements as `first_slot` says.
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
    const int shift = __clz(largest);
    const uint32_t stretch = opaque_one() << shift;
    const uint32_t slope = __fdividef(count_ * 0x1.fffp47f, static_cast<float>(largest << shift));
#pragma unroll
    for (int i = 0; i < kItems; ++i) coordinates_[i] = __umulhi(values[i] * stretch, slope);
    if (const uint32_t first = first_slot<kItems>(); first + 32 * (kItems - 1) >= count_) {
      // The idle slots become elements too, each alone in a bin past the real ones.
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
  /// `parts_ties` says that coordinates already tell equal keys apart by their slots.
  __device__ __forceinline__ void sort(uint32_t (&words)[kItems], bool parts_ties) {
    // Neighbouring slots that share a bin contend for it, so a run that is parting is worth a
    // round.
    const bool is_parting = parts_ties && first_fullest_ > 4 * fullest_;
    if (fullest_ > (is_parting ? kSpreadUnevenBin : kSpreadTiedBin)) {
      // A bin that is still crowded most likely holds one key, whose order is that of its slots.
      const uint32_t stretch = kOne / count_, first = first_slot<kItems>();
      const uint32_t tied_size = parts_ties ? kOne : kSpreadUnevenBin;
      refine([&](int i, uint32_t size, uint32_t fraction) {
        return size > tied_size ? (first + 32 * i) * stretch : fraction;
      });
    }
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
    read_run<kItems>(words, buffer_, first);
    sort_words(words, team_, buffer_);
  }

 private:
  static constexpr uint32_t kOne = 1u << kFractionBits;

  /// Bins fill the padding too: an odd number of vectors for each thread avoids bank conflicts.
  struct alignas(kItems / 2) Bins {
    uint32_t at[kItems + kItems / 8];
  };

  __device__ Bins& own_bins() const { return reinterpret_cast<Bins*>(buffer_)[team_.rank]; }
  __device__ uint32_t& bin_of(int i) const { return at_upper_half<true>(buffer_, coordinates_[i]); }

  /// Leaves in each bin its first rank, as a coordinate, plus its size.
  __device__ __forceinline__ void count_bins() {
    __shared__ uint2 partial[32];
#pragma unroll
    for (int i = 0; i < kItems; ++i) atomicAdd(&at_upper_half(buffer_, coordinates_[i]), 1);
    team_.sync();
    Bins bins = own_bins();
    uint32_t sum = 0, fullest = 0;
    for (uint32_t size : bins.at) sum += size, fullest = greater(fullest, size);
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

  /// Stretches each bin over as many as it has elements. `within(item, size, fraction)` says where
  /// in its bin an item lies.
  template <class Within>
  __device__ __forceinline__ void refine(Within within) {
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const uint32_t bin = bin_of(i), size = bin % kOne;
      coordinates_[i] = bin - size + within(i, size, coordinates_[i] % kOne) * size;
    }
    team_.sync();
    own_bins() = {};
    team_.sync();
    count_bins();
  }

  /// Merges windows whose halves are sorted until nothing moves. False if that takes too long.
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
