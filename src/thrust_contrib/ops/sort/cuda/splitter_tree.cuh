// Finds each element's bucket.
#pragma once

#include "thrust_contrib/ops/sort/cuda/tile_rank.cuh"
#include "thrust_contrib/ops/sort/cuda/tuning.h"

namespace thrust_contrib::cuda {

/// A row's splitters, as one tile sees them. Splitter `b` is stored at `b` with its bits reversed,
/// so that each level of the search is contiguous and each step adds a constant.
template <class Key>
class SplitterTree {
 public:
  TC_HOST_DEVICE static constexpr uint32_t bytes(int levels) {
    return round_up((sizeof(Entry<Key>) + sizeof(Key)) << levels, 16);
  }

  /// Is a barrier too.
  __device__ SplitterTree(char* shared, const Entry<Key>* splitters, uint32_t buckets,
                          uint32_t first, uint32_t size)
      : levels_(ceil_log2(buckets)),
        thresholds_(reinterpret_cast<Key*>(shared)),
        entries_(reinterpret_cast<Entry<Key>*>(thresholds_ + (1u << levels_))) {
    bool needs_positions = false;
#pragma unroll 1
    for (uint32_t node = threadIdx.x + 1; node < 1u << levels_; node += blockDim.x) {
      const uint32_t bucket = reversed(node);
      const Entry<Key> splitter = bucket < buckets ? splitters[bucket] : Entry<Key>::last();
      // A splitter from outside the tile is a plain threshold that a key must exceed.
      const bool is_before = splitter.position <= first;
      entries_[node] = splitter;
      thresholds_[node] = splitter.key - is_before;
      needs_positions |= is_before ? splitter.key == 0 : splitter.position < first + size;
    }
    needs_positions_ = __syncthreads_or(needs_positions);
  }

  __device__ int levels() const { return levels_; }

  /// Finds the buckets of `keys`, as `rank_tile` asks. Those that `is_spare` names go last.
  template <class PositionOf, class IsSpare>
  __device__ __forceinline__ void search(const Key (&keys)[kRankBatch], PositionOf position_of,
                                         IsSpare is_spare, uint32_t (&buckets)[kRankBatch],
                                         uint32_t (&peers)[kRankBatch], OpaqueOne one) const {
    // In bytes, which saves an instruction at each step.
    uint32_t paths[kRankBatch] = {};
    const auto take_step = [&](uint32_t step, auto goes_right) {
#pragma unroll
      for (int j = 0; j < kRankBatch; ++j) {
        const bool right = goes_right(j, paths[j] + step) | is_spare(j);
        keep_agreeing(peers[j], right, one);
        add_if(paths[j], right, step);
      }
    };
    if (needs_positions_) {
#pragma unroll 1
      for (int level = 0; level < levels_; ++level) {
        take_step(sizeof(Key) << level, [&](int j, uint32_t node) {
          return !(Entry<Key>{position_of(j), keys[j]} < at_byte(entries_, 2 * node));
        });
      }
    } else {
#pragma unroll
      for (int level = 0; level < kMaxBucketBits; ++level) {
        take_step(sizeof(Key) << level,
                  [&](int j, uint32_t node) { return keys[j] > at_byte(thresholds_, node); });
        if (level + 1 == levels_) break;
      }
    }
    constexpr int kByteBits = sizeof(Key) == 8 ? 3 : 2;
    for (int j = 0; j < kRankBatch; ++j)
      buckets[j] = __brev(paths[j]) >> (32 - kByteBits - levels_);
  }

 private:
  __device__ uint32_t reversed(uint32_t node) const { return __brev(node) >> (32 - levels_); }

  template <class T>
  __device__ static T at_byte(const T* array, uint32_t offset) {
    return *reinterpret_cast<const T*>(reinterpret_cast<const char*>(array) + offset);
  }

  int levels_;
  Key* thresholds_;
  Entry<Key>* entries_;
  bool needs_positions_;
};

}  // namespace thrust_contrib::cuda
