// Sorts a few hundred signed keys in vector registers.
#pragma once

#include <array>
#include <cstring>
#include <limits>
#include <utility>

#include "thrust_contrib/core/portable.h"

namespace thrust_contrib::cpu {

/// The pairs that Batcher's merge exchange orders, in turn, to sort `count` items.
template <class F>
constexpr void for_each_exchange(size_t count, F f) {
  for (size_t run = 1; run < count; run *= 2) {
    for (size_t gap = run; gap > 0; gap /= 2) {
      for (size_t i = gap % run; i + gap < count; ++i) {
        const bool is_lower = (i - gap % run) / gap % 2 == 0;
        if (is_lower && i / (2 * run) == (i + gap) / (2 * run)) f(i, i + gap);
      }
    }
  }
}

/// Sorts each lane of `kCount` vectors, and joins the lanes by bitonic merges. Key `i` of the order
/// lies in vector `i % kCount` at lane `i / kCount`, so most stages compare whole vectors, and only
/// a few move keys between lanes. `kCount` is a power of two, or three times one.
template <class Key, size_t kVectorBytes, size_t kCount>
class KeyNetwork {
 public:
  static constexpr size_t kLanes = kVectorBytes / sizeof(Key), kCapacity = kCount * kLanes;

  /// `to` may be `from`. Unless there is one vector, the keys fill more than half of them.
  static void sort(const Key* from, Key* to, size_t size) {
    KeyNetwork network;
    network.load(from, size);
    network.sort_lanes();
    network.merge_lanes();
    network.store(to, size);
  }

 private:
  typedef Key Vector __attribute__((vector_size(kVectorBytes)));

  /// Calls `f(i)` for each `i` under `kSize`. Only constant indices keep the vectors in registers.
  template <size_t kSize, class F>
  static void unrolled(F f) {
#pragma GCC unroll 64
    for (size_t i = 0; i < kSize; ++i) f(i);
  }

  /// Lane `i` is lane `Pick{}(i)` of `a` and `b` side by side.
  template <class Pick>
  static Vector shuffled(Vector a, Vector b, Pick) {
    return shuffled<Pick>(a, b, std::make_index_sequence<kLanes>{});
  }

  template <class Pick, size_t... kLane>
  static Vector shuffled(Vector a, Vector b, std::index_sequence<kLane...>) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, Pick{}(kLane)...);
#else
    return __builtin_shuffle(a, b, Vector{Pick{}(kLane)...});
#endif
  }

  static void order(Vector& a, Vector& b) {
    const Vector low = a < b ? a : b;
    // AVX-512 does both XORs in one step, on a unit that the minimum leaves free.
    b = kVectorBytes == 64 ? a ^ b ^ low : a < b ? b : a;
    a = low;
  }

  /// Orders each lane of `a` with the lane of `b` whose number differs by `kMask`. The lane in
  /// whose number `kBit` is set gets the greater key.
  template <size_t kMask, size_t kBit>
  static void order_across(Vector& a, Vector& b) {
    const auto across = [](size_t i) { return i ^ kMask; };
    const auto by_bit = [](size_t i) { return i & kBit ? kLanes + i : i; };
    Vector low = a, high = shuffled(b, b, across);
    order(low, high);
    b = shuffled(high, low, by_bit);
    b = shuffled(b, b, across);
    a = shuffled(low, high, by_bit);
  }

  /// Takes the keys in any order, and pads them with the greatest. Whole vectors are moved where
  /// they can be, since a `memcpy` of unknown size is slow to start.
  void load(const Key* from, size_t size) {
    const Vector padding = Vector{} + std::numeric_limits<Key>::max();
    if constexpr (kCount == 1) {
      Vector keys = padding;
      size == kLanes ? std::memcpy(&keys, from, kVectorBytes)
                     : std::memcpy(&keys, from, size * sizeof(Key));
      v_[0] = keys;
    } else {
      Vector lanes;
      for (size_t i = 0; i < kLanes; ++i) lanes[i] = i;
      unrolled<kCount>([&](size_t i) {
        // A load that would pass the end starts earlier, and pads the keys that it sees again.
        const size_t first = i < kCount / 2 ? i * kLanes : min(i * kLanes, size - kLanes);
        Vector keys;
        std::memcpy(&keys, from + first, kVectorBytes);
        v_[i] = i >= kCount / 2 ? lanes < Key(i * kLanes - first) ? padding : keys : keys;
      });
    }
  }

  void sort_lanes() {
    static constexpr auto kPairs = [] {
      constexpr size_t kSize = [] {
        size_t size = 0;
        for_each_exchange(kCount, [&](size_t, size_t) { ++size; });
        return size;
      }();
      std::array<std::pair<size_t, size_t>, kSize> pairs;
      size_t next = 0;
      for_each_exchange(kCount, [&](size_t a, size_t b) { pairs[next++] = {a, b}; });
      return pairs;
    }();
    unrolled<kPairs.size()>([&](size_t i) { order(v_[kPairs[i].first], v_[kPairs[i].second]); });
  }

  /// Each round merges sorted runs of `half` lanes. The rounds share their code, which then fits
  /// the processor's cache of decoded instructions.
  void merge_lanes() {
#pragma GCC unroll 1
    for (size_t half = 1; half < kLanes; half *= 2) {
      fold<1>(half);
      halve_lanes<kLanes / 4>(half);
      halve_vectors<kCount>();
    }
  }

  /// Orders each key of a run with its mirror image in the next.
  template <size_t kHalf>
  void fold(size_t half) {
    if constexpr (2 * kHalf < kLanes) {
      if (half > kHalf) return fold<2 * kHalf>(half);
    }
    unrolled<(kCount + 1) / 2>(
        [&](size_t i) { order_across<2 * kHalf - 1, kHalf>(v_[i], v_[kCount - 1 - i]); });
  }

  /// Orders the keys that are `kGap` lanes apart, if that is under `half`, and then nearer ones.
  template <size_t kGap>
  void halve_lanes(size_t half) {
    if constexpr (kGap > 0) {
      if (kGap < half) unrolled<kCount>([&](size_t i) { order_across<kGap, kGap>(v_[i], v_[i]); });
      halve_lanes<kGap / 2>(half);
    }
  }

  /// Goes on within each lane, on runs of `kRun` vectors. Runs of three are simply sorted.
  template <size_t kRun>
  void halve_vectors() {
    if constexpr (kRun == 3) {
      unrolled<kCount / 3>([&](size_t i) {
        Vector &a = v_[3 * i], &b = v_[3 * i + 1], &c = v_[3 * i + 2];
        order(a, c), order(a, b), order(b, c);
      });
    } else if constexpr (kRun > 1) {
      unrolled<kCount>([&](size_t i) {
        if (i % kRun < kRun / 2) order(v_[i], v_[i + kRun / 2]);
      });
      halve_vectors<kRun / 2>();
    }
  }

  void store(Key* to, size_t size) {
    // Zipping the first half of the vectors with the second halves the distance between a lane's
    // keys. It is done within groups, whose lanes are then each a run of the order.
    constexpr size_t kGroup = min(kCount & -kCount, kLanes);
    Key sorted[kCapacity];
    unrolled<kCount / kGroup>([&](size_t group) {
      Vector v[kGroup], zipped[kGroup];
      unrolled<kGroup>([&](size_t i) { v[i] = v_[group * kGroup + i]; });
      unrolled<ceil_log2(kGroup)>([&](size_t) {
        unrolled<kGroup / 2>([&](size_t i) {
          const Vector a = v[i], b = v[i + kGroup / 2];
          zipped[2 * i] = shuffled(a, b, [](size_t j) { return j % 2 * kLanes + j / 2; });
          zipped[2 * i + 1] =
              shuffled(a, b, [](size_t j) { return j % 2 * kLanes + (kLanes + j) / 2; });
        });
        unrolled<kGroup>([&](size_t i) { v[i] = zipped[i]; });
      });
      constexpr size_t kRun = kGroup == kCount ? kLanes : kGroup;
      unrolled<kGroup * kLanes / kRun>([&](size_t i) {
        std::memcpy(sorted + (kGroup == kCount ? i * kLanes : i * kCount + group * kGroup),
                    reinterpret_cast<const Key*>(v) + i * kRun, kRun * sizeof(Key));
      });
    });
    if (kCount == 1 && size < kLanes) return void(std::memcpy(to, sorted, size * sizeof(Key)));
    unrolled<kCount>([&](size_t i) {
      const size_t first = i < kCount / 2 ? i * kLanes : min(i * kLanes, size - kLanes);
      std::memcpy(to + first, sorted + first, kVectorBytes);
    });
  }

  Vector v_[kCount];
};

/// Sorts with the first of the networks that has room, each at most twice the one before it.
template <size_t kVectorBytes, size_t... kCount, class Key>
void sort_by_network(const Key* from, Key* to, size_t size) {
  const auto sorts = [&]<class Network>(std::type_identity<Network>) {
    if (size <= Network::kCapacity) Network::sort(from, to, size);
    return size <= Network::kCapacity;
  };
  (void)(sorts(std::type_identity<KeyNetwork<Key, kVectorBytes, kCount>>{}) || ...);
}

}  // namespace thrust_contrib::cpu
