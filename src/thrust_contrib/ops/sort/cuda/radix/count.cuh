// The one read that comes before the passes: it counts every byte's digits, and measures the keys.
#pragma once

#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/sort/cuda/radix/digits.cuh"
#include "thrust_contrib/ops/sort/cuda/tiers.h"
#include "thrust_contrib/ops/sort/cuda/tile_rank.cuh"

namespace thrust_contrib::cuda {

/// The tiles of all rows, numbered in order. Those of segments have been listed.
struct RadixTiles {
  ValidCount valid_count;
  uint32_t per_row, most;
  SegmentList list{};

  __device__ static uint32_t size() { return blockDim.x * kTileItems; }
  __device__ uint32_t count() const { return list.items ? *list.size : most; }

  __device__ Listed operator[](uint32_t i) const {
    return list.items ? list.items[i]
                      : Listed{i / per_row, valid_count.window(i / per_row), i % per_row};
  }

  /// Which set of totals a tile's row has. No two listed segments start within `over`.
  __device__ int64_t totals_of(const Listed& tile) const {
    return list.items ? tile.window.start / list.over : tile.row;
  }
};

template <class Key>
struct RadixCounts {
  KeyExtent<Key>* extent;  ///< Of all the rows together.
  uint32_t* totals;        ///< [rows, launches, digits]
  uint32_t* tickets;       ///< [launches]
  uint32_t* states;        ///< [tiles, launches, digits]
  int launches;      ///< Keys that need a pass over any but so many low bytes are left unsorted.
  bool* is_in_vain;  ///< Whether a sample has already shown that they do.
};

/// Adds up the totals and the extent, and clears the states.
template <class Key>
__global__ void __launch_bounds__(1024)
    count_kernel(Rows in, KeyOrder<Key> order, RadixTiles tiles, RadixCounts<Key> counts) {
  __shared__ uint32_t histogram[sizeof(Key) * kDigits];
  __shared__ KeyExtent<Key> of_block;
  const uint32_t bins = counts.launches * kDigits;
  for (uint32_t i = threadIdx.x; i < bins; i += blockDim.x) histogram[i] = 0;
  if (threadIdx.x == 0) of_block = {};
  begin_kernel();
  if (counts.launches < in.type.bytes && *counts.is_in_vain) return;
  __syncthreads();

  KeyExtent<Key> extent{};
  // A block's tiles follow one another, so that it seldom changes rows.
  const uint32_t each = ceil_div(tiles.count(), gridDim.x);
  for (uint32_t index = blockIdx.x * each, end = min(index + each, tiles.count()); index < end;
       ++index) {
    const Listed tile = tiles[index];
    const uint32_t first = min(tile.tile * tiles.size(), tile.window.count);
    const uint32_t size = min(tiles.size(), tile.window.count - first);
    Key keys[kTileItems];
    load_tile(keys, in.from(tile.window.start), tile.row, first, size, Key{0});
    uint32_t* states = counts.states + int64_t{index} * bins;
    for (uint32_t i = threadIdx.x; i < bins && size > 0; i += blockDim.x) states[i] = 0;
    const auto count = [&](auto exists) {
#pragma unroll
      for (int i = 0; i < kTileItems; ++i) {
        keys[i] = order(keys[i]);
        if (exists(i)) extent = extent | KeyExtent<Key>::of(keys[i]);
      }
#pragma unroll 1
      for (int byte = 0; byte < counts.launches; ++byte) {
        const int shift = order.padding + byte * kDigitBits;
#pragma unroll
        for (int i = 0; i < kTileItems; ++i) {
          if (exists(i)) atomicAdd(&histogram[byte * kDigits + (keys[i] >> shift) % kDigits], 1);
        }
      }
    };
    const int32_t left = size - first_slot<kTileItems>();
    size == tiles.size() ? count([](int) { return true; })
                         : count([&](int i) { return 32 * i < left; });
    if (index + 1 < end && tiles[index + 1].row == tile.row) continue;
    __syncthreads();
    uint32_t* totals = counts.totals + tiles.totals_of(tile) * bins;
    for (uint32_t i = threadIdx.x; i < bins; i += blockDim.x) {
      if (histogram[i] != 0) atomicAdd(&totals[i], histogram[i]);
      histogram[i] = 0;
    }
    __syncthreads();
  }
  extent = extent.over_warp();
  if (lane_id() == 0) extent.template add_to<::cuda::thread_scope_block>(of_block);
  __syncthreads();
  if (threadIdx.x == 0) of_block.template add_to<::cuda::thread_scope_device>(*counts.extent);
}

}  // namespace thrust_contrib::cuda
