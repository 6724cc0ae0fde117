// A row that a cluster reads together. Each warp has one span of whole tiles, and spans
// follow the order of blocks and of warps.
#pragma once

#include "thrust_contrib/cuda/cluster.cuh"
#include "thrust_contrib/ops/sample/cuda/row.cuh"

namespace thrust_contrib::cuda {

struct SharedRow {
  const LogitRow& values;
  const TileSummary* summaries;
  uint32_t span_tiles;

  __device__ uint32_t first_tile(uint32_t warp) const {
    return (Cluster::rank() * warp_count() + warp) * span_tiles;
  }

  /// The warp calls `f(quarters, tile)` for each of its tiles that has a value from `floor` up.
  template <class F>
  __device__ __forceinline__ void visit(float floor, F f) const {
    const uint32_t begin = first_tile(warp_id()), end = min(begin + span_tiles, values.tiles());
#pragma unroll 1
    for (uint32_t first = begin; first < end; first += 32) {
      const uint32_t own = first + lane_id();
      // Asking whether to read a tile or two takes as long as reading them.
      uint32_t wanted = __ballot_sync(
          kAllLanes, own < end && (span_tiles <= 2 || summaries[own].greatest >= floor));
#pragma unroll 1
      while (wanted != 0) {
        const uint32_t tile = first + __ffs(wanted) - 1;
        wanted &= wanted - 1;
        Quarters quarters;
        values.load_tile(quarters, tile);
        if (wanted != 0) values.prefetch_tile(first + __ffs(wanted) - 1);
        f(quarters, tile);
        __syncwarp();
      }
    }
  }
};

}  // namespace thrust_contrib::cuda
