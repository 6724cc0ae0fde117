// Sort: threads take whole rows, or share a long row through one partition on its leading digit.
#include <algorithm>
#include <array>

#include "thrust_contrib/cpu/context.h"
#include "thrust_contrib/cpu/vectorize.h"
#include "thrust_contrib/ops/sort/cpu/entry_sort.h"
#include "thrust_contrib/ops/sort/cpu/sharing.h"
#include "thrust_contrib/ops/sort/cpu/shortcuts.h"

namespace thrust_contrib::cpu {
namespace {

constexpr uint32_t kBuckets = 1 << kDigitBits;

/// What one part of a long row knows.
template <class Key>
struct Part {
  KeyRange<Key> range;
  uint32_t next[kBuckets];
};

template <class Key>
struct RowSorter {
  const SortTask& task;
  KeyOrder<Key> order;
  Entry<Key>*entries, *spare;  ///< A row long each.
  Part<Key>* parts;            ///< One per worker.
  int workers;

  void sort(int64_t row, uint32_t count) const {
    task.copy_tail<Key>(row, {count, task.out.keep});
    if (count >= kRunsMinCount && is_on("runs") &&
        merge_runs(task, row, count, entries, spare, workers)) {
      return;
    }
    if (count > (workers > 1 ? kInCacheMax / 4 : kInCacheMax)) {
      partition_and_sort(row, count);
    } else {
      visit_keys(row, 0, count, [to = entries](size_t i, Key key) { to[i] = {uint32_t(i), key}; });
      finish(row, 0, count, spare);
    }
  }

  template <class F>
  F visit_keys(int64_t row, size_t begin, size_t end, F f) const {
    return vectorized([&] {
      return task.in.read<Key>(row, [&](auto at) {
        // Local copies cannot alias what `f` stores, which lets the loop vectorise.
        const KeyOrder<Key> key_of = order;
        F local = f;
        for (size_t i = begin, stop = end; i < stop; ++i) local(i, key_of(at(i)));
        return local;
      });
    });
  }

  void finish(int64_t row, uint32_t first, uint32_t count, Entry<Key>* room) const {
    const Entry<Key>* sorted = sort_entries(entries + first, room, count);
    vectorized([&] { write_entries(task, row, first, sorted, count); });
  }

  void partition_and_sort(int64_t row, uint32_t count) const {
    const auto visit_part = [&](int64_t part, auto f) {
      return visit_keys(row, count * part / workers, count * (part + 1) / workers, f);
    };
    struct Measure : KeyRange<Key> {
      void operator()(size_t, Key key) { this->add(key); }
    };
    parallel_for(workers, workers,
                 [&](int64_t part, int) { parts[part].range = visit_part(part, Measure{}); });
    KeyRange<Key> range;
    for (int part = 0; part < workers; ++part) {
      range.add(parts[part].range.low);
      range.add(parts[part].range.high);
    }
    // Few enough buckets that each is worth setting up a sort for.
    const int digit_bits = min(bit_width(count) - 7, kDigitBits);
    const int shift = max(range.bits() - digit_bits, 0);
    const auto bucket_of = [shift, low = range.low](Key key) { return (key - low) >> shift; };
    const uint32_t buckets = bucket_of(range.high) + 1;

    parallel_for(workers, workers, [&](int64_t part, int) {
      std::fill_n(parts[part].next, buckets, 0);
      visit_part(part, [=, sizes = parts[part].next](size_t, Key key) { ++sizes[bucket_of(key)]; });
    });
    std::array<uint32_t, kBuckets + 1> starts;
    uint32_t total = 0;
    for (uint32_t bucket = 0; bucket < buckets; ++bucket) {
      starts[bucket] = total;
      for (int part = 0; part < workers; ++part) {
        const uint32_t size = parts[part].next[bucket];
        parts[part].next[bucket] = total;
        total += size;
      }
    }
    starts[buckets] = total;
    parallel_for(workers, workers, [&](int64_t part, int) {
      visit_part(part, [=, to = entries, next = parts[part].next](size_t i, Key key) {
        to[next[bucket_of(key)]++] = {uint32_t(i), key};
      });
    });

    parallel_for(workers, buckets, [&](int64_t bucket, int) {
      const uint32_t first = starts[bucket], size = starts[bucket + 1] - first;
      if (size > 0 && first < task.out.keep)
        finish(row, first, size, spare + (workers > 1 ? first : 0));
    });
  }
};

template <class Key>
void run(Context& context, const SortTask& task, ValidCount valid_count) {
  const int64_t rows = task.in.count, length = task.in.length;
  const bool is_values_alone = task.out.indices == nullptr && task.out.keep == length;
  const bool has_batches = rows >= kKeysMinRows && task.in.pitch == length;
  if (is_values_alone && (length >= kKeysMinLength || has_batches) &&
      (has_wide_vectors() || length <= kNarrowKeysMaxLength) && is_on("values")) {
    return sort_values<Key>(context, task, valid_count);
  }
  const Sharing threads(rows, length * kSortCost);
  const int sorters = threads.sorters, workers = threads.workers;
  trace(workers > 1 ? "shared-rows" : "whole-rows");

  // The gap keeps each thread's buffers on cache lines of their own.
  const int64_t pitch = 2 * length + 16;
  Entry<Key>* buffers = context.take<Entry<Key>>(sorters * pitch);
  Part<Key>* parts = context.take<Part<Key>>(length > kInCacheMax / 4 ? sorters * workers : 0);
  parallel_ranges(sorters, rows, [&](int64_t begin, int64_t end, int worker) {
    Entry<Key>* mine = buffers + worker * pitch;
    SortTask own = task;
    const RowSorter<Key> sorter{
        own, task.order<Key>(), mine, mine + length, parts ? parts + worker : nullptr, workers};
    for (int64_t row = begin; row < end; ++row) {
      const auto [start, count] = valid_count.window(row);
      if (valid_count.has_starts) own = task.from(start);
      sorter.sort(row, count);
    }
  });
}

/// Threads take whole segments, and then share each of the few that would keep the others waiting.
template <class Key>
void run(Context& context, const SortTask& task, Segments segments) {
  const int64_t rows = task.in.count, length = task.in.length;
  const int workers = workers_for((length + rows) * kSortCost);
  const int64_t share = max<int64_t>(length / (4 * workers), kInCacheMax);
  int64_t longest = 0;
  for (int64_t row = 0; row < rows; ++row) {
    longest = max<int64_t>(longest, segments.window(row).count);
  }
  const int64_t pitch = 2 * min(longest, share) + 16;
  Entry<Key>* buffers = context.take<Entry<Key>>(max(workers * pitch, 2 * longest));
  Part<Key>* parts = context.take<Part<Key>>(longest > kInCacheMax ? workers : 0);

  const KeyOrder<Key> order = task.order<Key>();
  const auto sort = [&](int64_t row, int worker, bool is_shared) {
    const auto [start, count] = segments.window(row);
    if (is_shared != (count > share)) return;
    SortTask own = task.from(start);
    if (task.is_in_place()) own.out.keep = count;
    Entry<Key>* mine = buffers + worker * pitch;
    RowSorter<Key>{
        own, order, mine, mine + count, parts ? parts + worker : nullptr, is_shared ? workers : 1}
        .sort(row, count);
  };
  parallel_ranges(workers, rows, [&](int64_t begin, int64_t end, int worker) {
    for (int64_t row = begin; row < end; ++row) sort(row, worker, false);
  });
  for (int64_t row = 0; row < rows && longest > share; ++row) sort(row, 0, true);
  if (!task.is_in_place()) return;
  task.copy_tail<Key>(0, {0, segments.offset(0)});
  task.copy_tail<Key>(0, {segments.offset(rows), task.in.length});
}

}  // namespace

void sort_in_tiers(Context& context, const SortTask& task, ValidCount valid_count) {
  with_key(task.in.type, [&]<class Key>(Key) { run<Key>(context, task, valid_count); });
}

void sort_segments(Context& context, const SortTask& task, Segments segments) {
  trace("segments");
  with_key(task.in.type, [&]<class Key>(Key) { run<Key>(context, task, segments); });
}

}  // namespace thrust_contrib::cpu
