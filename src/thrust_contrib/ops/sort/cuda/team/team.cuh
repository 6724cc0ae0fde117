// The threads that sort one row on chip, and the layout of the memory that they share.
#pragma once

#include "thrust_contrib/cuda/block.cuh"

namespace thrust_contrib::cuda {

/// An aligned power of two of a warp's lanes, or the first whole warps of a block. Teams that share
/// a warp run in step.
struct Team {
  uint32_t size, rank;
  OpaqueOne one;
  bool is_in_warp = false;  ///< A constant in each kernel.

  __device__ void sync() const {
    if (is_in_warp) {
      __syncwarp();
    } else {
      asm volatile("bar.sync 1, %0;" ::"r"(size) : "memory");
    }
  }

  /// Synchronises too. Teams that share a warp all get the same answer.
  __device__ bool any(bool vote) const {
    if (is_in_warp) {
      __syncwarp();
      return __any_sync(kAllLanes, vote);
    }
    uint32_t result;
    asm volatile(
        "{ .reg .pred p; setp.ne.u32 p, %1, 0; bar.red.or.pred p, 1, %2, p; selp.u32 %0, 1, 0, p; }"
        : "=r"(result)
        : "r"(uint32_t{vote}), "r"(size)
        : "memory");
    return result;
  }

  /// Synchronises too. For a team of whole warps.
  __device__ uint32_t count(bool vote) const {
    uint32_t result;
    asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; bar.red.popc.u32 %0, 1, %2, p; }"
                 : "=r"(result)
                 : "r"(uint32_t{vote}), "r"(size)
                 : "memory");
    return result;
  }

  /// The team's exclusive scan of `amount`. `value` becomes the greatest, within the same barrier.
  __device__ __forceinline__ Prefix<uint32_t> prefix_and_max(uint32_t amount,
                                                             uint32_t& value) const {
    value = ~warp_min(~value, is_in_warp ? size : 32);
    if (is_in_warp) {
      const uint32_t through = warp_inclusive_sum(amount);
      const uint32_t outside = __shfl_sync(kAllLanes, through - amount, 0, size);
      return {through - amount - outside,
              __shfl_sync(kAllLanes, through, size - 1, size) - outside};
    }
    __shared__ uint32_t greatest[32];
    if (lane_id() == 0) greatest[warp_id()] = value;
    const Prefix<uint32_t> prefix = prefix_over_warps(amount, size / 32, [&] { sync(); });
    value = warp_max(greatest[lane_id() < size / 32 ? lane_id() : 0]);
    return prefix;
  }
};

/// Where word `i` is stored. Shared memory has 32 banks; four unused words after every 32 avoid
/// conflicts both when lanes read neighbouring words and when each reads a run of its own.
TC_HOST_DEVICE constexpr uint32_t padded(uint32_t i) { return i + i / 32 * 4; }

/// One unused element after every 32 lets threads read runs of slots without bank conflicts.
TC_HOST_DEVICE constexpr uint32_t staggered(uint32_t slot) { return slot + slot / 32; }

/// The team's elements by slot. Only a team of whole warps staggers them.
template <class Key, bool kInWarp>
struct RawSlots {
  Key* raws;

  __device__ Key& operator[](uint32_t slot) const { return raws[kInWarp ? slot : staggered(slot)]; }
};

/// Reads `kCount` consecutive words, as vectors. `first` is a multiple of `kCount`.
template <int kCount>
__device__ __forceinline__ void read_run(uint32_t* words, const uint32_t* buffer, uint32_t first) {
  const uint4* vectors = reinterpret_cast<const uint4*>(buffer + padded(first));
#pragma unroll
  for (int v = 0; v < kCount / 4; ++v, words += 4) {
    const uint4 vector = vectors[v];
    words[0] = vector.x, words[1] = vector.y, words[2] = vector.z, words[3] = vector.w;
  }
}

template <int kCount>
__device__ __forceinline__ void write_run(const uint32_t* words, uint32_t* buffer, uint32_t first) {
  uint4* vectors = reinterpret_cast<uint4*>(buffer + padded(first));
#pragma unroll
  for (int v = 0; v < kCount / 4; ++v, words += 4) {
    vectors[v] = {words[0], words[1], words[2], words[3]};
  }
}

}  // namespace thrust_contrib::cuda
