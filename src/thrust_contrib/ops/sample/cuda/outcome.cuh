// The last step for a row whose cut is known: a token, or a verdict for its probabilities. Both
// come from finding where a running tally reaches a target.
#pragma once

#include "thrust_contrib/cuda/block.cuh"
#include "thrust_contrib/ops/sample/cuda/row.cuh"

namespace thrust_contrib::cuda {

/// A block's running tally of `count` items, where `add(tally, i)` adds item `i`. Making one is a
/// barrier, and another must come between any two.
template <class Add, bool kHasTies = true>
class RunningTally {
 public:
  __device__ __forceinline__ RunningTally(uint32_t count, Add add) : add_(add) {
    const uint32_t each = ceil_div(count, blockDim.x);
    begin_ = threadIdx.x * each, end_ = min(begin_ + each, count);
#pragma unroll 1
    for (uint32_t i = begin_; i < end_; ++i) add(own_, i);
    const Prefix<uint64_t> weight = block_prefix<true>(own_.weight);
    const Prefix<uint32_t> ties = kHasTies ? block_prefix<true>(own_.ties) : Prefix<uint32_t>{};
    before_ = {weight.before, ties.before}, total_ = {weight.total, ties.total};
  }

  __device__ Tally total() const { return total_; }

  /// One thread calls `found(i, before)` for the item with which `start` stops being short, if any.
  template <class IsShort, class Found>
  __device__ __forceinline__ void locate(Tally start, IsShort is_short, Found found) const {
    Tally before = start + before_;
    if (!is_short(before) || is_short(before + own_)) return;
    uint32_t i = begin_;
#pragma unroll 1
    for (Tally through = before; i + 1 < end_; before = through, ++i) {
      add_(through, i);
      if (!is_short(through)) break;
    }
    found(i, before);
  }

 private:
  Add add_;
  uint32_t begin_, end_;
  Tally own_, before_, total_;
};

class Outcome {
 public:
  /// `verdict` is null when a token is wanted. `weigher` has dropped what min-p drops.
  __device__ Outcome(const SampleTask& task, int64_t sample, Verdict* verdict,
                     const Weigher& weigher, Cut cut)
      : task_(task), sample_(sample), verdict_(verdict), weigher_(weigher), kept_(weigher, cut) {}

  /// Given what the whole row keeps. A list may lack the ties that it drops. One thread of the row
  /// passes `stores`.
  __device__ __forceinline__ void aim(Tally all, bool has_all_ties, uint64_t fraction,
                                      bool stores) {
    const uint64_t total = kept_.weight(all);
    target_ = part_of(total, fraction);
    is_settled_ = verdict_ != nullptr &&
                  (kept_.cut.ties == 0 || (has_all_ties && kept_.cut.ties >= all.ties));
    if (!stores) return;
    if (verdict_ != nullptr) {
      verdict_->weigher = weigher_, verdict_->cut = kept_.cut.value, verdict_->total = total;
      if (is_settled_) verdict_->last_tie = ~0u;
    } else if (total == 0) {
      task_.tokens.set(sample_, kNoToken);
    }
  }

  /// Whether nothing is left to find, since a verdict keeps every tie.
  __device__ bool is_settled() const { return is_settled_; }

  /// Whether what is sought, the token or the last kept tie, comes after all that `tally` covers.
  __device__ bool is_short(const Tally& tally) const {
    return verdict_ != nullptr ? tally.ties < kept_.cut.ties : kept_.weight(tally) <= target_;
  }

  __device__ __forceinline__ void add(Tally& tally, float value) const {
    kept_.add(tally, value, weigher_(value));
  }

  /// Over the `count` values `value(i)`.
  template <class Value>
  __device__ __forceinline__ auto tally(uint32_t count, Value value) const {
    return RunningTally(count, [this, value](Tally& tally, uint32_t i) { add(tally, value(i)); });
  }

  /// Stores `position(i)` of what is sought, if `running` holds it. `start` is what comes before.
  template <class Running, class Position>
  __device__ __forceinline__ void store(const Running& running, Tally start,
                                        Position position) const {
    if (is_settled_) return;
    running.locate(
        start, [&](const Tally& tally) { return is_short(tally); },
        [&](uint32_t i, Tally) {
          if (verdict_ != nullptr) {
            verdict_->last_tie = position(i);
          } else {
            task_.tokens.set(sample_, position(i));
          }
        });
  }

  /// From a running tally of the row's tiles. Only the tile that has what is sought is read.
  template <class Running>
  __device__ __forceinline__ void store_by_tiles(const Running& tiles, const LogitRow& row) {
    if (is_settled_ || kept_.weight(tiles.total()) == 0) return;
    __shared__ uint32_t first, ties_before;
    __shared__ uint64_t weight_before;
    tiles.locate(
        {}, [&](const Tally& tally) { return is_short(tally); },
        [&](uint32_t tile, Tally before) {
          first = tile * kLogitTile, weight_before = before.weight, ties_before = before.ties;
        });
    __syncthreads();
    const auto running =
        tally(min(+kLogitTile, task_.active - first), [&](uint32_t i) { return row[first + i]; });
    // A summary's sum may exceed that of its tile's weights. The excess goes to the last token.
    const Tally before{weight_before, ties_before};
    target_ = min(target_, kept_.weight(before + running.total()) - 1);
    store(running, before, [&](uint32_t i) { return first + i; });
  }

 private:
  const SampleTask& task_;
  int64_t sample_;
  Verdict* verdict_;
  Weigher weigher_;
  Kept kept_;
  uint64_t target_;
  bool is_settled_;
};

}  // namespace thrust_contrib::cuda
