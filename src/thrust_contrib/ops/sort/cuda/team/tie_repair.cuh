// Finishes a sort of words that held only prefixes of their keys.
//
// Neighbours that share a prefix are put right on their full keys. If that is too much work, the
// row is sorted again, a digit at a time.
#pragma once

#include "thrust_contrib/ops/sort/cuda/team/key_scale.cuh"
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

  __device__ __forceinline__ void run(const KeyScale<Key>& scale) const {
    if (repair(shared_prefixes())) return;
    sort_by_digits(team_, words_, raws_, order_, scale, count_, slot_bits_);
  }

 private:
  __device__ uint32_t slot_mask() const { return (1u << slot_bits_) - 1; }
  __device__ Key raw_of(uint32_t word) const { return raws_[word & slot_mask()]; }

  /// Bit `i` of each is about word `i` of this thread's run and the word after it.
  struct Ties {
    uint32_t tied;       ///< They share a prefix.
    uint32_t unchecked;  ///< They do, and their keys may differ.
  };

  __device__ __forceinline__ Ties shared_prefixes() const {
    const uint32_t first = team_.rank * kItems;
    uint32_t words[kItems + 1];
    read_run<kItems>(words, words_, first);
    words[kItems] = words_[padded(team_.rank + 1 < team_.size ? first + kItems : first)];
    uint32_t tied = 0;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (((words[i] ^ words[i + 1]) & ~slot_mask()) == 0) tied |= 1u << i;
    }
    const uint32_t pairs = count_ - min(first + 1, count_);
    if (pairs < 32) tied &= (1u << pairs) - 1;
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
  /// if it gives up; equal keys are still in their first order then.
  __device__ __forceinline__ bool repair(Ties ties) const {
    // Another thread's swap can upset these two, so they are always checked.
    constexpr uint32_t kEdges = 1u | 1u << (kItems - 1);
    // Past this many comparisons in one thread, sorting by digits is cheaper.
    constexpr int kBudget = 4 * kItems;
    auto [tied, unchecked] = ties;
    if (!team_.any(unchecked != 0)) return true;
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
      if (phase % 4 == 3 && team_.any(work > kBudget)) return false;
    }
  }

  /// Stable passes over the digits that fit beside a slot, least significant first.
  __device__ __noinline__ static void sort_by_digits(Team team, uint32_t* order, Raws raws,
                                                     KeyOrder<Key> key_of, KeyScale<Key> scale,
                                                     uint32_t count, int slot_bits) {
    team.is_in_warp = kInWarp;  // A constant again, on this side of the call.
    const uint32_t mask = (1u << slot_bits) - 1, first = team.rank * kItems;
    uint32_t* mine = order + padded(first);
    for (int shift = key_of.padding; team.any(shift < scale.bits()); shift += 32 - slot_bits) {
      // Indexed at run time on purpose: this rare path must not claim registers.
      uint32_t before[kItems];
#pragma unroll 1
      for (int i = 0; i < kItems; ++i) {
        before[i] = mine[i] & mask;
        if (first + i >= count) continue;
        const uint32_t digit = static_cast<uint32_t>(scale(key_of(raws[before[i]])) >> shift);
        mine[i] = digit << slot_bits | (first + i);
      }
      uint32_t words[kItems];
#pragma unroll
      for (int i = 0; i < kItems; ++i) words[i] = first + i < count ? mine[i] : ~mask | (first + i);
      sort_words(words, team, order);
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
  uint32_t* words_;
  Raws raws_;
  uint32_t count_;
  int slot_bits_;
};

}  // namespace thrust_contrib::cuda
