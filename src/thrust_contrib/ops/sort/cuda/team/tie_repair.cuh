// Finishes a sort of words that held only prefixes of their keys.
//
// Neighbours that share a prefix are put right on their full keys. If that is too much work, the
// words are sorted again with new prefixes, made of the bits that tell those neighbours apart.
#pragma once

#include "thrust_contrib/core/key_order.h"
#include "thrust_contrib/ops/sort/cuda/team/network.cuh"

namespace thrust_contrib::cuda {

template <class Key, int kItems, bool kInWarp>
class TieRepair {
 public:
  using Raws = RawSlots<Key, kInWarp>;

  /// `words` are sorted and padded, and the low `slot_bits` of each are its slot in `raws`.
  __device__ TieRepair(Team team, KeyOrder<Key> order, uint32_t* words, Raws raws, uint32_t count,
                       int slot_bits)
      : team_(team),
        order_(order),
        words_(words),
        raws_(raws),
        count_(count),
        slot_bits_(slot_bits) {}

  /// Even keys share a prefix only by chance, and so at most a few at a time. The thread in whose
  /// run such a stretch starts sorts it alone. Returns false instead if any has more than four.
  __device__ __forceinline__ bool sort_short_stretches() const {
    uint32_t words[kItems + 4];
    const uint32_t tied = tied_pairs<kItems + 3>(words), two = tied & tied >> 1;
    if (team_.size <= 64 && !team_.any(tied != 0)) return true;  // As is usual in short rows.
    if (team_.any((two & two >> 2) != 0)) return false;
    // Whether one starts at a run's first word is for the thread before to see.
    uint32_t starts = tied & ~(tied << 1) & ((2u << kItems) - 1 - (team_.rank > 0));
#pragma unroll 1
    while (starts != 0) {
      const uint32_t item = bit_width(starts) - 1, begin = team_.rank * kItems + item;
      starts ^= 1u << item;
      uint32_t last = begin, more = tied >> item;
#pragma unroll 1
      do {
        insert(begin, ++last);
      } while ((more >>= 1) & 1);
    }
    team_.sync();
    return true;
  }

  /// For any ties.
  __device__ __forceinline__ void finish() const {
#pragma unroll 1
    for (;;) {
      const Ties ties = shared_prefixes();
      if (repair(ties)) return;
      if (!sort_again(ties.tied)) return;
    }
  }

 private:
  __device__ uint32_t slot_mask() const { return (1u << slot_bits_) - 1; }
  __device__ Key raw_of(uint32_t word) const { return raws_[word & slot_mask()]; }

  /// Moves word `i` back among those from `begin`, which are in order.
  __device__ __forceinline__ void insert(uint32_t begin, uint32_t i) const {
    const uint32_t word = words_[padded(i)];
    const Key key = order_(raw_of(word));
#pragma unroll 1
    do {
      const uint32_t before = words_[padded(i - 1)];
      if (order_(raw_of(before)) <= key) break;
      words_[padded(i)] = before;
      words_[padded(i - 1)] = word;
    } while (--i > begin);
  }

  /// Bit `i` says that word `i` of this thread's run shares its prefix with the word after it.
  template <int kPairs>
  __device__ __forceinline__ uint32_t tied_pairs(uint32_t (&words)[kItems + 4]) const {
    const uint32_t first = team_.rank * kItems;
    read_run<kItems>(words, words_, first);
    read_run<4>(words + kItems, words_, team_.rank + 1 < team_.size ? first + kItems : first);
    uint32_t tied = 0;
#pragma unroll
    for (int i = 0; i < kPairs; ++i) {
      add_if(tied, ((words[i] ^ words[i + 1]) & ~slot_mask()) == 0, 1u << i);
    }
    const uint32_t pairs = count_ - min(first + 1, count_);
    return pairs < 32 ? tied & ((1u << pairs) - 1) : tied;
  }

  /// Bit `i` of each is about word `i` of this thread's run and the word after it.
  struct Ties {
    uint32_t tied;       ///< They share a prefix.
    uint32_t unchecked;  ///< They do, and their keys may differ.
  };

  __device__ __forceinline__ Ties shared_prefixes() const {
    uint32_t words[kItems + 4];
    const uint32_t tied = tied_pairs<kItems>(words);
    if (__all_sync(kAllLanes, __popc(tied) < kItems / 2)) return {tied, tied};

    // So many ties are mostly repeats or zeros, which are cheaper to rule out all at once.
    uint32_t different = 0;
    Key previous = raw_of(words[0]);
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const Key next = raw_of(words[i + 1]);
      if (next != previous && ((next | previous) & order_.magnitude_mask) != 0) {
        different |= 1u << i;
      }
      previous = next;
    }
    return {tied, tied & different};
  }

  /// Odd-even transposition of the tied pairs, revisiting only those next to a swap. Returns false
  /// if it gives up.
  __device__ __forceinline__ bool repair(Ties ties) const {
    // Another thread's swap can upset these two, so they are always checked.
    constexpr uint32_t kEdges = 1u | 1u << (kItems - 1);
    // Past this many comparisons in one thread, or this many phases, sorting again is cheaper.
    constexpr int kBudget = (kInWarp ? 3 : 10) * kItems, kMaxPhases = kInWarp ? 12 : 64;
    auto [tied, unchecked] = ties;
    if (!team_.any(unchecked != 0)) return true;
    if (kInWarp && team_.any(unchecked != 0 && __popc(tied) > kItems / 2 + 1)) return false;
    int work = 0;
    for (int phase = 0;; ++phase) {
      // Even phases take the even pairs, and odd phases the odd ones, so no two pairs overlap.
      uint32_t pending = unchecked & (0x55555555u << (phase & 1));
      unchecked ^= pending;
      work += __popc(pending);
      uint32_t swapped = 0;
      while (pending != 0) {
        const uint32_t item = 31 - __clz(pending), i = team_.rank * kItems + item;
        pending ^= 1u << item;
        uint32_t &left = words_[padded(i)], &right = words_[padded(i + 1)];
        const uint32_t a = left, b = right;
        if (order_(raw_of(b)) < order_(raw_of(a))) {
          left = b;
          right = a;
          swapped |= 1u << item;
        }
      }
      unchecked |= (swapped << 1 | swapped >> 1 | kEdges) & tied;
      if (!team_.any(swapped != 0) && phase > 0) return true;
      if (phase % 4 == 3 && team_.any(work > kBudget || phase + 1 >= kMaxPhases)) return false;
    }
  }

  /// Numbers the stretches of words that share a prefix. A new prefix is that number, and then the
  /// key's bits from the highest that differs within any stretch. Returns whether keys that differ
  /// may still share a prefix.
  __device__ __forceinline__ bool sort_again(uint32_t tied) const {
    const uint32_t mask = slot_mask(), first = team_.rank * kItems;
    const auto key_of = [&](uint32_t word) { return order_(raw_of(word)); };
    uint32_t words[kItems];
    read_run<kItems>(words, words_, first);
    Key differing = 0,
        next = key_of(words_[padded(team_.rank + 1 < team_.size ? first + kItems : first)]);
#pragma unroll
    for (int i = kItems - 1; i >= 0; --i) {
      const Key key = key_of(words[i]);
      if (tied >> i & 1) differing |= key ^ next;
      next = key;
    }
    if (!team_.any(differing != 0)) return false;  // As among NaNs.
    const uint32_t ends =
        __popc(~tied & ((1u << min(count_ - min(first, count_), uint32_t{kItems})) - 1));
    uint32_t bits = bit_width(differing);
    const auto [before, stretches] = team_.prefix_and_max(ends, bits);
    const int digit_bits = min(32 - slot_bits_ - bit_width(stretches), 31),
              shift = max(int(bits) - digit_bits, 0);
    uint32_t number = before;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const uint32_t digit = uint32_t(key_of(words[i]) >> shift) & ((1u << digit_bits) - 1);
      const uint32_t prefix = first + i < count_ ? number << digit_bits | digit : ~0u;
      words[i] = prefix << slot_bits_ | (words[i] & mask);
      number += ~tied >> i & 1;
    }
    sort_words(words, team_, words_);
    return team_.any(shift > 0);
  }

  Team team_;
  KeyOrder<Key> order_;
  uint32_t* words_;
  Raws raws_;
  uint32_t count_;
  int slot_bits_;
};

}  // namespace thrust_contrib::cuda
