// The thresholds that CUDA operations share. An operation with many keeps its own beside its
// kernels.
#pragma once

#include "thrust_contrib/core/tunable.h"

namespace thrust_contrib::cuda {

namespace tuning {
/// A cap on a block's shared memory, below the device's own.
TC_TUNABLE(shared_bytes, 1 << 30);
/// With fewer elements per multiprocessor the GPU is underfilled, and latency decides the time.
TC_TUNABLE(latency_elements_per_sm, 4096);
/// Zero acts as if the GPU had no stream-ordered pools.
TC_TUNABLE(uses_pools, 1);

/// Among inputs of a concat under this size, the lanes of a warp would each search for another.
TC_TUNABLE(concat_tiny_bytes, 4096);
/// A thread scans this far down a column in the time that the launches of two transposes take.
TC_TUNABLE(scan_columns_max_length, 160);
/// The fewest elements that a block of the row scan takes. A longer row needs scratch.
TC_CONSTANT(scan_shortest_tile, 2048);
/// Up to this length, `unique` stores its inverse directly, since two more launches would cost
/// more.
TC_TUNABLE(scatter_direct_length, 1 << 17);
/// The windows to aim for: enough to fill the GPU, and few enough that a tile has many for each.
TC_TUNABLE(scatter_windows, 256);
}  // namespace tuning

/// The largest cluster that any GPU allows.
inline constexpr int kMaxClusterBlocks = 16;

/// Vectors or rows that a thread of a bandwidth-bound kernel has in flight.
inline constexpr int kLoadsInFlight = 4;

}  // namespace thrust_contrib::cuda
