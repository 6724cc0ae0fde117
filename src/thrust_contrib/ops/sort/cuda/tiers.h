// The sort tiers, from short rows to long. All honour valid counts and `keep`.
#pragma once

#include <optional>

#include "thrust_contrib/cuda/context.h"
#include "thrust_contrib/ops/sort/cuda/tuning.h"
#include "thrust_contrib/ops/sort/task.h"

namespace thrust_contrib::cuda {

/// A segment, or one tile of it, as the device lists them for a tier.
struct alignas(16) Listed {
  uint32_t row;
  Window window;
  uint32_t tile;
};

/// The segments of one class of lengths. The tiles of each follow one another.
struct SegmentList {
  uint32_t over = 0;       ///< Every segment in it is longer than this.
  uint32_t tile_size = 0;  ///< Zero if segments are listed whole.
  uint32_t room = 0;       ///< The most that its size can come to.
  uint32_t* size = nullptr;
  Listed* items = nullptr;

  /// Whether this is a list, and too short to have item `i`.
  TC_HOST_DEVICE bool lacks(uint32_t i) const { return items != nullptr && i >= *size; }
};

/// Rows of at most 32: each lane counts the elements that precede its own.
void sort_in_lanes(Context& context, const SortTask& task, ValidCount valid_count);

/// A few thousand elements in all: the whole GPU compares each with the rest of its row.
void sort_by_all_pairs(Context& context, const SortTask& task, ValidCount valid_count);
bool suits_all_pairs(const Context& context, const Rows& rows);

/// Rows that fit shared memory: part of a warp, or a block, sorts each.
void sort_on_chip(Context& context, const SortTask& task, ValidCount valid_count);
uint32_t block_capacity(const Context& context, DType type);

struct SlicePlan {
  uint32_t slices;    ///< Blocks for each row.
  uint32_t capacity;  ///< The most elements that one sorts on chip.
};

/// A few rows of middling length: several blocks read each, and each sorts one range of its keys.
void sort_in_slices(Context& context, const SortTask& task, ValidCount valid_count, SlicePlan plan);

/// Nothing if another tier should take these rows.
std::optional<SlicePlan> plan_slices(const Context& context, const Rows& rows);

struct PartitionPlan {
  uint32_t capacity;     ///< The most elements that a bucket's block sorts on chip.
  uint32_t mean_bucket;  ///< The size that the splitters aim at.
  uint32_t buckets;      ///< Per full row. If few columns are kept, the last takes all the rest.
  uint32_t oversample;   ///< Samples per bucket.
  uint32_t seed;         ///< Of the sample.
  uint32_t tile;         ///< Elements that a block partitions; a power of two.
  uint32_t tiles;        ///< Per full row.
  int tile_items;        ///< Per thread when a tile is partitioned.
  int bucket_items;      ///< Per thread when a bucket is sorted.
  uint32_t whole;        ///< The block that would sort a row's sample sorts a row up to this long.
  bool prunes;           ///< A last bucket that takes all the rest is left out of the tiles.

  TC_HOST_DEVICE bool is_short(uint32_t count) const { return count <= max(capacity, whole); }

  TC_HOST_DEVICE bool is_pruned(uint32_t count) const {
    return prunes && count > buckets * mean_bucket;
  }

  /// The buckets of a row with `count` valid elements. One means that it needs no partition.
  TC_HOST_DEVICE uint32_t buckets_for(uint32_t count) const {
    return is_short(count) ? 1 : min(ceil_div(count, mean_bucket), buckets);
  }

  TC_HOST_DEVICE uint32_t samples_for(uint32_t count) const {
    return is_short(count) ? 0 : ceil_div(count, mean_bucket) * oversample;
  }

  /// Whether `bucket` is among a row's, and is still to be sorted. Saves the division.
  TC_HOST_DEVICE bool has_bucket(uint32_t count, uint32_t bucket) const {
    return bucket * mean_bucket < count && count > whole && (bucket == 0 || count > capacity);
  }
};

/// Long rows: one partition on sampled splitters, then a block sorts each bucket on chip.
void sort_by_partition(Context& context, const SortTask& task, ValidCount valid_count,
                       PartitionPlan plan);

/// Nothing if the radix tier should take these rows.
std::optional<PartitionPlan> plan_partition(const Context& context, const SortTask& task);

/// The same for segments of up to `plan.tiles` tiles. Each has as many buckets as it has tiles.
void sort_by_partition(Context& context, const SortTask& task, SegmentList tiles,
                       const PartitionPlan& plan);
std::optional<PartitionPlan> plan_segment_partition(const Context& context, const Rows& in);

/// Huge rows, and long rows of narrow keys: a stable pass per byte.
void sort_by_radix(Context& context, const SortTask& task, ValidCount valid_count);

/// The same for segments, whose tiles have `radix_tile_size` elements.
void sort_by_radix(Context& context, const SortTask& task, SegmentList tiles);
uint32_t radix_tile_size(const Context& context, const Rows& in);

/// Sorts whole rows if their keys turn out to need few passes, as ids of a small range do. Returns
/// the counts that are left for another tier: all, or none.
ValidCount sort_if_few_digits(Context& context, const SortTask& task);

/// Whether `sort_in_tiers` would choose the radix tier, which gains nothing from a small `keep`.
bool takes_radix_passes(const Context& context, const SortTask& task);

}  // namespace thrust_contrib::cuda
