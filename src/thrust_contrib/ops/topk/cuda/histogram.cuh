// The step that selections repeat: count a range of keys into bins, and keep the k-th one's bin.
#pragma once

#include "thrust_contrib/core/dtype.h"
#include "thrust_contrib/cuda/block.cuh"

namespace thrust_contrib::cuda {

/// Four bins for each thread of a block whose size is a power of two. They are zero between uses.
struct Histogram {
  uint32_t* bins;

  TC_HOST_DEVICE static constexpr uint32_t bytes(uint32_t threads) {
    return threads * sizeof(uint4);
  }

  __device__ Pack<uint32_t, 4>& own() const {
    return reinterpret_cast<Pack<uint32_t, 4>*>(bins)[threadIdx.x];
  }

  __device__ static int thread_bits() { return bit_width(blockDim.x) - 1; }

  /// The shift that fits offsets of up to `span` to the bins.
  template <class Key>
  __device__ static int shift_for(Key span) {
    return max(bit_width(span) - thread_bits() - 2, 0);
  }

  struct alignas(16) Bin {
    uint32_t index, before, size;
  };

  /// Waits for the block's counts, and returns the bin of the k-th key. Empties the bins.
  __device__ __forceinline__ Bin find(uint32_t k) const {
    __shared__ Bin found;
    __syncthreads();
    const Pack<uint32_t, 4> sizes = own();
    own() = {};
    const uint32_t sum = sizes.at[0] + sizes.at[1] + sizes.at[2] + sizes.at[3];
    Bin bin{4 * threadIdx.x, block_prefix<true>(sum).before, sizes.at[0]};
    if (bin.before < k && k <= bin.before + sum) {
#pragma unroll
      for (int j = 1; j < 4; ++j) {
        if (bin.before + bin.size < k) bin = {bin.index + 1, bin.before + bin.size, sizes.at[j]};
      }
      found = bin;
    }
    __syncthreads();
    return found;
  }
};

template <class Key>
struct BlockRange {
  Key low = ~Key{0}, high = 0;

  __device__ bool has(Key key) const { return key - low <= high - low; }
  __device__ void add(Key key) { low = min(low, key), high = max(high, key); }

  /// Over the block. Another barrier comes between any two calls.
  __device__ void combine() {
    __shared__ Key lows[32], highs[32];
    low = warp_min(low), high = warp_max(high);
    if (lane_id() == 0) lows[warp_id()] = low, highs[warp_id()] = high;
    __syncthreads();
    const uint32_t warp = lane_id() & (warp_count() - 1);
    low = warp_min(lows[warp]), high = warp_max(highs[warp]);
  }

  /// Shrinks to one of the bins of 2^`shift` keys that it was counted into.
  __device__ void keep_bin(uint32_t bin, int shift) {
    low += Key{bin} << shift;
    high = low + min<Key>(high - low, (Key{1} << shift) - 1);
  }
};

}  // namespace thrust_contrib::cuda
