// Passes data between the blocks of a cluster. `Cluster::sync` would do, but it waits for all of a
// block's earlier writes, which takes several times as long.
#pragma once

#include <cuda/ptx>

#include "thrust_contrib/cuda/cluster.cuh"

namespace thrust_contrib::cuda {

/// Counts the bytes that reach a block, once. It lives in shared memory, and needs sm_90.
class Mailbox {
 public:
  /// The cluster must synchronise between this and any `send`.
  __device__ void open() {
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x == 0) ::cuda::ptx::mbarrier_init(&barrier_, 1);
#endif
  }

  /// Stores eight bytes at the same `place` in the shared memory of `block`.
  template <class T>
  __device__ void send([[maybe_unused]] uint32_t block, [[maybe_unused]] T* place,
                       [[maybe_unused]] T value) {
#if __CUDA_ARCH__ >= 900
    ::cuda::ptx::st_async(reinterpret_cast<uint64_t*>(Cluster::in_block(place, block)),
                          bit_cast<uint64_t>(value), Cluster::in_block(&barrier_, block));
#endif
  }

  /// The whole block waits until `count` such stores have come, which must be all that are sent.
  __device__ void receive([[maybe_unused]] uint32_t count) {
#if __CUDA_ARCH__ >= 900
    namespace ptx = ::cuda::ptx;
    if (threadIdx.x == 0) {
      ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &barrier_,
                                     count * sizeof(uint64_t));
    }
    while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire, ptx::scope_cluster, &barrier_, 0)) {
    }
#endif
  }

 private:
  [[maybe_unused]] uint64_t barrier_;
};

}  // namespace thrust_contrib::cuda
