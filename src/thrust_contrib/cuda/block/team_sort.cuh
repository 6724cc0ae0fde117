// The on-chip sort that the block, partition and top-k tiers all end in.
//
// Each element becomes one 32-bit word: a prefix of its key above its slot. Words are sorted with a
// bare min and max, and the slot makes that stable. The prefix is taken after the keys are scaled
// to their actual range, so few neighbours share one; those are then put right on their full keys.
// If that is too much work, the row is sorted again, a digit at a time.
#pragma once

#include "thrust_contrib/core/rows.h"
#include "thrust_contrib/cuda/block/key_scale.cuh"
#include "thrust_contrib/cuda/block/spread.cuh"

namespace thrust_contrib::cuda {

/// A spare element after every 32 lets threads read runs of slots without bank conflicts.
TC_BOTH constexpr uint32_t staggered(uint32_t slot) { return slot + slot / 32; }

/// Shared memory for a team of `threads`.
template <class Key>
TC_BOTH constexpr uint32_t team_sort_bytes(uint32_t threads, uint32_t items) {
  // A team within a warp needs no staggering, but its spare elements shift the next onto other
  // banks.
  const uint32_t capacity = threads * items,
                 raws = threads < 32 ? capacity + threads : staggered(capacity);
  return threads / 32 * sizeof(Extremes<Key>) + padded(capacity) * sizeof(uint32_t) +
         round_up(raws * sizeof(Key), 16);
}

/// A team within a warp runs the network, and one of whole warps spreads its words.
template <class Key, int kItems, bool kInWarp = false>
class TeamSort {
 public:
  /// Only a team within a warp may have a `count` of zero.
  __device__ TeamSort(uint32_t threads, uint32_t count, char* shared, KeyOrder<Key> order)
      : team_{threads, kInWarp ? threadIdx.x & (threads - 1) : threadIdx.x, kInWarp},
        order_(order),
        partial_(reinterpret_cast<Extremes<Key>*>(shared)),
        words_(reinterpret_cast<uint32_t*>(partial_ + (kInWarp ? 0 : threads / 32))),
        raws_(reinterpret_cast<Key*>(words_ + padded(threads * kItems))),
        slot_bits_(ceil_log2(threads * kItems)),
        slot_mask_((1u << slot_bits_) - 1),
        count_(count) {}

  __device__ Team team() const { return team_; }

  /// Loads element `at(slot)` for each of this thread's slots.
  template <class At>
  __device__ __forceinline__ void load(At at) {
    const Slots slot = slots();
    load_items([&](int i) { return kInWarp && count_ == 0 ? 0 : at(lesser(slot(i), count_ - 1)); });
  }

  /// Loads `item(i)` for `slot(i)`. Idle slots must repeat an element, to keep the keys' range.
  template <class Item>
  __device__ __forceinline__ void load_items(Item item) {
#pragma unroll
    for (int i = 0; i < kItems; ++i) items_[i] = item(i);
  }

  __device__ __forceinline__ void sort() {
    const Slots slot = slots();
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      (kInWarp ? raw_in(slot(i)) : (&raw_in(slot.first))[staggered(32 * i)]) = items_[i];
      items_[i] = order_(items_[i]);
    }
    const KeyScale<Key> scale = kInWarp ? sort_by_network() : sort_by_spreading();
    const bool may_differ = kInWarp ? team_.any(!fits_word(scale)) : !fits_word(scale);
    if (may_differ && !repair(shared_prefixes())) {
      sort_by_digits(team_, words_, raws_, order_, scale, count_, slot_bits_);
    }
  }

  /// The slot that the element of rank `i` was loaded into, and its raw bits.
  __device__ uint32_t source(uint32_t i) const { return words_[padded(i)] & slot_mask_; }
  __device__ Key raw(uint32_t i) const { return raw_in(source(i)); }

  /// Writes the sorted elements from column `first`, which is kept, with `position_of(slot)`.
  template <class PositionOf>
  __device__ __forceinline__ void write(const SortedRows& out, int64_t row, uint32_t first,
                                        PositionOf position_of) const {
    const Slots slot = slots();
    uint32_t sources[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      sources[i] =
          kInWarp ? source(slot(i)) : (words_ + padded(slot.first))[padded(32 * i)] & slot_mask_;
    }
    const int32_t left = lesser(count_, out.keep - first) - slot.first;
    const auto store = [&](auto* to, auto value) {
      to = advanced(to, row * out.keep + first + slot.first);
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const auto element = value(i);
        if (i * slot.stride < left) to[i * slot.stride] = element;
      }
    };
    out.scatter<Key>(
        store, [&](int i) { return raw_in(sources[i]); },
        [&](int i) { return position_of(sources[i]); });
  }

 private:
  /// This thread's.
  struct Slots {
    uint32_t first;
    int32_t stride;

    __device__ uint32_t operator()(int item) const { return first + item * stride; }
  };

  __device__ Slots slots() const {
    return kInWarp ? Slots{team_.rank, int32_t(team_.size)} : Slots{first_slot<kItems>(), 32};
  }

  __device__ static uint32_t index_of(uint32_t slot) { return kInWarp ? slot : staggered(slot); }
  __device__ Key& raw_in(uint32_t slot) const { return raws_[index_of(slot)]; }

  /// Whether a word has room for the whole key.
  __device__ bool fits_word(const KeyScale<Key>& scale) const {
    return scale.bits() - scale.unit_bits + slot_bits_ <= 32;
  }

  __device__ __forceinline__ KeyScale<Key> measure() const {
    return measure_keys(items_, order_, team_, partial_);
  }

  /// Idle slots get the last prefix.
  __device__ __forceinline__ void make_words(uint32_t (&words)[kItems], const KeyScale<Key>& scale,
                                             int shift) const {
    const Slots slot = slots();
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const uint32_t prefix = slot(i) < count_ ? scale(items_[i]) >> shift : ~0u;
      words[i] = prefix * (slot_mask_ + 1) + slot(i);
    }
  }

  __device__ __forceinline__ KeyScale<Key> sort_by_network() const {
    const KeyScale<Key> scale = measure();
    uint32_t words[kItems];
    make_words(words, scale, greater(scale.bits() + slot_bits_ - 32, scale.unit_bits));
    sort_words(words, team_, words_);
    return scale;
  }

  __device__ __forceinline__ KeyScale<Key> sort_by_spreading() const {
    Spread<kItems> spread(team_, words_, count_);
    const KeyScale<Key> scale = measure();
    const bool is_whole = fits_word(scale);
    const int shift = is_whole ? scale.unit_bits : greater(scale.bits() - 32, 0);
    uint32_t words[kItems], largest = scale.largest >> shift;
    if (is_whole) {
      make_words(words, scale, shift);
      largest = largest << slot_bits_ | slot_mask_;
    } else {
#pragma unroll
      for (int i = 0; i < kItems; ++i) words[i] = scale(items_[i]) >> shift;
    }
    spread.interpolate(words, largest);
    if (!is_whole) {
      // Coordinates are evenly spread, so fewer of their prefixes tie than of the keys' own.
      const Slots slot = slots();
      const uint32_t stretch = opaque_one() << (32 - spread.kFractionBits - slot_bits_);
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        words[i] = ((spread.coordinate(i) * stretch & ~slot_mask_) | slot.first) + 32 * i;
      }
    }
    spread.sort(words);
    return scale;
  }

  /// Bit `i` of each is about word `i` of this thread's run and the word after it.
  struct Ties {
    uint32_t tied;       ///< They share a prefix.
    uint32_t unchecked;  ///< They do, and their keys may differ.
  };

  __device__ __forceinline__ Ties shared_prefixes() const {
    const uint32_t first = team_.rank * kItems;
    if (first + 1 >= count_) return {};
    uint32_t words[kItems + 1];
    read_run<kItems>(words, words_, first);
    words[kItems] = words_[padded(lesser(first + kItems, count_ - 1))];
    uint32_t tied = 0;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      if (((words[i] ^ words[i + 1]) & ~slot_mask_) == 0) tied |= 1u << i;
    }
    const uint32_t pairs = count_ - 1 - first;
    if (pairs < 32) tied &= (1u << pairs) - 1;
    if (__popc(tied) < kItems / 2) return {tied, tied};

    // So many ties are mostly repeats, which are cheaper to rule out all at once.
    uint32_t different = 0;
    Key previous = raw_in(words[0] & slot_mask_);
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const Key next = raw_in(words[i + 1] & slot_mask_);
      if (next != previous) different |= 1u << i;
      previous = next;
    }
    return {tied, tied & different};
  }

  /// Odd-even transposition of the tied pairs, revisiting only those next to a swap. Returns false
  /// if it gives up; equal keys are still in their first order then.
  __device__ __forceinline__ bool repair(Ties ties) const {
    // Another thread's swap can upset these two, so they are always checked.
    constexpr uint32_t kEdges = 1u | 1u << (kItems - 1);
    constexpr int kBudget = 4 * kItems;
    auto [tied, unchecked] = ties;
    if (!team_.any(unchecked != 0)) return true;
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
        if (order_(raw_in(b & slot_mask_)) < order_(raw_in(a & slot_mask_))) {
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
  __device__ __noinline__ static void sort_by_digits(Team team, uint32_t* order, const Key* raws,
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
        const uint32_t digit =
            static_cast<uint32_t>(scale(key_of(raws[index_of(before[i])])) >> shift);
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
  Extremes<Key>* partial_;
  uint32_t* words_;
  Key* raws_;
  int slot_bits_;
  uint32_t slot_mask_;
  uint32_t count_;
  Key items_[kItems];
};

}  // namespace thrust_contrib::cuda
