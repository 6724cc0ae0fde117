// Blocks that start together also load together, and then leave memory unused while they compute.
// So each fetches the input of a block that starts when it ends.
#pragma once

#include "thrust_contrib/core/rows.h"
#include "thrust_contrib/cuda/instructions.cuh"
#include "thrust_contrib/cuda/launch.cuh"

namespace thrust_contrib::cuda {

inline constexpr uint32_t kCacheLineBytes = 128;

/// How many blocks ahead to fetch: half of those that run at once, at the 64 registers of a sorting
/// kernel.
inline uint32_t prefetch_lead(const Context& context, const Grid& grid) {
  const int64_t each =
      min(1024 / grid.threads, context.shared_bytes() / max<int64_t>(grid.shared_bytes, 1));
  return is_on("prefetch") ? ceil_div(max<int64_t>(each, 1) * context.multiprocessors(), 2)
                           : grid.blocks;
}

/// The first `threads` of a block fetch `bytes` from `data`.
__device__ __forceinline__ void prefetch_bytes(const void* data, uint32_t bytes, uint32_t threads) {
#pragma unroll 1
  for (uint32_t at = threadIdx.x * kCacheLineBytes; at < bytes; at += threads * kCacheLineBytes) {
    prefetch(static_cast<const char*>(data) + at);
  }
}

__device__ __forceinline__ void prefetch_row(const Rows& rows, int64_t row, uint32_t first,
                                             uint32_t size, uint32_t threads) {
  const char* data =
      static_cast<const char*>(rows.data) + (row * rows.pitch + first) * rows.type.bytes;
  prefetch_bytes(data, size * rows.type.bytes, threads);
}

/// For blocks that take `each` short rows: fetches those of `block`, if they lie end to end.
__device__ __forceinline__ void prefetch_rows(const Rows& rows, uint32_t block, uint32_t each) {
  if (block + 1 >= gridDim.x || rows.pitch != rows.length) return;
  prefetch_row(rows, int64_t{block} * each, 0, each * rows.length, blockDim.x);
}

}  // namespace thrust_contrib::cuda
