// One warp decides whether one candidate is kept.
//
// A candidate's rivals are the better ones that overlap it by more than the threshold. It is
// dropped as soon as one rival is kept, and kept once all are dropped. So a warp waits only for its
// own rivals, and candidates that have nothing to do with each other are decided at the same time.
#pragma once

#include <cuda/atomic>

#include "thrust_contrib/cuda/warp.cuh"
#include "thrust_contrib/ops/nms/spatial.h"

namespace thrust_contrib::cuda {

/// A candidate's state is its position once it is kept. Until it is decided, the top bit is set
/// too.
inline constexpr uint32_t kUndecided = 1u << 31;
inline constexpr uint32_t kDropped = ~0u;

/// Candidates by rank.
template <class Real>
struct Ranked {
  Box<Real>* boxes;
  int64_t* labels;  ///< Null if there are none.
  uint32_t* states;

  __device__ Ranked from(int64_t first) const {
    return {boxes + first, labels ? labels + first : nullptr, states + first};
  }

  __device__ int64_t label(uint32_t rank) const { return labels ? labels[rank] : 0; }

  __device__ auto state(uint32_t rank) const {
    return ::cuda::atomic_ref<uint32_t, ::cuda::thread_scope_device>(states[rank]);
  }
};

/// The same candidates in the order of spatial.h: 32 under each node, and 32 nodes under each top.
template <class Real>
struct Tree {
  uint32_t* ranks;
  Box<Real>* boxes;
  Bounds<Real>*nodes, *tops;

  __device__ Tree of_row(int64_t row, uint32_t length) const {
    const int64_t top = row * ceil_div(length, 1024u);
    return {ranks + row * length, boxes + row * length, nodes + 32 * top, tops + top};
  }
};

/// All lanes of a warp hold the same one, and call its searches together.
template <class Real>
class Contender {
 public:
  __device__ Contender(const Ranked<Real>& ranked, uint32_t rank, Real threshold)
      : ranked_(ranked),
        rank_(rank),
        box_(ranked.boxes[rank]),
        core_(box_.core(threshold)),
        label_(ranked.label(rank)),
        threshold_(threshold) {}

  /// Goes through all the better candidates, best first. Most that fall do so to one of the very
  /// best, so the first span is short.
  __device__ bool falls_in_list() const {
    for (uint32_t first = 0, end; first < rank_; first = end) {
      end = min(first + (first == 0 ? 32 * kInFlight : 32 * 32), rank_);
      // The cheap test runs over the span without a branch. Few get as far as the division.
      uint32_t near = 0;
#pragma unroll 1
      for (uint32_t batch = 0; first + 32 * batch < end; batch += kInFlight) {
        uint32_t bits = 0;
#pragma unroll
        for (uint32_t i = 0; i < kInFlight; ++i) {
          const uint32_t other = first + 32 * (batch + i) + lane_id();
          const Box<Real> box = ranked_.boxes[min(other, rank_)];
          bits |= uint32_t(box.meets(core_) & (other < rank_)) << i;
        }
        near |= bits << batch;
      }
      while (__any_sync(kAllLanes, near != 0)) {
        const uint32_t other = first + 32 * (__ffs(near) - 1) + lane_id();
        const uint32_t state = near != 0 ? state_if_rival(other, ranked_.boxes[other]) : kDropped;
        if (__any_sync(kAllLanes, state < kUndecided)) return true;
        if (state == kDropped) near &= near - 1;
      }
    }
    return false;
  }

  /// Meets its rivals in no order. Waiting for each in turn would make a crowd wait in single file,
  /// so it waits for the best undecided one, which is the likeliest to be kept, and searches again.
  __device__ bool falls_in_tree(const Tree<Real>& tree, uint32_t count) const {
    while (true) {
      uint32_t awaited = rank_;
      if (finds_kept_rival(tree, count, awaited)) return true;
      awaited = warp_min(awaited);
      if (awaited == rank_) return false;
      uint32_t state;
      do {
        state = __shfl_sync(kAllLanes, load_state(awaited), 0);
      } while (state >= kUndecided && state != kDropped);
      if (state != kDropped) return true;
    }
  }

 private:
  /// Boxes that a lane has in flight: 32 registers' worth.
  static constexpr uint32_t kInFlight = 32 / sizeof(Real);

  __device__ uint32_t load_state(uint32_t other) const {
    return ranked_.state(other).load(::cuda::memory_order_relaxed);
  }

  /// For a better candidate that meets the core. One that is no rival counts as dropped.
  __device__ uint32_t state_if_rival(uint32_t other, const Box<Real>& box) const {
    const bool is_rival = box.iou(box_) > threshold_ && ranked_.label(other) == label_;
    return is_rival ? load_state(other) : kDropped;
  }

  /// Which of 32 nodes may hold a rival.
  __device__ uint32_t open_nodes(const Bounds<Real>* nodes, uint32_t size) const {
    const Bounds<Real> node = nodes[min(lane_id(), size - 1)];
    const uint32_t group = group_of(label_);
    return __ballot_sync(kAllLanes, node.box.meets(core_) & (node.first_group <= group) &
                                        (group <= node.last_group) & (lane_id() < size));
  }

  /// Lowers each lane's `awaited` to the undecided rivals that it meets.
  __device__ bool finds_kept_rival(const Tree<Real>& tree, uint32_t count,
                                   uint32_t& awaited) const {
    const uint32_t size = ceil_div(count, 1024u);
    for (uint32_t first = 0; first < size; first += 32) {
      for (uint32_t tops = open_nodes(tree.tops + first, size - first); tops; tops &= tops - 1) {
        const uint32_t top = first + __ffs(tops) - 1;
        for (uint32_t nodes = open_nodes(tree.nodes + 32 * top, 32); nodes; nodes &= nodes - 1) {
          const uint32_t slot = min(32 * (32 * top + __ffs(nodes) - 1) + lane_id(), count - 1);
          const uint32_t other = tree.ranks[slot];
          const Box<Real> box = tree.boxes[slot];
          const uint32_t state =
              (other < rank_) & box.meets(core_) ? state_if_rival(other, box) : kDropped;
          if (__any_sync(kAllLanes, state < kUndecided)) return true;
          if (state != kDropped) awaited = min(awaited, other);
        }
      }
    }
    return false;
  }

  const Ranked<Real>& ranked_;
  uint32_t rank_;
  Box<Real> box_, core_;
  int64_t label_;
  Real threshold_;
};

}  // namespace thrust_contrib::cuda
