// Compaction in two launches: blocks count what passes in their segments, then store it.
//
// CUB's DeviceSelect takes one sequence, and this takes a batch of rows with a count for each.
#pragma once

#include <cub/block/block_scan.cuh>

#include "thrust_contrib/core/compaction.h"
#include "thrust_contrib/cuda/launch.cuh"
#include "thrust_contrib/cuda/warp.cuh"

namespace thrust_contrib::cuda {

inline constexpr uint32_t kCompactThreads = 256;
inline constexpr uint32_t kCompactItems = 8;
inline constexpr uint32_t kCompactTile = kCompactThreads * kCompactItems;

/// Every block adds up its row's counts, so a row has a bounded number of segments.
inline constexpr uint32_t kCompactMaxSegments = 2048;

/// Is a barrier too.
template <class T>
__device__ __forceinline__ Prefix<T> compaction_prefix(T value) {
  Prefix<T> result;
  __syncthreads();
  cub::BlockScan<T, kCompactThreads, cub::BLOCK_SCAN_WARP_SCANS>().ExclusiveSum(
      value, result.before, result.total);
  return result;
}

template <bool kStores, class Source>
__global__ void __launch_bounds__(kCompactThreads)
    compact_kernel(Compaction task, Source source, uint32_t segment, uint32_t segments,
                   uint32_t* segment_counts) {
  begin_kernel();
  const uint32_t mine = blockIdx.x % segments;
  const int64_t row = blockIdx.x / segments;
  const uint32_t count = task.valid_count(row), end = min(count, (mine + 1) * segment);
  segment_counts += row * segments;

  uint32_t passed = 0;
  bool keep_all = false;
  if constexpr (kStores) {
    // The upper half counts the earlier segments, and the lower half all of them.
    uint64_t sums = 0;
    for (uint32_t i = threadIdx.x; i < segments; i += kCompactThreads) {
      sums += uint64_t{i < mine ? segment_counts[i] : 0} << 32 | segment_counts[i];
    }
    sums = compaction_prefix(sums).total;
    keep_all = static_cast<uint32_t>(sums) < task.at_least;
    passed = keep_all ? mine * segment : sums >> 32;
    if (mine == 0 && threadIdx.x == 0) task.counts[row] = keep_all ? count : sums;
  }

  for (uint32_t tile = mine * segment; tile < end; tile += kCompactTile) {
    const uint32_t first = tile + warp_id() * 32 * kCompactItems + lane_id();
    typename Source::Element elements[kCompactItems];
    source.read(row, [&](auto at) {
      for (uint32_t i = 0; i < kCompactItems; ++i) elements[i] = at(min(first + 32 * i, end - 1));
    });
    const auto passes = source.passes(row);
    uint32_t votes[kCompactItems], in_warp = 0;
    for (uint32_t i = 0; i < kCompactItems; ++i) {
      const uint32_t position = first + 32 * i;
      votes[i] =
          __ballot_sync(kAllLanes, position < end && (keep_all || passes(elements[i], position)));
      in_warp += __popc(votes[i]);
    }
    const Prefix<uint32_t> prefix = compaction_prefix(lane_id() == 31 ? in_warp : 0);
    if constexpr (kStores) {
      uint32_t slot = passed + prefix.before;
      for (uint32_t i = 0; i < kCompactItems; ++i) {
        if (votes[i] >> lane_id() & 1) {
          source.keep(row, slot + __popc(votes[i] & lanes_below()), first + 32 * i, elements[i]);
        }
        slot += __popc(votes[i]);
      }
    }
    passed += prefix.total;
  }
  if (!kStores && threadIdx.x == 0) segment_counts[mine] = passed;
}

template <class Source>
void compact(Context& context, const Compaction& task, const Source& source) {
  // An empty row gets a block too, which stores its count.
  const uint32_t length = max(task.length, 1u);
  const uint32_t segment = round_up(ceil_div(length, kCompactMaxSegments), kCompactTile);
  const uint32_t segments = ceil_div(length, segment);
  const Grid grid{task.rows * segments, kCompactThreads};
  uint32_t* counts = context.take<uint32_t>(grid.blocks);
  launch<compact_kernel<false, Source>>(context, grid, task, source, segment, segments, counts);
  launch<compact_kernel<true, Source>>(context, grid, task, source, segment, segments, counts);
}

}  // namespace thrust_contrib::cuda
