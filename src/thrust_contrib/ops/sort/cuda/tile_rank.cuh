// Stable ranking of a tile's elements by bin, from the votes of each warp's lanes.
#pragma once

#include "thrust_contrib/core/rows.h"
#include "thrust_contrib/cuda/block.cuh"
#include "thrust_contrib/cuda/instructions.cuh"

namespace thrust_contrib::cuda {

/// Loads the `size` elements from `first`, as `first_slot` says. Spare slots get `filler`.
template <class Key, int kItems>
__device__ __forceinline__ void load_tile(Key (&raws)[kItems], const Rows& in, int64_t row,
                                          uint32_t first, uint32_t size, Key filler) {
  const uint32_t slot = first_slot<kItems>();
  const int32_t left = size - slot;
  in.read<Key>(row, [&](auto at) {
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      raws[i] = 32 * i < left ? at(size_t{first + slot} + 32 * i) : filler;
    }
  });
}

TC_HOST_DEVICE constexpr uint32_t tile_rank_bytes(uint32_t threads, int bin_bits) {
  return round_up((threads / 32 << bin_bits) * sizeof(uint16_t), 16);
}

inline constexpr int kRankBatch = 4;

/// Calls `f(i)` for a thread's first `items`, a multiple of `kRankBatch`.
template <int kItems, class F>
__device__ __forceinline__ void for_items(int items, F f) {
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    if (i % kRankBatch == 0 && i >= items) break;
    f(i);
  }
}

/// Drops from `peers` the lanes whose `bit` differs from this one's.
__device__ __forceinline__ void keep_agreeing(uint32_t& peers, bool bit, OpaqueOne one) {
  uint32_t votes = __ballot_sync(kAllLanes, bit);
  asm("{ .reg .pred p; setp.eq.u32 p, %1, 0; @p mad.lo.u32 %0, %0, %2, %2; }"
      : "+r"(votes)
      : "r"(uint32_t{bit}), "r"(0u - one.value));
  peers &= votes;
}

/// Turns each warp's count of the two bins in `column` into where those elements start, given the
/// prefix sums over the columns.
template <class PrefixOf, class BinRange>
__device__ __forceinline__ uint32_t scan_column(uint32_t* counters, uint32_t columns,
                                                uint32_t column, uint32_t base, PrefixOf prefix_of,
                                                BinRange bin_range) {
  uint32_t *first = counters + column,
           *end = first + (column < columns ? warp_count() * columns : 0);
  uint32_t sums = 0;
#pragma unroll 1
  for (const uint32_t* at = first; at < end; at += 4 * columns) {
    for (int j = 0; j < 4; ++j) sums += at[j * columns];
  }
  const Prefix<uint32_t> prefix = prefix_of((sums & 0xffff) + (sums >> 16));
  const uint32_t even = base + prefix.before, odd = even + (sums & 0xffff);
  if (column < columns) {
    bin_range(2 * column, even, odd);
    bin_range(2 * column + 1, odd, odd + (sums >> 16));
  }
  uint32_t starts = odd << 16 | even;
#pragma unroll 1
  for (uint32_t* at = first; at < end; at += 4 * columns) {
    uint32_t counts[4];
    for (int j = 0; j < 4; ++j) counts[j] = at[j * columns];
    for (int j = 0; j < 4; ++j) at[j * columns] = starts, starts += counts[j];
  }
  return prefix.total;
}

/// Sets `places` to each element's place in the tile once that is grouped by bin, and calls
/// `bin_range(bin, begin, end)` for every bin. `shared` is free again on return. The block has a
/// multiple of four warps, and this warp has `items` in each lane.
///
/// `classify(first, bins, peers)` finds the bins of the `kRankBatch` items from `first`, and passes
/// each bit of each to `keep_agreeing`.
template <int kItems, class Classify, class BinRange>
__device__ __forceinline__ void rank_tile(uint32_t (&places)[kItems], int items, int bin_bits,
                                          char* shared, Classify classify, BinRange bin_range) {
  // Two 16-bit counters to a word; a tile is too short for one to carry into the other.
  const uint32_t columns = 1u << (bin_bits - 1);
  uint32_t* words = reinterpret_cast<uint32_t*>(shared);
  uint16_t* counters = reinterpret_cast<uint16_t*>(shared) + (warp_id() << bin_bits);
#pragma unroll 1
  for (uint32_t i = lane_id(); i < columns; i += 32) words[warp_id() * columns + i] = 0;
  __syncwarp();

#pragma unroll
  for (int first = 0; first < kItems; first += kRankBatch) {
    if (first >= items) break;
    uint32_t bins[kRankBatch], peers[kRankBatch];
    for (uint32_t& lanes : peers) lanes = kAllLanes;
    classify(first, bins, peers);
#pragma unroll
    for (int j = 0; j < kRankBatch; ++j) {
      const uint32_t through = counters[bins[j]] + __popc(peers[j] & ~lanes_above());
      __syncwarp();
      if ((peers[j] & lanes_above()) == 0) counters[bins[j]] = through;
      __syncwarp();
      // The bin in the upper half, and in the lower one more than the rank among the warp's.
      places[first + j] = __byte_perm(through, bins[j], 0x5410);
    }
  }
  __syncthreads();

  if (columns > 32) {
    for (uint32_t first = 0, base = 0; first < columns; first += blockDim.x) {
      base += scan_column(
          words, columns, first + threadIdx.x, base, [](uint32_t x) { return block_prefix(x); },
          bin_range);
    }
  } else if (warp_id() == 0) {
    scan_column(words, columns, lane_id(), 0, [](uint32_t x) { return warp_prefix(x); }, bin_range);
  }
  __syncthreads();
  // Adds that rank to where the warp's elements of the bin start.
  for_items<kItems>(items, [&](int i) {
    places[i] = __dp2a_lo(places[i], 1u, at_upper_half(counters, places[i]) - 1u);
  });
  __syncthreads();
}

}  // namespace thrust_contrib::cuda
