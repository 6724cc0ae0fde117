// How the blocks that select from one row pool what they find.
//
// Each block of a cluster takes every eighth vector of the minima, and bounds an eighth of k among
// those. The greatest of the eight bounds then has at least k keys up to it. Each block sieves its
// own groups by that bound, sends its list to all, and writes an eighth of the columns.
#pragma once

#include "thrust_contrib/cuda/mailbox.cuh"
#include "thrust_contrib/ops/topk/cuda/select_best.cuh"

namespace thrust_contrib::cuda {

/// A block that has its row to itself. It has the same functions as `ClusterPeers`.
template <class Key>
struct NoPeers {
  static constexpr uint32_t kBlocks = 1;

  __device__ RowShare share() const { return {}; }
  __device__ Entry<Key>* own_list(const SelectMemory<Key>& memory) const { return memory.list; }
  __device__ bool agree(BestOfRow<Key>&, bool can_sieve) const { return can_sieve; }
  __device__ uint32_t add_up(uint32_t size) const { return size; }
  __device__ void join_lists(const SelectMemory<Key>&, uint32_t) const {}
};

/// Every thread of the cluster makes the same calls, and gets the same answers.
class ClusterPeers {
 public:
  using Key = uint32_t;
  static constexpr uint32_t kBlocks = 8, kThreads = 1024;

  __device__ ClusterPeers() {
    __shared__ Exchange exchanges[kMostExchanges];
    for (Exchange& exchange : exchanges) exchange.mailbox.open();
    next_ = exchanges;
    Cluster::sync();
  }

  __device__ RowShare share() const { return {Cluster::rank(), kBlocks}; }

  /// Where a block's list waits to be sent. The minima that were there are no longer needed.
  __device__ Entry<Key>* own_list(const SelectMemory<Key>& memory) const {
    return memory.spare_list();
  }

  /// Widens the bounds to cover every block's. Returns whether all of them can sieve.
  __device__ __forceinline__ bool agree(BestOfRow<Key>& best, bool can_sieve) {
    // A lower bound can spare its last bit.
    const uint2 all = exchange({(best.bounds().low & ~1u) | can_sieve, best.bounds().high});
    best.set_bounds({warp_min(all.x) & ~1u, warp_max(all.y)});
    return __all_sync(kAllLanes, all.x & 1);
  }

  /// The total of the lists' sizes.
  __device__ __forceinline__ uint32_t add_up(uint32_t size) {
    const uint32_t of_lane = exchange({size, 0}).x;
    size_ = size;
    before_ = warp_sum(lane_id() < Cluster::rank() ? of_lane : 0);
    return warp_sum(lane_id() < kBlocks ? of_lane : 0);
  }

  /// Leaves all the lists, which have `total` entries, in each block's `memory.list`.
  __device__ __forceinline__ void join_lists(const SelectMemory<Key>& memory, uint32_t total) {
    // Four warps send to each block.
    const uint32_t block = (warp_id() + Cluster::rank()) % kBlocks;
#pragma unroll 2
    for (uint32_t i = warp_id() / kBlocks * 32 + lane_id(); i < size_; i += kThreads / kBlocks) {
      next_->mailbox.send(block, memory.list + before_ + i, own_list(memory)[i]);
    }
    next_->mailbox.receive(total);
  }

 private:
  /// Bounds and sizes, each at most twice, and then the lists.
  static constexpr int kMostExchanges = 5;

  struct Exchange {
    Mailbox mailbox;
    uint2 values[kBlocks];
  };

  /// Lane `i` gets the `value` of block `i % kBlocks`.
  __device__ __forceinline__ uint2 exchange(uint2 value) {
    auto& [mailbox, values] = *next_++;
    if (threadIdx.x < kBlocks) mailbox.send(threadIdx.x, values + Cluster::rank(), value);
    mailbox.receive(kBlocks);
    return values[lane_id() % kBlocks];
  }

  Exchange* next_;
  uint32_t size_;    ///< Of this block's list.
  uint32_t before_;  ///< The entries of earlier blocks.
};

}  // namespace thrust_contrib::cuda
