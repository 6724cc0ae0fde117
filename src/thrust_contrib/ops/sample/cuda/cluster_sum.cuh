// Sums over a cluster that keep each warp's and each block's part, so that a token can be traced to
// the warp that read it.
#pragma once

#include "thrust_contrib/core/dtype.h"
#include "thrust_contrib/cuda/cluster.cuh"

namespace thrust_contrib::cuda {

/// Lanes with no such warp or block hold `T{}`.
template <class T>
struct Gathered {
  T of_warp;   ///< Lane `w` holds the sum over warp `w` of this block.
  T of_block;  ///< Lane `b` holds the sum over block `b`.

  __device__ T total() const { return across_warp(of_block); }
};

/// A block may touch another's memory from the constructor to the last `gather`.
class ClusterSum {
 public:
  /// Two sets, used in turn, since a fast block may fill one while a slow one reads the other.
  struct Storage {
    Pack<char, 32> warps[2][32], blocks[2][kMaxClusterBlocks];
  };

  __device__ explicit ClusterSum(Storage& storage) : storage_(storage) { Cluster::await_start(); }

  /// A barrier. `across_warp(T)` must combine a warp's values, and `T{}` must change nothing.
  template <class T>
  __device__ __forceinline__ Gathered<T> gather(T value) {
    static_assert(sizeof(T) <= 32);
    turn_ ^= 1;
    T* warps = reinterpret_cast<T*>(storage_.warps[turn_]);
    T* blocks = reinterpret_cast<T*>(storage_.blocks[turn_]);
    value = across_warp(value);
    if (lane_id() == 0) warps[warp_id()] = value;
    __syncthreads();
    const T of_warp = lane_id() < warp_count() ? warps[lane_id()] : T{};
    if (warp_id() == 0) {
      value = across_warp(of_warp);
      if (lane_id() < Cluster::size())
        *Cluster::in_block(blocks + Cluster::rank(), lane_id()) = value;
    }
    Cluster::sync();
    return {of_warp, lane_id() < Cluster::size() ? blocks[lane_id()] : T{}};
  }

 private:
  Storage& storage_;
  uint32_t turn_ = 0;
};

}  // namespace thrust_contrib::cuda
