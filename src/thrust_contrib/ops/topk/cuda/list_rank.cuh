// Ranks a short list of entries by counting those before each, which takes fewer steps than a sort.
#pragma once

#include "thrust_contrib/ops/sort/task.h"
#include "thrust_contrib/ops/topk/cuda/select.cuh"
#include "thrust_contrib/ops/topk/cuda/tuning.h"

namespace thrust_contrib::cuda {

/// Writes the kept columns of a row from `size` entries that include the best, in any order.
template <class Key>
struct ListRank {
  const SortTask& task;
  int64_t row;
  const Entry<Key>* list;
  uint32_t size;
  RowShare share;  ///< Of the columns, where several blocks hold the same entries.

  /// The keys are in [low, high], and `binned` has room for all the entries. Returns false instead
  /// if too many keys are too close, and then has touched only the histogram.
  __device__ __forceinline__ bool write(Key low, Key high, Histogram histogram,
                                        Entry<Key>* binned) const {
    const int sharer_bits = min(Histogram::thread_bits() - ceil_log2(size), 5);
    if (sharer_bits < 0 || size >> sharer_bits > kRankMaxShare) {
      return rank_in_bins(low, high, histogram, binned);
    }
    if (share.part == 0) rank_among_all(sharer_bits);
    return true;
  }

 private:
  /// Loaded before the counting, which hides the wait.
  __device__ Key raw_of(Entry<Key> entry) const {
    return task.out.values ? task.in.raw<Key>(row, entry.position) : 0;
  }

  /// Each entry has 2^`sharer_bits` lanes, which share the list between them.
  __device__ __forceinline__ void rank_among_all(int sharer_bits) const {
    const uint32_t sharers = 1u << sharer_bits, i = threadIdx.x >> sharer_bits;
    if (32 * warp_id() >> sharer_bits >= size) return;
    const Entry<Key> entry = list[min(i, size - 1)];
    const Key raw = raw_of(entry);
    uint32_t rank = 0;
#pragma unroll 4
    for (uint32_t other = threadIdx.x & (sharers - 1); other < size; other += sharers) {
      add_if(rank, list[other] < entry, 1);
    }
#pragma unroll 1
    for (uint32_t step = 1; step < sharers; step *= 2)
      rank += __shfl_xor_sync(kAllLanes, rank, step);
    if (i < size && i << sharer_bits == threadIdx.x)
      task.out.write_one(row, rank, raw, entry.position);
  }

  /// A histogram groups the entries, and each counts those before it in its bin.
  __device__ __forceinline__ bool rank_in_bins(Key low, Key high, Histogram histogram,
                                               Entry<Key>* binned) const {
    const uint32_t k = task.out.keep;
    // With fewer columns to write, a block can count for longer.
    const uint32_t most_in_bin = kRankMaxBin * min(share.parts, 4u);
    const int shift = Histogram::shift_for(high - low);
    const auto bin_of = [&](Key key) { return histogram.bins + ((key - low) >> shift); };
#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < size; i += blockDim.x) atomicAdd(bin_of(list[i].key), 1);
    __syncthreads();

    Vec4<uint32_t> bins = histogram.own();
    uint32_t start = block_prefix<true>(bins.at[0] + bins.at[1] + bins.at[2] + bins.at[3]).before;
    bool is_crowded = false;
    for (uint32_t& bin : bins.at) {
      const uint32_t held = bin;
      is_crowded |= held > most_in_bin && start < k;
      bin = start;
      start += held;
    }
    histogram.own() = bins;
    if (__syncthreads_or(is_crowded)) return false;

#pragma unroll 1
    for (uint32_t i = threadIdx.x; i < size; i += blockDim.x) {
      const Entry<Key> entry = list[i];
      binned[atomicAdd(bin_of(entry.key), 1)] = entry;
    }
    __syncthreads();
    // Blocks order a bin differently, so each takes the whole bins that begin in its columns.
    const uint32_t each = ceil_div(k, share.parts), first = share.part * each;
    const uint32_t end_place = min(first + each + most_in_bin, size);
#pragma unroll 1
    for (uint32_t place = first + threadIdx.x; place < end_place; place += blockDim.x) {
      const Entry<Key> entry = binned[place];
      const uint32_t* bin = bin_of(entry.key);
      const uint32_t begin = bin == histogram.bins ? 0 : bin[-1], end = bin[0];
      if (begin >= min(first + each, k)) break;
      if (begin < first) continue;
      const Key raw = raw_of(entry);
      uint32_t rank = begin;
#pragma unroll 2
      for (uint32_t other = begin; other < end; ++other) add_if(rank, binned[other] < entry, 1);
      task.out.write_one(row, rank, raw, entry.position);
    }
    return true;
  }
};

}  // namespace thrust_contrib::cuda
