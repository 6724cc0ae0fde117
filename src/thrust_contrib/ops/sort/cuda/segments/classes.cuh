// Lists the segments by class of length, so that each class can go to the tier that suits it.
//
// The host cannot check offsets that are on the device. So each is first clamped to the row, and
// raised to the greatest before it: `0 5 2 9` in a row of 7 becomes `0 5 5 7`. Segments then never
// overlap, whatever the caller gave, and the row's length bounds the size of every list.
#pragma once

#include <cub/block/block_scan.cuh>
#include <cuda/functional>

#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/cuda/warp.cuh"
#include "thrust_contrib/ops/sort/cuda/tiers.h"

namespace thrust_contrib::cuda {

inline constexpr uint32_t kListThreads = 256, kListItems = 4;

/// Every block looks at the greatest offset of each chunk before its own, which caps their number.
inline constexpr uint32_t kMostChunks = kListThreads * kListItems;

struct SegmentClasses {
  static constexpr int kMost = 12;

  SegmentList lists[kMost];  ///< From short to long.
  int count = 0;
  uint32_t* offsets = nullptr;  ///< The ones that never fall.
};

/// A block takes one chunk of consecutive segments.
struct SegmentChunks {
  Segments given;
  uint32_t segments, each;
  uint32_t* greatest;  ///< Of the offsets at which a chunk's segments start.

  __device__ uint32_t begin() const { return blockIdx.x * each; }
  __device__ uint32_t end() const { return min(begin() + each, segments); }
};

/// Is a barrier too.
__device__ __forceinline__ uint32_t block_max(uint32_t value) {
  __shared__ uint32_t partial[32];
  value = warp_max(value);
  if (lane_id() == 0) partial[warp_id()] = value;
  __syncthreads();
  return warp_max(partial[lane_id() % warp_count()]);
}

/// Also empties the lists.
static __global__ void __launch_bounds__(kListThreads)
    greatest_offset_kernel(SegmentChunks chunks, uint32_t* sizes) {
  begin_kernel();
  if (blockIdx.x == 0 && threadIdx.x < SegmentClasses::kMost) sizes[threadIdx.x] = 0;
  uint32_t greatest = 0;
#pragma unroll 4
  for (uint32_t i = chunks.begin() + threadIdx.x; i < chunks.end(); i += kListThreads) {
    greatest = max(greatest, chunks.given.offset(i));
  }
  greatest = block_max(greatest);
  if (threadIdx.x == 0) chunks.greatest[blockIdx.x] = greatest;
}

static __global__ void __launch_bounds__(kListThreads)
    list_segments_kernel(SegmentChunks chunks, const __grid_constant__ SegmentClasses classes) {
  __shared__ uint32_t sizes[SegmentClasses::kMost], bases[SegmentClasses::kMost];
  if (threadIdx.x < SegmentClasses::kMost) sizes[threadIdx.x] = 0;
  begin_kernel();
  uint32_t carried = chunks.given.offset(chunks.begin());
  for (uint32_t i = threadIdx.x; i < blockIdx.x; i += kListThreads) {
    carried = max(carried, chunks.greatest[i]);
  }
  carried = block_max(carried);
  if (blockIdx.x == 0 && threadIdx.x == 0) classes.offsets[0] = carried;

  const int last = classes.count - 1;
  for (uint32_t base = chunks.begin(); base < chunks.end(); base += kListThreads * kListItems) {
    // 1. A running maximum of the segments' ends gives each its start.
    const uint32_t first = base + threadIdx.x * kListItems;
    uint32_t ends[kListItems], start = 0, greatest;
    for (uint32_t i = 0; i < kListItems; ++i) {
      ends[i] = chunks.given.offset(min(first + i + 1, chunks.end()));
      start = max(start, ends[i]);
    }
    cub::BlockScan<uint32_t, kListThreads, cub::BLOCK_SCAN_WARP_SCANS>().ExclusiveScan(
        start, start, carried, ::cuda::maximum<uint32_t>{}, greatest);
    carried = max(carried, greatest);

    // 2. Each segment takes places among the block's. The shortest are of no class, and need none.
    Window windows[kListItems]{};
    int kinds[kListItems]{};
    uint32_t places[kListItems];
    const auto items_of = [&](uint32_t i) {
      const uint32_t tile_size = classes.lists[kinds[i]].tile_size;
      return tile_size > 0 ? ceil_div(windows[i].count, tile_size) : 1;
    };
#pragma unroll
    for (uint32_t i = 0; i < kListItems; ++i) {
      windows[i] = {start, max(ends[i], start) - start};
      start += windows[i].count;
      if (first + i < chunks.end()) classes.offsets[first + i + 1] = start;
      kinds[i] = -1;
      while (kinds[i] < last && windows[i].count > classes.lists[kinds[i] + 1].over) ++kinds[i];
      if (kinds[i] >= 0) places[i] = atomicAdd(&sizes[kinds[i]], items_of(i));
    }

    // 3. The block takes its places in the lists, and fills them.
    __syncthreads();
    if (threadIdx.x < SegmentClasses::kMost && sizes[threadIdx.x] > 0) {
      bases[threadIdx.x] = atomicAdd(classes.lists[threadIdx.x].size, sizes[threadIdx.x]);
      sizes[threadIdx.x] = 0;
    }
    __syncthreads();
#pragma unroll
    for (uint32_t i = 0; i < kListItems; ++i) {
      if (kinds[i] < 0) continue;
      Listed* to = classes.lists[kinds[i]].items + bases[kinds[i]] + places[i];
      for (uint32_t tile = 0, end = items_of(i); tile < end; ++tile) {
        to[tile] = {first + i, windows[i], tile};
      }
    }
  }
}

/// Gives `classes` their memory, and fills it. Only their `over` and `tile_size` have been set.
inline void list_segments(Context& context, const Rows& in, Segments segments,
                          SegmentClasses& classes) {
  classes.offsets = context.take<uint32_t>(in.count + 1);
  uint32_t* sizes = context.take<uint32_t>(SegmentClasses::kMost + kMostChunks);
  for (int i = 0; i < classes.count; ++i) {
    SegmentList& list = classes.lists[i];
    list.room = min<int64_t>(in.count, in.length / (list.over + 1));
    if (list.tile_size > 0 && list.room > 0) list.room += in.length / list.tile_size;
    list.size = sizes + i, list.items = context.take<Listed>(list.room);
  }
  const int64_t segment_count = max<int64_t>(in.count, 1);
  const uint32_t each = round_up(ceil_div(segment_count, kMostChunks), kListThreads * kListItems);
  const SegmentChunks chunks{segments, uint32_t(in.count), each, sizes + SegmentClasses::kMost};
  const Grid grid{ceil_div(segment_count, each), kListThreads};
  launch<greatest_offset_kernel>(context, grid, chunks, sizes);
  launch<list_segments_kernel>(context, grid, chunks, classes);
}

}  // namespace thrust_contrib::cuda
