#include "thrust_contrib/ops/sort/cpu/entry_sort.h"

#include <algorithm>
#include <utility>

#include "thrust_contrib/cpu/vectorize.h"

namespace thrust_contrib::cpu {
namespace {

template <class Key>
void insertion_sort(Entry<Key>* entries, uint32_t count) {
  for (uint32_t i = 1; i < count; ++i) {
    const Entry<Key> entry = entries[i];
    uint32_t j = i;
    for (; j > 0 && entry.key < entries[j - 1].key; --j) entries[j] = entries[j - 1];
    entries[j] = entry;
  }
}

/// Each lane counts the entries that precede its own.
template <class Key>
void rank_sort(const Entry<Key>* from, Entry<Key>* to, uint32_t count) {
  using Signed = std::make_signed_t<Key>;
  constexpr uint32_t kLanes = 32 / sizeof(Key);
  typedef Signed Vector __attribute__((vector_size(32)));
  Signed keys[kRankMax + kLanes];
  for (size_t i = 0; i < count; ++i) keys[i] = from[i].key ^ KeyOrder<Key>::kSign;
  std::fill_n(keys + count, kLanes, ~KeyOrder<Key>::kSign);
  Vector lanes{};
  for (uint32_t lane = 0; lane < kLanes; ++lane) lanes[lane] = lane;

  for (uint32_t first = 0; first < count; first += kLanes) {
    Vector mine;
    __builtin_memcpy(&mine, keys + first, sizeof(mine));
    // A true comparison is -1. Earlier entries precede unless greater, later ones only if less.
    Vector ranks = lanes + Signed(first);
    for (uint32_t base = 0; base < first; base += kLanes) {
      for (uint32_t j = 0; j < kLanes; ++j) ranks += keys[base + j] > mine;
    }
    for (uint32_t j = 0; j < kLanes; ++j) {
      ranks += (keys[first + j] > mine) & (lanes > Signed(j));
      ranks -= (keys[first + j] < mine) & (lanes < Signed(j));
    }
    for (uint32_t base = first + kLanes; base < count; base += kLanes) {
      for (uint32_t j = 0; j < kLanes; ++j) ranks -= keys[base + j] < mine;
    }
    for (uint32_t lane = 0; lane < min(kLanes, count - first); ++lane) {
      to[ranks[lane]] = from[first + lane];
    }
  }
}

/// Stable passes over `kPasses` digits of `key - low`, from bit `shift` up. Out of line, so that
/// the counters are off the stack during recursion.
template <int kPasses, class Key>
[[gnu::noinline]] void radix_passes(Entry<Key>*& from, Entry<Key>*& to, uint32_t count, Key low,
                                    int shift, int digit_bits) {
  vectorized([&, count, low, shift, digit_bits] {
    const uint32_t bins = 1u << digit_bits;
    uint32_t starts[kPasses][1 << kDigitBits];
    const auto digit = [=](Key key, int pass) {
      return (key - low) >> (shift + pass * digit_bits) & (bins - 1);
    };
    Entry<Key>*source = from, *destination = to;
    for (auto& counters : starts) std::fill_n(counters, bins, 0);
    for (size_t i = 0; i < count; ++i) {
      const Key key = source[i].key;
      for (int pass = 0; pass < kPasses; ++pass) ++starts[pass][digit(key, pass)];
    }
    uint32_t sums[kPasses] = {};
    for (size_t bin = 0; bin < bins; ++bin) {
      for (int pass = 0; pass < kPasses; ++pass) {
        const uint32_t here = std::exchange(starts[pass][bin], sums[pass]);
        sums[pass] += here;
      }
    }
    for (int pass = 0; pass < kPasses; ++pass) {
#pragma GCC unroll 4
      for (size_t i = 0; i < count; ++i) {
        const Entry<Key> entry = source[i];
        destination[starts[pass][digit(entry.key, pass)]++] = entry;
      }
      std::swap(source, destination);
    }
    from = source;
    to = destination;
  });
}

}  // namespace

template <class Key>
Entry<Key>* sort_entries(Entry<Key>* entries, Entry<Key>* spare, uint32_t count) {
  if (count <= kInsertionMax) {
    insertion_sort(entries, count);
    return entries;
  }
  if (count <= kRankMax) {
    vectorized([=] { rank_sort(entries, spare, count); });
    return spare;
  }
  const auto [range, any_bits] = vectorized([=] {
    KeyRange<Key> found;
    Key differing = 0;
    for (size_t i = 0; i < count; ++i) {
      found.add(entries[i].key);
      differing |= entries[i].key ^ entries[0].key;
    }
    return std::pair{found, differing};
  });
  if (any_bits == 0) return entries;

  // Sort on just enough leading bits to make ties rare, or on one digit when out of cache.
  const int constant_bits = countr_zero(any_bits), varying = range.bits() - constant_bits;
  const int widest = min(ceil_log2(count) + 1, kDigitBits);
  const int wanted = count > kInCacheMax && varying > 2 * kDigitBits
                         ? kDigitBits
                         : min(ceil_log2(count) + kSpareBits, varying);
  const int passes = min(ceil_div(wanted, widest), 3);
  const int digit_bits = min(ceil_div(varying, passes), widest);
  const int shift = max(range.bits() - passes * digit_bits, constant_bits);
  const auto run = passes == 1   ? radix_passes<1, Key>
                   : passes == 2 ? radix_passes<2, Key>
                                 : radix_passes<3, Key>;
  run(entries, spare, count, range.low, shift, digit_bits);
  if (shift == constant_bits) return entries;

  // Only a run of equal prefixes can hold an inversion.
  const auto prefix = [&, low = range.low](size_t i) { return (entries[i].key - low) >> shift; };
  for (size_t i = 1; i < count; ++i) {
    if (entries[i - 1].key <= entries[i].key) [[likely]] {
      continue;
    }
    size_t begin = i - 1, end = i + 1;
    while (begin > 0 && prefix(begin - 1) == prefix(i)) --begin;
    while (end < count && prefix(end) == prefix(i)) ++end;
    if (sort_entries(entries + begin, spare + begin, end - begin) != entries + begin) {
      std::copy(spare + begin, spare + end, entries + begin);
    }
    i = end;
  }
  return entries;
}

template Entry<uint32_t>* sort_entries(Entry<uint32_t>*, Entry<uint32_t>*, uint32_t);
template Entry<uint64_t>* sort_entries(Entry<uint64_t>*, Entry<uint64_t>*, uint32_t);

}  // namespace thrust_contrib::cpu
