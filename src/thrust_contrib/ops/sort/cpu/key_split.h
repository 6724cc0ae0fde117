// Splits signed keys at a pivot, a vector at a time.
#pragma once

#include <algorithm>
#include <array>

#include "thrust_contrib/cpu/vectorize.h"
#include "thrust_contrib/ops/sort/cpu/tuning.h"

#ifdef TC_X86_VECTORS
#include <immintrin.h>
#endif

namespace thrust_contrib::cpu {

template <class Key>
Key median_of(Key a, Key b, Key c) {
  return max(min(a, b), min(max(a, b), c));
}

/// Keys under the pivot fill a buffer from its start, and the others from its end. A step takes
/// the keys of one vector. It reads them first, and may then scribble on a vector at each end of
/// the gap, which must be whole vectors.
template <class Key>
struct KeySplit {
  Key pivot;
  Key *low, *high;

  void add(Key key) {
    *low = high[-1] = key;
    const size_t is_low = key < pivot;
    low += is_low, high += is_low - 1;
  }

  void step(const Key* from, VectorBytes<16>) {
    Key keys[16 / sizeof(Key)];
    std::copy_n(from, std::size(keys), keys);
    for (const Key key : keys) add(key);
  }

#ifdef TC_X86_VECTORS
  [[gnu::target("avx2,popcnt")]] void step(const Key* from, VectorBytes<32>) {
    // For each mask of eight 32-bit lanes, the order that puts the set ones first.
    static constexpr auto kOrders = [] {
      std::array<uint64_t, 256> orders{};
      for (uint32_t mask = 0; mask < 256; ++mask) {
        for (uint32_t i = 16; i-- > 0;) {
          if ((mask >> i % 8 & 1) == (i < 8)) orders[mask] = orders[mask] << 8 | i % 8;
        }
      }
      return orders;
    }();
    const __m256i keys = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
    const __m256i is_low = sizeof(Key) == 4 ? _mm256_cmpgt_epi32(_mm256_set1_epi32(pivot), keys)
                                            : _mm256_cmpgt_epi64(_mm256_set1_epi64x(pivot), keys);
    const uint32_t mask = _mm256_movemask_ps(_mm256_castsi256_ps(is_low));
    const __m256i order = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(kOrders[mask]));
    const __m256i ordered = _mm256_permutevar8x32_epi32(keys, order);
    const size_t lows = __builtin_popcount(mask) / (sizeof(Key) / 4);
    high -= 32 / sizeof(Key);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(low), ordered);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(high), ordered);
    low += lows, high += lows;
  }

  /// May take only the first `count` keys, if the gap has room for a whole vector besides.
  [[gnu::target("avx512f,popcnt")]] void step(const Key* from, VectorBytes<64>,
                                              size_t count = 64 / sizeof(Key)) {
    const __m512i keys = _mm512_loadu_si512(from);
    const uint32_t taken = (1 << count) - 1;
    const uint32_t mask = sizeof(Key) == 4
                              ? _mm512_mask_cmplt_epi32_mask(taken, keys, _mm512_set1_epi32(pivot))
                              : _mm512_mask_cmplt_epi64_mask(taken, keys, _mm512_set1_epi64(pivot));
    const size_t lows = __builtin_popcount(mask), highs = count - lows;
    high -= highs;
    // Compressing straight to memory is very slow on AMD's processors.
    if constexpr (sizeof(Key) == 4) {
      _mm512_storeu_si512(low, _mm512_maskz_compress_epi32(mask, keys));
      _mm512_mask_storeu_epi32(high, (1 << highs) - 1, _mm512_maskz_compress_epi32(~mask, keys));
    } else {
      _mm512_storeu_si512(low, _mm512_maskz_compress_epi64(mask, keys));
      _mm512_mask_storeu_epi64(high, (1 << highs) - 1, _mm512_maskz_compress_epi64(~mask, keys));
    }
    low += lows;
  }
#endif
};

/// Returns how many keys are under `pivot`. Those come first in `to`.
template <class Key, size_t kBytes>
size_t split_keys(const Key* from, Key* to, size_t count, Key pivot, VectorBytes<kBytes> width) {
  constexpr size_t kLanes = kBytes / sizeof(Key);
  KeySplit<Key> split{pivot, to, to + count};
  size_t i = 0;
  if constexpr (kBytes == 64) {
    if (count >= kLanes) split.step(from, width, i = count % kLanes);
  }
  for (; i < count % kLanes; ++i) split.add(from[i]);
#pragma GCC unroll 2
  for (; i < count; i += kLanes) split.step(from + i, width);
  return split.low - to;
}

/// The same without a second buffer. A block from each end is set aside, which leaves two blocks of
/// room between the keys written and those unread. The end with less room is read next, so the
/// other has enough for all of that block.
template <class Key, size_t kBytes>
size_t split_keys_in_place(Key* keys, size_t count, Key pivot, VectorBytes<kBytes> width) {
  constexpr ptrdiff_t kLanes = kBytes / sizeof(Key), kBlock = kSplitBlockBytes / sizeof(Key);
  constexpr ptrdiff_t kAhead = kSplitPrefetchBytes / kBytes;
  KeySplit<Key> split{pivot, keys, keys + count};
  Key aside[3 * kBlock];
  Key *aside_end = aside, *first = keys, *last = keys + count;
  const bool has_room = count >= 2 * kBlock;
  if (has_room) {
    first += kBlock, last -= kBlock;
    aside_end = std::copy_n(last, kBlock, std::copy_n(keys, kBlock, aside));
  }
  while (has_room && last - first >= kBlock) {
    const bool is_low_end = first - split.low <= split.high - last;
    const Key* from = is_low_end ? first : last - kLanes;
    const ptrdiff_t step = is_low_end ? kLanes : -kLanes;
    is_low_end ? first += kBlock : last -= kBlock;
#pragma GCC unroll 2
    for (ptrdiff_t i = 0; i < kBlock / kLanes; ++i) {
      __builtin_prefetch(from + (i + kAhead) * step);
      split.step(from + i * step, width);
    }
  }
  aside_end = std::copy(first, last, aside_end);
  return split.low - keys + split_keys(aside, split.low, aside_end - aside, pivot, width);
}

}  // namespace thrust_contrib::cpu
