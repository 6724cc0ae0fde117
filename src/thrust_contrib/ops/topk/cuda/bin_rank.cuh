// Orders a few elements per thread, whose keys are known to lie in a narrow range: a histogram
// groups them, and each counts those before it in its bin. It has few steps, so it suits latency.
#pragma once

#include "thrust_contrib/ops/topk/cuda/select.cuh"
#include "thrust_contrib/ops/topk/cuda/tuning.h"

namespace thrust_contrib::cuda {

/// Calls `emit(rank, i)` for the best `k` of `count` elements, whose keys are in [low, high], and
/// for some of the others. A thread has written each `raws[i]` that it would reach in a block-wide
/// loop. Returns false instead if too many share a bin.
template <class Key, class Emit>
__device__ __forceinline__ bool rank_in_bins(const Key* raws, uint32_t count, uint32_t k, Key low,
                                             Key high, const KeyOrder<Key>& order,
                                             Histogram histogram, Entry<Key>* entries, Emit emit) {
  const int shift = Histogram::shift_for(high - low);
  const auto bin_of = [&](Key key) { return histogram.bins + ((key - low) >> shift); };
#pragma unroll 1
  for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
    atomicAdd(bin_of(order(raws[i])), 1);
  }
  __syncthreads();

  Vec4<uint32_t> bins = histogram.own();
  uint32_t start = block_prefix<true>(bins.at[0] + bins.at[1] + bins.at[2] + bins.at[3]).before;
  bool is_crowded = false;
  for (uint32_t& bin : bins.at) {
    const uint32_t size = bin;
    is_crowded |= size > kRankMaxBin && start < k;
    bin = start;
    start += size;
  }
  histogram.own() = bins;
  if (__syncthreads_or(is_crowded)) return false;

#pragma unroll 1
  for (uint32_t i = threadIdx.x; i < count; i += blockDim.x) {
    const Key key = order(raws[i]);
    entries[atomicAdd(bin_of(key), 1)] = {i, key};
  }
  __syncthreads();
#pragma unroll 1
  for (uint32_t place = threadIdx.x; place < count; place += blockDim.x) {
    const Entry<Key> entry = entries[place];
    const uint32_t* bin = bin_of(entry.key);
    const uint32_t begin = bin == histogram.bins ? 0 : bin[-1], end = bin[0];
    if (begin >= k) break;
    uint32_t rank = begin;
#pragma unroll 2
    for (uint32_t other = begin; other < end; ++other) rank += entries[other] < entry;
    emit(rank, entry.position);
  }
  return true;
}

}  // namespace thrust_contrib::cuda
