// The thresholds that all CUDA operations share. Each operation keeps its own beside its kernels.
#pragma once

#include "thrust_contrib/core/tunable.h"

namespace thrust_contrib::cuda {

namespace tuning {
/// A cap on a block's shared memory, below the device's own.
TC_TUNABLE(shared_bytes, 1 << 30);
/// With fewer elements per multiprocessor the GPU is underfilled, and latency decides the time.
TC_TUNABLE(latency_elements_per_sm, 4096);
}  // namespace tuning

/// Vectors or rows that a thread of a bandwidth-bound kernel has in flight.
inline constexpr int kLoadsInFlight = 4;

}  // namespace thrust_contrib::cuda
