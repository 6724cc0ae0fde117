// Blocks that run at the same time and reach each other's shared memory. Before sm_90, where
// cooperative groups have no cluster, a cluster is a single block.
#pragma once

#include <cooperative_groups.h>

#include "thrust_contrib/cuda/tuning.h"
#include "thrust_contrib/cuda/warp.cuh"

namespace thrust_contrib::cuda {

struct Cluster {
#if __CUDA_ARCH__ >= 900
  using Group = cooperative_groups::cluster_group;

  __device__ static uint32_t size() { return Group::num_blocks(); }
  __device__ static uint32_t rank() { return Group::block_rank(); }
  __device__ static uint32_t index() { return cooperative_groups::grid_group::cluster_index().x; }
  __device__ static void sync() { size() > 1 ? Group::sync() : __syncthreads(); }

  /// No block may touch another's memory before this. Unlike `sync`, it waits for no writes.
  __device__ static void await_start() {
    if (size() > 1) __cluster_barrier_arrive_relaxed(), Group::barrier_wait();
  }

  /// The same place in the shared memory of `block`.
  template <class T>
  __device__ static T* in_block(T* own, uint32_t block) {
    return Group::map_shared_rank(own, block);
  }
#else
  __device__ static uint32_t size() { return 1; }
  __device__ static uint32_t rank() { return 0; }
  __device__ static uint32_t index() { return blockIdx.x; }
  __device__ static void sync() { __syncthreads(); }
  __device__ static void await_start() {}

  template <class T>
  __device__ static T* in_block(T* own, uint32_t) {
    return own;
  }
#endif
};

}  // namespace thrust_contrib::cuda
