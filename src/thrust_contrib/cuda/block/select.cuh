// Selection of the smallest keys by one block, in shared memory.
#pragma once

#include "thrust_contrib/core/key_order.h"
#include "thrust_contrib/cuda/block/collectives.cuh"

namespace thrust_contrib::cuda {

inline constexpr uint32_t kBinsPerThread = 4;
inline constexpr uint32_t kMaxKeysPerThread = 60;

template <class Key>
struct Selection {
  uint32_t count;
  Key bound;  ///< No selected key is above this.
};

/// The block's size is a power of two.
template <class Key>
struct BlockSelect {
  Key* keys;            ///< With room for a multiple of four.
  uint32_t* histogram;  ///< `kBinsPerThread` per thread.
  uint32_t length = 0;

  /// The keys in [low, high], which hold the k-th, and how many lie below them.
  struct Window {
    Key low, high;
    uint32_t inside, below;
  } window{};

  /// Stores `key_at(i)` for each `i` below `count`. The caller knows that the k-th is at most
  /// `bound`.
  template <class KeyAt>
  __device__ __forceinline__ void load(uint32_t count, Key bound, KeyAt key_at) {
    constexpr uint32_t kBatch = 8;
    length = count;
    window = {~Key{0}, 0, 0, 0};
    for (uint32_t first = threadIdx.x; first < count; first += kBatch * blockDim.x) {
      Key batch[kBatch];
#pragma unroll
      for (uint32_t j = 0; j < kBatch; ++j) {
        const uint32_t i = first + j * blockDim.x;
        batch[j] = key_at(i < count ? i : first);
      }
#pragma unroll
      for (uint32_t j = 0; j < kBatch; ++j) {
        const uint32_t i = first + j * blockDim.x;
        if (i >= count) break;
        keys[i] = batch[j];
        window.low = lesser(window.low, batch[j]);
        window.high = greater(window.high, batch[j]);
        window.inside += batch[j] <= bound;
      }
    }
    window.high = lesser(window.high, bound);
  }

  /// Calls `emit(slot, i)` for the `k` smallest keys and perhaps for the next few, `room` at most.
  /// Slots ascend with `i`. Stopping short of an exact cut usually saves all rounds but one.
  template <class Emit>
  __device__ __forceinline__ Selection<Key> select(uint32_t k, uint32_t room, Emit emit) {
    combine_windows();
    while (window.below + window.inside > room && window.low < window.high) narrow(k);
    const uint32_t quota = window.below + window.inside <= room ? window.inside : k - window.below;

    // Each thread marks its own run of keys. An odd number of vectors spreads runs over the banks.
    struct alignas(16) Vector {
      Key keys[4];
    };
    const uint32_t share = 4 * (ceil_div(length, 4 * blockDim.x) | 1), begin = threadIdx.x * share;
    const uint32_t size = begin < length ? lesser(share, length - begin) : 0;
    uint64_t below = 0, within = 0;
    for (uint32_t i = 0; i < size; i += 4) {
      const Vector vector = *reinterpret_cast<const Vector*>(keys + begin + i);
      uint32_t is_below = 0, is_within = 0;
      for (int j = 0; j < 4; ++j) {
        if (vector.keys[j] < window.low) is_below |= 1 << j;
        if (vector.keys[j] <= window.high) is_within |= 1 << j;
      }
      below |= uint64_t{is_below} << i;
      within |= uint64_t{is_within} << i;
    }
    within &= (uint64_t{1} << size) - 1;
    below &= within;
    const uint32_t before =
        block_prefix<uint32_t>(__popcll(below) << 16 | __popcll(within ^ below)).before;
    uint32_t inside = before & 0xffff, slot = (before >> 16) + lesser(inside, quota);
    for (; within != 0 && (inside < quota || below != 0); within &= within - 1) {
      const uint64_t bit = within & -within;
      if ((below & bit) != 0 || inside++ < quota) emit(slot++, begin + __ffsll(bit) - 1);
      below &= ~bit;
    }
    __syncthreads();
    return {window.below + quota, window.high};
  }

 private:
  __device__ void combine_windows() {
    __shared__ Key lows[32], highs[32];
    __shared__ uint32_t insides[32];
    const auto combine = [](Key low, Key high, uint32_t inside) {
      return Window{warp_min(low), ~warp_min<Key>(~high), warp_sum(inside), 0};
    };
    window = combine(window.low, window.high, window.inside);
    if (lane_id() == 0) {
      lows[warp_id()] = window.low;
      highs[warp_id()] = window.high;
      insides[warp_id()] = window.inside;
    }
    __syncthreads();
    const bool is_warp = lane_id() < warp_count();
    const uint32_t warp = is_warp ? lane_id() : 0;
    window = combine(lows[warp], highs[warp], is_warp ? insides[warp] : 0);
  }

  /// Spreads the window over the histogram, and shrinks it to the bin that holds the k-th key.
  __device__ void narrow(uint32_t k) {
    __shared__ Window next;
    const Key span = window.high - window.low;
    const int shift = greater(bit_width(span) - ceil_log2(blockDim.x * kBinsPerThread), 0);
    uint4& mine = reinterpret_cast<uint4*>(histogram)[threadIdx.x];
    mine = {0, 0, 0, 0};
    __syncthreads();
#pragma unroll 4
    for (uint32_t i = threadIdx.x; i < length; i += blockDim.x) {
      const Key offset = keys[i] - window.low;
      if (offset <= span) atomicAdd(&histogram[offset >> shift], 1);
    }
    __syncthreads();
    const uint4 vector = mine;
    const uint32_t bins[kBinsPerThread] = {vector.x, vector.y, vector.z, vector.w};
    uint32_t below = window.below + block_prefix(bins[0] + bins[1] + bins[2] + bins[3]).before;
#pragma unroll
    for (uint32_t j = 0; j < kBinsPerThread; ++j) {
      if (below < k && k <= below + bins[j]) {
        const Key low = window.low + (Key{threadIdx.x * kBinsPerThread + j} << shift);
        next = {low, low + lesser<Key>(window.high - low, (Key{1} << shift) - 1), bins[j], below};
      }
      below += bins[j];
    }
    __syncthreads();
    window = next;
  }
};

}  // namespace thrust_contrib::cuda
