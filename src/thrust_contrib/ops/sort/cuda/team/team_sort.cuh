// The on-chip sort of a row or of a bucket. Top-k falls back on it too.
//
// Each element becomes one 32-bit word, with its key in the upper bits and its slot in the lower.
// Words are sorted with a bare min and max, and the slot makes that stable. The sorted words then
// say which slot's element goes to each column. docs/kernels.md has the terms and an example.
//
// Keys are first reduced to the bits that vary in this row. If those fit beside the slot, the order
// of the words is final. Otherwise a word holds only a prefix, and `TieRepair` compares the full
// keys of neighbours that share one.
#pragma once

#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/sort/cuda/team/key_scale.cuh"
#include "thrust_contrib/ops/sort/cuda/team/spread.cuh"
#include "thrust_contrib/ops/sort/cuda/team/tie_repair.cuh"
#include "thrust_contrib/ops/sort/cuda/team/value_scale.cuh"
#include "thrust_contrib/ops/sort/task.h"

namespace thrust_contrib::cuda {

/// A team's shared memory, in order.
template <class Key, bool kInWarp>
struct TeamMemory {
  __device__ TeamMemory(char* shared, uint32_t threads, uint32_t items)
      : extremes(reinterpret_cast<Extremes<Key>*>(shared)),
        words(reinterpret_cast<uint32_t*>(extremes + (kInWarp ? 0 : threads / 32))),
        raws{reinterpret_cast<Key*>(words + padded(threads * items))} {}

  Extremes<Key>* extremes;      ///< One for each whole warp.
  uint32_t* words;              ///< One for each slot, padded.
  RawSlots<Key, kInWarp> raws;  ///< The elements' own bits, by slot.
};

/// The size of that, for a team of `threads`.
template <class Key>
TC_HOST_DEVICE constexpr uint32_t team_sort_bytes(uint32_t threads, uint32_t items) {
  const uint32_t capacity = threads * items;
  // Teams that share a warp do not stagger their raws. A gap shifts the next team's banks instead.
  const uint32_t raws = threads < 32 ? capacity + threads : staggered(capacity);
  return threads / 32 * sizeof(Extremes<Key>) + padded(capacity) * sizeof(uint32_t) +
         round_up(raws * sizeof(Key), sizeof(uint4));
}

/// Sorts `count` elements: call `load`, `sort`, and then `write`. A team has `kItems` slots for
/// each thread, and those past the count are spare. A team within a warp sorts its words by a
/// network, and one of whole warps by `Spread`.
template <class Key, int kItems, bool kInWarp = false>
class TeamSort {
 public:
  /// Only a team within a warp may have a `count` of zero.
  __device__ TeamSort(uint32_t threads, uint32_t count, char* shared, KeyOrder<Key> order)
      : team_{threads, kInWarp ? threadIdx.x & (threads - 1) : threadIdx.x, order.one, kInWarp},
        order_(order),
        shared_(shared - shared_memory()),
        memory_(shared, threads, kItems),
        slot_bits_(ceil_log2(threads * kItems)),
        slot_mask_((1u << slot_bits_) - 1),
        count_(count) {}

  __device__ Team team() const { return team_; }

  /// Loads element `at(slot)` for each of this thread's slots.
  template <class At>
  __device__ __forceinline__ void load(At at) {
    const Slots slot = slots();
    load_items([&](int i) { return kInWarp && count_ == 0 ? 0 : at(min(slot(i), count_ - 1)); });
  }

  /// Loads `item(i)` for `slot(i)`. Spare slots must repeat a real element, so that they do not
  /// widen the range of the keys.
  template <class Item>
  __device__ __forceinline__ void load_items(Item item) {
#pragma unroll
    for (int i = 0; i < kItems; ++i) items_[i] = item(i);
  }

  __device__ __forceinline__ void sort() {
    const Slots slot = slots();
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      // Stepping from the first slot's address gives the compiler constant offsets.
      (kInWarp ? memory_.raws[slot(i)] : (&memory_.raws[slot.first])[staggered(32 * i)]) =
          items_[i];
      items_[i] = order_(items_[i]);
    }
    if constexpr (kInWarp) {
      sort_by_network();
    } else {
      sort_by_spreading();
    }
  }

  /// The slot that the element of rank `i` was loaded into, and its raw bits.
  __device__ uint32_t source(uint32_t i) const { return memory_.words[padded(i)] & slot_mask_; }
  __device__ Key raw(uint32_t i) const { return memory_.raws[source(i)]; }

  /// Writes the sorted elements from column `first`, which is below `out.keep`, with
  /// `position_of(slot)`.
  template <class PositionOf>
  __device__ __forceinline__ void write(const SortedRows& out, int64_t row, uint32_t first,
                                        PositionOf position_of) const {
    const Slots slot = slots();
    uint32_t sources[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      sources[i] = kInWarp ? source(slot(i))
                           : (memory_.words + padded(slot.first))[padded(32 * i)] & slot_mask_;
    }
    const int32_t left = min(count_, out.keep - first) - slot.first;
    const auto store = [&](auto* to, auto value) {
      to = advanced(to, out.offset(row) + first + slot.first);
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        const auto element = value(i);
        if (i * slot.stride < left) to[i * slot.stride] = element;
      }
    };
    out.scatter<Key>(
        store, [&](int i) { return memory_.raws[sources[i]]; },
        [&](int i) { return position_of(sources[i]); });
  }

 private:
  /// The slots of one thread's items.
  struct Slots {
    uint32_t first;
    int32_t stride;

    __device__ uint32_t operator()(int item) const { return first + item * stride; }
  };

  __device__ Slots slots() const {
    return kInWarp ? Slots{team_.rank, int32_t(team_.size)} : Slots{first_slot<kItems>(), 32};
  }

  /// Whether a word has room for the whole key.
  __device__ bool fits_word(const KeyScale<Key>& scale) const {
    return scale.bits() - scale.unit_bits + slot_bits_ <= 32;
  }

  __device__ __forceinline__ KeyScale<Key> measure() const {
    return measure_keys(items_, order_, team_, memory_.extremes);
  }

  /// Spare slots get the greatest prefix, and so sort last.
  __device__ __forceinline__ void make_words(uint32_t (&words)[kItems], const KeyScale<Key>& scale,
                                             int shift) const {
    const Slots slot = slots();
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const uint32_t prefix = slot(i) < count_ ? scale(items_[i]) >> shift : ~0u;
      words[i] = prefix * (slot_mask_ + 1) + slot(i);
    }
  }

  __device__ __forceinline__ void sort_by_network() const {
    KeyScale<Key> scale = measure();
    const bool is_whole = fits_word(scale);
    const auto excess_bits = [&] { return scale.bits() + slot_bits_ - 32; };
    // Aligning may add a bit to the range.
    scale.align(is_whole ? 0 : excess_bits() + 1);
    uint32_t words[kItems];
    make_words(words, scale, max(excess_bits(), scale.unit_bits));
    sort_words(words, team_, memory_.words);
    if (team_.any(!is_whole)) repair_ties();
  }

  __device__ __forceinline__ void sort_by_spreading() const {
    Spread<kItems> spread(team_, memory_.words, count_);
    spread.clear();
    const KeyScale<Key> scale = measure();
    const bool is_whole = fits_word(scale);
    const int shift = is_whole ? scale.unit_bits : max(scale.bits() - 32, 0);
    uint32_t words[kItems], largest = scale.largest >> shift;
    if (is_whole) {
      // Interpolating on whole words spreads equal keys out by their slots.
      make_words(words, scale, shift);
      largest = largest << slot_bits_ | slot_mask_;
    } else if (scale_values(words, scale)) {
      largest = ValueScale::kLargest;
    } else {
#pragma unroll
      for (int i = 0; i < kItems; ++i) words[i] = scale(items_[i]) >> shift;
    }
    const bool has_slots = scale.bits() - scale.unit_bits <= spread.kFractionBits;
    if (!spread.interpolate(words, largest, has_slots)) {
      return sort_crowded(team_.size, count_, shared_, order_, spread.progress(), is_whole);
    }
    if (!is_whole) make_prefixes(words, spread);
    spread.template sort<false>(words);
    if (!is_whole) repair_ties();
  }

  /// Returns false instead if the keys are the better guide.
  __device__ __forceinline__ bool scale_values(uint32_t (&values)[kItems],
                                               const KeyScale<Key>& keys) const {
    if constexpr (sizeof(Key) == 4) {
      ValueScale scale;
      if (order_.scales_values && scale.fit(keys, items_[kItems / 2], team_, count_)) {
#pragma unroll
        for (int i = 0; i < kItems; ++i) values[i] = scale(items_[i]);
        return true;
      }
    }
    return false;
  }

  /// A word's prefix is that of the coordinate, not of the key. Both ascend together, but
  /// coordinates are evenly spread, so fewer of their prefixes tie.
  __device__ __forceinline__ void make_prefixes(uint32_t (&words)[kItems],
                                                const Spread<kItems>& spread) const {
    const Slots slot = slots();
    // This shifts a coordinate to the top of the word. The slot then replaces its low bits.
    const uint32_t stretch = team_.one.value << (32 - spread.kFractionBits - slot_bits_);
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      words[i] = ((spread.coordinate(i) * stretch & ~slot_mask_) | slot.first) + 32 * i;
    }
  }

  __device__ TieRepair<Key, kItems, kInWarp> tie_repair() const {
    return {team_, order_, memory_.words, memory_.raws, count_, slot_bits_};
  }

  __device__ __forceinline__ void repair_ties() const {
    if (!tie_repair().sort_short_stretches()) finish_ties(team_.size, count_, shared_, order_);
  }

  // These two are for uneven data. They are out of line, so that even data keeps its registers.

  __device__ __noinline__ static void sort_crowded(uint32_t threads, uint32_t count,
                                                   uint32_t shared, KeyOrder<Key> order,
                                                   typename Spread<kItems>::Progress progress,
                                                   bool is_whole) {
    TeamSort sort(threads, count, shared_memory() + shared, order);
    Spread<kItems> spread(sort.team_, sort.memory_.words, count);
    const KeyScale<Key> scale = scale_of(combined(sort.memory_.extremes, sort.team_));
    spread.thin_out(progress, sort.memory_.raws,
                    [&](Key raw) { return sizeof(Key) == 8 ? scale(order(raw)) : order(raw); });
    uint32_t words[kItems];
    if (is_whole) {
      for (int i = 0; i < kItems; ++i) sort.items_[i] = order(sort.memory_.raws[sort.slots()(i)]);
      sort.make_words(words, scale, scale.unit_bits);
    } else {
      sort.make_prefixes(words, spread);
    }
    spread.template sort<true>(words);
    if (!is_whole) sort.tie_repair().finish();
  }

  __device__ __noinline__ static void finish_ties(uint32_t threads, uint32_t count, uint32_t shared,
                                                  KeyOrder<Key> order) {
    TeamSort(threads, count, shared_memory() + shared, order).tie_repair().finish();
  }

  Team team_;
  KeyOrder<Key> order_;
  uint32_t shared_;  ///< As an offset, which stays one into shared memory across a call.
  TeamMemory<Key, kInWarp> memory_;
  int slot_bits_;
  uint32_t slot_mask_;
  uint32_t count_;
  Key items_[kItems];
};

}  // namespace thrust_contrib::cuda
