// The thresholds of the CUDA sampler.
#pragma once

#include "thrust_contrib/cuda/tuning.h"

namespace thrust_contrib::cuda {

namespace tuning {
/// Vectors that a thread holds in shared memory. With this many, two blocks fit a multiprocessor.
TC_TUNABLE(sample_held_steps, 10);
/// A row is split further only while each thread keeps this many vectors.
TC_TUNABLE(sample_fewest_steps, 2);
/// Blocks for each row. Zero chooses from the shape.
TC_TUNABLE(sample_blocks, 0);
/// The most values that a cut is sought among directly.
TC_TUNABLE(sample_list_capacity, 4096);
}  // namespace tuning

#ifndef TC_SAMPLE_THREADS
#define TC_SAMPLE_THREADS 512
#endif
inline constexpr int kSampleThreads = TC_SAMPLE_THREADS;

/// Listed values that a thread holds in registers.
inline constexpr int kListItems = 8;

/// Over the 41 octaves of weight that count, this many bins each span 1.4%.
inline constexpr int kGuessBins = 2048;

/// Taking every weight from the middle of its bin moves a share f by at most this times f (1 - f).
inline constexpr float kGuessError = 0.016f;

}  // namespace thrust_contrib::cuda
