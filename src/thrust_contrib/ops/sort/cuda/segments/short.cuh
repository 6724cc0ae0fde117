// Short segments, a lane to each. The lane counts, in registers, the elements that precede each.
//
// A scan of the lengths lays a warp's segments end to end in its slots, and empty and long ones get
// none. To load and to store, a lane has a slot instead, so that those accesses coalesce:
//
//     lane     0     1   2     3          slot     0 1 2 3 4 5
//     length   2     0   900   4          owner    0 0 3 3 3 3
//     slots    0-1   -   -     2-5
#pragma once

#include "thrust_contrib/cuda/instructions.cuh"
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/ops/sort/cuda/team/team.cuh"
#include "thrust_contrib/ops/sort/cuda/tiers.h"

namespace thrust_contrib::cuda {

inline constexpr uint32_t kShortThreads = 128, kShortSlots = 32 * kShortSegmentLength;

/// The blocks that a multiprocessor runs at once.
template <class Key>
inline constexpr int kShortBlocks = sizeof(Key) == 4 ? 8 : 6;

/// One warp's.
template <class Key>
struct ShortMemory {
  Key raws[staggered(kShortSlots)];
  uint16_t sources[kShortSlots];  ///< The slot whose element goes to each slot.
  uint8_t owners[kShortSlots];
};

/// Each lane brings a segment of up to `kLength`, and lane 0's is number `first_row`.
template <uint32_t kLength, class Key>
__device__ __forceinline__ void sort_short(const SortTask& task, const KeyOrder<Key>& order,
                                           ShortMemory<Key>& memory, int64_t first_row,
                                           uint32_t start, uint32_t count) {
  constexpr int kItems = kLoadsInFlight;
  const Prefix<uint32_t> slots = warp_prefix(count);
  const uint32_t head = slots.before, size = slots.total;
  const uint32_t shift = start - head;  // From a slot to its element's position.

  // 1. Load the elements into the slots.
#pragma unroll
  for (uint32_t i = 0; i < kLength; ++i) {
    if (i < count) memory.owners[head + i] = lane_id();
  }
  __syncwarp();
#pragma unroll 1
  for (uint32_t first = lane_id(); first - lane_id() < size; first += 32 * kItems) {
    uint32_t positions[kItems];
    for (int i = 0; i < kItems; ++i) {
      const uint32_t slot = min(first + 32 * i, size - 1);
      positions[i] = slot + __shfl_sync(kAllLanes, shift, memory.owners[slot]);
    }
    Key raws[kItems];
    task.in.read<Key>(0, [&](auto at) {
      for (int i = 0; i < kItems; ++i) raws[i] = at(positions[i]);
    });
    for (int i = 0; i < kItems; ++i) memory.raws[staggered(first + 32 * i)] = raws[i];
  }
  __syncwarp();

  // 2. Each pair that is out of order moves one rank up and the other down.
  Key keys[kLength];
  uint32_t ranks[kLength];
#pragma unroll
  for (uint32_t i = 0; i < kLength; ++i) {
    keys[i] = i < count ? order(memory.raws[staggered(head + i)]) : ~Key{0};
    ranks[i] = head + i;
#pragma unroll
    for (uint32_t j = 0; j < i; ++j) {
      add_if(ranks[j], keys[i] < keys[j], 1);
      add_if(ranks[i], keys[i] < keys[j], ~0u);
    }
  }
#pragma unroll
  for (uint32_t i = 0; i < kLength; ++i) {
    if (i < count) memory.sources[ranks[i]] = head + i;
  }
  __syncwarp();

  // 3. Store the slots where they came from, or for a top-k at the start of their rows.
#pragma unroll 1
  for (uint32_t first = lane_id(); first - lane_id() < size; first += 32 * kItems) {
    int64_t places[kItems];
    uint32_t sources[kItems], shifts[kItems];
    for (int i = 0; i < kItems; ++i) {
      const uint32_t slot = min(first + 32 * i, size - 1), owner = memory.owners[slot];
      sources[i] = memory.sources[slot], shifts[i] = __shfl_sync(kAllLanes, shift, owner);
      places[i] = slot + shifts[i];
      if (!task.is_in_place()) {
        const uint32_t column = slot - __shfl_sync(kAllLanes, head, owner);
        places[i] = column < task.out.keep ? task.out.offset(first_row + owner) + column : -1;
      }
    }
    const auto store = [&](auto* to, auto value) {
      for (int i = 0; i < kItems; ++i) {
        if (first + 32 * i < size && places[i] >= 0) to[places[i]] = value(i);
      }
    };
    task.out.scatter<Key>(
        store, [&](int i) { return memory.raws[staggered(sources[i])]; },
        [&](int i) { return sources[i] + shifts[i]; });
  }
  __syncwarp();
}

/// The whole grid fills the columns that no segment's elements go to.
template <class Key>
__device__ __forceinline__ void fill_around_segments(const SortTask& task,
                                                     const uint32_t* offsets) {
  const int64_t thread = blockIdx.x * int64_t{kShortThreads} + threadIdx.x;
  const int64_t threads = gridDim.x * int64_t{kShortThreads};
  const bool pads = task.is_padded();
  // In place, those are the columns before the first segment and after the last.
  const uint32_t first = offsets[0], sorted = offsets[task.in.count] - first;
  const int64_t end = pads ? task.in.count * task.out.keep : task.in.length - sorted;
#pragma unroll 1
  for (int64_t i = thread; i < end; i += threads) {
    const int64_t row = pads ? i / task.out.keep : 0;
    const uint32_t column = pads ? i - row * task.out.keep : i < first ? i : i + sorted;
    if (!pads || column >= offsets[row + 1] - offsets[row]) task.place<Key>(row, column, column, 0);
  }
}

/// A warp takes `per_warp` consecutive segments at a time, and sorts the short ones.
template <class Key>
__global__ void __launch_bounds__(kShortThreads, kShortBlocks<Key>)
    short_segments_kernel(SortTask task, KeyOrder<Key> order, const uint32_t* offsets,
                          uint32_t per_warp, bool waits) {
  __shared__ ShortMemory<Key> of_warps[kShortThreads / 32];
  waits ? begin_kernel() : release_next_kernel();
  const uint32_t rows = task.in.count, step = gridDim.x * (kShortThreads / 32) * per_warp;
  const auto ends_from = [&](uint32_t first) {
    const uint32_t row = first + lane_id();
    return lane_id() < per_warp && row < rows ? uint2{offsets[row], offsets[row + 1]} : uint2{};
  };
  uint32_t first = (blockIdx.x * (kShortThreads / 32) + warp_id()) * per_warp;
  uint2 next = ends_from(first);
  fill_around_segments<Key>(task, offsets);
#pragma unroll 1
  for (; first < rows; first += step) {
    // The next offsets are on their way while these segments are sorted.
    const uint32_t start = next.x,
                   count = next.y - start > kShortSegmentLength ? 0 : next.y - start;
    next = ends_from(first + step);
    const uint32_t longest = warp_max(count);
    ShortMemory<Key>& memory = of_warps[warp_id()];
    if (longest > 8) {
      sort_short<kShortSegmentLength>(task, order, memory, first, start, count);
    } else if (longest > 0) {
      sort_short<8>(task, order, memory, first, start, count);
    }
  }
  end_alongside();
}

}  // namespace thrust_contrib::cuda
