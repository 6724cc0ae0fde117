// The two ways to find the cut of a summarised row: in its peak, or by reading all of it again.
#pragma once

#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/sample/cuda/find_cut.cuh"
#include "thrust_contrib/ops/sample/cuda/peak.cuh"
#include "thrust_contrib/ops/sample/cuda/row_sampler.cuh"
#include "thrust_contrib/ops/sample/cuda/tiers.h"

namespace thrust_contrib::cuda {

struct SamplePlan : Summarised {
  uint32_t capacity;
  PeakPlan peak;
  bool retries;
};

/// Every block of the sample's cluster makes the same calls, and gets the same answers.
struct LongRow : RowSampler {
  const SamplePlan& plan;

  /// A top-k of one keeps the first greatest value, and the summaries say which tile has it.
  __device__ __forceinline__ void finish_greedy() const {
    static_assert(kLogitTile == kSampleThreads);
    __shared__ uint32_t first_tile, position;
    __shared__ float greatest;
    if (Cluster::rank() > 0) return;
    if (threadIdx.x == 0) first_tile = position = ~0u, greatest = values.high;
    __syncthreads();
#pragma unroll 1
    for (uint32_t tile = threadIdx.x; tile < plan.tiles; tile += blockDim.x) {
      if (summaries[tile].greatest == values.high) atomicMin(&first_tile, tile);
    }
    __syncthreads();
    const uint32_t own = first_tile * kLogitTile + threadIdx.x;
    if (row[own] == values.high) atomicMin(&position, own);
    finish({values.high, 1}, &greatest, 1, [&](uint32_t) { return position; });
  }

  /// Lists the row's greatest values. If the cut is among them, finishes the sample and returns
  /// true.
  __device__ __forceinline__ bool finish_from_peak(const uint32_t* maxima) const {
    // A top-k that fits a peak is always found there, so the other blocks have nothing to do.
    if (options.top_k >= plan.peak.group_room) return false;
    if (options.top_k > 0 && Cluster::rank() > 0) return true;

    // 1. Choose the least value to list. All that can be kept reach `sure`, but under top-p alone
    //    that is most of the row. So top-p bets on a higher floor, and may miss.
    //    A top-k only leaves out minus infinity, since a mask may leave fewer than k others.
    const float sure = options.top_k > 0 ? -FLT_MAX : after_min_p().floor();
    const float droppable = (1 - options.top_p) * total;
    const float likely = weigher.value_near(droppable * kPeakShare);
    const bool may_miss = options.top_k == 0 && options.top_p < 1 && likely > sure;
    const float floor = may_miss ? likely : sure;
    if (options.top_k == 0 && floor > values.high) return false;

    // 2. List the top k, or all from the floor up. None are listed if they are too many.
    Peak peak(shared_memory(), plan.peak);
    const uint32_t count = peak.list(row, maxima, options.top_k, floor);
    if (count == 0) return false;

    // 3. Find the cut. A list that has none weighs less than top-p keeps, so the bet is lost.
    const Cut cut = cut_of(peak.values(), count, peak.floor());
    if (may_miss && cut.ties == 0) return false;
    if (Cluster::rank() == 0) {
      finish(cut, peak.values(), count, [&](uint32_t i) { return peak.position(i); });
    }
    return true;
  }

  /// The cluster searches the whole row, and finishes the sample. Returns false if it has applied
  /// only a large top-k, and left top-p for another turn.
  __device__ __forceinline__ bool finish_by_search() {
    __shared__ ClusterSum::Storage storage;
    __syncthreads();  // The search takes over the peak's memory.
    ClusterSum sums(storage);

    // 1. Find the cut. That also tallies what is kept in each warp's span of the row.
    const SharedRow shared{row, summaries, ceil_div(plan.tiles, Cluster::size() * warp_count())};
    Gathered<Tally> parts;
    CutFinder finder(shared, sums, *reinterpret_cast<SearchMemory*>(shared_memory()), shortlist,
                     plan.capacity, weigher);
    const Cut cut = finder.find(options, range_of_cut(), total, parts);
    if (finder.has_left_top_p()) {
      // From here on the top k stand for the row.
      total = Kept(weigher, cut).weight(parts.total());
      options.top_k = 0, values.low = fmaxf(values.low, cut.value);
      Cluster::sync();  // All have read their sums before any starts again.
      return false;
    }

    // 2. The total gives a target for the running tally: the token's weight, or the last kept tie.
    Outcome outcome(task, sample, verdict, after_min_p(), cut);
    outcome.aim(parts.total(), true, request.fraction, Cluster::rank() == 0 && threadIdx.x == 0);
    if (outcome.is_settled()) return true;

    // 3. Find the block, and then the warp, in whose span the tally reaches it. The others leave.
    const auto sum_before = [](const Tally& part, uint32_t end) {
      return across_warp(lane_id() < end ? part : Tally{});
    };
    const Tally start = sum_before(parts.of_block, Cluster::rank());
    if (!outcome.is_short(start)) return true;
    const Tally through{warp_inclusive_sum(parts.of_warp.weight),
                        warp_inclusive_sum(parts.of_warp.ties)};
    const uint32_t warp = __popc(__ballot_sync(kAllLanes, outcome.is_short(start + through)));
    if (warp >= warp_count()) return true;

    // 4. That block reads the span again, to find the position.
    const uint32_t first = shared.first_tile(warp) * kLogitTile;
    outcome.store(
        outcome.tally(shared.span_tiles * kLogitTile, [&](uint32_t i) { return row[first + i]; }),
        start + sum_before(parts.of_warp, warp), [&](uint32_t i) { return first + i; });
    return true;
  }
};

}  // namespace thrust_contrib::cuda
