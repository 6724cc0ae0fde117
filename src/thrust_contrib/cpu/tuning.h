// What work costs on the CPU, for deciding how many threads it gets.
#pragma once

#include <cstdint>

namespace thrust_contrib::cpu {

/// The least work worth waking a thread for, in bytes copied. Sorting an element costs about as
/// much as copying `kSortCost` bytes, and scanning past one `kPassCost`.
inline constexpr int64_t kWorkPerThread = 1 << 18;
inline constexpr int64_t kSortCost = 48;
inline constexpr int64_t kPassCost = 6;

}  // namespace thrust_contrib::cpu
