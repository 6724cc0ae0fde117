// Plans and launches the partition tier: splitters, tiles, buckets.
#include <cmath>

#include "thrust_contrib/cuda/sort/bucket.cuh"
#include "thrust_contrib/cuda/items.h"
#include "thrust_contrib/cuda/sort/splitters.h"

namespace thrust_contrib::cuda {
namespace {

/// A bucket's size is a sum of `oversample` roughly exponential gaps, so Chernoff's bound gives the
/// number that keeps it under `capacity`.
uint32_t oversample_for(uint32_t capacity, uint32_t mean) {
  const double ratio = static_cast<double>(capacity) / mean;
  const double needed = tuning.bucket_overflow_exponent / (ratio - 1 - std::log(ratio));
  return static_cast<uint32_t>(lesser(needed + 1, mean / 4.0));
}

template <class Key>
std::optional<PartitionPlan> plan_for(const Context& context, const Rows& rows) {
  const auto fits = [&](uint32_t capacity) {
    return capacity <= 1024 * kManyItems &&
           bucket_bytes<Key, kManyItems>(capacity) <= context.shared_bytes();
  };
  const auto mean_of = [](uint32_t capacity) -> uint32_t {
    return capacity * tuning.bucket_fill_percent / 100;
  };
  PartitionPlan plan{};
  plan.capacity = tuning.bucket_min_capacity;
  while (!fits(plan.capacity)) plan.capacity /= 2;
  while (rows.length / mean_of(plan.capacity) >= tuning.bucket_preferred_count &&
         fits(2 * plan.capacity)) {
    plan.capacity *= 2;
  }
  plan.mean_bucket = mean_of(plan.capacity);
  if (ceil_div(rows.length, plan.mean_bucket) > tuning.bucket_max_count) {
    plan.mean_bucket = plan.capacity / 2;
  }
  plan.buckets = ceil_div(rows.length, plan.mean_bucket);
  if (plan.buckets > tuning.bucket_max_count) return std::nullopt;
  plan.oversample = oversample_for(plan.capacity, plan.mean_bucket);

  // A tile grows with the buckets, to keep fragments a few memory sectors long.
  const int bucket_bits = ceil_log2(plan.buckets);
  plan.tile = lesser(greater(16u << bucket_bits, 256u * kTileItems), 1024u * kTileItems);
  if (tuning.force_partition_threads) plan.tile = tuning.force_partition_threads * kTileItems;
  plan.tiles = ceil_div(rows.length, plan.tile);
  if (partition_bytes<Key>(plan.tile, bucket_bits) > context.shared_bytes()) return std::nullopt;
  if (plan.tiles >= plan.capacity) return std::nullopt;

  const bool few_items = is_latency_bound(context, rows) && plan.capacity <= 1024 * kFewItems;
  plan.items = few_items ? kFewItems : kManyItems;
  return plan;
}

}  // namespace

std::optional<PartitionPlan> plan_partition(const Context& context, const Rows& rows) {
  if (rows.type.bytes <= 2 && rows.length >= tuning.narrow_radix_min_length) return std::nullopt;
  return with_key(rows.type, [&]<class Key>(Key) { return plan_for<Key>(context, rows); });
}

void sort_by_partition(Context& context, const SortTask& task, ValidCount valid_count,
                       const PartitionPlan& plan) {
  const int64_t rows = task.in.count, elements = rows * task.in.length;
  const Partitioned partitioned{context.take(elements * task.in.type.bytes),
                                context.take<uint16_t>(task.out.indices ? elements : 0),
                                context.take<uint16_t>(rows * (plan.buckets + 1) * plan.tiles)};
  with_key(task.in.type, [&]<class Key>(Key) {
    const KeyOrder<Key> order = task.order<Key>();
    const Entry<Key>* splitters = pick_splitters<Key>(context, task, valid_count, plan);
    const Grid tiles{rows * plan.tiles, plan.tile / kTileItems,
                     partition_bytes<Key>(plan.tile, ceil_log2(plan.buckets))};
    launch<partition_kernel<Key>>(context, tiles, task, order, valid_count, plan, splitters,
                                  partitioned);
    with_items<kFewItems, kManyItems>(plan.items, [&](auto items) {
      constexpr int kItems = decltype(items)::value;
      const Grid buckets{rows * plan.buckets, plan.capacity / kItems,
                         bucket_bytes<Key, kItems>(plan.capacity)};
      launch<bucket_kernel<Key, kItems>>(context, buckets, task, order, valid_count, plan,
                                         partitioned);
    });
  });
}

}  // namespace thrust_contrib::cuda
