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
  void* values;       ///< [rows, length], each tile grouped by bucket.
  uint16_t* offsets;  ///< [rows, length]: where in its tile each came from. Null without indices.
  uint16_t* starts;   ///< [rows, buckets + 1, tiles]: where in the tile each fragment starts.
};

/// The splitters and the ranking share their memory with the staged tile that follows them.
template <class Key>
constexpr int64_t partition_bytes(uint32_t tile, int bucket_bits) {
  return greater<int64_t>(tile_rank_bytes(tile / kTileItems, bucket_bits) +
                              ((sizeof(Entry<Key>) + sizeof(Key)) << bucket_bits),
                          tile * (sizeof(Key) + sizeof(uint16_t)));
}

template <class Key>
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

  Key raws[kTileItems];
  task.in.read<Key>(row, [&](auto at) {
#pragma unroll
    for (int i = 0; i < kTileItems; ++i) raws[i] = at(first + lesser(tile_position(i), size - 1));
  });

  // Search trees in heap order, where each level is contiguous and so has few bank conflicts. To
  // this tile, a splitter from outside it is a plain threshold that a key must exceed.
  const int levels = ceil_log2(buckets);
  const uint32_t leaves = 1u << levels;
  Key* thresholds = reinterpret_cast<Key*>(shared_memory());
  Entry<Key>* entries = reinterpret_cast<Entry<Key>*>(thresholds + leaves);
  bool needs_positions = false;
  for (uint32_t bucket = threadIdx.x + 1; bucket < leaves; bucket += blockDim.x) {
    const Entry<Key> splitter =
        bucket < buckets ? splitters[row * plan.buckets + bucket] : Entry<Key>::last();
    const uint32_t node = (leaves + bucket) >> __ffs(bucket);
    const bool is_before = splitter.position <= first;
    entries[node] = splitter;
    thresholds[node] = splitter.key - is_before;
    needs_positions |= is_before ? splitter.key == 0 : splitter.position < first + size;
  }
  needs_positions = __syncthreads_or(needs_positions);

  const auto classify = [&](int item, auto& nodes, auto& peers) {
    Key keys[kRankBatch];
#pragma unroll
    for (int j = 0; j < kRankBatch; ++j) {
      keys[j] = tile_position(item + j) < size ? order(raws[item + j]) : ~Key{0};
      nodes[j] = 1;
    }
    const auto descend = [&](auto goes_right) {
#pragma unroll 1
      for (int level = 0; level < levels; ++level) {
#pragma unroll
        for (int j = 0; j < kRankBatch; ++j) {
          const bool right = goes_right(j);
          keep_agreeing(peers[j], right);
          asm("{ .reg .pred p; setp.ne.u32 p, %1, 0; mad.lo.u32 %0, %0, %2, %0;"
              "  @p mad.lo.u32 %0, %0, %2, %2; }"
              : "+r"(nodes[j])
              : "r"(uint32_t{right}), "r"(opaque_one()));
        }
      }
    };
    if (needs_positions) {
      descend([&](int j) {
        return !(Entry<Key>{first + tile_position(item + j), keys[j]} < entries[nodes[j]]);
      });
    } else {
      descend([&](int j) { return keys[j] > thresholds[nodes[j]]; });
    }
    for (uint32_t& node : nodes) node -= leaves;
  };

  uint16_t* starts = to.starts + row * (plan.buckets + 1) * plan.tiles + tile;
  if (threadIdx.x == 0) starts[buckets * plan.tiles] = size;
  uint32_t slots[kTileItems];
  rank_tile(slots, levels, reinterpret_cast<char*>(entries + leaves), classify,
            [&](uint32_t bucket, uint32_t start) {
              if (bucket < buckets) starts[bucket * plan.tiles] = start;
            });

  Key* staged = reinterpret_cast<Key*>(shared_memory());
  uint16_t* offsets = reinterpret_cast<uint16_t*>(staged + plan.tile);
#pragma unroll
  for (int i = 0; i < kTileItems; ++i) {
    staged[slots[i]] = raws[i];
    if (to.offsets != nullptr) offsets[slots[i]] = tile_position(i);
  }
  __syncthreads();
  const int64_t base = row * task.in.length + first + tile_position(0);
  const auto flush = [&](auto* destination, auto value) {
#pragma unroll
    for (int i = 0; i < kTileItems; ++i) {
      if (tile_position(i) < size) destination[base + 32 * i] = value(tile_position(i));
    }
  };
  with_storage<Key>(task.in.type.bytes, [&](auto zero) {
    using Stored = decltype(zero);
    flush(static_cast<Stored*>(to.values),
          [&](uint32_t i) { return to_stored<Stored>(staged[i]); });
  });
  if (to.offsets != nullptr) flush(to.offsets, [&](uint32_t i) { return offsets[i]; });
}

}  // namespace thrust_contrib::cuda
