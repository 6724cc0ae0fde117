// The first half of the partition tier: each tile is grouped by bucket, in place and stably.
//
// Nothing is scattered across tiles, so no block waits for another and no counting pass is needed.
// A bucket is then the sequence of its fragments, one in each tile.
#pragma once

#include "thrust_contrib/cuda/prefetch.cuh"
#include "thrust_contrib/ops/sort/cuda/splitter_tree.cuh"
#include "thrust_contrib/ops/sort/cuda/tiers.h"

namespace thrust_contrib::cuda {

struct Partitioned {
  int64_t pitch;      ///< A whole number of vectors, for elements of any width.
  void* values;       ///< [rows, pitch], each tile grouped by bucket.
  uint16_t* offsets;  ///< [rows, pitch]: where in its tile each came from. Null without indices.
  uint16_t* starts;   ///< [rows, buckets + 1, tiles]: where in the tile each fragment starts.
  int64_t starts_pitch, splitter_pitch;
  const void* splitters = nullptr;
  SegmentList list{};  ///< A segment has one row of the arrays for each of its tiles.

  /// A block's tile or bucket.
  struct Piece {
    int64_t row, scratch_row;
    Window window;
    uint32_t index;
  };

  /// Piece `index` of `row`, or else the one that is listed for this block.
  template <bool kMayStart>
  __device__ Piece piece(const ValidCount& valid_count, int64_t row, uint32_t index) const {
    if (!kMayStart || !list.items) return {row, row, valid_count.window(row, kMayStart), index};
    const Listed item = list.items[blockIdx.x];
    return {item.row, blockIdx.x - item.tile, item.window, item.tile};
  }
};

/// The splitters and the ranking share their memory with the staged tile that follows them. A
/// pruned tile's list of slots comes first.
template <class Key>
constexpr int64_t partition_bytes(const PartitionPlan& plan) {
  const int bits = ceil_log2(plan.buckets);
  return plan.prunes * plan.tile * sizeof(uint16_t) +
         max<int64_t>(
             SplitterTree<Key>::bytes(bits) + tile_rank_bytes(plan.tile / plan.tile_items, bits),
             plan.tile * (sizeof(Key) + sizeof(uint16_t)));
}

/// A warp lists, in order, the slots of its keys up to `most`. Returns how many.
template <class Key, int kItems>
__device__ __forceinline__ uint32_t list_up_to(Key most, const Key (&raws)[kItems],
                                               const KeyOrder<Key>& order, uint16_t* slots) {
  const uint32_t first = first_slot<kItems>();
  uint32_t count = 0;
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    const bool passes = order(raws[i]) <= most;
    const uint32_t votes = __ballot_sync(kAllLanes, passes);
    if (passes) slots[count + __popc(votes & lanes_below())] = first + 32 * i;
    count += __popc(votes);
  }
  __syncwarp();
  return count;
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

/// The previous kernels only picked the splitters, so loading need not wait for them. With
/// `kPrunes`, each warp first moves all that may come before the plan's last bucket to its first
/// items, and goes on with those alone.
template <class Key, int kItems, bool kMayStart, bool kPrunes = false>
__global__ void __launch_bounds__(1024)
    partition_kernel(SortTask task, KeyOrder<Key> order, ValidCount valid_count, PartitionPlan plan,
                     const Entry<Key>* splitters, Partitioned to, uint32_t lead) {
  if (kMayStart && to.list.lacks(blockIdx.x)) return end_alongside();
  // Segments share a row of the input, so they read the same whatever `row` is.
  const auto piece =
      to.piece<kMayStart>(valid_count, blockIdx.x / plan.tiles, blockIdx.x % plan.tiles);
  const int64_t row = piece.scratch_row;
  const uint32_t tile = piece.index, first = tile * plan.tile;
  const uint32_t count = piece.window.count, buckets = plan.buckets_for(count);
  const SortTask own = task.from(piece.window.start);
  if (count < task.in.length && !(kMayStart && to.list.items)) {
    // Scheduling the buckets this early pays only where tails would hold that up.
    release_next_kernel();
    own.copy_tail<Key>(row, {max(first, count) + threadIdx.x, first + plan.tile, blockDim.x});
  }
  if (buckets == 1 || first >= count) return begin_kernel();
  const uint32_t size = min(plan.tile, count - first);

  Key raws[kItems];
  load_tile(raws, own.in, row, first, size, order.last);
  if (const uint32_t ahead = blockIdx.x + lead; ahead < gridDim.x) {
    const uint32_t start =
        ahead % plan.tiles * plan.tile + (kMayStart ? valid_count.start(ahead / plan.tiles) : 0);
    prefetch_row(task.in, ahead / plan.tiles, start,
                 min(plan.tile, task.in.length - min(start, task.in.length)), blockDim.x);
  }
  splitters += row * to.splitter_pitch;
  begin_kernel();
  char* shared = shared_memory() + kPrunes * plan.tile * sizeof(uint16_t);
  uint16_t* slots = reinterpret_cast<uint16_t*>(shared_memory()) + warp_id() * 32 * kItems;
  const bool is_pruned = kPrunes && plan.is_pruned(count);
  const Key most = is_pruned ? splitters[buckets - 1].key : ~Key{0};
  const SplitterTree<Key> tree(shared, splitters, buckets, first, plan.tile);
  const uint32_t listed = kPrunes ? list_up_to(most, raws, order, slots) : 32 * kItems;
  const int items = kPrunes ? round_up(ceil_div(listed, 32), kRankBatch) : kItems;
  const auto slot_of = [&](int i) -> uint32_t {
    if (!kPrunes) return first_slot<kItems>() + 32 * i;
    return 32 * i + lane_id() < listed ? slots[32 * i + lane_id()] : plan.tile;
  };
  if (listed < 32 * kItems) {
    own.in.read<Key>(row, [&](auto at) {
      for_items<kItems>(
          items, [&](int i) { raws[i] = slot_of(i) < size ? at(first + slot_of(i)) : order.last; });
    });
  }
  const auto classify = [&](int item, auto& bins, auto& peers) {
    Key keys[kRankBatch];
    for (int j = 0; j < kRankBatch; ++j) keys[j] = order(raws[item + j]);
    const auto is_spare = [&](int j) { return kPrunes && 32 * (item + j) + lane_id() >= listed; };
    tree.search(
        keys, [&](int j) { return first + slot_of(item + j); }, is_spare, bins, peers, order.one);
  };
  uint16_t* starts = to.starts + row * to.starts_pitch + tile;
  if (threadIdx.x == 0) starts[buckets * plan.tiles] = size;
  __shared__ uint32_t before_last;
  uint32_t places[kItems];
  rank_tile(places, items, tree.levels(), shared + tree.bytes(tree.levels()), classify,
            [&](uint32_t bucket, uint32_t begin, uint32_t) {
              if (bucket < buckets) starts[bucket * plan.tiles] = min(begin, size);
              if (kPrunes && bucket + 1 == buckets) before_last = begin;
            });
  const uint32_t staged_size = is_pruned ? before_last : size;

  const int64_t base = row * to.pitch + first;
  uint16_t* offsets = reinterpret_cast<uint16_t*>(shared + plan.tile * sizeof(Key));
  if (to.offsets != nullptr)
    for_items<kItems>(items, [&](int i) { offsets[places[i]] = slot_of(i); });
  with_storage<Key>(task.in.type.bytes, [&]<class Stored>(Stored) {
    Stored* staged = reinterpret_cast<Stored*>(shared);
    for_items<kItems>(items, [&](int i) { staged[places[i]] = to_stored<Stored>(raws[i]); });
    __syncthreads();
    flush_tile<kItems>(advanced(static_cast<Stored*>(to.values), base), staged, staged_size);
  });
  if (to.offsets != nullptr) flush_tile<kItems>(advanced(to.offsets, base), offsets, staged_size);
}

}  // namespace thrust_contrib::cuda
