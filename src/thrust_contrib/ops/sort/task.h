// A sort's checked arguments, and where its result goes.
#pragma once

#include "thrust_contrib/core/contexts.h"
#include "thrust_contrib/core/rows.h"
#include "thrust_contrib/core/valid_count.h"

namespace thrust_contrib {

/// The share of a loop that one thread does. On the CPU the step is one.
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
  uint32_t pitch = keep;
  uint32_t skipped = 0;  ///< Columns of the arrays that come before column 0.
  uint32_t origin = 0;   ///< What is added to a position to make an index.

  /// Where a row's column 0 is in the arrays.
  TC_HOST_DEVICE int64_t offset(int64_t row) const { return row * pitch + skipped; }

  /// Calls `store(array, value_at)` for each output that is wanted, with both in its own type.
  TC_NO_EXEC_CHECK
  template <class Key, class Store, class RawAt, class PositionAt>
  TC_HOST_DEVICE void scatter(Store store, RawAt raw_at, PositionAt position_at) const {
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
              [&](auto i) { return static_cast<Index>(int32_t(position_at(i) + origin)); });
      });
    }
  }

  /// Writes `raw_at(i)` and `position_at(i)` to column `first + i`, for the kept `i` in [begin,
  /// end).
  template <class Key, class RawAt, class PositionAt>
  void write(int64_t row, uint32_t first, uint32_t begin, uint32_t end, RawAt raw_at,
             PositionAt position_at) const {
    if (first >= keep) return;
    const auto fill = [begin, end = min(end, keep - first), at = offset(row) + first](
                          auto* __restrict__ to, auto value_at) {
      for (size_t i = begin; i < end; ++i) to[at + i] = value_at(i);
    };
    scatter<Key>(fill, raw_at, position_at);
  }

  template <class Key>
  TC_HOST_DEVICE void write_one(int64_t row, uint32_t column, Key raw, uint32_t position) const {
    if (column >= keep) return;
    scatter<Key>([&](auto* to, auto value_at) { to[offset(row) + column] = value_at(0); },
                 [&](int) { return raw; }, [&](int) { return position; });
  }
};

/// What the columns outside a row's window receive.
enum class Tail : uint8_t {
  kInPlace,  ///< Their own values and indices. A window that has a start needs all columns.
  kPadded,   ///< The type's worst value, and the index -1. The window moves to column 0.
  kUnused,   ///< Anything or nothing, since the caller does not read them.
};

/// A sort, or with `out.keep < in.length` a top-k.
struct SortTask {
  Rows in;
  SortedRows out;
  bool descending;
  Tail tail = Tail::kInPlace;
  uint64_t worst = 0;  ///< The raw that pads.

  /// The same task with `Tail::kPadded`, whose outputs may be wider than its rows.
  SortTask padded() const {
    return {in, out, descending, Tail::kPadded, with_key(in.type, [&]<class Key>(Key) -> uint64_t {
              // In ascending order NaN comes last, but infinity is the padding that callers expect.
              const KeyOrder<Key> keys = order<Key>();
              if (descending || in.type.is_integer()) return keys.last;
              return keys.largest - (in.type.is_float() ? Key{1} << keys.padding : 0);
            })};
  }

  TC_HOST_DEVICE bool is_padded() const { return tail == Tail::kPadded; }
  TC_HOST_DEVICE bool is_in_place() const { return tail == Tail::kInPlace; }

  /// The task as it looks from a window's `start`. A tier turns to this before it touches a row,
  /// and can then go on as if every window began at column 0.
  TC_HOST_DEVICE SortTask from(uint32_t start) const {
    SortTask moved = *this;
    moved.in = in.from(start);
    moved.out.origin = start;
    moved.out.skipped = is_in_place() ? start : 0;
    moved.out.keep -= moved.out.skipped;
    return moved;
  }

  /// The position that gives a column past the count its index. `~origin + origin` is -1.
  TC_HOST_DEVICE uint32_t tail_position(uint32_t column) const {
    return is_padded() ? ~out.origin : column;
  }

  template <class Key>
  KeyOrder<Key> order() const {
    return {in.type, descending};
  }

  /// Puts the input's element `position` in `column` of a row that has `count` valid ones.
  template <class Key>
  TC_HOST_DEVICE void place(int64_t row, uint32_t column, uint32_t position, uint32_t count) const {
    const bool is_read = out.values && (column < count || is_in_place());
    out.write_one(row, column, is_read ? in.raw<Key>(row, position) : Key(worst),
                  column < count ? position : tail_position(position));
  }

  /// Fills columns past the valid count, as `tail` says.
  template <class Key>
  TC_HOST_DEVICE void copy_tail(int64_t row, Span span) const {
    span.end = min(span.end, out.keep);
    if (span.begin >= span.end || tail == Tail::kUnused) return;
#ifdef __CUDA_ARCH__
    if (out.indices != nullptr) {
      with_index(out.index_type, [&]<class Index>(Index) {
        Index* to = advanced(static_cast<Index*>(out.indices), out.offset(row));
#pragma unroll 2
        for (uint32_t i = span.begin; i < span.end; i += span.step) {
          to[i] = int32_t(tail_position(i) + out.origin);
        }
      });
    }
    if (out.values == nullptr) return;
    with_storage<Key>(in.type.bytes, [&]<class Stored>(Stored) {
      const Stored* from = advanced(static_cast<const Stored*>(in.data), row * in.pitch);
      Stored* to = advanced(static_cast<Stored*>(out.values), out.offset(row));
      if (is_padded()) {
#pragma unroll 1
        for (uint32_t i = span.begin; i < span.end; i += span.step) {
          to[i] = to_stored<Stored>(Key(worst));
        }
        return;
      }
      // Reading a batch before writing it keeps several loads in flight.
      constexpr int kBatch = 8;
#pragma unroll 1
      for (uint32_t i = span.begin; i < span.end; i += kBatch * span.step) {
        Stored batch[kBatch];
        for (int j = 0; j < kBatch; ++j) batch[j] = from[min(i + j * span.step, span.end - 1)];
        for (int j = 0; j < kBatch; ++j) {
          if (i + j * span.step < span.end) to[i + j * span.step] = batch[j];
        }
      }
    });
#else
    const auto position = [&](auto i) { return tail_position(i); };
    const auto write = [&](auto at) { out.write<Key>(row, 0, span.begin, span.end, at, position); };
    is_padded() ? write([&](auto) { return Key(worst); }) : in.read<Key>(row, write);
#endif
  }
};

/// A task for internal use, whose only result is the first `keep` positions of each row.
inline SortTask positions_of(const Rows& in, bool descending, uint32_t* positions, uint32_t keep) {
  return {in, {nullptr, positions, in.type.bytes, kInt32, keep}, descending};
}

/// The same for all the valid elements, where those may be far fewer than the row holds.
inline SortTask valid_positions_of(const Rows& in, bool descending, uint32_t* positions) {
  return {in, {nullptr, positions, in.type.bytes, kInt32, in.length}, descending, Tail::kUnused};
}

/// Pads the columns of outputs that are wider than their rows.
TC_ON_EACH_DEVICE(void pad_past_rows(Context& context, const SortTask& task))

/// Copies the columns before each row's window.
TC_ON_EACH_DEVICE(void copy_heads(Context& context, const SortTask& task, ValidCount valid_count))

TC_ON_EACH_DEVICE(void sort_segments(Context& context, const SortTask& task, Segments segments))

/// The half of `sort_rows` that orders whole rows.
TC_ON_EACH_DEVICE(void sort_in_tiers(Context& context, const SortTask& task,
                                     ValidCount valid_count))

}  // namespace thrust_contrib
