// Kernel launches.
#pragma once

#include <cuda_runtime.h>

#include "thrust_contrib/core/error.h"
#include "thrust_contrib/cuda/grid.h"
#include "thrust_contrib/cuda/tuning.h"

namespace thrust_contrib::cuda {

/// Lets the next kernel be scheduled, once all of this one's blocks have done so.
__device__ __forceinline__ void release_next_kernel() {
#if __CUDA_ARCH__ >= 900
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

/// Every kernel calls this before it touches anything that the previous kernel uses. It waits for
/// that one to finish, and lets the next be scheduled.
__device__ __forceinline__ void begin_kernel() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
  release_next_kernel();
}

/// Ends a kernel that did not wait for the previous one. Its first block waits now, so that
/// whatever waits for this kernel has waited for both.
__device__ __forceinline__ void end_alongside() {
  if (blockIdx.x > 0) return;
  release_next_kernel();
  begin_kernel();
}

/// The block's dynamic shared memory.
__device__ __forceinline__ char* shared_memory() {
  extern __shared__ uint4 dynamic_shared[];
  return reinterpret_cast<char*>(dynamic_shared);
}

/// How many clusters of `size` blocks like `grid`'s run at once in the context's stream.
template <auto kKernel>
int clusters_at_once(const Context& context, Grid grid, int size) {
  grid.cluster = size;
  return count_clusters(context, reinterpret_cast<const void*>(kKernel), grid);
}

template <auto kKernel, class... Arguments>
void launch(Context& context, Grid grid, const Arguments&... arguments) {
  if (grid.blocks == 0) return;
  const LaunchConfig config(context, reinterpret_cast<const void*>(kKernel), grid);
  check(cudaLaunchKernelEx(&config, kKernel, arguments...), "launching a kernel");
}

template <class F>
__global__ void __launch_bounds__(256) for_each_kernel(int64_t count, F f) {
  begin_kernel();
  const int64_t i = blockIdx.x * int64_t{256} + threadIdx.x;
  if (i < count) f(i);
}

/// Calls `f(i)` on the device for each `i` in [0, count).
template <class F>
void for_each(Context& context, int64_t count, F f) {
  launch<for_each_kernel<F>>(context, {ceil_div(count, 256), 256}, count, f);
}

}  // namespace thrust_contrib::cuda
