// Finds the exact cut among the few values that the blocks of a cluster have listed.
#pragma once

#include "thrust_contrib/ops/sample/cuda/guess.cuh"
#include "thrust_contrib/ops/sample/cut.h"

namespace thrust_contrib::cuda {

/// What lies on each side of a pivot.
struct alignas(16) Split {
  uint64_t upper = 0;               ///< The measure of the values from the pivot up.
  int32_t upper_least = INT32_MAX;  ///< These two are rungs.
  int32_t lower_greatest = INT32_MIN;
};

/// Flipping the sign bit makes a signed order an unsigned one.
__device__ __forceinline__ int32_t least_rung(int32_t rung) {
  return warp_min(rung ^ 0x80000000u) ^ 0x80000000u;
}
__device__ __forceinline__ int32_t greatest_rung(int32_t rung) { return ~least_rung(~rung); }

__device__ __forceinline__ Split across_warp(const Split& split) {
  return {warp_sum(split.upper), least_rung(split.upper_least),
          greatest_rung(split.lower_greatest)};
}

/// Every block does the same search, which saves passing its result on. Only the first `warps` take
/// part, and they hold the values in registers.
class Shortlist {
 public:
  using Partials = Split[2][kSampleThreads / 32];

  __device__ static uint32_t warps_for(uint32_t count) {
    return min(ceil_div(count, 32 * kListItems / 2), warp_count());
  }

  /// Lane `b` passes how many values block `b` has in its `list`.
  __device__ __forceinline__ Shortlist(float* list, uint32_t listed, Partials& partials)
      : partials_(partials) {
    const uint32_t through = warp_inclusive_sum(listed);
    count_ = __shfl_sync(kAllLanes, through, 31);
    threads_ = 32 * warps_for(count_);
    float values[kListItems];
    for_items([&](int i) {
      const uint32_t entry = i * threads_ + threadIdx.x;
      uint32_t block = 0;
      for (uint32_t step = kMaxClusterBlocks / 2; step > 0; step /= 2) {
        if (__shfl_sync(kAllLanes, through, block + step - 1) <= entry) block += step;
      }
      const uint32_t first = __shfl_sync(kAllLanes, through - listed, block);
      values[i] = entry < count_ ? Cluster::in_block(list, block)[entry - first] : -INFINITY;
    });
    for_items([&](int i) { rungs_[i] = rung_of(values[i]), measures_[i] = 1; });
  }

  /// From here on a value's measure is its weight, and not 1.
  __device__ __forceinline__ void weigh(const Weigher& weigher) {
    for_items([&](int i) { measures_[i] = whole(weigher(value_at(rungs_[i]))); });
  }

  __device__ __forceinline__ uint64_t measure_over(float value) {
    return split(rung_of(value) + 1).upper;
  }

  /// The cut at which the measure reaches `target`. It lies in `range`, which holds about `total`,
  /// and no listed value is over that. `each(value)` is the measure of one.
  template <class Each>
  __device__ __forceinline__ Cut find(Range range, uint64_t target, uint64_t total, Each each) {
    int32_t low = rung_of(range.low), high = rung_of(range.high);
    uint64_t before = 0;
#pragma unroll 1
    for (uint32_t round = 1; low < high; ++round) {
      // Interpolation usually needs few rounds. Halving in every third bounds their number.
      const float share = __fdividef(target - before - 0.5f, total - before);
      const int32_t guess = round % 3 == 0
                                ? low / 2 + high / 2 + 1
                                : rung_of(value_at(high) * (1 - share) + value_at(low) * share);
      const Split sides = split(min(max(guess, low + 1), high));
      if (sides.upper >= target) {
        low = sides.upper_least, total = sides.upper;
      } else {
        high = sides.lower_greatest, before = sides.upper;
      }
    }
    return cut_among_ties(value_at(high), target - before, each(value_at(high)));
  }

 private:
  template <class F>
  __device__ __forceinline__ void for_items(F f) const {
#pragma unroll
    for (int i = 0; i < kListItems; ++i) {
      if (i > 0 && i * threads_ >= count_) break;
      f(i);
    }
  }

  __device__ __forceinline__ Split split(int32_t pivot) {
    Split own;
    for_items([&](int i) {
      if (rungs_[i] >= pivot) {
        own.upper += measures_[i];
        own.upper_least = min(own.upper_least, rungs_[i]);
      } else {
        own.lower_greatest = max(own.lower_greatest, rungs_[i]);
      }
    });
    own = across_warp(own);
    if (threads_ == 32) return own;
    // Two sets in turn, so that one barrier a round is enough.
    Split* warps = partials_[turn_ ^= 1];
    if (lane_id() == 0) warps[warp_id()] = own;
    asm volatile("bar.sync 1, %0;" ::"r"(threads_) : "memory");
    return across_warp(lane_id() < threads_ / 32 ? warps[lane_id()] : Split{});
  }

  Partials& partials_;
  uint32_t count_, threads_, turn_ = 0;
  int32_t rungs_[kListItems];
  uint64_t measures_[kListItems];
};

}  // namespace thrust_contrib::cuda
