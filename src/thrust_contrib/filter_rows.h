// Keeps the elements of each row that pass a test, as rows that `sort_rows` can take.
#pragma once

#include "thrust_contrib/core/rows.h"
#include "thrust_contrib/core/valid_count.h"
#include "thrust_contrib/device.h"

namespace thrust_contrib {

struct Filtered {
  Rows rows;            ///< As long as the input's; the first `counts[row]` of each are set.
  uint32_t* positions;  ///< Where each came from.
  uint32_t* counts;

  ValidCount valid_count() const { return counted_rows(counts, rows.length); }
};

/// The source that `compact` reads and writes through.
template <class Key, class Test, bool kHasStarts>
struct RowFilter {
  using Element = Key;
  static constexpr bool kMayStart = kHasStarts;

  Rows in;
  ValidCount valid_count;
  Test test;
  Filtered out;

  template <class F>
  TC_DEVICE void read(int64_t row, F f) const {
    in.from(kMayStart ? valid_count.start(row) : 0).read<Key>(row, f);
  }

  TC_DEVICE auto passes(int64_t row) const { return test(row); }

  TC_DEVICE void keep(int64_t row, uint32_t slot, uint32_t position, Key raw) const {
    const int64_t at = row * in.length + slot;
    out.positions[at] = position;
    with_storage<Key>(in.type.bytes, [&](auto zero) {
      using Stored = decltype(zero);
      static_cast<Stored*>(const_cast<void*>(out.rows.data))[at] = to_stored<Stored>(raw);
    });
  }
};

/// Keeps the valid elements for which `test(row)(raw, position)` holds, in their order. A row where
/// fewer than `at_least` do keeps them all. Without `kMayStart`, windows begin at column 0.
template <class Key, bool kMayStart = false, class Test>
Filtered filter_rows(device::Context& context, const Rows& in, ValidCount valid_count, Test test,
                     uint32_t at_least = 0) {
  const Filtered out{
      dense_rows(context.take(in.size() * in.type.bytes), in.type, in.count, in.length),
      context.take<uint32_t>(in.size()), context.take<uint32_t>(in.count)};
  compact(context, {in.count, in.length, valid_count, out.counts, at_least},
          RowFilter<Key, Test, kMayStart>{in, valid_count, test, out});
  return out;
}

}  // namespace thrust_contrib
