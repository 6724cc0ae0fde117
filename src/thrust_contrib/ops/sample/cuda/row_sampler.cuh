// The steps that a block takes for one sample, whatever the row's length.
#pragma once

#include "thrust_contrib/cuda/cluster.cuh"
#include "thrust_contrib/ops/sample/cuda/outcome.cuh"
#include "thrust_contrib/ops/sample/cuda/shortlist.cuh"

namespace thrust_contrib::cuda {

/// A sample's options, in shared memory.
struct Request {
  double given[kRowOptions];
  uint64_t fraction;

  /// A warp for each, so that their loads overlap. A barrier must follow.
  __device__ __forceinline__ void read(const SampleTask& task, int64_t sample, int64_t row) {
#pragma unroll 1
    for (uint32_t i = warp_count() - 1 - warp_id(); i <= kRowOptions; i += warp_count()) {
      if (lane_id() > 0) continue;
      if (i < kRowOptions) {
        given[i] = task.options[i].get(row);
      } else {
        fraction = draw(task.draws, sample);
      }
    }
    __syncwarp();
  }
};

__device__ __forceinline__ void store_no_token(const SampleTask& task, int64_t sample) {
  if (threadIdx.x == 0 && Cluster::rank() == 0) task.tokens.set(sample, kNoToken);
}

/// The range of a row's values, from its summaries. Is a barrier.
__device__ __forceinline__ Range range_of(const TileSummary* summaries, uint32_t tiles) {
  __shared__ uint2 partial[32];
  float least = INFINITY, greatest = -INFINITY;
#pragma unroll 1
  for (uint32_t i = threadIdx.x; i < tiles; i += blockDim.x) {
    const TileSummary summary = summaries[i];
    least = fminf(least, summary.least), greatest = fmaxf(greatest, summary.greatest);
  }
  const uint2 keys{warp_max(key_of(least)), warp_min(key_of(greatest))};
  if (lane_id() == 0) partial[warp_id()] = keys;
  __syncthreads();
  const uint2 warp = partial[min(lane_id(), warp_count() - 1)];
  return {value_of(warp_max(warp.x)), value_of(warp_min(warp.y))};
}

/// One block's view of a summarised row.
struct RowSampler {
  const SampleTask& task;
  const LogitRow& row;
  const TileSummary* summaries;
  const Request& request;
  Shortlist& shortlist;
  Verdict* verdict;
  int64_t sample;
  Range values;
  RowOptions options = task.options_of(request.given);
  Weigher weigher{values.high, options.temperature, task.from_probs, task.active};
  uint64_t total = 0;  ///< The row's weight, unless a top-k is still to be applied.

  /// The values among which the next cut lies, if there is one.
  __device__ Range range_of_cut() const {
    const float floor = options.top_k > 0 ? weigher.floor() : weigher.bound(Weigher::kLeastWhole);
    return {fminf(fmaxf(floor, values.low), values.high), values.high};
  }

  __device__ Weigher after_min_p() const {
    Weigher result = weigher;
    if (options.min_p > 0) result.drop_under(options.min_p);
    return result;
  }

  /// Sets `total`. Returns true if the row needs no cut, in which case block 0 finishes it.
  __device__ __forceinline__ bool weigh_tiles() {
    const bool is_done = options.keeps_all() || !weigher.has_weight();
    if (is_done ? Cluster::rank() > 0 : options.top_k > 0 || options.top_p == 1) return is_done;
    const auto add = [&](Tally& tally, uint32_t i) {
      tally.weight += summaries[i].weight_in(weigher);
    };
    const RunningTally<decltype(add), false> tiles(row.tiles(), add);
    total = tiles.total().weight;
    if (!is_done) return false;
    Outcome outcome(task, sample, verdict, weigher, {});
    outcome.aim(tiles.total(), true, request.fraction, threadIdx.x == 0);
    outcome.store_by_tiles(tiles, row);
    return true;
  }

  /// The cut of a list of all the values from `floor` up, or of at least the top k.
  __device__ __forceinline__ Cut cut_of(const float* list, uint32_t count, float floor) const {
    if (options.top_k == 1) return {values.high, 1};
    if (!options.has_cut()) return {};
    return shortlist.find(list, count, {floor, values.high}, options.top_k, options.top_p,
                          nucleus(total, options.top_p), weigher);
  }

  /// From a list, in the row's order, that has all that is kept.
  template <class Position>
  __device__ __forceinline__ void finish(Cut cut, const float* list, uint32_t count,
                                         Position position) const {
    Outcome outcome(task, sample, verdict, after_min_p(), cut);
    __syncthreads();
    const auto running = outcome.tally(count, [&](uint32_t i) { return list[i]; });
    outcome.aim(running.total(), false, request.fraction, threadIdx.x == 0);
    outcome.store(running, {}, position);
  }
};

}  // namespace thrust_contrib::cuda
