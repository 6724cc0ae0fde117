// Warp and block collectives. CUB's block classes fix the block size at compile time, and these
// kernels choose it at run time, so the block level is put together from CUB's warp level.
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

/// A one that the compiler cannot see through. Sorting is bound by the integer pipe, which runs at
/// half the issue rate; a move written as a multiplication by this goes to an idle pipe instead.
__device__ __forceinline__ uint32_t opaque_one() { return gridDim.z; }

/// The minimum over each aligned group of `width` lanes, in all of them.
template <class T>
__device__ __forceinline__ T warp_min(T value, int width = 32) {
#if __CUDA_ARCH__ >= 800
  if constexpr (sizeof(T) == 4) {
    if (width == 32) return __reduce_min_sync(kAllLanes, value);
  }
#endif
  for (int distance = 1; distance < width; distance *= 2) {
    value = lesser(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}

template <class T>
__device__ __forceinline__ T warp_inclusive_sum(T value) {
  typename cub::WarpScan<T>::TempStorage unused;
  cub::WarpScan<T>(unused).InclusiveSum(value, value);
  return value;
}

__device__ __forceinline__ uint32_t warp_sum(uint32_t value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(kAllLanes, value);
#else
  return __shfl_sync(kAllLanes, warp_inclusive_sum(value), 31);
#endif
}

/// Combines the warp's values in a fixed order, and gives every lane the result.
template <class T, class Combine>
__device__ __forceinline__ T warp_reduce(T value, Combine combine) {
  typename cub::WarpReduce<T>::TempStorage unused;
  return cub::ShuffleIndex<32>(cub::WarpReduce<T>(unused).Reduce(value, combine), 0, kAllLanes);
}

template <class T, class Combine>
__device__ T block_reduce(T value, T identity, Combine combine) {
  __shared__ T partial[32];
  value = warp_reduce(value, combine);
  __syncthreads();
  if (lane_id() == 0) partial[warp_id()] = value;
  __syncthreads();
  return warp_reduce(lane_id() < warp_count() ? partial[lane_id()] : identity, combine);
}

template <class T>
__device__ __forceinline__ Prefix<T> warp_prefix(T value) {
  const T inclusive = warp_inclusive_sum(value);
  return {inclusive - value, __shfl_sync(kAllLanes, inclusive, 31)};
}

/// Is a barrier too.
template <class T>
__device__ Prefix<T> block_prefix(T value) {
  __shared__ T partial[32];
  const T inclusive = warp_inclusive_sum(value);
  __syncthreads();
  if (lane_id() == 31) partial[warp_id()] = inclusive;
  __syncthreads();
  const Prefix<T> warps = warp_prefix(lane_id() < warp_count() ? partial[lane_id()] : T{});
  return {__shfl_sync(kAllLanes, warps.before, warp_id()) + inclusive - value, warps.total};
}

}  // namespace thrust_contrib::cuda
