// Every threshold of the CPU back end, with its reason. None changes a result.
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

/// Bounding the k-th key first pays while k is at most the length over this.
inline constexpr uint32_t kSelectLengthPerK = 6;

/// The least work worth waking a thread for, in bytes copied. Sorting an element costs about as
/// much as copying `kSortCost` bytes, and scanning past one `kPassCost`.
inline constexpr int64_t kWorkPerThread = 1 << 18;
inline constexpr int64_t kSortCost = 48;
inline constexpr int64_t kPassCost = 6;

}  // namespace thrust_contrib::cpu
