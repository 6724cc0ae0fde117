// What the warps of a block compute together. Unlike CUB's block classes, these let its size be
// chosen at run time.
#pragma once

#include "thrust_contrib/cuda/warp.cuh"

namespace thrust_contrib::cuda {

/// The whole warps that hold `count` elements at `items` each.
TC_HOST_DEVICE inline uint32_t team_threads(uint32_t count, uint32_t items) {
  return 32 * ceil_div(max(count, 1u), 32 * items);
}

/// This thread's first slot, when each warp holds a contiguous part of the block's elements. Its
/// other `kItems` follow 32 apart. The value is opaque, or each of those would keep a register.
template <int kItems>
__device__ __forceinline__ uint32_t first_slot() {
  uint32_t slot = warp_id() * 32 * kItems + lane_id();
  asm volatile("" : "+r"(slot));
  return slot;
}

/// The exclusive scan over the block's first `warps`, which meet once, in `sync`.
template <class T, class Sync>
__device__ __forceinline__ Prefix<T> prefix_over_warps(T value, uint32_t warps, Sync sync) {
  __shared__ T partial[32];
  const T inclusive = warp_inclusive_sum(value);
  if (lane_id() == 31) partial[warp_id()] = inclusive;
  sync();
  const T warp = lane_id() < warps ? partial[lane_id()] : T{};
  return {warp_sum(lane_id() < warp_id() ? warp : T{}) + inclusive - value, warp_sum(warp)};
}

/// The block's exclusive scan, and a barrier. `kIsSynced` says that another has come since the last
/// call, and saves one.
template <bool kIsSynced = false, class T>
__device__ __forceinline__ Prefix<T> block_prefix(T value) {
  if (!kIsSynced) __syncthreads();
  return prefix_over_warps(value, warp_count(), [] { __syncthreads(); });
}

}  // namespace thrust_contrib::cuda
