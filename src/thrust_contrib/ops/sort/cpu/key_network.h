// Sorts a few hundred signed keys with vectors.
#pragma once

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "thrust_contrib/core/portable.h"

namespace thrust_contrib::cpu {

/// Batcher's bitonic network. Key `i` of the order lies in vector `i % count` at lane `i / count`,
/// so nearly all stages compare whole vectors, and only the last few move keys between lanes.
template <class Key, size_t kVectorBytes>
class KeyNetwork {
 public:
  static constexpr size_t kLanes = kVectorBytes / sizeof(Key);
  static constexpr size_t kLeastKeys = 8 * kLanes, kMostKeys = 32 * kLanes;

  /// `to` may be `from`.
  static void sort(const Key* from, Key* to, size_t size) {
    const size_t count = max(bit_ceil(size), kLeastKeys) / kLanes;
    Vector vectors[kMostKeys / kLanes];
    for (size_t i = size / kLanes; i < count; ++i)
      vectors[i] = Vector{} + std::numeric_limits<Key>::max();
    std::memcpy(vectors, from, size * sizeof(Key));
    for (size_t i = 0; i < count; i += 8) sort_eight(vectors + i);
    for (size_t half = 8; half < count; half *= 2) {
      for (Vector* first = vectors; first < vectors + count; first += 2 * half) {
        for (size_t i = 0; i < half; ++i) order(first[i], first[2 * half - 1 - i]);
        merge(first, 2 * half, half / 2);
      }
    }
    merge_lanes<1>(vectors, count);
    Key sorted[kMostKeys];
    for (size_t i = 0; i < count; i += kGroup) store_lanes(vectors + i, sorted + i, count);
    std::memcpy(to, sorted, size * sizeof(Key));
  }

 private:
  typedef Key Vector __attribute__((vector_size(kVectorBytes)));

  /// Vectors that are transposed together.
  static constexpr size_t kGroup = min<size_t>(kLanes, 8);

  using Lanes = std::make_index_sequence<kLanes>;

  /// Lane `i` is lane `pick(i)` of `a` and `b` side by side.
  template <class Pick, size_t... kLane>
  static Vector shuffled(Vector a, Vector b, Pick, std::index_sequence<kLane...>) {
#ifdef __clang__
    return __builtin_shufflevector(a, b, Pick{}(kLane)...);
#else
    return __builtin_shuffle(a, b, Vector{Pick{}(kLane)...});
#endif
  }

  /// Stores each lane of a group of vectors as a run of keys. The runs are `pitch` apart.
  static void store_lanes(const Vector* group, Key* to, size_t pitch) {
    Vector v[kGroup], zipped[kGroup];
    for (size_t i = 0; i < kGroup; ++i) v[i] = group[i];
#pragma GCC unroll 3
    for (size_t run = 1; run < kGroup; run *= 2) {
#pragma GCC unroll 4
      for (size_t i = 0; i < kGroup / 2; ++i) {
        const Vector a = v[i], b = v[i + kGroup / 2];
        zipped[2 * i] = shuffled(a, b, [](size_t j) { return j % 2 * kLanes + j / 2; }, Lanes{});
        zipped[2 * i + 1] =
            shuffled(a, b, [](size_t j) { return j % 2 * kLanes + (kLanes + j) / 2; }, Lanes{});
      }
      for (size_t i = 0; i < kGroup; ++i) v[i] = zipped[i];
    }
#pragma GCC unroll 16
    for (size_t lane = 0; lane < kLanes; ++lane) {
      std::memcpy(to + lane * pitch, reinterpret_cast<const char*>(v) + lane * kGroup * sizeof(Key),
                  kGroup * sizeof(Key));
    }
  }

  static void order(Vector& a, Vector& b) {
    const Vector low = a < b ? a : b;
    // AVX-512 does both XORs in one step, on a unit that the minimum leaves free.
    b = kVectorBytes == 64 ? a ^ b ^ low : a < b ? b : a;
    a = low;
  }

  /// The stages at distances `kCount / 2` to 1, among vectors that are `step` apart.
  template <size_t kCount>
  static void merge_few(Vector* first, size_t step) {
    Vector v[kCount];
    for (size_t i = 0; i < kCount; ++i) v[i] = first[i * step];
#pragma GCC unroll 3
    for (size_t distance = kCount / 2; distance > 0; distance /= 2) {
#pragma GCC unroll 8
      for (size_t i = 0; i < kCount; ++i) {
        if ((i & distance) == 0) order(v[i], v[i + distance]);
      }
    }
    for (size_t i = 0; i < kCount; ++i) first[i * step] = v[i];
  }

  static void sort_eight(Vector* first) {
    static constexpr int kPairs[][2] = {{0, 1}, {2, 3}, {4, 5}, {6, 7}, {0, 2}, {1, 3}, {4, 6},
                                        {5, 7}, {1, 2}, {5, 6}, {0, 4}, {1, 5}, {2, 6}, {3, 7},
                                        {2, 4}, {3, 5}, {1, 2}, {3, 4}, {5, 6}};
    Vector v[8];
    for (int i = 0; i < 8; ++i) v[i] = first[i];
#pragma GCC unroll 19
    for (const auto& pair : kPairs) order(v[pair[0]], v[pair[1]]);
    for (int i = 0; i < 8; ++i) first[i] = v[i];
  }

  /// The stages from `distance` down, up to three at a time.
  static void merge(Vector* vectors, size_t count, size_t distance) {
    const auto pass = [&]<size_t kCount>() {
      const size_t step = 2 * distance / kCount;
      for (size_t first = 0; first < count; first += 2 * distance) {
        for (size_t i = first; i < first + step; ++i) merge_few<kCount>(vectors + i, step);
      }
      distance /= kCount;
    };
    while (distance >= 4) pass.template operator()<8>();
    if (distance == 2) pass.template operator()<4>();
    if (distance == 1) pass.template operator()<2>();
  }

  template <int kMask>
  static Vector exchanged(Vector v) {
    return shuffled(v, v, [](size_t i) { return i ^ kMask; }, Lanes{});
  }

  /// Orders each lane of `a` with the lane of `b` whose number differs by `kMask`.
  template <int kMask, int kBit>
  static void order_across(Vector& a, Vector& b) {
    Vector low = a, high = exchanged<kMask>(b);
    order(low, high);
    const auto by_bit = [](size_t i) { return i & kBit ? kLanes + i : i; };
    b = exchanged<kMask>(shuffled(high, low, by_bit, Lanes{}));
    a = shuffled(low, high, by_bit, Lanes{});
  }

  /// Merges the sorted runs of `kHalf` lanes, and then the longer ones.
  template <int kHalf>
  static void merge_lanes(Vector* vectors, size_t count) {
    for (size_t i = 0; i < count / 2; ++i) {
      Vector a = vectors[i], b = vectors[count - 1 - i];
      order_across<2 * kHalf - 1, kHalf>(a, b);
      for (Vector* v : {&a, &b}) {
        if constexpr (kHalf >= 8) order_across<4, 4>(*v, *v);
        if constexpr (kHalf >= 4) order_across<2, 2>(*v, *v);
        if constexpr (kHalf >= 2) order_across<1, 1>(*v, *v);
      }
      vectors[i] = a, vectors[count - 1 - i] = b;
    }
    merge(vectors, count, count / 2);
    if constexpr (2 * kHalf < kLanes) merge_lanes<2 * kHalf>(vectors, count);
  }
};

}  // namespace thrust_contrib::cpu
