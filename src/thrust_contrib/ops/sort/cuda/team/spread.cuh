// An interpolation sort (a flashsort) of a team's words, in a number of steps that does not grow
// with the team. It is a counting sort on a guess at each word's rank, and then a clean-up:
//
//     key            90   14    3   21   14    9   70   11     of 3 to 90, in 8 places
//  1. guess         7.9  1.0  0.0  1.7  1.0  0.6  6.2  0.8     the coordinate; 7.9 is in bin 7
//  2. count         bins 0 and 1 hold three each, and so own the places 0-2 and 3-5
//     stretch       7.9  3.0  0.1  5.0  3.1  1.8  6.2  2.4     1.7 becomes 3 + 0.7 x 3
//  3. place         each word takes the next free place of its bin, in no fixed order
//  4. merge         threads sort their runs, and merge with their neighbours until nothing moves
//
// Step 4 alone decides the result. It is short if no bin is full, and that is all that the rest is
// for: a poor guess costs time, and never gives a wrong order. So step 2 repeats while a bin is
// crowded. Stretching thins out a dense region. It cannot part equal keys or a tight cluster, which
// are recentred on a pivot instead. docs/kernels.md follows the same row in full.
//
// Two numbers are each packed as a pair of 16 bits, which `kOne` multiplies apart:
//
//     a coordinate        [ bin         | fraction ]
//     a bin, once counted [ first place | size     ]
//
// `at_upper_half(array, x)` is `array[x / kOne]`: a coordinate's bin, or a bin's next free place.
#pragma once

#include "thrust_contrib/core/key_order.h"
#include "thrust_contrib/ops/sort/cuda/team/network.cuh"
#include "thrust_contrib/ops/sort/cuda/tuning.h"

namespace thrust_contrib::cuda {

/// For a team of whole warps, holding `count` elements as `first_slot` says. The buffer holds the
/// bins during steps 1 to 3, and the words from then on.
template <int kItems>
class Spread {
 public:
  static constexpr int kFractionBits = 16;

  /// `buffer` is padded.
  __device__ Spread(Team team, uint32_t* buffer, uint32_t count)
      : team_(team), buffer_(buffer), count_(count) {}

  /// The team must synchronise between this and `interpolate`.
  __device__ void clear() const { own_bins() = {}; }

  /// How far a team has come, for one that has to go on in another function.
  struct Progress {
    uint32_t coordinates[kItems];
    uint32_t fullest;      ///< The size of the fullest bin.
    uint32_t stretchable;  ///< If `fullest` is over this, the next round recentres.
  };

  __device__ const Progress& progress() const { return progress_; }

  /// Steps 1 and 2, for `values` in [0, largest]. Returns whether at most one stretch spread them
  /// well enough, as it does for smooth data. `has_slots` says that the values end in their slots
  /// and are so short that a coordinate holds those too. Stretching then parts even equal keys.
  __device__ __forceinline__ bool interpolate(const uint32_t (&values)[kItems], uint32_t largest,
                                              bool has_slots) {
    // A coordinate is value / largest * count * 2^16. Values are shifted to the top of a word, and
    // the multiplication keeps the upper 32 bits of its product, so the slope needs a factor of
    // 2^48. It is one part in 8192 less, so that no rounding lifts a coordinate to `count`.
    constexpr float kSlopeScale = 0x1.fffp47f;
    const int shift = __clz(largest);
    const uint32_t stretch = team_.one.value << shift;
    const uint32_t slope = __fdividef(count_ * kSlopeScale, static_cast<float>(largest << shift));
#pragma unroll
    for (int i = 0; i < kItems; ++i)
      progress_.coordinates[i] = __umulhi(values[i] * stretch, slope);
    if (const uint32_t first = first_slot<kItems>(); first + 32 * (kItems - 1) >= count_) {
      // The spare slots become elements too, each alone in a bin past the real ones.
#pragma unroll
      for (int i = 0; i < kItems; ++i) {
        if (first + 32 * i >= count_) progress_.coordinates[i] = (first + 32 * i) * kOne;
      }
    }
    uint32_t& fullest = progress_.fullest;
    fullest = count_bins();
    // No bin reaches `kOne`, so with slots every crowd is stretched.
    progress_.stretchable = has_slots ? kOne : kSpreadDenseBin;
    if (fullest <= kSpreadUnevenBin) return true;
    if (fullest > progress_.stretchable) return false;
    stretch_bins();
    const uint32_t before = fullest;
    fullest = count_again();
    if (!has_slots) progress_.stretchable = 0;  // What a stretch leaves crowded needs a pivot.
    // If that cut the fullest bin to under a quarter, long runs of equal keys are being split up by
    // slot. Each piece then lies within one warp, whose atomic additions to one bin take turns.
    // Another round costs less than that wait, so a smaller crowd is enough to get one.
    return fullest <= (has_slots && before > 4 * fullest ? kSpreadUnevenBin : kSpreadTiedBin);
  }

  /// Repeats step 2 from where `interpolate` returned false, until no bin is crowded. Coordinates
  /// still ascend with keys, and among equal ones with slots.
  template <class Key, class KeyOf>
  __device__ __forceinline__ void thin_out(const Progress& progress, RawSlots<Key, false> raws,
                                           KeyOf key_of) {
    progress_ = progress;
    auto [unused, fullest, stretchable] = progress;
#pragma unroll 1
    for (uint32_t round = 0; round < kSpreadMaxRounds; ++round) {
      const bool recentres = fullest > stretchable;
      recentres ? recentre(raws, key_of) : stretch_bins();
      // Stretching goes on for as long as it halves the fullest bin.
      stretchable = recentres ? kSpreadOctaveBin : fullest / 2;
      fullest = count_again();
      if (fullest <= kSpreadTiedBin) return;
    }
  }

  __device__ uint32_t coordinate(int item) const { return progress_.coordinates[item]; }

  /// Steps 3 and 4, which leave word `i` of the order in `buffer[padded(i)]`. `words` ascend with
  /// their coordinates. Unless `kMayBeCrowded`, no bin is fuller than `interpolate` accepts, and
  /// merging is sure to do.
  template <bool kMayBeCrowded>
  __device__ __forceinline__ void sort(uint32_t (&words)[kItems]) {
    // A bin's upper half is its next free place. `padded` adds four words for every 32 places.
    uint32_t places[kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) places[i] = atomicAdd(&bin_of(i), kOne);
    team_.sync();
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      at_upper_half(buffer_ + (padded(32) - 32) * (places[i] / (32 * kOne)), places[i]) = words[i];
    }
    team_.sync();

    const uint32_t first = team_.rank * kItems;
    read_run<kItems>(words, buffer_, first);
    sort_registers<0, kItems>(words);
    write_run<kItems>(words, buffer_, first);
    if (settle_windows() || !kMayBeCrowded) return;
    // The guess was too poor. The network sorts any order in a fixed time.
    read_run<kItems>(words, buffer_, first);
    sort_words(words, team_, buffer_);
  }

 private:
  static constexpr uint32_t kOne = 1u << kFractionBits;

  // Merging is sure to sort a bin that `interpolate` accepts.
  static_assert(kSpreadMaxMerges >= 2 * kSpreadTiedBin / kItems + 4);

  /// The bins that one thread adds up. They fill the buffer's padding too, which adds an eighth.
  /// That gives each thread an odd number of vectors, and so avoids bank conflicts.
  struct alignas(kItems / 2) Bins {
    uint32_t at[kItems + kItems / 8];
  };

  __device__ Bins& own_bins() const { return reinterpret_cast<Bins*>(buffer_)[team_.rank]; }
  __device__ uint32_t& bin_of(int i) const {
    return at_upper_half<true>(buffer_, progress_.coordinates[i]);
  }

  /// Gives each bin its first place and its size. Returns the greatest size.
  __device__ __forceinline__ uint32_t count_bins() {
#pragma unroll
    for (int i = 0; i < kItems; ++i)
      atomicAdd(&at_upper_half(buffer_, progress_.coordinates[i]), 1);
    team_.sync();
    Bins bins = own_bins();
    uint32_t sum = 0, fullest = 0;
    for (uint32_t size : bins.at) sum += size, fullest = max(fullest, size);
    uint32_t start = team_.prefix_and_max(sum, fullest).before * kOne;
    for (uint32_t& bin : bins.at) {
      const uint32_t size = bin;
      bin = start + size;
      start += size * kOne;
    }
    own_bins() = bins;
    team_.sync();
    return fullest;
  }

  /// Stretches each bin over the places that it owns: first place + fraction x size.
  __device__ __forceinline__ void stretch_bins() {
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      // Without its size, a bin reads as the coordinate of its first place.
      const uint32_t bin = bin_of(i), size = bin % kOne;
      progress_.coordinates[i] = bin - size + coordinate(i) % kOne * size;
    }
  }

  __device__ __forceinline__ uint32_t count_again() {
    team_.sync();
    clear();
    team_.sync();
    return count_bins();
  }

  /// No element falls in the last ninth of the bins, so pivots are kept there: one for so many
  /// places.
  template <class Key>
  static constexpr uint32_t kPlacesPerPivot = 8 * sizeof(Key) / sizeof(uint32_t);

  /// A bin uses the pivot at its middle. Small bins may share one, which then only spreads less.
  template <class Key>
  __device__ static uint32_t pivot_of(uint32_t bin) {
    return (bin / kOne + bin % kOne / 2) / kPlacesPerPivot<Key>;
  }

  /// Each pivot becomes the key of an element of the fullest bin that uses it. One that seems to
  /// repeat is preferred, since its ties then get the most room.
  template <class Key, class KeyOf>
  __device__ __forceinline__ const Key* choose_pivots(RawSlots<Key, false> raws,
                                                      KeyOf key_of) const {
    Key* pivots = reinterpret_cast<Key*>(buffer_ + team_.size * kItems);
    const uint32_t first = first_slot<kItems>();
    uint32_t previous = 0;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      // Elements bid for their bin's pivot. So that few contend, one does not if its thread's
      // previous item or its neighbouring lane is in the same bin.
      const uint32_t bin = at_upper_half(buffer_, progress_.coordinates[i]),
                     beside = __shfl_up_sync(kAllLanes, bin, 1);
      if (bin % kOne >= kSpreadPivotBin<Key> && bin != previous &&
          (bin != beside || lane_id() == 0)) {
        // A bid is [ 1 | size | repeats | slot ]. The top bit outbids what counting left there.
        const bool repeats = coordinate(i) == coordinate((i + 1) % kItems);
        atomicMax(reinterpret_cast<uint32_t*>(pivots + pivot_of<Key>(bin)),
                  (1u << 31) + bin * kOne + repeats * (kOne / 2) + first + 32 * i);
      }
      previous = bin;
    }
    team_.sync();
#pragma unroll 1
    for (uint32_t i = team_.rank; i * kPlacesPerPivot<Key> < count_; i += team_.size) {
      pivots[i] = key_of(raws[uint32_t(pivots[i]) % (kOne / 2)]);
    }
    team_.sync();
    return pivots;
  }

  /// Equal keys and tight clusters stay together however far their bin is stretched. So a large
  /// bin's places are dealt out around a pivot. Logarithms resolve a cluster of any width.
  ///
  ///     | under it, by log distance |    equal to it, by slot    | over it, by log distance |
  ///     0                          1/4                          3/4                         1
  ///
  /// A small bin is stretched. A middling one may be dense or clustered, and takes the mean of
  /// both.
  template <class Key, class KeyOf>
  __device__ __forceinline__ void recentre(RawSlots<Key, false> raws, KeyOf key_of) {
    const Key* pivots = choose_pivots(raws, key_of);
    const uint32_t first = first_slot<kItems>();
    // Shares of a bin are out of 2^32.
    constexpr uint32_t kQuarter = 1u << 30;
    const uint32_t per_slot = 2 * kQuarter / (team_.size * kItems);
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      uint32_t& coordinate = progress_.coordinates[i];
      const uint32_t bin = at_upper_half<true>(buffer_, coordinate), size = bin % kOne;
      const Key key = key_of((&raws[first])[staggered(32 * i)]);
      const Key pivot = pivots[pivot_of<Key>(bin)];
      const bool is_before = key < pivot;
      const uint32_t by_slot = (first + 32 * i) * per_slot;
      // The slot is a fraction of the distance, so that other repeated keys nearby spread too.
      const Key gap = is_before ? pivot - key : key - pivot;
      const float whole = sizeof(Key) == 8 ? __ull2float_rz(gap) : __uint2float_rz(gap);
      const float distance = __fmaf_rz(
          __uint2float_rz(is_before ? 2 * kQuarter - 1 - by_slot : by_slot), 0x1p-31f, whole);
      // A float's bits are its logarithm, near enough, with 23 bits of fraction.
      const uint32_t log =
          (bit_cast<uint32_t>(distance) - bit_cast<uint32_t>(1.0f)) * (128 / kKeyBits<Key>);
      uint32_t share = is_before ? kQuarter - 1 - log : 3 * kQuarter + log;
      if (gap == 0) share = kQuarter + by_slot;
      const uint32_t linear = coordinate * kOne;
      if (size <= kSpreadDenseBin) share = share / 2 + linear / 2;
      if (size < kSpreadPivotBin<Key>) share = linear;
      coordinate = bin - size + __umulhi(share, size * kOne);
    }
  }

  /// Each thread merges two sorted half-runs: in turn those across its right edge, and its own.
  /// Stops when nothing moves, or returns false if that takes too many rounds.
  __device__ __forceinline__ bool settle_windows() const {
    constexpr uint32_t kHalf = kItems / 2;
    team_.sync();
#pragma unroll 1
    for (int round = 1; round <= kSpreadMaxMerges; ++round) {
      const uint32_t left = team_.rank * kItems + round % 2 * kHalf, right = left + kHalf;
      const bool moves = right < count_ && buffer_[padded(right - 1)] > buffer_[padded(right)];
      if (moves) {
        uint32_t window[kItems];
        read_run<kHalf>(window, buffer_, left);
        read_run<kHalf>(window + kHalf, buffer_, right);
        odd_even_merge<0, kItems, 1>(window);
        write_run<kHalf>(window, buffer_, left);
        write_run<kHalf>(window + kHalf, buffer_, right);
      }
      if (!team_.any(moves)) return true;
    }
    return false;
  }

  Team team_;
  uint32_t* buffer_;
  uint32_t count_;
  Progress progress_;
};

}  // namespace thrust_contrib::cuda
