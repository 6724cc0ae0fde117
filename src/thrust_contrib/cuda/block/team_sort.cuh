// The on-chip sort that the block, partition and top-k tiers all end in.
//
// Each element becomes one 32-bit word: a prefix of its key above its position. A network sorts
// words with a bare min and max, and the position makes it stable. The prefix is taken after the
// keys are scaled to their actual range, so few neighbours share one; those are then put right on
// their full keys. If that is too much work, the row is sorted again, a digit at a time.
#pragma once

#include "thrust_contrib/core/key_order.h"
#include "thrust_contrib/cuda/block/spread.cuh"

namespace thrust_contrib::cuda {

template <class Key, int kItems>
class TeamSort {
 public:
  /// Shared memory for a team of `threads`.
  TC_BOTH static constexpr uint32_t bytes(uint32_t threads) {
    // The spare elements shift the teams of one warp onto different banks.
    const uint32_t spare = threads < 32 ? threads : 0;
    const uint32_t capacity = threads * kItems;
    return round_up((capacity + spare) * sizeof(Key) + padded(capacity) * 4, 16);
  }

  __device__ TeamSort(Team team, char* shared, KeyOrder<Key> order)
      : team_(team),
        order_(order),
        raws_(reinterpret_cast<Key*>(shared)),
        words_(reinterpret_cast<uint32_t*>(raws_ + team.size * kItems)),
        position_bits_(ceil_log2(team.size * kItems)),
        position_mask_((1u << position_bits_) - 1) {}

  /// Loads this thread's share of `count` elements.
  template <class At>
  __device__ __forceinline__ void load(uint32_t count, At at) {
    count_ = count;
    // Repeating the last element leaves the range of the keys as it is.
#pragma unroll
    for (int i = 0; i < kItems; ++i) items_[i] = count > 0 ? at(lesser(striped(i), count - 1)) : 0;
  }

  /// `kTrySpread` is for a team of whole warps whose keys are likely to be evenly spread.
  template <bool kTrySpread>
  __device__ __forceinline__ void sort() {
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      raws_[striped(i)] = items_[i];
      items_[i] = order_(items_[i]);
    }
    const Scale scale = measure();
    const int shift = greater(scale.bits() - (32 - position_bits_), order_.padding);
    uint32_t words[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const uint32_t prefix = static_cast<uint32_t>(scale(items_[i]) >> shift);
      words[i] = striped(i) < count_ ? prefix * (position_mask_ + 1) + striped(i) : ~0u;
    }
    const uint32_t largest = static_cast<uint32_t>(scale.largest >> shift) << position_bits_;
    if (!kTrySpread || !spread_words(words, count_, largest | position_mask_, team_, words_)) {
      sort_words(words, team_, words_);
      store_blocked(words);
    }
    if (team_.any(shift > order_.padding) && !repair(shared_prefixes())) {
      sort_by_digits(team_, words_, raws_, order_, scale, count_, position_bits_);
    }
  }

  /// Where the element of rank `i` was loaded from, and its raw bits.
  __device__ uint32_t source(uint32_t i) const { return words_[padded(i)] & position_mask_; }
  __device__ Key raw(uint32_t i) const { return raws_[source(i)]; }

 private:
  /// Maps keys onto [0, largest] in order. It also closes the gap between the two halves of the key
  /// space, which for floats of both signs is nearly all of their range.
  struct Scale {
    Key lower_offset, upper_offset, largest;

    __device__ int bits() const { return bit_width(largest); }

    __device__ Key operator()(Key key) const {
      return key - (key >= KeyOrder<Key>::kSign ? upper_offset : lower_offset);
    }
  };

  __device__ uint32_t striped(int item) const { return item * team_.size + team_.rank; }

  __device__ __forceinline__ Scale measure() const {
    using Signed = std::make_signed_t<Key>;
    constexpr Key kSign = KeyOrder<Key>::kSign;
    Key low = items_[0], high = low;
    Signed signed_low = low, signed_high = low;
#pragma unroll
    for (int i = 1; i < kItems; ++i) {
      low = lesser(low, items_[i]);
      high = greater(high, items_[i]);
      signed_low = lesser<Signed>(signed_low, items_[i]);
      signed_high = greater<Signed>(signed_high, items_[i]);
    }
    // As four unsigned minima, so that one reduction serves them all.
    Key minima[4] = {low, ~high, Key(signed_low) ^ kSign, Key(signed_high) ^ ~kSign};
    for (Key& minimum : minima) minimum = warp_min(minimum, lesser(team_.size, 32u));
    if (team_.size > 32) {
      Key* partial = reinterpret_cast<Key*>(words_);
      if (lane_id() == 0) {
        for (int j = 0; j < 4; ++j) partial[32 * j + warp_id()] = minima[j];
      }
      team_.sync();
      const uint32_t warp = lane_id() < team_.size / 32 ? lane_id() : 0;
      for (int j = 0; j < 4; ++j) minima[j] = warp_min(partial[32 * j + warp]);
    }
    low = minima[0];
    high = ~minima[1];
    const Key upper_first = minima[2] ^ kSign, lower_last = minima[3] ^ ~kSign;
    Key gap = 0;
    if (low < kSign && high >= kSign) {
      // Enough of it stays that no prefix spans both halves.
      const Key unit = Key{1} << order_.padding, whole = upper_first - lower_last;
      const Key stays = (((high - low - whole) >> 16) & ~(unit - 1)) + unit;
      gap = whole - lesser(whole, stays);
    }
    return {low, low + gap, high - low - gap};
  }

  __device__ __forceinline__ void store_blocked(const uint32_t (&words)[kItems]) const {
    uint32_t* mine = words_ + padded(team_.rank * kItems);
    team_.sync();
#pragma unroll
    for (int i = 0; i < kItems; ++i) mine[i] = words[i];
  }

  /// Bit `i` says that this thread's word `i` has the same prefix as the word after it.
  __device__ __forceinline__ uint32_t shared_prefixes() const {
    const uint32_t first = team_.rank * kItems;
    if (first + 1 >= count_) return 0;
    const uint32_t next = first + kItems < count_ ? words_[padded(first + kItems)] : 0;
    const uint32_t* words = words_ + padded(first);
    uint32_t tied = 0;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (((words[i] ^ (i + 1 < kItems ? words[i + 1] : next)) & ~position_mask_) == 0) {
        tied |= 1u << i;
      }
    }
    const uint32_t pairs = count_ - 1 - first;
    return pairs < 32 ? tied & ((1u << pairs) - 1) : tied;
  }

  /// Odd-even transposition of the tied pairs, revisiting only those next to a swap. Returns false
  /// if it gives up; equal keys are still in their first order then.
  __device__ __forceinline__ bool repair(uint32_t tied) const {
    // Another thread's swap can upset these two, so they are always checked.
    constexpr uint32_t kEdges = 1u | 1u << (kItems - 1);
    constexpr int kBudget = 4 * kItems;
    if (!team_.any(tied != 0)) return true;
    uint32_t unchecked = tied;
    int work = 0;
    for (int phase = 0;; ++phase) {
      uint32_t pending = unchecked & (0x55555555u << (phase & 1));
      unchecked ^= pending;
      work += __popc(pending);
      uint32_t swapped = 0;
      while (pending != 0) {
        const uint32_t item = 31 - __clz(pending), i = team_.rank * kItems + item;
        pending ^= 1u << item;
        uint32_t &left = words_[padded(i)], &right = words_[padded(i + 1)];
        const uint32_t a = left, b = right;
        if (order_(raws_[b & position_mask_]) < order_(raws_[a & position_mask_])) {
          left = b;
          right = a;
          swapped |= 1u << item;
        }
      }
      unchecked |= (swapped << 1 | swapped >> 1 | kEdges) & tied;
      if (!team_.any(swapped != 0) && phase > 0) return true;
      if (phase % 4 == 3 && team_.any(work > kBudget)) return false;
    }
  }

  /// Stable passes over the digits that fit beside a position, least significant first.
  __device__ __noinline__ static void sort_by_digits(Team team, uint32_t* order, const Key* raws,
                                                     KeyOrder<Key> key_of, Scale scale,
                                                     uint32_t count, int position_bits) {
    const uint32_t mask = (1u << position_bits) - 1, first = team.rank * kItems;
    uint32_t* mine = order + padded(first);
    for (int shift = key_of.padding; team.any(shift < scale.bits()); shift += 32 - position_bits) {
      // Indexed at run time on purpose: this rare path must not claim registers.
      uint32_t before[kItems];
#pragma unroll 1
      for (int i = 0; i < kItems; ++i) {
        before[i] = mine[i] & mask;
        if (first + i >= count) continue;
        const uint32_t digit = static_cast<uint32_t>(scale(key_of(raws[before[i]])) >> shift);
        mine[i] = digit << position_bits | (first + i);
      }
      uint32_t words[kItems];
#pragma unroll
      for (int i = 0; i < kItems; ++i) words[i] = first + i < count ? mine[i] : ~0u;
      sort_words(words, team, order);
      team.sync();
#pragma unroll 1
      for (int i = 0; i < kItems; ++i) mine[i] = before[i];
      team.sync();
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (first + i < count) words[i] = order[padded(words[i] & mask)];
      }
      team.sync();
#pragma unroll
      for (int i = 0; i < kItems; ++i) mine[i] = words[i];
    }
  }

  Team team_;
  KeyOrder<Key> order_;
  Key* raws_;
  uint32_t* words_;
  int position_bits_;
  uint32_t position_mask_;
  uint32_t count_;
  Key items_[kItems];
};

/// The most threads that a kernel built on `TeamSort` can have without spilling registers.
template <int kItems>
inline constexpr int kMaxTeamThreads = kItems > 16 ? 512 : 1024;

}  // namespace thrust_contrib::cuda
