// Sizes the partition tier's buckets, sample and tiles.
#include "thrust_contrib/ops/sort/cuda/bucket.cuh"
#include "thrust_contrib/ops/sort/cuda/strata.cuh"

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
  const auto shortfall_exponent = [&](uint32_t buckets) {
    return buckets * plan.oversample *
           exponent_per_sample(double(keep) / buckets / plan.mean_bucket);
  };
  uint32_t buckets = keep / plan.mean_bucket + 1;
  while (buckets < plan.buckets && shortfall_exponent(buckets) < tuning::bucket_shortfall_exponent)
    ++buckets;
  return min(buckets + 1, plan.buckets);
}

/// Sets all but the tiles, and returns whether a larger capacity would do better. `largest` is the
/// most that a multiprocessor sorts at a time.
bool size_buckets(PartitionPlan& plan, const Context& context, const SortTask& task,
                  uint32_t capacity, uint32_t largest) {
  const Rows& rows = task.in;
  const int64_t kept = rows.count * task.out.keep, fullest = capacity * kBucketMaxPercent / 100;
  const bool is_large = kept >= kBucketFullMinElements;
  int64_t mean = capacity * (is_large ? kBucketFullPercent : tuning::bucket_fill_percent) / 100;
  // A block that has a multiprocessor to itself should use more of it.
  if (capacity > 2 * tuning::bucket_min_capacity && capacity == largest) mean = max(mean, fullest);
  const bool has_few_items = context.is_underfilled_by(kept) && capacity <= 1024 * kFewItems;
  plan.bucket_items = has_few_items ? kFewItems : kManyItems;

  // Fuller buckets are also worth their samples if that lets all of them be sorted at once.
  const int64_t per_sm = min(largest, 1024u * plan.bucket_items) / capacity;
  const int64_t at_once = per_sm * context.multiprocessors() / rows.count;
  const bool is_one_wave = task.out.keep <= at_once * fullest;
  if (is_one_wave) mean = max(mean, ceil_div(task.out.keep, at_once));

  plan.capacity = capacity;
  plan.mean_bucket = mean;
  plan.buckets = ceil_div(rows.length, mean);
  plan.oversample = oversample_for(capacity, mean);
  const int64_t most_samples = capacity * tuning::bucket_sample_percent / 100;
  return plan.buckets > kBucketPreferredCount ||
         (is_one_wave && plan.samples_for(rows.length) > most_samples);
}

template <class Key>
uint32_t largest_bucket(const Context& context) {
  const int64_t warp_capacity = 32 * kManyItems;
  const int64_t warps = context.shared_bytes() / bucket_bytes<Key>(warp_capacity, kFewItems);
  return min<int64_t>(warps, 32) * warp_capacity;
}

template <class Key>
std::optional<PartitionPlan> plan_for(const Context& context, const SortTask& task) {
  const Rows& rows = task.in;
  const uint32_t largest = largest_bucket<Key>(context);
  PartitionPlan plan{};
  for (uint32_t wanted = tuning::bucket_min_capacity;; wanted *= 2) {
    if (!size_buckets(plan, context, task, min(wanted, largest), largest) || wanted >= largest)
      break;
  }
  const int64_t most = min<int64_t>(tuning::bucket_max_count, 1 << kMaxBucketBits);
  if (plan.buckets > most) {
    if (rows.length > most * (plan.capacity * kBucketMaxPercent / 100)) return std::nullopt;
    plan.mean_bucket = ceil_div(rows.length, most);
    plan.buckets = ceil_div(rows.length, plan.mean_bucket);
    plan.oversample = oversample_for(plan.capacity, plan.mean_bucket);
  }
  const uint32_t all_buckets = plan.buckets;
  plan.buckets = buckets_to_keep(plan, task.out.keep);
  plan.seed = sample_seed();

  // A tile grows with the buckets, to keep fragments a few memory sectors long.
  const uint32_t threads = min(max(bit_ceil(plan.buckets), kMinTileThreads), 1024u);
  const bool is_short = context.is_underfilled_by(rows.size()) && threads == kMinTileThreads;
  plan.prunes = !is_short && plan.buckets < all_buckets &&
                100 * (plan.buckets - 1) <= tuning::prune_max_percent * all_buckets &&
                is_on("prune-tiles");
  plan.tile_items = is_short ? kShortTileItems : kTileItems;
  plan.tile = threads * plan.tile_items;
  plan.tiles = ceil_div(rows.length, plan.tile);
  if (partition_bytes<Key>(plan) > context.shared_bytes()) return std::nullopt;
  if (plan.tiles >= plan.capacity) return std::nullopt;
  return plan;
}

}  // namespace

std::optional<PartitionPlan> plan_partition(const Context& context, const SortTask& task) {
  const Rows& rows = task.in;
  const int64_t radix_length =
      rows.type.bytes == 1 ? tuning::byte_radix_min_length : tuning::half_radix_min_length;
  if (rows.type.bytes <= 2 && rows.length >= radix_length && is_on("narrow-radix"))
    return std::nullopt;
  return with_key(rows.type, [&]<class Key>(Key) { return plan_for<Key>(context, task); });
}

std::optional<PartitionPlan> plan_segment_partition(const Context& context, const Rows& in) {
  return with_key(in.type, [&]<class Key>(Key) -> std::optional<PartitionPlan> {
    PartitionPlan plan{};
    plan.capacity = largest_bucket<Key>(context);
    plan.mean_bucket = plan.tile = ::cuda::std::bit_floor(plan.capacity / 2);
    plan.tile_items = kTileItems, plan.bucket_items = kManyItems;
    plan.oversample = kSegmentOversample, plan.seed = sample_seed();
    // One block sorts a segment's sample, which is what limits its length.
    const int64_t most =
        min<int64_t>(block_capacity(context, in.type) / plan.oversample, tuning::bucket_max_count);
    plan.buckets = plan.tiles = min<int64_t>(most, ceil_div(in.length, plan.tile));
    const bool is_of_use = plan.tiles * plan.tile > block_capacity(context, in.type);
    if (!is_of_use || plan.tile < 4 * 32 * kTileItems) return std::nullopt;
    return plan;
  });
}

}  // namespace thrust_contrib::cuda
