// The thresholds of the CUDA top-k.
#pragma once

#include "thrust_contrib/ops/sort/cuda/tuning.h"

namespace thrust_contrib::cuda {

namespace tuning {
/// Selecting beats sorting while the best groups and `kSelectOverhead` are this share of a row.
TC_TUNABLE(select_max_percent, 44);
/// Under a third of a block per multiprocessor, a second launch reads longer rows sooner.
TC_TUNABLE(one_launch_max_length_when_few, 16384);

/// A cluster repays its exchanges from this many minima and candidates in a row.
TC_TUNABLE(select_cluster_min_keys, 20000);

/// Selecting before sorting pays from this length, and while k is at most this share of it.
TC_TUNABLE(pruned_min_length, 2048);
TC_TUNABLE(pruned_max_percent, 40);

/// Recursion takes six launches or more. This much input repays them, or a quarter if keys are
/// wide.
TC_TUNABLE(recurse_min_elements, 1 << 22);
/// The threshold tier's launches take as long as sorting this much input.
TC_TUNABLE(threshold_min_bytes, 6 << 20);
}  // namespace tuning

/// A block that holds its row may sort one in this many of it beyond the best k.
inline constexpr uint32_t kPrunedSlack = 16;

/// The tournament's rounds beat sorting while k is at most the length over this.
inline constexpr int64_t kTournamentLengthPerK = 8;
/// They run one after another, so an underfilled GPU sorts sooner than it plays more than this.
inline constexpr int64_t kUnderfilledTournamentMaxK = 8;

/// A selection's fixed steps cost as much as this many more candidates.
inline constexpr int64_t kSelectOverhead = 96;
/// An underfilled GPU sorts shorter rows in fewer steps than it selects from them.
inline constexpr int64_t kUnderfilledSelectMinLength = 4097;
/// It also sorts over many blocks sooner than one block keeps more than this,
inline constexpr int64_t kUnderfilledSelectMaxK = 1024;
/// plus one for each of this many elements of four bytes or fewer.
inline constexpr int64_t kUnderfilledElementsPerK = 256;
/// A block reads its own row up to this length; longer rows would balance badly.
inline constexpr int64_t kOneLaunchMaxLength = 1 << 17;
/// Recursing on groups pays while each candidate has this much row to save on.
inline constexpr int64_t kRecurseBytesPerCandidate = 16;
/// Filtering costs two gathers per kept element, so it needs this much row to save on.
inline constexpr int64_t kThresholdBytesPerK = 16;

/// Keys or vectors per thread of a selection. Under the fewest, each thread's fixed steps dominate;
/// over the most, too few loads are in flight.
inline constexpr int kSelectFewestPerThread = 8;
inline constexpr int kSelectMostPerThread = 64;

/// Enough to keep memory busy when every multiprocessor is full of such blocks.
inline constexpr int kSelectReadingThreads = 128;

/// Top-k orders its result by counting within bins, unless one is fuller than this.
inline constexpr uint32_t kRankMaxBin = 64;
/// So many minima in the k-th one's bin suggest that it will be, and that a sieve would be wasted.
inline constexpr uint32_t kSieveMaxBin = kRankMaxBin / 2;
/// Past this many lanes, a warp's scan costs less than an atomic addition by each.
inline constexpr int kSieveMaxAtomics = 8;
/// Comparing all with all beats the bins' barriers while a thread has at most this many to do.
inline constexpr uint32_t kRankMaxShare = 32;

/// The tournament gives a row a warp, which shorter rows share when they are sorted. The lanes of
/// longer ones could not each sort their share in registers.
inline constexpr int kTournamentMinLength = 65;
inline constexpr int kTournamentMaxLength = 512;

}  // namespace thrust_contrib::cuda
