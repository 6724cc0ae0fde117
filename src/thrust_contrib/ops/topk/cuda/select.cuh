// Selection of the k smallest keys by one block, without sorting them.
//
//  1. Narrow. A histogram of the keys in a window shows which bin holds the k-th. That bin becomes
//     the window, until few enough keys lie up to its end, or it is a single key.
//  2. Mark. Each key gets two bits: below the window's end, or equal to it.
//  3. Take. A scan of the marks gives each marked key its place in the result, in index order.
//
// With keys 9 2 7 2 5 2, k = 2 and room for 2, the window narrows to the key 2. None is below it
// and three equal it, so the first two of those are taken: indices 1 and 3.
#pragma once

#include "thrust_contrib/cuda/instructions.cuh"
#include "thrust_contrib/ops/topk/cuda/histogram.cuh"
#include "thrust_contrib/ops/topk/cuda/key_sources.cuh"

namespace thrust_contrib::cuda {

/// A count of keys must fit 16 bits, and keys come in fours.
inline constexpr uint32_t kSelectMaxKeys = 0xfffc;

/// A `Source` is one of those in key_sources.cuh.
template <class Key>
struct BlockSelect {
  Histogram histogram;
  uint8_t* marks;      ///< A byte for each four keys, and a multiple of four bytes.
  Key low = 0;         ///< No key is below this.
  Key high = ~Key{0};  ///< The k-th is not above this.

  /// Sets `low` and `high`. Each vector has a key that is no greater than the greatest of their
  /// minima, so that bounds the k-th if there are at least k vectors.
  template <class Source>
  __device__ __forceinline__ void measure(const Source& source, uint32_t k) {
    BlockRange<Key> range;
    source.visit([&](uint32_t, Vec4<Key> keys) { range.add(least_of(keys)); });
    range.combine();
    low = range.low;
    high = 4 * k <= source.count ? range.high : ~Key{0};
  }

  /// Writes to `taken`, in ascending order, the indices of the `k` smallest keys and perhaps of the
  /// next few, `room` at most. Returns how many. `high` ends as a bound on them all; `is_tight`
  /// says that few keys are expected up to `high`, so marking is tried before any narrowing.
  /// With that and a `k` of 0, it takes all the keys up to `high`, or none if they do not fit.
  template <class Source>
  __device__ __forceinline__ uint32_t select(const Source& source, uint32_t k, uint32_t room,
                                             bool is_tight, uint32_t* taken) {
    // Each thread takes from its own run of keys, a multiple of the 16 that one word of marks
    // covers.
    const uint32_t share = 16 * (((source.count - 1) >> (4 + Histogram::thread_bits())) + 1);
    const uint32_t begin = threadIdx.x * share, end = min(begin + share, source.count);
    Prefix<uint32_t> prefix;
    uint32_t below, equal;
    for (is_tight |= source.count <= room;; is_tight = false) {
      if (!is_tight) narrow(source, k, room);
      mark(source);
      // One scan serves both counts: keys below `high` in the upper half, and ties in the lower.
      uint32_t counts = 0;
#pragma unroll 1
      for (uint32_t first = begin; first < end; first += 16) {
        const Marks own = marks_from(first, end);
        counts += __popc(own.below) << 16 | __popc(own.equal);
      }
      prefix = block_prefix<true>(counts);
      below = prefix.total >> 16, equal = prefix.total & 0xffff;
      // Done if all fit, or if only ties are in excess. Otherwise `is_tight` was wrong.
      if (k == 0 && below + equal > room) return 0;
      if (below + equal <= room || below <= k) break;
    }

    // Where too many tie with `high`, the first of them are taken.
    const uint32_t quota = below + equal <= room ? equal : k - below;
    const uint32_t tied_before = min(prefix.before & 0xffff, quota);
    uint32_t ties_left = quota - tied_before;
    taken += (prefix.before >> 16) + tied_before;
#pragma unroll 1
    for (uint32_t first = begin; first < end; first += 16) {
      Marks own = marks_from(first, end);
      if (ties_left == 0) own.equal = 0;
      while (uint32_t(__popc(own.equal)) > ties_left) own.equal ^= 1u << (bit_width(own.equal) - 1);
      ties_left -= __popc(own.equal);
      uint32_t rest = own.below | own.equal;
      taken += __popc(rest);
#pragma unroll 1
      for (uint32_t* to = taken; rest != 0;) {
        const uint32_t bit = bit_width(rest) - 1;
        rest ^= 1u << bit;
        *--to = first + bit;
      }
    }
    __syncthreads();
    return below + quota;
  }

  /// Lowers `high` until at most `room` keys are up to it, with at most `last_bin` of them in the
  /// last bin. Returns false if ties prevent that; `high` is then the k-th key. There must be k
  /// keys.
  template <class Source>
  __device__ __forceinline__ bool narrow(const Source& source, uint32_t k, uint32_t room,
                                         uint32_t last_bin = ~0u) {
    BlockRange<Key> window{low, high};
    for (uint32_t below = 0; window.low < window.high;) {
      const int shift = Histogram::shift_for(window.high - window.low);
      source.visit([&](uint32_t, Vec4<Key> keys) {
        // A key outside the window gets an offset past its end, wrapping round if it is below.
        // It lands in or after the window's last bin, where it cannot move the k-th.
        for (Key key : keys.at) {
          atomicAdd(&histogram.bins[min<Key>((key - window.low) >> shift, 4 * blockDim.x - 1)], 1);
        }
      });
      const Histogram::Bin bin = histogram.find(k - below);
      window.keep_bin(bin.index, shift);
      below += bin.before, high = window.high;
      if (below + bin.size <= room && bin.size <= last_bin) return true;
      // A quarter of the threads is a sixteenth of the bins, which the next round spreads thinly.
      if (window.low == window.high || bin.size <= blockDim.x / 4) continue;

      // Evenly spread keys would not crowd a bin so. It often holds one key many times, and
      // measuring its range shows that at once, where more histograms would take several rounds.
      BlockRange<Key> range;
      source.visit([&](uint32_t, Vec4<Key> keys) {
        for (Key key : keys.at) {
          if (window.has(key)) range.add(key);
        }
      });
      range.combine();
      window = range, high = window.high;
    }
    return false;
  }

 private:
  /// The low four bits of a mark are the keys that equal `high`, and the high four those below it.
  template <class Source>
  __device__ __forceinline__ void mark(const Source& source) const {
    source.visit([&](uint32_t index, Vec4<Key> keys) {
      uint32_t mark = 0;
      for (int i = 0; i < 4; ++i) {
        add_if(mark, keys.at[i] == high, 1 << i);
        add_if(mark, keys.at[i] < high, 16 << i);
      }
      marks[index] = mark;
    });
    __syncthreads();
  }

  struct Marks {
    uint32_t below, equal;
  };

  /// A bit for each of the 16 keys from `first`, leaving out those from `end` on.
  __device__ Marks marks_from(uint32_t first, uint32_t end) const {
    const uint32_t both = *reinterpret_cast<const uint32_t*>(marks + first / 4);
    const uint32_t real = (1u << min(end - first, 16u)) - 1;
    // Packs the low four bits of each byte together: first in pairs, then bytes 0 and 2.
    const auto gather = [&](uint32_t spaced) {
      return __byte_perm(spaced | spaced >> 4, 0, 0x4420) & real;
    };
    return {gather(both >> 4 & 0x0f0f0f0f), gather(both & 0x0f0f0f0f)};
  }
};

}  // namespace thrust_contrib::cuda
