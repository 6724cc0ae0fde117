// The thresholds that CPU operations share.
#pragma once

#include "thrust_contrib/core/tunable.h"

namespace thrust_contrib::cpu {

/// The least work worth waking a thread for, in bytes copied. Sorting an element costs about as
/// much as copying `kSortCost` bytes, and scanning past one `kPassCost`.
inline constexpr int64_t kWorkPerThread = 1 << 18;
inline constexpr int64_t kSortCost = 48;
inline constexpr int64_t kPassCost = 6;

namespace tuning {
/// The widest vectors to use, where the machine has them.
TC_TUNABLE(cpu_vector_bytes, 64);
}  // namespace tuning

}  // namespace thrust_contrib::cpu
