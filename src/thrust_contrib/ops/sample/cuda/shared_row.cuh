// A row that a cluster reads together. Each warp has one segment of whole chunks, and segments
// follow the order of blocks and of warps.
#pragma once

#include "thrust_contrib/cuda/cluster.cuh"
#include "thrust_contrib/ops/sample/cuda/row.cuh"

namespace thrust_contrib::cuda {

struct SharedRow {
  const LogitRow& values;
  const ChunkSummary* summaries;
  uint32_t segment_chunks;

  __device__ uint32_t first_chunk(uint32_t warp) const {
    return (Cluster::rank() * warp_count() + warp) * segment_chunks;
  }

  /// The warp calls `f(quarters, chunk)` for each of its chunks that has a value from `floor` up.
  template <class F>
  __device__ __forceinline__ void visit(float floor, F f) const {
    const uint32_t begin = first_chunk(warp_id()),
                   end = min(begin + segment_chunks, values.chunks());
#pragma unroll 1
    for (uint32_t first = begin; first < end; first += 32) {
      const uint32_t own = first + lane_id();
      // Asking whether to read a chunk or two takes as long as reading them.
      uint32_t wanted = __ballot_sync(
          kAllLanes, own < end && (segment_chunks <= 2 || summaries[own].greatest >= floor));
#pragma unroll 1
      while (wanted != 0) {
        const uint32_t chunk = first + __ffs(wanted) - 1;
        wanted &= wanted - 1;
        Quarters quarters;
        values.load_chunk(quarters, chunk);
        if (wanted != 0) values.prefetch_chunk(first + __ffs(wanted) - 1);
        f(quarters, chunk);
        __syncwarp();
      }
    }
  }
};

}  // namespace thrust_contrib::cuda
