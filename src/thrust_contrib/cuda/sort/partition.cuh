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
  return greater<int64_t>(
      tile_rank_bytes(tile / kTileItems, bucket_bits) + (sizeof(Entry<Key>) << bucket_bits),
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

  // A search tree in heap order, since each level of that is contiguous and so free of conflicts.
  const int levels = ceil_log2(buckets);
  const uint32_t leaves = 1u << levels;
  Entry<Key>* tree = reinterpret_cast<Entry<Key>*>(shared_memory());
  for (uint32_t bucket = threadIdx.x + 1; bucket < leaves; bucket += blockDim.x) {
    tree[(leaves + bucket) >> __ffs(bucket)] =
        bucket < buckets ? splitters[row * plan.buckets + bucket] : Entry<Key>::last();
  }
  __syncthreads();

  constexpr int kBatch = 8;
  uint32_t slots[kTileItems];
#pragma unroll
  for (int batch = 0; batch < kTileItems; batch += kBatch) {
    Entry<Key> entries[kBatch];
#pragma unroll
    for (int j = 0; j < kBatch; ++j) {
      entries[j] = {first + tile_position(batch + j), order(raws[batch + j])};
      slots[batch + j] = 1;
    }
#pragma unroll 1
    for (int level = 0; level < levels; ++level) {
#pragma unroll
      for (int j = 0; j < kBatch; ++j) {
        uint32_t& node = slots[batch + j];
        node = 2 * node + !(entries[j] < tree[node]);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < kTileItems; ++i) {
    slots[i] = tile_position(i) < size ? slots[i] - leaves : buckets - 1;
  }

  uint16_t* starts = to.starts + row * (plan.buckets + 1) * plan.tiles + tile;
  if (threadIdx.x == 0) starts[buckets * plan.tiles] = size;
  rank_tile(slots, levels, reinterpret_cast<char*>(tree + leaves),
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
    flush(static_cast<Stored*>(to.values), [&](uint32_t i) { return to_stored<Stored>(staged[i]); });
  });
  if (to.offsets != nullptr) flush(to.offsets, [&](uint32_t i) { return offsets[i]; });
}

}  // namespace thrust_contrib::cuda
