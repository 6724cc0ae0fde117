// The thresholds of the k-th value on CUDA.
#pragma once

#include "thrust_contrib/cuda/tuning.h"

namespace thrust_contrib::cuda {

namespace tuning {
/// One block reads this many entries a few times sooner than a round shortens them.
TC_TUNABLE(kth_block_max_length, 1 << 16);
/// Tests lower the room for what a round lists, to make it fail.
TC_TUNABLE(kth_room_percent, 100);
/// Rows up to this long share a warp when they are sorted, which beats a block for each.
TC_CONSTANT(kth_sorted_length, 128);
}  // namespace tuning

/// A sample costs a memory sector for each element, and must fit the registers of one block.
inline constexpr uint32_t kKthKeysPerSample = 128;
inline constexpr uint32_t kKthFewestSamples = 1024, kKthMostSamples = 8192;

}  // namespace thrust_contrib::cuda
