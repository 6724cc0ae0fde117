// Sorts values alone: they become bare keys, which are sorted and turned back into values.
#include <algorithm>
#include <atomic>

#include "thrust_contrib/cpu/context.h"
#include "thrust_contrib/cpu/vectorize.h"
#include "thrust_contrib/ops/sort/cpu/key_sort.h"
#include "thrust_contrib/ops/sort/cpu/sharing.h"
#include "thrust_contrib/ops/sort/cpu/shortcuts.h"

namespace thrust_contrib::cpu {
namespace {

/// The keys are signed, since AVX2 compares only signed 64-bit lanes.
template <class Key, class Stored>
struct ValueSorter {
  using Signed = std::make_signed_t<Key>;
  static constexpr Key kSign = KeyOrder<Key>::kSign;

  Key raw_of(Key key) const {
    const Key value = key ^ order.flip;
    return order.magnitude_mask != ~Key{0} && value >= kSign ? kSign - value : value;
  }

  /// Returns whether any value will come back with other bits.
  bool encode(const Stored* __restrict__ from, Signed* __restrict__ keys, size_t count) const {
    Key lost = 0;
    for (size_t i = 0; i < count; ++i) {
      const Key raw = to_raw<Key>(from[i]), key = order(raw);
      lost |= raw ^ raw_of(key);
      keys[i] = key ^ kSign;
    }
    return lost != 0;
  }

  void decode(const Signed* keys, Stored* to, size_t count) const {
    for (size_t i = 0; i < count; ++i) to[i] = to_stored<Stored>(raw_of(keys[i] ^ kSign));
  }

  /// Zeros share a key, and so do NaNs or true bools. They get their own bits back, in their order.
  void restore(const Stored* from, Stored* to, size_t count) const {
    const auto key_of = [&](Stored value) { return order(to_raw<Key>(value)); };
    for (const Key shared : {order(0), order(order.largest)}) {
      Stored* next = std::ranges::lower_bound(to, to + count, shared, {}, key_of);
      std::copy_if(from, from + count, next, [&](Stored value) { return key_of(value) == shared; });
    }
  }

  /// Several `rows` must be short, and follow one another.
  void sort(const Stored* from, Stored* to, size_t rows, size_t length) const {
    const size_t count = rows * length;
    Signed* keys = sizeof(Stored) == sizeof(Key) ? reinterpret_cast<Signed*>(to) : spare + count;
    const auto in_parts = [&](auto f) {
      // A local copy cannot alias what `f` stores, which lets its loop vectorise.
      const auto run = [&](size_t begin, size_t end, int) {
        with_widest_vectors([&](auto) { f(ValueSorter{*this}, begin, end - begin); });
      };
      workers == 1 ? run(0, count, 0) : parallel_ranges(workers, count, run);
    };
    std::atomic<bool> is_lossy = false;
    in_parts([&](const ValueSorter& self, size_t first, size_t size) {
      if (self.encode(from + first, keys + first, size)) is_lossy = true;
    });
    for (size_t i = 0; i < count; i += length) sort_keys(keys + i, spare, length, workers);
    in_parts([&](const ValueSorter& self, size_t first, size_t size) {
      self.decode(keys + first, to + first, size);
    });
    for (size_t i = 0; i < count && is_lossy; i += length) restore(from + i, to + i, length);
  }

  KeyOrder<Key> order;
  Signed* spare;  ///< Room for all that is sorted at once, twice if keys are wider than values.
  int workers;
};

}  // namespace

template <class Key>
void sort_values(Context& context, const SortTask& task, ValidCount valid_count) {
  trace("values");
  const Rows& in = task.in;
  const Sharing threads(in.count, in.length * kSortCost / 2);
  const bool is_short = in.length <= kShortRowMaxLength && in.pitch == in.length;
  const int64_t batch_rows = is_short ? kShortRowBatchKeys / bit_ceil<uint32_t>(in.length) : 1;
  with_storage<Key>(in.type.bytes, [&]<class Stored>(Stored) {
    // The gap keeps each thread's buffer on cache lines of its own.
    const int64_t pitch = (sizeof(Stored) == sizeof(Key) ? 1 : 2) * in.length + 32;
    auto* buffers = context.take<std::make_signed_t<Key>>(pitch * threads.sorters);
    parallel_ranges(threads.sorters, in.count, [&](int64_t begin, int64_t end, int worker) {
      std::make_signed_t<Key> batch[2 * kShortRowBatchKeys];
      const ValueSorter<Key, Stored> sorter{
          task.order<Key>(), is_short ? batch : buffers + pitch * worker, threads.workers};
      for (int64_t row = begin, rows; row < end; row += rows) {
        const auto [start, count] = valid_count.window(row);
        const int64_t most = count == in.length ? min(batch_rows, end - row) : 1;
        for (rows = 1; rows < most && valid_count(row + rows) == count;) ++rows;
        const Stored* from = static_cast<const Stored*>(in.data) + row * in.pitch + start;
        Stored* to = static_cast<Stored*>(task.out.values) + row * in.length +
                     (task.is_in_place() ? start : 0);
        sorter.sort(from, to, rows, count);
        if (count < in.length) task.from(start).template copy_tail<Key>(row, {count, in.length});
      }
    });
  });
}

template void sort_values<uint32_t>(Context&, const SortTask&, ValidCount);
template void sort_values<uint64_t>(Context&, const SortTask&, ValidCount);

}  // namespace thrust_contrib::cpu
