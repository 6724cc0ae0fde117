// Stable ranking of a tile's elements by bin: the step that partition and radix passes share.
#pragma once

#include "thrust_contrib/cuda/block/collectives.cuh"
#include "thrust_contrib/cuda/tuning.h"

namespace thrust_contrib::cuda {

/// The place in the tile of this thread's `item`. Each warp holds a contiguous part.
__device__ __forceinline__ uint32_t tile_position(int item) {
  return warp_id() * 32 * kTileItems + item * 32 + lane_id();
}

TC_BOTH constexpr uint32_t tile_rank_bytes(uint32_t threads, int bin_bits) {
  return round_up((threads / 32 << bin_bits) * sizeof(uint16_t), 16);
}

inline constexpr int kRankBatch = 4;

/// Drops from `peers` the lanes whose `bit` differs from this one's.
__device__ __forceinline__ void keep_agreeing(uint32_t& peers, bool bit) {
  uint32_t votes = __ballot_sync(kAllLanes, bit);
  asm("{ .reg .pred p; setp.eq.u32 p, %1, 0; @p mad.lo.u32 %0, %0, %2, %2; }"
      : "+r"(votes)
      : "r"(uint32_t{bit}), "r"(0u - opaque_one()));
  peers &= votes;
}

/// Sets `slots` to each element's place in the tile once that is grouped by bin, and calls
/// `bin_starts(bin, place)` for every bin. `shared` is free again on return. The block has a
/// multiple of four warps.
///
/// `classify(first, bins, peers)` finds the bins of the `kRankBatch` items from `first`, and passes
/// each bit of each to `keep_agreeing`.
template <class Classify, class BinStarts>
__device__ __forceinline__ void rank_tile(uint32_t (&slots)[kTileItems], int bin_bits, char* shared,
                                          Classify classify, BinStarts bin_starts) {
  // Two 16-bit counters to a word; a tile is too short for one to carry into the other.
  const uint32_t pairs = 1u << (bin_bits - 1);
  uint32_t* all_pairs = reinterpret_cast<uint32_t*>(shared);
  uint16_t* counters = reinterpret_cast<uint16_t*>(shared) + (warp_id() << bin_bits);
  for (uint32_t i = lane_id(); i < pairs; i += 32) all_pairs[warp_id() * pairs + i] = 0;
  __syncwarp();

#pragma unroll
  for (int first = 0; first < kTileItems; first += kRankBatch) {
    uint32_t bins[kRankBatch], peers[kRankBatch];
    for (uint32_t& lanes : peers) lanes = kAllLanes;
    classify(first, bins, peers);
#pragma unroll
    for (int j = 0; j < kRankBatch; ++j) {
      const uint32_t bin = bins[j];
      const uint32_t rank = counters[bin] + __popc(peers[j] & lanes_below());
      __syncwarp();
      if (peers[j] >> lane_id() == 1) counters[bin] = rank + 1;
      __syncwarp();
      slots[first + j] = bin << 16 | rank;
    }
  }
  __syncthreads();

  uint32_t base = 0;
  for (uint32_t first = 0; first < pairs; first += blockDim.x) {
    const uint32_t pair = first + threadIdx.x;
    uint32_t sums = 0;
    if (pair < pairs) {
      for (uint32_t warp = 0; warp < warp_count(); ++warp) sums += all_pairs[warp * pairs + pair];
    }
    const Prefix<uint32_t> prefix = block_prefix((sums & 0xffff) + (sums >> 16));
    if (pair < pairs) {
      const uint32_t even = base + prefix.before, odd = even + (sums & 0xffff);
      bin_starts(2 * pair, even);
      bin_starts(2 * pair + 1, odd);
      uint32_t starts = odd << 16 | even;
      for (uint32_t* column = all_pairs + pair; column < all_pairs + warp_count() * pairs;) {
        uint32_t counts[4];
        for (int j = 0; j < 4; ++j) counts[j] = column[j * pairs];
        for (int j = 0; j < 4; ++j, column += pairs) {
          *column = starts;
          starts += counts[j];
        }
      }
    }
    base += prefix.total;
  }
  __syncthreads();
#pragma unroll
  for (uint32_t& slot : slots) slot = counters[slot >> 16] + (slot & 0xffff);
  __syncthreads();
}

}  // namespace thrust_contrib::cuda
