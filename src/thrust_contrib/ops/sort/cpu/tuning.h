// The thresholds of the CPU sort.
#pragma once

#include "thrust_contrib/core/tunable.h"

namespace thrust_contrib::cpu {

/// Up to here insertion beats setting anything up.
inline constexpr uint32_t kInsertionMax = 6;

/// Counting ranks with vectors is quadratic, but has no branches and no tables up to here.
inline constexpr uint32_t kRankMax = 96;

/// Radix passes stay in the second-level cache up to here; longer runs are partitioned first.
inline constexpr uint32_t kInCacheMax = 1 << 15;

/// The widest digit whose counters stay in the first-level cache.
inline constexpr int kDigitBits = 11;

/// Key bits sorted beyond log2(length). Floats crowd into few exponents, and need about this many
/// before equal prefixes are rare.
inline constexpr int kSpareBits = 9;

/// Merging more runs than this costs more than the radix passes.
inline constexpr uint32_t kMaxRuns = 4;

/// After the runs, up to one element in this many may be in any order.
inline constexpr uint32_t kRowPerTail = 16;

/// In shorter rows, looking for runs would cost random data more than a percent.
inline constexpr uint32_t kRunsMinCount = 1024;

/// Threads look for the end of a run in parts of this many keys, once it has outlasted the first.
inline constexpr uint32_t kRunScanPart = 1 << 16;

/// From this length, or this many rows, values alone are sorted as bare keys.
inline constexpr uint32_t kKeysMinLength = 24;
inline constexpr uint32_t kKeysMinRows = 8;

/// Rows of bare keys up to this long are converted together, in batches of up to this many keys.
inline constexpr uint32_t kShortRowMaxLength = 64;
inline constexpr uint32_t kShortRowBatchKeys = 1024;

/// Without wide vectors, keys are split one at a time, and past here the radix passes are faster.
inline constexpr uint32_t kNarrowKeysMaxLength = 256;

/// Up to here, keys and their spare buffer both fit the first-level cache. More are split in place.
inline constexpr uint32_t kMovedKeysMaxBytes = 1 << 14;

/// A split in place reads a block from either end in turn, and prefetches this far ahead of it.
inline constexpr uint32_t kSplitBlockBytes = 512, kSplitPrefetchBytes = 2048;

/// From here a better pivot saves more than its sample costs.
inline constexpr uint32_t kManySamplesMinCount = 1 << 12;

namespace tuning {
/// Pivots that fail more often than this, for each bit of a row's length, give way to std::sort.
TC_TUNABLE(cpu_splits_per_bit, 3);
}  // namespace tuning

}  // namespace thrust_contrib::cpu
