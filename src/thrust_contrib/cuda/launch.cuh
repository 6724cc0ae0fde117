// Kernel launches.
#pragma once

#include <cuda_runtime.h>

#include <atomic>

#include "thrust_contrib/core/error.h"
#include "thrust_contrib/cuda/context.h"
#include "thrust_contrib/cuda/tuning.h"

namespace thrust_contrib::cuda {

/// Lets the next kernel be scheduled, once all of this one's blocks have done so.
__device__ __forceinline__ void release_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// Every kernel calls this before it touches anything that the previous kernel uses. It waits for
/// that one to finish, and lets the next be scheduled.
__device__ __forceinline__ void begin_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  release_next_kernel();
}

/// Instead of `begin_kernel`, for a kernel that may not need the previous one's results. If
/// `is_independent`, it works alongside that one, and waits only before it ends.
class KernelScope {
 public:
  __device__ explicit KernelScope(bool is_independent) {
    is_independent ? release_next_kernel() : begin_kernel();
  }
  __device__ ~KernelScope() { begin_kernel(); }
};

/// The block's dynamic shared memory.
__device__ __forceinline__ char* shared_memory() {
  extern __shared__ uint4 dynamic_shared[];
  return reinterpret_cast<char*>(dynamic_shared);
}

struct Grid {
  int64_t blocks;
  int64_t threads;
  int64_t shared_bytes = 0;
  bool may_overlap = true;  ///< Whether it may be scheduled while the previous kernel drains.
  int cluster = 1;          ///< Consecutive blocks that run together.
};

inline cudaLaunchConfig_t configuration(const Grid& grid) {
  cudaLaunchConfig_t config{};
  config.gridDim = static_cast<unsigned>(grid.blocks);
  config.blockDim = static_cast<unsigned>(grid.threads);
  config.dynamicSmemBytes = static_cast<size_t>(grid.shared_bytes);
  return config;
}

inline cudaLaunchAttribute cluster_attribute(unsigned size) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeClusterDimension;
  attribute.val.clusterDim = {size, 1, 1};
  return attribute;
}

/// Opens the device's shared memory to `kKernel`, once. Returns whether the code that the device
/// runs has the wait in `begin_kernel`; code built for an older architecture does not.
template <auto kKernel>
bool prepare_kernel(int device) {
  enum State : uint8_t { kNew, kSerial, kOverlapping };
  static std::atomic<State> states[256];
  std::atomic<State> uncached{kNew};
  std::atomic<State>& state = device < 256 ? states[device] : uncached;
  if (state == kNew) {
    cudaFuncAttributes attributes;
    check(cudaFuncGetAttributes(&attributes, kKernel), "loading a kernel");
    int limit = 0;
    check(cudaDeviceGetAttribute(&limit, cudaDevAttrMaxSharedMemoryPerBlockOptin, device),
          "asking about the device");
    check(cudaFuncSetAttribute(kKernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               limit - static_cast<int>(attributes.sharedSizeBytes)),
          "reserving shared memory");
    state = attributes.ptxVersion >= 90 ? kOverlapping : kSerial;
  }
  return state == kOverlapping;
}

/// How many clusters of `size` blocks like `grid`'s run at once: none before sm_90. Asked once per
/// device and size.
template <auto kKernel>
int clusters_at_once(const Context& context, Grid grid, int size) {
  static std::atomic<int> counts[256][kMaxClusterBlocks];
  if (context.device() >= 256 || !prepare_kernel<kKernel>(context.device())) return 0;
  std::atomic<int>& one_more = counts[context.device()][size - 1];
  if (one_more == 0) {
    check(cudaFuncSetAttribute(kKernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1),
          "allowing large clusters");
    grid.blocks = size;
    cudaLaunchConfig_t config = configuration(grid);
    int largest = 0, count = 0;
    check(cudaOccupancyMaxPotentialClusterSize(&largest, kKernel, &config),
          "asking about clusters");
    cudaLaunchAttribute cluster = cluster_attribute(size);
    config.attrs = &cluster, config.numAttrs = 1;
    if (size <= largest)
      check(cudaOccupancyMaxActiveClusters(&count, kKernel, &config), "asking about clusters");
    one_more = count + 1;
  }
  return one_more - 1;
}

template <auto kKernel, class... Arguments>
void launch(Context& context, Grid grid, const Arguments&... arguments) {
  if (grid.blocks == 0) return;
  if (grid.blocks > 0x7fffffff) fail(kValueError, "the input is too large for one launch");
  const bool can_overlap = prepare_kernel<kKernel>(context.device());
  cudaLaunchAttribute attributes[2]{};
  cudaLaunchConfig_t config = configuration(grid);
  config.stream = context.stream();
  config.attrs = attributes;
  if (can_overlap && grid.may_overlap) {
    cudaLaunchAttribute& overlap = attributes[config.numAttrs++];
    overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    overlap.val.programmaticStreamSerializationAllowed = 1;
  }
  if (grid.cluster > 1) attributes[config.numAttrs++] = cluster_attribute(grid.cluster);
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
