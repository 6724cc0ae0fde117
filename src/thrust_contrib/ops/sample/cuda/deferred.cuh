// The broad rows of a large batch. A cluster for each row would leave most of the GPU idle while
// those few are read. So they are set aside, and the whole GPU reads them in a launch of its own.
//
//  1. A row's block guesses a window from a sample, and puts the row on a list.
//  2. The listed rows' tiles are dealt out to all warps, which survey them as in find_cut.cuh.
//  3. A block searches each row's list. If the guess was wrong, the row is searched from the start.
#pragma once

#include "thrust_contrib/cuda/instructions.cuh"
#include "thrust_contrib/ops/sample/cuda/row_sampler.cuh"
#include "thrust_contrib/ops/sample/cuda/sampled_guess.cuh"

namespace thrust_contrib::cuda {

/// What the first step has learnt of a row.
struct alignas(16) DeferredRow {
  LogitRow logits;
  int64_t sample, row;
  uint64_t fraction, total;
  RowOptions options;
  Weigher weigher;  ///< For a row without a cut, it has dropped what min-p drops.
  Range values, window;
  uint32_t listed;  ///< How many values are in the window, even if they overflow the list.
  bool has_window;
};

struct alignas(16) TileSurvey {
  uint64_t over;          ///< The weight over the window.
  uint32_t first, count;  ///< Where the row's list has what is in the window.
};

struct Deferral {
  uint32_t* count = nullptr;  ///< Of the rows so far. Null if none are ever deferred.
  DeferredRow* rows;
  TileSurvey* surveys;  ///< [rows, tiles]
  float* lists;         ///< [rows, capacity]
  uint32_t tiles, capacity;

  /// Takes the scratch for `count` rows. A model that was compiled with too small a workspace for
  /// that does without.
  static Deferral take(Context& context, int64_t count, uint32_t tiles) {
    static_assert(tuning::sample_deferred_row_bytes == sizeof(DeferredRow));
    static_assert(tuning::sample_deferred_tile_bytes == sizeof(TileSurvey));
    const uint32_t capacity =
        min(tiles * tuning::sample_listed_per_tile, tuning::sample_most_listed);
    const int64_t each =
        sizeof(DeferredRow) + tiles * sizeof(TileSurvey) + capacity * sizeof(float);
    const int64_t bytes = count * each + sizeof(uint32_t);
    if (context.is_short_of(bytes)) return {};
    auto* rows = reinterpret_cast<DeferredRow*>(context.take(bytes));
    auto* surveys = reinterpret_cast<TileSurvey*>(rows + count);
    auto* lists = reinterpret_cast<float*>(surveys + count * tiles);
    return {reinterpret_cast<uint32_t*>(lists + count * capacity),
            rows,
            surveys,
            lists,
            tiles,
            capacity};
  }

  /// Step 1, by a block that has `histogram` to spare.
  __device__ __forceinline__ void add(const RowSampler& sampler, int64_t row,
                                      GuessHistogram& histogram) const {
    uint32_t slot = 0;
    if (threadIdx.x == 0) slot = atomicAdd(count, 1);
    const RowOptions& options = sampler.options;
    // A top k is listed whole, and min-p alone lists nothing. Top-p with min-p has no window, since
    // what lies over it would have to be weighed both with min-p and without.
    const bool by_count = options.top_k > 0;
    bool has_window =
        by_count ? options.top_k <= capacity : options.min_p == 0 || options.top_p == 1;
    Range window = options.has_cut() ? sampler.range_of_cut() : Range{INFINITY, -INFINITY};
    if (has_window && options.has_cut()) {
      const GuessBins bins(window, sampler.weigher.is_exponential());
      const float goal = by_count ? options.top_k : (1 - options.top_p) * sampler.total;
      __syncthreads();
      has_window = SampledGuess(sampler.row, bins, histogram)
                       .find(window, by_count, goal, capacity,
                             [&](float value) { return by_count ? 1 : sampler.weigher(value); });
    }
    if (threadIdx.x > 0) return;
    const RowSampler& s = sampler;
    const Weigher weigher = options.has_cut() ? s.weigher : s.after_min_p();
    rows[slot] = {s.row,    s.sample, row, s.request.fraction, s.total, options, weigher,
                  s.values, window,   0,   has_window};
  }

  /// Step 2, by a warp.
  __device__ __forceinline__ void survey(uint32_t slot, uint32_t tile) const {
    DeferredRow& row = rows[slot];
    if (!row.has_window) return;
    const Range window = row.window;
    const Weigher weigher = row.weigher;
    Quarters values;
    LogitRow(row.logits).load_tile(values, tile);
    uint32_t inside = 0;  // A bit for each value.
#pragma unroll
    for (int i = 0; i < 16; ++i) add_if(inside, window.holds(values[i / 4].at[i % 4]), 1 << i);
    const Prefix<uint32_t> sizes = warp_prefix<uint32_t>(__popc(inside));
    uint32_t first = lane_id() == 0 && sizes.total > 0 ? atomicAdd(&row.listed, sizes.total) : 0;
    uint64_t over = 0;
    if (window.high < weigher.greatest()) {
      const auto add = [&](auto weigh) {
        for_each_value(values,
                       [&](float x) { over += whole(weigh(x > window.high ? x : -INFINITY)); });
      };
      // Only min-p alone has an empty window, and the quicker function would not apply it.
      window.low > window.high ? weigher.with_function(add) : weigher.with_function_for_sums(add);
      over = warp_sum(over);
    }
    first = __shfl_sync(kAllLanes, first, 0);
    if (lane_id() == 0) surveys[int64_t{slot} * tiles + tile] = {over, first, sizes.total};
    if (first + sizes.total > capacity) return;
    float* list = advanced(lists, int64_t{slot} * capacity + first + sizes.before);
#pragma unroll
    for (uint32_t i = 0, next = 0; i < 16; ++i) {
      if (inside & 1 << i) list[next++] = values[i / 4].at[i % 4];
    }
  }

  /// Step 3, by each block of a cluster, with room for a list in `list`. Returns false if the cut
  /// is not in the window.
  __device__ __forceinline__ bool finish(uint32_t slot, const DeferredRow& row,
                                         const RowSampler& sampler, float* list) const {
    const RowOptions& options = sampler.options;
    const Range window = row.window;
    const uint32_t listed = row.listed;
    const bool lacks_top_k = listed < options.top_k && window.low > sampler.range_of_cut().low;
    if (!row.has_window || listed > capacity || lacks_top_k) return false;
    if (options.top_k > 0 && Cluster::rank() > 0) return true;

    const float* from = advanced(lists, int64_t{slot} * capacity);
#pragma unroll 8
    for (uint32_t i = threadIdx.x; i < listed; i += blockDim.x) list[i] = from[i];
    const TileSurvey* surveyed = advanced(surveys, int64_t{slot} * tiles);
    uint64_t own = 0;
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < tiles; i += blockDim.x) own += surveyed[i].over;
    const uint64_t over = block_prefix<true>(own).total;
    const uint64_t target = nucleus(sampler.total, options.top_p);
    if (options.has_cut() && target <= over) return false;
    const Cut cut = sampler.shortlist.find(list, listed, window, options.top_k, options.top_p,
                                           target - over, sampler.weigher);
    if (options.top_k == 0 && options.has_cut() && cut.ties == 0) return false;
    if (Cluster::rank() > 0) return true;

    Outcome outcome(sampler.task, sampler.sample, sampler.verdict, sampler.after_min_p(), cut);
    __syncthreads();
    const RunningTally running(tiles, [&](Tally& tally, uint32_t tile) {
      const TileSurvey survey = surveyed[tile];
      tally.weight += survey.over;
#pragma unroll 4
      for (uint32_t i = 0; i < survey.count; ++i) outcome.add(tally, list[survey.first + i]);
    });
    outcome.aim(running.total(), true, sampler.request.fraction, threadIdx.x == 0);
    outcome.store_by_tiles(running, sampler.row);
    return true;
  }
};

}  // namespace thrust_contrib::cuda
