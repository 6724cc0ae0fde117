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

}  // namespace thrust_contrib::cpu
