// The lambdas from a row to the window of it that takes part in a sort.
#pragma once

#include "thrust_contrib/core/portable.h"

namespace thrust_contrib {

struct Window {
  uint32_t start, count;
};

/// An array of int32 or int64 that only the device may read. Its `data` is null if it is absent.
struct Integers {
  const void* data = nullptr;
  int64_t bytes = 0;

  constexpr int64_t operator[](int64_t i) const {
    return bytes == 8 ? static_cast<const int64_t*>(data)[i] : static_cast<const int32_t*>(data)[i];
  }
};

/// The one closure type that the kernels are compiled for: a second would compile them all again.
/// Plain sort, NMS sort and windows share it, and differ in which arrays are absent. It runs inside
/// the kernels, so the host never reads a count. Windows are clamped to the row, and an empty one
/// starts at 0. A kernel that is compiled for windows from column 0 says so by `may_start`.
constexpr auto window_lambda(Integers starts, Integers counts, int64_t length) {
  return [=](int64_t row, bool may_start = true) constexpr -> Window {
    int64_t count = counts.data ? max<int64_t>(counts[row], 0) : length;
    if (!may_start || starts.data == nullptr) return {0, uint32_t(min(count, length))};
    const int64_t start = max<int64_t>(starts[row], 0);
    if (counts.data) count += starts[row] - start;
    count = min(count, length - start);
    return count > 0 ? Window{uint32_t(start), uint32_t(count)} : Window{};
  };
}

/// Gives the closure a name, so that each tier can be compiled in a file of its own.
struct ValidCount {
  decltype(window_lambda({}, {}, 0)) window;
  bool has_starts;
  bool has_counts;  ///< A hint: rows may be much shorter than they look.

  // Host and device compilers fill a closure's padding differently, so it must have none.
  static_assert(sizeof(window) == 40);

  constexpr uint32_t operator()(int64_t row) const { return window(row).count; }
  constexpr uint32_t start(int64_t row) const { return has_starts ? window(row).start : 0; }
};

/// Row `r` has `counts[r]` valid elements from `starts[r]`. Without counts, all from there are.
inline ValidCount windowed_rows(Integers starts, Integers counts, int64_t length) {
  return {window_lambda(starts, counts, length), starts.data != nullptr, counts.data != nullptr};
}

/// Every element of every row is valid.
inline ValidCount whole_rows(int64_t length) { return windowed_rows({}, {}, length); }

/// The first `counts[r]` elements of row `r` are valid.
inline ValidCount counted_rows(const void* counts, int count_bytes, int64_t length) {
  return windowed_rows({}, {counts, count_bytes}, length);
}

inline ValidCount counted_rows(const uint32_t* counts, int64_t length) {
  return counted_rows(counts, 4, length);
}

/// Windows that lie end to end in one row of `length`: segment `r` ends where `r + 1` starts.
struct Segments {
  Integers offsets;
  int64_t length;

  constexpr uint32_t offset(int64_t i) const { return min(max<int64_t>(offsets[i], 0), length); }

  constexpr Window window(int64_t row) const {
    const uint32_t start = offset(row);
    return {start, max(offset(row + 1), start) - start};
  }
};

}  // namespace thrust_contrib
