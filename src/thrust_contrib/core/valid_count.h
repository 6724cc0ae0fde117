// The lambda from a row to the number of its leading elements that take part in a sort.
#pragma once

#include "thrust_contrib/core/portable.h"

namespace thrust_contrib {

/// The one closure type that the kernels are compiled for: a second would compile them all again.
/// Plain sort and NMS sort share it, and differ in whether `counts` is null. It runs inside the
/// kernels, so the host never reads a count.
constexpr auto valid_count_lambda(const void* counts, int64_t count_bytes, int64_t length) {
  return [=](int64_t row) constexpr -> uint32_t {
    if (counts == nullptr) return static_cast<uint32_t>(length);
    const int64_t count = count_bytes == 8 ? static_cast<const int64_t*>(counts)[row]
                                           : static_cast<const int32_t*>(counts)[row];
    return static_cast<uint32_t>(count < 0 ? 0 : count > length ? length : count);
  };
}

/// Gives the closure a name, so that each tier can be compiled in a file of its own.
struct ValidCount : decltype(valid_count_lambda(nullptr, 0, 0)){};

// Host and device compilers fill a closure's padding differently, so it must have none.
static_assert(sizeof(ValidCount) == 24);

/// Every element of every row is valid.
inline ValidCount whole_rows(int64_t length) { return {valid_count_lambda(nullptr, 0, length)}; }

/// Row `r` has `counts[r]` valid elements, clamped to [0, length].
inline ValidCount counted_rows(const void* counts, int count_bytes, int64_t length) {
  return {valid_count_lambda(counts, count_bytes, length)};
}

inline ValidCount counted_rows(const uint32_t* counts, int64_t length) {
  return counted_rows(counts, 4, length);
}

}  // namespace thrust_contrib
