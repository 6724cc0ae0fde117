// Compaction in two launches. The first reads the rows, and marks what passes with a bit. The
// second reads only the marks and the elements that it stores.
//
// CUB's DeviceSelect takes one sequence, and this takes a batch of rows with a count for each.
#pragma once

#include "thrust_contrib/core/compaction.h"
#include "thrust_contrib/cuda/block.cuh"
#include "thrust_contrib/cuda/launch.cuh"

namespace thrust_contrib::cuda {

/// A thread's marks: a bit for each of its consecutive positions.
using Marks = uint16_t;

inline constexpr uint32_t kCompactThreads = 256;
inline constexpr uint32_t kCompactItems = 8 * sizeof(Marks);
inline constexpr uint32_t kCompactTile = kCompactThreads * kCompactItems;

/// Every block adds up its row's counts, so a row has a bounded number of spans.
inline constexpr uint32_t kCompactMaxSpans = 2048;

/// A block takes one span of a row, a tile at a time.
struct Spans {
  uint32_t length, per_row;
  uint32_t* counts;  ///< [rows, per_row]
  Marks* marks;      ///< [rows, pitch]. Null for rows of one tile, which take a single launch.
  int64_t pitch;

  __device__ Marks& marks_of(int64_t row, uint32_t tile) const {
    return marks[row * pitch + tile / kCompactItems + threadIdx.x];
  }
};

template <class Source>
__device__ __forceinline__ uint32_t count_of(const Compaction& task, int64_t row) {
  return task.valid_count.window(row, requires { requires Source::kMayStart; }).count;
}

/// Marks all of this thread's positions in the tile that lie before `end`.
__device__ __forceinline__ uint32_t marks_before(uint32_t end, uint32_t tile) {
  const uint32_t first = tile + threadIdx.x * kCompactItems;
  return (1u << min(end - min(first, end), +kCompactItems)) - 1;
}

/// Lanes read neighbouring elements. Each vote on those is the marks of two threads.
template <class Source>
__device__ __forceinline__ uint32_t mark_tile(const Source& source, int64_t row, uint32_t tile,
                                              uint32_t end) {
  const uint32_t first = tile + warp_id() * 32 * kCompactItems + lane_id();
  typename Source::Element elements[kCompactItems];
  source.read(row, [&](auto at) {
    for (uint32_t i = 0; i < kCompactItems; ++i) elements[i] = at(min(first + 32 * i, end - 1));
  });
  const auto passes = source.passes(row);
  uint32_t own = 0;
  for (uint32_t i = 0; i < kCompactItems; ++i) {
    const uint32_t votes = __ballot_sync(kAllLanes, passes(elements[i], first + 32 * i));
    if (lane_id() / 2 == i) own = votes;
  }
  return own >> (lane_id() % 2 * kCompactItems) & marks_before(end, tile);
}

template <class Source>
__global__ void __launch_bounds__(kCompactThreads)
    mark_kernel(Compaction task, Source source, Spans spans) {
  begin_kernel();
  const int64_t row = blockIdx.x / spans.per_row;
  const uint32_t begin = blockIdx.x % spans.per_row * spans.length;
  const uint32_t end = min(count_of<Source>(task, row), begin + spans.length);
  uint32_t passed = 0;
  for (uint32_t tile = begin; tile < end; tile += kCompactTile) {
    const uint32_t marks = mark_tile(source, row, tile, end);
    spans.marks_of(row, tile) = marks;
    passed += __popc(marks);
  }
  passed = block_prefix<true>(passed).total;
  if (threadIdx.x == 0) spans.counts[blockIdx.x] = passed;
}

/// Stores a tile's marked elements from slot `first` on, and returns how many they are. Their
/// positions are listed in shared memory, so that neighbouring threads store neighbouring slots.
template <class Source>
__device__ __forceinline__ uint32_t store_tile(const Source& source, int64_t row, uint32_t tile,
                                               uint32_t end, uint32_t marks, uint32_t first) {
  __shared__ uint16_t offsets[kCompactTile];
  const Prefix<uint32_t> prefix = block_prefix(uint32_t(__popc(marks)));
  for (uint32_t rest = marks, slot = prefix.before; rest != 0; rest &= rest - 1) {
    offsets[slot++] = threadIdx.x * kCompactItems + __ffs(rest) - 1;
  }
  __syncthreads();
  source.read(row, [&](auto at) {
    for (uint32_t slot = threadIdx.x; slot < prefix.total;
         slot += kLoadsInFlight * kCompactThreads) {
      uint32_t positions[kLoadsInFlight];
      typename Source::Element elements[kLoadsInFlight];
      for (uint32_t i = 0; i < kLoadsInFlight; ++i) {
        positions[i] = tile + offsets[min(slot + i * kCompactThreads, prefix.total - 1)];
        elements[i] = at(positions[i]);
      }
      for (uint32_t i = 0; i < kLoadsInFlight; ++i) {
        const uint32_t own = slot + i * kCompactThreads;
        if (own < prefix.total) source.keep(row, first + own, positions[i], elements[i]);
      }
    }
  });
  if constexpr (requires { &Source::number; }) {
    for (uint32_t i = 0; i < kCompactItems; ++i) {
      const uint32_t within = 32 * i + lane_id(), owner = within / kCompactItems;
      const uint32_t position = tile + warp_id() * 32 * kCompactItems + within;
      const uint32_t up_to = (2u << within % kCompactItems) - 1;
      const uint32_t kept = __shfl_sync(kAllLanes, prefix.before, owner) +
                            __popc(__shfl_sync(kAllLanes, marks, owner) & up_to);
      if (position < end) source.number(row, position, first + kept);
    }
  }
  return prefix.total;
}

template <class Source>
__global__ void __launch_bounds__(kCompactThreads)
    store_kernel(Compaction task, Source source, Spans spans) {
  begin_kernel();
  const int64_t row = blockIdx.x / spans.per_row;
  const uint32_t mine = blockIdx.x % spans.per_row, begin = mine * spans.length;
  const uint32_t count = count_of<Source>(task, row), end = min(count, begin + spans.length);

  // The upper half of the sums counts the earlier spans, and the lower half all of them.
  uint64_t sums = 0;
  uint32_t marks = 0;
  if (spans.marks == nullptr) {
    if (count > 0) marks = mark_tile(source, row, 0, end);
    sums = __popc(marks);
  } else {
    if (begin < end) marks = spans.marks_of(row, begin);
    const uint32_t* counts = spans.counts + row * spans.per_row;
#pragma unroll 4
    for (uint32_t i = threadIdx.x; i < spans.per_row; i += kCompactThreads) {
      sums += uint64_t{i < mine ? counts[i] : 0} << 32 | counts[i];
    }
  }
  sums = block_prefix<true>(sums).total;
  const bool keeps_all = static_cast<uint32_t>(sums) < task.at_least;
  const uint32_t total = keeps_all ? count : sums;
  if (mine == 0 && threadIdx.x == 0) task.counts[row] = total;

  uint32_t slot = keeps_all ? begin : sums >> 32;
  for (uint32_t tile = begin; tile < end; tile += kCompactTile) {
    const uint32_t current = keeps_all ? marks_before(end, tile) : marks;
    if (tile + kCompactTile < end) marks = spans.marks_of(row, tile + kCompactTile);
    slot += store_tile(source, row, tile, end, current, slot);
  }
  if constexpr (requires { &Source::finish; }) {
    source.finish(row, total, mine * kCompactThreads + threadIdx.x,
                  spans.per_row * kCompactThreads);
  }
}

template <class Source>
void compact(Context& context, const Compaction& task, const Source& source) {
  // An empty row gets a block too, which stores its count.
  const uint32_t tiles = ceil_div(max(task.length, 1u), kCompactTile);
  const uint32_t tiles_each = ceil_div(tiles, kCompactMaxSpans);
  Spans spans{tiles_each * kCompactTile, ceil_div(tiles, tiles_each), nullptr, nullptr,
              int64_t{tiles} * kCompactThreads};
  const Grid grid{task.rows * spans.per_row, kCompactThreads};
  if (tiles > 1 || !is_on("compact-one-launch")) {
    spans.counts = context.take<uint32_t>(grid.blocks);
    spans.marks = context.take<Marks>(task.rows * spans.pitch);
    launch<mark_kernel<Source>>(context, grid, task, source, spans);
  }
  launch<store_kernel<Source>>(context, grid, task, source, spans);
}

}  // namespace thrust_contrib::cuda
