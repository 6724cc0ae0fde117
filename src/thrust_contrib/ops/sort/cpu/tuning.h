// The thresholds of the CPU sort.
#pragma once

#include <cstdint>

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

/// Values alone go through a vector network at these lengths. Longer rows leave the cache, and its
/// steps grow as the square of the logarithm.
inline constexpr uint32_t kNetworkMinLength = 24, kNetworkMaxLength = 1 << 17;

}  // namespace thrust_contrib::cpu
