// The thresholds of the CUDA sampler.
#pragma once

#include "thrust_contrib/cuda/tuning.h"

namespace thrust_contrib::cuda {

namespace tuning {
/// Blocks that share a broad row. Zero chooses from the shape.
TC_TUNABLE(sample_blocks, 0);
/// The most values that a cut is sought among directly.
TC_TUNABLE(sample_list_capacity, 4096);
/// The most groups that a peak may touch. One block reads as many in a single batch or two.
TC_TUNABLE(sample_peak_groups, 512);
/// A batch with this many tiles for each multiprocessor sets its broad rows aside.
TC_TUNABLE(sample_defer_min_tiles, 30);
/// Up to this many samples with seeds of their own are compared in pairs, and more are sorted.
TC_TUNABLE(sample_most_compared, 1024);

/// Scratch: a row past `sample_list_capacity` takes so many bytes for each tile of logits, and for
/// itself. A sample with a row and a seed of its own takes so many.
TC_CONSTANT(sample_tile, 512);
TC_CONSTANT(sample_tile_bytes, 80);
TC_CONSTANT(sample_row_bytes, 48);
TC_CONSTANT(sample_stream_bytes, 68);
/// A row that may be set aside takes so many more, and a list: so many values for each tile, up to
/// a limit.
TC_CONSTANT(sample_deferred_tile_bytes, 16);
TC_CONSTANT(sample_deferred_row_bytes, 144);
TC_CONSTANT(sample_listed_per_tile, 64);
TC_CONSTANT(sample_most_listed, 8192);
}  // namespace tuning

/// The blocks of all rows, as a share of the multiprocessors. Clusters pack too badly to use both
/// of the places that each has.
inline constexpr int kSampleBlocksPercent = 150;

/// Top-p looks for a peak among the weights over this share of all that it may drop. That finds the
/// nucleus of a power law while it has up to a few hundred tokens.
inline constexpr float kPeakShare = 1.0f / 1024;

inline constexpr int kSampleThreads = 512;

/// The most listed values for each thread.
inline constexpr int kListItems = 8;

/// A group is one cache line of float32.
inline constexpr uint32_t kSampleGroup = 32;

/// Over the 41 octaves of weight that count, this many bins each span 1.4%.
inline constexpr int kGuessBins = 2048;

/// Taking every weight from the middle of its bin seldom moves a share f by this times f (1 - f).
inline constexpr float kGuessError = 0.012f;

/// A window from a sample misses about once in 2000 rows, and is seldom too wide to list.
inline constexpr float kGuessDeviations = 3.5f;

}  // namespace thrust_contrib::cuda
