// Rows that are a few ordered runs, perhaps with a short tail in any order, are merged.
#include <algorithm>
#include <atomic>
#include <functional>
#include <ranges>
#include <utility>

#include "thrust_contrib/cpu/context.h"
#include "thrust_contrib/cpu/vectorize.h"
#include "thrust_contrib/ops/sort/cpu/entry_sort.h"
#include "thrust_contrib/ops/sort/cpu/shortcuts.h"

namespace thrust_contrib::cpu {
namespace {

struct Run {
  uint32_t begin, end;
  bool falls;
};

/// `at(position)` is a raw element of the row.
template <class Key, class At>
struct RunMerger {
  const SortTask& task;
  int64_t row;
  uint32_t count;
  int workers;
  At at;
  KeyOrder<Key> order = task.order<Key>();

  Key key(size_t position) const { return order(at(position)); }

  /// The end of the stretch of [begin, end) in which `holds` is true of each key and the next.
  template <class Holds>
  uint32_t stretch(size_t begin, size_t end, Holds holds) const {
    return vectorized([*this, begin, end, holds] {
      const auto breaks = [&](size_t i) { return !holds(key(i - 1), key(i)); };
      size_t i = begin + 1;
      while (i + 32 <= end && mask_of<32>([&](size_t j) { return breaks(i + j); }) == 0) i += 32;
      while (i < end && !breaks(i)) ++i;
      return i;
    });
  }

  /// The same up to the row's end, with the threads sharing the search.
  template <class Holds>
  uint32_t long_stretch(size_t begin, Holds holds) const {
    std::atomic<uint32_t> end = count;
    const auto scan = [&](int64_t part) {
      const size_t from = begin + part * kRunScanPart;
      if (from >= end) return;
      // The part's last key is compared with the next part's first.
      const size_t to = min<size_t>(from + kRunScanPart + 1, count);
      const uint32_t stop = stretch(from, to, holds);
      if (stop == to) return;
      for (uint32_t seen = end; stop < seen && !end.compare_exchange_weak(seen, stop);) {
      }
    };
    scan(0);
    const int64_t others = end == count ? (count - 1 - begin) / kRunScanPart : 0;
    parallel_for(workers, others, [&](int64_t part, int) { scan(part + 1); });
    return end;
  }

  Run run_from(uint32_t begin) const {
    const uint32_t end = long_stretch(begin, std::less_equal{});
    if (end == count || key(begin) != key(end - 1)) return {begin, end, false};
    return {begin, long_stretch(end - 1, std::greater_equal{}), true};
  }

  /// Calls `f(rank, size, position, step)` for pieces of the run's stable order. Equal keys in a
  /// falling run are a piece of their own.
  template <class F>
  void in_pieces(Run run, F f) const {
    if (!run.falls) return f(0, run.end - run.begin, run.begin, 1);
    for (uint32_t begin = run.begin, end; begin < run.end; begin = end) {
      end = stretch(begin, run.end, std::greater{});
      if (end < run.end && --end == begin) {
        end = stretch(begin, run.end, std::equal_to{});
        f(run.end - end, end - begin, begin, 1);
      } else {
        f(run.end - end, end - begin, end - 1, -1);
      }
    }
  }

  /// Calls `f(begin, end)` on parts of [0, size), in as many threads as that deserves.
  template <class F>
  void in_parts(int64_t size, F f) const {
    const int parts = min(workers, workers_for(size * 2 * kPassCost));
    parallel_for(parts, parts, [&](int64_t part, int) {
      vectorized([&] { f(size * part / parts, size * (part + 1) / parts); });
    });
  }

  void write(uint32_t column, uint32_t size, int64_t position, int step) const {
    in_parts(size, [&](uint32_t begin, uint32_t end) {
      task.out.write<Key>(
          row, column, begin, end, [&](int64_t i) { return at(position + i * step); },
          [&](int64_t i) { return int32_t(position + i * step); });
    });
  }

  /// Returns the entries from `first` on in order, at their own places in `entries`.
  Entry<Key>* sort_tail(uint32_t first, Entry<Key>* entries, Entry<Key>* spare) const {
    for (uint32_t i = first; i < count; ++i) entries[i] = {i, key(i)};
    const Entry<Key>* sorted = sort_entries(entries + first, spare + first, count - first);
    if (sorted != entries + first) std::copy_n(sorted, count - first, entries + first);
    return entries + first;
  }

  /// For a row that rises up to `end`: writes the stretches between the places of the others.
  void insert_tail(uint32_t end, Entry<Key>* entries, Entry<Key>* spare) const {
    const Entry<Key>* tail = sort_tail(end, entries, spare);
    uint32_t done = 0;
    for (uint32_t i = 0; i < count - end; ++i) {
      const uint32_t place = *std::ranges::partition_point(
          std::views::iota(done, end), [&](uint32_t j) { return key(j) <= tail[i].key; });
      write(done + i, place - done, done, 1);
      task.place<Key>(row, place + i, tail[i].position, count);
      done = place;
    }
    write(done + count - end, end - done, done, 1);
  }

  /// Merges one worker's piece of `left` with the entries up to `end` that belong among it.
  void merge_piece(Run left, uint32_t end, int64_t piece, const Entry<Key>* from,
                   Entry<Key>* to) const {
    const auto by_key = [](const Entry<Key>& a, const Entry<Key>& b) { return a.key < b.key; };
    const Entry<Key>*right = from + left.end, *last = from + end;
    const auto start_of = [&](int64_t i) {
      const Entry<Key>* in_left = from + left.begin + (left.end - left.begin) * i / workers;
      if (i == 0 || i == workers) return std::pair(in_left, i == 0 ? right : last);
      return std::pair(in_left, std::lower_bound(right, last, *in_left, by_key));
    };
    const auto [first_left, first_right] = start_of(piece);
    const auto [last_left, last_right] = start_of(piece + 1);
    std::merge(first_left, last_left, first_right, last_right,
               to + (first_left - from) + (first_right - right), by_key);
  }

  void merge(std::span<Run> runs, Entry<Key>* entries, Entry<Key>* spare) const {
    for (size_t found = runs.size(); found > 1;
         found = (found + 1) / 2, std::swap(entries, spare)) {
      parallel_for(workers, (found + 1) / 2 * workers, [&](int64_t job, int) {
        const size_t left = job / workers * 2;
        merge_piece(runs[left], runs[min(left + 1, found - 1)].end, job % workers, entries, spare);
      });
      for (size_t i = 0; i < found; i += 2)
        runs[i / 2] = {runs[i].begin, runs[min(i + 1, found - 1)].end, false};
    }
    in_parts(count, [&](uint32_t begin, uint32_t end) {
      write_entries(task, row, begin, entries + begin, end - begin);
    });
  }

  bool sort(Entry<Key>* entries, Entry<Key>* spare) const {
    Run runs[kMaxRuns + 1];
    size_t found = 0;
    uint32_t next = 0;
    for (; count - next > count / kRowPerTail; next = runs[found++].end) {
      if (found == kMaxRuns) return false;
      runs[found] = run_from(next);
    }
    if (found == 1 && next == count) {
      in_pieces(runs[0], [&](auto... piece) { write(piece...); });
    } else if (found == 1 && !runs[0].falls) {
      insert_tail(next, entries, spare);
    } else {
      for (const Run& run : std::span(runs, found)) {
        in_pieces(run, [&](uint32_t rank, uint32_t size, uint32_t position, int step) {
          in_parts(size, [&, to = entries + run.begin + rank](uint32_t begin, uint32_t end) {
            for (uint32_t i = begin; i < end; ++i)
              to[i] = {position + i * step, key(position + i * step)};
          });
        });
      }
      sort_tail(next, entries, spare);
      if (next < count) runs[found++] = {next, count, false};
      merge({runs, found}, entries, spare);
    }
    return true;
  }
};

}  // namespace

template <class Key>
bool merge_runs(const SortTask& task, int64_t row, uint32_t count, Entry<Key>* entries,
                Entry<Key>* spare, int workers) {
  return task.in.read<Key>(row, [&]<class At>(At at) {
    return RunMerger<Key, At>{task, row, count, workers, at}.sort(entries, spare);
  });
}

template bool merge_runs(const SortTask&, int64_t, uint32_t, Entry<uint32_t>*, Entry<uint32_t>*,
                         int);
template bool merge_runs(const SortTask&, int64_t, uint32_t, Entry<uint64_t>*, Entry<uint64_t>*,
                         int);

}  // namespace thrust_contrib::cpu
