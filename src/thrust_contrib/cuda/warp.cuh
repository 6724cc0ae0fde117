// What the 32 lanes of a warp compute together.
#pragma once

#include <cub/warp/warp_reduce.cuh>
#include <cub/warp/warp_scan.cuh>

#include "thrust_contrib/core/portable.h"

namespace thrust_contrib::cuda {

inline constexpr unsigned kAllLanes = 0xffffffff;

__device__ __forceinline__ uint32_t lane_id() { return threadIdx.x % 32; }
__device__ __forceinline__ uint32_t warp_id() { return threadIdx.x / 32; }
__device__ __forceinline__ uint32_t warp_count() { return blockDim.x / 32; }
__device__ __forceinline__ uint32_t lanes_below() { return (1u << lane_id()) - 1; }
__device__ __forceinline__ uint32_t lanes_above() { return ~1u << lane_id(); }

/// The unsigned minimum over each aligned group of `width` lanes, in all of them.
template <class T>
__device__ __forceinline__ T warp_min(T value, int width = 32) {
#if __CUDA_ARCH__ >= 800
  if (width == 32) {
    if constexpr (sizeof(T) == 4) {
      return __reduce_min_sync(kAllLanes, value);
    } else {
      const uint32_t high = value >> 32, least = __reduce_min_sync(kAllLanes, high);
      return T{least} << 32 | __reduce_min_sync(kAllLanes, high == least ? uint32_t(value) : ~0u);
    }
  }
#endif
  for (int distance = 1; distance < width; distance *= 2) {
    value = min(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}

template <class T>
__device__ __forceinline__ T warp_max(T value) {
  return ~warp_min<T>(~value);
}

template <class T>
__device__ __forceinline__ T warp_inclusive_sum(T value) {
  typename cub::WarpScan<T>::TempStorage unused;
  cub::WarpScan<T>(unused).InclusiveSum(value, value);
  return value;
}

template <class T>
__device__ __forceinline__ T warp_sum(T value) {
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<T, uint32_t>) return __reduce_add_sync(kAllLanes, value);
#endif
  return __shfl_sync(kAllLanes, warp_inclusive_sum(value), 31);
}

/// In three parts, each narrow enough that 32 of them add up within a word.
__device__ __forceinline__ uint64_t warp_sum(uint64_t value) {
  constexpr uint32_t kPart = (1u << 22) - 1;
  return warp_sum(uint32_t(value) & kPart) +
         (uint64_t{warp_sum(uint32_t(value >> 22) & kPart)} << 22) +
         (uint64_t{warp_sum(uint32_t(value >> 44))} << 44);
}

/// Combines the warp's values in a fixed order, and gives every lane the result.
template <class T, class Combine>
__device__ __forceinline__ T warp_reduce(T value, Combine combine) {
  typename cub::WarpReduce<T>::TempStorage unused;
  return cub::ShuffleIndex<32>(cub::WarpReduce<T>(unused).Reduce(value, combine), 0, kAllLanes);
}

template <class T>
__device__ __forceinline__ Prefix<T> warp_prefix(T value) {
  const T inclusive = warp_inclusive_sum(value);
  return {inclusive - value, __shfl_sync(kAllLanes, inclusive, 31)};
}

}  // namespace thrust_contrib::cuda
