// Finds the exact cut among a few listed values. A value's measure is 1 for top-k, and its weight
// for top-p.
#pragma once

#include "thrust_contrib/ops/sample/cuda/row.cuh"

namespace thrust_contrib::cuda {

/// The values from `low` to `high`, both included.
struct Range {
  float low, high;

  __device__ bool holds(float value) const { return value >= low && value <= high; }
};

/// What lies on each side of a pivot.
struct alignas(16) Split {
  uint64_t better = 0;  ///< The measure of the keys up to the pivot.
  uint32_t last_better = 0, first_worse = ~0u;
};

__device__ __forceinline__ Split across_warp(const Split& split) {
  return {warp_sum(split.better), warp_max(split.last_better), warp_min(split.first_worse)};
}

/// Only a block's first `warps_for(count)` warps take part. They hold the values in registers.
class Shortlist {
 public:
  __device__ static uint32_t warps_for(uint32_t count) {
    return min(ceil_div(count, 32 * kListItems / 2), warp_count());
  }

  /// Whole warps call `value(i)`, for some `i` past the count too.
  template <class Value>
  __device__ __forceinline__ Shortlist(uint32_t count, Value value)
      : count_(count), threads_(32 * warps_for(count)) {
    float values[kListItems];
    for_items([&](int i) { values[i] = value(i * threads_ + threadIdx.x); });
    for_items([&](int i) {
      keys_[i] = i * threads_ + threadIdx.x < count ? key_of(values[i]) : ~0u;
      measures_[i] = 1;
    });
  }

  /// The cut that keeps `k` (unless that is 0), and then the share `top_p` of their weight (unless
  /// that is 1). Without a `k` it keeps the weight `target`, or is no cut if the list has less.
  /// `range` holds all the values.
  __device__ __forceinline__ Cut find(Range range, uint32_t k, float top_p, uint64_t target,
                                      const Weigher& weigher) {
    Cut cut{range.low, 0};
    uint64_t total = count_;
    // As a loop, so that the two searches share their code.
#pragma unroll 1
    for (bool by_count = k > 0; by_count || top_p < 1; by_count = false) {
      if (!by_count) {
        for_items([&](int i) { measures_[i] = weigher(value_of(keys_[i])); });
        total = split(key_of(cut.value) - (k > 0)).better + cut.ties * whole(weigher(cut.value));
        if (k > 0) target = nucleus(total, top_p);
        if (total < target) return {};
      }
      uint64_t missing = by_count ? k : target;
      const float value = value_of(search(key_of(range.high), key_of(cut.value), missing, total));
      cut = cut_among_ties(value, missing, by_count ? 1 : whole(weigher(value)));
      if (!by_count) break;
    }
    return cut;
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

  /// The key in [first, last] at which the measure reaches `target`, which becomes what the keys
  /// before it leave. The range holds about `total`.
  __device__ __forceinline__ uint32_t search(uint32_t first, uint32_t last, uint64_t& target,
                                             uint64_t total) {
    uint64_t before = 0;
#pragma unroll 1
    for (uint32_t round = 0; first < last; ++round) {
      // Interpolating on values suits counts and narrow ranges, and halving suits steep weights.
      // Halving the keys in every third round bounds the number of rounds.
      const float share =
          round % 3 == 0 ? __fdividef(target - before - 0.5f, total - before) : 0.5f;
      const uint32_t guess = round % 3 == 2
                                 ? first + (last - first) / 2
                                 : key_of(value_of(first) * (1 - share) + value_of(last) * share);
      const Split sides = split(min(max(guess, first), last - 1));
      if (sides.better >= target) {
        last = sides.last_better, total = sides.better;
      } else {
        first = sides.first_worse, before = sides.better;
      }
    }
    target -= before;
    return first;
  }

  __device__ __forceinline__ Split split(uint32_t pivot) {
    Split own;
    for_items([&](int i) {
      const bool is_better = keys_[i] <= pivot;
      own.better += whole(is_better ? measures_[i] : 0);
      own.last_better = max(own.last_better, is_better ? keys_[i] : 0);
      own.first_worse = min(own.first_worse, is_better ? ~0u : keys_[i]);
    });
    own = across_warp(own);
    if (threads_ == 32) return own;
    // Two sets in turn, so that one barrier a round is enough.
    __shared__ uint4 partials[2][kSampleThreads / 32];
    Split* warps = reinterpret_cast<Split*>(partials[turn_ ^= 1]);
    if (lane_id() == 0) warps[warp_id()] = own;
    asm volatile("bar.sync 1, %0;" ::"r"(threads_) : "memory");
    return across_warp(lane_id() < threads_ / 32 ? warps[lane_id()] : Split{});
  }

  uint32_t count_, threads_, turn_ = 0;
  uint32_t keys_[kListItems];
  float measures_[kListItems];
};

/// `Shortlist::find` for a whole block, on at least one value. Is a barrier, and another must come
/// between any two.
template <class Value>
__device__ __forceinline__ Cut cut_of_list(uint32_t count, Value value, Range range, uint32_t k,
                                           float top_p, uint64_t target, const Weigher& weigher) {
  __shared__ uint2 shared;
  if (warp_id() < Shortlist::warps_for(count)) {
    const Cut cut = Shortlist(count, value).find(range, k, top_p, target, weigher);
    if (threadIdx.x == 0) shared = bit_cast<uint2>(cut);
  }
  __syncthreads();
  return bit_cast<Cut>(shared);
}

}  // namespace thrust_contrib::cuda
