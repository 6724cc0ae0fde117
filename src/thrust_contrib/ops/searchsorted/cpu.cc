// Binary searches in step. They have no branches, and their cache misses overlap.
#include <algorithm>

#include "thrust_contrib/cpu/context.h"
#include "thrust_contrib/cpu/vectorize.h"
#include "thrust_contrib/ops/searchsorted/task.h"

namespace thrust_contrib::cpu {
namespace {

constexpr size_t kSearches = 128;

/// Searches one row for `size` values from `first`.
template <class Key, class At>
void search_in_step(const SearchTask task, const KeyOrder<Key> order, At at, int64_t first,
                    size_t size) {
  Key values[kSearches], probes[kSearches];
  uint32_t places[kSearches];
  task.read_values<Key>(first, [&](auto value_at) {
    for (size_t i = 0; i < size; ++i) values[i] = order(value_at(i)), places[i] = 0;
  });
  // Each search has this many places left to choose from.
  for (uint32_t choices = task.sorted.length + 1; choices > 1; choices -= choices / 2) {
    const uint32_t step = choices / 2;
    for (size_t i = 0; i < size; ++i) probes[i] = at(size_t{places[i]} + (step - 1));
    for (size_t i = 0; i < size; ++i)
      places[i] += task.precedes(order(probes[i]), values[i]) ? step : 0;
  }
  if (task.places.type.bytes == 4) {
    std::copy_n(places, size, static_cast<int32_t*>(task.places.data) + first);
  } else {
    std::copy_n(places, size, static_cast<int64_t*>(task.places.data) + first);
  }
}

}  // namespace

void search_sorted(Context&, const SearchTask& task) {
  const int64_t total = task.sorted.count * task.per_row;
  const int workers = workers_for(total * kPassCost * bit_width(task.sorted.length));
  with_key(task.sorted.type, [&]<class Key>(Key) {
    const KeyOrder<Key> order(task.sorted.type, false);
    parallel_ranges(workers, total, [&](int64_t begin, int64_t end, int) {
      vectorized([&] {
        for (int64_t first = begin, size; first < end; first += size) {
          const int64_t row = first / task.per_row;
          size = min<int64_t>(min(end, (row + 1) * task.per_row) - first, kSearches);
          task.sorted.read<Key>(row,
                                [&](auto at) { search_in_step(task, order, at, first, size); });
        }
      });
    });
  });
}

}  // namespace thrust_contrib::cpu
