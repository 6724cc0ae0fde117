// The shape of a launch, and what a device allows of it.
#pragma once

#include "thrust_contrib/cuda/context.h"

namespace thrust_contrib::cuda {

struct Grid {
  int64_t blocks;
  int64_t threads;
  int64_t shared_bytes = 0;
  bool may_overlap = true;  ///< Whether it may be scheduled while the previous kernel drains.
  int cluster = 1;          ///< Consecutive blocks that run together.
};

/// Throws if the grid is too large, or a block's shared memory is over the cap.
struct LaunchConfig : cudaLaunchConfig_t {
  LaunchConfig(const Context& context, const void* kernel, const Grid& grid);

  cudaLaunchAttribute attributes[2]{};
};

/// How many of `grid`'s clusters run at once: none before sm_90. Only the first threads and shared
/// memory that a kernel is asked about count.
int count_clusters(const Context& context, const void* kernel, Grid grid);

}  // namespace thrust_contrib::cuda
