// Launches the partition tier: splitters, tiles, buckets.
#include "thrust_contrib/cuda/items.h"
#include "thrust_contrib/ops/sort/cuda/bucket.cuh"
#include "thrust_contrib/ops/sort/cuda/splitters.h"

namespace thrust_contrib::cuda {
namespace {

template <class Key>
void partition_tiles(Context& context, const SortTask& task, ValidCount valid_count,
                     const PartitionPlan& plan, const Partitioned& to) {
  const KeyOrder<Key> order = task.order<Key>();
  const Grid tiles{task.in.count * plan.tiles, plan.tile / plan.tile_items,
                   partition_bytes<Key>(plan)};
  const Entry<Key>* splitters = pick_splitters<Key>(context, task, valid_count, plan);
  with_items<kShortTileItems, kTileItems>(plan.tile_items, [&](auto items) {
    launch<partition_kernel<Key, decltype(items)::value>>(context, tiles, task, order, valid_count,
                                                          plan, splitters, to,
                                                          prefetch_lead(context, tiles));
  });
}

}  // namespace

void sort_by_partition(Context& context, const SortTask& task, ValidCount valid_count,
                       const PartitionPlan& plan) {
  trace(plan.bucket_items == kFewItems ? "partition-few-items" : "partition");
  const int64_t rows = task.in.count, pitch = round_up<int64_t>(task.in.length, sizeof(uint4));
  const Partitioned partitioned{pitch, context.take(rows * pitch * task.in.type.bytes),
                                context.take<uint16_t>(task.out.indices ? rows * pitch : 0),
                                context.take<uint16_t>(rows * (plan.buckets + 1) * plan.tiles)};
  with_key(task.in.type, [&]<class Key>(Key) {
    partition_tiles<Key>(context, task, valid_count, plan, partitioned);
    with_items<kFewItems, kManyItems>(plan.bucket_items, [&](auto items) {
      constexpr int kItems = decltype(items)::value;
      const Grid buckets{rows * plan.buckets, plan.capacity / kItems,
                         bucket_bytes<Key>(plan.capacity, kItems)};
      launch<bucket_kernel<Key, kItems>>(context, buckets, task, task.order<Key>(), valid_count,
                                         plan, partitioned, prefetch_lead(context, buckets));
    });
  });
}

}  // namespace thrust_contrib::cuda
