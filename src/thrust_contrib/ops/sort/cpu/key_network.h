// A vector sort of bare keys, for when no positions are wanted.
#pragma once

#include <algorithm>

#include "thrust_contrib/core/key_order.h"

namespace thrust_contrib::cpu {

/// Batcher's bitonic network. Key `i` of the order lies in vector `i % count` at lane `i / count`,
/// so nearly all stages compare whole vectors, and only the last few move keys between lanes.
template <class Key>
class KeyNetwork {
 public:
  static constexpr size_t kLanes = 32 / sizeof(Key);

  /// Keys for the network: a power of two, and at least eight vectors.
  static size_t room_for(size_t count) { return max(bit_ceil(count), 8 * kLanes); }

  /// Sorts `room` keys, which are aligned to a vector, into `sorted`.
  static void sort(Key* keys, size_t room, Key* sorted) {
    Vector* vectors = reinterpret_cast<Vector*>(keys);
    const size_t count = room / kLanes;
    for (size_t i = 0; i < count; i += 8) sort_eight(vectors + i);
    for (size_t half = 8; half < count; half *= 2) {
      for (Vector* first = vectors; first < vectors + count; first += 2 * half) {
        for (size_t i = 0; i < half; ++i) order(first[i], first[2 * half - 1 - i]);
        merge(first, 2 * half, half / 2);
      }
    }
    merge_lanes<1>(vectors, count);
    for (size_t first = 0; first < count; first += 8) {
      for (size_t lane = 0; lane < kLanes; ++lane) {
        for (size_t i = first; i < first + 8; ++i)
          sorted[lane * count + i] = keys[i * kLanes + lane];
      }
    }
  }

 private:
  // Signed, since AVX2 compares only signed 64-bit lanes. Callers flip the sign bit.
  typedef std::make_signed_t<Key> Vector __attribute__((vector_size(32), may_alias));

  static void order(Vector& a, Vector& b) {
    const Vector low = a < b ? a : b;
    b = a < b ? b : a;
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

  static constexpr Vector lanes() {
    if constexpr (kLanes == 8) {
      return Vector{0, 1, 2, 3, 4, 5, 6, 7};
    } else {
      return Vector{0, 1, 2, 3};
    }
  }

  template <int kMask>
  static Vector exchanged(Vector v) {
    if constexpr (kLanes == 8) {
      return Vector{v[kMask],     v[1 ^ kMask], v[2 ^ kMask], v[3 ^ kMask],
                    v[4 ^ kMask], v[5 ^ kMask], v[6 ^ kMask], v[7 ^ kMask]};
    } else {
      return Vector{v[kMask], v[1 ^ kMask], v[2 ^ kMask], v[3 ^ kMask]};
    }
  }

  /// Orders each lane of `a` with the lane of `b` whose number differs by `kMask`.
  template <int kMask, int kBit>
  static void order_across(Vector& a, Vector& b) {
    Vector low = a, high = exchanged<kMask>(b);
    order(low, high);
    const Vector is_upper = (lanes() & kBit) != 0;
    b = exchanged<kMask>(is_upper ? low : high);
    a = is_upper ? high : low;
  }

  /// Merges the sorted runs of `kHalf` lanes, and then the longer ones.
  template <int kHalf>
  static void merge_lanes(Vector* vectors, size_t count) {
    for (size_t i = 0; i < count / 2; ++i) {
      Vector a = vectors[i], b = vectors[count - 1 - i];
      order_across<2 * kHalf - 1, kHalf>(a, b);
      for (Vector* v : {&a, &b}) {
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
