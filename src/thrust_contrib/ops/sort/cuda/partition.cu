// Plans and launches the partition tier: splitters, tiles, buckets.
#include "thrust_contrib/cuda/items.h"
#include "thrust_contrib/ops/sort/cuda/bucket.cuh"
#include "thrust_contrib/ops/sort/cuda/sampler.cuh"
#include "thrust_contrib/ops/sort/cuda/splitters.h"

namespace thrust_contrib::cuda {
namespace {

/// The samples for each bucket that keep it under `capacity`.
uint32_t oversample_for(uint32_t capacity, uint32_t mean) {
  const double needed =
      tuning::bucket_overflow_exponent / overflow_exponent_per_sample(double(capacity) / mean);
  return static_cast<uint32_t>(min(needed + 1, mean / 4.0));
}

/// The buckets that all but surely hold the first `keep` columns, and one for the rest.
uint32_t buckets_to_keep(const PartitionPlan& plan, uint32_t keep) {
  uint32_t buckets = keep / plan.mean_bucket + 1;
  while (buckets < plan.buckets &&
         buckets * plan.oversample *
                 exponent_per_sample(double(keep) / buckets / plan.mean_bucket) <
             tuning::bucket_shortfall_exponent) {
    ++buckets;
  }
  return min(buckets + 1, plan.buckets);
}

template <class Key>
std::optional<PartitionPlan> plan_for(const Context& context, const Rows& rows, uint32_t keep) {
  const int64_t warp_capacity = 32 * kManyItems;
  const int64_t warps = context.shared_bytes() / bucket_bytes<Key>(warp_capacity, kFewItems);
  const uint32_t largest = min<int64_t>(warps, 32) * warp_capacity;
  const bool is_large = rows.size() >= tuning::bucket_full_min_elements;
  const int64_t percent = is_large ? tuning::bucket_full_percent : tuning::bucket_fill_percent;

  PartitionPlan plan{};
  for (uint32_t wanted = tuning::bucket_min_capacity;; wanted *= 2) {
    plan.capacity = min(wanted, largest);
    plan.mean_bucket = plan.capacity * percent / 100;
    if (wanted >= largest || rows.length / plan.mean_bucket < tuning::bucket_preferred_count) break;
  }
  const int64_t most = min<int64_t>(tuning::bucket_max_count, 1 << kMaxBucketBits);
  if (rows.length > most * plan.mean_bucket) {
    if (rows.length > most * (plan.capacity * kBucketMaxPercent / 100)) {
      return std::nullopt;
    }
    plan.mean_bucket = ceil_div(rows.length, most);
  }
  // A block that has a multiprocessor to itself should use more of it.
  if (plan.capacity > 2 * tuning::bucket_min_capacity && plan.capacity == largest) {
    plan.mean_bucket = max(plan.mean_bucket, plan.capacity * kBucketMaxPercent / 100);
  }
  plan.buckets = ceil_div(rows.length, plan.mean_bucket);
  plan.oversample = oversample_for(plan.capacity, plan.mean_bucket);
  plan.buckets = buckets_to_keep(plan, keep);

  // A tile grows with the buckets, to keep fragments a few memory sectors long.
  const bool is_underfilled = context.is_underfilled_by(rows.size());
  const uint32_t threads = min(max(bit_ceil(plan.buckets), kMinTileThreads), 1024u);
  plan.tile_items = is_underfilled && threads == kMinTileThreads ? kShortTileItems : kTileItems;
  plan.tile = threads * plan.tile_items;
  plan.tiles = ceil_div(rows.length, plan.tile);
  if (partition_bytes<Key>(plan) > context.shared_bytes()) return std::nullopt;
  if (plan.tiles >= plan.capacity) return std::nullopt;

  const bool keeps_few = context.is_underfilled_by(rows.count * keep);
  plan.bucket_items = keeps_few && plan.capacity <= 1024 * kFewItems ? kFewItems : kManyItems;
  return plan;
}

}  // namespace

std::optional<PartitionPlan> plan_partition(const Context& context, const SortTask& task) {
  const Rows& rows = task.in;
  if (rows.type.bytes == 1 && rows.length >= tuning::byte_radix_min_length) return std::nullopt;
  if (rows.type.bytes == 2 && rows.length >= tuning::half_radix_min_length) return std::nullopt;
  return with_key(rows.type,
                  [&]<class Key>(Key) { return plan_for<Key>(context, rows, task.out.keep); });
}

void sort_by_partition(Context& context, const SortTask& task, ValidCount valid_count,
                       const PartitionPlan& plan) {
  trace(plan.bucket_items == kFewItems ? "partition-few-items" : "partition");
  const int64_t rows = task.in.count, pitch = round_up<int64_t>(task.in.length, sizeof(uint4));
  const Partitioned partitioned{pitch, context.take(rows * pitch * task.in.type.bytes),
                                context.take<uint16_t>(task.out.indices ? rows * pitch : 0),
                                context.take<uint16_t>(rows * (plan.buckets + 1) * plan.tiles)};
  with_key(task.in.type, [&]<class Key>(Key) {
    const KeyOrder<Key> order = task.order<Key>();
    const Entry<Key>* splitters = pick_splitters<Key>(context, task, valid_count, plan);
    with_items<kShortTileItems, kTileItems>(plan.tile_items, [&](auto items) {
      constexpr int kItems = decltype(items)::value;
      const Grid tiles{rows * plan.tiles, plan.tile / kItems, partition_bytes<Key>(plan)};
      launch<partition_kernel<Key, kItems>>(context, tiles, task, order, valid_count, plan,
                                            splitters, partitioned, prefetch_lead(context, tiles));
    });
    with_items<kFewItems, kManyItems>(plan.bucket_items, [&](auto items) {
      constexpr int kItems = decltype(items)::value;
      const Grid buckets{rows * plan.buckets, plan.capacity / kItems,
                         bucket_bytes<Key>(plan.capacity, kItems)};
      launch<bucket_kernel<Key, kItems>>(context, buckets, task, order, valid_count, plan,
                                         partitioned, prefetch_lead(context, buckets));
    });
  });
}

}  // namespace thrust_contrib::cuda
