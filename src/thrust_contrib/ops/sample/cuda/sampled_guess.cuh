// Guesses which values a cut lies among, from a sample of the row. The window is wider than that of
// guess.cuh, but takes no pass over the row.
//
// A sample misses most of the few heavy tokens, but what top-p drops is many light ones. So weights
// are added from the lightest up, and counts for top-k from the greatest down. The window is where
// that sum is within a few standard deviations of its goal. A wrong guess only costs time.
#pragma once

#include <cub/block/block_scan.cuh>

#include "thrust_contrib/ops/sample/cuda/guess.cuh"

namespace thrust_contrib::cuda {

/// Of some sampled values' measures.
struct Moments {
  float count, sum, squares;

  __device__ Moments operator+(const Moments& other) const {
    return {count + other.count, sum + other.sum, squares + other.squares};
  }
};

/// The whole block calls each function.
class SampledGuess {
 public:
  /// Counts a run of `kRun` values from each of the row's strata.
  __device__ __forceinline__ SampledGuess(const LogitRow& row, const GuessBins& bins,
                                          GuessHistogram& histogram)
      : bins_(bins), histogram_(histogram), ratio_(ceil_div(row.length(), 16 * kSampleThreads)) {
    // Two threads share a run, which has the same place in its stratum in each quarter of the row.
    const uint32_t stratum = threadIdx.x / 2;
    const uint32_t run = stratum * ratio_ + __umulhi(stratum * 0x9e3779b1u, ratio_);
    Quarters values;
    row.load(values, run * kRun + threadIdx.x % 2 * 4,
             [&](int quarter) { return quarter * ratio_ * (kSampleThreads / 2 * kRun); });
    histogram.clear();
    if (threadIdx.x < 2) histogram.found[threadIdx.x] = ~0u;
    __syncthreads();
    histogram.count(values, bins);
    __syncthreads();
  }

  /// Sets `window` to where the measures add up to `goal`. By count it begins at the greatest
  /// value. Returns whether it is likely to hold no more than `capacity` values.
  template <class Measure>
  __device__ __forceinline__ bool find(Range& window, bool by_count, float goal, uint32_t capacity,
                                       Measure measure) const {
    constexpr int kOwn = GuessHistogram::kOwn;
    const auto bin_at = [&](uint32_t step) { return by_count ? step : kGuessBins - 1 - step; };
    float counts[kOwn] = {}, each[kOwn] = {};
    Moments own{};
    const auto add = [&](Moments& to, int i) {
      to = to + Moments{counts[i], counts[i] * each[i], counts[i] * each[i] * each[i]};
    };
#pragma unroll
    for (int i = 0; i < kOwn; ++i) {
      const uint32_t bin = bin_at(threadIdx.x * kOwn + i);
      counts[i] = histogram_.counts[bin], each[i] = measure(bins_.value(bin));
      add(own, i);
    }
    __shared__ typename Scan::TempStorage storage;
    Moments running;
    Scan(storage).ExclusiveScan(own, running, Moments{},
                                [](Moments a, Moments b) { return a + b; });

    // The first step at which the row's sum may have reached the goal, and at which it surely has.
    // Each is packed above how many sampled values come before the window's end there.
    const float ratio = ratio_, rounding = by_count ? 0 : kGuessError / 2 * goal;
    uint32_t first = ~0u, last = ~0u;
#pragma unroll
    for (int i = 0; i < kOwn; ++i) {
      const uint32_t step = (threadIdx.x * kOwn + i) << 16, before = running.count;
      add(running, i);
      const float excess = ratio * running.sum - goal;
      const float error =
          kGuessDeviations * sqrtf(ratio * (ratio - 1) * running.squares) + rounding;
      // Even where the sample has nothing, the row may have a few.
      const float unseen = kGuessDeviations * kGuessDeviations / 2 * (ratio - 1) * each[i];
      if (excess + error + unseen >= 0) first = min(first, step | before);
      if (excess - error >= 0) last = min(last, step | uint32_t(running.count));
    }
    if (threadIdx.x == kSampleThreads - 1) {
      const uint32_t end = (kGuessBins - 1) << 16 | uint32_t(running.count);
      first = min(first, end), last = min(last, end);
    }
    first = warp_min(first), last = warp_min(last);
    if (lane_id() == 0)
      atomicMin(&histogram_.found[0], first), atomicMin(&histogram_.found[1], last);
    __syncthreads();
    first = by_count ? 0 : histogram_.found[0], last = histogram_.found[1];
    const uint32_t a = bin_at(first >> 16), b = bin_at(last >> 16);
    window = bins_.values(min(a, b), max(a, b));
    return ((last - first) & 0xffff) * ratio_ <= capacity - capacity / 16;
  }

 private:
  using Scan = cub::BlockScan<Moments, kSampleThreads, cub::BLOCK_SCAN_WARP_SCANS>;

  /// One memory sector of float32.
  static constexpr uint32_t kRun = 8;

  const GuessBins& bins_;
  GuessHistogram& histogram_;
  uint32_t ratio_;  ///< How many values each sampled one stands for.
};

}  // namespace thrust_contrib::cuda
