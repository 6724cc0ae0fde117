// Blocks that run at the same time and reach each other's shared memory. Before sm_90 a cluster is
// a single block.
#pragma once

#include "thrust_contrib/cuda/tuning.h"
#include "thrust_contrib/cuda/warp.cuh"

namespace thrust_contrib::cuda {

/// A sum in parts. Lanes with no such warp or block hold `T{}`.
template <class T>
struct Gathered {
  T of_warp;   ///< Lane `w` holds the sum over warp `w` of this block.
  T of_block;  ///< Lane `b` holds the sum over block `b`.

  __device__ T total() const { return across_warp(of_block); }
};

/// Every thread of the cluster calls each function that says it is a barrier. A block may touch
/// another's memory from the constructor to the last `gather`.
class Cluster {
 public:
  /// Two sets, used in turn, since a fast block may fill one while a slow one reads the other.
  struct Mail {
    struct alignas(16) Box {
      char bytes[32];
    } warps[2][32], blocks[2][kMaxClusterBlocks];
  };

  /// Waits until all the blocks have started.
  __device__ explicit Cluster(Mail& mail) : mail_(mail) {
#if __CUDA_ARCH__ >= 900
    if (size() == 1) return;
    __cluster_barrier_arrive_relaxed();
    __cluster_barrier_wait();
#endif
  }

#if __CUDA_ARCH__ >= 900
  __device__ static uint32_t size() { return __clusterSizeInBlocks(); }
  __device__ static uint32_t rank() { return __clusterRelativeBlockRank(); }
  __device__ static uint32_t index() { return __clusterIdx().x; }
#else
  __device__ static uint32_t size() { return 1; }
  __device__ static uint32_t rank() { return 0; }
  __device__ static uint32_t index() { return blockIdx.x; }
#endif

  /// The same place in the shared memory of `block`.
  template <class T>
  __device__ static T* in_block(T* own, [[maybe_unused]] uint32_t block) {
#if __CUDA_ARCH__ >= 900
    return static_cast<T*>(__cluster_map_shared_rank(own, block));
#else
    return own;
#endif
  }

  /// A barrier.
  __device__ static void sync() {
#if __CUDA_ARCH__ >= 900
    if (size() > 1) {
      __cluster_barrier_arrive();
      return __cluster_barrier_wait();
    }
#endif
    __syncthreads();
  }

  /// A barrier. `across_warp(T)` must combine a warp's values, and `T{}` must change nothing.
  template <class T>
  __device__ __forceinline__ Gathered<T> gather(T value) {
    static_assert(sizeof(T) <= sizeof(Mail::Box));
    turn_ ^= 1;
    T* warps = reinterpret_cast<T*>(mail_.warps[turn_]);
    T* blocks = reinterpret_cast<T*>(mail_.blocks[turn_]);
    value = across_warp(value);
    if (lane_id() == 0) warps[warp_id()] = value;
    __syncthreads();
    const T of_warp = lane_id() < warp_count() ? warps[lane_id()] : T{};
    if (warp_id() == 0) {
      value = across_warp(of_warp);
      if (lane_id() < size()) *in_block(blocks + rank(), lane_id()) = value;
    }
    sync();
    return {of_warp, lane_id() < size() ? blocks[lane_id()] : T{}};
  }

 private:
  Mail& mail_;
  uint32_t turn_ = 0;
};

}  // namespace thrust_contrib::cuda
