// The tiers of the CUDA sampler.
#pragma once

#include "thrust_contrib/cuda/context.h"
#include "thrust_contrib/ops/sample/cuda/tuning.h"
#include "thrust_contrib/ops/sample/cut.h"
#include "thrust_contrib/ops/sample/summary.h"

namespace thrust_contrib::cuda {

inline constexpr uint32_t kTileGroups = kLogitTile / kSampleGroup;

inline uint32_t list_capacity() {
  return min<int64_t>(tuning::sample_list_capacity, kListItems * kSampleThreads);
}

void sample_short_rows(Context& context, const SampleTask& task);
void sample_long_rows(Context& context, const SampleTask& task);

/// What the long tier keeps of its rows, in scratch.
struct Summarised {
  uint32_t tiles;
  TileSummary* summaries;  ///< [rows, tiles]
  uint32_t* maxima;        ///< [rows, groups], as keys.
  Verdict* verdicts;       ///< [rows], or null when tokens are wanted.

  TC_HOST_DEVICE const uint32_t* maxima_of(int64_t row) const {
    return maxima + row * tiles * kTileGroups;
  }
  TC_HOST_DEVICE Verdict* verdict_of(int64_t row) const {
    return verdicts ? verdicts + row : nullptr;
  }
};

/// The long tier up to a verdict on each row, for rows of any length. The next kernel may read all
/// but the verdicts before it calls `begin_kernel`.
Summarised judge_rows(Context& context, const SampleTask& task);

}  // namespace thrust_contrib::cuda
