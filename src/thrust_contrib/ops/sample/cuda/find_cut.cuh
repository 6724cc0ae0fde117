// Finds the cut of a broad row, which keeps too much to list. docs/kernels.md has an example.
//
//  1. Guess a window of values that holds the cut.
//  2. Survey the row: measure exactly what lies over and in the window, and list what is in it.
//  3. If the cut is in the window and the list is complete, search the list. Otherwise the survey
//     has narrowed the range that holds the cut, and the next round guesses within that.
#pragma once

#include "thrust_contrib/cuda/instructions.cuh"
#include "thrust_contrib/ops/sample/cuda/cluster_sum.cuh"
#include "thrust_contrib/ops/sample/cuda/guess.cuh"
#include "thrust_contrib/ops/sample/cuda/shortlist.cuh"

namespace thrust_contrib {

__device__ __forceinline__ Tally across_warp(const Tally& tally) {
  return {cuda::warp_sum(tally.weight), cuda::warp_sum(tally.ties)};
}

}  // namespace thrust_contrib

namespace thrust_contrib::cuda {

struct Survey {
  uint64_t over = 0, inside = 0;  ///< Measures.
  uint32_t count = 0;             ///< This and the two keys are of the values inside.
  uint32_t first = ~0u, last = 0;
};

__device__ __forceinline__ Survey across_warp(const Survey& s) {
  return {warp_sum(s.over), warp_sum(s.inside), warp_sum(s.count), warp_min(s.first),
          warp_max(s.last)};
}

/// A block's shared memory for the search.
struct SearchMemory {
  union {
    GuessHistogram histogram;
    float joined[kListItems * kSampleThreads];  ///< The lists of all the blocks.
  };
  float list[kListItems * kSampleThreads];
  int16_t earlier[kListItems * kSampleThreads];  ///< What the same thread listed before, or -1.
  uint32_t listed;
};

/// Every thread of the cluster calls each function.
class CutFinder {
 public:
  __device__ CutFinder(const SharedRow& row, ClusterSum& cluster, SearchMemory& memory,
                       Shortlist& shortlist, uint32_t capacity, const Weigher& weigher)
      : row_(row),
        cluster_(cluster),
        memory_(memory),
        shortlist_(shortlist),
        capacity_(capacity),
        weigher_(weigher) {}

  /// Returns the cut, and sets `parts` to the tally of what it and min-p keep. The cut lies in
  /// `range`, and the row weighs `total`.
  __device__ __forceinline__ Cut find(const RowOptions& options, Range range, uint64_t total,
                                      Gathered<Tally>& parts) {
    Cut cut;
    const bool by_count = options.top_k > 0;
    if (options.has_cut()) {
      const uint64_t target = by_count ? options.top_k : nucleus(total, options.top_p);
      cut = search({by_count, range, target, 0, total}, options.top_p);
    }
    // A list of all the top k has served for top-p too.
    has_left_top_p_ = by_count && options.top_p < 1 && !is_cut_listed_;
    Weigher weigher = weigher_;
    if (!has_left_top_p_ && options.min_p > 0) weigher.drop_under(options.min_p);
    parts = cluster_.gather(tally({weigher, cut}, weigher, is_cut_listed_ && options.min_p == 0));
    return cut;
  }

  /// Whether that cut and tally are of top-k alone, with top-p and min-p still to come.
  __device__ bool has_left_top_p() const { return has_left_top_p_; }

 private:
  struct Goal {
    bool by_count;
    Range range;               ///< Holds the cut, if there is one.
    uint64_t target;           ///< The measure that is kept.
    uint64_t before, through;  ///< The measure over the range, and about that with it.
  };

  /// This thread's part of its warp's tally.
  __device__ __forceinline__ Tally tally(const Kept& kept, const Weigher& weigher,
                                         bool from_list) const {
    Tally own;
    if (from_list) {
      // The last survey has already weighed all but the list.
      own.weight = own_over_;
#pragma unroll 1
      for (int32_t i = own_last_; i >= 0; i = memory_.earlier[i]) {
        kept.add(own, memory_.list[i], weigher(memory_.list[i]));
      }
      __syncwarp();
      return own;
    }
    row_.visit(fmaxf(kept.cut.value, weigher.floor()), [&](const Quarters& values, uint32_t) {
      weigher.with_function([&](auto weigh) {
        for_each_value(values, [&](float value) { kept.add(own, value, weigh(value)); });
      });
    });
    return own;
  }

  __device__ __forceinline__ Cut search(Goal goal, float top_p) {
#pragma unroll 1
    for (uint32_t round = 0;; ++round) {
      const Range window = goal.range.low == goal.range.high ? goal.range : guess(goal, round);
      const Gathered<Survey> parts = survey(goal.by_count, window);
      const Survey found = parts.total();
      if (goal.target <= found.over) {
        goal.range.low = value_at(rung_of(window.high) + 1);
        goal.through = found.over;
      } else if (goal.target > found.over + found.inside) {
        if (window.low == goal.range.low) return {};  // The row has less than the target.
        goal.range.high = value_at(rung_of(window.low) - 1);
        goal.before = found.over + found.inside;
      } else {
        goal.range = {value_of(found.last), value_of(found.first)};
        goal.before = found.over;
        goal.through = found.over + found.inside;
        if (found.count <= capacity_) return search_list(goal, parts.of_block.count, top_p);
        if (found.first == found.last) {
          const uint64_t each = goal.by_count ? 1 : whole(weigher_(goal.range.low));
          return cut_among_ties(goal.range.low, goal.target - goal.before, each);
        }
      }
    }
  }

  __device__ __forceinline__ Range guess(const Goal& goal, uint32_t round) const {
    const float missing = goal.target - goal.before;
    Mark first{missing, 0}, last = first;
    if (!goal.by_count) {
      // A first guess allows for its error. Later ones name one bin, so that each gains ground.
      const float share = __fdividef(missing, goal.through - goal.before);
      const float margin = round == 0 ? kGuessError * share * (1 - share) : 0;
      first = {FLT_MIN, share - margin}, last = {FLT_MIN, share + margin};
      last.share = fminf(last.share, 0.9999999f), first.share = fminf(first.share, last.share);
    } else if (round == 0 && goal.target <= capacity_ / 2) {
      first = {0, 0};  // All of the top k are listed, so that top-p need look no further.
    }
    const GuessBins bins(goal.range, weigher_.is_exponential() && round < 2);
    memory_.histogram.count(row_, goal.range, bins);
    return memory_.histogram.between(first, last, bins, [&](uint32_t bin) {
      return goal.by_count ? 1 : weigher_(bins.value(bin));
    });
  }

  __device__ __forceinline__ Gathered<Survey> survey(bool by_count, Range window) {
    if (threadIdx.x == 0) memory_.listed = 0;
    __syncthreads();
    uint64_t over = 0, from_low = 0;
    uint32_t count = 0, end = 0;
    float least = INFINITY, greatest = -INFINITY;
    own_last_ = -1;
    row_.visit(window.low, [&](const Quarters& values, uint32_t tile) {
      uint32_t inside = 0;
      const auto add_up = [&](auto measure) {
#pragma unroll
        for (int i = 0; i < 16; ++i) {
          const float value = values[i / 4].at[i % 4];
          const uint64_t own = measure(value);
          add_if(over, value > window.high, own);
          add_if(from_low, value >= window.low, own);
          add_if(inside, value >= window.low && !(value > window.high), 1 << i);
        }
      };
      if (by_count) {
        add_up([](float) { return 1; });
      } else {
        weigher_.with_function_for_sums(
            [&](auto weigh) { add_up([&](float x) { return whole(weigh(x)); }); });
      }
      if (inside == 0) return;
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        const float value = inside >> i & 1 ? values[i / 4].at[i % 4] : NAN;
        least = fminf(least, value), greatest = fmaxf(greatest, value);
      }
      const uint32_t size = __popc(inside);
      count += size;
      if (end <= capacity_) end = atomicAdd(&memory_.listed, size) + size;
      if (end > capacity_) return;
      // Few values are inside, so it is cheaper to read those again than to branch on each.
#pragma unroll 1
      for (uint32_t slot = end - size; inside != 0; inside &= inside - 1, own_last_ = slot++) {
        const int i = __ffs(inside) - 1;
        memory_.list[slot] = row_.values[LogitRow::start_in(tile, i / 4) + i % 4];
        memory_.earlier[slot] = own_last_;
      }
    });
    own_over_ = over;
    return cluster_.gather(Survey{over, from_low - over, count, key_of(greatest), key_of(least)});
  }

  /// Lane `b` passes how many values block `b` has listed. Every block does the same search, which
  /// saves passing its result on.
  __device__ __forceinline__ Cut search_list(const Goal& goal, uint32_t listed, float top_p) {
    // A count of the values over the list says nothing of their weight, unless it is zero.
    is_cut_listed_ = !goal.by_count || goal.before == 0;
    const uint32_t through = warp_inclusive_sum(listed),
                   count = __shfl_sync(kAllLanes, through, 31);
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i - lane_id() < count; i += blockDim.x) {
      uint32_t block = 0;
      for (uint32_t step = kMaxClusterBlocks / 2; step > 0; step /= 2) {
        if (__shfl_sync(kAllLanes, through, block + step - 1) <= i) block += step;
      }
      const uint32_t first = __shfl_sync(kAllLanes, through - listed, block);
      if (i < count) memory_.joined[i] = Cluster::in_block(memory_.list, block)[i - first];
    }
    const uint64_t missing = goal.target - goal.before;
    return shortlist_.find(memory_.joined, count, goal.range, goal.by_count ? missing : 0,
                           is_cut_listed_ ? top_p : 1, missing, weigher_);
  }

  const SharedRow& row_;
  ClusterSum& cluster_;
  SearchMemory& memory_;
  Shortlist& shortlist_;
  uint32_t capacity_;
  const Weigher& weigher_;

  bool has_left_top_p_;
  bool is_cut_listed_ = false;  ///< The cut is in the list, and `own_over_` is a weight.
  uint64_t own_over_;           ///< This thread's measure over the last survey's window.
  int32_t own_last_;            ///< Where it last listed a value, or -1.
};

}  // namespace thrust_contrib::cuda
