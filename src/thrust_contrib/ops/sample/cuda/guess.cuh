// Guesses which values a cut lies among, from a histogram of counts.
//
// Shared memory counts far faster than it adds 64-bit weights, and equal values do not slow it. The
// weights in a bin are nearly equal, so its count gives their sum to within a percent. A wrong
// guess costs another round, and never changes the result.
#pragma once

#include "thrust_contrib/cuda/block.cuh"
#include "thrust_contrib/ops/sample/cuda/bins.cuh"
#include "thrust_contrib/ops/sample/cuda/shared_row.cuh"

namespace thrust_contrib::cuda {

using GuessBins = Bins<kGuessBins>;

/// A point in the running sum over the bins: `amount`, plus `share` of their total.
struct Mark {
  float amount, share;
};

/// One block's part of the cluster's histogram.
struct alignas(16) GuessHistogram {
  static constexpr int kOwn = kGuessBins / kSampleThreads, kGroup = kGuessBins / 32;

  union {
    uint32_t counts[kGuessBins + 4];
    float sums[kGuessBins];  ///< Running sums of the estimates.
  };
  float group_sums[32];  ///< The last of each group of those.
  uint32_t found[2];

  __device__ void clear() { reinterpret_cast<Pack<uint32_t, kOwn>*>(counts)[threadIdx.x] = {}; }

  __device__ __forceinline__ void count(const Quarters& values, const GuessBins& bins) {
    bins.with_function([&](auto bin_of) {
      for_each_value(values, [&](float value) { atomicAdd(&counts[bin_of(value)], 1); });
    });
  }

  /// Counts the values in `range`. Is a barrier for the block.
  __device__ __forceinline__ void count(const SharedRow& row, Range range, const GuessBins& bins) {
    clear();
    __syncthreads();
    row.visit(range.low, [&](const Quarters& values, uint32_t) { count(values, bins); });
    __syncthreads();
  }

  /// The values from the bin where the running sum reaches `first` to the one where it reaches
  /// `last`, if an element of a bin adds `estimate(bin)`. Is a barrier for the cluster.
  template <class Estimate>
  __device__ __forceinline__ Range between(Mark first, Mark last, const GuessBins& bins,
                                           Estimate estimate) {
    const auto own = reinterpret_cast<const Pack<uint32_t, kOwn>*>(counts)[threadIdx.x];
    Pack<float, kOwn> running;
    float sum = 0;
#pragma unroll
    for (int i = 0; i < kOwn; ++i) {
      if (own.at[i] != 0) sum = fmaf(own.at[i], estimate(threadIdx.x * kOwn + i), sum);
      running.at[i] = sum;
    }
    const float before = block_prefix<true>(sum).before;
    for (float& through : running.at) through += before;
    reinterpret_cast<Pack<float, kOwn>*>(sums)[threadIdx.x] = running;
    if (const uint32_t end = (threadIdx.x + 1) * kOwn; end % kGroup == 0) {
      group_sums[end / kGroup - 1] = running.at[kOwn - 1];
    }
    Cluster::sync();
    if (warp_id() < 2) {
      const uint32_t bin = search(warp_id() == 0 ? first : last);
      if (lane_id() == 0) found[warp_id()] = bin;
    }
    __syncthreads();
    return bins.values(min(found[0], found[1]), found[1]);
  }

 private:
  /// The cluster's running sums are the sums of its blocks'. Every block adds them in the same
  /// order, and so reaches the same guess.
  template <int kCount>
  __device__ __forceinline__ static Pack<float, kCount> over_blocks(float* own) {
    Pack<float, kCount> parts[kMaxClusterBlocks] = {}, sum{};
#pragma unroll
    for (uint32_t block = 0; block < kMaxClusterBlocks; ++block) {
      if (block >= Cluster::size()) continue;
      parts[block] = *reinterpret_cast<Pack<float, kCount>*>(Cluster::in_block(own, block));
    }
    for (const auto& part : parts) {
      for (int i = 0; i < kCount; ++i) sum.at[i] += part.at[i];
    }
    return sum;
  }

  /// A warp finds the group, and then the bin. A mark that is never reached gives the last bin.
  __device__ __forceinline__ uint32_t search(Mark mark) {
    static_assert(kGroup == 64);
    const auto first_lane = [](bool vote) {
      return __ffs(__ballot_sync(kAllLanes, vote) | 1u << 31) - 1;
    };
    const float coarse = over_blocks<1>(group_sums + lane_id()).at[0];
    const float level = mark.amount + mark.share * __shfl_sync(kAllLanes, coarse, 31);
    const uint32_t group = first_lane(coarse >= level);
    const Pack<float, 2> fine = over_blocks<2>(sums + group * kGroup + 2 * lane_id());
    const uint32_t lane = first_lane(fine.at[1] >= level);
    return group * kGroup + 2 * lane + (__shfl_sync(kAllLanes, fine.at[0], lane) < level);
  }
};

}  // namespace thrust_contrib::cuda
