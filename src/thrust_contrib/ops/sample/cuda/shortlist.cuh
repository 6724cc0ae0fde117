// Finds the exact cut among a few thousand listed values. A value's measure is 1 for top-k, and its
// weight for top-p.
//
// A histogram of the measures shows which bin holds the cut. Once few enough values are left, each
// adds up the measures of those before it.
#pragma once

#include "thrust_contrib/cuda/block.cuh"
#include "thrust_contrib/ops/sample/cuda/bins.cuh"
#include "thrust_contrib/ops/sample/cuda/row.cuh"

namespace thrust_contrib::cuda {

/// Lies in shared memory. Every thread of a block of up to `kSampleThreads` calls `find`.
class Shortlist {
 public:
  /// The cut that keeps `k` (unless that is 0), and then the share `top_p` of their weight (unless
  /// that is 1). Without a `k` it keeps the weight `target`, or is no cut if the list has less.
  /// `range` holds all of the `count` values that are not NaN. Is a barrier.
  __device__ __forceinline__ Cut find(const float* values, uint32_t count, Range range, uint32_t k,
                                      float top_p, uint64_t target, const Weigher& weigher) {
    // As a loop, so that the two searches share their code.
#pragma unroll 1
    for (bool by_count = k > 0;; by_count = false) {
      const auto measure = [&](float value) { return by_count ? 1 : whole(weigher(value)); };
      const Cut cut =
          search(values, count, range, by_count ? k : target, weigher.is_exponential(), measure);
      if (!by_count || top_p == 1) return cut;
      uint64_t over = 0;
#pragma unroll 1
      for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
        if (values[i] > cut.value) over += whole(weigher(values[i]));
      }
      target =
          nucleus(block_prefix<true>(over).total + cut.ties * whole(weigher(cut.value)), top_p);
      range.low = cut.value;
    }
  }

 private:
  /// The most values that are compared with each other, each by `kSharers` threads.
  static constexpr uint32_t kFew = 64, kSharers = 8;

  template <class Measure>
  __device__ __forceinline__ Cut search(const float* values, uint32_t count, Range range,
                                        uint64_t target, bool by_value, Measure measure) {
    uint32_t few = count;
    __syncthreads();
    if (threadIdx.x == 0) cut_ = {-INFINITY, 0};
    if (count <= kFew) {
      for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
        few_[i] = values[i], measures_[i] = measure(values[i]);
      }
      __syncthreads();
    }
#pragma unroll 1
    for (uint32_t round = 0; few > kFew; ++round) {
      const Bins<kSampleThreads> bins(range, by_value && round < 2);
      if (!choose_bin(values, count, range, bins, target, measure)) return {};
      target -= before_;
      const uint32_t chosen = bin_;
      uint32_t first = ~0u, last = 0;
#pragma unroll 1
      for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
        const float value = values[i];
        if (bins(value) != chosen || !range.holds(value)) continue;
        first = min(first, key_of(value)), last = max(last, key_of(value));
        const uint32_t slot = atomicAdd(&found_, 1);
        if (slot < kFew) few_[slot] = value, measures_[slot] = measure(value);
      }
      if (first <= last) atomicMin(&first_, first), atomicMax(&last_, last);
      __syncthreads();
      few = found_, range = {value_of(last_), value_of(first_)};
      if (range.low == range.high) return cut_among_ties(range.low, target, measure(range.low));
    }
    return among_few(few, target);
  }

  /// Sets `bin_` to where the measure reaches `target`, and `before_` to that of the earlier bins.
  /// Returns false if it never does.
  template <class Measure>
  __device__ __forceinline__ bool choose_bin(const float* values, uint32_t count, Range range,
                                             const Bins<kSampleThreads>& bins, uint64_t target,
                                             Measure measure) {
    for (uint32_t bin = threadIdx.x; bin < kSampleThreads; bin += blockDim.x) sums_[bin] = {};
    __syncthreads();
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
      if (!range.holds(values[i])) continue;
      const uint64_t own = measure(values[i]);
      uint2& sum = sums_[bins(values[i])];
      // Shared memory adds only 32 bits at a time. The lower half's carry goes to the upper.
      const uint32_t upper = (atomicAdd(&sum.x, uint32_t(own)) + own) >> 32;
      if (upper != 0) atomicAdd(&sum.y, upper);
    }
    if (threadIdx.x == 0) found_ = 0, first_ = ~0u, last_ = 0;
    uint64_t through = 0;
#pragma unroll 1
    for (uint32_t first = 0; first < kSampleThreads && through < target; first += blockDim.x) {
      __syncthreads();
      const uint32_t bin = first + threadIdx.x;
      const uint2 sum = bin < kSampleThreads ? sums_[bin] : uint2{};
      const uint64_t own = uint64_t{sum.y} << 32 | sum.x;
      const Prefix<uint64_t> prefix = block_prefix<true>(own);
      const uint64_t before = through + prefix.before;
      if (before < target && target <= before + own) bin_ = bin, before_ = before;
      through += prefix.total;
    }
    __syncthreads();
    return through >= target;
  }

  __device__ __forceinline__ Cut among_few(uint32_t count, uint64_t target) {
#pragma unroll 1
    for (uint32_t first = 32 * warp_id(); first < count * kSharers; first += blockDim.x) {
      const uint32_t own = (first + lane_id()) / kSharers;
      const float value = few_[min(own, count - 1)];
      // Above the measure of the greater values, this counts the equal ones that come earlier.
      constexpr uint64_t kTie = uint64_t{1} << 56;
      uint64_t sum = 0;
#pragma unroll 2
      for (uint32_t i = lane_id() % kSharers; i < count; i += kSharers) {
        sum += few_[i] > value ? measures_[i] : few_[i] == value && i < own ? kTie : 0;
      }
      for (uint32_t step = 1; step < kSharers; step *= 2)
        sum += __shfl_xor_sync(kAllLanes, sum, step);
      if (own >= count || lane_id() % kSharers != 0) continue;
      const uint32_t ties = sum / kTie;
      const uint64_t before = sum % kTie + ties * measures_[own];
      if (before < target && target <= before + measures_[own]) cut_ = {value, ties + 1};
    }
    __syncthreads();
    return {cut_.value, cut_.ties};
  }

  uint2 sums_[kSampleThreads];
  uint64_t measures_[kFew], before_;
  float few_[kFew];
  uint32_t bin_, found_, first_, last_;  ///< The chosen bin, its size, and the range of its keys.
  struct {
    float value;
    uint32_t ties;
  } cut_;
};

}  // namespace thrust_contrib::cuda
