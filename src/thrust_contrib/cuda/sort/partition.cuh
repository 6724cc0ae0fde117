// The first half of the partition tier: each tile is grouped by bucket, in place and stably.
//
// Nothing is scattered across tiles, so no block waits for another and no counting pass is needed.
// A bucket is then the sequence of its fragments, one in each tile.
#pragma once

#include "thrust_contrib/cuda/block/tile_rank.cuh"
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/cuda/sort/tiers.h"

namespace thrust_contrib::cuda {

struct Partitioned {
  int64_t pitch;      ///< A whole number of vectors, for elements of any width.
  void* values;       ///< [rows, pitch], each tile grouped by bucket.
  uint16_t* offsets;  ///< [rows, pitch]: where in its tile each came from. Null without indices.
  uint16_t* starts;   ///< [rows, buckets + 1, tiles]: where in the tile each fragment starts.
};

/// A row's splitters, as one tile sees them. Splitter `b` is stored at `b` with its bits reversed,
/// so that each level of the search is contiguous and each step adds a constant.
template <class Key>
class SplitterTree {
 public:
  TC_BOTH static constexpr uint32_t bytes(int levels) {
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

  /// Finds the buckets of `keys`, whose positions are 32 apart, as `rank_tile` asks.
  __device__ __forceinline__ void search(const Key (&keys)[kRankBatch], uint32_t position,
                                         uint32_t (&buckets)[kRankBatch],
                                         uint32_t (&peers)[kRankBatch]) const {
    // In bytes, which saves an instruction at each step.
    uint32_t paths[kRankBatch] = {};
    const auto take_step = [&](uint32_t step, auto goes_right) {
#pragma unroll
      for (int j = 0; j < kRankBatch; ++j) {
        const bool right = goes_right(j, paths[j] + step);
        keep_agreeing(peers[j], right);
        add_if(paths[j], right, step);
      }
    };
    if (needs_positions_) {
#pragma unroll 1
      for (int level = 0; level < levels_; ++level) {
        take_step(sizeof(Key) << level, [&](int j, uint32_t node) {
          return !(Entry<Key>{position + 32 * j, keys[j]} < at_byte(entries_, 2 * node));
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

/// The splitters and the ranking share their memory with the staged tile that follows them.
template <class Key>
constexpr int64_t partition_bytes(const PartitionPlan& plan) {
  const int bits = ceil_log2(plan.buckets);
  return greater<int64_t>(
      SplitterTree<Key>::bytes(bits) + tile_rank_bytes(plan.tile / plan.tile_items, bits),
      plan.tile * (sizeof(Key) + sizeof(uint16_t)));
}

/// Copies a staged tile as vectors, the last of which may run into the row's padding.
template <int kItems, class T>
__device__ __forceinline__ void flush_tile(T* to, const T* staged, uint32_t size) {
  constexpr uint32_t kPerVector = sizeof(uint4) / sizeof(T);
#pragma unroll
  for (uint32_t i = 0; i < ceil_div<uint32_t>(kItems, kPerVector); ++i) {
    const uint32_t vector = i * blockDim.x + threadIdx.x;
    if (vector * kPerVector >= size) return;
    reinterpret_cast<uint4*>(to)[vector] = reinterpret_cast<const uint4*>(staged)[vector];
  }
}

template <class Key, int kItems>
__global__ void __launch_bounds__(1024)
    partition_kernel(SortTask task, KeyOrder<Key> order, ValidCount valid_count, PartitionPlan plan,
                     const Entry<Key>* splitters, Partitioned to) {
  begin_kernel();
  const int64_t row = blockIdx.x / plan.tiles;
  const uint32_t tile = blockIdx.x % plan.tiles, first = tile * plan.tile;
  const uint32_t count = valid_count(row), buckets = plan.buckets_for(count);
  task.copy_tail<Key>(row, {greater(first, count) + threadIdx.x, first + plan.tile, blockDim.x});
  if (buckets == 1 || first >= count) return;
  const uint32_t size = lesser(plan.tile, count - first);

  Key raws[kItems];
  load_tile(raws, task.in, row, first, size, order.last);
  const SplitterTree<Key> tree(shared_memory(), splitters + row * plan.buckets, buckets, first,
                               plan.tile);
  const auto classify = [&](int item, auto& bins, auto& peers) {
    Key keys[kRankBatch];
    for (int j = 0; j < kRankBatch; ++j) keys[j] = order(raws[item + j]);
    tree.search(keys, first + first_slot<kItems>() + 32 * item, bins, peers);
  };
  uint16_t* starts = to.starts + row * (plan.buckets + 1) * plan.tiles + tile;
  if (threadIdx.x == 0) starts[buckets * plan.tiles] = size;
  uint32_t places[kItems];
  rank_tile(places, tree.levels(), shared_memory() + tree.bytes(tree.levels()), classify,
            [&](uint32_t bucket, uint32_t begin, uint32_t) {
              if (bucket < buckets) starts[bucket * plan.tiles] = lesser(begin, size);
            });

  const int64_t base = row * to.pitch + first;
  uint16_t* offsets = reinterpret_cast<uint16_t*>(shared_memory() + plan.tile * sizeof(Key));
  if (to.offsets != nullptr) {
    const uint32_t slot = first_slot<kItems>();
#pragma unroll
    for (int i = 0; i < kItems; ++i) offsets[places[i]] = slot + 32 * i;
  }
  with_storage<Key>(task.in.type.bytes, [&]<class Stored>(Stored) {
    Stored* staged = reinterpret_cast<Stored*>(shared_memory());
#pragma unroll
    for (int i = 0; i < kItems; ++i) staged[places[i]] = to_stored<Stored>(raws[i]);
    __syncthreads();
    flush_tile<kItems>(advanced(static_cast<Stored*>(to.values), base), staged, size);
  });
  if (to.offsets != nullptr) flush_tile<kItems>(advanced(to.offsets, base), offsets, size);
}

}  // namespace thrust_contrib::cuda
