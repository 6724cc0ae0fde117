// The k-th value: a vector quickselect finds its key, and a scan of the row then finds its
// position.
//
// A long row is not copied. A sample gives two keys that lie around the one wanted, and one pass
// keeps only the keys between them.
#include <algorithm>
#include <random>
#include <span>

#include "thrust_contrib/cpu/context.h"
#include "thrust_contrib/ops/kthvalue/task.h"
#include "thrust_contrib/ops/sort/cpu/key_split.h"
#include "thrust_contrib/ops/sort/cpu/sharing.h"

namespace thrust_contrib::cpu {
namespace {

/// Keys that are converted and split at a time, within the first-level cache.
constexpr uint32_t kStretch = 2048;

/// A row is sampled from this length. One in `kKeysPerSample` is then taken, up to `kMostSamples`.
constexpr uint32_t kSampledLength = 1 << 15, kKeysPerSample = 64, kMostSamples = 1 << 14;

/// Splits a thread's keys, which are signed since AVX2 compares only signed 64-bit lanes.
template <class Signed>
[[gnu::noinline]] size_t split_below(const Signed* from, Signed* to, size_t count, Signed pivot) {
  return with_widest_vectors([&](auto width) { return split_keys(from, to, count, pivot, width); });
}

template <class Signed>
size_t split_up_to(const Signed* from, Signed* to, size_t count, Signed pivot) {
  if (pivot < std::numeric_limits<Signed>::max())
    return split_below<Signed>(from, to, count, pivot + 1);
  std::copy_n(from, count, to);
  return count;
}

/// The key of `rank`, which becomes its rank among those that equal it. Spoils both buffers.
template <class Signed>
Signed quickselect(Signed* keys, Signed* spare, size_t count, size_t& rank,
                   std::minstd_rand& random) {
  for (;; std::swap(keys, spare)) {
    const auto any = [&] { return keys[uint64_t{random()} * count >> 31]; };
    const Signed pivot = median_of(any(), any(), any());
    size_t lows = split_below(keys, spare, count, pivot);
    if (lows == 0) {
      lows = split_up_to(keys, spare, count, pivot);
      if (rank < lows) return pivot;
    }
    if (rank < lows) {
      count = lows;
    } else {
      keys += lows, spare += lows, count -= lows, rank -= lows;
    }
  }
}

/// What one thread found in its part of a long row.
struct Tally {
  size_t below, within;
};

template <class Key>
struct RowSelector {
  using Signed = std::make_signed_t<Key>;
  using Limits = std::numeric_limits<Signed>;

  KeyOrder<Key> order;
  Signed* keys;              ///< Two rows long.
  std::span<Tally> tallies;  ///< One for each thread that shares the row.
  std::minstd_rand random{std::minstd_rand::result_type(reinterpret_cast<uintptr_t>(keys) >> 4)};
  Rows in{};
  int64_t row = 0;

  uint32_t position_of(size_t rank, size_t count) {
    Signed* spare = keys + count;
    size_t size = count >= kSampledLength ? keep_around(rank, count) : 0;
    if (size == 0) convert(0, size = count, keys);
    const Signed key = quickselect(keys, spare, size, rank, random);

    // Equal keys are in the order of their positions, so `rank` says how many to pass over.
    Signed stretch[kStretch / 8];
    for (size_t first = 0;; first += std::size(stretch)) {
      const size_t length = min(std::size(stretch), count - first);
      const size_t equal = convert(first, length, stretch, key);
      for (size_t i = 0; rank < equal; ++i) {
        if (stretch[i] == key && rank-- == 0) return first + i;
      }
      rank -= equal;
    }
  }

  /// Stores the keys of `size` elements. Returns how many equal `sought`.
  [[gnu::noinline]] uint32_t convert(size_t first, size_t size, Signed* __restrict__ to,
                                     Signed sought = 0) const {
    return with_widest_vectors([&](auto) {
      return in.read<Key>(row, [first, size, to, sought, order = order](auto at) {
        uint32_t equal = 0;
        for (size_t i = 0; i < size; ++i) {
          const Signed key = order(at(first + i)) ^ order.kSign;
          to[i] = key, equal += key == sought;
        }
        return equal;
      });
    });
  }

  /// Keeps the keys around that of `rank`, which becomes its rank among them. Returns how many they
  /// are, or 0 if the sample misled.
  size_t keep_around(size_t& rank, size_t count) {
    const size_t samples = min<size_t>(count / kKeysPerSample, kMostSamples),
                 stride = count / samples;
    for (size_t i = 0; i < samples; ++i) {
      keys[i] =
          order(in.raw<Key>(row, i * count / samples + (random() * stride >> 31))) ^ order.kSign;
    }
    const auto bound = [&](size_t of_sample, Signed otherwise) {
      if (of_sample >= samples) return otherwise;
      std::copy_n(keys, samples, keys + samples);
      return quickselect(keys + samples, keys + 2 * samples, samples, of_sample, random);
    };
    const SampleRanks ranks(float(rank) / count, samples);
    const Signed low = bound(ranks.low, Limits::min()), high = bound(ranks.high, Limits::max());

    const int parts = tallies.size();
    const auto start = [&](int64_t part) { return count * part / parts; };
    parallel_for(parts, parts, [&](int64_t part, int) {
      Tally tally{};
      Signed stretch[kStretch], split[kStretch];
      for (size_t first = start(part), end = start(part + 1); first < end; first += kStretch) {
        const size_t size = min<size_t>(kStretch, end - first);
        convert(first, size, stretch);
        const size_t lows = split_below(stretch, split, size, low);
        tally.below += lows;
        tally.within +=
            split_up_to(split + lows, keys + start(part) + tally.within, size - lows, high);
      }
      tallies[part] = tally;
    });
    Tally all{};
    for (int part = 0; part < parts; ++part) {
      std::memmove(keys + all.within, keys + start(part), tallies[part].within * sizeof(Key));
      all.below += tallies[part].below, all.within += tallies[part].within;
    }
    if (rank - all.below >= all.within) return 0;
    rank -= all.below;
    return all.within;
  }
};

/// `Windows` is `ValidCount` or `Segments`.
template <class Key, class Windows>
void select_in(Context& context, const KthTask& task, const Windows& windows, Sharing threads) {
  trace("quickselect");
  const Rows& in = task.sort.in;
  // Segments do not overlap, so each long one has its own part of a buffer like the row.
  constexpr bool kAreSegments = std::is_same_v<Windows, Segments>;
  const int64_t pitch = 2 * int64_t{kAreSegments ? min(in.length, kSampledLength) : in.length} + 16;
  const int64_t own = threads.sorters * pitch,
                size = own + (kAreSegments ? 2 * int64_t{in.length} : 0);
  auto* buffers = context.take_sparse<std::make_signed_t<Key>>(size, size / 16);
  Tally* tallies = context.take<Tally>(threads.sorters * threads.workers);
  parallel_ranges(threads.sorters, in.count, [&](int64_t begin, int64_t end, int worker) {
    auto* mine = buffers + worker * pitch;
    RowSelector<Key> selector{
        task.sort.order<Key>(), mine, {tallies + worker, size_t(threads.workers)}};
    for (int64_t row = begin; row < end; ++row) {
      const auto [start, count] = windows.window(row);
      const uint32_t rank = task.rank(row, count);
      if (rank == count) {
        task.write_none<Key>(row);
        continue;
      }
      selector.in = in.from(start), selector.row = row;
      selector.keys = count > pitch / 2 ? buffers + own + 2 * int64_t{start} : mine;
      task.write<Key>(row, start + selector.position_of(rank, count));
    }
  });
}

}  // namespace

void select_kth(Context& context, const KthTask& task, ValidCount valid_count) {
  const Rows& in = task.sort.in;
  const Sharing threads(in.count, in.length * kPassCost + 2 * kSortCost);
  with_key(in.type, [&]<class Key>(Key) { select_in<Key>(context, task, valid_count, threads); });
}

void select_kth(Context& context, const KthTask& task, Segments segments) {
  const Rows& in = task.sort.in;
  const Sharing threads(in.count, in.length / in.count * kPassCost + 2 * kSortCost);
  with_key(in.type, [&]<class Key>(Key) { select_in<Key>(context, task, segments, threads); });
}

}  // namespace thrust_contrib::cpu
