// Top-k: bound the k-th key, keep what is within the bound, and sort that.
//
// Lay a row out in at least k columns. Their minima are distinct elements, so the k-th smallest of
// them is a bound. Finding them is a plain vector minimum, whatever order the data is in.
#include <algorithm>

#include "thrust_contrib/cpu/context.h"
#include "thrust_contrib/cpu/vectorize.h"
#include "thrust_contrib/ops/sort/cpu/entry_sort.h"
#include "thrust_contrib/ops/topk/task.h"

namespace thrust_contrib::cpu {
namespace {

/// Bounding the k-th key first pays while k is at most the length over this.
constexpr uint32_t kSelectLengthPerK = 6;

/// Keys that one mask of survivors covers.
constexpr uint32_t kBlock = 32;

/// Twice k leaves about 1.4 k survivors of random data.
uint32_t column_count(uint32_t k) { return round_up(2 * k, 16); }

/// Reorders `keys`.
template <class Key>
Key kth_smallest(Key* keys, uint32_t count, uint32_t k) {
  if (count > kRankMax * 2) {
    std::nth_element(keys, keys + k - 1, keys + count);
    return keys[k - 1];
  }
  // The largest key with fewer than k below it, found without a branch to mispredict.
  Key found = 0;
  for (size_t first = 0; first < count; first += 16) {
    using Signed = std::make_signed_t<Key>;
    typedef Signed Vector __attribute__((vector_size(32)));
    constexpr size_t kLanes = 32 / sizeof(Key), kVectors = 16 / kLanes;
    constexpr Signed kSign = static_cast<Signed>(KeyOrder<Key>::kSign);
    Vector mine[kVectors], below[kVectors] = {};
    __builtin_memcpy(mine, keys + first, sizeof(mine));
    for (Vector& vector : mine) vector ^= kSign;
    for (size_t j = 0; j < count; ++j) {
      const Signed other = static_cast<Signed>(keys[j]) ^ kSign;
      for (size_t v = 0; v < kVectors; ++v) below[v] -= other < mine[v];
    }
    for (size_t v = 0; v < kVectors; ++v) mine[v] = (mine[v] ^ kSign) & (below[v] < Signed(k));
    Key eligible[16];
    __builtin_memcpy(eligible, mine, sizeof(mine));
    for (Key key : eligible) found = max(found, key);
  }
  return found;
}

/// Appends, in order, a superset of the k best of [begin, end). Returns the new end of `to`.
template <class Key, class At>
Entry<Key>* collect(At at, const KeyOrder<Key> order, size_t begin, size_t end, uint32_t k,
                    Key* __restrict__ minima, Entry<Key>* __restrict__ to) {
  const size_t columns = column_count(k);
  Key bound = ~Key{0};
  if (end - begin >= columns) {
    for (size_t j = 0; j < columns; ++j) minima[j] = order(at(begin + j));
    for (size_t i = begin + columns; i + columns <= end; i += columns) {
      for (size_t j = 0; j < columns; ++j) minima[j] = min(minima[j], order(at(i + j)));
    }
    bound = kth_smallest(minima, columns, k);
  }

  // Once k are in hand, a later tie with the bound cannot be among the best.
  Entry<Key>* const enough = to + k;
  bool takes_ties = true;
  for (size_t first = begin; first < end; first += kBlock) {
    if (takes_ties && to >= enough) {
      if (bound == 0) break;
      --bound;
      takes_ties = false;
    }
    const auto is_within = [&](size_t j) { return order(at(first + j)) <= bound; };
    uint32_t within = 0;
    if (first + kBlock <= end) {
      within = mask_of<kBlock>(is_within);
    } else {
      for (size_t j = 0; j < end - first; ++j) within |= uint32_t{is_within(j)} << j;
    }
    for (; within != 0; within &= within - 1) {
      const size_t i = first + countr_zero(within);
      *to++ = {uint32_t(i), order(at(i))};
    }
  }
  return to;
}

template <class Key>
void run(Context& context, const SortTask& task, ValidCount valid_count) {
  const int64_t rows = task.in.count, length = task.in.length;
  const uint32_t k = task.out.keep;
  const int64_t row_work = length * kPassCost + k * kSortCost;
  const int row_workers = min<int64_t>(workers_for(rows * row_work), rows);
  const int part_workers = min<int64_t>(workers_for(row_work), length / (kSelectLengthPerK * k));
  const bool share_rows = part_workers > row_workers;
  const int sorters = share_rows ? 1 : row_workers, parts = share_rows ? part_workers : 1;

  const int64_t pitch = 2 * length + 16, columns = column_count(k) + 32;
  // Survivors seldom exceed 1.5 k, and are sorted through as many again.
  Entry<Key>* buffers =
      context.take_sparse<Entry<Key>>(sorters * pitch, int64_t{3} * k * sorters * parts);
  Key* all_minima = context.take<Key>(sorters * parts * columns);
  Entry<Key>** ends = context.take<Entry<Key>*>(share_rows ? parts : 0);
  const KeyOrder<Key> order = task.order<Key>();

  parallel_ranges(sorters, rows, [&](int64_t first_row, int64_t end_row, int worker) {
    Entry<Key>* entries = buffers + worker * pitch;
    for (int64_t row = first_row; row < end_row; ++row) {
      const Window window = valid_count.window(row);
      const SortTask own = task.from(window.start);
      const uint32_t count = window.count;
      const auto start = [&](int64_t part) { return count * part / parts; };
      const auto collect_part = [&](int64_t part, size_t begin, size_t end) {
        return vectorized([&] {
          return own.in.read<Key>(row, [&](auto at) {
            return collect(at, order, begin, end, k, all_minima + (worker + part) * columns,
                           entries + begin);
          });
        });
      };
      Entry<Key>* end = entries;
      if (share_rows) {
        parallel_for(parts, parts, [&](int64_t part, int) {
          ends[part] = collect_part(part, start(part), start(part + 1));
        });
        for (int part = 0; part < parts; ++part) {
          for (Entry<Key>* from = entries + start(part); from < ends[part];) *end++ = *from++;
        }
      } else {
        end = collect_part(0, 0, count);
      }
      const uint32_t survivors = end - entries;
      write_entries(own, row, 0, sort_entries(entries, end, survivors), survivors);
      own.copy_tail<Key>(row, {count, k});
    }
  });
}

}  // namespace

void select_and_sort(Context& context, const SortTask& task, ValidCount valid_count) {
  if (task.in.length <= kBlock || int64_t{task.out.keep} * kSelectLengthPerK > task.in.length ||
      !is_on("select")) {
    return sort_in_tiers(context, task, valid_count);
  }
  trace("select");
  with_key(task.in.type, [&]<class Key>(Key) { run<Key>(context, task, valid_count); });
}

}  // namespace thrust_contrib::cpu
