// The thresholds of the CUDA sort.
#pragma once

#include "thrust_contrib/cuda/tuning.h"

namespace thrust_contrib::cuda {

namespace tuning {
/// Comparing all pairs beats an on-chip sort up to this length, or an eighth of it for wide keys,
/// and this many 32-bit words of input for each multiprocessor.
TC_TUNABLE(pairs_max_length, 4096);
TC_TUNABLE(pairs_words_per_sm, 64);

/// Every slice reads its whole row, which past this costs more than the partition.
TC_TUNABLE(slice_max_length, 26624);
/// A row with fewer valid elements than this is not sliced after all.
TC_TUNABLE(slice_min_count, 4096);
/// The most that a slice sorts on chip: 1024 threads of 8 items.
TC_TUNABLE(slice_capacity, 8192);
/// Rows are sliced only if a slice overflows with probability under e to the minus this.
TC_TUNABLE(slice_overflow_exponent, 10);

/// Smaller buckets need more samples; larger ones leave a multiprocessor too few blocks.
TC_TUNABLE(bucket_min_capacity, 4096);
/// Where all buckets are sorted at once, larger ones cost less than sorting a sample of more than
/// this share of their capacity.
TC_TUNABLE(bucket_sample_percent, 50);
/// Past this, a bucket's share of a tile is under one memory sector.
TC_TUNABLE(bucket_max_count, 2048);
/// The mean bucket as a share of its capacity. Emptier buckets need fewer samples.
TC_TUNABLE(bucket_fill_percent, 25);
/// Samples are drawn so that a bucket overflows with probability under e to the minus this.
TC_TUNABLE(bucket_overflow_exponent, 12);
/// The buckets meant for the kept columns hold too few with probability under e to the minus this.
TC_TUNABLE(bucket_shortfall_exponent, 30);
/// Zero seeds the sample from the clock. Tests fix it, so that a failure can be replayed.
TC_TUNABLE(splitter_seed, 0);

/// Keys of one or two bytes need so few radix passes that those win on rows this long.
TC_TUNABLE(byte_radix_min_length, 1 << 18);
TC_TUNABLE(half_radix_min_length, 1 << 21);
/// From this many integers, finding out whether they have few digits costs little beside the sort.
TC_TUNABLE(few_digits_min_elements, 1 << 21);
/// The partition first drops what is past the kept columns, if those are at most this share.
TC_TUNABLE(prune_max_percent, 40);
/// Radix passes over a row this long are bound by memory, which takes longer runs of each digit
/// faster.
TC_TUNABLE(radix_huge_length, 1 << 24);
}  // namespace tuning

/// Counting ranks costs `length` comparisons per element; past this the network is cheaper.
inline constexpr int64_t kLanesMaxLength = 16;
/// Rows up to this long take few items per thread, so that their loads stay coalesced.
inline constexpr int64_t kFewItemsMaxLength = 32;
/// The longest row for one block: 1024 threads of 16 items.
inline constexpr int64_t kBlockMaxLength = 16384;
/// One block sorts this many in the time that the partition's three launches take.
inline constexpr int64_t kSplitMinLength = 8704;
/// One block sorts this many in the time that slicing a row takes.
inline constexpr int64_t kSliceMinLength = 4097;
/// More buckets than this cost more in the partition than larger buckets cost in the sort.
inline constexpr int64_t kBucketPreferredCount = 256;
/// Fuller buckets waste less of a block, which repays the samples from this many kept elements.
inline constexpr int64_t kBucketFullPercent = 50;
inline constexpr int64_t kBucketFullMinElements = 1 << 20;

/// Every block that compares all pairs loads a whole row, which fewer warps would be slow to do.
inline constexpr int64_t kPairsMinWarps = 8;

/// Items per thread of an on-chip sort. More items mean less overhead and less parallelism.
inline constexpr int kFewItems = 8;
inline constexpr int kManyItems = 16;

/// Up to this length, a network within a warp beats spreading the row.
inline constexpr uint32_t kWarpMaxLength = 128;

/// Evenly spread keys seldom put more than this in a bin, so a fuller one calls for new
/// coordinates.
inline constexpr uint32_t kSpreadUnevenBin = 11;
/// Merging sorts a bin of up to this many ties for less than another counting pass costs.
inline constexpr uint32_t kSpreadTiedBin = 24;
/// A smooth density seldom puts more than this in a bin at first. Fuller ones hold ties or
/// clusters.
inline constexpr uint32_t kSpreadDenseBin = 72;
/// A cluster of this many costs more to repair than to measure from a pivot. A coordinate holds
/// most of a narrow key, so few of those need repair.
template <class Key>
inline constexpr uint32_t kSpreadPivotBin = sizeof(Key) == 8 ? 4 : 16;
/// A logarithmic scale puts up to this many of an even cluster in a bin.
inline constexpr uint32_t kSpreadOctaveBin = 256;
/// Clusters within clusters take two rounds for each level.
inline constexpr uint32_t kSpreadMaxRounds = 8;
/// After this many merges the network would have been cheaper, and takes over.
inline constexpr int kSpreadMaxMerges = 24;

/// Items per thread when a tile is ranked. Short tiles let a small input use every multiprocessor.
inline constexpr int kTileItems = 16;
inline constexpr int kShortTileItems = 4;

/// A partition's block has a thread for each bucket, and at least this many.
inline constexpr uint32_t kMinTileThreads = 256;

/// The partition's search is unrolled for this many levels, which caps `bucket_max_count`.
inline constexpr int kMaxBucketBits = 11;

/// The fullest that buckets are made, where there would otherwise be too many of them.
inline constexpr int kBucketMaxPercent = 60;

/// A lane holds a segment up to this long in its registers.
inline constexpr uint32_t kShortSegmentLength = 16;

/// The samples for each bucket of a segment. Those are at most half full, so about 3 in a million
/// overflow.
inline constexpr uint32_t kSegmentOversample = 32;

/// Up to this many radix passes beat the partition.
inline constexpr int kFewDigits = 2;

/// A larger radix tile writes longer runs per digit. The smaller fits 64 KB of shared memory, and
/// leaves 64-bit keys the registers for two blocks at once.
inline constexpr int kRadixThreads = 512;
inline constexpr int kMinRadixThreads = 256;

}  // namespace thrust_contrib::cuda
