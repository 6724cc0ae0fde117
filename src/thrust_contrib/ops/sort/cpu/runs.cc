// Rows that are a few ordered runs, perhaps with a short tail in any order, are merged.
#include <algorithm>

#include "thrust_contrib/cpu/context.h"
#include "thrust_contrib/cpu/vectorize.h"
#include "thrust_contrib/ops/sort/cpu/entry_sort.h"
#include "thrust_contrib/ops/sort/cpu/shortcuts.h"

namespace thrust_contrib::cpu {
namespace {

struct Run {
  uint32_t begin, end;
  bool is_reversed;  ///< It falls. Equal keys in it keep their order.
};

/// The end of the stretch from `begin` in which `holds(i - 1, i)`.
template <class Holds>
size_t end_of_stretch(size_t begin, size_t count, Holds holds) {
  size_t i = begin + 1;
  while (i + 32 <= count && mask_of<32>([&](size_t j) { return !holds(i + j - 1, i + j); }) == 0)
    i += 32;
  while (i < count && holds(i - 1, i)) ++i;
  return i;
}

}  // namespace

template <class Key>
bool merge_runs(const SortTask& task, int64_t row, uint32_t count, Entry<Key>* entries,
                Entry<Key>* spare, int workers) {
  const KeyOrder<Key> order = task.order<Key>();
  return task.in.read<Key>(row, [&](auto at) {
    const auto key = [order, at](size_t i) { return order(at(i)); };
    Run runs[kMaxRuns + 1];
    size_t found = 0;
    uint32_t next = 0;
    bool has_falling_ties = false;
    while (found < kMaxRuns && next < count) {
      const uint32_t end = vectorized([&] {
        const size_t rises =
            end_of_stretch(next, count, [&](size_t a, size_t b) { return key(a) <= key(b); });
        if (rises == count || key(next) != key(rises - 1)) return rises;
        const size_t falls =
            end_of_stretch(next, count, [&](size_t a, size_t b) { return key(a) > key(b); });
        if (falls == count) return falls;
        has_falling_ties = true;
        return end_of_stretch(falls - 1, count,
                              [&](size_t a, size_t b) { return key(a) >= key(b); });
      });
      runs[found++] = {next, end, key(end - 1) < key(next)};
      next = end;
    }
    if (count - next > count / kRowPerTail) return false;

    const auto in_parts = [&](uint32_t size, auto f) {
      parallel_for(workers, workers, [&](int64_t part, int) {
        vectorized(
            [&] { f(uint32_t(size * part / workers), uint32_t(size * (part + 1) / workers)); });
      });
    };
    if (found == 1 && !has_falling_ties) {
      in_parts(count, [&](uint32_t begin, uint32_t end) {
        const auto write = [&](auto position) {
          task.out.write<Key>(
              row, 0, begin, end, [&](size_t i) { return at(position(i)); },
              [&](size_t i) { return int32_t(position(i)); });
        };
        runs[0].is_reversed ? write([count](size_t i) { return count - 1 - i; })
                            : write([](size_t i) { return i; });
      });
      return true;
    }

    if (next < count) runs[found++] = {next, count, false};
    for (const Run& run : std::span(runs, found)) {
      in_parts(run.end - run.begin, [&](uint32_t begin, uint32_t end) {
        for (uint32_t i = begin; i < end; ++i) {
          const uint32_t position = run.is_reversed ? run.end - 1 - i : run.begin + i;
          entries[run.begin + i] = {position, key(position)};
        }
      });
      for (Entry<Key>*tie = entries + run.begin, *end = entries + run.end;
           run.is_reversed && tie < end;) {
        Entry<Key>* after =
            std::find_if(tie, end, [&](const Entry<Key>& e) { return e.key != tie->key; });
        std::reverse(std::exchange(tie, after), after);
      }
    }
    // The runs that start in the tail are short, so it is sorted as one.
    while (found > 1 && count - runs[found - 2].begin <= count / kRowPerTail)
      runs[--found - 1].end = count;
    if (const uint32_t first = runs[found - 1].begin; count - first <= count / kRowPerTail) {
      const Entry<Key>* sorted = sort_entries(entries + first, spare + first, count - first);
      if (sorted != entries + first) std::copy_n(sorted, count - first, entries + first);
    }
    for (; found > 1; found = ceil_div(found, size_t{2}), std::swap(entries, spare)) {
      parallel_for(workers, ceil_div(found, size_t{2}), [&](int64_t pair, int) {
        const Run &left = runs[2 * pair], &right = runs[min<size_t>(2 * pair + 1, found - 1)];
        std::merge(entries + left.begin, entries + left.end, entries + left.end,
                   entries + right.end, spare + left.begin,
                   [](const Entry<Key>& a, const Entry<Key>& b) { return a.key < b.key; });
      });
      for (size_t i = 0; i < found; i += 2)
        runs[i / 2] = {runs[i].begin, runs[min(i + 1, found - 1)].end, false};
    }
    in_parts(count, [&](uint32_t begin, uint32_t end) {
      write_entries(task, row, begin, entries + begin, end - begin);
    });
    return true;
  });
}

template bool merge_runs(const SortTask&, int64_t, uint32_t, Entry<uint32_t>*, Entry<uint32_t>*,
                         int);
template bool merge_runs(const SortTask&, int64_t, uint32_t, Entry<uint64_t>*, Entry<uint64_t>*,
                         int);

}  // namespace thrust_contrib::cpu
