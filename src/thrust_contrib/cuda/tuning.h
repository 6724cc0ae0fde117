// The thresholds that all CUDA operations share. Each operation keeps its own beside its kernels.
#pragma once

#include "thrust_contrib/core/tunable.h"

namespace thrust_contrib::cuda {

namespace tuning {
/// A cap on a block's shared memory, below the device's own.
TC_TUNABLE(shared_bytes, 1 << 30);
/// With fewer elements per multiprocessor the GPU is underfilled, and latency decides the time.
TC_TUNABLE(latency_elements_per_sm, 4096);
/// How far ahead a block prefetches, as a share of the blocks that run at once. Zero is not at all.
TC_TUNABLE(prefetch_percent, 50);
/// Zero acts as if the GPU had no stream-ordered pools.
TC_TUNABLE(uses_pools, 1);
}  // namespace tuning

/// The largest cluster that any GPU allows.
inline constexpr int kMaxClusterBlocks = 16;

/// Vectors or rows that a thread of a bandwidth-bound kernel has in flight.
inline constexpr int kLoadsInFlight = 4;

}  // namespace thrust_contrib::cuda
