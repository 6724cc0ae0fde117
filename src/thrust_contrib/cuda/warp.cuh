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
__device__ __forceinline__ uint32_t lanes_above() { return ~1u << lane_id(); }

/// This thread's first slot, when each warp holds a contiguous part of the block's elements. Its
/// other `kItems` follow 32 apart. The value is opaque, or each of those would keep a register.
template <int kItems>
__device__ __forceinline__ uint32_t first_slot() {
  uint32_t slot = warp_id() * 32 * kItems + lane_id();
  asm volatile("" : "+r"(slot));
  return slot;
}

/// `array[word >> 16]` in shared memory, by one instruction that stays off the busy integer pipe.
/// `kAgain` spells it differently, so that the compiler does not keep an earlier address alive.
template <bool kAgain = false, class T>
__device__ __forceinline__ T& at_upper_half(T* array, uint32_t word) {
  constexpr uint32_t kSize = sizeof(T);
  const uint32_t base = __cvta_generic_to_shared(array);
  return *static_cast<T*>(__cvta_shared_to_generic(kAgain ? __dp2a_hi(word, kSize << 24, base)
                                                          : __dp2a_lo(word, kSize << 8, base)));
}

/// A one that the compiler cannot see through. Sorting is bound by the integer pipe, which runs at
/// half the issue rate; a move written as a multiplication by this goes to an idle pipe instead.
__device__ __forceinline__ uint32_t opaque_one() { return gridDim.z; }

/// One predicated instruction, where the compiler would select and then add.
__device__ __forceinline__ void add_if(uint32_t& sum, bool condition, uint32_t amount) {
  asm("{ .reg .pred p; setp.ne.u32 p, %1, 0; @p add.u32 %0, %0, %2; }"
      : "+r"(sum)
      : "r"(uint32_t{condition}), "r"(amount));
}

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
    value = lesser(value, __shfl_xor_sync(kAllLanes, value, distance));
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

/// Is a barrier too. `kIsSynced` says that another has come since the last call, and saves one.
template <bool kIsSynced = false, class T>
__device__ __forceinline__ Prefix<T> block_prefix(T value) {
  __shared__ T partial[32];
  const T inclusive = warp_inclusive_sum(value);
  if (!kIsSynced) __syncthreads();
  if (lane_id() == 31) partial[warp_id()] = inclusive;
  __syncthreads();
  const T warp = lane_id() < warp_count() ? partial[lane_id()] : T{};
  return {warp_sum(lane_id() < warp_id() ? warp : T{}) + inclusive - value, warp_sum(warp)};
}

}  // namespace thrust_contrib::cuda
