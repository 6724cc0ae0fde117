// Finds a held row's cut. docs/kernels.md follows a row through these steps:
//
//  1. Guess a window of values that holds the cut.
//  2. Survey the row: measure exactly what lies over and in the window, and list what is in it.
//  3. If the cut is in the window and the list is complete, search the list. Otherwise the survey
//     has narrowed the range that holds the cut, and the next round guesses within that.
//
// A value's measure is 1 for top-k, and its weight for top-p.
#pragma once

#include "thrust_contrib/ops/sample/cuda/shortlist.cuh"

namespace thrust_contrib {

__device__ __forceinline__ Tally across_warp(const Tally& tally) {
  return {cuda::warp_sum(tally.weight), cuda::warp_sum(tally.ties)};
}

}  // namespace thrust_contrib

namespace thrust_contrib::cuda {

struct Survey {
  uint64_t all = 0, over = 0, inside = 0;  ///< Measures.
  uint32_t count = 0;                      ///< This and the two rungs are of the values inside.
  int32_t least = INT32_MAX, greatest = INT32_MIN;
};

__device__ __forceinline__ Survey across_warp(const Survey& s) {
  return {warp_sum(s.all),   warp_sum(s.over),    warp_sum(s.inside),
          warp_sum(s.count), least_rung(s.least), greatest_rung(s.greatest)};
}

/// A block's shared memory for the search.
struct SearchMemory {
  struct Small {
    Shortlist::Partials partials;
    Cut cut;
    uint32_t listed;
  };

  Small& small;
  float* list;
  uint8_t* listers;           ///< The warp that listed each value.
  uint32_t capacity;          ///< Of the list.
  GuessHistogram* histogram;  ///< Null if the list has room for the whole row.
};

/// Every thread of the cluster calls each function.
class CutFinder {
 public:
  __device__ CutFinder(const HeldRow& row, Cluster& cluster, const SearchMemory& memory,
                       const Weigher& weigher, float greatest)
      : row_(row), cluster_(cluster), memory_(memory), weigher_(weigher), greatest_(greatest) {}

  __device__ __forceinline__ Cut find(const RowOptions& options) {
    if (options.top_k == 1) return {greatest_, 1};
    Cut cut;
    // Top-k and then top-p, as a loop so that they share their code.
#pragma unroll 1
    for (bool by_count = options.top_k > 0; by_count || (options.top_p < 1 && !has_nucleus_);
         by_count = false) {
      cut = search(by_count ? for_top_k(options.top_k) : for_top_p(options.top_p, cut),
                   options.top_p);
    }
    return cut;
  }

  /// This thread's part of its warp's tally. `weigher` may have dropped small weights since.
  __device__ __forceinline__ Tally tally(const Kept& kept, const Weigher& weigher,
                                         bool has_dropped) const {
    Tally own;
    if (is_cut_listed_ && !has_dropped) {
      // The last survey has already weighed all but the list.
      own.weight = own_over_;
      for (uint32_t i = lane_id(); i < memory_.small.listed; i += 32) {
        if (memory_.listers[i] == warp_id())
          kept.add(own, memory_.list[i], weigher(memory_.list[i]));
      }
      __syncwarp();
      return own;
    }
    weigher.with_function([&](auto weigh) {
      row_.visit(fmaxf(kept.cut.value, weigher.bound(Weigher::kLeast)),
                 [&](float value) { kept.add(own, value, weigh(value)); });
    });
    return own;
  }

 private:
  struct Goal {
    bool by_count;
    Range range;      ///< Holds the cut, if there is one.
    uint64_t target;  ///< The measure that is kept, or 0 until the row's total is known.
    uint64_t before = 0, through = 0;  ///< The measure over the range, and with it.
  };

  __device__ Goal for_top_k(uint32_t k) const {
    return {true, {fminf(weigher_.bound(Weigher::kLeast), greatest_), greatest_}, k};
  }

  __device__ __forceinline__ Goal for_top_p(float top_p, Cut earlier) {
    const float floor = fminf(weigher_.bound(Weigher::kLeastWhole), greatest_);
    Goal goal{false, {fmaxf(earlier.value, floor), greatest_}, 0};
    if (earlier.ties > 0) {
      const Kept kept(weigher_, earlier);
      const Tally all = cluster_.gather(tally(kept, weigher_, false)).total();
      goal.target = nucleus(kept.weight(all), top_p);
      goal.through = all.weight + all.ties * kept.tie_weight;
    }
    return goal;
  }

  __device__ __forceinline__ Cut search(Goal goal, float top_p) {
    is_cut_listed_ = false;
    has_nucleus_ = !goal.by_count;
    const auto each = [&](float value) { return goal.by_count ? 1 : whole(weigher_(value)); };
#pragma unroll 1
    for (uint32_t round = 0;; ++round) {
      const bool is_narrow = memory_.histogram == nullptr || goal.range.low == goal.range.high;
      const Range window = is_narrow ? goal.range : guess(goal, top_p, round);
      const Gathered<Survey> parts = survey(goal, window);
      const Survey found = parts.total();
      if (goal.target == 0) goal.target = nucleus(found.all, top_p), goal.through = found.all;

      if (goal.target <= found.over) {
        goal.range.low = value_at(rung_of(window.high) + 1);
        goal.through = found.over;
      } else if (goal.target > found.over + found.inside) {
        if (window.low == goal.range.low) return {};  // Fewer than k have any weight.
        goal.range.high = value_at(rung_of(window.low) - 1);
        goal.before = found.over + found.inside;
      } else {
        goal.range = {value_at(found.least), value_at(found.greatest)};
        goal.before = found.over;
        goal.through = found.over + found.inside;
        if (found.count <= memory_.capacity)
          return search_list(goal, parts.of_block.count, found.count, top_p);
        if (found.least == found.greatest) {
          return cut_among_ties(goal.range.low, goal.target - goal.before, each(goal.range.low));
        }
      }
    }
  }

  __device__ __forceinline__ Range guess(const Goal& goal, float top_p, uint32_t round) const {
    const float missing = goal.target - goal.before;
    Mark first{missing, 0}, last = first;
    bool only_greatest = false;
    if (!goal.by_count) {
      // A first guess allows for its error. Later ones name one bin, so that each gains ground.
      const float share =
          goal.target == 0 ? top_p : __fdividef(missing, goal.through - goal.before);
      const float margin = round == 0 ? kGuessError * share * (1 - share) : 0;
      first = {FLT_MIN, share - margin}, last = {FLT_MIN, share + margin};
      last.share = fminf(last.share, 0.9999999f), first.share = fminf(first.share, last.share);
    } else if (round == 0 && goal.target <= memory_.capacity / 2) {
      // All of the top k are listed, so that top-p need look no further. If k threads have a value
      // in the window, it holds at least k.
      first = {0, 0};
      only_greatest = goal.target <= Cluster::size() * kSampleThreads / 8;
    }
    const Bins bins(goal.range, weigher_.is_exponential() && round < 2);
    memory_.histogram->count(row_, goal.range, bins, only_greatest);
    return memory_.histogram->between(first, last, bins, [&](uint32_t bin) {
      return goal.by_count ? 1 : weigher_(bins.value(bin));
    });
  }

  __device__ __forceinline__ Gathered<Survey> survey(const Goal& goal, Range window) {
    if (threadIdx.x == 0) memory_.small.listed = 0;
    __syncthreads();
    Survey own;
    float least = INFINITY, greatest = -INFINITY;
    uint32_t slot = 0;
    const auto run = [&](auto measure_of) {
      row_.visit(goal.target == 0 ? goal.range.low : window.low, [&](float value) {
        const uint64_t measure = measure_of(value);
        own.all += measure;
        if (value > window.high) own.over += measure;
        if (!window.holds(value)) return;
        own.inside += measure;
        ++own.count;
        least = fminf(least, value), greatest = fmaxf(greatest, value);
        if (slot >= memory_.capacity) return;
        slot = atomicAdd(&memory_.small.listed, 1);
        if (slot < memory_.capacity) memory_.list[slot] = value, memory_.listers[slot] = warp_id();
      });
    };
    if (goal.by_count) {
      run([](float) { return uint64_t{1}; });
    } else {
      weigher_.with_function([&](auto weigh) { run([&](float x) { return whole(weigh(x)); }); });
    }
    own.least = rung_of(least), own.greatest = rung_of(greatest);
    own_over_ = own.over;
    return cluster_.gather(own);
  }

  __device__ __forceinline__ Cut search_list(const Goal& goal, uint32_t listed, uint32_t count,
                                             float top_p) {
    // A count of the values over the list says nothing of their weight, unless it is zero.
    is_cut_listed_ = !goal.by_count || goal.before == 0;
    has_nucleus_ = is_cut_listed_ && top_p < 1;
    if (warp_id() < Shortlist::warps_for(count)) {
      Shortlist list(memory_.list, listed, memory_.small.partials);
      Range range = goal.range;
      uint64_t target = goal.target - goal.before, total = goal.through - goal.before;
      Cut cut;
      if (goal.by_count) cut = list.find(range, target, total, [](float) { return 1; });
      if (has_nucleus_) {
        list.weigh(weigher_);
        if (goal.by_count) {
          total = list.measure_over(cut.value) + cut.ties * whole(weigher_(cut.value));
          target = nucleus(total, top_p);
          range.low = cut.value;
        }
        cut = list.find(range, target, total, [&](float value) { return whole(weigher_(value)); });
      }
      if (threadIdx.x == 0) memory_.small.cut = cut;
    }
    __syncthreads();
    return memory_.small.cut;
  }

  const HeldRow& row_;
  Cluster& cluster_;
  const SearchMemory& memory_;
  const Weigher& weigher_;
  float greatest_;

  bool has_nucleus_ = false;    ///< Top-p has been applied.
  bool is_cut_listed_ = false;  ///< The cut is in the list, and `own_over_` is a weight.
  uint64_t own_over_ = 0;       ///< This thread's measure over the last survey's window.
};

}  // namespace thrust_contrib::cuda
