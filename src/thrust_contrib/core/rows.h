// A batch of rows, which is what kernels work on.
#pragma once

#include "thrust_contrib/core/key_order.h"

namespace thrust_contrib {

inline constexpr int64_t kMaxRowLength = 0x7fffffff;

/// `count` contiguous rows of `length` elements, `pitch` elements apart.
struct Rows {
  const void* data;
  DType type;
  int64_t count;
  uint32_t length;
  int64_t pitch;

  int64_t size() const { return count * length; }

  /// The same rows without their first `start` elements.
  TC_HOST_DEVICE Rows from(uint32_t start) const {
    const char* first = static_cast<const char*>(data) + int64_t{start} * type.bytes;
    return {first, type, count, length - start, pitch};
  }

  /// Calls `f(at)`, where `at(i)` is the raw element `i` of `row`.
  TC_NO_EXEC_CHECK
  template <class Key, class F>
  TC_HOST_DEVICE auto read(int64_t row, F&& f) const {
    return with_storage<Key>(type.bytes, [&](auto zero) {
      const auto* first = advanced(static_cast<const decltype(zero)*>(data), row * pitch);
      return f([first](auto i) { return to_raw<Key>(first[i]); });
    });
  }

  template <class Key>
  TC_HOST_DEVICE Key raw(int64_t row, uint32_t i) const {
    return read<Key>(row, [i](auto at) { return at(i); });
  }
};

inline Rows dense_rows(const void* data, DType type, int64_t count, uint32_t length) {
  return {data, type, count, length, length};
}

}  // namespace thrust_contrib
