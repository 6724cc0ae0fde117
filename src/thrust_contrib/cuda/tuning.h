// Every threshold of the CUDA back end, with its reason. The values were measured on an H100.
//
// None changes a result. Tests override them to reach every tier with small inputs.
#pragma once

#include <cstdint>

namespace thrust_contrib::cuda {

// clang-format off
#define TC_CUDA_TUNING(X)                                                                          \
  /* A cap on a block's shared memory, below the device's own. */                                  \
  X(shared_bytes, 1 << 30)                                                                         \
  /* Under this many elements per multiprocessor, latency rules: threads take few items. */        \
  X(latency_elements_per_sm, 4096)                                                                 \
                                                                                                   \
  /* Counting ranks costs `length` comparisons per element; past this the network is cheaper. */   \
  X(rank_max_length, 16)                                                                           \
  /* Rows up to this long take few items per thread, so that their loads stay coalesced. */        \
  X(few_items_max_length, 32)                                                                      \
  /* The longest row for one block: 1024 threads of 16 items. */                                   \
  X(block_max_length, 16384)                                                                       \
  /* One block sorts this many in the time that the partition's three launches take. */            \
  X(split_min_length, 8704)                                                                        \
                                                                                                   \
  /* Smaller buckets need more samples; larger ones leave a multiprocessor too few blocks. */      \
  X(bucket_min_capacity, 4096)                                                                     \
  /* More buckets than this cost more in the partition than larger buckets cost in the sort. */    \
  X(bucket_preferred_count, 256)                                                                   \
  /* Past this, a bucket's share of a tile is under one memory sector. */                          \
  X(bucket_max_count, 2048)                                                                        \
  /* The mean bucket as a share of its capacity. Emptier buckets need fewer samples. */            \
  X(bucket_fill_percent, 33)                                                                       \
  /* Fuller buckets waste less of a block, which repays the samples from this many elements. */    \
  X(bucket_full_percent, 50)                                                                       \
  X(bucket_full_min_elements, 1 << 21)                                                             \
  /* Samples are drawn so that a bucket overflows with probability under e to the minus this. */   \
  X(bucket_overflow_exponent, 18)                                                                  \
  /* Keys of one or two bytes need so few radix passes that those win on rows this long. */        \
  X(byte_radix_min_length, 1 << 18)                                                                \
  X(half_radix_min_length, 1 << 21)                                                                \
                                                                                                   \
  /* The tournament's rounds beat sorting while k is at most the length over this. */              \
  X(tournament_length_per_k, 8)                                                                    \
  /* They run one after another, so an idle GPU sorts sooner than it plays more than this. */      \
  X(tournament_max_k_when_idle, 8)                                                                 \
  /* Selecting beats sorting while the best groups, plus the overhead, are this share of a row. */ \
  X(select_max_percent, 44)                                                                        \
  X(select_overhead, 96)                                                                           \
  /* An idle GPU sorts shorter rows in fewer steps than it selects from them. */                   \
  X(select_min_length_when_idle, 4097)                                                             \
  /* It also sorts over many blocks sooner than one block keeps more than this, */                 \
  X(select_max_k_when_idle, 1024)                                                                  \
  /* plus one for each of this many elements of four bytes or fewer. */                            \
  X(select_elements_per_k_when_idle, 256)                                                          \
  /* A block reads its own row up to this length; longer rows would balance badly. */              \
  X(one_launch_max_length, 1 << 17)                                                                \
  /* Under a third of a block per multiprocessor, a second launch reads longer rows sooner. */     \
  X(one_launch_max_length_when_few, 16384)                                                         \
  /* Recursing on groups pays while each candidate has this much row to save on. */                \
  X(recurse_bytes_per_candidate, 16)                                                               \
  /* It takes six launches or more, which only this much input repays. */                          \
  X(recurse_min_elements, 1 << 22)                                                                 \
  /* Filtering costs two gathers per kept element, so it needs this much row to save on. */        \
  X(threshold_bytes_per_k, 16)                                                                     \
  /* Its launches take as long as sorting this much input. */                                      \
  X(threshold_min_bytes, 6 << 20)                                                                  \
                                                                                                   \
  /* Pieces that average this many bytes seldom split a vector, so the output is tiled flat. */    \
  X(concat_wide_piece_bytes, 2048)
// clang-format on

struct Tuning {
#define TC_FIELD(name, value) int64_t name = value;
  TC_CUDA_TUNING(TC_FIELD)
#undef TC_FIELD
};

inline Tuning tuning;

/// Items per thread of an on-chip sort. More items mean less overhead and less parallelism.
inline constexpr int kFewItems = 8;
inline constexpr int kManyItems = 16;

/// Up to this length, a network within a warp beats spreading the row.
inline constexpr uint32_t kWarpMaxLength = 32 * kFewItems;

/// Evenly spread keys seldom put more than this in a bin, so a fuller one calls for new
/// coordinates.
inline constexpr uint32_t kSpreadUnevenBin = 11;
/// Merging sorts a bin of up to this many ties for less than another counting pass costs.
inline constexpr uint32_t kSpreadTiedBin = 24;
/// After this many merges the network would have been cheaper, and takes over.
inline constexpr int kSpreadMaxMerges = 24;

/// Items per thread when a tile is ranked. Short tiles let a small input use every multiprocessor.
inline constexpr int kTileItems = 16;
inline constexpr int kShortTileItems = 4;

/// A partition's block has a thread for each bucket, and at least this many.
inline constexpr uint32_t kMinTileThreads = 256;

/// The partition's search is unrolled for this many levels, which caps `bucket_max_count`.
inline constexpr int kMaxBucketBits = 11;

/// A larger radix tile writes longer runs per digit. The smaller fits 64 KB of shared memory, and
/// leaves 64-bit keys the registers for two blocks at once.
inline constexpr int kRadixThreads = 512;
inline constexpr int kMinRadixThreads = 256;

/// The fullest that buckets are made, for rows that would otherwise need too many of them.
inline constexpr int kBucketMaxPercent = 60;

/// Keys or vectors per thread of a selection. Under the fewest, each thread's fixed steps dominate;
/// over the most, too few loads are in flight.
inline constexpr int kSelectFewestPerThread = 8;
inline constexpr int kSelectMostPerThread = 64;

/// Enough to keep memory busy when every multiprocessor is full of such blocks.
inline constexpr int kSelectReadingThreads = 128;

/// Top-k orders its result by counting within bins, unless one is fuller than this.
inline constexpr uint32_t kRankMaxBin = 64;

/// The tournament gives a row a warp, which shorter rows share when they are sorted. The lanes of
/// longer ones could not each sort their share in registers.
inline constexpr int kTournamentMinLength = 65;
inline constexpr int kTournamentMaxLength = 512;

/// Vectors or rows that a thread of a bandwidth-bound kernel has in flight.
inline constexpr int kLoadsInFlight = 4;

inline constexpr int kScanThreads = 256;

/// Bytes per thread of a scan. A block holds its tile while it waits for those before it, so only
/// large tiles keep memory busy. Small ones suit tiny rows, and an idle GPU.
inline constexpr int kScanShortBytes = 64;
inline constexpr int kScanLongBytes = 128;
inline constexpr int kScanShortMaxLength = 16;

/// A long scan prefetches the cache's size over this ahead. Much further is evicted before its use.
inline constexpr int kScanLeadsPerCache = 7;

/// Inputs whose descriptors travel as kernel parameters. Large parameters slow every launch.
inline constexpr int kFewPieces = 32;
inline constexpr int kManyPieces = 1024;

}  // namespace thrust_contrib::cuda
