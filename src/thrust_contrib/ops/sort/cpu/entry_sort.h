// The single-threaded sort of (key, position) entries that every CPU tier ends in.
#pragma once

#include "thrust_contrib/ops/sort/cpu/tuning.h"
#include "thrust_contrib/ops/sort/task.h"

namespace thrust_contrib::cpu {

/// Stably sorts by key, using `spare` of the same size. Returns whichever holds the result.
template <class Key>
Entry<Key>* sort_entries(Entry<Key>* entries, Entry<Key>* spare, uint32_t count);

/// Writes sorted entries to the columns from `first`.
template <class Key>
void write_entries(const SortTask& task, int64_t row, uint32_t first, const Entry<Key>* entries,
                   uint32_t count) {
  task.in.read<Key>(row, [&](auto at) {
    task.out.write<Key>(
        row, first, 0, count, [&](size_t i) { return at(entries[i].position); },
        [&](size_t i) { return static_cast<int32_t>(entries[i].position); });
  });
}

template <class Key>
struct KeyRange {
  Key low = ~Key{0}, high = 0;

  void add(Key key) {
    low = min(low, key);
    high = max(high, key);
  }

  int bits() const { return bit_width(high - low); }
};

}  // namespace thrust_contrib::cpu
