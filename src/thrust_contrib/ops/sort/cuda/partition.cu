// Launches the partition tier: splitters, tiles, buckets.
#include "thrust_contrib/cuda/items.h"
#include "thrust_contrib/ops/sort/cuda/bucket.cuh"
#include "thrust_contrib/ops/sort/cuda/splitters.h"

namespace thrust_contrib::cuda {
namespace {

template <class Key>
void partition_tiles(Context& context, const SortTask& task, ValidCount valid_count,
                     const PartitionPlan& plan, Partitioned& to) {
  const KeyOrder<Key> order = task.order<Key>();
  const Grid tiles{task.in.count * plan.tiles, plan.tile / plan.tile_items,
                   partition_bytes<Key>(plan)};
  const Entry<Key>* splitters = pick_splitters<Key>(context, task, valid_count, plan);
  to.splitters = splitters;
  if (plan.prunes) {
    return launch<partition_kernel<Key, kTileItems, true, true>>(context, tiles, task, order,
                                                                 valid_count, plan, splitters, to,
                                                                 prefetch_lead(context, tiles));
  }
  with_items<kShortTileItems, kTileItems>(plan.tile_items, [&](auto items) {
    with_starts<Key>(valid_count.has_starts, [&](auto may_start) {
      launch<partition_kernel<Key, decltype(items)::value, decltype(may_start)::value>>(
          context, tiles, task, order, valid_count, plan, splitters, to,
          prefetch_lead(context, tiles));
    });
  });
}

template <class Key, int kItems>
void sort_buckets(Context& context, const SortTask& task, ValidCount valid_count,
                  const PartitionPlan& plan, const Partitioned& from, int64_t buckets) {
  const Grid grid{buckets, plan.capacity / kItems, bucket_bytes<Key>(plan.capacity, kItems)};
  const uint32_t lead = from.list.items ? buckets : prefetch_lead(context, grid);
  with_starts<Key>(valid_count.has_starts || from.list.items, [&](auto may_start) {
    launch<bucket_kernel<Key, kItems, decltype(may_start)::value>>(
        context, grid, task, task.order<Key>(), valid_count, plan, from, lead);
  });
}

Partitioned take_partitioned(Context& context, const SortTask& task, int64_t rows, int64_t pitch,
                             int64_t starts_pitch, int64_t splitter_pitch) {
  return {pitch,
          context.take(rows * pitch * task.in.type.bytes),
          context.take<uint16_t>(task.out.indices ? rows * pitch : 0),
          context.take<uint16_t>(rows * starts_pitch),
          starts_pitch,
          splitter_pitch};
}

}  // namespace

void sort_by_partition(Context& context, const SortTask& task, ValidCount valid_count,
                       PartitionPlan plan) {
  trace(plan.bucket_items == kFewItems ? "partition-few-items" : "partition");
  if (valid_count.has_counts) plan.whole = most_sorted_whole(context, task.in, plan);
  const int64_t rows = task.in.count, pitch = round_up<int64_t>(task.in.length, sizeof(uint4));
  Partitioned partitioned =
      take_partitioned(context, task, rows, pitch, (plan.buckets + 1) * plan.tiles, plan.buckets);
  with_key(task.in.type, [&]<class Key>(Key) {
    partition_tiles<Key>(context, task, valid_count, plan, partitioned);
    with_items<kFewItems, kManyItems>(plan.bucket_items, [&](auto items) {
      sort_buckets<Key, decltype(items)::value>(context, task, valid_count, plan, partitioned,
                                                rows * plan.buckets);
    });
  });
}

void sort_by_partition(Context& context, const SortTask& task, SegmentList tiles,
                       const PartitionPlan& plan) {
  trace("partition");
  // A segment of n tiles needs n + 1 rows of starts, and gets 2 n.
  Partitioned partitioned =
      take_partitioned(context, task, tiles.room, plan.tile, 2 * plan.tiles, 1);
  partitioned.list = tiles;
  with_key(task.in.type, [&]<class Key>(Key) {
    const Entry<Key>* splitters = pick_splitters<Key>(context, task, tiles, plan);
    launch<partition_kernel<Key, kTileItems, true>>(
        context, {tiles.room, plan.tile / kTileItems, partition_bytes<Key>(plan)}, task,
        task.order<Key>(), whole_rows(0), plan, splitters, partitioned, tiles.room);
    sort_buckets<Key, kManyItems>(context, task, whole_rows(0), plan, partitioned, tiles.room);
  });
}

}  // namespace thrust_contrib::cuda
