// A sort's checked arguments, and where its result goes.
#pragma once

#include "thrust_contrib/core/contexts.h"
#include "thrust_contrib/core/rows.h"
#include "thrust_contrib/core/valid_count.h"

namespace thrust_contrib {

/// The share of a loop that one thread does.
struct Span {
  uint32_t begin, end, step = 1;
};

/// The first `keep` columns of the sorted rows. Either array may be null.
struct SortedRows {
  void* values;
  void* indices;
  int value_bytes;
  DType index_type;
  uint32_t keep;

  /// Calls `store(array, value_at)` for each output that is wanted, with both in its own type.
  TC_EITHER
  template <class Key, class Store, class RawAt, class PositionAt>
  TC_BOTH void scatter(Store store, RawAt raw_at, PositionAt position_at) const {
    if (values != nullptr) {
      with_storage<Key>(value_bytes, [&](auto zero) {
        using Stored = decltype(zero);
        store(static_cast<Stored*>(values),
              [&](auto i) { return to_stored<Stored, Key>(raw_at(i)); });
      });
    }
    if (indices != nullptr) {
      with_index(index_type, [&](auto zero) {
        using Index = decltype(zero);
        store(static_cast<Index*>(indices),
              [&](auto i) { return static_cast<Index>(position_at(i)); });
      });
    }
  }

  /// Writes `raw_at(i)` and `position_at(i)` to column `first + i`, for the kept `i` in `span`.
  TC_EITHER
  template <class Key, class RawAt, class PositionAt>
  TC_BOTH void write(int64_t row, uint32_t first, Span span, RawAt raw_at,
                     PositionAt position_at) const {
    if (first >= keep) return;
    span.end = min(span.end, keep - first);
    scatter<Key>(
        [&](auto* to, auto value_at) { fill(advanced(to, row * keep + first), span, value_at); },
        raw_at, position_at);
  }

  template <class Key>
  TC_BOTH void write_one(int64_t row, uint32_t column, Key raw, uint32_t position) const {
    if (column >= keep) return;
    scatter<Key>([&](auto* to, auto value_at) { to[row * keep + column] = value_at(0); },
                 [&](int) { return raw; }, [&](int) { return position; });
  }

 private:
  TC_EITHER
  template <class T, class At>
  TC_BOTH static void fill(T* __restrict__ to, Span span, At at) {
#ifdef __CUDA_ARCH__
    // Reading a batch before writing it keeps several loads in flight.
    constexpr int kBatch = 4;
    uint32_t i = span.begin;
    for (; i + (kBatch - 1) * span.step < span.end; i += kBatch * span.step) {
      T batch[kBatch];
      for (int j = 0; j < kBatch; ++j) batch[j] = at(i + j * span.step);
      for (int j = 0; j < kBatch; ++j) to[i + j * span.step] = batch[j];
    }
#pragma unroll 1
    for (; i < span.end; i += span.step) to[i] = at(i);
#else
    for (size_t i = span.begin; i < span.end; ++i) to[i] = at(i);
#endif
  }
};

/// A sort, or with `out.keep < in.length` a top-k.
struct SortTask {
  Rows in;
  SortedRows out;
  bool descending;

  template <class Key>
  KeyOrder<Key> order() const {
    return {in.type, descending};
  }

  /// Puts the input's element `position` in `column`.
  template <class Key>
  TC_BOTH void place(int64_t row, uint32_t column, uint32_t position) const {
    out.write_one(row, column, out.values ? in.raw<Key>(row, position) : 0, position);
  }

  /// Columns past the valid count keep their values, and get their own positions as indices.
  template <class Key>
  TC_BOTH void copy_tail(int64_t row, Span span) const {
    if (span.begin >= min(span.end, out.keep)) return;
    const auto position = [](auto i) { return static_cast<int32_t>(i); };
    in.read<Key>(row, [&](auto at) { out.write<Key>(row, 0, span, at, position); });
  }
};

/// A task for internal use, whose only result is the first `keep` positions of each row.
inline SortTask positions_of(const Rows& in, bool descending, uint32_t* positions, uint32_t keep) {
  return {in, {nullptr, positions, in.type.bytes, kInt32, keep}, descending};
}

/// The half of `sort_rows` that orders whole rows.
TC_ON_EACH_DEVICE(void sort_in_tiers(Context& context, const SortTask& task,
                                     ValidCount valid_count))

}  // namespace thrust_contrib
