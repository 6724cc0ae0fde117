// Sorts values alone: keys go through a vector network, and are turned back into values.
#include "thrust_contrib/cpu/context.h"
#include "thrust_contrib/cpu/vectorize.h"
#include "thrust_contrib/ops/sort/cpu/key_network.h"
#include "thrust_contrib/ops/sort/cpu/shortcuts.h"

namespace thrust_contrib::cpu {
namespace {

template <class Key>
Key raw_of(const KeyOrder<Key>& order, Key key) {
  const Key value = key ^ order.flip;
  return order.magnitude_mask != ~Key{0} && value >= order.kSign ? order.kSign - value : value;
}

/// `keys` and `sorted` each have the network's room.
template <class Key, class Stored>
void sort_row(const Stored* __restrict__ from, Stored* __restrict__ to, size_t count,
              const KeyOrder<Key> order, Key* __restrict__ keys, Key* __restrict__ sorted) {
  constexpr Key kSign = KeyOrder<Key>::kSign;
  const size_t room = KeyNetwork<Key>::room_for(count);
  Key lost = 0;
  for (size_t i = 0; i < count; ++i) {
    const Key raw = to_raw<Key>(from[i]), key = order(raw);
    lost |= raw ^ raw_of(order, key);
    keys[i] = key ^ kSign;
  }
  std::fill(keys + count, keys + room, ~kSign);
  KeyNetwork<Key>::sort(keys, room, sorted);
  for (size_t i = 0; i < count; ++i) to[i] = to_stored<Stored>(raw_of(order, sorted[i] ^ kSign));
  if (lost == 0) return;

  // Zeros share a key, and so do NaNs or true bools. They get their own bits back, in their order.
  for (const Key shared : {order(0), order(order.largest)}) {
    Stored* next = to + (std::partition_point(sorted, sorted + count,
                                              [&](Key key) { return (key ^ kSign) < shared; }) -
                         sorted);
    for (size_t i = 0; i < count; ++i) {
      if (order(to_raw<Key>(from[i])) == shared) *next++ = from[i];
    }
  }
}

}  // namespace

template <class Key>
void sort_values(Context& context, const SortTask& task, ValidCount valid_count) {
  trace("values");
  const Rows& in = task.in;
  const int workers = min<int64_t>(workers_for(in.size() * kSortCost / 2), in.count);
  const int64_t room = KeyNetwork<Key>::room_for(in.length);
  Key* buffers = context.take<Key>(2 * room * workers + 8);
  buffers += -reinterpret_cast<uintptr_t>(buffers) % 32 / sizeof(Key);
  const KeyOrder<Key> order = task.order<Key>();
  with_storage<Key>(in.type.bytes, [&]<class Stored>(Stored) {
    parallel_ranges(workers, in.count, [&](int64_t begin, int64_t end, int worker) {
      Key* keys = buffers + 2 * room * worker;
      for (int64_t row = begin; row < end; ++row) {
        const uint32_t count = valid_count(row);
        const Stored* from = static_cast<const Stored*>(in.data) + row * in.pitch;
        Stored* to = static_cast<Stored*>(task.out.values) + row * in.length;
        vectorized([&] { sort_row(from, to, count, order, keys, keys + room); });
        std::copy(from + count, from + in.length, to + count);
      }
    });
  });
}

template void sort_values<uint32_t>(Context&, const SortTask&, ValidCount);
template void sort_values<uint64_t>(Context&, const SortTask&, ValidCount);

}  // namespace thrust_contrib::cpu
