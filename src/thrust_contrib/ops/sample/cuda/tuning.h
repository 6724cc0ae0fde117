// The thresholds of the CUDA sampler.
#pragma once

#include "thrust_contrib/cuda/tuning.h"

namespace thrust_contrib::cuda {

namespace tuning {
/// Blocks that share a broad row. Zero chooses from the shape.
TC_TUNABLE(sample_blocks, 0);
/// The blocks of all rows, as a share of the multiprocessors. Clusters pack too badly to use both
/// of the places that each has.
TC_TUNABLE(sample_blocks_percent, 150);
/// The most values that a cut is sought among directly.
TC_TUNABLE(sample_list_capacity, 4096);
/// The most groups that a peak may touch. One block reads as many in a single batch or two.
TC_TUNABLE(sample_peak_groups, 512);
/// Top-p looks for a peak among the weights over this fraction of all that it may drop. That finds
/// the nucleus of a power law while it has up to a few hundred tokens.
TC_TUNABLE(sample_peak_divisor, 1024);
}  // namespace tuning

inline constexpr int kSampleThreads = 512;

/// The most listed values for each thread.
inline constexpr int kListItems = 8;

/// A group is one cache line of float32.
inline constexpr uint32_t kSampleGroup = 32;

/// Over the 41 octaves of weight that count, this many bins each span 1.4%.
inline constexpr int kGuessBins = 2048;

/// Taking every weight from the middle of its bin seldom moves a share f by this times f (1 - f).
inline constexpr float kGuessError = 0.012f;

}  // namespace thrust_contrib::cuda
